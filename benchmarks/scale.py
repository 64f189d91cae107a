"""Whether cost grows in line with the input: modules, leaking lines, overlapping events, threads and processes.

    python benchmarks/scale.py [CASE ...] [--all-commands]

Each case runs at a size and at ten times that size. Time is CPU time, and memory is the peak resident size. Reading has
1 GiB of address space and 256 descriptors. The processes need about 2 GB in the temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
import crowds

MOST_GROWTH = 20  # of the time, for ten times the input; the square would be 100
USUAL_COMMANDS = ["summary", "steps", "ops --by line", "export -f perfetto -o out.perfetto"]
FAILED_CHECK = 3

MODULES = """
import sys, time, torch

class Chain(torch.nn.Module):
    def __init__(self, length):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Identity() for _ in range(length))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x

model = Chain(int(sys.argv[1]))
start = time.thread_time()
model(torch.ones(1))
print(time.thread_time() - start)
"""


class Cost(NamedTuple):
    seconds: float
    mib: float


Row = tuple[str, int, Cost]


def measure(command: list[str]) -> Cost:
    """What it prints is left in the file `printed`."""
    with open("printed", "wb") as out, subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE) as child:
        assert child.stderr
        errors = child.stderr.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, FAILED_CHECK):
        sys.exit(f"{' '.join(command)} failed: {errors}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def read(commands: list[str], size: int, record: Path) -> Iterator[Row]:
    for command in commands:
        cost = measure(crowds.limited(command, record))
        if cost.seconds < 1:
            cost = min(cost, *(measure(crowds.limited(command, record)) for _ in range(2)))
        yield command.split(" -o ")[0].removesuffix(" CAPTURE"), size, cost


def modules(_: list[str]) -> Iterator[Row]:
    Path("modules.py").write_text(MODULES)
    for size in (2000, 8000, 20000, 80000):
        for name, start in ("bare", [sys.executable]), ("recorded", ["stepscope", "run", "-q", "-o", f"modules{size}"]):
            mib = measure([*start, "modules.py", str(size)]).mib
            yield f"first forward, {name}", size, Cost(float(Path("printed").read_text()), mib)


def sites(_: list[str]) -> Iterator[Row]:
    for size in (4000, 16000, 40000, 160000):
        yield from read(["leaks"], size, crowds.record(f"sites{size}", crowds.SITES, size, "light"))


def overlapping(_: list[str]) -> Iterator[Row]:
    for size in (10000, 40000, 100000, 400000):
        yield from read(["ops"], size, crowds.write_trace("trace.json", crowds.overlapping(size)))


def threads(commands: list[str]) -> Iterator[Row]:
    for size in (1000, 10000):
        yield from read(commands, size, crowds.record(f"threads{size}", crowds.THREADS, size, "full"))


def processes(commands: list[str]) -> Iterator[Row]:
    """Ten real DataLoader workers, and copies of them that follow one another in time."""
    for size in (10000, 100000):
        capture = crowds.record(f"processes{size}", crowds.EPOCHS, 5, "full")
        workers = crowds.processes_of(capture, "worker")
        crowds.add_copies(workers, size - len(workers) - 1, period_ns=10**10)
        yield from read(commands, size, capture)


CASES: dict[str, Callable[[list[str]], Iterator[Row]]] = {
    case.__name__: case for case in (modules, sites, overlapping, threads, processes)
}


def report(case: str, commands: list[str]) -> bool:
    """Prints the case's rows, and returns whether all are linear."""
    print(f"{case:46} {'size':>8} {'CPU s':>8} {'MiB':>6}  time against a tenth of the size")
    seconds: dict[tuple[str, int], float] = {}
    linear = True
    for name, size, cost in CASES[case](commands):
        seconds[name, size] = cost.seconds
        tenth = seconds.get((name, size // 10))
        growth = f"{cost.seconds / tenth:5.1f} x" if tenth else ""
        linear &= not tenth or cost.seconds <= MOST_GROWTH * tenth
        print(f"  {name:44} {size:8,} {cost.seconds:8.3f} {cost.mib:6.0f}  {growth}", flush=True)
    return linear


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"some of {', '.join(CASES)}")
    parser.add_argument("--all-commands", action="store_true", help="for threads and processes; it takes half an hour")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no case is named {', '.join(sorted(unknown))}")
    missed = []
    for case in arguments.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            if not report(case, crowds.COMMANDS if arguments.all_commands else USUAL_COMMANDS):
                missed.append(case)
    if missed:
        sys.exit(f"ten times the input took over {MOST_GROWTH} times as long: {', '.join(missed)}")


if __name__ == "__main__":
    main()
