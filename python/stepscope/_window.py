"""What a drop-in profiles: a named stretch of this process's one recording, which it starts only if nobody else has."""

import itertools
import os
from pathlib import Path
from typing import Any

from stepscope import _command, _native, _recording

_numbers = itertools.count(1)
_held: list["Window"] = []
_own_recording: str | None = None  # the process's folder, when a window began the recording


def _set_operator_detail() -> None:
    """Windows need every operator, and some its inputs, whatever the recording's own level."""
    live = [window for window in _held if window.is_live]
    if _recording.level() in ("full", None):
        return
    if not any(window.shapes for window in live):
        _native.set_adapter_mode("operators" if live or _recording.level() == "ops" else "ranges")
    elif _native.set_adapter_mode("arguments"):
        _native.set_property("shapes", "sampled")


class Window:
    """Making one starts the recorder, so that its set-up is over by `open`. `close` must follow either way."""

    def __init__(self, folder: Path, *, shapes: bool) -> None:
        global _own_recording
        import torch  # noqa: F401  (under `stepscope run`, this import is what starts the recording)

        self.name = f"{os.getpid()}-{next(_numbers)}"
        self.shapes = shapes
        self.is_open = False
        self.began_recording = not _recording.is_recording()
        if self.began_recording:
            _recording.start_aside(folder, "full" if shapes else "ops")
            _own_recording = _native.folder()
        if not (process := _native.folder()):
            raise RuntimeError("the recorder has stopped")
        self.process = process
        self._path = os.path.abspath(process)  # the program may change its folder before it asks
        _held.append(self)
        _set_operator_detail()

    @property
    def is_live(self) -> bool:
        """False once its recording has stopped, and in a forked child."""
        return self.process == _native.folder()

    @property
    def capture(self) -> Path:
        return Path(self._path).parent

    def open(self) -> None:
        self.is_open = True
        if self.is_live:
            _native.note("window", self.name)

    def close(self) -> None:
        _held.remove(self)
        if self.is_live:
            if self.is_open:
                _native.note("window", self.name)
            _set_operator_detail()
            if self.process == _own_recording and not any(window.is_live for window in _held):
                _recording.stop()
        self.is_open = False

    def ask(self, command: str, **options: object) -> dict[str, Any]:
        return _command.ask(command, self._path, window=self.name, **options)

    def tell(self, command: str, **options: object) -> str:
        """A command's text about the whole of this process's recording so far."""
        return _command.run(command, self._path, **options)

    def export(self, path: _command.AnyPath, format_name: str, **options: object) -> None:
        output = os.path.abspath(path)
        _command.run("export", self._path, window=self.name, format=format_name, output=output, **options)

    def devices(self) -> list[str]:
        """Those that held memory."""
        try:
            return [each["device"] for each in self.ask("memory")["devices"] if each["peak_bytes"]]
        except _command.CommandError:
            return []

    def ran_out(self) -> bool:
        """Whether an allocation failed."""
        return any(each["oom"] for each in self.ask("memory")["devices"])

    def has_kernels(self) -> bool:
        return any(row["device_us"] is not None for row in self.ask("ops")["ops"])
