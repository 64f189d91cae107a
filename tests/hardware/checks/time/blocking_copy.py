"""The device bounds the loop, and the host waits for it inside the iterator, where that looks like slow input."""

from collections.abc import Iterator

import torch

from hardware.job import Job, perceptron

SETTINGS = {"recordings": ["ops"]}


def batches(rows: int, device: torch.device) -> Iterator[torch.Tensor]:
    tokens = torch.randint(100, (rows,))
    while True:
        yield tokens.to(device)


with Job(SETTINGS) as job:
    width = job.sized(4096, 128)
    table = torch.randn(100, width, device=job.device)
    model = perceptron(width, layers=4).to(job.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for _, batch in zip(job.steps(), batches(2 * width, job.device), strict=False):
        optimizer.zero_grad()
        model(table[batch]).square().mean().backward()
        optimizer.step()
    job.state(waits=[[job.line_of("yield tokens"), 1]])
    job.state_results(model.parameters())
