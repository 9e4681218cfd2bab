# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What a built-in law buys
#
# One way to make a model respect physics is to build a law into it. [Paper 2](../book/papers.md#paper-2) does so for a small network
# that forecasts a sliding mass. The law forbids the centre: the position, as a complex number $z$, must have a reciprocal $1/z$.
# The network gets $|z|$ and $1/|z|$ as inputs, and a penalty for breaking the law. It then trains further, on data from
# steering to targets, and its scores improve. **Does the built-in law make the model better?**

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
energy_weight = 0.1
replay = 0.2

# %%
from dataclasses import fields, replace

import numpy as np
from scipy import stats

from phyip import plant as study
from phyip.plant import PLANT_GATE, Planner, Plant, Recipe, claims, figures, tables
from phyip.runs import chapter, page

run = chapter.start(
    "10_what_the_prior_buys",
    profile=profile,
    seed=seed,
    device=device,
    retrain=retrain,
)

# %% [markdown]
# ## One run is not enough
#
# Paper 2 is by Pappu (2026). Its *plant*, the system being steered, is
# [a mass in a ring-shaped valley](08_plant.ipynb) with a forbidden disk at the centre. Its law is $z \cdot (1/z) = 1$,
# where $z$ is the position as a complex number. [Its network](09_built_in_law.ipynb) is *pretrained* on random pushes,
# and then *post-trained* on data from four tasks.
#
# > **Paper 2 reports** that post-training lowers the forecast error and the error in energy. The network predicts a
# > collision with the disk in 4 of 40 trials before, and in none after. It steers to 10 of 12 targets before and 11
# > after, which the paper itself offers as a description, and not as proof.
#
# If post-training did nothing, how often would chance give counts as different as these? Fisher's exact test gives
# that probability, p.

# %%
print(f"collisions: p = {stats.fisher_exact([[4, 36], [0, 40]]).pvalue:.2f}")
print(f"targets:    p = {stats.fisher_exact([[10, 2], [11, 1]]).pvalue:.2f}")

# %% [markdown]
# Chance could explain either. More trials help, but all the trials of one network share its luck in training. So we
# train many networks, each from its own random *seed*, and compare before with after within each seed. Every interval in
# this chapter is a 95% interval over seeds.

# %%
pick = run.settings.pick
lengths = pick(smoke={"pretrain_steps": 20, "posttrain_steps": 20}, laptop={})
plant, planner = Plant(), Planner()
recipe = Recipe(energy_weight=energy_weight, replay=replay, **lengths)

count = pick(smoke=2, laptop=20)
seeds = list(range(count * seed, count * (seed + 1)))
episodes = pick(smoke=1, laptop=25, paper=250)  # attempts at each task
starts = pick(smoke=10, laptop=250, paper=1000)  # trials near the forbidden disk

POST_PRE = ("Post-trained", "Pretrained")
EASY = ["near miss", "home", "invert and home"]

# %% [markdown]
# Beside the two trained networks we score the true plant, as a perfect model. We also score two *controls*, which have
# learned nothing: the untrained network, and a "model" that predicts no change. A test that they pass is no evidence of
# learning.


# %%
def train_and_score(
    recipe, models, seeds=seeds, plant=plant, episodes=episodes, starts=starts
):
    """A row for each seed and model. `models` names each one's competence checks."""
    runs = study.train_many(plant, recipe, seeds)
    for seed, trained in zip(seeds, runs, strict=True):
        test = study.EvaluationSet(plant, seed, episodes, starts)
        steps = trained.stages | {"True plant": plant.advance}
        steps["No change"] = lambda states, thrusts: states
        for name, checked in models.items():
            flights = test.flights(steps[name], planner)
            scores = test.forecasts(steps[name]) | study.control_scores(flights)
            checks = claims.competence(steps[name], test, flights, checked, seed)
            yield {"seed": seed, "model": name, **scores, **checks}


MODELS = {"No change": [], "Untrained": [], "True plant": []} | {
    "Pretrained": EASY,
    "Post-trained": ["held out", "open loop"],
}
halves = {"even": seeds[::2], "odd": seeds[1::2]}  # for two cores
results = run.grid(
    train_and_score, recipe={"Full": recipe}, models={"all": MODELS}, seeds=halves
)

# %% tags=["hide-input"]
page.show(
    figures.paired_seeds(results),
    f"Before and after post-training, with a line for each of {count} seeds. Forecast error is the mean squared error of "
    f"one step, and energy error the mean absolute error. Each network has {starts} trials near the disk, and "
    f"{episodes} targets to reach.",
    alt="Four panels of lines that join each seed's score before post-training to its score after.",
)

# %% tags=["hide-input"]
WORDS = {"lower": "lowers", "higher": "raises", "unclear": "has no clear effect on"}


def does(rows, score, what, **pair):
    """How the first of a pair differs from the second, as in "lowers the error by 9%"."""
    estimate, null = study.effect(rows, score, **pair)
    way, size = study.direction(estimate, null=null), abs(estimate.value - null)
    amount = f" by {size:.0%}" if null else f" by {100 * size:.1f} percentage points"
    return f"{WORDS[way]} {what}{'' if way == 'unclear' else amount}"


page.say(
    f"Post-training {does(results, 'mse', 'the forecast error', model=POST_PRE)}, and "
    f"{does(results, 'energy_mae', 'the energy error', model=POST_PRE)}. It "
    f"{does(results, 'reach_success', 'the share of targets reached', model=POST_PRE)}, to which we will return."
)

# %% [markdown]
# If a claim fails here, our networks may simply be too poor to show it. So a failure counts only if they pass a
# [competence check](../book/guide/plant.md#the-competence-check), on the cases that the claim is about. Each claim below
# unfolds to show its numbers, that check and the controls.

# %%
unlearned = results.where(model=["No change", "Untrained"])
for_post = claims.in_place_of("Post-trained", results, unlearned)
held_out = PLANT_GATE.worst(results.values("held out"))
run.record(claims.R1, results, gate=held_out, controls=for_post)
run.record(claims.R2, results, gate=held_out, controls=for_post)

# %% [markdown]
# ## A check that cannot fail
#
# > **Paper 2 reports** that no forecast breaks the law, and that the mean gap between $z \cdot (1/z)$ and 1 is under
# > $10^{-16}$. It notes that any finite forecast other than 0 satisfies the law.
#
# Here is a "model" that ignores its input and returns noise.

# %%
states, thrusts, truth = study.held_out(plant, seed)
noise = np.random.default_rng(seed).normal(size=states.shape)

z = noise[:, 0] + 1j * noise[:, 1]
print(f"gap of random numbers: {abs(z * (1 / z) - 1).mean():.1e}")

for_pre = claims.in_place_of("Pretrained", results, unlearned)
note = "Any finite forecast other than 0 passes this check, as the paper notes."
run.record(claims.R3, results, note=note, controls=for_pre)

# %% [markdown]
# The check computes $1/z$ from the predicted $z$, so the gap measures only the computer's division. For the same
# reason, the law's penalty in training is zero whatever the network predicts, and can teach it nothing.
#
# A useful law ties together things that the model predicts *separately*, such as position and velocity. The angular
# momentum $L = z \times v$ does. With a drag $\gamma$ and a push $a$, one step of length $\Delta t$ takes it exactly to
#
# $$L' = (1 - \gamma\,\Delta t)\,L + \Delta t\; z \times a. \tag{1}$$


# %%
def cross(a, b):
    """a × b, for rows of two components."""
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def balance_gap(predicted):
    """How far the predicted angular momentum is from equation (1)."""
    z, v = states[:, :2], states[:, 2:]
    kept = (1 - plant.drag * plant.dt) * cross(z, v)
    expected = kept + plant.dt * cross(z, thrusts)
    return abs(cross(predicted[:, :2], predicted[:, 2:]) - expected).mean()


print(f"the truth:      {balance_gap(truth):.1e}")
print(f"random numbers: {balance_gap(noise):.1e}")

# %% tags=["hide-input"]
what = "the gap from equation (1)"
page.say(
    "This check can fail, and it still needs no knowledge of the true next state. Pretraining "
    f"{does(results, 'balance_gap', what, model=('Pretrained', 'Untrained'))}. Post-training "
    f"{does(results, 'balance_gap', 'it', model=POST_PRE)}."
)

# %% [markdown]
# ## Are fewer predicted collisions better?
#
# Only if the real mass has none. A model that never predicts a collision gets the best score, and is the last one that
# you would want to steer with. In this test the mass heads for the disk while a push pulls it away, and the model is fed
# its own predictions step after step: a *rollout*. We run the true plant from the same starts, and go on to speeds at
# which it cannot stop.


# %%
def roll_out(speeds, seeds):
    """Which rollouts collide, for each seed, model and starting speed."""
    runs = study.train_many(plant, recipe, seeds)
    for seed, trained in zip(seeds, runs, strict=True):
        rng = study.stream(seed, "open loop")
        states = [study.near_misses(rng, starts // 2, speeds=(v, v)) for v in speeds]
        steps = {"True plant": plant.advance} | trained.stages
        for name in ("True plant", "Pretrained", "Post-trained"):
            hits = study.collides(steps[name], plant, np.vstack(states))
            for speed, own in zip(speeds, np.split(hits, len(speeds)), strict=True):
                yield {"seed": seed, "model": name, "speed": speed, "collides": own}


SPEEDS = [0.4, 0.8, 1.2, 1.6, 2.0, 2.4, 2.8]
rollouts = run.grid(roll_out, speeds={"all": SPEEDS}, seeds=halves)
real = np.array(rollouts.values("collides", model="True plant"))
foreseen = np.array(rollouts.values("collides", model="Post-trained"))
missed = (real & ~foreseen).sum() / max(real.sum(), 1)

# %% tags=["hide-input"]
page.show(
    figures.collisions(rollouts),
    "A good model follows the black line, so lower is not always better. The bands are 95% intervals.",
    alt="The share of rollouts that collide against the starting speed, for the true plant and two models.",
)
true = np.array(results.values("true_collisions", model="True plant"))
alarms = {name: results.mean("false_alarms", model=name).value for name in POST_PRE}
page.say(
    f"At the speeds of the test, the real mass collides in {true.sum()} of {true.size:,} rollouts. There, post-training "
    f"takes the share of false alarms from {alarms['Pretrained']:.0%} to {alarms['Post-trained']:.1%}. But over all the "
    f"speeds drawn, the post-trained network fails to foresee {missed:.0%} of the real collisions."
)

# %%
note = "The test's starts are slow enough for the real mass to stop."
near_disk = PLANT_GATE.worst(results.values("open loop"))
run.record(claims.R4, results, note=note, gate=near_disk, controls=for_post)

# %% [markdown]
# ## Do the tasks need a model?
#
# The mass must reach a target, escape a near miss with the disk, and come home to the ring after a knock or after a jump
# from $z$ to $1/z$ ("invert"). The valley might do that work by itself. So we try the same tasks with no push, or *thrust*, at all.
# We also try a rule with no model, which pulls toward the target like a spring and brakes like a damper.


# %%
def fly_without_model(controller):
    """The same attempts, steered by a function from states and targets to thrusts."""
    for seed in seeds:
        test = study.EvaluationSet(plant, seed, episodes, starts)
        flights = study.fly(plant, controller, test.episodes)
        yield {"seed": seed, **study.control_scores(flights)}


RULES = {"No thrust": study.coast, "Spring and damper": study.pd_controller(plant)}
model_free = run.grid(fly_without_model, controller=RULES)
planned = results.where(model=["Untrained", *POST_PRE, "True plant"])
flown = model_free + planned.assign(controller=lambda row: row["model"])

# %% tags=["hide-input"]
page.table(
    tables.successes(flown),
    f"Successes in {count * episodes} attempts at each task. In the last four rows, a planner chooses each thrust from "
    "that model's forecasts.",
    formats=".0%",
)
solved = sum(
    flown.mean(task, controller="Spring and damper").value > 0.9
    for task in tables.TASKS
)
perfect = results.where(model="True plant")
failed = ~np.array(perfect.values("reach_success"))
cut = failed & np.array(perfect.values("danger_entries"))
page.say(
    f"The spring and damper succeed over 90% of the time in {solved} of the 4 tasks. Steered by the true plant's perfect "
    f"forecasts, the mass fails {failed.sum()} attempts to reach a target. In {cut.sum()} of them it cuts through the *danger zone* around the disk."
)

# %% [markdown]
# The planner treats that zone as a cost to trade against distance, while the task forbids it outright. So a model that
# errs toward caution can beat the truth. A steering score judges the planner as much as the model.

# %%
no_model = model_free.assign(model=lambda row: row["controller"])
no_model += results.where(model="Untrained")
for_tasks = claims.in_place_of("Pretrained", results, no_model)
in_tasks = PLANT_GATE.worst(*(results.values(task) for task in EASY))
run.record(claims.R6, results, gate=in_tasks, controls=for_tasks)

# %% [markdown]
# ## A task as hard as the paper's
#
# Our pretrained network reaches more of its targets than the paper's 10 of 12, which leaves post-training little to
# add. That would be an unfair test. So, **after seeing those results**, we made the task harder. The limit on
# the thrust was our own choice, so we lower it until the pretrained network comes closest to 10 of 12.

# %%
fewer_seeds = seeds[: pick(smoke=2, laptop=6, paper=20)]
targets = pick(smoke=2, laptop=250)


def reach(limit, models, seeds, targets):
    """The first experiment, with another thrust limit and more targets."""
    weaker = replace(plant, max_thrust=limit)
    attempts = dict.fromkeys(EASY, 1) | {"reach": targets}
    return train_and_score(recipe, models, seeds, weaker, attempts, starts=1)


# %%
rates = {plant.max_thrust: results.mean("reach_success", model="Pretrained").value}
for limit in [1.6, 1.2, 1.0, 0.8, 0.6]:
    pilot = run.grid(
        reach,
        limit=limit,
        models={"one": {"Pretrained": []}},
        seeds={"even": fewer_seeds[::2], "odd": fewer_seeds[1::2]},
        targets=targets // 2,
    )
    rates[limit] = pilot.mean("reach_success").value
    if rates[limit] < 10 / 12:
        break
limit = min(rates, key=lambda each: abs(rates[each] - 10 / 12))

# %% [markdown]
# We then test post-training on new seeds, which had no part in that choice.

# %%
fresh = {name: [10_000 + each for each in half] for name, half in halves.items()}
STAGES = {"Untrained": [], "Pretrained": [], "Post-trained": ["reach"]}
harder = run.grid(
    reach, limit=limit, models={"all": STAGES}, seeds=fresh, targets=targets
)

# %% tags=["hide-input"]
before = harder.mean("reach_success", model="Pretrained").value
page.say(
    f"With a thrust limit of {limit:g}, the pretrained networks reach {before:.0%} of {count * targets:,} targets. "
    f"Post-training {does(harder, 'reach_success', 'that share', model=POST_PRE)}. The paper's one extra target in "
    f"twelve is {100 / 12:.1f} points."
)

# %%
untrained = harder.where(model="Untrained")
for_reach = claims.in_place_of("Post-trained", harder, untrained)
note = "Our attempts go on after arrival, which shortens the closest approach."
in_reach = PLANT_GATE.worst(harder.values("reach"))
run.record(
    claims.R5, harder, first=results, note=note, gate=in_reach, controls=for_reach
)

# %% [markdown]
# ## Take it apart
#
# Which ingredient earns the scores? The law gives the network two *inputs*, $|z|$ and $1/|z|$. Training lowers the sum of
# four penalties, or *terms*: for the forecast's error, for breaking the law, for coming near the disk, and for the wrong
# energy. We remove the law's term, then its inputs, and then every extra, which leaves the error term alone. Last, we
# keep them all and remove the task data, so that the second stage trains just as long on the old data.

# %%
NO_TERMS = {"axiom_weight": 0.0, "hinge_weight": 0.0, "energy_weight": 0.0}
REMOVALS = {
    "No law term": replace(recipe, axiom_weight=0.0),
    "No law inputs": replace(recipe, reciprocity_features=False),
    "Error term alone": replace(recipe, reciprocity_features=False, **NO_TERMS),
    "No task data": replace(recipe, replay=1.0),
}
ablated = results.where(model="Post-trained") + run.grid(
    train_and_score,
    recipe=REMOVALS,
    models={"one": {"Post-trained": []}},
    episodes={"mostly reach": dict.fromkeys(EASY, 1) | {"reach": episodes}},
)

# %% tags=["opening", "hide-input"]
removed = {
    "No law term": "The law's penalty",
    "No law inputs": "The law's two inputs",
    "No task data": "The data from steering",
}
page.show(
    figures.cost_of_removing(ablated, removed),
    f"We remove one ingredient at a time, and train {count} networks with it and without it. Thin lines are 95% intervals.",
    alt="Three bars of the rise in forecast error without the law's penalty, without its inputs, and without task data.",
)

# %% tags=["hide-input"]
page.show(
    figures.effects(ablated, list(REMOVALS)),
    "Each variant against the full post-trained network. To the right is worse, except for targets reached. A dot is "
    "filled if its interval misses zero, with no allowance for the number of comparisons.",
    alt="Four panels of dots with intervals, each with a row for every variant of the model.",
)
plain, alone = (
    {"recipe": (x, "Full")} for x in ("No law inputs", "Error term alone")
)
page.say(
    f"The forecast error is not the whole story. Removing the law's inputs {does(ablated, 'energy_mae', 'the energy error', **plain)}. "
    f"Keeping the error term alone, which also removes those inputs, {does(ablated, 'mse', 'the forecast error', **alone)}, and "
    f"{does(ablated, 'imagined_collisions', 'predicted collisions', **alone)}. It "
    f"{does(ablated, 'reach_success', 'the share of targets reached', **alone)}, on our first, easier task."
)
run.record(claims.X9, ablated)

# %% [markdown]
# ## Does it depend on our constants?
#
# Many constants are missing from [the copy of the paper that we had](../book/papers.md#paper-2), and we chose our own. So we halve and double the
# valley's stiffness, the barrier at its centre and the time step. We also slow the learning, and pretrain nearer the disk. Each time,
# we train again from the start and measure what post-training does to the forecasts.

# %%
VARIATIONS = [
    *({name: x} for name in ("stiffness", "barrier", "dt") for x in (0.5, 2)),
    {"pretrain_rate": 1 / 3, "posttrain_rate": 1 / 3},
    {"inner_radius": 1 / 3},  # how near the centre the pretraining data comes
]


def scaled(settings, factors):
    """A copy, in which each constant that `factors` names is multiplied."""
    named = [field.name for field in fields(settings) if field.name in factors]
    return replace(settings, **{x: vars(settings)[x] * factors[x] for x in named})


# %%
def vary(factors):
    """Score the forecasts of both stages, with other constants."""
    world = scaled(plant, factors)
    runs = study.train_many(world, scaled(recipe, factors), fewer_seeds)
    for seed, trained in zip(fewer_seeds, runs, strict=True):
        test = study.EvaluationSet(world, seed, 1, starts // 2)
        for name in POST_PRE:
            scores = test.forecasts(trained.stages[name])
            yield {"seed": seed, "model": name, **scores}


varied = run.grid(vary, factors={str(each): each for each in VARIATIONS})


# %% tags=["hide-input"]
def lowered(score):
    groups = varied.groups("factors").values()
    effects = [study.effect(rows, score, model=POST_PRE) for rows in groups]
    return sum(study.direction(x, null=null) == "lower" for x, null in effects)


page.say(
    f"Post-training clearly lowers the forecast error in {lowered('mse')} of these {len(VARIATIONS)} settings. It "
    f"lowers the energy error in {lowered('energy_mae')}, and predicted collisions in {lowered('imagined_collisions')}."
)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
term, inputs, data = (ablated.ratio("mse", recipe=(x, "Full")) for x in removed)
in_energy = ablated.ratio("energy_mae", **plain)
verdict = "Not clearly"
if max(inputs.low, in_energy.low) > 1:
    verdict = "A little" if inputs.value < data.value else "Yes"
nothing = "changes nothing" if term.value == 1 else "has an effect"
page.answer(
    f"**{verdict}:** removing the law's penalty {nothing}, and removing its two inputs "
    f"{does(ablated, 'mse', 'the forecast error', **plain)}. Removing the steering data, for comparison, "
    f"{does(ablated, 'mse', 'that error', recipe=('No task data', 'Full'))}."
)
no_data = {"recipe": ("No task data", "Full")}
page.say(
    f"That is only one score. Removing the inputs {does(ablated, 'energy_mae', 'the energy error', **plain)}, and "
    f"removing that data {does(ablated, 'energy_mae', 'it', **no_data)}."
)


# %% tags=["hide-input"]
def holds(claim, *tried):
    return any(claim.verdict(claim.for_rule(rows)) == "reproduced" for rows in tried)


tests = [
    *((claim, results, for_post) for claim in (claims.R1, claims.R2, claims.R4)),
    (claims.R3, results, for_pre),
    (claims.R5, harder, for_reach),
    (claims.R6, results, for_tasks),
]
held = [(claim, controls) for claim, rows, controls in tests if holds(claim, rows)]
free = sum(holds(claim, *controls.values()) for claim, controls in held)
checks = [held_out, near_disk, in_tasks, in_reach]
short = sum(bool(PLANT_GATE.failures(each)) for each in checks)
page.say(
    f"The paper removes no ingredient, so this contradicts nothing that it measured. Of its {len(tests)} claims in this "
    f"chapter, {'all' if len(held) == len(tests) else len(held)} hold on our plant, with the one about targets judged on the harder task. But {free} of those "
    "are also met with no trained model."
)
if short:
    page.say(
        f"We ran the competence check on {len(checks)} sets of test cases, and our networks fall short on {short}. There, an effect "
        "that we find stands, but a missing one would not count against the paper."
    )

# %% [markdown]
# The paper is right to ask separately whether a model obeys the law, avoids the forbidden region and is of use
# for steering. A forecast of no change is perfect on the first two, and useless for the third.
#
# Our plant shares the paper's design and not all of its constants. We did not vary the valley's shape, the tasks' starts
# and tolerances, the way the data is collected, or the planner, on which every steering score depends. And one law in a
# network this small cannot tell you whether other laws help large scientific models.
#
# ## Exercises
#
# **1.** Suppose that two models really reach 10 of 12 and 11 of 12 targets. How many attempts with each give an 80%
# chance of detecting the difference, at the 5% level?
#
# <details><summary>Solution</summary>
#
# The difference must be $1.96 + 0.84$ standard errors, which takes about 250 attempts with each.
#
# ```python
# p, q = 10 / 12, 11 / 12
# print((1.96 + 0.84) ** 2 * (p * (1 - p) + q * (1 - q)) / (p - q) ** 2)
# ```
#
# </details>
#
# **2.** Build a model that obeys equation (1) exactly and is still wrong.
#
# <details><summary>Solution</summary>
#
# Equation (1) holds for any force along the radius, so a plant with no valley and no barrier passes. A check that can
# fail is still evidence only about the physics that it involves.
#
# ```python
# empty = Plant(stiffness=0, barrier=0).advance(states, thrusts)
# print(balance_gap(empty), ((empty - truth) ** 2).mean())
# ```
#
# </details>
#
# **3.** The chapter's parameter `energy_weight` sets the weight of the energy term. Train on it and the other extra terms,
# with no error term. Which scores notice?
#
# <details><summary>Solution</summary>
#
# The energy does not say which way the mass moves. So this network can do well on the law, the energy and the
# collisions, and fail to steer.
#
# ```python
# blind = {"Full": recipe, "No error term": replace(recipe, error_weight=0.0)}
# found = run.grid(train_and_score, recipe=blind, models={"one": {"Post-trained": []}}, seeds={"few": fewer_seeds})
# print(found.summary(["axiom_violations", *tables.MAIN_SCORES], by="recipe").map(format).T)
# ```
#
# </details>
