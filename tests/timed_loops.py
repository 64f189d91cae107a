"""What the tests of step time share: a model with real work in it, and timers placed by hand."""

import collections
import contextlib
import inspect
import time
from pathlib import Path

import torch
from torch import nn

import stepscope
from helpers import ask

BATCH, WIDTH = 192, 512
FEATURES = torch.randn(BATCH, WIDTH)


def record(loop, *arguments, **options):
    """Runs `loop` under the recorder, on one thread, and returns the capture."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    capture = stepscope.start("capture", **options)
    try:
        loop(*arguments)
    finally:
        stepscope.stop()
        torch.set_num_threads(threads)
    return capture


def steps_of(capture, *options):
    (rank,) = ask("steps", capture, "--each", *options)["ranks"]
    return rank


def marked_line(function, marker):
    """The file and line inside `function` whose comment is `marker`."""
    lines, first = inspect.getsourcelines(function)
    (offset,) = (index for index, line in enumerate(lines) if line.rstrip().endswith(f"# {marker}"))
    return Path(inspect.getfile(function)).name, first + offset


def place_of(answer):
    return Path(answer["file"]).name, answer["line"]


def network():
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 64))
    return model, torch.optim.SGD(model.parameters(), lr=1e-3)


def light_network():
    """Its steps are so short that a sleep outweighs them on any machine."""
    model = nn.Linear(WIDTH, 4)
    return model, torch.optim.SGD(model.parameters(), lr=1e-3)


def update(model, optimizer, inputs):
    optimizer.zero_grad()
    model(inputs).square().mean().backward()
    optimizer.step()


def spin(seconds):
    """Pure Python that takes this much processor time, however busy the machine is."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


class Timers:
    """A loop's own clock: lists of microseconds, by name."""

    def __init__(self):
        self.microseconds = collections.defaultdict(list)
        self.latest_lap = None

    def lap(self, name):
        """Adds the time since the last call."""
        if self.latest_lap:
            self.add(name, self.latest_lap)
        self.latest_lap = time.perf_counter()

    @contextlib.contextmanager
    def of(self, phase):
        begin = time.perf_counter()
        yield
        self.add(phase, begin)

    def add(self, phase, begin):
        self.microseconds[phase].append((time.perf_counter() - begin) * 1e6)
