"""The tests marked gpu. One that skips has not passed."""

import os
import subprocess
import sys
from xml.etree import ElementTree

from hardware.workspace import ROOT

SETTINGS = {"seconds": 240, "skip": {"cpu": "they need a CUDA device"}}

# Other files may import packages that this machine lacks, and its own plugins are not ours to run.
files = [path for path in sorted(ROOT.glob("tests/**/test_*.py")) if "mark.gpu" in path.read_text()]
options = "-m", "gpu", "-p", "no:cacheprovider", "--junitxml=tests.xml"
environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
status = subprocess.run([sys.executable, "-m", "pytest", *options, *files], env=environment, check=False).returncode
sys.exit(status or ("a test was skipped" if ElementTree.parse("tests.xml").find(".//skipped") is not None else 0))
