"""The time to write the report on a long capture, beside `ops`; its size; and the time until the page is usable."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from steps import record_tiny

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from browser import chromium
from helpers import ask

PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"


def time_page(file: Path) -> None:
    with chromium() as browser:
        page = browser.new_page()
        page.goto(file.as_uri())
        print(f"first view painted after {page.evaluate(PAINTED):.0f} ms")
        for tab in page.get_by_role("tab").all()[1:]:
            begin = tab.evaluate("tab => { const begin = performance.now(); tab.click(); return begin; }")
            print(f"  {tab.inner_text()}: {page.evaluate(PAINTED) - begin:.0f} ms")


def seconds_of(*arguments: str | Path) -> float:
    begin = time.perf_counter()
    subprocess.run(["stepscope", *arguments], capture_output=True, check=True)
    return time.perf_counter() - begin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=15500, help="the default makes over 50 million events")
    steps = parser.parse_args().steps
    with tempfile.TemporaryDirectory() as folder:
        capture, file = Path(folder, "tiny"), Path(folder, "report.html")
        record_tiny(capture, steps)
        calls = sum(row["count"] for row in ask("ops", capture, "--no-fold")["ops"])
        seconds = seconds_of("report", capture, "-o", file)
        ops, summary = seconds_of("ops", capture), seconds_of("summary", capture)
        print(f"{2 * calls:,} events of operators alone: {file.stat().st_size / 1e6:.2f} MB in {seconds:.1f} s")
        print(f"`ops` takes {ops:.2f} s, so the report takes {seconds / ops:.1f} times as long")
        print(f"`summary` takes {summary:.2f} s")
        time_page(file)


if __name__ == "__main__":
    main()
