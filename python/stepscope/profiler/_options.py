"""What a profile is told: activities, a schedule, and the options of other profilers."""

import enum
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.profiler import ProfilerAction

from stepscope._messages import warn

ProfilerActivity = enum.Enum("ProfilerActivity", ["CPU", "CUDA", "NPU", "XPU", "MTIA", "HPU", "PrivateUse1"])
ProfilerLevel = enum.Enum("ProfilerLevel", ["Level0", "Level1", "Level2", "Level_none"])
ExportType = enum.Enum("ExportType", ["Text", "Db"])
HostSystem = enum.Enum("HostSystem", ["CPU", "MEM", "DISK", "NETWORK", "OSRT", "NUMA"])
AiCMetrics = enum.Enum(
    "AiCMetrics",
    "AiCoreNone PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB "
    "MemoryAccess ResourceConflictRatio L2Cache",
)

# Those that stepscope has no counterpart for. Any other unknown keyword is a TypeError.
_IGNORED = ("experimental_config", "execution_trace_observer", "post_processing_timeout_s", "activity_filters")


# Settings of torch_npu that any value satisfies: marks, ranges and collector pauses are always recorded, and a
# capture has no raw data to delete. Other settings are met only at their defaults.
_ALWAYS_MET = ("mstx", "msprof_tx", "gc_detect_threshold", "data_simplification", "verbose", "profile_all_threads")
_DEFAULTS = (ProfilerLevel.Level0, "Level0", AiCMetrics.AiCoreNone, "ACL_AICORE_NONE", ExportType.Text, "text")


class _ExperimentalConfig:
    """Remembers which of its settings are not met, so that the profile can name them."""

    def __init__(self, **settings: object) -> None:
        self.unmet = [name for name, value in settings.items() if name not in _ALWAYS_MET and not _is_default(value)]


def _is_default(value: object) -> bool:
    return all(map(_is_default, value)) if isinstance(value, list) else not value or value in _DEFAULTS


def _is_met_torch_config(config: Any) -> bool:
    """PyTorch's has no attributes, and shows its settings only by being pickled."""
    kind: Any = torch._C._profiler._ExperimentalConfig
    names = [name for name in _ALWAYS_MET if f"{name}:" in kind.__init__.__doc__]
    choices = itertools.product((False, True), repeat=len(names))
    met = (kind(**dict(zip(names, choice, strict=True))) for choice in choices)
    return isinstance(config, kind) and config.__getstate__() in (each.__getstate__() for each in met)


def warn_of_ignored(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in _IGNORED:
            raise TypeError(f"profile() got an unexpected keyword argument {name!r}")
        if isinstance(value, _ExperimentalConfig):
            if value.unmet:
                warn(f"{name} is not honoured: {', '.join(value.unmet)}")
        elif value is not None and not _is_met_torch_config(value):
            warn(f"{name} is not honoured")


def _is_present(kind: str) -> bool:
    return kind == "cpu" or bool(hasattr(torch, kind) and getattr(torch, kind).is_available())


def supported_activities() -> set[ProfilerActivity]:
    return {activity for activity in ProfilerActivity if _is_present(activity.name.lower())}


def kind_of(activity: Any) -> str:
    """The device type of one of our activities, of PyTorch's or of torch_npu's."""
    name = str(getattr(activity, "name", activity)).lower()
    if name not in (each.name.lower() for each in ProfilerActivity):
        raise ValueError(f"activities: {activity!r} is not a ProfilerActivity")
    return "npu" if name == "privateuse1" else name


def present_accelerator(kinds: Iterable[str]) -> str | None:
    """The first of these that the machine has. Warns of each that it lacks."""
    accelerators = [kind for kind in kinds if kind != "cpu"]
    present = [kind for kind in accelerators if _is_present(kind)]
    for kind in accelerators:
        if kind not in present:
            warn(f"this machine has no {kind.upper()} device; recording {', '.join(['cpu', *present])}")
    return present[0] if present else None


def _at_least(least: int, name: str, value: int) -> int:
    if isinstance(value, int) and value >= least:
        return value
    warn(f"schedule: {name} must be a whole number from {least}, not {value!r}; using {least}")
    return least


def schedule(
    wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0, skip_first_wait: int = 0
) -> Callable[[int], ProfilerAction]:
    """Takes keywords as in PyTorch, or positions as in torch_npu, where `active` comes second."""
    wait, warmup, active = _at_least(0, "wait", wait), _at_least(0, "warmup", warmup), _at_least(1, "active", active)
    repeat, skip_first = _at_least(0, "repeat", repeat), _at_least(0, "skip_first", skip_first)
    length = wait + warmup + active

    def action_at(step: int) -> ProfilerAction:
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), length)
        if step < skip_first or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if place < length - 1 else ProfilerAction.RECORD_AND_SAVE

    return action_at
