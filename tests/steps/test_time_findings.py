"""Slow loops get the right finding at the right line, and healthy ones that look like them get none.

The verdicts are those on stored captures. benchmarks/accuracy.py runs the same loops live.
"""

import dataclasses
from pathlib import Path

import pytest

from helpers import ask, shared, stepscope
from stored import loops, stored_capture, truth_of
from stored.catalog import CASES
from stored.verdicts import faults
from timed_loops import record, steps_of


@pytest.mark.parametrize("name", CASES)
def test_verdict(name):
    assert list(faults(CASES[name], stored_capture(name))) == []
    text = stepscope("summary", stored_capture(name)).stdout
    findings = ask("summary", stored_capture(name))["findings"]
    assert all(finding["message"] in text for finding in findings if finding["kind"] == CASES[name].kind)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"kind": "drift"}, ["false alarm", "miss"]),
        ({"kind": None}, ["false alarm"]),
        ({"words": "garbage collection"}, ["wrong detail"]),
        ({"steps": 31}, ["not judged"]),
    ],
)
def test_a_wrong_verdict_would_be_noticed(change, expected):
    case = dataclasses.replace(CASES["checkpoints"], **change)
    assert [fault for fault, _ in faults(case, stored_capture("checkpoints"))] == expected


def test_a_rule_that_level_light_cannot_check_does_not_pass_for_healthy():
    name = "small_operators_only_in_the_sampled_steps"
    case = dataclasses.replace(CASES[name], only="drift")
    assert [fault for fault, _ in faults(case, stored_capture(name))] == ["not judged"]


@pytest.mark.parametrize("name", CASES)
def test_steps_agree_with_the_loops_own_clock(name):
    ranks = ask("steps", stored_capture(name), "--each")["ranks"]
    pauses = [rank["own_pause_us"] or 0 for rank in ask("summary", stored_capture(name))["ranks"]]
    for rank, pause, timers in zip(ranks, pauses, truth_of(stored_capture(name))["timers"], strict=False):
        steps = [step["duration_us"] for step in rank["each"]]
        assert 0 < sum(steps) < timers["loop"][0]
        if len(timers.get("update", ())) == len(steps) - 1:
            in_no_step = pause + (rank["evaluation"] or {"total_us": 0})["total_us"]
            assert 0.98 * sum(timers["update"]) - in_no_step < sum(steps[1:]) < 1.02 * sum(timers["update"])


def test_a_wait_for_the_core_is_measured():
    assert steps_of(stored_capture("rivals_for_the_core"))["delay_us"] > 2000


def test_small_operators_of_slow_sampled_steps_save_no_more_than_the_usual_step():
    summary = ask("summary", stored_capture("small_operators_and_slow_sampled_steps"))
    (gain,) = [finding["gain_us"] for finding in summary["findings"] if finding["kind"] == "small-ops"]
    assert 0 < gain <= 1.5 * summary["ranks"][0]["median_us"]


def test_the_recorder_states_threads_cores_and_the_wait_for_one():
    """Four threads on one core wait for it, and a busy machine only makes them wait longer."""
    Path("train.py").write_text(
        "import os\n"
        "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})\n"
        "import torch\n"
        "torch.set_num_threads(4)\n"
        "weight = torch.randn(1000, 1000, requires_grad=True)\n"
        "for _ in range(8):\n"
        "    weight.sin().sum().backward()\n"
    )
    stepscope("run", "-o", "capture", "train.py")
    (finding,) = (finding for finding in ask("summary", "capture")["findings"] if finding["kind"] == "threads")
    assert "4 threads on 1 core" in finding["message"]
    assert "set_num_threads(1)" in finding["fix"]


def test_the_recorder_states_each_recompile_with_its_reason_and_no_value():
    """The loop does nothing but compile."""
    capture = record(loops.recompiles)
    (finding,) = (finding for finding in ask("summary", capture)["findings"] if finding["kind"] == "recompile")
    assert "scaled 5 times" in finding["message"]
    assert "token" in finding["evidence"]
    assert not any(b"hunter2" in path.read_bytes() for path in capture.glob("*/steps"))
    assert finding["message"] in stepscope("report", capture, "--redact", "-o", "-").stdout
    assert (steps_of(capture)["steps"], steps_of(capture)["compilations"]) == (8, 6)


def test_an_imported_trace_gets_findings_and_names_what_it_lacks():
    answer = ask("summary", shared("corpus/pytorch/traces/old_2021_06_resnet50_memory.json.gz"))
    assert answer["findings"][0]["kind"] == "input"
    assert any("too few" in reason for reason in answer["unseen"])
    assert (answer["ranks"][0]["samples_per_s"], answer["ranks"][0]["delay_us"]) == (None, None)
