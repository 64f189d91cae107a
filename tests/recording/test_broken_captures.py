"""A capture that was cut short or damaged is read as far as it is intact, and says so."""

import os
import random
import shutil
import signal
import struct
from pathlib import Path

import pytest
from recording_support import leaky_script, line_of

from forked import record_script
from helpers import ask, stepscope

COMMANDS = ["summary", "steps", "ops", "memory", "leaks"]
STEPS = 400


def leaks_of(capture):
    return [(leak["line"], leak["bytes_per_step"]) for leak in ask("leaks", capture)["leaks"]]


def updates_in(capture):
    return sum(row["count"] for row in ask("ops", capture)["ops"] if row["name"].startswith("Optimizer.step"))


@pytest.mark.parametrize(
    ("ending", "status"),
    [("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL), ("raise ValueError('no')", 1)],
)
def test_a_run_that_is_cut_short(ending, status):
    name = leaky_script(ending, depth=30)
    assert "cut short" in stepscope("run", "-o", "capture", name, status=status).stderr
    for command in COMMANDS:
        assert ask(command, "capture")["complete"] is False
        assert "cut short" in stepscope(command, "capture").stdout
    assert "cut short" in stepscope("export", "capture", "--format", "chrome", "-o", "trace.json").stderr
    assert ask("steps", "capture")["ranks"][0]["steps"] == updates_in("capture") == 40
    assert leaks_of("capture") == [(line_of(name, "the leak"), 12288)]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        name = leaky_script(steps=STEPS, depth=16)
        # A segment takes a whole batch. The cap drops nothing, but keeps batches small on a busy machine.
        record_script("capture", name, max_size="16M", env={"STEPSCOPE_SEGMENT_SIZE": "64K"})
    return folder / "capture"


@pytest.fixture
def process(whole):
    """The one process's folder, in a copy of the capture."""
    (folder,) = Path(shutil.copytree(whole, "capture")).iterdir()
    assert len(list(folder.glob("*.segment"))) >= 4
    return folder


def test_a_whole_capture_has_every_event(whole):
    assert all(ask(command, whole)["complete"] for command in COMMANDS)
    assert updates_in(whole) == STEPS


@pytest.mark.parametrize("number", [1, 2])
def test_a_deleted_segment_is_a_gap_and_changes_no_verdict(whole, process, number):
    (process / f"{number:06}.segment").unlink()
    assert leaks_of("capture") == leaks_of(whole) != []
    assert "gap" in stepscope("leaks", "capture").stdout and ask("leaks", "capture")["complete"] is False
    assert 0 < updates_in("capture") < STEPS
    assert ask("steps", "capture")["ranks"][0]["steps"] == STEPS
    assert ask("memory", "capture")["devices"][0]["peak_bytes"] == ask("memory", whole)["devices"][0]["peak_bytes"]


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x55
    path.write_bytes(data)


def test_a_flipped_byte_loses_at_most_its_segment(process):
    segment = process / "000002.segment"
    flip(segment, segment.stat().st_size // 2)
    damaged = updates_in("capture")
    assert ask("ops", "capture")["complete"] is False
    segment.unlink()
    assert updates_in("capture") <= damaged < STEPS


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: flip(path, 3000), lambda path: os.truncate(path, 5000)])
def test_segments_stand_in_for_damaged_definitions(whole, process, harm):
    harm(process / "definitions")
    assert ask("ops", "capture")["ops"] == ask("ops", whole)["ops"]
    assert leaks_of("capture") == leaks_of(whole)


def test_random_damage_never_crashes_a_command(process):
    chance = random.Random(7)
    files = sorted(process.iterdir())
    for _ in range(12):
        path = chance.choice([path for path in files if path.stat().st_size])
        offset = chance.randrange(path.stat().st_size)
        flip(path, offset) if chance.random() < 0.7 else os.truncate(path, offset)
        for command in COMMANDS:
            done = stepscope(command, "capture", status=None)
            assert done.returncode == 0 or (done.returncode == 1 and done.stderr.count("\n") == 1)


def test_what_cannot_be_read_gets_one_line(process):
    Path("empty").touch()
    Path("hollow").mkdir()
    Path("unknown").write_bytes(bytes(range(256)))
    for path in process.iterdir():
        with path.open("r+b") as file:
            file.write(b"STEPSCOP" + struct.pack("<II", 99, ~99 & 0xFFFFFFFF))
    causes = {
        "absent": "No such file",
        "empty": "empty",
        "hollow": "no capture",
        "unknown": "not a capture",
        "capture": "too new",
        process / "steps": "too new",
    }
    for path, cause in causes.items():
        for command in COMMANDS:
            done = stepscope(command, path, status=1)
            assert cause in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
