"""Tells the recorder of each process group, and of the threads that came with it (src/probes/torch/collectives.h)."""

import array
import functools
import os
from typing import Any

import torch.distributed

from stepscope import _native, _observers
from stepscope._messages import say_once

_known_threads: set[str] = set()


def _add_group(group_name: object, *_group: object, **_keywords: object) -> None:
    try:
        threads = set(os.listdir("/proc/self/task"))
        _native.add_process_group(str(group_name), array.array("q", map(int, threads - _known_threads)))
        _known_threads.clear()
        _known_threads.update(threads)
        _native.install_probe("collective_waits")
    except Exception as error:
        if _observers.raised_by_signal_handler(error):
            raise
        say_once(f"waits for collectives will count as the phase around them: {error}")


@functools.cache
def install() -> None:
    if not torch.distributed.is_available():
        return
    c10d: Any = torch.distributed.distributed_c10d
    _native.call_after(c10d._register_process_group, _add_group)
    earlier = list(c10d._world.pg_names.values())
    if earlier:
        _add_group(earlier[0] if len(earlier) == 1 else "")
