"""The device bounds the loop, and the host waits for it in every step."""

import torch

from hardware.job import Job, perceptron

SETTINGS = {"recordings": ["ops"]}

with Job(SETTINGS) as job:
    width = job.sized(4096, 128)
    model = perceptron(width, layers=4).to(job.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn(2 * width, width, device=job.device)
    for _ in job.steps():
        job.backend.synchronize()
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    job.state(waits=[[job.line_of(".synchronize()"), 1]])
    job.state_results(model.parameters())
