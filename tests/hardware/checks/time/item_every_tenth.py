"""The device bounds the loop, and the host catches up with it only when it reads the loss."""

import torch

from hardware.job import Job, perceptron

SETTINGS = {"recordings": ["ops", "traced"], "steps": 70, "profiled": 10}

with Job(SETTINGS) as job:
    width = job.sized(4096, 128)
    model = perceptron(width, layers=4).to(job.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn(2 * width, width, device=job.device)
    for step in job.steps():
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        if step % 10 == 9:
            print(step, loss.item())
        optimizer.step()
    job.state(waits=[[job.line_of("loss.item()"), 0.1]])
    job.state_results(model.parameters())
