"""Real torchrun agents on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from helpers import ask, stepscope

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
TRAIN = """
import os, pathlib, signal, torch
torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
pathlib.Path(f"pid{rank}").write_text(str(os.getpid()))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(1000):
    if rank == 1 and step == 12:
        pathlib.Path("stopping").touch()
        os.kill(os.getpid(), signal.SIGSTOP)
    model(torch.ones(4, 8)).sum().backward()
    optimizer.step()
"""


def torchrun():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--master-port={port}"]


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def test_two_agents_merge_and_the_stopped_rank_is_named():
    Path("train.py").write_text(TRAIN)
    launcher = [*torchrun(), "--nnodes=2", "--nproc-per-node=1"]
    agents = [
        subprocess.Popen(
            ["stepscope", "run", "-q", "-o", f"node{node}", *launcher, f"--node-rank={node}", "train.py"],
            env={**os.environ, **LOOPBACK},
        )
        for node in range(2)
    ]
    try:
        wait_for(Path("stopping").exists)
        # Well past the second that counts as long: a killed rank is known to have waited only until its last sample.
        wait_for(lambda: (ask("ranks", "node0", "node1")["stuck"] or {}).get("waited_us", 0) > 3e6)
        hung = ask("ranks", "node0", "node1")
    finally:
        for pid in sorted(Path().glob("pid*")):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid.read_text()), signal.SIGKILL)
        for agent in agents:
            agent.terminate()
            agent.wait(120)

    assert [(rank["steps"], rank["ending"]) for rank in hung["ranks"]] == [(12, "running")] * 2
    assert hung["ranks"][0]["last"]["activity"].startswith("in backward")
    for node in range(2):
        stepscope("digest", f"node{node}", "-o", f"node{node}.digest")
    for answer in (hung, ask("ranks", "node0", "node1"), ask("ranks", "node0.digest", "node1.digest")):
        assert (answer["stuck"]["cause"], answer["stuck"]["ranks"]) == ("never-entered", [1])
