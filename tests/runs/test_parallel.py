import subprocess
import sys
import time

import joblib
import psutil
import pytest

PARENT = """
import time
from phyip.runs import grid
grid.result_path = lambda *_: grid.store_folder() / "missing"
grid.gather(time.sleep, [(0,), (0,)])
print("ready", flush=True)
time.sleep(600)
"""


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="One core has no workers.")
def test_workers_end_with_a_parent_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "ready\n"
        workers = [child for child in psutil.Process(parent.pid).children() if "--process-name" in child.cmdline()]
        parent.kill()
    deadline = time.monotonic() + 30
    while (left := list(filter(running, workers))) and time.monotonic() < deadline:
        time.sleep(0.2)
    for worker in left:
        worker.kill()
    assert workers
    assert not left
