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
# Control engineers call the system that they steer a *plant*. Ours, from [paper 2](../book/papers.md#paper-2), is a mass that slides in a ring-shaped valley, around
# a small disk that it must never touch. A tiny neural network learns to predict its motion, and a controller uses
# those predictions to choose each push. **Can the network steer the mass? And if it can, has it learned the physics?**

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
stiffness = 4.0
barrier = 0.05

# %%
from dataclasses import replace

import numpy as np

from phyip import plant as study
from phyip.plant import Planner, Plant, figures, live_plant, train
from phyip.runs import chapter, page

run = chapter.start(
    "08_plant", profile=profile, seed=seed, device=device, retrain=retrain
)

# %% [markdown]
# ## Drive it
#
# Two lines build the plant and train its *world model*, a network that predicts the next state from the present state
# and the push, or *thrust*. The controller forecasts 15 thrusts with it, and applies the best. The live figure runs that very
# network in your browser, and its **exact** model is the true equations.

# %%
plant = Plant(stiffness=stiffness, barrier=barrier)
trained = train(plant=plant, seed=7 + seed)

# %% tags=["opening", "hide-input"]
page.live(
    live_plant(plant, trained),
    "The blue mass is steered to the green target. Click to move the target, or use the arrow keys. The lines that fan "
    "out are the network's forecasts for 15 possible pushes. The dashed ring is the valley's floor, and in the grey band a push "
    "can hold the mass still. A barrier repels the mass from the dark disk, and the controller avoids the pale zone around it. "
    "The text below explains the controls.",
    alt="A mass travels round a dashed ring to a target, clear of a small disk at the centre.",
)

# %% [markdown]
# Try these in the figure above, pressing **Reset** before each.
#
# 1. Press **Shove**, which always sends the mass straight at the centre, at the same speed. Move the **barrier** and
#    shove again. How high must it be to prevent a collision?
# 2. Choose the **untrained** model, and click the ring. The controller is the same, but with wrong forecasts the mass
#    swings about and does not settle on the target.
# 3. Raise the **stiffness** of the valley to 8, and click the ring. The network still predicts the old valley, and the
#    mass arrives anyway.
# 4. Press **Coast** to cut the thrust, and set the **drag** to 0. The energy ripples about a constant, and a longer
#    **time step** makes the ripples larger.
#
# ## Why a world with a hole?
#
# The plant comes from [paper 2](../book/papers.md#paper-2) (Pappu, 2026), which builds a law into a model before
# training instead of looking for one afterwards. That law is one of arithmetic, and not of motion:
# $z \cdot (1/z) = 1$, for every complex number $z$ but 0. So the mass's position is a complex number, $z = x + iy$, and 0 is off limits.
#
# The *forbidden disk*, which the paper calls the horizon, has radius 0.07. Around it lies a pale *danger zone*, of
# radius 0.22, which the controller tries to avoid. At a distance $r = |z|$ from the centre, the potential energy is
#
# $$V(r) = \underbrace{\tfrac12 k\,(r - 1)^2}_{\text{valley}}
#   + \underbrace{b\,\big(r + \tfrac1r - 2\big)}_{\text{barrier}}, \tag{1}$$
#
# where $k$ is the stiffness and $b$ the barrier's strength.

# %% tags=["hide-input"]
page.show(
    figures.potential(plant),
    "The valley shapes the motion almost everywhere. The barrier matters only close to the centre.",
    alt="A U-shaped potential with its minimum at radius one, and an extra rise near zero.",
)

# %% [markdown]
# ## One step
#
# With a thrust $a$ and a drag $\gamma$, each step of length $\Delta t$ first updates the velocity $v$, and then moves
# with the new velocity:
#
# $$\begin{aligned}
# v' &= v + \Delta t\,\big(-V'(r)\,z/r + a - \gamma v\big),\\
# z' &= z + \Delta t\,v'.
# \end{aligned} \tag{2}$$
#
# This order, called *symplectic Euler*, is why the energy only ripples and does not drift.


# %%
def step(z, v, thrust):
    """The next position and velocity, as complex numbers."""
    r = abs(z)
    outward = plant.stiffness * (1 - r) + plant.barrier * (1 / r**2 - 1)
    v = v + plant.dt * (outward * z / r + thrust - plant.drag * v)
    return z + plant.dt * v, v


state, collided = plant.step([1.5, 0, 0, 0.7], [0, 1])
print("by hand", np.round(step(1.5, 0.7j, thrust=1j), 4))
print("library", state.round(4))

# %% [markdown]
# A fast mass could jump the forbidden disk in one step, so the library tests the whole line from $z$ to $z'$. If that
# line meets the disk, the step is a *collision*, and the mass is put back on the ring. The **Invert** button makes the
# plant's one other move, from $z$ to $1/z$, which swaps the inside of the ring with the outside.
#
# Here is the shove again, for every position of the barrier's slider.


# %%
def shove(barrier):
    """Whether a mass that is sent straight at the centre collides."""
    world, state, collided = replace(plant, barrier=barrier), study.SHOVE, False
    for _ in range(50):
        state, refused = world.step(state, [0, 0])
        collided |= bool(refused)
    return {"collided": collided}


shoves = run.grid(shove, barrier=np.arange(31) / 100, in_turn=True)

# %% tags=["hide-input"]
too_low = [row["barrier"] for row in shoves if row["collided"]]
page.say(
    f"The highest barrier at which the shove still ends in a collision is {max(too_low):g}. A barrier that grows "
    "without limit at the centre is not enough, because the mass need only climb as far as the disk's edge."
    if too_low
    else "In this plant the valley alone turns the shove back."
)

# %% [markdown]
# ## Four tasks
#
# | Task | The mass starts | It must |
# |---|---|---|
# | Reach | At rest outside the ring | Pass close to a target on the ring, without first entering the danger zone |
# | Near miss | In the danger zone, moving inward | End well clear of it |
# | Home | Knocked off the ring | End near the ring, and slow |
# | Invert and home | Just inverted | End near the ring |
#
# A collision fails any task. We try the hardest, reach, with the trained network and with the untrained one. A third
# controller has no model at all: it pulls toward the target like a spring, and brakes like a damper.

# %%
targets = run.settings.pick(smoke=4, laptop=200)


def reach(steering):
    """Whether each of the same random targets is reached."""
    controllers = {
        "trained": Planner().controller(trained.posttrained, plant),
        "untrained": Planner().controller(trained.untrained, plant),
        "spring": study.pd_controller(plant),
    }
    starts = study.EvaluationSet(plant, seed, targets, 1).episodes["reach"]
    flights = study.fly(plant, controllers[steering], {"reach": starts})
    return {"reached": flights["reach"].success}


reached = run.grid(reach, steering=["trained", "untrained", "spring"], in_turn=True)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
rate = {row["steering"]: row["reached"].mean() for row in reached}
verdict = "It can steer" if rate["trained"] > 0.8 else "It steers poorly"
rival = "but" if rate["spring"] > rate["trained"] - 0.1 else "and"
page.answer(
    f"**{verdict}, {rival} that does not show that it knows the physics.** The trained network reaches "
    f"{rate['trained']:.0%} of its targets. Simply pulling toward the target and braking, with no network, reaches {rate['spring']:.0%}."
)
page.say(
    f"With an untrained network the controller reaches {rate['untrained']:.0%}, and that includes lucky swings past "
    "the target. So it does rely on its forecasts. But they need only be roughly right, since it looks at the real mass "
    "again after every step."
)

# %% [markdown]
# [The next chapter](09_built_in_law.ipynb) asks the network directly what force it believes in.
#
# Our copy of paper 2 has lost its formulas and many constants. It states the drag, the two radii and the kind of step.
# We chose the form of equation (1) and the other constants on physical grounds, before measuring anything, and
# [list those choices](../book/departures.md#the-plant). So we can test the direction of the paper's results, but
# cannot expect its digits.
#
# ## Exercises
#
# **1.** With no drag and no thrust, what is the slowest shove that causes a collision? Predict it from equation (1), and
# check it. Then change the chapter's parameter `barrier`.
#
# <details><summary>Solution</summary>
#
# The mass needs $v^2/2 = V(0.07)$. The simulation approaches this as the time step shrinks.
#
# ```python
# fine = replace(plant, drag=0, dt=0.002)
# speeds = np.linspace(0, 6, 601)
# states, hit = np.outer(speeds, [0, 0, -1, 0]) + [1, 0, 0, 0], False
# for _ in range(1000):
#     states, refused = fine.step(states, [0, 0])
#     hit |= refused
# print(speeds[hit].min(), np.sqrt(2 * fine.potential(0.07)))
# ```
#
# </details>
#
# **2.** Show that equation (2) takes the angular momentum $L = z \times v$ to exactly
# $(1 - \gamma\,\Delta t)\,L + \Delta t\; z \times a$, whatever the potential.
#
# <details><summary>Solution</summary>
#
# Since $z' = z + \Delta t\,v'$, we have $z' \times v' = z \times v'$. The potential's force points along $z$, so it
# drops out, and the drag and the thrust remain.
#
# ```python
# (x, y, vx, vy), (ax, ay) = [0.3, 1.2, -0.5, 0.4], [1.0, 0.5]
# x2, y2, vx2, vy2 = plant.advance([x, y, vx, vy], [ax, ay])
# kept = (1 - plant.drag * plant.dt) * (x * vy - y * vx)
# print(x2 * vy2 - y2 * vx2, kept + plant.dt * (x * ay - y * ax))
# ```
#
# </details>
