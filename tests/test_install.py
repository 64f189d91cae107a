"""A wheel, and an install straight from git, each run the main job in a new environment outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from helpers import ROOT

# Only what the new environment holds may be found: not the build under test.
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, **variables):
    done = subprocess.run(command, capture_output=True, text=True, env=CLEAN | variables, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def environment(tmp_path):
    """A new one, which borrows this interpreter's PyTorch and pip. Returns its folder of commands."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    borrowed = run(sys.executable, "-I", "-c", "import sys; print(*sys.path, sep='\\n')").stdout
    (packages,) = (tmp_path / "env").glob("lib/python3*/site-packages")
    (packages / "borrowed.pth").write_text(borrowed)
    return tmp_path / "env" / "bin"


def check_main_job(commands):
    script = Path(shutil.copy(ROOT / "examples" / "leaky_training.py", "."))
    assert "LEAK" in run(commands / "stepscope", "run", script).stderr
    (leak,) = json.loads(run(commands / "stepscope", "leaks", "--json").stdout)["leaks"]
    assert "model(noisy)" in script.read_text().splitlines()[leak["line"] - 1]
    assert leak["bytes_per_step"] == pytest.approx(128 * 1024 * 4, rel=0.01)
    assert json.loads(run(commands / "stepscope", "ops", "--json").stdout)["ops"]


def build_wheel():
    """A portable one where the system has the static libraries for it, as Debian and Ubuntu do."""
    if run("cc", "-print-file-name=libsqlite3.a").stdout.strip() == "libsqlite3.a":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT)
        return next(Path("dist").iterdir())
    run(ROOT / "scripts" / "wheel", "dist", PYTHON=sys.executable)
    (wheel,) = Path("dist").glob("*-manylinux*.whl")
    with zipfile.ZipFile(wheel) as archive:
        files = {Path(name).name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
    assert b"Redistribution and use" in files["zstd.txt"] and b"public" in files["sqlite.txt"]
    for name in "stepscope", "libstepscope.so":
        assert files[name].startswith(b"\x7fELF") and not re.search(rb"lib(zstd|sqlite3)[-.\w]*\.so", files[name])
    return wheel


def test_a_wheel_runs_the_main_job_and_a_workload(environment):
    run(environment / "python", "-m", "pip", "install", "--no-index", "--ignore-installed", build_wheel())
    check_main_job(environment)
    assert json.loads(run(environment / "stepscope", "bench", "tiny", "--steps=5", "--json").stdout)["steps"] == 5
    run(environment / "python", "-c", "import stepscope.data")
    assert (environment.parent / "share/man/man1/stepscope.1").read_text().startswith(".TH STEPSCOPE 1")
    run(environment / "python", "leaky_training.py", STEPSCOPE_OUTPUT="unwrapped", STEPSCOPE_LEVEL="light")
    assert json.loads(run(environment / "stepscope", "leaks", "unwrapped", "--json").stdout)["leaks"]
    # These two ignore or replace the PYTHONPATH that carries the start-up hook.
    job = f"{environment / 'python'} %s -c 'import torch; torch.ones(1).sin()'"
    line = f"{job % '-I'}; PYTHONPATH=. {job % ''}"
    run(environment / "stepscope", "run", "-o", "hidden", "sh", "-c", line)
    assert len(list(Path("hidden").glob("*/steps"))) == 2


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy is not a git checkout")
def test_an_install_from_git_runs_the_main_job(environment):
    install = ["-m", "pip", "install", "--no-build-isolation", "--ignore-installed", f"git+{ROOT.as_uri()}"]
    # pip clones under TMPDIR, and ccache knows the same sources there once it is told to leave that part out.
    run(environment / "python", *install, TMPDIR=os.getcwd(), CCACHE_BASEDIR=os.getcwd())
    check_main_job(environment)
