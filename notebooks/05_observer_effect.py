# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The observer effect
#
# {cite:t}`vafa2025foundation` fine-tuned an orbit model to predict forces, got nonsense, and concluded that it had not
# learned gravity. {cite:t}`interno2026observer` answer that the fine-tuning destroyed what it was looking for: the frozen
# model gives up the force to a linear probe. This chapter repeats their experiment (§4 and Apps. D, F and G). With the
# shipped models the probe does beat the fine-tune, though by much less than they report.
# [A later chapter](07_what_the_collapse_means.ipynb) asks what the result means.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout
long_step = True  # False takes the backbones whose coarse bins hide the force

# %%
from dataclasses import replace
from functools import partial

import numpy as np

import phyip
from phyip import orbits
from phyip.orbits import claims, figures, readings
from phyip.runs import Results, chapter, page

run = chapter.start(
    "05_observer_effect", profile=profile, seed=seed, device=device, retrain=retrain
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)
settings = run.settings
data = orbits.Data.draw(settings)

# %% [markdown]
# ## Reading the paper
#
# Every method is scored on `data.ood`, which holds 50 out-of-distribution (OOD) sets of orbits. Each moves one thing
# wholly outside the shipped models' pretraining range: the star's mass, the constant $G$, the orbit's size or its
# eccentricity. The paper does not list its sets, so these are {doc}`our own <../book/notation>`.
#
# It leaves three more things open, and we call a choice of all three a *reading*. The verdicts use the one closest to its text.

# %%
reading = readings.CLOSEST
counted = reading.counted(data.ood, settings)
gate = orbits.gate(settings, data.ood[counted])  # see chapter 1
gate_on_all = orbits.gate(settings, data.ood)

# %% tags=["hide-input"]
error = orbits.ORBIT_GATE.conditions[1].quantity
page.say(
    f"- **The target is the force over its peak** along each orbit. {readings.WHY['target']}\n"
    f"- **An orbit counts if the model can see its force,** which must move the planet by over 3 bins a step. {readings.WHY['test']} "
    f"So we keep {counted.mean():.0%} of the orbits. There the forecasts imply the force with an error of "
    f"{gate[error].value:.0f}%, against {gate_on_all[error].value:.0f}% on all.\n"
    f"- **ρ is taken within an orbit.** {readings.WHY['pooling']}"
)

# %% [markdown]
# **We changed the reading after the first results.** We began with the force itself, on all 50 sets, and knew the scores
# of both readings when we chose. So the orbits on this page are newly drawn, each card gives the first reading too, and
# {ref}`one figure <every-reading>` shows them all.
#
# (paper1-fig6)=
# (paper1-fig14)=
# (paper1-eq8)=
# ## The protocol

# %% tags=["hide-input"]
page.show(
    figures.distributions(data.train, data.narrow),
    "The two kinds of labels (the paper's Figs. 6 and 14). The fine-tuning orbits have a single star mass.",
    alt="Histograms of star mass, eccentricity and force, and a scatter plot of the force's components. The fine-tuning "
    "data is a single spike in mass, and its forces lie near a circle of radius 1.",
)

# %% [markdown]
# The probe is plain ridge with $\alpha = 1$ on 450 broad orbits, or about 10,000 labels. The paper picked its block by
# the OOD score. We let validation orbits pick, so that the test stays a test.


# %%
def ridge(features, target, data=data):
    """Fit a linear probe on the training orbits, and predict the OOD sets."""
    fitted = phyip.fit_probe(features["train"], target(data.train), alpha=1.0)
    return fitted.predict(features["ood"])


def best_block(model, target, data=data):
    """The chosen block's activations on the training, validation and OOD orbits."""
    extract = orbits.remembering(partial(orbits.blocks, model))
    layer = orbits.choose_probe(
        extract, data.train, data.validation, target=target
    ).layer
    splits = ("train", "validation", "ood")
    return {split: extract(getattr(data, split))[layer] for split in splits}


# %% [markdown]
# Fine-tuning gives the model a new head and updates every weight $\theta$ on a small, narrow set of labels (Eq. 8),
#
# $$\theta' = \arg\min_\theta \sum_{(x,\,s)} \lVert m_\theta(x) - s \rVert^2 .$$
#
# We follow Vafa et al.: eight orbits around one kind of star, and ten labels on each. The learning rate is the paper's.
# `adapt` always works on a copy.

# %%
STEPS = settings.pick(smoke=10, laptop=300, paper=10_000)
ten_each = orbits.few_labels(data.narrow, seed)


def fine_tune(
    model, target, method="full", sample=data.narrow, labels=ten_each, steps=STEPS
):
    """A tuned copy of the model, with a new head on its final layer norm."""
    return phyip.adapt(
        model,
        orbits.batches(sample, 8, labels, target=target),
        method,
        layer="ln_f",
        last=[f"blocks.{len(model.blocks) - 1}", "ln_f"],  # what `last_layer` trains
        steps=steps,
        learning_rate=1e-3,
        seed=seed,
        store=True,  # the same fine-tunes are used below, and in later chapters
    )


# %% [markdown]
# The paper has four more methods. The raw input is the latest position alone, which can only give a spring. The
# time-dependent probe has its own weights for each step, and the MLP probe has 254 hidden units. Last-layer fine-tuning
# is not defined, so we train the new head together with the last block.


# %%
def raw_input(target):
    splits = {"train": data.train, "ood": data.ood}
    latest = {name: orbits.positions(x)["positions"] for name, x in splits.items()}
    return ridge(latest, target)


def time_dependent(features, target, data=data):
    labels, steps = target(data.train), []
    for t in range(labels.shape[1]):
        fitted = phyip.fit_probe(features["train"][:, t], labels[:, t], alpha=1.0)
        steps.append(fitted.predict(features["ood"][:, t]))
    return np.stack(steps, axis=1)


def mlp(features, target):
    fitted = orbits.fit_mlp_probe(features, data, settings, target)
    return fitted.predict(features["ood"])


# %% [markdown]
# The experiment runs all six on one network. Beside the tokenised backbones, which are the paper's kind, it takes three
# untrained ones as the control, and those with continuous inputs.


# %%
def network(kind, backbone):
    encoding = "continuous" if kind == "continuous" else "tokens"
    model = orbits.pretrained(encoding, backbone, settings)
    if kind == "untrained":
        model = orbits.untrained(model.architecture, backbone).to(settings.device)
    return model


def probe_force(kind, backbone, target):
    """Each probe's prediction on the OOD sets."""
    model = network(kind, backbone)
    features = best_block(model, target)
    found = {"probe": ridge(features, target), "raw_input": raw_input(target)}
    found["time_dependent_probe"] = time_dependent(features, target)
    found["mlp_probe"] = mlp(features, target)
    return [{"method": method, "prediction": each} for method, each in found.items()]


def tune_force(kind, backbone, target):
    for method in ("last_layer", "full"):
        tuned = fine_tune(network(kind, backbone), target, method)
        yield {"method": method, "prediction": orbits.predict(tuned, data.ood)}


# %%
seeds = partial(orbits.seeds, settings)
tokenised = [{"kind": "tokens", "backbone": each} for each in seeds("tokens")]
untrained = [each | {"kind": "untrained"} for each in tokenised[:3]]
continuous = [
    {"kind": "continuous", "backbone": each} for each in seeds("continuous")
]
wanted = {reading.target: readings.TARGETS[reading.target]}

predictions = Results([])
for experiment in (probe_force, tune_force):
    predictions += run.grid(experiment, tokenised, target=readings.TARGETS)
    predictions += run.grid(experiment, untrained + continuous, target=wanted)


def scored(predictions, reading=reading):
    """The predictions of a reading's target, each with its `rho` and `mape`."""
    rows = predictions.where(target=reading.target)
    score = partial(reading.score, ood=data.ood, settings=settings)
    return Results([row | score(row["prediction"]) for row in rows])


results = scored(predictions).groups("kind")
first = scored(predictions.where(kind="tokens"), readings.FIRST)

# %% [markdown]
# (paper1-table2)=
# ## Six methods

# %% tags=["hide-input"]
tokens = results["tokens"]
rho = {method: tokens.mean("rho", method=method) for method in claims.TABLE_2}
page.table(
    figures.table_2(tokens),
    "The paper's Table 2 beside ours, on tokenised backbones. The paper does not define its ±, and ours is half of a "
    "95% interval. MAPE is in percent, and above 100 is worse than always answering 0.",
)
page.show(
    figures.by_set(tokens, data.ood, reading.labels, counted),
    "Three methods on every orbit of each OOD set (the lower half of the paper's Fig. 3). Each mark is the mean over "
    "backbones, with its 95% interval.",
    alt="Correlation and percentage error on each of fifty test sets, for the frozen probe, full fine-tuning and the "
    "raw input, grouped by the parameter that was moved.",
)

# %% [markdown]
# The paper expects the time-dependent probe to win by turning its weights as the planet turns (§2.1). That needs the time
# step to say where the planet is, and our orbits begin anywhere. So we judge that claim on new orbits, each begun at
# its closest approach on the $x$ axis. That probe has 22 times the weights, and a first try with 450 training orbits left
# the claim unsettled, so both probes get ten times as many. The control knows only the time step.


# %%
def in_phase(sample):
    starts = orbits.Elements(orbits.G * sample.mass, sample.size, sample.eccentricity)
    return orbits.BROAD.follow(starts, step=orbits.time_step(settings))


other = orbits.Data.draw(replace(settings, seed=seed + 1000))
more = orbits.draw(orbits.BROAD, 10 * len(data.train), "train", seed, 3)
phased = orbits.Data(*map(in_phase, vars(replace(other, train=more)).values()))


# %%
def probe_in_phase(kind, backbone):
    target = reading.labels
    features = best_block(network(kind, backbone), target, phased)
    found = {"probe": ridge(features, target, phased)}
    found["time_dependent_probe"] = time_dependent(features, target, phased)
    found["time_only"] = np.stack([target(phased.train).mean(0)] * len(phased.ood))
    for method, prediction in found.items():
        yield {"method": method, **reading.score(prediction, phased.ood, settings)}


timed = run.grid(probe_in_phase, tokenised + untrained).groups("kind")
phased_gate = orbits.gate(settings, phased.ood[reading.counted(phased.ood, settings)])


# %% tags=["hide-input"]
def judge(claim, results, first, **options):
    """Record a claim on the tokenised backbones, with any untrained ones as its control."""
    controls = (
        {"an untrained model": results["untrained"]} if "untrained" in results else {}
    )
    run.record(claim, results["tokens"], first=first, controls=controls, **options)


note = "On an eccentric orbit the force falls far below its peak, and a small error there is a large percentage."
judge(claims.O1, results, first, gate=gate, note=note)
note = f"For comparison, the probe's own MAPE is {tokens.mean('mape', method='probe').value:.0f}."
run.record(claims.O2, tokens, first=first, note=note)
at_time = partial(timed["tokens"].mean, "rho")
note = (
    f"Every orbit begins at the same phase. The fixed probe has ρ = {at_time(method='probe').value:.2f}, and the time "
    f"step alone gives {at_time(method='time_only').value:.2f}. The paper's gain in ρ is 0.05."
)
judge(claims.O3, timed, first, gate=phased_gate, note=note)
judge(claims.O4, results, first, gate=gate)
note = "The probe has 10,000 labels, and each fine-tune 80."
judge(claims.O5, results, first, gate=gate, note=note)
shape = network("tokens", 0).architecture
small = f"On {shape.blocks} blocks of width {shape.width}, where the paper has 12 of width 768."
short = f"{small} The fine-tune takes {STEPS:,} steps, and the paper's 10,000."
judge(claims.O6, results, first, gate=gate, note=short)

# %% [markdown]
# (every-reading)=
# ## How much rests on the reading
#
# Two more things differ between the probe and the fine-tune, or between us and the paper: the labels, and the length of
# the fine-tune. So we give each method the other's labels, and fine-tune for a fifth and five times as long. With only 80
# labels, the probe reads the middle block.


# %%
def swap_labels(kind, backbone, target):
    """The probes on the fine-tune's labels, and the fine-tune on the probes'."""
    model = network(kind, backbone)
    sources = {
        "probe": partial(orbits.middle_block, model),
        "raw_input": orbits.positions,
    }
    for method, extract in sources.items():
        probe = orbits.choose_probe(
            extract, data.narrow, data.narrow, labels=ten_each, target=target
        )
        yield {"method": method, "prediction": probe(extract(data.ood))}
    tuned = fine_tune(model, target, sample=data.train, labels=None)
    yield {"method": "full", "prediction": orbits.predict(tuned, data.ood)}


def tune_for(kind, backbone, target, steps):
    tuned = fine_tune(network(kind, backbone), target, steps=steps)
    return {"method": "full", "prediction": orbits.predict(tuned, data.ood)}


# %%
lengths = [STEPS // 5, 5 * STEPS]
timing = scored(run.grid(tune_for, tokenised[:3], target=wanted, steps=lengths))
swapped = scored(run.grid(swap_labels, tokenised, target=wanted))
three = predictions.where(kind="tokens", method=["probe", "full", "raw_input"])
by_reading = {each: scored(three, each) for each in readings.READINGS}

# %% tags=["hide-input"]
probes = ["probe", "raw_input"]
few = swapped.where(method=probes) + tokens.where(method="full")
many = tokens.where(method=probes) + swapped.where(method="full")
cases = {}
for each, rows in by_reading.items():
    label = f"{each.test}, ρ {each.pooling}" + " (our first)" * (
        each == readings.FIRST
    )
    cases.setdefault(f"Target: the {each.target}", {})[label] = rows
changed = cases["The first row, with one thing changed"] = {
    "80 narrow labels for all": few,
    "10,000 broad labels for all": many,
    "continuous inputs": results["continuous"],
}
for steps, rows in timing.groups("steps").items():
    changed[f"{steps:,} steps (three fine-tunes)"] = rows + tokens.where(
        method=probes
    )
page.show(
    figures.by_reading(cases),
    "The headline under every reading, as means over backbones with 95% intervals. The bold row is the closest to the "
    "paper's text.",
    alt="Rows of three dots, for the frozen probe, the full fine-tune and the raw input, beside three "
    "vertical lines at the paper's values.",
)

# %% tags=["hide-input"]
span = {
    method: f"from {min(found):.2f} to {max(found):.2f}"
    for method in three.levels("method")
    for found in [
        [rows.mean("rho", method=method).value for rows in by_reading.values()]
    ]
}
lead = partial(Results.difference, method=("probe", "full"))
ahead = sum(lead(rows, "rho").low > 0 for rows in by_reading.values())
page.measured(
    f"Over the {len(by_reading)} readings the probe's ρ runs {span['probe']}, the fine-tune's {span['full']} and the raw "
    f"input's {span['raw_input']}. The probe is clearly ahead of the fine-tune in {ahead}. Its lead is "
    f"{lead(tokens, 'rho'):+.2f} on the closest reading, where the paper has +0.86. It is {lead(few, 'rho'):+.2f} when both have "
    f"the 80 narrow labels, {lead(many, 'rho'):+.2f} when both have the broad ones, and "
    f"{lead(results['continuous'], 'rho'):+.2f} with continuous inputs."
)

# %% [markdown]
# (paper1-fig4)=
# ## Block by block
#
# ```{admonition} The paper reports
# :class: paper
# Early blocks need the MLP, and the representation becomes linear with depth. The linear probe peaks at block 9 of 12.
# ```


# %%
def read_each_block(kind, backbone, reading):
    model = network(kind, backbone)
    for layer, features in orbits.block_features(model, data).items():
        for method, readout in {"probe": ridge, "mlp_probe": mlp}.items():
            scores = reading.score(
                readout(features, reading.labels), data.ood, settings
            )
            yield {"layer": layer, "method": method, **scores}


def on_both_readings(experiment, models=tokenised):
    """The rows of each kind of model on the present reading, and those of the first."""
    present = run.grid(experiment, models, reading=reading)
    return present.groups("kind"), run.grid(
        experiment, tokenised, reading=readings.FIRST
    )


depth, first_depth = on_both_readings(read_each_block)

# %% tags=["hide-input"]
columns = {"": depth["tokens"]}
page.show(
    figures.score_panels(columns, "layer", lambda name: name[7:], along="block"),
    "The linear and the MLP probe at each block's output (the paper's Fig. 4).",
    alt="Correlation and percentage error against block number, for a linear and an MLP probe.",
)
note = "The late block is the best of the deep half on the OOD sets, as in the paper, which favours the claim."
judge(claims.O7, depth, first_depth, gate=gate, note=f"{small} {note}")

# %% [markdown]
# (paper1-fig5)=
# (paper1-fig13)=
# (paper1-eq9)=
# ## What fine-tuning changes
#
# The paper measures the damage in three ways. The relative *weight change* of a block is
# $\lVert\theta' - \theta\rVert / \lVert\theta\rVert$. *Centred kernel alignment* compares a block's centred activations
# before, $X$, and after, $Y$. It is 1 if they differ only by a rotation and a scale:
#
# $$\mathrm{CKA} = \frac{\lVert Y^\top X\rVert^2}{\lVert X^\top X\rVert\,\lVert Y^\top Y\rVert}.$$
#
# This formula counts each orbit's likeness to itself, which inflates it. `phyip.compare` leaves that out.
#
# The *erasure score* (Eq. 9) takes the fifth of a block's MLP output neurons whose weights moved most. For each physical
# quantity it finds the best $|\rho|$ of any one of them, and reports the change in it, $\Delta\rho$.
#
# ```{admonition} The paper reports
# :class: paper
# Weights change by less than 0.02 in blocks 0 to 4 and by more than 0.10 in blocks 5 to 10. CKA stays near 1 early and
# falls below 0.2 in deep blocks. Speed and radius lose about 0.15 in $\rho$, while mass is untouched.
# ```

# %%
QUANTITIES = {
    "speed": lambda each: np.linalg.norm(each.velocity, axis=-1),
    "radius": lambda each: np.linalg.norm(each.position, axis=-1),
    "mass": lambda each: each.mass,
}


def measure_damage(kind, backbone, reading):
    """A row for each block: its drift, its matrices' change, and each erasure score."""
    model = network(kind, backbone)
    tuned = fine_tune(model, reading.labels).backbone
    states = orbits.state_batches(data.ood[::2], QUANTITIES)
    drift = phyip.compare(
        model, tuned, states, "blocks.*", neurons="blocks.*.mlp.c_proj"
    )
    erased = drift.erasure.pivot(index="layer", columns="quantity", values="change")
    changed = drift.matrices.set_index("parameter")["weight_change"]
    for row in drift.layers.to_dict("records"):
        for matrix in ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj"):
            row[matrix] = changed[f"{row['layer']}.{matrix}.weight"]
        yield row | erased.loc[f"{row['layer']}.mlp.c_proj"].to_dict()


damage, first_damage = on_both_readings(measure_damage, tokenised + untrained)

# %% tags=["hide-input"]
page.show(
    figures.drift({"": damage["tokens"]}),
    "The effect of the full fine-tune, on the OOD sets (the paper's Figs. 13 and 5). Each value is "
    "the mean over backbones. Orange in the erasure panels means that a quantity became harder to see in single neurons.",
    alt="Lines of weight change and of CKA by block, and a heat map of the erasure score for "
    "speed, radius and mass.",
)
for claim in (claims.O8, claims.O9, claims.O10):
    judge(claim, damage, first_damage, gate=gate, note=short)

# %% [markdown]
# (paper1-fig3)=
# ## The picture
#
# PaCMAP {cite:p}`wang2021pacmap` flattens a block's activations to two dimensions. The paper colours such a map of block 9's input
# by the true force, and reports that its $\rho$ falls from 0.94 to −0.03 after fine-tuning. We map the block at the same
# share of the depth. To put a number on a map, we predict each point's log force from its ten nearest neighbours on other orbits.

# %%
mapped = data.test[:100]
log_force = np.log10(np.linalg.norm(orbits.force(mapped), axis=-1))


def draw_maps(kind, backbone, reading):
    model = network(kind, backbone)
    layer = f"blocks.{len(model.blocks) * 3 // 4 - 1}"
    if reading == readings.FIRST:  # we began with the probed block
        extract = partial(orbits.blocks, model)
        layer = orbits.choose_probe(extract, data.train, data.validation).layer
    tuned = fine_tune(model, reading.labels).backbone
    for steps, each in {0: model, STEPS: tuned}.items():
        points = orbits.pacmap_points(orbits.blocks(each, mapped)[layer], settings)
        guess = orbits.read_from_neighbours(points, log_force)
        rho = phyip.score(guess, log_force, vector=False)["pearson"]
        yield {"steps": steps, "points": points, "rho": rho}


maps, first_maps = on_both_readings(draw_maps)

# %% tags=["hide-input"]
page.show(
    figures.maps(maps["tokens"].where(backbone=0), log_force),
    "One backbone on new broad orbits, before and after the full fine-tune (the upper half of the paper's "
    "Fig. 3). Each map is fitted separately, so only its pattern of colour can be compared.",
    alt="Two scatter plots of activations in two dimensions, coloured by the size of the force.",
)
judge(claims.O11, maps, first_maps, gate=gate, note=short)

# %% [markdown]
# ## What held

# %% tags=["hide-input"]
page.say(
    "**Orbits.** In paper 1 a probe reads the force on a planet with ρ = 0.91, and fine-tuning collapses to 0.05. On the reading "
    f"closest to its text, our probe gets {rho['probe'].value:.2f} and our fine-tune {rho['full'].value:.2f}. A linear map "
    f"of raw position, which has the wrong law, gets {rho['raw_input'].value:.2f}.\n\n"
    "We chose that reading after the first results, and then drew new orbits. "
    f"On our first reading the probe gets {first.mean('rho', method='probe').value:.2f}, and the fine-tune "
    f"{first.mean('rho', method='full').value:.2f}.",
)

# %% [markdown]
# Two cautions go with the cards. Our models are far smaller than the paper's, and an Adam step moves a wide layer's output
# more than a narrow one's, so its damage may be larger. And a change is not a loss: CKA, single neurons and maps can all
# move while the force stays readable. [The chapter after next](07_what_the_collapse_means.ipynb) goes on from there.
#
# ## Exercises
#
# **1.** Write CKA from its formula. Then build two sets of activations that hold exactly the same information, and have a
# CKA near 0.
#
# ````{admonition} Solution
# :class: dropdown
# Take two independent features. Let $X$ scale the first by 1000, and $Y$ the second. Each is an invertible linear map of
# the other, so an unpenalised probe reads the same from both. CKA follows the directions of largest variance, and those
# are unrelated.
#
# ```python
# h = np.random.default_rng(0).normal(size=(5000, 2))
# X, Y, norm = (h - h.mean(0)) * [1000, 1], (h - h.mean(0)) * [1, 1000], np.linalg.norm
# print(norm(Y.T @ X) ** 2 / (norm(X.T @ X) * norm(Y.T @ Y)))
# ```
# ````
#
# **2.** Fine-tune ten times more gently. What happens to the last block's CKA, and to the fine-tuned model's score?
#
# ````{admonition} Solution
# :class: dropdown
# Set `learning_rate=1e-4` in `fine_tune`, and run the notebook again from the top. Only the experiments that fine-tune are
# computed again, and the cards say that this is no longer the published run. CKA should stay closer to 1. The score need
# not improve, because 80 narrow labels still have to train a new head.
# ````
#
# **3.** Does fine-tuning also fall behind the probe when the target is the planet's speed?
#
# ````{admonition} Solution
# :class: dropdown
# Both experiments take any target. On one backbone, and all the OOD orbits:
#
# ```python
# def speed(sample):
#     return np.linalg.norm(orbits.at_next_step(sample.velocity), axis=-1)
#
# for row in [*probe_force("tokens", 0, speed), *tune_force("tokens", 0, speed)]:
#     print(row["method"], orbits.score(row["prediction"], data.ood, speed)["pearson_within"])
# ```
# ````
#
# To run this chapter on other orbits and labels: `phyip run 05 -p seed 1`.
