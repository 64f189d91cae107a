"""Records the stored captures again, with the stepscope on PATH. It takes under two minutes, on an idle machine.

    python tests/stored/record.py [PATTERN ...]       those whose names match, as in 'ranks_*'; by default all
    python tests/stored/record.py --release COMMIT    the samples, their digests and their answers, into released/COMMIT

Record each once and keep what comes out: a wrong verdict on a capture is a fault to fix, not a reason to try again.

A capture holds paths and the host's name. So the script runs in private namespaces, in which the host is `localhost`
and Python, PyTorch, stepscope and the tests lie under /srv.
"""

import argparse
import fnmatch
import os
import shlex
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

TESTS = Path(__file__).parent.parent.absolute()
NEUTRAL = Path("/srv")

sys.path[0] = str(TESTS)


def restart_in_neutral_places():
    import stepscope
    from helpers import SHARED

    python = Path(sys.base_prefix)
    libraries = [Path(stepscope.__file__).parent.parent]
    libraries += [path for path in map(Path, sys.path[1:]) if path.is_dir() and not path.is_relative_to(python)]
    packages = {f"lib{n}/site-packages": path for n, path in enumerate(dict.fromkeys(libraries))}
    programs = Path(shutil.which("stepscope")).parent.parent
    places = {"python": python, "programs": programs, "tests": TESTS, "shared": SHARED, **packages}
    lines = ["hostname localhost", f"mount -t tmpfs none {NEUTRAL}"]
    for name, path in places.items():
        if path.is_dir():
            lines += [f"mkdir -p {NEUTRAL / name}", f"mount --rbind {shlex.quote(str(path))} {NEUTRAL / name}"]
    environment = {
        "HOME": os.environ["HOME"],
        "PATH": f"{NEUTRAL}/programs/bin:{NEUTRAL}/python/bin:{os.defpath}",
        "PYTHONPATH": os.pathsep.join(str(NEUTRAL / name) for name in packages),
        "OMP_NUM_THREADS": "1",
        "STEPSCOPE_SHARED": f"{NEUTRAL}/shared",
    }
    interpreter = NEUTRAL / "python" / Path(sys.executable).resolve().relative_to(python.resolve())
    command = [interpreter, NEUTRAL / "tests/stored/record.py", *sys.argv[1:]]
    script = " && ".join([*lines, f"cd {NEUTRAL}", 'exec "$@"'])
    os.execvpe(
        "unshare", ["unshare", "--map-root-user", "--mount", "--uts", "sh", "-c", script, "-", *command], environment
    )


def record(recorders, folder):
    from stored.recorders import load_probes, record_into

    folder.mkdir(parents=True, exist_ok=True)
    load_probes()
    for name, recorder in recorders.items():
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            record_into(Path(scratch, name), recorder)
            with tarfile.open(folder / f"{name}.tar.xz", "w:xz") as archive:
                for path in Path(scratch).iterdir():
                    archive.add(path, path.name)


def store_release(folder):
    from helpers import stepscope
    from stored import outputs, stored_capture
    from stored.catalog import SAMPLES

    if folder.exists():
        sys.exit(f"{folder.name} is stored already, and what a release wrote is never replaced")
    record(SAMPLES, folder)
    for name in ("sample_leaking", "sample_two_ranks", "sample_killed"):
        stepscope("digest", stored_capture(name, folder), "-o", folder / f"{name}.digest")
    for path in [*(stored_capture(name, folder) for name in SAMPLES), *folder.glob("*.digest")]:
        answers = {command: outputs.answer(command, path) for command in outputs.QUESTIONS}
        (folder / f"{path.name}.answers.json").write_text(outputs.indented(answers) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--release", metavar="COMMIT")
    arguments = parser.parse_args()
    if not TESTS.is_relative_to(NEUTRAL):
        restart_in_neutral_places()

    from stored import CAPTURES, FOLDER
    from stored.catalog import RECORDERS

    if arguments.release:
        store_release(FOLDER / "released" / arguments.release)
    elif names := [name for pattern in arguments.patterns for name in fnmatch.filter(RECORDERS, pattern)]:
        record({name: RECORDERS[name] for name in names}, CAPTURES)
    else:
        parser.error(f"no capture has such a name; they are {', '.join(RECORDERS)}")


if __name__ == "__main__":
    main()
