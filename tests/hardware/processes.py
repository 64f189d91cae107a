"""Runs a command under a time limit, and leaves none of its processes behind."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
import uuid
from pathlib import Path

_MARK = "STEPSCOPE_CHECK_COMMAND"
_SECONDS_TO_DIE = 2


class Failure(Exception):
    """Says in one line how a command went wrong."""


class Hang(Failure):
    pass


def _signal_marked(mark: str, number: int) -> None:
    """A process group would miss torchrun's ranks, and one that lives on keeps the GPU's memory."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"{_MARK}={mark}".encode() in (process / "environ").read_bytes():
                os.kill(int(process.name), number)


def run(command: list[str | Path], log: Path, environment: dict[str, str], deadline: float, status: int = 0) -> None:
    """Runs it in the log's folder. `deadline` is a reading of time.monotonic()."""
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise Hang("not run, because the part's time was up")
    mark = uuid.uuid4().hex
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a") as output:
        print("$", shlex.join(map(str, command)), file=output, flush=True)
        try:
            process = subprocess.Popen(
                command,
                cwd=log.parent,
                env={**environment, _MARK: mark},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        _signal_marked(mark, signal.SIGABRT)  # Python's fault handler puts each thread's stack in the log
        time.sleep(_SECONDS_TO_DIE)
        raise Hang(f"stopped after {seconds:.0f} s") from None
    finally:
        _signal_marked(mark, signal.SIGKILL)
        process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # a process inside the driver may never end
            process.wait(_SECONDS_TO_DIE)
    if process.returncode < 0:
        raise Failure(f"killed by signal {-process.returncode} ({signal.strsignal(-process.returncode)})")
    if process.returncode != status:
        raise Failure(f"exit status {process.returncode}")
