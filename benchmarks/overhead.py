"""What recording costs, beside the floor and torch.profiler, from one interleaved run.

    python benchmarks/overhead.py                   # tiny, tiny under 40 more frames, ResNet-18
    python benchmarks/overhead.py --instructions    # the same by instruction count, under valgrind 3.23 or later

The floor is a RecordFunction callback that does nothing. Each mode trains in a process of its own, beside a bare one
that has no probe. A shared machine changes speed by more than recording costs, so the two take short turns on one
core. Every step is timed by the wall clock. Each round starts a new interpreter, since where code and memory happen to
lie matters as well. The CPU time of background threads is measured in runs of its own, and added.

Every level, and the floor, has a shortcut that makes autograd faster. The mode `autograd` is that shortcut alone.
The net cost is what a user sees. The gross cost adds back what the shortcut gains, and is what recording itself costs.
"""

import argparse
import contextlib
import ctypes
import gc
import itertools
import json
import multiprocessing
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch

import stepscope
from stepscope import _adapter, _native, _paths, _recording
from stepscope.workloads import models

Step = Callable[[], None]
Result = TypeVar("Result")
FORKING = multiprocessing.get_context("fork")
BARE, AUTOGRAD, FLOOR = "bare", "autograd", "floor"
PROFILERS = {
    "torch.profiler": {},
    "torch.profiler, all options": {"record_shapes": True, "profile_memory": True, "with_stack": True},
}
OUR_MODES = [AUTOGRAD, FLOOR, *_recording.LEVELS]
MODES = [BARE, *OUR_MODES, *PROFILERS]


class Plan(NamedTuple):
    rounds: int  # each in a new interpreter
    turns: int  # of each process in a round
    timed_steps: int  # in a turn
    first_steps: int  # they do work that is done once, such as finding the owners of memory, so they are shown apart
    long_steps: int  # for background threads, size and memory


TINY = Plan(12, 26, 40, 140, 2000)  # a round takes in the steps whose operators `light` samples
WORKLOADS = {"tiny": TINY, "tiny-deep": TINY, "resnet18": Plan(2, 4, 1, 7, 10)}
PROFILER_ROUNDS, PROFILER_STEPS = 4, 100  # its stop is slow, and its memory grows
LONG_RUNS = 3


def make_step(workload: str, quick_steps: int = 0) -> Step:
    """The first `quick_steps` of ResNet-18 take small images."""
    torch.manual_seed(0)
    if workload == "resnet18":
        model, inputs = models.resnet18(), torch.randn(2, 3, 224, 224)
        first_inputs = [torch.randn(2, 3, 32, 32)] * quick_steps
    else:
        model, inputs, first_inputs = models.tiny(), torch.randn(4, 16), []
    optimizer = torch.optim.Adam(model.parameters())

    def step(frames: int = 40 if workload == "tiny-deep" else 0) -> None:
        if frames:
            step(frames - 1)
            return
        optimizer.zero_grad()
        model(first_inputs.pop() if first_inputs else inputs).sum().backward()
        optimizer.step()

    return step


@contextlib.contextmanager
def switched_on(mode: str, folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        if mode in (AUTOGRAD, FLOOR):
            _adapter.load()
            _native.set_adapter_mode(mode)
            undo.callback(_native.set_adapter_mode, "off")
        elif mode in PROFILERS:
            undo.enter_context(torch.profiler.profile(**PROFILERS[mode]))
        elif mode != BARE:
            stepscope.start(folder, level=mode)
            undo.callback(stepscope.stop)
        yield


def repeat(step: Step, steps: int) -> None:
    for _ in range(steps):
        step()


def measure(step: Step, settling: int, steps: int, read: Callable[[], float]) -> float:
    """How much `read` rises a step. All steps come from one line, as a training loop's do, so that no stack is new."""
    readings = []
    for count in (settling, steps):
        repeat(step, count)
        readings.append(read())
    return (readings[1] - readings[0]) / steps


class Trainer:
    """A process of its own in one mode, which trains when it is told to. Probes stay for the life of a process."""

    def __init__(self, mode: str, workload: str, folder: Path) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self.process = FORKING.Process(target=self.serve, args=(theirs, mode, workload, folder), daemon=True)
        self.process.start()
        theirs.close()
        self.connection.recv()

    @staticmethod
    def serve(connection: Connection, mode: str, workload: str, folder: Path) -> None:
        step = make_step(workload)
        with switched_on(mode, folder):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # this thread only; cores differ in speed
            connection.send(None)
            while steps := connection.recv():
                began = time.perf_counter()
                repeat(step, steps)
                connection.send(time.perf_counter() - began)

    def time_steps(self, steps: int) -> float:
        self.connection.send(steps)
        return self.connection.recv()

    def end(self) -> None:
        """Without torch.profiler's stop, which is most of its cost."""
        self.process.kill()
        self.process.join()


class Pair(NamedTuple):
    """One mode's round, against the bare process that took turns with it."""

    bare_step: float  # seconds
    added: float  # as a share of the bare time
    added_at_first: float  # seconds, in all of the first steps


def time_pair(mode: str, workload: str, folder: Path) -> Pair:
    trainers = Trainer(BARE, workload, folder), Trainer(mode, workload, folder)
    plan = WORKLOADS[workload]
    first_steps = 2 if mode in PROFILERS else plan.first_steps
    turns = min(plan.turns, PROFILER_STEPS // plan.timed_steps) if mode in PROFILERS else plan.turns
    first, *later = [[each.time_steps(n) for each in trainers] for n in [first_steps, *[plan.timed_steps] * turns]]
    for each in trainers:
        each.end()
    shutil.rmtree(folder, ignore_errors=True)
    bare, other = map(sum, zip(*later, strict=True))
    return Pair(bare / turns / plan.timed_steps, other / bare - 1, first[1] - first[0])


def prepare_torch() -> None:
    torch.set_num_threads(1)
    make_step("tiny")  # the first optimizer imports much


def time_pairs(modes: list[str], workload: str, second_thread: bool, folder: Path) -> dict[str, Pair]:
    """Once a process has had a second thread, the C and C++ libraries use atomic instructions, in its forks too."""
    if second_thread:
        thread = threading.Thread()
        thread.start()
        thread.join()
    if bool(ctypes.c_char.in_dll(ctypes.CDLL(None), "__libc_single_threaded").value[0]) == second_thread:
        sys.exit("a library has started a thread, so the job cannot be timed with only one; add --second-thread")
    prepare_torch()
    return {mode: time_pair(mode, workload, folder) for mode in modes}


def time_round(modes: list[str], workload: str, second_thread: bool, folder: Path) -> dict[str, Pair]:
    """Forks share their parent's layout of addresses, so one parent's rounds would all err the same way."""
    os.environ["OMP_NUM_THREADS"] = "1"  # or importing NumPy starts threads
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as interpreter:
        return interpreter.submit(time_pairs, modes, workload, second_thread, folder).result()


def apart(function: Callable[..., Result], *arguments: object) -> Result:
    """In another process, so that this one never has a probe."""
    with FORKING.Pool(1) as pool:
        return pool.apply(function, arguments)


def heap_in_use() -> int:
    class Info(ctypes.Structure):
        _fields_ = [(f"field{index}", ctypes.c_size_t) for index in range(10)]

    read = ctypes.CDLL(None).mallinfo2
    read.restype = Info
    info = read()
    return int(info.field4 + info.field7)  # mapped, and in use in the arenas


def ask(*arguments: object) -> dict:
    return json.loads(subprocess.check_output([_paths.command(), *map(str, arguments), "--json"]))


class Footprint(NamedTuple):
    background: float  # other threads' CPU seconds a step
    written_per_step: float  # bytes, once closed
    memory: int  # held at the end: heap and mapped files


def measure_footprint(mode: str, workload: str, folder: Path) -> Footprint:
    plan, step = WORKLOADS[workload], make_step(workload)
    repeat(step, 2)
    gc.collect()
    before = heap_in_use()
    if mode in PROFILERS:
        steps, background = min(plan.long_steps, PROFILER_STEPS), 0.0
        with torch.profiler.profile(**PROFILERS[mode]) as profiler:
            repeat(step, steps)
        memory = heap_in_use() - before
        folder.mkdir()
        profiler.export_chrome_trace(str(folder / "trace.json"))
    else:
        steps = plan.first_steps + plan.long_steps
        with switched_on(mode, folder):
            background = measure(
                step, plan.first_steps, plan.long_steps, lambda: time.process_time() - time.thread_time()
            )
            mapped = sum(path.stat().st_size for path in folder.glob("*/*") if path.suffix != ".segment")
            memory = heap_in_use() - before + mapped
    written = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    shutil.rmtree(folder)
    return Footprint(background, written / steps, memory)


def typical_footprint(mode: str, workload: str, folder: Path) -> Footprint:
    runs = 1 if mode in PROFILERS else LONG_RUNS
    return statistics.median_high(apart(measure_footprint, mode, workload, folder) for _ in range(runs))


def count_operators(workload: str, folder: Path) -> int:
    step = make_step(workload)
    repeat(step, 2)
    with switched_on("ops", folder):
        step()
    count = sum(row["count"] for row in ask("ops", folder)["ops"])
    shutil.rmtree(folder)
    return count


def print_table(rows: list[list[str]]) -> None:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    for name, *cells in rows:
        print(
            name.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)), sep="  "
        )
    print()


def compare_times(workload: str, modes: list[str], rounds: int, second_thread: bool, folder: Path) -> None:
    operators = apart(count_operators, workload, folder)
    pairs: dict[str, list[Pair]] = {mode: [] for mode in modes}
    for number in range(rounds):
        due = [mode for mode in modes if mode not in PROFILERS or number < PROFILER_ROUNDS]
        for mode, pair in time_round(due, workload, second_thread, folder).items():
            pairs[mode].append(pair)
    bare = statistics.median(pair.bare_step for each in pairs.values() for pair in each)
    gain = -statistics.median(pair.added for pair in pairs[AUTOGRAD])
    floor = statistics.median(pair.added for pair in pairs[FLOOR]) + gain
    print(f"{workload}: {operators:,} operators in a step of {bare * 1e3:.2f} ms; medians of {rounds} rounds")
    rows = [["", "gross", "middle half", "net", "in background", "ns/op", "x floor", "first ms", "bytes/op", "MiB"]]
    for mode in modes:
        footprint = None if mode in (BARE, AUTOGRAD, FLOOR) else typical_footprint(mode, workload, folder)
        background = footprint.background / bare if footprint else 0
        given_back = gain if mode in OUR_MODES else 0
        shares = [pair.added + background + given_back for pair in pairs[mode]]
        low, gross, high = statistics.quantiles(shares, method="inclusive")
        rows.append(
            [
                mode,
                f"{gross:.1%}",
                f"{low:.1%} to {high:.1%}",
                f"{gross - given_back:.1%}",
                f"{background:.1%}",
                f"{gross * bare / operators * 1e9:.0f}",
                f"{gross / floor:.2f}",
                f"{statistics.median(pair.added_at_first for pair in pairs[mode]) * 1e3:.0f}",
                f"{footprint.written_per_step / operators:.1f}" if footprint else "-",
                f"{footprint.memory / 2**20:.1f}" if footprint else "-",
            ]
        )
    print_table(rows)


def measure_reading(folder: Path) -> None:
    step = make_step("tiny")
    with switched_on("ops", folder):
        repeat(step, 2000)
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        answer = ask("ops", folder)
        seconds.append(time.perf_counter() - began)
    events = 2 * sum(row["count"] for row in answer["ops"])
    print(f"stepscope ops: {events:,} begin and end events in {min(seconds):.3f} s, ", end="")
    print(f"{events / min(seconds) / 1e6:.1f} million a second (allocations are decoded too, and not counted)\n")
    shutil.rmtree(folder)


def run_counted(workload: str, folder: Path) -> None:
    """Under callgrind, which writes a count each time that getsid is called."""
    states = itertools.cycle(("on", "off"))

    def switch_counting() -> float:
        state = next(states)
        if state == "off":
            os.getsid(0)
        subprocess.run(["callgrind_control", f"--instr={state}", str(os.getpid())], check=True, capture_output=True)
        return os.getsid(0) if state == "on" else 0

    plan = WORKLOADS[workload]
    make_step(workload)()  # the first step of a size generates its kernels
    for mode in (BARE, *OUR_MODES):  # bare comes before there is any probe
        step = make_step(workload, plan.first_steps)  # the count depends on the values, so each mode gets the same
        with switched_on(mode, folder / mode):
            measure(step, plan.first_steps, plan.timed_steps, switch_counting)


def compare_instructions(workload: str, folder: Path) -> None:
    folder.mkdir()
    callgrind = ["valgrind", "-q", "--tool=callgrind", "--instr-atstart=no", "--dump-before=getsid"]
    counted = [sys.executable, __file__, workload, "--counted-in", str(folder)]
    subprocess.run([*callgrind, f"--callgrind-out-file={folder}/count", *counted], check=True)
    counts = {}
    for index, mode in enumerate((BARE, *OUR_MODES), 1):
        total = re.search(r"^totals: (\d+)", (folder / f"count.{2 * index}").read_text(), re.MULTILINE)
        counts[mode] = int(total[1]) / WORKLOADS[workload].timed_steps
    print(f"{workload}: instructions a step, all threads; {counts[BARE]:,.0f} when bare")
    rows = [["", "instructions", "gross", "net", "x floor"]]
    for mode in (FLOOR, *_recording.LEVELS):
        gross, net = ((counts[mode] - counts[base]) / counts[BARE] for base in (AUTOGRAD, BARE))
        floor = (counts[FLOOR] - counts[AUTOGRAD]) / counts[BARE]
        rows.append([mode, f"{counts[mode]:,.0f}", f"{gross:.3%}", f"{net:.3%}", f"{gross / floor:.2f}"])
    print_table(rows)
    shutil.rmtree(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"some of {', '.join(WORKLOADS)}, reading")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES, help="beside bare, autograd and floor")
    parser.add_argument("--second-thread", action="store_true", help="the job has an idle thread, as most jobs do")
    parser.add_argument("--instructions", action="store_true")
    parser.add_argument("--counted-in", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    prepare_torch()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "capture")
        apart(_adapter.load)  # builds it
        for workload in options.workloads or [*WORKLOADS, "reading"]:
            if workload == "reading":
                apart(measure_reading, folder)
            elif workload not in WORKLOADS:
                parser.error(f"{workload} is not a workload")
            elif options.counted_in:
                run_counted(workload, options.counted_in)
            elif options.instructions:
                compare_instructions(workload, folder)
            else:
                rounds = max(options.rounds or WORKLOADS[workload].rounds, 2)
                modes = [mode for mode in MODES if mode in (BARE, AUTOGRAD, FLOOR, *options.modes)]
                compare_times(workload, modes, rounds, options.second_thread, folder)


if __name__ == "__main__":
    main()
