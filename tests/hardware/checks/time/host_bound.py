"""Tiny kernels, so the device waits for each launch. Dropout makes the results depend on the random generator too."""

import torch

from hardware.job import Job, perceptron

SETTINGS = {"recordings": ["light", "ops", "full", "traced"]}

with Job(SETTINGS) as job:
    model = perceptron(64, layers=8, dropout=0.1).to(job.device)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in job.steps():
        optimizer.zero_grad()
        model(torch.randn(8, 64, device=job.device)).square().mean().backward()
        optimizer.step()
    job.state(waits=[])
    job.state_results(model.parameters())
