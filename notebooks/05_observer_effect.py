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
# model gives up the force to a linear probe. This chapter repeats their experiment (§4 and Apps. D, F and G) by their
# protocol. [A later one](07_what_the_collapse_means.ipynb) asks what the result means.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout
long_step = True  # False takes the backbones whose coarse bins hide the force

# %%
import numpy as np

import phyip
from phyip import orbits
from phyip.orbits import claims, figures
from phyip.runs import chapter, page, plots

run = chapter.start(
    "05_observer_effect", profile=profile, seed=seed, device=device, retrain=retrain
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)
settings = run.settings
data = orbits.Data.draw(settings)
gate = orbits.gate(settings)  # see chapter 1. A verdict needs every backbone to pass

# %% tags=["remove-input"]
page.show(
    figures.distributions(data.train, data.narrow),
    "The two kinds of labels (the paper's Figs. 6 and 14). The fine-tuning orbits have a single star mass.",
    alt="Three pairs of histograms, of star mass, eccentricity and force. The fine-tuning data is a single spike in "
    "mass and covers less of the other two.",
)

# %% [markdown]
# ## The protocol
#
# Both methods are scored on `data.ood`, which holds 50 out-of-distribution (OOD) sets of orbits. Each moves one thing
# wholly outside the shipped models' pretraining range: the star's mass, the constant $G$, the orbit's size or its
# eccentricity. The paper does not list its sets, so these are {doc}`our own <../book/notation>`.
#
# The probe is plain ridge with $\alpha = 1$ on 450 broad orbits, or about 10,000 labels. The paper gives its
# probe 10,000 items, which may be whole trajectories. The paper picked its block by the OOD score.
# [`phyip.audit`](04_audit_your_model.ipynb) fits this probe, and lets a fifth of the training orbits pick the block, so
# that the test stays a test. There are two targets. The second is Vafa et al.'s own, which we come back to below.

# %%
TARGETS = {
    "force": orbits.force,
    "force over its peak": lambda each: orbits.force(orbits.over_peak(each)),
}

# %% [markdown]
# The audit fits its controls by the same recipe, and its predictions give the frozen probe's scores in the tables below.


# %%
def audit_frozen(encoding, backbone):
    """For each target, the probe's predictions and scores, and the audit's verdict."""
    model = orbits.pretrained(encoding, backbone, settings)
    splits = [orbits.batches(x, 150, target=TARGETS) for x in (data.train, data.ood)]
    recipe = {"alpha": 1.0, "standardise": False, "seed": seed}
    for name, report in phyip.audit(model, *splits, "blocks.*", **recipe).items():
        prediction = report.predictions["test"][:, orbits.WARM_UP :]
        row = {
            "target": name,
            "layer": report.layer,
            "verdict": report.verdict["test"],
        }
        for control in ("raw_input", "random_weights"):
            row[control] = report.estimate(method=control).value
        scores = orbits.score(prediction, data.ood, TARGETS[name])
        yield {**row, "prediction": prediction, **scores}


backbones = orbits.each_backbone(settings)
frozen = run.grid(audit_frozen, backbones).assign(method="probe")

# %% tags=["remove-input"]
page.table(
    figures.audit_table(frozen),
    "R² on the OOD sets, and the audit's verdicts counted over backbones. Its raw input has up to eight positions. "
    "A verdict of learned needs a clear lead over every control, each read together with the raw input, and a gain that is "
    "specific to the force. Where either is in doubt, it is inconclusive.",
    formats="z.2f",
)

# %% [markdown]
# Read a `learned` here with care. It is a lead in squared error, which a few close passes dominate, and no other law was
# offered as a rival. [A later chapter](07_what_the_collapse_means.ipynb) audits the same models by the relative error,
# and asks which law they hold.
#
# Fine-tuning gives the model a new head and updates every weight $\theta$ on a small, narrow set of labels,
#
# $$\theta' = \arg\min_\theta \sum_{(x,\,s)} \lVert m_\theta(x) - s \rVert^2 .$$
#
# We follow Vafa et al.: eight orbits around one kind of star, and ten labels on each. The learning rate is the paper's.
# `adapt` always works on a copy.


# %%
def fine_tune(model, target, method="full"):
    """A tuned copy of the model, with a new head on its final layer norm."""
    ten_each = orbits.few_labels(data.narrow, seed)
    return phyip.adapt(
        model,
        orbits.batches(data.narrow, 8, ten_each, target=target),
        method,
        layer="ln_f",
        last=[f"blocks.{len(model.blocks) - 1}", "ln_f"],  # what `last_layer` trains
        steps=settings.pick(smoke=10, laptop=300, paper=10_000),
        learning_rate=1e-3,
        seed=seed,
        store=True,  # the same fine-tunes are used below, and in later chapters
    )


def full(model, target):
    return orbits.predict(fine_tune(model, target), data.ood)


# %% [markdown]
# The paper's control is the same ridge on the latest position alone, which can only be a spring. The experiment scores one
# method on one backbone, and `run.grid` takes it over all of them and both targets.


# %%
def ridge(features, target):
    """Fit a linear probe on the training orbits, and predict the OOD sets."""
    fitted = phyip.fit_probe(features["train"], target(data.train), alpha=1.0)
    return fitted.predict(features["ood"])


def raw_input(model, target):
    position = {
        "train": orbits.positions(data.train)["positions"],
        "ood": orbits.positions(data.ood)["positions"],
    }
    return ridge(position, target)


def read_force(encoding, backbone, method, target):
    prediction = method(orbits.pretrained(encoding, backbone, settings), target)
    return {"prediction": prediction, **orbits.score(prediction, data.ood, target)}


METHODS = {"raw_input": raw_input, "full": full}
main = frozen + run.grid(read_force, backbones, method=METHODS, target=TARGETS)

# %% tags=["remove-input"]
page.show(
    figures.by_set(main.where(encoding="tokens", target="force"), data.ood),
    "Predicting the force on 50 out-of-distribution sets of orbits, with tokenised models. Each mark is "
    "the mean over backbones, with its 95% interval.",
    alt="Correlation and percentage error on each of fifty test sets, for the frozen probe, full fine-tuning and the "
    "raw input, grouped by the parameter that was moved.",
)

# %% [markdown]
# The gate was passed inside the range of pretraining. Some OOD sets have so weak a force that its footprint is a bin or two
# again, so we also split the orbits by that. We chose this split after seeing the figure, and no verdict uses it.

# %%
width = orbits.pretrained("tokens", 0, settings).architecture.bin_width
pull = np.median(np.linalg.norm(data.ood.acceleration, axis=-1), axis=1)
visible = pull * orbits.time_step(settings) ** 2 / width > 3


def rho_on(part, method):
    found = main.values(
        "prediction", encoding="tokens", target="force", method=method
    )
    scores = [orbits.score(each[part], data.ood[part]) for each in found]
    return phyip.Estimate.across([each["pearson_within"] for each in scores])


# %% tags=["remove-input"]
split = " ".join(
    f"On the {part.mean():.0%} of OOD orbits with a footprint {side} 3 bins, the probe has ρ = "
    f"{rho_on(part, 'probe'):.2f}, the fine-tune {rho_on(part, 'full'):.2f} and the raw input {rho_on(part, 'raw_input'):.2f}."
    for side, part in {"above": visible, "below": ~visible}.items()
    if part.sum() > 1
)
page.measured(split)

# %% [markdown]
# ## Six methods
#
# Beside those three, the paper has a probe with its own weights for each time step, an MLP probe with 254 hidden units,
# and last-layer fine-tuning. It does not say how the last differs from a probe. We train the new head together with the
# last block. We also add a control for the time-dependent probe, which knows only the time step.


# %%
def time_dependent(features, target):
    labels, steps = target(data.train), []
    for t in range(labels.shape[1]):
        fitted = phyip.fit_probe(features["train"][:, t], labels[:, t], alpha=1.0)
        steps.append(fitted.predict(features["ood"][:, t]))
    return np.stack(steps, axis=1)


def time_only(features, target):
    return np.stack([target(data.train).mean(axis=0)] * len(data.ood))


def mlp(features, target):
    fitted = orbits.fit_mlp_probe(features, data, settings, target)
    return fitted.predict(features["ood"])


def last_layer(model, target):
    return orbits.predict(fine_tune(model, target, "last_layer"), data.ood)


# %% [markdown]
# The two other probes read the block that the audit chose.


# %%
def read_block(encoding, backbone, probed):
    model = orbits.pretrained(encoding, backbone, settings)
    features = orbits.block_features(model, data)[probed]
    readouts = {
        "time_dependent_probe": time_dependent,
        "time_only": time_only,
        "mlp_probe": mlp,
    }
    for method, readout in readouts.items():
        scores = orbits.score(readout(features, orbits.force), data.ood)
        yield {"method": method, "target": "force", **scores}


chosen = [
    {"encoding": row["encoding"], "backbone": row["backbone"], "probed": row["layer"]}
    for row in frozen.where(target="force")
]
OTHERS = {"last_layer": last_layer}
others = run.grid(
    read_force, backbones, method=OTHERS, target={"force": orbits.force}
)
others += run.grid(read_block, chosen)

# %% [markdown]
# A result is selected by name, and `difference` pairs two methods backbone by backbone and orbit by orbit.

# %%
results = main + others

tokens = results.where(encoding="tokens", target="force")
rho = {m: tokens.mean("pearson_within", method=m) for m in ("probe", *METHODS)}
drop = tokens.difference("pearson_within", method=("full", "probe"))

# %% tags=["remove-input"]
FORMATS = {"ρ": "z.2f", "MAPE": ".0f", "pooled ρ": "z.2f"}
PUBLISHED = {
    "probe": "0.91, 24.5",
    "raw_input": "0.45, 65.2",
    "time_dependent_probe": "0.96, 12.1",
    "mlp_probe": "0.88, 22.5",
    "last_layer": "0.65, 45.3",
    "full": "0.05, 81.5",
}
CAPTIONS = {
    "tokens": "The paper's Table 2 beside ours with tokens, over all 50 sets. ρ is the mean over orbits. MAPE is in percent, and "
    "above 100 is worse than always answering 0.",
    "continuous": "The same on models with continuous inputs.",
}
for encoding, caption in CAPTIONS.items():
    rows = results.where(target="force", encoding=encoding)
    table = figures.method_table(rows)
    published = [PUBLISHED.get(method, "") for method in rows.levels("method")]
    table.insert(1, "The paper's ρ, MAPE", published)
    page.table(table, caption, formats=FORMATS)
page.measured(
    f"With tokens, full fine-tuning changes ρ by {drop:+.2f} against the frozen probe, where the paper has −0.86. "
    f"The probe itself reaches ρ = {rho['probe']:.2f}. The raw position reaches ρ = {rho['raw_input']:.2f}."
)

# %% [markdown]
# ### How much rests on our definitions
#
# The paper defines neither its target's scale nor how it pools $\rho$, and both matter. Our OOD forces span three
# orders of magnitude, and a fit by squared error leaves errors on the weak ones that exceed the forces themselves.
# Vafa et al. divide each trajectory's force by its peak, which removes most of that spread.

# %% tags=["remove-input"]
not_force = main.where(target=[name for name in TARGETS if name != "force"])
table = figures.method_table(not_force, target="Target", encoding="Models")
page.table(
    table.sort_values(["Target", "Models"], ascending=[True, False]),
    "The three main methods on the same OOD sets, with another target than the force itself.",
    formats=FORMATS,
)

# %% [markdown]
# The verdicts keep the definitions that we fixed in advance, and are given on the tokenised models, which are the
# paper's kind. Where another definition could change the picture, the card shows it too.

# %% tags=["remove-input"]
CHOICES = "The rule uses the force itself, and ρ within an orbit."
gap = tokens.difference("pearson_within", method=("last_layer", "full")).value
verdicts = plots.counted(tokens.values("verdict", method="probe"))
audited = f"The audit's verdicts on the frozen probe, by backbone: {verdicts}."
notes = {
    "O1": f"{CHOICES} {audited} {split}",
    "O2": f"{CHOICES} For comparison, the probe's own MAPE is {tokens.mean('mape', method='probe').value:.0f}.",
    "O5": f"The probe has 10,000 labels. The last-layer fine-tune has 80, and its ρ differs from the full fine-tune's by {gap:+.2f}, "
    f"where the paper has +0.60. {audited}",
    "O6": f"{CHOICES} {audited}",
}
judged = results.where(encoding="tokens")
for claim in (claims.O1, claims.O2, claims.O3, claims.O4, claims.O5, claims.O6):
    run.record(claim, judged, note=notes.get(claim.id, audited), gate=gate)

# %% [markdown]
# ## Block by block
#
# ```{admonition} The paper reports
# :class: paper
# Early blocks need the MLP, and the representation becomes linear with depth. The linear probe peaks at block 9 of 12.
# ```
#
# The audit keeps the predictions of its chosen block only, so here we fit the same ridge on each.


# %%
def read_each_block(encoding, backbone):
    model = orbits.pretrained(encoding, backbone, settings)
    for layer, features in orbits.block_features(model, data).items():
        for method, readout in {"probe": ridge, "mlp_probe": mlp}.items():
            scores = orbits.score(readout(features, orbits.force), data.ood)
            yield {"layer": layer, "method": method, **scores}


depth = run.grid(read_each_block, backbones)

# %% tags=["remove-input"]
page.show(
    figures.score_panels(
        depth, "layer", lambda name: name.split(".")[1], along="block"
    ),
    "The linear and the MLP probe on the OOD sets, at each block's output (the paper's Fig. 4).",
    alt="Correlation and percentage error against block number, for a linear and an MLP probe and both encodings.",
)
run.record(
    claims.O7,
    depth.where(encoding="tokens"),
    note=f"The late block is the best of the deep half on the OOD sets, as in the paper, which favours the claim. {audited}",
    gate=gate,
)

# %% [markdown]
# ## What fine-tuning changes
#
# The paper measures the damage in three ways. The relative *weight change* of a block is
# $\lVert\theta' - \theta\rVert / \lVert\theta\rVert$. *Centred kernel alignment* compares a block's centred activations
# before, $X$, and after, $Y$. It is 1 if they differ only by a rotation and a scale:
#
# $$\mathrm{CKA} = \frac{\lVert Y^\top X\rVert^2}{\lVert X^\top X\rVert\,\lVert Y^\top Y\rVert}.$$
#
# This formula counts each sample's likeness to itself, which inflates it when samples are few. `phyip.compare` uses the
# unbiased estimator, which leaves that out.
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
mapped = data.test[:100]


def measure_damage(encoding, backbone, probed):
    model = orbits.pretrained(encoding, backbone, settings)
    tuned = fine_tune(model, orbits.force).backbone
    states = orbits.state_batches(data.ood[::2], QUANTITIES)
    drift = phyip.compare(
        model, tuned, states, "blocks.*", neurons="blocks.*.mlp.c_proj"
    )
    for table in (drift.layers, drift.matrices, drift.erasure):
        yield from table.to_dict("records")
    for when, each in {"before": model, "after": tuned}.items():
        activations = orbits.blocks(each, mapped)[probed]  # they are mapped below
        yield {"when": when, "layer": probed, "activations": activations}


damage = run.grid(measure_damage, chosen)

# %% tags=["remove-input"]
page.show(
    figures.drift(damage),
    "The effect of the full fine-tune, on the OOD sets (the paper's Figs. 13 and 5). Each value is "
    "the mean over backbones. Orange in the erasure panels means that a quantity became harder to see in single neurons.",
    alt="For each encoding: a heat map of weight change by matrix and block, a line of CKA by block, and a heat map "
    "of the erasure score for speed, radius and mass.",
)
judged = damage.where(encoding="tokens")
run.record(claims.O8, judged, gate=gate)
run.record(claims.O9, judged, gate=gate)
note = "The mean over the deep half of the blocks. Sparing mass says little unless speed and radius are erased."
run.record(claims.O10, judged, note=note, gate=gate)

# %% [markdown]
# ## The picture
#
# PaCMAP {cite:p}`wang2021pacmap` flattens the probed block's activations to two dimensions. The paper colours such a map
# by the true force, and reports that its $\rho$ falls from 0.94 to −0.03 after fine-tuning. To put a number on a map, we
# predict each point's log force from its ten nearest neighbours on other orbits.

# %%
log_force = np.log10(np.linalg.norm(orbits.force(mapped), axis=-1))


def draw_map(activations, **labels):
    points = orbits.pacmap_points(activations, settings)
    prediction = orbits.read_from_neighbours(points, log_force)
    return {"points": points, **phyip.score(prediction, log_force, vector=False)}


maps = run.grid(draw_map, damage.where(when=["before", "after"]))

# %% tags=["remove-input"]
probed = {
    encoding: " or ".join(sorted(rows.levels("layer")))
    for encoding, rows in maps.groups("encoding").items()
}
page.show(
    figures.maps(maps, log_force),
    "The probed block on new broad orbits, before and after the full fine-tune (the paper's Fig. 3). The audit chose "
    f"{probed['tokens']} with tokens, and {probed['continuous']} with continuous inputs. Each map is fitted "
    "separately, so only its pattern of colour can be compared.",
    alt="Four scatter plots of activations in two dimensions, coloured by the size of the force.",
)
run.record(
    claims.O11,
    maps.where(encoding="tokens"),
    note=f"At the probed block, {probed['tokens']}. Deeper blocks may move more.",
    gate=gate,
)

# %% [markdown]
# ## What held

# %% tags=["remove-input"]
pooled = {method: tokens.mean("pearson", method=method).value for method in rho}
continuous = results.where(encoding="continuous", target="force")
exact = {m: continuous.mean("pearson_within", method=m).value for m in rho}
page.say(
    "**Orbits.** In paper 1 a probe reads the force on a planet with ρ = 0.91, and fine-tuning collapses to 0.05. Taking ρ "
    f"along each orbit, our probe gets {rho['probe'].value:.2f}, our fine-tune {rho['full'].value:.2f}, and a linear map of raw "
    f"position, which has the wrong law, {rho['raw_input'].value:.2f}. On models with continuous inputs, the probe gets "
    f"{exact['probe']:.2f} and the fine-tune {exact['full']:.2f}.\n\nThe paper does not say how it takes ρ. Pooled over orbits, the first three get "
    f"{pooled['probe']:.2f}, {pooled['full']:.2f} and {pooled['raw_input']:.2f}. Its fine-tune has a few narrow labels, which it "
    "blames for the damage, and its probe has thousands of varied ones. So method and data differ at once.",
    cover=True,
)

# %% [markdown]
# The cards above give each verdict. Four cautions go with them.
#
# - **Less to lose.** Where our probe starts below the paper's, no fine-tune can fall as far behind it.
# - **Scale.** The shipped models have 6 blocks of width 64, and fine-tune for 300 steps where Vafa et al. take 10,000. That
#   probably works against the claims of collapse and drift. The paper's model has 12 blocks of width 768. An
#   Adam step of a fixed size moves a wide layer's output more than a narrow one's, so its damage may be larger.
# - **A change is not a loss.** CKA, single neurons and maps can all move while the information stays readable.
# - **Two things differ at once.** The probe had 10,000 broad labels and the fine-tune 80 narrow ones.
#
# [What the collapse means](07_what_the_collapse_means.ipynb) takes up the last two.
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
# Set `learning_rate=1e-4` in `fine_tune`, and run the notebook again from the top. Only the fine-tunes and their maps are
# computed again, and the cards say that this is no longer the published run. CKA should stay closer to 1. The score need
# not improve, because 80 narrow labels still have to train a new head.
# ````
#
# **3.** Does fine-tuning also fall behind the probe when the target is the planet's speed?
#
# ````{admonition} Solution
# :class: dropdown
# Add this entry to `TARGETS`, and run the notebook again. The table of other targets gains its rows.
#
# ```python
# "speed": lambda each: np.linalg.norm(orbits.at_next_step(each.velocity), axis=-1),
# ```
# ````
#
# To run this chapter on other orbits and labels: `phyip run 05 -p seed 1`.
