"""Phases of live runs, by what holds however busy the machine is. test_stored_phases.py checks their accuracy."""

import itertools
import time
from functools import partial

import pytest
import torch

from helpers import stepscope as command
from stored import phase_loops
from timed_loops import BATCH, FEATURES, Timers, light_network, marked_line, network, place_of, record, steps_of, update

STEPS = phase_loops.STEPS
CLOCKS_DIFFER = 0.01


def least(rank, phase):
    return min(step["phases_us"][phase] for step in rank["each"])


def test_each_phase_holds_its_own_time_and_the_steps_fit_in_the_loops():
    timers = Timers()

    def pause(phase, *_):
        with timers.of(phase):
            time.sleep(0.003)

    def loop():
        model, optimizer = light_network()
        model.register_forward_hook(partial(pause, "forward"))
        model.weight.register_hook(partial(pause, "backward"))
        optimizer.register_step_pre_hook(partial(pause, "optimizer"))
        loader = torch.utils.data.DataLoader(range(STEPS), collate_fn=lambda _: pause("data") or FEATURES)
        with timers.of("loop"):
            for inputs in loader:
                update(model, optimizer, inputs)

    rank = steps_of(record(loop))
    for phase in ("data", "forward", "backward", "optimizer"):
        for step, inside in zip(rank["each"], timers.microseconds[phase], strict=True):
            assert step["phases_us"][phase] > inside * (1 - CLOCKS_DIFFER), phase
    assert sum(step["duration_us"] for step in rank["each"]) < timers.microseconds["loop"][0] * (1 + CLOCKS_DIFFER)
    assert sum(rank["phases_us"].values()) == pytest.approx(rank["mean_us"])
    assert rank["samples_per_s"] == pytest.approx(BATCH / rank["mean_us"] * 1e6, rel=1e-3)


def iterating(source, _timers):
    model, optimizer = light_network()
    for inputs in itertools.islice(phase_loops.SOURCES[source](), STEPS):
        update(model, optimizer, inputs)


@pytest.mark.parametrize("way", [*phase_loops.SOURCES, *phase_loops.FETCHES])
def test_a_wait_for_any_source_of_batches_is_seen_as_data(way):
    """Stack samples split the time between passes into data and other, so only the sum has a sure bound."""
    rank = steps_of(record(iterating if way in phase_loops.SOURCES else phase_loops.fetching, way, Timers()))
    assert rank["steps"] == STEPS and rank["phases_us"]["data"] > 0
    for step in rank["each"][1:]:
        between_passes = step["phases_us"]["data"] + step["phases_us"]["other"]
        assert between_passes > phase_loops.FETCH_SECONDS * 1e6 * (1 - CLOCKS_DIFFER)


def test_forward_with_no_modules_begins_where_the_graph_does():
    def loop():
        weight = torch.ones(4, requires_grad=True)
        optimizer = torch.optim.SGD([weight])
        for _ in range(6):
            time.sleep(0.01)
            hidden = weight * 2
            time.sleep(0.02)
            hidden.sum().backward()
            optimizer.step()

    for phases in (step["phases_us"] for step in steps_of(record(loop))["each"][1:]):
        assert phases["forward"] > 20000 and phases["data"] + phases["other"] > 10000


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

    assert least(steps_of(record(loop)), "forward") > 20000


def test_queueing_a_collective_is_communication():
    """A range of NCCL's name stands in for its call."""

    def loop():
        model, optimizer = light_network()
        for _ in range(6):
            model(FEATURES).sum().backward()
            with torch.profiler.record_function("nccl:all_reduce"):
                time.sleep(0.005)
            optimizer.step()

    assert least(steps_of(record(loop)), "communication") > 5000


def test_a_sleep_and_backward_are_charged_to_their_module_and_line():
    rank = steps_of(record(phase_loops.lopsided, Timers()))
    modules = {module["name"]: module for module in rank["modules"]}
    assert modules["Lopsided.pause"]["forward_us"] > 0 == modules["Lopsided.pause"]["backward_us"]
    assert 0 < modules["Lopsided.heavy"]["backward_us"] < modules["Lopsided"]["backward_us"]
    assert marked_line(phase_loops.Lopsided, "here") in [
        place_of(line) for line in rank["lines"] if line["backward_us"]
    ]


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
