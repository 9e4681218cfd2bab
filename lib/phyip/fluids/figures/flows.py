"""Figures of the flows, the solver's checks and the backbones' forecasts."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.fluids.system.cases import Case
from phyip.runs.results import Results

ARCHITECTURE_MARKS: dict[str, dict[str, Any]] = {
    "UNetConvNext": {"color": style.BLUE, "marker": "o"},
    "UNetClassic": {"color": style.ORANGE, "marker": "s"},
    "FNO": {"color": style.GREEN, "marker": "^"},
    "TFNO": {"color": style.WINE, "marker": "v"},
}


def colouring(field: str, values: Array) -> dict[str, Any]:
    """A colour map and a scale: logarithmic for density, and centred on 0 for a velocity."""
    if field == "density":
        return {"cmap": "viridis", "norm": LogNorm(*np.quantile(values[values > 0], [0.005, 0.999]))}
    reach = np.quantile(np.abs(values), 0.995)
    return {"cmap": "RdBu_r", "norm": Normalize(-reach, reach)}


def picture(axes: Axes, values: Array, **options: Any) -> Any:
    """Draw a cut with no ticks or frame."""
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    return axes.imshow(values, origin="lower", interpolation="nearest", **options)


def portraits(films: Mapping[str, Mapping[str, Array]]) -> Figure:
    """Each flow's density and upward velocity, late in a run."""
    shapes = [film["density"].shape[2] / film["density"].shape[1] for film in films.values()]
    figure, grid = plt.subplots(
        2, len(films), figsize=(style.WIDTH, 4.3), width_ratios=[max(shape, 0.8) + 0.2 for shape in shapes]
    )
    for column, (title, film) in zip(grid.T, films.items(), strict=True):
        column[0].set_title(title.replace(" analogue", "\nanalogue"), fontsize=8.5)
        for axes, field, label in zip(column, ("density", "velocity"), ("Density", "Upward velocity"), strict=True):
            frame = film[field][3 * len(film[field]) // 4]
            bar = figure.colorbar(picture(axes, frame, **colouring(field, frame)), label=label, format="%g", shrink=0.8)
            bar.ax.yaxis.set_minor_formatter(lambda value, _: "")
            if field == "density":
                bar.set_ticks([float(f"{tick:.1g}") for tick in np.geomspace(*bar.ax.get_ylim(), 7)[1::2]])
    return figure


def solver_checks(sod: Results, sedov: Results, waves: Results) -> Figure:
    """Sod's tube, Sedov's radius and the order of convergence."""
    figure, (tube, blast, wave) = plt.subplots(1, 3, figsize=(style.WIDTH, 2.6))
    for axes, found, across in ((tube, sod.rows[0], "x"), (blast, sedov.table, "time")):
        axes.plot(found[across], found["exact"], color=style.INK, lw=1, label="Exact")
        axes.plot(found[across], found["computed"], "o", ms=2 if axes is tube else 4.5, label="Solver")
    tube.set(title="Sod's shock tube", xlabel="Position", ylabel="Density")
    blast.set(title="Sedov's blast, in 3-D", xlabel="Time", ylabel="Radius of the shock")
    cells, error = (np.array(waves.values(name)) for name in ("cells", "error"))
    wave.loglog(cells, error[-1] * (cells[-1] / cells) ** 2.0, color=style.INK, lw=1, label="Second order")
    wave.loglog(cells, error, "o")
    wave.set(title="A sound wave, in 2-D", xlabel="Cells along a side", ylabel="Error / amplitude")
    wave.set_xticks(cells, cells)
    wave.set_xticks([], minor=True)
    tube.legend()
    wave.legend()
    return figure


def rollout_errors(rollouts: Results, cases: Mapping[str, Case]) -> Figure:
    """VRMSE against the number of steps, for each flow and architecture."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 2.9), sharey=True)
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        for name, rows in rollouts.where(case=flow).groups("network").items():
            steps, persistence = rows.values("ahead"), rows.values("persistence")
            axes.plot(steps, rows.values("error"), ms=3, label=name, **ARCHITECTURE_MARKS.get(name, {}))
        axes.plot(steps, persistence, "--", color=style.COLOURS["persistence"], label="Persistence")
        axes.set(title=case.title, xlabel="Frames ahead", xticks=steps[1::2], yscale="log")
        axes.axhline(1, ls=":", color=style.INK, lw=0.8)
    panels[0].set_ylabel("VRMSE")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def rollout_pictures(rollouts: Results, cases: Mapping[str, Case], ahead: int) -> Figure:
    """The true and the forecast upward velocity, `ahead` frames on."""
    columns = 1 + len(rollouts.levels("network"))
    figure, grid = plt.subplots(len(cases), columns, figsize=(style.WIDTH, 5.6), height_ratios=[1.6, 1, 1])
    for row, (flow, case) in zip(grid, cases.items(), strict=True):
        rows = rollouts.where(case=flow, ahead=ahead)
        cuts = {"Truth": rows.values("true")[0]} | {each["network"]: each["forecast"] for each in rows}
        for axes, (name, values) in zip(row, cuts.items(), strict=True):
            image = picture(axes, values, **colouring("velocity", cuts["Truth"]))
            axes.set_title(name if axes in grid[0] else "")
        row[0].set_ylabel(case.title.replace(" analogue", "\nanalogue"))
        figure.colorbar(image, ax=row, label="Upward velocity", shrink=0.8)
    return figure
