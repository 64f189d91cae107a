"""The one training loop. It keeps no time: `stepscope bench` reads its figures from the capture."""

import contextlib
import dataclasses
import inspect
from typing import Any

from torch import Tensor, nn

from stepscope import _native

from . import loading, ranks, tasks
from .checkpoints import Checkpoints
from .errors import UsageError, WorkloadError
from .options import Options
from .progress import ProgressBar, Scalars
from .updates import Updater, learning_rate


@dataclasses.dataclass(frozen=True)
class Plan:
    steps: range  # numbered from the start of the job, so a resumed run does not begin at 0
    warmup: int  # how many of them are not measured
    steps_per_epoch: int


def _plan(options: Options, steps_per_epoch: int, steps_done: int) -> Plan:
    total = options.epochs * steps_per_epoch if options.epochs else options.warmup + options.steps
    if steps_done >= total:
        raise UsageError(f"{options.resume} has done {steps_done} steps of {total}; raise --steps or --epochs")
    steps = range(steps_done, total)
    if options.profile_step is not None and options.profile_step not in steps:
        raise UsageError(f"--profile-step must be from {steps[0]} to {steps[-1]}, not {options.profile_step}")
    return Plan(steps, min(options.warmup, len(steps) - 1), steps_per_epoch)


def _data_parallel(model: nn.Module) -> nn.Module:
    """Each rank keeps its own batch-norm statistics, which saves a broadcast in every step."""
    wrapper: Any = nn.parallel.DistributedDataParallel
    renamed = "forward_sync_buffers" in inspect.signature(wrapper).parameters  # the older name then warns
    wrapped: nn.Module = wrapper(model, **{"forward_sync_buffers" if renamed else "broadcast_buffers": False})
    return wrapped


def _state(**facts: object) -> None:
    """Puts facts in the capture, for src/present/bench.c."""
    for name, value in facts.items():
        _native.set_property(f"bench.{name}", str(value))


class Job:
    def __init__(self, options: Options, rank: ranks.Rank) -> None:
        self.options, self.rank = options, rank
        self.task = tasks.build(options, rank.device)
        steps_per_epoch = loading.steps_per_epoch(self.task.samples, options)
        self.updater = Updater(self.task.model, options, rank.device)
        rank.seed(options.seed)  # after the weights, which all ranks share; each has its own dropout

        self.checkpoints = Checkpoints(options, self.task.samples.classes, self.updater, rank)
        if options.checkpoint:
            self.checkpoints.check_writable(options.checkpoint)
        self.plan = _plan(options, steps_per_epoch, self.checkpoints.resume(options.resume) if options.resume else 0)

        self.model = _data_parallel(self.task.model) if rank.world_size > 1 else self.task.model

    def run(self) -> None:
        options, plan = self.options, self.plan
        with contextlib.ExitStack() as outputs:
            bar = scalars = None
            if self.rank.number == 0:
                bar = outputs.enter_context(
                    contextlib.closing(ProgressBar(options.name, plan.steps, plan.steps_per_epoch))
                )
            if self.rank.number == 0 and options.tensorboard:
                scalars = outputs.enter_context(contextlib.closing(Scalars(options.tensorboard, plan.steps.start)))
            batches = iter(loading.loader(self.task.samples, options, self.rank.number, plan.steps))
            self._state_plan()
            self.rank.wait_for_device()
            _native.begin_step()
            for step in plan.steps:
                loss = self._train_on(next(batches), step, scalars)
                if bar:
                    bar.show(step, loss)
                self._finish(step)
        _state(loss=loss.item())
        if options.checkpoint:
            self.checkpoints.save(options.checkpoint, plan.steps.stop)

    def _train_on(self, batch: loading.Batch | WorkloadError, step: int, scalars: Scalars | None) -> Tensor:
        if isinstance(batch, WorkloadError):
            raise batch
        inputs, targets = (part.to(self.rank.device, non_blocking=True) for part in batch)
        with self.updater.autocast:
            outputs = self.model(tasks.as_model_input(inputs, self.updater.input_dtype))
        terms = self.task.losses(outputs, targets)
        first, *others = terms.values()
        loss = sum(others, first)
        rate = learning_rate(self.options, step, self.plan.steps_per_epoch)
        self.updater.update(loss, rate)
        if scalars:
            values = {f"loss/{name}": term.item() for name, term in terms.items()} | {"loss/total": loss.item()}
            scalars.add(step, values | {"learning_rate": rate, "loss_scale": self.updater.scaler.get_scale()})
        return loss.detach()

    def _finish(self, step: int) -> None:
        options, plan, done = self.options, self.plan, step + 1
        every = options.checkpoint_every.step(plan.steps_per_epoch) if options.checkpoint_every else 0
        if options.checkpoint and every and done % every == 0 and done < plan.steps.stop:
            self.checkpoints.save(options.checkpoint, done)
        # The host runs ahead of a device. Where a measurement begins or ends, the device must catch up.
        if done in {plan.steps.start + plan.warmup, plan.steps.stop} or options.profile_step in {step, done}:
            self.rank.wait_for_device()
        _native.end_step()

    def _state_plan(self) -> None:
        _state(
            device=self.rank.device.type,
            world_size=self.rank.world_size,
            batch_size=self.options.batch_size,
            parameters=sum(weight.numel() for weight in self.model.parameters()),
            first_step=self.plan.steps.start,
            steps=len(self.plan.steps),
            warmup=self.plan.warmup,
        )


def train(options: Options) -> None:
    with ranks.joined(options) as rank:
        Job(options, rank).run()
