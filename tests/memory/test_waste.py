"""`stepscope waste` must predict what its advice does to the measured peak."""

from pathlib import Path

import pytest

from forked import run_script
from helpers import ask, stepscope

SCRIPT = Path(__file__).with_name("waste_cases.py")


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waste")
    run_script(SCRIPT, cwd=folder)
    return folder


def line_of(comment):
    return next(n for n, text in enumerate(SCRIPT.read_text().splitlines(), 1) if text.endswith(f"# {comment}"))


def peak(capture):
    return ask("memory", capture)["devices"][0]["peak_bytes"]


def fixes(capture):
    return ask("waste", capture)["devices"][0]["waste"]


@pytest.mark.parametrize(
    ("name", "kind", "line"),
    [
        ("early", "early_allocation", "early"),
        ("early_and_large", "early_allocation", "early"),
        ("rebound", "early_allocation", "rebound"),
        ("late", "late_release", "late"),
        ("gradients", "late_release", "gradients"),
        ("idle", "idle", "idle"),
    ],
)
def test_the_advice_saves_what_was_predicted(captures, name, kind, line):
    (fix,) = (each for each in fixes(captures / name) if (each["kind"], each["line"]) == (kind, line_of(line)))
    saved = peak(captures / name) - peak(captures / f"{name}-fixed")
    assert saved > 0
    assert fix["saves_bytes"] == pytest.approx(saved, rel=0.001)
    left = fixes(captures / f"{name}-fixed")
    assert not [each for each in left if each["kind"] == kind and each["saves_bytes"] >= saved / 2 and kind != "idle"]


def test_idleness_can_be_given_in_operators(captures):
    def is_idle(operators):
        rows = ask("waste", captures / "idle", "--idle", operators)["devices"][0]["waste"]
        return ("idle", line_of("idle")) in [(each["kind"], each["line"]) for each in rows]

    assert is_idle(2) and not is_idle(3000)


def test_the_advice_names_the_use(captures):
    early = next(each for each in fixes(captures / "early") if each["kind"] == "early_allocation")
    late = next(each for each in fixes(captures / "late") if each["kind"] == "late_release")
    assert early["used_after"]["line"] == line_of("first use")
    assert late["used_before"]["line"] == line_of("last use")
    assert f"its last use, at {SCRIPT.name}:{line_of('last use')}" in stepscope("waste", captures / "late").stdout


def test_moving_a_rebound_variable_is_not_enough(captures):
    for name, needs_del in ("early", False), ("rebound", True):
        (fix,) = (
            each
            for each in fixes(captures / name)
            if (each["kind"], each["line"]) == ("early_allocation", line_of(name))
        )
        assert ("`del`" in fix["advice"]) == needs_del


def test_what_saves_nothing_is_not_shown(captures):
    (device,) = ask("waste", captures / "harmless")["devices"]
    savings = [each["saves_bytes"] for each in device["waste"]]
    assert savings == sorted(savings, reverse=True)
    assert min(savings) > 0
    assert device["peak_bytes"] == peak(captures / "harmless")
    assert line_of("harmless") not in [each["line"] for each in device["waste"]]
    assert [each["kind"] for each in device["waste"] if each["line"] == line_of("derived")] == ["idle"]


def test_the_default_level_says_what_to_do(captures):
    assert "--level full" in stepscope("waste", captures / "default-level", status=1).stderr
