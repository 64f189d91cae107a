"""Whose out-of-memory kill it was. A test cannot starve the machine, so the kernel's counters are files of its own."""

import re
import subprocess
from pathlib import Path

import pytest

from helpers import stepscope

REDIRECT = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
FILE *fopen(const char *path, const char *mode)
{
    FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
    return real(path + (strstr(path, "cgroup") || strstr(path, "vmstat")), mode);
}
"""
MACHINE = "proc/vmstat"
V2 = "sys/fs/cgroup/job/memory.events"
V1 = "sys/fs/cgroup/memory/job/memory.oom_control"
CONTAINER = "sys/fs/cgroup/memory/memory.oom_control"


@pytest.fixture(scope="module")
def redirect(tmp_path_factory):
    path = tmp_path_factory.mktemp("oom") / "redirect.so"
    subprocess.run(["cc", "-xc", "-", "-shared", "-fPIC", "-o", path, "-ldl"], input=REDIRECT, text=True, check=True)
    return str(path)


@pytest.mark.parametrize(
    ("own", "rises", "ending", "is_ours"),
    [
        (V2, V2, "exit 1", True),
        (V1, V1, "exit 1", True),
        (CONTAINER, CONTAINER, "kill -KILL $$", True),
        (V2, V2, "kill -TERM $$", False),
        (V2, MACHINE, "kill -KILL $$", False),
        (V1, MACHINE, "kill -KILL $$", False),
        (MACHINE, MACHINE, "kill -KILL $$", True),
        (MACHINE, MACHINE, "exit 137", True),
        (MACHINE, MACHINE, "kill -TERM $$", False),
        (MACHINE, MACHINE, "exit 1", False),
    ],
)
def test_another_jobs_kill_is_not_taken_for_ours(redirect, own, rises, ending, is_ours):
    counter = "oom_kill_disable 0\noom_kill 3\n"
    for name, text in {"proc/self/cgroup": "4:memory:/job\n0::/job\n", MACHINE: counter, own: counter}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    job = f"echo oom_kill 4 >{MACHINE}; echo oom_kill 4 >{rises}; {ending}"
    stepscope("run", "-q", "-o", "capture", "--", "sh", "-c", job, env={"LD_PRELOAD": redirect}, status=None)
    (run_file,) = (each for each in Path("capture").iterdir() if each.is_file())
    assert (int(re.search(r"oom_kill (\d+)", run_file.read_text())[1]) > 0) == is_ours
