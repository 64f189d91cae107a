"""Forward and backward are CUDA graphs, one of them captured on autograd's thread. The update is not captured."""

import torch

from hardware.job import Job, perceptron

SETTINGS = {"recordings": ["ops", "traced"], "skip": {"cpu": "graphs need a CUDA device"}}

with Job(SETTINGS) as job:
    model = perceptron(256, layers=4).to(job.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    graphed = torch.cuda.make_graphed_callables(model, (torch.randn(64, 256, device=job.device),))
    for _ in job.steps():
        optimizer.zero_grad()
        graphed(torch.randn(64, 256, device=job.device)).square().mean().backward()
        optimizer.step()
    job.state_results(model.parameters())
