"""`ranks`, `digest` and the verdicts on a job, from real jobs on gloo."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import stepscope as recorder
from helpers import ask, shared, stepscope

JOBS = Path(__file__).with_name("rank_jobs.py")
SHARDS_ON_CPU = pytest.mark.skipif(not hasattr(torch.cpu.Stream, "record_event"), reason="FSDP needs an accelerator")


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    subprocess.run([sys.executable, JOBS], cwd=folder, check=True, timeout=280)
    return folder


def digests_of(job):
    Path("digests").mkdir()
    for node in job.iterdir():
        stepscope("digest", node, "-o", f"digests/{node.name}.digest")
    return Path("digests")


@pytest.mark.parametrize(
    ("job", "rank", "phase"),
    [
        ("slow_forward", 1, "forward"),
        ("slow_data", 0, "data"),
        ("by_hand", 1, "other"),
        pytest.param("sharded", 1, "forward", marks=SHARDS_ON_CPU),
        ("averages_now_and_then", 1, "optimizer"),
        ("pipeline", 1, "forward"),
        ("light", 1, "forward"),
        ("imported", 1, "forward"),
    ],
)
def test_the_straggler_is_named_with_its_phase(jobs, job, rank, phase):
    answer = ask("ranks", jobs / job)
    assert (answer["straggler"]["rank"], answer["straggler"]["phase"]) == (rank, phase)
    assert answer["ranks"][1 - rank]["waiting_us"] > answer["ranks"][rank]["waiting_us"]
    assert (answer["stuck"], answer["missing"]) == (None, [])
    leading = ask("summary", jobs / job)["findings"][0]
    assert (leading["kind"], leading["rank"]) == ("straggler", rank)
    assert leading["file"] == (None if job == "imported" else str(JOBS))


def test_ranks_that_take_turns_at_being_late_have_no_straggler(jobs):
    answer = ask("ranks", jobs / "balanced")
    assert (answer["straggler"], answer["undecided"], answer["stuck"]) == (None, None, None)
    assert all(rank["waiting_us"] > 0 for rank in answer["ranks"])


def test_communication_agrees_with_timers_and_phases_still_add_up(jobs):
    rank = ask("steps", jobs / "by_hand", "--each")["ranks"][0]
    timed = json.loads((jobs / "blocked0.json").read_text())
    shares = [step["phases_us"]["communication"] / 1e6 / each for step, each in zip(rank["each"], timed, strict=True)]
    assert max(shares) <= 1.01
    assert max(shares) > 0.9  # the timers also hold the calls themselves, and waits for a core
    assert sum(rank["phases_us"].values()) == pytest.approx(rank["mean_us"])


@pytest.mark.parametrize("job", ["slow_forward", pytest.param("sharded", marks=SHARDS_ON_CPU), "light"])
def test_a_wait_inside_a_pass_is_communication(jobs, job):
    phases = ask("steps", jobs / job)["ranks"][0]["phases_us"]
    assert max(phases, key=phases.get) == "communication"


def test_collectives_carry_their_group_and_match_across_ranks(jobs):
    step_us = ask("steps", jobs / "by_hand")["ranks"][0]["median_us"]
    for rank in ask("ranks", jobs / "by_hand")["ranks"]:
        assert {group["group"]: group["entered"] for group in rank["groups"]} == {"0": 32, "1": 16}
        assert rank["collectives"] == 48
        assert rank["matched"] >= 47  # the last may end after the recording
        assert abs(rank["clock_offset_us"]) < step_us / 2  # one machine, though a rank is late by most of a step


@pytest.mark.parametrize(("job", "rank", "ending"), [("killed", 1, "killed"), ("uneven", 0, "ended")])
def test_who_never_entered_the_collective(jobs, job, rank, ending):
    answer = ask("ranks", jobs / job)
    stuck = answer["stuck"]
    assert (stuck["cause"], stuck["ranks"], stuck["collective"]) == ("never-entered", [rank], "gloo:all_reduce")
    absent = answer["ranks"][rank]
    assert (absent["ending"], absent["steps"], absent["last"]["file"]) == (ending, 8, str(JOBS))
    assert f"STUCK  rank {rank} never entered gloo:all_reduce" in stepscope("summary", jobs / job).stdout
    stepscope("check", jobs / job, status=3)


@pytest.mark.parametrize("job", ["slow_forward", "light"])
def test_collectives_carry_their_bytes_below_level_full(jobs, job):
    stepscope("export", jobs / job / "node0", "--format", "chrome", "-o", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    sizes = [event["args"]["bytes"] for event in events if event.get("name") == "gloo:all_reduce" and "args" in event]
    assert sizes == [(8 * 8 + 8) * 4] * 16


@pytest.mark.parametrize("size", ["SLURM_NTASKS", "SLURM_STEP_NUM_TASKS"])
def test_slurm_numbers_tasks_that_share_a_folder(size, monkeypatch):
    for task in (0, 2):
        monkeypatch.setenv("SLURM_PROCID", str(task))
        monkeypatch.setenv(size, "4")
        recorder.start("capture")
        try:
            for _ in range(3 + task):
                torch.ones(1, requires_grad=True).sum().backward()
        finally:
            recorder.stop()
    answer = ask("ranks", "capture")
    assert [(rank["rank"], rank["steps"]) for rank in answer["ranks"]] == [(0, 3), (2, 5)]
    assert (answer["world_size"], answer["missing"]) == (4, [1, 3])


def test_a_missing_rank_is_reported(jobs):
    answer = ask("ranks", jobs / "slow_forward/node1")
    assert (answer["world_size"], answer["missing"], answer["straggler"]) == (2, [0], None)
    assert "missing: rank 0 of the job's 2" in stepscope("ranks", jobs / "slow_forward/node1").stdout
    assert any("rank 0" in line for line in ask("summary", jobs / "slow_forward/node1")["unseen"])


@pytest.mark.parametrize("job", ["slow_data", "killed", "imported"])
def test_digests_give_the_answers_of_their_records(jobs, job):
    digests = digests_of(jobs / job)
    whole, merged = ask("ranks", jobs / job), ask("ranks", digests)
    for key in ("ranks", "findings", "straggler", "stuck", "complete"):
        assert merged[key] == whole[key]
    whole, merged = ask("summary", jobs / job), ask("summary", digests)
    for key in ("ranks", "findings"):
        assert merged[key] == whole[key]
    assert (merged["peak"] or {}).get("bytes") == (whole["peak"] or {}).get("bytes")


def test_a_digest_merges_with_a_capture_and_with_other_digests(jobs):
    digests = digests_of(jobs / "slow_forward")
    mixed = ask("summary", jobs / "slow_forward/node0", digests / "node1.digest")
    assert mixed["findings"][0]["kind"] == "straggler"
    assert [rank["steps"] for rank in mixed["ranks"]] == [16, 16]
    stepscope("digest", digests, "-o", "job.digest")
    assert ask("ranks", "job.digest")["ranks"] == ask("ranks", digests)["ranks"]


def test_a_damaged_digest_costs_only_its_own_ranks(jobs):
    digests = digests_of(jobs / "slow_forward")
    damaged = digests / "node1.digest"
    damaged.write_bytes(damaged.read_bytes()[:-9])
    assert "damaged or cut short" in stepscope("ranks", damaged, status=1).stderr
    answer = ask("ranks", digests)
    assert (answer["missing"], answer["complete"]) == ([1], False)


def test_digest_guards(jobs):
    shutil.copytree(jobs / "balanced", "capture")
    stepscope("digest", "capture", status=2)
    stepscope("digest", "capture", "-o", "capture/job.digest")
    assert "--force" in stepscope("digest", "capture", "-o", "capture/job.digest", status=2).stderr
    assert "give the capture itself" in stepscope("ops", "capture/job.digest", status=1).stderr
    stepscope("summary", "capture/job.digest", "--batch-size", "4", status=2)
    for command in ("steps", "ranks"):
        assert [rank["steps"] for rank in ask(command, "capture")["ranks"]] == [16, 16]


def test_kernels_of_eight_real_ranks_are_matched():
    folder = shared("corpus/pytorch/traces/dlrm_8rank_v100")
    ranks = ask("ranks", folder)["ranks"]
    arrivals = [rank["arrivals"] for rank in ask("kernels", folder)["ranks"]]
    assert [rank["came_last"] for rank in ranks] == [each["last"] for each in arrivals]
    assert [rank["waiting_us"] for rank in ranks] == pytest.approx([each["waited_us"] for each in arrivals])
