"""The script that runs PySR. It runs under any interpreter that has PySR, so it imports nothing from phyip."""

from __future__ import annotations

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

DIMENSIONAL_PENALTY = 1e12


def options(version: str, request: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `PySRRegressor` in that version of PySR."""
    serial = {"procs": 0, "multithreading": False} if version.startswith("0.") else {"parallelism": "serial"}
    return {
        "binary_operators": ["+", "-", "*", "/", "^"],
        "unary_operators": list(request["functions"]),
        # An exponent is one number or one variable.
        "constraints": {"^": (-1, 1)},
        "dimensional_constraint_penalty": DIMENSIONAL_PENALTY,
        "niterations": 30,
        "populations": 15,
        "maxsize": 22,
        "precision": 64,
        # From version 2 on, PySR would score a table of over 1,000 rows on small batches.
        "batching": False,
        "random_state": request["seed"],
        "deterministic": True,
        "temp_equation_file": True,
        "update": False,
        "progress": False,
        "verbosity": 0,
        **serial,
        **request.get("options", {}),
    }


def use_bundled_julia() -> None:
    """Do what activating conda-forge's PySR 0.16 would do, so that naming its interpreter is enough."""
    prefix = Path(sys.prefix)
    if (prefix / "share/pysr/depot").is_dir():
        os.environ["PATH"] = os.pathsep.join([str(prefix / "bin"), os.environ.get("PATH", "")])
        os.environ["JULIA_DEPOT_PATH"] = os.pathsep.join([f"{prefix}/share/julia", f"{prefix}/share/pysr/depot", ""])
        os.environ["JULIA_PKG_OFFLINE"] = "true"


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """Run one search."""
    if find_spec("pysr") is None:
        return {"phyip": "missing"}
    import pysr  # isort: skip (it must start Julia before other native libraries load)
    import numpy as np

    regressor = pysr.PySRRegressor(**options(pysr.__version__, request))
    regressor.fit(
        np.array(request["points"]),
        np.array(request["target"]),
        weights=request["weights"] and np.array(request["weights"]),
        X_units=request["units"],
        y_units=request["target_unit"],
    )
    return {"phyip": "done", "formulas": list(regressor.equations_["equation"])}


def main() -> None:
    """Answer requests until the parent closes the pipe."""
    # Julia prints to standard output and listens for a key on standard input, so the messages move to copies.
    with os.fdopen(os.dup(0)) as requests, os.fdopen(os.dup(1), "w") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        use_bundled_julia()
        for line in requests:
            print("\n" + json.dumps(answer(json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
