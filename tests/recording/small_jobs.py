"""Shell lines that run small_job.py as `job`."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import stepscope
from helpers import ask

SCRIPT = Path(__file__).with_name("small_job.py")
CONTAINER = "unshare --map-root-user --pid --fork --mount-proc"
NEEDS_NAMESPACES = pytest.mark.skipif(
    subprocess.run(f"{CONTAINER} --uts true", shell=True, capture_output=True, check=False).returncode != 0,
    reason="this user cannot make namespaces",
)


@pytest.fixture(autouse=True)
def commands(tmp_path_factory, monkeypatch):
    """`job`, `run` for `stepscope run -q -o capture`, and `on HOST COMMAND`."""
    folder = tmp_path_factory.mktemp("bin")
    lines = {
        "job": f'exec {shlex.join([sys.executable, "-SE", str(SCRIPT)])} "$@"',
        "run": 'exec stepscope run -q -o capture -- "$@"',
        "on": """exec unshare --map-root-user --uts sh -c 'hostname "$0" && exec "$@"' "$@\"""",
    }
    for name, line in lines.items():
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("LIBSTEPSCOPE", stepscope.get_library())


def shell(line):
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=120, check=False)


@contextlib.contextmanager
def meanwhile(line):
    """The block begins when the line has made the file `ready`. It then makes `go`, and waits for the line's end."""
    with subprocess.Popen(["bash", "-c", line], start_new_session=True) as process:
        try:
            while not Path("ready").exists():
                assert process.poll() is None
                time.sleep(0.01)
            yield
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
        Path("go").touch()


def steps_by_rank(*paths):
    """Of every process that counts as a rank, so that two of one rank would show."""
    processes = ask("info", *paths)["processes"]
    return [(each["rank"], each["steps"]) for each in processes if each["role"] == "rank"]
