"""No command replaces its input, a script, or a file of the user's that `-o` does not name."""

import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

import stepscope as api
from helpers import stepscope

TRAIN = """
import torch, layers
model = layers.build()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
with torch.profiler.profile() as profile:
    for _ in range(6):
        model(torch.ones(2, 4)).sum().backward()
        optimizer.step()
profile.export_chrome_trace("original.json")
"""
FORMATS = [
    "chrome",
    "perfetto",
    "csv",
    "sqlite",
    "memscope-csv",
    "memscope-db",
    "memory-timeline",
    "snapshot",
    "folded",
]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "job").write_text(TRAIN)
    (folder / "layers.py").write_text("import torch\nbuild = lambda: torch.nn.Linear(4, 4)\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        api.start("run")
        try:
            runpy.run_path(str(folder / "job"))
        finally:
            api.stop()
    return folder


@pytest.fixture(autouse=True)
def project(recorded, _own_folder):
    shutil.copytree(recorded / "run", "run")
    Path("traces/deep").mkdir(parents=True)
    shutil.copy(recorded / "original.json", "traces/rank0.json")
    Path("traces/deep/notes.txt").write_text("mine")
    Path("link.html").symlink_to("traces/rank0.json")
    Path("hard.html").hardlink_to("traces/rank0.json")
    shutil.copy(recorded / "original.json", "outside.json")
    Path("linked").mkdir()
    Path("linked/trace.json").symlink_to("../outside.json")
    Path("source.html").symlink_to(recorded / "job")
    Path("moved.py").write_text("print()")
    Path("launch").write_text("#!/bin/sh\n")
    Path("rank0.csv").write_text("accuracy\n0.93\n")
    Path("dangling0.csv").symlink_to("nowhere")
    Path("stepscope-report.html").write_text("<title>My stepscope report</title>")
    Path("stepscope-captures").mkdir()
    Path("stepscope-captures/latest").symlink_to("../run")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("export traces -o traces/rank0.json", "the folder that is the input"),
        ("export traces -o traces/rank{rank}.json", "did not write it"),
        ("export traces -f csv -o traces/deep/notes.txt", "the folder that is the input"),
        ("export linked -o outside.json", "the folder that is the input"),
        ("export -f csv -o DEFINITIONS", "the folder that is the input"),
        ("export run -o rank{rank}.csv", "did not write it"),
        ("export run -o dangling{rank}.csv", "did not write it"),
        ("export run -f csv --redact -o source.html", "a source file"),
        ("report traces -o link.html", "the folder that is the input"),
        ("report traces -o hard.html", "the folder that is the input"),
        ("report run --against traces -o traces/rank0.json", "the folder that is the input"),
        ("report outside.json --against run -o source.html", "a source file"),
        ("report run -o moved.py", "a script"),
        ("report run -o launch", "a script"),
        ("report run", "did not write it"),
        ("digest outside.json --force -o outside.json", "the input"),
        ("digest run --force -o DEFINITIONS", "the folder that is the input"),
        ("digest run --force -o source.html", "a source file"),
    ],
)
def test_refusals_change_nothing(line, cause):
    before = contents()
    words = line.replace("DEFINITIONS", str(next(Path("run").glob("*/definitions")))).split()
    assert cause in stepscope(*words, status=2).stderr
    assert contents() == before


@pytest.mark.parametrize(
    "output", ["/dev/stdout >>log", "/dev/stderr 2>>log", "/dev/fd/3 3>>log", "/proc/self/fd/1 >>log"]
)
def test_the_file_behind_a_descriptor_is_not_replaced(output):
    Path("log").write_text("earlier\n")
    subprocess.run(f"stepscope export run -f csv -o {output}", shell=True, check=True)
    assert Path("log").read_text().startswith("earlier\nprocess,")


def test_a_file_that_is_named_is_replaced():
    stepscope("export", "run", "-o", "rank0.csv")
    assert Path("rank0.csv").read_text().startswith("process,")


@pytest.mark.parametrize("format_name", FORMATS)
def test_our_own_output_is_replaced_until_it_is_edited(format_name):
    line = ["export", "run", "-f", format_name, "-o", "out{rank}"]
    stepscope(*line)
    first = Path("out0").stat().st_ino
    stepscope(*line)
    assert Path("out0").stat().st_ino != first
    Path("out0").write_bytes(b"x" * Path("out0").stat().st_size)
    assert "has been changed" in stepscope(*line, status=2).stderr


def test_a_copy_of_a_report_or_a_chrome_trace_is_ours():
    stepscope("report", "run", "-o", "first.html")
    stepscope("export", "run", "-o", "first.json")
    shutil.copyfile("first.html", "stepscope-report.html")
    shutil.copyfile("first.json", "copy0.json")
    assert "wrote" in stepscope("report", "run").stderr
    stepscope("export", "run", "-o", "copy{rank}.json", "--steps", "1:2")
    assert Path("copy0.json").stat().st_size < Path("first.json").stat().st_size


def test_our_own_output_is_spared_once_it_is_the_input():
    Path("exported").mkdir()
    stepscope("export", "run", "-o", "exported/rank{rank}.json")
    assert "the input" in stepscope("export", "exported", "-o", "exported/rank{rank}.json", status=2).stderr


@pytest.mark.parametrize("line", ["report traces -o traces/report.html", "report run -o run/report.html"])
def test_an_output_inside_the_input_can_be_made_again(line):
    stepscope(*line.split())
    first = Path(line.split()[-1]).stat()
    stepscope(*line.split())
    second = Path(line.split()[-1]).stat()
    assert second.st_ino != first.st_ino and second.st_size == pytest.approx(first.st_size, rel=0.05)


def test_a_database_with_a_log_beside_it_stays():
    Path("runs.db").write_text("mine")
    Path("runs.db-wal").write_text("my latest rows")
    before = contents()
    assert "runs.db-wal exists" in stepscope("export", "run", "-o", "runs.db", status=1).stderr
    assert contents() == before


@pytest.mark.parametrize("name", ["traces/rank0.json", "hard.html", "moved.py"])
def test_a_report_is_not_saved_over_its_input_or_a_script(name):
    report, before = api.report("traces"), contents()
    with pytest.raises(FileExistsError, match="choose another name"):
        report.save(name)
    assert contents() == before
    for _ in range(2):
        report.save("traces/report.html")
    assert os.path.getsize("traces/report.html") == len(report.page.encode())
