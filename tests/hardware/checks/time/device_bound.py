"""Large products and no wait, so the host runs ahead until the launch queue is full."""

import torch

from hardware.job import Job, perceptron

SETTINGS = {"recordings": ["light", "ops", "traced"]}

with Job(SETTINGS) as job:
    width = job.sized(4096, 128)
    model = perceptron(width, layers=4).to(job.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    batch = torch.randn(2 * width, width, device=job.device)
    for _ in job.steps():
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    job.state(waits=[])
    job.state_results(model.parameters())
