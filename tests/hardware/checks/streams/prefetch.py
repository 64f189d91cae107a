"""Forked workers load batches into pinned memory, and a side stream copies the next one while this one trains."""

from collections.abc import Iterator

import torch

from hardware.job import Job, perceptron

SETTINGS = {"recordings": ["ops", "traced"]}


def prefetched(loader: torch.utils.data.DataLoader, job: Job) -> Iterator[torch.Tensor]:
    side, ready = job.backend.Stream(), None
    for batch in loader:
        with job.backend.stream(side):
            coming = batch.to(job.device, non_blocking=True)
        if ready is not None:
            yield ready
        job.backend.current_stream().wait_stream(side)
        if job.is_cuda:
            coming.record_stream(torch.cuda.current_stream())
        ready = coming


with Job(SETTINGS) as job:
    width = job.sized(4096, 64)
    model = perceptron(width, layers=4).to(job.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    # Each item is a whole batch. They are narrow, because /dev/shm may be small.
    items, repeats = [torch.randn(width, 64)] * 100, width // 64
    loader = torch.utils.data.DataLoader(items, batch_size=None, num_workers=2, pin_memory=job.is_cuda)
    for _, batch in zip(job.steps(), prefetched(loader, job), strict=False):
        optimizer.zero_grad()
        model(batch.repeat(1, repeats)).square().mean().backward()
        optimizer.step()
    job.state(has_unprofiled_threads=True)  # torch.profiler misses the operators of the thread that pins
    job.state_results(model.parameters())
