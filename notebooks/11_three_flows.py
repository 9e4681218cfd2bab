# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Three flows
#
# An orbit is four numbers, and so is the plant. A fluid is several numbers in every cell of a grid, and it is turbulent.
# So for the hardest test of a probe we return to {cite:t}`interno2026observer`, who also probe networks that forecast three astrophysical flows from The Well
# {cite:p}`ohana2024well`. Those data sets fill 845 GB, so by default this book simulates a small **analogue** of each.
# An analogue is not The Well's data, and every table says which of the two it describes.
#
# This chapter builds the flows, checks the solver and meets the forecasters. The next one probes them.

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

from phyip.fluids import cases, forecasts, study
from phyip.fluids.figures import flows as figures
from phyip.fluids.film import frame_slider
from phyip.fluids.flows import FLOWS
from phyip.fluids.models import ARCHITECTURES
from phyip.fluids.solver import Box, Gas, checks
from phyip.fluids.subjects import Subject
from phyip.probing.scores import estimate
from phyip.runs import chapter
from phyip.runs.display import page

run = chapter.start(
    "11_three_flows", profile=profile, seed=seed, device=device, retrain=retrain
)
chosen = cases.choose(
    run.settings, well_path, max_cells=max_cells, checkpoints=checkpoints
)
flows = study.prepare(chosen)
films = {case.title: forecasts.film(case) for case in chosen.values()}

# %% tags=["remove-input"]
page.show(
    figures.portraits(films),
    "One run of each flow, in the simulation's own units. The two 3-D flows are cut through the middle.",
    alt="Density and upward velocity of a rolled-up shear layer, of plumes in a stratified box, and of an "
    "expanding shell.",
)

# %% [markdown]
# Drag the slider to run them. Above is the density, from dark to bright. Below is the velocity, with red going up.

# %% tags=["hide-input"]
frame_slider(films)

# %% [markdown]
# ## What each flow is
#
# All three obey the Euler equations of an ideal gas with $\gamma = 5/3$. Density $\rho$, momentum $\rho v$ and energy
# $E = \tfrac32 P + \tfrac12\rho v^2$ move between cells, while gravity $g$ and a heat source $Q$ act within them:
#
# $$\partial_t\rho + \nabla\cdot(\rho v) = 0,$$
# $$\partial_t(\rho v) + \nabla\cdot(\rho v v) + \nabla P = \rho g,$$
# $$\partial_t E + \nabla\cdot\big((E + P)\,v\big) = \rho\, g\cdot v + Q.$$
#
# In the fluid chapters $\rho$ is the density inside a formula, and Pearson's correlation in a table of scores.
#
# ```{admonition} The mixing layer
# :class: note
# Hot gas slides over gas 100 times denser. The boundary rolls up, and what mixes radiates its heat away.
# It stands in for `turbulent_radiative_layer_2D`.
#
# | | The Well | Our analogue |
# |---|---|---|
# | Grid | 128 × 384 | 32 × 96, over the same box |
# | Frames | 101, each 1.6 apart | 28, each 0.5 apart, while the first billows roll up |
# | What varies | Nine cooling times | The same nine |
# | Pressure | Varies by 6% | Varies by about three times that |
# ```
#
# ```{admonition} Convection
# :class: note
# A stratified gas is heated from below and cooled from above, so plumes rise and sink.
# It stands in for `convective_envelope_rsg`.
#
# | | The Well | Our analogue |
# |---|---|---|
# | Grid | 256 × 128 × 256, a wedge of a star, with cells that grow outwards | A flat box of 32 × 32 × 16, averaged to 16³ |
# | Physics | Radiative transfer, and a density that falls by many decades | Fixed heating, a cooled lid, and a density that falls sevenfold |
# | Frames | 100 | 28 |
# | What varies | Nothing: 29 cuts of one run | The heating |
# ```
#
# ```{admonition} The blast wave
# :class: note
# Heat is released at the centre of a clumpy cloud. A shock sweeps the gas into a shell, which cools.
# It stands in for `supernova_explosion_64`.
#
# | | The Well | Our analogue |
# |---|---|---|
# | Grid | 64³ | 32³, averaged to 16³ |
# | Physics | A turbulent cloud, and pressures that span many decades | A still cloud, a cooling rate of $\rho^2 T$, and a far milder contrast |
# | Frames | 59, unevenly spaced | 28, each 10% later than the last |
# | What varies | The cloud, within one environment | The cloud, its mean density and its cooling |
# ```
#
# The analogues are written in The Well's format and read by The Well's own loader, so real data takes the same path.
#
# ## Parameters that pretraining never saw
#
# The paper describes test runs with unseen parameters, and its authors may have used variants of the data. As published,
# The Well's test splits hold new runs but no new parameter values. For a test out of distribution (OOD) we keep whole
# values away from pretraining, and from the runs that fit the probes. Some lie between the values seen, and some beyond.


# %% tags=["remove-input"]
def values_in(results, group):
    names = FLOWS[results.case.flow].parameters
    runs = [
        r for r in results.case.reader("test").runs if results.case.group(r) == group
    ]
    known = [r.parameters for r in runs if set(names) <= set(r.parameters)]
    values = sorted({tuple(float(f"{each[n]:.3g}") for n in names) for each in known})
    listed = ", ".join("/".join(f"{v:g}" for v in each) for each in values)
    return f"{len(runs)} runs: {listed}".rstrip(": ") if runs else "none"


page.table(
    pd.DataFrame(
        {"Flow": results.case.title, "Varies": " / ".join(FLOWS[name].parameters)}
        | {group.capitalize(): values_in(results, group) for group in cases.GROUPS}
        for name, results in flows.items()
    ),
    "The test runs. Probes are fitted on other runs, with the parameters of the first group.",
)

# %% [markdown]
# ## Can we trust the solver?
#
# It keeps the mean of each conserved quantity in each cell, and moves it only through the cell's faces:
#
# $$U_i \leftarrow U_i - \frac{\Delta t}{\Delta x}\big(F_{i+1/2} - F_{i-1/2}\big).$$
#
# What leaves one cell enters the next, so the totals cannot drift. Here is a shock tube in a closed pipe:

# %%
box = Box(cells=(200,), corner=(0,), width=1, boundaries=("wall",))
left = box.centres()[0] < 0.5
gas = Gas(box, np.where(left, 1, 0.125), [0], np.where(left, 1, 0.1), gamma=1.4)

before = gas.conserved[4].sum()
gas.advance(until=2)
drift = gas.conserved[4].sum() / before - 1
print(f"{gas.steps} steps changed the energy by {drift:.0e}")

# %% [markdown]
# Conserving is not the same as being right, so we also hold it to problems whose answers are known.

# %% tags=["remove-input"]
known = checks.run_all()
page.show(
    figures.solver_checks(known),
    "Three problems with exact answers. The blast starts as a ball two cells in radius, and is measured at its front.",
    alt="Computed dots lie on exact curves for a shock tube and a blast radius, and an error falls with slope two.",
)
tube, blast, wave = known["sod"], known["sedov"], known["smooth_wave"]["error"]
page.measured(
    f"The mean error in the tube's density is {np.abs(tube['computed'] - tube['exact']).mean():.4f}. The blast's "
    f"radius ends {blast['computed'][-1] / blast['exact'][-1] - 1:.1%} above Sedov's law. The wave converges at order "
    f"{np.log2(wave[-2] / wave[-1]):.2f}. In a stirred box under gravity, no conserved total drifts by more than "
    f"{max(known['conservation'].values()):.0e}. An atmosphere at rest stays below Mach {known['atmosphere']:.0e}."
)

# %% [markdown]
# ## Four forecasters
#
# The backbones are The Well's own classes: two U-Nets and two Fourier neural operators. Each sees four frames. Ours
# predict the *change* to the next one, as the [probe bound](03_probe_bound.ipynb) assumes. Their error $\varepsilon$ is
# The Well's VRMSE, the RMS error of a field over that field's deviation in space, averaged over the fields. Predicting a
# field's mean scores 1. The rival to beat is **persistence**, which repeats the last frame.

# %% tags=["remove-input"]
rows, ratios = [], {}
for results in flows.values():
    for name in (*ARCHITECTURES, None):
        subject = name and Subject(name)
        first = name == "UNetConvNext"
        row = {
            "Flow": results.case.title if first else "",
            "Model": name or "Persistence",
        }
        row["Weights"] = (
            f"{forecasts.pretraining(results.case, name)['weights']:,}"
            if name
            else ""
        )
        for group in cases.GROUPS:
            present = group in results.groups
            row[group.capitalize()] = (
                estimate(results.error(subject, group)) if present else ""
            )
        if name:
            ratio = results.error(subject, cases.SEEN) / results.error(
                None, cases.SEEN
            )
            ratios[results.case.title, name] = ratio = estimate(ratio)
            row["Model"] += "" if ratio.high < 1 else " ⚠"
        rows.append(row)
page.table(
    pd.DataFrame(rows),
    "The error ε one frame ahead. A ⚠ would mark a backbone that does not clearly beat persistence in distribution.",
    formats=".3f",
)
ends = sorted(ratio.value for ratio in ratios.values())
page.measured(
    f"{sum(ratio.high < 1 for ratio in ratios.values())} of the {len(ratios)} backbones beat persistence in "
    f"distribution. Their errors are from {ends[0]:.2f} to {ends[-1]:.2f} times as large as its error."
)

# %% [markdown]
# A forecaster that is fed its own output meets its own mistakes.

# %% tags=["remove-input"]
found = iter(
    cases.spread(
        forecasts.rollout, [(c, a) for c in chosen.values() for a in ARCHITECTURES]
    )
)
rollouts = {c.title: {a: next(found) for a in ARCHITECTURES} for c in chosen.values()}
page.show(
    figures.rollout_errors(rollouts),
    "The error of a rollout, as the mean of up to four in-distribution runs. Each axis stops a little above "
    "persistence, so a model that is far worse leaves the panel.",
    alt="Curves of error against the number of frames ahead, for four models and persistence on each flow.",
)
ahead = min(4, *(len(each["FNO"]["model"]) for each in rollouts.values()))
page.show(
    figures.rollout_pictures(rollouts, ahead),
    f"Forecasts {ahead} frames ahead, on the grid that the models see.",
    alt="For each flow, the true upward velocity beside the forecasts of the four models.",
)

# %% [markdown]
# ## What a small scale cannot tell
#
# - The shipped backbones have under 4% of the weights of The Well's, and each saw a few thousand windows. They learned
#   something, and they are far from good simulators.
# - On a grid of 16³, the *neck*, which is a U-Net's coarsest layer, has 2 × 2 × 2 cells in UNetConvNext and one in UNetClassic.
# - There is one backbone of each kind, so a difference between two architectures may be a difference between two seeds.
# - Our blast wave is smooth and easy to forecast. The real supernova defeats all four of the paper's models.
#
# The {doc}`fluid guide <../book/guide/fluids>` shows how to run both chapters on the real data and the published models.
#
# ## Exercises
#
# **1.** Why is persistence so much better on convection than on the mixing layer, whose frames are equally far apart?
#
# ```{admonition} Solution
# :class: dropdown
# The gas moves less in one frame. Also, VRMSE divides by a field's deviation in space. In a stratified gas most of that deviation is the steady fall of density
# and pressure with height, which persistence gets for nothing. A low $\varepsilon$ need not mean a good forecast of what
# moves.
# ```
#
# **2.** Does the box convect without heating?
#
# ````{admonition} Solution
# :class: dropdown
# No. The atmosphere is neutral, so the first disturbance stirs it a little and nothing drives it further.
#
# ```python
# for heating in (0, 0.004):
#     gas = FLOWS["convection"].start(np.random.default_rng(0), (32, 32, 16), heating)
#     gas.advance(20)
#     print(heating, gas.velocity[2].std())
# ```
# ````
#
# To simulate other test runs: `phyip run 11 -p seed 1`.
