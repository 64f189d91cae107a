"""Compares a summary's findings about time with the right answer, for the tests and for benchmarks/accuracy.py."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from helpers import ask, unchecked_kinds, unseen_in
from stored import truth_of

MISS, FALSE_ALARM, WRONG_DETAIL, NOT_JUDGED = FAULTS = "miss", "false alarm", "wrong detail", "not judged"


@dataclass(frozen=True)
class Case:
    record: Callable[[], dict]  # see recorders.py
    steps: int
    kind: str | None = None  # of the one right finding, or None for a healthy loop
    words: str = ""  # in its message, evidence or fix
    rank: int = 0
    only: str | None = None  # Findings of other kinds depend on the machine's speed, and are passed over.


def _wrong_details(case, finding, lines, step_us):
    text = " ".join(finding[part] or "" for part in ("message", "evidence", "fix"))
    if finding["rank"] != case.rank:
        yield f"it names rank {finding['rank']}"
    if "here" in lines and [Path(finding["file"] or "").name, finding["line"]] != lines["here"]:
        yield f"it names {finding['file']}:{finding['line']}, and not line {lines['here'][1]}"
    for words in [case.words] + (["{}:{}".format(*lines["cause"])] if "cause" in lines else []):
        if words not in text:
            yield f"{words!r} is not in {text!r}"
    is_outside_steady_steps = case.kind in ("evaluation", "recompile")
    if finding["gain_us"] <= 0 or (finding["gain_us"] >= step_us and not is_outside_steady_steps):
        yield f"it promises {finding['gain_us']} us of a step of {step_us} us"


def faults(case, capture):
    """Yields one of FAULTS, and a description, for each way in which the summary is wrong."""
    summary = ask("summary", capture)
    steps = {rank["steps"] for rank in summary["ranks"]}
    if steps != {case.steps} or not summary["complete"]:
        yield NOT_JUDGED, f"{steps} steps of {case.steps}, with flaws {summary['flaws']}"
    unseen = [reason for reason in unseen_in(summary) if not reason.startswith("leaks:")]
    unchecked = [kind for kind in unchecked_kinds(summary) if case.only in (None, kind)]
    if (unseen or unchecked) and not case.kind:
        yield NOT_JUDGED, f"unseen: {summary['unseen']}"
    findings = [
        each for each in summary["findings"] if each["gain_us"] is not None and case.only in (None, each["kind"])
    ]
    right = next((each for each in findings if each["kind"] == case.kind), None)
    for other in findings:
        if other is not right:
            yield FALSE_ALARM, f"{other['kind']}: {other['message']}"
    if right:
        for detail in _wrong_details(case, right, truth_of(capture)["lines"], summary["ranks"][case.rank]["mean_us"]):
            yield WRONG_DETAIL, detail
    elif case.kind:
        yield MISS, f"no {case.kind} finding"
