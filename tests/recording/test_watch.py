"""Watches, against real operators in this process."""

import ctypes
import gc
import inspect
import os
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from recording_support import mlp, recorded, train

import stepscope
from helpers import ask
from helpers import stepscope as command


def here():
    return inspect.currentframe().f_back.f_lineno


def watches(capture):
    return {each["name"]: each for each in ask("watch", capture)["watches"]}


def operators(watch):
    return [change["operator"] for change in watch["changes"]]


def test_names_the_first_operator_that_changed_it_and_its_line():
    earlier = torch.ones(64)
    with recorded() as capture:
        untouched = torch.ones(64)
        stepscope.watch(earlier, "earlier")
        stepscope.watch(untouched, "untouched")
        (earlier * 2 + untouched).sum()
        earlier.mul_(1)
        line = earlier.add_(1) is None or here()
        earlier.zero_()
    found = watches(capture)
    assert operators(found["earlier"]) == ["aten::add_", "aten::zero_"]
    first = found["earlier"]["first_change"]
    assert (first["file"], first["line"], first["concurrent"], first["contents"]) == (__file__, line, False, None)
    assert first["stack"][0]["line"] == line
    assert (found["untouched"]["change_count"], found["untouched"]["ended"]) == (0, "stopped")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_finds_nan_and_inf_past_the_limit(dtype):
    with recorded() as capture:
        values = torch.zeros(3, 2000, dtype=dtype)
        stepscope.watch(values, "values", limit=1)
        values.add_(1)
        values.fill_(-torch.finfo(dtype).max)
        values[2, 5:8].div_(0)
        values[2, 6].mul_(0)
        values[0].zero_()
    found = watches(capture)["values"]
    assert found["change_count"] == 5
    assert operators(found) == ["aten::add_", "aten::div_", "aten::mul_"]
    assert [found["first_inf"][key] for key in ("nan", "inf", "first_non_finite_index")] == [0, 3, 4005]
    assert [found["first_nan"][key] for key in ("nan", "inf")] == [1, 2]
    assert "aten::div_ put Inf into 'values': 3 Inf; the first at [2, 5]" in command("watch", capture).stdout


def test_nobody_is_blamed_for_what_was_there_or_for_integers():
    with recorded() as capture:
        mask, counts = torch.tensor([0, -torch.inf]), torch.zeros(4, dtype=torch.int32)
        stepscope.watch(mask, "mask")
        stepscope.watch(counts, "counts")
        mask.add_(1)
        counts.fill_(-1)
    found = watches(capture)
    assert (found["mask"]["start"]["inf"], found["mask"]["first_inf"]) == (1, None)
    assert (found["counts"]["first_change"]["nan"], found["counts"]["first_nan"]) == (None, None)


def test_a_view_covers_its_own_elements_and_saves_them_in_order():
    with recorded() as capture:
        whole = torch.arange(60 * 70 * 4.0).reshape(60, 70, 4)
        view = whole[1:, ::2, 1:3].transpose(0, 1)
        before = view.clone()
        stepscope.watch(view, "view", contents=True)
        stepscope.watch(dense := before.contiguous(), "dense")
        whole[0].zero_()
        whole[:, 1::2].zero_()
        whole[..., 3].zero_()
        whole[59, 68, 2].neg_()
    found = watches(capture)
    assert operators(found["view"]) == ["aten::neg_"]
    assert found["view"]["start"]["checksum"] == found["dense"]["start"]["checksum"]
    for moment, expected in ("start", dense), ("first_change", view):
        assert Path(found["view"][moment]["contents"]).read_bytes() == expected.numpy().tobytes()


def test_an_address_range_and_a_write_that_no_operator_made():
    with recorded() as capture:
        values = torch.zeros(16)
        stepscope.watch(values.data_ptr() + 16, name="range", length=8, dtype=torch.float32)
        values[:4].add_(1)
        values[6:].add_(1)
        ctypes.memset(values.data_ptr() + 20, 0xFF, 4)
        line = values.sum() is None or here()
        assert not stepscope.unwatch(values.data_ptr() + 16, length=4)
        assert stepscope.unwatch(values.data_ptr() + 16, length=8)
        values.zero_()
    found = watches(capture)["range"]
    assert (operators(found), found["ended"]) == ([None], "removed")
    assert (found["first_nan"]["line"], found["first_nan"]["first_non_finite_index"]) == (line, 1)


def test_a_watch_ends_with_its_memory_and_does_not_keep_it():
    large = 10_000_000  # unmapped when freed, so that a late read would crash
    with recorded() as capture:
        tensors = {name: torch.empty(large) for name in ("dropped", "resized")}
        tensors |= {name: torch.from_numpy(np.empty(large, np.float32)) for name in ("borrowed", "moved")}
        for name in tensors:
            stepscope.watch(tensors[name][::100_000], name)
        gone = [weakref.ref(tensors.pop(name).untyped_storage()) for name in ("dropped", "borrowed")]
        assert [each() for each in gone] == [None, None]
        tensors["resized"].resize_(large + 1024)
        tensors["moved"].share_memory_()
        torch.ones(4).add_(1)
    found = watches(capture)
    assert {name: (each["ended"], each["change_count"]) for name, each in found.items()} == dict.fromkeys(
        ("dropped", "resized", "borrowed", "moved"), ("freed", 0)
    )


@pytest.mark.parametrize("level", ["light", "ops", "full"])
def test_the_summary_names_the_origin_of_a_nan_in_training(level):
    with recorded(level) as capture:
        model = torch.nn.Linear(4, 4)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for step in range(9):
            optimizer.zero_grad(set_to_none=False)
            line = (model(torch.ones(2, 4)).abs() * (step != 7)).sqrt().sum().backward() or here()
            stepscope.watch(model.weight, "weight")
            stepscope.watch(model.weight.grad, "gradient")
            optimizer.step()
    assert len(ask("watch", capture)["watches"]) == 2
    assert "AccumulateGrad" in watches(capture)["gradient"]["first_nan"]["inside"]
    (finding,) = (each for each in ask("summary", capture)["findings"] if each["kind"] == "watch")
    assert (finding["message"], finding["line"]) == ("aten::add_ put NaN into 'gradient' in step 7", line)
    assert "also: aten::add_ put NaN into 'weight' in step 7" in command("summary", capture).stdout


def test_another_threads_operator_is_seen_and_a_forked_child_is_left_alone():
    with recorded(children=False) as capture:
        values = torch.zeros(8)
        stepscope.watch(values, "values")
        if not (child := os.fork()):
            values.sub_(1)
            os._exit(stepscope.unwatch("values"))
        assert os.waitpid(child, 0)[1] == 0
        thread = threading.Thread(target=values.exp_)
        thread.start()
        thread.join()
    assert operators(watches(capture)["values"]) == ["aten::exp_"]


def test_watching_leaves_results_alone_and_does_nothing_unrecorded():
    watched = torch.ones(4)
    stepscope.watch(watched)
    assert not stepscope.unwatch(watched)
    expected = train(mlp)
    gc.collect()
    with recorded() as capture:
        stepscope.watch(watched, "\x1b[2J\n")
        assert train(mlp) == expected
        assert stepscope.unwatch(watched)
    assert "\x1b" not in command("watch", capture).stdout
    assert len(ask("watch", capture)["watches"]) == 1
    assert all(each["kind"] != "watch" for each in ask("summary", capture)["findings"])


def test_refuses_what_it_cannot_follow():
    with recorded() as capture:
        values = torch.zeros(4)
        for subject, options, cause in [
            (torch.zeros(4, device="meta"), {}, "on meta, whose memory the host cannot read"),
            (values.to_sparse(), {}, "only a dense tensor"),
            (values[:0], {}, "no elements"),
            (values.data_ptr(), {}, "needs a length"),
            (values.data_ptr() + 4, {"length": 16}, "pass the end of its block"),
            (4096, {"length": 4}, "not inside any tensor's memory"),
        ]:
            with pytest.raises(ValueError, match=cause):
                stepscope.watch(subject, **options)
        with pytest.raises(TypeError, match="not list"):
            stepscope.watch([values])
    assert "Nothing was watched" in command("watch", capture).stdout


def test_the_outputs_of_a_named_operator():
    with recorded("light") as capture:
        stepscope.watch_outputs("aten::addmm", dtype=torch.float32, calls=2)
        layer = torch.nn.Linear(4, 4).requires_grad_(False)
        for divisor in (1, 0, 0):
            line = layer(torch.ones(2, 4)).div_(divisor) is None or here()
    first, second = (watches(capture)[f"output 0 of aten::addmm, call {call}"] for call in (0, 1))
    assert (len(watches(capture)), first["type"], first["change_count"], first["ended"]) == (
        2,
        "float32[8]",
        0,
        "freed",
    )
    assert (second["first_inf"]["operator"], second["first_inf"]["line"]) == ("aten::div_", line)
    with recorded() as capture:
        layer(torch.ones(2, 4))
    assert not watches(capture)
