"""What we record is what PyTorch did, and PyTorch does the same with us as without."""

import gc
import json
import threading
import weakref
from pathlib import Path

import pytest
import torch
from recording_support import cnn, line_of, mlp, recorded, train, transformer
from torch._subclasses import fake_tensor
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import stepscope as api
from helpers import ask, stepscope

LEVELS = ["ops", "full"]
MODELS = [mlp, cnn, transformer]


def counts(capture, *options):
    return {row["name"]: row["count"] for row in ask("ops", capture, *options)["ops"]}


def exported(capture):
    stepscope("export", capture, "--format", "chrome", "-o", "ours.json")
    return json.loads(Path("ours.json").read_text())["traceEvents"]


def profiled_peak(build):
    """The losses, and the most bytes alive at once by torch.profiler's own allocation events."""
    with torch.profiler.profile(profile_memory=True) as profiler:
        losses = train(build)
    events = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    live = peak = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        live += event.nbytes()
        peak = max(peak, live)
    return losses, peak


def peak_of(capture):
    (device,) = ask("memory", capture)["devices"]
    return device["peak_bytes"]


@pytest.fixture
def earlier_bytes():
    """What this process holds before the test, with the collector held still."""
    train(mlp)
    gc.collect()
    gc.disable()
    with recorded() as capture:
        marker = torch.empty(1, dtype=torch.uint8)
    del marker
    yield peak_of(capture) - 1
    gc.enable()


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("build", MODELS)
def test_operator_counts_equal_key_averages(build, level):
    train(build)
    with torch.profiler.profile() as profiler:
        train(build)
    with recorded(level) as capture:
        train(build)
    assert counts(capture) == {row.key: row.count for row in profiler.key_averages()}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("build", MODELS)
def test_losses_and_peak_do_not_change(build, level, earlier_bytes):
    losses, peak = profiled_peak(build)
    gc.collect()
    with recorded(level) as capture:
        assert profiled_peak(build) == (losses, peak)
    assert peak_of(capture) - earlier_bytes == peak


def test_earlier_tensors_count_and_their_release_is_seen(earlier_bytes, request):
    old = torch.zeros(1_000_000, dtype=torch.uint8, requires_grad=False)
    request.addfinalizer(gc.unfreeze)
    gc.freeze()  # which hides it from gc.get_objects()
    weight = torch.zeros(1000, requires_grad=True)
    weight.sum().backward()  # the gradient has no Python object
    with recorded() as capture:
        del old
        torch.zeros(600_000, dtype=torch.uint8)
    assert peak_of(capture) - earlier_bytes == 1_000_000 + 2 * 4000


def test_every_thread_is_recorded():
    def work():
        for _ in range(500):
            torch.zeros(2).neg()

    with recorded() as capture:
        threads = [threading.Thread(target=work) for _ in range(6)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert counts(capture)["aten::neg"] == 3000


def test_ranges_may_cross_threads_and_end_out_of_order():
    with recorded() as capture:
        outer, crossing = torch.profiler.record_function("outer"), torch.profiler.record_function("crossing")
        outer.__enter__()
        crossing.__enter__()
        outer.__exit__(None, None, None)
        closer = threading.Thread(target=crossing.__exit__, args=(None, None, None))
        closer.start()
        closer.join()
        torch.ones(1)
    answer = ask("ops", capture)
    rows = {row["name"]: row for row in answer["ops"]}
    assert answer["complete"] and rows["outer"]["count"] == rows["crossing"]["count"] == 1
    assert rows["crossing"]["self_us"] == 0 < rows["crossing"]["total_us"]


def test_own_ranges_marks_and_collector_pauses():
    @api.range("decorated")
    def work():
        api.mark("moment \udcff")

    with recorded() as capture:
        with api.range("x" * 5000):
            work()
        api.range_end(api.range_begin("by id"))
        gc.collect()
    names = {event.get("name") for event in exported(capture)}
    assert {"decorated", "x" * 5000, "by id", "moment \\xff", "garbage collection"} <= names


def test_operators_group_by_shape_module_and_line():
    model, shape = mlp()
    with recorded("full") as capture:
        model(torch.randn(shape))  # the call
    addmm = [
        row for row in ask("ops", capture, "--by", "name,shape,module,line")["ops"] if row["name"] == "aten::addmm"
    ]
    assert {row["module"].split(".")[-1] for row in addmm} == {"0", "3"}
    assert {(row["file"], row["line"]) for row in addmm} == {(__file__, line_of(__file__, "  # the " + "call"))}
    assert any("[6, 8], [8, 16]" in json.dumps(row) for row in addmm)


def test_a_line_is_right_when_code_objects_are_reused():
    with recorded() as capture:
        for line in range(1, 40):
            exec(compile("\n" * (line - 1) + "torch.ones(1).neg()", "made.py", "exec"), {"torch": torch})
    rows = [row for row in ask("ops", capture, "--by", "name,line")["ops"] if row["name"] == "aten::neg"]
    assert sorted((row["line"], row["count"]) for row in rows) == [(line, 1) for line in range(1, 40)]


def test_a_line_is_right_when_functions_share_their_instructions():
    names = {"torch": torch}
    exec(compile("def one(): torch.ones(1)\ndef two(): torch.zeros(2)", "twins.py", "exec"), names)
    with recorded() as capture:
        for name in ("one", "two"):
            names[name]()
    lines = {row["name"]: row["line"] for row in ask("ops", capture, "--by", "name,line")["ops"]}
    assert (lines["aten::ones"], lines["aten::zeros"]) == (1, 2)


def test_nothing_is_kept_alive():
    gc.collect()
    gc.disable()
    try:
        with recorded("full"):
            model, shape = mlp()
            batch = torch.randn(shape)
            output = model(batch)
            watched = [weakref.ref(each) for each in (model, batch, output)]
            del model, batch, output
            assert [each() for each in watched] == [None] * 3
    finally:
        gc.enable()


def test_torch_function_modes_see_no_call_of_ours():
    class Counting(torch.overrides.TorchFunctionMode):
        def __init__(self):
            super().__init__()
            self.calls = []

        def __torch_function__(self, function, types, args=(), kwargs=None):
            self.calls.append(function.__name__)
            return function(*args, **(kwargs or {}))

    def calls():
        with Counting() as mode:
            train(mlp)
        return mode.calls

    bare = calls()
    with recorded("full"):
        assert calls() == bare


@pytest.mark.parametrize("level", LEVELS)
def test_unusual_tensors_pass_through(level):
    def work():
        sparse = torch.eye(3).to_sparse()
        nested = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged)
        with torch._subclasses.FakeTensorMode():
            torch.nn.Linear(2, 2)(torch.ones(1, 2))
        torch.nn.Linear(2, 2, device="meta")(torch.ones(1, 2, device="meta"))
        batched = torch.vmap(torch.func.grad(torch.sin))(torch.ones(3))
        lazy = torch.ones(3)._lazy_clone()
        many = torch.cat([torch.ones([1] * 20)] * 700)
        return [float(each.sum()) for each in (sparse @ torch.ones(3, 1), nested * 2, batched, lazy + 1, many)]

    bare = work()
    with recorded(level) as capture:
        assert work() == bare
    assert ask("ops", capture)["complete"]


@pytest.mark.parametrize("kind", ["FakeTensorMode", "CppFakeTensorMode"])
def test_symbolic_sizes_stay_symbolic(kind):
    if not hasattr(fake_tensor, kind):
        pytest.skip(f"this PyTorch has no {kind}")
    shapes = ShapeEnv()
    mode = getattr(fake_tensor, kind)(shape_env=shapes)
    grid = mode.from_tensor(torch.ones(5, 7), static_shapes=False)
    with recorded("full"), mode:
        doubled = (grid + grid).sin()
    assert [type(size) for size in doubled.shape] == [torch.SymInt] * 2
    assert shapes.guards == []


def test_api_misuse_is_a_clear_error():
    with pytest.raises(RuntimeError, match="nothing is being recorded"):
        api.stop()
    with pytest.raises(ValueError, match="level must be one of"):
        api.start(level="loud")
    with recorded(), pytest.raises(RuntimeError, match="already being recorded"):
        api.start()
    Path("file").touch()
    with pytest.raises(RuntimeError, match="cannot create the folder"):
        api.start("file/capture")
    assert not api.is_recording()
