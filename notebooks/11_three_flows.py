# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# (paper1-fig9)=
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

# %%
import numpy as np
import torch

from phyip import fluids
from phyip.fluids import figures, tables
from phyip.runs import chapter, page

run = chapter.start(
    "11_three_flows", profile=profile, seed=seed, device=device, retrain=retrain
)
cases = fluids.choose(
    run.settings, well_path, max_cells=max_cells, checkpoints=checkpoints
)
each_flow = {"case": cases, "in_turn": bool(well_path)}  # real data fills the memory

# %% [markdown]
# A *case* is one flow, with its data and its models. We simulate whatever is not yet stored, and take one run of each.

# %%
fluids.prepare(cases)
films = {case.title: fluids.example_run(case) for case in cases.values()}

# %% tags=["hide-input"]
page.show(
    figures.portraits(films),
    "One run of each flow, in the simulation's own units and on its own grid, before any averaging. The two 3-D flows are cut "
    "through the middle. The blast's shell is lost among the clumps of density, and shows in the velocity.",
    alt="Density and upward velocity of a rolled-up shear layer, of plumes in a stratified box, and of an "
    "explosion in a clumpy cloud.",
)

# %% [markdown]
# Drag the slider to run them. Dense gas is bright, and rising gas is red.

# %% tags=["hide-input"]
figures.frame_slider(films)

# %% [markdown]
# (paper1-eq20)=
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
# | Physics | A turbulent cloud, and pressures that span many decades | A stirred cloud with clumps smaller than a cell, and a cooling rate of $\rho^2 T$ |
# | Frames | 59, unevenly spaced | 15, each 20% to 75% later than the last, at random |
# | What varies | The cloud, within one environment | The cloud, its mean density and its cooling |
#
# The real supernova defeats all four of the paper's models, and its claim about fine-tuning rests on that. So we chose the
# clumps and the gaps between frames to give our models a like error.
# ```
#
# The analogues are written in The Well's format and read by The Well's own loader, so real data takes the same path.
#
# ## Parameters that pretraining never saw
#
# The paper describes test runs with unseen parameters, and its authors may have used variants of the data. As published,
# The Well's test splits hold new runs but no new parameter values. For a test out of distribution (OOD) we keep whole
# values away from pretraining, and from the runs that fit the probes. Some lie between the values seen, and some beyond.

# %% tags=["hide-input"]
page.table(
    tables.parameter_table(cases),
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
box = fluids.Box(cells=(200,), corner=(0,), width=1, boundaries=("wall",))
left = box.centres()[0] < 0.5
density, pressure = np.where(left, 1, 0.125), np.where(left, 1, 0.1)
gas = fluids.Gas(box, density, [0], pressure, gamma=1.4)

before = gas.conserved[4].sum()
gas.advance(until=2)
drift = gas.conserved[4].sum() / before - 1
print(f"{gas.steps} steps changed the energy by {drift:.0e}")

# %% [markdown]
# Conserving is not the same as being right, so we also hold it to problems whose answers are known. `fluids.sod` stops
# the same tube before a wave reaches either end. A point explosion of energy $E$ sends out a shock whose radius is
# Sedov's $R = 1.15\,(E t^2/\rho)^{1/5}$.


# %%
def sedov(cells=32):
    """The radius of a point explosion's shock, from one octant."""
    box = fluids.Box((cells,) * 3, (0, 0, 0), 1, ("wall",) * 3)
    radius = np.linalg.norm(box.centres(), axis=0)
    core = radius < 2 * box.spacing
    heat = 2 / 3 * core / (8 * core.sum() * box.spacing**3)
    gas = fluids.Gas(box, 1, [0, 0, 0], 1e-5 + heat)
    for time in np.geomspace(0.05, 0.5, 6):
        gas.advance(time)
        peak = np.median(np.sort(gas.pressure, axis=None)[-cells:])
        front = radius[gas.pressure > peak / 2].max()
        yield {"time": time, "computed": front, "exact": 1.15167 * time**0.4}


tube, blast = run.grid(fluids.sod), run.grid(sedov)

# %% [markdown]
# A weak sound wave is back where it began after one period. If the solver is of second order, twice the cells leave a
# quarter of the error.


# %%
def sound_wave(cells, amplitude=1e-6):
    """The mean error in density, after one period along a diagonal."""
    box = fluids.Box((cells, cells), (0, 0), 1, ("periodic",) * 2)
    wave = amplitude * np.sin(2 * np.pi * np.sum(box.centres(), axis=0))
    gas = fluids.Gas(box, 1 + wave, [wave / 2**0.5] * 2, 0.6 + wave)
    gas.advance(2**-0.5)
    return {"error": np.abs(gas.density - 1 - wave).mean() / amplitude}


waves = run.grid(sound_wave, cells=[16, 32, 64, 128])

# %% tags=["hide-input"]
page.show(
    figures.solver_checks(tube, blast, waves),
    "Three problems with exact answers. The blast starts as a ball two cells in radius, and is measured at its front.",
    alt="Computed dots lie on exact curves for a shock tube and a blast radius, and an error falls with slope two.",
)
miss, (*_, end) = tube.one("computed") - tube.one("exact"), blast
*_, coarse, fine = waves.values("error")
page.measured(
    f"The mean error in the tube's density is {np.abs(miss).mean():.4f}. The blast's radius ends "
    f"{end['computed'] / end['exact'] - 1:.1%} above Sedov's law. The wave converges at order {np.log2(coarse / fine):.2f}."
)

# %% [markdown]
# Gravity needs two more checks. In a violently stirred box, the energy must be conserved with its potential part.


# %%
def stirred_box(draw=0):
    """The relative drift of each conserved total, between a floor and a lid."""
    box = fluids.Box((12, 10, 8), (0, 0, 0), 1.5, ("periodic", "periodic", "wall"))
    noise = np.random.default_rng(draw).uniform(0.5, 1.5, (5, *box.cells))
    density, u, v, w, pressure = noise
    gas = fluids.Gas(box, density, [u, v, w - 1], pressure, gravity=1)

    def totals():
        energy = gas.conserved[4] + gas.density * box.centres()[2]
        return np.sum([*gas.conserved[:3], energy], axis=(1, 2, 3))

    before = totals()
    gas.advance(5)
    names = ("mass", "x momentum", "y momentum", "energy")
    for name, ratio in zip(names, totals() / before, strict=True):
        yield {"total": name, "drift": abs(ratio - 1)}


# %% [markdown]
# And an atmosphere whose pressure holds up its weight must stay at rest.


# %%
def atmosphere():
    """The largest Mach number in three scale heights, after 20 sound crossings."""
    box = fluids.Box((4, 4, 32), (0, 0, 0), 3 / 8, ("periodic", "periodic", "wall"))
    density = np.exp(-box.centres()[2])
    pressure = fluids.balanced_pressure(density, np.exp(-3), box.spacing)
    gas = fluids.Gas(box, density, [0, 0, 0], pressure, gravity=1)
    gas.advance(20 * 3 / gas.gamma**0.5)
    return {"mach": np.abs(gas.velocity).max() / gas.gamma**0.5}


stirred, at_rest = run.grid(stirred_box), run.grid(atmosphere)

# %% tags=["hide-input"]
largest = max(*stirred.values("drift"), np.finfo(float).eps)
page.measured(
    f"In a stirred box under gravity, no conserved total drifts by more than {largest:.0e}. "
    f"An atmosphere at rest stays below Mach {at_rest.one('mach'):.0e}."
)

# %% [markdown]
# ## Four forecasters
#
# The backbones are The Well's own classes: two U-Nets and two Fourier neural operators. Each sees four frames. Ours
# predict the *change* to the next one, as the [probe bound](03_probe_bound.ipynb) assumes. Their error $\varepsilon$ is
# The Well's VRMSE, the RMS error of a field over that field's deviation in space, averaged over the fields. Predicting a
# field's mean scores 1. The rival to beat is **persistence**, which repeats the last frame.
#
# Each is pretrained from three seeds, and this chapter shows the first. `fluids.prepare` has already run it over every
# test window, and kept its error. Here we average those.

# %%
BACKBONES = {name: fluids.Network(name) for name in fluids.ARCHITECTURES}


def one_step(case, network):
    """The mean error one frame ahead, in each group of test runs."""
    if network:
        errors = fluids.activations(case, network)["error"]
        weights = fluids.pretraining(case, network.architecture)["weights"]
    else:
        errors, weights = fluids.true_totals(case, "test")["persistence error"], 0
    for group in fluids.groups(case):
        error = fluids.mean_over_runs(case, errors, group)
        yield {"group": group, "error": error, "weights": weights}


errors = run.grid(one_step, network=BACKBONES | {"persistence": None}, **each_flow)
ratios = [
    errors.ratio(
        "error", network=(name, "persistence"), case=flow, group="in distribution"
    )
    for flow in cases
    for name in BACKBONES
]

# %% tags=["hide-input"]
page.table(
    tables.forecast_table(errors, cases),
    "The error ε one frame ahead. A ⚠ would mark a backbone that does not clearly beat persistence in distribution."
    + tables.caveats(cases),
    formats=".3f",
)
ends = sorted(ratio.value for ratio in ratios)
page.measured(
    f"{sum(ratio.high < 1 for ratio in ratios)} of the {len(ratios)} backbones beat persistence in "
    f"distribution. Their errors are from {ends[0]:.2f} to {ends[-1]:.2f} times as large as its error."
)

# %% [markdown]
# A forecaster that is fed its own output meets its own mistakes. In a *rollout*, each forecast takes the place of the
# true frame in the input for the next.


# %%
def roll_out(case, network):
    """Feed a backbone its own forecasts, on in-distribution test runs."""
    model = network.model(case)
    runs = case.batch_size(4)
    truth = fluids.first_frames(case, model.channels, runs=runs, frames=16)
    scored = [model.channels.index(name) for name in fluids.input_channels(case)]
    frames, last_given = truth.clone(), truth[:, fluids.HISTORY - 1]
    for step in range(fluids.HISTORY, truth.shape[1]):
        history = frames[:, step - fluids.HISTORY : step]
        with torch.no_grad():
            frames[:, step] = model(history.to(case.settings.device))
        forecast, true = frames[:, step], truth[:, step]
        yield {
            "ahead": step - fluids.HISTORY + 1,
            "error": fluids.vrmse(forecast, true)[:, scored].mean().item(),
            "persistence": fluids.vrmse(last_given, true)[:, scored].mean().item(),
            "forecast": fluids.upward_cut(forecast[0], model.channels),
            "true": fluids.upward_cut(true[0], model.channels),
        }


rollouts = run.grid(roll_out, network=BACKBONES, **each_flow)

# %% tags=["hide-input"]
page.show(
    figures.rollout_errors(rollouts, cases),
    "The error of a rollout, as the mean of up to four in-distribution runs, on a log scale. Above the dotted line at 1, a "
    "forecast is worse than the true field's mean.",
    alt="Curves of error against the number of frames ahead, for four models and persistence on each flow.",
)
ahead = min(4, *(max(rollouts.values("ahead", case=flow)) for flow in cases))
page.show(
    figures.rollout_pictures(rollouts, cases, ahead),
    f"Forecasts {ahead} frames ahead, on the grid that the models see.",
    alt="For each flow, the true upward velocity beside the forecasts of the four models.",
)

# %% [markdown]
# ## What a small scale cannot tell
#
# - The shipped backbones have under 4% of the weights of The Well's, and each saw a few thousand windows. They learned
#   something, and they are far from good simulators.
# - They are also shallower, so that the *neck*, which is a U-Net's coarsest layer, keeps 4 × 12 or 4 × 4 × 4 cells.
# - Our blast is hard partly because the time to the next frame is random, and partly because its clumps are not resolved.
#   The real supernova may be hard for other reasons.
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
#     gas = fluids.FLOWS["convection"].start(np.random.default_rng(0), (32, 32, 16), heating)
#     gas.advance(20)
#     print(heating, gas.velocity[2].std())
# ```
# ````
#
# **3.** Edit `roll_out` so that each forecast starts from the true frames. How much of the error came from the model's
# own mistakes?
#
# ````{admonition} Solution
# :class: dropdown
# Change one line, and run the notebook again. Each point is now an error one frame ahead, so what is left of a curve's
# rise comes from the flow itself, as it changes along the run.
#
# ```python
# history = truth[:, step - fluids.HISTORY : step]
# ```
# ````
#
# To simulate other test runs: `phyip run 11 -p seed 1`.
