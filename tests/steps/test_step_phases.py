"""Phases against timers placed by hand, and time by module and line."""

import itertools
import queue
import threading
import time

import pytest
import torch
from timed_loops import (
    BATCH,
    WIDTH,
    Timers,
    light_network,
    marked_line,
    network,
    on_a_busy_machine,
    place_of,
    record,
    spin,
    steps_of,
    typical,
    update,
)
from torch import nn
from torch.utils.data import DataLoader

from helpers import stepscope as command

STEPS = 20
FEATURES = torch.randn(BATCH, WIDTH)


def slow_batch():
    time.sleep(0.015)
    return FEATURES


def generator():
    while True:
        yield slow_batch()


class Iterator:
    def __iter__(self):
        return self

    def __next__(self):
        spin(0.015)
        return FEATURES


class Batches(torch.utils.data.IterableDataset):
    def __iter__(self):
        return generator()


SOURCES = {
    "loader": lambda: DataLoader(Batches(), batch_size=None),
    "generator": generator,
    "class": Iterator,
    "map": lambda: map(lambda _: slow_batch(), itertools.count()),  # noqa: C417
}


def heavy_network():
    model = nn.Sequential(nn.Linear(WIDTH, 2048), nn.ReLU(), nn.Linear(2048, 256))
    return model, torch.optim.Adam(model.parameters())


def timed_step(timers, forward, optimizer):
    optimizer.zero_grad()
    with timers.of("forward"):
        loss = forward().square().mean()
    with timers.of("backward"):
        loss.backward()
    with timers.of("optimizer"):
        optimizer.step()


@pytest.mark.parametrize("source", SOURCES)
@on_a_busy_machine
def test_phases_agree_with_timers(source):
    timers = Timers()

    def loop():
        model, optimizer = heavy_network()
        begin = time.perf_counter()
        for inputs in itertools.islice(SOURCES[source](), STEPS):
            timers.add("data", begin)
            timed_step(timers, lambda inputs=inputs: model(inputs), optimizer)
            begin = time.perf_counter()

    rank = steps_of(record(loop))
    assert rank["steps"] == STEPS
    for phase in ("data", "forward", "backward", "optimizer"):
        assert timers.error(phase, rank) < 0.05, phase
    assert sum(rank["phases_us"].values()) == pytest.approx(rank["mean_us"])
    assert rank["samples_per_s"] == pytest.approx(BATCH / rank["mean_us"] * 1e6, rel=1e-3)


@on_a_busy_machine
def test_a_short_update_includes_the_wrappers_of_pytorch_and_a_scheduler():
    timers = Timers()

    def loop():
        model, optimizer = network()
        torch.optim.lr_scheduler.StepLR(optimizer, 10)
        for _ in range(40):
            model(FEATURES).sum().backward()
            begin = time.perf_counter()
            optimizer.step()
            timers.add("optimizer", begin)

    assert timers.error("optimizer", steps_of(record(loop))) < 0.05


def get_batch():
    return slow_batch()


def from_queue():
    asked, made = queue.Queue(), queue.Queue()
    producer = threading.Thread(target=lambda: [made.put(slow_batch()) for _ in iter(asked.get, None)], daemon=True)
    producer.start()
    return asked, made


@pytest.mark.parametrize("way", ["next", "function", "queue", "inline"])
@on_a_busy_machine
def test_data_wait_with_no_for_statement(way):
    timers = Timers()

    def loop():
        model, optimizer = light_network()
        asked, made = from_queue()
        fetch = {"next": generator().__next__, "function": get_batch, "queue": made.get, "inline": slow_batch}[way]
        for _ in range(STEPS):
            asked.put(True)
            with timers.of("data"):
                inputs = fetch()
            update(model, optimizer, inputs)
        asked.put(None)

    assert timers.error("data", steps_of(record(loop))) < 0.05


@on_a_busy_machine
def test_other_waiting_is_not_data():
    def training():
        model, optimizer = light_network()
        for step in range(STEPS):
            if step == 10:
                time.sleep(0.2)
            update(model, optimizer, FEATURES)
            time.sleep(0.01)  # the wait
            yield step

    def loop():
        for _ in training():
            pass

    rank = steps_of(record(loop))
    assert typical(rank, "data") < typical(rank, "other") / 10
    assert rank["each"][10]["phases_us"]["other"] > 150_000  # it is above the forward pass, but in one step only
    (line,) = (line for line in rank["lines"] if place_of(line) == marked_line(training, "the wait"))
    assert line["between_operators_us"] > 5000


@on_a_busy_machine
def test_forward_with_no_modules():
    timers = Timers()

    def loop():
        weights = [torch.randn(WIDTH, 2048, requires_grad=True), torch.randn(2048, 256, requires_grad=True)]
        optimizer = torch.optim.Adam(weights)
        for _ in range(STEPS):
            inputs = torch.randn(BATCH, WIDTH)
            time.sleep(0.005)
            timed_step(timers, lambda inputs=inputs: (inputs @ weights[0]).relu() @ weights[1], optimizer)

    rank = steps_of(record(loop))
    assert timers.error("forward", rank) < 0.05
    assert rank["samples_per_s"] is None


def test_a_closures_loss_is_forward():
    def loop():
        model, optimizer = light_network()

        def closure():
            loss = model(FEATURES).sum()
            time.sleep(0.02)
            loss.backward()
            return loss

        for _ in range(6):
            optimizer.step(closure)

    assert typical(steps_of(record(loop)), "forward") > 20000


def test_queueing_a_collective_is_communication():
    """A range of NCCL's name stands in for its call."""

    def loop():
        model, optimizer = light_network()
        for _ in range(6):
            model(FEATURES).sum().backward()
            with torch.profiler.record_function("nccl:all_reduce"):
                time.sleep(0.005)
            optimizer.step()

    assert typical(steps_of(record(loop)), "communication") > 5000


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
        return hidden @ self.weight  # the product


@on_a_busy_machine
def test_time_by_module_and_line():
    def loop():
        model = Lopsided()
        optimizer = torch.optim.SGD(model.parameters(), lr=0)
        for _ in range(12):
            update(model, optimizer, FEATURES)

    rank = steps_of(record(loop))
    modules = {module["name"]: module for module in rank["modules"]}
    assert modules["Lopsided.pause"]["forward_us"] > 26000
    assert modules["Lopsided.pause"]["backward_us"] == 0
    assert modules["Lopsided"]["backward_us"] > 0.7 * rank["phases_us"]["backward"]
    assert place_of(max(rank["lines"], key=lambda line: line["backward_us"])) == marked_line(Lopsided, "the product")


def test_warm_up_and_evaluation_are_set_apart():
    def loop():
        model, optimizer = network()
        for step in range(12):
            update(model, optimizer, FEATURES.repeat(16, 1) if step == 0 else FEATURES)
            if step % 4 == 1:
                with torch.no_grad():
                    for _ in range(2):
                        model.eval()(FEATURES[:8])
                model.train()

    capture = record(loop)
    rank = steps_of(capture)
    assert (rank["steps"], rank["evaluation"]["steps"]) == (12, 6)
    assert rank["warm_up"]["steps"] + rank["steady_steps"] == 12
    assert rank["warm_up"]["peak_bytes"] > rank["peak_bytes"] > rank["evaluation"]["peak_bytes"]
    assert (rank["samples_per_step"], rank["evaluation"]["samples_per_step"]) == (BATCH, 8)

    chosen = steps_of(capture, "--batch-size", 1000, "--steps", "4:8")
    assert chosen["mean_us"] == pytest.approx(sum(step["duration_us"] for step in rank["each"][4:8]) / 4, rel=1e-4)
    assert chosen["samples_per_s"] == pytest.approx(1000 / chosen["mean_us"] * 1e6, rel=1e-3)
    assert all(word in command("steps", capture, "--each").stdout for word in ("warm-up", "evaluation", "Sequential.0"))
    assert "at least 1" in command("steps", capture, "--batch-size", 0, status=2).stderr


def test_a_record_with_no_steps_says_so():
    capture = record(lambda: torch.ones(3) + 1)
    rank = steps_of(capture)
    assert (rank["steps"], rank["median_us"], rank["phases_us"]["data"]) == (0, None, None)
    assert "stepscope.step()" in command("steps", capture).stdout
    assert "no steps" in command("summary", capture).stdout
