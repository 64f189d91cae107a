"""stepscope bench, as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import workload_data

from helpers import ask, check_no_leak, stepscope

# The outside timer: it knows nothing of stepscope, and notes the time of each update.
TIMER = """
import atexit, os, time, torch
from torch.optim.optimizer import register_optimizer_step_post_hook
times = []
register_optimizer_step_post_hook(lambda *_: times.append(time.perf_counter()))
atexit.register(lambda: times and open("times", "w").write(repr(times)))
"""


def bench(line, **options):
    return ask("bench", *line.split(), **options)


def test_samples_per_second_agree_with_an_outside_timer(tmp_path):
    (tmp_path / "timer").mkdir()
    (tmp_path / "timer" / "sitecustomize.py").write_text(TIMER)
    path = os.pathsep.join(filter(None, [str(tmp_path / "timer"), os.environ.get("PYTHONPATH")]))
    result = bench("resnet18 --width 0.25 --size 64 --batch-size 8 --steps 150 --warmup 3", env={"PYTHONPATH": path})
    times = json.loads(Path("times").read_text())
    assert (len(times), result["steps"], result["warmup_steps"]) == (153, 150, 3)
    assert result["samples_per_s"] == pytest.approx(150 * 8 / (times[-1] - times[2]), rel=0.02)
    assert 0 < result["data_us"] < result["batch_us"]
    assert result["peak_bytes"] == ask("memory")["devices"][0]["peak_bytes"] > 3 * 4 * result["parameters"]
    assert result["complete"] and "leak" not in [finding["kind"] for finding in result["findings"]]
    check_no_leak("stepscope-captures/latest", steps=153)


def test_two_ranks_equal_one_with_the_doubled_batch():
    job = "transformer --width 0.125 --size 8 --optimizer sgd --lr 0.1 --warmup 1"
    one = bench(f"{job} --steps 5 --batch-size 8 --checkpoint one.pt")
    bench(f"{job} --steps 2 --batch-size 4 --world-size 2 --checkpoint half.pt")
    two = bench(f"{job} --steps 5 --batch-size 4 --world-size 2 --resume half.pt --checkpoint two.pt --profile-step 4")
    whole, half, shared = (torch.load(f"{name}.pt")["model"] for name in ("one", "half", "two"))
    torch.testing.assert_close(shared, whole, rtol=0, atol=1e-5)
    assert not torch.allclose(half["head.1.bias"], whole["head.1.bias"], atol=1e-3)
    assert (one["steps"], two["steps"], two["world_size"]) == (5, 2, 2)

    assert len(two["profiles"]) == 4
    for rank in range(2):
        events = json.loads(Path(f"transformer-step4-rank{rank}.json").read_text())["traceEvents"]
        assert [event["name"] for event in events].count("Optimizer.step#SGD.step") == 1
        assert "gloo:all_reduce" in Path(f"transformer-step4-rank{rank}.txt").read_text()


def test_a_profile_replaces_no_file_of_the_users():
    table = Path("tiny-step1-rank0.txt")
    table.write_text("mine")
    done = stepscope("bench", "tiny", "--steps=2", "--warmup=1", "--profile-step=1", status=1)
    assert f"{table} exists" in done.stderr and "throughput" in done.stdout and table.read_text() == "mine"


def test_under_torchrun_one_rank_reports_for_all():
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launcher, "--nproc-per-node=2", "--no-python", "stepscope", "bench", "tiny", "--steps=8", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["steps"], result["world_size"], result["complete"]) == (8, 2, True)
    assert [rank["steps"] for rank in ask("steps")["ranks"]] == [13, 13]


def test_a_progress_bar_and_then_the_figures(tmp_path):
    workload_data.image_folder(tmp_path / "data")
    done = stepscope(
        *["bench", "resnet18", "--data=data", "--width=0.125", "--size=32", "--batch-size=4", "--epochs=4"]
    )
    assert "12/12  epoch 4  loss" in done.stderr
    for words in ("7 steps after 5 of warm-up", "samples/s", "batch time", "data time", "peak"):
        assert words in done.stdout


def test_a_corrupt_image_in_a_worker_is_named_in_one_line(tmp_path):
    (workload_data.image_folder(tmp_path / "data") / "red" / "2.png").write_text("not a picture")
    done = stepscope("bench", "resnet18", "--data=data", "--width=0.125", "--batch-size=12", "--workers=1", status=1)
    assert done.stderr == "stepscope: cannot read the image data/red/2.png: not a known kind of image\n"


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("", 2, "resnet18"),
        ("vgg", 2, "resnet18"),
        ("tiny --steps 0", 2, "--steps: needs a whole number of 1 or more"),
        ("tiny --lr nan", 2, "--lr: needs a number above 0"),
        ("tiny --steps 3 --epochs 1", 2, "not both"),
        ("tiny --device tpu", 2, "cpu, cuda, npu"),
        ("tiny --level light --profile-step 2", 2, "--level ops or full"),
        ("m2det --size 300", 2, "320 or 512"),
        ("resnet18 --data nowhere", 1, "no data at nowhere"),
        ("tiny --size 100000000", 1, "out of memory; lower"),
    ],
)
def test_refusals_are_one_line(line, status, words):
    done = stepscope("bench", *line.split(), status=status)
    assert words in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
