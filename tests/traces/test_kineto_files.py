"""Kineto traces as they really arrive: saved again, repaired, cut off, in folders, and past the limits."""

import gzip
import json
import os
import pty
import random
import re
import subprocess
import time
from collections import Counter

import pytest

from forked import run_script
from helpers import SHARED, ask, shared, stepscope

RECORD = """
import json, sys, torch
from torch.profiler import profile, record_function, schedule
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))
optimizer = torch.optim.Adam(model.parameters())
with profile(record_shapes=True, profile_memory=True, with_stack=True,
             schedule=schedule(wait=0, warmup=1, active=3, repeat=1)) as profiler:
    for batch in torch.utils.data.DataLoader(torch.randn(16, 8), batch_size=4):
        with record_function("LABEL"):
            loss = model(batch).sum()
        loss.backward()
        optimizer.step()
        profiler.step()
profiler.export_chrome_trace(sys.argv[1])
with open(sys.argv[2], "w") as table:
    json.dump({row.key: [row.count, row.cpu_time_total] for row in profiler.key_averages()
               if row.key.startswith("aten::")}, table)
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The path of a real trace, and PyTorch's own table of it."""
    pytest.importorskip("torch")
    path = tmp_path_factory.mktemp("kineto") / "trace.json"
    path.with_name("train.py").write_text(RECORD)
    run_script(path.with_name("train.py"), path, path.with_name("table.txt"))
    return path, json.loads(path.with_name("table.txt").read_text())


@pytest.fixture(scope="module")
def clean(recorded):
    return recorded[0].read_bytes()


def read(tmp_path, content, *command, **options):
    path = tmp_path / "trace.bin"
    path.write_bytes(content)
    return ask(*(command or ["ops", "--by", "name,shape,module,line", "--memory"]), path, **options)


def refusal(tmp_path, content):
    path = tmp_path / "refused.json"
    path.write_bytes(content)
    return stepscope("info", path, status=1).stderr


def small_trace(pid=7, start=10, **header):
    event = {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": pid, "tid": pid, "ts": start, "dur": 5}
    return json.dumps({"traceEvents": [event], **header})


def test_a_real_trace_agrees_with_pytorch(recorded):
    path, expected = recorded
    found = {row["name"]: row for row in ask("ops", path)["ops"]}
    assert len(expected) > 20
    for name, (count, total) in expected.items():
        assert (found[name]["count"], found[name]["total_us"]) == (count, pytest.approx(total, abs=0.01 * count))
    (process,) = ask("info", path)["processes"]
    assert process["steps"] == 3
    assert process["holds"] == ["operators", "memory", "stacks", "shapes", "phases"]


def saved_again(content, **style):
    return json.dumps(json.loads(content), **style).encode()


def header_last(content):
    document = json.loads(content)
    return json.dumps({"traceEvents": document.pop("traceEvents"), **document}).encode()


def header_first(content):
    return json.dumps({"notes": ["x" * 99] * 3000, **json.loads(content)}).encode()


def shuffled(content):
    document = json.loads(content)
    chance = random.Random(0)
    document["traceEvents"] = [dict(chance.sample(list(e.items()), len(e))) for e in document["traceEvents"]]
    return json.dumps(document).encode()


def zstd(content):
    """A frame of stored blocks, which needs no compressor."""
    blocks = [content[at : at + 1024] for at in range(0, len(content), 1024)]
    heads = [(len(block) << 3 | (i == len(blocks))).to_bytes(3, "little") for i, block in enumerate(blocks, 1)]
    return b"\x28\xb5\x2f\xfd\x00\x00" + b"".join(head + block for head, block in zip(heads, blocks, strict=True))


SAME_TRACE = {
    "zstd": zstd,
    "zstd frames": lambda c: zstd(c[:70001]) + zstd(c[70001:]),
    "gzip": gzip.compress,
    "gzip twice": lambda c: gzip.compress(gzip.compress(c)),
    "gzip members": lambda c: gzip.compress(c[:70001]) + gzip.compress(c[70001:]) + bytes(9),
    "byte-order mark": lambda c: b"\xef\xbb\xbf" + c,
    "UTF-16": lambda c: c.decode().encode("utf-16"),
    "CRLF": lambda c: c.replace(b"\n", b"\r\n"),
    "one line": lambda c: saved_again(c, separators=(",", ":")),
    "tabs": lambda c: saved_again(c, indent="\t", separators=(" ,", " : ")),
    "sorted keys": lambda c: saved_again(c, indent=8, sort_keys=True),
    "keys in any order": shuffled,
    "header last": header_last,
    "long header": header_first,
}


@pytest.mark.parametrize("form", SAME_TRACE)
def test_saving_again_changes_nothing(form, clean, tmp_path):
    expected = read(tmp_path, clean)
    assert expected["complete"]
    assert read(tmp_path, SAME_TRACE[form](clean)) == expected


@pytest.mark.parametrize("env", [{"STEPSCOPE_VECTORS": "off"}, {"STEPSCOPE_SORT_MEMORY": "20K"}])
def test_portable_code_and_spilling_change_nothing(env, clean, tmp_path):
    assert read(tmp_path, clean, env=env) == read(tmp_path, clean)


@pytest.mark.parametrize(
    ("label", "repair"),
    [
        ('load "train", "test"', "3 strings with unescaped quotes"),
        ("C:\\Users\\new\\", "3 strings with raw backslashes"),
        ("two\nlines\t\x01", "3 strings with raw control characters"),
    ],
)
def test_pasted_names_are_repaired_and_counted(label, repair, clean, tmp_path):
    escaped = read(tmp_path, clean.replace(b'"LABEL"', json.dumps(label).encode()))
    pasted = read(tmp_path, clean.replace(b"LABEL", label.encode()))
    assert label in [row["name"] for row in pasted["ops"]]
    assert pasted == {**escaped, "remarks": [f"repaired invalid JSON: {repair}"]}


def test_trailing_commas_are_repaired_and_counted(clean, tmp_path):
    content, count = re.subn(rb'("Ev Idx": \d+)(\s*})', rb"\1,\2", clean)
    remarks = [f"repaired invalid JSON: {count:,} extra commas"]
    assert read(tmp_path, content) == {**read(tmp_path, clean), "remarks": remarks}


def test_metadata_that_is_not_json_costs_nothing_else(clean, tmp_path):
    content = clean.replace(b'"schemaVersion": 1,', b'"config": {\'lr\': 0.1, \'on\': True}, "note": "x",')
    remarks = ["repaired invalid JSON: 1 unreadable header value passed over"]
    assert read(tmp_path, content) == {**read(tmp_path, clean), "remarks": remarks}


def whole_events(content):
    """How many events Python's parser finds before the text gives out."""
    text = content.decode()
    at = text.index("[", text.index('"traceEvents"'))
    count = 0
    try:
        while True:
            _, at = json.JSONDecoder().raw_decode(text, text.index("{", at))
            count += 1
    except ValueError:
        return count


def test_a_cut_file_keeps_every_whole_event(clean, tmp_path):
    chance = random.Random(1)
    for length in chance.sample(range(len(clean) // 20, len(clean) - 500), 25):
        answer = read(tmp_path, clean[:length], "info")
        assert [flaw["message"] for flaw in answer["flaws"]] == [f"the file is cut off after {length:,} bytes"]
        assert not answer["complete"]
        assert int(answer["processes"][0]["properties"]["events"]) == whole_events(clean[:length])


def test_a_cut_or_damaged_gzip_file_says_so(clean, tmp_path):
    zipped = gzip.compress(clean)
    assert read(tmp_path, zipped[: len(zipped) // 2])["flaws"][0]["message"] == "the gzip file is cut off"
    assert "gzip data is damaged" in read(tmp_path, zipped[:-8] + bytes(8))["flaws"][0]["message"]


def test_a_cut_or_damaged_zstd_file_says_so(clean, tmp_path):
    packed = zstd(clean)
    assert read(tmp_path, packed[: len(packed) // 2], "info")["flaws"][0]["message"] == "the zstd file is cut off"
    assert "zstd data is damaged" in read(tmp_path, zstd(clean[:70001]) + b"\xff" * 99, "info")["flaws"][0]["message"]


def test_reading_goes_on_after_damage(clean, tmp_path):
    middle = clean.index(b'"ts"', len(clean) // 2)
    answer = read(tmp_path, clean[:middle] + bytes(4096) + clean[middle:], "info")
    assert f"damaged in 1 place, first at byte {middle:,}" in answer["flaws"][0]["message"]
    assert int(answer["processes"][0]["properties"]["events"]) == whole_events(clean) - 1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "the file is empty"),
        (lambda: b'{"model": "gpt"}', "it has no traceEvents"),
        (lambda: b'{"traceEvents": []}', "holds no events"),
        (lambda: b'{"schemaVersion": 1, "dev', "cut off before its first event"),
        (lambda: b"PK\x03\x04", "zip archive"),
        (lambda: b"<html>Not found", "it starts with <html>Not found"),
        (lambda: b'{"traceEvents": [{"args": {"a": ' + b"[" * 100_000, "nested more than 200 deep"),
        (lambda: b'{"traceEvents": [{"name": "' + b"x" * (17 << 20), "longer than 16 MiB"),
        (lambda: b'{"traceEvents": [{"args": {"Input Dims": [' + b"1," * (9 << 20), "longer than 16 MiB"),
        (lambda: gzip.compress(b'{"traceEvents": [') + gzip.compress(b" " * (8 << 20)) * 999, "expands more than 500"),
    ],
)
def test_refusals_name_the_cause(make, cause, tmp_path):
    assert cause in refusal(tmp_path, make())


def test_a_folder_of_ranks_survives_its_clutter(tmp_path):
    for rank in range(12):
        path = tmp_path / f"node{rank // 8}" / f"{99 - rank}.pt.trace.json.gz"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(small_trace(pid=rank + 1, distributedInfo={"rank": rank}).encode()))
    (tmp_path / "config.json").write_text('{"lr": 0.1}')
    (tmp_path / "train.log").write_text("epoch 1\n")
    (tmp_path / "again").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    answer = ask("info", tmp_path)
    assert [(process["rank"], process["pid"]) for process in answer["processes"]] == [(n, n + 1) for n in range(12)]
    assert answer["complete"]
    assert answer["remarks"] == ["passed over 2 files that are not traces, such as config.json"]

    (tmp_path / "node1" / "dead.pt.trace.json").touch()
    (flaw,) = ask("info", tmp_path)["flaws"]
    assert flaw["message"] == "node1/dead.pt.trace.json was left out: the file is empty"


@pytest.mark.parametrize(
    ("files", "ranks"),
    [
        ({"trace_rank_10.json": (1, 10), "trace_rank_2.json": (2, 10)}, [(2, 2), (10, 1)]),
        ({"b.json": (1, 10), "a.json": (2, 10)}, [(0, 2), (1, 1)]),
        ({"cycle1.json": (1, 10), "cycle2.json": (1, 90)}, [(0, 1), (0, 1)]),
    ],
)
def test_files_that_state_no_rank_are_numbered(files, ranks, tmp_path):
    for name, (pid, start) in files.items():
        (tmp_path / name).write_text(small_trace(pid, start))
    assert [(process["rank"], process["pid"]) for process in ask("info", tmp_path)["processes"]] == ranks


def nested_trace(*events):
    """Each of the (category, name, start, duration, args) is on one thread."""
    keys = ("cat", "name", "ts", "dur", "args")
    events = [{"ph": "X", "pid": 1, "tid": 1, **dict(zip(keys, event, strict=True))} for event in events]
    return json.dumps({"traceEvents": events}, indent=1).encode()


def test_a_trace_that_says_where_calls_came_from_gives_their_lines(tmp_path):
    def call(name, start, duration, place):
        return "python_function", name, start, duration, {"CallFrom": place, "Python id": start}

    content = nested_trace(
        call("train.py(3): main", 0, 9000, "<module>:0"),
        *(call("<built-in function len>", 1000 + each, 0.5, "train.py:4") for each in range(300)),
        call("<built-in method ones of type object at 0x7f00>", 10, 10, "train.py:5"),
        ("cpu_op", "aten::ones", 11, 5, {}),
        call("torch/functional.py(80): split", 2000, 10, "train.py:6"),
        ("cpu_op", "aten::split", 2001, 5, {}),
        call("<built-in function sum>", 3000, 10, "other.py:7"),
        ("cpu_op", "aten::add", 3001, 5, {}),
    )
    rows = read(tmp_path, content, "ops", "--by", "name,line")["ops"]
    assert {row["name"]: row["line"] for row in rows} == {"aten::ones": 5, "aten::split": 6, "aten::add": 3}


def test_a_gloo_collective_has_no_self_time_as_in_pytorch(tmp_path):
    content = nested_trace(("user_annotation", "gloo:all_reduce", 0, 90, {}), ("cpu_op", "aten::copy_", 5, 10, {}))
    rows = {row["name"]: (row["total_us"], row["self_us"]) for row in read(tmp_path, content, "ops")["ops"]}
    assert rows == {"gloo:all_reduce": (90, 0), "aten::copy_": (10, 10)}


def test_a_trace_beside_its_zipped_twin_counts_once(tmp_path):
    (tmp_path / "a.json").write_text(small_trace())
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(small_trace().encode()))
    (tmp_path / "a.json.zst").write_bytes(zstd(small_trace().encode()))
    answer = ask("ops", tmp_path)
    assert answer["ops"][0]["count"] == 1
    assert "a.json.gz, which lies beside its unzipped twin" in answer["remarks"][0]


@pytest.mark.parametrize("device", ["CUDA", "NPU", "XPU"])
def test_the_old_profiler_s_device_ranges_are_no_second_call(device, tmp_path):
    events = [
        {"name": "mm", "ph": "X", "ts": 1.5, "dur": 5, "tid": 0, "pid": f"{side} functions", "args": {}}
        for side in ("CPU", device)
    ]
    (row,) = read(tmp_path, json.dumps(events).encode(), "ops")["ops"]
    assert (row["count"], row["total_us"]) == (1, 5)


def test_a_slow_read_shows_progress_on_a_terminal(clean):
    terminal, device = pty.openpty()
    command = ["stepscope", "info", "/dev/stdin", "--json"]
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=device, env=env) as child:
        child.stdin.write(clean[:-100])  # more than a pipe holds, so reading has begun when this returns
        child.stdin.flush()
        time.sleep(0.7)
        output, _ = child.communicate(clean[-100:])
    os.close(device)
    shown = os.read(terminal, 1 << 16)
    os.close(terminal)
    assert json.loads(output)["complete"]
    assert shown.startswith(b"\rreading: ")
    assert shown.endswith(b"\r\x1b[K")


def corpus_files():
    path = SHARED / "corpus/pytorch/expected.json"
    entries = json.loads(path.read_text())["entries"].values() if path.exists() else []
    return {name: facts for entry in entries if entry["kind"] == "trace" for name, facts in entry["computed"].items()}


CORPUS = corpus_files()


@pytest.mark.parametrize("name", CORPUS)
def test_every_event_of_a_real_file_is_seen(name):
    facts = CORPUS[name]
    answer = ask("info", shared(f"corpus/pytorch/{name}"))
    (process,) = answer["processes"]
    properties = process["properties"]
    ranges = {key.removeprefix("ranges."): int(value) for key, value in properties.items() if key.startswith("ranges.")}
    assert answer["complete"]
    assert (int(properties["events"]), ranges) == (facts["events"], facts["complete_by_category"])
    assert process["rank"] == (facts["rank"] or 0)
    assert 0 < process["span_us"] < 60e6
    assert not facts["profiler_steps"] or process["steps"] == facts["profiler_steps"]
    assert any("repaired" in remark for remark in answer["remarks"]) != facts["valid_json"]


@pytest.mark.parametrize("name", [name for name, facts in CORPUS.items() if facts["memory"]])
def test_memory_of_a_real_file_reaches_the_stated_peak(name, tmp_path):
    stepscope("export", shared(f"corpus/pytorch/{name}"), "--format", "chrome", "-o", tmp_path / "out.json")
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    peaks = Counter()
    for event in events:
        if event["name"] == "[memory]":
            on_cpu = event["args"]["Device Type"] == 0
            peaks[on_cpu] = max(peaks[on_cpu], event["args"]["Total Allocated"])
    for device in CORPUS[name]["memory"]:
        assert device["max_total_allocated"] in (None, peaks[device["device_type"] == 0])


def test_values_that_repeat_and_change_are_each_read(tmp_path):
    """The parser guesses from earlier events, and every so often starts afresh."""
    chance = random.Random(2)
    events, expected = [], Counter()
    for at in range(9000):
        name = f"op{'x' * chance.choice([0, 0, 21, 22, 60])}{chance.randrange(1 + at // 2000)}"
        length = chance.choice([1, 1, 1.5, 1.25, 0.0005, 1.0004])
        args = {"Python id": at} if chance.random() < 0.3 else {"Ev Idx": 1, "note": "}"}
        category = "python_function" if "Python id" in args else "cpu_op"
        thread = chance.choice([1, 1, 11, "1", "main"])
        events.append({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": thread, "ts": 2 * at, "dur": length})
        events[-1]["args"] = args
        expected[name] += (category == "cpu_op") * int(length * 1000 + 0.5)
    for env in ({}, {"STEPSCOPE_VECTORS": "off"}):
        answer = read(tmp_path, json.dumps({"traceEvents": events}).encode(), "ops", env=env)
        assert {row["name"]: round(row["total_us"] * 1000) for row in answer["ops"]} == expected
