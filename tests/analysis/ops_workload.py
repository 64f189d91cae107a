"""Trains an MLP, a CNN and a transformer under torch.profiler; writes its trace and its own tables."""

import json
from pathlib import Path

import torch
import torch._dynamo  # the first optimizer would import it, which is slow under with_stack
from torch import nn
from torch.profiler import ProfilerActivity, profile, record_function


def train(model, batch):
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(2):
        optimizer.zero_grad()
        with record_function("predict"):
            loss = model(batch).square().mean()  # the forward line
        loss.backward()
        optimizer.step()


def train_all():
    train(nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2)), torch.ones(4, 8))
    train(nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.MaxPool2d(2)), torch.ones(2, 1, 8, 8))
    train(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), torch.ones(2, 3, 8))


def table(rows):
    return [
        {
            "name": row.key,
            "shapes": row.input_shapes,
            "count": row.count,
            "total_us": row.cpu_time_total,
            "self_us": row.self_cpu_time_total,
            "self_cpu_bytes": row.self_cpu_memory_usage,
        }
        for row in rows
    ]


def in_no_row(events):
    """Recent PyTorch takes Python calls off the self time of the range around them, and then leaves out their rows."""
    for call in (event for event in events if getattr(event, "is_python_function", False)):
        around = call
        while around and around.is_python_function:
            around = around.cpu_parent
        if around:
            yield {"name": around.key, "count": 0, "total_us": 0, "self_us": call.self_cpu_time_total}


if __name__ == "__main__":
    torch.set_num_threads(1)
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True, profile_memory=True, with_stack=True) as run:
        train_all()
    run.export_chrome_trace("trace.json")
    tables = {"by_name": table(run.key_averages()), "by_shape": table(run.key_averages(group_by_input_shape=True))}
    tables["in_no_row"] = list(in_no_row(run.events()))
    Path("tables.json").write_text(json.dumps(tables))
