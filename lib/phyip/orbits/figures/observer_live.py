"""Chapter 5's live figures: a fine-tune step by step, and the headline under each reading of the paper."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.orbits.claims.observer import O1, O2, O6
from phyip.orbits.figures.observer import HEADLINE, published_rho
from phyip.orbits.readings import CLOSEST, FIRST, POOLINGS, TARGETS, TESTS, Reading
from phyip.orbits.simulation import Orbits
from phyip.orbits.task import at_next_step, force, force_over_peak, score
from phyip.runs import plots
from phyip.runs.page import Live
from phyip.runs.results import Results

HERE = Path(__file__).parent
STYLES = [HERE / "observer.css"]
MAPPED_ORBITS = 20
_READERS = {"probe": "The probe's force", "full": "The fine-tune's force"}
_CLAIMS = {
    "probe": (O1, "The probe reads the force"),
    "full": (O6, "The fine-tune collapses"),
    "raw_input": (O2, "The raw input fails"),
}


def _rounded(values: Array, digits: int = 2) -> Any:
    return np.round(np.asarray(values, float), digits).tolist()


def _example(orbits: Orbits, step: float) -> int:
    """The orbit that comes nearest to one full turn at an eccentricity of 0.25. No score enters the choice."""
    turns = at_next_step(orbits.position).shape[1] * step / np.sqrt(orbits.size**3 / orbits.mass)
    return int(np.argmin(np.abs(turns - 1) + np.abs(orbits.eccentricity - 0.25)))


def fixed_map(activations: Array) -> Array:
    """From (frames, points, width), each point's place on the first frame's two main axes, all within ±1."""
    centred = activations - activations.mean(1, keepdims=True)
    axes = np.linalg.svd(centred[0], full_matrices=False)[2][:2]
    points = centred @ axes.T
    return np.asarray(points / np.abs(points).max())


def fine_tuning(frames: Results, orbits: Orbits, step: float) -> Live:
    """A slider over a fine-tune.

    Args:
        frames: For each `step` of the fine-tune, the prediction of the `probe` and of the `full` fine-tune on `orbits`,
            each block's `cka`, and one block's `activations`.
        orbits: Those of the frames.
        step: The years between two positions.
    """
    example = _example(orbits, step)
    position = at_next_step(orbits.position)[example]
    mapped = np.linspace(0, len(orbits) - 1, min(len(orbits), MAPPED_ORBITS)).astype(int)
    points = fixed_map(np.stack([np.concatenate(each[mapped]) for each in frames.values("activations")]))
    strength = np.linalg.norm(force(orbits[mapped]), axis=-1).ravel()
    shades = plt.get_cmap("viridis")(0.1 + 0.85 * strength.argsort().argsort() / len(strength))
    low, high = position.min(0), position.max(0)
    centre, scale = (low + high) / 2, (high - low).max() / 2
    data = {
        "star": _rounded(-centre / scale),
        "position": _rounded((position - centre) / scale),
        "truth": _rounded(force_over_peak(orbits)[example]),
        "readers": [{"title": title, "colour": style.COLOURS[method]} for method, title in _READERS.items()],
        "shades": list(map(to_hex, shades)),
        "frames": [
            {
                "step": row["step"],
                "forces": [_rounded(row[method][example]) for method in _READERS],
                "rho": [score(row[method], orbits, force_over_peak)["pearson_within"].value for method in _READERS],
                "cka": _rounded(row["cka"]),
                "map": _rounded(places),
            }
            for row, places in zip(frames, points, strict=True)
        ],
    }
    return Live([HERE / "fine_tuning.js"], data, _last_frame(data), STYLES)


def _last_frame(data: Mapping[str, Any]) -> Figure:
    figure, (*forces, similarity, plane) = plt.subplots(1, 4, figsize=(style.WIDTH, 2))
    frame, position = data["frames"][-1], np.transpose(data["position"])
    lengths: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 2, "width": 0.012}
    for axes, reader, vectors in zip(forces, data["readers"], frame["forces"], strict=True):
        axes.quiver(*position, *np.transpose(data["truth"]), color=style.GREY, **lengths)
        axes.quiver(*position, *np.transpose(vectors), color=reader["colour"], **lengths)
        axes.set(title=reader["title"], xlim=(-1.3, 1.3), ylim=(-1.3, 1.3))
        axes.set(xticks=[], yticks=[], xlabel="x", ylabel="y", aspect="equal")
    similarity.bar(range(len(frame["cka"])), frame["cka"], color=style.GREY)
    similarity.set(title=f"After {frame['step']} steps", xlabel="layer", ylabel="similarity to step 0", ylim=(0, 1))
    plane.scatter(*np.transpose(frame["map"]), c=data["shades"], s=3, lw=0)
    plane.set(xticks=[], yticks=[], xlabel="map's first axis", ylabel="its second axis")
    return figure


def readings_and_verdicts(scores: Mapping[Reading, Results], competent: Mapping[str, bool]) -> Live:
    """Switches between readings.

    Args:
        scores: For each reading, the `rho` and `mape` of the probe, the full fine-tune and the raw input.
        competent: For each of `TESTS`, whether the models pass the gate on its orbits.
    """

    def judged(method: str, rows: Results) -> dict[str, Any]:
        claim, rho = _CLAIMS[method][0], rows.mean("rho", method=method)
        ends = np.nan_to_num([rho.value, rho.low, rho.high], nan=rho.value)  # one model may have no interval
        verdict = claim.verdict(claim.for_rule(rows))
        return {"rho": _rounded(ends, 4), "mape": round(rows.mean("mape", method=method).value), "verdict": verdict}

    data = {
        "choices": {"Target": list(TARGETS), "Test orbits": list(TESTS), "Correlation": list(POOLINGS)},
        "claims": [
            {
                "title": f"{title} ({claim.id})",
                "rule": " and ".join(map(str, claim.conditions)),
                "colour": style.COLOURS[method],
                "paper": published_rho(method).value,
            }
            for method, (claim, title) in _CLAIMS.items()
        ],
        "readings": {
            "/".join(vars(reading).values()): {
                "methods": [judged(method, rows) for method in _CLAIMS],
                "remark": _remark(reading, competent[reading.test]),
            }
            for reading, rows in scores.items()
        },
    }
    return Live([HERE / "readings.js"], data, _every_reading(scores), STYLES)


def _remark(reading: Reading, competent: bool) -> str:
    names = {CLOSEST: "This reading is the closest to the paper's text. ", FIRST: "This was our first reading. "}
    check = "pass the competence check." if competent else "fail the competence check, so no negative verdict counts."
    return f"{names.get(reading, '')}On these orbits the models {check}"


def _every_reading(scores: Mapping[Reading, Results]) -> Figure:
    figure, panels = plt.subplots(len(TARGETS), figsize=(style.WIDTH, 4.2), sharex=True)
    for axes, target in zip(panels, TARGETS, strict=True):
        group = {f"{each.test}, ρ {each.pooling}": rows for each, rows in scores.items() if each.target == target}
        for method, shift in zip(HEADLINE, (0.18, 0, -0.18), strict=True):
            found = [rows.mean("rho", method=method) for rows in group.values()]
            plots.dots(axes, np.arange(len(group)) + shift, found, sideways=True, **plots.look(method))
            axes.axvline(published_rho(method).value, color=style.COLOURS[method], lw=1, ls="--")
        axes.set_yticks(range(len(group)), list(group))
        axes.set_ylim(len(group) - 0.4, -0.6)
        axes.set_title(f"Target: the {target}", loc="left")
        axes.grid(axis="y", alpha=0.25)
    panels[-1].plot([], [], color=style.INK, lw=1, ls="--", label="The paper")
    panels[-1].set_xlabel("ρ with the true force")
    return plots.legend(figure)
