"""Failures that the user can mend, which are printed as one line."""

import importlib.util


class WorkloadError(Exception):
    status = 1


class UsageError(WorkloadError):
    status = 2


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch has a class for it only on accelerators, and a loader's worker hands on just the text."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc", "size calculation overflowed")
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and any(s in str(error) for s in signs))


def require(purpose: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            package = {"PIL": "pillow"}.get(module, module)
            raise WorkloadError(f"{purpose} needs {package}: pip install {package}")
