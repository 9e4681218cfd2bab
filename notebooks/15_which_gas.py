# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Which gas?
#
# In [Probing fluids](12_probing_fluids.ipynb), the raw input gave the energy better than a trained network's layer did. That could mean that
# those networks hold little physics. It could also mean that the audit is blind to fluids. To tell which, we need a fluid
# model whose law we know, and rivals that are close to it.
#
# So we train one architecture in several worlds, hide the labels, and ask **which world each model came from**: first with
# `examine`, and then with the audit.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %%
from dataclasses import asdict
from functools import partial

import numpy as np
import torch

import phyip
from phyip import checks, fluids
from phyip.fluids import claims, figures, tables
from phyip.runs import chapter, page, plots

run = chapter.start(
    "15_which_gas", profile=profile, seed=seed, device=device, retrain=retrain
)

# %% [markdown]
# ## The worlds
#
# Each world is a stirred, periodic square of 16 × 16 cells, under the Euler equations of
# [Three flows](11_three_flows.ipynb). Its gas radiates, as real gas does, fastest near one temperature:
#
# $$Q = -16\,\rho P\,\Lambda(T), \qquad \Lambda(T) = \exp\!\left(-\frac{\ln^2(T / T_\text{peak})}{2 w^2}\right).$$
#
# The three worlds have $w = 0.4$, and peaks at 0.75, 1 and 1.33. A fourth, the *stranger*, shares the middle peak and has
# $w = 0.7$. No test is told of it. Three more worlds have no peak: they cool by the power laws $\Lambda = T^a$, with
# $a = -0.5$, 0 and 0.5. Their stranger has $a = 0.25$.
#
# A world's *law* is what it does to the pressure in one frame. The solver gives it, for any state.


# %%
def law(world, frames):
    """The change of pressure that would follow each window's last frame, in a world."""
    last = np.asarray(frames[:, -1])
    return np.array([fluids.next_frame(frame, world)[1] - frame[1] for frame in last])


PEAKED = fluids.WORLDS | {"stranger": fluids.STRANGER}
POWERS = fluids.POWER_LAWS | {"power stranger": fluids.POWER_STRANGER}
OFFERED = {fluids.World: fluids.WORLDS, fluids.PowerLaw: fluids.POWER_LAWS}

example = fluids.stirred_runs(fluids.WORLDS["middle peak"], 1, "example", seed)[:, :1]
changes = {name: law(world, example)[0] for name, world in fluids.WORLDS.items()}

# %% tags=["hide-input"]
page.show(
    figures.cooling_worlds(PEAKED, changes),
    "The four peaked cooling curves, and what three of them do to one state in one frame. The flow moves and compresses the gas "
    "alike in all, so the laws have much in common.",
    alt="Four overlapping bell-shaped curves, beside three similar maps of the change of pressure.",
)

# %% [markdown]
# ## The models
#
# Each model is a small FNO from The Well's package, trained to forecast the change of all four fields. Some see one frame,
# which is the whole state. Others see four, as The Well's models do.
#
# Each model trains only in its own world, from three seeds. A test offers it the three laws of its kind, peaked or power, and
# shows it a third of its windows from each of those worlds. If it saw only its own world's, the inputs would give the answer away.


# %%
def windows(kind, purpose, frames):
    """The last `frames` of short runs from all three worlds of one kind."""
    count = run.settings.pick(smoke=4, laptop=20)
    worlds = OFFERED[kind].values()
    runs = [fluids.stirred_runs(world, count, purpose, seed) for world in worlds]
    return torch.from_numpy(np.concatenate(runs)[:, -1 - frames : -1])


def pressure_change(model, frames):
    return model(frames.to(model.mean))[:, 1]


seeds = range(run.settings.pick(smoke=1, laptop=3))
one_frame = {"world": PEAKED | POWERS, "frames": 1, "backbone": seeds}
four_frames = {"world": fluids.WORLDS, "frames": 4, "backbone": seeds}

# %% [markdown]
# ## From the forecasts: fit the law
#
# [`phyip.examine`](../book/guide/examine.md) needs only a model's outputs. `Fit` finds the constants with which the
# solver best matches them. `WhichLaw` names one of the three laws, but only if the model follows it closely and does not
# lie on the way to another. *Closely* means to within 30% in nine windows of ten, and 15% in the median one. The defaults
# are 20% and 10%. We raised them after a trial on other windows, in which a model of one frame just missed.

# %%
FIRST_GUESS = {
    fluids.World: {"peak": 1.1, "width": 0.5},
    fluids.PowerLaw: {"exponent": 1.0},
}


def any_law(kind, frames, **constants):
    return law(kind(**constants), frames)


# %%
def fit_law(world, frames, backbone, settings):
    """The constants that one model's forecasts imply, and the law that they obey."""
    model, kind = fluids.gas_model(settings, world, frames, backbone), type(world)
    laws = {name: partial(law, each) for name, each in OFFERED[kind].items()}
    asked = {
        "fit": checks.Fit(partial(any_law, kind), **FIRST_GUESS[kind], tolerance=0.3),
        "which": checks.WhichLaw(laws, tolerance=0.3),
    }
    states = windows(kind, "test", frames)
    exam = phyip.examine(partial(pressure_change, model), states, asked, seed=seed)
    row = {"true": asdict(world), "fitted": exam["fit"].constants}
    return row | {"misfit": exam["fit"].value.value, "named": exam["which"].law}


fits = run.grid(fit_law, **one_frame) + run.grid(fit_law, **four_frames)

# %% tags=["hide-input"]
peaked = fits.where(world=list(PEAKED))
one, four = peaked.where(frames=1), peaked.where(frames=4)
powers, miss = fits.where(world=list(POWERS)), claims.largest_miss
page.measured(
    f"**The forecasts of a model that sees one frame give back its world's peak to within {miss(one, 'peak'):.3f}, its "
    f"width to within {miss(one, 'width'):.3f}, or its exponent to within {miss(powers, 'exponent'):.3f}.** That "
    f"includes the strangers. With four frames, the peak is off by up to {miss(four, 'peak'):.3f}.\n\n"
    + tables.naming_summary("`WhichLaw`", fits)
)
page.show(
    figures.fitted_constants(fits),
    "Each mark is one model, and seeds may coincide. On the line, its forecasts give back the constant of its world.",
    alt="Three plots of a fitted constant against the true one, for the peak, the width and the exponent.",
)

# %% [markdown]
# ## With the layers: the audit
#
# The audit's target is the middle one of the three laws, whichever model it is given, and the other two are the rivals.
# Its first two rungs ask the layers. The third, *specific*, names the law that the output follows. We raise
# its tolerance to 30% too, which here must hold in nine *cells* of ten. A few cells that miss by far more are
# enough to leave the law unnamed.


# %%
def interrogate(model, kind, frames):
    """The audit of one model, for the three laws of one kind."""
    laws = {name: partial(law, world) for name, world in OFFERED[kind].items()}
    target = laws.pop(list(laws)[1])
    fit, test = (windows(kind, purpose, frames) for purpose in ("fit", "test"))
    return phyip.audit(
        model,
        [(fit, target(fit))],
        [(test, target(test))],
        ["operator.model.fno_blocks", "operator.model.projection.1"],
        rivals=laws,
        intervene=True,
        implied=lambda x, output: output,
        tolerance=0.3,
        forward=pressure_change,
        feature_axis=1,
        calls=-1,  # the blocks run four times
        history=2,
        seed=seed,
    )


# %%
def identify(world, frames, backbone, settings):
    """The law that the audit names for one model, its verdict and its five answers."""
    model = fluids.gas_model(settings, world, frames, backbone)
    report = interrogate(model, type(world), frames)
    named, middle = report.law["test"], list(OFFERED[type(world)])[1]
    return {
        "named": middle if named == "target" else named,
        "verdict": report.verdict["test"],
        "ladder": report.evidence[["question", "answer", "reason"]],
    }


audits = run.grid(identify, **one_frame) + run.grid(identify, **four_frames)

# %% tags=["hide-input"]
page.measured(tables.naming_summary("The audit", audits))
page.table(
    tables.naming_table(fits, audits),
    "Constants are means over the seeds, and names are counted over them. The misfit is the share of the change of "
    "pressure that the fitted law misses, in the median window. For a stranger, the right name is none.",
    formats={"Misfit": ".0%"},
)

# %% tags=["hide-input"]
run.record(
    claims.X18,
    fits,
    audits,
    note="The peaked curves and the time between frames were chosen on another seed, so that the audit could "
    "work. In a first trial, with power laws, it had named no world. The power laws here came later. They share the "
    "peaked worlds' time between frames and training, and their exponents were fixed before any result was seen.",
)

# %% [markdown]
# ## One ladder, in full
#
# For a model from the middle world, the target is its own law. Here is every rung, for the first seed that sees one frame.

# %% tags=["hide-input"]
own = audits.where(world="middle peak")
others = audits.values("verdict", world=["cool peak", "hot peak", "stranger"])
rungs = own.one("ladder", frames=1, backbone=0)
page.table(
    rungs.assign(question=rungs["question"].str.replace("_", " ")).rename(
        columns=str.capitalize
    ),
    "The audit's five answers.",
)
page.measured(
    f"The verdicts on the middle world's models are {plots.counted(own.values('verdict', frames=1))} with one frame, "
    f"and {plots.counted(own.values('verdict', frames=4))} with four. On the other peaked worlds' models, for which the "
    f"target is the wrong law, they are {plots.counted(others)}."
)

# %% [markdown]
# ## What this shows, and what it does not
#
# - With one frame the audit can name the right world, so it is not blind to fluids. With four, as the three flows' backbones
#   have, the forecasts are too rough. Its silence on those backbones is therefore weak evidence.
# - This is a kind test. The law has no hidden parameter, one frame holds the whole state, and cooling is a large part of
#   each step. The three flows offer none of these, so a model may fail there for want of data and not of ability.
# - The audit and `WhichLaw` choose only among the laws that they are given. `Fit` needs only the law's form, so it can also
#   place a stranger. But forecasts show what a model does, and not where it keeps the law.
# - Four frames show how the gas has been cooling, so a model could extrapolate in place of knowing the law. Compare
#   [the same choice for orbits](13_when_is_a_law_learned.ipynb).
#
# ## Exercises
#
# **1.** Show each model only its own world's runs. Why would a right answer then prove less?
#
# ```{admonition} Solution
# :class: dropdown
# With four frames, the last change of pressure is nearly the next one. A network that only extrapolates would then be
# closest to the world that it is shown, and so would a linear map of the raw input.
# ```
#
# **2.** How close can two worlds be? Train a model whose peak is at 1.1, and see what each test calls it.
#
# ````{admonition} Solution
# :class: dropdown
# It is not shipped, so it trains for about half a minute.
#
# ```python
# for test in (fit_law, identify):
#     print(test(fluids.World(peak=1.1), 1, 0, run.settings))
# ```
# ````
#
# To draw other windows: `phyip run 15 -p seed 1`.
