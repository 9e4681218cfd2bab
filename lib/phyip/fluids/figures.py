"""The figures of the fluid chapters. Most have a panel for each case. The two sliders work with no kernel."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
import traitlets
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.fluids.cases import BETWEEN, BEYOND, SEEN, Case
from phyip.fluids.labels import cut, groups, runs_of, true_totals, windows_of
from phyip.fluids.quantities import TARGETS
from phyip.fluids.tables import QUANTITIES
from phyip.fluids.worlds import World
from phyip.runs import plots
from phyip.runs.results import Results

Films = Mapping[str, Mapping[str, Array]]  # each flow's `example_run`, by its title

RUNGS = ("decodable", "beyond_controls", "specific", "used", "obeyed")
FIELDS = {"density": "Density", "velocity": "Upward velocity"}
ARCHITECTURE_MARKS: dict[str, dict[str, Any]] = {
    "UNetConvNext": {"color": style.BLUE, "marker": "o"},
    "UNetClassic": {"color": style.ORANGE, "marker": "s"},
    "FNO": {"color": style.GREEN, "marker": "^"},
    "TFNO": {"color": style.WINE, "marker": "v"},
}
GROUP_MARKS: dict[str, dict[str, Any]] = {
    SEEN: {"color": style.GREY, "marker": "o"},
    BETWEEN: {"color": style.BLUE, "marker": "^"},
    BEYOND: {"color": style.WINE, "marker": "s"},
}
ANSWER_MARKS = style.ANSWERS | {"not asked": {"marker": ".", "ms": 2, "mfc": style.INK}}
WORLD_COLOURS = (style.BLUE, style.GREEN, style.RED, style.GREY)
LEARNED_SHADE = "#B5E3D3"
OTHER_SHADE = "#ECECEC"


def colouring(field: str, values: Array) -> dict[str, Any]:
    """A colour map and a scale: logarithmic for density, and centred on 0 for a velocity."""
    if field == "density":
        return {"cmap": "viridis", "norm": LogNorm(*np.quantile(values[values > 0], [0.005, 0.999]))}
    reach = np.quantile(np.abs(values), 0.995)
    return {"cmap": "RdBu_r", "norm": Normalize(-reach, reach)}


def _picture(axes: Axes, values: Array, **options: Any) -> Any:
    """Draw a cut with no ticks or frame."""
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    return axes.imshow(values, origin="lower", interpolation="nearest", **options)


def _two_lines(title: str) -> str:
    return title.replace(" analogue", "\nanalogue")


def portraits(films: Films) -> Figure:
    """Each flow's density and upward velocity, late in a run."""
    aspects = [film["density"].shape[2] / film["density"].shape[1] for film in films.values()]
    widths = [max(aspect, 0.8) + 0.2 for aspect in aspects]
    figure, grid = plt.subplots(2, len(films), figsize=(style.WIDTH, 4.3), width_ratios=widths)
    for column, (title, film) in zip(grid.T, films.items(), strict=True):
        column[0].set_title(_two_lines(title), fontsize=8.5)
        for axes, (field, label) in zip(column, FIELDS.items(), strict=True):
            frame = film[field][3 * len(film[field]) // 4]
            image = _picture(axes, frame, **colouring(field, frame))
            bar = figure.colorbar(image, label=label, format="%g", shrink=0.8)
            bar.ax.yaxis.set_minor_formatter(lambda value, _: "")
            if field == "density":
                bar.set_ticks([float(f"{tick:.1g}") for tick in np.geomspace(*bar.ax.get_ylim(), 7)[1::2]])
    return figure


class _Screen(anywidget.AnyWidget):
    _esm = Path(__file__).with_name("film.js").read_text(encoding="utf-8")
    frame = traitlets.Int(0).tag(sync=True)
    flows: traitlets.List[dict[str, object]] = traitlets.List().tag(sync=True)


def _png_address(values: Array, cmap: str, norm: Normalize) -> str:
    file = io.BytesIO()
    plt.imsave(file, norm(values), vmin=0, vmax=1, cmap=cmap, origin="lower")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _with_slider(flows: list[dict[str, Any]]) -> ipywidgets.VBox:
    """The slider runs to the end of the longest flow. A shorter one stays at its last frame."""
    screen = _Screen(flows=flows)
    slider = ipywidgets.IntSlider(0, 0, max(len(flow["times"]) for flow in flows) - 1, description="frame")
    ipywidgets.jslink((slider, "value"), (screen, "frame"))
    return ipywidgets.VBox([slider, screen])


def frame_slider(films: Films) -> ipywidgets.VBox:
    """The density and upward velocity of each flow, at the frame that the slider picks."""
    flows = []
    for title, film in films.items():
        panels = []
        for field, label in FIELDS.items():
            colours = colouring(field, film[field])
            panels.append({"label": label, "pictures": [_png_address(frame, **colours) for frame in film[field]]})
        flows.append({"title": title, "times": film["times"].tolist(), "panels": panels})
    return _with_slider(flows)


def forecast_film(frames: Results, cases: Mapping[str, Case]) -> ipywidgets.VBox:
    """The `truth`, `forecast` and `probed` field of each flow, side by side, on the colour scale of the truth."""
    flows = []
    for flow, rows in frames.groups("case").items():
        panels = []
        for column in ("truth", "forecast", "probed"):
            pictures = [
                _png_address(row[column], "viridis", Normalize(row["truth"].min(), row["truth"].max())) for row in rows
            ]
            panels.append({"label": column.capitalize(), "pictures": pictures})
        flows.append({"title": cases[flow].title, "times": rows.values("time"), "panels": panels})
    return _with_slider(flows)


def solver_checks(sod: Results, sedov: Results, waves: Results) -> Figure:
    """Sod's tube, Sedov's radius and the order of convergence."""
    figure, (tube, blast, wave) = plt.subplots(1, 3, figsize=(style.WIDTH, 2.6))
    for axes, found, across, size in ((tube, sod.rows[0], "x", 2), (blast, sedov.table, "time", 4.5)):
        axes.plot(found[across], found["exact"], color=style.INK, lw=1, label="Exact")
        axes.plot(found[across], found["computed"], "o", ms=size, label="Solver")
    tube.set(title="Sod's shock tube", xlabel="Position", ylabel="Density")
    tube.legend()
    blast.set(title="Sedov's blast, in 3-D", xlabel="Time", ylabel="Radius of the shock")
    cells = np.array(waves.values("cells"))
    error = np.array(waves.values("error"))
    wave.loglog(cells, error[-1] * (cells[-1] / cells) ** 2.0, color=style.INK, lw=1, label="Second order")
    wave.loglog(cells, error, "o")
    wave.set(title="A sound wave, in 2-D", xlabel="Cells along a side", ylabel="Error / amplitude")
    wave.set_xticks(cells, cells)
    wave.set_xticks([], minor=True)
    wave.legend()
    return figure


def rollout_errors(rollouts: Results, cases: Mapping[str, Case]) -> Figure:
    """VRMSE against the number of steps, for each flow and architecture."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 2.9), sharey=True)
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        for name, rows in rollouts.where(case=flow).groups("network").items():
            steps = rows.values("ahead")
            axes.plot(steps, rows.values("error"), ms=3, label=name, **ARCHITECTURE_MARKS.get(name, {}))
        axes.plot(steps, rows.values("persistence"), "--", color=style.COLOURS["persistence"], label="Persistence")
        axes.set(title=case.title, xlabel="Frames ahead", xticks=steps[1::2], yscale="log")
        axes.axhline(1, ls=":", color=style.INK, lw=0.8)
    panels[0].set_ylabel("VRMSE")
    return plots.legend(figure, 5)


def rollout_pictures(rollouts: Results, cases: Mapping[str, Case], ahead: int) -> Figure:
    """The true and the forecast upward velocity, `ahead` frames on."""
    columns = 1 + len(rollouts.levels("network"))
    figure, grid = plt.subplots(len(cases), columns, figsize=(style.WIDTH, 5.6), height_ratios=[1.6, 1, 1])
    for row, (flow, case) in zip(grid, cases.items(), strict=True):
        rows = rollouts.where(case=flow, ahead=ahead)
        cuts = {"Truth": rows.values("true")[0]} | {each["network"]: each["forecast"] for each in rows}
        for axes, (name, values) in zip(row, cuts.items(), strict=True):
            image = _picture(axes, values, **colouring("velocity", cuts["Truth"]))
            axes.set_title(name if axes in grid[0] else "")
        row[0].set_ylabel(_two_lines(case.title))
        figure.colorbar(image, ax=row, label="Upward velocity", shrink=0.8)
    return figure


def scatter(results: Results, cases: Mapping[str, Case]) -> Figure:
    """One probe's prediction against the true total energy."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 3.1))
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        truth = true_totals(case, "test")["energy"].to_numpy()
        prediction = results.one("prediction", case=flow)
        for group in groups(case):
            rows = windows_of(case, group)
            axes.plot(truth[rows], prediction[rows], ls="", ms=2, alpha=0.6, mew=0, label=group, **GROUP_MARKS[group])
        axes.axline((truth.mean(), truth.mean()), slope=1, color=style.INK, lw=0.8)
        axes.set(title=case.title, xlabel="True internal energy")
    panels[0].set_ylabel("Decoded by the probe")
    return plots.legend(figure, 3, markerscale=2.5)


def _two_runs(case: Case) -> list[tuple[str, int]]:
    """Two test runs with their groups: the first of each of the last two groups, or the ends of the only group."""
    runs = {group: runs_of(case, "test", group) for group in groups(case)[-2:]}
    places = (0,) if len(runs) == 2 else (0, -1)
    return [(group, own[place]) for group, own in runs.items() for place in places]


def curves(methods: Results, formulas: Results, cases: Mapping[str, Case]) -> Figure:
    """The total energy along the first test run of each group of unseen parameters. Of several draws, the first."""
    figure, grid = plt.subplots(2, len(cases), figsize=(style.WIDTH, 4.4))
    lines = {
        "truth": plots.look("truth") | {"lw": 3, "alpha": 0.35},
        "probe": plots.look("probe"),
        "random_weights": plots.look("random_weights") | {"lw": 1},
        "formula": {"color": style.GREEN, "ls": "--", "label": "The probe's formula"},
    }
    for column, (flow, case) in zip(grid.T, cases.items(), strict=True):
        test = true_totals(case, "test")
        totals = {"truth": test["energy"].to_numpy()}
        for name in ("probe", "random_weights"):
            totals[name] = methods.values("prediction", case=flow, method=name)[0]
        if formulas:
            totals["formula"] = formulas.values("prediction", case=flow, source="probe", level="box")[0]
        for axes, (group, run) in zip(column, _two_runs(case), strict=True):
            rows = (test["run"] == run).to_numpy()
            for name, total in totals.items():
                axes.plot(test["time"][rows], total[rows], **lines[name] | {"marker": ""})
            axes.set(title=f"{case.title},\n{group}", xlabel="Time")
    figure.supylabel("Total internal energy", fontsize=9)
    return plots.legend(figure)


def maps(results: Results, cases: Mapping[str, Case]) -> Figure:
    """The energy density that each kind of probe predicts in one test frame, beside the truth."""
    columns = 1 + len(results.groups("network", "fit"))
    figure, grid = plt.subplots(len(cases), columns, figsize=(style.WIDTH, 5.8), height_ratios=[1.6, 1, 1])
    for row, (flow, case) in zip(grid, cases.items(), strict=True):
        fields = {"Truth": results.values("truth", case=flow)[0]}
        fields |= {f"{each['network']},\nfitted to {each['fit']}": each["map"] for each in results.where(case=flow)}
        truth = cut(fields["Truth"], len(case.grid))
        extent = (0, truth.shape[1], 0, truth.shape[0])
        for axes, (title, field) in zip(row, fields.items(), strict=True):
            image = _picture(axes, cut(field, len(case.grid)), vmin=truth.min(), vmax=truth.max(), extent=extent)
            axes.set_title(title if axes in grid[0] else "")
        row[0].set_ylabel(_two_lines(case.title))
        figure.colorbar(image, ax=row, label="Energy density", shrink=0.8, extend="both")
    return figure


def against_controls(results: Results, cases: Mapping[str, Case]) -> Figure:
    """Each method's RMS error over a constant's, by flow and target."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 3.6), sharey=True, sharex=True)
    methods = [name for name in results.levels("method") if name != "constant"]
    targets = results.levels("target")
    places = np.arange(len(targets))
    lowest = np.inf
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        axes.axvline(1, color=style.COLOURS["constant"], lw=1)
        for place in places[1::2]:
            axes.axhspan(place - 0.5, place + 0.5, color=style.GREY, alpha=0.1, lw=0)
        contests = [results.where(case=flow, target=target) for target in targets]
        for shift, name in zip(np.linspace(-0.3, 0.3, len(methods)), methods, strict=True):
            ratios = [rows.mean("rmse", method=name) / rows.mean("rmse", method="constant") for rows in contests]
            look = plots.look(name) if name in style.LABELS else {"color": style.INK, "label": name}
            plots.dots(axes, places + shift, ratios, sideways=True, **look)
            lowest = min(lowest, *(ratio.value for ratio in ratios))
        axes.set(title=case.title, xscale="log", xlabel="Error / a constant's error")
        axes.xaxis.set_major_formatter("{x:g}")
    panels[0].set(ylim=(len(targets) - 0.5, -0.5), xlim=(lowest / 2, None))
    panels[0].set_yticks(places, [TARGETS[target] for target in targets])
    return plots.legend(figure)


def local_ladders(ladders: Results, cases: Mapping[str, Case]) -> Figure:
    """A cell for each quantity and flow, with each seed's answers in distribution."""
    seen = ladders.where(split=SEEN)
    quantities, flows = seen.levels("quantity"), seen.levels("case")
    offsets = 0.17 * (np.arange(len(RUNGS)) - 2)
    figure, axes = plt.subplots(figsize=(style.WIDTH, 1.1 + 0.62 * len(quantities)))
    for (quantity, flow), cell in seen.groups("quantity", "case").items():
        x = flows.index(flow)
        height = 0.84 / len(cell)
        for number, row in enumerate(cell):
            top = quantities.index(quantity) - 0.42 + number * height
            shade = LEARNED_SHADE if row["verdict"] == "learned" else OTHER_SHADE
            axes.add_patch(Rectangle((x - 0.46, top), 0.92, height, color=shade, lw=0))
            for offset, rung in zip(offsets, RUNGS, strict=True):
                marks: dict[str, Any] = {"color": style.INK, "ms": 5, "mew": 0.8} | ANSWER_MARKS[row[rung]]
                axes.plot(x + offset, top + height / 2, **marks)
    axes.set(xlim=(-0.5, len(flows) - 0.5), ylim=(len(quantities) - 0.5, -0.5))
    axes.set_xticks(range(len(flows)), [cases[flow].title for flow in flows])
    axes.set_yticks(range(len(quantities)), [QUANTITIES.get(name, name) for name in quantities])
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)

    rungs = axes.secondary_xaxis("bottom")
    numbers = [str(number + 1) for number in range(len(RUNGS))]
    rungs.set_xticks(np.add.outer(np.arange(len(flows)), offsets).ravel(), numbers * len(flows))
    rungs.set_xlabel("Rung")
    rungs.tick_params(length=0)
    rungs.spines[:].set_visible(False)

    keys: list[Any] = [
        Line2D([], [], ls="", color=style.INK, label=name, **mark) for name, mark in ANSWER_MARKS.items()
    ]
    if "learned" in seen.values("verdict"):
        keys.insert(0, Patch(color=LEARNED_SHADE, label="Verdict: learned"))
    figure.legend(handles=keys, loc="outside lower center", ncols=5)
    return figure


def across_architectures(results: Results, cases: Mapping[str, Case]) -> Figure:
    """The probe's ρ against the forecast error, for each flow's backbones."""
    figure, panels = plt.subplots(1, len(cases), figsize=(style.WIDTH, 2.9), sharex=True, sharey=True)
    for axes, (flow, case) in zip(panels, cases.items(), strict=True):
        for name, rows in results.where(case=flow).groups("network").items():
            look = ARCHITECTURE_MARKS.get(name, {"color": style.INK, "marker": "x"})
            errors: list[Estimate] = rows.values("error")
            rhos: list[Estimate] = rows.values("pearson")
            plots.dots(axes, [error.value for error in errors], rhos, label=name, **look)
            plots.dots(axes, [rho.value for rho in rhos], errors, sideways=True, **look)
        axes.set(title=case.title, xlabel="Forecast error ε (VRMSE)")
        axes.locator_params(nbins=4)
    panels[0].set_ylabel("The probe's ρ")
    return plots.legend(figure)


def along_training(results: Results) -> Figure:
    """The probe's ρ on each target against the forecast error. Each network is labelled by its steps of pretraining."""
    steps, targets = results.levels("network"), results.levels("target")
    errors = [results.one("error", network=step).value for step in steps]
    colours = plt.get_cmap("Blues")(np.linspace(0.35, 1, len(steps)))
    figure, [panels] = plt.subplots(1, len(targets), figsize=(style.WIDTH, 2.6), sharey=True, squeeze=False)
    for axes, target in zip(panels, targets, strict=True):
        rhos = results.values("pearson", target=target)
        axes.plot(errors, [rho.value for rho in rhos], lw=0.8, color=style.GREY)
        for step, error, rho, colour in zip(steps, errors, rhos, colours, strict=True):
            plots.dots(axes, [error], [rho], color=colour, label=f"{step:,} steps")
        axes.set(title=TARGETS[target], xlabel="ε (VRMSE)")
        axes.invert_xaxis()
    panels[0].set_ylabel("The probe's ρ")
    return plots.legend(figure, 5)


def cooling_worlds(worlds: Mapping[str, World], changes: Mapping[str, Array]) -> Figure:
    """Each world's cooling curve, and the change of pressure that follows one frame in each of `changes`."""
    widths = [1.9] + [1] * len(changes)
    figure, [left, *pictures] = plt.subplots(1, len(widths), figsize=(style.WIDTH, 2.6), width_ratios=widths)
    temperature = np.geomspace(0.25, 4, 200)
    for (name, world), colour in zip(worlds.items(), WORLD_COLOURS, strict=False):
        left.plot(temperature, world.curve(temperature), color=colour, ls="-" if name in changes else "--", label=name)
    left.set(xscale="log", xlabel="Temperature T", ylabel="Cooling curve Λ")
    left.set_xticks([0.25, 0.5, 1, 2, 4], ["¼", "½", "1", "2", "4"])
    left.minorticks_off()
    reach = max(np.abs(change).max() for change in changes.values())
    for axes, (name, change) in zip(pictures, changes.items(), strict=True):
        image = _picture(axes, change, cmap="RdBu_r", vmin=-reach, vmax=reach)
        axes.set_title(name.capitalize())
    figure.colorbar(image, ax=pictures, label="Change of pressure", shrink=0.7)
    return plots.legend(figure)


def fitted_constants(fits: Results) -> Figure:
    """Each constant that a gas model's forecasts imply, against its value in the model's world."""
    figure, panels = plt.subplots(1, 3, figsize=(style.WIDTH, 2.8))
    marks: dict[int, dict[str, Any]] = {
        1: {"color": style.BLUE, "marker": "o", "label": "Sees one frame"},
        4: {"color": style.ORANGE, "marker": "s", "mfc": "none", "label": "Sees four frames"},
    }
    for axes, name in zip(panels, ("peak", "width", "exponent"), strict=True):
        for row in fits:
            if name in row["true"]:
                true = row["true"][name]
                plots.dots(axes, [true], [row["fitted"][name]], **marks[row["frames"]])
        axes.axline((true, true), slope=1, color=style.INK, lw=0.8)
        axes.set(xlabel=f"True {name}", ylabel=f"Fitted {name}")
    return plots.legend(figure)
