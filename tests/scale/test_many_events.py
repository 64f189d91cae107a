"""Right answers from records with many threads, sites, open ranges or files. benchmarks/scale.py has their cost."""

import json
import subprocess
from pathlib import Path

import crowds
from helpers import ask, stepscope


def span(category, name, begin, duration, thread=1, **args):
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


def limited(command, record, **options):
    done = subprocess.run(crowds.limited(command, record), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_backward_is_charged_to_forward_on_each_of_many_threads():
    rows = limited("ops --by name,line --top 0 --json", crowds.record("threads", crowds.THREADS, 300))["ops"]
    found = {row["name"]: (row["count"], row["line"]) for row in rows}
    assert found["AddmmBackward0"] == found["aten::addmm"] == (300, 8)


def test_many_leaking_lines_are_one_leak():
    (leak,) = ask("leaks", crowds.record("sites", crowds.SITES, 2000, "light"))["leaks"]
    assert leak["bytes_per_step"] == 2000 * 4096
    assert [line["line"] for line in leak["lines"]] == list(range(1, 2001))


def test_overlapping_events_each_count():
    (row,) = ask("ops", crowds.write_trace("trace.json", crowds.overlapping(5000)))["ops"]
    assert (row["count"], row["total_us"]) == (5000, 5000 * 5000)


def test_overlapping_events_take_a_track_each():
    stepscope("export", crowds.write_trace("trace.json", crowds.overlapping(1000)), "-f", "chrome", "-o", "out.json")
    requests = [
        event for event in json.loads(Path("out.json").read_text())["traceEvents"] if event["name"] == "request"
    ]
    assert len({event["tid"] for event in requests}) == len(requests) == 1000


def test_folded_stacks_stop_growing_but_keep_all_the_time():
    nested = (span("cpu_op", f"op{depth}", depth, 2000 - 2 * depth) for depth in range(1000))
    lines = stepscope("export", crowds.write_trace("trace.json", nested), "-f", "folded", "-o", "-").stdout.splitlines()
    assert len(lines) == 256 and sum(int(line.rsplit(" ", 1)[1]) for line in lines) == 2000


def test_traces_sorted_on_disk_share_a_descriptor(monkeypatch):
    monkeypatch.setenv("STEPSCOPE_SORT_MEMORY", "1")
    Path("ranks").mkdir()
    for rank in range(300):
        crowds.write_trace(f"ranks/rank{rank}.json", (span("cpu_op", "aten::add", 10 * i, 5) for i in range(100)))
    answer = limited("ops --json", "ranks")
    assert answer["complete"] and [row["count"] for row in answer["ops"]] == [300 * 100]
