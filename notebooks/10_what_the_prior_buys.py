# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What the prior buys
#
# The model of [the last chapter](09_built_in_law.ipynb) has a law in its inputs and its loss, and post-training changes its scores. Which
# of those changes are real, and which ingredient causes them? {cite:t}`pappu2026reciprocity` reports one seed and
# removes nothing. The model is cheap, so we can train it a few hundred times and find out.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
energy_weight = 0.1
replay = 0.2

# %% tags=["hide-input"]
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from phyip import Estimate
from phyip.plant import (
    Plant,
    Recipe,
    data,
    probes,
    study,
    study_figures,
    tasks,
    train,
)
from phyip.plant.dynamics import HORIZON, radius
from phyip.plant.evidence import change, direction, level, ratio
from phyip.runs import chapter
from phyip.runs.display import page

run = chapter.start(
    "10_what_the_prior_buys",
    profile=profile,
    seed=seed,
    device=device,
    retrain=retrain,
)
pick = run.settings.pick
plant = Plant()
lengths = pick(smoke={"pretrain_steps": 20, "posttrain_steps": 20}, laptop={})
recipe = Recipe(energy_weight=energy_weight, replay=replay, **lengths)
count = pick(smoke=2, laptop=20)
seeds = list(range(count * seed, count * (seed + 1)))
fewer_seeds = seeds[: pick(smoke=1, laptop=6, paper=20)]
episodes = pick(smoke=1, laptop=25, paper=250)
starts = pick(smoke=10, laptop=250, paper=1000)

# %%
arms = study.arms(plant, recipe, seeds, episodes=episodes, starts=starts)
pre, post = arms["Pretrained"], arms["Post-trained"]

# %% tags=["remove-input"]
page.show(
    study_figures.paired_seeds(pre, post),
    f"Before and after post-training, with a line for each of {count} seeds. A seed sets the data and the weights, "
    f"and gives every model the same {episodes} episodes of each task and the same {starts} open-loop starts.",
    alt="Four panels of lines that join each seed's score before post-training to its score after.",
)

# %% [markdown]
# ## How many episodes does it take?
#
# ```{admonition} The paper reports
# :class: paper
# Post-training raises reach from 10/12 to 11/12, and lowers imagined collisions from 4/40 to 0/40.
# ```
#
# If post-training did nothing, how often would counts differ this much? Fisher's exact test gives that chance.

# %%
print(f"reach:      p = {stats.fisher_exact([[10, 2], [11, 1]]).pvalue:.2f}")
print(f"collisions: p = {stats.fisher_exact([[4, 36], [0, 40]]).pvalue:.2f}")

# %% [markdown]
# Chance could explain either difference. More episodes help, but all of one seed's episodes share one model, and
# share its luck. The independent unit is the seed. We take the change $d_i$ within each of $n$ seeds, and put Student's
# 95% interval on the mean: $\bar d \pm t_{n-1}\, s_d / \sqrt n$.

# %%
d = post["energy_mae"].mean(axis=1) - pre["energy_mae"].mean(axis=1)
half = stats.t.ppf(0.975, len(d) - 1) * d.std(ddof=1) / np.sqrt(len(d))
print(f"by hand {d.mean():.4f} [{d.mean() - half:.4f}, {d.mean() + half:.4f}]")
print(f"library {change(pre['energy_mae'], post['energy_mae']):.4f}")

# %% [markdown]
# For a rate, seeds can all agree by chance, as when every episode succeeds. The library then widens the interval to
# what the count of episodes allows.

# %% tags=["remove-input"]
labels = {
    "mse": "One-step MSE",
    "energy_mae": "Energy MAE",
    "imagined_collisions": "Imagined collision rate",
    "reach_success": "Reach success",
    "best_distance": "Best reach distance",
}
effect = {score: change(pre[score], post[score]) for score in post}
page.table(
    pd.DataFrame(
        [
            (label, level(pre[score]), level(post[score]), effect[score])
            for score, label in labels.items()
        ],
        columns=["We measure", "Pretrained", "Post-trained", "Change"],
    ),
    f"Means over {count} seeds with 95% intervals, from {count * episodes} episodes of each task and "
    f"{count * starts} open-loop starts for each model.",
)

# %% [markdown]
# ## A check that cannot fail
#
# ```{admonition} The paper reports
# :class: paper
# No prediction violates the axiom, and the mean gap $|\hat z \cdot (1/\hat z) - 1|$ is under $10^{-16}$. The paper
# notes that any finite prediction other than 0 satisfies the identity.
# ```
#
# Here is a "model" that ignores its input and returns noise.

# %%
states, thrusts, truth = data.held_out(plant, seed)
noise = np.random.default_rng(seed).normal(size=states.shape)

z = noise[:, 0] + 1j * noise[:, 1]
print(f"axiom gap of random numbers: {abs(z * (1 / z) - 1).mean():.1e}")

# %% [markdown]
# The gap measures the computer's division, since we compute $1/\hat z$ from $\hat z$ ourselves. For the same reason the
# axiom term of the loss has no gradient.
#
# A useful law ties together things that the model predicts *separately*. The angular momentum $L = z \times v$ does.
# As exercise 3 of {doc}`08_plant` showed, the plant obeys $L' = (1 - \gamma\,\Delta t)\,L + \Delta t\; z \times a$
# exactly. Like the axiom, this can be checked without knowing the true next state.


# %%
def cross(a, b):
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def balance_gap(predicted):
    z, v = states[:, :2], states[:, 2:]
    expected = (1 - plant.drag * plant.dt) * cross(z, v) + plant.dt * cross(
        z, thrusts
    )
    return abs(cross(predicted[:, :2], predicted[:, 2:]) - expected).mean()


print(f"the truth:      {balance_gap(truth):.1e}")
print(f"random numbers: {balance_gap(noise):.1e}")

# %% tags=["remove-input"]
names = [
    "Untrained",
    "Pretrained",
    "Post-trained",
    "Continued pretraining",
    "True plant",
]
page.table(
    pd.DataFrame(
        [
            (name, level(arms[name]["axiom_gap"]), level(arms[name]["balance_gap"]))
            for name in names
        ],
        columns=["Model", "Axiom gap", "Angular-momentum gap"],
    ),
    "Both laws on held-out transitions. Continued pretraining is post-training with the old data in every batch.",
    formats=".2g",
)
WORDS = {"lower": "lowers", "higher": "raises", "unclear": "has no clear effect on"}
page.measured(
    f"Post-training {WORDS[direction(effect['balance_gap'])]} the angular-momentum gap: the change is "
    f"{effect['balance_gap']:.2g}."
)

# %% [markdown]
# ## Are fewer imagined collisions better?
#
# Only if the true plant has none. A model that never imagines a collision gets the best score, and is the last one you
# would want to fly with. So we roll out the true plant from the same starts, and go on to speeds at which it cannot
# stop.

# %% tags=["hide-input"]
speeds = [0.4, 0.8, 1.2, 1.6, 2.0, 2.4, 2.8]
hits = study.collisions_by_speed(
    plant, recipe, seeds, speeds=speeds, starts=starts // 2
)
page.show(
    study_figures.collisions(speeds, hits, tasks.NEAR_MISS_SPEEDS),
    "Open-loop rollouts from the danger disk, with 95% bands over seeds. The near-miss task's speeds are shaded. "
    "A model is wrong if it imagines a collision that does not happen, or misses one that does.",
    alt="Collision rate against starting speed for the true plant and three models, and beside it the rate at which "
    "each model disagrees with the true plant.",
)
real = hits["True plant"]
missed = {
    name: (real & ~hits[name]).sum() / max(real.sum(), 1)
    for name in ("Pretrained", "Post-trained")
}
page.measured(
    f"At the task's speeds the true plant collides in {post['true_collisions'].sum()} of "
    f"{post['true_collisions'].size} rollouts, and post-training takes the rate of false alarms from "
    f"{pre['false_alarms'].mean():.1%} to {post['false_alarms'].mean():.1%}. Over all the speeds drawn there are "
    f"{real.sum()} true collisions. The pretrained model misses {missed['Pretrained']:.0%} of them, and the "
    f"post-trained one {missed['Post-trained']:.0%}."
)

# %% [markdown]
# ## Do the tasks need a model?
#
# The well might do the work by itself. So we fly the same episodes with no thrust, and with a *PD controller*: a
# spring toward the target and a damper, with no model at all. MPC on the true plant shows what a perfect model is
# worth to this planner.

# %% tags=["remove-input"]
pilots = {name: name for name in ("No thrust", "PD")}
pilots |= {
    f"MPC, {name.lower()}": name
    for name in ("Untrained", "Pretrained", "Post-trained", "True plant")
}
successes = {
    task.capitalize(): f"{task.replace(' ', '_')}_success" for task in tasks.STEPS
}
page.table(
    pd.DataFrame(
        [
            (label, *(level(arms[name][score]) for score in successes.values()))
            for label, name in pilots.items()
        ],
        columns=["Controller", *successes],
    ),
    f"The share of {count * episodes} episodes that succeed, with 95% intervals.",
    formats=".2f",
)


def solved_by(name):
    solved = [
        task.lower()
        for task, score in successes.items()
        if arms[name][score].mean() > 0.9
    ]
    return {0: "no task", 4: "all four tasks"}.get(
        len(solved), f"only {' and '.join(solved)}"
    )


perfect = arms["True plant"]
over_pd = change(arms["PD"]["reach_success"], post["reach_success"])
failed = ~perfect["reach_success"]
page.measured(
    f"Call a task solved above 90%. Doing nothing solves {solved_by('No thrust')}, and PD solves {solved_by('PD')}. "
    f"On reach, the post-trained model differs from PD by {over_pd:+.3f}, and from a perfect model by "
    f"{change(perfect['reach_success'], post['reach_success']):+.3f}. With the perfect model, "
    f"{(failed & perfect['danger_entries']).sum()} of the {failed.sum()} failed episodes cut through the danger disk."
)

# %% [markdown]
# A perfect model need not give the best score. The planner looks a short way ahead, and treats the danger disk as a
# cost to trade against distance, while the task forbids it outright. A model that errs toward caution can then do
# better than the truth. The control score judges the model *and* the planner.
#
# ## Take it apart
#
# Now we remove one ingredient at a time from both stages, and compare with the full post-trained model on the same
# seed. *Squared error alone* drops the features and the three extra terms together. *Continued pretraining* keeps
# every ingredient, step and learning rate, and never trains on the task data.

# %% tags=["remove-input"]
removed = [name for name in study.ABLATIONS if name != "No squared error"]
page.show(
    study_figures.effects({name: (post, arms[name]) for name in removed}),
    "Each variant against the full post-trained model, with 95% intervals. To the right is worse in the first three "
    "panels and better in the last. A dot is filled if its interval misses the line. No allowance is made for the "
    "number of comparisons.",
    alt="A grid of dots with intervals: six variants of the model by four scores.",
)


def against_full(name, score):
    rate = post[score].dtype == bool
    return (change if rate else ratio)(
        post[score], arms[name][score]
    ), 0 if rate else 1


def describe(name):
    found = {"lower": [], "higher": [], "unclear": []}
    for score, title in study_figures.TITLES.items():
        estimate, null = against_full(name, score)
        size = (
            f"{100 * (estimate.value - 1):+.3g}%"
            if null
            else f"{100 * estimate.value:+.1f} points"
        )
        found[direction(estimate, null=null)].append(
            f"{title[0].lower()}{title[1:]} ({size})"
        )
    clear = [
        f"{WORDS[way]} {' and '.join(found[way])}"
        for way in ("higher", "lower")
        if found[way]
    ]
    same = np.array_equal(post["mse"], arms[name]["mse"])
    return (
        "changes nothing, to the last bit"
        if same
        else "; it ".join(clear) or "has no clear effect"
    )


seen = [
    data.task_transitions(
        plant, data.stream(s, "task"), data.TASK_TRANSITIONS
    ).next_states
    for s in seeds
]
page.measured(
    "".join(f"- **{name}:** this {describe(name)}.\n" for name in study.ABLATIONS)
    + f"\nThe hinge has little to act on: {(radius(np.stack(seen)) < HORIZON + recipe.margin).mean():.2%} of the task "
    "transitions end within its margin."
)

# %% [markdown]
# The variant with no squared error is left out of the figure to keep the scales readable. It learns from energy and
# the hinge alone. Scores for the law and the forbidden set cannot tell you whether such a model can be flown, which is
# why the paper is right to keep its three questions apart.

# %% tags=["remove-input"]
shown = {"axiom_violations": "Axiom violations"} | {
    score: labels[score]
    for score in ("energy_mae", "imagined_collisions", "reach_success")
}
page.table(
    pd.DataFrame(
        [
            (name, *(arms[name][score].mean() for score in shown))
            for name in ("Post-trained", "No squared error")
        ],
        columns=["Model", *shown.values()],
    ),
    "Means over seeds.",
    formats=".2g",
)

# %% [markdown]
# ## Does it depend on our constants?
#
# We chose many of the constants. So we change them one or two at a time, train again from the start, and measure the
# effect of post-training afresh.

# %% tags=["hide-input"]
sizes = dict.fromkeys(tasks.STEPS, pick(smoke=1, laptop=4, paper=100)) | {
    "reach": episodes
}
varied = study.variations(
    plant, recipe, fewer_seeds, episodes=sizes, starts=starts // 2
)
pairs = {
    name: (stages["Pretrained"], stages["Post-trained"])
    for name, stages in varied.items()
}
page.show(
    study_figures.effects(pairs),
    f"Post-trained against pretrained under each change, with 95% intervals over {len(fewer_seeds)} seeds. The paper's "
    "claims put the dots left of the line in the first three panels, and right of it in the last. Episodes and the "
    "lookahead keep their number of steps when the time step changes.",
    alt="A grid of dots with intervals: one row for each change of constants, by four scores.",
)


def tally(score):
    compare, null = (change, 0) if post[score].dtype == bool else (ratio, 1)
    ways = [
        direction(compare(before[score], after[score]), null=null)
        for before, after in pairs.values()
    ]
    return f"clearly lower in {ways.count('lower')} and clearly higher in {ways.count('higher')}"


easy = list(successes.values())[1:]
hard = [
    name
    for name, (before, _) in pairs.items()
    if min(before[score].mean() for score in easy) <= 0.9
]
page.measured(
    f"Of the {len(pairs)} settings:\n\n"
    + "".join(
        f"- {title}: {tally(score)}.\n"
        for score, title in study_figures.TITLES.items()
    )
    + f"\nThe pretrained model solves the other three tasks in {len(pairs) - len(hard)}"
    + (f", and not under: {'; '.join(hard).lower()}." if hard else ".")
    + f" That rests on only {len(fewer_seeds) * sizes['home']} episodes of each."
)

# %% [markdown]
# ## Can a probe see the prior?
#
# The two papers meet here. One builds a law in, and the other, {cite:t}`interno2026observer`, reads laws out with a
# linear probe. We audit the hidden layers for three quantities: the energy, the barrier's strength
# $b\,(1/r^2 - 1)$, and its force, which is that strength times the direction $z/r$.
#
# The raw-input control gets exactly what the first layer gets, reciprocity features included. So `learned` means that
# the network holds more than we handed it.

# %%
import phyip

model = train(plant=plant, recipe=recipe, seed=seeds[0]).posttrained
rng = np.random.default_rng(seed)


def split():
    states, thrusts, _ = data.random_transitions(plant, rng, 1000, inner_radius=0.14)
    target = probes.quantities(plant, states)["Barrier strength"]
    return [(probes.torch_inputs(model, states, thrusts), target)]


phyip.audit(probes.as_torch(model), split(), split(), layers=["1", "3"], seed=seed)

# %% [markdown]
# That is one model and one quantity. Here are all of them.

# %% tags=["hide-input"]
samples = pick(smoke=100, laptop=1000)
audited = probes.audits(plant, recipe, fewer_seeds, samples=samples)
page.show(
    study_figures.audit_scores(audited),
    "A dot for each seed, on states from radius 0.14 to 2. Random weights is the mean of the stronger kind of draw. "
    "An R² below 0 is drawn at 0.",
    alt="Three panels, one for each quantity, with the R squared of the probe, the raw input and random weights for "
    "four kinds of model.",
)


def counted(verdicts):
    return ", ".join(
        f"{number} {verdict}" for verdict, number in verdicts.value_counts().items()
    )


verdicts = audited.groupby(["features", "stage", "quantity"], sort=False)[
    "verdict"
].agg(counted)
verdicts = (
    verdicts.unstack(sort=False)
    .reset_index()
    .rename(columns={"features": "Features", "stage": "Model"})
)
page.table(
    verdicts.replace({"Features": {True: "with", False: "without"}}),
    "The audit's verdicts, counted over seeds.",
)


def r2(quantity, method="probe", *, features=True, stage="Post-trained"):
    rows = audited.query(
        "quantity == @quantity and features == @features and stage == @stage"
    )
    return rows[method].to_numpy()


seen_by_probe = {}
for quantity in audited["quantity"].unique():
    control = np.maximum(
        r2(quantity, "raw_input"), r2(quantity, "random_weights")
    ).clip(min=0)
    seen_by_probe[quantity] = {
        "gain from the features": Estimate.mean_of(
            r2(quantity) - r2(quantity, features=False)
        ),
        "gain from post-training": Estimate.mean_of(
            r2(quantity) - r2(quantity, stage="Pretrained")
        ),
        "lead over the best control": Estimate.mean_of(r2(quantity) - control),
    }
page.measured(
    "In the post-trained model:\n\n"
    + "".join(
        f"- **{quantity}** is read with R² {r2(quantity).mean():.2f}. The features account for "
        f"{found['gain from the features']:+.2f} of that, and its lead over the better control is "
        f"{found['lead over the best control']:+.2f}.\n"
        for quantity, found in seen_by_probe.items()
    )
)

# %% [markdown]
# The barrier's strength is nearly a straight line in $1/r$, so a probe can read it from any layer that passes that
# feature on, trained or not. Without the controls, a probe would credit the model with what its designer put in.
#
# Be as careful with `absent`. Negate the state and the thrust, and the plant's step is negated too. A tanh network
# that starts with zero biases, as ours does, has that symmetry from birth. Its units are odd functions, and no sum of
# them gives an even one such as the energy or the strength. The two features break the symmetry, and so do the biases
# of the random-weights control. What the features add to those two scores may thus owe much to our initial weights.

# %% tags=["hide-input"]
plain = train(
    plant=plant, recipe=replace(recipe, reciprocity_features=False), seed=seeds[0]
).posttrained
hidden = probes.as_torch(plain)[:4]
h, mirrored = (
    hidden(probes.torch_inputs(plain, sign * states, sign * thrusts)).detach()
    for sign in (1, -1)
)
page.measured(
    "In the first seed's model without the features, even functions carry "
    f"{((h + mirrored) / 2).var(0).sum() / h.var(0).sum():.2%} of the second hidden layer's variance."
)

# %% [markdown]
# ### The control that the audit lacks
#
# The barrier's force is odd, and is no straight line in the inputs, so here `learned` looks earned. But the well also
# pushes along $z/r$. A network that learned only the well would hold something that *correlates* with the barrier's
# force. To test that, we train in a world with **no barrier**, and probe for the barrier's force anyway.

# %% tags=["hide-input"]
decoy = probes.audits_without_barrier(plant, recipe, fewer_seeds, samples=samples)
excess = Estimate.mean_of(r2("Barrier force") - decoy["probe"].to_numpy())
meaning = {
    "higher": "That excess is all that can be credited to the barrier.",
    "lower": "So the probe gives no evidence that the model holds the barrier.",
    "unclear": "So the probe gives no clear evidence that the model holds the barrier.",
}
page.measured(
    f"Models that never met a barrier give R² {Estimate.mean_of(decoy['probe']):.2f} for its force, and the verdicts "
    f"are: {counted(decoy['verdict'])}. Models that did meet it differ from them by {excess:+.3f}. "
    + meaning[direction(excess)]
)

# %% [markdown]
# `learned` says that training put *something* there from which the target can be read. To say that it is the target,
# change the world and see whether the reading follows.
#
# ## What held

# %% tags=["remove-input"]
page.say(
    f"**The plant.** Over {len(seeds)} seeds, paper 2's second stage of training {WORDS[direction(effect['mse'])]} the "
    f"forecast error, {WORDS[direction(effect['imagined_collisions'])]} imagined collisions, and "
    f"{WORDS[direction(effect['reach_success'])]} success in reaching a target. Removing the built-in law's loss term "
    f"{describe('No axiom term')}. Removing its two inputs {describe('No |z|, 1/|z| inputs')}.",
    cover=True,
)

# %% tags=["remove-input"]
both = {
    score: np.hstack([pre[score], post[score]])
    for score in ("axiom_violations", "axiom_gap", "cataclysms")
}
run.record(
    "R1",
    {
        "change in position MSE": effect["position_mse"],
        "change in velocity MSE": effect["velocity_mse"],
    },
)
run.record("R2", {"change in energy MAE": effect["energy_mae"]})
run.record(
    "R3",
    {
        "violation rate": level(both["axiom_violations"]),
        "mean gap": level(both["axiom_gap"]),
        "mean gap of the untrained model": level(arms["Untrained"]["axiom_gap"]),
    },
    note="Any finite prediction other than 0 passes this check, so it is no evidence of learning.",
)
run.record(
    "R4",
    {
        "change in imagined collision rate": effect["imagined_collisions"],
        "post-trained imagined collision rate": level(post["imagined_collisions"]),
        "true collision rate": level(post["true_collisions"]),
    },
    note=f"From faster starts, the post-trained model misses {missed['Post-trained']:.0%} of the true collisions.",
)
run.record(
    "R5",
    {
        "change in reach success": effect["reach_success"],
        "change in best distance": effect["best_distance"],
        "pretrained reach success": level(pre["reach_success"]),
    },
    note=f"Our pretrained model fails {1 - pre['reach_success'].mean():.0%} of episodes, which caps the gain; the "
    "paper's fails one in six. Our episodes fly on after arrival, which shortens the best distance.",
)
run.record(
    "R6",
    {
        "pretrained near-miss success": level(pre["near_miss_success"]),
        "pretrained home success": level(pre["home_success"]),
        "pretrained invert-and-home success": level(pre["invert_and_home_success"]),
        "share of episodes with a cataclysm": level(both["cataclysms"]),
    },
    note=f"A PD controller with no model solves {solved_by('PD')}.",
)
run.record(
    "X9",
    {
        "energy MAE, no features / full": against_full(
            "No |z|, 1/|z| inputs", "energy_mae"
        )[0],
        "energy MAE, no energy term / full": against_full(
            "No energy term", "energy_mae"
        )[0],
        "one-step MSE, no axiom term / full": against_full("No axiom term", "mse")[0],
        "one-step MSE, no hinge / full": against_full("No hinge term", "mse")[0],
        "one-step MSE, continued pretraining / full": against_full(
            "Continued pretraining", "mse"
        )[0],
        "imagined collisions, continued pretraining − full": against_full(
            "Continued pretraining", "imagined_collisions"
        )[0],
        "imagined collisions, squared error alone − full": against_full(
            "Squared error alone", "imagined_collisions"
        )[0],
        "reach success, squared error alone − full": against_full(
            "Squared error alone", "reach_success"
        )[0],
    },
    note=f"Against the full model, squared error alone {describe('Squared error alone')}.",
)
run.record(
    "X10",
    {
        f"{quantity.lower()} R², {name}": estimate
        for quantity, found in seen_by_probe.items()
        for name, estimate in found.items()
    }
    | {"barrier force R², lead over a model of a world with no barrier": excess},
    note=f"The post-trained model with the features, over {len(fewer_seeds)} seeds. For the barrier's force, models "
    f"that never met a barrier get these verdicts: {counted(decoy['verdict'])}.",
)

# %% [markdown]
# These verdicts are about our plant, which shares the paper's design and not all of its constants. A task that the
# pretrained model nearly always solves leaves post-training little to add, and the paper's may be harder. We did not
# vary the form of the potential, the bounce, the tasks' starts and tolerances, the data-collecting policy or the
# planner's cost weights. And a network this small says nothing about whether such priors help large scientific models.
#
# ## Exercises
#
# **1.** Suppose the true reach rates are 10/12 and 11/12. About how many unpaired episodes of each model give an 80%
# chance of detecting the difference at the 5% level?
#
# ````{admonition} Solution
# :class: dropdown
# The difference must be $1.96 + 0.84$ standard errors, which takes about 250 episodes of each.
#
# ```python
# p, q = 10 / 12, 11 / 12
# print((1.96 + 0.84) ** 2 * (p * (1 - p) + q * (1 - q)) / (p - q) ** 2)
# ```
# ````
#
# **2.** Test the explanation of the perfect model's failures. Raise the planner's danger cost, and fly reach again on
# the true plant.
#
# ````{admonition} Solution
# :class: dropdown
# The model is the same in each line, so any change in the score belongs to the planner.
#
# ```python
# from phyip.plant.control import Planner
# from phyip.plant.protocol import Exam
#
# exam = Exam(plant, seed, episodes=200, starts=1)
# for danger_cost in (10, 100, 1000):
#     print(danger_cost, exam.flights(plant.advance, Planner(danger_cost=danger_cost))["reach"].success.mean())
# ```
# ````
#
# **3.** Build a model that passes the angular-momentum check exactly and is still wrong. What does that say about
# checking one law?
#
# ````{admonition} Solution
# :class: dropdown
# The balance holds for every central force, so a plant with no well and no barrier passes. A check that can fail is
# evidence only about the part of the physics that it involves.
#
# ```python
# empty = Plant(stiffness=0, barrier=0).advance(states, thrusts)
# print(balance_gap(empty), ((empty - truth) ** 2).mean())
# ```
# ````
#
# To rerun this chapter: `phyip run 10 -p seed 1`, which draws a fresh set of seeds. It also takes `energy_weight` and
# `replay`.
