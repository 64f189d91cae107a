"""Verdicts from records that are cut, partial or foreign, and a search that must leave the job alone."""

import csv
import textwrap

import pytest

from forked import record_script, run_script
from helpers import ask, stepscope

OUTPUT = 64 * 512 * 4
LOOP = """\
import os, torch
torch.set_num_threads(1)
model = torch.nn.Linear(16, 512)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
def step():
    output = model(torch.randn(64, 16))
    optimizer.zero_grad()
    output.sum().backward()
    optimizer.step()
    return output.detach()
kept = []
"""
ALLOCATING_LINE = 6


def write_script(folder, body):
    script = folder / "train.py"
    script.write_text(LOOP + textwrap.dedent(body))
    return script


def only_leak(answer):
    (leak,) = answer["leaks"]
    assert (leak["bytes_per_step"], leak["line"]) == (pytest.approx(OUTPUT, rel=0.02), ALLOCATING_LINE)
    return leak


def test_a_deleted_segment_changes_nothing(tmp_path):
    body = """
    import glob
    while len(kept) < 30 or len(glob.glob("capture/*/*.segment")) < 4:  # they are cut by time as well as by size
        kept.append(step())
        for _ in range(1200):
            kept[0][0].abs()
    """
    script = write_script(tmp_path, body)
    record_script("capture", script, env={"STEPSCOPE_SEGMENT_SIZE": "4K"})
    whole = ask("leaks", "capture")
    only_leak(whole)
    segments = sorted((tmp_path / "capture").glob("*/*.segment"))
    segments[1].unlink()
    gapped = ask("leaks", "capture")
    assert gapped["leaks"] == whole["leaks"]
    assert (whole["complete"], gapped["complete"]) == (True, False)


def test_a_killed_run_with_no_compiler_has_its_line_and_holder(tmp_path):
    script = write_script(tmp_path, "for _ in range(20): kept.append(step())\nos.kill(os.getpid(), 9)")
    no_compiler = {"CXX": str(tmp_path / "absent"), "STEPSCOPE_CACHE": str(tmp_path / "cache")}
    done = stepscope("run", "-o", "capture", script, env=no_compiler, status=None)
    assert "operators will not be recorded" in done.stderr
    answer = ask("leaks", "capture")
    assert not answer["complete"]
    assert only_leak(answer)["held_by"].startswith("kept (list, ")


def test_a_trace_from_torch_profiler(tmp_path):
    body = """
    with torch.profiler.profile(profile_memory=True, with_stack=True) as profiler:
        for _ in range(16):
            kept.append(step())
    profiler.export_chrome_trace("trace.json")
    """
    run_script(write_script(tmp_path, body))
    (leak,) = ask("leaks", "trace.json")["leaks"]
    assert leak["bytes_per_step"] == OUTPUT
    assert leak["file"].endswith("train.py")
    assert (leak["held_by"], leak["steps_left"]) == (None, None)


def test_the_search_runs_no_user_code_and_keeps_nothing_alive(tmp_path):
    body = """
    import gc, weakref
    calls = []
    def trap(name):
        return lambda *_, **__: calls.append(name)
    names = "__getattribute__ __len__ __iter__ __repr__ __str__ __eq__ __bool__ __getitem__ __sizeof__".split()
    traps = {name: trap(name) for name in names} | {"__hash__": object.__hash__}
    Keeper, Items = type("Keeper", (), traps), type("Items", (list,), traps)
    class Loud(torch.Tensor):
        __torch_function__ = classmethod(trap("__torch_function__"))
        data_ptr, shape, grad_fn = trap("data_ptr"), property(trap("shape")), property(trap("grad_fn"))
    class Wrapper(torch.Tensor):
        __torch_dispatch__ = classmethod(trap("__torch_dispatch__"))
    class Cycle:
        __del__ = trap("__del__")

    odd = [torch.ones(2).as_subclass(Loud), torch.ones(2, 2).to_sparse(), torch.ones(2, device="meta"),
           torch.Tensor._make_wrapper_subclass(Wrapper, (2,), dispatch_sizes_strides_policy="sizes")]
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: saved.detach(), trap("unpack")):
        graph = model(torch.ones(1, 16)).exp()
    def main():
        gc.disable()
        cycle = Cycle()
        cycle.itself = cycle
        del cycle
        keeper = Keeper()
        keeper.items = {Keeper(): (items := Items())}
        append = list.append.__get__(items)
        del items
        calls.clear()
        for _ in range(30):
            local = torch.ones(4)
            watcher = weakref.ref(local)
            append(step())
            del local
            assert watcher() is None
        assert not calls, calls
        assert not gc.isenabled()
    main()
    """
    done = stepscope("run", "-o", "capture", write_script(tmp_path, body))
    assert "Warning" not in done.stderr
    assert "(Items, " in only_leak(ask("leaks", "capture"))["held_by"]


@pytest.mark.parametrize("strategy", ["file_descriptor", "file_system"])
def test_shared_and_mapped_storages_are_blocks(tmp_path, strategy):
    body = f"""
    import torch.multiprocessing
    torch.multiprocessing.set_sharing_strategy({strategy!r})
    torch.save(torch.ones(100_000), "saved.pt")
    mapped = torch.load("saved.pt", mmap=True)
    del mapped
    for _ in range(12):
        kept.append(step().share_memory_())
    """
    record_script("capture", write_script(tmp_path, body))
    (leak,) = ask("leaks", "capture")["leaks"]
    assert leak["bytes_per_step"] == pytest.approx(OUTPUT, abs=64)
    assert leak["held_by"].startswith("kept (list, ")
    stepscope("export", "capture", "--table", "blocks", "-o", "blocks.csv")
    with (tmp_path / "blocks.csv").open() as file:
        origins = [row["origin"] for row in csv.DictReader(file)]
    assert (origins.count("shared"), origins.count("mapped")) == (12, 1)
