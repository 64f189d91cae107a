"""A flight recorder for PyTorch training. docs/reference/recording.md describes this API, which is optional."""

from stepscope._labels import describe
from stepscope._load import load
from stepscope._logging import log_steps
from stepscope._native import VERSION as __version__
from stepscope._paths import get_include, get_library
from stepscope._ranges import mark, range, range_begin, range_end, step
from stepscope._recording import is_recording, start, stop
from stepscope._report import Report, report
from stepscope._watch import unwatch, watch, watch_outputs

__all__ = [
    "Report",
    "__version__",
    "describe",
    "get_include",
    "get_library",
    "is_recording",
    "load",
    "log_steps",
    "mark",
    "range",
    "range_begin",
    "range_end",
    "report",
    "start",
    "step",
    "stop",
    "unwatch",
    "watch",
    "watch_outputs",
]
