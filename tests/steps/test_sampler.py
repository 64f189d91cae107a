"""The stack sampler reads frames that change under it, and must never harm the job."""

import subprocess
import sys
import time
from pathlib import Path

import stepscope
from helpers import ask
from timed_loops import record, steps_of

# Code, frames, generators and threads are made and freed while they are being sampled. It ends in mid-recording, with
# the followed thread gone. No PyTorch is needed for that.
CHURN = """
import os, sys, threading, time
from stepscope import _native

def deep(depth):
    return deep(depth - 1) if depth else sum(each for each in range(200))

def churn(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        scope = {"deep": deep}
        exec(compile("def größe():\\n    yield deep(300)\\nlist(größe())", f"made-{end}-ü.py", "exec"), scope)
        _native.end_step()

_native.start("capture", "ops")
churn(0.3)
for _ in range(40):
    thread = threading.Thread(target=churn, args=(0.005,))
    thread.start()
    thread.join()
    if not (child := os.fork()):
        churn(0.001)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
for _ in range(10):
    time.sleep(0.02)  # the nap
    _native.end_step()
threading.Thread(target=churn, args=(0.001,)).start()
time.sleep(0.05)
"""


def test_it_survives_churn_forks_and_finalisation():
    Path("churn.py").write_text(CHURN)
    subprocess.run([sys.executable, "-W", "ignore", "churn.py"], check=True, timeout=120)
    lines = {(Path(line["file"]).name, line["line"]) for line in ask("steps", "capture")["ranks"][0]["lines"]}
    assert ("churn.py", next(n for n, text in enumerate(CHURN.splitlines(), 1) if "the nap" in text)) in lines


def our_threads():
    names = []
    for task in Path("/proc/self/task").iterdir():
        try:
            names.append((task / "comm").read_text())
        except OSError:
            continue  # it has just ended
    return [name for name in names if name.startswith("stepscope")]


def test_it_needs_no_gil_and_ends_with_the_recording():
    def loop():
        for _ in range(4):
            pow(3, 1_500_000)  # one call that holds the GIL throughout
            stepscope.step()
        assert "stepscope-stack\n" in our_threads()

    rank = steps_of(record(loop))
    assert rank["lines"][0]["function"].endswith("loop")
    assert rank["lines"][0]["between_operators_us"] > rank["mean_us"] / 2
    deadline = time.monotonic() + 30
    while our_threads() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert our_threads() == []
