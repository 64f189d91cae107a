"""A transformer in bfloat16 autocast, with accumulation, clipping and a fused optimizer.

Attention's backward pass is not deterministic, so the results are not compared.
"""

import torch
from torch import nn

from hardware.job import Job

SETTINGS = {"recordings": ["ops", "full", "traced"], "steps": 40, "profiled": 2, "counts_memory": True}
VOCABULARY = 512


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        query, key, value = self.project(hidden).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        hidden = hidden + attended.transpose(1, 2).flatten(2)
        return hidden + self.mix(hidden)


with Job(SETTINGS) as job:
    width, rows, length = job.sized((1024, 16, 1024), (64, 2, 16))
    layers = nn.Embedding(VOCABULARY, width), Block(width), Block(width), nn.Linear(width, VOCABULARY)
    model = nn.Sequential(*layers).to(job.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    for _ in job.steps():
        optimizer.zero_grad()
        for _ in range(2):
            tokens = torch.randint(VOCABULARY, (rows, length), device=job.device)
            with torch.autocast(job.device.type, torch.bfloat16):
                loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
            loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
