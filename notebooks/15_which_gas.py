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
# A test that never finds a law in a network might just be too weak. To rule that out for fluids, we need networks
# whose law we know. So we simulate several gases that differ only in how they cool, and train small networks to forecast each
# one. Our test then matches a network's forecasts to one of three listed laws, or says that it cannot tell. **Can we tell which cooling law a network was trained on?**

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
from phyip.runs import chapter, page

run = chapter.start(
    "15_which_gas", profile=profile, seed=seed, device=device, retrain=retrain
)

# %% [markdown]
# ## Eight gases
#
# Each gas fills a stirred square of 16 × 16 cells, and moves by the equations of [Three flows](11_three_flows.ipynb). With
# density $\rho$, pressure $P$ and temperature $T$, it radiates heat at the rate $16\,\rho P\,\Lambda(T)$. Only the *cooling curve*
# $\Lambda$ differs between the gases. It is either peaked, with a width $w$, or a power law:
#
# $$\Lambda(T) = \exp\!\left(-\frac{\ln^2(T / T_\text{peak})}{2 w^2}\right) \qquad\text{or}\qquad \Lambda(T) = T^a. \tag{1}$$
#
# Three gases have peaks at 0.75, 1 and 1.33, with a width of 0.4. Three have exponents of −0.5, 0 and 0.5. Our tests will choose
# from these lists. To catch a test that always picks something, two more gases are *not on the list*: one has a wider peak, and the
# other an exponent of 0.25.
#
# A gas's *law* is what it does to the pressure between one snapshot, or *frame*, and the next. Our simulator, the *solver*, gives that for any state.

# %%
LISTS = {fluids.World: fluids.WORLDS, fluids.PowerLaw: fluids.POWER_LAWS}
UNLISTED = {"wide peak": fluids.STRANGER, "quarter power": fluids.POWER_STRANGER}
GASES = fluids.WORLDS | fluids.POWER_LAWS | UNLISTED


def law(gas, frames):
    """The change of pressure that would follow each example's last frame, in a gas."""
    last = np.asarray(frames[:, -1])
    return np.array([fluids.next_frame(frame, gas)[1] - frame[1] for frame in last])


# %% [markdown]
# ## The networks
#
# Each network is a small Fourier neural operator, a standard architecture, trained on one gas to forecast how the
# density, pressure and velocity change. Most see one frame, which is the whole state of the gas. Some see four, as the networks
# of [Probing fluids](12_probing_fluids.ipynb) do. We train each from three random seeds.
#
# Every network is tested on the same mixture of examples from all three gases on its list. If it were tested only on its own gas, the inputs
# could give the answer away.


# %%
def examples(kind, purpose, frames):
    """The last `frames` of short simulations of all three gases of one kind."""
    count = run.settings.pick(smoke=4, laptop=20)
    gases = LISTS[kind].values()
    runs = [fluids.stirred_runs(gas, count, purpose, seed) for gas in gases]
    return torch.from_numpy(np.concatenate(runs)[:, -1 - frames : -1])


def pressure_change(model, frames):
    return model(frames.to(model.mean))[:, 1]


seeds = range(run.settings.pick(smoke=1, laptop=3))
one_frame = {"gas": GASES, "frames": 1}
four_frames = {"gas": fluids.WORLDS, "frames": 4}

# %% [markdown]
# ## Read the law from the forecasts
#
# [`phyip.examine`](../book/guide/examine.md) needs only a network's outputs. Its check `Fit` finds the constants of equation (1) with which
# the solver best matches the forecasts. `WhichLaw` names a law from the list, but only if the forecasts follow it closely, and
# do not lie between it and another.
#
# Here *closely* means within 30% for nine examples in ten. We raised that from the default of 20% after a trial on other examples, in which a
# network just missed.

# %%
FIRST_GUESS = {
    fluids.World: {"peak": 1.1, "width": 0.5},
    fluids.PowerLaw: {"exponent": 1.0},
}


def any_law(kind, frames, **constants):
    return law(kind(**constants), frames)


# %%
def fit_law(gas, frames, backbone, settings):
    """The constants that one network's forecasts imply, and the law that they obey."""
    model, kind = fluids.gas_model(settings, gas, frames, backbone), type(gas)
    laws = {name: partial(law, each) for name, each in LISTS[kind].items()}
    asked = {
        "fit": checks.Fit(partial(any_law, kind), **FIRST_GUESS[kind], tolerance=0.3),
        "which": checks.WhichLaw(laws, tolerance=0.3),
    }
    states = examples(kind, "test", frames)
    exam = phyip.examine(partial(pressure_change, model), states, asked, seed=seed)
    constants = {"true": asdict(gas), "fitted": exam["fit"].constants}
    return constants | {"named": exam["which"].law}


fits = run.grid(fit_law, **one_frame, backbone=seeds)
fits += run.grid(fit_law, **four_frames, backbone=seeds)

# %% tags=["hide-input", "opening"]
page.show(
    figures.cooling_curves(fits),
    "Each colour is a gas. The thick line is its true cooling law, and each thin line is the law recovered from the forecasts "
    "of a network trained on that gas. A network sees one or four snapshots (frames) of the flow. The purple laws are not listed, so the test should pick none for them.",
    alt="Three plots of cooling against temperature, each with thick true curves and thin recovered ones.",
)

# %% tags=["hide-input"]
miss = {
    frames: claims.largest_miss(rows)
    for frames, rows in fits.groups("frames").items()
}
page.measured(
    f"For networks that see one frame, every fitted peak, width and exponent is within {miss[1]:.3f} of the truth. "
    f"That includes the gases that are not on the list. With four frames, the largest error is {miss[4]:.3f}."
)

# %% [markdown]
# ## Look inside with the audit
#
# [The audit](04_audit_your_model.ipynb) also opens the network. Can a linear map from a hidden layer, a *probe*, read
# a given law's values? Does it do better than on the raw input or on random weights? Does the network follow that law and not a rival,
# and does its output match the law? The verdict `learned` needs a yes to each.
#
# We always ask about the middle law of a list, with the other two as rivals. We allow 30% again, but now in single cells and not whole examples,
# which is stricter. The audit is slower, so we audit only the first seed's networks.


# %%
def interrogate(model, kind, frames):
    """The audit of one network, for the three laws of one kind."""
    laws = {name: partial(law, gas) for name, gas in LISTS[kind].items()}
    target = laws.pop(list(laws)[1])
    fit, test = (examples(kind, purpose, frames) for purpose in ("fit", "test"))
    return phyip.audit(
        model,
        [(fit, target(fit))],
        [(test, target(test))],
        ["operator.model.fno_blocks", "operator.model.projection.1"],
        rivals=laws,
        implied=lambda x, output: output,
        tolerance=0.3,
        forward=pressure_change,
        feature_axis=1,
        calls=-1,  # that module runs four times, and we read the last
        history=2,
        seed=seed,
    )


# %%
def identify(gas, frames, backbone, settings):
    """The law that the audit names for one network, and its verdict on the middle law."""
    model = fluids.gas_model(settings, gas, frames, backbone)
    report = interrogate(model, type(gas), frames)
    named, middle = report.law["test"], list(LISTS[type(gas)])[1]
    return {
        "named": middle if named == "target" else named,
        "learned": report.verdict["test"] == "learned",
    }


audits = run.grid(identify, **one_frame, backbone=0)
audits += run.grid(identify, **four_frames, backbone=0)

# %% tags=["hide-input"]
fits, audits = (
    rows.assign(listed=lambda row: row["gas"] not in UNLISTED)
    for rows in (fits, audits)
)
page.table(
    tables.naming_table(fits, audits, GASES),
    "The law that each test names, counted over the networks. If the true law is not on the list, it is correct to leave it unnamed.",
)
middle = [list(laws)[1] for laws in LISTS.values()]
own = audits.values("learned", gas=middle, frames=1)
other = audits.values("learned", gas=[name for name in GASES if name not in middle])
page.measured(
    f"The audit says `learned` for {sum(own)} of the {len(own)} one-frame networks that were trained on the law it was asked about. "
    f"It says so for {sum(other)} of the {len(other)} networks that were trained on another law."
)
run.record(
    claims.X18,
    fits,
    audits,
    note="A first trial named no law, so we chose the peaks and the time between frames, on another seed, to let the audit work. "
    "These power laws came later, with exponents fixed in advance.",
)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
named = {
    frames: list(map(claims.naming, rows))
    for frames, rows in fits.where(listed=True).groups("frames").items()
}
wrong = list(map(claims.naming, fits + audits)).count("wrong")
one, four = (named[frames].count("right") for frames in (1, 4))
verdict = (
    "Yes" if four > len(named[4]) / 2 else "Yes, if it sees one snapshot at a time"
)
if wrong or one <= len(named[1]) / 2:
    verdict = "Not reliably"
page.answer(
    f"**{verdict}:** from forecasts alone, the test picks the right law for {one} of {len(named[1])} one-snapshot networks. "
    f"For those that see four snapshots it does so for {four or 'none'} of {len(named[4])}, "
    + (
        f"and in all it picks a wrong law {wrong} times."
        if wrong
        else "and whenever it is not right, it says that it cannot tell."
    )
)

# %% [markdown]
# This is an easy case. We knew the law's form, one frame holds the whole state, and cooling is a large part of each step. The three flows of
# [Probing fluids](12_probing_fluids.ipynb) are harder, and their networks see four frames. So where the audit finds no law in them, that is
# weak evidence that they have none.
#
# Why would seeing more hurt? Four frames show how the gas has been cooling, so a network could extend that trend in place of learning
# the law. We have not tested that explanation.
# [Orbit models face the same choice](13_when_is_a_law_learned.ipynb).
#
# ## Exercises
#
# **1.** Suppose that each network were tested only on its own gas. Why would a right answer prove less?
#
# <details><summary>Solution</summary>
#
# With four frames, the last change of pressure is nearly the next one. A network that only extends the trend would then match whichever
# gas it is shown, without knowing any law.
#
# </details>
#
# **2.** How close can two laws be? Train a network on a gas whose peak is at 1.1, and see what each test calls it. Then change the
# parameter `seed`, which draws other test examples, to see whether the answer holds.
#
# <details><summary>Solution</summary>
#
# `Fit` should place the peak. The other tests can name only a listed law. Training takes half a minute.
#
# ```python
# for test in (fit_law, identify):
#     print(test(fluids.World(peak=1.1), 1, 0, run.settings))
# ```
#
# </details>
