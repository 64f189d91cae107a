"""No output changes unnoticed. After a deliberate change, renew them and read the diff:

scripts/test pytest -- tests/stored --renew
"""

import difflib

import pytest

from helpers import shared
from stored import CAPTURES, FOLDER, names_in, outputs, stored_capture

SAVED = FOLDER / "outputs"
RENEW = "if the change is deliberate, run: scripts/test pytest -- tests/stored --renew"

# The corpus is not ours to copy, so a line has a file's path, and a checksum for each command.
CORPUS = SAVED / "corpus.txt"
CORPUS_COMMANDS = ["summary", "steps", "ops", "leaks", "memory", "kernels", "ranks", "info"]


def corpus_lines():
    return {line.split()[0]: line for line in CORPUS.read_text().splitlines()}


@pytest.mark.parametrize("name", [name for name in names_in(CAPTURES) if name.startswith("sample_")])
def test_a_stored_capture(name, request):
    saved, printed = SAVED / f"{name}.txt", outputs.transcript(stored_capture(name))
    if request.config.getoption("renew"):
        saved.write_text(printed)
    difference = difflib.unified_diff(saved.read_text().splitlines(), printed.splitlines(), "saved", "now", lineterm="")
    if lines := list(difference):
        pytest.fail("\n".join([*lines[:60], RENEW]), pytrace=False)


@pytest.mark.parametrize("name", corpus_lines())
def test_a_file_of_the_corpus(name, request):
    record = shared(f"corpus/{name}")
    words = [name]
    for command in CORPUS_COMMANDS:
        printed = repr((outputs.run(command, record), outputs.answer(command, record)))
        words.append(f"{command}={outputs.checksum(printed.encode())}")
    if request.config.getoption("renew"):
        CORPUS.write_text("\n".join((corpus_lines() | {name: " ".join(words)}).values()) + "\n")
    assert words == corpus_lines()[name].split(), RENEW
