"""How often the findings about time are right on live runs of loops whose answers are known.

    python benchmarks/accuracy.py [PATTERN ...] [--runs N] [--keep FOLDER]

A pattern chooses cases by name, as in 'scenario_*'. The cases are those of tests/stored, where the tests judge one
stored recording of each. A run is right when it has none of these faults:

miss          the finding is absent
false alarm   there is another finding about time
wrong detail  the finding has the wrong line, rank or cause, or promises more than a step takes
not judged    steps are missing, or the summary of a healthy run says that it could not check its time
"""

import argparse
import fnmatch
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from helpers import SHARED
from stored.catalog import CASES
from stored.recorders import load_probes, record_into
from stored.verdicts import FAULTS, faults

COLUMNS = ("right", *FAULTS)


def measure(name: str, runs: int, keep: Path | None) -> Counter[str]:
    counts = Counter(runs=runs)
    for run in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            capture = Path(folder, name)
            record_into(capture, CASES[name].record)
            found = list(faults(CASES[name], capture))
            counts.update({fault for fault, _ in found} or ["right"])
            for fault, description in found:
                print(f"{name}, run {run}: {fault}: {description}", file=sys.stderr)
            if found and keep:
                shutil.move(capture, tempfile.mkdtemp(prefix=f"{name}-", dir=keep))
    return counts


def print_row(name: str, counts: Counter[str]) -> None:
    rates = "".join(f"{counts[column] / counts['runs']:14.1%}" for column in COLUMNS)
    print(f"{name:45}{counts['runs']:5}{rates}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--runs", type=int, default=5, help="of each case")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the captures of wrong runs")
    arguments = parser.parse_args()
    names = [name for name in CASES if any(fnmatch.fnmatch(name, pattern) for pattern in arguments.patterns)]
    if not (SHARED / "scenarios").is_dir():
        print(f"{SHARED / 'scenarios'} is not there, so the scenarios are left out", file=sys.stderr)
        names = [name for name in names if not name.startswith("scenario_")]
    if not names:
        parser.error(f"no case has such a name; they are {', '.join(CASES)}")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)

    load_probes()
    print(f"{'case':45}{'runs':>5}" + "".join(f"{column:>14}" for column in COLUMNS), flush=True)
    totals: dict[str, Counter[str]] = {}
    for name in names:
        counts = measure(name, arguments.runs, arguments.keep)
        print_row(name, counts)
        totals.setdefault("all slow cases" if CASES[name].kind else "all healthy cases", Counter()).update(counts)
    for name, counts in totals.items():
        print_row(name, counts)


if __name__ == "__main__":
    main()
