"""`stepscope prune`, and the ways to give a size cap."""

import os
import shutil
import time
from pathlib import Path

import pytest
from small_jobs import CONTAINER, NEEDS_NAMESPACES, commands, meanwhile, shell  # noqa: F401

import stepscope
from helpers import ask
from helpers import stepscope as command

FOLDER = Path("stepscope-captures")


@pytest.fixture
def captures():
    """Seven, named after their age in days."""
    for days in range(7):
        stepscope.start(FOLDER / str(days))
        for path in stepscope.stop().rglob("*"):
            os.utime(path, (0, time.time() - days * 86400 - 60))


def left():
    return " ".join(sorted(path.name for path in FOLDER.iterdir()))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "0 1 2 3 4"),
        (["--keep", 2], "0 1"),
        (["--older-than", 6], "0 1 2 3 4 5"),
        (["--max-size", "1G"], "0 1 2 3 4 5 6"),
        (["--max-size", 1], ""),
        (["--keep", 0, "--dry-run"], "0 1 2 3 4 5 6"),
    ],
)
def test_limits(captures, options, expected):
    command("prune", *options)
    assert left() == expected


def test_a_latest_capture_that_was_pruned_is_said_to_be_gone():
    stepscope.start()
    stepscope.stop()
    command("prune", "--keep", 0)
    assert "has been removed" in command("summary", status=1).stderr


def test_only_finished_captures_are_removed(captures):
    (FOLDER / "1" / "notes.txt").write_text("mine")
    (FOLDER / "data" / "train").mkdir(parents=True)
    shutil.move(FOLDER / "2", "elsewhere")
    (FOLDER / "link").symlink_to("../elsewhere")
    stepscope.start(FOLDER / "running")
    try:
        assert "still being recorded" in command("prune", FOLDER, "--keep", 0).stdout
    finally:
        stepscope.stop()
    assert left() == "1 data link running" and ask("info", "elsewhere")["complete"]


@pytest.mark.parametrize(
    "name",
    [".notes", "PROCESS/notes.txt", "PROCESS/.notes", "PROCESS/old.segment", "PROCESS/watch/plot.png", "empty/"],
)
def test_a_capture_with_a_file_of_the_users_stays_whole(name):
    shell("run job 5; mkdir captures; mv capture captures")
    (process,) = Path("captures/capture").iterdir()
    mine = Path("captures/capture", name.replace("PROCESS", process.name))
    mine.parent.mkdir(exist_ok=True)
    mine.mkdir() if name.endswith("/") else mine.write_text("mine")
    before = sorted(Path("captures").rglob("*"))
    command("prune", "captures", "--keep", 0)
    assert sorted(Path("captures").rglob("*")) == before
    mine.rmdir() if name.endswith("/") else mine.unlink()
    command("prune", "captures", "--keep", 0)
    assert not list(Path("captures").iterdir())


def test_what_recording_and_the_tracers_leave_is_removed():
    shell("run job 5 'sh:job' kill; mkdir captures; mv capture captures")
    process = next(Path("captures/capture").glob("*/.workers")).parent
    profile = "device-trace/host_7_20260101000000000_ascend_pt"
    for name in [
        *("request", "dropped-segments", "watch/1-0.bin", "device-trace.json", "../.oom-kill"),
        *(f"{profile}/{name}" for name in ("profiler_info_0.json", "FRAMEWORK/torch.op_range", "PROF_1/host/data/a")),
        f"{profile}/ASCEND_PROFILER_OUTPUT/kernel_details.csv",
        f"{profile}/ASCEND_PROFILER_OUTPUT/notes.txt",
    ]:
        (process / name).parent.mkdir(parents=True, exist_ok=True)
        (process / name).touch()
    assert "removed 0 of 0" in command("prune", "captures", "--keep", 0).stdout
    (process / name).unlink()
    command("prune", "captures", "--keep", 0)
    assert not list(Path("captures").iterdir())


def prune_after_a_quiet_day(*options):
    for path in Path("capture").rglob("*"):
        os.utime(path, (0, time.time() - 86400))
    return command("prune", ".", "--keep", 0, *options).stdout


WAIT = "touch ready; until test -e go; do sleep 0.01; done"


@pytest.mark.parametrize(
    "line",
    [
        f"run sh -c 'job 5 kill; {WAIT}'",
        f"run job 5; run sh -c '{WAIT}'",
        pytest.param(f"{CONTAINER} run job 5 touch:ready wait:go", marks=NEEDS_NAMESPACES),
        pytest.param(f"STEPSCOPE_OUTPUT=capture {CONTAINER} job 5 touch:ready wait:go", marks=NEEDS_NAMESPACES),
        pytest.param("STEPSCOPE_OUTPUT=capture on node7 job 5 touch:ready wait:go", marks=NEEDS_NAMESPACES),
        pytest.param(f"on node7 run sh -c 'job 5 kill; {WAIT}'", marks=NEEDS_NAMESPACES),
    ],
)
def test_a_live_capture_stays_however_quiet(line):
    with meanwhile(line):
        assert "kept ./capture" in prune_after_a_quiet_day()
    assert "removed 1 of 1" in prune_after_a_quiet_day() and not Path("capture").exists()


@NEEDS_NAMESPACES
def test_a_record_left_open_on_another_host_goes_only_when_asked():
    shell("STEPSCOPE_OUTPUT=capture on node7 job 5 kill")
    assert "kept ./capture" in command("prune", ".", "--keep", 0, "--unclosed").stdout
    assert "add --unclosed" in prune_after_a_quiet_day()
    assert "removed 1 of 1" in prune_after_a_quiet_day("--unclosed")


def test_the_cap_deletes_no_file_of_the_users():
    Path("note").write_text("cd capture/$STEPSCOPE_PARENT && touch notes.txt 0.old.segment")
    # The children alone pass the cap. The parent lives until it has noticed.
    Path("children").write_text(
        'for n in $(seq 12); do job "sh:sh note" 5000; done\n'
        "while [ $(ls capture/*/steps | wc -l) = 13 ]; do sleep 0.05; done"
    )
    shell("STEPSCOPE_MAX_SIZE=1M run job 5 'sh:sh children'")
    steps, notes, segments = (len(list(Path("capture").glob(f"*/{name}"))) for name in ("steps", "*.txt", "*.old.*"))
    assert steps < notes == segments == 12


def test_wrong_sizes_are_refused():
    assert "at least 1M" in command("run", "--max-size", "10K", "true", status=2).stderr
    assert "'lots'" in command("prune", "--max-size", "lots", status=2).stderr
    with pytest.raises(ValueError, match="at least 1M"):
        stepscope.start("capture", max_size=0)


def test_the_cap_reaches_the_recorder(monkeypatch):
    assert command("run", "-q", "--max-size", "64M", "printenv", "STEPSCOPE_MAX_SIZE").stdout == "64M\n"
    monkeypatch.setenv("STEPSCOPE_MAX_SIZE", "64M")
    for folder, size, expected in [("a", None, 64 << 20), ("b", "2G", 2 << 30), ("c", 5_000_000, 5_000_000)]:
        stepscope.start(folder, max_size=size)
        assert ask("info", stepscope.stop())["processes"][0]["properties"]["max_size"] == str(expected)
