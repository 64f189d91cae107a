"""Watching a tensor or an address range for the operator that changes it. docs/reference/watch.md is the manual."""

import math
import weakref
from dataclasses import dataclass
from typing import Any

from stepscope import _native
from stepscope._messages import say_once
from stepscope._ranges import _is_compiling

_EXPONENT_BITS = {"float16": 5, "bfloat16": 8, "float32": 8, "float64": 11}
_LARGEST = 2**63 - 1
_NO_OPERATORS = "nothing is watched, because operators are not being recorded"


@dataclass(frozen=True)
class _View:
    address: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    item_size: int

    @property
    def kind(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.sizes))}]"


_watches: dict[tuple[_View, str], int] = {}  # their numbers; some may have ended with their memory


def _dtype_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def _view_of_range(address: int, length: int | None, dtype: Any) -> _View:
    item_size = 1 if dtype is None else dtype.itemsize
    if type(length) is not int or not 0 < length <= _LARGEST or length % item_size:
        raise ValueError(f"an address needs a length in bytes that holds whole elements, not {length!r}")
    if not 0 < address <= _LARGEST:
        raise ValueError(f"{address} is not an address")
    return _View(address, (length // item_size,), (1,), _dtype_name(dtype or "uint8"), item_size)


def _view_of_tensor(tensor: Any) -> tuple[_View, Any]:
    import torch

    from stepscope import _storages

    if not _storages.is_tensor(tensor):
        raise TypeError(f"expected a tensor or an address, not {type(tensor).__name__}")
    with torch._C.DisableTorchFunction():
        if tensor.device.type != "cpu":
            raise ValueError(f"the tensor is on {tensor.device}, whose memory the host cannot read")
        is_wrapper = torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)
        is_plain = tensor.layout == torch.strided and not tensor.is_nested and not is_wrapper
        storages = _storages.storages_of(tensor) if is_plain else []
        if not storages:
            raise ValueError("only a dense tensor with memory of its own can be watched: pass its values or its shard")
        if not tensor.numel() or not storages[0].nbytes():
            raise ValueError("the tensor holds no elements")
        size = tensor.element_size()
        return _View(
            tensor.data_ptr(), tuple(tensor.shape), tensor.stride(), _dtype_name(tensor.dtype), size
        ), storages[0]


def _forget_ended() -> None:
    for key, number in list(_watches.items()):
        if not _native.is_watched(number):
            _watches.pop(key, None)


def watch(
    subject: Any,
    name: str | None = None,
    *,
    length: int | None = None,
    dtype: Any = None,
    contents: bool = False,
    limit: int = 100,
) -> None:
    """Notes each operator that changes a tensor, or `length` bytes at an address, for `stepscope watch`.

    `dtype` says how to read an address range, so that NaN and infinity are found in it. The first `limit` changes are
    noted, and always the first NaN and the first infinity; `contents` saves the values each time. The tensor is not
    kept alive: the watch ends when its memory is freed. Does nothing when nothing is being recorded.
    """
    if _is_compiling() or _native.folder() is None:
        return
    from stepscope import _earlier_tensors

    if not isinstance(name, str | None):
        raise TypeError(f"the name must be a str, not {type(name).__name__}")
    if limit < 1:
        raise ValueError(f"the limit must be at least 1, not {limit}")
    storage: Any
    if type(subject) is int:
        view, storage = _view_of_range(subject, length, dtype), None
    elif length is not None or dtype is not None:
        raise TypeError("length and dtype go with an address; to watch part of a tensor, pass a slice of it")
    else:
        view, storage = _view_of_tensor(subject)
    name = name or f"{view.kind} at {view.address:#x}"
    if _native.is_watched(_watches.get((view, name), 0)):
        return
    _forget_ended()

    # The allocator does not see borrowed memory go, so its storage is followed instead.
    borrows = storage is not None and not storage.resizable()
    if borrows:
        _earlier_tensors.adopt_borrowed(storage)
    number = _native.watch(
        f"{view.kind} {name}",
        view.address,
        view.sizes,
        view.strides,
        (view.item_size, _EXPONENT_BITS.get(view.dtype, 0)),
        (storage._cdata, storage.data_ptr()) if borrows else (0, 0),
        min(limit, _LARGEST),
        contents,
    )
    if not number:
        say_once(_NO_OPERATORS)
        return
    _watches[view, name] = number
    if borrows:
        weakref.finalize(storage, _native.unwatch, number, True).atexit = False


def _operator_name(spelling: str) -> str:
    """As the record has it, from that or from the spelling of torch.ops."""
    parts = spelling.removeprefix("torch._ops.").removeprefix("torch.ops.").split(".")
    return "::".join(parts[:2])


def watch_outputs(
    operator: str,
    *,
    until: str | None = None,
    index: int | None = None,
    dtype: Any = None,
    contents: bool = False,
    calls: int = 100,
    limit: int = 100,
) -> None:
    """Watches the CPU tensors that the next `calls` calls of an operator make, until freed or the end of `until`.

    `index` picks one of them, in order of allocation. The other keywords are those of `watch` for an address range.
    """
    if _is_compiling() or _native.folder() is None:
        return
    if min(calls, limit) < 1 or (index or 0) < 0:
        raise ValueError(f"calls and limit count from 1 and index from 0, not {calls}, {limit} and {index}")
    type_name = _dtype_name(dtype or "uint8")
    if not _native.watch_outputs(
        _operator_name(operator),
        _operator_name(until or ""),
        type_name,
        (1 if dtype is None else dtype.itemsize, _EXPONENT_BITS.get(type_name, 0)),
        -1 if index is None else index,
        min(calls, _LARGEST),
        min(limit, _LARGEST),
        contents,
    ):
        say_once(_NO_OPERATORS)


def unwatch(subject: Any, *, length: int | None = None) -> bool:
    """Ends the watches on a tensor, at an address (of that length, if given) or with a name. False when none was on."""
    if _is_compiling() or not _watches:
        return False
    watches = list(_watches.items())
    if isinstance(subject, str):
        numbers = [number for (_, name), number in watches if name == subject]
    elif type(subject) is int:
        numbers = [
            number
            for (view, _), number in watches
            if view.address == subject and length in (None, math.prod(view.sizes) * view.item_size)
        ]
    else:
        try:
            wanted, _ = _view_of_tensor(subject)
        except ValueError:  # such as one whose memory has been taken away
            return False
        numbers = [number for (view, _), number in watches if view == wanted]
    ended = [_native.unwatch(number, False) for number in numbers]
    _forget_ended()
    return any(ended)
