"""Asking the native `stepscope` program, which holds every analysis."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from stepscope import _paths

if TYPE_CHECKING:
    import sqlite3

AnyPath = str | os.PathLike[str]


class CommandError(RuntimeError):
    """The program's own words on why it has no answer."""


def _flags(options: dict[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, slice):
            yield f"{flag}={value.start or 0}:{'' if value.stop is None else value.stop}"
        elif isinstance(value, (list, tuple)):
            yield f"{flag}={','.join(value)}"
        elif value is not None and value is not False:
            yield f"{flag}={value}"


def run(command: str, path: AnyPath, /, **options: object) -> str:
    """What the command prints. A keyword is a flag: `no_fold=True` is --no-fold, and None or False leaves it out."""
    import subprocess

    arguments = [_paths.command(), command, os.path.abspath(path), *_flags(options)]
    done = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        reason = done.stderr.decode(errors="backslashreplace").strip().removeprefix("stepscope: ")
        raise CommandError(reason or f"stepscope {command} ended with status {done.returncode}")
    return done.stdout.decode(errors="backslashreplace")


def ask(command: str, path: AnyPath, /, **options: object) -> dict[str, Any]:
    import json

    answer: dict[str, Any] = json.loads(run(command, path, json=True, **options))
    return answer


@contextlib.contextmanager
def tables(path: AnyPath, /, **options: object) -> Iterator["sqlite3.Connection"]:
    """The tables of docs/reference/export.md, in a database that lasts as long as the block."""
    import sqlite3
    import tempfile

    with tempfile.TemporaryDirectory(prefix="stepscope-") as folder:
        file = os.path.join(folder, "tables.db")
        run("export", path, format="sqlite", output=file, **options)
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.row_factory = sqlite3.Row
            yield database
