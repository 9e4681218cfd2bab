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
# So we train one architecture in several worlds, hide the labels, and ask the audit **which world each model came from**.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %%
from functools import partial

import numpy as np
import torch

import phyip
from phyip import fluids
from phyip.fluids import claims, figures, tables
from phyip.runs import chapter, page, plots

run = chapter.start(
    "15_which_gas", profile=profile, seed=seed, device=device, retrain=retrain
)

# %% [markdown]
# ## Three worlds, and a stranger
#
# Each world is a stirred, periodic square of 16 × 16 cells, under the Euler equations of
# [Three flows](11_three_flows.ipynb). Its gas radiates, as real gas does, fastest near one temperature:
#
# $$Q = -16\,\rho P\,\Lambda(T), \qquad \Lambda(T) = \exp\!\left(-\frac{\ln^2(T / T_\text{peak})}{2 w^2}\right).$$
#
# The three worlds have $w = 0.4$, and peaks at 0.75, 1 and 1.33. A fourth, the *stranger*, shares the middle peak and has
# $w = 0.7$. The audit is never told of it.
#
# A world's *law* is what it does to the pressure in one frame. The solver gives it, for any state.


# %%
def law(world, frames):
    """The change of pressure that would follow each window's last frame, in a world."""
    last = np.asarray(frames[:, -1])
    return np.array([fluids.next_frame(frame, world)[1] - frame[1] for frame in last])


ALL_WORLDS = fluids.WORLDS | {"stranger": fluids.STRANGER}

example = fluids.stirred_runs(fluids.WORLDS["middle peak"], 1, "example", seed)[:, :1]
changes = {name: law(world, example)[0] for name, world in fluids.WORLDS.items()}

# %% tags=["remove-input"]
page.show(
    figures.cooling_worlds(ALL_WORLDS, changes),
    "The four cooling curves, and what three of them do to one state in one frame. The flow moves and compresses the gas "
    "alike in all, so the laws have much in common.",
    alt="Four overlapping bell-shaped curves, beside three similar maps of the change of pressure.",
)

# %% [markdown]
# ## The same question for every model
#
# Each model is a small FNO from The Well's package, trained to forecast the change of all four fields. Some see one frame,
# which is the whole state. Others see four, as The Well's models do.
#
# Each model trains only in its own world. In the audit, all are shown the **same** windows, a third from each world. If each saw only its own world's, the inputs
# would give the answer away.


# %%
def windows(purpose, frames):
    """The last `frames` of short runs from all three worlds."""
    count = run.settings.pick(smoke=4, laptop=20)
    worlds = fluids.WORLDS.values()
    runs = [fluids.stirred_runs(world, count, purpose, seed) for world in worlds]
    return torch.from_numpy(np.concatenate(runs)[:, -1 - frames : -1])


def pressure_change(model, frames):
    return model(frames)[:, 1]


# %% [markdown]
# The call is the same too. Its target is the middle world's law, whichever model it is given, and the other two laws are
# the rivals. The ladder's third rung, *specific*, names the law that the model's layers hold, or none.


# %%
def interrogate(model, frames):
    """The audit of one model, for the three laws."""
    laws = {name: partial(law, world) for name, world in fluids.WORLDS.items()}
    target = laws.pop("middle peak")
    fit, test = (windows(purpose, frames) for purpose in ("fit", "test"))
    return phyip.audit(
        model,
        [(fit, target(fit))],
        [(test, target(test))],
        ["operator.model.fno_blocks", "operator.model.projection.1"],
        rivals=laws,
        intervene=True,
        implied=lambda x, output: output,
        forward=pressure_change,
        feature_axis=1,
        history=2,
        seed=seed,
    )


# %% [markdown]
# Beside the audit we put the plainest test there is, which needs no probe: how far the forecast lies from each law.


# %%
def identify(world, frames, backbone, settings):
    """What the audit names for one model, and its forecast's error against each law."""
    model = fluids.gas_model(settings, world, frames, backbone)
    report, test = interrogate(model, frames), windows("test", frames)
    with torch.no_grad():
        forecast = pressure_change(model, test.to(settings.device)).cpu().numpy()
    errors = {}
    for name, other in fluids.WORLDS.items():
        truth = law(other, test)
        errors[name] = 100 * np.sqrt(np.mean((forecast - truth) ** 2)) / truth.std()
    named = report.law["test"]
    return {
        "named": "middle peak" if named == "target" else named,
        "errors": errors,
        "verdict": report.verdict["test"],
        "ladder": report.evidence[["question", "answer", "reason"]],
    }


seeds = range(run.settings.pick(smoke=1, laptop=3))
audits = run.grid(identify, world=ALL_WORLDS, frames=1, backbone=seeds)
audits += run.grid(identify, world=fluids.WORLDS, frames=4, backbone=seeds)

# %% tags=["remove-input"]
page.table(
    tables.naming_table(audits),
    "What the audit says of each model, counted over the seeds of pretraining. For the stranger, the right answer is none.",
)
page.show(
    figures.departures(audits),
    "Each line is one model, and seeds may coincide. Its error is the RMS miss over the law's spread. A model that holds its own law dips there, "
    "and one that merely continues what it is shown would be the same whatever it was trained on.",
    alt="Lines of error against the three laws. There is a line for each model, and a panel for each length of context.",
)
page.measured(tables.naming_summary(audits))

# %% tags=["remove-input"]
run.record(
    claims.X18,
    audits,
    note="The cooling curves and the time between frames were chosen on another seed, so that the third rung could "
    "work. Power laws in T, which we tried first, differ mostly by terms that are linear in the input. For those it "
    "named no world, although the forecast was closest to the right one.",
)

# %% [markdown]
# ## One ladder, in full
#
# For a model from the middle world, the target is its own law. Here is every rung, for the first seed that sees one frame.

# %% tags=["remove-input"]
own = audits.where(world="middle peak")
rungs = own.one("ladder", frames=1, backbone=0)
page.table(
    rungs.assign(question=rungs["question"].str.replace("_", " ")).rename(
        columns=str.capitalize
    ),
    "The audit's five answers. The verdict rests on the first three.",
)
page.measured(
    f"The verdicts on the middle world's models are {plots.counted(own.values('verdict', frames=1))} with one frame, "
    f"and {plots.counted(own.values('verdict', frames=4))} with four. On the other worlds' models, for which the "
    f"target is the wrong law, they are {plots.counted(r['verdict'] for r in audits if r['world'] != 'middle peak')}."
)

# %% [markdown]
# ## What this shows, and what it does not
#
# - With one frame the audit names the right world, so it is not blind to fluids. With four, as the three flows' backbones
#   have, it mostly names none. Its silence on those backbones is therefore weak evidence.
# - This is a kind test. The law has no hidden parameter, one frame holds the whole state, and cooling is a large part of
#   each step. The three flows offer none of these, so a model may fail there for want of data and not of ability.
# - The audit can choose only among the laws that it is given. The stranger shows what happens when the right one is missing.
# - The forecast alone ranks the laws, and always puts one first. It takes the size of the error, or the third rung, to say
#   that none fits.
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
# **2.** How close can two worlds be? Train a model whose peak is at 1.1, and see what the audit calls it.
#
# ````{admonition} Solution
# :class: dropdown
# It is not shipped, so it trains for about half a minute.
#
# ```python
# print(identify(fluids.World(peak=1.1), 1, 0, run.settings))
# ```
# ````
#
# To draw other windows: `phyip run 15 -p seed 1`.
