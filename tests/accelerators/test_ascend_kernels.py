"""`--kernels` on Ascend, from the window to the answers, with a stand-in for torch_npu's profiler."""

import importlib
import inspect
import sys
import types

import pytest
import torch
import torch_npu_stand_in
from torch import nn

import stepscope as api
from helpers import ask, stepscope
from stepscope import _kernel_window, _tracers, profiler
from stepscope._doctor import checks, tracer

pytestmark = pytest.mark.accelerator


@pytest.fixture(autouse=True)
def vendor(tmp_path, monkeypatch):
    torch_npu_stand_in.install(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("STEPSCOPE_KERNELS", "2:5")
    npu = types.SimpleNamespace(is_initialized=lambda: True, is_available=lambda: True, init=int, synchronize=int)
    monkeypatch.setattr(torch, "npu", npu, raising=False)
    monkeypatch.setattr(torch.cuda, "is_initialized", npu.is_initialized)  # as transfer_to_npu does
    module = importlib.import_module("torch_npu.profiler.profiler_interface")
    _tracers.Ascend.watch_others(_kernel_window._step_aside)  # each test has a new module
    yield module
    for name in [name for name in sys.modules if name.partition(".")[0] == "torch_npu"]:
        del sys.modules[name]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(256, 256), nn.Linear(256, 256)

    def forward(self, batch):
        hidden = self.first(batch)
        return self.second(hidden)


FIRST_LINE = inspect.getsourcelines(Net.forward)[1] + 1


def train(each_step=lambda step: None):
    model = Net()
    optimizer = torch.optim.SGD(model.parameters())
    for step in range(7):
        each_step(step)
        model(torch.ones(256, 256)).sum().backward()
        optimizer.step()


def recorded(job):
    capture = api.start("capture")
    try:
        job()
    finally:
        api.stop()
    return capture


def counts(rows, key):
    return {row[key]: row["count"] for row in rows}


def test_kernels_are_joined_to_operators_modules_and_lines_across_the_clocks():
    answer = ask("kernels", recorded(train))
    assert answer["complete"] and not any("cuda" in remark for remark in answer["remarks"])
    assert counts(answer["operators"], "name") == {"aten::addmm": 3 * 2, "aten::mm": 3 * 3}
    assert counts(answer["modules"], "module") == {"Net.first": 3 * 2, "Net.second": 3 * 3}
    assert counts(answer["lines"], "line") == {FIRST_LINE: 3 * 2, FIRST_LINE + 1: 3 * 3}


def test_the_programs_own_profile_ends_the_window_and_keeps_its_folder(vendor, tmp_path, capfd):
    vendor.ProfPathCreator().init(dir_name="theirs")
    theirs = vendor._ProfInterface(set(vendor.ProfilerActivity), {})
    actions = {4: (theirs.init_trace, theirs.start_trace), 6: (theirs.stop_trace, theirs.finalize_trace)}
    capture = recorded(lambda: train(lambda step: [action() for action in actions.get(step, ())]))
    assert "ends early" in capfd.readouterr().err
    assert counts(ask("kernels", capture)["operators"], "name")["aten::addmm"] == 2 * 2
    vendor.analyse(theirs.prof_path)
    assert counts(ask("ops", tmp_path / "theirs")["ops"], "name")["aten::addmm"] == 2 * 2


def test_a_profile_that_is_warming_up_keeps_the_tracer(vendor):
    vendor.ProfPathCreator().init(dir_name="theirs")
    vendor._ProfInterface().init_trace()
    assert "the program's own profiler is running" in stepscope("kernels", recorded(train)).stdout


@pytest.mark.parametrize("variable", ["PROFILER_SAMPLECONFIG", "PROFILING_MODE"])
def test_under_msprof_the_profiler_is_left_alone(monkeypatch, variable):
    monkeypatch.setenv(variable, "dynamic")
    capture = recorded(train)
    assert f"{variable} is set, as by msprof" in stepscope("kernels", capture).stdout
    assert not list(capture.glob("*/device-trace"))


def test_a_folder_that_could_not_be_converted_says_how_to(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    assert "analyse(" in ask("info", recorded(train))["flaws"][0]["message"]


def test_a_job_with_no_optimizer_is_counted_by_the_steps_that_it_states():
    def serve():
        model = Net()
        for _ in range(7):
            with torch.no_grad():
                model(torch.ones(256, 256))
            api.step()

    assert counts(ask("kernels", recorded(serve))["operators"], "name") == {"aten::addmm": 3 * 2}


def test_a_window_that_is_never_reached_says_so(monkeypatch):
    monkeypatch.setenv("STEPSCOPE_KERNELS", "20:23")
    assert "begins after 20 steps, and 7 were seen" in stepscope("kernels", recorded(train)).stdout


def test_the_drop_in_shows_npu_times(monkeypatch):
    monkeypatch.delenv("STEPSCOPE_KERNELS")
    with profiler.profile(activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.NPU]) as profile:
        Net()(torch.ones(256, 256))
    rows = profile.key_averages()
    assert next(row for row in rows if row.key == "aten::addmm").self_npu_time_total == pytest.approx(2 * 5, rel=0.1)
    assert "Self NPU time total: " in rows.table(sort_by="self_npu_time_total")


def test_doctor_says_why_it_finds_no_accelerator():
    assert checks.why_no_accelerator() == "torch_npu finds no NPU"


def test_doctor_compares_with_the_vendors_own_table(tmp_path, monkeypatch):
    monkeypatch.delenv("STEPSCOPE_KERNELS")
    outcome = tracer.npu_kernels(checks.Trial("cpu", str(tmp_path)))
    assert (outcome.status, outcome.measured) == ("ok", len(torch_npu_stand_in.KERNELS))
