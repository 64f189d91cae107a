"""`stepscope run --pin`: gives each local rank its own share of the allowed cores."""

import contextlib
import functools
import importlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from stepscope._messages import say_once

Item = TypeVar("Item")
Core = list[int]  # the hardware threads of one physical core
Node = list[Core]  # the cores of one NUMA node


def read_topology(allowed: Iterable[int], system: Path = Path("/sys/devices/system/cpu")) -> list[Node]:
    """Where the kernel gives no topology, there is one node and each CPU is a core."""
    nodes: dict[int, dict[str, Core]] = {}
    for cpu in sorted(allowed):
        folder = system / f"cpu{cpu}"
        node = next((int(link.name.removeprefix("node")) for link in folder.glob("node[0-9]*")), 0)
        siblings = str(cpu)
        with contextlib.suppress(OSError):
            siblings = (folder / "topology" / "thread_siblings_list").read_text().strip()
        nodes.setdefault(node, {}).setdefault(siblings, []).append(cpu)
    return [list(cores.values()) for _, cores in sorted(nodes.items())]


def _split(items: list[Item], parts: int) -> list[list[Item]]:
    """Runs of nearly equal length. With too few items they share, so that none is empty."""
    starts = [len(items) * part // parts for part in range(parts + 1)]
    return [items[starts[part] : max(starts[part + 1], starts[part] + 1)] for part in range(parts)]


def _share_cores(cores: list[Core], ranks: int) -> list[list[int]]:
    """Whole cores while there are enough, as two ranks on one core slow each other."""
    units = cores if len(cores) >= ranks else [[cpu] for core in cores for cpu in core]
    return [sorted(cpu for unit in part for cpu in unit) for part in _split(units, ranks)]


def shares(nodes: list[Node], ranks: int) -> list[list[int]]:
    """The CPUs of each rank. Neighbouring ranks get one node, as their devices usually hang off one socket.

    Ranks in lockstep go at the pace of the slowest. So a share crosses nodes only when keeping to them would leave
    some rank with under half of the cores that an even split gives.
    """
    cores = [core for node in nodes for core in node]
    if ranks < len(nodes):
        groups = [([core for node in group for core in node], 1) for group in _split(nodes, ranks)]
    else:
        counts = [0] * len(nodes)
        for _ in range(ranks):
            counts[max(range(len(nodes)), key=lambda node: len(nodes[node]) / (counts[node] + 1))] += 1
        groups = [(node, count) for node, count in zip(nodes, counts, strict=True) if count]
    if 2 * min(len(group) / count for group, count in groups) < len(cores) / ranks:
        groups = [(cores, ranks)]
    return [share for group, count in groups for share in _share_cores(group, count)]


def _pin(rank: int, ranks: int) -> None:
    import torch

    os.environ.pop("STEPSCOPE_PIN", None)  # a rank's children inherit its share, and must not divide it again
    cpus = shares(read_topology(os.sched_getaffinity(0)), ranks)[rank]
    try:
        for thread in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cpus)
    except OSError as error:
        say_once(f"local rank {rank} is not pinned: {error.strerror}")
        return
    if torch.get_num_threads() > len(cpus):
        torch.set_num_threads(len(cpus))
    say_once(f"local rank {rank} is pinned to CPU {','.join(map(str, cpus))}")


def _run_pinned(function: Callable[..., Any], ranks: int, rank: int, *arguments: Any) -> Any:
    _pin(rank, ranks)
    return function(rank, *arguments)


def _pin_spawned_ranks() -> None:
    """torch.multiprocessing.spawn tells a child its rank only as the first argument of its function."""
    module = importlib.import_module("torch.multiprocessing.spawn")
    original = module.start_processes

    @functools.wraps(original)
    def start_processes(fn: Callable[..., Any], args: Any = (), nprocs: int = 1, *more: Any, **options: Any) -> Any:
        return original(functools.partial(_run_pinned, fn, nprocs), args, nprocs, *more, **options)

    for holder in (module, importlib.import_module("torch.multiprocessing")):
        vars(holder)["start_processes"] = start_processes


def pin_ranks() -> None:
    """Called by the start-up hook when torch has been imported. Pins this process, or else the ranks that it spawns."""
    rank = os.environ.get("LOCAL_RANK", "")
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    if rank.isdecimal() and ranks.isdecimal() and int(rank) < int(ranks):
        _pin(int(rank), int(ranks))
        return
    if rank:
        say_once("--pin needs LOCAL_WORLD_SIZE beside LOCAL_RANK; this process is not pinned")
    _pin_spawned_ranks()
