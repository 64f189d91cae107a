"""torch_npu.profiler's folders and msmemscope's dumps."""

import csv
import gzip
import json
import re
import sqlite3
from collections import Counter
from pathlib import Path

import pytest
from format_samples import (
    EPOCH_US,
    MIB,
    ascend_tables,
    dump_rows,
    early_dump_rows,
    table,
    trace_view,
    write_ascend_database,
    write_ascend_folder,
    write_dump_database,
)

from helpers import ask, shared, stepscope

DUMP_PEAK = 4096 + 3 * 512 + 8192


def respell(rows, spell):
    def cell(value):
        return spell(str(value).strip()) if re.fullmatch(r"\d+(\.\d+)?\t?", str(value)) else value

    return [[cell(value) for value in row] for row in rows]


def grouped(number):
    whole, point, fraction = number.partition(".")
    return f"{int(whole):,}{point}{fraction}"


SAVED_AGAIN = {
    "bom-crlf": lambda rows: table(rows, lineterminator="\r\n").encode("utf-8-sig"),
    "utf16-tabs": lambda rows: table(rows, delimiter="\t").encode("utf-16"),
    "all-quoted-cr": lambda rows: table(rows, quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "decimal-comma": lambda rows: "sep=;\n" + table(respell(rows, lambda n: n.replace(".", ",")), delimiter=";"),
    "times-left-as-text": lambda rows: table(
        respell(rows, lambda n: n if len(n) > 16 else n.replace(".", ",")), delimiter=";"
    ),
    "thousands": lambda rows: table(respell(rows, grouped)),
    "thousands-points": lambda rows: table(respell(rows, lambda n: grouped(n).translate({44: 46, 46: 44}))),
    "title-and-order": lambda rows: table([["My run"], [], *(row[::-1] for row in rows), [""] * len(rows[0])]),
    "header-case": lambda rows: table([[name.upper().replace("(", " (") for name in rows[0]], *rows[1:]]).rstrip(),
}


def device_times(rank):
    return [rank[key] for key in ("span_us", "compute_us", "comm_us", "comm_overlapped_us", "busy_us")]


def peaks(path):
    return [(device["device"], device["peak_bytes"]) for device in ask("memory", path)["devices"]]


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def test_a_folder_of_ranks(tmp_path):
    write_ascend_folder(tmp_path / "run/b_ascend_pt", 0)
    write_ascend_folder(tmp_path / "run/a_ascend_pt", 5)
    answer = ask("kernels", "run")
    assert answer["complete"]
    assert [(rank["rank"], device_times(rank)) for rank in answer["ranks"]] == [
        (number, [75, 30.5, 50, 10.5, 70]) for number in (0, 5)
    ]
    assert peaks("run") == [("npu:3", 103.5 * MIB)] * 2
    assert [rank["steps"] for rank in ask("steps", "run")["ranks"]] == [1, 1]


def test_kernels_reach_their_operators_with_and_without_a_task_queue():
    path = write("trace", gzip.compress(json.dumps(trace_view()).encode()))
    ops = {row["name"]: row for row in ask("ops", path)["ops"]}
    assert (ops["aten::mm"]["self_us"], ops["aten::mm"]["self_device_us"]) == (40, 20)
    assert ops["aten::relu"]["self_device_us"] == 10.5
    for grouping, place in (("line", "model.py:12"), ("module", "Linear_0"), ("shape", "[8, 2]")):
        assert place in stepscope("ops", path, "--by", grouping).stdout


def of_2023(event):
    """Processes are text, times are numbers, and operators have no category."""
    event = {**event, "pid": f"0_{event['pid']}"}
    if "ts" in event:
        event["ts"] = int(event["ts"].split(".")[0])
    return {key: value for key, value in event.items() if (key, value) != ("cat", "cpu_op")}


PYTHON_PROCESS = {"ph": "M", "name": "process_name", "pid": 9, "tid": 0, "args": {"name": "Python"}}


@pytest.mark.parametrize(
    "document",
    [{"traceEvents": trace_view(), "displayTimeUnit": "ns"}, list(map(of_2023, [*trace_view(), PYTHON_PROCESS]))],
    ids=["in-an-object", "of-2023"],
)
def test_other_forms_of_trace_view(document):
    expected = write("expected", json.dumps(trace_view()))
    for command in ("ops", "kernels"):
        assert ask(command, write("trace", json.dumps(document))) == ask(command, expected)


def test_a_profile_too_large_for_memory_is_sorted_on_disk(tmp_path):
    trace = write_ascend_folder(tmp_path / "run", 0) / "trace_view.json"
    text = trace.read_text()[1:-1]
    trace.write_text(f"[{', '.join(text.replace('17600000', f'176000{later:02}') for later in range(40))}]")
    for command in ("ops", "kernels", "memory"):
        assert ask(command, "run", env={"STEPSCOPE_SORT_MEMORY": "1K"}) == ask(command, "run")
    assert ask("kernels", "run")["ranks"][0]["compute_us"] == 40 * 30.5


@pytest.mark.parametrize("form", SAVED_AGAIN)
def test_tables_saved_again_by_a_spreadsheet(tmp_path, form):
    output = write_ascend_folder(tmp_path / "run", 0, SAVED_AGAIN[form])
    (output / "trace_view.json").unlink()
    answer = ask("kernels", "run")
    assert (answer["complete"], device_times(answer["ranks"][0])) == (True, [75, 30.5, 50, 10.5, 70])
    assert peaks("run") == [("npu:3", 103.5 * MIB)]
    assert peaks(write("dump", SAVED_AGAIN[form](dump_rows()))) == [("npu:2", DUMP_PEAK)]


def test_a_release_that_is_reported_twice_makes_no_extra_block(tmp_path):
    write_ascend_folder(tmp_path / "run", 0)
    blocks = stepscope("export", "run", "--format", "csv", "--table", "blocks", "-o", "-").stdout
    sizes = sorted(int(row["bytes"]) / MIB for row in csv.DictReader(blocks.splitlines()))
    assert sizes == [1, 1.5, 2, 99]


@pytest.mark.parametrize("year", [2024, 2025, 2026])
def test_a_profile_exported_as_a_database(year):
    write_ascend_database("profile", year)
    answer = ask("ops", "profile", "--by", "name,shape")
    assert answer["complete"]
    assert [row["shapes"] for row in answer["ops"] if row["name"] == "aten::mm"] == [[[4, 8], [8, 2]]]
    assert "Linear_0" in stepscope("ops", "profile", "--by", "module").stdout
    assert "512" in stepscope("export", "profile", "--format", "csv", "--table", "blocks", "-o", "-").stdout
    assert device_times(ask("kernels", "profile")["ranks"][0]) == [60, 20, 50, 10, 60]
    assert [row["self_device_us"] for row in ask("ops", "profile")["ops"] if row["name"] == "aten::mm"] == [20]
    assert "model.py:12" in stepscope("ops", "profile", "--by", "line").stdout
    assert peaks("profile") == [("npu:3", MIB)]


def test_the_kernel_table_stands_in_for_a_cut_trace(tmp_path):
    trace = write_ascend_folder(tmp_path / "run", 0) / "trace_view.json"
    trace.write_text(trace.read_text().split('"Relu"')[0])
    answer = ask("kernels", "run")
    assert (answer["complete"], device_times(answer["ranks"][0])) == (False, [75, 30.5, 50, 10.5, 70])


def test_kernels_that_fall_short_of_the_step_times_are_flagged(tmp_path):
    output = write_ascend_folder(tmp_path / "run", 0)
    (output / "trace_view.json").unlink()
    write(output / "kernel_details.csv", table(ascend_tables()["kernel_details.csv"][:-1]))
    assert "30.5 us of computing" in ask("kernels", "run")["flaws"][0]["message"]


def test_ops_on_kernels_alone_names_what_is_missing():
    kernels = write("kernels", table(ascend_tables()["kernel_details.csv"]))
    assert "no operators, only kernels" in stepscope("ops", kernels, status=1).stderr


def test_the_operator_table_stands_in_for_a_missing_trace(tmp_path):
    header = ["Name", *(f"{side} {part} Duration(us)" for side in ("Host", "Device") for part in ("Self", "Total"))]
    output = write_ascend_folder(tmp_path / "run", 0)
    write(output / "operator_details.csv", table([header, ["aten::mm", 1.5, 4, 0, 7], ["aten::mm", 2, 2, 3, 3]]))
    assert [row["count"] for row in ask("ops", "run")["ops"] if row["name"] == "aten::mm"] == [1]
    (output / "trace_view.json").unlink()
    for path in ("run", output / "operator_details.csv"):
        (row,) = ask("ops", path)["ops"]
        assert [row[key] for key in ("count", "self_us", "total_us", "self_device_us")] == [2, 3.5, 6, 3]
    rows = [header, ["aten::mm", 2, 2, 3, 3], ["aten::mm", "", 2, 3, 3], ["Total", 2, 4, 6, 6]]
    assert "2 rows" in ask("ops", write("edited", table(rows)))["flaws"][0]["message"]
    assert "needs trace_view.json" in stepscope("ops", "run", "--by", "line", status=1).stderr


def test_the_advice_for_missing_steps_fits_the_tool():
    assert "msmemscope.step()" in stepscope("steps", write("dump", table(dump_rows()).replace("step st", "st"))).stdout
    assert "host's operators" in stepscope("steps", write("table", table(ascend_tables()["kernel_details.csv"]))).stdout


def test_times_that_a_spreadsheet_rounded():
    kernels, dump = ascend_tables()["kernel_details.csv"], dump_rows()
    for row in kernels[1:]:
        row[2] = "1.76E+15"
    for row in dump[1:]:
        row[4] = "1.76E+18"
    assert "spreadsheet has rounded" in stepscope("kernels", write("kernels", table(kernels)), status=1).stderr
    answer = ask("memory", write("dump", table(dump)))
    assert (answer["complete"], answer["devices"][0]["peak_bytes"]) == (False, DUMP_PEAK)


def test_times_that_a_spreadsheet_cut_to_15_digits():
    header, *rows = dump_rows()
    assert ask("ops", write("dump", table([header, *rows])))["remarks"] == []
    for row in rows:
        row[4] -= row[4] % 10_000
    assert "good to 10 us" in ask("ops", write("dump", table([header, *rows])))["remarks"][0]


def test_a_profile_that_was_never_converted_says_how(tmp_path):
    (tmp_path / "host_1_ascend_pt/FRAMEWORK").mkdir(parents=True)
    assert "profiler.analyse" in stepscope("ops", "host_1_ascend_pt", status=1).stderr


@pytest.mark.parametrize(
    "form",
    ["current", "oldest", "microseconds", "ten-columns", "database", "gzipped-database", "microseconds-database"],
)
def test_each_form_of_dump(form):
    rows = dump_rows(old=form == "oldest" or "microseconds" in form)
    if "microseconds" in form:
        rows[0] = [name.replace("(ns)", "(us)") for name in rows[0]]
    if "database" in form:
        write_dump_database("dump", rows)
    else:
        write("dump", table([row[:10] for row in rows] if form == "ten-columns" else rows))
    if form == "gzipped-database":
        write("dump", gzip.compress(Path("dump").read_bytes()))
    answer = ask("memory", "dump")
    (device,) = answer["devices"]
    assert (answer["complete"], device["peak_bytes"], device["at_peak"]["gradient"]) == (True, DUMP_PEAK, 3 * 512)
    assert device["allocator"]["at_peak"]["reserved_bytes"] == 2 * MIB
    ops = {row["name"]: (row["count"], row["total_us"]) for row in ask("ops", "dump")["ops"]}
    assert ops == {"aten::addmm": (3, 900), "step start": (3, 1800)}
    assert [(rank["steps"], rank["median_us"]) for rank in ask("steps", "dump")["ranks"]] == [(3, 600)]
    assert sorted(path.name for path in Path().iterdir()) == ["dump"]


@pytest.mark.parametrize("form", ["as written", "thousands-points", "title-and-order"])
def test_the_dump_of_the_first_msleaks(form):
    answer = ask("memory", write("dump", SAVED_AGAIN.get(form, table)(early_dump_rows())))
    (device,) = answer["devices"]
    assert (answer["complete"], device["device"], device["peak_bytes"]) == (True, "npu:2", DUMP_PEAK)
    assert device["allocator"]["at_peak"]["reserved_bytes"] == 2 * MIB
    assert "each outermost range counts as a step" in answer["remarks"][0]
    assert [(rank["steps"], rank["median_us"]) for rank in ask("steps", "dump")["ranks"]] == [(3, 600)]


def test_kernels_that_name_no_process_go_to_the_one_that_launched_them():
    def row(kind, time, pid, device):
        attributes = f"{{streamId:2,taskId:{time // 100}}}"
        return [0, "KERNEL_LAUNCH", kind, "add", EPOCH_US * 1000 + time * 1000, pid, pid, device, "N/A", attributes]

    def execution(begin, length, device):
        return [
            row(f"KERNEL_EXECUTE_{end}", time, "N/A", device)
            for end, time in (("START", begin), ("END", begin + length))
        ]

    launches = [row("KERNEL_LAUNCH", 100, 41, 0), row("KERNEL_LAUNCH", 100, 42, 1)]
    rows = [dump_rows()[0][:10], *execution(10, 1, 0), *launches, *execution(110, 20, 0), *execution(110, 30, 1)]
    answer = ask("kernels", write("dump", table(rows)))
    assert (answer["complete"], [rank["busy_us"] for rank in answer["ranks"]]) == (True, [21, 30])


def test_triton_launches_are_operators():
    answer = ask("ops", write("dump", table(dump_rows()).replace("ATEN_", "TRITON_")))
    assert answer == ask("ops", write("dump", table(dump_rows())))


def test_the_files_of_one_process_make_one_rank(tmp_path):
    for device in (2, 3):
        folder = tmp_path / f"results/msmemscope_41_1_ascend/device_{device}/dump"
        folder.mkdir(parents=True)
        header, *rows = dump_rows()
        moved = [[*row[:7], device, *(cell.replace("12c0", f"12c{device}") for cell in row[8:])] for row in rows]
        write(folder / "memscope_dump_1.csv", table([header, *moved]))
    devices = ask("memory", "results")["devices"]
    assert sorted((d["rank"], d["device"], d["peak_bytes"]) for d in devices) == [
        (0, "npu:2", DUMP_PEAK),
        (0, "npu:3", DUMP_PEAK),
    ]


@pytest.mark.parametrize("message", ['say "hi"', 'a "b", then "c" too'])
def test_unescaped_quotes_in_a_message_are_repaired_and_counted(message):
    answer = ask("ops", write("dump", table(dump_rows()).replace("step start", f'"{message}"')))
    assert answer["complete"]
    assert [row["count"] for row in answer["ops"] if row["name"] == message] == [3]
    assert "repaired 3 cells" in answer["remarks"][0]


def test_a_table_that_cannot_stand_alone_says_why():
    tables = ascend_tables()
    for rows, cause in (
        ([row[1:] for row in tables["kernel_details.csv"]], 'lacks the column "Name"'),
        ([row[:9] for row in dump_rows()], 'lacks the column "Attr"'),
        (tables["step_trace_time.csv"], "name the folder"),
    ):
        assert cause in stepscope("info", write("table", table(rows)), status=1).stderr


def test_lost_rows_are_named():
    text = table(dump_rows())
    assert "cut short" in ask("memory", write("cut", text[:-30]))["flaws"][0]["message"]
    flaw = ask("memory", write("bad", text.replace(",41,41,", ",#VALUE!,41,", 1)))["flaws"][0]["message"]
    assert 'line 2, where Process Id is "#VALUE!"' in flaw


def test_missing_frees_leave_the_totals_right():
    rows = [row for row in dump_rows() if row[1] != "FREE"]
    for number, row in enumerate(rows[1:]):
        row[9] = row[9].replace("12c00001", f"12c{number:03}01")
    answer = ask("memory", write("dump", table(rows)))
    assert (answer["complete"], answer["devices"][0]["peak_bytes"]) == (False, DUMP_PEAK)


def test_the_workspace_pool_keeps_a_total_of_its_own():
    header, *rows = dump_rows()
    peak = next(row for row in rows if f"used:{DUMP_PEAK}" in row[9])
    for event, used in (("MALLOC", 100), ("FREE", 0)):
        attributes = f"{{addr:0x99,size:100,total:{MIB},used:{used}}}"
        rows.append([99, event, "PTA", "N/A", peak[4] + 200 - used, 41, 41, 2, "0x99", attributes, "", ""])
    answer = ask("memory", write("dump", table([header, *rows])))
    assert (answer["complete"], answer["devices"][0]["peak_bytes"]) == (True, DUMP_PEAK + 100)


def test_a_quote_left_open_is_refused():
    path = write("dump", table(dump_rows()) + '1,MSTX,Mark,"' + "x" * (17 * MIB))
    assert "longer than 16 MiB" in stepscope("memory", path, status=1).stderr


def read_table(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("folder", [f"text_level{level}/rank{rank}_ascend_pt" for level in (0, 1) for rank in (0, 1)])
def test_real_profiles_agree_with_their_own_tables(folder):
    path = shared("corpus/ascend") / folder
    output = path / "ASCEND_PROFILER_OUTPUT"
    step = {key: float(value) for key, value in read_table(output / "step_trace_time.csv")[0].items()}
    stated = [step["Stage"], step["Computing"], step["Communication"], step["Overlapped"], step["Stage"] - step["Free"]]
    for source in (path, output / "trace_view.json.gz", output / "kernel_details.csv"):
        assert device_times(ask("kernels", source)["ranks"][0]) == pytest.approx(stated, abs=0.5)
    records = [row for row in read_table(output / "memory_record.csv") if row["Component"] == "PTA"]
    assert peaks(path)[0][1] == max(float(row["Total Allocated(MB)"]) for row in records) * MIB
    self_times = Counter()
    for row in read_table(output / "operator_details.csv.gz"):
        self_times[row["Name"]] += float(row["Host Self Duration(us)"])
    ours = {row["name"]: row["self_us"] for row in ask("ops", path)["ops"] if row["name"].startswith("aten::")}
    assert ours == pytest.approx({name: t for name, t in self_times.items() if name.startswith("aten::")}, abs=0.1)


def test_a_real_database_agrees_with_its_own_analysis():
    path = shared("corpus/ascend/db_level1/rank0_ascend_pt")
    analysis = sqlite3.connect(f"file:{path}/ASCEND_PROFILER_OUTPUT/analysis.db?immutable=1", uri=True)
    stated = analysis.execute("SELECT stage, computing, communication, overlapped, stage - free FROM StepTraceTime")
    assert device_times(ask("kernels", path)["ranks"][0]) == pytest.approx(stated.fetchone(), abs=0.5)
    analysis.close()


def test_a_real_database_is_read_without_its_folder():
    folder = shared("corpus/ascend/db_level1/rank0_ascend_pt")
    alone = ask("kernels", f"{folder}/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_0.db.gz")
    assert device_times(alone["ranks"][0]) == device_times(ask("kernels", folder)["ranks"][0])


def test_real_dumps_peak_at_their_own_totals():
    folder = shared("corpus/ascend/msmemscope")
    for path in folder.rglob("*.csv"):
        pooled = {device["peak_bytes"] for device in ask("memory", path)["devices"] if device["allocator"]}
        assert pooled == {max(map(int, re.findall(r"used:(\d+)", path.read_text())))}
    assert peaks(folder / "memscope_dump_20260527062213.db") == [("cpu", 22_683_648)]
