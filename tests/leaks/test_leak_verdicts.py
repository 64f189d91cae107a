"""Verdicts on real PyTorch: our own cases, and the scenarios beside the checkout."""

import json
import linecache
import subprocess
import sys

import leak_cases
import pytest

from helpers import SHARED, ask, check_no_leak, stepscope, unseen_in

TRUTH = SHARED / "scenarios" / "truth.json"
KNOWN = json.loads(TRUTH.read_text()) if TRUTH.exists() else {}
SCENARIOS = {name: facts for name, facts in KNOWN.items() if not facts["bottleneck"]}


@pytest.fixture(scope="module", params=["ops", "light"])
def captures(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("leak_cases")
    names = [*leak_cases.CASES, *(SHARED / "scenarios" / name for name in SCENARIOS)]
    done = subprocess.run(
        [sys.executable, leak_cases.__file__, folder, request.param, *names],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "has stopped" not in done.stderr
    return folder


@pytest.mark.parametrize("name", leak_cases.CASES)
def test_case(captures, name):
    _, leaks, remark = leak_cases.CASES[name]
    answer = ask("leaks", captures / name)
    text = stepscope("leaks", captures / name).stdout
    assert len(answer["leaks"]) == len(leaks), text
    assert (answer["missing"] is None) == (name != "too_short"), text
    for found, (bytes_per_step, held_by, facts) in zip(answer["leaks"], leaks, strict=True):
        assert found["bytes_per_step"] == pytest.approx(bytes_per_step, rel=0.05), text
        assert held_by is None or held_by in (found["held_by"] or ""), text
        assert {key: found[key] for key in facts} == facts, text
        if "line" not in facts:
            assert linecache.getline(found["file"], found["line"]).endswith("# allocates\n"), text
    verdicts = [(each["verdict"], each["held_by"] or "") for each in answer["growth"]]
    if remark:
        assert any(verdict == remark[0] and (remark[1] or "") in holder for verdict, holder in verdicts), text
    if not remark or remark[0] != "untracked":
        assert "untracked" not in dict(verdicts), text


def check_judged_healthy(capture, steps):
    check_no_leak(capture, steps)
    summary = ask("summary", capture)
    assert unseen_in(summary) == [] and "leak" not in [finding["kind"] for finding in summary["findings"]]


@pytest.mark.parametrize(("name", "steps"), leak_cases.STEPS_OF_HEALTHY.items())
def test_a_case_with_nothing_to_report_was_judged(captures, name, steps):
    check_judged_healthy(captures / name, steps)


def test_a_short_run_says_so(captures):
    assert "too short" in ask("leaks", captures / "too_short")["missing"]


def test_leaked_blocks_keep_their_labels(captures):
    peak = ask("memory", captures / "labelled_by_step")["devices"][0]["moments"]["peak"]
    assert peak["owners"]["leaked"] >= 28 * leak_cases.OUTPUT
    assert "step 7" in json.dumps(peak["labels"])


def test_the_summary_leads_with_the_leak(captures):
    finding = ask("summary", captures / "global_list")["findings"][0]
    leak = ask("leaks", captures / "global_list")["leaks"][0]
    assert (finding["kind"], finding["file"], finding["line"]) == ("leak", leak["file"], leak["line"])
    text = stepscope("summary", captures / "global_list").stdout
    assert "LEAK   128 KiB per step on cpu; memory runs out in about " in text
    assert "       held by      HISTORY (list, " in text


def test_a_count_of_items_says_when_it_was_taken(captures):
    (leak,) = ask("leaks", captures / "global_list")["leaks"]
    step = leak["held_at_step"]  # whose own output is appended once its update is over
    assert leak["held_by"] == f"HISTORY (list, {step} items at step {step})"


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(captures, name):
    truth = SCENARIOS[name]
    answer = ask("leaks", captures / name)
    text = stepscope("leaks", captures / name).stdout
    assert len(answer["leaks"]) == truth["leak"], text
    if not truth["leak"]:
        check_judged_healthy(captures / name, truth["steps"])
    assert all(each["verdict"] != "untracked" for each in answer["growth"]), text
    for leak in answer["leaks"]:
        assert leak["bytes_per_step"] == pytest.approx(truth["bytes_per_step"], rel=0.1), text
        assert leak["file"].endswith(name), text
        assert leak["line"] in truth["lines"], text
        assert leak["held_by"], text
