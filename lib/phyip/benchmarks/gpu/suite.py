"""What the machine is, and the tests that skip without a GPU."""

import platform
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import torch

import phyip
from phyip.benchmarks.gpu.record import PARTS, Rows
from phyip.keys import PACKAGE, library_digest
from phyip.machine import Machine, gpu_count
from phyip.runs.settings import Settings

SKIPS_WITHOUT_ONE = re.compile(r'reason="needs (a GPU|two GPUs)"')


def machine(device: str) -> Rows:
    """The hardware and the versions. `code` is a digest of the library."""
    here = Machine.here()
    found = {
        "device": Settings(device=device).device,
        "GPUs": [torch.cuda.get_device_name(index) for index in range(gpu_count())],
        "GPU gigabytes": [round(size, 1) for size in here.gpus],
        "gigabytes": here.memory,
        "threads": torch.get_num_threads(),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "phyip": phyip.__version__,
        "code": library_digest(PACKAGE.rglob("*.py")),
    }
    return {"this one": {"status": "measured", **found}}


def gpu_tests(device: str) -> Rows:
    """Run the tests that have `cuda` or `gpu` in their names, in the files where one needs a GPU."""
    root = PACKAGE.parents[1]
    files = [str(file) for file in root.glob("tests/**/test_*.py") if SKIPS_WITHOUT_ONE.search(file.read_text("utf-8"))]
    if not files:
        return {"pytest": {"status": "not run", "reason": "The tests come only with a clone."}}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", "-q", "-k", "cuda or gpu", f"--junitxml={report}", *sorted(files)]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=PARTS["tests"][1] - 10)
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    counts = Counter(next((child.tag for child in case), "passed") for case in cases)
    if done.returncode:
        return {"pytest": {"status": "failed", **counts, "output": (done.stdout + done.stderr)[-20_000:]}}
    return {"pytest": {"status": "passed" if counts["passed"] else "not run", **counts}}
