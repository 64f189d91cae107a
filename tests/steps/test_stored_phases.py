"""Phases, modules and lines of stored captures, against the timers that their loops kept."""

import csv
import itertools

import pytest

from helpers import stepscope
from stored import phase_loops, stored_capture, truth_of
from timed_loops import BATCH, place_of, steps_of

WARM_UP = 2


def own_pauses_us(capture):
    """Of each step: its span less its duration."""
    table = stepscope("export", capture, "--format", "csv", "--table", "steps", "-o", "-").stdout
    rows = csv.DictReader(table.splitlines())
    return [(int(row["end_ns"]) - int(row["begin_ns"]) - int(row["duration_ns"])) / 1000 for row in rows]


def check_against_timers(name, phases):
    """The errors of all steps add up, whatever their sign, to under 5% of the timer's total.

    A timer also counts stepscope's own pauses, which a phase leaves out. A pause at the end of an update is in the
    next step, so the last step is not compared.
    """
    capture = stored_capture(name)
    rank, (timers,) = steps_of(capture), truth_of(capture)["timers"]
    pauses = [sum(pair) for pair in itertools.pairwise(own_pauses_us(capture))]
    for phase in phases:
        ours = [step["phases_us"][phase] for step in rank["each"]]
        rows = list(zip(ours[:-1], pauses, timers[phase][:-1], strict=True))[WARM_UP:]
        error = sum(max(time - timed, timed - pause - time, 0) for time, pause, timed in rows)
        assert error < 0.05 * sum(timed for _, _, timed in rows), phase
    assert sum(rank["phases_us"].values()) == pytest.approx(rank["mean_us"])
    return rank


@pytest.mark.parametrize("source", phase_loops.SOURCES)
def test_phases_agree_with_timers(source):
    rank = check_against_timers(f"phases_{source}", ["data", "forward", "backward", "optimizer"])
    assert rank["samples_per_s"] == pytest.approx(BATCH / rank["mean_us"] * 1e6, rel=1e-3)


@pytest.mark.parametrize("way", phase_loops.FETCHES)
def test_data_wait_with_no_for_statement(way):
    check_against_timers(f"phases_{way}", ["data"])


def test_a_short_update_includes_the_wrappers_of_pytorch_and_a_scheduler():
    check_against_timers("phases_short_updates", ["optimizer"])


def test_forward_with_no_modules():
    assert check_against_timers("phases_no_modules", ["forward"])["samples_per_s"] is None


@pytest.mark.parametrize("part", phase_loops.COMPILED_PARTS)
def test_compiled_code(part):
    rank = check_against_timers(f"compiled_{part}", [] if part == "step" else ["forward", "backward"])
    assert rank["compile_us"] > rank["warm_up"]["total_us"] / 2
    assert 0.5 < rank["compiled_share"] <= 1
    assert min(rank["phases_us"]["forward"], rank["phases_us"]["backward"]) > 0.15 * rank["mean_us"]


def marked_place(capture):
    return tuple(truth_of(capture)["lines"]["here"])


def test_other_waiting_is_not_data():
    capture = stored_capture("phases_other_waiting")
    rank = steps_of(capture)
    assert rank["phases_us"]["data"] < rank["phases_us"]["other"] / 10
    assert rank["each"][10]["phases_us"]["other"] > 200_000  # It is above the forward pass, but in one step only.
    (line,) = (line for line in rank["lines"] if place_of(line) == marked_place(capture))
    waits = truth_of(capture)["timers"][0]["wait"]
    assert line["between_operators_us"] == pytest.approx(sum(waits) / len(waits), rel=0.25)


def test_time_by_module_and_line():
    capture = stored_capture("phases_lopsided")
    rank = steps_of(capture)
    modules = {module["name"]: module for module in rank["modules"]}
    assert modules["Lopsided.pause"]["forward_us"] > 26000
    assert modules["Lopsided.pause"]["backward_us"] == 0
    assert modules["Lopsided"]["backward_us"] > 0.7 * rank["phases_us"]["backward"]
    assert place_of(max(rank["lines"], key=lambda line: line["backward_us"])) == marked_place(capture)
