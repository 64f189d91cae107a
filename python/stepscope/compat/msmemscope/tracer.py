"""msmemscope's Python trace: a row for each `RecordFunction`, and between `start()` and `stop()` for every call."""

import contextlib
import csv
import os
import sqlite3
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from stepscope._messages import say_once, warn

_COLUMNS = {
    "FuncInfo": "TEXT",
    "StartTime(ns)": "TEXT",
    "EndTime(ns)": "TEXT",
    "Thread Id": "INTEGER",
    "Process Id": "INTEGER",
}
_PACKAGE = str(Path(__file__).parents[2]) + os.sep


class _Rows:
    """Rows are kept in a temporary file, because they are saved beside a dump that is written last."""

    def __init__(self, folder: Path) -> None:
        self.file = tempfile.TemporaryFile("w+", dir=folder, newline="", encoding="utf-8", errors="backslashreplace")  # noqa: SIM115
        self._writer = csv.writer(self.file)
        self._lock = threading.RLock()
        self._pid = os.getpid()
        self.count = 0

    def add(self, name: str, begin: int | None) -> None:
        if os.getpid() != self._pid:
            return
        row = (name.replace("\0", "\\x00"), begin or "N/A", time.time_ns(), threading.get_native_id(), self._pid)
        with self._lock:
            try:
                self._writer.writerow(row)
                self.count += 1
            except (OSError, ValueError) as error:
                say_once(f"the Python trace is missing rows: {error}")

    def save_beside(self, dump: Path) -> None:
        if not self.count:
            return
        self.file.seek(0)
        rows = csv.reader(self.file)
        if dump.suffix == ".db":
            columns = ", ".join(f'"{name}" {kind}' for name, kind in _COLUMNS.items())
            with contextlib.closing(sqlite3.connect(dump)) as database, database:
                database.execute(f"CREATE TABLE python_trace_{self._pid} ({columns})")
                database.executemany(f"INSERT INTO python_trace_{self._pid} VALUES (?, ?, ?, ?, ?)", rows)
            return
        path = dump.with_name(dump.name.replace("memscope_dump", "python_trace"))
        with tempfile.TemporaryDirectory(dir=dump.parent, prefix=".") as scratch:
            with open(Path(scratch, path.name), "w", newline="", encoding="utf-8") as out:
                writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_MINIMAL)
                writer.writerow(_COLUMNS)
                writer.writerows([_as_text(name), *rest] for name, *rest in rows)
            os.replace(out.name, path)


def _as_text(cell: str) -> str:
    """So that a spreadsheet does not run it."""
    return "'" + cell if cell.lstrip(" \t\r\n'").startswith(("=", "+", "-", "@")) else cell


class _Open(threading.local):
    def __init__(self) -> None:
        self.calls: list[int] = []
        self.records: list[int] = []


_open = _Open()
_rows: _Rows | None = None
_tracing = False


def _on_call(frame: FrameType, event: str, function: Any) -> None:
    code = frame.f_code
    if not _tracing or not _rows:
        sys.setprofile(None)
    elif code.co_filename.startswith(_PACKAGE):
        return
    elif event in ("call", "c_call"):
        _open.calls.append(time.time_ns())
    else:
        name = f"{code.co_filename}({code.co_firstlineno}): {code.co_name}" if event == "return" else repr(function)
        _rows.add(name, _open.calls.pop() if _open.calls else None)


def start() -> None:
    """Traces this thread, and those that start later. Each call then costs microseconds."""
    global _tracing
    if not _rows:
        warn("tracer.start() is not honoured outside msmemscope.start() and stop()")
    elif sys.getprofile() not in (None, _on_call):
        warn("tracer.start() is not honoured: another profiler is tracing Python calls")
    elif not _tracing:
        _tracing = True
        _open.calls.clear()
        threading.setprofile(_on_call)
        sys.setprofile(_on_call)


def stop() -> None:
    global _tracing
    if _tracing:
        _tracing = False
        threading.setprofile(None)


class RecordFunction(contextlib.ContextDecorator):
    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        _open.records.append(time.time_ns())

    def __exit__(self, *error: object) -> None:
        begin = _open.records.pop() if _open.records else None
        if _rows:
            _rows.add(self._name, begin)


def _collect(folder: Path, *, every_call: bool) -> None:
    global _rows
    _rows = _Rows(folder)
    if every_call:
        start()


@contextlib.contextmanager
def _finish() -> Iterator[_Rows | None]:
    global _rows
    stop()
    rows, _rows = _rows, None
    with rows.file if rows else contextlib.nullcontext():
        yield rows
