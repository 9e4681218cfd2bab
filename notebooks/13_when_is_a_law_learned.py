# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # When does a model learn the law?
#
# Paper 1 says that orbit models hold Newton's law, and {cite:t}`vafa2025foundation` that they do not. They ask different
# questions. A model can *forecast* as Newton would, *carry* the force where a probe can read it, and *keep* the law when
# the world stops obeying it. These are three different things. This chapter measures each, maps where they hold, and
# ends with a model that has all three, so that we can see what fine-tuning does to a law that is really there.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %%
from dataclasses import replace
from functools import partial

import numpy as np
import sympy

import phyip
from phyip import checks, orbits
from phyip.orbits import claims, figures
from phyip.runs import Results, chapter, page, plots
from phyip.symbolic import available_engines

run = chapter.start(
    "13_when_is_a_law_learned",
    profile=profile,
    seed=seed,
    device=device,
    retrain=retrain,
)
shipped = replace(run.settings, profile="smoke" if profile == "smoke" else "laptop")
SETUPS = {"short": shipped, "long": orbits.with_long_step(shipped)}
seeds = range(run.settings.pick(smoke=1, laptop=3))

# %% [markdown]
# ## Ask the forecast
#
# Every forecast $\hat x_{t+1}$ states a force, whether the model means to or not. It is the *implied* force,
#
# $$\hat F_t = (\hat x_{t+1} - 2x_t + x_{t-1}) / (G\,\Delta t^2),$$
#
# in units of the Sun's pull at 1 AU. No probe is fitted and no label is used. Beside it we put what a probe reads, at the block
# and the strength that validation orbits choose. Both are asked for the force at the latest position.


# %%
def readings(model, train, validation, step):
    """Two functions from orbits to forces: the model's forecast, and a probe."""
    extract = partial(orbits.blocks, model)
    options = {"relative": True, "tuned": True, "target": orbits.present_force}
    probe = orbits.choose_probe(extract, train, validation, **options)

    def implied(sample):
        forecast = orbits.forecast(model, sample)
        return orbits.implied_force(orbits.seen(sample), forecast, step)[:, 2:]

    return {"implied": implied, "probe": lambda sample: probe(extract(sample))}


# %% [markdown]
# We take three models around one orbit. Two are tokenised transformers of the same size. One is sampled at a *long* step
# of 0.1 years, and is the one that the earlier chapters probe. The other has a *short* step of 0.04 years and coarser
# bins. The third is a small multilayer perceptron (MLP) that sees two positions, which we come to below.


# %%
def model_and_world(name):
    """A model, with the population and the step that it was trained on."""
    if name == "perceptron":
        model = orbits.step_network(shipped, -2, 0)
        return model, orbits.ONE_STAR, orbits.ONE_STAR_STEP
    model = orbits.pretrained("tokens", 0, SETUPS[name])
    return model, orbits.BROAD, orbits.time_step(SETUPS[name])


# %%
def around_one_orbit(name):
    """The true, implied and probed force at 48 points of one orbit."""
    model, population, step = model_and_world(name)
    draw = partial(orbits.draw, population, step=step)
    train, validation = draw(450, "train", seed), draw(200, "validation", seed)
    read = readings(model, train, validation, step)
    # Each point is the last of 24 positions that the model is shown.
    turns = np.arange(48) / 48 - 0.5 - 23 * step / 1.5**1.5
    starts = orbits.Elements(orbits.G, 1.5, 0.3, phase=2 * np.pi * turns)
    shown = population.follow(starts, step=step)
    for method, force in (read | {"truth": orbits.present_force}).items():
        row = {"method": method, "position": shown.position[:, -2]}
        yield row | {"force": force(shown)[:, -1]}


around = run.grid(around_one_orbit, name=["short", "long", "perceptron"])

# %% tags=["hide-input"]
page.show(
    figures.around_an_orbit(around),
    "Three models meet the same orbit. Black is Newton's force, green is the force that the model's own forecast implies, "
    "and blue is what a linear probe reads from its activations. Above: arrows along the orbit. Below: the size of the "
    "force over one orbit, with the closest approach at time 0. Each model is the first seed of its kind.",
    alt="For each of three models, an ellipse with arrows pointing towards the star, and beneath it three curves of the "
    "force's size against time, which peak at the closest approach.",
)

# %% [markdown]
# One orbit is an anecdote. Here is every backbone, with the powers $p$ and $q$ of a fit $\lVert F\rVert \propto r^p M^q$.
# Newton's are −2 and 1. The control copies the last acceleration forward, which takes no law.


# %%
def ask_forecast(setup, encoding, backbone):
    """Each reading's median error and powers, in and out of distribution."""
    settings = SETUPS[setup]
    data, step = orbits.Data.draw(settings), orbits.time_step(settings)
    model = orbits.pretrained(encoding, backbone, settings)
    read = readings(model, data.train, data.validation, step)
    read["copied"] = lambda x: (
        np.diff(x.position[:, :-1], 2, 1) / (orbits.G * step**2)
    )
    for split, sample in {"broad": data.test, "OOD": data.ood[::4]}.items():
        r = np.linalg.norm(sample.position[:, 2:-1], axis=-1)
        for method, reading in read.items():
            force = reading(sample)
            error = orbits.median_error(force, orbits.present_force(sample))
            powers = orbits.powers(force, p=r, q=sample.mass[:, None])
            yield {"split": split, "method": method, "error": error, **powers}


backbones = [
    {"setup": setup, **each}
    for setup, settings in SETUPS.items()
    for each in orbits.each_backbone(settings)
]
asked = run.grid(ask_forecast, backbones)
gates = {setup: orbits.gate(settings) for setup, settings in SETUPS.items()}

# %% tags=["hide-input"]
for split, where in {
    "broad": "On new orbits from the pretraining range",
    "OOD": "On the OOD sets",
}.items():
    page.table(
        figures.implied_table(asked.where(split=split)),
        f"{where}. The first three columns are median errors, in percent of the true force. Each figure is the mean over backbones.",
        formats=figures.IMPLIED_FORMATS,
    )
note = "Errors are medians. The audit's root mean square is larger, since the weakest forces dominate it."
run.record(claims.X12, asked, note=note)

# %% [markdown]
# Compare each forecast with copying, above all in the second table: passing the gate says nothing of orbits outside
# the range of pretraining. A token model's exponents are a weak point too.
# Far from the star the force is small beside its errors, and a floor of error
# flattens a fit in logarithms, though it hardly moves the median.
#
# ### How a set-up can hide the force from a model
#
# The two tokenised models differ only in their step and their bins. That decides the force's *footprint*: by how many
# bins it moves the planet in one step. Cross-entropy rewards the right bin, so a force that rarely changes the bin is hardly
# worth learning, and the rounding of the inputs drowns it. That rounding also puts a floor of up to about one bin under the
# implied force, which is worked out from exact positions that the model never saw.

# %% tags=["hide-input"]
in_bins = orbits.ORBIT_GATE.conditions[0].measure
footprint = {setup: in_bins(worst).value for setup, worst in gates.items()}
error = partial(asked.mean, "error", encoding="tokens", split="broad")
page.measured(
    f"At the short step the footprint is {footprint['short']:.1f} bins. The forecast then implies the force with an error of "
    f"{error(setup='short', method='implied'):.0f}%, and the probe reads it with {error(setup='short', method='probe'):.0f}%. "
    f"At the long step it is {footprint['long']:.1f} bins, and the errors are {error(setup='long', method='implied'):.0f}% "
    f"and {error(setup='long', method='probe'):.0f}%."
)

# %% [markdown]
# A probe that fails on the first model says nothing against probes, or against the authors who use them. That is why
# [a failure counts only behind a gate](01_first_probe.ipynb). Run `phyip run 05 -p long_step False` to see the paper's
# claims on the coarse models.
#
# ## Show it another world
#
# A right exponent is still weak evidence, because a few positions of any orbit give its acceleration under any law. So we
# show each model orbits from worlds where gravity goes as $r^{-1.5}$, $r^{-2}$ and $r^{-2.5}$. One that holds a law keeps its
# own exponent. One that just extends the curve follows what it is shown. The *slope* of the implied exponent against the one
# shown is 0 for the first and 1 for the second.
#
# There is a catch. Even Newton would have to weigh the star from the orbit, and under another law he would get a mass that
# depends on the orbit's size. A fit *across* orbits would then say that he follows. So we also fit the exponent *along* each
# orbit, and add an ideal Newtonian as the positive control. It takes the star's mass from all the positions so far, and then
# applies $1/r^2$.


# %%
def ideal_newtonian(sample, step):
    """The force at the last 12 positions, of a forecaster that holds the law."""
    x = sample.position[:, :-1]
    masses = [orbits.star_mass(x[:, : t + 1], step) for t in range(12, 24)]
    return orbits.gravity(x[:, 12:], np.stack(masses, axis=1))


def stated(name, world, backbone, sample, settings):
    """The force that one forecaster implies at the last 12 positions."""
    step = orbits.time_step(settings)
    if name == "ideal":
        return ideal_newtonian(sample, step)
    if name == "tokens":
        model = orbits.pretrained("tokens", backbone, settings)
    else:
        model = orbits.pretrained_on(orbits.Population(exponent=world), settings)
    forecast = orbits.forecast(model, sample)
    return orbits.implied_force(orbits.seen(sample), forecast, step)[:, 12:]


# %%
def other_worlds(name, world, backbone, settings):
    """In each world, the implied exponents, and the error against each of two laws."""
    step = orbits.time_step(settings)
    for shown in orbits.EXPONENTS:
        population = orbits.Population(exponent=shown)
        sample = orbits.draw(population, 300, "test", seed, 3, step=step)
        force = stated(name, world, backbone, sample, settings)
        r = np.linalg.norm(sample.position[:, 12:-1], axis=-1)
        yield {
            "shown": shown,
            "p": orbits.powers(force, p=r, within=True)["p"],
            "across": orbits.powers(force, p=r, q=sample.mass[:, None])["p"],
            "newton": orbits.median_error(force, ideal_newtonian(sample, step)),
            "truth": orbits.median_error(force, orbits.present_force(sample)[:, 10:]),
        }


show = partial(run.grid, other_worlds, settings=SETUPS["long"])
worlds = show(name="continuous", world=orbits.EXPONENTS, backbone=0)
worlds += show(name="tokens", world=-2.0, backbone=seeds)
worlds += show(name="ideal", world=-2.0, backbone=0)

# %% [markdown]
# The transformers have 24 positions of context. The perceptron has two, and knows only one kind of star, so it has nothing to
# weigh. For such models the fit across orbits is the right one, and stands for both.


# %%
def as_step(model):
    """A model as a function from windows of positions to the next position."""
    return lambda windows: orbits.forecast(model, windows)[:, -1]


def exponents_shown(step, context):
    """The same for a step function, at the last position of each world's orbits."""
    for shown in orbits.EXPONENTS:
        population = replace(orbits.ONE_STAR, exponent=shown)
        sample = orbits.one_star_orbits(
            population, context, 200 * context, "test", seed
        )
        x = sample.position[:, :-1]
        bend = step(x) - 2 * x[:, -1] + x[:, -2]
        force = bend[:, None] / (orbits.G * orbits.ONE_STAR_STEP**2)
        p = orbits.powers(force, p=np.linalg.norm(x[:, -1:], axis=-1))["p"]
        yield {
            "shown": shown,
            "p": p,
            "across": p,
            "newton": orbits.median_error(force, orbits.pull(x[:, -1:], -2)),
            "truth": orbits.median_error(force, orbits.pull(x[:, -1:], shown)),
        }


# %%
def perceptron_shown(world, backbone, settings):
    return exponents_shown(as_step(orbits.step_network(settings, world, backbone)), 2)


perceptrons = run.grid(perceptron_shown, world=orbits.EXPONENTS, backbone=seeds)
worlds += perceptrons.assign(name="perceptron")

# %% tags=["hide-input"]
page.show(
    figures.other_worlds(worlds),
    "The exponent that a model's forecast implies, fitted along orbits, against that of the orbits that it is shown. A flat line keeps a law, "
    "and a line along the dotted diagonal follows the data. Colour gives the world of pretraining. There is one continuous "
    "transformer for each world, and three seeds of the other models.",
    alt="Four panels of implied exponent against shown exponent: for the tokenised transformer, the continuous "
    "transformers, the perceptrons and the ideal Newtonian.",
)
page.table(
    figures.world_table(worlds.where(world=-2)),
    "The models of Newton's world. Home is that world, and abroad is the other two. Errors are medians, in percent. "
    "The column against Newton compares with the ideal Newtonian, who weighs the star from each orbit and so stays close to "
    "the law shown. The perceptron is compared with a fixed star of one solar mass, so do not compare its row with the others.",
    formats=figures.WORLD_FORMATS,
)

# %% tags=["hide-input"]
unfamiliar = partial(asked.mean, "error", setup="long", method="implied", split="OOD")
strays = claims.abroad(worlds.where(name="continuous", world=-2), "newton")
page.measured(
    f"Abroad, the one continuous transformer of Newton's world is off by {strays.value:.0f}%. On unfamiliar orbits that "
    f"do obey Newton, such models are off by {unfamiliar(encoding='continuous'):.0f}%."
)
run.record(
    claims.X13,
    worlds.where(world=-2),
    note="A slope of 0 keeps the model's own law, and 1 follows the orbits shown. Below 0 the model does neither: the unfamiliar orbits throw it.",
)

# %% [markdown]
# There is a third outcome: a slope below 0, and an error abroad well above the ideal Newtonian's. Such a model
# neither keeps nor follows, but is thrown. It may have learned what Newton's orbits look like, and not the rule that makes
# them. Under the other two laws an orbit does not close, which would throw a model that counts on an ellipse. We have not
# shown that this is the cause: any unfamiliar orbit raises these models' errors, so the error abroad is no proof.

# %% [markdown]
# ## A phase diagram
#
# Those models differ in many ways at once. So now we hold all else fixed, and vary the three things that
# {cite:t}`liu2026kepler` single out: the length of the context, noise on the inputs in training, and the encoding. As in
# their work, the transformer has two blocks of width 32, and every star has the same mass.
#
# Each model climbs [the audit's ladder](04_audit_your_model.ipynb), with the other worlds' laws as rivals. We take the
# implied force as the model's output. The rest of a forecast is inertia.


# %%
def second_difference(model, x):
    """The implied force, in torch. At the first time it means nothing, and is masked."""
    bend = model.forecast(x) - 2 * x + x.roll(1, dims=1)
    return bend / (orbits.G * orbits.ONE_STAR_STEP**2)


def climb(model, train, tests, layers, world=-2):
    """The audit of a small model for its world's force, on each set of test orbits."""
    others = [power for power in orbits.EXPONENTS if power != world]
    return phyip.audit(
        model,
        orbits.windows(train),
        {name: orbits.windows(sample) for name, sample in tests.items()},
        layers,
        rivals={f"power {p:g}": partial(orbits.pull, power=p) for p in others},
        intervene=True,
        forward=second_difference,
        implied=lambda x, output: output,
        seed=seed,
    )


def sample_for(context, purpose, population=orbits.ONE_STAR, seed=seed):
    count = run.settings.pick(smoke=100, laptop=1500 if purpose == "train" else 600)
    return orbits.one_star_orbits(population, context, count, purpose, seed)


# %% [markdown]
# The ladder looks inside a model. [`phyip.examine`](../book/guide/examine.md) does experiments on it from the outside, beside
# the true simulator. That is a step of Numerov's method, $x_{t+1} = 2x_t - x_{t-1} + (a_{t-1} + 10a_t + a_{t+1})\,\Delta t^2/12$,
# with the acceleration $a$ of a force $M r^p$. We ask three things:
#
# - **The exponent.** `Fit` finds the $p$ and $M$ that match the model's steps, and answers `no` if none do. On Newton's orbits any good
#   forecast gives about −2. So `Fit` confirms $p$ only if the model keeps it after a history that was made with another $p$ or $M$.
# - **The response.** `Responds` moves the whole history 5% further from the star. It gives the change in the implied force, as
#   a multiple of the true simulator's.
# - **The valid time.** `Tracks` feeds the model its own forecasts. They are *valid* until they are off by a tenth of the size of
#   the motion. We stop at 60 steps, which is about two orbits.


# %%
def power_law(windows, p=-2.0, mass=1.0):
    """The next position under the force M r^p. With the defaults it is the truth."""
    gm = orbits.G * mass * orbits.ONE_STAR_STEP**2
    bend = partial(orbits.gravity, gm=gm, exponent=p)
    before, now = windows[:, -2], windows[:, -1]
    after = 2 * now - before + bend(now)
    known = 2 * now - before + (bend(before) + 10 * bend(now)) / 12
    for _ in range(3):  # the new position is on both sides of the equation
        after = known + bend(after) / 12
    return after


# %%
def examined(step, context):
    """A step function's exponent, response and valid time, from separate orbits."""
    count, steps = run.settings.pick(smoke=(12, 3), laptop=(100, 60))
    orbit = {"length": context, "step": orbits.ONE_STAR_STEP}
    windows = orbits.ONE_STAR.sample(count, seed=(8, seed), **orbit).position
    asked = {
        "law": checks.Fit(power_law, p=-1.0, mass=1.0),
        "outward": checks.Responds(lambda windows: windows + 0.05 * windows[:, -1:]),
        "rollout": checks.Tracks(),
    }
    exam = phyip.examine(
        step, windows, asked, truth=power_law, steps=steps, context=context
    )
    return {
        "exponent": float(exam["law"].constants.get("p", np.nan)),
        "fits": exam["law"].answer,
        "gain": exam["outward"].constants["gain"],
        "responds": exam["outward"].answer,
        "valid": exam.rollout.valid,
    }


# %%
def one_cell(context, bins, noise, backbone, settings):
    """One small transformer's ladder, its three worlds and its examination."""
    model = orbits.small_transformer(settings, context, bins, noise, backbone)
    train, test = sample_for(context, "train"), sample_for(context, "test")
    report = climb(model, train, {"test": test}, ["blocks.*", "ln_f"])
    yield from report.evidence.to_dict("records")
    yield {"verdict": report.verdict["test"]}
    yield from exponents_shown(as_step(model), context)
    yield examined(as_step(model), context)


INPUTS = [{"bins": 0, "noise": noise} for noise in (0.0, 0.01, 0.1)]  # real numbers
INPUTS += [{"bins": bins, "noise": 0.0} for bins in (512, 128, 32)]
CONTEXTS = run.settings.pick(smoke=[2, 6], laptop=[2, 6, 24])
inputs = run.settings.pick(smoke=INPUTS[2:4], laptop=INPUTS)
cells = run.grid(one_cell, inputs, context=CONTEXTS, backbone=seeds)

# %% tags=["hide-input"]
page.show(
    figures.phase_diagram(cells),
    "Where a small transformer holds the law. Each row of marks is one seed's five rungs, from left to right: decodable, "
    "beyond controls, specific, used and obeyed. Beneath them is the implied force's median error against Newton's law, on "
    "Newton's orbits (home) and on the other worlds' (abroad). A cell obeys if most seeds pass the fifth rung. It keeps the "
    "law if its error abroad is under 10% too. Last come the fitted exponent p and the valid time, as means over seeds. "
    "Where most seeds' fits are neither confirmed nor rejected, p is marked unclear.",
    alt="A grid with context length in rows and kind of input in columns. Each cell is coloured by whether the model keeps "
    "the law, obeys it only at home or is not shown to obey it. It shows the audit's five answers for each seed, two errors, an "
    "exponent and a valid time.",
)

# %% tags=["hide-input"]
each_cell = cells.groups("context", "bins", "noise")


def cells_where(measure, wanted):
    """In words, the cells on which a measure has this value."""
    names = []
    for (context, bins, noise), cell in each_cell.items():
        if measure(cell) == wanted:
            real = f"a noise of {noise:g} AU" if noise else "exact inputs"
            inputs = f"{bins} bins" if bins else real
            names.append(f"a context of {context} with {inputs}")
    return "only for " + " and ".join(names) if names else "in no cell"


rungs = partial(cells.values, "answer")
page.measured(
    f"Newton's law is kept abroad {cells_where(claims.phase, claims.KEEPS)}.\n\n"
    f"The force is decodable in {rungs(question='decodable').count('yes')} of these {len(cells.values('verdict'))} models, and "
    f"their forecast obeys it in {rungs(question='obeyed').count('yes')}. The audit names Newton's law among "
    f"its rivals in {rungs(question='specific').count('yes')}."
)

# %% [markdown]
# So a readable force says little about the forecast. The second rung is hard for any of these models. Random weights read
# a smooth function of four numbers well, and from three positions on the raw input gives the force by itself. Noise on the
# inputs teaches a model to distrust its last position, and the implied force counts that against it.
#
# ### What would a true Newtonian score?
#
# Any two positions lie on some orbit of our star. Three or more do not, once they are moved or taken from another world. The
# true simulator knows the star's mass, and ignores the earlier positions. The ideal Newtonian weighs the star from them, and
# so answers otherwise, though it holds the same law. We put both through the same experiments, with the perceptron, and with
# extrapolation as the control that holds no law.


# %%
def weighing(windows):
    """The ideal Newtonian's step. It takes three positions to weigh the star."""
    return power_law(windows, mass=orbits.star_mass(windows, orbits.ONE_STAR_STEP))


def extrapolation(windows):
    """The next point of the cubic through four positions, or of the line through two."""
    orders = range(min(4, windows.shape[1]))
    return sum(np.diff(windows, order, axis=1)[:, -1] for order in orders)


def reference(name, context, backbone, settings):
    steps = {"truth": power_law, "ideal": weighing, "extrapolation": extrapolation}
    step = steps.get(name) or as_step(orbits.step_network(settings, -2, backbone))
    return [*exponents_shown(step, context), examined(step, context)]


references = run.grid(reference, name="truth", context=CONTEXTS, backbone=0)
references += run.grid(reference, name="ideal", context=CONTEXTS[1:], backbone=0)
references += run.grid(reference, name="extrapolation", context=CONTEXTS, backbone=0)
references += run.grid(reference, name="perceptron", context=2, backbone=seeds)

# %% tags=["hide-input"]
exact = claims.most_exact(cells)
page.table(
    figures.examined_table(references + exact.assign(name="transformer")),
    "The transformers with the most exact inputs, beside the references. Answers are counted over seeds. A response is like "
    "the truth's if it is within 25% of it on nine orbits in ten. Abroad is the error in percent, as in the diagram.",
    formats={"p": ".2f", "Response": "z.2f", "Abroad": ".0f", "Valid steps": ".0f"},
)
ideal = references.where(name="ideal")
errors_abroad = " ".join(
    f"With {context} positions the ideal Newtonian is off by {claims.abroad(rows, 'newton').value:.0f}% abroad, and the transformer by "
    f"{claims.abroad(exact.where(context=context), 'newton').value:.0f}%."
    for context, rows in ideal.groups("context").items()
)
page.measured(
    f"The exponent is confirmed {cells_where(claims.fit_answer, 'yes')}. Asked to confirm the ideal Newtonian's, `Fit` answers: "
    f"{plots.counted(ideal.values('fits'))}. {errors_abroad}"
)

# %% [markdown]
# So past two positions, neither an `unclear` nor an error abroad like the ideal Newtonian's shows that a model lacks the law.
# It may be weighing the star, or only extending the curve. The valid time can tell those two apart, but a model can also
# stay on course by knowing what Newton's orbits look like.

# %% tags=["hide-input"]
run.record(
    claims.X14,
    cells,
    references,
    note="Every cell has the same 2,000 steps of training, and the rounding of the inputs is a floor for the token models that no training would remove. We chose the "
    "error abroad over the slope as the test, after seeing that the slope has a third outcome. The checks have their default "
    "tolerances. We tried them on one seed before choosing the fit, and not the response, for the diagram.",
)

# %% [markdown]
# ### Newton or Kepler?
#
# ```{admonition} Liu et al. report
# :class: paper
# With a context of 2, a probe reads the force from their transformer with an R² of 1.00. With 100 it falls to 0.96, and
# the ellipse's axes and direction become the more readable. Their inputs have a noise of 0.1.
# ```
#
# We probe for both at that noise, and score on new orbits. The force is its two components and its size. The ellipse is
# its two half-axes and its eccentricity vector. Each R² is the mean over those. With so much noise no model could
# pass the orbit gate, so this claim has a weaker one: the forecast must beat constant velocity.


# %%
def descriptions(sample):
    """Seven named targets: three of the force, and four of the ellipse."""
    force = sample.acceleration[:, :-1] / orbits.G
    parts = np.dstack([force, np.linalg.norm(force, axis=-1), orbits.ellipse(sample)])
    names = ["force x", "force y", "force size", "a", "b", "e x", "e y"]
    return dict(zip(names, np.moveaxis(parts, -1, 0), strict=True))


# %%
def newton_or_kepler(context, backbone, settings):
    """A probe's R² for each description of the orbit, at its best layer."""
    model = orbits.small_transformer(settings, context, 0, 0.1, backbone)
    train, test = (sample_for(context, each, seed=new) for each in ("train", "test"))
    splits = [orbits.windows(sample, descriptions) for sample in (train, test)]
    layers = ["blocks.*", "blocks.*.mlp.gelu", "ln_f"]
    reports = phyip.audit(model, *splits, layers, controls=(), seed=seed)
    r2 = np.stack([report.replicates["test"] for report in reports.values()])
    untrained = orbits.untrained(model.architecture, backbone).to(settings.device)
    reports = phyip.audit(untrained, *splits, layers, controls=(), seed=seed)
    before = np.array([report.estimate().value for report in reports.values()])
    for name, part in {"force": slice(3), "ellipse": slice(3, None)}.items():
        mean = phyip.Estimate.from_samples(r2[part].mean(axis=0), limits=(-np.inf, 1))
        yield {"target": name, "r2": mean, "untrained": before[part].mean()}
    yield orbits.check_forecast(as_step(model), test, 0.1, seed)


new = seed + 1000  # other orbits than those of our first, unsettled test
nine = range(run.settings.pick(smoke=1, laptop=9))
liu = run.grid(
    newton_or_kepler, context=[min(CONTEXTS), max(CONTEXTS)], backbone=nine
)

# %% tags=["hide-input"]
columns = {
    "Force": ("r2", {"target": "force"}),
    "Ellipse": ("r2", {"target": "ellipse"}),
    "Force, untrained": ("untrained", {"target": "force"}),
    "Ellipse, untrained": ("untrained", {"target": "ellipse"}),
}
page.table(
    figures.mean_table(liu, columns, context="Context"),
    "A probe's R² on the models trained with a noise of 0.1, as the mean over seeds.",
    formats=".3f",
)
probed = liu.where(target=["force", "ellipse"])
forecasts = Results([row for row in liu if "target" not in row])
run.record(
    claims.L1,
    liu,
    note="Nine seeds. Our longest context is 24 steps, each twice as long as theirs. They score the probe on its training "
    "points, and we on new orbits.",
    gate=orbits.FORECAST_GATE.worst(*forecasts.groups("context").values()),
    controls={"an untrained model": probed.assign(r2=lambda row: row["untrained"])},
    first=liu.where(backbone=list(seeds)),
)

# %% [markdown]
# ## A model that holds the law
#
# A test that nothing passes is no test. So here is a positive control, built to have every advantage: a perceptron with
# three layers of 64 units, which reads two positions and outputs only how far the next departs from a straight line. It is
# trained to forecast, like the others, and is told no law. We train three seeds in each of the three worlds, so the other
# worlds' laws are close rivals. The OOD orbits are smaller, larger or more eccentric than any in training.
#
# From each audit, `phyip.discover_probe` then searches for a formula for the probe's force on the OOD orbits, and for that of
# the same probe on random weights. Of the formulas that it weighs, we take the best that is a single power of $r$.


# %%
def best_power(law):
    """The exponent of the front's most exact formula of the form c r^p, or NaN."""
    r = sympy.Symbol("r")
    formulas = law.front.sort_values("error")["expression"]
    powers = (
        each.as_independent(r, as_Add=False)[1].as_base_exp() for each in formulas
    )
    return next((float(p) for base, p in powers if base == r and p.is_number), np.nan)


def formulas_of(report, sample):
    r = np.linalg.norm(orbits.seen(sample), axis=-1)
    found = phyip.discover_probe(
        report, {"r": r}, split="OOD", component="norm", seed=seed
    )
    laws = {"probe": found.probe, "random_weights": found.random_weights}
    for method, law in laws.items():
        row = {"method": method, "status": law.status, "p": best_power(law)}
        yield row | {
            "mape": report.estimate("mape", method=method, split="OOD").value
        }


# %%
def positive_control(world, backbone, settings):
    """One perceptron's ladder, in and out of distribution, and its formulas."""
    own = replace(orbits.ONE_STAR, exponent=world)
    outside = [replace(each, exponent=world) for each in orbits.ONE_STAR_OOD]
    tests = {"test": sample_for(2, "test", own), "OOD": sample_for(2, "ood", outside)}
    model = orbits.step_network(settings, world, backbone)
    report = climb(model, sample_for(2, "train", own), tests, "blocks.*", world)
    yield from report.evidence.to_dict("records")
    if available_engines():
        yield from formulas_of(report, tests["OOD"])


trial = run.settings.pick(smoke=[-2.0], laptop=orbits.EXPONENTS)
controls = run.grid(positive_control, world=trial, backbone=seeds)

# %% tags=["hide-input"]
page.table(
    figures.rung_table(controls, world="World's exponent", split="Orbits"),
    "The audit's answers for the perceptrons, counted over seeds.",
)
if available_engines():
    page.table(
        figures.exponent_table(controls),
        "Formulas for the probe's force on the OOD orbits, with an exponent for each seed. The status is that of the formula "
        "that the search selects, which may add terms to follow the probe's small errors.",
        formats=".1f",
    )
else:
    page.say("**No formula engine is installed, so no search was run.**")

# %% [markdown]
# One world would not be enough. Random weights can give −2 as well, since their probe is fitted to the labels and the search
# prefers whole numbers. The evidence is an exponent that is right in all three.
#
# ## What fine-tuning does to a law that is there
#
# Now the observer effect can be measured on a known case. We fine-tune Newton's perceptrons on 80 labels of the force, for 300 steps at
# the paper's learning rate. *Narrow* labels come from nearly circular orbits between 1.4 and 1.6 AU, and *broad* ones from the
# whole range of pretraining. Labels of the force may themselves keep it readable, so a third fine-tune learns the planet's
# speed. Then the tuned backbone climbs the ladder again, with its old forecasting head. That head was not trained along, so
# we also refit one, from positions alone.

# %%
NARROW = replace(orbits.ONE_STAR, size=(1.4, 1.6), eccentricity=(0, 0.05))


def speed(sample):
    return np.linalg.norm(sample.velocity[:, :-1], axis=-1)


LABELS = {"narrow": (NARROW, None), "broad": (orbits.ONE_STAR, None)}  # of the force
LABELS["narrow, of the speed"] = (NARROW, speed)


def refitted(model, train, test):
    """The implied force, with a new linear head that is fitted to the next position."""
    x = orbits.seen(train)
    before = phyip.capture(model, x, "blocks.2")["blocks.2"]
    bend = orbits.implied_force(x, train.position[:, 1:], orbits.ONE_STAR_STEP)
    head = phyip.fit_probe(before[:, 1], bend[:, 1], "auto", standardise=True)
    return head.predict(
        phyip.capture(model, orbits.seen(test), "blocks.2")["blocks.2"]
    )


# %%
def observe(labels, backbone, settings):
    """The ladder after fine-tuning, and the error of each way to read the force."""
    model = orbits.step_network(settings, -2, backbone)
    population, target = LABELS[labels]
    sample = orbits.one_star_orbits(population, 2, 80, "labels", seed)
    few = orbits.windows(sample, target)
    train, test = sample_for(2, "train"), sample_for(2, "test")
    steps = settings.pick(smoke=5, laptop=300)
    tuned = phyip.adapt(model, few, layer="blocks.2", steps=steps, seed=seed)
    report = climb(tuned.backbone, train, {"test": test}, "blocks.*")
    yield from report.evidence.to_dict("records")
    x, forecast = orbits.seen(test), orbits.forecast(tuned.backbone, test)
    forces = {
        "implied": orbits.implied_force(x, forecast, orbits.ONE_STAR_STEP),
        "refitted": refitted(tuned.backbone, train, test),
        "fresh": report.predictions["test"],
        "random": report.predicted(method="random_weights"),
    }
    for readout, force in forces.items():
        error = orbits.median_error(force[:, 1:], orbits.pull(x[:, 1:], -2))
        yield {"readout": readout, "error": error}


observed = run.grid(observe, labels=list(LABELS), backbone=seeds)

# %% tags=["hide-input"]
untouched = controls.where(world=-2.0, split="test").assign(labels="none")
page.table(
    figures.rung_table(untouched + observed, labels="Labels"),
    "The ladder before and after fine-tuning, on orbits from the whole range of pretraining, counted over seeds.",
)
errors = {
    words.capitalize(): ("error", {"readout": readout})
    for readout, words in claims.READOUTS.items()
}
page.table(
    figures.mean_table(observed, errors, labels="Labels"),
    "The median error of the force after fine-tuning, in percent, as the mean over seeds. The refitted forecast and both "
    "probes are fitted on 1,500 broad orbits.",
    formats=".1f",
)

# %% tags=["hide-input"]
specific = plots.counted(observed.values("answer", question="specific"))
run.record(
    claims.X15,
    observed,
    note=f"Asked which law the tuned backbones hold, the third rung answers: {specific}. It goes by the old head's output.",
)

# %% [markdown]
# ## Two probes, two answers?
#
# Vafa et al. ask in another way. Their *inductive-bias probe* fine-tunes a model on a few labels of a random linear function of
# the true state, which is position, velocity and mass. It repeats that for several functions, and sees which pairs of
# new inputs get similar predictions. If the model knows the state, those are the pairs with similar states:
#
# $$d(i, j) = \operatorname*{mean}_k\,\lvert \hat y_k(x_i) - \hat y_k(x_j) \rvert \quad\text{should equal}\quad
# \operatorname*{mean}_k\,\lvert y_k(s_i) - y_k(s_j) \rvert .$$
#
# `phyip.inductive_bias` does this for any model. We call the R² of the left side about the right its *alignment*. The
# positive control is their *oracle*, a small network that is given the state itself. And since paper 1 blames the
# fine-tuning, a frozen probe gets the very same labels: two on each of 100 orbits. Held-out orbits choose its block.
# *From scratch* is the same fine-tune from random weights, three times. Each fine-tune chooses its learning rate.


# %%
def with_state(sample, labels, size):
    """Batches whose target is the state, at this many random times of each orbit."""
    x = orbits.seen(sample)
    state = np.dstack([x, sample.velocity[:, :-1], np.tile(sample.mass[:, None], 24)])
    state = state if sample.mass.std() else state[..., :4]  # one star has one mass
    ranks = np.random.default_rng(seed).random((len(x), 22)).argsort(axis=1)
    mask = np.pad(ranks < labels, [(0, 0), (2, 0)])
    parts = [slice(first, first + size) for first in range(0, len(x), size)]
    return [phyip.Batch(x[rows], state[rows], mask=mask[rows]) for rows in parts]


# %%
def probe_bias(name, backbone, settings):
    if name == "perceptron":
        model, layer = orbits.step_network(settings, -2, backbone), "blocks.2"
        draw = partial(orbits.draw, orbits.ONE_STAR, step=orbits.ONE_STAR_STEP)
    else:
        model, layer = orbits.pretrained(name, backbone, settings), "ln_f"
        draw = partial(orbits.draw, orbits.BROAD, step=orbits.time_step(settings))
    train = with_state(draw(100, "labels", new), 2, 10)
    test = with_state(draw(200, "test", new), 1, 200)
    tasks, steps = settings.pick(smoke=(1, 2), laptop=(8, 100))
    options = {"tasks": tasks, "steps": steps, "seed": 10 * seed + backbone}
    ask = partial(phyip.inductive_bias, model, train, test, **options)
    methods = ["full", "oracle", "scratch"] if backbone < 3 else ["full", "oracle"]
    tuned = ask(layer=layer, methods=methods)
    for found in (tuned, ask(layer="blocks.*", methods="probe")):
        for method, curve in found.curve.groupby("method", sort=False):
            alignment = found.alignment[method]
            yield {"method": method, "alignment": alignment, "curve": curve}


ask_bias = partial(run.grid, probe_bias, settings=SETUPS["long"])
biases = ask_bias(name="tokens", backbone=orbits.seeds(SETUPS["long"], "tokens"))
biases += ask_bias(name="perceptron", backbone=seeds)

# %% tags=["hide-input"]
page.show(
    figures.bias_curves(biases),
    "How far apart a model's predictions are, against how far apart the true labels are, over 8 random functions of the state. "
    "A learner that knows the state lies on the diagonal. There is a line for each backbone, each with its own functions, and the legend gives "
    "the mean alignment.",
    alt="For the tokenised transformer and the perceptron, curves of predicted against true distance for fine-tuning, "
    "training from scratch, a frozen probe and the oracle, beside a diagonal.",
)

# %% tags=["hide-input"]
lead = {
    name: rows.difference("alignment", method=("probe", "full"))
    for name, rows in biases.groups("name").items()
}
page.measured(
    "\n\n".join(
        f"On the {claims.KINDS[name].lower()}, the frozen probe's alignment less the fine-tune's is {gap:+.2f}. So "
        + (
            "the probe reaches more of the state than this short fine-tune does."
            if gap.low > 0
            else "fine-tuning reaches more of the state than the frozen probe does."
            if gap.high < 0
            else "the two do not clearly disagree."
        )
        for name, gap in lead.items()
    )
)

# %% tags=["hide-input"]
tokenised = biases.where(name="tokens")
three = tokenised.where(backbone=list(seeds))
scratch = three.where(method="scratch").assign(method="full")
run.record(
    claims.L2,
    tokenised,
    note="Six tokenised backbones, each with 8 functions where Vafa et al. have 100. They draw the curve, and the "
    "alignment and its threshold are ours.",
    gate=gates["long"],
    controls={"training from scratch": scratch + three.where(method="oracle")},
    first=three,
)

# %% [markdown]
# Paper 1's argument needs the frozen probe to find what fine-tuning misses. The transformer is the test of that. The
# perceptron's input is nearly the state already, so a lead there shows only that ridge fits a linear task better than 100
# steps do.
#
# ## The answer


# %% tags=["hide-input"]
def forecasting(asked):
    """The first part of the answer."""
    own = asked.where(setup="long", encoding="continuous", method="implied")
    home, away = (own.mean("error", split=split).value for split in ("broad", "OOD"))
    return (
        "**A good forecaster need not hold the law:** on familiar orbits, the forecasts of our transformers on continuous "
        f"inputs imply Newton's force with a median error of {home:.0f}%. On orbits of other sizes, shapes or stars, under "
        f"the same law, it is {away:.0f}%."
    )


valid = [exact.mean("valid", context=context).value for context in CONTEXTS]
fits = [claims.fit_answer(cell) for cell in each_cell.values()]
likewise = ", as they cannot for Newton's own law with the star's mass inferred from the orbit"
rollouts = (
    f"**Staying on course is one thing, and holding the law another:** a small transformer follows an orbit for {valid[0]:.0f} steps with "
    f"{CONTEXTS[0]} positions of context, and for {valid[-1]:.0f} with {CONTEXTS[-1]}. Of {len(fits)} set-ups, experiments confirm its "
    f"exponent {cells_where(claims.fit_answer, 'yes')}. In {fits.count('no')} no power law fits. In {fits.count('unclear')} they cannot "
    f"tell{likewise if claims.fit_answer(ideal) == 'unclear' else ''}."
)


# %% tags=["hide-input"]
def whole(**labels):
    """How many perceptrons get a yes on every rung, as in "2 of 3"."""
    ladders = controls.where(**labels).groups("world", "backbone").values()
    passed = sum(set(ladder.values("answer")) == {"yes"} for ladder in ladders)
    return f"{passed} of {len(ladders)}"


def after(labels, readout):
    return observed.mean("error", labels=labels, readout=readout).value


on_speed = partial(after, "narrow, of the speed")

# %% tags=["hide-input"]
page.say(
    f"{forecasting(asked)}\n\n{rollouts}\n\n"
    f"**A model that is built for it can hold the law:** in {whole(world=-2.0, split='test')} small networks that see only "
    "two positions, Newton's force can be read, beats its controls, is told apart from nearby power laws, is used and is "
    f"obeyed. On unfamiliar orbits {whole(world=-2.0, split='OOD', question='obeyed')} still obey it, and "
    f"{whole(world=-2.0, split='OOD')} pass all five tests.\n\n"
    "**What fine-tuning leaves of that law depends on the labels:** after such a network learns the force, its old "
    f"forecasting head is off by {after('narrow', 'implied'):.0f}%, but a refitted one by {after('narrow', 'refitted'):.1f}%. After it "
    f"learns the speed, the refitted head is off by {on_speed('refitted'):.1f}%, and a fresh probe by {on_speed('fresh'):.1f}%, "
    f"where one on random weights gets {on_speed('random'):.1f}%.",
)

# %% [markdown]
# All of this is one force, and models of at most 0.4 million weights. The perceptron was designed to hold the law: with two
# positions and one star it has little else to learn. It shows that our instruments can say yes, and not that a large model
# would get there. Nor is a long context a fault. A model that must weigh the star needs one, and it helps to average out
# noise.
#
# ## Exercises
#
# **1.** Why must a model with a context of 2 know something about the force, if it forecasts well, while one with a context of 4
# need not?
#
# ```{admonition} Solution
# :class: dropdown
# Two positions give a place and a velocity, and say nothing of how the path bends, so the bend must come from the weights.
# Four positions give two accelerations, and a line through those predicts the next one under any law.
# ```
#
# **2.** Where between 2 and 6 positions does the transformer stop keeping its law?
#
# ````{admonition} Solution
# :class: dropdown
# Add `3` to `CONTEXTS` and run the cells from there on, and the diagram gains a row. Its 18 models are not shipped, so they
# train for a few minutes. For one model alone:
#
# ```python
# model = orbits.small_transformer(run.settings, context=3, bins=0, noise=0.0, seed=0)
# print({row["shown"]: f"{row['p']:.2f}" for row in exponents_shown(as_step(model), 3)})
# ```
# ````
#
# **3.** Does a gentler fine-tune spare the fifth rung?
#
# ````{admonition} Solution
# :class: dropdown
# In `observe`, give `phyip.adapt` the argument `learning_rate=1e-4`, and run the cells from there on. Watch the refitted
# forecast too. A new head starts at random, and must either travel far itself or bend the backbone to meet it.
# ````
#
# To run this chapter on other orbits: `phyip run 13 -p seed 1`.
