"""Packs the results into one archive, and takes an archive into the fixtures."""

import gzip
import io
import json
import lzma
import os
import re
import tarfile
import tempfile
import zlib
from pathlib import Path
from typing import Any

FIXTURES = Path(__file__).parent / "fixtures"
MOST_BYTES = 15 << 20
_MOST_LOG_BYTES = 256 << 10
_BYTES_PER_ENTRY = 200  # a header, compressed


class ArchiveError(Exception):
    pass


def label_of(machine: dict[str, Any]) -> str:
    """Such as gpu-1x-nvidia-h100-torch-2.11.0. Only real hardware begins with "gpu"."""
    devices = machine["devices"]
    hardware = f"{len(devices)}x {devices[0]['name']}" if machine["kind"] == "gpu" else ""
    return re.sub(r"[^a-z0-9.]+", "-", f"{machine['kind']} {hardware} torch {machine['torch'].split('+')[0]}".lower())


def _contents(folder: Path) -> dict[str, bytes]:
    files = {}
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        data = path.read_bytes()
        if path.suffix == ".log" and len(data) > _MOST_LOG_BYTES:
            data = data[: _MOST_LOG_BYTES // 2] + b"\n[...]\n" + data[-_MOST_LOG_BYTES // 2 :]
        files[str(path.relative_to(folder))] = data
    return files


def _tar(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def _largest_piece(files: dict[str, bytes]) -> str:
    """A capture goes whole, since a part of one would be judged as if stepscope had lost the rest."""
    sizes: dict[str, int] = {}
    for name, data in files.items():
        piece = "".join(name.partition("/capture/")[:2])
        sizes[piece] = sizes.get(piece, 0) + len(zlib.compress(data, 1)) + _BYTES_PER_ENTRY
    return max(sizes, key=sizes.__getitem__)


def pack(results: Path, path: Path, most_bytes: int = MOST_BYTES) -> list[str]:
    """Replaces the archive in one step. Returns what had to be left out, which left-out.txt lists too."""
    files, left_out = _contents(results), []
    listing: dict[str, bytes] = {}
    while len(packed := gzip.compress(_tar(files | listing), 4)) > most_bytes:
        left_out.append(piece := _largest_piece(files))
        files = {name: data for name, data in files.items() if not name.startswith(piece)}
        listing = {"left-out.txt": "\n".join(left_out).encode()}
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    unfinished.write_bytes(packed)
    unfinished.replace(path)
    return left_out


def unpack(path: Path, folder: Path) -> None:
    try:
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    except (OSError, EOFError, tarfile.TarError, zlib.error, lzma.LZMAError) as error:
        raise ArchiveError(f"cannot unpack {path}: {str(error).splitlines()[0].rstrip(':')}") from None


def store(path: Path, names: list[str], fixtures: Path = FIXTURES) -> dict[Path, str]:
    """Makes a fixture of each check that has a capture, or of those named. Returns each one's status on its machine."""
    stored = {}
    with tempfile.TemporaryDirectory() as scratch:
        unpack(path, Path(scratch))
        judged = (truth.parent for truth in Path(scratch).glob("*/*/truth-0.json"))
        folders = {run.parent.name: run.parent for run in judged if (run / "capture").is_dir()}
        if not folders or set(names) - set(folders):
            raise ArchiveError(f"{path} has no capture of {', '.join(set(names) - set(folders)) or 'any check'}")
        for name in names or sorted(folders):
            result = json.loads((folders[name] / "result.json").read_text())
            fixture = fixtures / label_of(result["machine"]) / f"{name}.tar.xz"
            fixture.parent.mkdir(parents=True, exist_ok=True)
            files = {file: data for file, data in _contents(folders[name]).items() if not file.endswith(".log")}
            fixture.write_bytes(lzma.compress(_tar(files)))
            stored[fixture] = result["status"]
    return stored
