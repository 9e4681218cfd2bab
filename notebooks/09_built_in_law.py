# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A world model with a law built in
#
# A controller that plans with a learned model is only as careful as the model's imagination. Near the horizon that
# matters most, and there is least data. {cite:t}`pappu2026reciprocity` tells a small network about the forbidden point
# in three ways: through its inputs, its loss and its planner. This chapter repeats that experiment once, at the
# paper's sizes.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
reciprocity_features = True
energy_weight = 0.1

# %%
import time
from dataclasses import replace

import numpy as np

from phyip import plant as study
from phyip.plant import Planner, Plant, Recipe, claims, figures, tables, train
from phyip.runs import chapter, page

run = chapter.start(
    "09_built_in_law", profile=profile, seed=seed, device=device, retrain=retrain
)

# %% [markdown]
# The numbers of trials are the paper's. So is the training seed, 7, to which the chapter's `seed` is added. A `Recipe` holds every choice about training.

# %%
plant = Plant()
recipe = Recipe(
    reciprocity_features=reciprocity_features, energy_weight=energy_weight
)
run_seed = 7 + seed
episodes = {"reach": 12, "near miss": 8, "home": 8, "invert and home": 8}
starts = 40

trained = train(plant=plant, recipe=recipe, seed=run_seed)
models = {"Pretrained": trained.pretrained, "Post-trained": trained.posttrained}

# %% [markdown]
# A model is a *step function*, from states and thrusts to next states. In an *open-loop* rollout it is fed its own
# predictions. We roll out both models and the true plant from the same starts near the horizon.


# %%
def imagine(step, states):
    """Open-loop paths, under a thrust toward the nearest point of the ring."""
    pull = study.pd_controller(plant)
    home = states[:, :2] / study.radius(states)[:, None]
    path = [states]
    for _ in range(study.OPEN_LOOP_STEPS):
        path.append(step(path[-1], pull(path[-1], home)))
    return np.stack(path, axis=1)


test = study.EvaluationSet(plant, run_seed, episodes, starts)
steps = {"True plant": plant.advance, **models}
paths = {name: imagine(step, test.near_misses) for name, step in steps.items()}

# %% tags=["hide-input"]
page.show(
    figures.imagined_rollouts(paths),
    f"The same {starts} near misses, as they happen and as the model imagines them before and after post-training. "
    "Each starts at a dot and is pulled outward by a spring and a damper. Heavy paths meet the horizon.",
    alt="Three close-ups of the danger disk, each with paths that start inside it, head for the horizon and mostly "
    "turn away.",
)

# %% [markdown]
# (paper2-fig1)=
# ## The loop
#
# The model is *pretrained* on random thrusts, away from the origin. A copy is then *post-trained* on transitions from
# the four tasks of {doc}`08_plant`. Either one can be handed to the controller.

# %% tags=["hide-input"]
page.show(
    figures.loop_diagram(),
    "Our counterpart of the paper's Fig. 1. Training happens once. The control loop runs at every step, and the model never moves the real mass.",
    alt="A flow chart. Random transitions train a pretrained model, and task transitions turn it into a post-trained "
    "one. Below, a loop proposes thrusts, imagines each with a model, takes the cheapest and steps the true plant.",
)

# %% [markdown]
# (paper2-model)=
# ## The law as inputs
#
# The network sees the state $s = (x, y, v_x, v_y)$, the thrust $a$, and two **reciprocity features**. It predicts the
# change of state:
#
# $$\hat s' = s + f\big(s,\ a,\ |z|,\ 1/|z|\big).$$


# %%
def predict(model, state, thrust):
    """The network's forward pass."""
    r = np.hypot(*state[:2])
    h = (np.array([*state, *thrust, r, 1 / r]) - model.mean) * model.gain
    (w1, b1), (w2, b2), (w3, b3) = model.layers
    h = np.tanh(w1 @ h[:, None] + b1)
    h = np.tanh(w2 @ h + b2)
    return state + (w3 @ h + b3).ravel()


state, thrust = np.array([1.5, 0, 0, 0.7]), np.array([0, 1])
print("by hand", predict(trained.posttrained, state, thrust).round(3))
print("library", trained.posttrained(state, thrust).round(3))
print("truth  ", plant.advance(state, thrust).round(3))

# %% [markdown]
# (paper2-fig4)=
# ## The law as a loss
#
# With $\hat z$ the predicted position, the loss is the batch mean of four terms: the squared error, the axiom, a hinge at the
# horizon, and the energy.
#
# $$\begin{aligned}
# &\tfrac14\big(1.4\,|\hat z - z'|^2 + 0.85\,|\hat v - v'|^2\big)\\
# +\ &\lambda_\text{axiom}\,\big|\hat z \cdot (1/\hat z) - 1\big|^2\\
# +\ &\lambda_\text{hinge}\,\max(0,\ 0.07 + \text{margin} - |\hat z|)^2\\
# +\ &\lambda_\text{energy}\,\big(E(\hat s') - E(s')\big)^2
# \end{aligned}$$
#
# If $\hat z$ is 0 to machine precision, a large constant replaces the axiom term. Look at that term again before you
# go on: for which predictions is it *not* zero?
#
# To see what the loss taught, ask each model how a mass at rest starts to move. Its velocity after one step, over
# $\Delta t$, is the force that the model believes in.


# %%
def implied_force(step, r):
    """The outward force on a mass at rest at each radius, averaged over angles."""
    outward = np.exp(2j * np.pi * np.arange(24) / 24)[:, None]
    at_rest = study.pack(r * outward, 0 * r * outward)
    v = study.velocity(step(at_rest, [0, 0]))
    return np.real(v / outward).mean(axis=0) / plant.dt


radii = np.linspace(study.HORIZON, 2, 200)
forces = {name: implied_force(step, radii) for name, step in steps.items()}
push = {name: implied_force(step, 0.1).item() for name, step in steps.items()}

# %% tags=["hide-input"]
page.show(
    figures.learning(trained.curve, recipe, radii, forces),
    "Left: the error on held-out task transitions, every 20 steps, as in the paper's Fig. 4. Right: the outward force on a mass at rest, read "
    "from each model's predicted velocity and averaged over angles. No pretraining transition starts at a smaller "
    "radius than the thin line's.",
    alt="A training curve in two stages on a logarithmic axis, and force against radius for the true plant and both "
    "models. The true force rises steeply inside the danger disk.",
)
page.measured(
    f"At radius 0.1, just outside the horizon, the true outward force is {push['True plant']:.1f}. The pretrained "
    f"model believes {push['Pretrained']:.1f}, and the post-trained one {push['Post-trained']:.1f}."
)

# %% [markdown]
# (paper2-planner)=
# ## The law in the planner
#
# *Model-predictive control* (MPC) asks the model what each of 15 thrusts would do if held for a few steps. It applies
# the cheapest for one step, and asks again. The forbidden set enters as a cost.

# %%
planner, model = Planner(), trained.posttrained
state, target = np.array([1.0, 0, 0, 0]), np.array([0.0, 1])
thrusts = study.candidates(state[None], target[None], plant.max_thrust)[0]

imagined, cost = np.tile(state, (15, 1)), 0
for _ in range(planner.lookahead):
    imagined = model(imagined, thrusts)
    z, v = imagined[:, :2], imagined[:, 2:]
    r = np.linalg.norm(z, axis=1)
    cost += np.linalg.norm(z - target, axis=1)
    cost += planner.speed_cost * (v**2).sum(1)
    cost += planner.effort_cost * (thrusts**2).sum(1)
    cost += planner.danger_cost * np.maximum(0.22 - r, 0) + 1000 * (r <= 0.07)

mpc = planner.controller(model, plant)
print("by hand", thrusts[cost.argmin()].round(3))
print("library", mpc(state[None], target[None])[0].round(3))

# %% [markdown]
# Now the planner flies every episode of the four tasks, once with each model.

# %%
flights = {
    name: study.fly(plant, planner.controller(model, plant), test.episodes)
    for name, model in models.items()
}

# %% tags=["hide-input"]
page.show(
    figures.task_paths(flights),
    "The true paths when MPC plans with each model, from the same starts (dots) to the same targets (crosses). "
    "Titles count the successes, and any failed episode is black.",
    alt="Eight small plots of paths in the plane, one for each of four tasks and two models.",
)

# %% [markdown]
# (paper2-scores)=
# ## Three questions, kept apart
#
# The paper offers its way of scoring, more than its toy, as the thing to reuse. Beside the usual one-step error it asks
# three things. Does the model **obey the law**? Does it **imagine the forbidden set**? Is it **of use for control**?
# `evaluate` puts them to any step function, and {doc}`../book/guide/plant` shows how to
# carry them over to another world with `phyip.examine`.
# So the whole experiment is to train, and then to evaluate both stages.


# %%
def train_and_evaluate(seed, recipe=recipe):
    """One run of the paper's experiment, with a row for each stage."""
    started = time.perf_counter()
    trained = train(plant=plant, recipe=recipe, seed=seed)
    seconds = time.perf_counter() - started
    for name in ("Pretrained", "Post-trained"):
        model = trained.stages[name]
        cost = {"parameters": model.parameters.size, "seconds": seconds}
        scores = study.evaluate(
            model, plant=plant, episodes=episodes, starts=starts, seed=seed
        )
        yield {"model": name, **cost, **scores}


first = run.grid(train_and_evaluate, seed=run_seed, in_turn=True)

# %% [markdown]
# ```{admonition} The paper reports
# :class: paper
# | Score | Pretrained | Post-trained |
# |---|---|---|
# | One-step MSE | 0.00243 | 0.00163 |
# | Energy MAE | 0.03212 | 0.02478 |
# | Axiom violations | 0 | 0 |
# | Mean axiom gap | 5.33e-17 | 5.79e-17 |
# | Imagined collisions | 4/40 | 0/40 |
# | Reach | 10/12 | 11/12 |
# | Best reach distance | 0.199 | 0.165 |
# | Each of the other three tasks | 8/8 | 8/8 |
# | All episodes | 34/36 | 35/36 |
# | Cataclysms | 0 | 0 |
# ```

# %% tags=["hide-input"]
table = tables.run_scores(first, episodes, starts).set_index("Model")
table = table.drop(columns=["Seed", "Angular-momentum gap"])
page.table(
    table.T.reset_index(names="We measure"),
    f"One run, with seed {run_seed}. Our random numbers are not the paper's, so a shared seed is only a convention. "
    "The paper defines overall success as the last row, and reports the pooled count.",
)

# %% [markdown]
# ## The control: run it again
#
# The table above is one draw of the data, the weights and the episodes. Here are some more, at the same sizes. They run
# in turn, so that no run slows another's clock.

# %%
reruns = run.settings.pick(smoke=1, laptop=6)
others = range(run_seed + 1, run_seed + 1 + reruns)
repeats = run.grid(train_and_evaluate, seed=others, in_turn=True)

# %% tags=["hide-input"]
shown = [
    "One-step MSE",
    "Imagined collisions",
    "Reach success",
    "Best reach distance",
]
table = tables.run_scores(repeats, episodes, starts).groupby("Seed")[shown]
page.table(table.agg(" → ".join).reset_index(), "Pretrained → post-trained.")


def moves(score):
    pairs = repeats.pairs(score, model=("Post-trained", "Pretrained"))
    changes = np.array([after.value - before.value for after, before in pairs])
    return f"falls in {(changes < 0).sum()}, stays in {(changes == 0).sum()} and rises in {(changes > 0).sum()}"


page.measured(
    f"Over these {reruns} runs the one-step error {moves('mse')}. The count of imagined collisions "
    f"{moves('imagined_collisions')}. The count of reach successes {moves('reach_success')}."
)

# %% [markdown]
# ## What held
#
# One run can settle what the model costs. The time below covers collecting the data and both stages of training, on
# the machine that built this page. The cost is the same whatever the model learns, so this claim has no gate, and a
# network that takes no training step should meet it too.

# %%
idle = {"No steps": replace(recipe, pretrain_steps=0, posttrain_steps=0)}
untrained = run.grid(train_and_evaluate, seed=others, recipe=idle, in_turn=True)
note = f"Wall-clock time, over {reruns} seeds."
run.record(
    claims.R7, repeats, note=note, controls={"the untrained network": untrained}
)

# %% [markdown]
# One run cannot settle the other claims. One episode in twelve is the smallest change that the reach score can show, and
# post-training brings new data, more steps and a lower learning rate all at once. {doc}`10_what_the_prior_buys` takes
# these apart, and gives the other verdicts.
#
# ## The constants
#
# *PD* is a controller with no model: a spring toward the target, and a damper.

# %% tags=["hide-input"]
page.table(
    tables.model_constants(recipe),
    "The model and its training. Inputs are standardised on both training sets.",
)

# %% tags=["hide-input"]
page.table(tables.control_constants(planner), "The controllers and the scores.")

# %% [markdown]
# ## Exercises
#
# **1.** Count the network's parameters by hand. How many serve the two reciprocity features?
#
# ````{admonition} Solution
# :class: dropdown
# The layers have $9 \cdot 32 + 33 \cdot 32 + 33 \cdot 4 = 1476$, of which $2 \cdot 32 = 64$ read those features.
#
# ```python
# print([weights.size + biases.size for weights, biases in trained.posttrained.layers])
# ```
# ````
#
# **2.** An error means little without a baseline. Score the "model" that moves in a straight line at constant
# velocity and knows no force at all. How does its MSE compare, and can MPC fly with it?
#
# ````{admonition} Solution
# :class: dropdown
# Its error is small in absolute terms, since one step changes little. But it ignores the thrust, so every candidate
# has the same imagined path, and the effort cost makes the planner coast.
#
# ```python
# def straight_line(states, actions):
#     return states + plant.dt * np.hstack([states[:, 2:], 0 * actions])
#
#
# found = study.evaluate(straight_line, episodes=50, seed=run_seed)
# print(f"MSE {found['mse']}, reach {found['reach_success']}")
# ```
# ````
#
# **3.** Is the pretrained model's trouble near the horizon a matter of training, or of data? Change the recipe so that
# pretraining starts as far in as the near misses do, at radius 0.14. Run the experiment again, and count the imagined
# collisions.
#
# ````{admonition} Solution
# :class: dropdown
# The number of steps stays the same, so a difference comes from where the data lies.
#
# ```python
# nearer = run.grid(train_and_evaluate, seed=others, recipe=replace(recipe, inner_radius=0.14), in_turn=True)
# for found in (repeats, nearer):
#     print([round(starts * rate.value) for rate in found.values("imagined_collisions", model="Pretrained")])
# ```
# ````
#
# To rerun this chapter: `phyip run 09 -p seed 1`. It also takes `reciprocity_features` and `energy_weight`.
