"""`check`, `leaks`, `summary` and digests never give a clean bill to what the record does not show."""

import json
import mmap
import os
import shutil
from pathlib import Path

import pytest
import torch

import stepscope as recorder
from helpers import ask, stepscope
from stepscope import _native

LIMITS = ("--max-peak", "1T")


def record(folder, each_step=lambda step: None, steps=30, **options):
    model = torch.nn.Linear(8, 8)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    recorder.start(folder, **options)
    try:
        for step in range(steps):
            model(torch.ones(4, 8)).sum().backward()
            optimizer.step()
            each_step(step)
    finally:
        recorder.stop()


def keep_pages(kept, flags):
    kept.append(mmap.mmap(-1, 1 << 20, flags=flags))
    kept[-1].write(bytes(1 << 20))


def as_rank(rank):
    return lambda _: [_native.set_property(*each) for each in (("launch_rank", str(rank)), ("launch_world_size", "2"))]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    kept = []
    record(folder / "healthy")
    record(folder / "host", lambda _: keep_pages(kept, mmap.MAP_PRIVATE))
    record(folder / "shared", lambda _: keep_pages(kept, mmap.MAP_SHARED))
    descriptors = []
    record(folder / "descriptors", lambda _: descriptors.extend(os.pipe()))
    for descriptor in descriptors:
        os.close(descriptor)
    record(folder / "late", lambda step: step > 26 and kept.append(torch.ones(1 << 18)))
    record(folder / "short", steps=7)
    record(folder / "unmeasured", lambda _: _native.set_property("unmeasured.xpu", "its allocator is not supported"))
    record(folder / "running", lambda step: step == 25 and shutil.copytree(folder / "running", folder / "unclosed"))
    record(folder / "one-rank", as_rank(0))
    for name, steps in (("two-ranks", 30), ("one-short", 6)):
        shutil.copytree(folder / "one-rank", folder / name / "node0")
        record(folder / name / "node1", as_rank(1), steps)
    shutil.copytree(folder / "healthy", folder / "gap")
    (segment,) = (folder / "gap").glob("*/*.segment")
    segment.rename(segment.with_name("000002.segment"))
    shutil.copytree(folder / "gap", folder / "capped")
    for process in (folder / "capped").glob("*/steps"):
        process.with_name("dropped-segments").touch()
        process.with_name("dropped-workers").touch()
    shutil.copytree(folder / "healthy", folder / "unreadable")
    (folder / "unreadable" / "emptied").mkdir()
    for name in ("definitions", "steps", "tail"):
        (folder / "unreadable" / "emptied" / name).touch()
    return folder


def outcomes(*arguments):
    done = stepscope("check", *arguments, "--json", status=None)
    found = {check["kind"]: check["outcome"] for check in json.loads(done.stdout)["checks"]}
    assert done.returncode == (3 if "failed" in found.values() else 1 if "unknown" in found.values() else 0)
    return found


@pytest.mark.parametrize(
    ("name", "leak", "peak", "step", "words"),
    [
        ("healthy", "passed", "passed", "passed", "nothing leaks"),
        ("two-ranks", "passed", "passed", "passed", "nothing leaks"),
        ("capped", "passed", "passed", "passed", "nothing leaks"),
        ("host", "failed", "passed", "passed", "of host memory per step"),
        ("shared", "unknown", "passed", "passed", "shared memory keeps growing"),
        ("descriptors", "unknown", "passed", "passed", "open descriptors keep rising, by 2 per step"),
        ("late", "unknown", "passed", "passed", "may be a leak: it has grown too few times"),
        ("short", "unknown", "passed", None, "too short"),
        ("one-short", "unknown", "passed", None, "on rank 1, the run was too short"),
        ("unmeasured", "unknown", "unknown", "passed", "memory on xpu was not measured"),
        ("unclosed", "unknown", "unknown", "unknown", "the run is still going"),
        ("gap", "unknown", "unknown", "unknown", "there is a gap"),
        ("one-rank", "unknown", "unknown", "unknown", "1 of the job's 2 ranks"),
        ("unreadable", "unknown", "unknown", "unknown", "was left out"),
    ],
)
def test_a_record_and_its_digests_get_the_same_outcome(runs, name, leak, peak, step, words):
    stepscope("digest", runs / name, "-o", "first.digest")
    stepscope("digest", "first.digest", "-o", "second.digest")
    for path in (runs / name, "first.digest", "second.digest"):
        assert outcomes(path, *LIMITS) == {"leak": leak, "peak": peak}
        assert words in ask("check", path, status=None)["checks"][0]["message"]
        if step:  # a short run's count of steady steps depends on its warm-up
            assert outcomes(path, "--allow-leaks", "--baseline", runs / "healthy", "--tolerance", 10000) == {
                "step": step
            }
            assert outcomes(runs / "healthy", "--allow-leaks", "--baseline", path, "--tolerance", 10000) == {
                "step": step
            }
        assert leak == "passed" or "no findings\n" not in stepscope("summary", path).stdout
    headline = stepscope("leaks", runs / name).stdout.splitlines()[0]
    assert (headline == "no leak of tensors found in 30 steps") == (leak == "passed")


def test_a_peak_over_the_limit_fails_in_a_part_of_the_record(runs):
    for name in ("unclosed", "gap", "one-rank"):
        assert outcomes(runs / name, "--max-peak", 1)["peak"] == "failed"
    assert outcomes(runs / "unmeasured", "--max-peak", 1)["peak"] == "unknown"  # the host's is not the one that counts


def test_a_rank_that_was_chosen_is_judged_alone(runs):
    stepscope("digest", runs / "one-short", "-o", "job.digest")
    for path in (runs / "one-rank", runs / "one-short", "job.digest"):
        assert outcomes(path, "--rank", 0, *LIMITS) == {"leak": "passed", "peak": "passed"}
    assert outcomes("job.digest", "--rank", 1) == {"leak": "unknown"}


def test_a_trace_that_is_cut_off_or_has_no_memory():
    for name, has_memory in (("whole.json", True), ("no-memory.json", False)):
        with torch.profiler.profile(profile_memory=has_memory) as profiler:
            weight = torch.ones(4, requires_grad=True)
            optimizer = torch.optim.SGD([weight])
            for _ in range(20):
                weight.sum().backward()
                optimizer.step()
        profiler.export_chrome_trace(name)
    text = Path("whole.json").read_text()
    Path("cut.json").write_text(text[: text.rindex("[memory]")])
    assert outcomes("whole.json", *LIMITS) == {"leak": "passed", "peak": "passed"}
    for name in ("cut.json", "no-memory.json"):
        assert outcomes(name, *LIMITS) == {"leak": "unknown", "peak": "unknown"}


def test_a_snapshot_of_one_moment_does_not_show_the_peak():
    block = {"size": 512, "requested_size": 512, "state": "active_allocated", "frames": []}
    segment = {"device": 0, "address": 1 << 30, "total_size": 512, "stream": 0, "blocks": [block]}
    Path("snapshot.json").write_text(json.dumps({"segments": [segment], "device_traces": [[]]}))
    assert outcomes("snapshot.json", "--allow-leaks", *LIMITS) == {"peak": "unknown"}
    assert outcomes("snapshot.json", "--allow-leaks", "--max-peak", 511) == {"peak": "failed"}


@pytest.mark.parametrize(
    ("name", "leak", "peak"),
    [("capped", "passed", "passed"), ("unmeasured", "unknown", "unknown"), ("unclosed", "unknown", "unknown")],
)
def test_digests_of_version_1(name, leak, peak):
    assert outcomes(Path(__file__).with_name("digests-1") / f"{name}.digest", *LIMITS) == {"leak": leak, "peak": peak}
