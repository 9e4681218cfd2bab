"""Tables for when a model learns the law."""

import numpy as np
import pandas as pd

from phyip import style
from phyip.estimate import Estimate
from phyip.orbits.claims.learning import KINDS, PHASES, READOUTS, abroad, phase, slope
from phyip.orbits.figures.audits import counted
from phyip.orbits.figures.parts import TITLES
from phyip.runs.results import Results

_ERRORS = {"Forecast": "implied", "Copying": "copied", "Probe": "probe"}
_POWERS = {
    "Forecast's p": ("implied", "p"),
    "Forecast's q": ("implied", "q"),
    "Probe's p": ("probe", "p"),
    "Probe's q": ("probe", "q"),
}
IMPLIED_FORMATS = dict.fromkeys(_ERRORS, ".0f") | dict.fromkeys(_POWERS, "z.2f")
WORLD_FORMATS = {
    "Slope along an orbit": "z.2f",
    "Slope across orbits": "z.2f",
    "Error at home": ".1f",
    "Abroad, against Newton": ".1f",
    "Abroad, against the law shown": ".1f",
}


def implied_table(asked: Results) -> pd.DataFrame:
    """For each kind of backbone on one split, each reading's error and powers. `IMPLIED_FORMATS` suits it."""
    return pd.DataFrame(
        {"Models": f"{TITLES[encoding]}, {setup} step"}
        | {title: rows.mean("error", method=method) for title, method in _ERRORS.items()}
        | {title: rows.mean(column, method=method).value for title, (method, column) in _POWERS.items()}
        for (setup, encoding), rows in asked.groups("setup", "encoding").items()
    )


def world_table(worlds: Results) -> pd.DataFrame:
    """For each kind of model of Newton's world, its slopes and errors. `WORLD_FORMATS` suits it."""

    def figures(rows: Results) -> list[Estimate]:
        home = rows.mean("truth", shown=-2)
        return [slope(rows), slope(rows, "across"), home, abroad(rows, "newton"), abroad(rows, "truth")]

    return pd.DataFrame(
        {"Model": KINDS[name]} | dict(zip(WORLD_FORMATS, figures(rows), strict=True))
        for name, rows in worlds.groups("name").items()
    )


def keeping(cells: Results) -> str:
    """A sentence that lists the cells whose models keep the law abroad."""
    names = [
        f"a context of {context} with "
        + (f"{bins} bins" if bins else f"a noise of {noise:g} AU" if noise else "exact inputs")
        for (context, bins, noise), cell in cells.groups("context", "bins", "noise").items()
        if phase(cell) == PHASES[0]
    ]
    return f"Newton's law is kept abroad only by {' and '.join(names)}." if names else "No cell keeps the law abroad."


def description_table(results: Results) -> pd.DataFrame:
    """The R² for the force and for the ellipse, at each context, and the same before pretraining."""
    return pd.DataFrame(
        {"Context": context}
        | {name.capitalize(): rows.mean("r2", target=name) for name in rows.levels("target")}
        | {f"{name.capitalize()}, untrained": rows.mean("untrained", target=name) for name in rows.levels("target")}
        for context, rows in results.groups("context").items()
    )


def rung_table(ladders: Results, **titles: str) -> pd.DataFrame:
    """The answers to each question, counted over seeds, with a row for each combination of the labels in `titles`."""
    return pd.DataFrame(
        {title: str(rows.rows[0][label]) for label, title in titles.items()}
        | {name.replace("_", " ").capitalize(): counted(own, "answer") for name, own in rows.groups("question").items()}
        for rows in ladders.groups(*titles).values()
    )


def exponent_table(controls: Results) -> pd.DataFrame:
    """For each world, the error and the formulas of the probe and of its control."""
    return pd.DataFrame(
        {
            "World's exponent": str(world),
            "Read from": style.LABELS[method],
            "MAPE": float(np.mean(rows.values("mape"))),
            "Exponents found": ", ".join(f"{power:.2f}" for power in rows.values("p")),
            "Status": counted(rows, "status"),
        }
        for (world, method), rows in controls.groups("world", "method").items()
    )


def readout_table(observed: Results) -> pd.DataFrame:
    """The error of each way to read the force, after each fine-tune."""
    return pd.DataFrame(
        {"Labels": labels, "Steps": steps}
        | {word.capitalize(): rows.mean("error", readout=readout) for readout, word in READOUTS.items()}
        for (labels, steps), rows in observed.groups("labels", "steps").items()
    )
