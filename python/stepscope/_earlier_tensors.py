"""Finds the tensors that existed before the recording began."""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from stepscope import _devices, _native
from stepscope._storages import gradient_of, instances_of, storages_of

_BASE: Any = torch._C.TensorBase


def _live_storages() -> Iterator[torch.UntypedStorage]:
    # Storages are reached only through tensors: PyTorch 2.6 leaves some behind that point at freed memory.
    for tensor in instances_of(torch.Tensor):
        yield from storages_of(tensor)
        if _BASE.is_leaf.__get__(tensor) and (gradient := gradient_of(tensor)) is not None:
            yield from storages_of(gradient)


def _release(folder: str | None, device: str, address: int) -> None:
    if folder == _native.folder():
        _native.release(device, address)


def adopt_borrowed(storage: torch.UntypedStorage) -> bool:
    """Counts a storage that borrows an array's memory. False when it is not one."""
    device, address = str(storage.device), storage.data_ptr()
    if device != "cpu" or storage.resizable() or storage.is_shared():
        return False
    if adopted := _native.adopt(device, address, storage.nbytes(), "numpy"):
        weakref.finalize(storage, _release, _native.folder(), device, address).atexit = False
    return adopted


def adopt() -> None:
    with torch._C.DisableTorchFunction():
        for storage in _live_storages():
            with contextlib.suppress(RuntimeError):
                if _devices.why_unseen(storage.device.type):
                    continue
                device, address = str(storage.device), storage.data_ptr()
                # A storage that cannot be resized may be borrowed memory. The allocator would never report its free.
                if _native.adopt(device, address, storage.nbytes(), "earlier") and not storage.resizable():
                    weakref.finalize(storage, _release, _native.folder(), device, address).atexit = False
