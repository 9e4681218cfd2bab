# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A probe in ten lines
#
# A network has watched planets move, and can say where they go next. Has it found gravity? One way to ask is to
# freeze it and see whether a linear map can read the force from its activations. That map is a *probe*, the heart of
# the method that {cite:t}`interno2026observer` call PhyIP. This chapter builds one, and shows why its score means
# nothing until a control stands beside it.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout
long_step = True  # False takes the backbones whose coarse bins hide the force

# %%
from functools import partial

import numpy as np
import torch

import phyip
from phyip import orbits
from phyip.orbits import figures
from phyip.runs import chapter, page, plots

run = chapter.start(
    "01_first_probe", profile=profile, seed=seed, device=device, retrain=retrain
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)

# %% [markdown]
# ## A good score for the wrong law
#
# Start with no network at all. We simulate planets around stars of different masses, and fit a linear map from a
# planet's position to the force on it one step later. Then we score it on new orbits with Pearson's correlation
# $\rho$, taken along each orbit and averaged. An orbit has 25 positions. `orbits.seen` gives the first 24, which a model
# reads, and no probe uses the first two of those.

# %%
count = run.settings.pick(smoke=40, laptop=450)
step = orbits.time_step(run.settings)  # years between two positions
train = orbits.draw(orbits.BROAD, count, "train", seed, step=step)
test = orbits.draw(orbits.BROAD, count, "test", seed, step=step)


def position(sample):
    """The planet's latest position, of shape (orbits, times, 2)."""
    return orbits.seen(sample)[:, 2:]


guess = phyip.fit_probe(position(train), orbits.force(train)).predict(position(test))
rho = orbits.score(guess, test)["pearson_within"]
power, _ = orbits.exponents(guess, test)  # fits |F| ∝ r^power

# %% tags=["hide-input"]
page.measured(
    f"Raw position scores **ρ = {rho:.2f}** against gravity, averaged over orbits. Yet its force "
    f"goes as the distance to the power **{power.value:+.2f}**, where Newton's power is −2."
)
page.show(
    figures.laws(test, {"raw_input": guess}),
    "A linear map of position points the right way (left, one orbit) and has the wrong size (right, all test orbits).",
    alt="Left: arrows around one orbit, all pointing at the star. Right: true force falls with distance, while the "
    "force predicted from raw position rises with it.",
)

# %% [markdown]
# A linear map of position can only give a force that grows with the distance. That is a spring. It scores well because
# a spring and gravity both point at the centre, and along a nearly circular orbit the direction is almost all that
# changes. Move the sliders to see how little $\rho$ cares about the law.

# %% tags=["hide-input"]
figures.rival_law()

# %% [markdown]
# The paper's ρ for this control is 0.45, and it does not say how it takes ρ. Pooling all orbits into one correlation
# does penalise the spring, since it compares weak forces with strong ones. The last table gives both.
#
# So we need two things: scores that notice the size of the force, and a *control*, which is a way of getting a score
# without having learned anything.
#
# ## The models
#
# The world models that come with the library are causal transformers with six blocks of width 64. Each reads up to 24
# positions, 0.1 years apart, and predicts the next. None ever sees a force or a mass. There are two kinds:
#
# - **Tokens.** Each axis is cut into 384 bins, and the model classifies the next bin. This is the kind that
#   {cite:t}`vafa2025foundation` built and the paper probes.
# - **Continuous.** The model reads real numbers and predicts the displacement, $\hat x_{t+1} = x_t + g(h_t)$. This is
#   the kind that the paper's theory assumes.
#
# Six tokenised and three continuous models are shipped, and {doc}`a checkpoint of your own <../book/guide/orbits>` can take the place of the
# tokenised ones. A probe of a poor model would tell us little, so we check the models first, against guessing that the
# planet stays put (persistence) and that it keeps its velocity.
#
# Every experiment in this book is a function that returns rows. `run.grid` calls it for each case, here each model, and
# gathers the rows in one table. It stores them, and computes them again only when the code or what it reads has changed.


# %%
def mse(scores):
    """The mean squared error, with the bootstrap replicates that give its interval."""
    return phyip.Estimate.from_samples(scores["rmse"].samples ** 2)


def check_forecasts(encoding, backbone, settings):
    """One model's error a step ahead, and each baseline's as a multiple of it."""
    model, log = orbits.with_log(settings, encoding, backbone)
    count = settings.pick(smoke=50, laptop=1500)
    new = orbits.draw(orbits.BROAD, count, "test", settings.seed, 1, step=step)
    x = new.position
    before, now, after = x[:, :-2], x[:, 1:-1], x[:, 2:]
    guesses = {"persistence": now, "constant_velocity": 2 * now - before}
    row = {"mse": mse(orbits.one_step(model, new)), "log": log}
    for name, guess in guesses.items():
        row[name] = mse(phyip.score(guess, after, vector=True)) / row["mse"]
    return row


checks = run.grid(check_forecasts, orbits.each_backbone(run.settings))

# %% tags=["hide-input"]
page.table(
    figures.forecast_table(checks),
    "Forecasts from the second position on, on new orbits. The last two columns are ratios of MSE, so larger is "
    "better. Brackets hold 95% intervals. A token model's forecast is the mean of its predicted distribution.",
    formats=".1f",
)

# %% [markdown]
# A harder check is a *rollout*, in which the model is fed its own forecasts.

# %%
truth = orbits.BROAD.sample(3, seed=(8, seed), length=72, step=step).position
start = torch.tensor(truth[:, :12], dtype=torch.float32, device=run.settings.device)
forecasts = {}
for encoding in orbits.ENCODINGS:
    model = orbits.pretrained(encoding, 0, run.settings)
    forecasts[encoding] = model.rollout(start, 60).numpy(force=True)

# %% tags=["hide-input"]
page.show(
    figures.rollouts(truth, forecasts, start.shape[1], checks),
    "Pretraining curves, and rollouts of each encoding's first backbone on three random orbits. The model gets 12 true "
    "positions, and then reads its own forecasts for 60 steps.",
    alt="For each encoding, a falling training curve and three orbits, with the model's forecasts drawn as dots "
    "beside the true path.",
)

# %% [markdown]
# ## Can the model see the force?
#
# A good forecast is not enough, since most of it is inertia. In one step the force bends the path by only $a\,\Delta t^2$,
# its *footprint*. If that is less than a bin, a tokenised model has little reason to learn the force, and a probe that
# finds none says nothing about the probe. So a failure counts against a claim only if the backbones pass a *gate*:
#
# 1. The footprint is over 3 bins. In Vafa et al.'s model it is about 6.
# 2. The force that its forecast *implies*, $(\hat x_{t+1} - 2x_t + x_{t-1}) / \Delta t^2$, is within 25% of the true one.
# 3. That is better than copying the last acceleration, which needs no law.
#
# The gate fits no probe, and the step and the bins were chosen on it alone. Later chapters take it again, on the orbits
# that they score.

# %%
tokenised = [each for each in checks if each["encoding"] == "tokens"]
gates = run.grid(orbits.gate_of, backbone=[each["backbone"] for each in tokenised])

# %% tags=["hide-input"]
formats = {
    "Footprint (bins)": ".1f",
    "Implied force's error (%)": ".0f",
    "That error / copying's": ".2f",
}
titles = list(formats)
page.table(
    plots.gate_table(orbits.ORBIT_GATE, gates, {"backbone": "Backbone"}, titles),
    "The gate, for each tokenised backbone. Each figure is a median over the steps of new orbits from the pretraining range.",
    formats=formats,
)

# %% [markdown]
# (paper1-eq5)=
# ## The ten lines
#
# Take the activation $h_t$ that a block puts out at time $t$, and the quantity $s_{t+1}$ that we hope it holds. The
# probe is ridge regression (the paper's Eqs. 5 and 6):
#
# $$W, b = \arg\min_{W,\,b} \sum_t \lVert s_{t+1} - W h_t - b \rVert^2 + \alpha \lVert W \rVert^2 .$$
#
# With the means taken out of $h$ and $s$, and one sample in each row of $H$ and $S$, the solution is
# $W^\top = (H^\top H + \alpha I)^{-1} H^\top S$. We skip each orbit's first two steps, because it takes three positions
# to see a curve.

# %%
model = orbits.pretrained("tokens", 0, run.settings)
middle, kept = len(model.blocks) // 2, []
hook = model.blocks[middle].register_forward_hook(lambda _, __, out: kept.append(out))
with torch.no_grad():
    model(orbits.seen(train).to(run.settings.device))
hook.remove()
h = kept[0][:, 2:].flatten(0, 1).double().cpu().numpy()
s = orbits.force(train).reshape(-1, 2)
h, s = h - h.mean(0), s - s.mean(0)
w = np.linalg.solve(h.T @ h + 1.0 * np.eye(h.shape[1]), h.T @ s).T

# %% [markdown]
# That is the whole method. The library's `phyip.audit` fits this probe
# when it is given the paper's recipe: $\alpha = 1$, on features that are not standardised. It also removes the hook if
# the model raises an error, and switches off dropout while it looks.


# %%
def audit(model, target, **options):
    """The paper's probe on the middle block."""
    splits = [orbits.batches(sample, 150, target=target) for sample in (train, test)]
    layer = f"blocks.{len(model.blocks) // 2}"
    return phyip.audit(
        model, *splits, layer, alpha=1.0, standardise=False, seed=seed, **options
    )


probe = audit(model, orbits.force, controls=()).probe
print(f"Largest difference from the ten lines: {abs(probe.weight - w).max():.0e}")

# %% [markdown]
# ## What to probe for
#
# The force is one *target* among many. A target is a function that takes a sample of orbits, such as `train`, and returns
# the values that the probe should predict. A sample is an `Orbits`, which holds these NumPy arrays:
#
# | Attribute | Shape | Unit |
# |---|---|---|
# | `position`, `velocity`, `acceleration` | (orbits, 25 times, 2) | AU, AU/yr, AU/yr², with the star at the origin |
# | `mass`, the star's | (orbits,) | Solar masses. The gravitational constant `orbits.G` is $4\pi^2$ in these units |
# | `size`, the semi-major axis | (orbits,) | AU |
# | `eccentricity` | (orbits,) | None |
#
# The probe is asked only about the last 22 of the 25 times, and `orbits.at_next_step` cuts an array down to those. So
# `orbits.force(sample)` is `orbits.at_next_step(sample.acceleration) / orbits.G`. A target returns the shape (orbits, 22)
# for a scalar, (orbits, 22, components) for a vector, or (orbits,) for a number that is constant along an orbit.
#
# To add a target, write its function in the next cell, give it a name in `TARGETS`, and run the cells from there on. The
# table of scores gains its rows. Exercise 4 has examples.

# %%
TARGETS = {"force": orbits.force}

# %% [markdown]
# ## The first control
#
# Any wide nonlinear network gives a linear probe a lot to work with, trained or not. So we repeat the measurement on
# the *untrained* model: the same architecture at its initialisation. Only what the trained model adds can have been
# learned. We fit that control and the spring by hand, and take the probe from the audit, now with its own controls on.


# %%
def activations(model, sample):
    """The middle block's output, of shape (orbits, times, width)."""
    layer = f"blocks.{len(model.blocks) // 2}"
    return phyip.capture(model, orbits.seen(sample), layer)[layer][:, 2:]


def scored(method, prediction, target):
    """One row of the table."""
    row = {"method": method, **orbits.score(prediction, test, target)}
    if target is orbits.force:
        row["power"], _ = orbits.exponents(prediction, test)
    return row


# %% [markdown]
# The experiment scores each on the test orbits.


# %%
def probe_for(target, settings):
    """A row of scores for each control, and one for the probe with the audit's verdict."""
    model = orbits.pretrained("tokens", 0, settings)
    untrained = orbits.untrained(model.architecture, settings.seed)
    sources = {
        "raw_input": position,
        "untrained": partial(activations, untrained.to(settings.device)),
    }
    labels = orbits.labels_of(train, target)  # checks the shape
    for method, features in sources.items():
        control = phyip.fit_probe(features(train), labels, alpha=1.0)
        yield scored(method, control.predict(features(test)), target)
    report = audit(model, target)
    found = {"verdict": report.verdict["test"], "why": report.explanation["test"]}
    yield scored("probe", report.predictions["test"][:, 2:], target) | found


results = run.grid(probe_for, target=TARGETS)

# %% tags=["hide-input"]
page.table(
    figures.target_table(results),
    "Predictions on new orbits from the pretraining range. A perfect one has ρ and R² of 1 and a mean absolute "
    "percentage error (MAPE) of 0. Always answering 0 has a MAPE of 100. The power of r is fitted for the force alone, "
    "and Newton's is −2.",
    formats=figures.TARGET_FORMATS,
)

# %% tags=["hide-input"]
force = results.where(target="force")
pooled = {row["method"]: row["pearson"].value for row in force}
page.measured(
    f"Pooled over orbits, the probe has ρ = {pooled['probe']:.2f} and the spring {pooled['raw_input']:.2f}. The paper has "
    "0.91 and 0.45, but on orbits unlike those of training. Pretraining changes the probe's R² by "
    f"{force.difference('r2', method=('probe', 'untrained')):+.2f} against the untrained model, and the probe's force "
    f"is off by {force.one('mape', method='probe').value:.0f}% on average.\n\n"
    "The audit's own test is harder. It reads each layer, trained or random, together with up to eight raw positions. Its "
    f"verdict on the force is **`{force.one('verdict')}`**. Its reason uses terms that chapter 4 explains:\n\n> {force.one('why')}"
)

# %% [markdown]
# ## What to take away
#
# - A high $\rho$ along an orbit does not show that a law was learned. A spring gets one.
# - A probe's score is evidence only as far as it exceeds the controls' {cite:p}`hewitt2019control`.
# - We used one block of one backbone here. [`phyip.audit`](04_audit_your_model.ipynb) can also choose the block, and ask
#   which law a model holds and whether it uses it. The {doc}`notation page <../book/notation>` defines each score.
#
# ## Exercises
#
# **1.** On a circular orbit, what is $\rho$ between gravity and a pull towards the centre with any other power of $r$?
#
# ```{admonition} Solution
# :class: dropdown
# Exactly 1. The distance is constant, so the two forces differ by a constant factor, which a correlation ignores.
# Set the eccentricity slider to 0 to check.
# ```
#
# **2.** Give the raw-input control the last three positions. Why should that help?
#
# ````{admonition} Solution
# :class: dropdown
# The second difference $x_t - 2x_{t-1} + x_{t-2}$ is close to the acceleration times $\Delta t^2$, and it is linear.
# So this control predicts a force under any law, with no knowledge of it.
#
# Add one entry to `sources` in `probe_for`, and run the cells from there on. The table gains a row.
#
# ```python
# "raw_history": lambda sample: orbits.positions(sample, steps=3)["positions"],
# ```
# ````
#
# **3.** A few close passes have forces a hundred times the weakest, and they dominate a squared error. Refit the probe
# so that it minimises the *relative* error. What happens to MAPE and to R²?
#
# ````{admonition} Solution
# :class: dropdown
# Weight each sample by $1/\lVert s\rVert^2$. MAPE should fall and R² with it, since the fit now neglects the large
# forces that R² cares about.
#
# ```python
# weights = orbits.relative_weights(orbits.force(train))
# fair = phyip.fit_probe(activations(model, train), orbits.force(train), weights=weights)
# print(orbits.score(fair.predict(activations(model, test)), test))
# ```
# ````
#
# **4.** Add the speed, the velocity and the energy as targets. For which of them does the probe beat both controls?
#
# ````{admonition} Solution
# :class: dropdown
# Put this in the place of the cell that sets `TARGETS`, and run the cells from there on. The rows of the force come from
# the store.
#
# ```python
# def speed(sample):  # a scalar
#     return np.linalg.norm(orbits.at_next_step(sample.velocity), axis=-1)
#
# def velocity(sample):  # a vector
#     return orbits.at_next_step(sample.velocity)
#
# def energy(sample):  # for each unit of the planet's mass, and constant along an orbit
#     return -orbits.G * sample.mass / (2 * sample.size)
#
# TARGETS = {"force": orbits.force, "speed": speed, "velocity": velocity, "energy": energy}
# ```
#
# Compare the rows by R². The energy does not vary along an orbit, so it has no ρ within one.
# ````
#
# To run this chapter on other orbits: `phyip run 01 -p seed 1`.
