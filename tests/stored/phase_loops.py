"""Loops that time their own phases. Each takes a Timers."""

import itertools
import queue
import threading
import time

import torch
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch.utils.data import DataLoader, IterableDataset

from timed_loops import BATCH, FEATURES, WIDTH, light_network, network, spin, update

STEPS = 20
FETCH_SECONDS = 0.015


def slow_batch():
    time.sleep(FETCH_SECONDS)
    return FEATURES


def get_batch():
    return slow_batch()


def generator():
    while True:
        yield slow_batch()


class Iterator:
    def __iter__(self):
        return self

    def __next__(self):
        spin(FETCH_SECONDS)
        return FEATURES


class Batches(IterableDataset):
    def __iter__(self):
        return generator()


SOURCES = {
    "loader": lambda: DataLoader(Batches(), batch_size=None),
    "generator": generator,
    "class": Iterator,
    "map": lambda: map(lambda _: slow_batch(), itertools.count()),  # noqa: C417
}
FETCHES = ("next", "function", "queue", "inline")


def timed_step(timers, forward, optimizer):
    with timers.of("forward"):
        loss = forward().square().mean()
    with timers.of("backward"):
        loss.backward()
    with timers.of("optimizer"):
        optimizer.step()
        optimizer.zero_grad()


def iterating(source, timers):
    model = nn.Sequential(nn.Linear(WIDTH, 2048), nn.ReLU(), nn.Linear(2048, 256))
    optimizer = torch.optim.Adam(model.parameters())
    begin = time.perf_counter()
    for inputs in itertools.islice(SOURCES[source](), STEPS):
        timers.add("data", begin)
        timed_step(timers, lambda inputs=inputs: model(inputs), optimizer)
        begin = time.perf_counter()


def fetching(way, timers):
    """No `for` statement gives the batches."""
    model, optimizer = light_network()
    asked, made = queue.Queue(), queue.Queue()
    threading.Thread(target=lambda: [made.put(slow_batch()) for _ in iter(asked.get, None)], daemon=True).start()
    fetch = {"next": generator().__next__, "function": get_batch, "queue": made.get, "inline": slow_batch}[way]
    for _ in range(STEPS):
        with timers.of("data"):
            if way == "queue":
                asked.put(True)
            inputs = fetch()
        update(model, optimizer, inputs)
    asked.put(None)


def short_updates(timers):
    model, optimizer = network()
    torch.optim.lr_scheduler.StepLR(optimizer, 10)
    for _ in range(40):
        model(FEATURES).sum().backward()
        begin = time.perf_counter()
        optimizer.step()
        timers.add("optimizer", begin)


def no_modules(timers):
    weights = [torch.randn(WIDTH, 2048, requires_grad=True), torch.randn(2048, 256, requires_grad=True)]
    optimizer = torch.optim.Adam(weights)
    for _ in range(STEPS):
        inputs = torch.randn(BATCH, WIDTH)
        time.sleep(0.005)
        timed_step(timers, lambda inputs=inputs: (inputs @ weights[0]).relu() @ weights[1], optimizer)


def other_waiting(timers):
    def training():
        model, optimizer = light_network()
        for step in range(STEPS):
            if step == 10:
                time.sleep(0.2)
            update(model, optimizer, FEATURES)
            with timers.of("wait"):
                time.sleep(0.01)  # here
            yield step

    for _ in training():
        pass


class Pause(nn.Module):
    def forward(self, inputs):
        time.sleep(0.03)
        return inputs


class Lopsided(nn.Module):
    def __init__(self):
        super().__init__()
        self.light, self.pause, self.heavy = nn.Linear(WIDTH, 32), Pause(), nn.Linear(32, 32)
        self.weight = nn.Parameter(torch.randn(1024, 1024))

    def forward(self, inputs):
        hidden = self.heavy(self.pause(self.light(inputs))).repeat(1, 32)
        return hidden @ self.weight  # here


def lopsided(timers):
    model = Lopsided()
    optimizer = torch.optim.SGD(model.parameters(), lr=0)
    for _ in range(12):
        timed_step(timers, lambda: model(FEATURES), optimizer)


COMPILED_PARTS = ("module", "function", "step")


def compiled(part, timers, steps=16):
    """Returns the backend, which counts what was compiled."""
    torch.compiler.reset()
    backend = CompileCounterWithBackend("aot_eager")
    compiler = torch.compile(backend=backend)
    model, optimizer = network()
    inputs = FEATURES.repeat(8, 1)
    if part == "step":

        @compiler
        def step():
            model(inputs).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()

    else:
        forward = compiler(model if part == "module" else lambda batch: model(batch) * 2)

        def step():
            with timers.of("forward"):
                loss = forward(inputs).square().mean()
            with timers.of("backward"):
                loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    for _ in range(steps):
        step()
    return backend
