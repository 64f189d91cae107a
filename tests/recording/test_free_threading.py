"""A job that runs without the GIL keeps running without it. All but the first test need a free-threaded Python:

scripts/matrix /path/to/bin/python3.14t -- tests/recording/test_free_threading.py
"""

import subprocess
import sys
import sysconfig
import types
from pathlib import Path

import pytest

import stepscope as api
from helpers import ask, stepscope
from stepscope import _gil

free_threaded = pytest.mark.skipif("t" not in sys.abiflags, reason="this Python always has the GIL")

JOB = """
import sys, torch, stepscope, stepscope._collate
model = torch.nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters())
for _ in range(5):
    with stepscope.range("forward"), stepscope.describe("mine"):
        model(torch.ones(2)).sum().backward()
    optimizer.step()
print(sys._is_gil_enabled())
"""


def test_start_raises_without_the_gil(monkeypatch):
    flags = types.SimpleNamespace(gil=None)
    without = types.SimpleNamespace(version_info=(3, 14), abiflags="t", flags=flags, _is_gil_enabled=bool)
    without._current_frames = dict
    monkeypatch.setattr(_gil, "sys", without)
    with pytest.raises(RuntimeError, match="set PYTHON_GIL=1"):
        api.start("capture")
    assert not api.is_recording() and not Path("capture").exists()


@free_threaded
def test_the_job_runs_unrecorded_and_start_raises():
    Path("job.py").write_text(JOB)
    done = stepscope("run", "-q", sys.executable, "job.py")
    assert done.stdout == "False\n"
    assert done.stderr.count("this process will not be recorded: recording needs the GIL") == 1
    started = subprocess.run(
        [sys.executable, "-c", "import stepscope; stepscope.start()"], capture_output=True, check=False
    )
    assert b"RuntimeError: recording needs the GIL" in started.stderr


@free_threaded
def test_with_the_gil_on_it_is_recorded():
    Path("job.py").write_text(JOB)
    assert stepscope("run", "-q", sys.executable, "job.py", env={"PYTHON_GIL": "1"}).stdout == "True\n"
    assert ask("steps")["ranks"][0]["steps"] == 5


@free_threaded
@pytest.mark.parametrize("needs_gil", [False, True])
def test_an_extension_module_turns_the_gil_on_for_good_only_if_it_needs_it(needs_gil):
    Path("extension.c").write_text(
        "#include <Python.h>\n"
        "PyMODINIT_FUNC PyInit_extension(void) {\n"
        '    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "extension"};\n'
        "    PyObject *module = PyModule_Create(&definition);\n"
        + (
            ""
            if needs_gil
            else 'PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED); PyImport_ImportModule("torch");'
        )
        + "return module; }\n"
    )
    include = sysconfig.get_path("include")
    subprocess.run(["cc", "-shared", "-fPIC", "-I", include, "extension.c", "-o", "extension.so"], check=True)
    Path("job.py").write_text("import extension" + JOB)
    done = stepscope("run", "-q", sys.executable, "job.py")
    assert done.stdout == f"{needs_gil}\n"
    assert ("process will not be recorded" in done.stderr) != needs_gil
