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
# A network that forecasts a turbulent gas might learn about the gas's energy along the way. There are two ways to check. A
# *probe* leaves the network frozen, and fits a linear map from one hidden layer to the energy. *Fine-tuning* trains the
# network further, to output the energy. Both can score well. **Does a high score show that the network had learned the
# physics?**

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

import numpy as np
import sympy
import torch

import phyip
from phyip import checks, fluids
from phyip.adaptation import adapt
from phyip.fluids import claims, figures, tables
from phyip.probing import MLP_SCHEDULE, TimeDependent, fit_mlp
from phyip.runs import Results, Schedule, chapter, page
from phyip.symbolic import available_engines

run = chapter.start(
    "12_probing_fluids", profile=profile, seed=seed, device=device, retrain=retrain
)
cases = fluids.choose(
    run.settings, well_path, max_cells=max_cells, checkpoints=checkpoints
)
each_flow = {"case": cases, "in_turn": bool(well_path)}  # real data fills the memory

# %% [markdown]
# ## The models and the target
#
# [The last chapter](11_three_flows.ipynb) simulated a mixing layer, convection and a blast wave. They are small *analogues*
# of the three flows that [paper 1](https://arxiv.org/abs/2602.12218) takes from The Well, a collection of simulations. On each flow, four architectures were *pretrained* to look at four
# snapshots, or *frames*, and predict the next. We have three copies of each, from different random seeds. Unless we say
# otherwise, the model is UNetConvNext, the paper's best.
#
# The target is the gas's total *internal energy*, its heat, in the next frame. Note that each cell's internal energy is
# $\tfrac32 P$, and the pressure $P$ is among the inputs. We score the totals on *unfamiliar* simulation runs, with a
# setting, such as the cooling rate, that training never saw. The slowest results are *shipped*: computed once by the code on this
# page, and loaded from a file.

# %%
MODELS = {name: fluids.Network(name) for name in fluids.ARCHITECTURES}
MAIN = MODELS["UNetConvNext"]
RANDOM = {n: fluids.Network(kind="random", index=n) for n in range(fluids.DRAWS)}
BLIND = fluids.Network(kind="blind")
seeds = min(map(fluids.seeds, cases.values()), key=len)
each_seed = each_flow | {"backbone": seeds}  # a backbone is a pretrained model

# Run each network over the flows once. None stands for the raw input.
fluids.prepare(cases, [MAIN, MODELS["FNO"], *RANDOM.values(), BLIND, None])

# %% [markdown]
# A failed test counts against the paper only if our models are good enough to test. So first comes a *competence check*:
# the energy in a model's own forecast must be within 25% of the truth, and closer than the last frame's. The code calls it a `gate`.
# We apply it to the unfamiliar runs, though our first version used familiar ones.


# %% tags=["hide-input"]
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
    """The relative error of the energy in each forecast, on the unfamiliar runs."""
    reader, channels = case.reader("test"), model.channels
    asked = {"energy": TotalEnergy(channels.index("pressure"), reader.volumes)}
    for x, following in fluids.batches(case, "test", channels, "OOD"):
        truth = following[:, reader.require(channels)]
        exam = phyip.examine(
            model, x, asked, truth=lambda _, y=truth: y, context=fluids.HISTORY
        )
        yield from exam["energy"].errors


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


gates = run.shipped(gate, network=MODELS, **each_seed)

# %% tags=["hide-input"]
caveat = tables.caveats(cases)
passed = sum(map(fluids.FLUID_GATE.passes, gates))
page.measured(f"{passed} of the {len(gates)} models pass the check.{caveat}")

# %% [markdown]
# ## One probe in every cell
#
# A hidden layer holds a vector $h_i$ for each cell $i$, of volume $\Delta V_i$. The paper's probe applies the same weights $W$
# and offset $b$ in every cell, and adds up the results. A sum of linear maps is a linear map of the sum:
#
# $$\hat E = \sum_i (W h_i + b)\,\Delta V_i = V\,(W \bar h + b). \tag{1}$$
#
# So we need only the layer's mean $\bar h$ over the whole volume $V$, and a ridge regression from that to the energy. We read
# the paper's layers. In a U-Net that is the *neck*, its coarsest layer, where one cell covers a *patch* of the flow. In a
# Fourier operator (FNO or TFNO) it is the last Fourier layer.


# %%
def fit_to_totals(case, network, target="energy"):
    """The paper's probe, fitted on runs of its own: the `valid` split."""
    h = fluids.activations(case, network)["valid"]  # means over the volume
    totals = fluids.true_totals(case, "valid")[target]
    return phyip.fit_probe(h, totals, "auto", standardise=True)


def probe_total(case, network, target="energy"):
    """The probe's prediction for every test frame, and its scores."""
    probe = fit_to_totals(case, network, target)
    prediction = probe.predict(fluids.activations(case, network)["test"])
    return fluids.score(case, prediction, target)


def probe_backbone(case, network, backbone):
    """The probe's scores and the forecast error, for one seed of an architecture."""
    network = replace(network, seed=backbone)
    error = fluids.mean_over_runs(case, fluids.activations(case, network)["error"])
    return probe_total(case, network) | {"error": error}


probes = run.shipped(probe_backbone, network=MODELS, **each_seed)

# %% tags=["hide-input"]
page.show(
    figures.scatter(probes.where(network="UNetConvNext", backbone=0), cases),
    "The probe's estimate against the truth, with a dot for each test frame, as in the top of the paper's Fig. 2. "
    "A perfect probe would lie on the line.",
    alt="Three scatter plots of estimated against true internal energy, each with a diagonal line.",
)

# %% [markdown]
# ## What else scores as well?
#
# A score means something only beside *controls*, which cannot have learned any physics. We fit the same probe to the network
# with **random weights**, and to the **raw input** with no network at all. That probe sees each field's mean in each frame, and the
# mean pressure already gives that frame's energy. We also try **persistence**, which repeats the last frame's energy, and a **constant**.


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


energy = run.grid(compare, target="energy", **each_flow)
methods = probes.assign(method=lambda row: row["network"]) + energy

# %% [markdown]
# [The audit](04_audit_your_model.ipynb) makes these comparisons in one call. It says `learned` only if the layer adds
# something to the raw input, and clearly beats random weights. We also give it three harder targets:
# the energy's change, the kinetic energy and the entropy.


# %%
def audit_neck(case, backbone):
    """The audit's verdict on the neck, for the energy and three other totals."""
    model = replace(MAIN, seed=backbone).model(case)
    fit, test = (fluids.Labelled(case, s, model.channels) for s in ("valid", "test"))
    if fit.runs < 10 or test.runs < 5:
        return [{"target": "energy", "verdict": "too few runs"}]
    reports = phyip.audit(model, fit, test, "network.neck", feature_axis=1, seed=seed)
    return [
        {"target": name, "verdict": report.verdict["test"], "r2": report.estimate()}
        for name, report in reports.items()
    ]


audits = run.shipped(audit_neck, **each_seed)

# %% tags=["hide-input"]
rho = {
    pair: rows.mean("pearson").value
    for pair, rows in methods.groups("case", "method").items()
}
verdicts = audits.values("verdict")
raw_ahead = sum(rho[flow, "raw_input"] > rho[flow, claims.MAIN] for flow in cases)
page.measured(
    f"In the mixing layer, the probe's correlation with the true energy is {rho['layer', claims.MAIN]:.2f}. Random weights give "
    f"{rho['layer', 'random_weights']:.2f}, and the raw input {rho['layer', 'raw_input']:.2f}. On the blast, the probe gives "
    f"{rho['blast', claims.MAIN]:.2f} and random weights {rho['blast', 'random_weights']:.2f}.\n\nThe raw input is ahead of "
    f"the pretrained model in {raw_ahead} of the 3 flows. Over all flows, seeds and targets, the audit says `learned` "
    f"in {verdicts.count('learned')} of {len(verdicts)} cases."
)
for claim, flow in [(claims.F1, "layer"), (claims.F3, "convection")]:
    run.record(
        claim,
        methods,
        note=f"{cases[flow].title}.{caveat} The rule asks only that the energy can be read, so a control may meet it too."
        + run.provenance(probe_backbone),
        gate=claims.gate(gates, claim),
        controls=claims.control_methods(methods),
    )

# %% [markdown]
# ## Fine-tuning a model that holds nothing
#
# > **Paper 1 reports** that its models forecast the supernova poorly. A probe finds little in them, with a correlation of at
# > most 0.21. Yet fine-tuning reaches 0.71, so it can make a poor model look competent.
#
# A sharper test of that warning is a model that provably knows nothing. The **blind** model is untrained, and the
# weights of its first layer are zero, so no information about the flow gets in. Fine-tuning is free to change those weights.
#
# To fine-tune, we average the neck over the volume, put a new linear output on top, and train on the probe's examples.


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


# %%
tuned = run.shipped(
    fine_tune, network={"trained": MAIN}, method=["full", "last_layer"], **each_seed
)
blind = {"blind": BLIND}
blind_tuned = run.shipped(fine_tune, network=blind, method="full", **each_flow)
methods += tuned + blind_tuned.assign(method="blind_full")
methods += run.grid(probe_total, network=blind, **each_flow).assign(method="blind")

# %% tags=["hide-input", "opening"]
page.show(
    figures.scores(methods, cases),
    "How well each method predicts the total heat energy in three simulated flows, small stand-ins (analogues) for those of paper 1. Only the pretrained model has learned to forecast. "
    "The probe on the raw input uses no network, and the blind model ignores its inputs until fine-tuning moves its first layer's weights off zero. Lines are 95% intervals.",
    alt="Bars of the correlation with the true energy, for a probe on a pretrained model, on random weights, on the raw "
    "input and on a blind model, and for the pretrained and the blind model after fine-tuning.",
)

# %% tags=["hide-input"]
before = max(each.value for each in methods.values("pearson", method="blind"))
page.measured(
    f"A probe on the blind model has a correlation of {before:z.2f}. After "
    f"fine-tuning, the three flows give {tables.in_each_flow(blind_tuned, 'pearson', 'z.2f')}. All of that was learned from the "
    "fine-tuning's own examples."
)

# %% [markdown]
# ## Table 1, ours and theirs
#
# The paper sets its probe against five other methods. Two are fine-tunes, of the neck alone (iv) and of the whole model (v).
# Method (i) is the paper's own raw-input control. Unlike ours above, it sees only the last frame, and must fit a separate weight
# for every cell and field.


# %%
def flattened(case, alpha="auto"):
    """(i) A regression on the last frame, as one long vector."""
    channels = fluids.input_channels(case)
    rows, windows = fluids.kept_windows(case, channels)
    # A field is scaled by its variation in time, so a steady gradient cannot drown it.
    mean, variance = windows[:, -1].mean(0), windows[:, -1].var(0)
    scale = np.sqrt(variance.mean(tuple(range(1, mean.ndim)), keepdims=True))

    def vectors(frames):
        return ((frames[:, -1] - mean) / scale).reshape(len(frames), -1)

    # Ridge regression sees nothing outside the span of its examples.
    basis = np.linalg.qr(vectors(windows).T)[0]
    energy = fluids.true_totals(case, "valid")["energy"].iloc[rows]
    probe = phyip.fit_probe(vectors(windows) @ basis, energy, alpha)
    test = fluids.batches(case, "test", channels)
    return probe.predict(
        np.vstack([vectors(x.cpu().numpy()) @ basis for x, _ in test])
    )


# %% [markdown]
# Method (ii) fits a separate probe for each frame number, so each of ours has few examples. Method (iii)
# puts a small nonlinear network in place of the linear map.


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


# %%
BASELINES = {
    "flattened": flattened,
    "time_dependent_probe": by_frame,
    "time_only": lambda case: by_frame(case, features=False),
}


def baseline(case, method):
    """The scores of a function that predicts the total energy."""
    return fluids.score(case, method(case))


methods += run.grid(baseline, method=BASELINES, **each_flow)
methods += run.shipped(mlp, **each_seed)

# %% tags=["hide-input"]
page.table(
    tables.beside_paper(methods),
    f"The paper's Table 1, on The Well's data, and ours, on {'the flows of this run' if well_path else 'the analogues'}. MAPE is the mean "
    "absolute error as a percentage of the truth, ρ the correlation with the truth, and ε the model's forecast error. "
    "Our rows are means over the seeds, except for (i) and (ii).",
)
live = energy.values("pearson", method="probe")
shipped = probes.values("pearson", network="UNetConvNext", backbone=0)
gap = max(abs(a.value - b.value) for a, b in zip(live, shipped, strict=True))
page.say(
    "Do not compare our MAPE with the paper's: our totals vary so little that in the mixing layer a constant is only "
    f"{methods.mean('mape', case='layer', method='constant').value:.1f}% off."
)
if run.provenance(probe_backbone):
    page.say(
        f"To check the shipped results, this run fitted one model's probe again in each flow. The correlations agree to within {max(gap, 0.001):.3f}."
    )

# %% [markdown]
# The paper draws three lessons from its table. **The first is that the probe fails on the supernova.** We made our blast about as hard
# to forecast, and did so before we fitted any probe to it.

# %% tags=["hide-input"]
by_clock = methods.mean("pearson", case="blast", method="time_only").value
page.measured(
    f"On the blast, the probe's correlation is {rho['blast', claims.MAIN]:.2f}. The frame number alone gives {by_clock:.2f}, since an "
    "explosion cools as it ages. So a flow can be hard to forecast while its total energy is easy to guess."
)
run.record(
    claims.F5,
    probes,
    tuned,
    note=f"{cases['blast'].title}.{caveat} Our forecast error is like the paper's, but that need not be what defeats its probe."
    + run.provenance(probe_backbone, fine_tune),
    gate=claims.gate(gates, claims.F5),
)

# %% [markdown]
# **The second is that a better forecaster is easier to probe.** But some flows may be easy for any network, so our control is each
# model before its pretraining.


# %%
def probe_untrained(case, network, backbone):
    """The probe's ρ and the forecast error, at a backbone's initialisation."""
    row = probe_backbone(case, replace(network, kind="untrained"), backbone)
    return {"pearson": row["pearson"], "error": row["error"]}


untrained = run.shipped(probe_untrained, network=MODELS, **each_seed)

# %% tags=["hide-input"]
page.show(
    figures.error_against_score(probes, untrained, cases),
    "Each mark is one model, with its 95% interval. If the lesson holds, the marks fall from left to right. The two horizontal scales differ.",
    alt="The probe's correlation against the forecast error, for pretrained and for untrained models on three flows.",
)
page.measured(
    "A perfect fall would give a rank correlation of −1. The pretrained models give "
    f"${claims.rank_correlation(probes).value:z.2f}$, and the untrained ones ${claims.rank_correlation(untrained).value:z.2f}$. "
    "Whatever the two share comes from the flows and the architectures, and not from learning."
)
seen = "We chose this test after seeing the shipped models on the book's own runs."
run.record(
    claims.F6,
    probes,
    cases,
    note=f"{seen} It held again on fresh simulations (seed 11).{caveat}"
    + run.provenance(probe_backbone),
    controls={"untrained models": (untrained, cases)},
    gate=claims.gate(gates, claims.F6),
)

# %% [markdown]
# **The third is that on a good forecaster, neither fine-tuning nor a nonlinear probe does better.** Three seeds were too few to tell, so in the
# mixing layer we fine-tune the other architectures too.

# %%
OTHERS = {name: each for name, each in MODELS.items() if each != MAIN}
others = Results([])
if not cases["layer"].path:
    in_layer = each_flow | {"case": {"layer": cases["layer"]}, "backbone": seeds}
    others = run.shipped(fine_tune, network=OTHERS, method="full", **in_layer)

# %% tags=["hide-input"]
full = tuned.where(case="layer", method="full").assign(network=claims.MAIN) + others
frozen = probes.where(case="layer").groups("network", "backbone")
ahead = sum(
    row["pearson"].value
    > frozen[row["network"], row["backbone"]].one("pearson").value
    for row in full
)
page.measured(
    f"In the mixing layer, a full fine-tune scores higher than the probe for {ahead} of the {len(full)} models. "
    "As the blind model showed, that says little about what they knew before."
)
run.record(
    claims.F7,
    methods + others.assign(architecture=lambda row: row["network"]),
    first=methods,
    note=f"{seen} No fresh models or simulations have confirmed it.{caveat}"
    + run.provenance(probe_backbone, fine_tune),
    gate=claims.gate(gates, claims.F7),
)

# %% [markdown]
# ## Does the probe know where the energy is?
#
# The paper argues that sharing the weights forces the probe to read each cell's own energy. But equation (1) is fitted only to
# totals, and any map with the right sum does as well. To test this, we apply the probe cell by cell, beside a second probe that is
# fitted to the energy of single cells. We use the FNO, whose layer keeps every cell.


# %%
def fit_to_cells(case, network):
    """A probe fitted to the energy density, in a sample of single cells."""
    cells = fluids.activations(case, network)["cells"]
    weights = cells["volume"] / cells["volume"].mean()
    return phyip.fit_probe(
        cells["features"], 1.5 * cells["P"], "auto", weights=weights, standardise=True
    )


# %%
def energy_maps(case, network):
    """Along one familiar run: the true energy, the forecast, and both probes' maps."""
    model = network.model(case)
    of_totals, of_cells = fit_to_totals(case, network), fit_to_cells(case, network)
    for time, truth, forecast, h in fluids.slices(case, model):
        yield {
            "time": time,
            "truth": 1.5 * truth,
            "forecast": 1.5 * forecast,
            "totals": of_totals.predict(h) / case.volume,
            "cells": of_cells.predict(h),
        }


maps = run.grid(energy_maps, network={"FNO": MODELS["FNO"]}, **each_flow)

# %% tags=["hide-input"]
page.live(
    fluids.energy_film(maps, cases),
    "The internal energy in each cell. All four pictures use the truth's colour scale, and a value beyond it takes the colour of its end.",
    alt="For each flow, a map of the true energy beside the model's forecast and the maps of two probes.",
)
agreement = tables.map_correlations(maps)
page.measured(
    f"In the mixing layer, the map from the probe fitted to totals has a correlation of ${agreement.one('totals', case='layer'):z.2f}$ with "
    f"the true map. The probe fitted to cells gives ${agreement.one('cells', case='layer'):z.2f}$. In convection the two give "
    f"${agreement.one('totals', case='convection'):z.2f}$ and ${agreement.one('cells', case='convection'):z.2f}$, and on the blast "
    f"${agreement.one('totals', case='blast'):z.2f}$ and ${agreement.one('cells', case='blast'):z.2f}$. "
    "A right total does not need a right map."
)

# %% [markdown]
# ## From the probe to a formula
#
# > **Paper 1 reports** that a search for a formula turns the probe into $E \approx 1.48\,P$ in the mixing layer. In convection it
# > finds $E \approx 1.45\,P + 0.42\,\rho v_r^2$, and reads the second term as kinetic energy.
#
# Our search is given the density $\rho$, the pressure $P$, the speed $v$ and the upward speed $v_r$, and may add only terms with
# the same units. The paper does not say whether these are local values or means. We use means over the whole volume, which suit
# a probe fitted to totals. Our first attempt, also shown, went patch by patch, with the probe fitted to cells.


# %% tags=["hide-input"]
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
    if source.endswith("of_total"):
        h = found["valid"]
        probe = phyip.fit_probe(h, state["energy"], "auto", standardise=True)
        return state, probe.predict(h)
    if level == "box":
        probe = fit_to_totals(case, network)
        return state, probe.predict(found["valid"]) / case.volume
    return state, fit_to_cells(case, network).predict(state["features"])


# %% [markdown]
# Each formula is then tried on the test runs. We measure how far it lies from $\tfrac32 P$, and look for a kinetic term.


# %% tags=["hide-input"]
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
# The searches that a claim rests on are repeated with other seeds. In convection we also probe for the *total* energy, which here means heat plus
# motion, and is what The Well stores. We added that after the first results.


# %%
def searches(case):
    """The searches to make in one flow."""
    repeats = {"truth": 1, "probe": 9, "random_weights": 4}
    if "energy" in case.reader("valid").channels:
        repeats |= {"probe_of_total": 9, "random_of_total": 4}
    judged = profile != "smoke" and case.flow != "blast"
    for source, count in repeats.items():
        for draw in range(count if judged else 1):
            yield {"source": source, "level": "box", "draw": draw}
    yield {"source": "probe", "level": "patch", "draw": 0}


engines, formulas = available_engines(), Results([])
for flow, case in cases.items() if engines else ():
    this_flow = each_flow | {"case": {flow: case}}
    formulas += run.shipped(search, searches(case), engine=engines[0], **this_flow)

# %% tags=["hide-input"]
if engines:
    page.say(tables.formula_table(formulas, cases))
    page.say(
        f"Each entry is the formula from the first search of its kind, made with the program `{engines[0]}`.{caveat}"
    )
    page.measured(tables.kinetic_terms(formulas))
else:
    page.say(
        "**No search was run.** Install a formula engine with `pip install pysr`."
    )
page.show(
    figures.curves(methods, formulas, cases),
    "The energy along one test run, as in the bottom of the paper's Fig. 2. The formula has an advantage: it is given each "
    "frame's true pressure.",
    alt="Three plots of internal energy against time, each with the truth, the probe and its formula.",
)

# %% [markdown]
# Finding $1.5\,P$ is less impressive than it looks. The units allow little but a multiple of $P$, and any prediction with the right mean
# makes that multiple about 1.5. A kinetic term would be an error of the probe, whose target has none. Had the paper's target been
# heat plus motion, that could explain its second term, but we cannot tell whether it was.

# %% tags=["hide-input"]
for claim, flow in [(claims.F2, "layer"), (claims.F4, "convection")]:
    if formulas:
        run.record(
            claim,
            formulas,
            note=f"{cases[flow].title}.{caveat} The searches use means over the box, and each seed's model in turn."
            + run.provenance(search),
            gate=claims.gate(gates, claim),
            controls=claims.control_formulas(formulas),
        )
    else:
        run.record(claim, note="No formula engine is installed.")

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
probed, raw = rho["layer", claims.MAIN], rho["layer", "raw_input"]
from_nothing = blind_tuned.one("pearson", case="layer").value
matched = sum(score > probed - 0.05 for score in (raw, from_nothing))
page.answer(
    f"**{['Here it may', 'Not by itself', 'No'][matched]}:** in our first flow, the mixing layer, a probe on the pretrained model has a "
    f"correlation of {probed:.2f} with the true energy, and a probe with no network at all has {raw:.2f}. The blind model, which starts out "
    f"knowing nothing, reaches {from_nothing:.2f} once it is fine-tuned."
)

# %% [markdown]
# The blind model bears out the paper's warning: a score after fine-tuning describes the fine-tuned model. A probe needs the same care.
# The paper does try the raw input, which scores poorly there, but not with the probe's shared weights. Try that, and random
# weights, before you credit the network.
#
# None of this shows that the networks *lack* the physics. A U-Net's skip connections can carry the pressure past the neck, unseen by the probe.
# And these are small models on small flows, which refute nothing about The Well's. [Which gas?](15_which_gas.ipynb) shows a test that can
# find a law in a fluid model.
#
# ## Exercises
#
# **1.** The internal energy is linear in an input, and the kinetic energy $\tfrac12\rho v^2$ is not. Does the pretrained model
# beat its controls on that harder target?
#
# <details><summary>Solution</summary>
#
# Watch persistence too: a total that changes slowly is easy to copy.
#
# ```python
# harder = run.grid(compare, target="kinetic", **each_flow)
# for (flow, method), rows in harder.groups("case", "method").items():
#     print(flow, method, format(rows.mean("pearson"), ".2f"))
# ```
#
# </details>
#
# **2.** How much of the probe's score does pretraining add? Follow one model as it learns.
#
# <details><summary>Solution</summary>
#
# `fluids.stages` gives the mixing layer's model at several stages of training.
#
# ```python
# for steps, network in fluids.stages(cases["layer"]).items():
#     print(steps, format(probe_total(cases["layer"], network)["pearson"], ".2f"))
# ```
#
# </details>
#
# **3.** Would the controls do as well on the paper's own data?
#
# <details><summary>Solution</summary>
#
# We do not know, as we have not run on it. The parameter to change is `well_path`, and
# [the fluid guide](../book/guide/fluids.md) shows how.
#
# </details>
