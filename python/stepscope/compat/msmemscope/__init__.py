"""In place of msmemscope's Python API. See docs/reference/drop-ins.md."""

from stepscope._messages import warn
from stepscope.compat.msmemscope import describe, tracer, watcher
from stepscope.compat.msmemscope._checks import analyze, check_inefficient, check_leaks, list_analyzers
from stepscope.compat.msmemscope._session import TakeSnapshot, config, start, step, stop, take_snapshot
from stepscope.compat.msmemscope.tracer import RecordFunction

__all__ = [
    "RecordFunction",
    "TakeSnapshot",
    "analyze",
    "check_inefficient",
    "check_leaks",
    "cleanup_framework_hooks",
    "config",
    "describe",
    "init_framework_hooks",
    "list_analyzers",
    "start",
    "step",
    "stop",
    "take_snapshot",
    "tracer",
    "watcher",
]


def init_framework_hooks(framework: str, version: str, component: str, hook_type: str) -> None:
    warn(f"init_framework_hooks is not honoured for {framework}: owners are found without hooks")


def cleanup_framework_hooks() -> None:
    """There are none to remove."""
