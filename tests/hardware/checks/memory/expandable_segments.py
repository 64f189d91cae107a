"""Batches of many sizes over segments that grow in place, and shrink once."""

import torch

from hardware.job import Job, perceptron

SETTINGS = {
    "recordings": ["ops"],
    "counts_memory": True,
    "environment": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
}

with Job(SETTINGS) as job:
    width = job.sized(1024, 64)
    model = perceptron(width, layers=3).to(job.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for step in job.steps():
        optimizer.zero_grad()
        model(torch.randn(width * (1 + step * 5 % 7), width, device=job.device)).square().mean().backward()
        if step == 30:
            torch.cuda.empty_cache()
        optimizer.step()
    job.state_results(model.parameters())
