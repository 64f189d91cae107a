"""Each check of scripts/layers.py fails on a small tree that breaks its rule."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parent.parent / "scripts/layers.py"
SOUND = {
    "docs/architecture.md": "| `src/base/` | Maps | |\n| `src/record/` | The recorder | `base` |\n",
    "include/stepscope/error.h": 'extern "C" {\ntypedef struct { int code; } ss_error;\n}',
    "src/base/map.h": "typedef struct ss_map { union { int a; } u; } ss_map;\ntypedef void (*ss_visit)(ss_map *map);",
    "src/base/map.c": '#include "base/map.h"',
    "src/base/names.h": '#include "base/map.h"\ntypedef struct ss_map ss_map; /* not enum ss_map { A }; */',
    "src/base/paths.h": '#include "base/names.h"',
    "src/record/os/clock.h": '#include "base/map.h"',
    "src/record/store/log.h": "",
    "src/record/store/tail.h": '#include "record/os/clock.h"',
    "python/stepscope/data.py": "import stepscope._paths",
}


def check(root, changes):
    for name, text in (SOUND | changes).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True, check=False)


def test_a_sound_tree_passes(tmp_path):
    done = check(tmp_path, {})
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("src/base/file.c", '#include "record/store/log.h"', ["base/file.c includes record/store/log.h"]),
        ("src/record/os/clock.c", '#include "record/store/log.h"', ["clock.c", "from a later layer"]),
        ("src/record/loose.c", "", ["none of the recorder's layers"]),
        ("src/base/map.c", '#include "base/paths.h"', ["include cycle", "base/map -> base/paths", "base/names"]),
        ("src/base/file.c", "struct ss_map { int b; };", ["ss_map is defined in", "file.c", "map.h"]),
        ("src/base/file.c", "enum ss_map { A };", ["ss_map is defined in"]),
        ("src/base/file.c", "typedef int ss_visit;", ["ss_visit is defined in"]),
        ("src/base/file.c", "typedef union { int a; } ss_error;", ["ss_error is defined in include/"]),
        ("python/stepscope/_paths.py", "from stepscope import data", ["_paths.py imports stepscope.data"]),
    ],
)
def test_a_broken_rule_is_named(tmp_path, name, text, words):
    done = check(tmp_path, {name: text})
    complaint, _ = done.stderr.splitlines()
    assert done.returncode == 1 and all(word in complaint for word in words)
