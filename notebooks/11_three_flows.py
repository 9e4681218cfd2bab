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
# A planet's state is four numbers, for its position and velocity. A turbulent gas has several in every cell of a grid, which makes it a
# harder place to look for a learned law. Before we ask what a network knows about a gas, we need a simulation that we
# can trust, and networks that have learned something from it. **Can a small network forecast a turbulent gas?**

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
# ## The flows and their equations
#
# [Paper 1](https://arxiv.org/abs/2602.12218) studies networks that forecast three astrophysical flows from
# [The Well](https://arxiv.org/abs/2412.00568), a public collection of simulations. Those three fill 845 GB. So we simulate
# a small *analogue* of each, which has the same kind of motion on a much coarser grid. An analogue is not The Well's data.
#
# | Flow | What happens | Stands in for | Cells in The Well | Cells here |
# |---|---|---|---|---|
# | Mixing layer | Hot gas slides over gas 100 times denser. The boundary rolls up into billows, and what mixes cools | Gas around a galaxy | 128×384 | 32×96 |
# | Convection | Gas is heated from below and cooled from above, so plumes rise and sink | The envelope of a giant star | 256×128×256 | 16³ |
# | Blast wave | Heat is released in a clumpy cloud, and a shock sweeps the gas into a shell | A supernova | 64³ | 16³ |
#
# All three obey the Euler equations of an ideal gas with density $\rho$, velocity $v$ and pressure $P$. Mass, momentum and
# energy flow from place to place, while gravity $g$ pulls and a source $Q$ heats or cools:
#
# $$
# \begin{aligned}
# \partial_t\rho + \nabla\cdot(\rho v) &= 0, \\
# \partial_t(\rho v) + \nabla\cdot(\rho v v) + \nabla P &= \rho g, \\
# \partial_t E + \nabla\cdot\big((E + P)\,v\big) &= \rho\, g\cdot v + Q.
# \end{aligned} \tag{1}
# $$
#
# The energy in a unit of volume is $E = \tfrac32 P + \tfrac12\rho v^2$. Its first part is heat, or *internal energy*, and
# that is what [the next chapter](12_probing_fluids.ipynb) looks for inside the networks.
#
# One simulation is a *run*, saved as a series of snapshots, or *frames*. In the code, a `case` is one flow with its runs and
# its models. `prepare` simulates the runs.

# %%
fluids.prepare(cases)
examples = {flow: fluids.example_run(case) for flow, case in cases.items()}

# %% tags=["hide-input", "opening"]
page.live(
    fluids.flow_film(examples, cases),
    "Our three simulations, each a small stand-in (an analogue) for a much larger one. Dense gas is yellow, and rising gas is red. "
    "In the mixing layer, hot gas slides over cold; it repeats sideways, so we show it twice. Convection and the blast are 3-D, and we show a slice.",
    alt="Density and upward velocity of a layer that has rolled up into billows, of rising and sinking plumes, and of an "
    "explosion in a clumpy cloud.",
)

# %% [markdown]
# ## Can we trust the solver?
#
# The solver keeps the mean $U_i$ of the mass, momentum or energy in each cell $i$. In a time step $\Delta t$ it moves them
# only by the flux $F$ through the cell's faces, which lie $\Delta x$ apart:
#
# $$U_i \leftarrow U_i - \frac{\Delta t}{\Delta x}\big(F_{i+1/2} - F_{i-1/2}\big). \tag{2}$$
#
# What leaves one cell enters the next, so only a source can change the totals. Put dense gas beside thin gas in a closed
# pipe. A *shock*, a moving jump in pressure, forms and bounces between the ends.

# %%
box = fluids.Box(cells=(200,), corner=(0,), width=1, boundaries=("wall",))
left = box.centres()[0] < 0.5
density, pressure = np.where(left, 1, 0.125), np.where(left, 1, 0.1)
gas = fluids.Gas(box, density, [0], pressure, gamma=1.4)

before = gas.conserved[4].sum()
gas.advance(until=2)
drift = gas.conserved[4].sum() / before - 1
print(f"{gas.steps} steps changed the energy by {drift:.0e} of itself")

# %% [markdown]
# A solver can conserve energy and still be wrong, so we also give it three problems with exact answers. The first is the
# same pipe, stopped before the shock reaches an end (`fluids.sod`). The second is a point explosion, whose shock must
# grow with time as $t^{2/5}$ (Sedov's law).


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
# The third is a weak sound wave, which must be back where it began after one period. In a solver of second
# order, twice the cells leave a quarter of the error.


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
    "The solver (dots) against what it should give (lines).",
    alt="Computed dots lie on exact curves for a shock in a pipe and a blast's radius, and an error falls with slope two.",
)
*_, end = blast
*_, coarse, fine = waves.values("error")
page.measured(
    f"The explosion's radius ends within {abs(end['computed'] / end['exact'] - 1):.1%} of Sedov's law. "
    f"Doubling the cells divides the wave's error by {coarse / fine:.1f}."
)

# %% [markdown]
# ## The forecasters
#
# We use the paper's four architectures, in The Well's own code. UNetConvNext and UNetClassic are *U-Nets*, which shrink a
# picture step by step and then rebuild it. FNO and TFNO are *Fourier neural operators*, which split it into waves and work on those. Each model
# was trained on one flow, to look at four frames and predict the next. Here we test one of each family, and
# [the next chapter](12_probing_fluids.ipynb#table-1-ours-and-theirs) gives the errors of all four.
#
# Each flow has a setting that varies between runs: how fast the layer cools, how hard
# the convection is heated, or how dense the cloud is and how fast it cools. Some values never appear in training. Runs with
# those values are *unfamiliar*, or out of distribution (OOD).
#
# The forecast error $\varepsilon$ is the root-mean-square error of a field, such as the pressure, divided by how much that
# field varies in space. It is averaged over the fields. A perfect forecast scores 0, and a uniform field at the right mean
# scores 1. The baseline to beat is *persistence*, which just repeats the last frame.

# %%
MODELS = {name: fluids.Network(name) for name in ("UNetConvNext", "FNO")}
fluids.prepare(cases, MODELS.values())  # passes each model over the runs once


def one_step(case, network):
    """The mean error one frame ahead, of a model or else of persistence."""
    if network:
        errors = fluids.activations(case, network)["error"]
    else:
        errors = fluids.true_totals(case, "test")["persistence error"]
    has_unfamiliar = len(fluids.groups(case)) > 1  # real data may have none
    for group in (
        ["in distribution", "OOD"] if has_unfamiliar else ["in distribution"]
    ):
        yield {"group": group, "error": fluids.mean_over_runs(case, errors, group)}


errors = run.grid(one_step, network=MODELS | {"persistence": None}, **each_flow)

# %% tags=["hide-input"]
page.show(
    figures.forecast_errors(errors, cases),
    "The error one frame ahead, with 95% intervals over the runs. Further left is better."
    + tables.caveats(cases),
    alt="For each flow, dots for the errors of two models and of repeating the last frame.",
)

# %% [markdown]
# The blast is hard on purpose. All four of the paper's models forecast The Well's supernova poorly, and one of its claims rests on that. So
# we gave the cloud clumps smaller than a cell, and spaced its frames unevenly, until our models erred about as much.
#
# ## The answer

# %% tags=["hide-input"]
ratios = [
    rows.ratio("error", network=(name, "persistence"), group=rows.levels("group")[-1])
    for rows in errors.groups("case").values()
    for name in MODELS
]
better = sum(ratio.high < 1 for ratio in ratios)
least, *_, most = sorted(ratio.value for ratio in ratios)
verdict = {len(ratios): "Yes", 0: "No"}.get(better, "Some can")
page.answer(
    f"**{verdict}:** on simulations that they never saw, {'all' if better == len(ratios) else f'{better} of'} our {len(ratios)} networks "
    "clearly beat the simplest forecast, which repeats the last snapshot. They are rough, though: "
    f"{least:.0%} to {most:.0%} of its error remains."
)

# %% [markdown]
# Our models have under 4% as many weights as those published with The Well, and each saw only a few thousand examples. They are far from good
# simulators, and The Well's supernova may be hard for other reasons than our blast is.
# [The fluid guide](../book/guide/fluids.md) lists how the analogues differ, and shows how to use the real data.
#
# ## Exercises
#
# **1.** Does a low $\varepsilon$ in convection mean a good forecast of the plumes?
#
# <details><summary>Solution</summary>
#
# Not by itself. The error is divided by a field's variation in space. Most of that is the steady fall of density and
# pressure with height, which even persistence gets for nothing.
#
# </details>
#
# **2.** Does the gas convect without heating?
#
# <details><summary>Solution</summary>
#
# No. The first disturbance stirs it a little, and nothing drives it further. Compare the typical upward speeds:
#
# ```python
# for heating in (0, 0.004):
#     gas = fluids.FLOWS["convection"].start(np.random.default_rng(0), (32, 32, 16), heating)
#     gas.advance(20)
#     print(heating, gas.velocity[2].std())
# ```
#
# </details>
#
# **3.** Set the parameter `seed` to 1, and run the notebook again. What changes?
#
# <details><summary>Solution</summary>
#
# Every run is simulated from a new random start, so the billows and plumes fall elsewhere. The models stay the same, and
# their errors should move by about the width of their intervals.
#
# </details>
