"""Steps, marks and ranges. Each does nothing when nothing is being recorded, or inside a compiled graph."""

import contextlib
import sys

from stepscope import _native


def _is_compiling() -> bool:
    # torch.compile folds this to True and so never meets our C functions, which would break its graph.
    return "torch" in _modules and bool(_modules["torch"].compiler.is_compiling())


_modules = sys.modules


def step() -> None:
    """Ends a step. Once it has been called, steps are no longer found by themselves."""
    if not _is_compiling():
        _native.end_step()


def mark(name: str) -> None:
    """Records a named moment."""
    if not _is_compiling():
        _native.mark(name)


def range_begin(name: str) -> int:
    """Returns the id to pass to `range_end`. Such ranges need not nest, and may end on another thread."""
    return 0 if _is_compiling() else _native.range_begin(name)


def range_end(range_id: int) -> None:
    if not _is_compiling():
        _native.range_end(range_id)


class range(contextlib.ContextDecorator):
    """A named range, as a context manager or a decorator."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: list[int] = []

    def _recreate_cm(self) -> "range":
        # Each call of a decorated function gets its own, so that threads do not end each other's.
        return range(self._name)

    def __enter__(self) -> None:
        self._open.append(range_begin(self._name))

    def __exit__(self, *_error: object) -> None:
        range_end(self._open.pop())
