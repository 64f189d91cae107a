"""A capture written by each released format version still opens whole. Never record these again.

format-1 is 30 Adam steps of Linear(8, 4) at level `full`, which keep torch.ones(16384) on line 13.
format-1-light has the short events of level `light`: in each of 3 steps, blocks of 1 to 20 bytes at 64 times their
size, each freed once the next has been allocated, or at the end of the step.
"""

import csv
from pathlib import Path

from helpers import ask, stepscope

CAPTURE = Path(__file__).parent / "format-1"


def test_format_1():
    steps = ask("steps", CAPTURE)
    assert steps["complete"] and steps["ranks"][0]["steps"] == 30
    (leak,) = ask("leaks", CAPTURE)["leaks"]
    assert (leak["file"], leak["line"], leak["bytes_per_step"]) == ("/job/train.py", 13, 4 * 16384)
    assert "kept" in leak["held_by"]
    memory = ask("memory", CAPTURE)
    assert memory["complete"] and memory["devices"][0]["after_step"]["parameter"] == 4 * (8 * 4 + 4)
    counts = {row["name"]: row["count"] for row in ask("ops", CAPTURE)["ops"]}
    assert counts["aten::addmm"] == counts["loss"] == 30


def test_format_1_at_level_light():
    stepscope("export", CAPTURE.with_name("format-1-light"), "--format", "csv", "--table", "blocks", "-o", "blocks.csv")
    with open("blocks.csv", newline="") as file:
        blocks = sorted(csv.DictReader(file), key=lambda row: int(row["allocated_ns"]))
    assert [(int(row["bytes"]), int(row["address"], 0)) for row in blocks] == [(n, 64 * n) for n in range(1, 21)] * 3
    for block, second, third in zip(blocks[:18], blocks[1:], blocks[2:], strict=False):
        assert int(second["allocated_ns"]) < int(block["freed_ns"]) < int(third["allocated_ns"])
