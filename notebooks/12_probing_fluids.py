# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Probing fluids
#
# The backbones of [the last chapter](11_three_flows.ipynb) were only ever asked for the next frame. Do they hold the
# gas's total **internal energy**? {cite:t}`interno2026observer` find that a linear probe reads it from a good
# forecaster and not from a bad one, while fine-tuning makes even a bad one look competent.
#
# Keep one fact in mind. The internal energy of this gas is $\tfrac32 P$ in each cell, and the pressure $P$ is an input.
# The paper defines it otherwise for the two 3-D flows. We follow The Well's documents, in which all three gases are ideal.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
well_path = ""  # a real copy of The Well, or its Hub address
max_cells = 0  # average real data onto at most this many cells an axis
checkpoints = ""  # published models, such as "polymathic-ai"

# %%
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import sympy
import torch

import phyip
from phyip import checks, fluids
from phyip.adaptation import adapt
from phyip.fluids import claims, figures, tables
from phyip.probing import MLP_SCHEDULE, TimeDependent, fit_mlp
from phyip.runs import Results, Schedule, chapter, page, plots
from phyip.symbolic import available_engines

run = chapter.start(
    "12_probing_fluids", profile=profile, seed=seed, device=device, retrain=retrain
)
cases = fluids.choose(
    run.settings, well_path, max_cells=max_cells, checkpoints=checkpoints
)
each_flow = {"case": cases, "in_turn": bool(well_path)}  # real data fills the memory

# %% [markdown]
# We study four architectures, each pretrained from three seeds, and some copies of UNetConvNext that know nothing. `None`
# stands for the raw input. Each is run once over each flow, and what a probe needs of it is stored.
#
# The long experiments are run by `run.shipped`: their results ship with the backbones, and the page marks each.

# %%
BACKBONES = {name: fluids.Network(name) for name in fluids.ARCHITECTURES}
MAIN = BACKBONES["UNetConvNext"]
RANDOM = {n: fluids.Network(kind="random", index=n) for n in range(fluids.DRAWS)}
STARTS = {k: fluids.Network(kind=k) for k in ("trained", "untrained", "blind")}
seeds = min(map(fluids.seeds, cases.values()), key=len)
each_seed = each_flow | {"backbone": seeds}

fluids.prepare(cases, [*RANDOM.values(), *STARTS.values(), None])

# %% tags=["hide-input"]
caveat = tables.caveats(cases)
about = {flow: f"{case.title}.{caveat}" for flow, case in cases.items()}

# %% [markdown]
# ## The gate
#
# A probe's failure counts against the paper only if the backbone can do what it is probed for. So we set a *gate*, which
# asks no probe. On the runs that are scored, the internal energy in a backbone's own forecast must be within 25% of the
# true total, and closer than a copy of the last frame's. The blast's claim is about *poor* forecasters, so there the
# error $\varepsilon$ must also be above 0.25. Unless its backbones pass, a claim that fails is `inconclusive`.
# (We first measured the gate in distribution.)
#
# We measure the energy with a check of our own for [`phyip.examine`](../book/guide/examine.md). It is given one batch at
# a time, since real data does not fit in memory. The stored next frame is the truth.


# %%
class TotalEnergy(checks.Check):
    """The relative error of the total of 3/2 P in a forecast."""

    def __init__(self, pressure, volumes):
        super().__init__()
        self.pressure, self.volumes = pressure, volumes

    def errors(self, step, trial):
        forecast, truth = (
            np.tensordot(s.output[:, self.pressure], self.volumes, self.volumes.ndim)
            for s in (step, trial.truth)
        )
        return abs(forecast / truth - 1)


# %%
def energy_errors(case, model):
    """That error, for each OOD window."""
    reader, channels = case.reader("test"), model.channels
    asked = {"energy": TotalEnergy(channels.index("pressure"), reader.volumes)}
    for x, following in fluids.batches(case, "test", channels, "OOD"):
        truth = following[:, reader.require(channels)]
        exam = phyip.examine(
            model, x, asked, truth=lambda _, y=truth: y, context=fluids.HISTORY
        )
        yield from exam["energy"].errors


# %% [markdown]
# Windows of one run are not independent, so we take the intervals over whole runs.


# %%
def gate(case, network, backbone=0):
    """The error of the total that a forecast implies, that against copying, and ε."""
    network = replace(network, seed=backbone)
    test = fluids.true_totals(case, "test")
    errors = np.full(len(test), np.nan)
    errors[fluids.windows_of(case, "OOD")] = list(
        energy_errors(case, network.model(case))
    )
    mean = partial(fluids.mean_over_runs, case)
    error = mean(100 * errors)
    copied = mean(100 * abs(test["previous energy"] / test["energy"] - 1))
    measured = error, error / copied, mean(fluids.activations(case, network)["error"])
    return dict(zip(claims.GATE_COLUMNS, measured, strict=True))


gates = run.shipped(gate, network=BACKBONES, **each_seed)

# %% tags=["hide-input"]
page.table(
    tables.backbone_table(gates, cases),
    "The total internal energy that each forecast implies, as the mean over the seeds."
    + caveat,
)

# %% [markdown]
# (paper1-fig2)=
# ## One probe in every cell
#
# The probe has the same weights in every cell of a hidden layer, and its predictions are summed over the volume. A sum of
# linear maps is a linear map of the sum:
#
# $$\hat E = \sum_i (W h_i + b)\,\Delta V_i = V\,(W \bar h + b),$$
#
# where $\bar h$ is the layer's mean over the volume $V$. So we average first, and then fit the next frame's total. A
# U-Net is probed at its neck, where one cell covers a *patch* of the flow, and a Fourier operator at its last block.

# %%
layer = cases["layer"]
model, reader = MAIN.model(layer), layer.reader("valid")


def mean_features(frames):
    """The neck's mean over the volume, for a batch of windows."""
    h = phyip.capture(model, frames, "network.neck")["network.neck"].cpu().numpy()
    volumes = fluids.coarse_volumes(reader.volumes, h.shape[2:])
    return (h * volumes).sum((2, 3)) / volumes.sum()


frames, _ = next(fluids.batches(layer, "valid", model.channels))
h = mean_features(frames)
kept = fluids.activations(layer, MAIN)["valid"]  # what the rest of this chapter uses
print(kept.shape, np.allclose(h, kept[: len(h)], rtol=1e-3, atol=1e-5))

# %% [markdown]
# The probe is a ridge regression from $\bar h$ to the total, fitted on the `valid` runs. `fluids.score` judges it on the test runs with
# unseen parameters, and its intervals resample whole runs.


# %%
def fit_to_totals(case, network, target="energy"):
    """The paper's probe: the same weights in every cell, fitted to the total."""
    h = fluids.activations(case, network)["valid"]
    totals = fluids.true_totals(case, "valid")[target]
    return phyip.fit_probe(h, totals, "auto", standardise=True)


def probe_total(case, network, target="energy", group="OOD"):
    """The probe's prediction for every test window, and its scores."""
    probe = fit_to_totals(case, network, target)
    prediction = probe.predict(fluids.activations(case, network)["test"])
    return fluids.score(case, prediction, target, group)


# %% [markdown]
# Beside each probe stands its backbone's forecast error $\varepsilon$.


# %%
def forecast_error(case, network):
    """The mean VRMSE one frame ahead, of a network or else of persistence."""
    persistence = fluids.true_totals(case, "test")["persistence error"]
    errors = fluids.activations(case, network)["error"] if network else persistence
    return {"error": fluids.mean_over_runs(case, errors)}


def probe_backbone(case, network, backbone):
    """The probe's scores and the forecast error, for one seed of an architecture."""
    network = replace(network, seed=backbone)
    return probe_total(case, network) | forecast_error(case, network)


probes = run.shipped(probe_backbone, network=BACKBONES, **each_seed)

# %% tags=["hide-input"]
page.show(
    figures.scatter(probes.where(network="UNetConvNext", backbone=0), cases),
    "What a linear probe predicts from the first seed's frozen UNetConvNext, with a dot for each test frame (the top "
    "of the paper's Fig. 2). On the line, it is exact.",
    alt="Three scatter plots of decoded against true internal energy, each with a diagonal line.",
)

# %% [markdown]
# (paper1-table1)=
# ## Table 1, with controls
#
# The paper's Table 1 has the four probes and five baselines, to which we add controls. A plain ρ is pooled over runs, so it
# also rewards telling one run from another. *Within a run* it rewards only following that run in time. The paper
# fixes the ridge strength at 1, which means something different in every system of units, so we cross-validate it.
#
# | Row | Is |
# |---|---|
# | (i) | A regression on the last frame, with its own weight for every cell and field |
# | (ii) | A probe of its own for each frame number. Each has only one row for each run, so it is starved of data here |
# | (iii) | A small network in place of the linear map. It reads $\bar h$, so it cannot be nonlinear within a patch |
# | (iv), (v) | A new head trained with the neck, or with the whole model, for 1,000 steps at the paper's learning rate |
# | Fitted to cells | The probe fitted to each patch's own energy, and then summed |
# | Raw input, in each cell | The probe itself, on the four input frames. It shares its weights, so it is the fair raw control |
# | Random weights | The probe on four copies of the network: two initialised afresh, and two with their weights shuffled |
# | Frame number alone | The mean energy of that frame in the probe's runs |
#
# The baselines and controls use UNetConvNext. The four probes and rows (iii) to (v) are means over the three seeds, and
# their intervals include that spread. The other rows use the first seed. The controls come first, with three more targets
# for a later section.


# %%
def compare(case, target):
    """The probe and its four controls, on one target."""
    yield {"method": "probe", **probe_total(case, MAIN, target)}
    for draw, network in RANDOM.items():
        scores = probe_total(case, network, target)
        yield {"method": "random_weights", "draw": draw, **scores}
    yield {"method": "raw_input", **probe_total(case, None, target)}

    previous = fluids.true_totals(case, "test")[f"previous {target}"].to_numpy()
    mean = np.full(len(previous), fluids.true_totals(case, "valid")[target].mean())
    yield {"method": "persistence", **fluids.score(case, previous, target)}
    yield {"method": "constant", **fluids.score(case, mean, target)}


comparisons = run.grid(compare, target=list(fluids.TARGETS), **each_flow)

# %% [markdown]
# Baseline (i) has more weights than there are frames to fit. Ridge regression sees nothing outside the span of those
# frames, so we work in a basis of that span. Each field is scaled by how it varies in time, so that a steady
# stratification does not drown it.


# %%
def flattened(case, alpha="auto"):
    """(i) A regression on the last frame, as one long vector."""
    channels = fluids.input_channels(case)
    rows, windows = fluids.kept_windows(case, channels)
    mean, variance = windows[:, -1].mean(0), windows[:, -1].var(0)
    scale = np.sqrt(variance.mean(tuple(range(1, mean.ndim)), keepdims=True))

    def vectors(frames):
        return ((frames[:, -1] - mean) / scale).reshape(len(frames), -1)

    basis = np.linalg.qr(vectors(windows).T)[0]
    energy = fluids.true_totals(case, "valid")["energy"].iloc[rows]
    probe = phyip.fit_probe(vectors(windows) @ basis, energy, alpha)
    test = fluids.batches(case, "test", channels)
    return probe.predict(
        np.vstack([vectors(x.cpu().numpy()) @ basis for x, _ in test])
    )


# %% [markdown]
# The probe that is fitted to cells weighs each one by its volume.


# %%
def fit_to_cells(case, network):
    """A probe fitted to the energy density, in a sample of single cells."""
    cells = fluids.activations(case, network)["cells"]
    weights = cells["volume"] / cells["volume"].mean()
    return phyip.fit_probe(
        cells["features"], 1.5 * cells["P"], "auto", weights=weights, standardise=True
    )


def summed_cells(case):
    """That probe, summed over the volume."""
    h = fluids.activations(case, MAIN)["test"]
    return case.volume * fit_to_cells(case, MAIN).predict(h)


# %% [markdown]
# Baselines (ii) and (iii) hold out the last fifth of their rows, to choose a ridge strength or a time to stop.


# %%
def by_frame(case, features=True):
    """(ii) A probe for each frame number. Without features, it knows only that."""
    h, fitting = fluids.activations(case, MAIN), fluids.true_totals(case, "valid")
    energy, frame = fitting[["energy"]].to_numpy(), fitting["frame"].to_numpy()
    held_out = np.arange(len(energy)) >= 0.8 * len(energy)
    probe = TimeDependent()
    probe.add(h["valid"] * features, energy, np.ones(len(energy)), frame, held_out)
    probe.solve("auto", standardise=True)
    test_frame = fluids.true_totals(case, "test")["frame"].to_numpy()
    return probe.predict(h["test"] * features, test_frame)[:, 0]


def mlp(case, backbone):
    """(iii) A small network on the probe's features."""
    h = fluids.activations(case, replace(MAIN, seed=backbone))
    energy = fluids.true_totals(case, "valid")[["energy"]].to_numpy()
    ones, held_out = np.ones(len(energy)), np.arange(len(energy)) >= 0.8 * len(energy)
    schedule = case.settings.pick(smoke=Schedule(20, 3e-3), laptop=MLP_SCHEDULE)
    probe = fit_mlp(h["valid"], energy, ones, held_out, seed=seed, schedule=schedule)
    return {"method": "mlp_probe"} | fluids.score(
        case, probe.predict(h["test"])[:, 0]
    )


# %% [markdown]
# Baselines (iv) and (v) change the backbone itself, so the mean over the volume must be part of the network.


# %%
class Summed(torch.nn.Module):
    """A backbone up to its neck, averaged over the volume. A head goes on `total`."""

    def __init__(self, model, volumes, example):
        super().__init__()
        self.model, self.total = model, torch.nn.Identity()
        with torch.no_grad():
            neck = model.encode(torch.from_numpy(example).to(model.mean))
        patches = fluids.coarse_volumes(volumes, neck.shape[2:]).ravel()
        self.register_buffer("shares", torch.tensor(patches / patches.sum()).to(neck))

    def forward(self, frames):
        return self.total(self.model.encode(frames).flatten(2) @ self.shares)


# %% [markdown]
# `adapt` trains a copy of it under a new linear head, on evenly spaced windows of the probe's runs.


# %%
def fine_tune(case, network, method, backbone=0):
    """Train a head for the total energy, with the neck or with the whole model."""
    model = replace(network, seed=backbone).model(case)
    rows, windows = fluids.kept_windows(case, model.channels)
    energy = fluids.true_totals(case, "valid")["energy"].to_numpy()[rows]
    steps, size = case.settings.pick(smoke=(2, 2), laptop=(1000, 4), paper=(5000, 8))
    order = np.random.default_rng(seed).permutation(len(rows))
    batches = np.array_split(order, max(1, len(rows) // case.batch_size(size)))
    adapted = adapt(
        Summed(model, case.reader("valid").volumes, windows[:1]),
        [(windows[batch], energy[batch]) for batch in batches[:steps]],
        method,
        layer="total",
        last=f"model.{model.anatomy.probed}",
        steps=steps,
        learning_rate=1e-3,
        seed=seed,
    )
    test = fluids.batches(case, "test", model.channels)
    prediction = np.concatenate([adapted.predict(frames)[:, 0] for frames, _ in test])
    return fluids.score(case, prediction)


# %% [markdown]
# Now we run them all. To add a row to the tables, write a function that predicts the totals, and name it here.

# %%
BASELINES = {
    "flattened": flattened,
    "time_dependent_probe": by_frame,
    "cells": summed_cells,
    "time_only": lambda case: by_frame(case, features=False),
}


def baseline(case, method):
    """The scores of a function that predicts the total energy."""
    return fluids.score(case, method(case))


baselines = run.grid(baseline, method=BASELINES, **each_flow)
baselines += run.shipped(mlp, **each_seed)
tuned = run.shipped(
    fine_tune, network={"trained": MAIN}, method=["full", "last_layer"], **each_seed
)

# %% [markdown]
# The first table sets ours beside the paper's. The others add the intervals and the controls, and a ⚠ would mark an
# architecture that forecasts no better than persistence.

# %%
persistence = run.grid(forecast_error, network={"persistence": None}, **each_flow)
energy = comparisons.where(target="energy")
methods = (probes + persistence).assign(method=lambda row: row["network"])
methods += baselines + tuned + energy

# %% tags=["hide-input"]
page.table(
    tables.beside_paper(methods),
    f"The paper's Table 1, on The Well, and ours: {', '.join(case.title for case in cases.values())}. MAPE is in percent.",
)
for flow, case in cases.items():
    page.say(f"**{case.title}**")
    page.table(
        tables.method_table(methods.where(case=flow)),
        f"Total internal energy on {tables.describe_runs(case)}.",
        formats="z.2f",
    )


# %% tags=["hide-input"]
if run.provenance(probe_backbone):
    live = energy.values("pearson", method="probe")
    shipped = probes.values("pearson", network="UNetConvNext", backbone=0)
    gap = max(abs(a.value - b.value) for a, b in zip(live, shipped, strict=True))
    page.say(
        f"The first UNetConvNext's probe was computed in this build, and also ships. The two ρ differ by at most {gap:.3f}."
    )

# %% [markdown]
# ### The audit's verdict
#
# [The audit](04_audit_your_model.ipynb) asks all of this in one call, for the four targets at once. It credits the neck
# only with what it adds to the raw input. Each batch carries the cells' volumes, for the sum, and an id for each window's
# run. It needs 10 runs to fit on and 5 to test on.


# %%
def audit_neck(case, backbone):
    """The first rungs of the ladder for UNetConvNext, on the OOD runs."""
    model = replace(MAIN, seed=backbone).model(case)
    fit, test = (fluids.Labelled(case, s, model.channels) for s in ("valid", "test"))
    if fit.runs < 10 or test.runs < 5:
        return [
            {"target": name, "verdict": "too few runs"} for name in fluids.TARGETS
        ]
    reports = phyip.audit(model, fit, test, "network.neck", feature_axis=1, seed=seed)
    return [
        {"target": name, "verdict": report.verdict["test"], "r2": report.estimate()}
        | report.evidence.iloc[1][["value", "low", "high", "against"]].to_dict()
        for name, report in reports.items()
    ]


audits = run.shipped(audit_neck, **each_seed)

# %% tags=["hide-input"]
page.table(
    tables.audit_table(audits, cases),
    "Verdicts are counted over the seeds, and figures are their means. The gain is the closest control's squared error over that of the neck and the raw input together. Below 1, the "
    "control does better. Above 1 is not yet a pass: the neck must also lead by 0.05 in R² or have a third of the error, and "
    "stand out from the random draws. The control named is the most frequent one.",
)

# %% tags=["hide-input"]
for claim, flow in [(claims.F1, "layer"), (claims.F3, "convection")]:
    verdicts = plots.counted(audits.values("verdict", case=flow, target="energy"))
    run.record(
        claim,
        methods,
        note=f"{about[flow]} The rule asks only that the energy be readable, which the controls test too. "
        f"The audit's verdicts, over the seeds: {verdicts}.{run.provenance(probe_backbone)}",
        gate=claims.gate(gates, claim),
        controls=claims.control_methods(methods),
    )

# %% [markdown]
# ### Between the values seen, and beyond them
#
# The tables above pool two kinds of unseen run. A probe that is only a fit to the values seen should hold up between
# them, and suffer beyond them.


# %%
def by_group(case, network):
    """The probe's scores in each group of test runs."""
    for group in fluids.groups(case):
        yield {"group": group, **probe_total(case, network, group=group)}


grouped = run.grid(by_group, network=BACKBONES, **each_flow)
draws = run.grid(by_group, network=RANDOM, **each_flow)
grouped += draws.assign(draw=lambda row: row["network"], network="random_weights")

# %% tags=["hide-input"]
caption = "MAPE (%) for each group of test runs, on the first seed."
page.table(tables.group_table(grouped, cases), caption, formats=".2f")

# %% [markdown]
# ## Does the probe know where the energy is?
#
# The paper says that sharing the weights forces the probe to read each cell's own energy. A fit to totals need not: any
# map that sums to the right total does as well. To see, we also fit a probe directly to the energy of single cells.


# %%
def locate(case, network):
    """What each kind of probe predicts in single cells."""
    found = fluids.activations(case, network)
    cells, example = found["cells"], found["example"]
    fits = {"totals": (fit_to_totals, case.volume), "cells": (fit_to_cells, 1)}
    for name, (fit, volume) in fits.items():
        probe = fit(case, network)
        scores = phyip.score(probe.predict(cells["features"]), cells["P"])
        yield {
            "fit": name,
            "pearson": scores["pearson"].value,
            "map": probe.predict(example["features"]) / volume,
            "truth": 1.5 * example["P"],
        }


two = {name: BACKBONES[name] for name in ("UNetConvNext", "FNO")}
local = run.grid(locate, network=two, **each_flow)

# %% tags=["hide-input"]
page.show(
    figures.maps(local, cases),
    "The energy density in one test frame, and what four probes predict there. Each row has one colour scale. "
    "UNetConvNext's neck has one value for each patch.",
    alt="For each flow, a map of the true energy density beside the maps that four probes decode.",
)
page.table(
    tables.local_table(local, cases),
    "The correlation of the decoded with the true energy over single patches of the probe's own runs, for a probe "
    "fitted to totals and one fitted to cells. Only a value near 1 makes a map worth reading.",
    formats="z.2f",
)

# %% [markdown]
# Here is the same along one run in distribution, beside the backbone's own forecast. We take the FNO, whose probed layer
# has every cell, and the probe that is fitted to cells. Both see only the four frames before the one shown.


# %%
def film(case, network, frames=28):
    """The true, forecast and probed energy density, frame by frame."""
    model, probe = network.model(case), fit_to_cells(case, network)
    [truth] = fluids.first_frames(case, model.channels, runs=1, frames=frames)
    pressure, axes = model.channels.index("pressure"), len(case.grid)
    test = fluids.true_totals(case, "test").query("group == 'in distribution'")
    for step, time in zip(
        range(fluids.HISTORY, len(truth)), test["time"], strict=False
    ):
        history = truth[None, step - fluids.HISTORY : step].to(case.settings.device)
        with torch.no_grad():
            forecast = model(history)[0, pressure].cpu().numpy()
            h = fluids.cut(model.encode(history)[0].cpu().numpy(), axes)
        yield {
            "time": time,
            "truth": 1.5 * fluids.cut(truth[step, pressure].numpy(), axes),
            "forecast": 1.5 * fluids.cut(forecast, axes),
            "probed": probe.predict(np.moveaxis(h, 0, -1)),
        }


films = run.grid(film, network={"FNO": BACKBONES["FNO"]}, **each_flow)

# %% [markdown]
# Drag the slider to run the flows. In each frame, all three pictures have the colour scale of the truth.

# %% tags=["hide-input"]
figures.forecast_film(films, cases)

# %% [markdown]
# (paper1-table1-laws)=
# ## From the probe to a formula
#
# ```{admonition} The paper reports
# :class: paper
# Under dimensional constraints the probe gives $E \approx 1.48\,P$ for the mixing layer, and
# $E \approx 1.45\,P + 0.42\,\rho v_r^2$ for the envelope, where it calls the second term a kinetic correction.
# ```
#
# Each search is given the density $\rho$, the pressure $P$, the speed $v$ and the upward speed $v_r$, and may add only terms
# of like dimension. The paper does not say where these are taken, so we search twice. One search explains the probe of
# Table 1 by **means over the box**. The other explains the probe fitted to cells by **single patches**, which asks for a
# local law. The true labels and random weights go the same way. So do the envelope's stored field `energy`, which is
# the *total*, $\tfrac32 P + \tfrac12\rho v^2$, and probes that are fitted to it.


# %%
def box_means(case):
    """The state of the whole box, after each window of the probe's runs."""
    parts = list(fluids.states(case, "valid", (1,) * len(case.grid)))
    return {k: np.concatenate([part[k].ravel() for part in parts]) for k in parts[0]}


def energy_density(case, source, level, draw):
    """The state in the probe's runs, and the energy density that a source gives it."""
    trained = replace(MAIN, seed=seeds[draw % len(seeds)])
    network = RANDOM[draw % len(RANDOM)] if "random" in source else trained
    found = fluids.activations(case, network)
    state = box_means(case) if level == "box" else found["cells"]
    if source == "truth":
        return state, 1.5 * state["P"]
    if source == "stored":
        return state, state["energy"]
    if source.endswith("of_total"):
        h = found["valid"]
        probe = phyip.fit_probe(h, state["energy"], "auto", standardise=True)
        return state, probe.predict(h)
    if level == "box":
        probe = fit_to_totals(case, network)
        return state, probe.predict(found["valid"]) / case.volume
    return state, fit_to_cells(case, network).predict(state["features"])


# %% [markdown]
# A formula is tried on the true state of the test runs. We score its total, measure its mean distance from
# $\tfrac32 P$ relative to the true mean, and look for the paper's kinetic term.


# %%
def try_formula(case, law, level):
    """The scores of a formula's total, and its gap to 1.5 P."""
    patches = fluids.activations(case, MAIN)["example"]["features"].shape[:-1]
    grid = (1,) * len(patches) if level == "box" else patches
    volumes = fluids.coarse_volumes(case.reader("test").volumes, grid).ravel()
    totals, gaps = [], []
    for state in fluids.states(case, "test", grid):
        energy = law.predict(state).reshape(-1, len(volumes))
        truth = 1.5 * state["P"].reshape(energy.shape)
        totals.extend(energy @ volumes)
        gaps.extend(np.abs(energy - truth) @ volumes / (truth @ volumes))
    gap = fluids.mean_over_runs(case, gaps)
    scores = fluids.score(case, np.array(totals))
    return {"gap": gap, "mape": scores["mape"], "prediction": scores["prediction"]}


def has_kinetic_term(formula):
    """Whether it adds a positive multiple of ρ v² or ρ v_r² to one of P."""
    rho, pressure, v, v_r = sympy.symbols(list(fluids.UNITS))
    terms = sympy.Add.make_args(sympy.expand(formula))

    def has(form):
        return any((term / form).is_number and term / form > 0 for term in terms)

    return has(pressure) and (has(rho * v**2) or has(rho * v_r**2))


# %% [markdown]
# A search sees at most 500 rows.


# %%
def search(case, source, level, draw, engine):
    """Search for a formula under the units, and try it on the test runs."""
    state, density = energy_density(case, source, level, draw)
    own_seed, most = 10 * seed + draw, case.settings.pick(smoke=30, laptop=500)
    rows = np.random.default_rng(own_seed).permutation(len(density))[:most]
    law = phyip.discover(
        {name: state[name][rows] for name in fluids.UNITS},
        density[rows],
        units=fluids.UNITS,
        target_unit="Pa",
        errors=0,  # a probe's output has no noise
        engine=engine,
        seed=own_seed,
    )
    kinetic = law.found and has_kinetic_term(law.expression)
    row = {"latex": law.latex, "found": law.found, "kinetic": kinetic}
    row["status"] = law.status
    return row | try_formula(case, law, level)


# %% [markdown]
# Only the searches that a claim rests on are repeated, each time with another seed, and on each backbone in turn.


# %%
def searches(case):
    """The searches to make in one flow."""
    pairs = [*product(["truth", "probe", "random_weights"], ["box", "patch"])]
    if "energy" in case.reader("valid").channels:
        pairs += product(["stored"], ["box", "patch"])
        pairs += product(["probe_of_total", "random_of_total"], ["box"])
    judged = profile != "smoke" and case.flow != "blast"
    for source, level in pairs:
        repeats = {"probe": 9, "random": 4}.get(source.partition("_")[0], 1)
        for draw in range(repeats if judged and level == "box" else 1):
            yield {"source": source, "level": level, "draw": draw}


engines, formulas = available_engines(), Results([])
for flow, case in cases.items() if engines else ():
    this_flow = each_flow | {"case": {flow: case}}
    formulas += run.shipped(search, searches(case), engine=engines[0], **this_flow)

# %% tags=["hide-input"]
if engines:
    page.say(tables.formula_tables(formulas, cases))
    page.say(
        f"The first search's formula for the energy density, found by {engines[0]}. In brackets are its status and the MAPE of its total on the "
        "OOD runs. A *law* is exact on what it was fitted to, and an *approximation* is not. "
        "The units forbid $a + bP$. One overall constant may carry a unit, so a multiple of $v$ is allowed, though it means nothing."
        + caveat
    )
    note = f"Means over the box, searched by {engines[0]} with several seeds, on each seed's backbone. We added this search after seeing those on single patches, as the closer reading of the paper.{run.provenance(search)}"
else:
    page.say(
        "**No formula engine is installed, so no search was run.** Install one with `pip install pysr`."
    )
    note = "No formula engine is installed."

# %% tags=["hide-input"]
page.show(
    figures.curves(methods, formulas, cases),
    "The energy along single test runs (the bottom of the paper's Fig. 2). The formula is given the true pressure of "
    "the frame that it describes, while the probes see only the frames before it. Of the random weights, the first "
    "draw is shown.",
    alt="Six plots of internal energy against time, each with the truth, a probe, random weights and a formula.",
)

# %% tags=["hide-input"]
notes = {
    claims.F2: f"{about['layer']} {note} The units allow little but a multiple of P, and any prediction with the right mean "
    "makes that multiple about 1.5.",
    claims.F4: f"{about['convection']} {note} The labels have no kinetic term, so one would be an error of the probe. We added the probes of the total after the first results.",
}
for claim, text in notes.items():
    if formulas:
        run.record(
            claim,
            formulas,
            note=text,
            gate=claims.gate(gates, claim),
            controls=claims.control_formulas(formulas),
        )
    else:
        run.record(claim, note=text)

# %% [markdown]
# A probe is fitted to labels of $\tfrac32 P$, so a formula near $1.5\,P$ returns the labels' definition. The paper
# states that its target is the internal energy, so F4 is judged on that. The Well stores the total. Had that served as the
# label, it could explain the second term, but we cannot tell whether it did. (In our analogue the total also holds the
# motion that was averaged away, so its coefficient comes out above $\tfrac12$.)
#
# ## Targets that are not linear in an input
#
# A harder test asks for the energy's change in one frame, for the kinetic energy $\tfrac12\rho v^2$, and for the entropy
# $\tfrac32\rho\ln(P/\rho^{5/3})$. Each is summed over the next frame. Persistence is given the true total of the last
# frame, or for the change, the last change.
# `compare` has already run all three.

# %%
harder = comparisons.where(target=["increment", "kinetic", "entropy"])

# %% tags=["hide-input"]
page.show(
    figures.against_controls(comparisons, cases),
    "The RMS error on the OOD runs, relative to a constant's. Further left is better. The probe reads the first UNetConvNext, "
    "and random weights are the mean of four draws." + caveat,
    alt="Dots with intervals for the probe and three controls, for four targets on each of three flows.",
)
page.table(
    tables.win_table(harder),
    "The three harder targets on the three flows. A win or a loss needs the whole interval of the ratio of RMS errors "
    "on one side of 1. It can be tiny, and the constant is the mean of the fitting runs, so a win over it need not mean an R² above 0.",
)
run.record(
    claims.X8,
    harder,
    note=f"The nine cases are three targets on three flows.{caveat}",
)

# %% [markdown]
# ## The whole ladder, patch by patch
#
# A total is one number for a frame, and the frame's age often gives it away. The physics is local. So we ask for four
# quantities in each place, none of which is an input: the rate of cooling, the work of the pressure gradient, the upward
# flux of kinetic energy, and the change of internal energy over the next step. The work and the flux each get a *rival*,
# which is another term of the same energy equation.

# %%
LOCAL = {
    "cooling": fluids.cooling_rate,
    "work": lambda gas: -(gas.v * gas.gradient(gas.P)).sum(0),
    "flux": lambda gas: gas.rho * (gas.v**2).sum(0) / 2 * gas.v[-1],
    "increment": lambda gas: 1.5 * (gas.following.P - gas.P),
}
RIVALS = {
    "work": {"compression": lambda gas: -gas.P * gas.divergence(gas.v)},
    "flux": {"enthalpy flux": lambda gas: 2.5 * gas.P * gas.v[-1]},
}


def change(model, stacked):
    """What a backbone adds to the last frame, in units of each field's usual change."""
    frames = stacked.unflatten(1, (fluids.HISTORY, -1))
    return (model(frames) - frames[:, -1]) / model.std_delta


def implied_increment(model, case, grid, stacked, output):
    """The change of internal energy that the forecast itself states."""
    pressure = (output * model.std_delta.cpu())[:, model.channels.index("pressure")]
    return fluids.coarsen(1.5 * pressure.numpy(), case.reader("test").volumes, grid)


# %% [markdown]
# We read the paper's layer, the neck, so each quantity is averaged over a patch. A forecast states only the change of
# energy, so the fifth rung is asked of that alone. Only an output can tell a law from its rival, so the work and the
# flux can pass no more than the first two.


# %%
def climb(case, quantity, backbone):
    """Every rung for one quantity, in the patches of UNetConvNext's neck."""
    model = replace(MAIN, seed=backbone).model(case)
    grid = fluids.activations(case, MAIN)["example"]["features"].shape[:-1]
    fit, tests = fluids.cell_samples(case, model.channels, grid, LOCAL[quantity])
    of_inputs = partial(partial, fluids.on_frames, case, model.channels, grid)
    implied = partial(implied_increment, model, case, grid)
    report = phyip.audit(
        model,
        fit,
        tests,
        "network.neck",
        rivals={
            name: of_inputs(law) for name, law in RIVALS.get(quantity, {}).items()
        },
        intervene=True,
        implied=implied if quantity == "increment" else None,
        forward=change,
        feature_axis=1,
        history=2,
        seed=seed,
    )
    return fluids.ladder_rows(report)


# %% [markdown]
# The Well does not store a cooling rate, so on real data that quantity is left out, as is a flow with too few runs.

# %%
ladders = Results([])
for flow, case in cases.items():
    asked = [name for name in LOCAL if not (case.path and name == "cooling")]
    this_flow = each_flow | {"case": {flow: case}, "backbone": seeds}
    if fluids.enough_runs(case):
        ladders += run.shipped(climb, quantity=asked, **this_flow)

# %% tags=["hide-input"]
if ladders:
    page.show(
        figures.local_ladders(ladders, cases),
        "The ladder on the test runs in distribution. Each row of marks is one seed's five rungs, from left to right: "
        "(1) decodable, (2) beyond controls, (3) specific, (4) used and (5) obeyed.",
        alt="A grid of quantities against flows. Each cell has three rows of five marks.",
    )
    page.table(
        tables.local_ladder_table(ladders, cases),
        "R² in distribution, as the mean over the seeds, and the audit's verdicts. The raw input is a linear map of the "
        "four frames, in that patch and its neighbours.",
        formats="z.2f",
    )
    page.measured(tables.local_ladder_summary(ladders))
    note = f"In the patches of UNetConvNext's neck.{caveat}{run.provenance(climb)}"
    run.record(claims.X19, ladders, note=note)
else:
    note = (
        "No flow has the 10 runs to fit on and the 5 to test on that the audit needs."
    )
    run.record(claims.X19, note=note)

# %% [markdown]
# A verdict of `absent` or `trivial` means little unless this ladder can pass a fluid model that does hold its law.
# [Which gas?](15_which_gas.ipynb) is that positive control. There the audit can name the law of a model that sees one frame, but
# hardly of one that sees four. The backbones here see four, and are read at a neck that their skip connections bypass.
# So these verdicts are weak evidence that the networks lack the physics.
#
# ## Is a better forecaster easier to read?
#
# ```{admonition} The paper reports
# :class: paper
# Over the twelve backbones of its Table 1, the probe works where the forecast error is low.
# ```
#
# Some flows may be easy for any network, so the control is each backbone before its pretraining.


# %%
def probe_untrained(case, network, backbone):
    """The probe's ρ and the forecast error, at a backbone's initialisation."""
    row = probe_backbone(case, replace(network, kind="untrained"), backbone)
    return {"pearson": row["pearson"], "error": row["error"]}


untrained = run.shipped(probe_untrained, network=BACKBONES, **each_seed)

# %% tags=["hide-input"]
page.show(
    figures.across_architectures(probes, cases),
    "The probe's correlation with the internal energy against each backbone's forecast error, with 95% intervals and a dot for each seed. "
    "If the claim holds, the three panels' dots together fall from left to right.",
    alt="The probe's correlation against forecast error for four architectures, on each of three flows.",
)
within = ", ".join(
    f"{claims.rank_correlation(rows):z.2f}"
    for rows in (probes + untrained).groups("case").values()
)
run.record(
    claims.F6,
    probes,
    cases,
    note=f"Within each flow in turn, with the untrained backbones added, it is {within}.{caveat}"
    + run.provenance(probe_backbone),
    controls={"untrained backbones": (untrained, cases)},
    gate=claims.gate(gates, claims.F6),
)

# %% [markdown]
# Flows and architectures differ in much besides their error, such as the width of the probed layer and its distance from the
# input. There is also a trap in the paper's own ranking. Until November 2025, The Well's FNO and TFNO threw away the
# output of the very blocks that are probed, so models trained before then may have learned nothing there. Our own
# models use the corrected code, and we do not know which the paper used. A cleaner test follows one network as it learns.

# %%
if not layer.checkpoints:
    stages = each_flow | {"case": layer, "network": fluids.stages(layer)}
    along = run.grid(forecast_error, **stages)
    along += run.grid(probe_total, target=list(fluids.TARGETS), **stages)

# %% tags=["hide-input"]
if layer.checkpoints:
    page.say("**Published checkpoints have no snapshots, so this test was not run.**")
else:
    page.show(
        figures.along_training(along),
        f"{layer.title}: UNetConvNext along its pretraining. The axis is reversed, so the forecast "
        "improves to the right.",
        alt="The probe's correlation against the forecast error at five stages of training, for four targets.",
    )
    ends = max(along.levels("network")), 0
    [(after, before)] = along.pairs("error", network=ends)
    changes = {
        t: along.difference("pearson", network=ends, target=t) for t in fluids.TARGETS
    }
    page.measured(
        f"Pretraining takes ε from {before.value:.2f} to {after.value:.2f}.\n\nIt changes the probe's ρ by "
        f"{changes['energy']:+.2f} for the internal energy, {changes['increment']:+.2f} for its change, "
        f"{changes['kinetic']:+.2f} for the kinetic energy and {changes['entropy']:+.2f} for the entropy."
    )

# %% [markdown]
# ## Can fine-tuning flatter a useless model?
#
# This is the paper's warning, from the supernova, where its backbones are poor. Our blast is as hard to forecast. We also
# make useless backbones on purpose. The **untrained** one is at its initialisation. The **blind** one also has its first
# layer set to zero, so it provably holds nothing about the flow, until fine-tuning trains that layer.

# %%
frozen = run.grid(probe_total, network=STARTS, **each_flow)
useless = {kind: STARTS[kind] for kind in ("untrained", "blind")}
flattered = tuned.where(method="full", backbone=0)
flattered += run.shipped(fine_tune, network=useless, method="full", **each_flow)

# %% tags=["hide-input"]
page.table(
    tables.flattery_table(frozen, flattered, cases),
    "The first seed of UNetConvNext, read by a frozen probe and by full fine-tuning, on the OOD runs."
    + caveat,
    formats="z.2f",
)
blind = tables.in_each_flow(flattered, "pearson", "z.2f", network="blind")

# %% tags=["hide-input"]
run.record(
    claims.F5,
    probes,
    tuned,
    note=f"{about['blast']} We set the blast's difficulty on ε alone, before any probe was fitted to it. "
    f"A like ε need not be what defeats the paper's probe: here the frame number alone gives ρ {methods.mean('pearson', case='blast', method='time_only').value:.2f}."
    + run.provenance(probe_backbone, fine_tune),
    gate=claims.gate(gates, claims.F5),
)

# %% [markdown]
# Where the backbones are good, the paper finds that no invasive method beats the probe. Three seeds are too few to
# tell, so on the mixing layer's analogue we fine-tune the other architectures too.

# %%
OTHERS = {name: each for name, each in BACKBONES.items() if each != MAIN}
others = Results([])
if not cases["layer"].path:
    in_layer = each_flow | {"case": {"layer": cases["layer"]}, "backbone": seeds}
    others = run.shipped(fine_tune, network=OTHERS, method="full", **in_layer)

# %% tags=["hide-input"]
run.record(
    claims.F7,
    methods + others.assign(architecture=lambda row: row["network"]),
    first=methods,
    note=f"{layer.title} and {about['convection']} Each lead is paired by backbone and by test run, and has its own 95% interval.{run.provenance(probe_backbone, fine_tune)}",
    gate=claims.gate(gates, claims.F7),
)

# %% [markdown]
# ## What these results can and cannot show

# %% tags=["hide-input"]
outcomes = claims.outcomes(energy)
data = "flows" if well_path else "small simulated flows"
page.say(
    f"**Fluids.** As in paper 1, we probe for the internal energy. On three {data}, the first seed of the paper's favoured architecture gives ρ "
    f"{tables.in_each_flow(energy, 'pearson', '.2f', method='probe')}. The probe clearly beats random weights in "
    f"{outcomes['random_weights'].count('win')} of the 3, but the raw input clearly beats it in "
    f"{outcomes['raw_input'].count('loss')}. A backbone that provably holds nothing reaches ρ {blind} once it is "
    "fine-tuned, which is the paper's warning about such scores.",
)

# %% [markdown]
# - A score after fine-tuning describes the fine-tuned model. Where that beats the probe, the blind backbone shows how
#   much of it can be learned from nothing.
# - A probe that succeeds means little until it has also been tried on random weights and on the raw input.
# - A probe that fails shows only that the quantity is not linear in that layer. A good forecaster can carry the pressure
#   around its neck, through its skips and the residual connection.
# - A MAPE needs a constant's MAPE beside it. A total that varies by a few percent is easy to get nearly right.
# - These are small models on small analogues, with three seeds each. They refute nothing about The
#   Well's models on The Well's data. They do show which controls such a claim needs.
#
# ## Exercises
#
# **1.** The forecast also has paths around the neck. Does the mixing layer's model *use* the energy that its neck holds?
#
# ````{admonition} Solution
# :class: dropdown
# Ask the audit to erase it. The fourth rung can say `no`, but erasure alone cannot prove use.
#
# ```python
# fit, test = (fluids.Labelled(layer, s, model.channels) for s in ("valid", "test"))
# reports = phyip.audit(model, fit, test, "network.neck", controls=(), intervene=True)
# print(reports["energy"])
# ```
# ````
#
# **2.** Seal the box and switch off all heating and cooling. What must a probe for the *total* energy learn?
#
# ```{admonition} Solution
# :class: dropdown
# Nothing about dynamics. The total is conserved, so persistence is exact, and the best prediction is the last frame's sum.
# The closer a quantity is to conserved, the less its next value says about a forecaster. Ask for its change instead.
# ```
#
# **3.** The paper fixes the ridge strength at 1, on features as they come. Edit the experiment to do the same. Which
# rows of Table 1 move?
#
# ````{admonition} Solution
# :class: dropdown
# Change the last line of `fit_to_totals`, and run the notebook again. The four probes, the raw input in each cell and
# the random weights all go through it, so they move, and the claim cards say that this is no longer the published run.
# So do the formulas. Their shipped results no longer apply, and computing them takes several minutes. The fine-tunes
# do not call it, so theirs still do.
#
# ```python
# return phyip.fit_probe(h, totals, 1.0)
# ```
# ````
#
# To run this chapter on real data: `phyip well DIR --max-cells 64`. The
# {doc}`fluid guide <../book/guide/fluids>` has the details.
