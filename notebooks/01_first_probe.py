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
# A neural network has watched planets move, and can say where they go next. Has it found gravity? One test is a
# *probe*: a linear map, fitted to read the force on the planet from the numbers inside the network. We score how well the
# probe's force agrees with the true one. **Does a high score show that the network holds the law?**

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout
long_step = True  # False takes the models whose coarse bins hide the force

# %%
from functools import partial

import numpy as np
import torch

import phyip
from phyip import orbits
from phyip.orbits import claims, figures
from phyip.runs import chapter, page

run = chapter.start(
    "01_first_probe", profile=profile, seed=seed, device=device, retrain=retrain
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)

# %% [markdown]
# ## A spring that passes for gravity
#
# Start with no network at all. We simulate planets around stars of different masses, and
# fit a linear map from a planet's position to the force on it one step later.
#
# The score is Pearson's correlation $\rho$ between the fitted force and the true one. It is 1 if the two rise and fall
# together, and 0 if they are unrelated. We take it along each new orbit, and average.

# %%
count = run.settings.pick(smoke=40, laptop=450)
step = orbits.time_step(run.settings)  # years between two positions
train = orbits.draw(orbits.BROAD, count, "train", seed, step=step)
test = orbits.draw(orbits.BROAD, count, "test", seed, step=step)


def position(sample):
    """The planet's latest position, of shape (orbits, times, 2)."""
    return orbits.seen(sample)[:, 2:]  # it takes three positions to see a curve


guess = phyip.fit_probe(position(train), orbits.force(train)).predict(position(test))
rho = orbits.score(guess, test)["pearson_within"]
power, _ = orbits.exponents(guess, test)  # fits |force| ∝ distance ** power

# %% tags=["hide-input"]
page.measured(
    f"The position alone scores **ρ = {rho.value:.2f}** against gravity. Yet its force goes as the distance to the "
    f"power **{power.value:+.1f}**, where Newton's power is −2."
)

# %% tags=["hide-input", "opening"]
page.live(
    figures.rival_law(),
    "Two laws on one orbit. Farther from the star, gravity gets weaker and a spring gets stronger. Their correlation, "
    "for which 1 is perfect, hardly notices. Make the orbit round, and every power of the distance scores 1.",
    alt="An oval orbit with two arrows at each of its points, both aimed at the star. Gravity's are longest near the "
    "star, and the spring's are longest far from it.",
)

# %% [markdown]
# A linear map of position can only give a force that grows with the distance. That is a spring. It scores well because
# a spring and gravity both point at the star, and along a nearly round orbit the direction is almost all that changes.
#
# We have just built a *control*: a way to score without having learned the law. A probe will have to beat it.
#
# ## The model
#
# A *world model* is a network that predicts what a system does next. Ours is a small transformer modelled on that of
# [Vafa et al. (2025)](https://arxiv.org/abs/2507.06952). It reads up to 24 positions
# of a planet, 0.1 years apart. Each axis is cut into 384 *bins*, and a position enters as the numbers of its bins. These
# are its *tokens*, as words are a language model's.
#
# The tokens pass through six layers, called *blocks*. Each block puts out 64 numbers for each position, its
# *activations*, and from the last of these the model picks the next bins. Learning that task is its *pretraining*. It is
# never shown a force or a mass. The book has six such models, from different random starts.
#
# In a *rollout*, the model is fed its own forecasts, so its errors can pile up.

# %%
model = orbits.pretrained("tokens", 0, run.settings)
truth = orbits.BROAD.sample(3, seed=(8, seed), length=72, step=step).position
start = torch.tensor(truth[:, :12], dtype=torch.float32, device=run.settings.device)
rollout = model.rollout(start, 60).numpy(force=True)

# %% tags=["hide-input"]
page.show(
    figures.rollouts(truth, rollout, start.shape[1]),
    "Rollouts of 60 steps on three random orbits. An astronomical unit (AU) is the Earth's distance from the Sun.",
    alt="Three orbits around a star, each with the model's forecasts drawn as dots beside the true path.",
)

# %% [markdown]
# ## Is the model good enough to test?
#
# Most of a good forecast is inertia, since in one step the force bends the path only a
# little. If that bend is smaller than a bin, the model can hardly see the force, and it would be unfair to blame a probe
# for finding none.
#
# So before a failure may count against a published claim, our models must pass a *competence check*, which the code calls
# `gate`. After positions $x_{t-1}$ and $x_t$, a time $\Delta t$ apart, a forecast $\hat x_{t+1}$ *implies*
# the force
#
# $$\hat F = (\hat x_{t+1} - 2x_t + x_{t-1}) / \Delta t^2 \tag{1}$$
#
# on each unit of the planet's mass. The force of equation (1) must be near the true one. It must also beat a *copy* of the
# last step's acceleration, which needs no law.

# %%
competence = orbits.gate(run.settings)

# %% tags=["hide-input"]
page.table(
    figures.competence_table(competence),
    "The competence check, averaged over the models. We chose the time step and the bins by this check alone. Here and "
    "throughout the book, brackets hold a 95% confidence interval.",
    formats=".2g",
)

# %% [markdown]
# ## The ten lines
#
# Now look inside. The model stays *frozen*: none of its weights change. Take the activations $h_t$ of
# one block at time $t$, and the force $s_{t+1}$ one step later. The probe is the matrix $W$ and the offset $b$ that minimise
#
# $$\sum_t \lVert s_{t+1} - W h_t - b \rVert^2 + \alpha \lVert W \rVert^2 . \tag{2}$$
#
# This is *ridge regression*: least squares, with a penalty $\alpha$ on large weights. Take the means out of $h$ and $s$,
# and stack the samples as the rows of $H$ and $S$. Then equation (2) is solved by
# $W^\top = (H^\top H + \alpha I)^{-1} H^\top S$.

# %%
middle, kept = len(model.blocks) // 2, []
hook = model.blocks[middle].register_forward_hook(lambda _, __, out: kept.append(out))
with torch.no_grad():
    model(orbits.seen(train).to(run.settings.device))
hook.remove()
h = kept[0][:, 2:].flatten(0, 1).double().cpu().numpy()
s = orbits.force(train).reshape(-1, 2)
h, s = h - h.mean(0), s - s.mean(0)
alpha = 1.0
w = np.linalg.solve(h.T @ h + alpha * np.eye(h.shape[1]), h.T @ s).T

# %% [markdown]
# That is the heart of the method that [Internò et al. (2026)](https://arxiv.org/abs/2602.12218) call PhyIP. This book
# calls their paper *paper 1*. The library does the same in two calls.


# %%
def activations(model, sample):
    """The middle block's output, of shape (orbits, times, 64)."""
    layer = f"blocks.{len(model.blocks) // 2}"
    return phyip.capture(model, orbits.seen(sample), layer)[layer][:, 2:]


probe = phyip.fit_probe(activations(model, train), orbits.force(train), alpha=1.0)
print(f"Largest difference from the ten lines: {abs(probe.weight - w).max():.0e}")

# %% [markdown]
# ## The probe against its controls
#
# We fit the same linear map to three things that have learned nothing:
#
# - **The raw input**, which is the latest position. That is the spring.
# - **The raw input over 3 steps.** From three positions, a linear map can copy the last acceleration, under any law.
# - **An untrained model**, with the random weights that it had before pretraining.
#
# The quantity that a probe is fitted to is its *target*. `run.grid` runs an experiment for each case, and
# stores its rows.


# %%
def probe_for(target, settings):
    """A row of scores for the probe and for each control, on the test orbits."""
    model = orbits.pretrained("tokens", 0, settings)
    untrained = orbits.untrained(model.architecture, settings.seed)
    sources = {
        "probe": partial(activations, model),
        "raw_input": position,
        "raw_history": lambda sample: orbits.positions(sample, steps=3)["positions"],
        "untrained": partial(activations, untrained.to(settings.device)),
    }
    labels = orbits.labels_of(train, target)
    for method, features in sources.items():
        fitted = phyip.fit_probe(features(train), labels, alpha=1.0)
        prediction = fitted.predict(features(test))
        scores = orbits.score(prediction, test, target)
        yield {"method": method, "prediction": prediction, **scores}


results = run.grid(probe_for, target={"force": orbits.force})

# %% [markdown]
# Three more scores notice the size of the force. *Pooled* $\rho$ is one correlation over all orbits, so it compares weak
# forces with strong ones. $R^2$ is the share of the force's variance that the prediction explains. *MAPE*, the mean
# absolute percentage error, is the average miss as a share of the true force. Always answering zero has a MAPE of 100%.

# %% tags=["hide-input"]
page.table(
    figures.target_table(results).drop(columns="Target"),
    "Reading the force on new orbits. A perfect prediction has ρ and R² of 1, and a MAPE of 0%.",
    formats=figures.TARGET_FORMATS,
)
drawn = {
    name: results.one("prediction", method=name) for name in ("raw_input", "probe")
}
page.show(
    figures.laws(test, drawn),
    "The size of each force, divided by the star's mass, against the distance. Lines are medians, and each band holds "
    "the middle half of the predictions.",
    alt="On logarithmic axes, gravity falls along a straight line and the force from the raw input rises. The probe's "
    "force is drawn beside them.",
)

# %% tags=["hide-input"]
r2 = {row["method"]: row["r2"].value for row in results}
slope, _ = orbits.exponents(drawn["probe"], test)
page.measured(
    f"Pretraining takes the probe's R² from {r2['untrained']:.2f} to {r2['probe']:.2f}. This score sees through the "
    f"spring, which gets {r2['raw_input']:.2f}. But three raw positions get {r2['raw_history']:.2f}, with no model at "
    "all. The probe's "
    f"force goes as the distance to the power ${slope.value:+.1f}$, where Newton's is $-2$."
)

# %% [markdown]
# > **Paper 1 reports** $\rho = 0.91$ for its probe and $0.45$ for the raw input. It does not say whether it takes $\rho$
# > along each orbit or pools them.
#
# Set those figures beside both columns of the table. If the paper pools, a spring does not fool its score. Its test is also
# harder than ours, since its orbits are *out of distribution* (OOD): unlike those that the probe was fitted
# on. [Chapter 5](05_observer_effect.ipynb) repeats that test.
#
# ## The answer

# %% tags=["hide-input"]
along = results.one("pearson_within", method="probe")
page.answer(
    f"**No.** A spring is the wrong law, yet averaged over many orbits it correlates with gravity at {rho.value:.2f}, where our "
    f"probe gets {along.value:.2f}. The stricter score R² rejects the spring, but it gives a fit to three past positions, "
    f"with no network, {r2['raw_history']:.2f} to the probe's {r2['probe']:.2f}."
)
run.record(claims.X20, rho, along)

# %% [markdown]
# A probe's score is evidence only as far as it exceeds its controls'
# ([Hewitt and Liang, 2019](https://arxiv.org/abs/1909.03368)). Even then it leaves open which law the model follows,
# which is the question of [chapter 4](04_audit_your_model.ipynb). We probed one block of one small model, and
# [a larger one](../book/guide/orbits.md#using-a-checkpoint) may hold more.
#
# ## Exercises
#
# **1.** On a circular orbit, what is $\rho$ between gravity and a pull towards the star with any other power of the distance?
#
# <details><summary>Solution</summary>
#
# Exactly 1. The distance is constant, so the two forces differ by a constant factor, which a correlation ignores.
#
# </details>
#
# **2.** A few close passes have very large forces, which dominate a squared error. Refit the probe to minimise the
# *relative* error. What happens to MAPE and to $R^2$? Change the parameter `seed` for other orbits.
#
# <details><summary>Solution</summary>
#
# Weight each sample by $1/\lVert s\rVert^2$. MAPE should improve and $R^2$ get worse, since the fit now neglects the
# large forces.
#
# ```python
# weights = orbits.relative_weights(orbits.force(train))
# fair = phyip.fit_probe(activations(model, train), orbits.force(train), weights=weights)
# print(orbits.score(fair.predict(activations(model, test)), test))
# ```
#
# </details>
#
# **3.** Probe for the speed, the velocity and the energy. For which does the probe beat every control?
#
# <details><summary>Solution</summary>
#
# A sample's `position`, `velocity` and `acceleration` have the shape
# (orbits, 25, 2), in AU and years, and `orbits.at_next_step` keeps the times that a probe is asked about. The star's
# `mass`, in Suns, and the orbit's `size` and `eccentricity` have one value for each orbit.
#
# ```python
# def velocity(sample):
#     return orbits.at_next_step(sample.velocity)
#
# def speed(sample):
#     return np.linalg.norm(velocity(sample), axis=-1)
#
# def energy(sample):  # for each unit of the planet's mass
#     return -orbits.G * sample.mass / (2 * sample.size)
#
# more = run.grid(probe_for, target={"speed": speed, "velocity": velocity, "energy": energy})
# page.table(figures.target_table(more), "Other targets.", formats=figures.TARGET_FORMATS)
# ```
#
# Compare the rows by $R^2$. No linear map of positions gives a speed or an energy, so expect the probe to win there.
#
# </details>
