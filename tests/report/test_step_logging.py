"""stepscope.log_steps(), against what the capture says afterwards."""

import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

import stepscope
from helpers import ask


def train(logger, *, every=1, accumulate=1, evaluate=False, explicit=False):
    model = torch.nn.Linear(8, 2)
    optimizer = torch.optim.SGD(model.parameters())
    stepscope.start("capture")
    try:
        stepscope.log_steps(logger, every=every)
        for index, batch in enumerate(DataLoader(torch.randn(24 * accumulate, 8), batch_size=4), 1):
            model(batch).sum().backward()
            if index % accumulate == 0:
                optimizer.step()
            if explicit:
                stepscope.step()
            if evaluate and index == 3:
                with torch.no_grad():
                    for held_out in DataLoader(torch.randn(30, 8), batch_size=10):
                        model.eval()(held_out)
                model.train()
    finally:
        stepscope.stop()
    return ask("steps", "capture", "--each")["ranks"][0]["each"]


@pytest.mark.parametrize("loop", [{}, {"accumulate": 3}, {"evaluate": True}, {"explicit": True}], ids=str)
def test_figures_are_those_of_the_capture(loop):
    logged = {}
    steps = train(lambda figures, step: logged.update({step: figures}), **loop)
    assert list(logged) == list(range(6))
    for step, figures in zip(steps, logged.values(), strict=True):
        assert figures["stepscope/backward_ms"] * 1000 == pytest.approx(step["phases_us"]["backward"], abs=0.01)
        assert figures["stepscope/samples_per_s"] * figures["stepscope/step_ms"] / 1000 == pytest.approx(
            step["samples"]
        )
    assert logged[5]["stepscope/step_ms"] * 1000 == pytest.approx(steps[5]["duration_us"], abs=0.01)
    assert logged[5]["stepscope/peak_bytes"] == steps[5]["peak_bytes"]


def test_batches_that_the_loop_makes_are_data():
    model, logged = torch.nn.Linear(8, 2), []
    optimizer = torch.optim.SGD(model.parameters())
    stepscope.start("capture")
    try:
        stepscope.log_steps(lambda figures, _: logged.append(figures["stepscope/data_ms"] * 1000))
        for _ in range(20):
            time.sleep(0.01)
            model(torch.randn(4, 8)).sum().backward()
            optimizer.step()
    finally:
        stepscope.stop()
    steps = ask("steps", "capture", "--each")["ranks"][0]["each"]
    same = [
        live == pytest.approx(step["phases_us"]["data"], abs=0.01) for live, step in zip(logged, steps, strict=True)
    ]
    assert sum(same) > len(steps) / 2  # with hindsight, a step that stalled up there is judged by the next one too


def test_tensorboard_reads_them():
    with SummaryWriter("board") as writer:
        train(writer, every=2)
    assert [event.step for event in EventAccumulator("board").Reload().Scalars("stepscope/step_ms")] == [1, 3, 5]


def test_a_logger_that_fails_does_not_stop_training(capfd):
    assert len(train(lambda figures, step: 1 / 0)) == 6
    assert "ZeroDivisionError" in capfd.readouterr().err


def test_what_is_no_logger_is_refused():
    with pytest.raises(TypeError, match="add_scalar"):
        stepscope.log_steps("board")
