"""On NFS, another machine sees what is written and closed, but a mapped file's changes only when they are sent."""

import os
import select
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import ask, stepscope
from stepscope import get_library

# Preloaded, it says that a folder named "nfs" is on NFS, and prints what the background thread asks and sends.
SHIM = r"""
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>
int statfs(const char *path, struct statfs *facts)
{
    *facts = (struct statfs){.f_type = strstr(path, "nfs/") ? 0x6969 : 0xef53};
    return syscall(SYS_gettid) != getpid() && dprintf(1, "asked\n") < 0;
}
int msync(void *address, size_t length, int flags) { return dprintf(1, "%lx\n", (long)address) < 0; }
"""
HANGS = """
import ctypes, sys
recorder = ctypes.CDLL(sys.argv[1])
recorder.ss_start(None, None)
recorder.ss_next_step()
recorder.ss_range_begin(b"the last call")
sys.stdin.read()
"""


def hang_in(folder):
    environment = {**os.environ, "LD_PRELOAD": os.path.abspath("shim.so"), "STEPSCOPE_OUTPUT": folder}
    command = [sys.executable, "-c", HANGS, get_library()]
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def next_line(job):
    assert select.select([job.stdout], [], [], 120)[0]
    return job.stdout.readline().decode().strip()


def file_at(job, address):
    maps = Path(f"/proc/{job.pid}/maps").read_text().splitlines()
    return Path(next(line for line in maps if line.startswith(address + "-")).split()[-1]).name


def seen_from_afar(folder):
    """With a tail of which nothing but its header has been sent."""
    shutil.rmtree("afar", ignore_errors=True)
    (tail,) = Path(shutil.copytree(folder, "afar")).glob("*/tail")
    os.truncate(tail, 4096)
    return stepscope("export", "afar", "--format", "chrome", "-o", "-", status=None).stdout


def test_a_hung_jobs_last_events_reach_the_server_and_a_local_disk_gets_no_extra_write():
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", "shim.so"], input=SHIM, text=True, check=True)
    with hang_in("nfs") as remote, hang_in("local") as local:
        assert next_line(remote) == next_line(local) == "asked"
        assert [file_at(remote, next_line(remote)) for _ in range(2)] == ["definitions", "steps"]
        assert next_line(remote) == "asked"  # the next round, so the first is over
        assert "the last call" in seen_from_afar("nfs")
        assert "the last call" not in seen_from_afar("local")
        assert local.communicate()[0] == b""
    assert [row["name"] for row in ask("ops", "nfs")["ops"]] == ["the last call"]
