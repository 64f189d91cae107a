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
    # With hindsight, a step that stalled is compared with the next one too, and may keep the excess in `other`.
    phases = [step["phases_us"] for step in steps]
    assert all(live <= each["data"] + each["other"] + 0.01 for live, each in zip(logged, phases, strict=True))
    assert 0 < sum(each["data"] for each in phases) <= sum(logged) + 0.2


def logged_beside_captured(loop):
    """The time in forward passes of each step: as it was logged, and as the capture has it."""
    logged = {}
    stepscope.start("capture")
    try:
        stepscope.log_steps(lambda figures, step: logged.update({step: figures["stepscope/forward_ms"] * 1000}))
        loop()
    finally:
        stepscope.stop()
    steps = ask("steps", "capture", "--each")["ranks"][0]["each"]
    assert list(logged) == list(range(len(steps)))
    return list(logged.values()), [step["phases_us"]["forward"] for step in steps]


@pytest.mark.parametrize(("turns", "count"), [("ab" * 6, 6), ("abc" * 6, 6), ("aaabbb", 6)])
def test_optimizers_that_take_turns_share_a_step(turns, count):
    models = {name: torch.nn.Linear(8, 2) for name in "abc"}
    optimizers = {name: torch.optim.SGD(model.parameters()) for name, model in models.items()}

    def loop():
        for name in turns:
            models[name](torch.ones(4, 8)).sum().backward()
            optimizers[name].step()

    logged, captured = logged_beside_captured(loop)
    assert len(logged) == count
    assert logged[1:] == pytest.approx(captured[1:], abs=0.01)


def test_evaluation_without_a_loader_is_in_no_step_but_a_teacher_is():
    teacher, encoder, head = torch.nn.Linear(8, 2).eval(), torch.nn.Linear(8, 8), torch.nn.Linear(8, 2)
    optimizer, batch = torch.optim.SGD([*encoder.parameters(), *head.parameters()]), torch.ones(4, 8)

    def loop():
        for step in range(6):
            with torch.no_grad():
                target = teacher(batch)
            (head.train()(encoder.train()(batch)) - target).sum().backward()
            optimizer.step()
            with torch.no_grad():
                for _ in range(3 if step == 2 else 0):
                    head.eval()(encoder.eval()(batch))

    logged, captured = logged_beside_captured(loop)
    assert len(logged) == 6
    assert logged == pytest.approx(captured, abs=0.01)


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
