"""A list keeps a copy of each step's output."""

import torch

from hardware.job import Job, perceptron

SETTINGS = {"recordings": ["light", "ops", "full"], "counts_memory": True}

with Job(SETTINGS) as job:
    model = perceptron(256, layers=2).to(job.device)
    optimizer = torch.optim.AdamW(model.parameters())
    outputs = []
    for _ in job.steps():
        optimizer.zero_grad()
        output = model(torch.randn(512, 256, device=job.device))
        output.square().mean().backward()
        outputs.append(output.detach().clone())
        optimizer.step()
    job.state(leaks=[{"line": job.line_of("outputs.append"), "bytes_per_step": output.nbytes}])
    job.state_results(model.parameters())
