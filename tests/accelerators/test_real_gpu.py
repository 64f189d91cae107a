"""The whole check on real CUDA or ROCm hardware. scripts/check-hardware runs these."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from helpers import ask, stepscope

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


def test_each_probe_agrees_with_pytorch():
    for device in ask("doctor", status=None)["devices"]:
        assert {name: each["detail"] for name, each in device["probes"].items() if each["status"] != "ok"} == {}


def test_a_run_with_a_cuda_graph_gives_the_same_losses_and_every_answer():
    Path("train.py").write_text(
        "import torch\n"
        "torch.manual_seed(0)\n"
        "model, kept = torch.nn.Linear(256, 256).cuda(), []\n"
        "optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)\n"
        "batch = torch.randn(64, 256, device='cuda')\n"
        "for step in range(60):\n"
        "    loss = model(batch).sum()\n"
        "    loss.backward()\n"
        "    kept.append(torch.ones(1 << 18, device='cuda'))\n"
        "    optimizer.step()\n"
        "    print(loss.item())\n"
        "graph = torch.cuda.CUDAGraph()\n"
        "with torch.no_grad(), torch.cuda.graph(graph):\n"
        "    output = model(batch)\n"
        "graph.replay()\n"
        "print(output.sum().item())\n"
    )
    plain = subprocess.run([sys.executable, "train.py"], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert stepscope("run", "--device-time", "--kernels", "10:14", "train.py").stdout == plain
    assert [(leak["device"], leak["line"]) for leak in ask("leaks")["leaks"]] == [("cuda:0", 9)]
    assert ask("steps")["ranks"][0]["device_time"]["mean_us"] > 0
    assert {7, 9, 10} <= {row["line"] for row in ask("kernels")["lines"]}
