"""`kernels` on traces written here, whose answers can be worked out by hand."""

import json
from pathlib import Path

import pytest

from helpers import ask, stepscope

ADD = "void at::native::elementwise_kernel<4, at::native::(anonymous namespace)::Add<float>>(int, at::Array<char*, 3>)"


class Trace:
    def __init__(self):
        self.events = []
        self.correlation = 0

    def host(self, category, name, begin, length, **args):
        self.events.append(
            {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": 9, "ts": begin, "dur": length, "args": args}
        )

    def launch(self, at, name, begin, length, stream=7):
        self.correlation += 1
        self.host("cpu_op", "aten::add", at - 1, 7)
        self.host("cuda_runtime", "cudaLaunchKernel", at, 5, correlation=self.correlation)
        self.host("kernel", name, begin, length, correlation=self.correlation, device=0, stream=stream)
        self.events[-1].update(pid=0, tid=stream)

    def wait(self, begin, length):
        self.host("python_function", "train.py(21): train", begin - 2, length + 4)
        self.host("cpu_op", "aten::item", begin - 1, length + 2)
        self.host("cuda_runtime", "cudaStreamSynchronize", begin, length)


def write_steps(fill_step):
    """Five steps of 10 ms."""
    trace = Trace()
    for step in range(5):
        start = 1_000_000 + step * 10_000
        trace.host("user_annotation", f"ProfilerStep#{step}", start, 10_000)
        fill_step(trace, start)
    Path("trace.json").write_text(json.dumps({"traceEvents": trace.events}))
    return "trace.json"


def launch_bound(trace, start):
    for at in range(start + 10, start + 10_000, 50):
        trace.launch(at, ADD, at + 7, 10)


def device_bound(trace, start):
    for i in range(10):
        trace.launch(start + 10 + i * 20, "gemm", start + 20 + i * 995, 994)
    trace.wait(start + 300, 9680)


def synchronising(trace, start):
    trace.launch(start + 10, "gemm", start + 20, 6000)
    trace.wait(start + 100, 5925)


def communicating(trace, start):
    trace.launch(start + 10, "gemm", start + 20, 6000)
    trace.launch(start + 30, "ncclDevKernel_AllReduce", start + 5020, 4990, stream=20)


def hidden_behind_the_host(trace, start):
    trace.launch(start + 10, "ncclDevKernel_AllReduce", start + 20, 4000, stream=20)


@pytest.mark.parametrize(
    ("fill_step", "kind", "gain_us"),
    [
        (launch_bound, "launch-bound", 8000),
        (communicating, "exposed-communication", 3990),
        (synchronising, "host-sync", 4000),
        (device_bound, None, None),
        (hidden_behind_the_host, None, None),
    ],
)
def test_the_summary_names_the_fault_and_no_other(fill_step, kind, gain_us):
    kinds = ("launch-bound", "exposed-communication", "host-sync")
    summary = ask("summary", write_steps(fill_step))
    assert summary["ranks"][0]["steps"] == 5 and summary["top_ops"][0]["self_device_us"] > 0
    assert not [reason for reason in summary["unseen"] if "kernel" in reason]
    found = [finding for finding in summary["findings"] if finding["kind"] in kinds]
    assert [finding["kind"] for finding in found] == ([kind] if kind else [])
    if kind:  # the trace ends with the last kernel, so the last step has no idle tail
        assert found[0]["gain_us"] == pytest.approx(gain_us, rel=0.3)
    if kind == "host-sync":
        assert (found[0]["file"], found[0]["line"]) == ("train.py", 21)


def test_figures_of_overlapped_communication():
    answer = ask("kernels", write_steps(communicating), "--steps", "1:3")
    (rank,) = answer["ranks"]
    figures = [rank[key] for key in ("span_us", "busy_us", "compute_us", "comm_us", "comm_overlapped_us")]
    assert figures == [19_990, 19_980, 12_000, 9980, 2000]
    assert [step["step"] for step in rank["steps"]] == [1, 2]
    assert [(row["name"], row["count"]) for row in answer["kernels"]] == [("gemm", 2), ("ncclDevKernel_AllReduce", 2)]
    assert rank["critical_path"]["parts_us"]["communication"] == 4990


def test_text_shortens_names_and_json_keeps_them():
    path = write_steps(launch_bound)
    text = stepscope("kernels", path, "--show", "all").stdout
    assert " elementwise_kernel<4, Add<float>>\n" in text
    assert "copies and fills: none in this trace" in text
    assert ask("kernels", path)["kernels"][0]["name"] == ADD


def test_operators_get_the_time_of_their_kernels():
    top = ask("ops", write_steps(device_bound), "--sort", "self-device")["ops"][0]
    assert (top["name"], top["count"], top["self_device_us"]) == ("aten::add", 50, 50 * 994)


def test_the_summary_lists_operators_by_device_time():
    assert "ops    aten::add 100%" in stepscope("summary", write_steps(device_bound)).stdout


def test_the_path_of_a_named_range():
    path = write_steps(synchronising)
    found = ask("kernels", path, "--path-of", "ProfilerStep", "--instance", 4)["ranks"][0]["critical_path"]
    assert (found["total_us"], found["parts_us"]["compute"]) == (10_000, 6000)
    assert "no range" in stepscope("kernels", path, "--path-of", "absent", status=1).stderr


def counting(trace, start):
    counts = {f"smsp__sass_thread_inst_executed_op_{kind}_pred_on.sum": 100 for kind in ("fadd", "hfma")}
    trace.host("cpu_op", "aten::linear", start + 1, 20)
    trace.host("cpu_op", "aten::addmm", start + 2, 10)
    trace.host("cuda_runtime", "cudaLaunchKernel", start + 3, 5)
    trace.host("cuda_profiler_range", "gemm", start, 100, **counts)


def test_counters_are_paired_with_launches():
    assert ask("kernels", write_steps(counting))["counters"] == [
        {
            "name": "gemm",
            "operator": "aten::addmm",
            "outermost_operator": "aten::linear",
            "count": 5,
            "flops": 1500,
            "dram_bytes": None,
        }
    ]


def test_no_kernels_is_null_and_says_how_to_record_them():
    answer = ask("kernels", write_steps(lambda trace, start: trace.host("cpu_op", "aten::mm", start + 1, 5)))
    assert answer["kernels"] == []
    assert answer["ranks"][0]["busy_us"] is None
    assert "ProfilerActivity.CUDA" in answer["missing"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("kernels", "--show", "time,nonsense"),
        ("kernels", "--instance", "1"),
        ("ops", "--by", "name,"),
        ("ops", "--steps", "1-3"),
        ("ops", "--steps", ""),
    ],
)
def test_a_wrong_option_is_refused_before_reading(arguments):
    assert arguments[1] in stepscope(*arguments, "absent.json", status=2).stderr


@pytest.mark.parametrize(
    ("steps", "count"), [("0", 1), ("-1", 1), ("-2", 1), (":2", 2), ("3:", 2), ("1:-1", 3), ("2:99", 3)]
)
def test_steps_are_a_python_slice(steps, count):
    assert ask("kernels", write_steps(synchronising), "--steps", steps)["kernels"][0]["count"] == count


def test_device_events_of_no_known_kind_are_listed_and_are_no_busy_time():
    trace = Trace()
    for begin in (10, 30):
        trace.host("mtia_ccp_events", "pe_exe", begin, 4.5)
    trace.host("overhead", "Activity Buffer Request", 12, 9)
    Path("trace.json").write_text(json.dumps({"traceEvents": trace.events}))
    answer = ask("kernels", "trace.json")
    assert [(row["name"], row["count"], row["total_us"]) for row in answer["unclassified"]] == [("pe_exe", 2, 9)]
    assert (answer["kernels"], answer["ranks"][0]["busy_us"]) == ([], None)
    assert "pe_exe" in stepscope("kernels", "trace.json").stdout


@pytest.mark.parametrize("call", ["urEventWait", "hipStreamSynchronize"])
def test_other_accelerators_waits_are_found(call):
    path = Path(write_steps(synchronising))
    path.write_text(path.read_text().replace("cudaStreamSynchronize", call))
    assert f"follows {call} in aten::item, called 1 time a step" in stepscope("summary", path).stdout
