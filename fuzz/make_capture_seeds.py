"""Writes the seeds of fuzz_capture.c from real recordings: python fuzz/make_capture_seeds.py

Packed blocks are stored plain, so that mutations reach the events. Paths and the host's name are left out.
"""

import ctypes
import ctypes.util
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

import stepscope

DEFINITIONS_FILE, STEPS_FILE, TAIL_FILE, SEGMENT_FILE = range(4)
PROPERTY, NAME, NOTE, DIGEST, KEYFRAME, BATCH = 1, 2, 19, 20, 32, 34
HEADER_SIZE, CHUNK_END = 16, 64 + 32 * 1024
KEPT_PROPERTIES = {b"origin", b"level", b"operators", b"memory", b"stacks"}
zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def counted(data: bytes) -> bytes:
    return varint(len(data)) + data


def read_varint(stream: io.BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte & 127 | read_varint(stream) << 7


def records(path: Path) -> Iterator[tuple[int, bytes]]:
    stream = io.BytesIO(path.read_bytes()[HEADER_SIZE:])
    while any(head := stream.read(3)):
        yield head[2], stream.read(read_varint(stream))
        stream.read(4)


def unpacked(payload: bytes) -> bytes:
    """A number and packed blocks, with the blocks stored as they are."""
    stream = io.BytesIO(payload)
    out = varint(read_varint(stream))
    while stream.tell() < len(payload):
        length = read_varint(stream)
        stored = stream.read(read_varint(stream))
        plain = ctypes.create_string_buffer(stored, max(length, len(stored)))
        if len(stored) != length:
            zstd.ZSTD_decompress(plain, ctypes.c_size_t(length), stored, ctypes.c_size_t(len(stored)))
        out += varint(length) + counted(plain.raw[:length])
    return out


def entries(process: Path) -> Iterator[tuple[int, int, bytes]]:
    for kind, payload in records(process / "definitions"):
        stream = io.BytesIO(payload)
        if kind == NAME and b"/" in payload:
            yield DEFINITIONS_FILE, kind, varint(read_varint(stream)) + counted(payload.rpartition(b"/")[2])
        elif kind != PROPERTY or stream.read(read_varint(stream)) in KEPT_PROPERTIES:
            yield DEFINITIONS_FILE, kind, payload
    yield from ((STEPS_FILE, kind, payload) for kind, payload in records(process / "steps") if kind != NOTE)
    for kind, payload in records(process / "000001.segment"):
        if kind in (KEYFRAME, BATCH):
            yield SEGMENT_FILE, kind, unpacked(payload)


def write_seed(name: str, parts: list[tuple[int, int, bytes]]) -> None:
    path = Path(__file__).parent / "seeds" / "capture" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(bytes([file, kind]) + counted(payload) for file, kind, payload in parts))


def digest() -> bytes:
    """Three updates, each of 40 ns."""
    mean = bytes([128, 1, 80, 0, 20, 20, 40, 0, 0, 0])
    return varint(0) + varint(1) + counted(mean) + varint(3) + counted(bytes(3))


def train() -> None:
    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(2):
        model(torch.ones(1, 2)).sum().backward()
        optimizer.step()


def main() -> None:
    train()  # for its imports
    with tempfile.TemporaryDirectory() as folder:
        (process,) = stepscope.start(folder, level="full").iterdir()
        train()
        tail = (process / "tail").read_bytes()[HEADER_SIZE:CHUNK_END]
        write_seed("unclosed", [*entries(process), (TAIL_FILE, 0, tail)])
        stepscope.stop()
        whole = list(entries(process))
    write_seed("closed", whole)
    write_seed("thinned", [(STEPS_FILE, DIGEST, digest()), *whole])
    with tempfile.TemporaryDirectory() as folder:
        (process,) = stepscope.start(folder, level="light").iterdir()
        train()
        stepscope.stop()
        write_seed("light", list(entries(process)))


if __name__ == "__main__":
    main()
