"""`ops` against torch.profiler's own table of the same run: from its trace, and from our capture."""

import json
from collections import Counter
from pathlib import Path

import pytest

from forked import run_script
from helpers import ask

WORKLOAD = Path(__file__).with_name("ops_workload.py")
FORWARD_LINE = next(i for i, line in enumerate(WORKLOAD.read_text().splitlines(), 1) if "the forward line" in line)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ops")
    run_script(WORKLOAD, cwd=folder, recording={"output": "capture", "level": "full"})
    return folder


def theirs(run, table):
    rows = json.loads((run / "tables.json").read_text())[table]
    return [row for row in rows if row["name"] != "[memory]"]


def figures(rows, key):
    sums = Counter()
    for row in rows:
        sums[row["name"]] += row[key]
    return dict(sums)


@pytest.mark.parametrize("key", ["count", "total_us", "self_us"])
def test_a_trace_gives_the_same_figures(run, key):
    expected = figures(theirs(run, "by_name") + theirs(run, "in_no_row"), key)
    assert figures(ask("ops", run / "trace.json")["ops"], key) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("source", ["trace.json", "capture"])
def test_shapes_split_rows_the_same_way(run, source):
    def products(rows):
        wanted = ("aten::addmm", "aten::mm", "aten::conv2d", "aten::sum")
        return {(row["name"], str(row["shapes"])): row["count"] for row in rows if row["name"] in wanted}

    assert products(ask("ops", run / source, "--by", "shape")["ops"]) == products(theirs(run, "by_shape"))


def test_a_capture_gives_the_same_counts(run):
    assert figures(ask("ops", run / "capture")["ops"], "count") == figures(theirs(run, "by_name"), "count")


def test_a_capture_gives_the_same_bytes(run):
    ours = figures(ask("ops", run / "capture", "--memory")["ops"], "self_cpu_bytes")
    expected = figures(theirs(run, "by_name"), "self_cpu_bytes")
    for name in ("aten::addmm", "aten::mm", "aten::clamp_min"):
        assert ours[name] == expected[name] > 0


@pytest.mark.parametrize("source", ["trace.json", "capture"])
def test_backward_is_charged_to_the_forward_module(run, source):
    rows = ask("ops", run / source, "--by", "name,module")["ops"]
    modules = {
        name: {row["module"] for row in rows if row["name"] == name}
        for name in ("aten::conv2d", "aten::convolution_backward")
    }
    assert modules["aten::convolution_backward"] == modules["aten::conv2d"] != {None}


def test_backward_is_charged_to_the_forward_line(run):
    rows = ask("ops", run / "capture", "--by", "name,line")["ops"]
    places = {(Path(row["file"]).name, row["line"]) for row in rows if row["name"] == "AddmmBackward0"}
    assert places == {(WORKLOAD.name, FORWARD_LINE)}
