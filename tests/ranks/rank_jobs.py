"""Small real jobs on gloo. `python rank_jobs.py` records each into a folder of its name, with a folder per rank.

The ranks are forked, so that torch is imported once.
"""

import contextlib
import datetime
import json
import os
import signal
import time
from pathlib import Path

import torch
import torch._dynamo  # which an optimizer would import in every rank
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import register_optimizer_step_post_hook

import stepscope

STEPS = 16
LATE = 0.05
FORK = torch.multiprocessing.get_context("fork")


class Lateness:
    """Makes one rank late at a point that both pass, by a margin that a busy machine cannot eat up."""

    def __init__(self):
        self.passed = FORK.Semaphore(0)
        self.held_up = FORK.RawArray("d", 2)  # each rank's latest waits for a core
        self.total = None

    def impose_on(self, late_rank):
        schedule = Path("/proc/thread-self/schedstat")
        total = int(schedule.read_text().split()[1]) / 1e9 if schedule.exists() else 0
        self.held_up[dist.get_rank()], self.total = total - (self.total or total), total
        if dist.get_rank() == late_rank:
            self.passed.acquire()
            time.sleep(LATE + min(2 * sum(self.held_up), 0.5))
        else:
            self.passed.release()


lateness = Lateness()


def train(model, before=lambda step: None, after=lambda step: None, batches=None):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step, batch in enumerate(batches or [torch.ones(4, 8)] * STEPS):
        before(step)
        model(batch).sum().backward()
        after(step)
        optimizer.step()
        optimizer.zero_grad()


def parallel():
    return DistributedDataParallel(nn.Linear(8, 8))


class SlowLinear(nn.Linear):
    def forward(self, inputs):
        lateness.impose_on(1)
        return super().forward(inputs)


class SlowData(torch.utils.data.TensorDataset):
    def __getitem__(self, index):
        lateness.impose_on(0)
        return super().__getitem__(index)[0]


def balanced(rank):
    train(parallel(), before=lambda step: time.sleep(LATE if step % 4 == rank else 0.01))


def slow_forward(rank):
    train(DistributedDataParallel(SlowLinear(8, 8)))


def light(rank):
    slow_forward(rank)


def slow_data(rank):
    train(parallel(), batches=torch.utils.data.DataLoader(SlowData(torch.ones(STEPS, 8))))


def sharded(rank):
    mesh = dist.device_mesh.init_device_mesh("cpu", (2,))
    train(fully_shard(nn.Sequential(SlowLinear(8, 8)), mesh=mesh))


def by_hand(rank):
    """Times its own collectives, on two groups."""
    group, blocked = dist.new_group(), []

    def communicate(step):
        lateness.impose_on(1)
        began = time.perf_counter()
        dist.all_reduce(torch.ones(1), group=group, async_op=True).wait()
        dist.barrier()
        dist.all_reduce(torch.ones(1))
        blocked.append(time.perf_counter() - began)

    train(nn.Linear(8, 8), after=communicate)
    Path(f"blocked{rank}.json").write_text(json.dumps(blocked))


def averages_now_and_then(rank):
    """The ranks meet in one step out of four, and rank 1 is late in its optimizer."""
    register_optimizer_step_post_hook(lambda *_: lateness.impose_on(1))
    train(nn.Linear(8, 8), after=lambda step: step % 4 == 3 and dist.all_reduce(torch.ones(1)))


def pipeline(rank):
    def pass_on(step):
        for call in (dist.send, dist.recv) if rank else (dist.recv, dist.send):
            call(torch.ones(1), 1 - rank)

    train(SlowLinear(8, 8), after=pass_on)


def meet(place):
    """With no collective. A rank that left any sooner could break the last one for the other."""
    Path(f"{place}{dist.get_rank()}.here").touch()
    while not Path(f"{place}{1 - dist.get_rank()}.here").exists():
        time.sleep(0.01)


def killed(rank):
    def die(step):
        if step == 8:
            meet("killed")
        if rank == 1 and step == 8:
            os.kill(os.getpid(), signal.SIGKILL)

    with contextlib.suppress(RuntimeError):
        train(parallel(), before=die)


def uneven(rank):
    with contextlib.suppress(RuntimeError):
        train(parallel(), after=lambda step: step == 7 and meet("uneven"), batches=[torch.ones(4, 8)] * (8 + rank))


def imported(rank):
    model = DistributedDataParallel(SlowLinear(8, 8))
    with torch.profiler.profile(schedule=torch.profiler.schedule(wait=0, warmup=1, active=100)) as profiler:
        train(model, before=lambda step: profiler.step())
    profiler.export_chrome_trace(f"imported/trace{rank}.json")


def run_rank(job, rank):
    if job is not imported:
        stepscope.start(f"{job.__name__}/node{rank}", level="light" if job is light else "ops")
    store = f"file://{Path(job.__name__).absolute()}.store"
    dist.init_process_group("gloo", store, datetime.timedelta(seconds=120), world_size=2, rank=rank)
    job(rank)
    if job is not imported:
        stepscope.stop()
    if job not in (killed, uneven):
        dist.barrier()


def main():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    late = (slow_forward, light, slow_data, sharded, by_hand, averages_now_and_then, pipeline, imported)
    for job in (balanced, *late, killed, uneven):
        Path(job.__name__).mkdir()
        ranks = [FORK.Process(target=run_rank, args=(job, n)) for n in range(2)]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join()


if __name__ == "__main__":
    main()
