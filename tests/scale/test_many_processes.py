"""Captures with so many processes that they share their names and stacks. The answers must be those of a small one."""

import collections
import csv
import io
import shutil
import subprocess
from pathlib import Path

import pytest

import crowds
from helpers import ask, stepscope

ROUNDS = 12  # of copies; enough for well over 64 processes

LEAKING_WORKERS = """
import sys, torch
torch.set_num_threads(1)

class Samples(torch.utils.data.Dataset):
    kept = []

    def __len__(self):
        return 100

    def __getitem__(self, index):
        self.kept.append(torch.ones(8192))
        return torch.full((4,), float(index))

model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
for batch in torch.utils.data.DataLoader(Samples(), num_workers=int(sys.argv[1])):
    model(batch).sum().backward()
    optimizer.step()
"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return crowds.record(tmp_path_factory.mktemp("scale") / "epochs", crowds.EPOCHS, 3, "full")


def with_copies(capture, role, rounds, period_ns=0):
    copy = Path(shutil.copytree(capture, f"{capture}-{role}s-{rounds}"))
    originals = crowds.processes_of(copy, role)
    crowds.add_copies(originals, rounds * len(originals), period_ns)
    return copy


@pytest.fixture(scope="module")
def crowd(small):
    return with_copies(small, "worker", ROUNDS, period_ns=10**10)


@pytest.fixture(scope="module")
def leaking(tmp_path_factory):
    return with_copies(crowds.record(tmp_path_factory.mktemp("scale") / "leaking", LEAKING_WORKERS, 1), "worker", 70)


def rows_by_role(capture, table, *options):
    """How often each row occurs in the table, less what tells one copy of a process from another."""

    def rows(name):
        text = stepscope("export", capture, "-f", "csv", "--table", name, "-o", "-", *options).stdout
        return list(csv.DictReader(io.StringIO(text)))

    roles = {row["process"]: row["role"] for row in rows("processes")}
    counts = collections.defaultdict(collections.Counter)
    for row in rows(table):
        kept = tuple(value for key, value in row.items() if key != "process" and not key.endswith("_ns"))
        counts[roles[row["process"]]][kept] += 1
    return counts


@pytest.mark.parametrize("command", crowds.COMMANDS)
def test_every_command_answers_within_the_limits(small, crowd, command):
    few, many = (
        subprocess.run(crowds.limited(command, each), capture_output=True, text=True, check=False)
        for each in (small, crowd)
    )
    assert many.returncode == few.returncode and many.returncode != 1, many.stderr
    assert "incomplete" not in many.stdout + many.stderr


@pytest.mark.parametrize("command", ["steps", "memory", "waste", "leaks"])
def test_workers_that_came_later_change_nothing_of_the_rank(small, crowd, command):
    assert ask(command, crowd) == ask(command, small)


@pytest.mark.parametrize("options", [[], ["--redact"]])
@pytest.mark.parametrize("table", ["ranges", "blocks", "frames"])
def test_every_worker_is_exported_whole(small, crowd, table, options):
    few, many = rows_by_role(small, table, *options), rows_by_role(crowd, table, *options)
    assert few["worker"] and many["rank"] == few["rank"]
    assert many["worker"] == {row: count * (ROUNDS + 1) for row, count in few["worker"].items()}


def test_every_worker_counts_among_the_operators(small, crowd):
    def samples_made(capture):
        return sum(
            row["count"]
            for row in ask("ops", capture, "--by", "name,line", "--top", 0)["ops"]
            if row["name"] == "aten::full"
        )

    assert (samples_made(small), samples_made(crowd)) == (24, 24 * (ROUNDS + 1))


def test_info_lists_every_process_only_in_json(crowd):
    assert len(ask("info", crowd)["processes"]) == 1 + 6 * (ROUNDS + 1)
    assert f"and {6 * (ROUNDS + 1) - 32} more" in stepscope("info", crowd).stdout


@pytest.mark.parametrize("command", [["leaks"], ["report", "--redact", "-o", "-"]])
def test_a_leak_in_one_of_many_workers_keeps_its_line(leaking, command):
    assert "leaking.py" in stepscope(*command, leaking).stdout


def test_each_of_many_workers_has_its_own_leak(leaking):
    leaks = ask("leaks", leaking)["leaks"]
    line = 1 + next(i for i, text in enumerate(LEAKING_WORKERS.splitlines()) if "kept.append" in text)
    assert len(leaks) == 71 and {(leak["line"], leak["worker"]) for leak in leaks} == {(line, True)}


def test_many_processes_of_one_rank_each_have_their_memory(small):
    few, many = ask("memory", small), ask("memory", with_copies(small, "rank", 70))
    assert many["devices"] == few["devices"] * 71


def test_more_processes_than_a_folder_may_have_files(small):
    capture = with_copies(small, "worker", 3400)
    done = subprocess.run(crowds.limited("steps", capture), capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, stepscope("steps", small).stdout)
    shutil.rmtree(capture)
