"""Greenlets share a thread, and leave each other's calls open."""

import gevent
import gevent.event
import gevent.queue
import torch
from recording_support import recorded
from torch import nn

from helpers import ask


class Handler(nn.Module):
    def __init__(self, wait=gevent.sleep):
        super().__init__()
        self.wait = wait
        self.head = nn.Linear(4, 4)

    def forward(self, x):
        self.wait()
        return self.head(x)


def calls_by_module(capture):
    rows = ask("ops", capture, "--by", "name,module")["ops"]
    return {row["module"]: row["count"] for row in rows if row["name"] == "aten::addmm"}


def test_each_request_keeps_its_own_modules():
    def serve():
        return Handler()(torch.ones(2, 4)).sum().item()

    with recorded() as capture:
        for _ in range(50):
            gevent.joinall([gevent.spawn(serve) for _ in range(4)], raise_error=True)
            _over_the_freed_modules = [bytes([255]) * size for size in range(512) for _ in range(4)]
    names = ("Handler", "Handler#2", "Handler#3", "Handler#4")
    assert calls_by_module(capture) == {f"{name}.head": 50 for name in names}


def test_a_module_may_be_a_greenlets_first_call_and_be_killed_inside():
    arrived = gevent.event.Event()
    model = Handler(arrived.wait)
    with recorded() as capture:
        requests = [gevent.spawn(model, torch.ones(2, 4)) for _ in range(6)]
        gevent.sleep(0)
        requests[2].kill()
        arrived.set()
        gevent.joinall(requests, raise_error=True)
        nn.Linear(4, 4)(torch.ones(2, 4))
    assert calls_by_module(capture) == {"Handler.head": 5, "Linear": 1}


def test_steps_are_found_beside_a_greenlet_that_waits_inside_a_loader():
    arrivals = gevent.queue.Queue()

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(arrivals)

    model = nn.Sequential(nn.Linear(4, 4))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with recorded() as capture:
        reader = gevent.spawn(list, torch.utils.data.DataLoader(Stream()))
        for step in range(20):
            arrivals.put(step)
            gevent.sleep(0)
            model(torch.ones(2, 4)).sum().backward()
            optimizer.step()
        arrivals.put(StopIteration)
        assert len(reader.get()) == 20
    (rank,) = ask("steps", capture)["ranks"]
    assert rank["steps"] == 20 and rank["phases_us"]["forward"] > 0
    assert calls_by_module(capture) == {"Sequential.0": 20}
