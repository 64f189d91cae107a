"""Records with very many processes, threads, sites or open ranges, for the tests and the benchmark of scale."""

import itertools
import json
import os
import shutil
import subprocess
import zlib
from pathlib import Path

from forked import record_script

EPOCHS = """
import sys, torch
torch.set_num_threads(1)

class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return torch.full((4,), float(index))

model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
for _ in range(int(sys.argv[1])):
    for batch in torch.utils.data.DataLoader(Samples(), batch_size=2, num_workers=2):
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
"""

THREADS = """
import sys, threading, torch
torch.set_num_threads(1)
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

def step():
    model(torch.ones(2, 4)).sum().backward()
    optimizer.step()

for _ in range(int(sys.argv[1])):
    thread = threading.Thread(target=step)
    thread.start()
    thread.join()
"""

SITES = """
import sys, torch
kept = []
# In pieces, because CPython reads a code object from its start to find a line.
piece = compile("kept.append(torch.empty(1024))\\n" * 100, "generated.py", "exec")
pieces = [piece.replace(co_firstlineno=first) for first in range(1, int(sys.argv[1]), 100)]
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(10):
    for piece in pieces:
        exec(piece)
    model(torch.ones(2, 4)).sum().backward()
    optimizer.step()
"""

EXPORT_FORMATS = [
    "chrome", "perfetto", "csv", "sqlite", "memscope-csv", "memscope-db", "memory-timeline", "snapshot", "folded",
]  # fmt: skip


# CAPTURE stands for the record.
COMMANDS = [
    "summary", "steps", "info", "memory", "waste", "leaks", "ranks", "check", "top", "diff CAPTURE",
    *(f"ops --by {by}" for by in ("name", "module", "line", "stack", "shape")),
    "digest -f -o out.digest", "report -o out.html", "report --redact -o out.html",
    *(f"export -f {name} -o out.{name}" for name in EXPORT_FORMATS),
    "export -f csv --table blocks --redact -o out.csv",
]  # fmt: skip


def limited(command, capture):
    """The command line for one of COMMANDS, with 1 GiB of address space and 256 descriptors."""
    words = [str(capture) if word == "CAPTURE" else word for word in command.split()]
    return ["sh", "-c", 'ulimit -v 1048576 && ulimit -n 256 && exec stepscope "$@"', "sh", *words, str(capture)]


def record(folder, program, count, level="ops"):
    """Records one of the programs above, with `count` epochs, threads or sites."""
    script = Path(f"{folder}.py")
    script.write_text(program)
    record_script(folder, script, count, level=level)
    return Path(folder)


def processes_of(capture, role):
    """The properties of each process that has the role."""
    answer = subprocess.run(["stepscope", "info", capture, "--json"], capture_output=True, check=True).stdout
    return [each["properties"] for each in json.loads(answer)["processes"] if each["role"] == role]


def _property_record(key, value):
    payload = b"".join(bytes([len(text)]) + text.encode() for text in (key, str(value)))
    assert len(payload) < 128  # so that each length is one byte
    record = b"\xf5\x9c\x01" + bytes([len(payload)]) + payload
    return record + zlib.crc32(record).to_bytes(4, "little")


def _restate(definitions, properties):
    """The log with later values for some properties, before its closing record or its zeros."""
    at, length = 16, len(definitions)
    while definitions[at : at + 2] == b"\xf5\x9c" and definitions[at + 2] != 48:
        size, at = 0, at + 3
        for shift in itertools.count(0, 7):
            size, at = size | (definitions[at] & 127) << shift, at + 1
            if definitions[at - 1] < 128:
                break
        at += size + 4
    log = definitions[:at] + b"".join(_property_record(*each) for each in properties.items()) + definitions[at:]
    return log if length % 4096 else log.ljust(length + 4096, b"\0")


def add_copies(originals, count, period_ns=0):
    """Adds `count` copies of these processes, round after round.

    With a period, each round begins that much later than the one before, and each copy has an id and a pid of its
    own. Without one, the copies are hard links throughout.
    """
    most_links = 30000
    sources = [Path(each["folder"]) for each in originals]
    names = [[path.name for path in source.iterdir() if path.is_file()] for source in sources]
    logs = [(source / "definitions").read_bytes() for source in sources]
    for number in range(count):
        turn, index = divmod(number, len(originals))
        copy = Path(f"{originals[index]['folder']}-{turn}")
        copy.mkdir()
        duplicate = os.link if (turn + 1) % most_links else shutil.copy
        for name in names[index]:
            if name != "definitions" or not period_ns:
                duplicate(sources[index] / name, copy / name)
        if duplicate is shutil.copy:
            sources[index] = copy
        if period_ns:
            origin = int(originals[index]["origin"]) + (turn + 1) * period_ns
            own = {"id": copy.name, "pid": 5_000_000 + number, "origin": origin}
            (copy / "definitions").write_bytes(_restate(logs[index], own))


def write_trace(path, events):
    with open(path, "w") as file:
        file.write('{"schemaVersion": 1, "traceEvents": [')
        file.writelines(("," if index else "") + json.dumps(event) for index, event in enumerate(events))
        file.write("]}")
    return Path(path)


def overlapping(count):
    """Requests of one thread, each of which begins while all the earlier ones are open."""
    event = {"ph": "X", "cat": "user_annotation", "name": "request", "pid": 1, "tid": 1, "dur": count}
    return ({**event, "ts": start} for start in range(count))
