"""Judges the captures that `scripts/check-hardware store` kept, against the true figures from their machine."""

import json
from pathlib import Path

import pytest

from hardware import archive
from hardware.judge import judge

FIXTURES = sorted(archive.FIXTURES.glob("*/*.tar.xz"))


def differences(folder):
    return [each for each in judge(folder) if each["verdict"] == "differs"]


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.name.split('.')[0]}")
def test_the_answers_agree_with_the_true_figures(fixture):
    archive.unpack(fixture, Path.cwd())
    comparisons = judge(Path.cwd())
    assert [each["text"] for each in comparisons if each["verdict"] == "differs"] == []
    assert "leaks" in {each["rule"] for each in comparisons if each["verdict"] == "agrees"}


def test_a_wrong_answer_would_be_noticed():
    archive.unpack(archive.FIXTURES / "stand-in-torch-2.11.0/leak.tar.xz", Path.cwd())
    path = Path("ops/truth-0.json")
    truth = json.loads(path.read_text())
    truth["allocator"]["allocated_bytes.all.peak"] += 512
    truth["leaks"][0]["line"] += 1
    path.write_text(json.dumps(truth))
    assert {each["rule"] for each in differences(Path.cwd())} == {"memory", "leaks"}
