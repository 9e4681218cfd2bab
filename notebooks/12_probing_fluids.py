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

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

import phyip
from phyip import Estimate, style
from phyip.fluids import cases, evidence, formulas, study
from phyip.fluids.figures import probes as figures
from phyip.fluids.labels import pieces
from phyip.fluids.models import ARCHITECTURES
from phyip.fluids.quantities import TARGETS
from phyip.fluids.results import RANDOM
from phyip.fluids.subjects import Subject
from phyip.fluids.tuning import tuned
from phyip.fluids.well.geometry import coarse_volumes
from phyip.probing.scores import estimate, over_runs
from phyip.runs import chapter
from phyip.runs.display import page
from phyip.runs.grid.workers import gather
from phyip.symbolic import available_engines

run = chapter.start(
    "12_probing_fluids", profile=profile, seed=seed, device=device, retrain=retrain
)
chosen = cases.choose(
    run.settings, well_path, max_cells=max_cells, checkpoints=checkpoints
)
useless = [Subject(kind="untrained"), Subject(kind="blind")]
flows = study.prepare(chosen, [*RANDOM, *useless, None])
seen = [results.case.title for results in flows.values() if len(results.groups) == 1]
caveat = f" No run of {' or '.join(seen)} has unseen parameters." * bool(seen)
evidence.fine_tune(chosen.values())
readings = {name: evidence.readings(results) for name, results in flows.items()}
scores = {
    name: {method: flows[name].scores(values) for method, values in found.items()}
    | {"random_weights": evidence.random_weights(flows[name])}
    for name, found in readings.items()
}

# %% tags=["remove-input"]
page.show(
    figures.scatter(
        list(flows.values()), [found["UNetConvNext"] for found in readings.values()]
    ),
    "What a linear probe reads from the frozen UNetConvNext, with a dot for each test frame (the top of the paper's "
    "Fig. 2). On the line, it is exact.",
    alt="Three scatter plots of decoded against true internal energy, each with a diagonal line.",
)

# %% [markdown]
# ## One probe in every cell
#
# The probe has the same weights in every cell of a hidden layer, and its readings are summed over the volume. A sum of
# linear maps is a linear map of the sum:
#
# $$\hat E = \sum_i (W h_i + b)\,\Delta V_i = V\,(W \bar h + b),$$
#
# where $\bar h$ is the layer's mean over the volume $V$. So we average first, and then fit the next frame's total. A
# U-Net is probed at its neck, where one cell covers a *patch* of the flow, and a Fourier operator at its last block.

# %%
layer = flows["layer"]
model, reader = Subject().model(layer.case), layer.case.reader("valid")


def mean_features(piece):
    frames = piece.windows()[0][:, :, reader.require(model.channels)]
    h = phyip.capture(model, frames, "network.neck")["network.neck"].cpu().numpy()
    volumes = coarse_volumes(reader.volumes, h.shape[2:])
    return (h * volumes).sum((2, 3)) / volumes.sum()


h = np.concatenate([mean_features(piece) for piece in pieces(layer.case, "valid")])
probe = phyip.fit_probe(h, layer.fitting["energy"], "auto", standardise=True)

same = layer.total_probe(Subject())  # what the rest of this chapter uses
print(h.shape, np.allclose(probe.predict(h), same.predict(h), rtol=1e-3))

# %% [markdown]
# ## Table 1, with controls
#
# ```{admonition} The paper reports
# :class: paper
# From UNetConvNext, the probe reads the energy with ρ 0.83 and MAPE 36.9% in the mixing layer, and with 0.91 and 18.2% in
# the convective envelope. Raw inputs give ρ 0.32 and 0.25. In the supernova this probe passes ρ 0.21 on no
# architecture, yet full fine-tuning reaches 0.71.
# ```
#
# Each table gives the four probes, then the paper's five baselines, then our controls. Here a plain ρ is pooled over runs,
# so it also rewards telling one run from another. *Within a run* it rewards only following that run in time. The paper
# fixes the ridge strength at 1, which means something different in every system of units, so we cross-validate it.
#
# | Row | Is |
# |---|---|
# | (i) | A regression on the last frame, with its own weight for every cell and field |
# | (ii) | A probe of its own for each frame number. Each has only one row for each run, so it is starved of data here |
# | (iii) | A small network in place of the linear map. It reads $\bar h$, so it cannot be nonlinear within a patch |
# | (iv), (v) | A new head trained with the neck, or with the whole model, for 200 steps at the paper's learning rate |
# | Fitted to cells | The probe fitted to each patch's own energy, and then summed |
# | Raw input, in each cell | The probe itself, on the four input frames. It shares its weights, so it is the fair raw control |
# | Random weights | The probe on four random networks: two initialised afresh, and two with their weights shuffled |
# | Frame number alone | The mean energy of that frame in the probe's runs |
#
# The baselines and controls use UNetConvNext. A ⚠ would mark a backbone that forecasts no better than persistence.

# %% tags=["remove-input"]
names = {name: f"Probe on {name}" for name in ARCHITECTURES} | {
    "flattened": "(i) Raw input, flattened",
    "time_dependent_probe": "(ii) Time-dependent probe",
    "mlp_probe": "(iii) MLP probe",
    "last_layer": "(iv) Last-layer fine-tune",
    "full": "(v) Full fine-tune",
    "cells": "Probe, fitted to cells",
    "raw_input": "Raw input, in each cell",
    "random_weights": "Random weights",
    "time_only": "Frame number alone",
    "persistence": "Persistence",
    "constant": "Constant",
}
for flow, results in flows.items():
    errors = {name: estimate(results.error(Subject(name))) for name in ARCHITECTURES}
    errors["persistence"] = estimate(results.error(None))
    weak = [
        a for a in ARCHITECTURES if errors[a].value >= errors["persistence"].value
    ]
    page.say(f"**{results.case.title}**")
    page.table(
        pd.DataFrame(
            {
                "Method": label + " ⚠" * (method in weak),
                "MAPE (%)": scores[flow][method]["mape"],
                "ρ": scores[flow][method]["pearson"],
                "ρ within a run": scores[flow][method]["pearson_within"],
                "ε": errors.get(method, ""),
            }
            for method, label in names.items()
        ),
        f"Total internal energy on {results.test['run'][results.rows()].nunique()} test runs"
        + (
            ", none of which has unseen parameters."
            if len(results.groups) == 1
            else " with unseen parameters."
        ),
        formats={
            "MAPE (%)": ".2f",
            "ρ": "z.2f",
            "ρ within a run": "z.2f",
            "ε": ".3f",
        },
    )


def for_each_flow(number, spec):
    a, b, c = (format(number(flow), spec) for flow in flows)
    return f"{a}, {b} and {c}"


def mape(method):
    return for_each_flow(lambda flow: scores[flow][method]["mape"].value, ".2f")


page.measured(
    f"In the order of the tables, the probe on UNetConvNext has a MAPE of {mape('UNetConvNext')}%. The same probe on "
    f"random weights has {mape('random_weights')}%, and on the raw input {mape('raw_input')}%. Persistence has "
    f"{mape('persistence')}%, and a constant {mape('constant')}%. Our run of the flattened baseline has "
    f"{mape('flattened')}%."
)


# %% tags=["remove-input"]
def about(*names):
    titles = " and ".join(flows[name].case.title for name in names)
    return f"{titles}.{caveat}"


for claim, flow in {"F1": "layer", "F3": "convection"}.items():
    found = scores[flow]
    run.record(
        claim,
        {
            "probe ρ": found["UNetConvNext"]["pearson"],
            "probe MAPE": found["UNetConvNext"]["mape"],
            "probe ρ within a run": found["UNetConvNext"]["pearson_within"],
            "random-weights ρ": found["random_weights"]["pearson"],
            "raw-input ρ": found["raw_input"]["pearson"],
            "constant's MAPE": found["constant"]["mape"],
        },
        note=f"{about(flow)} The rule asks only that the energy be readable, which the controls test too.",
    )

# %% [markdown]
# ### Between the values seen, and beyond them
#
# The tables above pool two kinds of unseen run. A reading that is only a fit to the values seen should hold up between
# them, and suffer beyond them.

# %% tags=["remove-input"]
rows = []
for flow, results in flows.items():
    for name in (*ARCHITECTURES, "random_weights"):
        row = {"Flow": results.case.title * (name == "UNetConvNext")}
        row["Probe on"] = style.LABELS.get(name, name)
        for group in cases.GROUPS:
            row[group.capitalize()] = (
                ""
                if group not in results.groups
                else evidence.random_weights(results, group=group)["mape"]
                if name == "random_weights"
                else results.scores(readings[flow][name], group=group)["mape"]
            )
        rows.append(row)
page.table(pd.DataFrame(rows), "MAPE (%) for each group of test runs.", formats=".2f")

# %% [markdown]
# ## Does the probe know where the energy is?
#
# The paper says that sharing the weights forces the probe to read each cell's own energy. A fit to totals need not: any
# map that sums to the right total does as well. To see, we also fit a probe directly to the energy of single cells.

# %% tags=["remove-input"]
page.show(
    figures.maps(list(flows.values())),
    "The energy density in one test frame, and what four probes read there. Each row has one colour scale. "
    "UNetConvNext's neck has one value for each patch.",
    alt="For each flow, a map of the true energy density beside the maps that four probes decode.",
)
page.table(
    pd.DataFrame(
        {"Flow": results.case.title}
        | {
            f"{name}, {fit}": rho
            for name in ("UNetConvNext", "FNO")
            for fit, rho in zip(
                ("totals", "cells"),
                results.local_correlations(Subject(name)),
                strict=True,
            )
        }
        for results in flows.values()
    ),
    "The correlation of the decoded with the true energy over single patches of the probe's own runs, for a probe "
    "fitted to totals and one fitted to cells. Only a value near 1 makes a map worth reading.",
    formats="z.2f",
)
local = np.array(
    [
        r.local_correlations(Subject(name))
        for r in flows.values()
        for name in ("UNetConvNext", "FNO")
    ]
)
page.measured(
    f"Fitted to totals, the maps follow the true energy with ρ from {local[:, 0].min():z.2f} to {local[:, 0].max():z.2f}. "
    f"Fitted to cells, the same layers give {local[:, 1].min():z.2f} to {local[:, 1].max():z.2f}."
)

# %% [markdown]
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
# local law. The true labels and random weights go the same way, and so does the envelope's stored field `energy`.

# %% tags=["remove-input"]
engines, searches = available_engines(), {}


def repeats(flow, source, level):
    """Only the searches that a claim rests on are repeated."""
    judged = profile != "smoke" and flow != "blast" and level == "box"
    return range({"probe": 8, "random_weights": 4}.get(source, 1) if judged else 1)


def described(results, search):
    if not search["found"]:
        return "None beats a constant"
    return (
        f"${search['latex']}$ ({results.scores(search['total'])['mape'].value:.1f}%)"
    )


if engines:
    keys = [
        (flow, source, level)
        for flow, case in chosen.items()
        for source in formulas.sources(case)
        for level in formulas.LEVELS
    ]
    calls = [(chosen[k[0]], *k[1:], engines[0], n) for k in keys for n in repeats(*k)]
    found = iter(gather(formulas.search, calls))
    searches = {key: [next(found) for _ in repeats(*key)] for key in keys}
    for flow, results in flows.items():
        lines = [[results.case.title, *formulas.LEVELS.values()], ["---"] * 3]
        for source in formulas.sources(results.case):
            each = [searches[flow, source, level][0] for level in formulas.LEVELS]
            lines.append(
                [formulas.SOURCES[source], *(described(results, s) for s in each)]
            )
        page.say("\n".join(f"| {' | '.join(line)} |" for line in lines))
    page.say(
        f"Formulas for the energy density, found by {engines[0]}. In brackets is the MAPE of each one's total on the "
        "OOD runs. A constant can beat every formula when a reading follows the pressure only loosely, since the "
        "units forbid $a + bP$." + caveat
    )
else:
    page.say(
        "**No formula engine is installed, so no search was run.** Install one with `pip install pysr`."
    )

# %% tags=["remove-input"]
page.show(
    figures.curves(
        list(flows.values()),
        [
            {
                "probe": readings[flow]["UNetConvNext"],
                "random_weights": results.probe(RANDOM[0]),
            }
            | (
                {"formula": searches[flow, "probe", "box"][0]["total"]}
                if searches
                else {}
            )
            for flow, results in flows.items()
        ],
    ),
    "The energy along single test runs (the bottom of the paper's Fig. 2). The formula is given the true pressure of "
    "the frame that it describes, while the probes see only the frames before it.",
    alt="Six plots of internal energy against time, each with the truth, a probe, random weights and a formula.",
)
sources = {"": "probe", "random-weights ": "random_weights"}
note = (
    f"Means over the box, searched by {engines[0]} with several seeds, on one backbone. We added this search after seeing those on single patches, as the closer reading of the paper."
    if engines
    else "No formula engine is installed."
)
run.record(
    "F2",
    {
        f"{word}formula's relative gap to 1.5 P": evidence.formula_gap(
            layer, searches["layer", source, "box"]
        )
        for word, source in sources.items()
        if searches
    },
    note=f"{about('layer')} {note} The units allow little but a multiple of P, and any reading with the right mean "
    "makes that multiple about 1.5.",
)
run.record(
    "F4",
    {
        f"share of {word}formulas with a kinetic term": Estimate.share(
            sum(each["kinetic"] for each in searches["convection", source, "box"]),
            len(searches["convection", source, "box"]),
        )
        for word, source in sources.items()
        if searches
    },
    note=f"{about('convection')} {note} The labels have no kinetic term, so one would be an error of the probe.",
)

# %% [markdown]
# A probe is fitted to labels of $\tfrac32 P$, so a formula near $1.5\,P$ returns the labels' definition. The stored
# `energy` field is the *total*, $\tfrac32 P + \tfrac12\rho v^2$, in The Well as here. The paper states that its target
# is the internal energy. Had the stored field served as that label, it would explain the second term, but we cannot
# tell whether it did. (In our analogue that
# field also holds the motion that was averaged away, so its coefficient comes out above $\tfrac12$.)
#
# ## Targets that are not linear in an input
#
# A harder test asks for the energy's change in one frame, for the kinetic energy $\tfrac12\rho v^2$, and for the entropy
# $\tfrac32\rho\ln(P/\rho^{5/3})$. Each is summed over the next frame. Persistence is given the true total of the last
# frame, or for the change, the last change.

# %% tags=["remove-input"]
contests = {
    results.case.title: {
        target: evidence.contest(results, target) for target in TARGETS
    }
    for results in flows.values()
}
page.show(
    figures.contests(contests),
    "The RMS error on the OOD runs, relative to a constant's. Further left is better. The probe reads UNetConvNext, "
    "and random weights are the mean of four draws." + caveat,
    alt="Dots with intervals for the probe and three controls, for four targets on each of three flows.",
)
harder = [found[t] for found in contests.values() for t in TARGETS if t != "energy"]
rivals = ("constant", "random_weights", "raw_input", "persistence")
ratios = [{c: evidence.error_ratio(found, c) for c in rivals} for found in harder]
wins = {c: sum(each[c].high < 1 for each in ratios) for c in rivals}
losses = {c: sum(each[c].low > 1 for each in ratios) for c in rivals}
outright = sum(all(ratio.high < 1 for ratio in each.values()) for each in ratios)
page.table(
    pd.DataFrame(
        {
            "Against": style.LABELS[c],
            "The probe wins": wins[c],
            "Unclear": len(harder) - wins[c] - losses[c],
            "The probe loses": losses[c],
        }
        for c in rivals
    ),
    "The three harder targets on the three flows. A win or a loss needs the whole interval of the ratio of RMS errors "
    "on one side of 1.",
)
counts = {
    f"wins of {len(harder)} against {style.LABELS[c].lower()}": wins[c]
    for c in rivals
}
counts[f"wins of {len(harder)} against all four"] = outright
run.record(
    "X8",
    {name: Estimate.exact(count) for name, count in counts.items()},
    note=caveat.strip(),
)

# %% [markdown]
# ## Is a better forecaster easier to read?
#
# ```{admonition} The paper reports
# :class: paper
# Across the four architectures, a low forecast error goes with a probe that works.
# ```

# %% tags=["remove-input"]
subjects = {name: Subject(name) for name in ARCHITECTURES}
page.show(
    figures.across_architectures(
        {
            results.case.title: {
                name: (estimate(results.error(s)), scores[flow][name]["pearson"])
                for name, s in subjects.items()
            }
            for flow, results in flows.items()
        }
    ),
    "The probe's correlation with the internal energy against each architecture's forecast error, with 95% intervals. "
    "If the claim holds, the dots fall from left to right.",
    alt="The probe's correlation against forecast error for four architectures, on each of three flows.",
)
ranks = [
    evidence.rank_correlation(
        [results.error(s) for s in subjects.values()],
        [scores[flow][name] for name in subjects],
    )
    for flow, results in flows.items()
]
run.record(
    "F6",
    {"rank correlation of ε and probe ρ": estimate(over_runs(ranks).clip(-1, 1))}
    | {
        f"in the {r.case.title.lower()}": estimate(rank)
        for r, rank in zip(flows.values(), ranks, strict=True)
    },
    note="The mean of the three flows. Four models can fall in order by chance, so its interval adds the spread "
    "between the flows. We added that spread after seeing the result, which passed the rule without it."
    + caveat,
)

# %% [markdown]
# Architectures differ in much besides their error, such as the width of the probed layer and its distance from the
# input. There is also a trap in the paper's own ranking. Until November 2025, The Well's FNO and TFNO threw away the
# output of the very blocks that are probed, so models trained before then may have learned nothing there. We use the
# corrected code, and do not know which the paper used. A cleaner test follows one network as it learns.

# %% tags=["remove-input"]
if layer.case.checkpoints:
    page.say("**Published checkpoints have no snapshots, so this test was not run.**")
else:
    stages = evidence.stages(layer.case)
    errors = {step: estimate(layer.error(s)) for step, s in stages.items()}
    along = {
        t: [layer.scores(layer.probe(s, t), t) for s in stages.values()]
        for t in TARGETS
    }
    page.show(
        figures.along_training(
            errors,
            {t: [each["pearson"] for each in found] for t, found in along.items()},
        ),
        f"{layer.case.title}: UNetConvNext along its pretraining. The axis is reversed, so the forecast "
        "improves to the right.",
        alt="The probe's correlation against the forecast error at five stages of training, for four targets.",
    )
    first, *_, last = errors.values()
    changes = {t: found[-1].minus(found[0], "pearson") for t, found in along.items()}
    page.measured(
        f"Pretraining takes ε from {first.value:.2f} to {last.value:.2f}. It changes the probe's ρ by "
        f"{changes['energy']:+.2f} for the internal energy, {changes['increment']:+.2f} for its change, "
        f"{changes['kinetic']:+.2f} for the kinetic energy and {changes['entropy']:+.2f} for the entropy."
    )

# %% [markdown]
# ## Can fine-tuning flatter a useless model?
#
# This is the paper's warning, and its evidence is the supernova, where the backbones happened to be poor. We can make a
# poor backbone on purpose. The **untrained** one has random weights. The **blind** one also has its first layer set to
# zero, so it provably holds nothing about the flow.

# %% tags=["remove-input"]
rows, flattery = [], {}
for flow, results in flows.items():
    for kind, label in evidence.STARTS.items():
        subject = Subject(kind=kind)
        frozen = results.scores(results.probe(subject))
        after = results.scores(tuned(results.case, subject, "full"))
        flattery[flow, kind] = frozen["pearson"].value, after["pearson"].value
        rows.append(
            {
                "Flow": results.case.title * (kind == "trained"),
                "Backbone": label,
                "Probe ρ": frozen["pearson"],
                "Fine-tuned ρ": after["pearson"],
                "Probe MAPE": frozen["mape"].value,
                "Fine-tuned MAPE": after["mape"].value,
            }
        )
page.table(
    pd.DataFrame(rows),
    "UNetConvNext, read by a frozen probe and by full fine-tuning, on the OOD runs."
    + caveat,
    formats="z.2f",
)


def rho(kind, tuned):
    return for_each_flow(lambda flow: flattery[flow, kind][tuned], "z.2f")


page.measured(
    f"The blind backbone gives the probe ρ {rho('blind', False)}, and after fine-tuning it gives {rho('blind', True)}. "
    f"The untrained one gives {rho('untrained', False)} to the frozen probe, which can therefore flatter a model too."
)
run.record(
    "F5",
    {
        "best probe ρ": estimate(
            evidence.best(scores["blast"][a] for a in ARCHITECTURES)
        ),
        "fine-tuned ρ": scores["blast"]["full"]["pearson"],
        "ε of the fine-tuned backbone": estimate(flows["blast"].error(Subject())),
    },
    note=f"{about('blast')} The claim is about poor backbones, with ε of 0.3 or more. With a lower ε, this verdict says little either way, and the blind backbone is the better test.",
)
leads = [
    evidence.best(scores[flow][method] for method in evidence.INVASIVE)
    - scores[flow]["UNetConvNext"].samples["pearson"]
    for flow in ("layer", "convection")
]
run.record(
    "F7",
    {"best invasive ρ − probe ρ": estimate(np.max(leads, axis=0))},
    note=f"{about('layer', 'convection')} The larger of their two leads, over the MLP probe and both fine-tunes. The fine-tunes are short, and longer ones might lead by more.",
)

# %% [markdown]
# ## What these results can and cannot show


# %% tags=["remove-input"]
internal = [found["energy"] for found in contests.values()]
over_random = sum(
    evidence.error_ratio(each, "random_weights").high < 1 for each in internal
)
under_raw = sum(evidence.error_ratio(each, "raw_input").low > 1 for each in internal)
data = "flows" if well_path else "small simulated flows"
page.say(
    f"**Fluids.** As in paper 1, we probe for the internal energy. On three {data}, its best architecture gives ρ "
    f"{for_each_flow(lambda flow: scores[flow]['UNetConvNext']['pearson'].value, '.2f')}. The probe clearly beats random "
    f"weights in {over_random} of the 3, but the raw input clearly beats it in {under_raw}. A backbone that provably "
    f"holds nothing reaches ρ {rho('blind', True)} once it is fine-tuned, which is the paper's warning about such scores.",
    cover=True,
)

# %% [markdown]
# - A score after fine-tuning describes the fine-tuned model. The blind backbone shows how much of it the labels alone
#   can supply.
# - A probe that succeeds means little until it has also been tried on random weights and on the raw input.
# - A probe that fails shows only that the quantity is not linear in that layer. A good forecaster can carry the pressure
#   around its neck, through its skips and the residual connection.
# - A MAPE needs a constant's MAPE beside it. A total that varies by a few percent is easy to get nearly right.
# - These are small models on small analogues, with one seed each and short fine-tunes. They refute nothing about The
#   Well's models on The Well's data. They do show which controls such a claim needs.
#
# ## Exercises
#
# **1.** Let `phyip.audit` judge the mixing layer's probe, with its own controls.
#
# ````{admonition} Solution
# :class: dropdown
# Volumes tell the audit to sum over cells, and ids tell it which windows belong to one run.
#
# ```python
# def batches(split):
#     found = []
#     for piece in pieces(layer.case, split):
#         energy = 1.5 * piece.fields[:, 1]
#         ids = np.full(len(energy) - 4, f"{split} {piece.run}")
#         found.append(
#             phyip.Batch(
#                 piece.windows()[0],
#                 energy[4:],
#                 previous=energy[3:-1],
#                 ids=ids,
#                 volumes=reader.volumes,
#             )
#         )
#     return found
#
#
# train, test = batches("valid"), batches("test")
# print(phyip.audit(model, train, test, "network.neck", feature_axis=1, draws=4))
# ```
# ````
#
# **2.** Seal the box and switch off all heating and cooling. What must a probe for the *total* energy learn?
#
# ```{admonition} Solution
# :class: dropdown
# Nothing about dynamics. The total is conserved, so persistence is exact, and the best reading is the last frame's sum.
# The closer a quantity is to conserved, the less its next value says about a forecaster. Ask for its change instead.
# ```
#
# To run this chapter on real data: `phyip run 12 -p well_path DIR -p max_cells 64`. The
# {doc}`fluid guide <../book/guide/fluids>` has the details.
