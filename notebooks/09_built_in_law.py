# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A model with a law built in
#
# A mass slides around a forbidden disk, and a steep barrier pushes it away when it comes close. A small network learns
# to predict the motion. As in [paper 2](../book/papers.md#paper-2), its inputs and its training objective have a law built in: the disk's centre is off
# limits. The network is trained twice, first far from the disk, and then on steered paths that pass close by. Its forecasts improve.
# **Has it learned the barrier?**

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
reciprocity_features = True
energy_weight = 0.1

# %%
import time

import numpy as np

from phyip import plant as study
from phyip.plant import Planner, Plant, Recipe, claims, figures, tables, train
from phyip.runs import chapter, page

run = chapter.start(
    "09_built_in_law", profile=profile, seed=seed, device=device, retrain=retrain
)

# %% [markdown]
# ## Two stages of training
#
# We repeat the experiment of [paper 2](../book/papers.md#paper-2) (Pappu, 2026) at its own sizes. The system being
# steered, or *plant*, is [the last chapter's](08_plant.ipynb). The mass's position is a complex number $z$, and the
# law to be built in is $z \cdot (1/z) = 1$, which fails only at the centre of the forbidden disk.
#
# The network is a *world model*: it predicts the mass's next state. It is *pretrained* on random pushes, or
# *thrusts*, away from the centre. A copy is then *post-trained* on recordings of four steering tasks, one of which
# starts in the *danger zone* just around the disk.

# %%
plant = Plant()
recipe = Recipe(
    reciprocity_features=reciprocity_features, energy_weight=energy_weight
)
run_seed = 7 + seed  # the paper's seed is 7
trained = train(plant=plant, recipe=recipe, seed=run_seed)
steps = {
    "True plant": plant.advance,
    "Pretrained": trained.pretrained,
    "Post-trained": trained.posttrained,
}

# %% tags=["hide-input"]
page.show(
    figures.loop_diagram(),
    "Training happens once. The control loop runs at every step, with either model.",
    alt="A flow chart. Random thrusts train a pretrained model, and task data turn it into a post-trained one. Below, "
    "a loop proposes thrusts, forecasts each with a model, takes the cheapest and steps the plant.",
)

# %% [markdown]
# ## The law as inputs
#
# The network has two hidden layers of 32 units. It sees the state $s$, which is the position and the velocity, and the
# thrust $a$. It is also handed the sizes of the law's two factors, and it predicts the next state $\hat s$ as a change:
#
# $$\hat s = s + f\big(s,\ a,\ |z|,\ 1/|z|\big). \tag{1}$$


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
# ## The law as a loss
#
# Training lowers a *loss* of four terms. A hat marks a prediction, a prime the true next value, and $\lambda$ a weight:
#
# $$\begin{aligned}
# &\tfrac14\big(1.4\,|\hat z - z'|^2 + 0.85\,|\hat v - v'|^2\big) && \text{error}\\
# +\ &\lambda_1\,\big|\hat z \cdot (1/\hat z) - 1\big|^2 && \text{law}\\
# +\ &\lambda_2\,\max(0,\ 0.12 - |\hat z|)^2 && \text{disk}\\
# +\ &\lambda_3\,\big(E(\hat s) - E(s')\big)^2 && \text{energy}
# \end{aligned} \tag{2}$$
#
# The disk term penalises a prediction in or near the forbidden disk, and the last term one with the wrong energy $E$.
# The law term is zero for every prediction but $\hat z = 0$, so it can teach the network nothing.
# [The next chapter](10_what_the_prior_buys.ipynb) tests that by taking it out.

# %% tags=["hide-input"]
page.show(
    figures.learning(trained.curve, recipe),
    "The error of a one-step forecast, on task data that the network never trains on.",
    alt="A training curve in two stages, on a logarithmic axis.",
)

# %% [markdown]
# ## The law in the planner
#
# The controller, or *planner*, asks the model what each of 15 thrusts would do if it were held for a few steps. Each forecast
# has a cost, which grows with its distance from the target. The danger zone adds a little, and the forbidden disk a great
# deal. The planner applies the cheapest thrust for one step, and asks again. This is *model-predictive control*.

# %%
planner, model = Planner(), trained.posttrained
state, target = np.array([1.0, 0, 0, 0]), np.array([0.0, 1])
thrusts = study.candidates(state[None], target[None], plant.max_thrust)[0]

forecast, cost = np.tile(state, (15, 1)), 0
for _ in range(planner.lookahead):
    forecast = model(forecast, thrusts)
    z, v = forecast[:, :2], forecast[:, 2:]
    r = np.linalg.norm(z, axis=1)
    cost += np.linalg.norm(z - target, axis=1)
    cost += planner.speed_cost * (v**2).sum(1)
    cost += planner.effort_cost * (thrusts**2).sum(1)
    cost += planner.danger_cost * np.maximum(0.22 - r, 0) + 1000 * (r <= 0.07)

controller = planner.controller(model, plant)
print("by hand", thrusts[cost.argmin()].round(3))
print("library", controller(state[None], target[None])[0].round(3))

# %% [markdown]
# ## Three questions, kept apart
#
# The paper hopes above all that others will reuse its way of scoring. Beside the usual forecast error, it
# asks three separate questions. Do the model's forecasts **obey the law**? Does it **predict collisions** with the forbidden
# disk? Is it **of use for steering**, in [the four tasks](08_plant.ipynb#four-tasks)?
#
# For the second, the mass starts in the danger zone, heading inward, while a thrust pulls it out. The model is fed its
# own predictions step after step, which is called a *rollout*. A good model predicts the collisions that the true plant
# has, and no others.


# %%
def roll_out(step, states):
    """Paths under a thrust toward the nearest point of the ring."""
    pull = study.pd_controller(plant)
    home = states[:, :2] / study.radius(states)[:, None]
    path = [states]
    for _ in range(study.OPEN_LOOP_STEPS):
        path.append(step(path[-1], pull(path[-1], home)))
    return np.stack(path, axis=1)


episodes = {"reach": 12, "near miss": 8, "home": 8, "invert and home": 8}
starts = 40
test = study.EvaluationSet(plant, run_seed, episodes, starts)
paths = {name: roll_out(step, test.near_misses) for name, step in steps.items()}

# %% tags=["hide-input"]
page.show(
    figures.near_miss_paths(paths),
    f"The same {starts} near misses, as they happen and as each model predicts them. Heavy paths meet the disk.",
    alt="Three close-ups of the danger zone, each with paths that head for the forbidden disk and mostly turn away.",
)

# %% [markdown]
# `evaluate` puts all three questions to any model, [your own included](../book/guide/plant.md). So the whole experiment
# is to train, and then to evaluate both stages.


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

# %% tags=["hide-input"]
page.table(
    tables.beside_the_paper(first, episodes, starts),
    "Pretrained → post-trained, in one run each. Forecast error is the mean squared error of one step, and energy "
    "error the mean absolute error.",
)

# %% [markdown]
# One run is one draw of the data, the starting weights and the targets. So we run it again with other random seeds.

# %%
reruns = run.settings.pick(smoke=1, laptop=6)
others = range(run_seed + 1, run_seed + 1 + reruns)
repeats = run.grid(train_and_evaluate, seed=others, in_turn=True)


# %% tags=["hide-input"]
def runs_in_which(score, sign):
    pairs = repeats.pairs(score, model=("Post-trained", "Pretrained"))
    return sum(np.sign(after.value - before.value) == sign for after, before in pairs)


page.say(
    f"Post-training lowers the forecast error in {runs_in_which('mse', -1)} of these {reruns} runs. It lowers the "
    f"count of predicted collisions in {runs_in_which('imagined_collisions', -1)} runs. The count of targets reached "
    f"rises in {runs_in_which('reach_success', 1)} of them, and falls in {runs_in_which('reach_success', -1)}. Twelve targets are "
    "too few to judge by, so [the next chapter](10_what_the_prior_buys.ipynb) uses thousands."
)

# %% [markdown]
# These few runs do settle one of the paper's claims: the model is small and quick to train. That claim is about cost and
# not about learning, so it needs no control.

# %%
note = "The time covers collecting the data and both stages of training."
run.record(claims.R7, repeats, note=note)

# %% [markdown]
# ## Ask the model for the force
#
# None of those scores looks at the barrier itself. We can, and without opening the network. Place the mass at rest, and
# ask for its velocity one step later. That velocity, divided by the length of the step, is the force that the model
# believes in. For the true plant, the same question returns the true force.


# %%
def implied_force(step, r):
    """The outward force on a mass at rest at each radius, averaged over angles."""
    outward = np.exp(2j * np.pi * np.arange(24) / 24)[:, None]
    at_rest = study.pack(r * outward, 0 * r * outward)
    v = study.velocity(step(at_rest, [0, 0]))
    return np.real(v / outward).mean(axis=0) / plant.dt


def force_found(seed, recipe=recipe):
    """The post-trained model's share of the true force, near the disk and far out."""
    model = train(plant=plant, recipe=recipe, seed=seed).posttrained
    r = np.array([0.1, 1.5])
    near, far = (implied_force(model, r) / plant.force(r)).tolist()
    return {"near": near, "far": far}


radii = np.linspace(study.HORIZON, 2, 200)
forces = {name: implied_force(step, radii) for name, step in steps.items()}
found = run.grid(force_found, seed=[run_seed, *others], in_turn=True)

# %% tags=["opening", "hide-input"]
page.show(
    figures.forces(radii, forces),
    "The force on the mass: the truth, and what the network predicts after its first training (pretrained) "
    "and its second (post-trained). The steep rise in the shaded danger zone is the barrier.",
    alt="Outward force against the distance from the centre, for the true system and two models. The true force rises "
    "steeply near the forbidden disk.",
)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
near, far = found.mean("near").value, found.mean("far").value
after, before = (
    np.mean([each.value for each in (first + repeats).values("mse", model=name)])
    for name in ("Post-trained", "Pretrained")
)
verdict = ["No, it has not learned the barrier", "In part", "Yes"][
    np.digitize(near, [0.5, 0.8])
]
change = f"{'cuts' if after < before else 'raises'} the forecast error by {abs(1 - after / before):.0%}"
page.answer(
    f"**{verdict}.** The second training {change}, {'yet' if near < 0.8 else 'and'} at a distance of 0.1, just outside the disk, "
    f"the network predicts on average {near:.0%} of the true force."
)
page.say(
    f"Both figures are means over all {len(found)} runs. Farther out, at radius 1.5, it predicts {far:.0%} of "
    "the true force."
)

# %% [markdown]
# The paper does not claim that its model learns this force, and the barrier's shape is our choice. Little of the training
# data lies so near the centre, and training is brief. The lesson is about the scores: they can improve without telling
# you what the model knows in the one place that they were meant to guard.
#
# ## Exercises
#
# **1.** Can this network learn the barrier at all? Pretrain it thirty times as long, on data that reaches radius 0.1,
# and stay on that data. Then try the chapter's parameter `reciprocity_features`, which switches the law's inputs off.
#
# <details><summary>Solution</summary>
#
# It comes much closer. The network and the loss are the same, so what was lacking was data near the disk, and time.
#
# ```python
# thorough = replace(recipe, pretrain_steps=12_600, inner_radius=0.1, replay=1.0)
# print(force_found(run_seed), force_found(run_seed, thorough))
# ```
#
# </details>
#
# **2.** Score a "model" that moves in a straight line and knows no force at all. Can the planner steer with it?
#
# <details><summary>Solution</summary>
#
# Its error looks small, since one step changes little. But it ignores the thrust, so all 15 forecasts are the same, and
# the planner coasts.
#
# ```python
# def straight_line(states, thrusts):
#     return states + plant.dt * np.hstack([states[:, 2:], 0 * thrusts])
#
#
# scores = study.evaluate(straight_line, episodes=50, seed=run_seed)
# print(f"error {scores['mse']}, targets reached {scores['reach_success']}")
# ```
#
# </details>
