"""Builds the stand-in for the CUDA runtime."""

import subprocess
from pathlib import Path

import pytest
import torch

from hardware.workspace import stand_in_command

HERE = Path(__file__).parent


def stand_in_environment(folder):
    if not torch.version.cuda:
        pytest.skip("needs a CUDA build of PyTorch")
    if torch.cuda.is_available():
        pytest.skip("there is a real device, which the gpu tests use")
    library = folder / "libcuda.so.1"
    subprocess.run(stand_in_command(library), check=True)
    return {"LD_PRELOAD": str(library), "OMP_NUM_THREADS": "1"}
