"""A seeded part of PyTorch's own operator samples gives the same results with and without the recorder."""

import re
import subprocess
import sys

from helpers import ROOT, ask

OPERATORS = """
    add addcdiv addcmul addmm as_strided bmm clamp_min clone contiguous div empty empty_like empty_strided expand fill
    item lerp matmul mm mul narrow nn.functional.linear nn.functional.relu permute reshape resize_ resolve_conj select
    slice sqrt squeeze sub sum t to transpose unsqueeze view zero_
"""


def test_no_operator_that_has_a_shortcut_behaves_differently():
    command = [sys.executable, ROOT / "scripts/opinfo.py", *OPERATORS.split(), "--samples=3", "--captures=captures"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    # The comparison sees uninitialised values, and leaves out no others.
    assert set(re.findall(r"^ +(.*), in \d+$", done.stdout, re.MULTILINE)) == {
        f"{name}: values of outputs" for name in ("empty", "empty_like", "empty_strided")
    }
    listed = re.findall(r"(?<!define )SS_SHORTCUT\((\w+)\)", (ROOT / "src/probes/torch/shortcut_list.hpp").read_text())
    overload = r"_(Tensor|Scalar|memory_format|int|dim|dim_IntList|dtype|dtype_layout)$"
    shortcuts = {"aten::" + re.sub(overload, "", name) for name in listed}
    assert len(shortcuts) > 40
    for level in ("ops", "full"):
        assert shortcuts - {row["name"] for row in ask("ops", f"captures/{level}")["ops"]} == set()
