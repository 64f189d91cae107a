"""`stepscope prune`, and the ways to give a size cap."""

import os
import shutil
import time
from pathlib import Path

import pytest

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
