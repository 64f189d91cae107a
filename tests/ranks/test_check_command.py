"""`stepscope check`. tests/c/test_ranks.c has the rule for noise."""

import pytest
import torch

import stepscope as recorder
from helpers import ask, stepscope
from stored import stored_capture


def record(folder, steps=40, leaks=False):
    model = torch.nn.Linear(8, 8)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    kept = []
    recorder.start(folder)
    try:
        for _ in range(steps):
            model(torch.ones(4, 8)).sum().backward()
            optimizer.step()
            kept.append(torch.ones(1 << 18))
            if not leaks:
                kept.clear()
    finally:
        recorder.stop()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    record(folder / "healthy")
    record(folder / "leaky", leaks=True)
    record(folder / "short", steps=2)
    return folder


def outcomes(*arguments, status):
    answer = ask("check", *arguments, status=status)
    assert answer["passed"] == (status == 0)
    return {check["kind"]: check["outcome"] for check in answer["checks"]}


def test_a_leak_fails_in_a_capture_and_in_its_digest(runs):
    assert outcomes(runs / "healthy", status=0) == {"leak": "passed"}
    stepscope("digest", runs / "leaky", "-o", "leaky.digest")
    for path in (runs / "leaky", "leaky.digest"):
        assert outcomes(path, status=3) == {"leak": "failed"}
    assert "test_check_command.py:" in stepscope("check", "leaky.digest", status=3).stdout
    assert outcomes(runs / "leaky", "--allow-leaks", "--max-peak", "1T", status=0) == {"peak": "passed"}


def test_the_peak_may_reach_its_limit_but_not_pass_it(runs):
    peak = ask("memory", runs / "healthy")["devices"][0]["peak_bytes"]
    assert outcomes(runs / "healthy", "--max-peak", peak, status=0)["peak"] == "passed"
    assert outcomes(runs / "healthy", "--max-peak", peak - 1, status=3)["peak"] == "failed"


def test_step_time_against_a_baseline():
    fast, slow = stored_capture("sample_healthy"), stored_capture("sample_slow")
    stepscope("digest", fast, "-o", "main.digest")
    for baseline in (fast, "main.digest"):
        assert outcomes(slow, "--baseline", baseline, status=3)["step"] == "failed"
        assert outcomes(fast, "--baseline", baseline, status=0)["step"] == "passed"
    assert outcomes(fast, "--baseline", slow, status=0)["step"] == "passed"


def test_what_cannot_be_judged_does_not_pass(runs):
    assert outcomes(runs / "short", status=1) == {"leak": "unknown"}
    assert outcomes(runs / "healthy", "--baseline", runs / "short", status=1)["step"] == "unknown"
    assert "nowhere" in stepscope("check", runs / "healthy", "--baseline", "nowhere", status=1).stderr


@pytest.mark.parametrize(
    "options",
    [["--max-peak", "big"], ["--allow-leaks"], ["--tolerance", "5"], ["--tolerance", "nan", "--baseline", "."]],
)
def test_wrong_usage(runs, options):
    assert options[0] in stepscope("check", runs / "healthy", *options, status=2).stderr
