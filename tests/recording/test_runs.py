"""Several runs or attempts in one folder are never mixed, and the commands of one job are never parted."""

import os
import time
from pathlib import Path

import pytest
from recording_support import script
from small_jobs import CONTAINER, NEEDS_NAMESPACES, commands, meanwhile, shell, steps_by_rank  # noqa: F401

import stepscope as api
from helpers import ask, stepscope


def rank(number, size, more=""):
    return f"RANK={number} WORLD_SIZE={size} {more}"


def ranks(size, line, more=""):
    return "".join(f"{rank(number, size, more)} {line} & " for number in range(size)) + "wait; "


def worker(number, size, count, line):
    """As torchrun starts it."""
    marks = f"LOCAL_RANK={number} TORCHELASTIC_RESTART_COUNT={count} TORCHELASTIC_RUN_ID=none MASTER_PORT=29500"
    return f"{rank(number, size, marks)} job {line}"


BARE = "STEPSCOPE_OUTPUT=$PWD/capture"
TWO, THREE = [(0, 5), (1, 5)], [(0, 5), (1, 5), (2, 5)]
REUSES = {
    "fewer ranks": (ranks(3, "run job 9") + ranks(2, "run job 5"), TWO),
    "more ranks": (ranks(2, "run job 9") + ranks(3, "run job 5"), THREE),
    "one process after ranks": (ranks(2, "run job 9") + "run job 5", [(0, 5)]),
    "a rank that never starts": (ranks(2, "run job 9") + f"{rank(0, 2)} run job 5", [(0, 5)]),
    "a rank that records nothing": (
        ranks(2, "run job 9") + f"{rank(0, 2)} run job 5 'sh:{rank(1, 2)} run false'",
        [(0, 5)],
    ),
    "a failure before the first step": ("run job 9; run job fail", [(0, 0)]),
    "ranks that fail before their first step": (ranks(2, "run job 9") + ranks(2, "run job fail"), [(0, 0), (1, 0)]),
    "with no wrapper": (ranks(3, "job 9", BARE) + ranks(2, "job 5", BARE), TWO),
    "an early failure with no wrapper": (f"{BARE} job 9; {BARE} job fail", [(0, 0)]),
    "at the same time": ("run job 9 'sh:run job 5' 9", [(0, 5)]),
    "another of Slurm's jobs": (
        f"{rank(1, 2)} SLURM_JOB_ID=7 run job 9 'sh:{rank(0, 2)} SLURM_JOB_ID=8 run job 5'",
        [(0, 5)],
    ),
    "a process group that had ended": (
        "run job rank=1 world_size=2 9; run job rank=0 world_size=2 5",
        [(0, 5)],
    ),
}
SURVIVOR = f"run job 'sh:{worker(0, 2, 0, '9 touch:a wait:b 1 fail')}; {worker(0, 1, 1, '5')}'"
LOST = f"run job wait:a 'sh:{worker(1, 2, 0, '9 kill')}' touch:b"
FAILS_ONCE = r'job 5 "sh:test -e again || kill -9 \$PPID"'
RESTARTS = {
    "counted": (f"""run job 'sh:{worker(0, 1, 0, "9 fail")}; {worker(0, 1, 1, "5")}'""", [(0, 5)]),
    "with fewer ranks": (
        f"""run job 'sh:{worker(0, 2, 0, "9 fail")}; {worker(1, 2, 0, "9 kill")}; {worker(0, 1, 1, "5")}'""",
        [(0, 5)],
    ),
    "that fails at once": (f"""run job 'sh:{worker(0, 1, 0, "9 fail")}; {worker(0, 1, 1, "fail")}'""", [(0, 0)]),
    "not counted": (f"""run job 'sh:{worker(0, 1, 0, "9 kill")}; {worker(0, 1, 0, "5")}'""", [(0, 5)]),
    "after the loss of a node": (f"{SURVIVOR} & {LOST}; wait", [(0, 5)]),
    "by Slurm": (ranks(2, "run job 9 kill") + ranks(2, "run job 5", "SLURM_RESTART_COUNT=1"), TWO),
    "by a shell": (f"run sh -c '{FAILS_ONCE}; touch again; {FAILS_ONCE}'", [(0, 5)]),
}
WHOLE_JOBS = {
    "side by side": (ranks(3, "run job 5"), THREE),
    "in turn": ("".join(f"{rank(number, 3)} run job 5; " for number in (2, 0, 1)), THREE),
    "with no wrapper": (ranks(2, "job 5", BARE), TWO),
    "a helper with no wrapper": (f"{BARE} job 5 'sh:unset STEPSCOPE_PARENT; job'", [(0, 5)]),
    "as Slurm's tasks": ("for n in 0 1; do SLURM_PROCID=$n SLURM_NTASKS=2 run job 5; done", TWO),
    "a rank that fails before its first step": (f"{rank(0, 2)} run job 5; {rank(1, 2)} run job fail", [(0, 5), (1, 0)]),
    "training and then more": ("run sh -c 'job 5; job 3'", [(0, 5), (0, 3)]),
}


@pytest.mark.parametrize(
    ("line", "expected", "remarks"),
    [
        pytest.param(line, expected, remarks, id=f"{kind}: {name}")
        for kind, cases, remarks in [
            ("reuse", REUSES, ["this is the latest run in capture"]),
            ("restart", RESTARTS, ["the job was restarted, and this is its latest attempt"]),
            ("one job", WHOLE_JOBS, []),
        ]
        for name, (line, expected) in cases.items()
    ],
)
def test_a_folder_shows_one_job(line, expected, remarks):
    shell(line)
    assert steps_by_rank("capture") == expected
    answer = ask("info", "capture")
    assert [remark.partition(";")[0] for remark in answer["remarks"]] == remarks
    assert answer["complete"] == all(steps for _, steps in expected)


def test_a_run_that_records_nothing_shows_no_earlier_verdict():
    shell("run job 9")
    (earlier,) = Path("capture").iterdir()
    with meanwhile("run sh -c 'touch ready; until test -e go; do sleep 0.01; done'"):
        assert "has recorded nothing yet" in stepscope("top", "--once", status=1).stderr
    done = stepscope("run", "-o", "capture", "false", status=1)
    assert "nothing was recorded" in done.stderr and done.stderr.count("\n") == 1
    for command in (["check"], ["summary", "capture"], ["digest", "-o", "-"]):
        assert "the latest run recorded nothing" in stepscope(*command, status=1).stderr
    assert steps_by_rank(earlier) == [(0, 9)]
    shell("run job 5")
    assert steps_by_rank("capture") == [(0, 5)]


def test_each_of_two_runs_at_once_prints_its_own_summary():
    done = shell("stepscope run -o capture job 9 'sh:stepscope run -o capture job 5 2> inner'")
    assert "9 steps" in done.stderr and "5 steps" in Path("inner").read_text()


def test_a_trace_of_an_earlier_run_in_the_folder_is_passed_over():
    shell(ranks(2, "run job 9") + "stepscope export capture -o 'capture/rank{rank}.json'; run job 5")
    assert steps_by_rank("capture") == [(0, 5)]
    for _ in range(2):
        stepscope("export", "capture", "-o", "capture/rank{rank}.json")
    assert len(ask("info", "capture/rank0.json")["processes"]) == 1


def test_check_does_not_pass_a_path_that_it_left_out():
    shell("run job 9; mv capture earlier; run job 9; stepscope digest capture -o same.digest")
    stepscope("check", "capture", "same.digest")
    assert "earlier was left out" in stepscope("check", "earlier", "capture", status=1).stdout


def test_the_jobs_own_files_are_no_flaw_of_the_capture_beside_them():
    shell("run job 9; cd capture; : > metrics.jsonl; ln -s removed best.pt; echo text | gzip | head -c 12 > log.gz")
    assert shell("stepscope check capture --json > capture/check.json").returncode == 0


def test_digests_of_two_runs_are_not_mixed():
    def digests(*nodes):
        return [(each["rank"], each["steps"]) for each in ask("ranks", *nodes)["ranks"]]

    def node(number, size, steps, name):
        stated = f"rank={number} world_size={size}"
        meet = f"touch:{name}{number} " + " ".join(f"wait:{name}{other}" for other in range(size))
        return f"(stepscope run -q -o node{number} job {stated} {meet} {steps}) & "

    Path("digests").mkdir()
    shell("".join(node(number, 2, 9, "old") for number in range(2)) + "wait")
    for number in range(2):
        stepscope("digest", f"node{number}", "-o", f"digests/{number}")
    assert digests("digests") == digests("digests", "node1") == [(0, 9), (1, 9)]
    shell("".join(node(number, 2, 5, "new") for number in range(2)) + "wait")
    stepscope("digest", "node0", "-o", "digests/0", "--force")
    assert digests("digests") == [(0, 5)]
    assert digests("digests", "node1") == TWO
    for _ in range(2):
        stepscope("digest", "node0", "-o", "node0/own.digest", "--force")
    assert digests("node0/own.digest") == [(0, 5)]


def test_a_kill_for_memory_belongs_to_its_own_run_and_attempt():
    """The line stands in for the kernel's counter, which a test cannot raise without starving the machine."""

    def is_blamed(noticed):
        for file in set(Path("capture").glob(".stepscope-run-*")) - marked:
            file.write_text(f"oom_kill {noticed}\n{file.read_text()}")
            marked.add(file)
        (process,) = (each for each in ask("info", "capture")["processes"] if each["role"] == "rank")
        return "oom_killed" in process["properties"]

    marked = set()
    shell("run job 9 kill")
    assert is_blamed(time.time_ns() + 10**12)
    shell("run job 5 kill")
    assert not is_blamed(0)
    shell(f"""run job 'sh:{worker(0, 1, 0, "9 kill")}; date +%s%N > killed; {worker(0, 1, 1, "5 kill")}'""")
    assert not is_blamed(Path("killed").read_text().strip())


@NEEDS_NAMESPACES
def test_a_job_in_a_container_is_not_taken_for_dead():
    with meanwhile(f"{CONTAINER} run job 5 touch:ready wait:go kill"):
        assert [flaw["message"] for flaw in ask("steps", "capture")["flaws"]] == ["the run is still going"]
        assert "asked 1 rank" in stepscope("detail", "capture").stdout
    assert "cut short" in stepscope("steps", "capture").stdout


@NEEDS_NAMESPACES
def test_a_silent_job_on_another_host_gives_signs_of_life():
    with meanwhile("on elsewhere run job 5 touch:ready wait:go kill"):
        (tail,) = Path("capture").glob("*/tail")
        deadline = time.monotonic() + 60
        while not (age := int.from_bytes(tail.read_bytes()[24:32], "little")):
            assert time.monotonic() < deadline
            time.sleep(0.2)
        assert age >= 10 and [flaw["message"] for flaw in ask("steps", "capture")["flaws"]] == [
            "the run is still going"
        ]


def test_the_latest_capture_is_the_latest_however_it_was_made():
    shell("stepscope run -q job 9")
    api.start("by-hand")
    api.step()
    api.stop()
    assert steps_by_rank() == [(0, 1)]
    shell("STEPSCOPE_OUTPUT=from-c job 2")
    assert steps_by_rank() == [(0, 2)]
    shell("stepscope run -q job 9; stepscope run -q -o stepscope-captures/latest job 5")
    assert steps_by_rank() == [(0, 5)]
    Path("file").touch()
    shell("stepscope run -o file/capture true")
    assert "no capture was made" in stepscope("summary", status=1).stderr


@pytest.mark.parametrize("make", [lambda path: path.write_text("mine"), Path.mkdir])
def test_a_file_of_the_users_called_latest_stays(make):
    latest = Path("stepscope-captures/latest")
    latest.parent.mkdir()
    make(latest)
    before = os.lstat(latest)
    shell("stepscope run -q job 5")
    assert os.lstat(latest) == before and steps_by_rank() == [(0, 5)]


@pytest.mark.parametrize(
    ("line", "is_complete"),
    [
        ("job 'sh:job fail' 5", True),
        ("job 'sh:job kill' 5", True),
        ("job 'sh:job 2 fail; job 2 kill' 5", True),
        ("job 5 'sh:job fail'", True),
        ("sh -c 'job fail; job 5'", True),
        ("job 'sh:job fail; job 5; job fail'", True),
        ("job 'sh:job 5' fail", False),
        ("sh -c 'job 5; job fail'", False),
    ],
)
def test_only_a_failure_that_ends_the_job_cuts_it_short(line, is_complete):
    shell(f"run {line}")
    answer = ask("steps", "capture")
    assert ([each["steps"] for each in answer["ranks"]], answer["complete"]) == ([5], is_complete)


def test_a_rank_that_is_forked_inside_an_except_block_has_not_failed():
    name = script("""
        import multiprocessing, torch

        def train():
            model = torch.nn.Linear(4, 1)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            for batch in torch.utils.data.DataLoader(torch.ones(10, 4), batch_size=2, num_workers=1):
                model(batch).sum().backward()
                optimizer.step()

        try:
            raise MemoryError("out of memory with the larger batch")
        except MemoryError:
            child = multiprocessing.get_context("fork").Process(target=train)
            child.start()
            child.join()
    """)
    stepscope("run", "-q", "-o", "capture", name)
    answer = ask("summary", "capture")
    assert answer["complete"] and steps_by_rank("capture") == [(0, 5)]
    assert "oom" not in [finding["kind"] for finding in answer["findings"]]
