"""Some sandboxes refuse process_vm_readv, on which stack samples rest."""

import subprocess
from pathlib import Path

from helpers import ask, stepscope

REFUSAL = "#include <errno.h>\nlong process_vm_readv(void) { errno = EPERM; return -1; }\n"
JOB = """\
import time, torch
model = torch.nn.Linear(8, 8)
def batches():
    for _ in range(15):
        time.sleep(0.01)
        yield torch.ones(4, 8)
for batch in batches():
    model(batch).sum().backward()
"""


def test_the_summary_says_that_waits_for_data_were_not_seen():
    subprocess.run(["cc", "-xc", "-", "-shared", "-fPIC", "-o", "refusal.so"], input=REFUSAL, text=True, check=True)
    Path("train.py").write_text(JOB)
    stepscope("run", "-o", "capture", "train.py", env={"LD_PRELOAD": str(Path("refusal.so").resolve())})
    assert any("refused stack samples" in each for each in ask("summary", "capture")["unseen"])
