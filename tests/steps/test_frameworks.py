"""Loops that a framework runs: Hugging Face's Trainer, Lightning, FSDP and torch.compile."""

import sys
import time
from pathlib import Path

import pytest
import torch
from timed_loops import (
    BATCH,
    WIDTH,
    Timers,
    marked_line,
    network,
    on_a_busy_machine,
    place_of,
    record,
    slow_findings,
    steps_of,
)
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch._dynamo.utils import counters
from torch.utils.data import DataLoader, Dataset

from helpers import ask
from helpers import stepscope as command

STEPS = 8
FEATURES = torch.randn(BATCH, WIDTH)
# Seconds for which each phase of the slow model and data below sleeps, per batch.
DATA, FORWARD, BACKWARD = 0.016, 0.02, 0.03


class SlowGradient(torch.autograd.Function):
    @staticmethod
    def forward(_context, value):
        time.sleep(FORWARD)
        return value.clone()

    @staticmethod
    def backward(_context, gradient):
        time.sleep(BACKWARD)
        return gradient


class SlowModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, inputs, labels=None):
        return {"loss": (SlowGradient.apply(self.layer(inputs)) - labels).square().mean()}


class SlowRows(Dataset):
    def __init__(self, batches):
        self.count = 4 * batches

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        time.sleep(DATA / 4)
        return {"inputs": torch.ones(4), "labels": torch.zeros(4)}


def check_slow_steps(rank, accumulation):
    """Phases add up to the step, so when each has all of its own sleep, none has another's."""
    assert (rank["steps"], rank["samples_per_step"]) == (STEPS, 4 * accumulation)
    for phase, seconds in {"data": DATA, "forward": FORWARD, "backward": BACKWARD}.items():
        best = min(step["phases_us"][phase] for step in rank["each"][1:-1])
        assert best >= seconds * accumulation * 1e6, phase
    assert min(step["phases_us"]["optimizer"] for step in rank["each"]) > 0


def test_hugging_face_trainer():
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("accelerate")
    arguments = transformers.TrainingArguments(
        "output",
        num_train_epochs=1,
        per_device_train_batch_size=4,
        per_device_eval_batch_size=4,
        gradient_accumulation_steps=2,
        eval_strategy="steps",
        eval_steps=4,
        save_strategy="no",
        report_to=[],
        use_cpu=True,
    )
    trainer = transformers.Trainer(SlowModel(), arguments, train_dataset=SlowRows(2 * STEPS), eval_dataset=SlowRows(3))
    rank = steps_of(record(trainer.train))
    check_slow_steps(rank, accumulation=2)
    assert (rank["evaluation"]["steps"], rank["evaluation"]["samples_per_step"]) == (6, 4)


@pytest.mark.parametrize("accumulation", [1, 2])
def test_lightning(accumulation):
    lightning = pytest.importorskip("lightning")

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = SlowModel()

        def training_step(self, batch):
            return self.model(**batch)["loss"]

        def validation_step(self, batch):
            self.log("loss", self.model(**batch)["loss"])

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    trainer = lightning.Trainer(max_epochs=2, accumulate_grad_batches=accumulation, accelerator="cpu", logger=False)
    loaders = (DataLoader(SlowRows(batches), batch_size=4) for batches in (STEPS // 2 * accumulation, 3))
    rank = steps_of(record(trainer.fit, Task(), *loaders))
    check_slow_steps(rank, accumulation)
    assert rank["evaluation"]["steps"] == 2 + 2 * 3  # it checks two batches before it trains


SHARDED = """
import time, torch
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard

class Slow(nn.Linear):
    def forward(self, inputs):
        time.sleep(0.02)
        outputs = super().forward(inputs)
        outputs.register_hook(lambda _: time.sleep(0.03))
        return outputs

torch.distributed.init_process_group("gloo")
mesh = init_device_mesh("cpu", (2,))
first, second = (nn.Sequential(Slow(8, 8), nn.Linear(8, 8)) for _ in range(2))
first = FullyShardedDataParallel(first, device_id=torch.device("cpu"))
for module in (*second, second):
    fully_shard(module, mesh=mesh)
for model in (first, second):
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(6):
        model(torch.randn(4, 8)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
torch.distributed.destroy_process_group()
"""


def test_both_kinds_of_fsdp(tmp_path):
    (tmp_path / "train.py").write_text(SHARDED)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command("run", "-o", "capture", *launcher, "--nproc-per-node=2", "train.py", env={"GLOO_SOCKET_IFNAME": "lo"})
    ranks = ask("steps", "capture", "--each")["ranks"]
    assert [(rank["rank"], rank["steps"], rank["samples_per_step"]) for rank in ranks] == [(0, 12, 4), (1, 12, 4)]
    for steps in (rank["each"][part] for rank in ranks for part in (slice(6), slice(6, 12))):
        best = {phase: min(step["phases_us"][phase] for step in steps) for phase in steps[0]["phases_us"]}
        assert best["forward"] > 20000 and best["backward"] > 30000 and best["optimizer"] > 0


def compiled_module(compiler, model, optimizer, timers):
    return timed(compiler(model), optimizer, timers)


def compiled_function(compiler, model, optimizer, timers):
    return timed(compiler(lambda inputs: model(inputs) * 2), optimizer, timers)


def timed(forward, optimizer, timers):
    def step(inputs):
        with timers.of("forward"):
            loss = forward(inputs).square().mean()
        with timers.of("backward"):
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def compiled_step(compiler, model, optimizer, _timers):
    @compiler
    def step(inputs):
        model(inputs).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


@pytest.mark.parametrize("make_step", [compiled_module, compiled_function, compiled_step])
@on_a_busy_machine
def test_compiled_code_cannot_tell(make_step):
    runs = []

    def loop():
        torch.compiler.reset()
        counters.clear()
        backend, timers = CompileCounterWithBackend("aot_eager"), Timers()
        step = make_step(torch.compile(backend=backend), *network(), timers)
        inputs = FEATURES.repeat(8, 1)
        for _ in range(STEPS):
            step(inputs)
        runs.append(
            (timers, (backend.frame_count, backend.op_count, dict(counters["graph_break"]), dict(counters["frames"])))
        )

    loop()
    capture = record(loop)
    (_, bare), (timers, watched) = runs
    assert watched == bare
    rank = steps_of(capture)
    assert (rank["steps"], rank["evaluation"]) == (STEPS, None)
    assert rank["compilations"] >= 1
    assert rank["compile_us"] > rank["warm_up"]["total_us"] / 2
    assert 0.5 < rank["compiled_share"] <= 1
    assert min(rank["phases_us"]["forward"], rank["phases_us"]["backward"]) > 0.15 * rank["mean_us"]
    for phase in timers.microseconds:
        assert timers.error(phase, rank) < 0.05, phase
    assert slow_findings(capture) == []


def test_recompiles_are_found_with_their_reason():
    def loop():
        torch.compiler.reset()
        weight = torch.ones(4, requires_grad=True)

        @torch.compile(backend="eager")
        def scaled(token):
            return weight.sum() * len(token)

        for step in range(STEPS):
            scaled("hunter2" * min(step, 5)).backward()  # here

    capture = record(loop)
    finding = slow_findings(capture)[0]
    assert (finding["kind"], place_of(finding)) == ("recompile", marked_line(loop, "here"))
    assert "scaled 5 times" in finding["message"]
    assert "token" in finding["evidence"]
    assert not any(b"hunter2" in path.read_bytes() for path in Path(capture).glob("*/steps"))
    assert finding["message"] in command("report", capture, "--redact", "-o", "-").stdout
    assert (steps_of(capture)["steps"], steps_of(capture)["compilations"]) == (STEPS, 6)
