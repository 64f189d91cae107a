"""Jobs that make modules, code, names or threads without end, each beside the same job unrecorded.

    python benchmarks/endless.py                      # 100,000 steps of each
    python benchmarks/endless.py modules --steps 5000

It fails unless recording adds under 4 MiB to the growth of resident memory, the last steps are no slower than they are
unrecorded by more than the first, every step is counted, nothing is reported, and our pauses keep to their budget.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

MIB = 1 << 20
MOST_GROWTH = 4 * MIB
MOST_SLOWDOWN = 1.25  # the machine's own speed wanders by about this much
SETTLED = 1000  # steps, by which PyTorch has loaded what it needs

# What each job does to `x` in a step.
JOBS = {
    "modules": 'x = eval("lambda x: x + 1")(nn.Sequential(nn.ReLU(), nn.Linear(4, 4))(model[1:](x)))',
    "names": 'x = eval(compile("lambda f,x: f(x)", f"<step {step}>", "eval"))(type(f"Act{step}", (nn.ReLU,), {})(), x)',
    "labels": 'with torch.profiler.record_function(f"step {step}"), stepscope.describe(f"batch {step}"): x = x + 1',
    "threads": "thread = threading.Thread(target=torch.ones, args=(4,)); thread.start(); thread.join()",
}

SCRIPT = """\
import json, os, statistics, sys, threading, time, array, torch, stepscope
from torch import nn
torch.set_num_threads(1)
steps, settled = int(sys.argv[1]), {settled}
model = nn.Sequential(*(nn.Linear(4, 4) for _ in range(3)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
times = array.array("d", [0] * steps)
def resident():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE")
started = time.monotonic()
for step in range(steps):
    if step == settled:
        before = resident()
    began = time.thread_time()
    optimizer.zero_grad()
    x = model(torch.ones(2, 4))
    {work}
    x.sum().backward()
    optimizer.step()
    times[step] = time.thread_time() - began
growth, tenth = resident() - before, steps // 10
early, late = statistics.median(times[settled : settled + tenth]), statistics.median(times[-tenth:])
print(json.dumps({{"growth": growth, "early": early, "late": late, "seconds": time.monotonic() - started}}))
"""


def pace(result: dict[str, float]) -> str:
    return f"{result['early'] * 1e6:.0f} and {result['late'] * 1e6:.0f} us"


def measure(folder: Path, name: str, steps: int) -> list[tuple[bool, str]]:
    script, capture = folder / f"{name}.py", folder / name
    script.write_text(SCRIPT.format(work=JOBS[name], settled=SETTLED))
    bare = json.loads(subprocess.check_output([sys.executable, script, str(steps)]))
    ours = json.loads(subprocess.check_output(["stepscope", "run", "-q", "-o", capture, script, str(steps)]))
    summary = json.loads(subprocess.check_output(["stepscope", "summary", "--json", capture]))
    (rank,) = summary["ranks"]
    added = ours["growth"] - bare["growth"]
    slowdown = ours["late"] / ours["early"] / (bare["late"] / bare["early"])
    growing = [each["message"] for each in summary["findings"] if "bytes_per_step" in each]
    paused, budget = rank["own_pause_us"] / 1e6, 0.25 + ours["seconds"] / 100
    return [
        (added < MOST_GROWTH, f"grew {ours['growth'] / MIB:.1f} MiB, and {bare['growth'] / MIB:.1f} MiB unrecorded"),
        (slowdown < MOST_SLOWDOWN, f"early and late steps took {pace(ours)}, and {pace(bare)} unrecorded"),
        (
            rank["steps"] == steps and summary["complete"],
            f"{rank['steps']:,} of {steps:,} steps, flaws {summary['flaws']}",
        ),
        (not growing, f"growth reported: {growing}"),
        (paused <= budget, f"paused for {paused:.2f} s of a budget of {budget:.2f} s"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--steps", type=int, default=100_000)
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")
    if options.steps < 2 * SETTLED:
        parser.error(f"--steps must be at least {2 * SETTLED}")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        for name in options.jobs or JOBS:
            for holds, text in measure(Path(folder), name, options.steps):
                print("ok   " if holds else "FAIL ", f"{name}: {text}", flush=True)
                failed |= not holds
    sys.exit(failed)


if __name__ == "__main__":
    main()
