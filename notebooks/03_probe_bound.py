# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The probe bound
#
# If a model forecasts well, must a linear probe be able to read physics from it?
# {cite:t}`interno2026observer` support their method, PhyIP, with an inequality: a small forecast error and a gently
# curved quantity give a small probe error. This chapter derives it, finds the condition that it needs, and
# measures every term on a pendulum.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %%
from copy import deepcopy
from itertools import product

import numpy as np
import pandas as pd
import torch

import phyip
from phyip import bound
from phyip.bound import claims, figures
from phyip.runs import Schedule, chapter, page, seeded, train

run = chapter.start(
    "03_probe_bound", profile=profile, seed=seed, device=device, retrain=retrain
)
runs = run.settings.pick(smoke=2, laptop=5, paper=20)
steps = run.settings.pick(smoke=50, laptop=800, paper=5000)
trajectories = run.settings.pick(smoke=16, laptop=256, paper=1024)

# %% [markdown]
# ## Two perfect models
#
# A particle takes steps between $-1$ and $1$. One model holds the step itself in its activation $h$. Another holds
# the step's cube root, and cubes it on the way out. Both forecast without error, so no loss can tell them apart.
# We ask a linear probe to read the step from each.


# %%
def best_fit(h, target):
    """The prediction of the best linear probe on h."""
    return phyip.fit_probe(h, target, alpha=0).predict(h)


step = np.linspace(-1, 1, 2001)
predictions = {
    "g(h) = h": best_fit(step[:, None], step),
    "g(h) = h³": best_fit(np.cbrt(step)[:, None], step),
}

# %% tags=["hide-input"]
missed = {
    name: 1 - phyip.score(prediction, step)["r2"].value
    for name, prediction in predictions.items()
}
page.show(
    figures.twins(step, predictions),
    f"The same forecasts, and different probes. The probe misses {abs(missed['g(h) = h']):.1%} of the step's variance "
    f"on the left and {missed['g(h) = h³']:.1%} on the right.",
    alt="Two plots of the probe's prediction against the true step. With the linear decoder it lies on the diagonal. "
    "With the cubic decoder it is an S-shaped curve around the diagonal.",
)

# %% [markdown]
# A bound on the probe's error has to allow for the model on the right.
#
# (paper1-eq1)=
# ## The claim
#
# A system moves from the state $x$ to $x + \Delta x$ in a time $\Delta t$. The model computes an activation $h$, and
# its *decoder* $g$, which is everything after the probed layer, predicts the step as $g(h)$. A physical quantity
# $s = \Phi(x)$ changes by $\Delta s = \Phi(x + \Delta x) - \Phi(x)$, and the probe $Wh + b$ tries to read that change.
# We take $s$ to be one number, and $\mathbb E$ averages over the data.
#
# | Symbol | Meaning | Definition |
# |---|---|---|
# | $\varepsilon$ | The model's mean squared error | $\mathbb E\lVert g(h) - \Delta x\rVert^2$ |
# | $K$ | The curvature of $\Phi$ | $\lVert\nabla\Phi(x) - \nabla\Phi(x')\rVert \le K\lVert x - x'\rVert$ |
# | $\mu$ | The mean gradient | $\mathbb E\,\nabla\Phi(x)$ |
# | $V$ | How widely the states spread | $\mathbb E\lVert x - \mathbb E x\rVert^2$ |
# | $D$ | The longest step | $\max\lVert\Delta x\rVert$ |
# | $J$ | The decoder's slope at $h = 0$ | $\nabla g(0)$ |
#
# ```{admonition} The paper reports
# :class: paper
# For a decoder with $g(0) = 0$, some linear probe achieves (Eq. 4, derived as Eq. 19 in App. B)
#
# $$
# \mathbb E\,|Wh - \Delta s|^2 \le C_1\,\varepsilon + C_2\,K^2 V + O(\Delta t^4).
# $$ (bound-paper)
#
# Its §2.1 reads this as two ways for a probe to fail: a poor model, or a strongly curved quantity.
# ```
#
# An inequality with free constants cannot be tested. So by the **published bound** we mean the right side of
# {eq}`bound-paper` with the constants that App. B derives for it, in its Eqs. 11 and 16 to 18:
#
# $$
# 3\Big(\max\lVert\nabla\Phi\rVert^2\,\varepsilon + \max\lVert Jh\rVert^2\,K^2 V
#   + \tfrac14 K^2\,\mathbb E\lVert\Delta x\rVert^4\Big).
# $$ (bound-published)
#
# (paper1-fig8)=
# ## The derivation
#
# The plan is to build one probe by hand and bound its error. The best probe can only do better.
# Write $\operatorname{rms}(z) = \sqrt{\mathbb E\lVert z\rVert^2}$. It obeys the triangle inequality, as any length
# does. We need $K$ to hold on a convex region that contains every $x$ and $x + \Delta x$.

# %% tags=["hide-input"]
page.show(
    figures.diagram(),
    "What separates a linear probe from its target, in orange, as in the paper's Fig. 8. Left: the change in Φ exceeds the tangent's by R. "
    "Middle: the gradient turns along an orbit, while a fixed probe has one direction, μ. Right: the decoder "
    "departs from a straight line A(h) by η, and from the true step by √ε, each as a root mean square.",
    alt="Three sketches: a parabola with its tangent and the gap between them; a circular orbit with gradient "
    "arrows that fan out around their mean; and a cubic decoder curve with two straight lines and a true step.",
)

# %% [markdown]
# **Step 1. Follow the tangent of $\Phi$.** Integrating the gradient along the step gives
#
# $$
# \begin{aligned}
# \Delta s &= \nabla\Phi(x)\cdot\Delta x + R,\\
# R &= \int_0^1 \big(\nabla\Phi(x + u\,\Delta x) - \nabla\Phi(x)\big)\cdot\Delta x\;du.
# \end{aligned}
# $$ (bound-tangent)
#
# The bracket is no longer than $K u\lVert\Delta x\rVert$, and $\int_0^1 u\,du = \tfrac12$. So
# $|R| \le \tfrac12 K\lVert\Delta x\rVert^2$.
#
# **Step 2. Use one gradient everywhere.** A probe has fixed weights, so it must make do with $\mu$. Let $x'$ be a
# second, independent state. A variance is half the mean squared distance between two independent draws, so
#
# $$
# \begin{aligned}
# \mathbb E\lVert\mu - \nabla\Phi(x)\rVert^2 &= \tfrac12\mathbb E\lVert\nabla\Phi(x) - \nabla\Phi(x')\rVert^2\\
# &\le \tfrac12 K^2\,\mathbb E\lVert x - x'\rVert^2 = K^2 V.
# \end{aligned}
# $$ (bound-gradient)
#
# By {eq}`bound-gradient` and Cauchy and Schwarz, $\operatorname{rms}\big((\mu - \nabla\Phi(x))\cdot\Delta x\big) \le K D\sqrt V$.
#
# **Step 3. Straighten the decoder.** The probe cannot apply $g$. It can apply any affine map $A$, that is, a matrix
# and an offset. Call the distance between the two $\eta = \operatorname{rms}(g(h) - A(h))$. Then
#
# $$
# \operatorname{rms}(A(h) - \Delta x) \le \operatorname{rms}(A(h) - g(h)) + \operatorname{rms}(g(h) - \Delta x)
#   = \eta + \sqrt\varepsilon.
# $$ (bound-decoder)
#
# **Step 4. Build the probe.** Take $Wh + b = \mu\cdot A(h)$. Subtract {eq}`bound-tangent`, and add and subtract
# $\mu\cdot\Delta x$:
#
# $$
# Wh + b - \Delta s = \underbrace{\mu\cdot(A(h) - \Delta x)}_{\text{step 3}}
#   + \underbrace{(\mu - \nabla\Phi(x))\cdot\Delta x}_{\text{step 2}} - \underbrace{R}_{\text{step 1}}.
# $$ (bound-probe)
#
# **Step 5. Add the three lengths** in {eq}`bound-probe`, by {eq}`bound-decoder` and steps 1 and 2. The square of the result is what we call the **repaired bound**:
#
# $$
# \boxed{\operatorname{rms}(Wh + b - \Delta s) \le \lVert\mu\rVert\,(\sqrt\varepsilon + \eta) + K D\sqrt V
#   + \tfrac12 K\sqrt{\mathbb E\lVert\Delta x\rVert^4}}
# $$ (bound-repaired)
#
# It holds for every $A$, so we take the least-squares fit of $g(h)$, which makes $\eta$ smallest.
# If the decoder is affine then $\eta = 0$, and $(a + b + c)^2 \le 3(a^2 + b^2 + c^2)$ gives the paper's three terms.
# Its constants differ a little, because it groups the error in another way.
#
# (paper1-eq12)=
# ### The term that the paper drops
#
# App. B takes $A(h) = Jh$. Its Step 2 says that $Jh$ matches $\Delta x$ up to the training error and "higher-order
# terms", and from there on it uses $\varepsilon$ for $\mathbb E\lVert Jh - \Delta x\rVert^2$. That sets $\eta$ to 0 in {eq}`bound-decoder`.
# But the loss constrains $g(h)$, and leaves $Jh$ free.
#
# The cubic model above is a counterexample. It has $g(0) = 0$ and $\varepsilon = 0$, and with $\Phi(x) = x$ it has
# $K = 0$. The published bound {eq}`bound-published` is 0, and the best probe's error is not. The repaired bound gives $\eta^2$, which is
# that error exactly. We return below to whether $\eta$ can count as a higher-order term.
#
# ## Every term on a pendulum
#
# A pendulum obeys $\ddot\theta = -\sin\theta$, with time in units that give small swings a period of $2\pi$. Its state
# is $x = (\theta, \omega)$, where $\omega = \dot\theta$. We probe for $\Phi = \omega + \tfrac12 K\theta^2$, whose
# curvature is exactly $K$. In these units every number is dimensionless.
#
# We *plant* a model instead of training one, so that each term can be set alone. Its prediction is the true step plus
# noise, which sets $\varepsilon$. Its activation is whatever gives that prediction under the decoder
# $g(h) = d\,\sinh(\beta h)/\beta$, where $d = \operatorname{rms}(\Delta x)$. The bend $\beta$ sets $\eta$, and the
# decoder is linear at $\beta = 0$.

# %%
phi = bound.quantity(curvature=0.02)
x, dx = bound.swings(48, dt=0.1, seed=seed)  # (trajectory, time, 2)
layer = bound.plant(dx, noise=0.02, bend=3.0, seed=seed)

# %% [markdown]
# Here is {eq}`bound-repaired` in code. Every repaired bound on this page comes from this function.


# %%
def rms(z):
    """The root mean square length of vectors."""
    return np.sqrt((z**2).sum(-1).mean())


def repaired_terms(x, dx, layer, phi):
    """The four lengths whose sum, squared, is the repaired bound."""
    h, g, K = layer.h, layer.prediction, phi.curvature
    mu = np.linalg.norm(phi.gradient(x).mean((0, 1)))
    lengths = np.linalg.norm(dx, axis=-1, keepdims=True)
    return {
        "Model error, |μ| √ε": mu * rms(g - dx),
        "Bent decoder, |μ| η": mu * rms(g - best_fit(h, g)),
        "Turning gradient, K D √V": K * lengths.max() * rms(x - x.mean((0, 1))),
        "Taylor remainder, K √(E|Δx|⁴) / 2": K * rms(lengths**2) / 2,
    }


# %% [markdown]
# We fit the probe with no ridge penalty ($\alpha = 0$) and score it on the same sample. That is deliberate: no affine
# probe does better on this sample, so a broken bound cannot be blamed on a poor fit.


# %%
def probe_error(h, ds):
    """The mean squared error of the best linear probe of Δs."""
    return phyip.score(best_fit(h, ds), ds, vector=False)["rmse"].value ** 2


error = probe_error(layer.h, phi(x + dx) - phi(x))
parts = repaired_terms(x, dx, layer, phi)

# %% [markdown]
# The library's `measure` gives the same error and repaired bound, and the published bound as well.

# %%
terms = bound.measure(x, dx, layer, phi)
np.allclose([terms.error, terms.repaired], [error, sum(parts.values()) ** 2])

# %% tags=["hide-input"]
page.table(
    figures.terms_table(parts, terms),
    "Each term as a root mean square, in the units of ω, and divided by the standard deviation of Δs.",
    formats={"Size": ".5f", "Share of the signal": ".1%"},
)

# %% [markdown]
# ### One factor at a time
#
# From here on, errors and bounds are mean squares divided by the variance of $\Delta s$. A probe that always answers
# with the mean scores 1, so **a bound above 1 says nothing**. One layer gives one row of results.


# %%
def error_and_bounds(x, dx, layer, curvature):
    """The probe's error and both bounds over Var Δs, and ε over E|Δx|²."""
    phi = bound.quantity(curvature)
    ds = phi(x + dx) - phi(x)
    return {
        "curvature": curvature,
        "error": probe_error(layer.h, ds) / ds.var(),
        "published": bound.measure(x, dx, layer, phi).published / ds.var(),
        "repaired": sum(repaired_terms(x, dx, layer, phi).values()) ** 2 / ds.var(),
        "epsilon": (rms(layer.prediction - dx) / rms(dx)) ** 2,
    }


# %% [markdown]
# The experiment plants a model at every combination of the values in a `sweep`, and holds the other factors fixed.
# Each `draw` is an independent run, with its own trajectories and noise.

# %%
HELD = {"dt": [0.1], "noise": [0.01], "bend": [0.0], "curvature": [0.0]}


def probe_planted(sweep, draw):
    """A row for each planted model of the sweep."""
    for dt, noise, bend, curvature in product(*(HELD | sweep).values()):
        x, dx = bound.swings(48, dt=dt, seed=(seed, draw, 1))
        layer = bound.plant(dx, noise=noise, bend=bend, seed=(seed, draw, 2))
        labels = {"dt": dt, "noise": noise, "bend": bend, "affine": bend == 0}
        yield labels | error_and_bounds(x, dx, layer, curvature)


SWEEPS = {
    "noise": {"noise": np.geomspace(0.01, 1, 7)},
    "curvature": {"curvature": np.geomspace(0.003, 3, 7)},
    "dt": {"dt": np.geomspace(0.001, 1, 7), "curvature": [0.1]},
    "bend": {"bend": np.geomspace(0.1, 100, 7)},
}
sweeps = run.grid(probe_planted, sweep=SWEEPS, draw=range(runs))

# %% tags=["hide-input"]
page.show(
    figures.sweeps(sweeps),
    f"The error and both bounds, as means of {runs} independent runs. Unless a panel says otherwise, the model's RMS "
    f"error is {HELD['noise'][0]:.0%} of the step, K = {HELD['curvature'][0]:g}, Δt = {HELD['dt'][0]:g} and "
    f"β = {HELD['bend'][0]:g}.",
    alt="Four log-log plots of probe error and the two bounds. All three rise with model error and with curvature, "
    "and are nearly flat in the time step. As the decoder bends, the error crosses the flat published bound and stays "
    "below the repaired one.",
)

# %% tags=["hide-input"]
long, short = claims.ends(sweeps, "dt")
by_step = {dt: sweeps.mean("error", sweep="dt", dt=dt).value for dt in (long, short)}
bent, straight = (
    sweeps.where(sweep="bend", bend=bend).table[["error", "published"]].mean()
    for bend in claims.ends(sweeps, "bend")
)
page.measured(
    f"From one end of its sweep to the other, ε changes the error by {claims.rise(sweeps, 'noise'):+.3f}, and K by "
    f"{claims.rise(sweeps, 'curvature'):+.3f}. Brackets are 95% intervals.\n\n"
    f"Shortening Δt from {long:g} to {short:g} takes the error from {by_step[long]:.2g} to {by_step[short]:.2g}. "
    f"Bending the decoder multiplies the error by {bent['error'] / straight['error']:.0f}, and the published bound by "
    f"{bent['published'] / straight['published']:.2g}."
)

# %% [markdown]
# ### All factors at once
#
# Terms can hide one another, so we also try every combination of a few values of each factor.

# %%
CROSSED = {
    "dt": [0.03, 0.3],
    "noise": [0.01, 0.05, 0.3],
    "bend": [0.0, 1.0, 3.0, 10.0],
    "curvature": [0.0, 0.01, 0.1, 1.0],
}
crossed = run.grid(probe_planted, sweep={"crossed": CROSSED}, draw=range(runs))
planted = crossed + sweeps

# %% tags=["hide-input"]
page.show(
    figures.against_bounds(planted),
    "Every planted model, from the sweeps and from a grid over all four factors. A point above the line breaks the "
    "bound.",
    alt="Two log-log scatter plots of measured error against bound. Some nonlinear decoders lie above the diagonal "
    "for the published bound. No point lies above it for the repaired bound.",
)
page.table(
    figures.violations_table(planted),
    f"How often the measured error exceeds each bound, and how often the bound is above 1, in {len(planted)} cases. "
    "These shares describe our grid, not models at large.",
)

# %% [markdown]
# ### Is the dropped term of higher order?
#
# On the most generous interpretation, $\eta^2$ is part of the paper's $O(\Delta t^4)$. For some decoders that is so. To see
# which, we take models that forecast the pendulum without error, halve $\Delta t$, and read off the power with which
# the probe's error falls. The interpretation needs a power of at least 4. Each model's $h$ is the inverse of its decoder,
# applied to the true step.


# %%
def probe_perfect(dt):
    """The probe's error on four models that forecast without error."""
    x, dx = (array[:, 0] for array in bound.swings(1920, dt=dt, seed=seed))
    models = {
        "Linear decoder, K = 1": (dx, 1),
        "g(h) = sinh(20 h) / 20, K = 0": (np.arcsinh(20 * dx) / 20, 0),
        "g(h) = Δt sinh(h), K = 0": (np.arcsinh(dx / dt), 0),
        "g(h) = h³, K = 0": (np.cbrt(dx), 0),
    }
    for name, (h, curvature) in models.items():
        phi = bound.quantity(curvature)
        yield {"model": name, "error": probe_error(h, phi(x + dx) - phi(x))}


perfect = run.grid(probe_perfect, dt=[0.004, 0.002])
powers = {
    name: np.log2(perfect.ratio("error", dt=(0.004, 0.002), model=name).value)
    for name in perfect.levels("model")
}

# %% tags=["hide-input"]
page.table(
    pd.DataFrame(powers.items(), columns=["Decoder and curvature", "Power of Δt"]),
    "The probe's mean squared error as a power of Δt, with ε = 0. The signal, the variance of Δs, has power 2.",
    formats=".2f",
)

# %% [markdown]
# The second row is the case in which the paper's wording is right. The decoder is one fixed, smooth function with an
# invertible $J$, so $h$ shrinks with the step and the bend drops out of sight. It does not drop out if $h$ keeps its
# size and the output is scaled, as when a network is trained on normalised steps (third row), or if $J$ is singular
# (fourth). The first row shows that the curvature term, too, shrinks only as fast as the signal.
#
# ## The control: networks that we did not plant
#
# The planted model could have fooled us twice. We bent its decoder on purpose, and training might never do that. We
# also put its noise into $h$ and let $h$ hold nothing but the step, so that its probe *had* to suffer from
# $\varepsilon$ and from $K$.
#
# So we train networks to forecast the pendulum, with three tanh layers of 32, 2 and 32 units, and probe each layer on
# new trajectories. The last layer has a linear decoder, and the other two have nonlinear ones. Only the first layer has
# a bias, which gives every decoder the $g(0) = 0$ that the paper asks for. These small networks always run on the CPU.


# %%
def checkpoints(draw, dt):
    """Train a network to predict Δx / Δt, and keep copies along the way."""
    data = bound.swings(192, dt=dt, seed=(seed, draw, 3))
    x, dx = (torch.from_numpy(array.reshape(-1, 2)) for array in data)
    with seeded(seed, draw):
        model, batches = bound.Hourglass(), torch.randint(len(x), (steps, 128))
    copies = {0: deepcopy(model)}

    def loss(step):
        batch = batches[step]
        return torch.nn.functional.mse_loss(model(x[batch]), dx[batch] / dt)

    def keep(step):
        if step in [round(share * steps) for share in (0.03, 0.1, 0.5, 0.8, 1)]:
            copies[step] = deepcopy(model)

    train(model, loss, Schedule(steps, 0.01, weight_decay=0.0), after_step=keep)
    return copies


# %% [markdown]
# Every layer of every copy is measured as the planted layer was.


# %%
def probe_network(draw, dt=0.1):
    """A row for each checkpoint, layer and curvature."""
    x, dx = bound.swings(48, dt=dt, seed=(seed, draw, 1))
    for step, model in checkpoints(draw, dt).items():
        for name, layer in model.layers(x, dt).items():
            labels = {"step": step, "layer": name, "affine": name == "last layer"}
            for curvature in (0.0, 1.0):
                yield labels | error_and_bounds(x, dx, layer, curvature)


networks = run.grid(probe_network, draw=range(runs))

# %% tags=["hide-input"]
page.show(
    figures.networks(networks),
    f"Probe error from the untrained network (left end of each line) to the end of training (right end), as medians "
    f"of {runs} networks. The dashed line is the lowest of the three layers' published bounds.",
    alt="Two log-log plots, for curvature 0 and 1, of each layer's probe error against the network's forecast error, "
    "with the published bound. The first layer's error is tiny throughout, even before training.",
)

# %% tags=["hide-input"]
in_networks = claims.largest_ratio(networks.where(affine=False), "published")
untrained = networks.where(layer="first layer", curvature=1.0, step=0).table
trained = networks.where(layer="last layer", curvature=1.0, step=steps).table
page.measured(
    f"Behind the nonlinear decoders, a network's largest ratio of error to published bound is {in_networks:.2f}. "
    + (
        "So the dropped term did no harm in these networks."
        if all(row["error"] < row["published"] for row in networks)
        else "So the bound also breaks in a network that we did not plant."
    )
    + f"\n\nBefore any training, ε is {untrained['epsilon'].median():.2f} of the mean squared step. With K = 1, a probe "
    f"on that untrained first layer has an error of {untrained['error'].median():.1g}. On the trained last layer it has "
    f"{trained['error'].median():.2g}."
)

# %% [markdown]
# With $K > 0$, $\Delta s$ contains the product $\theta\,\Delta\theta$. The bottleneck's two units have no room to show
# it beside the step, and the last layer, which has no bias, is an odd function of them and can hardly form it. Those
# two lines owe much to our design. The first layer has room to spare.
#
# An upper bound works in one direction. It promises that a good model with a straight decoder can be probed for a flat
# quantity. It does not say that a probe fails when $\varepsilon$ or $K$ is large: 32 random functions of two numbers
# can be combined into almost any smooth function of them. So **a good probe score is no evidence of a good model**
# until it beats the same network with random weights, which is one of the audit's controls in the next chapter.
#
# ## A probe that changes with time
#
# ```{admonition} The paper reports
# :class: paper
# A probe whose weights turn with the local gradient might have a lower error (§2.1). The authors keep to fixed weights,
# since a more flexible probe could be doing the physics itself.
# ```
#
# Give the probe its own weights at each time $t$, and the derivation goes through with
# $\mu_t = \mathbb E[\nabla\Phi(x) \mid t]$. In {eq}`bound-gradient`, $V$ becomes the spread of the states *at one time*. That is
# small only if the time tells the state. We test both cases on the planted model with $K = 1$ and a linear decoder:
# pendulums that are all let go at once, and pendulums whose phases are random. These probes have many weights, so we
# score them on held-out trajectories. As a control, *time alone* ignores the model and answers with the mean of
# $\Delta s$ at that time. The starting phases are drawn from a share `spread` of the period.


# %%
def probe_each_time(spread, curvature=1.0, noise=0.01):
    """Held-out errors of a fixed probe, a probe for each time, and time alone."""
    phi = bound.quantity(curvature)
    x, dx = bound.swings(2 * trajectories, spread=spread, seed=(seed, 1))
    h, h_test = np.split(bound.plant(dx, noise=noise, seed=(seed, 2)).h, 2)
    ds, ds_test = np.split(phi(x + dx) - phi(x), 2)
    each_time = [
        phyip.fit_probe(h[:, t], ds[:, t], alpha=0).predict(h_test[:, t])
        for t in range(h.shape[1])
    ]
    predictions = {
        "probe": phyip.fit_probe(h, ds, alpha=0).predict(h_test),
        "time_dependent_probe": np.stack(each_time, axis=1),
        "time_only": np.broadcast_to(ds.mean(0), ds_test.shape),
    }
    for method, prediction in predictions.items():
        r2 = phyip.score(prediction, ds_test, vector=False, seed=seed)["r2"]
        yield {"method": method, "error": phyip.Estimate.from_samples(1 - r2.samples)}


phases = run.grid(probe_each_time, spread=[0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1])

# %% tags=["hide-input"]
page.show(
    figures.phases(phases),
    f"Held-out error as the pendulums go from in phase (0) to random phases (1), with {trajectories} trajectories to "
    "fit and as many to score. The narrow bands are 95% intervals.",
    alt="Probe error against the spread of phases. The fixed probe is flat. The time-dependent probe starts far lower "
    "and rises to meet it. Time alone also starts lower, and rises to 1.",
)

# %% tags=["hide-input"]
in_phase, random_phases = (
    claims.over_fixed_probe(phases, "time_dependent_probe", spread)
    for spread in (0, 1)
)
time_only = phases.one("error", method="time_only", spread=0)
fixed = phases.one("error", method="probe", spread=0)
page.measured(
    f"In phase, the time-dependent probe has {in_phase:.2g} of the fixed probe's error. With random phases it has "
    f"{random_phases:.2f}. In phase, time alone has an error of {time_only:.2g}, against {fixed:.2g} for the fixed "
    "probe."
    + (
        " A clock that never sees the model beats the fixed probe, which bears out the authors' caution."
        if time_only.high < fixed.low
        else ""
    )
)

# %% [markdown]
# ## What held
#
# The first claim rests on every model above, planted or trained. The second rests on the sweeps and the phases.

# %% tags=["hide-input"]
run.record(
    claims.B1,
    planted,
    networks,
    note=f"Each figure is the largest ratio in one run, averaged over {runs} runs. The bound is Eq. 19 with the "
    "constants of App. B, whose Step 2 sets the decoder's higher-order terms aside. The nonlinear ratio comes from "
    "decoders bent on purpose, and has no limit as ε goes to 0, so its size depends on our grid.",
)
run.record(
    claims.B2,
    sweeps,
    phases,
    note="Errors are mean squares, as shares of the target's variance. A rise is the difference between the ends of a "
    "sweep, on a planted layer that holds the step and nothing else. A wider layer need not show it. The paper puts "
    "its time-dependent probe's gain down to bypassing the curvature term.",
)

# %% [markdown]
# The derivation is sound when the decoder is affine, as it is for a probe just before a linear output layer. For an
# earlier layer it needs $\eta$, which one more linear fit measures. Even repaired, the bound has limits:
#
# - **It is about changes.** It covers $\Delta s$. The paper's Eq. 6 fits its probes to values of $s$, and
#   exercise 3 shows how far apart the two can be.
# - **It holds in distribution.** Every term is an average over the data on which the probe is fitted. It promises
#   nothing for other orbits or other flows.
# - **It needs the forecast to depend on $h$ alone.** That leaves out a bottleneck that skip connections bypass. A model
#   that classifies the next token has a loss that is not $\varepsilon$.
# - **It needs a finite $K$.** For an inverse-square force, $K$ grows as the inverse fourth power of the smallest
#   radius, so one close approach can leave the bound saying nothing.
#
# A pendulum cannot tell us how large $\eta$ is in a large trained network. That has to be measured in each one.
#
# ## Exercises
#
# **1.** Let the step be uniform on $[-1, 1]$ and $g(h) = h^p$ for an odd $p$. What share of the step's variance does
# the best affine probe miss? What happens as $p$ grows?
#
# ````{admonition} Solution
# :class: dropdown
# Write $u$ for the step. Both $u$ and $h$ have mean 0, and $\mathbb E|u|^a = 1/(a + 1)$. The share missed is
#
# $$1 - \rho^2 = 1 - \frac{(\mathbb E\,uh)^2}{\mathbb E u^2\;\mathbb E h^2} = 1 - \frac{3\,(1 + 2/p)}{(2 + 1/p)^2}
#   = \Big(\frac{p - 1}{2p + 1}\Big)^2.$$
#
# That is $4/49$ for $p = 3$. It tends to $1/4$, where $h$ shows a linear probe only the step's sign.
#
# ```python
# for p in (1, 3, 9, 99):
#     root = (np.sign(step) * np.abs(step) ** (1 / p))[:, None]
#     r2 = phyip.score(best_fit(root, step), step)["r2"].value
#     print(p, 1 - r2, ((p - 1) / (2 * p + 1)) ** 2)
# ```
# ````
#
# **2.** For $K = 0$, build a model that forecasts worse than one that predicts no change, and whose probe is perfect.
# Does it break either bound?
#
# ````{admonition} Solution
# :class: dropdown
# Keep the step in $h$ and give the decoder the wrong sign. Then $\varepsilon = 4\,\mathbb E\lVert\Delta x\rVert^2$, and
# the probe, which never uses the decoder, is exact. Both bounds hold, and both say nothing.
#
# ```python
# backwards = bound.Layer(h=dx, prediction=-dx, jacobian=-np.eye(2))
# t = bound.measure(x, dx, backwards, bound.quantity(0))
# print(np.array([t.error, t.published, t.repaired]) / t.variance)
# ```
# ````
#
# **3.** The pendulum's energy is $\tfrac12\omega^2 - \cos\theta$. Take a perfect model with $h = \Delta x$. How well
# can a linear probe read the energy's change, and how well its value?
#
# ````{admonition} Solution
# :class: dropdown
# Energy is conserved, so its change is 0 and the probe $W = 0$ is exact. Its value cannot be read: the states $x$ and
# $-x$ are equally likely and have the same energy, but opposite steps. So $R^2$ is near 0. A bound on $\Delta s$ says
# nothing about $s$.
#
# ```python
# energy = x[..., 1] ** 2 / 2 - np.cos(x[..., 0])
# print(phyip.score(best_fit(dx, energy), energy, vector=False)["r2"].value)
# ```
# ````
#
# **4.** Is the repair needed, or would our other constants do? Delete the line for $\eta$ from `repaired_terms`, and
# run the chapter again.
#
# ````{admonition} Solution
# :class: dropdown
# It is needed. The repaired bound no longer rises with the bend, points cross the diagonal in both scatter plots, and
# the last ratio on the card of B1 goes above 1. This code makes the same edit, and repeats the sweeps.
#
# ```python
# all_terms = repaired_terms
#
# def repaired_terms(*case):
#     return {name: size for name, size in all_terms(*case).items() if "η" not in name}
#
# edited = run.grid(probe_planted, sweep=SWEEPS, draw=range(runs))
# print(claims.largest_ratio(edited, "repaired"))
# ```
# ````
#
# To run this chapter again with another seed:
#
# ```bash
# phyip run 03 -p seed 1
# ```
