"""Records the marks and ranges of torch_npu.npu.mstx, which reach no mstx tool unless a profiler is collecting them.

The native functions below that class are wrapped. They get the same arguments, and the program gets the same results.
"""

import collections
import functools
import threading
from collections.abc import Callable
from typing import Any

from stepscope import _native

_PROBE = "stepscope: is mstx on?"  # as in src/probes/mstx/marks.c, which drops it
_MOST_PUSHED = 1024  # a program may push ranges that it never pops


class _Range(int):
    """Equals the 0 that torch_npu returned, and carries our own id to `range_end`."""

    own = 0


class _Pushed(threading.local):
    def __init__(self) -> None:
        self.ranges: collections.deque[tuple[object, int]] = collections.deque(maxlen=_MOST_PUSHED)


_pushed = _Pushed()


def _domain(arguments: tuple[Any, ...]) -> tuple[str, ...]:
    """The domain is the last argument, after the message and the stream. Older versions have none."""
    return tuple(each for each in arguments[1:][-1:] if isinstance(each, str))


def _after_start(result: int, *arguments: Any) -> int:
    if result:
        return result
    begun = _Range(result)
    begun.own = _native.range_begin(arguments[0])
    return begun


def _after_end(result: None, *arguments: Any) -> None:
    if isinstance(arguments[0], _Range):
        _native.range_end(arguments[0].own)
    return result


def _after_push(depth: int, *arguments: Any) -> int:
    _pushed.ranges.append((_domain(arguments), _native.range_begin(arguments[0]) if depth < 0 else 0))
    return depth


def _after_pop(depth: int, *domain: str) -> int:
    for back, (pushed_in, own) in enumerate(reversed(_pushed.ranges), 1):
        if pushed_in == domain:
            del _pushed.ranges[-back]
            _native.range_end(own)
            break
    return depth


def _wrap(owner: object, name: str, after: Callable[..., object]) -> None:
    if original := getattr(owner, name, None):
        setattr(owner, name, functools.wraps(original)(lambda *arguments: after(original(*arguments), *arguments)))


@functools.cache
def watch(native: Any) -> None:
    """Takes torch_npu._C._mstx."""
    start, end = native._range_start_on_host, native._range_end

    def after_mark(result: None, *arguments: Any) -> None:
        # A mark's result does not say whether it went to the tool, as a range's does.
        if probe := start(_PROBE, *_domain(arguments)):
            end(probe, *_domain(arguments))
        else:
            _native.mark(arguments[0])
        return result

    for name, after in (("_mark", after_mark), ("_range_start", _after_start), ("_range_push", _after_push)):
        _wrap(native, name, after)
        _wrap(native, name + "_on_host", after)
    _wrap(native, "_range_end", _after_end)
    _wrap(native, "_range_pop", _after_pop)
