"""The GPU check: one command, nine minutes at most, and one record. Without a GPU it runs at small sizes.

Its parts run in a child process, each against a time limit. `python -m phyip.benchmarks.gpu` needs no install.
"""

import argparse
import json
import multiprocessing
import os
import pkgutil
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from phyip.errors import exit_status
from phyip.files import require_ours

RECORD_FORMAT = 1

# Each part's function and its limit in seconds. One takes the device's name, and returns a row for each thing checked.
PARTS = {
    "machine": ("phyip.benchmarks._gpu_parts:machine", 50),
    "tests": ("phyip.benchmarks._gpu_parts:gpu_tests", 150),
    "audit agreement": ("phyip.benchmarks._gpu_parts:audits", 50),
    "step agreement": ("phyip.benchmarks._gpu_parts:steps", 60),
    "audit speed": ("phyip.benchmarks._gpu_parts:audit_speed", 50),
    "orbit step": ("phyip.benchmarks._gpu_parts:orbit_step", 80),
    "fluid steps": ("phyip.benchmarks._gpu_parts:fluid_steps", 85),
}

# A row's `status` is passed, failed, measured or not run.
Rows = dict[str, dict[str, Any]]


def _call(function: str, device: str, store: str) -> Rows:
    os.environ["PHYIP_STORE"] = store
    return pkgutil.resolve_name(function)(device)


def run(parts: Mapping[str, tuple[str, float]], device: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each part's rows and seconds. After an error CUDA may be unusable, so the next part gets a new process."""
    waiting = list(parts)
    with tempfile.TemporaryDirectory() as store:
        while waiting:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                sound = True
                while waiting and sound:
                    name, started = waiting.pop(0), time.monotonic()
                    function, limit = parts[name]
                    try:
                        rows = pool.apply_async(_call, (function, device, store)).get(limit)
                    except multiprocessing.TimeoutError:
                        rows, sound = {name: {"status": "failed", "error": f"No result in {limit} s."}}, False
                    except Exception:
                        rows, sound = {name: {"status": "failed", "error": traceback.format_exc()}}, False
                    yield name, {"seconds": round(time.monotonic() - started, 1), "rows": rows}


def main(arguments: Sequence[str] = ()) -> int:
    """Print each row, and write the record after each part. The status is 1 if a row failed."""
    parser = argparse.ArgumentParser(prog="python -m phyip.benchmarks.gpu", description="Check phyip on a GPU.")
    parser.add_argument("--device", default="auto", choices=("auto", "cpu", "cuda"), help="cpu runs at small sizes")
    parser.add_argument("--out", type=Path, default=Path("_build/gpu-check.json"), metavar="FILE", help="the record")
    options = parser.parse_args(arguments)
    return exit_status(lambda: _check(options.device, options.out))


def _check(device: str, given: Path) -> int:
    out = require_ours(given, "a record of the GPU check", r'\{\s*"format": \d+,\s*"date"')
    failed = False
    record: dict[str, Any] = {"format": RECORD_FORMAT, "date": f"{datetime.now(UTC):%Y-%m-%d}", "parts": {}}
    out.parent.mkdir(parents=True, exist_ok=True)
    for name, part in run(PARTS, device):
        record["parts"][name] = part
        out.write_text(json.dumps(record, indent=1), encoding="utf-8")
        for what, row in part["rows"].items():
            figures = ", ".join(
                f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}"
                for key, value in row.items()
                if key != "status"
            )
            print(f"{row['status']:8} {name}, {what}: {figures}", flush=True)
            failed |= row["status"] == "failed"
    print(f"Wrote {out}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
