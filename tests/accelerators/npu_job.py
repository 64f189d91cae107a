"""A job under `stepscope run` with a stand-in for torch_npu's native module, which it sets up after importing torch."""

import ctypes
import itertools
import os
import sys
import types

import torch

MIB = 1 << 20
Pointer = ctypes.c_void_p


class Mstx:
    """Attaches the tool as the mstx library does, and calls its slots."""

    def __init__(self):
        self.slots = (Pointer * 6 * 4)()
        self.tables = [(Pointer * 6)(*(ctypes.addressof(row) + 8 * i for i in range(6))) for row in self.slots]

        @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.POINTER(Pointer), ctypes.POINTER(ctypes.c_uint))
        def get_table(module, table, size):
            table[0], size[0] = ctypes.addressof(self.tables[module]), 5 if module == 1 else 6
            return 0

        ctypes.CDLL(os.environ["MSTX_INJECTION_PATH"]).InitInjectionMstx(get_table)

    def call(self, module, slot, *arguments):
        return ctypes.CFUNCTYPE(Pointer, *[Pointer] * len(arguments))(self.slots[module][slot])(*arguments)


class Marks:
    """As torch_npu._C._mstx, which calls no tool unless a profiler collects marks."""

    def __init__(self):
        self.is_on, self.ids, self.open, self.pushed = False, itertools.count(1), {}, []

    def _mark_on_host(self, message, domain):
        if self.is_on:
            mstx.call(1, 1, message.encode(), None)

    def _mark(self, message, stream, device, device_type, domain):
        if self.is_on:
            mstx.call(1, 1, message.encode(), stream)

    def _range_start_on_host(self, message, domain):
        if not self.is_on:
            return 0
        self.open[number := next(self.ids)] = mstx.call(1, 2, message.encode(), None)
        return number

    def _range_end(self, number, domain):
        if self.is_on and number:
            mstx.call(1, 3, self.open.pop(number))

    def _range_push_on_host(self, message, domain):
        if not self.is_on:
            return -1
        self.pushed.append(mstx.call(1, 2, message.encode(), None))
        return len(self.pushed) - 1

    def _range_pop(self, domain):
        if not self.is_on:
            return -1
        mstx.call(1, 3, self.pushed.pop())
        return len(self.pushed)


def attach_observer(observer):
    assert started, "this call would start the device"
    observers.append(observer)


mstx, marks, started, queued, observers = Mstx(), Marks(), [], [], []
sys.modules["torch_npu"] = torch_npu = types.ModuleType("torch_npu")
torch_npu._C = types.ModuleType("torch_npu._C")
vars(torch_npu._C).update(_mstx=marks, _npu_attach_out_of_memory_observer=attach_observer)
torch.npu = types.ModuleType("torch_npu.npu")
torch.npu.is_initialized = torch.cuda.is_initialized = lambda: bool(started)  # as after transfer_to_npu
torch.npu._lazy_call = queued.append
torch.nn.Linear(2, 2)(torch.ones(2))
started.append(True)
for call in queued:
    call()

for marks.is_on in (False, True):
    state = "on" if marks.is_on else "off"
    number = marks._range_start_on_host(f"range {state}", "default")
    depth = marks._range_push_on_host(f"push {state}", "own")
    marks._mark_on_host(f"mark {state}", "default")
    marks._mark(f"stream mark {state}", 7, 0, 20, "own")
    print(number, depth, marks._range_pop("own"), marks._range_end(number, "default"), marks.open)

block = (ctypes.c_uint64 * 3)(1, 0x12C000000000, 3 * MIB)
mstx.call(3, 3, mstx.call(2, 1, b"ptaCaching"), (ctypes.c_uint64 * 5)(1, 1, 1, ctypes.addressof(block), 1))
for observer in observers:
    observer(1, 20 * MIB, 22 * MIB, MIB)
