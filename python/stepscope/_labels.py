"""The user's own labels on memory. They do nothing when nothing is being recorded, or inside a compiled graph."""

import contextlib
import threading
from typing import Any, TypeVar, overload

from stepscope import _native
from stepscope._ranges import _is_compiling

_Tensor = TypeVar("_Tensor")


class _OpenLabels(threading.local):
    def __init__(self) -> None:
        self.paths: list[str] = []


_open = _OpenLabels()


class _Scope(contextlib.ContextDecorator):
    def __init__(self, label: str) -> None:
        self._label = label

    def __enter__(self) -> None:
        if not _is_compiling():
            _open.paths.append(f"{_open.paths[-1]}/{self._label}" if _open.paths else self._label)
            _native.set_label(_open.paths[-1])

    def __exit__(self, *_error: object) -> None:
        if not _is_compiling():
            del _open.paths[-1:]
            _native.set_label(_open.paths[-1] if _open.paths else None)


def _label_tensors(subject: object, label: str) -> None:
    import torch

    from stepscope import _storages

    with torch._C.DisableTorchFunction():
        for tensor in _storages.tensors_in(subject, 100_000):
            for storage in _storages.storages_of(tensor):
                _native.tag_label(*_storages.place_of(storage), label)


@overload
def describe(label: str, /) -> _Scope: ...
@overload
def describe(tensor: _Tensor, label: str, /) -> _Tensor: ...


def describe(subject: Any, label: str | None = None, /) -> Any:
    """Labels memory for `stepscope memory --by label`.

    `describe("cache")` is a context manager and a decorator, and labels what this thread allocates inside; nested
    labels are joined with a slash. `describe(tensor, "cache")` labels the storage of one tensor, or of each in a list
    or dict, and returns its first argument.
    """
    if not isinstance(subject if label is None else label, str):
        raise TypeError('describe takes a label, as in describe("cache") or describe(tensor, "cache")')
    if label is None:
        return _Scope(subject)
    if not _is_compiling() and _native.folder() is not None:
        _label_tensors(subject, label)
    return subject
