"""Every format, from one recording of real training."""

import json
import socket
import sys
from collections import Counter
from pathlib import Path

import pytest
from export_readers import (
    FORMATS,
    chrome_arrows,
    chrome_events,
    csv_rows,
    export,
    folded,
    perfetto,
    perfetto_arrows,
    query,
    read_json,
    snapshot,
)

from forked import run_script
from helpers import ask, stepscope

STEPS = 4
WEIGHTS = 4 * (32 * 64 + 64 + 64 * 8 + 8)
MARK = '=检查 "point"\n'
SCRIPT = f"""
import sys, torch, stepscope
torch.set_num_threads(1)
stepscope.start(sys.argv[1], level="full")
model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 8))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
for _ in range({STEPS}):
    optimizer.zero_grad()
    with stepscope.range("model"):
        loss = model(torch.randn(16, 32)).sum()
    stepscope.mark({MARK!r})
    loss.backward()
    optimizer.step()
stepscope.stop()
"""
MODEL_LINE = 10


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("private-project")
    (folder / "train.py").write_text(SCRIPT, encoding="utf-8")
    run_script(folder / "train.py", folder / "capture")
    return folder / "capture"


@pytest.fixture(scope="module")
def peak(capture):
    return ask("memory", capture)["devices"][0]["peak_bytes"]


def test_chrome_has_steps_phases_marks_shapes_and_stacks(capture):
    events = chrome_events(capture)
    named = Counter((event.get("cat"), event["name"]) for event in events)
    assert [name for category, name in named if category == "step"] == [f"ProfilerStep#{n}" for n in range(STEPS)]
    assert named["phase", "backward"] == named["mark", MARK] == named["user_annotation", "model"] == STEPS
    linear = next(event["args"] for event in events if event["name"] == "aten::linear")
    assert (linear["Input Dims"], linear["Input type"]) == ([[16, 32], [64, 32], [64]], ["float"] * 3)
    assert f"train.py({MODEL_LINE}): <module>" in linear["Call stack"]
    assert linear["Module Hierarchy"].endswith(".0")


def test_chrome_reads_back_with_the_same_operators_and_steps(capture):
    def counts(source):
        return {row["name"]: row["count"] for row in ask("ops", source)["ops"] if row["name"].startswith("aten::")}

    again = export(capture, "chrome", name="again.json.gz")
    assert counts(again) == counts(capture)
    assert ask("steps", again)["ranks"][0]["steps"] == STEPS


def test_arrows_lead_from_the_operator_that_made_each_node(capture):
    arrows = Counter(chrome_arrows(chrome_events(capture), "fwdbwd"))
    assert arrows == {
        ("aten::addmm", "AddmmBackward0"): 2 * STEPS,
        ("aten::t", "TBackward0"): 2 * STEPS,
        ("aten::relu", "ReluBackward0"): STEPS,
        ("aten::sum", "SumBackward0"): STEPS,
    }
    assert Counter(perfetto_arrows(perfetto(capture))) == arrows


def test_hta_finds_the_steps_and_operators(capture):
    analysis = pytest.importorskip("hta.trace_analysis")
    Path("hta").mkdir()
    stepscope("export", capture, "-o", "hta/rank{rank}.json")
    trace = analysis.TraceAnalysis(trace_dir="hta", include_last_profiler_step=True).t
    assert [step for step in trace.get_iterations(0) if step >= 0] == list(range(STEPS))
    assert (trace.get_trace(0)["name"] == trace.symbol_table.get_sym_id_map()["aten::addmm"]).sum() == 2 * STEPS


def test_every_format_agrees_on_the_peak(capture, peak):
    assert max(event["args"]["allocated"] for event in chrome_events(capture) if event["ph"] == "C") == peak
    assert [max(values) for values in perfetto(capture).counters.values()] == [peak]
    assert max(map(sum, read_json(export(capture, "memory-timeline"))[1])) == peak
    assert sum(folded(capture, "--weight", "memory").values()) == peak
    live = highest = 0
    for entry in snapshot(capture)["device_traces"][0]:
        live += {"alloc": 1, "free_completed": -1}.get(entry["action"], 0) * entry["size"]
        highest = max(highest, live)
    assert highest == peak


def test_owners_reach_every_format_that_has_them(capture):
    _, sizes = read_json(export(capture, "memory-timeline"))
    _, parameters, state, _, _, _, gradients, _, _ = sizes[-1]
    assert state == gradients == WEIGHTS
    assert parameters == ask("memory", capture)["devices"][0]["after_step"].get("parameter", 0)
    assert max(row[5] for row in sizes) >= 4 * 16 * 64  # the ReLU's output is an activation

    kept = {"optimizer_state": WEIGHTS, "gradient": WEIGHTS}
    sql = "SELECT owner, sum(bytes) AS size FROM blocks WHERE state = 'alive' GROUP BY owner"
    assert kept.items() <= {row["owner"]: row["size"] for row in query(export(capture, "sqlite"), sql)}.items()
    by_category = Counter()
    for segment in snapshot(capture)["segments"]:
        by_category[segment["blocks"][0]["category"]] += segment["allocated_size"]
    assert kept.items() <= by_category.items()
    rows = query(export(capture, "memscope-db"), "SELECT Attr FROM memscope_dump WHERE Event = 'MALLOC'")
    owners = Counter(json.loads(row["Attr"])["owner"] for row in rows)
    assert (owners["PTA@optimizer_state"], owners["PTA@gradient"]) == (4, 4 * STEPS)


def test_memscope_accesses_name_their_blocks(capture):
    rows = query(export(capture, "memscope-db", "--steps", "1"), "SELECT * FROM memscope_dump")
    blocks = {json.loads(row["Attr"])["allocation_id"]: row["Ptr"] for row in rows if row["Event"] == "MALLOC"}
    relu = [row for row in rows if row["Name"] == "aten::relu"]
    assert [relu[index]["Event Type"] for index in (0, 1, -1)] == ["ATEN_START", "READ", "ATEN_END"]
    for row in relu[1:-1]:
        facts = json.loads(row["Attr"])
        assert (facts["size"], facts["dtype"], facts["shape"]) == ("4096", "torch.float32", "torch.Size([16, 64])")
        assert blocks[facts["allocation_id"]] == row["Ptr"]


def test_the_steps_table_adds_up(capture):
    rows = csv_rows(capture, "--table", "steps")
    assert [row["step"] for row in rows] == [str(step) for step in range(STEPS)]
    for row in rows:
        phases = ["data", "forward", "backward", "optimizer", "communication", "other"]
        assert sum(int(row[f"{phase}_ns"]) for phase in phases) == int(row["duration_ns"])


@pytest.mark.parametrize("format_name", FORMATS)
def test_redact_leaves_no_folder(capture, format_name):
    redacted = export(capture, format_name, "--redact").read_bytes()
    assert b"private-project" not in redacted
    assert f"{sys.prefix}/lib/python3.{sys.version_info.minor}/site-packages".encode() not in redacted


def test_redact_hides_the_host_and_keeps_the_line(capture):
    assert csv_rows(capture, "--table", "processes")[0]["host"] == socket.gethostname()
    assert csv_rows(capture, "--table", "processes", "--redact")[0]["host"] == "host1"
    places = {(row["file"], row["line"]) for row in csv_rows(capture, "--redact") if row["name"] == "aten::linear"}
    assert places == {("train.py", str(MODEL_LINE))}
