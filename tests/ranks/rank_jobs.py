"""Small real jobs on gloo. As a script, it records each into a folder of its name.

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
from timed_loops import Timers

STEPS = 16
LATE = 0.05
FORK = torch.multiprocessing.get_context("fork")
passed = FORK.Semaphore(0)
timers = Timers()


def make_late(rank):
    """Both ranks pass this point. The late one sleeps once the other has gone by."""
    if dist.get_rank() == rank:
        passed.acquire()
        time.sleep(LATE)
    else:
        passed.release()


def train(model, before=lambda step: None, after=lambda step: None, batches=None):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    optimizer.register_step_post_hook(lambda *_: timers.lap("update"))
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
        make_late(1)
        return super().forward(inputs)


class SlowData(torch.utils.data.TensorDataset):
    def __getitem__(self, index):
        make_late(0)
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
    group = dist.new_group()

    def communicate(step):
        make_late(1)
        with timers.of("communication"):
            dist.all_reduce(torch.ones(1), group=group, async_op=True).wait()
            dist.barrier()
            dist.all_reduce(torch.ones(1))

    train(nn.Linear(8, 8), after=communicate)


def averages_now_and_then(rank):
    """The ranks meet in one step out of four, and rank 1 is late in its optimizer."""
    register_optimizer_step_post_hook(lambda *_: make_late(1))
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


# The rank that is late, and the phase in which it is.
STRAGGLERS = {
    slow_forward: (1, "forward"),
    light: (1, "forward"),
    slow_data: (0, "data"),
    sharded: (1, "forward"),
    by_hand: (1, "other"),
    averages_now_and_then: (1, "optimizer"),
    pipeline: (1, "forward"),
    imported: (1, "forward"),
}


def run_rank(job, rank):
    torch.set_num_threads(1)  # After a fork this rebuilds a thread pool, which crashes if two threads do it at once.
    if job is not imported:
        stepscope.start(f"{job.__name__}/node{rank}", level="light" if job is light else "ops")
    store = f"file://{Path(job.__name__).absolute()}.store"
    dist.init_process_group("gloo", store, datetime.timedelta(seconds=120), world_size=2, rank=rank)
    with timers.of("loop"):
        job(rank)
    if job is not imported:
        stepscope.stop()
    Path(f"{job.__name__}-timers{rank}.json").write_text(json.dumps(timers.microseconds))
    if job not in (killed, uneven):
        dist.barrier()


def record(job):
    """Leaves a folder of the job's name with a folder for each rank, and each rank's timers in NAME-timersRANK.json."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    Path(job.__name__).mkdir()
    ranks = [FORK.Process(target=run_rank, args=(job, n)) for n in range(2)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()


if __name__ == "__main__":
    for each in (*STRAGGLERS, killed, uneven):
        record(each)
