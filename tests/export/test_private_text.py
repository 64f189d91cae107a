"""What a capture never stores, and what --redact leaves out of every output from every source.

Each place that text can come from has a marker of its own, which begins with zz. A secret's begins with qq.
"""

import gzip
import json
import pickle
import re
import shutil
import sys
from pathlib import Path

import pytest
from export_readers import FORMATS, csv_rows

from formats.format_samples import (
    EPOCH_US,
    Allocator,
    dump_rows,
    table,
    trace_view,
    write_ascend_folder,
    write_dump_database,
)
from helpers import ask, stepscope

OUTPUTS = [
    ["report", "page.html"],
    ["report", "page.html", "--against", "SOURCE"],
    *(["export", "out", "--format", name] for name in FORMATS),
    ["export", "out.json.gz", "--format", "chrome"],
    *(["export", name, "--format", "memory-timeline"] for name in ("out.html", "out.raw.json.gz")),
    *(["export", "out", "--format", "csv", "--table", name] for name in ("blocks", "steps", "frames", "processes")),
    ["export", "out", "--format", "folded", "--weight", "allocated"],
]
SECRET_ARGUMENTS = ["--token=qqone", "--api_key", "qqtwo", "wandb.key=qqthree", "--data=https://ada:qqfour@h/x"]
SCRIPT = """
import ctypes, os, threading, types
import torch, stepscope, zzuser_tools
from stepscope import _native, profiler

_native.set_property("host", "zzhost.lab")
_native.set_property("added_later", "zzproperty")
_native.note("added-later", "zznote")
model = torch.nn.ModuleDict({"zzmodulekey-1": torch.nn.Linear(64, 64)})
model.forward = lambda batch: model["zzmodulekey-1"](batch)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
results = {"zzkey']zzkeytail": {98765432: []}}
state = types.SimpleNamespace(**{"zzattribute x": []})
cache = {"https://ada:qqkey@h": []}
for step in range(40):
    with stepscope.range("zzrange"), torch.profiler.record_function("zzannotation"):
        output = model(torch.ones(256, 64))
    stepscope.mark("zzmark")
    output.sum().backward()
    optimizer.step()
    results["zzkey']zzkeytail"][98765432].append(output.detach())
    getattr(state, "zzattribute x").append(torch.ones(32768 + step))
    cache["https://ada:qqkey@h"].append(zzuser_tools.make())
with stepscope.describe("zzscope"), stepscope.range("data_loading"):
    kept = stepscope.describe(torch.ones(4096), "zztensor"), torch.ones(4096)
stepscope.mark("get https://ada:qqmark@h")
with torch.profiler.record_function("get https://h/?token=qqrange"):
    exec(compile("made = torch.ones(9)", "<zzpseudofile>", "exec"))
thread = threading.Thread(target=lambda: (ctypes.CDLL(None).prctl(15, b"zzthread"), torch.ones(3)))
thread.start()
thread.join()
with profiler.profile() as profile:
    profile.add_metadata("zzmetaname", "zzmetavalue")
    profile.add_metadata("hf_token", "qqmetadata")
    profile.add_metadata_json("config", '{"password": "qqjson", "lr": 3}')
for as_earlier_release in (False, True):
    if not os.fork():
        if as_earlier_release:
            _native.set_property("command", "old.py --token stored-before --lr 3")
        torch.ones(1)
        os._exit(0)
    os.wait()
raise OSError("cannot log in with qqexception")
"""


def markers(data, prefix=b"zz"):
    return {marker for marker in re.findall(prefix + rb"[a-z]{3,}", Path(__file__).read_bytes()) if marker in data}


def written(source, output, *options):
    """The file and what was printed beside it. None when the source has nothing for that format."""
    command, name, *rest = (source if word == "SOURCE" else word for word in output)
    Path(name).unlink(missing_ok=True)
    done = stepscope(command, source, "-o", name, *rest, *options, status=None, env={"USER": "zzlogin"})
    assert done.returncode in (0, 1)
    if done.returncode:
        return None
    data = Path(name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data) + done.stderr.encode()


def check_markers(source, expected):
    shown = b""
    for output in OUTPUTS:
        whole, redacted = written(source, output), written(source, output, "--redact")
        assert (whole is None) == (redacted is None), output
        assert not markers(redacted or b""), output
        shown += whole or b""
    assert {name for name in expected.split() if f"zz{name}".encode() not in shown} == set()


def report_of(source, *options):
    page = stepscope("report", source, "-o", "-", *options).stdout
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def figures(data):
    """All that a report holds but its text."""
    if isinstance(data, dict):
        return {key: figures(value) for key, value in data.items() if not re.search("source|remarks", key)}
    if isinstance(data, list):
        return sorted((figures(item) for item in data), key=repr)
    return None if isinstance(data, str) else data


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    pytest.importorskip("torch")
    project = tmp_path_factory.mktemp("zzfolder") / "home" / "zzuser"
    project.mkdir(parents=True)
    (project / "zzlogin_on_zzhost.py").write_text(SCRIPT)
    (project / "zzuser_tools.py").write_text("import torch\ndef make():\n    return torch.ones(65536)\n")
    command = [sys.executable, project / "zzlogin_on_zzhost.py", *SECRET_ARGUMENTS, "--max-tokens", "512", "zzargument"]
    done = stepscope("run", "-q", "--level", "full", "-o", project / "runs" / "zzcapture", "--", *command, status=1)
    assert "qqexception" in done.stderr
    (project / "runs" / "zzneighbour").mkdir()
    (project / "runs" / "zzneighbour" / "config.yaml").write_text("lr: 0.01\n")
    return project / "runs"


def test_a_capture_stores_no_secret(runs):
    stored = b"".join(path.read_bytes() for path in runs.rglob("*") if path.is_file() and path.suffix != ".segment")
    assert b"zzargument" in stored and b"zzkey" in stored and b"OSError" in stored
    assert not markers(stored, b"qq")
    names = {row["name"] for row in csv_rows(runs)}  # segments are compressed
    assert {"get https://***@h", "get https://h/?token=***"} <= names
    commands = [process["properties"]["command"] for process in ask("info", runs)["processes"]]
    hidden = " --token=*** --api_key *** wandb.key=*** --data=https://***@h/x --max-tokens 512 zzargument"
    assert sum(command.endswith(hidden) for command in commands) == 2
    assert b"stored-before" in stored and "old.py --token *** --lr 3" in commands


def test_capture(runs):
    check_markers(
        runs,
        "folder user login host neighbour key keytail attribute modulekey range annotation mark scope tensor "
        "pseudofile thread metaname metavalue",
    )


def test_a_redacted_report_has_the_same_figures_and_findings(runs):
    whole, redacted = report_of(runs), report_of(runs, "--redact")
    assert figures(redacted) == figures(whole)
    leak = redacted["leaks"]["leaks"][0]
    assert (leak["file"], leak["line"], leak["function"]) == ("user_tools.py", 3, "make")
    assert re.match(r"cache\[key\d\] \(list, \d+ items", leak["held_by"])
    text = json.dumps(redacted)
    assert "98765432" in json.dumps(whole) and "98765432" not in text
    assert "cut short by an uncaught OSError" in text and "aten::addmm" in text


def test_common_labels_stay_and_others_stay_apart(runs):
    names = {row["name"] for row in csv_rows(runs, "--redact") if row["category"] in ("annotation", "mark")}
    assert {"data_loading", "Optimizer.step#SGD.step"} <= names
    assert len({name for name in names if re.fullmatch(r"label\d+", name)}) == 5


def test_a_digest_is_not_passed_on(runs):
    Path("both").mkdir()
    stepscope("digest", runs, "-o", "both/zzdigest")
    for output in OUTPUTS:
        assert written("both", output, "--redact") is None
    shutil.copytree(runs / "zzcapture", "both/capture")
    assert not markers(written("both", OUTPUTS[0], "--redact"))


def kineto(first_step=0, ranges=("zzannotation",)):
    def span(category, name, start, length, pid=7, tid=7, **args):
        place = {"pid": pid, "tid": tid, "ts": EPOCH_US + 1000 * step + start, "dur": length}
        return {"ph": "X", "cat": category, "name": name, "args": args, **place}

    events = [{"ph": "M", "name": "thread_name", "pid": 7, "tid": 7, "args": {"name": "zzthread"}}]
    for step in range(first_step, first_step + 3):
        memory = {"Addr": 4096 * (step + 1), "Bytes": 512, "Device Type": 0, "Total Allocated": 512 * (step + 1)}
        events += [
            span("user_annotation", f"ProfilerStep#{step}", 0, 900),
            span("python_function", "/home/zzuser/zzfolder/zzuser_zzhost.py(3): main", 1, 800),
            span("python_function", "zzrelative/model.py(5): forward", 2, 700),
            span("python_function", "zzcall", 3, 600),
            *(span("user_annotation", name, 10 + i, 500 - 2 * i) for i, name in enumerate(ranges)),
            span("cpu_op", "zzoldannotation", 20, 400),
            span("cpu_op", "aten::mm", 30, 100, **{"Call stack": "/zzstack/a.py(1): f;"}),
            {**span("cpu_instant_event", "[memory]", 40, 0, **memory), "ph": "i"},
            {**span("cpu_instant_event", "zzmark", 50, 0), "ph": "i"},
            span("cpu_op", "nccl:all_reduce", 200, 10, **{"Process Group Name": "zzgroup"}),
            span("user_annotation", "Optimizer.step#zzsuffix of mine", 220, 10),
            span("kernel", "gemm", 100, 50, pid=0, tid=1),
            span("kernel", "/zzkernel/k", 200, 50, pid=0, tid=1),
            span("gpu_user_annotation", "zzdevicerange", 100, 50, pid=0, tid=1),
            span("zzcategory", "zzother", 300, 5, tid="zztid"),
        ]
    return json.dumps({"schemaVersion": 1, "host_name": "zzhost", "trace_id": "zztraceid", "traceEvents": events})


def test_kineto():
    Path("zzboard").mkdir()
    Path("zzboard/zzfile_1.pt.trace.json").write_text(kineto())
    Path("zzboard/zzfile_2.pt.trace.json").write_text(kineto(first_step=5))
    Path("zzboard/zzdead_3.pt.trace.json").touch()
    Path("zzboard/zzbroken.json.gz").write_bytes(b"\x1f\x8bzzcontent")
    check_markers(
        "zzboard",
        "board file dead broken host user folder relative call thread annotation oldannotation stack mark group "
        "suffix kernel devicerange category other tid",
    )
    Path("zzboard/zzdead_3.pt.trace.json").unlink()
    assert figures(report_of("zzboard", "--redact")) == figures(report_of("zzboard"))
    assert {row["step"] for row in csv_rows("zzboard", "--table", "steps", "--redact")} == set("012345")


def test_a_label_has_one_alias_in_both_sides_of_a_comparison():
    Path("a.json").write_text(kineto(ranges=["zzfirst", "zzsecond"]))
    Path("b.json").write_text(kineto(ranges=["zzsecond", "zzthird", "zzfirst"]))
    whole, redacted = (report_of("b.json", "--against", "a.json", *more)["comparison"] for more in ([], ["--redact"]))
    assert "zzthird" in json.dumps(whole)
    assert figures(redacted) == figures(whole)


def test_snapshot():
    allocator = Allocator()
    allocator.frames += [
        {"filename": "/zzfolder/job.py", "name": "zzfunction of mine", "line": 3},
        {"filename": "/zzbuild/alloc.cpp", "name": "allocate(int)", "line": 3},
        {"filename": "/zzenv/site-packages/lib/zzcache.1/a.py", "name": "f", "line": 3},
    ]
    snapshot = allocator.run(0, 20).snapshot()
    snapshot["external_annotations"] = [
        {"name": "zzannotation", "stage": stage, "time_us": EPOCH_US + time}
        for stage, time in (("START", 5), ("END", 50))
    ]
    Path("zzfile.pickle").write_bytes(pickle.dumps(snapshot))
    check_markers("zzfile.pickle", "file folder function build env cache annotation")


def test_timeline():
    Path("zzfolder").mkdir()
    Path("zzfolder/zzfile.json").write_text(json.dumps([[10**18 + i, 1, 512, i % 8] for i in range(9)]))
    Path("zzfolder/zzneighbour.txt").write_text("notes")
    check_markers("zzfolder", "folder file neighbour")


def test_ascend():
    for rank in range(2):
        output = write_ascend_folder(Path(f"ascend/zzhost_{rank}_ascend_pt"), rank)
        events = trace_view()
        events += [{**events[2], "name": "zzannotation", "dur": 39}]
        events += [{"ph": "M", "name": "thread_name", "pid": 9, "tid": 9, "args": {"name": "zzthread"}}]
        (output / "trace_view.json").write_text(json.dumps(events).replace("/job/", "/zzfolder/"))
    (output / "trace_view.json").unlink()
    with (output / "kernel_details.csv").open("a") as file:
        file.write("Relu,AI_CORE,zzcell,1,\n")
    check_markers("ascend", "host annotation folder")


@pytest.mark.parametrize("name", ["zzfile.csv", "zzfile.db"])
def test_memscope(name):
    text = json.dumps(dump_rows()).replace("/job/", "/zzfolder/").replace("PTA@ops", "PTA@ops@zzowner")
    rows = json.loads(text.replace("step start", "zzrange"))
    if name.endswith(".db"):
        write_dump_database(name, rows)
    else:
        Path(name).write_text(table([*rows, ["zzcell"]]))
    check_markers(name, "file folder owner range")
