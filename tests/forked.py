"""Runs a script in a process of its own that has PyTorch imported already, which saves about four seconds.

A test of `stepscope run`, of start-up or of the interpreter's exit needs a new interpreter instead.
"""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

import stepscope

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["torch", "torch._dynamo", "stepscope"])
_TIMEOUT_SECONDS = 600


def _child(arguments, folder, environment, log, recording):
    multiprocessing.set_start_method("fork", force=True)  # for the script's DataLoaders
    for descriptor in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv = arguments
    if recording:
        stepscope.start(**recording)
    _variables = runpy.run_path(arguments[0], run_name="__main__")  # alive until the recording ends, as in a real run
    if recording:
        stepscope.stop()


def run_script(script, *arguments, cwd=".", env=None, recording=None):
    """Checks that it succeeds, and returns all that it printed."""
    words = [os.path.abspath(script), *map(str, arguments)]
    with tempfile.NamedTemporaryFile() as log:
        child = _SERVER.Process(target=_child, args=(words, cwd, os.environ | (env or {}), log.name, recording))
        child.start()
        child.join(_TIMEOUT_SECONDS)
        child.kill()
        printed = Path(log.name).read_text()
    assert child.exitcode == 0, f"status {child.exitcode}\n{printed}"
    return printed


def record_script(output, script, *arguments, env=None, **options):
    """Records the whole script into `output`. `options` are those of stepscope.start()."""
    return run_script(script, *arguments, env=env, recording={"output": output, **options})
