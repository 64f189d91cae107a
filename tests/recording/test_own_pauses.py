"""Our own pauses keep to their budget, and the summary owns up to them."""

import time
from pathlib import Path

import torch
from recording_support import recorded

import stepscope
from helpers import ask
from helpers import stepscope as command
from stepscope import _native


def leak(steps, keep=None):
    model = torch.nn.Linear(64, 64)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    kept = []
    for _ in range(steps):
        output = model(torch.ones(256, 64))
        output.sum().backward()
        optimizer.step()
        (keep or kept.append)(output.detach())


def test_no_search_runs_once_the_budget_is_spent():
    with recorded() as within:
        leak(20)
    with recorded() as spent:
        _native.spend_on_pause(100 * 10**9)
        leak(20)
    (found,), (unsearched,) = (ask("leaks", capture)["leaks"] for capture in (within, spent))
    assert found["held_by"].startswith("kept") and unsearched["held_by"] is None
    assert found["line"] == unsearched["line"]


WINDOW_IN_A_LIBRARY = """
import collections, logging, torch
logging.Filter.window = collections.deque(maxlen=500)
model = torch.nn.Linear(64, 64)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(20):
    output = model(torch.ones(256, 64))
    output.sum().backward()
    optimizer.step()
    logging.Filter.window.append(output.detach())
"""


def test_a_window_in_an_imported_library_is_found_within_the_budget():
    """In a process of its own, because this one's heap has whatever earlier tests imported."""
    Path("job.py").write_text(WINDOW_IN_A_LIBRARY)
    command("run", "-q", "-o", "capture", "job.py")
    answer = ask("leaks", "capture")
    assert answer["leaks"] == [] and "Filter.window (deque" in answer["growth"][0]["held_by"]


def test_the_summary_says_when_pauses_were_felt():
    with recorded() as capture:
        stepscope.log_steps(lambda _figures, _step: time.sleep(0.15), every=10)
        leak(15)
    (rank,) = ask("summary", capture)["ranks"]
    assert rank["own_pause_us"] >= rank["longest_own_pause_us"] >= 150_000
    assert "stepscope paused the job for " in command("summary", capture).stdout
