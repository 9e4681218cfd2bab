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

# %% tags=["hide-input"]
from functools import partial

import numpy as np
import pandas as pd

import phyip
from phyip import Estimate
from phyip.adaptation import adapt, compare
from phyip.orbits import backbones, manifold, observer, readers, task
from phyip.orbits.figures import observer as figures
from phyip.orbits.figures.parts import TITLES
from phyip.orbits.notice import averaged, choose_models
from phyip.orbits.results import Study, pick
from phyip.probing.scores import average, estimate, over_runs
from phyip.runs import chapter, page
from phyip.style import LABELS

run = chapter.start(
    "05_observer_effect", profile=profile, seed=seed, device=device, retrain=retrain
)
run = choose_models(run, checkpoint)
study = Study(run.settings)
data, runs = study.data, study.each_backbone(observer.experiment)
tokens = runs["tokens"]
steps = run.settings.pick(smoke=10, laptop=300)

# %% tags=["remove-input"]
page.show(
    figures.by_set(study, tokens),
    "Reading the force on 50 out-of-distribution sets of orbits, with tokenised models. Each mark is "
    f"{averaged(run.settings, 'tokens')}, with its 95% interval.",
    alt="Correlation and percentage error on each of fifty test sets, for the frozen probe, full fine-tuning and the "
    "raw input, grouped by the parameter that was moved.",
)

# %% [markdown]
# ## The protocol
#
# Each out-of-distribution (OOD) set moves one thing wholly outside the shipped models' pretraining range: the star's
# mass, the constant $G$, the orbit's size or its eccentricity. The paper does not list its sets, so these are
# {doc}`our own <../book/notation>`.
#
# The probe is plain ridge with $\alpha = 1$ on 450 broad orbits, or about 10,000 labels. The paper gives its
# probe 10,000 items, which may be whole trajectories. The paper picked its block by the OOD score.
# We let validation orbits pick it, so that the test stays a test.

# %%
model = backbones.pretrained("tokens", 0, run.settings)
blocks = partial(readers.blocks, model)
reader = readers.choose_probe(blocks, data.train, data.validation)

# %% [markdown]
# Fine-tuning gives the model a new head and updates every weight $\theta$ on a small, narrow set of labels,
#
# $$\theta' = \arg\min_\theta \sum_{(x,\,s)} \lVert m_\theta(x) - s \rVert^2 .$$
#
# We follow Vafa et al.: eight orbits around one kind of star, and ten labels on each. The learning rate is the paper's.
# `adapt` always works on a copy.

# %%
labels = task.batches(data.narrow, 8, weights=task.few_labels(data.narrow, seed))
tuned = adapt(
    model, labels, "full", layer="ln_f", steps=steps, learning_rate=1e-3, seed=seed
)

readings = {"probe": reader(blocks(data.ood)), "tuned": readers.head(tuned, data.ood)}
for name, reading in readings.items():
    print(f"{name}: ρ = {task.rate(reading, data.ood)['pearson_within']:.2f}")

# %% tags=["remove-input"]
page.show(
    figures.distributions(data.train, data.narrow),
    "The two kinds of labels (the paper's Figs. 6 and 14). The fine-tuning orbits have a single star mass.",
    alt="Three pairs of histograms, of star mass, eccentricity and force. The fine-tuning data is a single spike in "
    "mass and covers less of the other two.",
)

# %% [markdown]
# ## Six methods
#
# Beside those two, the paper has a probe on the raw position, a probe with its own weights for each time step, an MLP
# probe with 254 hidden units, and last-layer fine-tuning. It does not say how the last differs from a probe. We train the
# new head together with the last block.

# %% tags=["remove-input"]
published = {
    "probe": "0.91, 24.5",
    "raw_input": "0.45, 65.2",
    "time_dependent_probe": "0.96, 12.1",
    "mlp_probe": "0.88, 22.5",
    "last_layer": "0.65, 45.3",
    "full": "0.05, 81.5",
    "time_only": "",
}
scores = {
    (e, m): study.scores(pick(runs[e], "forces", m)) for e in runs for m in published
}
columns = {"ρ": "pearson_within", "MAPE": "mape", "pooled ρ": "pearson"}
for encoding, title in TITLES.items():
    page.table(
        pd.DataFrame(
            {title: LABELS[m], "The paper's ρ, MAPE": figure}
            | {short: scores[encoding, m][name] for short, name in columns.items()}
            for m, figure in published.items()
        ),
        f"The paper's Table 2 beside ours, over all 50 sets. The probes read {' or '.join(sorted(set(pick(runs[encoding], 'layer'))))}. "
        "ρ is the mean over orbits. MAPE is in percent, and above 100 is worse than always answering 0. Time alone is the control of the "
        "time-dependent probe.",
        formats={"ρ": "z.2f", "MAPE": ".0f", "pooled ρ": "z.2f"},
    )

# %% tags=["remove-input"]
rho, mape = (
    {m: scores["tokens", m][name] for m in published}
    for name in ("pearson_within", "mape")
)


def versus_probe(method, name, **options):
    return study.contrast(
        pick(tokens, "forces", method),
        pick(tokens, "forces", "probe"),
        name,
        **options,
    )


drop = versus_probe("full", "pearson_within")
page.measured(
    f"With tokens, full fine-tuning changes ρ by {drop:+.2f} against the frozen probe, where the paper has −0.86. "
    f"The probe itself reaches ρ = {rho['probe']:.2f}, with a MAPE of {mape['probe']:.0f}%. The raw position, which can "
    f"only be a spring, reaches ρ = {rho['raw_input']:.2f}."
)

# %% [markdown]
# ### How much rests on our definitions
#
# The paper defines neither its target's scale nor how it pools $\rho$, and both matter. Our OOD forces span three
# orders of magnitude, and a fit by squared error leaves errors on the weak ones that exceed the forces themselves.
# Vafa et al. divide each trajectory's force by its peak, which removes most of that spread. Here are the three main
# methods on such a target.

# %% tags=["remove-input"]
peaked, truth = (
    study.each_backbone(observer.with_peak_target),
    task.over_peak(data.ood),
)
rescaled = {
    (e, m): average([task.rate(f, truth) for f in pick(peaked[e], m)])
    for e in TITLES
    for m in ("probe", "raw_input", "full")
}
page.table(
    pd.DataFrame(
        {"Method": f"{TITLES[e]}: {LABELS[m].lower()}"}
        | {short: found[name] for short, name in columns.items()}
        for (e, m), found in rescaled.items()
    ),
    "The same OOD sets, with each orbit's force divided by its peak.",
    formats={"ρ": "z.2f", "MAPE": ".0f", "pooled ρ": "z.2f"},
)
CHOICES = "The rule uses the force itself, and ρ within an orbit."


def otherwise(method, word):
    return {
        f"{word} pooled ρ": scores["tokens", method]["pearson"],
        f"{word} ρ, force over its peak": rescaled["tokens", method][
            "pearson_within"
        ],
    }


# %% [markdown]
# The verdicts keep the definitions that we fixed in advance, and are given on the tokenised models, which are the
# paper's kind. Where another definition could change the picture, the card shows it too.

# %% tags=["remove-input"]
run.record(
    "O1",
    {"probe ρ": rho["probe"], "probe MAPE": mape["probe"]}
    | otherwise("probe", "probe"),
    note=CHOICES,
)
run.record(
    "O2",
    {"raw-input ρ": rho["raw_input"], "raw-input MAPE": mape["raw_input"]}
    | otherwise("raw_input", "raw-input"),
    note=f"{CHOICES} For comparison, the probe's own MAPE is {mape['probe'].value:.0f}.",
)


def differences(method, word):
    return {
        f"{word} ρ − probe ρ": versus_probe(method, "pearson_within"),
        f"{word} MAPE − probe MAPE": versus_probe(method, "mape"),
    }


run.record("O3", differences("time_dependent_probe", "time-dependent"))
run.record(
    "O4",
    {
        "MLP ρ − probe ρ": versus_probe("mlp_probe", "pearson_within"),
        "MLP MAPE / probe MAPE": versus_probe("mlp_probe", "mape", ratio=True),
    },
)
run.record(
    "O5",
    differences("last_layer", "last-layer"),
    note=f"The fine-tune has 80 labels and the probe 10,000. Its ρ differs from the full fine-tune's by {rho['last_layer'].value - rho['full'].value:+.2f}, where the paper has +0.60.",
)
run.record(
    "O6",
    {"fine-tuned ρ − probe ρ": drop, "fine-tuned ρ": rho["full"]}
    | otherwise("full", "fine-tuned"),
    note=CHOICES,
)

# %% [markdown]
# ## Block by block
#
# ```{admonition} The paper reports
# :class: paper
# Early blocks need the MLP, and the representation becomes linear with depth. The linear probe peaks at block 9 of 12.
# ```

# %% tags=["remove-input"]
page.show(
    figures.by_block(study, runs),
    "The linear and the MLP probe on the OOD sets, at each block's output (the paper's Fig. 4).",
    alt="Correlation and percentage error against block number, for a linear and an MLP probe and both encodings.",
)
gains, narrowing = [], []
for found in tokens:
    linear, mlp = (
        [
            task.rate(force, data.ood).samples["pearson_within"]
            for force in found["by_block"][m].values()
        ]
        for m in ("probe", "mlp_probe")
    )
    # The best of the deep half is picked on the OOD sets, as in the paper. That favours the claim.
    late = max(
        range(len(linear) // 2, len(linear)), key=lambda block: linear[block][0]
    )
    gains.append(linear[late] - linear[0])
    narrowing.append((mlp[late] - linear[late]) - (mlp[0] - linear[0]))
run.record(
    "O7",
    {
        "best late-block ρ − first-block ρ": estimate(over_runs(gains)),
        "MLP's lead, late block − first block": estimate(over_runs(narrowing)),
    },
    note="The late block is the best of the deep half on the OOD sets, as in the paper, which favours the claim.",
)

# %% [markdown]
# ## What fine-tuning changes
#
# The paper measures the damage in three ways. The relative *weight change* of a block is
# $\lVert\theta' - \theta\rVert / \lVert\theta\rVert$. *Centred kernel alignment* compares a block's centred activations
# before, $X$, and after, $Y$. It is 1 if they differ only by a rotation and a scale:
#
# $$\mathrm{CKA} = \frac{\lVert Y^\top X\rVert^2}{\lVert X^\top X\rVert\,\lVert Y^\top Y\rVert}.$$

# %%
depth = len(model.blocks)
last = f"blocks.{depth - 1}"
X, Y = (
    readers.blocks(m, data.test)[last].reshape(-1, model.architecture.width)
    for m in (model, tuned.backbone)
)
X, Y, norm = X - X.mean(0), Y - Y.mean(0), np.linalg.norm
by_hand = norm(Y.T @ X) ** 2 / (norm(X.T @ X) * norm(Y.T @ Y))

drift = compare(model, tuned.backbone, task.batches(data.test, 100), last)
print(f"By hand {by_hand:.3f}, from the library {drift.layers['cka'].item():.3f}")

# %% [markdown]
# The *erasure score* (Eq. 9) takes the fifth of a block's MLP output neurons whose weights moved most. For each physical
# quantity it finds the best $|\rho|$ of any one of them, and reports the change in it, $\Delta\rho$.
#
# ```{admonition} The paper reports
# :class: paper
# Weights change by less than 0.02 in blocks 0 to 4 and by more than 0.10 in blocks 5 to 10. CKA stays near 1 early and
# falls below 0.2 in deep blocks. Speed and radius lose about 0.15 in $\rho$, while mass is untouched.
# ```

# %% tags=["remove-input"]
page.show(
    figures.drift(runs),
    "The effect of the full fine-tune, on the OOD sets (the paper's Figs. 13 and 5). Each value is "
    f"{averaged(run.settings)}. Red in the bottom row means that a quantity became harder to see in single neurons.",
    alt="For each encoding: a heat map of weight change by matrix and block, a line of CKA by block, and a heat map "
    "of the erasure score for speed, radius and mass.",
)
layers = pick(tokens, "drift", "layers")
halves = [np.array_split(table["weight_change"].to_numpy(), 2) for table in layers]
run.record(
    "O8",
    {
        "weight change, deep half / shallow half": Estimate.mean_of(
            [deep.mean() / early.mean() for early, deep in halves]
        )
    },
)
run.record(
    "O9",
    {
        f"{word}-block CKA": Estimate.mean_of([t["cka"].iloc[at] for t in layers])
        for word, at in (("first", 0), ("last", -1))
    },
)
deep_half = [f"blocks.{block}.mlp.c_proj" for block in range(depth // 2, depth)]
erased = [
    t[t["layer"].isin(deep_half)].groupby("quantity")["change"].mean()
    for t in pick(tokens, "drift", "erasure")
]
run.record(
    "O10",
    {
        f"Δρ {name}": Estimate.mean_of([each[name] for each in erased])
        for name in ("speed", "radius", "mass")
    },
    note=f"The mean over blocks {depth // 2} to {depth - 1}. Sparing mass says little unless speed and radius are erased.",
)

# %% [markdown]
# ## The picture
#
# PaCMAP {cite:p}`wang2021pacmap` flattens the probed block's activations to two dimensions. The paper colours such a map
# by the true force, and reports that its $\rho$ falls from 0.94 to −0.03 after fine-tuning. To put a number on a map, we
# predict each point's log force from its ten nearest neighbours on other orbits.

# %% tags=["remove-input"]
maps = study.each_encoding(manifold.maps)
page.show(
    figures.maps(maps),
    "The probed block on new broad orbits, before and after the full fine-tune (the paper's Fig. 3). Each map is "
    "fitted separately, so only its pattern of colour can be compared.",
    alt="Four scatter plots of activations in two dimensions, coloured by the size of the force.",
)
before, after = (
    [
        phyip.score(each["read"], maps["tokens"]["log_force"])
        for each in maps["tokens"][when]
    ]
    for when in ("before", "after")
)
change = [
    new.samples["pearson"] - old.samples["pearson"]
    for old, new in zip(before, after, strict=True)
]
run.record(
    "O11",
    {
        "map ρ before": average(before)["pearson"],
        "map ρ after − before": estimate(over_runs(change)),
    },
    note=f"At the probed block, {' or '.join(sorted(set(pick(tokens, 'layer'))))}. Deeper blocks may move more.",
)

# %% [markdown]
# ## What held

# %% tags=["remove-input"]
pooled = [
    scores["tokens", m]["pearson"].value for m in ("probe", "full", "raw_input")
]
page.say(
    "**Orbits.** In paper 1 a probe reads the force on a planet with ρ = 0.91, and fine-tuning collapses to 0.05. Taking ρ "
    f"along each orbit, our probe gets {rho['probe'].value:.2f}, our fine-tune {rho['full'].value:.2f}, and a spring, which is "
    f"the wrong law, {rho['raw_input'].value:.2f}. Pooled over orbits they get {pooled[0]:.2f}, {pooled[1]:.2f} and {pooled[2]:.2f}. "
    "The paper does not say which it uses. Its fine-tune has a few narrow labels, which it blames for the damage, and "
    "its probe has thousands of varied ones. So method and data differ at once.",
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
# **1.** Build two sets of activations that hold exactly the same information, and have a CKA near 0.
#
# ```{admonition} Solution
# :class: dropdown
# Take two independent features. Let $X$ scale the first by 1000, and $Y$ the second. Each is an invertible linear map of
# the other, so an unpenalised probe reads the same from both. CKA follows the directions of largest variance, and those
# are unrelated.
# ```
#
# **2.** Fine-tune ten times more gently. What happens to the last block's CKA, and to the fine-tuned model's score?
#
# ````{admonition} Solution
# :class: dropdown
# CKA should stay closer to 1. The score need not improve, because 80 narrow labels still have to train a new head.
#
# ```python
# gentle = adapt(model, labels, "full", layer="ln_f", learning_rate=1e-4)
# print(compare(model, gentle.backbone, task.batches(data.test, 100), last).layers)
# print(task.rate(readers.head(gentle, data.ood), data.ood))
# ```
# ````
#
# To run this chapter on other orbits and labels: `phyip run 05 -p seed 1`.
