"""`stepscope diff` on runs whose differences are planted."""

import gc
import json
import runpy
from pathlib import Path

import pytest
import torch

import stepscope
from helpers import ask
from helpers import stepscope as command

SCRIPT = """\
import torch
model = torch.nn.Sequential(torch.nn.Linear(16, WIDTH), torch.nn.Linear(WIDTH, 4))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
kept = []
for step in range(STEPS):
    optimizer.zero_grad()
    model(torch.ones(8, 16)).sum().backward()
    kept += [torch.eye(64) for _ in range(KEPT)]
    optimizer.step()
"""
LEAK_LINE, LEAK_BYTES = 8, 64 * 64 * 4


def record(folder, script=SCRIPT, **settings):
    (folder / "train.py").write_text(script)
    gc.collect()  # or an earlier run's model would be part of this one
    capture = stepscope.start(folder / "capture")
    try:
        runpy.run_path(str(folder / "train.py"), settings)
    finally:
        stepscope.stop()
    return capture


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    torch.set_num_threads(1)
    before = record(tmp_path_factory.mktemp("before"), WIDTH=32, STEPS=12, KEPT=0)
    return before, record(tmp_path_factory.mktemp("after"), WIDTH=64, STEPS=20, KEPT=2)


def named(rows):
    return {row["name"]: row for row in rows}


def kineto(name, step_times, extra=0):
    """A trace whose steps each hold one aten::mm of half their length, and `extra` calls of aten::add."""
    events, now = [], 1000

    def add(category, label, start, length):
        events.append({"ph": "X", "cat": category, "name": label, "pid": 1, "tid": 1, "ts": start, "dur": length})

    for number, length in enumerate(step_times):
        add("user_annotation", f"ProfilerStep#{number}", now, length)
        add("cpu_op", "aten::mm", now + 1, length // 2)
        for call in range(extra):
            add("cpu_op", "aten::add", now + length // 2 + 5 + 10 * call, 4)
        now += length
    Path(name).write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    return name


def test_two_runs_of_different_lengths_from_two_folders(runs):
    diff = ask("diff", *runs)
    assert named(diff["ops"])["aten::addmm"]["count"] == {"a": 2, "b": 2, "change": 0}
    assert named(diff["ops"])["aten::eye"]["net_bytes"]["a"] == 0
    assert named(diff["owners"])["parameter"]["after_step_bytes"]["change"] == (32 * 17 + 32 * 4) * 4
    assert named(diff["modules"])["Sequential.0"]["after_step_bytes"]["change"] == 2 * 32 * 17 * 4
    lines = [row for row in diff["lines"] if row["file"] and row["file"].endswith("train.py")]
    assert len({row["line"] for row in lines}) == len(lines)
    (leak,) = (row for row in lines if row["line"] == LEAK_LINE)
    assert leak["after_step_bytes"]["change"] == 20 * 2 * LEAK_BYTES
    assert leak["net_bytes"]["change"] == 2 * LEAK_BYTES


def test_lines_that_stayed_are_not_moved_by_their_sizes_or_a_new_name(tmp_path_factory):
    script = """\
import torch
def NAME():
    return [
        torch.ones(SIZE * 4),
        torch.ones(SIZE * 2),
        torch.ones(SIZE),
    ]
def other():
    return [
        torch.ones(SIZE * 64),
        torch.ones(SIZE * 32),
        torch.ones(SIZE * 16),
    ]
kept = NAME(), other()
extra = torch.ones(9) if SIZE > 1000 else None
"""
    captures = [
        record(tmp_path_factory.mktemp(name), script.replace("NAME", name), SIZE=size)
        for name, size in (("make", 1000), ("build", 2000))
    ]
    rows = [row for row in ask("diff", *captures)["lines"] if "train.py" in (row["file"] or "") and row["line"] < 15]
    sizes = {row["line"]: (row["moved_from"], row["peak_bytes"]["b"] / row["peak_bytes"]["a"]) for row in rows}
    assert sizes == dict.fromkeys((4, 5, 6, 10, 11, 12), (None, 2))


def test_lines_that_an_edit_has_moved_are_still_paired(runs, tmp_path):
    edited = "# two\n\n" + SCRIPT.replace("    model(", "    noise = torch.randn(64).cumsum(0)\n    model(")
    capture = record(tmp_path, edited.replace("eye(64)", "rand(64, 64)"), WIDTH=64, STEPS=20, KEPT=2)
    rows = {row["line"]: row for row in ask("diff", runs[1], capture)["lines"] if "train.py" in (row["file"] or "")}
    assert {line: row["moved_from"] for line, row in rows.items()} == {4: 2, 8: 6, 9: None, 10: 7, 11: 8, 12: 9}
    assert (rows[9]["count"]["a"], rows[10]["count"]["change"], rows[11]["after_step_bytes"]["change"]) == (0, 0, 0)
    assert "train.py:10 (was 7)" in command("diff", runs[1], capture, "--by", "line").stdout


def test_the_parts_add_up_to_what_the_other_commands_say(runs):
    diff = ask("diff", *runs)
    for side, capture in zip("ab", runs, strict=True):
        peak = ask("memory", capture)["devices"][0]["peak_bytes"]
        for table in "owners", "modules", "lines":
            assert sum(row["peak_bytes"][side] for row in diff[table]) == peak == diff[side]["peak_bytes"]
        mean = ask("steps", capture)["ranks"][0]["mean_us"]
        assert sum(row["self_us"][side] for row in diff["phases"]) == pytest.approx(mean, abs=0.01)


def test_two_steps_of_one_run(runs):
    diff = ask("diff", runs[1], "--steps", 5, "--against", 15)
    assert diff["b"]["after_step_bytes"] - diff["a"]["after_step_bytes"] == 10 * 2 * LEAK_BYTES
    assert diff["verdict"] is None
    assert all(row["count"]["change"] == 0 for row in diff["ops"])
    text = command("diff", runs[1], "--steps", 5, "--against", 15, "--by", "line").stdout
    assert any("+320 KiB" in line and line.endswith(f"train.py:{LEAK_LINE}") for line in text.splitlines())


@pytest.mark.parametrize(
    ("times", "verdict"),
    [([2000] * 6, "slower"), ([500] * 6, "faster"), ([1020] * 6, "same"), ([800, 1600] * 3, None), ([2000], None)],
)
def test_a_verdict_needs_more_than_noise(times, verdict):
    assert ask("diff", kineto("a.json", [1000] * 8), kineto("b.json", times))["verdict"] == verdict


def test_imported_traces_give_exact_times():
    diff = ask("diff", kineto("a.json", [1000] * 8), kineto("b.json", [1600] * 5, extra=3))
    ops = named(diff["ops"])
    assert diff["ops"][0]["name"] == "aten::mm"
    assert ops["aten::mm"]["self_us"] == {"a": 500, "b": 800, "change": 300}
    assert (ops["aten::add"]["count"]["b"], ops["aten::add"]["self_us"]["change"]) == (3, 12)
    assert (ops["aten::mm"]["net_bytes"], diff["a"]["peak_bytes"], diff["owners"]) == (None, None, [])


def test_what_one_side_lacks_is_said_and_not_taken_for_zero(runs):
    with torch.profiler.profile() as profile:
        torch.ones(4).add_(1)
    profile.export_chrome_trace("plain.json")
    diff = ask("diff", runs[0], "plain.json")
    assert (diff["per_step"], diff["owners"], diff["lines"]) == (False, [], [])
    assert "B has no allocations, so memory is not compared" in diff["caveats"]


def test_wrong_usage(runs):
    assert "two records" in command("diff", runs[0], status=2).stderr
    assert "--against needs a step" in command("diff", *runs, "--against", "x", status=2).stderr
    assert "its steps are 0 to 11" in command("diff", *runs, "--steps", 15, status=1).stderr
