"""Level `light` gives the same verdicts from far less, and more detail on request."""

import csv
import gc
import re
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import torch
from recording_support import mlp, recorded, train, transformer

from helpers import ask, stepscope
from stepscope import mark


def calls(capture, name, *options):
    return sum(row["count"] for row in ask("ops", capture, *options)["ops"] if row["name"] == name)


def leaky():
    kept = []
    model = torch.nn.Linear(4, 4)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(40):
        optimizer.zero_grad()
        model(torch.ones(2, 4)).sum().backward()
        kept.append(torch.ones(50_000))
        optimizer.step()


def verdicts(level):
    with recorded(level) as capture:
        leaky()
    (device,) = ask("memory", capture)["devices"]
    owners = {owner: device["after_step"][owner] for owner in ("parameter", "gradient", "optimizer_state", "leaked")}
    leaks = [(leak["line"], leak["bytes_per_step"], leak["held_by"]) for leak in ask("leaks", capture)["leaks"]]
    return ask("steps", capture)["ranks"][0]["steps"], leaks, owners


def test_verdicts_are_those_of_level_ops():
    steps, leaks, owners = verdicts("light")
    assert steps == 40 and leaks[0][1] == 200_000
    assert (steps, leaks, owners) == verdicts("ops")


def blocks_of(capture):
    stepscope("export", capture, "--format", "csv", "--table", "blocks", "-o", "blocks.csv")
    with open("blocks.csv", newline="") as file:
        return [row for row in csv.DictReader(file) if row["origin"] == "allocator"]


def allocations_and_frees(level):
    gc.collect()
    with recorded(level) as capture:
        train(transformer, steps=12)
        gc.collect()
    rows = blocks_of(capture)
    events = [(int(row[kind]), kind, row) for row in rows for kind in ("allocated_ns", "freed_ns") if row[kind]]
    events.sort(key=lambda event: event[0])
    return [(kind, *(row[key] for key in ("bytes", "step", "module", "file", "line"))) for _, kind, row in events]


def test_every_allocation_and_free_comes_in_the_order_of_level_ops():
    light, ops = (allocations_and_frees(level) for level in ("light", "ops"))
    assert len(light) > 5000 and light == ops


def test_a_hot_constructor_adds_no_frame_of_the_interpreters():
    with recorded("light") as capture:
        for _ in range(100):
            torch.nn.Linear(2, 2)
    assert {row["file"] for row in blocks_of(capture)} == {__file__}


def test_stacks_inside_an_optimizer_are_the_interpreters():
    weight = torch.nn.Parameter(torch.ones(4))
    weight.grad = torch.ones(4)
    optimizer = torch.optim.Adam([weight])
    expected = []

    class Marker(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _types, args=(), kwargs=None):
            if function.__name__ == "sqrt":
                expected.append([frame.lineno for frame in traceback.extract_stack()[:-1]])
                torch.empty(777, dtype=torch.uint8)
            return function(*args, **(kwargs or {}))

    with recorded("light") as capture, Marker():
        for _ in range(4):
            optimizer.step()
            optimizer.step()
    stepscope("export", capture, "--format", "csv", "--table", "frames", "-o", "frames.csv")
    with open("frames.csv", newline="") as file:
        frames = {row["stack"]: row for row in csv.DictReader(file)}

    def lines(stack):
        return [*lines(frames[stack]["parent"]), int(frames[stack]["line"])] if stack else []

    found = [lines(row["stack"])[:-1] for row in blocks_of(capture) if int(row["bytes"]) == 777]
    assert len(expected) == 8 and found == expected


def test_another_threads_marks_keep_their_place_among_small_blocks():
    with recorded("light") as capture, ThreadPoolExecutor(1) as other:
        train(mlp, steps=12)
        kept = []
        for size in (1111, 2222):
            kept.append(torch.empty(size, dtype=torch.uint8))
            other.submit(mark, "here").result()
        kept.append(torch.empty(3333, dtype=torch.uint8))
        time.sleep(0.05)
        mark("here")
    (rank,) = ask("leaks", capture, "--between", "here")["ranks"]
    assert [block["bytes"] for block in rank["survivors"]] == [2222]


def test_operators_are_sampled_and_say_so_while_ranges_are_whole():
    with recorded("light") as capture:
        losses = train(mlp, steps=20)
    assert losses == train(mlp, steps=20)
    assert calls(capture, "aten::addmm") == 2 * 2 and calls(capture, "my forward") == 20
    assert "sampled" in stepscope("ops", capture).stdout


def test_the_sample_is_counted_from_the_first_training_step():
    model = torch.nn.Linear(4, 4)
    optimizer = torch.optim.SGD(model.parameters())
    batches = torch.utils.data.DataLoader(torch.ones(16, 4), batch_size=2)
    with recorded("light") as capture:
        with torch.no_grad():
            for batch in batches:
                model(batch)
        for batch in batches:
            model(batch).sum().backward()
            optimizer.step()
    assert calls(capture, "aten::addmm", "--steps", "4:6") == 2
    assert "no modules or lines" in stepscope("steps", capture, "--steps", "6:").stdout
    shares = re.findall(r"^ *([\d.]+)% .*\.py:\d+$", stepscope("steps", capture, "--top", 0).stdout, re.MULTILINE)
    assert shares and sum(map(float, shares)) <= 100 + len(shares) / 2


def test_a_running_job_gives_full_detail_on_request():
    with recorded("light") as capture:
        train(mlp, steps=10)
        assert "3 steps" in stepscope("detail", capture).stdout
        time.sleep(0.6)
        train(mlp, steps=10)
    assert calls(capture, "aten::addmm") == (2 + 3) * 2
    assert "[6, 8], [8, 16]" in stepscope("ops", capture, "--by", "name,shape", "--top", 0).stdout
    assert "not the capture of a running job" in stepscope("detail", capture, status=1).stderr
