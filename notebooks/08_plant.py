# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The plant
#
# So far we have trained a model first and looked for physics in it afterwards. {cite:t}`pappu2026reciprocity` works the
# other way round: choose a law, build it into the model, and then check it. The law is the identity
# $z \cdot (1/z) = 1$, which holds for every complex number but 0. So the test bed is a world with a hole at 0.
# We also call this law the *axiom*, and a model that has it built in has a *prior*.
#
# Control engineers call the system that they steer a *plant*. This chapter builds the plant, the next gives it a world
# model, and the third asks what the built-in law was worth.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
stiffness = 4.0
barrier = 0.05

# %%
import numpy as np

from phyip.plant import Plant, figures, live_plant, tables, train
from phyip.runs import chapter, page

run = chapter.start(
    "08_plant", profile=profile, seed=seed, device=device, retrain=retrain
)
plant = Plant(stiffness=stiffness, barrier=barrier)

# %% [markdown]
# (paper2-live)=
# ## Drive it
#
# A mass slides in a ring-shaped valley, whose floor is the dashed circle. The solid disk in the middle is the
# **horizon**, which it must never touch. The orange **danger disk** around that does no harm, but entering it fails the reach task.

# %%
trained = train(plant=plant, seed=7 + seed)
live_plant(plant, trained)

# %% [markdown]
# 1. **Click the plane** to set a target, or focus it and press the arrow keys. A controller now imagines 15
#    futures with a neural network, drawn in red, and takes the first step of the best one.
# 2. Under *Plan with*, choose the **untrained** network. The controller is the same, and only its imagination has
#    changed.
# 3. Press **Coast**, then **Shove**. Touching the horizon is a *cataclysm*. How high a barrier prevents it?
# 4. Set the **drag** to 0 and watch the energy. Then raise the **time step**.
# 5. With a target set, raise the **stiffness**. The networks learned the plant as it was, and nobody has told them.
#
# All of this runs in your browser, with the constants and weights that this page computed.
#
# (paper2-fig2)=
# ## A well and a barrier
#
# The position is a complex number $z = x + iy$, at radius $r = |z|$. The potential has two parts:
#
# $$V(r) = \underbrace{\tfrac12 k\,(r - 1)^2}_{\text{well}}
#   + \underbrace{b\,\big(r + \tfrac1r - 2\big)}_{\text{barrier}}.$$
#
# Both are least at $r = 1$. The barrier grows without limit at the origin, and is the same at $z$ and at $1/z$.
# Here we release the mass outside the ring, with no thrust.

# %%
path = [np.array([1.5, 0, 0, 0.7])]
for _ in range(300):
    state, refused = plant.step(path[-1], [0, 0])
    path.append(state)

# %% tags=["hide-input"]
page.show(
    figures.geometry(plant, np.array(path)),
    "Left: a mass released at the dot swings across the ring while drag slows it. Right: the potential along a "
    "radius, with the horizon in grey and the danger disk in orange. The plant's units have no dimension. "
    "This is our counterpart of the paper's Fig. 2.",
    alt="A looping path around a dashed unit circle with two small disks at its centre, and a U-shaped potential "
    "with its minimum at radius one and an extra rise near zero.",
)

# %% [markdown]
# ## One step
#
# With a thrust $a$ and a drag $\gamma$, the plant updates the velocity first and then moves with the *new* velocity:
#
# $$\begin{aligned}
# v' &= v + \Delta t\,\Big(-V'(r)\,\frac{z}{r} + a - \gamma v\Big),\\
# z' &= z + \Delta t\,v'.
# \end{aligned}$$


# %%
def step(z, v, thrust, drag):
    """The next position and velocity, as complex numbers."""
    r = abs(z)
    outward = plant.stiffness * (1 - r) + plant.barrier * (1 / r**2 - 1)
    v = v + plant.dt * (outward * z / r + thrust - drag * v)
    return z + plant.dt * v, v


print(np.round(step(1.5, 0.7j, thrust=1j, drag=plant.drag), 4))

# %% [markdown]
# The library does the same for any batch of states $(x, y, v_x, v_y)$. It also limits the thrust's length, and says
# whether the step was refused.

# %%
state, refused = plant.step([1.5, 0, 0, 0.7], [0, 1])
print(state.round(4), refused)

# %% [markdown]
# The order of the two updates matters. This one, *symplectic Euler*, preserves area in the space of positions and
# velocities when there is no drag. Moving with the old velocity does not. The experiment coasts both ways, and
# `run.grid` gathers a labelled row from each.


# %%
def coast(velocity, steps=300):
    """The energy along a path that moves with the new or the old velocity."""
    z, v, states = 1.3, 0.7j, []
    for _ in range(steps):
        states.append([z.real, z.imag, v.real, v.imag])
        moved, next_v = step(z, v, thrust=0, drag=0)
        z, v = {"new": moved, "old": z + plant.dt * v}[velocity], next_v
    energy = plant.energy(states)
    drift = abs(energy / energy[0] - 1).max()
    return {"time": plant.dt * np.arange(steps), "energy": energy, "drift": drift}


results = run.grid(coast, velocity=["new", "old"], in_turn=True)

# %% tags=["hide-input"]
new, old = (results.one("drift", velocity=name) for name in ("new", "old"))
page.show(
    figures.energy_drift(results),
    "With no drag and no thrust, the energy |v|²/2 + V should stay where it starts. It strays by up to "
    f"{new:.0%} with the new velocity, and by {old:.0%} with the old.",
    alt="Energy against time. One curve ripples around a constant, and the other climbs.",
)

# %% [markdown]
# ## The forbidden set
#
# Checking only where a step ends would let a fast mass jump the horizon. So the plant tests the whole segment from
# $z$ to $z'$. If it meets the horizon, the step is refused: the mass is put back on the ring at its old angle, and part
# of its velocity is reversed.

# %%
fast = np.array([0.16, 0.03, -6.5, 0])
print("unchecked:", plant.advance(fast, [0, 0]).round(2))
state, refused = plant.step(fast, [0, 0])
print("checked:  ", state.round(2), refused)

# %% [markdown]
# The plant has one more move. *Inversion* sends $z$ to $1/z$, and so $v$ to $-v/z^2$. It swaps the inside of the ring
# with the outside, and doing it twice changes nothing. The same segment test applies, and a refused inversion leaves
# the mass where it was.

# %%
once, refused = plant.invert([[2, 0, 0, 1], [0, 2, 0, 1]])
twice, _ = plant.invert(once)
print(once, refused, twice, sep="\n")

# %% tags=["hide-input"]
page.show(
    figures.refusals(plant, fast),
    "Left: both ends of this step lie outside the horizon, but the segment does not. Right: inversion is refused "
    "from the pink region, since 1/z then lies across the origin from z.",
    alt="A short line passing through the horizon disk, and a map in which a narrow band along the vertical axis "
    "is shaded.",
)

# %% [markdown]
# The origin itself is no state at all: asking the plant to step or invert it raises an error.
#
# ## Four tasks
#
# | Task | Starts | Succeeds if the mass |
# |---|---|---|
# | Reach | At rest outside the ring | Comes close to a target on the ring, without first entering the danger disk |
# | Near miss | In the danger disk, moving inward | Ends well clear of it |
# | Home | Shoved off the ring | Ends near the ring, and slow |
# | Invert and home | Just inverted | Ends near the ring |
#
# A cataclysm fails any task.
#
# ## Whose numbers are these?
#
# ```{admonition} The paper reports
# :class: paper
# A unit mass with a drag of 0.16, a horizon of radius 0.07 and a danger disk of radius 0.22, stepped by symplectic
# Euler with a test on the segment.
# ```
#
# Our copy of the paper has lost its formulas and many of its constants. So each one below is **stated** in the text,
# **inferred** from it, or **chosen** by us. We fixed the chosen ones on physical grounds before measuring anything.

# %% tags=["hide-input"]
page.table(tables.plant_constants(plant), "The plant's constants.")

# %% tags=["hide-input"]
page.table(
    tables.task_constants(),
    "The tasks' constants. Starts are uniform in each range, and in angle.",
)

# %% [markdown]
# ## What held
#
# The plant can be rebuilt from the paper's description, and its rules do what they are meant to: no step ends inside
# the horizon or passes through it. But with so many constants chosen, our plant is a relative of the paper's and not a
# copy. We can test whether each published change goes the same way here. We cannot expect its digits, and
# {doc}`10_what_the_prior_buys` measures how much the conclusions depend on our choices.
#
# ## Exercises
#
# **1.** A mass leaves the ring straight toward the centre, with no drag and no thrust. Use energy to predict the least
# speed that causes a cataclysm, and check it.
#
# ````{admonition} Solution
# :class: dropdown
# It needs $v^2/2 = V(0.07)$. The simulated threshold approaches this as the time step shrinks.
#
# ```python
# fine = Plant(stiffness=stiffness, barrier=barrier, drag=0, dt=0.002)
# speeds = np.linspace(0, 6, 601)
# states, hit = np.outer(speeds, [0, 0, -1, 0]) + [1, 0, 0, 0], False
# for _ in range(1000):
#     states, refused = fine.step(states, [0, 0])
#     hit |= refused
# print(speeds[hit].min(), np.sqrt(2 * fine.potential(0.07)))
# ```
# ````
#
# **2.** Does inversion conserve energy? Where does it?
#
# ````{admonition} Solution
# :class: dropdown
# In general it does not. The barrier is unchanged, but the well is not, and the speed is divided by $r^2$. On the ring
# $1/z = \bar z$, so the position is only mirrored and the energy is kept.
#
# ```python
# states = np.array([[0.5, 0, 0, 1], [0.6, 0.8, 0, 1], [2, 0, 0, 1]])
# print(plant.energy(states), plant.energy(plant.invert(states)[0]))
# ```
# ````
#
# **3.** Show that a step changes the angular momentum $L = x v_y - y v_x$ to exactly
# $(1 - \gamma\,\Delta t)\,L + \Delta t\,(x a_y - y a_x)$, whatever the potential. We will need this.
#
# ````{admonition} Solution
# :class: dropdown
# Since $z' = z + \Delta t\,v'$, we have $z' \times v' = z \times v'$. The potential's force points along $z$, so it
# drops out of $z \times v'$, and the drag and the thrust remain.
#
# ```python
# (x, y, vx, vy), (ax, ay) = [0.3, 1.2, -0.5, 0.4], [1.0, 0.5]
# x2, y2, vx2, vy2 = plant.advance([x, y, vx, vy], [ax, ay])
# print(x2 * vy2 - y2 * vx2, (1 - plant.drag * plant.dt) * (x * vy - y * vx) + plant.dt * (x * ay - y * ax))
# ```
# ````
#
# **4.** Edit `coast` to add a third way, `"mean"`, which moves with the mean of the old and the new velocity. Add it to
# the grid and redraw the figure. Is the energy kept?
#
# ````{admonition} Solution
# :class: dropdown
# It is not. This step also stretches area, by half as much as the old velocity's, so the energy climbs more slowly.
#
# ```python
# def coast(velocity, steps=300):
#     share = {"new": 1, "mean": 0.5, "old": 0}[velocity]
#     z, v, states = 1.3, 0.7j, []
#     for _ in range(steps):
#         states.append([z.real, z.imag, v.real, v.imag])
#         _, next_v = step(z, v, thrust=0, drag=0)
#         z, v = z + plant.dt * (share * next_v + (1 - share) * v), next_v
#     return {"time": plant.dt * np.arange(steps), "energy": plant.energy(states)}
#
#
# figures.energy_drift(run.grid(coast, velocity=["new", "mean", "old"], in_turn=True))
# ```
# ````
#
# To rerun this chapter: `phyip run 08 -p seed 1`. It also takes `stiffness` and `barrier`.
