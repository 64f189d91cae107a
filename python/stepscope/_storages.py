"""Finds the storages behind tensors without running any of the user's code. Torch functions must be switched off."""

import gc
import itertools
from collections.abc import Iterator
from typing import Any

import torch

from stepscope import _native

_BASE: Any = torch._C.TensorBase
_PLAIN = (torch.Tensor, torch.nn.Parameter)
_SCALARS = (int, float, bool, str, bytes, type(None))
_MOST_WRAPPERS = 4
_MOST_NESTING = 6

gradient_of = _BASE.grad.__get__


def is_tensor(value: object) -> bool:
    # Not isinstance(), which asks the value for its __class__.
    return issubclass(type(value), _BASE)


def own_attributes(value: object) -> dict[str, Any]:
    """The instance's dict, with no property or __getattr__ asked. Empty when it has none."""
    attributes = _native.attributes_of(value)
    return attributes if type(attributes) is dict else {}


def instances_of(kind: type, nanoseconds: int = 1 << 60) -> list[Any]:
    """Oldest first, with those that gc.freeze() hides. When the time runs out, it is the oldest that are left out."""
    if not _native.KNOWS_FRAMES:
        return [each for each in gc.get_objects() if issubclass(type(each), kind)]
    return _native.instances_of(kind, nanoseconds)[::-1]


def _parts(tensor: Any) -> list[Any] | None:
    """The tensors that hold a wrapper's or a sparse tensor's memory; None when it has its own."""
    if type(tensor) not in _PLAIN and torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python):
        held = (*gc.get_referents(tensor), *own_attributes(tensor).values())  # such as a DTensor's local shard
        return [each for each in held if is_tensor(each)]
    if _BASE.is_sparse.__get__(tensor):
        with torch._C._DisableTorchDispatch():
            return [_BASE._indices(tensor), _BASE._values(tensor)]
    return None


def storages_of(tensor: Any, wrappers: int = 0) -> list[torch.UntypedStorage]:
    try:
        parts = _parts(tensor)
        if parts is None:
            # Asking for the address would copy a copy-on-write storage.
            return [] if torch._C._is_cow_tensor(tensor) else [_BASE.untyped_storage(tensor)]
    except RuntimeError:  # it has no storage, as under vmap
        return []
    return [each for part in parts if wrappers < _MOST_WRAPPERS for each in storages_of(part, wrappers + 1)]


def place_of(storage: torch.UntypedStorage) -> tuple[str, int]:
    """Its device and address, which is 0 when it has no memory."""
    try:
        return str(storage.device), storage.data_ptr()
    except RuntimeError:
        return "", 0


def _members(value: Any) -> Iterator[Any]:
    kind = type(value)
    if issubclass(kind, dict):
        return iter(dict.values(value))
    if issubclass(kind, list):
        return list.__iter__(value)
    if issubclass(kind, tuple):
        return tuple.__iter__(value)
    if issubclass(kind, (type, torch.nn.Module, torch.optim.Optimizer, type(torch))):
        return iter(())
    return iter(own_attributes(value).values())


def tensors_in(value: object, most_visits: int) -> Iterator[Any]:
    """Those in a nest of containers and plain objects, outermost first."""
    level = [value]
    for _ in range(_MOST_NESTING):
        inner: list[Any] = []
        for each in level:
            if is_tensor(each):
                yield each
            elif most_visits > len(inner) and type(each) not in _SCALARS:
                inner += itertools.islice(_members(each), most_visits - len(inner))
        most_visits -= len(inner)
        level = inner
