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

# %%
from dataclasses import fields, replace
from functools import partial
from itertools import product

import numpy as np
from scipy import stats

import phyip
from phyip import plant as study
from phyip.plant import PLANT_GATE, Planner, Plant, Recipe, claims, figures, tables
from phyip.runs import chapter, page, plots

run = chapter.start(
    "10_what_the_prior_buys",
    profile=profile,
    seed=seed,
    device=device,
    retrain=retrain,
)

# %% [markdown]
# The plant, the recipe and the planner are the last chapter's. There are more seeds, episodes and open-loop starts.

# %%
pick = run.settings.pick
lengths = pick(smoke={"pretrain_steps": 20, "posttrain_steps": 20}, laptop={})
plant, planner = Plant(), Planner()
recipe = Recipe(energy_weight=energy_weight, replay=replay, **lengths)

count = pick(smoke=2, laptop=20)
seeds = list(range(count * seed, count * (seed + 1)))
episodes = pick(smoke=1, laptop=25, paper=250)
starts = pick(smoke=10, laptop=250, paper=1000)

# %% [markdown]
# The experiment trains a network for each seed, all in one batched pass, and scores it by the paper's protocol. A row
# holds each score's samples: one for every episode, start or transition. The true plant is scored too, as the perfect
# model, and so is a "model" that predicts no change. `over_seeds` makes the seed the unit of the table's intervals, as a later section explains.


# %%
def train_and_score(
    recipe,
    models=("Post-trained",),
    plant=plant,
    planner=planner,
    seeds=seeds,
    episodes=episodes,
    starts=starts,
):
    """A row for each seed and model. One seed's models meet the same episodes."""
    runs = study.train_many(plant, recipe, seeds)
    for seed, trained in zip(seeds, runs, strict=True):
        test = study.EvaluationSet(plant, seed, episodes, starts)
        steps = trained.stages | {"True plant": plant.advance}
        steps["No change"] = lambda states, thrusts: states
        for name in models:
            yield {"seed": seed, "model": name, **test.samples(steps[name], planner)}


MODELS = ["No change", "Untrained", "Pretrained", "Post-trained", "True plant"]
results = study.over_seeds(
    run.grid(train_and_score, recipe={"Full": recipe}, models={"all": MODELS})
)

# %% tags=["hide-input"]
page.show(
    figures.paired_seeds(results),
    f"Our counterpart of the paper's Fig. 3: before and after post-training, with a line for each of {count} seeds. A seed sets the data and the weights, "
    f"and gives every model the same {episodes} episodes of each task and the same {starts} open-loop starts.",
    alt="Four panels of lines that join each seed's score before post-training to its score after.",
)

# %% [markdown]
# ## The gate
#
# If a claim fails here, our models may simply be too poor to show it. So a failure counts only if they pass a *gate*, on
# the cases that the claim scores: the change of velocity in their forecast must be within 25% of the true one, and
# closer than a copy of the last step's change.


# %%
def gate(scored, plant=plant, seeds=seeds, episodes=episodes, starts=starts):
    """The error of one stage's change of velocity, on each kind of case in `scored`."""
    runs = study.train_many(plant, recipe, seeds)
    for seed, trained in zip(seeds, runs, strict=True):
        test = study.EvaluationSet(plant, seed, episodes, starts)
        for name, kinds in scored.items():
            model = trained.stages[name]
            cases = test.cases(model, planner)
            for kind in kinds:
                states, thrusts = cases[kind]
                change = study.velocity(plant.advance(states, thrusts) - states)
                miss = abs(study.velocity(model(states, thrusts) - states) - change)
                error = study.ratio_of_means(100 * miss, abs(change), seed)
                over = study.ratio_of_means(miss[:, 1:], abs(np.diff(change)), seed)
                labels = {"seed": seed, "model": name, "cases": kind}
                yield labels | {"error": error, "over_copying": over}


EASY = ["near miss", "home", "invert and home"]
SCORED = {"Post-trained": ["held out", "open loop"], "Pretrained": EASY}
gates = run.grid(gate, scored={"all": SCORED})

# %% tags=["hide-input"]
by = {"model": "Model", "cases": "Cases"}
page.table(
    plots.gate_table(
        PLANT_GATE, gates, by, ["Error (%)", "Over the error of copying"]
    ),
    f"Means over {count} seeds, with 95% intervals. The gate is held against these, and the last column counts the seeds "
    "that would pass alone. Each row has the stage that the paper's claim about those cases concerns.",
)
kinds = gates.groups("cases").items()
short = [kind for kind, rows in kinds if PLANT_GATE.failures(PLANT_GATE.worst(rows))]
if short:
    page.say(
        f"The models fall short on these cases: {', '.join(short)}. There, our test can find a claimed effect, but a "
        "missing one would not count against the paper."
    )

# %% [markdown]
# ## How many episodes does it take?
#
# ```{admonition} The paper reports
# :class: paper
# Post-training lowers imagined collisions from 4/40 to 0/40. It raises reach from 10/12 to 11/12, a result that the
# paper itself calls descriptive.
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
POST_PRE = ("Post-trained", "Pretrained")
pairs = results.pairs("energy_mae", model=POST_PRE)
d = np.array([after.mean() - before.mean() for after, before in pairs])
half = stats.t.ppf(0.975, len(d) - 1) * d.std(ddof=1) / np.sqrt(len(d))
print(f"by hand {d.mean():.4f} [{d.mean() - half:.4f}, {d.mean() + half:.4f}]")
print(f"library {results.difference('energy_mae', model=POST_PRE):.4f}")

# %% [markdown]
# For a rate, seeds can all agree by chance, as when every episode succeeds. The library then widens the interval to
# what the count of episodes allows.

# %% tags=["hide-input"]
page.table(
    tables.before_after(results),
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
states, thrusts, truth = study.held_out(plant, seed)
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
    """a × b, for rows of two components."""
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def balance_gap(predicted):
    """How far the predicted angular momentum is from what the law requires."""
    z, v = states[:, :2], states[:, 2:]
    kept = (1 - plant.drag * plant.dt) * cross(z, v)
    expected = kept + plant.dt * cross(z, thrusts)
    return abs(cross(predicted[:, :2], predicted[:, 2:]) - expected).mean()


print(f"the truth:      {balance_gap(truth):.1e}")
print(f"random numbers: {balance_gap(noise):.1e}")

# %% [markdown]
# The protocol scores both gaps for every model. We add one more, *continued pretraining*, which is post-training with
# the old data in every batch.

# %%
CONTINUED = {"Continued pretraining": replace(recipe, replay=1.0)}
continued = run.grid(train_and_score, recipe=CONTINUED)
laws = results + continued.assign(model="Continued pretraining")

# %% tags=["hide-input"]
page.table(
    tables.means(laws, "axiom_gap", "balance_gap"),
    "Both laws on held-out transitions.",
    formats=".2g",
)
WORDS = {"lower": "lowers", "higher": "raises", "unclear": "has no clear effect on"}


def effect_on(score):
    return WORDS[study.direction(results.difference(score, model=POST_PRE))]


page.measured(
    f"Post-training {effect_on('balance_gap')} the angular-momentum gap: the change is "
    f"{results.difference('balance_gap', model=POST_PRE):.2g}."
)

# %% [markdown]
# ## Are fewer imagined collisions better?
#
# Only if the true plant has none. A model that never imagines a collision gets the best score, and is the last one you
# would want to fly with. So we roll out the true plant from the same starts, and go on to speeds at which it cannot
# stop.


# %%
def roll_out(speeds):
    """Which open-loop rollouts collide, for each seed, model and starting speed."""
    runs = study.train_many(plant, recipe, seeds)
    for seed, trained in zip(seeds, runs, strict=True):
        rng = study.stream(seed, "open loop")
        states = [study.near_misses(rng, starts // 2, speeds=(v, v)) for v in speeds]
        hits = {}
        for name, step in ({"True plant": plant.advance} | trained.stages).items():
            collided = study.collides(step, plant, np.vstack(states))
            hits[name] = collided.reshape(len(speeds), -1)
        for name, (index, speed) in product(hits, enumerate(speeds)):
            own, real = hits[name][index], hits["True plant"][index]
            events = {"collides": own, "wrong": own != real, "missed": real & ~own}
            yield {"seed": seed, "model": name, "speed": speed, **events}


SPEEDS = [0.4, 0.8, 1.2, 1.6, 2.0, 2.4, 2.8]
rollouts = run.grid(roll_out, speeds={"all": SPEEDS})
real = np.sum(rollouts.values("collides", model="True plant"))
missed = {
    name: np.sum(rollouts.values("missed", model=name)) / max(real, 1)
    for name in POST_PRE
}

# %% tags=["hide-input"]
page.show(
    figures.collisions(rollouts),
    "Open-loop rollouts from the danger disk, with 95% bands over seeds. The near-miss task's speeds are shaded. "
    "A model is wrong if it imagines a collision that does not happen, or misses one that does.",
    alt="Collision rate against starting speed for the true plant and three models, and beside it the rate at which "
    "each model disagrees with the true plant.",
)
true = np.array(results.values("true_collisions", model="True plant"))
alarms = {name: results.mean("false_alarms", model=name).value for name in POST_PRE}
page.measured(
    f"At the task's speeds the true plant collides in {true.sum()} of {true.size} rollouts, and post-training takes "
    f"the rate of false alarms from {alarms['Pretrained']:.1%} to {alarms['Post-trained']:.1%}.\n\n"
    f"Over all the speeds drawn there are {real} true collisions. The pretrained model misses "
    f"{missed['Pretrained']:.0%} of them, and the post-trained one {missed['Post-trained']:.0%}."
)

# %% [markdown]
# ## Do the tasks need a model?
#
# The well might do the work by itself. So we fly the same episodes with no thrust, and with a *PD controller*: a
# spring toward the target and a damper, with no model at all. MPC on the true plant shows what a perfect model is
# worth to this planner.


# %%
def fly_without_model(controller):
    """The same episodes, flown by a function from states and targets to thrusts."""
    for seed in seeds:
        test = study.EvaluationSet(plant, seed, episodes, starts)
        flights = study.fly(plant, controller, test.episodes)
        yield {"seed": seed, **study.control_scores(flights)}


CONTROLLERS = {"No thrust": study.coast, "PD": study.pd_controller(plant)}
model_free = run.grid(fly_without_model, controller=CONTROLLERS)
mpc = results.where(model=MODELS[1:])
mpc = mpc.assign(controller=lambda row: f"MPC, {row['model'].lower()}")
flown = model_free + mpc

# %% tags=["hide-input"]
page.table(
    tables.means(flown, *tables.TASKS, by="controller"),
    f"The share of {count * episodes} episodes that succeed, with 95% intervals.",
    formats=".2f",
)


def solved_by(controller):
    solved = [
        task.lower()
        for score, task in tables.TASKS.items()
        if flown.mean(score, controller=controller).value > 0.9
    ]
    some = f"only {' and '.join(solved)}"
    return {0: "no task", 4: "all four tasks"}.get(len(solved), some)


# %% tags=["hide-input"]
over_pd, over_perfect = (
    flown.difference("reach_success", controller=("MPC, post-trained", other))
    for other in ("PD", "MPC, true plant")
)
perfect = results.where(model="True plant")
failed = ~np.array(perfect.values("reach_success"))
cut = failed & np.array(perfect.values("danger_entries"))
page.measured(
    f"Call a task solved above 90%. Doing nothing solves {solved_by('No thrust')}, and PD solves {solved_by('PD')}. "
    f"On reach, the post-trained model differs from PD by {over_pd:+.3f}, and from a perfect model by "
    f"{over_perfect:+.3f}. With the perfect model, {cut.sum()} of the {failed.sum()} failed episodes cut through the "
    "danger disk."
)

# %% [markdown]
# A perfect model need not give the best score. The planner looks a short way ahead, and treats the danger disk as a
# cost to trade against distance, while the task forbids it outright. A model that errs toward caution can then do
# better than the truth. The control score judges the model *and* the planner.
#
# ## A reach task as hard as the paper's
#
# The paper's pretrained model reaches 10 of 12 targets. Ours reaches more, which leaves post-training less to add. So,
# after the first results, we made the task harder. The paper fixes the tolerance and the time allowed, but the thrust
# limit is our choice. We lower it until the *pretrained* model comes closest to 10 of 12.

# %%
fewer_seeds = seeds[: pick(smoke=1, laptop=6, paper=20)]
mostly_reach = dict.fromkeys(EASY, 1) | {"reach": pick(smoke=2, laptop=250)}
sizes = {"episodes": mostly_reach, "starts": 1}


def reach(limit, models, seeds):
    """The first experiment, in a plant with another thrust limit."""
    weaker = replace(plant, max_thrust=limit)
    return train_and_score(recipe, models, weaker, seeds=seeds, **sizes)


LIMITS = [2.0, 1.6, 1.2, 1.0, 0.8, 0.6]
pilot = run.grid(
    reach, limit=LIMITS, models={"one": ["Pretrained"]}, seeds={"used": fewer_seeds}
)
rates = {each: pilot.mean("reach_success", limit=each).value for each in LIMITS}
limit = min(LIMITS, key=lambda each: abs(rates[each] - 10 / 12))

# %% [markdown]
# Post-training is then tested on seeds that had no part in that choice.

# %%
fresh = [10_000 + each for each in seeds]
harder = run.grid(
    reach, limit=limit, models={"all": MODELS[1:]}, seeds={"fresh": fresh}
)
harder_gate = run.grid(
    partial(gate, plant=replace(plant, max_thrust=limit), seeds=fresh, **sizes),
    scored={"reach": {"Post-trained": ["reach"]}},
)

# %% tags=["hide-input"]
page.table(
    tables.means(harder, "reach_success", "best_distance"),
    f"With a thrust limit of {limit:g}: means over {count} new seeds of {mostly_reach['reach']} episodes, with 95% intervals.",
)
gain, room = (
    harder.difference("reach_success", model=(name, "Pretrained"))
    for name in ("Post-trained", "True plant")
)
page.measured(
    f"As the limit falls from {LIMITS[0]:g} to {LIMITS[-1]:g}, the pretrained model's success goes from "
    f"{rates[LIMITS[0]]:.0%} to {rates[LIMITS[-1]]:.0%}. The closest to 10 of 12 is {rates[limit]:.0%}, at {limit:g}. "
    f"There, post-training changes it by {gain:+.3f}, and a perfect model would change it by {room:+.3f}. The paper's "
    f"one episode in twelve is {1 / 12:+.3f}."
)

# %% [markdown]
# ## Take it apart
#
# Now we remove one ingredient at a time from both stages, and compare with the full post-trained model on the same
# seed. *Squared error alone* drops the features and the three extra terms together. *Continued pretraining* keeps
# every ingredient, step and learning rate, and never trains on the task data.

# %%
NO_TERMS = {"axiom_weight": 0.0, "hinge_weight": 0.0, "energy_weight": 0.0}
ABLATIONS = {
    "No |z|, 1/|z| inputs": replace(recipe, reciprocity_features=False),
    "No axiom term": replace(recipe, axiom_weight=0.0),
    "No hinge term": replace(recipe, hinge_weight=0.0),
    "No energy term": replace(recipe, energy_weight=0.0),
    "No squared error": replace(recipe, error_weight=0.0),
    "Squared error alone": replace(recipe, reciprocity_features=False, **NO_TERMS),
    **CONTINUED,
}
full = results.where(model="Post-trained")
ablated = full + run.grid(train_and_score, recipe=ABLATIONS)

# %% tags=["hide-input"]
drawn = [name for name in ABLATIONS if name != "No squared error"]
page.show(
    figures.effects(ablated, {name: {"recipe": (name, "Full")} for name in drawn}),
    "Each variant against the full post-trained model, with 95% intervals. To the right is worse in the first three "
    "panels and better in the last. A dot is filled if its interval misses the line. No allowance is made for the "
    "number of comparisons.",
    alt="A grid of dots with intervals: one row for each variant of the model, by four scores.",
)


# %% tags=["hide-input"]
def describe(name):
    if all(np.array_equal(*x) for x in ablated.pairs("mse", recipe=(name, "Full"))):
        return "changes nothing, to the last bit"
    found = {"higher": [], "lower": [], "unclear": []}
    for score in tables.MAIN_SCORES:
        estimate, null = study.effect(ablated, score, recipe=(name, "Full"))
        size, title = 100 * (estimate.value - null), tables.TITLES[score]
        size = f"{size:+.3g}%" if null else f"{size:+.1f} points"
        way = study.direction(estimate, null=null)
        found[way].append(f"{title[0].lower()}{title[1:]} ({size})")
    ways = [way for way in ("higher", "lower") if found[way]]
    clear = [f"{WORDS[way]} {' and '.join(found[way])}" for way in ways]
    return "; it ".join(clear) or "has no clear effect"


page.measured(
    "".join(f"- **{name}:** this {describe(name)}.\n" for name in ABLATIONS)
)

# %% [markdown]
# The hinge acts only within its margin of the horizon. How much of the training data lies there?


# %%
def within_margin(seed):
    """The share of one seed's task transitions that end where the hinge acts."""
    rng = study.stream(seed, "task")
    ends = study.task_transitions(plant, rng, study.TASK_TRANSITIONS).next_states
    return {"share": (study.radius(ends) < study.HORIZON + recipe.margin).mean()}


share = run.grid(within_margin, seed=seeds, in_turn=True).mean("share")
print(f"{share.value:.2%} of the task transitions end within the margin")

# %% [markdown]
# The variant with no squared error is left out of the figure to keep the scales readable. It learns from energy and
# the hinge alone. Scores for the law and the forbidden set cannot tell you whether such a model can be flown, which is
# why the paper is right to keep its three questions apart.

# %% tags=["hide-input"]
shown = ["axiom_violations", "energy_mae", "imagined_collisions", "reach_success"]
both = ablated.where(recipe=["Full", "No squared error"])
page.table(
    tables.means(both, *shown, by="recipe"),
    "Post-trained models: means over seeds, with 95% intervals.",
    formats=".2g",
)

# %% [markdown]
# ## Does it depend on our constants?
#
# We chose many of the constants. So we change them one or two at a time, train again from the start, and measure the
# effect of post-training afresh. Each variation multiplies some constants of the plant, the recipe or the planner.

# %%
VARIATIONS = {
    "As chosen": {},
    "Stiffness ÷ 2": {"stiffness": 0.5},
    "Stiffness × 2": {"stiffness": 2},
    "Barrier ÷ 2": {"barrier": 0.5},
    "Barrier × 2": {"barrier": 2},
    "Time step ÷ 2": {"dt": 0.5},
    "Time step × 2": {"dt": 2},
    "Thrust limit ÷ 2": {"max_thrust": 0.5},
    "Thrust limit × 2": {"max_thrust": 2},
    "Both learning rates ÷ 3": {"pretrain_rate": 1 / 3, "posttrain_rate": 1 / 3},
    "Post-training rate × 3": {"posttrain_rate": 3},
    "Replay share × 3": {"replay": 3},
    "Pretraining radius ÷ 3": {"inner_radius": 1 / 3},
    "Energy weight × 10": {"energy_weight": 10},
    "Hinge × 10, margin × 2": {"hinge_weight": 10, "margin": 2},
    "Lookahead ÷ 2": {"lookahead": 0.5},
    "Lookahead × 2": {"lookahead": 2},
}

# %% [markdown]
# The experiment is the same, with fewer seeds and starts, and few episodes of any task but reach.

# %%
few = pick(smoke=1, laptop=4, paper=100)


def scaled(settings, factors):
    """A copy, in which each constant that `factors` names is multiplied."""
    named = [(x.name, x.type) for x in fields(settings) if x.name in factors]
    new = {name: kind(vars(settings)[name] * factors[name]) for name, kind in named}
    return replace(settings, **new)


def vary(factors):
    """Score both stages in the changed world."""
    world, method, mpc = (scaled(each, factors) for each in (plant, recipe, planner))
    counts = dict.fromkeys(EASY, few)
    counts["reach"] = episodes
    sizes = {"seeds": fewer_seeds, "episodes": counts, "starts": starts // 2}
    return train_and_score(method, POST_PRE, world, mpc, **sizes)


varied = run.grid(vary, factors=VARIATIONS)

# %% tags=["hide-input"]
comparisons = {name: {"factors": name, "model": POST_PRE} for name in VARIATIONS}
page.show(
    figures.effects(varied, comparisons),
    f"Post-trained against pretrained under each change, with 95% intervals over {len(fewer_seeds)} seeds. The paper's "
    "claims put the dots left of the line in the first three panels, and right of it in the last. Episodes and the "
    "lookahead keep their number of steps when the time step changes.",
    alt="A grid of dots with intervals: one row for each change of constants, by four scores.",
)


# %% tags=["hide-input"]
def tally(score):
    effects = [study.effect(varied, score, **pair) for pair in comparisons.values()]
    ways = [study.direction(estimate, null=null) for estimate, null in effects]
    return f"- {tables.TITLES[score]}: clearly lower in {ways.count('lower')} and clearly higher in {ways.count('higher')}.\n"


easy = [score for score in tables.TASKS if score != "reach_success"]
hard = [
    name
    for name, rows in varied.where(model="Pretrained").groups("factors").items()
    if min(np.mean(rows.values(score)) for score in easy) <= 0.9
]
page.measured(
    f"Of the {len(VARIATIONS)} settings:\n\n{''.join(map(tally, tables.MAIN_SCORES))}"
    + f"\nThe pretrained model solves the other three tasks in {len(VARIATIONS) - len(hard)}"
    + (f", and not under: {'; '.join(hard).lower()}." if hard else ".")
    + f" That rests on only {len(fewer_seeds) * few} episodes of each."
)

# %% [markdown]
# ## Can a probe see the prior?
#
# The two papers meet here. One builds a law in, and the other, {cite:t}`interno2026observer`, reads laws out with a
# linear probe. We audit the hidden layers for three quantities: the energy, the barrier's strength
# $b\,(1/r^2 - 1)$, and its force, which is that strength times the direction $z/r$.


# %%
def barrier_strength(states):
    """The outward force of a plant with no well."""
    return replace(plant, stiffness=0.0).force(study.radius(states))


def barrier_force(states):
    """The same force, as a vector."""
    return (barrier_strength(states) / study.radius(states))[:, None] * states[:, :2]


QUANTITIES = {
    "Energy": plant.energy,
    "Barrier strength": barrier_strength,
    "Barrier force": barrier_force,
}

# %% [markdown]
# The raw-input control gets exactly what the first layer gets, reciprocity features included. So `learned` means that
# the network holds more than we handed it. The states reach as far in as any task starts.

# %%
samples = pick(smoke=100, laptop=1000)


def audited_states(rng):
    """Random states and thrusts."""
    return study.random_transitions(plant, rng, samples, inner_radius=0.14)[:2]


def audit_network(model, quantity, rng, seed):
    """Audit both hidden layers, on independent states to fit and as many to test."""
    step = study.TorchStep(model)

    def split():
        s, a = audited_states(rng)
        return [(step.seen(study.torch_features(s, a)), quantity(s))]

    return phyip.audit(step.network, split(), split(), layers=["1", "3"], seed=seed)


model = study.train(plant=plant, recipe=recipe, seed=seeds[0]).posttrained
audit_network(model, barrier_strength, np.random.default_rng(seed), seed)

# %% [markdown]
# That is one model and one quantity. Here are all of them, for models trained with and without the features. The
# probe's *lead* is its R² less that of the better control, or less 0 if both are negative.


# %%
def audit_models(quantity, features):
    """Audit each seed's pretrained and post-trained model for one quantity."""
    method = replace(recipe, reciprocity_features=features)
    runs = zip(fewer_seeds, study.train_many(plant, method, fewer_seeds), strict=True)
    for (seed, trained), name in product(runs, POST_PRE[::-1]):
        rng = study.stream(seed, "audit")
        report = audit_network(trained.stages[name], quantity, rng, seed)
        r2 = {
            each: report.estimate("r2", method=each).value
            for each in ("probe", "raw_input", "random_weights")
        }
        lead = r2["probe"] - max(r2["raw_input"], r2["random_weights"], 0)
        verdict = report.verdict["test"]
        yield {"seed": seed, "model": name, "verdict": verdict, "lead": lead, **r2}


audits = run.grid(audit_models, features=[True, False], quantity=QUANTITIES)

# %% tags=["hide-input"]
page.show(
    figures.audit_scores(audits),
    "A dot for each seed, on states from radius 0.14 to 2. Random weights is the mean of the stronger kind of draw. "
    "An R² below 0 is drawn at 0.",
    alt="Three panels, one for each quantity, with the R squared of the probe, the raw input and random weights for "
    "four kinds of model.",
)
page.table(
    tables.verdicts(audits),
    "The audit's verdicts, counted over seeds. No rival is named here, so learned does not say which law.",
)

# %% [markdown]
# How much of the post-trained model's R² does it owe to the features, and how much to post-training?

# %% tags=["hide-input"]
page.table(
    tables.gains(audits),
    "We measure, in the post-trained model with the features: means over seeds, with 95% intervals.",
    formats=".2f",
)

# %% [markdown]
# The barrier's strength is nearly a straight line in $1/r$, so a probe can read it from any layer that passes that
# feature on, trained or not. Without the controls, a probe would credit the model with what its designer put in.
#
# Be as careful with `absent`. Negate the state and the thrust, and the plant's step is negated too. A tanh network
# that starts with zero biases, as ours does, has that symmetry from birth. Its units are odd functions, and no sum of
# them gives an even one such as the energy or the strength. The two features break the symmetry, and so do the biases
# of the random-weights control. What the features add to those two scores may thus owe much to our initial weights.
# Is the symmetry still there after training? The even part of a layer $h$ is $\big(h(s, a) + h(-s, -a)\big)/2$.

# %%
no_features = replace(recipe, reciprocity_features=False)
plain = study.train(plant=plant, recipe=no_features, seed=seeds[0]).posttrained
step = study.TorchStep(plain)
inputs = [study.torch_features(sign * states, sign * thrusts) for sign in (1, -1)]
h, mirrored = (step.network[:4](step.seen(x)).detach() for x in inputs)
even = ((h + mirrored) / 2).var(0).sum() / h.var(0).sum()

# %% tags=["hide-input"]
page.measured(
    f"In the first seed's model without the features, even functions carry {even:.2%} of the second hidden layer's "
    "variance."
)

# %% [markdown]
# ### Does it hold the barrier?
#
# The barrier's force is odd, and is no straight line in the inputs, so a lead over the controls looks earned. But the
# well also pushes along $z/r$. A network that learned only the well would hold something that *correlates* with the
# barrier's force. So we also train in a world with **no barrier**, and put the same three calls of the audit to both
# kinds of model:
#
# - **Default:** the barrier's force as the target, and nothing more.
# - **Reference:** the same target, against a model of the world with no barrier, from a seed of its own.
# - **Whole law:** the whole acceleration as the target, with the acceleration less the barrier as its rival. A model
#   states an acceleration with every forecast, so this call can climb all of [the ladder](04_audit_your_model.ipynb).

# %%
WORLDS = {"Barrier": plant, "No barrier": replace(plant, barrier=0.0)}


def acceleration(inputs, world=plant):
    """From a network's inputs, which begin with the state and the thrust."""
    state, thrust = np.split(inputs.double().numpy()[:, :6], [4], axis=1)
    return (world.advance(state, thrust) - state)[:, 2:] / world.dt


def calls(reference):
    """The target and the options of each call."""
    without = partial(acceleration, world=WORLDS["No barrier"])
    whole = {"rivals": {"no barrier": without}, "intervene": True}
    whole["implied"] = lambda inputs, change: change[:, 2:] / plant.dt

    def barrier(inputs):
        return acceleration(inputs) - without(inputs)

    return {
        "Default": (barrier, {}),
        "Reference": (barrier, {"reference": reference}),
        "Whole law": (acceleration, whole),
    }


# %% [markdown]
# A test that always says no proves nothing. The barrier is weak except near the origin, where the paper's recipe has
# little data. So we add a *thorough* recipe, which pretrains thirty times as long on states as far in as the audit's, and
# never leaves that data. If the audit can see a barrier at all, it should see it there.

# %%
RECIPES = {
    "Paper's": recipe,
    "Thorough": replace(
        recipe,
        pretrain_steps=30 * recipe.pretrain_steps,
        inner_radius=0.14,
        replay=1.0,
    ),
}
HIDDEN = ["network.1", "network.3"]


# %% [markdown]
# `TorchStep` standardises its own inputs, so models of different worlds can be shown the same ones. The whole-law call
# gets states in the danger disk, since farther out its two laws hardly differ. We chose those states, and the thorough
# recipe's length, after a first try could not tell the laws apart in a model that had met the barrier.


# %%
def audited_inputs(rng, call):
    """Random inputs. For the whole law, each is moved along its radius into the danger disk."""
    states, thrusts = audited_states(rng)
    if call == "Whole law":
        nearer = rng.uniform(0.14, 0.22, len(states))
        states[:, :2] *= (nearer / study.radius(states))[:, None]
    return study.torch_features(states, thrusts)


# %%
def climb(training, world):
    """A row for each seed, call and rung."""
    other = study.train(
        plant=WORLDS["No barrier"], recipe=training, seed=seeds[-1] + 1
    )
    asked = calls(reference=study.TorchStep(other.posttrained))
    runs = study.train_many(world, training, fewer_seeds)
    for seed, trained in zip(fewer_seeds, runs, strict=True):
        model, rng = study.TorchStep(trained.posttrained), study.stream(seed, "audit")
        for call, (target, options) in asked.items():
            inputs = [audited_inputs(rng, call) for _ in range(2)]
            train, test = ([(x, target(x))] for x in inputs)
            report = phyip.audit(model, train, test, HIDDEN, seed=seed, **options)
            found = {
                "verdict": report.verdict["test"],
                "law": report.law["test"] or "none",
            }
            rungs = report.evidence.assign(seed=seed, call=call, **found)
            yield from rungs.to_dict("records")


ladders = run.grid(climb, training=RECIPES, world=WORLDS)

# %% tags=["hide-input"]
for training, rows in ladders.groups("training").items():
    page.table(
        tables.ladder_answers(rows),
        f"{training} recipe: the audit's answers, counted over {len(fewer_seeds)} seeds. A blank was not asked. In the "
        "default call no rival is named, so the audit can object but cannot confirm.",
    )
page.show(
    figures.ladder_figures(ladders),
    "The figures behind three of those answers, with a dot for each seed. The first is the default call's R², the "
    "second the reference's error over the model's, and the third the error of the acceleration that the forecast "
    "states, as a share of the law's size. The second has no dot where the audit answered from the output instead.",
    alt="Three panels of dots for models trained with and without a barrier, by the paper's recipe and the thorough one.",
)

# %% tags=["hide-input"]
decoded = ladders.where(question="decodable")
default = decoded.where(call="Default")
excess = claims.gain_from_barrier(ladders)
unmet = decoded.where(world="No barrier")
fooled = unmet.values("verdict").count("learned")
named = {
    case: rows.values("law", call="Whole law").count("target")
    for case, rows in decoded.groups("training", "world").items()
}
unmet_verdicts = {
    call: plots.counted(rows.values("verdict"))
    for call, rows in unmet.where(training="Paper's").groups("call").items()
}

# %% tags=["hide-input"]
usual, thorough = named["Paper's", "Barrier"], named["Thorough", "Barrier"]
if usual:
    meaning = f"So the paper's recipe can teach the barrier, as it did in {usual} of these seeds."
elif thorough:
    meaning = (
        "So the audit can see a barrier, and finds no evidence that the paper's recipe teaches this one. What the "
        "probe reads there, a model of the well alone mostly offers too."
    )
else:
    meaning = "So these runs cannot say whether the audit would see a barrier that a model did hold."
r2 = {
    case: rows.mean("value")
    for case, rows in default.groups("training", "world").items()
}
unmet_r2 = r2["Paper's", "No barrier"]
page.measured(
    f"Models that never met a barrier give R² {unmet_r2:.2f} for its force under the paper's recipe, and "
    f"{r2['Thorough', 'No barrier']:.2f} under the thorough one. Over all three calls, {fooled} of their {len(unmet)} "
    f"audits say `learned`. Under the paper's recipe, meeting the barrier changes that R² by {excess:+.3f}.\n\n"
    f"Of the models that met it, the whole-law call names the law with the barrier in {usual} of {len(fewer_seeds)} under the "
    f"paper's recipe, and in {thorough} of {len(fewer_seeds)} under the thorough one. {meaning}"
)

# %% [markdown]
# A probe's lead over random weights says that training put *something* there from which the target can be read. To say
# that it is the target, name the law that the model might hold instead. And ask about one term by making the whole law
# the target: the output reads the sum, so a term alone can stay in doubt even in a model that has it.
#
# ## What held

# %% tags=["hide-input"]
reaching = WORDS[study.direction(gain)]
page.say(
    f"**The plant.** Over {len(seeds)} seeds, paper 2's second stage of training {effect_on('mse')} the "
    f"forecast error, {effect_on('imagined_collisions')} imagined collisions, and {reaching} success in "
    "reaching a target, on a task about as hard as the paper's. Removing the built-in law's loss term "
    f"{describe('No axiom term')}. Removing its two inputs {describe('No |z|, 1/|z| inputs')}.",
)

# %% tags=["hide-input"]
notes = {
    "R3": "Any finite prediction other than 0 passes this check, as the paper notes.",
    "R4": f"From faster starts, the post-trained model misses {missed['Post-trained']:.0%} of the true collisions.",
    "R5": f"With a thrust limit of {limit:g}, where a perfect model would change success by {room:+.3f}. Our episodes "
    "fly on after arrival, which shortens the best distance.",
    "X9": f"Against the full model, squared error alone {describe('Squared error alone')}.",
    "X10": f"The post-trained model with the features, over {len(fewer_seeds)} seeds. For the barrier's force, models "
    f"that never met a barrier get {unmet_verdicts['Default']} by default, and {unmet_verdicts['Reference']} against a "
    f"reference. Of those that met it, the whole-law call names the law with the barrier in {usual}, and in {thorough} after "
    "far longer training nearer the origin.",
}

# %% [markdown]
# Each rule is also put to stand-ins that have learned nothing, in the place of the stage that the claim is about.

# %%
unlearned = results.where(model=["No change", "Untrained"])
no_model = model_free.assign(model=lambda row: row["controller"])
no_model += results.where(model="Untrained")
for_post = claims.in_place_of("Post-trained", results, unlearned)
for_pre = claims.in_place_of("Pretrained", results, unlearned)
for_tasks = claims.in_place_of("Pretrained", results, no_model)
for_reach = claims.in_place_of(
    "Post-trained", harder, harder.where(model="Untrained")
)


def on(*cases):
    """The gate's measurements on the kinds of case that a claim scores."""
    return PLANT_GATE.worst(*(gates.where(cases=kind) for kind in cases))


run.record(claims.R1, results, gate=on("held out"), controls=for_post)
run.record(claims.R2, results, gate=on("held out"), controls=for_post)
run.record(claims.R3, results, note=notes["R3"], controls=for_pre)
run.record(
    claims.R4, results, note=notes["R4"], gate=on("open loop"), controls=for_post
)
options = {"gate": PLANT_GATE.worst(harder_gate), "controls": for_reach}
run.record(claims.R5, harder, first=results, note=notes["R5"], **options)
run.record(claims.R6, results, gate=on(*EASY), controls=for_tasks)

# %% [markdown]
# Our own two questions have no rule. The first records errors as ratios to the full model's, and rates as differences.

# %%
run.record(claims.X9, ablated, note=notes["X9"])

# %% [markdown]
# The second records the probe's gains.

# %%
run.record(claims.X10, audits, ladders, note=notes["X10"])

# %% [markdown]
# These verdicts are about our plant, which shares the paper's design and not all of its constants. We did not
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
# **2.** Test the explanation of the perfect model's failures. Edit the first experiment's grid so that it also varies
# the planner's danger cost, and compare reach on the true plant.
#
# ````{admonition} Solution
# :class: dropdown
# The model is the same in each line, so any change in the score belongs to the planner.
#
# ```python
# planners = {cost: Planner(danger_cost=cost) for cost in (10, 100, 1000)}
# found = run.grid(train_and_score, recipe=recipe, planner=planners, models={"perfect": ["True plant"]})
# print(found.summary("reach_success", by="planner").map(format))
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
