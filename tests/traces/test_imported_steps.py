"""Verdicts about the steps of traces that torch.profiler wrote."""

import csv
import json
from pathlib import Path

import pytest

from helpers import ask, stepscope

MAIN, AUTOGRAD = 1, 2


def span(name, begin, duration, thread=MAIN, category="cpu_op", **args):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 1,
        "tid": thread,
        "ts": begin,
        "dur": duration,
        "args": args,
    }


def label(name, begin, duration):
    return span(name, begin, duration, category="user_annotation")


def training_step(number):
    """Most of its 100 ms are in three large operators. Backward has its own thread, as it has beside a GPU."""
    at = number * 100_000
    return [
        label(f"ProfilerStep#{number}", at, 100_000),
        span("aten::mm", at + 10, 40_000, **{"Sequence number": number}),
        span("autograd::engine::evaluate_function: MmBackward0", at + 40_100, 20_000, AUTOGRAD),
        span("aten::relu", at + 60_200, 2),
        span("autograd::engine::evaluate_function: MmBackward0", at + 60_300, 29_000, AUTOGRAD),
        span("aten::relu", at + 89_400, 2),
        span("autograd::engine::evaluate_function: ReluBackward0", at + 89_500, 1000, AUTOGRAD),
        *(span("aten::add_", at + 91_000 + 3 * each, 2) for each in range(200)),
        label("Optimizer.step#SGD.step", at + 92_000, 1000),
    ]


def write(events):
    Path("trace.json").write_text(json.dumps({"traceEvents": events}))
    return "trace.json"


def write_cycles(folder, pids, first_steps=(0, 10, 20), first_ids=(1, 513, 1025)):
    """A file of two steps for each, a second apart. Each file meets its names and threads in another order."""
    Path(folder).mkdir()
    for cycle, pid in enumerate(pids):
        events = []
        for number in (10 * cycle, 10 * cycle + 1):
            at = number * 100_000
            events += [
                label(f"ProfilerStep#{first_steps[cycle] + number % 2}", at, 100_000),
                *training_step(number)[1:],
                span("aten::zero_", at + 95_000, 2, **{"External id": first_ids[cycle] + number % 2}),
                span(f"train.py({cycle + 1}): step", at + 5, 40_020, category="python_function"),
                span("cudaLaunchKernel", at + 20, 5, category="cuda_runtime", correlation=number % 2 + 1),
                span("gemm", at + 30, 70, 7, "kernel", correlation=number % 2 + 1),
            ]
        events = [{**event, "pid": pid} for event in (events[::-1] if cycle % 2 else events)]
        Path(folder, f"{cycle}.json").write_text(json.dumps({"distributedInfo": {"rank": 0}, "traceEvents": events}))
    return folder


def test_the_steps_of_a_schedules_cycles_count_on():
    folder = write_cycles("cycles", [5, 5, 5])
    answer = ask("steps", folder)
    assert (answer["remarks"], [(rank["steps"], rank["median_us"]) for rank in answer["ranks"]]) == ([], [(6, 100_000)])
    assert all(f"train.py:{line}" in stepscope("steps", folder).stdout for line in (1, 2, 3))
    rows = ask("ops", folder, "--by", "name,line", "--steps", "1:4")["ops"]
    assert {row["line"]: row["count"] for row in rows if row["name"] == "aten::mm"} == {1: 1, 2: 2}
    (device,) = ask("kernels", folder, "--steps", "3:")["ranks"]
    assert ([step["step"] for step in device["steps"]], device["span_us"]) == ([3, 4, 5], 70 + 100_070)
    table = stepscope("export", folder, "--format", "csv", "--table", "steps", "--steps", "3:5", "-o", "-").stdout
    assert [row["step"] for row in csv.DictReader(table.splitlines())] == ["3", "4"]
    assert "its steps are 0 to 5" in stepscope("ops", folder, "--steps", "6", status=1).stderr


@pytest.mark.parametrize(
    "runs",
    [{"pids": [5, 6]}, {"pids": [5, 5], "first_steps": [0, 0]}, {"pids": [5, 5], "first_ids": [1, 1]}],
    ids=["another pid", "steps start over", "later steps of a new process"],
)
def test_several_runs_in_one_folder_are_pointed_out(runs):
    answer = ask("steps", write_cycles("runs", **runs))
    assert answer["ranks"][0]["steps"] == 2
    assert "rank 0 has traces of several runs" in answer["remarks"][0]


def test_the_wait_for_backward_is_no_small_operator():
    answer = ask("summary", write([event for number in range(12) for event in training_step(number)]))
    assert (answer["findings"], answer["ranks"][0]["steady_steps"]) == ([], 12)
    assert {row["name"]: row["count"] for row in answer["top_ops"]}["aten::add_"] == 12 * 200
    assert not [reason for reason in answer["unseen"] if "small-ops" in reason]


def test_the_label_that_a_stopping_profiler_leaves_is_not_timed():
    (rank,) = ask("steps", write([*training_step(0), label("ProfilerStep#1", 100_000, 50)]))["ranks"]
    assert (rank["steady_steps"], rank["median_us"]) == (1, 100_000)
