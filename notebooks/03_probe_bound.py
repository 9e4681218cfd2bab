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
# {cite:t}`interno2026observer` support their method with an inequality: a small forecast error and a gently
# curved quantity give a small probe error. This chapter derives it, finds the condition that it needs, and
# measures every term on a pendulum.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

import phyip
from phyip.bound import clock, experiments, figures, geometry
from phyip.runs import chapter
from phyip.runs.display import page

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
    """What the best linear probe on h reads."""
    return phyip.fit_probe(h, target, alpha=0).predict(h)


step = np.linspace(-1, 1, 2001)
readings = {
    "g(h) = h": best_fit(step[:, None], step),
    "g(h) = h³": best_fit(np.cbrt(step)[:, None], step),
}

# %% tags=["remove-input"]
missed = {
    name: 1 - phyip.score(reading, step)["r2"].value
    for name, reading in readings.items()
}
page.show(
    figures.twins(step, readings),
    f"The same forecasts, and different probes. The probe misses {abs(missed['g(h) = h']):.1%} of the step's variance "
    f"on the left and {missed['g(h) = h³']:.1%} on the right.",
    alt="Two plots of the probe's reading against the true step. With the linear decoder it lies on the diagonal. "
    "With the cubic decoder it is an S-shaped curve around the diagonal.",
)

# %% [markdown]
# A bound on the probe's error has to allow for the model on the right.
#
# ## The claim
#
# A system moves from the state $x$ to $x + \Delta x$ in a time $\Delta t$. The model computes an activation $h$, and
# its *decoder* $g$, which is everything after the probed layer, predicts the step as $g(h)$. A physical quantity
# $s = \Phi(x)$ changes by $\Delta s = \Phi(x + \Delta x) - \Phi(x)$, and the probe $Wh + b$ tries to read that change.
# We take $s$ to be one number, and $\mathbb E$ averages over the data.
#
# | Symbol | Definition | Meaning |
# |---|---|---|
# | $\varepsilon$ | $\mathbb E\lVert g(h) - \Delta x\rVert^2$ | The model's mean squared error |
# | $K$ | $\lVert\nabla\Phi(x) - \nabla\Phi(x')\rVert \le K\lVert x - x'\rVert$ | The curvature of $\Phi$ |
# | $\mu$ | $\mathbb E\,\nabla\Phi(x)$ | The mean gradient |
# | $V$ | $\mathbb E\lVert x - \mathbb E x\rVert^2$ | How widely the states spread |
# | $D$ | $\max\lVert\Delta x\rVert$ | The longest step |
# | $J$ | $\nabla g(0)$ | The decoder's slope at $h = 0$ |
#
# ```{admonition} The paper reports
# :class: paper
# For a decoder with $g(0) = 0$, some linear probe achieves (Eq. 4, derived as Eq. 19 in App. B)
#
# $$\mathbb E\,|Wh - \Delta s|^2 \le C_1\,\varepsilon + C_2\,K^2 V + O(\Delta t^4).$$
#
# Its §2.1 reads this as two ways for a probe to fail: a poor model, or a strongly curved quantity.
# ```
#
# An inequality with free constants cannot be tested. So by the **published bound** we mean Eq. 19 with the
# constants that App. B derives for it, in Eqs. 11 and 16 to 18:
#
# $$3\Big(\max\lVert\nabla\Phi\rVert^2\,\varepsilon + \max\lVert Jh\rVert^2\,K^2 V
#   + \tfrac14 K^2\,\mathbb E\lVert\Delta x\rVert^4\Big).$$
#
# ## The derivation
#
# The plan is to build one probe by hand and bound its error. The best probe can only do better.
# Write $\operatorname{rms}(z) = \sqrt{\mathbb E\lVert z\rVert^2}$. It obeys the triangle inequality, as any length
# does. We need $K$ to hold on a convex region that contains every $x$ and $x + \Delta x$.

# %% tags=["remove-input"]
page.show(
    geometry.diagram(),
    "What separates a linear probe from its target, in orange. Left: the change in Φ exceeds the tangent's by R. "
    "Middle: the gradient turns along an orbit, while a fixed probe has one direction, μ. Right: the decoder "
    "departs from a straight line A(h) by η, and from the true step by √ε, each as a root mean square.",
    alt="Three sketches: a parabola with its tangent and the gap between them; a circular orbit with gradient "
    "arrows that fan out around their mean; and a cubic decoder curve with two straight lines and a true step.",
)

# %% [markdown]
# **Step 1. Follow the tangent of $\Phi$.** Integrating the gradient along the step gives
#
# $$\Delta s = \nabla\Phi(x)\cdot\Delta x + R, \qquad
#   R = \int_0^1 \big(\nabla\Phi(x + u\,\Delta x) - \nabla\Phi(x)\big)\cdot\Delta x\;du.$$
#
# The bracket is no longer than $K u\lVert\Delta x\rVert$, and $\int_0^1 u\,du = \tfrac12$. So
# $|R| \le \tfrac12 K\lVert\Delta x\rVert^2$.
#
# **Step 2. Use one gradient everywhere.** A probe has fixed weights, so it must make do with $\mu$. Let $x'$ be a
# second, independent state. A variance is half the mean squared distance between two independent draws, so
#
# $$\mathbb E\lVert\mu - \nabla\Phi(x)\rVert^2 = \tfrac12\mathbb E\lVert\nabla\Phi(x) - \nabla\Phi(x')\rVert^2
#   \le \tfrac12 K^2\,\mathbb E\lVert x - x'\rVert^2 = K^2 V.$$
#
# By Cauchy and Schwarz, $\operatorname{rms}\big((\mu - \nabla\Phi(x))\cdot\Delta x\big) \le K D\sqrt V$.
#
# **Step 3. Straighten the decoder.** The probe cannot apply $g$. It can apply any affine map $A$, that is, a matrix
# and an offset. Call the distance between the two $\eta = \operatorname{rms}(g(h) - A(h))$. Then
#
# $$\operatorname{rms}(A(h) - \Delta x) \le \operatorname{rms}(A(h) - g(h)) + \operatorname{rms}(g(h) - \Delta x)
#   = \eta + \sqrt\varepsilon.$$
#
# **Step 4. Build the probe.** Take $Wh + b = \mu\cdot A(h)$. Subtract step 1, and add and subtract
# $\mu\cdot\Delta x$:
#
# $$Wh + b - \Delta s = \underbrace{\mu\cdot(A(h) - \Delta x)}_{\text{step 3}}
#   + \underbrace{(\mu - \nabla\Phi(x))\cdot\Delta x}_{\text{step 2}} - \underbrace{R}_{\text{step 1}}.$$
#
# **Step 5. Add the three lengths.** The square of the result is what we call the **repaired bound**:
#
# $$\boxed{\operatorname{rms}(Wh + b - \Delta s) \le \lVert\mu\rVert\,(\sqrt\varepsilon + \eta) + K D\sqrt V
#   + \tfrac12 K\sqrt{\mathbb E\lVert\Delta x\rVert^4}}$$
#
# It holds for every $A$, so we take the least-squares fit of $g(h)$, which makes $\eta$ smallest.
# If the decoder is affine then $\eta = 0$, and $(a + b + c)^2 \le 3(a^2 + b^2 + c^2)$ gives the paper's three terms.
# Its constants differ a little, because it groups the error in another way.
#
# ### The term that the paper drops
#
# App. B takes $A(h) = Jh$. Its Step 2 says that $Jh$ matches $\Delta x$ up to the training error and "higher-order
# terms", and from there on it uses $\varepsilon$ for $\mathbb E\lVert Jh - \Delta x\rVert^2$. That sets $\eta$ to 0.
# But the loss constrains $g(h)$, and leaves $Jh$ free.
#
# The cubic model above is a counterexample. It has $g(0) = 0$ and $\varepsilon = 0$, and with $\Phi(x) = x$ it has
# $K = 0$. The published bound is 0, and the best probe's error is not. The repaired bound gives $\eta^2$, which is
# that error exactly. We return below to whether $\eta$ can count as a higher-order term.
#
# ## Every term on a pendulum
#
# A pendulum obeys $\ddot\theta = -\sin\theta$, with time in units that give small swings a period of $2\pi$. Its state
# is $x = (\theta, \omega)$, where $\omega = \dot\theta$. We probe for $\Phi = \omega + \tfrac12 K\theta^2$, whose
# curvature is exactly $K$. In these units every number is dimensionless.
#
# We *plant* a model instead of training one, so that each term has its own dial. Its prediction is the true step plus
# noise, which sets $\varepsilon$. Its activation is whatever gives that prediction under the decoder
# $g(h) = d\,\sinh(\beta h)/\beta$, where $d = \operatorname{rms}(\Delta x)$. The bend $\beta$ sets $\eta$, and the
# decoder is linear at $\beta = 0$.

# %%
from phyip.bound.pendulum import quantity, swings
from phyip.bound.planted import plant

K = 0.02
phi = quantity(K)
x, dx = swings(48, dt=0.1, seed=seed)
x, dx = x.reshape(-1, 2), dx.reshape(-1, 2)
layer = plant(dx, noise=0.02, bend=3.0, seed=seed)
h, g, ds = layer.h, layer.prediction, phi(x + dx) - phi(x)

# %% [markdown]
# Here is step 5 in code. We fit the probe with no ridge penalty ($\alpha = 0$) and score it on the same sample. That is
# deliberate: no affine probe does better on this sample, so a broken bound cannot be blamed on a poor fit.


# %%
def rms(z):
    return np.sqrt((z**2).sum() / len(z))


mu = np.linalg.norm(phi.gradient(x).mean(0))
lengths = np.linalg.norm(dx, axis=1)
parts = {
    "Model error, |μ| √ε": mu * rms(g - dx),
    "Bent decoder, |μ| η": mu * rms(g - best_fit(h, g)),
    "Turning gradient, K D √V": K * lengths.max() * rms(x - x.mean(0)),
    "Taylor remainder, K √(E|Δx|⁴) / 2": K * rms(lengths**2) / 2,
}
bound = sum(parts.values())
error = rms(best_fit(h, ds) - ds)

# %% [markdown]
# The library's `measure` gives the same two numbers, squared, and the published bound as well.

# %%
from phyip.bound.terms import measure

terms = measure(x, dx, layer, phi)
assert np.allclose([terms.error, terms.repaired], [error**2, bound**2])

# %% tags=["remove-input"]
totals = {
    "Repaired bound, their sum": terms.repaired,
    "Published bound": terms.published,
    "Measured error": error**2,
}
rows = parts | {name: np.sqrt(value) for name, value in totals.items()}
page.table(
    pd.DataFrame(
        {
            "Term": list(rows),
            "Size": list(rows.values()),
            "Share of the signal": [v / ds.std() for v in rows.values()],
        }
    ),
    "Each term as a root mean square, in the units of ω, and divided by the standard deviation of Δs.",
    formats={"Size": ".5f", "Share of the signal": ".1%"},
)

# %% [markdown]
# ### One dial at a time
#
# From here on, errors and bounds are mean squares divided by the variance of $\Delta s$. A probe that always answers
# with the mean scores 1, so **a bound above 1 says nothing**.

# %%
sweeps = experiments.sweeps(runs, seed)

# %% tags=["remove-input"]
page.show(
    figures.sweeps(sweeps),
    f"The error and both bounds, as means of {runs} independent runs. Unless a panel says otherwise, the model's RMS "
    "error is 1% of the step, K = 0, Δt = 0.1 and the decoder is linear.",
    alt="Four log-log plots of probe error and the two bounds. All three rise with model error and with curvature, "
    "and are nearly flat in the time step. As the decoder bends, the error crosses the flat published bound and stays "
    "below the repaired one.",
)
rises = {
    dial: experiments.rise(sweeps[dial], dial) for dial in ("noise", "curvature")
}
by_step = sweeps["dt"].groupby("dt")["error"].mean()
by_bend = sweeps["bend"].groupby("bend")[["error", "published"]].mean()
page.measured(
    f"From one end of its sweep to the other, ε changes the error by {rises['noise']:+.3f}, and K by "
    f"{rises['curvature']:+.3f}. Brackets are 95% intervals. Shortening Δt from {by_step.index[-1]:g} to "
    f"{by_step.index[0]:g} takes the error from {by_step.iloc[-1]:.2g} to {by_step.iloc[0]:.2g}. Bending the decoder "
    f"multiplies the error by {by_bend['error'].iloc[-1] / by_bend['error'].iloc[0]:.0f}, and the published bound by "
    f"{by_bend['published'].iloc[-1] / by_bend['published'].iloc[0]:.2g}."
)

# %% [markdown]
# ### All dials at once
#
# Terms can hide one another, so we also try every combination of a few settings of each dial.

# %%
grid = experiments.grid(runs, seed)
planted = pd.concat([grid, *sweeps.values()], ignore_index=True)
broken = planted["error"] > planted["published"]

# %% tags=["remove-input"]
page.show(
    figures.against_bounds(planted),
    "Every planted model, from the sweeps and from a grid over all four dials. A point above the line breaks the "
    "bound.",
    alt="Two log-log scatter plots of measured error against bound. Some nonlinear decoders lie above the diagonal "
    "for the published bound. No point lies above it for the repaired bound.",
)
affine = planted["affine"]
page.measured(
    f"The error exceeds the published bound in {broken[affine].sum()} of {affine.sum()} cases with an affine decoder, "
    f"and in {broken[~affine].sum()} of {(~affine).sum()} with a nonlinear one. It exceeds the repaired bound in "
    f"{(planted['error'] > planted['repaired']).sum()} of all {len(planted)}. The published bound says nothing in "
    f"{(planted['published'] > 1).mean():.0%} of the cases, and the repaired one in "
    f"{(planted['repaired'] > 1).mean():.0%}. These shares describe our grid, not models at large."
)

# %% [markdown]
# ### Is the dropped term of higher order?
#
# On the most generous reading, $\eta^2$ is part of the paper's $O(\Delta t^4)$. For some decoders that is so. To see
# which, we take models that forecast the pendulum without error, halve $\Delta t$, and read off the power with which
# the probe's error falls. The reading needs a power of at least 4.

# %% tags=["remove-input"]
page.table(
    pd.DataFrame(
        experiments.orders(seed).items(),
        columns=["Decoder and curvature", "Power of Δt"],
    ),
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
networks = experiments.networks(runs, steps, seed)

# %% tags=["remove-input"]
page.show(
    figures.networks(networks),
    f"Probe error from random weights (left end of each line) to the end of training (right end), as medians of {runs} "
    "networks. The dashed line is the lowest of the three layers' published bounds.",
    alt="Two log-log plots, for curvature 0 and 1, of each layer's probe error against the network's forecast error, "
    "with the published bound. The first layer's error is tiny throughout, even before training.",
)
in_networks = experiments.largest_ratio(networks[~networks["affine"]], "published")
medians = networks.groupby(["layer", "curvature", "step"])[
    ["epsilon", "error"]
].median()
untrained = medians.loc["first layer", 1.0, 0]
page.measured(
    f"Behind the nonlinear decoders, a network's largest ratio of error to published bound is {in_networks:.2f}. "
    + (
        "So the dropped term did no harm in these networks."
        if (networks["error"] < networks["published"]).all()
        else "So the bound also breaks in a network that we did not plant."
    )
    + f"\n\nBefore any training, ε is {untrained['epsilon']:.2f} of the mean squared step. With K = 1, a probe on that "
    f"untrained first layer has an error of {untrained['error']:.1g}. On the trained last layer it has "
    f"{medians.loc['last layer', 1.0, steps]['error']:.2g}."
)

# %% [markdown]
# With $K > 0$, $\Delta s$ contains the product $\theta\,\Delta\theta$. The bottleneck's two units have no room to show
# it beside the step, and the last layer, which has no bias, is an odd function of them and can hardly form it. Those
# two lines owe much to our design. The first layer has room to spare.
#
# An upper bound works in one direction. It promises that a good model with a straight decoder can be probed for a flat
# quantity. It does not say that a probe fails when $\varepsilon$ or $K$ is large: 32 random functions of two numbers
# can be combined into almost any smooth function of them. So **a good probe score is no evidence of a good model**
# until it beats the same network with random weights.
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
# $\mu_t = \mathbb E[\nabla\Phi(x) \mid t]$. In step 2, $V$ becomes the spread of the states *at one time*. That is
# small only if the time tells the state. We test both cases on the planted model with $K = 1$ and a linear decoder:
# pendulums that are all let go at once, and pendulums whose phases are random. These probes have many weights, so we
# score them on held-out trajectories. As a control, *time alone* ignores the model and answers with the mean of
# $\Delta s$ at that time.

# %%
phases = clock.phase_sweep(trajectories, seed)
in_phase, random_phases = phases.iloc[0], phases.iloc[-1]

# %% tags=["remove-input"]
page.show(
    figures.phases(phases),
    f"Held-out error as the pendulums go from in phase (0) to random phases (1), with {trajectories} trajectories to "
    "fit and as many to score. The narrow bands are 95% intervals.",
    alt="Probe error against the spread of phases. The fixed probe is flat. The time-dependent probe starts far lower "
    "and rises to meet it. Time alone also starts lower, and rises to 1.",
)
page.measured(
    f"In phase, the time-dependent probe has {in_phase['ratio']:.2g} of the fixed probe's error. With random phases it "
    f"has {random_phases['ratio']:.2f}. In phase, time alone has an error of {in_phase['time_only']:.2g}, against "
    f"{in_phase['probe']:.2g} for the fixed probe."
    + (
        " A clock that never sees the model beats the probe, which bears out the authors' caution."
        if in_phase["time_only"].high < in_phase["probe"].low
        else ""
    )
)

# %% [markdown]
# ## What held

# %% tags=["hide-input"]
everything = pd.concat([planted, networks], ignore_index=True)
straight, bent = everything[everything["affine"]], everything[~everything["affine"]]
run.record(
    "B1",
    {
        "largest error / published bound, affine decoder": experiments.largest_ratio(
            straight, "published"
        ),
        "largest error / published bound, nonlinear decoder": experiments.largest_ratio(
            bent, "published"
        ),
        "largest error / published bound, nonlinear decoder, networks only": in_networks,
        "largest error / repaired bound, any decoder": experiments.largest_ratio(
            everything, "repaired"
        ),
    },
    note=f"Each figure is the largest ratio in one run, averaged over {runs} runs. The bound is Eq. 19 with the "
    "constants of App. B, whose Step 2 sets the decoder's higher-order terms aside. The nonlinear ratio comes from "
    "decoders bent on purpose, and has no limit as ε goes to 0, so its size depends on our grid.",
)
run.record(
    "B2",
    {
        "rise of error with ε": rises["noise"],
        "rise of error with K": rises["curvature"],
        "time-dependent / fixed probe error, trajectories in phase": in_phase[
            "ratio"
        ],
        "time-dependent / fixed probe error, random phases": random_phases["ratio"],
        "time alone / fixed probe error, trajectories in phase": in_phase[
            "time_only_ratio"
        ],
    },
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
# from phyip.bound.terms import Layer
#
# backwards = Layer(h=dx, prediction=-dx, jacobian=-np.eye(2))
# t = measure(x, dx, backwards, quantity(0))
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
# energy = x[:, 1] ** 2 / 2 - np.cos(x[:, 0])
# print(phyip.score(best_fit(dx, energy), energy)["r2"].value)
# ```
# ````
#
# To run this chapter again with another seed:
#
# ```bash
# phyip run 03 -p seed 1
# ```
