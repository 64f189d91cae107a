"""Running the `stepscope` command as a user does."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("STEPSCOPE_SHARED", ROOT.parent / "shared"))


def stepscope(*arguments, status=0, env=None, timeout=300, **options):
    """Runs the command and checks its exit status, unless `status` is None."""
    done = subprocess.run(
        ["stepscope", *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=timeout,
        check=False,
        **options,
    )
    assert status is None or done.returncode == status, f"status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def ask(*arguments, **options):
    """The command's JSON answer."""
    return json.loads(stepscope(*arguments, "--json", **options).stdout)


def shared(relative):
    """A path among the scenarios and real traces beside the checkout. Without it a test skips, or in CI fails."""
    path = SHARED / relative
    if not path.exists():
        (pytest.fail if "STEPSCOPE_REQUIRE_SHARED" in os.environ else pytest.skip)(f"{path} is not there")
    return path


def unchecked_kinds(summary):
    """The kinds of finding that the summary says it could not check."""
    lists = re.findall(r"\(not checked: (.*)\)$", "\n".join(summary["unseen"]), re.MULTILINE)
    return {kind for each in lists for kind in each.split(", ")}


def unseen_in(summary):
    """Less the line that every capture of level `light` has. That line may name kinds; see unchecked_kinds()."""
    return [reason for reason in summary["unseen"] if not reason.startswith("operators were recorded on a few steps")]


def check_no_leak(record, steps):
    """A run that could not be judged has no leaks either, so this checks that all its steps were."""
    answer = ask("leaks", record)
    assert (answer["leaks"], answer["missing"], answer["steps"], answer["complete"]) == ([], None, steps, True)
