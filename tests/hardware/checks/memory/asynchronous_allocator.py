"""CUDA's own allocator in the place of PyTorch's."""

import torch

from hardware.job import Job, perceptron

SETTINGS = {
    "recordings": ["ops"],
    "counts_memory": True,
    "environment": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
}

with Job(SETTINGS) as job:
    model = perceptron(256, layers=2).to(job.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for _ in job.steps():
        optimizer.zero_grad()
        model(torch.randn(64, 256, device=job.device)).square().mean().backward()
        optimizer.step()
    job.state_results(model.parameters())
