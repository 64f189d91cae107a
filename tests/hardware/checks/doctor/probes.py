"""`stepscope doctor`, whose answer is kept as doctor.json."""

import json
import subprocess
import sys
from pathlib import Path

SETTINGS = {"seconds": 200}

with Path("doctor.json").open("w") as answer:
    status = subprocess.run(["stepscope", "doctor", "--json"], stdout=answer, check=False).returncode
for device in json.loads(Path("doctor.json").read_text())["devices"]:
    for name, probe in device["probes"].items():
        print(device["device"], name, probe["status"], probe["detail"])
sys.exit(status)
