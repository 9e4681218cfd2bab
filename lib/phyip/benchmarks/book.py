"""Where a cold build spends its time, by chapter and by kind of work. py-spy samples the builder and all it starts."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from phyip.errors import InputError

SAMPLES_A_SECOND = 4
# py-spy does not pass on its program's status, so a build that succeeds leaves a file.
BUILD = "import sys; from phyip.cli import main; main(sys.argv[2:]) or open(sys.argv[1], 'x').close()"
BUILDER = "the builder"
WAITING = "Parallel._retrieve"  # joblib wakes often to look for results, and py-spy sees it queue for a core
# A sample is of the first kind that any of its frames matches, so a probe inside a fine-tune counts as training.
KINDS = {
    "Importing": r"_find_and_load ",
    "Rendering": r"/sphinx/|/matplotlib/|/figures[./]",
    "Formula search": r"/phyip/symbolic/",
    "Training": r"/phyip/training|/phyip/plant/(models|training)",
    "Probes and audits": r"/phyip/probing/|/phyip/adaptation/",
    "Simulating": r"/phyip/\w+/(system|simulation|dynamics|tasks|solver|flows|cases)\.py",
    "Other": r"",
}


def tally(stacks: Iterable[str]) -> pd.DataFrame:
    """Busy seconds, with a row for each chapter and a column for each kind, from the lines of py-spy's raw format."""
    seconds: Counter[tuple[str, str]] = Counter()
    for line in stacks:
        stack, samples = line.rsplit(" ", 1)
        if WAITING in stack:
            continue
        chapter = re.search(r"--Session\.username=(\w+)", stack)
        kind = next(kind for kind, frames in KINDS.items() if re.search(frames, stack))
        seconds[chapter[1] if chapter else BUILDER, kind] += int(samples)
    table = pd.Series(seconds).unstack(fill_value=0).reindex(columns=list(KINDS), fill_value=0) / SAMPLES_A_SECOND
    table["All"] = table.sum(axis=1)
    table.loc["All"] = table.sum()
    return table


def main() -> int:
    """Build the book from an empty store into a new folder, and print the table. The status is 1 if the build fails."""
    if not (spy := shutil.which("py-spy", path=sysconfig.get_path("scripts"))):
        raise InputError("This benchmark needs py-spy. Install it with: pip install py-spy")
    out, started = Path(tempfile.mkdtemp(prefix="phyip-cold-")), time.monotonic()
    print(f"The book, its store and the sampled stacks go to {out}", flush=True)
    sampling = ["--subprocesses", "--nonblocking", "--full-filenames", "--function", f"--rate={SAMPLES_A_SECOND}"]
    saving = ["--format=raw", f"--output={out / 'stacks.txt'}"]
    # A sample's chapter is told by its kernel.
    options = ["--device=cpu", "--own-kernels", f"--out={out}"]
    building = [sys.executable, "-c", BUILD, str(out / "finished"), "book", *options]
    environment = os.environ | {"PHYIP_STORE": str(out / "store")}
    subprocess.run([spy, "record", *sampling, *saving, "--", *building], env=environment)
    if not (out / "finished").exists():
        return 1
    print(tally((out / "stacks.txt").read_text(encoding="utf-8").splitlines()).round().astype(int).to_string())
    print(f"The build took {(time.monotonic() - started) / 60:.1f} minutes.")
    return 0
