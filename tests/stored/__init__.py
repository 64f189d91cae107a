"""Captures that were recorded once and are kept, so that a test of their times does not depend on the machine's load.

captures/NAME.tar.xz   the capture NAME, and NAME.json with its loop's own timers and marked lines
outputs/               what every command prints for some of them
released/COMMIT/       captures and digests that a release wrote, with that release's answers
"""

import functools
import json
import tarfile
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent
CAPTURES = FOLDER / "captures"


@functools.cache
def _scratch(_folder):
    return tempfile.TemporaryDirectory(prefix="stepscope-stored-")


def names_in(folder):
    return sorted(path.name.removesuffix(".tar.xz") for path in folder.glob("*.tar.xz"))


@functools.cache
def stored_capture(name, folder=CAPTURES):
    """Unpacks it once for all tests, which must not change it."""
    with tarfile.open(folder / f"{name}.tar.xz") as archive:
        archive.extractall(_scratch(folder).name, filter="data")
    return Path(_scratch(folder).name, name)


def truth_of(capture):
    return json.loads(capture.with_suffix(".json").read_text())
