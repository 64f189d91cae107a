"""One check for each probe. Each sets an answer of the `stepscope` command beside one that does not come from us."""

import contextlib
import functools
import gc
import importlib
import itertools
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch

import stepscope
from stepscope import _command, _devices, _recording, _torch_probes
from stepscope._doctor import job

_STEPS = 30
_TIMED_ROUNDS = 3
_TRACER_SECONDS = 120
_REPORT = "report this, with the output of `stepscope doctor --json`"


@dataclass(frozen=True)
class Outcome:
    status: str  # "ok", "failed" or "not measured"
    detail: str
    advice: str | None = None
    measured: object = None
    expected: object = None


def compare(what: str, measured: object, expected: object, source: str) -> Outcome:
    if measured == expected:
        return Outcome("ok", f"{what}: {measured}, as {source} says", None, measured, expected)
    return Outcome("failed", f"{what}: {measured}, but {source} says {expected}", _REPORT, measured, expected)


def devices_present() -> list[str]:
    with contextlib.suppress(ImportError):
        importlib.import_module("torch_npu")
    counts = {kind: each.device_count() for kind, each in _devices.backends().items() if each.is_available()}
    return ["cpu", *(f"{kind}:{index}" for kind, count in counts.items() for index in range(count))]


def why_no_accelerator() -> str:
    if "ASCEND_HOME_PATH" in os.environ or "torch_npu" in sys.modules:
        return "torch_npu finds no NPU" if "torch_npu" in sys.modules else "CANN is set up, but torch_npu is missing"
    if not torch.backends.cuda.is_built():
        return "this build of PyTorch has no CUDA or ROCm, and torch_npu is not installed"
    build = f"ROCm {torch.version.hip}" if torch.version.hip else f"CUDA {torch.version.cuda}"
    lists = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
    limits = "".join(f"; {name} is {os.environ[name]!r}" for name in lists if name in os.environ)
    return f"PyTorch is built for {build}, but finds no driver or no device{limits}"


def name_of(device: str) -> str:
    return platform.machine() if device == "cpu" else getattr(torch, device.partition(":")[0]).get_device_name(device)


def ask(command: str, capture: Path, **options: str) -> Any:
    with mock.patch.dict(os.environ, STEPSCOPE_USER_CODE=job.__file__):
        return _command.ask(command, capture, **options)


class Trial:
    def __init__(self, device: str, folder: str) -> None:
        self.device, self._folder = device, folder
        self.kind = device.partition(":")[0]
        self.backend: Any = getattr(torch, self.kind)

    @contextlib.contextmanager
    def recording(self, **settings: str) -> Iterator[Path]:
        gc.collect()
        with mock.patch.dict(os.environ, settings):
            capture = _recording.start_aside(tempfile.mkdtemp(dir=self._folder))
            try:
                yield capture
            finally:
                stepscope.stop()

    @functools.cached_property
    def capture(self) -> Path:
        with self.recording() as capture:
            job.Job(self.device).train(_STEPS, leaks=True)
        return capture

    def unseen(self) -> Outcome | None:
        reason = _devices.why_unseen(self.kind)
        return Outcome("not measured", reason, "use the framework's default allocator") if reason else None


def _steps(trial: Trial) -> Outcome:
    return compare("steps", ask("steps", trial.capture)["ranks"][0]["steps"], _STEPS, "the loop")


def _operators(trial: Trial) -> Outcome:
    if problem := _torch_probes._adapter_problem():
        return Outcome("failed", problem, "install a C++20 compiler; steps, memory and leaks work without one")
    work = job.Job(trial.device)
    work.train(1)
    with trial.recording() as capture:
        work.train(2)
    with torch.autograd.profiler.profile() as profile:
        work.train(2)
    ours = sum(row["count"] for row in ask("ops", capture)["ops"] if row["name"].startswith("aten::"))
    theirs = sum(row.count for row in profile.key_averages() if row.key.startswith("aten::"))
    return compare("calls", ours, theirs, "torch.profiler")


def _device_memory(trial: Trial, capture: Path) -> Any:
    return next(each for each in ask("memory", capture)["devices"] if each["device"] == trial.device)


def _host_memory(trial: Trial) -> Outcome:
    with trial.recording() as capture, torch.autograd.profiler.profile(profile_memory=True) as profile:
        job.Job("cpu").train(3)
    results: Any = profile.kineto_results
    events = sorted((each for each in results.events() if each.name() == "[memory]"), key=lambda each: each.start_ns())
    theirs = max(itertools.accumulate(each.nbytes() for each in events))
    return compare("peak bytes", _device_memory(trial, capture)["peak_bytes"], theirs, "torch.profiler")


def _memory(trial: Trial) -> Outcome:
    if trial.kind == "cpu":
        return _host_memory(trial)
    job.Job(trial.device).train(1)  # libraries take their workspaces
    if unseen := trial.unseen():
        return unseen
    with trial.recording() as capture:
        trial.backend.reset_peak_memory_stats(trial.device)
        before = trial.backend.memory_allocated(trial.device)
        work = job.Job(trial.device)
        work.train(3, leaks=True)
        counters = trial.backend.max_memory_allocated, trial.backend.memory_allocated
        theirs = [counter(trial.device) - before for counter in counters]
    memory = _device_memory(trial, capture)
    ours = [memory["peak_bytes"], memory["moments"]["end"]["bytes"]]
    return compare("bytes at the peak and the end", ours, theirs, "the allocator")


def _leaks(trial: Trial) -> Outcome:
    found = [leak for leak in ask("leaks", trial.capture)["leaks"] if leak["device"] == trial.device]
    lines = [leak["line"] for leak in found if leak["bytes_per_step"] >= job.LEAK_BYTES]
    return trial.unseen() or compare("leaking lines", lines, [job.line_of("_kept")], "the job's source")


def _synchronisations(trial: Trial) -> Outcome:
    if trial.kind != "cuda":
        return Outcome("not measured", "only CUDA and ROCm are supported")
    lines = ask("steps", trial.capture)["ranks"][0]["synchronisations"] or []
    calls = sum(each["calls_per_step"] for each in lines if each["line"] == job.line_of(".item()"))
    return compare("waits for .item() in a step", calls, 1, "the job's source")


def _device_time(trial: Trial) -> Outcome:
    if trial.kind not in ("cuda", "npu"):
        return Outcome("not measured", "only CUDA, ROCm and Ascend are supported")
    work = job.Job(trial.device)
    begin, end = (trial.backend.Event(enable_timing=True) for _ in range(2))
    with trial.recording(STEPSCOPE_DEVICE_TIME="1") as capture:
        work.train(_STEPS)  # a recording's first pauses can take longer than all of these tiny steps
        begin.record()
        work.train(_STEPS)
        end.record()
        end.synchronize()
    timed = ask("steps", capture, steps=f"{_STEPS}:")["ranks"][0]["device_time"]
    ours, theirs = round(timed["mean_us"]) if timed else 0, round(begin.elapsed_time(end) * 1000 / _STEPS)
    agrees = theirs / 1.5 <= ours <= theirs * 1.5
    detail = f"{ours} us a step; one pair of events around all steps gives {theirs}"
    return Outcome("ok" if agrees else "failed", detail, None if agrees else _REPORT, ours, theirs)


def _tracer_output(folder: str, devices: list[str]) -> bytes:
    words = [sys.executable, "-m", "stepscope._doctor.tracer", folder, *devices]
    try:
        return subprocess.run(words, capture_output=True, timeout=_TRACER_SECONDS, check=False).stdout
    except subprocess.TimeoutExpired as stuck:
        return stuck.stdout or b""


def _kernels(devices: list[str], folder: str) -> dict[str, Outcome]:
    npus = [device for device in devices if device.startswith("npu")]
    traceable = [device for device in devices if device.startswith("cuda")] + npus[:1]
    outcomes = dict.fromkeys(devices, Outcome("not measured", "only CUDA, ROCm and Ascend are supported"))
    outcomes |= dict.fromkeys(npus, Outcome("not measured", "converting a trace is slow, so only one NPU is tried"))
    outcomes |= dict.fromkeys(traceable, Outcome("not measured", "the check ended before it reached this device"))
    lines = _tracer_output(folder, traceable).splitlines() if traceable else []
    for stated in (json.loads(line) for line in lines if line.startswith(b'{"device"')):
        device = stated.pop("device")
        outcomes[device] = Outcome(**stated)
    return outcomes


def _overhead(trial: Trial) -> Outcome:
    work = job.Job(trial.device)

    def step_time() -> float:
        work.train(_STEPS // 3)
        began = time.perf_counter()
        work.train(_STEPS)
        return (time.perf_counter() - began) / _STEPS * 1e6

    plain, recorded = [], []
    for _ in range(_TIMED_ROUNDS):
        plain.append(step_time())
        with trial.recording():
            recorded.append(step_time())
    detail = f"{min(recorded):.0f} us a step against {min(plain):.0f} unrecorded, on a tiny model: the worst case"
    return Outcome("ok", detail, None, min(recorded), min(plain))


_Check = Callable[[Trial], Outcome]
_EVERYWHERE: tuple[_Check, ...] = (_steps, _operators, _memory, _leaks, _overhead)
_ON_ACCELERATORS: tuple[_Check, ...] = (_synchronisations, _device_time)


def attempt(check: _Check, trial: Trial) -> Outcome:
    try:
        with contextlib.nullcontext() if trial.kind == "cpu" else trial.backend.device(trial.device):
            return check(trial)
    except Exception as error:
        return Outcome("failed", f"{type(error).__name__}: {error}".splitlines()[0], _REPORT)


def run(folder: str) -> dict[str, dict[str, Outcome]]:
    """By device, then by probe."""
    torch.set_num_threads(1)
    outcomes = {}
    for device in devices_present():
        trial = Trial(device, folder)
        checks = _EVERYWHERE if device == "cpu" else _EVERYWHERE + _ON_ACCELERATORS
        outcomes[device] = {check.__name__.lstrip("_"): attempt(check, trial) for check in checks}
    for device, outcome in _kernels([device for device in outcomes if device != "cpu"], folder).items():
        outcomes[device]["kernels"] = outcome
    return outcomes
