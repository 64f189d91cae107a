"""Every format, from a small two-rank GPU trace whose right answers can be read off below."""

import gzip
import json
import os
import pickle
import resource
import subprocess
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

from helpers import ask, shared, stepscope

BASE = 7889238 * 220 * 10**9
STEPS = 4
SCRIPT = "/home/ada/secret project/train.py"
ODD_NAMES = {
    b'say "hi", \\ <b>': 'say "hi", \\ <b>',
    b"two\nlines\r\n;": "two\nlines\r\n;",
    "前向传播".encode(): "前向传播",
    b"bad \xff\xe4 bytes": "bad \\xff\\xe4 bytes",
}
FORMULAS = ["=1+1", "+SUM(A1)", "-2", "@x", " =1", "'=1"]


def span(category, name, begin, length, pid=100, tid=100, **arguments):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": pid,
        "tid": tid,
        "ts": begin,
        "dur": length,
        "args": arguments,
    }


def one_step(step):
    """Keeps 1,000 bytes, and has 5,000 more in between. Its kernels run late: the second in the next step."""
    at, launch = 1000 * step, 10 * step + 1
    shapes = {"Input Dims": [[4, 8], [8, 2]], "Input type": ["float", "float"]}
    forward = {"Sequence number": step, "Fwd thread id": 0}
    backward = {"Sequence number": step, "Fwd thread id": 1}

    def memory(time, address, change, total):
        arguments = {"Device Type": 1, "Device Id": 1, "Addr": 2**40 + address, "Bytes": change}
        arguments |= {"Total Allocated": 1000 * step + total, "Total Reserved": 2**21}
        return {
            "ph": "i",
            "cat": "cpu_instant_event",
            "name": "[memory]",
            "pid": 100,
            "tid": 100,
            "ts": time,
            "args": arguments,
        }

    return [
        span("user_annotation", f"ProfilerStep#{step}", at, 1000),
        span("python_function", f"{SCRIPT}(7): main", at + 5, 500),
        span("cpu_op", "aten::matmul", at + 10, 100, **shapes, **forward),
        span("cpu_op", "aten::mm", at + 20, 70, **shapes, **forward),
        span("cuda_runtime", "cudaLaunchKernel", at + 40, 10, correlation=launch),
        span("kernel", "gemm", at + 100, 300, 1, 7, device=1, stream=7, correlation=launch),
        span("cpu_op", "autograd::engine::evaluate_function: MmBackward0", at + 600, 100, tid=101, **backward),
        span("cpu_op", "MmBackward0", at + 610, 80, tid=101, **backward),
        span("cuda_runtime", "cudaLaunchKernel", at + 620, 10, tid=101, correlation=launch + 1),
        span("kernel", "gemm_backward", at + 1010, 50, 1, 7, device=1, stream=7, correlation=launch + 1),
        memory(at + 25, 8192 + 1024 * step, 1000, 1000),
        memory(at + 30, 0, 5000, 6000),
        memory(at + 80, 0, -5000, 1000),
    ]


def write_trace(path, events, rank=0):
    trace = {"distributedInfo": {"rank": rank, "world_size": 2}, "baseTimeNanoseconds": BASE, "traceEvents": events}
    path.write_bytes(json.dumps(trace, ensure_ascii=False).encode(errors="surrogateescape"))
    return path


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    for rank in range(2):
        write_trace(folder / f"{rank}.json", [event for step in range(STEPS) for event in one_step(step)], rank)
    return folder


@pytest.fixture
def trace(ranks):
    return ranks / "0.json"


@pytest.fixture
def odd(tmp_path):
    names = [name.decode(errors="surrogateescape") for name in ODD_NAMES] + FORMULAS
    events = [span("user_annotation", name, 600 + 10 * index, 5) for index, name in enumerate(names)]
    events += [
        span("python_function", f"a.py(1): {name}", 6 + index, 300 - 2 * index) for index, name in enumerate(names[:4])
    ]
    return write_trace(tmp_path / "odd.json", events + one_step(0))


def test_chrome_keeps_every_range_with_its_times(trace):
    def ranges(events):
        return sorted((e["cat"], e["name"], e["ts"], e["dur"]) for e in events if e["ph"] == "X" and e["cat"] != "step")

    exported = read_json(export(trace, "chrome", name="trace.json.gz"))
    kept = [event for event in exported["traceEvents"] if event.get("cat") != "phase"]
    assert ranges(kept) == ranges(read_json(trace)["traceEvents"])
    assert exported["baseTimeNanoseconds"] == BASE
    assert exported["stepscope"]["complete"]
    mm = next(event["args"] for event in kept if event["name"] == "aten::mm")
    assert (mm["Input Dims"], mm["Input type"]) == ([[4, 8], [8, 2]], ["float", "float"])


def test_chrome_names_rare_dtypes_as_kineto_does(tmp_path):
    types = ["c10::Float8_e4m3fn", "short unsigned int", "c10::qint8", "c10::complex<c10::Half>"]
    event = span("cpu_op", "aten::rare", 0, 10, **{"Input Dims": [[2]] * len(types), "Input type": types})
    exported = read_json(export(write_trace(tmp_path / "rare.json", [event]), "chrome"))
    assert next(e["args"] for e in exported["traceEvents"] if e["name"] == "aten::rare")["Input type"] == types


def test_arrows_join_forward_to_backward_and_launch_to_kernel(trace):
    backward = [("aten::mm", "MmBackward0")] * STEPS
    launches = [("cudaLaunchKernel", "gemm"), ("cudaLaunchKernel", "gemm_backward")] * STEPS
    events = chrome_events(trace)
    assert chrome_arrows(events, "fwdbwd") == backward
    assert chrome_arrows(events, "ac2g") == launches
    assert Counter(perfetto_arrows(perfetto(trace))) == Counter(backward + launches)


def test_of_two_ranges_with_the_same_times_the_outer_comes_first(tmp_path):
    names = ["aten::empty_like", "aten::empty_strided", "aten::empty"]
    source = write_trace(tmp_path / "ties.json", [span("cpu_op", name, 10, 5) for name in names])
    assert [event["name"] for event in chrome_events(source) if event["ph"] == "X"] == names


def test_a_label_stays_on_its_thread_when_python_calls_cross_it(tmp_path):
    events = [span("python_function", "a.py(1): __enter__", 0, 10), span("user_annotation", "label", 5, 50)]
    source = write_trace(tmp_path / "crossed.json", [*events, span("python_function", "a.py(2): __exit__", 50, 10)])
    on_thread = [event["name"] for event in chrome_events(source) if event["ph"] == "X" and event["tid"] == 100]
    assert on_thread == ["label"]
    assert sorted(item.end - item.begin for item in perfetto(source).slices) == [10_000, 10_000, 50_000]


def test_memory_counters(trace):
    expected = [1000 * step + total for step in range(STEPS) for total in (1000, 6000, 1000)]
    counters = [event for event in chrome_events(trace) if event["ph"] == "C"]
    assert {event["name"] for event in counters} == {"memory cuda:1"}
    assert [event["args"] for event in counters] == [{"allocated": size, "reserved": 2**21} for size in expected]
    assert perfetto(trace).counters["rank 0", "memory cuda:1 allocated"] == expected


def test_ranks_with_the_same_pid_stay_apart(ranks):
    names = {event["pid"]: event["args"]["name"] for event in chrome_events(ranks) if event["name"] == "process_name"}
    assert sorted(names.values()) == ["rank 0", "rank 0 cuda:1", "rank 1", "rank 1 cuda:1"]
    kernels = [(item.process, item.begin, item.end) for item in perfetto(ranks).slices if item.name == "gemm"]
    assert kernels == [
        (f"rank {rank} cuda:1", BASE + step * 10**6 + 100_000, BASE + step * 10**6 + 400_000)
        for rank in range(2)
        for step in range(STEPS)
    ]


def test_ranks_in_one_file_are_not_read_back_as_one_rank(ranks):
    stepscope("export", ranks, "-o", "all.json")
    assert "{rank}" in stepscope("steps", "all.json", status=1).stderr
    stepscope("export", ranks, "-o", "rank{rank}.json")
    for each in map(json.loads, (stepscope("steps", path, "--json").stdout for path in (ranks, "."))):
        assert [(rank["rank"], rank["steps"]) for rank in each["ranks"]] == [(0, STEPS), (1, STEPS)]


def test_hta_reads_a_file_per_rank(ranks):
    analysis = pytest.importorskip("hta.trace_analysis")
    Path("hta").mkdir()
    stepscope("export", ranks, "-o", "hta/rank{rank}.json.gz")
    breakdown = analysis.TraceAnalysis(trace_dir="hta").get_temporal_breakdown(visualize=False)
    assert sorted(breakdown["rank"]) == [0, 1]
    assert list(breakdown["compute_time(us)"]) == [350 * (STEPS - 1)] * 2  # HTA drops the last step


def test_a_range_of_steps_keeps_late_kernels_and_earlier_blocks(trace):
    events = chrome_events(trace, "--steps", "1:3")
    assert [event["ts"] for event in events if event["name"] == "aten::mm"] == [1020, 2020]
    assert [event["ts"] for event in events if event["name"] == "gemm_backward"] == [1010, 2010, 3010]
    assert [event["name"] for event in events if "ProfilerStep" in event["name"]] == [
        "ProfilerStep#1",
        "ProfilerStep#2",
    ]
    sizes = [event["args"]["allocated"] for event in events if event["ph"] == "C"]
    assert sizes == [1000, 2000, 7000, 2000, 3000, 8000, 3000]


def test_csv_and_sqlite_hold_the_same_tables(ranks):
    database = export(ranks, "sqlite", name="run.db")
    assert query(database, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    for table in ["ranges", "blocks", "steps", "frames", "processes"]:
        rows = query(database, f"SELECT * FROM {table}")
        assert rows
        as_text = [{key: "" if value is None else str(value) for key, value in row.items()} for row in rows]
        assert csv_rows(ranks, "--table", table) == as_text
        manual = (Path(__file__).parents[2] / "docs/reference/export.md").read_text(encoding="utf-8")
        assert [column for column in rows[0] if f"`{column}`" not in manual] == []


def test_tables_have_the_right_figures(trace):
    database = export(trace, "sqlite")
    sql = """SELECT child.*, parent.name AS around FROM ranges child JOIN ranges parent ON parent.id = child.parent
             WHERE child.name = 'aten::mm' AND child.step = 2"""
    (mm,) = query(database, sql)
    expected = {"around": "aten::matmul", "begin_ns": 2020_000, "duration_ns": 70_000, "self_ns": 60_000}
    expected |= {"inputs": "float32[4, 8], float32[8, 2]", "file": SCRIPT, "line": 7, "sequence": 2, "cut": 0}
    assert {key: mm[key] for key in expected} == expected
    assert query(database, "SELECT state, device, sum(bytes) AS size FROM blocks GROUP BY state") == [
        {"state": "alive", "device": "cuda:1", "size": 1000 * STEPS},
        {"state": "freed", "device": "cuda:1", "size": 5000 * STEPS},
    ]


def test_memscope_dumps(trace):
    rows = csv_rows(trace, format_name="memscope-csv")
    assert ",".join(rows[0]) == (
        "ID,Event,Event Type,Name,Timestamp(ns),Process Id,Thread Id,Device Id,Ptr,Attr,"
        "Call Stack(Python),Call Stack(C)"
    )
    first = next(row for row in rows if row["Event"] == "MALLOC")
    assert (first["Timestamp(ns)"], first["Device Id"], first["Ptr"]) == (str(BASE + 25_000), "1", "0x0000010000002000")
    assert ",addr:0x0000010000002000,size:1000,total:2097152,used:1000,owner:PTA" in first["Attr"]
    assert first["Call Stack(Python)"] == f"{SCRIPT}(7): main\n"
    assert {row["Name"] for row in rows if row["Event"] == "OP_LAUNCH"} == {"aten::matmul"}
    assert [row["Name"] for row in rows if row["Event Type"] == "STEP"] == ["1", "2", "3", "4"]

    stored = query(export(trace, "memscope-db"), "SELECT * FROM memscope_dump")
    for row in stored:
        pairs = ",".join(f"{key}:{value}" for key, value in json.loads(row["Attr"] or "{}").items())
        row["Attr"] = pairs and f"{{{pairs}}}"
    assert [{key: str(value) for key, value in row.items()} for row in stored] == rows

    few = csv_rows(trace, "--events", "free", "--python-depth", "0", format_name="memscope-csv")
    assert {row["Event"] for row in few} == {"SYSTEM", "MSTX", "FREE"}
    assert not any(row["Call Stack(Python)"] for row in few)


def test_memory_timeline_forms(trace):
    times, sizes = read_json(export(trace, "memory-timeline", "--steps", "3", name="timeline.json.gz"))
    assert times == [BASE // 1000 + time for time in (3025, 3025, 3030, 3080)]
    assert [(len(row), row[0], sum(row)) for row in sizes] == [(9, 0, total) for total in (3000, 4000, 9000, 4000)]
    raw = read_json(export(trace, "memory-timeline", "--steps", "3", name="timeline.raw.json.gz"))
    changes = [[BASE + 3025_000, 2, 1000], [BASE + 3030_000, 2, 5000], [BASE + 3080_000, 4, -5000]]
    assert [row[:3] for row in raw] == [[-1, 1, 1000]] * 3 + changes
    npu = read_json(export(trace, "memory-timeline", "--steps", "3", "--npu-actions", name="npu.raw.json.gz"))
    assert [row[1] for row in npu] == [0, 0, 0, 1, 1, 3]
    page = export(trace, "memory-timeline", name="timeline.html").read_text(encoding="utf-8")
    assert "cuda:1: peak 8.79 KiB allocated, 2.00 MiB reserved" in page


def test_a_peak_within_one_microsecond_stays_in_the_timeline(tmp_path):
    changes = [event | {"ts": 5 + index / 10} for index, event in enumerate(one_step(0)[-3:])]
    _, sizes = read_json(export(write_trace(tmp_path / "brief.json", changes), "memory-timeline"))
    assert [sum(row) for row in sizes] == [0, 6000, 1000]


def test_snapshot_opens_in_the_memory_viewer(trace):
    viewer = pytest.importorskip("torch.cuda._memory_viz")
    data = snapshot(trace)
    assert [len(history) > 0 for history in data["device_traces"]] == [False, True]
    assert "total_allocated: 3.9KiB" in viewer.segsum(data)
    assert viewer.trace(data).count("# free completed") == STEPS
    assert viewer.memory(data, format_flamegraph=str) == "stream_0;active_allocated;train.py:7:main 1000\n" * STEPS
    assert "<html>" in viewer.trace_plot(data)


def test_folded_weights(trace):
    main = f"{SCRIPT}(7): main"
    time = folded(trace)
    assert time[main, "aten::matmul"] == 30 * STEPS
    assert time[main, "aten::matmul", "aten::mm"] == 60 * STEPS
    assert sum(time.values()) == sum(row["self_us"] for row in ask("ops", trace)["ops"])
    assert folded(trace, "--weight", "device-time")[main, "aten::matmul", "aten::mm", "gemm"] == 300 * STEPS
    for weight, size in [("memory", 1000 * STEPS + 5000), ("allocated", 6000 * STEPS), ("alive", 1000 * STEPS)]:
        assert folded(trace, "--weight", weight) == {(main,): size}


def test_odd_names_come_through_whole(odd):
    names = {*ODD_NAMES.values(), *FORMULAS}
    assert names <= {event["name"] for event in chrome_events(odd)}
    assert names <= {item.name for item in perfetto(odd).slices}
    assert names <= {row["name"] for row in query(export(odd, "sqlite"), "SELECT name FROM ranges")}
    assert names <= {row["Name"] for row in query(export(odd, "memscope-db"), "SELECT Name FROM memscope_dump")}
    frames = snapshot(odd)["segments"][0]["blocks"][0]["frames"]
    assert set(ODD_NAMES.values()) <= {frame["name"] for frame in frames}
    spelt = {name.replace("\n", "\\x0a").replace("\r", "\\x0d").replace(";", "\\x3b") for name in names}
    assert spelt <= {path[-1] for path in folded(odd)}


@pytest.mark.parametrize(("format_name", "column"), [("csv", "name"), ("memscope-csv", "Name")])
def test_a_formula_stays_text_in_a_spreadsheet(odd, format_name, column):
    rows = csv_rows(odd, format_name=format_name)
    assert {*ODD_NAMES.values(), *("'" + formula for formula in FORMULAS)} <= {row[column] for row in rows}
    assert not [cell for row in rows for cell in row.values() if cell.lstrip().startswith(tuple("=+-@"))]


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(trace, format_name):
    """A limit on file size makes write() fail midway, as a full disk does."""
    Path("out").write_text("earlier")
    done = stepscope(
        "export", trace, "-f", format_name, "-o", "out", status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )  # fmt: skip
    assert done.stderr == "stepscope: cannot write out: File too large\n"
    assert os.listdir() == ["out"]
    assert Path("out").read_text() == "earlier"


def test_stdout(trace):
    done = stepscope("export", trace, "-f", "csv", "-o", "-")
    assert done.stdout == export(trace, "csv").read_text()
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            ["stepscope", "export", trace, "-f", "csv", "-o", "-"], stdout=full, stderr=subprocess.PIPE, check=False
        )
    assert done.returncode == 1
    assert b"No space left on device" in done.stderr


def test_a_link_is_followed_and_a_private_file_stays_private(trace):
    Path("real.csv").touch(mode=0o600)
    Path("link.csv").symlink_to("real.csv")
    stepscope("export", trace, "-o", "link.csv")
    assert Path("link.csv").is_symlink()
    assert Path("real.csv").read_text().startswith("process,rank,")
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


def test_one_rank_formats_say_which_rank_they_hold(ranks):
    assert "has rank 0" in stepscope("export", ranks, "-o", "a.pickle").stderr
    assert stepscope("export", ranks, "-o", "a{rank}.pickle").stderr == ""
    assert sorted(os.listdir()) == ["a.pickle", "a0.pickle", "a1.pickle"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("-f chrome", 2, "needs -o FILE"),
        ("-o out", 2, "needs --format, one of"),
        ("-f pdf -o out", 2, "unknown format 'pdf'"),
        ("-o out.json --table steps", 2, "--table does not apply to the format chrome"),
        ("-o out.csv --table kernels", 2, "--table must be one of"),
        ("-f memscope-csv -o out --events alloc,", 2, "--events takes some of"),
        ("-o out.db.gz", 2, "a database needs an ordinary, uncompressed file"),
        ("-f sqlite -o -", 2, "a database needs an ordinary, uncompressed file"),
        ("-o out.html --device npu:0", 1, "no allocations on npu:0, only on cuda:1"),
        ("-o out.json --steps 9:", 1, "its steps are 0 to 3"),
        ("-o missing/out.json", 1, "cannot write missing/out.json: No such file"),
        ("-f csv -o .", 1, "Is a directory"),
    ],
)
def test_refusals_name_the_cause_and_leave_no_file(trace, options, status, message):
    assert message in stepscope("export", trace, *options.split(), status=status).stderr
    assert os.listdir() == []


def test_the_input_is_never_overwritten(odd):
    before = odd.read_bytes()
    assert "is the input" in stepscope("export", odd, "-o", odd.name, status=2).stderr
    assert odd.read_bytes() == before


@pytest.mark.parametrize("format_name", sorted(set(FORMATS) - {"memory-timeline"}))
def test_redact_strips_folders(trace, format_name):
    assert b"secret project" in export(trace, format_name).read_bytes()
    redacted = export(trace, format_name, "--redact").read_bytes()
    assert b"train.py" in redacted
    assert b"secret" not in redacted
    assert b"/home" not in redacted


@pytest.mark.parametrize("name", ["bert_h100_stack_memory.json.gz", "cpu_2_10_cnn.json.gz", "rocm_mi250_train.json.gz"])
def test_a_real_trace_gives_the_same_answers_after_export(name):
    source = shared(f"corpus/pytorch/traces/{name}")
    exported = export(source, "chrome", name="again.json")
    assert ask("ops", exported)["ops"] == ask("ops", source)["ops"]
    ranges = Counter((row["name"], int(row["duration_ns"])) for row in csv_rows(source))
    slices = Counter((item.name, item.end - item.begin) for item in perfetto(source).slices if item.track != "steps")
    assert slices == ranges


@pytest.mark.parametrize(
    "name", ["pytorch/snapshots/lm_train_steady_2026.pickle.gz", "ascend/snapshot/snapshot_expandable.pkl.gz"]
)
def test_a_real_snapshot_keeps_its_final_state(name):
    def in_use(data):
        blocks = [block for segment in data["segments"] for block in segment["blocks"] if block["state"] != "inactive"]
        return sorted((block["address"], block["size"], block["requested_size"]) for block in blocks)

    source = shared(f"corpus/{name}")
    original, exported = pickle.loads(gzip.decompress(source.read_bytes())), snapshot(source)
    assert in_use(exported) == in_use(original)
    assert sum(s["total_size"] for s in exported["segments"]) == sum(s["total_size"] for s in original["segments"])


@pytest.mark.parametrize("format_name", ["chrome", "memscope-csv", "memscope-db", "snapshot"])
def test_stepscope_reads_the_blocks_back(trace, format_name):
    def blocks(source):
        return sorted(
            (row["address"], row["bytes"], row["state"])
            for row in csv_rows(source, "--table", "blocks")
            if row["origin"] != "segment"
        )

    assert blocks(export(trace, format_name, name="again")) == blocks(trace)
