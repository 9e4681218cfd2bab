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
# Train a neural network to forecast where a planet goes next, and it soon forecasts well. **Has it learned Newton's law of
# gravity, or only what orbits look like?** On familiar orbits the two agree, so we disturb the planet.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %%
from dataclasses import replace
from functools import partial

import numpy as np
import torch

import phyip
from phyip import checks, orbits
from phyip.orbits import ONE_STAR, ONE_STAR_STEP, claims, figures
from phyip.runs import Results, chapter, page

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
# ## Every forecast states a force
#
# With no force, a planet would keep to a straight line. So the amount by which a forecast $\hat x_{t+1}$ bends away from that
# line is a force, whether the network means it or not. We call it the *implied force*:
#
# $$\hat F_t = \frac{\hat x_{t+1} - 2x_t + x_{t-1}}{G\,\Delta t^2}. \tag{1}$$
#
# Here $x_t$ is the position, $\Delta t$ the time step and $G$ the constant of gravity. Equation (1) needs no look inside the network. We
# apply it first to the book's orbit models, which are transformers that see up to 24 positions. Some read exact coordinates.
# Others read *tokens*: each coordinate is rounded to one of a few hundred bins, which for a third kind are *coarse*. We compare them with a rule that knows no law, and only
# repeats the last bend that it saw.


# %%
def ask_forecast(setup, encoding, backbone):
    """The median error of the implied force, and that of repeating the last bend."""
    settings = SETUPS[setup]
    data, step = orbits.Data.draw(settings), orbits.time_step(settings)
    model = orbits.pretrained(encoding, backbone, settings)
    for split, sample in {"familiar": data.test, "unfamiliar": data.ood[::4]}.items():
        x, truth = sample.position[:, :-1], orbits.present_force(sample)
        implied = orbits.implied_force(x, orbits.forecast(model, x), step)[:, 2:]
        repeated = np.diff(x, 2, axis=1) / (orbits.G * step**2)
        yield {
            "split": split,
            "implied": orbits.median_error(implied, truth),
            "repeated": orbits.median_error(repeated, truth),
        }


asked = run.grid(ask_forecast, orbits.each_backbone(SETUPS["long"]), setup="long")
asked += run.grid(ask_forecast, setup="short", encoding="tokens", backbone=seeds)

# %% tags=["hide-input"]
page.show(
    figures.implied_errors(asked),
    "The median error of the implied force, averaged over training runs, with 95% intervals. Unfamiliar orbits obey the same law, "
    "but their size, shape or star's mass lies outside the range of training.",
    alt="Bars of force error on familiar and unfamiliar orbits, for three kinds of transformer and for repeating the last bend.",
)
exact = partial(asked.mean, "implied", encoding="continuous")
page.say(
    f"With exact coordinates, the force is off by {exact(split='familiar').value:.0f}% on familiar orbits. On unfamiliar ones "
    f"it is off by {exact(split='unfamiliar').value:.0f}%, although the law is the same. The token models, which chapters 5 to 7 "
    f"probe, are off by {asked.mean('implied', encoding='tokens', setup='long', split='unfamiliar').value:.0f}% there. "
    f"Repeating the last bend is off by {asked.one('repeated', encoding='continuous', backbone=0, split='unfamiliar').value:.0f}%."
)
note = "Median errors of the transformers that the earlier chapters probe, averaged over training runs."
run.record(claims.X12, asked, note=note)

# %% [markdown]
# The coarse tokens are a warning. Their bins are wider, and their time step is so short that gravity moves the planet by less
# than one bin. Such a model has little reason to learn the force, so finding none in it says nothing about better models.
#
# ## Kick the planet
#
# Unfamiliar orbits raise almost any network's error, so they are a blunt test. A kick is sharper. Newton's law says that the
# future depends only on the present position and velocity. A forecaster that holds the law can forget all that came
# before the kick. One that extends the curve cannot.
#
# We use small networks, all trained to forecast orbits around one star of fixed mass, and never shown a kick or a force. Three are
# transformers of the same size that differ in their *context*, the number of positions that they see: 2, 6 or 24. The fourth is a
# multilayer perceptron (MLP), the plainest kind of network, which sees 2. It has a further advantage: it
# outputs only the bend, and the straight line is added for it. In the opening figure, A is the MLP and B is the transformer that sees 24, each from its first training run.

# %% tags=["hide-input", "opening"]
page.live(
    figures.kick_the_planet(
        orbits.step_network(shipped, -2, 0),
        orbits.small_transformer(shipped, 24, 0, 0.0, 0),
    ),
    "Two small networks learned to forecast orbits, and never met a kick: a sudden push. Network A sees too few positions to continue their curve, "
    "so it had to learn the star's pull, and it follows moderate kicks. Network B continues the curve, back toward the old orbit. "
    "Misses are in position, as a share of the orbit's radius.",
    alt="Two networks both trace a planet's orbit. After a kick, network A follows the new, larger orbit, and network B stays on the old one.",
    cover=True,
)

# %% [markdown]
# Two forecasters without a network keep the test fair. *Extrapolation* continues a cubic curve through the last four
# positions. The *Newtonian* holds the law, but must first work out the star's mass from all 24 positions, kick included.
# So it shows whether a long context alone is a handicap.


# %%
def power_law(windows, p=-2.0, mass=1.0):
    """The next position under the force M r^p, by Numerov's method."""
    gm = orbits.G * mass * ONE_STAR_STEP**2
    bend = partial(orbits.gravity, gm=gm, exponent=p)
    before, now = windows[:, -2], windows[:, -1]
    after = 2 * now - before + bend(now)
    known = 2 * now - before + (bend(before) + 10 * bend(now)) / 12
    for _ in range(3):  # the new position is on both sides of the equation
        after = known + bend(after) / 12
    return after


def newtonian(windows):
    return power_law(windows, mass=orbits.star_mass(windows, ONE_STAR_STEP))


def extrapolation(windows):
    return sum(np.diff(windows, order, axis=1)[:, -1] for order in range(4))


# %%
def as_step(model):
    """A network as a function from windows of positions to the next position."""
    return lambda windows: orbits.forecast(model, windows)[:, -1]


def forecaster(name, context, backbone, settings):
    if name == "MLP":
        return as_step(orbits.step_network(settings, -2, backbone))
    if name == "Transformer":
        return as_step(orbits.small_transformer(settings, context, 0, 0.0, backbone))
    return {"Newtonian": newtonian, "Extrapolation": extrapolation}[name]


NETWORKS = [{"name": "MLP", "context": 2}]
NETWORKS += [{"name": "Transformer", "context": context} for context in (2, 6, 24)]
RULES = [{"name": "Newtonian", "context": 24}]
RULES += [{"name": "Extrapolation", "context": 4}]

# %% [markdown]
# We kick 100 planets by a tenth of their speed, each in a random direction. Every forecaster is shown the positions as they
# really were, up to two steps after the kick. For a control we ask again once the kick has left the longest context.


# %%
def histories(strength=0.1):
    """Windows of 24 positions that end at three moments."""
    count = run.settings.pick(smoke=12, laptop=100)
    before = ONE_STAR.sample(count, seed=(8, seed), length=24, step=ONE_STAR_STEP)
    angle = np.random.default_rng(seed).uniform(0, 2 * np.pi, count)
    kick = strength * np.column_stack([np.cos(angle), np.sin(angle)])
    x = orbits.kicked(before, kick, steps=24)
    return {"before": x[:, :24], "kicked": x[:, 2:26], "later": x[:, 24:]}


def force_error(step, x):
    """The median error in percent of equation (1), at the end of each window."""
    bend = step(x) - 2 * x[:, -1] + x[:, -2]
    force = bend[:, None] / (orbits.G * ONE_STAR_STEP**2)
    return orbits.median_error(force, orbits.pull(x[:, -1:], -2))


def kick_test(name, context, backbone, settings):
    step = forecaster(name, context, backbone, settings)
    for moment, x in histories().items():
        yield {"moment": moment, "error": force_error(step, x[:, -context:])}


kicks = run.grid(kick_test, NETWORKS, backbone=seeds)
kicks += run.grid(kick_test, RULES, backbone=0)

# %% tags=["hide-input"]
page.show(
    figures.kick_errors(kicks),
    "The median error of the implied force, on a logarithmic scale, with 95% intervals. Each network was trained three times. "
    "Even a perfect forecast has a small error, because equation (1) averages the force over two steps.",
    alt="For six forecasters, the force error before a kick, just after it and once it is out of sight.",
)
long, short, mlp = (
    partial(kicks.mean, "error", name=name, context=context)
    for name, context in [("Transformer", 24), ("Transformer", 2), ("MLP", 2)]
)
page.say(
    f"The kick takes the error of the *long* transformer, which sees 24 positions, from {long(moment='before').value:.0f}% to {long(moment='kicked').value:.0f}%. "
    f"Once the kick is out of its sight, the error on the very same new orbits is {long(moment='later').value:.0f}%. "
    f"With a context of 2, the same design is off by {short(moment='kicked').value:.0f}% just after the kick."
)
run.record(
    claims.X14,
    kicks,
    note="We chose this test, and the kick's size, after trying several on these networks. The Newtonian takes the median of its estimates of the mass, "
    "which ignores the kick.",
)

# %% [markdown]
# Why should seeing less help? Two positions give a place and a velocity, and say nothing of how the path bends. The bend must
# come from the network's weights. Given more positions, a network can read the bend off the path, and nothing in its training
# makes it do otherwise. The idea is from [Liu et al.](#does-a-short-context-favour-the-force), whose own test is below.
#
# ## Which law is it?
#
# [`phyip.examine`](../book/guide/examine.md) can name the law. Its check `Fit` finds the exponent $p$ for which a force $r^p$, at distance $r$,
# best matches a forecaster's steps. Newton's is −2. Any good forecast of Newton's orbits gives about that, so `Fit` also shows the
# forecaster paths made under another exponent or mass. The exponent is *confirmed* only if the forecaster keeps to it there too.
# The check `Tracks` feeds a forecaster its own forecasts, and counts the steps until it is off course by a tenth of the motion's size.


# %%
def examined(step, context, steps=60):
    windows = {moment: x[:, -context:] for moment, x in histories().items()}
    examine = partial(phyip.examine, step, truth=power_law, context=context)
    fit = {"law": checks.Fit(power_law, p=-1.0, mass=1.0)}
    law = examine(windows["before"], fit)["law"]
    row = {"exponent": float(law.constants.get("p", np.nan)), "confirmed": law.answer}
    for moment in ("before", "kicked"):
        exam = examine(windows[moment], {"course": checks.Tracks()}, steps=steps)
        row[moment] = exam.rollout.valid
    return row


def name_the_law(name, context, backbone, settings):
    step = forecaster(name, context, backbone, settings)
    return examined(step, context, settings.pick(smoke=3, laptop=60))


exams = run.grid(name_the_law, NETWORKS, backbone=seeds)
exams += run.grid(name_the_law, RULES, backbone=0)

# %% tags=["hide-input"]
page.table(
    figures.examined_table(exams),
    "“3 yes” means yes in three training runs, and the other numbers are their means. The last two columns count the steps on course, without a kick and after one. Forecasts stop at 60 steps, which is about two orbits.",
    formats={"Exponent": ".2f"} | dict.fromkeys(figures.ON_COURSE.values(), ".0f"),
)
course = partial(exams.mean, name="Transformer")
page.say(
    f"On familiar orbits the long transformer stays on course for {course('before', context=24).value:.0f} steps, and the short one for "
    f"{course('before', context=2).value:.0f}. After a kick, the long one lasts {course('kicked', context=24).value:.0f} steps and the short one "
    f"{course('kicked', context=2).value:.0f}. So a long run on familiar orbits does not prove the law."
)

# %% [markdown]
# Read an `unclear` with care. The Newtonian gets one too, because it changes its estimate of the mass to suit the past that it is
# shown. The short transformer holds the law only roughly, and its small error adds up at every step. That is why the opening figure uses the MLP.
#
# Last, we look inside the MLP with [the audit's five questions](04_audit_your_model.ipynb). Can a *probe*, a linear regression on one
# layer, read the force? Does it beat its controls? Is it this law and no rival? Does the forecast use it? Does the forecast obey it?
# To see that the audit can say no, we also give it MLPs that were trained on a force with exponent −2.5.


# %%
def implied(model, x):
    """Equation (1) in torch. At the first position it means nothing, and is masked."""
    bend = model.forecast(x) - 2 * x + x.roll(1, dims=1)
    return bend / (orbits.G * ONE_STAR_STEP**2)


def sample_for(context, purpose, seed=seed):
    count = run.settings.pick(smoke=100, laptop=1500 if purpose == "train" else 600)
    return orbits.one_star_orbits(ONE_STAR, context, count, purpose, seed)


def audit_mlp(trained_on, backbone, settings):
    model = orbits.step_network(settings, trained_on, backbone)
    train, test = (orbits.windows(sample_for(2, each)) for each in ("train", "test"))
    rivals = {f"power {p}": partial(orbits.pull, power=p) for p in (-1.5, -2.5)}
    options = {"forward": implied, "implied": lambda x, force: force, "seed": seed}
    report = phyip.audit(
        model, train, test, "blocks.*", rivals=rivals, intervene=True, **options
    )
    passed = set(report.answers().values()) == {"yes"}
    return {"passed": passed, "law": report.law["test"]}


audits = run.grid(audit_mlp, trained_on=[-2.0, -2.5], backbone=seeds)

# %% tags=["hide-input"]
newtons, others = audits.groups("trained_on").values()
page.say(
    f"The audit gives five yeses to {sum(newtons.values('passed'))} of the {len(newtons)} MLPs that were trained on Newton's orbits, "
    f"and to {sum(others.values('passed')) or 'none'} of the others. It names their exponent as −2.5 in "
    f"{others.values('law').count('power -2.5')} of {len(others)}."
)

# %% [markdown]
# ## What fine-tuning does to a law that is there
#
# To *fine-tune* a network is to train all of it further on a new task. [Paper 1 warns](05_observer_effect.ipynb) that this
# can destroy the physics that it held. Now we have a network that is known to hold some. We fine-tune it on 80 labels of the force,
# or of the speed, from a narrow band of nearly circular orbits. Then we ask for a forecast again: with its old output layer, and with a new one
# that is fitted to positions alone.

# %%
NARROW = replace(ONE_STAR, size=(1.4, 1.6), eccentricity=(0, 0.05))
LABELS = {
    "force": None,  # the default of `orbits.windows`
    "speed": lambda sample: np.linalg.norm(sample.velocity[:, :-1], axis=-1),
}


def refitted(model, train):
    """The model's step, with a new linear output layer."""

    def last_layer(x):
        inputs = torch.tensor(x, dtype=torch.float32)
        return phyip.capture(model, inputs, "blocks.2")["blocks.2"][:, 1]

    x = train.position
    bend = np.diff(x, 2, axis=1)[:, 0]
    head = phyip.fit_probe(last_layer(x[:, :2]), bend, "auto", standardise=True)
    return lambda x: 2 * x[:, 1] - x[:, 0] + head.predict(last_layer(x))


# %%
def fine_tune(labels, backbone, settings):
    model = orbits.step_network(settings, -2, backbone)
    if labels == "untrained":
        model = orbits.untrained_step_network(backbone)
    elif labels in LABELS:
        sample = orbits.one_star_orbits(NARROW, 2, 80, "labels", seed)
        few = orbits.windows(sample, LABELS[labels])
        steps = settings.pick(smoke=5, laptop=300)
        adapted = phyip.adapt(model, few, layer="blocks.2", steps=steps, seed=seed)
        model = adapted.backbone
    x = sample_for(2, "test").position[:, :2]
    renewed = refitted(model, sample_for(2, "train"))
    return {"old": force_error(as_step(model), x), "new": force_error(renewed, x)}


tuned = run.grid(fine_tune, labels=["none", *LABELS, "untrained"], backbone=seeds)

# %% tags=["hide-input"]
page.table(
    figures.tuned_table(tuned),
    "The MLP's median error of the implied force, with 95% intervals. A fine-tune has 300 steps at paper 1's learning rate, and a new "
    "output layer is fitted on 1,500 orbits.",
    formats=".1%",
)
left = {
    labels: tuned.mean("new", labels=labels).value
    for labels in tuned.levels("labels")
}
lost = tuned.difference("new", labels=("speed", "none"))
page.say(
    "The old output layer was left behind while the layers beneath it moved, so only the new one measures what is left. "
    f"After learning the force, the MLP can forecast again with an error of {left['force']:.1f}%. After learning the speed it is off by "
    f"{left['speed']:.1f}%, where an untrained network is off by {left['untrained']:.1f}%."
    + " **So a fine-tune on another quantity can damage the law, as paper 1 warns.**"
    * bool(lost.low > 0)
)
run.record(
    claims.X15,
    tuned,
    note="Labels of the force may themselves keep it readable, so the speed is the harder test.",
)

# %% [markdown]
# ## Two published tests
#
# ### Does a short context favour the force?
#
# > **[Liu et al. (2026)](https://arxiv.org/abs/2602.06923) report** that with a context of 2, a probe reads the force from their
# > transformer with an R² of 1.00, a perfect fit. With 100 it falls to 0.96, and the shape of the ellipse, which is how Kepler
# > described an orbit, becomes easier to read.
#
# We probe for both. Like theirs, these transformers were trained with noise on their inputs, of a tenth of the Earth's distance from the Sun.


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
liu = run.grid(newton_or_kepler, context=[2, 24], backbone=nine)

# %% tags=["hide-input"]
page.table(
    figures.description_table(liu),
    "A probe's R² on new orbits, averaged over nine training runs, with 95% intervals.",
    formats=".3f",
)
probed = liu.where(target=["force", "ellipse"])
r2 = {
    case: rows.mean("r2").value
    for case, rows in probed.groups("target", "context").items()
}
page.say(
    f"With the longer context, the R² for the force goes from {r2['force', 2]:.2f} to {r2['force', 24]:.2f}. "
    f"That for the ellipse, which they saw rise, goes from {r2['ellipse', 2]:.2f} to {r2['ellipse', 24]:.2f}."
)
forecasts = Results([row for row in liu if "target" not in row])
run.record(
    claims.L1,
    liu,
    note="Our longest context is 24 steps, each twice as long as theirs. They score the probe on its training points, and we on new orbits.",
    gate=orbits.FORECAST_GATE.worst(*forecasts.groups("context").values()),
    controls={"an untrained model": probed.assign(r2=lambda row: row["untrained"])},
    first=liu.where(backbone=list(seeds)),
)

# %% [markdown]
# Look at the untrained networks, though. A probe reads a great deal even from them, so its score alone cannot show who holds the law.
#
# ### Does a good forecaster think in Newton's terms?
#
# > **[Vafa et al. (2025)](https://arxiv.org/abs/2507.06952) report** that a transformer which forecasts orbits well does not use Newton's
# > *state* (position, velocity and mass) when it learns a new task.
#
# They fine-tune a model on a few labels of a random linear function of the state, and repeat that for many functions. A learner that knows the
# state should give similar answers for planets in similar states. We call the R² of that agreement its *alignment*: 1 is perfect, and it can be negative.
#
# `phyip.inductive_bias` runs this test, here on the token models. The *oracle*, a small network that is handed the state, shows
# that it can be passed. Since paper 1 blames the fine-tuning, we also give a probe the same labels, two on each of 100 orbits.


# %%
def with_state(sample, labels, size):
    """Batches whose target is the state, at this many random times of each orbit."""
    x = orbits.seen(sample)
    state = np.dstack([x, sample.velocity[:, :-1], np.tile(sample.mass[:, None], 24)])
    ranks = np.random.default_rng(seed).random((len(x), 22)).argsort(axis=1)
    mask = np.pad(ranks < labels, [(0, 0), (2, 0)])
    parts = [slice(first, first + size) for first in range(0, len(x), size)]
    return [phyip.Batch(x[rows], state[rows], mask=mask[rows]) for rows in parts]


# %%
def probe_bias(method, backbone, settings):
    model = orbits.pretrained("tokens", backbone, settings)
    draw = partial(orbits.draw, orbits.BROAD, step=orbits.time_step(settings))
    train = with_state(draw(100, "labels", new), 2, 10)
    test = with_state(draw(200, "test", new), 1, 200)
    tasks, steps = settings.pick(smoke=(1, 2), laptop=(8, 100))
    options = {"tasks": tasks, "steps": steps, "seed": 10 * seed + backbone}
    layer = "blocks.*" if method == "probe" else "ln_f"
    found = phyip.inductive_bias(
        model, train, test, layer=layer, methods=method, **options
    )
    return {"alignment": found.alignment[method], "curve": found.curve}


six = orbits.seeds(SETUPS["long"], "tokens")
cases = [{"method": "scratch", "backbone": each} for each in seeds]
cases += [
    {"method": method, "backbone": each}
    for method in ("full", "oracle", "probe")
    for each in six
]
biases = run.grid(probe_bias, cases, settings=SETUPS["long"])

# %% tags=["hide-input"]
page.show(
    figures.bias_curves(biases),
    "How far apart a learner's answers for two planets are, against how far apart they should be. A learner that knows the state lies "
    "on the diagonal. Each line is one training run. From scratch is the same fine-tune, starting from random weights.",
    alt="Curves of predicted against true distance for fine-tuning, training from scratch, a probe and the oracle, beside a diagonal.",
)
gap = biases.difference("alignment", method=("probe", "full"))
if gap.low > 0:
    compared = "The probe finds more of the state than fine-tuning does, as paper 1 would expect."
elif gap.high < 0:
    compared = "Fine-tuning finds more of the state than the probe does."
else:
    compared = "It is not clearly apart from the fine-tune's, so here we cannot blame the fine-tuning."
aligned = partial(biases.mean, "alignment")
page.say(
    f"The fine-tuned models' alignment is {aligned(method='full').value:.2f}, against the oracle's {aligned(method='oracle').value:.2f}. "
    f"Starting from random weights it is {aligned(method='scratch').value:.2f}. "
    f"The probe's is {aligned(method='probe').value:.2f}. {compared}".replace(
        " -", " −"
    )
)

# %% tags=["hide-input"]
three = biases.where(backbone=list(seeds))
scratch = three.where(method="scratch").assign(method="full")
run.record(
    claims.L2,
    biases,
    note="Six token models, each with 8 functions where Vafa et al. have 100. They only plot the distances. The alignment and its threshold are ours.",
    gate=orbits.gate(SETUPS["long"]),
    controls={"training from scratch": scratch + three.where(method="oracle")},
    first=three,
)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
page.answer(claims.when_learned(kicks))

# %% [markdown]
# All of this is one force, and networks of at most 0.4 million weights. The MLP was designed to hold the law: with two positions and one
# star it has little else to learn. It knows nothing of other stars, and drifts on orbits far outside its training. It shows
# that our tests can say yes, and not that a large model would get there. Nor is a long context a fault. A model that must work out the
# star's mass needs one, and a model that had seen kicks in training might handle them.
#
# ## Exercises
#
# **1.** How gentle a kick still exposes the long transformer?
#
# <details><summary>Solution</summary>
#
# `strength` is the parameter to change. A kick shows once the error rises above that with no kick.
#
# ```python
# step = forecaster("Transformer", 24, 0, run.settings)
# for strength in (0, 0.003, 0.01, 0.03, 0.1):
#     print(strength, f"{force_error(step, histories(strength)['kicked']).value:.0f}%")
# ```
#
# </details>
#
# **2.** Does the MLP learn whichever law it is trained on?
#
# <details><summary>Solution</summary>
#
# Fit the exponents of MLPs that were trained under other forces. They are shown Newton's orbits, so the answer must come from their weights.
#
# ```python
# for p in (-1.5, -2.5):
#     step = as_step(orbits.step_network(run.settings, p, 0))
#     print(p, f"{examined(step, 2)['exponent']:.2f}")
# ```
#
# </details>
