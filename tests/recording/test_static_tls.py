"""The loader has little room for the thread-local variables of libraries that come late, and PyTorch may use it up."""

import subprocess
from pathlib import Path

import pytest

from helpers import ask, stepscope

USE_UP = """
import ctypes, itertools, pathlib, shutil, sys

def use_up_the_room():
    for size in (256, 16, 1):
        for copy in itertools.count():
            try:
                ctypes.CDLL(shutil.copy(f"{size}.so", f"./{size}-{copy}.so"))
            except OSError as error:
                assert "static TLS" in str(error)
                break
"""


@pytest.fixture(autouse=True)
def _fillers(_own_folder):
    for size in (256, 16, 1):
        source = f"__thread char room[{size}] __attribute__((aligned(1))); char *use(void) {{ return room; }}"
        command = ["cc", "-shared", "-fPIC", "-ftls-model=initial-exec", "-xc", "-", "-o", f"{size}.so"]
        subprocess.run(command, input=source, text=True, check=True)


def test_a_job_is_recorded_in_full_when_torch_leaves_no_room():
    Path("train.py").write_text(
        USE_UP + "class Late:\n"
        "    def find_spec(name, *rest):\n"
        "        if name == 'torch.optim':\n"
        "            use_up_the_room()\n"
        "sys.meta_path.insert(0, Late)\n"
        "import torch\n"
        "assert pathlib.Path('1-0.so').exists()\n"
        "torch.ones(3)\n"
    )
    assert "not be recorded" not in stepscope("run", "train.py").stderr
    assert "aten::ones" in [row["name"] for row in ask("ops")["ops"]]


def test_with_no_room_from_the_start_the_job_runs_and_the_loaders_reason_is_given():
    Path("torch.py").touch()
    Path("train.py").write_text(USE_UP + "use_up_the_room()\nimport torch\nprint('stepscope' in sys.modules)\n")
    done = stepscope("run", "-q", "train.py")
    assert done.stdout == "False\n"
    assert "libstepscope_tls.so: cannot allocate memory in static TLS block" in done.stderr


def test_a_process_that_never_imports_torch_loads_nothing():
    Path("other.py").write_text(
        "import sys\nprint('ctypes' in sys.modules, 'libstepscope' in open('/proc/self/maps').read())"
    )
    assert stepscope("run", "-q", "other.py").stdout == "False False\n"
