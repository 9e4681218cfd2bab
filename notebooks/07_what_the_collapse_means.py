# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What the collapse means
#
# In [the observer effect](05_observer_effect.ipynb) a frozen probe met a fine-tuned model. The paper reads such a
# contest as showing that the model holds Newton's law, and that fine-tuning erases it. Other readings fit the same
# table. This chapter runs the experiments that tell them apart.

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
from phyip.adaptation import removing
from phyip.orbits import (
    backbones,
    controls,
    observer,
    quality,
    readers,
    task,
    usage,
    worlds,
)
from phyip.orbits.figures import meaning as figures
from phyip.orbits.figures.parts import TITLES
from phyip.orbits.notice import averaged, choose_models
from phyip.orbits.populations import EXPONENTS
from phyip.orbits.results import FORMATS, Study, pick
from phyip.runs import chapter, page
from phyip.runs.parallel import gather
from phyip.style import LABELS

run = chapter.start(
    "07_what_the_collapse_means",
    profile=profile,
    seed=seed,
    device=device,
    retrain=retrain,
)
run = choose_models(run, checkpoint)
study = Study(run.settings)
data, runs = study.data, study.each_backbone(observer.experiment)
forces, rates = study.method_by_data()

# %% [markdown]
# ## The method, or the data?
#
# The paper's probe has thousands of varied labels, and its fine-tune a few narrow ones. Here every method gets the same
# 704 labels on 32 orbits, either *narrow* (one star mass and low eccentricity, but all sizes) or *broad* (like pretraining). All minimise
# the relative error. Each fine-tune takes 200 steps, at the best of five learning rates on validation orbits of the same
# kind as its labels. So each method has its best chance, which is not the paper's protocol in loss, labels or rate.

# %% tags=["remove-input"]
page.show(
    figures.method_by_data(study, forces),
    "Five ways to read the force on the OOD orbits, given the same narrow or the same broad labels. The models on "
    "the left read tokens, like the paper's, and those on the right read real numbers. "
    f"Each mark is {averaged(run.settings)}, with its 95% interval.",
    alt="Correlation and percentage error of five methods, once with narrow and once with broad labels, for token and "
    "continuous models.",
    cover=True,
)


def lead(encoding, first, second, name="pearson_within"):
    return study.contrast(forces[encoding, *first], forces[encoding, *second], name)


effects = {
    f"{encoding}: {words}": lead(encoding, *pair)
    for encoding in TITLES
    for words, pair in {
        "fine-tuned ρ − probe ρ, narrow labels": (
            ("narrow", "full"),
            ("narrow", "probe"),
        ),
        "fine-tuned ρ − probe ρ, broad labels": (
            ("broad", "full"),
            ("broad", "probe"),
        ),
        "fine-tuned ρ, broad − narrow labels": (
            ("broad", "full"),
            ("narrow", "full"),
        ),
        "fine-tuned ρ − from-scratch ρ, broad labels": (
            ("broad", "full"),
            ("broad", "scratch"),
        ),
    }.items()
}
narrow, broad, breadth, pretraining = list(effects.values())[:4]
page.measured(
    f"With tokens and equal labels, full fine-tuning differs from the frozen probe by {narrow:+.2f} in ρ on narrow "
    f"labels, and by {broad:+.2f} on broad ones. Broad labels change the fine-tune's ρ by {breadth:+.2f}. Starting from "
    f"the pretrained weights is worth {pretraining:+.2f} over starting from scratch."
)
page.table(
    pd.Series(rates)
    .unstack(sort=False)
    .rename(columns=LABELS)
    .rename_axis(["Models", "Labels"])
    .reset_index(),
    "The learning rates, chosen among five from 0.0003 to 0.03 on backbone 0 and shared by any others.",
    formats="g",
)
run.record("X3", effects)
run.record(
    "O12",
    {"fine-tuned ρ, broad − narrow labels": breadth},
    note=f"Tokenised models, 704 labels of each kind and a tuned rate. The narrow fine-tune's ρ differs from the probe's by {narrow:+.2f} here. Without a collapse to explain, this does not test the paper's case of 80 labels.",
)

# %% [markdown]
# ## Does the probe beat its controls?
#
# First the audit's answer, for one backbone of each encoding. The target is the same force, weighted by its inverse
# square so that R² measures the relative error.


# %%
def weighted(orbits):
    return task.batches(orbits, 150, task.relative_weights(task.force(orbits)))


models = {e: backbones.pretrained(e, 0, run.settings) for e in TITLES}
fit, tests = (
    weighted(data.validation),
    {"broad": weighted(data.test), "OOD": weighted(data.ood[::4])},
)
reports = {
    encoding: phyip.audit(model, fit, tests, "blocks.*", draws=8, seed=seed)
    for encoding, model in models.items()
}

# %% tags=["remove-input"]
page.table(
    pd.DataFrame(
        {"Models, split": f"{TITLES[encoding]}, {split}", "Verdict": verdict}
        | {
            LABELS[m]: report.estimate(method=m, split=split)
            for m in ("probe", "raw_input", "random_weights")
        }
        for encoding, report in reports.items()
        for split, verdict in report.verdict.items()
    ),
    "Weighted R². Here the raw input has its last eight positions, at full precision, which a tokenised model never gets.",
    formats="z.2f",
)

# %% [markdown]
# Now the paper's own protocol, with the controls that it lacks. A *wrong law* is a formula $c\,M r^p$ that is handed the
# true position and mass, and has the wrong power.

# %% tags=["remove-input"]
others = study.each_backbone(controls.experiment)
cases = {
    f"{TITLES[e]}: frozen probe": pick(runs[e], "forces", "probe") for e in TITLES
}
cases |= {
    f"{TITLES[e]}: random weights": pick(others[e], "random_weights") for e in TITLES
}
cases["Raw input, 3 steps"] = [others["tokens"][0]["raw_history"]]
cases["The same, α tuned"] = [controls.lagged_inputs(data)]
cases["The same, α tuned, from token bins"] = [
    controls.lagged_inputs(data, models["tokens"])
]
cases |= {
    f"Wrong law, power {p:+d}": [controls.wrong_law(data, p)]
    for p in controls.WRONG_EXPONENTS
}
columns = {
    "ρ": "pearson_within",
    "R² within": "r2_within",
    "MAPE": "mape",
    "Angle (°)": "angle",
}
page.table(
    pd.DataFrame(
        {"Method": label}
        | {short: study.scores(found)[name] for short, name in columns.items()}
        for label, found in cases.items()
    ),
    "On the 50 OOD sets. The angle is between the predicted and the true force.",
    formats={"ρ": "z.2f", "R² within": "z.2f", "MAPE": ".0f", "Angle (°)": ".0f"},
)
rivals = {
    f"{e}: probe ρ − random-weights ρ": (e, cases[f"{TITLES[e]}: random weights"])
    for e in TITLES
}
rivals |= {
    f"{e}: probe ρ − lagged-input ρ": (e, len(runs[e]) * cases["Raw input, 3 steps"])
    for e in TITLES
}
rivals |= {
    f"{e}: probe ρ − a spring's ρ": (e, len(runs[e]) * cases["Wrong law, power +1"])
    for e in TITLES
}
rivals["tokens: probe ρ − binned lagged-input ρ"] = (
    "tokens",
    len(runs["tokens"]) * cases["The same, α tuned, from token bins"],
)
run.record(
    "X2",
    {
        name: study.contrast(
            pick(runs[e], "forces", "probe"), rival, "pearson_within"
        )
        for name, (e, rival) in rivals.items()
    },
    note="The paper's protocol, on the OOD sets. ρ is within an orbit, which flatters a spring: compare R² within.",
)
page.show(
    figures.along_pretraining(study, study.each_encoding(controls.along_pretraining)),
    "Decodability along the pretraining of backbone 0, for a probe that minimises the relative error. The numbers are "
    "training steps, and step 0 has random weights.",
    alt="The probe's percentage error against the model's forecast error at several points of training, in and out of "
    "distribution.",
)

# %% [markdown]
# ## Erased, or only moved?
#
# Take the backbone that the paper's narrow fine-tune leaves behind. If the *old* probe fails on it, the force is no
# longer where it was. If a *fresh* probe fails too, no linear map can read it any more.

# %% tags=["remove-input"]
cases = {
    "Before fine-tuning: probe": {
        e: pick(runs[e], "forces", "probe") for e in TITLES
    },
    "After: the fine-tuned head": {
        e: pick(runs[e], "forces", "full") for e in TITLES
    },
    "After: the old probe": {
        e: pick(runs[e], "reread", "full", "old") for e in TITLES
    },
    "After: a fresh probe": {
        e: pick(runs[e], "reread", "full", "fresh") for e in TITLES
    },
}
last = {
    "Before: a probe on the last block": {
        e: pick(
            runs[e],
            "by_block",
            "probe",
            f"blocks.{models[e].architecture.blocks - 1}",
        )
        for e in TITLES
    },
    "After: a fresh probe on the last block": {
        e: pick(runs[e], "reread", "full", "last") for e in TITLES
    },
}
page.table(
    study.table(cases | last),
    "On the OOD sets. A fresh probe may choose another block, so the last block, which can drift most, is shown too. The probes have the same 10,000 broad labels.",
    formats=FORMATS,
)
before, _, old, fresh = cases.values()
moved = {
    f"{e}: {word} probe's ρ, after − before": study.contrast(
        found[e], before[e], "pearson_within"
    )
    for e in TITLES
    for word, found in (("old", old), ("fresh", fresh))
}
deep_before, deep_after = last.values()
moved |= {
    f"{e}: last block's ρ, after − before": study.contrast(
        deep_after[e], deep_before[e], "pearson_within"
    )
    for e in TITLES
}
run.record("X4", moved)

# %% [markdown]
# ## Can fine-tuning be made safe?
#
# The paper leaves this to future work. We try two remedies on its narrow labels. *Probe, then tune* starts the head as a
# ridge probe, so that early gradients do not bend the backbone to suit a random head {cite:p}`kumar2022finetuning`.
# *Protected* tuning adds a penalty on any change in what the old probe $W$ reads,
#
# $$\frac{\mathbb E\,\lVert W h'(x) - W h(x)\rVert^2}{\operatorname{Var}(W h)},$$
#
# over unlabelled broad orbits $x$. It uses the old probe, and so the labels behind it. It answers whether a known reading
# can be spared, and is no entry in the contest at equal labels.

# %% tags=["remove-input"]
cases = {"Before fine-tuning: probe": before}
for method in ("full", "probe_then_tune", "protected"):
    cases[f"{LABELS[method]}: the old probe"] = {
        e: pick(runs[e], "reread", method, "old") for e in TITLES
    }
    cases[f"{LABELS[method]}: its own head"] = {
        e: pick(runs[e], "forces", method) for e in TITLES
    }
page.table(
    study.table(cases),
    "A safe method keeps the old probe at the scores of the first row.",
    formats=FORMATS,
)
worsening = {
    (e, m): study.contrast(
        pick(runs[e], "reread", m, "old"), before[e], "mape", ratio=True
    )
    for e in TITLES
    for m in ("full", "probe_then_tune", "protected")
}
page.measured(
    " ".join(
        f"For the {kind} models, full fine-tuning multiplies the old probe's MAPE by {worsening[e, 'full'].value:.2f}, "
        f"probing first by {worsening[e, 'probe_then_tune'].value:.2f}, and protection by {worsening[e, 'protected'].value:.2f}."
        for e, kind in (("tokens", "tokenised"), ("continuous", "continuous"))
    )
)
run.record(
    "X7",
    {
        f"{e}: old probe's MAPE after / before, {LABELS[m].lower()}": ratio
        for (e, m), ratio in worsening.items()
    },
)

# %% [markdown]
# ## Whose exponent is it?
#
# A probe that is fitted to Newtonian labels at all radii can learn the inverse square from the labels. To stop that, we
# pretrain continuous models in three worlds, where gravity goes as $r^{-1.5}$, $r^{-2}$ and $r^{-2.5}$. Each probe gets
# labels only on a shell of zero thickness, at exactly 1.5 AU, so they hold no trace of the exponent. A thicker shell
# would leak it, because our labels have no noise. Then we fit the power of $r$ to its readings at all radii.
#
# One more thing could supply the exponent: the orbits. A second difference of positions gives the force in any world.
# So we also probe all three models on the orbits and labels of Newton's world. A model that has *memorised* its law
# will keep its own exponent there, and one that *measures* the curve in front of it will give about −2.
# There is a third outcome. On one shell the force is also just a spring times $M$, so a probe may fit it that way and
# extrapolate to neither. The test then says nothing about what the model holds.

# %% tags=["remove-input"]
found = dict(
    zip(
        EXPONENTS,
        gather(worlds.experiment, [(run.settings, p) for p in EXPONENTS]),
        strict=True,
    )
)
page.show(
    figures.worlds(found),
    "The exponent outside the shell, from a probe on all blocks. There is one backbone for each world, so the 95% "
    "intervals cover only the choice of test orbits.",
    alt="Fitted exponent against the world's exponent for the probe, random weights and lagged inputs, beside a "
    "diagonal line. Left on each world's own orbits, right on Newtonian orbits.",
)
own = {
    m: [found[p]["own"][m] for p in EXPONENTS]
    for m in ("probe", "random_weights", "raw_history")
}
newtonian = [found[p]["newton"]["probe"] for p in EXPONENTS]
slopes = [
    np.polyfit(EXPONENTS, [e.value for e in fits], 1)[0]
    for fits in (*own.values(), newtonian)
]
page.measured(
    "A slope of 1 means that the exponent follows the model's world. On its own orbits the probe has a slope of "
    f"{slopes[0]:.2f}, random weights {slopes[1]:.2f} and lagged inputs {slopes[2]:.2f}. On Newtonian orbits, where "
    f"only pretraining differs, the probe's slope is {slopes[3]:.2f}. "
    + (
        "The probe's exponents are far from every world's, which is the third outcome. So this test cannot say "
        "whether the model or the labels supplied the aided probe's exponent."
        if min(fit.low for fit in own["probe"]) > -1
        else "Compare the probe's exponents with the dashed line."
    )
)
run.record(
    "X5",
    {
        f"world {p:g}: probe's exponent": fit
        for p, fit in zip(EXPONENTS, own["probe"], strict=True)
    }
    | {
        f"world {p:g}: the same model on Newtonian orbits": fit
        for p, fit in zip(EXPONENTS, newtonian, strict=True)
        if p != -2
    },
    note="One continuous backbone for each world.",
)

# %% [markdown]
# ## Is the direction used?
#
# A quantity can be readable and play no part in the forecast. To find out, project the probe's two directions out of the
# block while the model runs, and see how much the forecast suffers.

# %%
model = models["continuous"]
blocks = partial(readers.blocks, model)
reader = readers.choose_probe(blocks, data.train, data.validation)
centre = blocks(data.test)[reader.layer].mean((0, 1))

intact = quality.one_step(model, data.test)["rmse"]
with removing(model, reader.layer, reader.probe.weight, centre=centre):
    damaged = quality.one_step(model, data.test)["rmse"]
print(f"RMS error in AU: {intact:.4f} before, {damaged:.4f} after")

# %% [markdown]
# Removing any plane does some harm, and more if it holds more variance. A probe's weights tend to point where there is
# little, to cancel other signals. So we also remove the force's *pattern*: the plane in which the activations co-vary
# with it. Without that plane, no linear probe can read the force. The control for each is the same plane for a random
# quantity that the block holds.

# %% tags=["remove-input"]
removed = study.each_backbone(usage.experiment)
page.show(
    figures.removal(removed),
    "Forecast damage from removing a plane at the probed block, for each backbone. A blue mark matters only if it lies above the trend of the small marks.",
    alt="Scatter plots of forecast damage against the variance removed, with the probe's planes in blue among random "
    "planes in other colours.",
)


def excess(tables, plane, column):
    """The geometric mean over backbones of the plane's value over its random rivals' median."""
    medians = [
        table[table["plane"] == plane].groupby("random")[column].median()
        for table in tables
    ]
    logs = Estimate.mean_of([np.log(each[False] / each[True]) for each in medians])
    return Estimate(*np.exp([logs.value, logs.low, logs.high]))


run.record(
    "X6",
    {
        f"{e}: {column}, {plane} / random {plane}": excess(removed[e], plane, column)
        for e in TITLES
        for plane in ("weights", "pattern")
        for column in ("damage", "variance")
    },
    note="The random planes are not matched in variance. Extra damage shows use only if extra variance cannot explain it.",
)

# %% [markdown]
# ## What to conclude


# %% tags=["remove-input"]
def side(estimate, below, above, unclear):
    return below if estimate.high < 0 else above if estimate.low > 0 else unclear


def standing(estimate):
    return side(estimate, "worse than", "better than", "not clearly different from")


change = {
    key: moved[f"{key} probe's ρ, after − before"]
    for key in (f"{e}: {age}" for e in TITLES for age in ("old", "fresh"))
}
deepest = moved["tokens: last block's ρ, after − before"]
page.say(
    f"**With equal labels**, fine-tuning a tokenised model is {standing(narrow)} the frozen probe on narrow labels, and "
    f"{standing(broad)} it on broad ones. A short version of the paper's fine-tune changes the old probe's ρ by "
    f"{change['tokens: old'].value:+z.2f} with tokens and {change['continuous: old'].value:+z.2f} with continuous inputs. "
    f"For a probe fitted afresh, the changes are {change['tokens: fresh'].value:+z.2f} and {change['continuous: fresh'].value:+z.2f}.",
    cover=True,
)
page.say(
    f"- Broad labels {side(breadth, 'harm', 'help', 'make no clear difference to')} the fine-tuned token model's ρ.\n"
    f"- In its last block, which can drift most, the narrow fine-tune changes a fresh probe's ρ by {deepest:+z.2f}.\n"
    f"- The audit's verdict on its force is `{reports['tokens'].verdict['broad']}` in distribution and "
    f"`{reports['tokens'].verdict['OOD']}` outside it. Its controls include the raw input with its history, at full precision.\n"
    f"- With continuous inputs and equal narrow labels, fine-tuning is {standing(effects['continuous: fine-tuned ρ − probe ρ, narrow labels'])} the probe."
)

# %% [markdown]
# The shipped models are small, their fine-tunes are short, and this is one task. They show which controls a claim of erasure needs: equal labels,
# a fresh probe, and inputs with history. They cannot show how those controls would come out at 109 million parameters.
#
# ## Exercises
#
# **1.** Why can removing the force's pattern wreck the forecast even if the model makes no use of the force?
#
# ```{admonition} Solution
# :class: dropdown
# The force points opposite to the position, so its pattern is largely the position's pattern, and every forecast needs
# the position. A removal tests a direction, not the name that we give it.
# ```
#
# **2.** Three lagged positions give the acceleration under any law. Name a quantity of the orbit that they cannot give
# linearly, and audit it.
#
# ````{admonition} Solution
# :class: dropdown
# The star's mass, which is $\lVert F\rVert r^2$. It does not change when the orbit is rotated, so no linear map of
# positions can follow it.
#
# ```python
# def mass(orbits):
#     return [(task.seen(orbits), np.tile(orbits.mass[:, None], 24))]
#
# print(phyip.audit(model, mass(data.train), mass(data.test), "blocks.*"))
# ```
# ````
#
# To run this chapter on other orbits and labels: `phyip run 07 -p seed 1`.
