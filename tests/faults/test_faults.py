"""Whatever goes wrong, the job ends as it would have unrecorded, and the capture opens and says what it lacks."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ask, stepscope

HERE = Path(__file__).parent


def line_of(marker):
    return next(n for n, line in enumerate((HERE / "victims.py").read_text().splitlines(), 1) if marker in line)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a case of victims.py in the current folder. Gives its status, its output and what stepscope said."""
    folder = tmp_path_factory.mktemp("victims")
    shim = folder / "bad_disk.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", HERE / "bad_disk.c", "-o", shim, "-ldl"], check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {**os.environ, "LD_PRELOAD": str(shim)}
    with subprocess.Popen([sys.executable, HERE / "victims.py"], cwd=folder, env=env, **pipes) as server:

        def run_case(case, *arguments, recorded=True):
            request = {"case": case, "arguments": arguments, "recorded": recorded, "folder": os.getcwd()}
            print(json.dumps(request), file=server.stdin, flush=True)
            status = int(server.stdout.readline())
            said = [line for line in Path("err").read_text().splitlines() if line.startswith("stepscope:")]
            return status, Path("out").read_text(), said

        yield run_case


def compare(run, case, status=0):
    """Returns what stepscope said."""
    bare = run(case, recorded=False)
    assert bare[0] == status, Path("err").read_text()
    recorded = run(case)
    assert recorded[:2] == bare[:2], Path("err").read_text()
    return recorded[2]


def steps():
    return ask("steps", "capture")["ranks"][0]["steps"]


def count_of(prefix):
    return sum(row["count"] for row in ask("ops", "capture")["ops"] if row["name"].startswith(prefix))


def flaws(command="ops"):
    return [flaw["message"] for flaw in ask(command, "capture")["flaws"]]


def names_the_leak():
    leaks = ask("leaks", "capture")["leaks"]
    return [(leak["line"], leak["bytes_per_step"]) for leak in leaks] == [(line_of("# the leak"), 12288)]


def size():
    return sum(path.stat().st_size for path in Path("capture").rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("case", "status"),
    [
        ("sigterm", -signal.SIGTERM),
        ("ctrl_c", -signal.SIGINT),
        ("segfault", -signal.SIGSEGV),
        ("os_exit", 3),
        ("exec_another", 7),
        ("no_shared_maps_and_killed", -signal.SIGKILL),
    ],
)
def test_a_sudden_end_loses_no_step(run, case, status):
    assert compare(run, case, status) == []
    assert "cut short" in flaws()[0]
    assert any("no shared maps" in flaw for flaw in flaws()) == case.startswith("no_shared_maps")
    assert steps() == count_of("Optimizer.step") == 40
    assert "not the capture of a running job" in stepscope("detail", "capture", status=1).stderr
    assert names_the_leak()


def test_a_memory_limit_is_the_verdict(run):
    assert compare(run, "memory_limit", 1) == []
    assert ask("summary", "capture")["findings"][0]["kind"] == "oom"


@pytest.mark.parametrize(
    ("case", "cause"),
    [("full_disk", "No space left"), ("read_only_disk", "Read-only"), ("file_size_limit", "limit on file size")],
)
def test_when_the_disk_refuses_the_job_goes_on(run, case, cause):
    (said,) = compare(run, case)
    assert cause in said and any(cause in flaw for flaw in flaws())
    assert steps() >= 40 and count_of("Optimizer.step") >= 40
    assert names_the_leak()


@pytest.mark.parametrize("level", ["light", "ops"])
@pytest.mark.parametrize("lacking", ["descriptors", "space", "answers"])
def test_after_an_outage_recording_goes_on(run, lacking, level):
    status, printed, said = run("an_outage", lacking, level)
    assert (status, printed) == run("an_outage", lacking, level, recorded=False)[:2]
    assert len(said) <= 1 and all("goes on once it can be written" in line for line in said)
    assert steps() == 500 and names_the_leak()
    assert not any("cut short" in flaw or "stopped" in flaw or "damaged" in flaw for flaw in flaws())
    if level == "ops":
        assert count_of("aten::erfinv") == 1
        assert (count_of("Optimizer.step") < 500) == any("gap" in flaw for flaw in flaws())


@pytest.mark.parametrize("lacking", ["descriptors", "space", "answers"])
def test_a_kill_during_an_outage_keeps_what_came_before(run, lacking):
    assert run("an_outage", lacking, "ops", True)[0] == -signal.SIGKILL
    assert any("cut short" in flaw for flaw in flaws()) and not any("damaged" in flaw for flaw in flaws())
    assert steps() >= count_of("Optimizer.step") >= 40


@pytest.mark.parametrize(("is_redirected", "messages"), [(False, 0), (True, 2)])
def test_no_message_goes_into_a_file_that_took_the_number_of_stderr(run, is_redirected, messages):
    assert run("a_file_in_place_of_stderr", is_redirected)[0] == 0
    assert Path("data").read_text().count("stepscope:") == messages


def test_a_deleted_folder_is_said_once_and_stays_deleted(run):
    (said,) = compare(run, "deleted_folder")
    assert "No such file" in said and not Path("capture").exists()


@pytest.mark.parametrize("with_faulthandler", [False, True])
@pytest.mark.parametrize("name", ["tail", "steps", "definitions"])
def test_a_truncated_file_stops_only_the_recording(run, name, with_faulthandler):
    status, printed, (said,) = run("truncated_file", name, with_faulthandler)
    assert (status, printed) == run("truncated_file", name, with_faulthandler, recorded=False)[:2]
    assert status == 0 and f"{name} was cut" in said
    opened = stepscope("steps", "capture", "--json", status=None)
    assert opened.returncode == 1 or not json.loads(opened.stdout)["complete"]


@pytest.mark.parametrize("with_faulthandler", [False, True, "for a while"])
@pytest.mark.parametrize("cause", ["fault", "sent"])
def test_a_bus_error_of_the_jobs_own_takes_its_course(run, cause, with_faulthandler):
    assert run("own_bus_error", cause, with_faulthandler)[0] == -signal.SIGBUS
    assert Path("err").read_text().count("Fatal Python error: Bus error") == (with_faulthandler is True)


def test_a_folder_that_cannot_be_made_does_not_stop_the_job():
    Path("file").touch()
    done = stepscope("run", "-o", "file/capture", "sh", "-c", "echo trained; exit 5", status=5)
    assert done.stdout == "trained\n" and "without being recorded" in done.stderr


@pytest.mark.parametrize(
    "case",
    [
        "closed_descriptors",
        "no_shared_maps",
        "fork_from_threads",
        "short_threads",
        "beside_torch_profiler",
        "under_a_debugger",
        "thousand_restarts",
    ],
)
def test_nothing_is_lost(run, case):
    assert compare(run, case) == []
    assert flaws() == []
    assert steps() == count_of("Optimizer.step") == 80
    assert count_of("aten::erfinv") == (400 if case == "short_threads" else 0)


def test_sigkill_at_random_moments(run):
    chance = random.Random(1)
    for _ in range(200):
        # Most are short, to be cheap; the rest reach past the first segments.
        status, dots, said = run("killed_after", chance.uniform(0, 0.2 if chance.random() < 0.2 else 0.03))
        assert (status, said) == (-signal.SIGKILL, [])
        answer = ask("ops", "capture")
        assert all("cut short" in flaw["message"] or "size cap" in flaw["message"] for flaw in answer["flaws"])
        assert not answer["complete"] and len(dots) <= steps() <= len(dots) + 1
        updates = sum(row["count"] for row in answer["ops"] if row["name"].startswith("Optimizer.step"))
        assert len(answer["flaws"]) > 1 or len(dots) <= updates <= len(dots) + 1
        shutil.rmtree("capture")


def test_past_the_cap_the_leak_and_the_peak_are_still_right(run):
    assert run("past_the_cap")[0] == -signal.SIGKILL
    assert size() <= 2 << 20
    assert any("dropped to stay under the size cap" in flaw for flaw in flaws())
    assert not any("damaged" in flaw or "gap" in flaw or "thinned" in flaw for flaw in flaws())
    assert steps() == 500 > count_of("Optimizer.step")
    assert names_the_leak()
    (device,) = ask("memory", "capture")["devices"]
    assert device["peak_bytes"] == sum(device["at_peak"].values()) > (32 << 20) + 150 * 12288
    chart, note = stepscope("memory", "capture").stdout.splitlines()[2:4]
    bars = chart.split()[2].replace("█", "#")
    assert bars.index("#") / len(bars) == pytest.approx(150 / 500, abs=0.05)
    assert f"{500 - len(device['steps'])} of these 500 steps have lost their events" in note


@pytest.mark.parametrize("case", ["persistent_workers", "restarted_workers"])
def test_workers_share_their_ranks_cap(run, case):
    assert compare(run, case) == []
    assert size() <= 2560 << 10
    assert flaws() and all("size cap" in flaw for flaw in flaws())
    assert steps() == 48
    said = [line for line in stepscope("ops", "capture").stdout.splitlines() if line.startswith("incomplete")]
    assert len(said) == len(set(said)) > 0
    assert "worker" in [process["role"] for process in ask("info", "capture")["processes"]]


def test_a_dozen_running_workers_fit_under_a_small_cap(run):
    status, size_at_the_end, said = run("many_workers")
    assert (status, said) == (0, []) and int(size_at_the_end) <= 8 << 20


def test_the_cap_holds_while_busy_workers_join_a_full_capture(run):
    status, most, said = run("workers_join_a_full_capture", "3M")
    assert (status, said) == (0, []) and 0 < int(most) <= 3 << 20
    assert steps() == 404 and names_the_leak()


def test_workers_that_the_cap_has_no_room_for_run_unrecorded(run):
    status, most, (said,) = run("workers_join_a_full_capture", "2M")
    assert status == 0 and int(most) <= 2 << 20
    assert "2 of 4 DataLoader workers" in said and said.endswith("--max-size 3M")
    assert any("no room" in flaw for flaw in flaws()) and steps() == 404


def test_a_workers_log_is_thinned_to_its_share_and_keeps_its_leak(run):
    assert run("a_worker_with_a_long_log") == (0, "", [])
    assert any("thinned" in flaw for flaw in flaws("leaks"))
    (leak,) = ask("leaks", "capture")["leaks"]
    assert (leak["line"], leak["bytes_per_step"]) == (line_of("# a worker's leak"), pytest.approx(12288, rel=0.02))


def test_a_capture_is_private_whatever_the_umask(run):
    run("permissive_umask")
    paths = [Path("capture"), *Path("capture").rglob("*")]
    assert len(paths) > 8 and [path for path in paths if path.stat().st_mode & 0o077] == []


def test_a_thinned_log_keeps_the_step_count_without_shared_maps(run):
    assert run("no_shared_maps_and_a_long_log") == (0, "", [])
    assert size() <= 2 << 20 and steps() == 50_000
    assert ["thinned" in flaw for flaw in flaws("steps")] == [True]
