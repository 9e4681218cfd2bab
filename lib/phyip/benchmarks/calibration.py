"""How often `audit` is wrong or unclear, on networks whose content is known.

Networks and answers are kept in the store, so a run resumes, and after an edit to the audit nothing is trained again.
`python -m phyip.benchmarks.calibration --help` has the options.
"""

import argparse
import platform
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import torch

from phyip.calibration import rates
from phyip.calibration.planting import KINDS
from phyip.calibration.record import Record
from phyip.calibration.trials import trials
from phyip.files import require_writable
from phyip.keys import Key
from phyip.runs.grid import run_grid

NETWORKS = {"development": 10, "held-out": 20}  # of each kind


def measure(families: str, kinds: Sequence[str], seed: int) -> Record:
    """Audit the networks of each kind."""
    points = [{"indices": range(NETWORKS[families])}]
    rows = run_grid(trials, points, kind=kinds, families=families, seed=seed).table
    about = {
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "hardware": f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}",
        "code": Key(trials).library_digest,
        "families": families,
        "seed": seed,
    }
    return Record(about, rows.drop(columns=["families", "seed"]))


def summary(rows: pd.DataFrame) -> str:
    """Each false answer, and the tables of the manual."""
    scored = rates.scored(rows)[rates.FALSE].fillna(False)
    false = rows[scored.any(axis=1)].drop(columns=["carries", "offered", "beyond_controls"])
    return "\n\n".join([false.to_string(index=False) if len(false) else "No answer is false.", *rates.tables(rows)])


def main(arguments: Sequence[str] = ()) -> int:
    """Print the summary and write the record. The status is 1 if one of the four rates of false answers is over 1%."""
    parser = argparse.ArgumentParser(prog="python -m phyip.benchmarks.calibration", description="Calibrate the audit.")
    parser.add_argument("--families", default="held-out", choices=NETWORKS, help="settle thresholds on development")
    parser.add_argument("--kind", nargs="+", default=list(KINDS), choices=KINDS, metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--seed", type=int, default=0, help="draws the laws, the networks and the data")
    parser.add_argument("--out", type=Path, default=Path("_build/calibration.json"), metavar="FILE", help="the record")
    options = parser.parse_args(arguments)
    require_writable(options.out.parent)
    record = measure(options.families, options.kind, options.seed)
    record.save(options.out)
    print(summary(record.rows), f"Wrote {options.out}", sep="\n\n")
    return int(any(rate.value > 0.01 for name, rate in rates.rates(record.rows).items() if name in rates.FALSE))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
