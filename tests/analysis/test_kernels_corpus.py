"""`kernels` and `ops` on real traces, against figures that were counted independently."""

import csv
import json

import pytest

from helpers import SHARED, ask, shared

EXPECTED = SHARED / "corpus/pytorch/expected.json"
ENTRIES = json.loads(EXPECTED.read_text())["entries"] if EXPECTED.exists() else {}
TRACES = {name: entry for name, entry in ENTRIES.items() if entry["kind"] == "trace"}
FILES = {name: facts for entry in TRACES.values() for name, facts in entry["computed"].items()}
ASCEND = sorted(SHARED.glob("corpus/ascend/text_*/*/ASCEND_PROFILER_OUTPUT/step_trace_time.csv"))


def pytorch(name):
    return shared(f"corpus/pytorch/{name}")


def totals(rows):
    return [(row["name"], row["count"], row["total_us"]) for row in rows]


@pytest.mark.parametrize("name", [name for name, facts in FILES.items() if facts["gpu"]])
def test_device_figures_are_exact(name):
    facts = FILES[name]
    answer = ask("kernels", pytorch(name))
    (rank,) = answer["ranks"]
    assert {key: rank[key] for key in facts["gpu"]} == facts["gpu"]
    assert rank["rank"] == (facts["rank"] or 0)
    assert totals(answer["kernels"][:5]) == totals(facts["top_kernels"])
    assert sum(rank["idle_causes_us"].values()) == pytest.approx(rank["idle_us"])
    path = rank["critical_path"]
    assert sum(path["parts_us"].values()) == pytest.approx(path["total_us"])


@pytest.mark.parametrize("name", [name for name, facts in FILES.items() if facts["top_cpu_ops"]])
def test_plain_operator_sums_are_exact(name):
    expected = totals(FILES[name]["top_cpu_ops"])
    rows = ask("ops", pytorch(name), "--no-fold", "--sort", "total")["ops"]
    names = {row[0] for row in expected}
    assert totals(row for row in rows if row["name"] in names) == expected


def test_a_folder_gives_each_rank_in_order():
    name = "traces/dlrm_8rank_v100"
    ranks = ask("kernels", pytorch(name))["ranks"]
    expected = sorted(TRACES[name]["computed"].values(), key=lambda facts: facts["rank"])
    assert [(r["rank"], r["comm_us"]) for r in ranks] == [(f["rank"], f["gpu"]["comm_us"]) for f in expected]
    assert sum(rank["arrivals"]["last"] for rank in ranks) == ranks[0]["arrivals"]["collectives"] == 8


@pytest.mark.parametrize(
    "name",
    ["traces/alexnet_a100_cuda_sync.json.gz", "traces/rocm_mi250_train.json.gz", "traces/a100_rank3_2022.json.gz"],
)
def test_stream_gaps_agree_with_hta_where_it_is_right(name):
    streams = {stream["stream"]: stream for stream in ask("kernels", pytorch(name))["ranks"][0]["streams"]}
    for theirs in TRACES[name]["hta_whole"]["idle"]:
        ours = streams[theirs["stream"]]
        assert (ours["host_wait_us"], ours["kernel_wait_us"], ours["other_wait_us"]) == pytest.approx(
            (theirs["host_wait_us"], theirs["kernel_wait_us"], theirs["other_us"]), abs=0.1
        )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bert_h100_stack_memory", {"launch-bound"}),  # 0.3 ms of kernels in a 4.4 ms step
        ("rocm_mi300_resnet_ddp_stack", {"exposed-communication"}),
        ("v100_ns_epoch_stamps", set()),  # 98% busy
        ("rocm_mi300_vllm_graph", set()),
    ],
)
def test_findings_on_real_traces(name, expected):
    trace = pytorch(f"traces/{name}.json.gz")
    summary = ask("summary", trace)
    assert ask("kernels", trace)["ranks"][0]["busy_us"] > 0
    assert not [reason for reason in summary["unseen"] if "kernel" in reason]
    kinds = {finding["kind"] for finding in summary["findings"]}
    assert kinds & {"launch-bound", "exposed-communication", "host-sync"} == expected


def test_counters_agree_with_hta():
    name = "traces/cupti_counters_a100.json.gz"
    theirs = {test["figure"]: test["value"] for test in TRACES.get(name, {}).get("peer_tests", [])}
    rows = ask("kernels", pytorch(name))["counters"]
    assert sum(row["count"] for row in rows) == theirs["counter_rows"]
    sample = theirs["sixth_row_by_time"]
    operators = {(row["outermost_operator"], row["operator"]) for row in rows if sample["name_contains"] in row["name"]}
    assert operators == {(sample["outermost_op"], sample["innermost_op"])}


def as_written(name):
    """The name as PyTorch 2.10's trace writer spoils it."""
    return name.replace("\\", "/") if name.isascii() and name.isprintable() else "unknown"


@pytest.mark.parametrize("name", [name for name, entry in TRACES.items() if "key_averages" in entry])
def test_counts_and_times_equal_key_averages(name):
    expected = {}
    for row in TRACES[name]["key_averages"]:
        if row["name"] != "[memory]":
            sums = expected.setdefault(as_written(row["name"]), [0, 0, 0])
            for i, key in enumerate(("count", "cpu_total_us", "self_cpu_us")):
                sums[i] = round(sums[i] + row[key], 3)
    rows = ask("ops", pytorch(name))["ops"]
    assert {row["name"]: [row["count"], row["total_us"], row["self_us"]] for row in rows} == expected


@pytest.mark.parametrize("table", ASCEND, ids=lambda path: "/".join(path.parts[-4:-2]))
def test_ascend_agrees_with_its_own_step_times(table):
    with table.open() as lines:
        (theirs,) = csv.DictReader(lines)
    (ours,) = ask("kernels", table.parents[1])["ranks"]
    columns = {
        "compute_us": "Computing",
        "comm_us": "Communication",
        "comm_overlapped_us": "Overlapped",
        "comm_exposed_us": "Communication(Not Overlapped)",
        "span_us": "Stage",
        "idle_us": "Free",
    }
    assert {key: ours[key] for key in columns} == pytest.approx(
        {key: float(theirs[column]) for key, column in columns.items()}, abs=1
    )
