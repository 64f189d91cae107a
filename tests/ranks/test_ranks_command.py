"""`ranks`, `digest` and the verdicts on a job, from real jobs on gloo. Times are judged on stored ones."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import stepscope as recorder
from forked import run_script
from helpers import ask, shared, stepscope
from ranks import rank_jobs
from stored import stored_capture, truth_of

JOBS = Path(rank_jobs.__file__)
STRAGGLERS = {job.__name__: late for job, late in rank_jobs.STRAGGLERS.items()}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    run_script(JOBS, cwd=folder)
    return folder


def digests_of(job):
    Path("digests").mkdir()
    for node in job.iterdir():
        stepscope("digest", node, "-o", f"digests/{node.name}.digest")
    return Path("digests")


def stored(job):
    return stored_capture(f"ranks_{job}")


@pytest.mark.parametrize("job", STRAGGLERS)
def test_the_straggler_is_named_with_its_phase(job):
    rank, phase = STRAGGLERS[job]
    answer = ask("ranks", stored(job))
    assert (answer["straggler"]["rank"], answer["straggler"]["phase"]) == (rank, phase)
    assert answer["ranks"][1 - rank]["waiting_us"] > answer["ranks"][rank]["waiting_us"]
    assert (answer["stuck"], answer["missing"]) == (None, [])
    leading = ask("summary", stored(job))["findings"][0]
    assert (leading["kind"], leading["rank"]) == ("straggler", rank)
    assert leading["file"] == (None if job == "imported" else "/srv/tests/ranks/rank_jobs.py")


@pytest.mark.parametrize("job", STRAGGLERS)
def test_the_recorder_sees_one_ranks_sleep_and_the_others_wait(jobs, job):
    if job == "sharded" and not hasattr(torch.cpu.Stream, "record_event"):
        pytest.skip("FSDP needs an accelerator")
    late, phase = STRAGGLERS[job]
    ranks = ask("steps", jobs / job, "--each")["ranks"]
    assert [rank["steps"] for rank in ranks] == [rank_jobs.STEPS] * 2
    assert min(step["phases_us"][phase] for step in ranks[late]["each"][1:]) > 0.99 * rank_jobs.LATE * 1e6
    answer = ask("ranks", jobs / job)
    assert answer["ranks"][1 - late]["waiting_us"] > 0
    assert (answer["stuck"], answer["missing"]) == (None, [])


def test_ranks_that_take_turns_at_being_late_have_no_straggler():
    answer = ask("ranks", stored("balanced"))
    assert (answer["straggler"], answer["undecided"], answer["stuck"], answer["missing"]) == (None, None, None, [])
    assert [(rank["steps"], rank["waiting_us"] > 0) for rank in answer["ranks"]] == [(rank_jobs.STEPS, True)] * 2


def shares_of_timed_communication(capture, timers):
    rank = ask("steps", capture, "--each")["ranks"][0]
    assert sum(rank["phases_us"].values()) == pytest.approx(rank["mean_us"])
    pairs = zip(rank["each"], timers["communication"], strict=True)
    return [step["phases_us"]["communication"] / timed for step, timed in pairs]


def test_communication_agrees_with_timers_and_phases_still_add_up(jobs):
    """The timers also hold the calls themselves, and any wait for a core."""
    live = shares_of_timed_communication(jobs / "by_hand", json.loads((jobs / "by_hand-timers0.json").read_text()))
    kept = shares_of_timed_communication(stored("by_hand"), truth_of(stored("by_hand"))["timers"][0])
    assert max(live + kept) <= 1.01 and min(kept) > 0.9


@pytest.mark.parametrize("job", ["slow_forward", "sharded", "light"])
def test_a_wait_inside_a_pass_is_communication(job):
    phases = ask("steps", stored(job))["ranks"][0]["phases_us"]
    assert max(phases, key=phases.get) == "communication"


def test_collectives_carry_their_group_and_match_across_ranks(jobs):
    for rank in ask("ranks", jobs / "by_hand")["ranks"]:
        assert {group["group"]: group["entered"] for group in rank["groups"]} == {"0": 32, "1": 16}
        assert rank["collectives"] == 48
        assert rank["matched"] >= 47  # the last may end after the recording


def test_a_late_rank_is_not_taken_for_a_late_clock():
    for rank in ask("ranks", stored("by_hand"))["ranks"]:
        assert abs(rank["clock_offset_us"]) < rank_jobs.LATE * 1e6 / 10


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


def test_a_digest_merges_with_a_capture_and_with_other_digests():
    digests = digests_of(stored("slow_forward"))
    mixed = ask("summary", stored("slow_forward") / "node0", digests / "node1.digest")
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
    shutil.copytree(jobs / "slow_forward", "capture")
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
