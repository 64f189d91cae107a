"""A small training that is healthy, or goes wrong in the way that its argument names."""

import os
import resource
import signal
import sys
import time
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

import stepscope

KIND = sys.argv[1]
STEPS, BATCH, WIDTH = 16, 256, 512


class Batches(Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        if KIND == "slow":
            time.sleep(0.04)
        is_too_large = KIND == "out_of_memory" and index == STEPS - 1
        return torch.ones(BATCH * (400 if is_too_large else 1), WIDTH)


def limit_memory(room):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + room, used + room))


torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 64))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
outputs, total = [], torch.zeros(())
if KIND == "leaking":
    stepscope.watch(total, "total")
if KIND == "out_of_memory":
    limit_memory(512 << 20)
if KIND == "two_ranks":
    torch.distributed.init_process_group("gloo")
    if torch.distributed.get_rank() == 1:
        model[1].register_forward_hook(lambda *_: time.sleep(0.03))
    model = nn.parallel.DistributedDataParallel(model)

for step, batch in enumerate(DataLoader(Batches(), batch_size=None, num_workers=int(KIND == "slow"))):
    optimizer.zero_grad()
    output = model(batch)
    loss = output.square().mean()
    loss.backward()
    optimizer.step()
    total += loss.detach() / (step != 12)  # an overflow, for the watch
    if KIND in ("leaking", "light", "killed"):
        outputs.append(output.detach())

if KIND == "killed":
    os.kill(os.getpid(), signal.SIGKILL)
if KIND == "two_ranks":
    torch.distributed.destroy_process_group()
if KIND == "healthy":
    with torch.no_grad():
        for _ in range(3):
            model.eval()(batch)
