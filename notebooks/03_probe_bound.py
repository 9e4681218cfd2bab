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
# A *probe* is a linear map that reads a physical quantity from one layer of a network. **If the network forecasts well, must
# such a probe succeed?** [Internò et al. (2026)](https://arxiv.org/abs/2602.12218), “paper 1” here, give a bound which says that
# it must: the probe's error is small if the model's error is small and the quantity has little *curvature*, so that it is
# nearly linear in the system's state. We derive that bound, and try to break it.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %%
from copy import deepcopy
from itertools import product

import numpy as np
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
# A particle takes steps between $-1$ and $1$. One model holds the coming step in a layer, as that layer's output or
# *activation* $h$. Another holds the step's cube root, and cubes it on the way out. Everything between the layer and the
# forecast is the *decoder* $g$. Both models forecast without error. We ask a probe to read the step from each.


# %%
def best_fit(h, target):
    """The prediction of the best linear probe on h, by least squares."""
    return phyip.fit_probe(h, target, alpha=0).predict(h)


step = np.linspace(-1, 1, 2001)
predictions = {
    "Straight decoder, g(h) = h": best_fit(step[:, None], step),
    "Bent decoder, g(h) = h³": best_fit(np.cbrt(step)[:, None], step),
}

# %% tags=["hide-input"]
_, missed = (
    np.mean((each - step) ** 2) / step.var() for each in predictions.values()
)
page.show(
    figures.twins(step, predictions),
    f"The same perfect forecasts. On the right, the best probe misses {missed:.0%} of the step's variance.",
    alt="Two plots of the probe's prediction against the true step. With the straight decoder it lies on the diagonal. "
    "With the bent one it is an S-shaped curve around the diagonal.",
)

# %% [markdown]
# A bound on the probe's error has to allow for the model on the right.
#
# ## What the paper claims
#
# A system moves from the state $x$ to $x + \Delta x$ in a time $\Delta t$, and the model forecasts that step as $g(h)$. A
# quantity $s = \Phi(x)$ changes by $\Delta s$, and the probe $Wh + b$ tries to read that change. $\mathbb E$ averages over the data.
#
# | Symbol | Meaning | Definition |
# |---|---|---|
# | $\varepsilon$ | The model's error | $\mathbb E\lVert g(h) - \Delta x\rVert^2$ |
# | $K$ | The curvature of $\Phi$ | $\lVert\nabla\Phi(x) - \nabla\Phi(x')\rVert \le K\lVert x - x'\rVert$ |
# | $\mu$ | Its mean gradient | $\mathbb E\,\nabla\Phi(x)$ |
# | $V$ | The variance of the states | $\mathbb E\lVert x - \mathbb E x\rVert^2$ |
# | $D$ | The longest step | $\max\lVert\Delta x\rVert$ |
# | $J$ | The decoder's slope at 0 | $\nabla g(0)$ |
#
# > **Paper 1 reports** that for a decoder with $g(0) = 0$, some linear probe meets this bound (its Eq. 4).
#
# $$
# \mathbb E\,|Wh - \Delta s|^2 \le C_1\,\varepsilon + C_2\,K^2 V + O(\Delta t^4). \tag{1}
# $$
#
# With free constants, equation (1) cannot be tested. So we take those that the paper derives in its Appendix B, and call
# the result the **published bound**:
#
# $$
# 3\Big(\max\lVert\nabla\Phi\rVert^2\,\varepsilon + \max\lVert Jh\rVert^2\,K^2 V
#   + \tfrac14 K^2\,\mathbb E\lVert\Delta x\rVert^4\Big). \tag{2}
# $$
#
# ## The derivation
#
# We build one probe by hand and bound its error, since the best probe can only do better. Write
# $\operatorname{rms}(z) = \sqrt{\mathbb E\lVert z\rVert^2}$ for the root mean square. It obeys the triangle inequality, as any
# length does. The inequality that defines $K$ must hold on a convex region around all the states.

# %% tags=["hide-input"]
page.show(
    figures.diagram(),
    "The three gaps between a linear probe and what it should read, in orange: one for each of the first three steps below.",
    alt="Three sketches: a parabola with its tangent and the gap between them; a circular path with gradient "
    "arrows that fan out around their mean; and a cubic decoder curve with two straight lines and a true step.",
)

# %% [markdown]
# **Step 1. Follow the tangent of $\Phi$.** By Taylor's theorem, it leaves a remainder $R$:
#
# $$
# \Delta s = \nabla\Phi(x)\cdot\Delta x + R, \qquad |R| \le \tfrac12 K\lVert\Delta x\rVert^2. \tag{3}
# $$
#
# **Step 2. Use one gradient everywhere.** A probe has fixed weights, so it must make do with $\mu$. A variance is half the
# mean squared distance between two independent draws $x$ and $x'$, so
#
# $$
# \begin{aligned}
# \mathbb E\lVert\mu - \nabla\Phi(x)\rVert^2 &= \tfrac12\mathbb E\lVert\nabla\Phi(x) - \nabla\Phi(x')\rVert^2\\
# &\le \tfrac12 K^2\,\mathbb E\lVert x - x'\rVert^2 = K^2 V.
# \end{aligned} \tag{4}
# $$
#
# By equation (4), using $\mu$ for the true gradient costs at most $K D\sqrt V$.
#
# **Step 3. Straighten the decoder.** The probe cannot apply $g$, but it can apply $A$, the linear map with an offset that
# fits $g$ best. Their distance $\eta = \operatorname{rms}(g(h) - A(h))$ measures the decoder's *bend*. Then
#
# $$
# \operatorname{rms}(A(h) - \Delta x) \le \eta + \sqrt\varepsilon. \tag{5}
# $$
#
# **Step 4. Build the probe.** Take $Wh + b = \mu\cdot A(h)$, and subtract equation (3):
#
# $$
# Wh + b - \Delta s = \underbrace{\mu\cdot(A(h) - \Delta x)}_{\text{step 3}}
#   + \underbrace{(\mu - \nabla\Phi(x))\cdot\Delta x}_{\text{step 2}} - \underbrace{R}_{\text{step 1}}. \tag{6}
# $$
#
# **Step 5. Add the three lengths** in equation (6). We call the square of their sum the **repaired bound**:
#
# $$
# \operatorname{rms}(Wh + b - \Delta s) \le \lVert\mu\rVert\,(\sqrt\varepsilon + \eta) + K D\sqrt V
#   + \tfrac12 K\sqrt{\mathbb E\lVert\Delta x\rVert^4}. \tag{7}
# $$
#
# A straight decoder has $\eta = 0$. Squaring equation (7) then gives the three terms of equation (1), and the paper is right.
#
# ## The term that the paper drops
#
# The paper takes $A(h) = Jh$, and says that this matches the step up to the model's error and "higher-order terms". That
# sets $\eta$ to 0 in equation (5). But training constrains $g(h)$, and leaves $Jh$ free.
#
# The cubic model is a counterexample. It has $g(0) = 0$ and $\varepsilon = 0$, and with $\Phi(x) = x$ it has $K = 0$. So
# equation (2) gives 0, and the best probe's error is not 0. Equation (7) gives $\eta^2$, which is that error exactly.
#
# Could $\eta^2$ be hiding in the $O(\Delta t^4)$ of equation (1)? Then it would have to shrink at least as fast as
# $\Delta t^4$. We try three perfect models of a pendulum, whose state is its angle $\theta$ and its angular velocity $\omega$.
# One has a fixed, smooth decoder. One scales its output by $\Delta t$, as is common in training. The third is the cubic.


# %%
def probe_error(h, ds):
    """The mean squared error of the best linear probe of Δs."""
    return np.mean((best_fit(h, ds) - ds) ** 2)


def probe_perfect(dt):
    """The error in reading Δω, so that K = 0, from models with ε = 0."""
    dx = bound.swings(1920, dt=dt, seed=seed)[1][:, 0]
    activations = {
        "fixed": np.arcsinh(20 * dx) / 20,  # g(h) = sinh(20 h) / 20
        "scaled": np.arcsinh(dx / dt),  # g(h) = Δt sinh(h)
        "cubic": np.cbrt(dx),  # g(h) = h³
    }
    return {name: probe_error(h, dx[:, 1]) for name, h in activations.items()}


long, short = probe_perfect(0.004), probe_perfect(0.002)
powers = {name: np.log2(long[name] / short[name]) for name in long}

# %% tags=["hide-input"]
page.measured(
    f"With the fixed decoder, the error shrinks as Δt to the power {powers['fixed']:.1f}. There the paper's "
    "wording is right, since a small step never meets the bend. With the scaled decoder the power is "
    f"{powers['scaled']:.1f}, and with the cubic {powers['cubic']:.1f}. A power below 4 is too slow to hide."
)

# %% [markdown]
# ## Every term on a pendulum
#
# To set each term alone, we build models of the pendulum by hand. Each forecasts the true step plus noise, which sets
# $\varepsilon$. Its decoder is proportional to $\sinh(\beta h)$, so $\beta$ sets the bend. We probe for
# $\Phi = \omega + \tfrac12 K\theta^2$, whose curvature is exactly $K$. Here is equation (7) in code.


# %%
def rms(z):
    return np.sqrt((z**2).sum(-1).mean())


def repaired_bound(x, dx, layer, phi):
    h, g, K = layer.h, layer.prediction, phi.curvature
    mu = np.linalg.norm(phi.gradient(x).mean((0, 1)))
    eta = rms(g - best_fit(h, g))
    lengths = np.linalg.norm(dx, axis=-1, keepdims=True)
    turning = K * lengths.max() * rms(x - x.mean((0, 1)))
    return (mu * (rms(g - dx) + eta) + turning + K * rms(lengths**2) / 2) ** 2


def error_and_bounds(x, dx, layer, curvature):
    """The probe's error and both bounds, as shares of the variance of Δs."""
    phi = bound.quantity(curvature)
    terms = bound.measure(x, dx, layer, phi)  # fits the probe, and has equation (2)
    return {
        "error": terms.error / terms.variance,
        "published": terms.published / terms.variance,
        "repaired": repaired_bound(x, dx, layer, phi) / terms.variance,
    }


# %% tags=["hide-input", "opening"]
page.live(
    figures.live_bound(seed),
    "A probe on an imperfect model of a pendulum. Its error, as a share of the quantity's variance, should stay under "
    "both bounds. Curvature is how far the quantity is from linear, and bend is how far the model's layers after the probe "
    "are from linear. Drag the bend to 0, and the published bound holds.",
    alt="Three bars on a logarithmic axis: the probe's real error, the published bound and the repaired bound, for "
    "a model with a strong bend.",
)

# %% [markdown]
# We give every error as a share of the variance of $\Delta s$. Always answering with the mean scores 100%, so a bound above
# that says nothing. Each probe is scored on the data that it was fitted to, where no linear probe can do better. So a
# broken bound cannot be blamed on a poor fit.
#
# The experiment varies one factor at a time, and then all at once. Each `draw` repeats it with new swings and new noise.

# %%
HELD = {"dt": [0.1], "noise": [0.01], "bend": [0.0], "curvature": [0.0]}


def probe_planted(sweep, draw):
    """A row for each combination of the sweep's values."""
    for dt, noise, bend, curvature in product(*(HELD | sweep).values()):
        x, dx = bound.swings(48, dt=dt, seed=(seed, draw, 1))
        layer = bound.plant(dx, noise=noise, bend=bend, seed=(seed, draw, 2))
        labels = {"dt": dt, "noise": noise, "bend": bend, "curvature": curvature}
        yield (
            labels | {"affine": bend == 0} | error_and_bounds(x, dx, layer, curvature)
        )


# %%
SWEEPS = {
    "noise": {"noise": np.geomspace(0.01, 1, 7)},
    "curvature": {"curvature": np.geomspace(0.003, 3, 7)},
    "dt": {"dt": np.geomspace(0.001, 1, 7), "curvature": [0.1]},
    "bend": {"bend": np.geomspace(0.1, 100, 7)},
}
CROSSED = {
    "dt": [0.03, 0.3],
    "noise": [0.01, 0.05, 0.3],
    "bend": [0.0, 1.0, 3.0, 10.0],
    "curvature": [0.0, 0.01, 0.1, 1.0],
}
by_hand = run.grid(probe_planted, sweep=SWEEPS | {"all": CROSSED}, draw=range(runs))
sweeps = by_hand.where(sweep=list(SWEEPS))

# %% tags=["hide-input"]
page.show(
    figures.sweeps(sweeps),
    f"One factor at a time, as means of {runs} draws. Unless a panel says otherwise, the model misses by "
    f"{HELD['noise'][0]:.0%} of the step, with no curvature and no bend.",
    alt="Four log-log plots of probe error and the two bounds. All three rise with model error and with curvature, "
    "and are nearly flat in the time step. As the decoder bends, the error crosses the flat published bound and stays "
    "below the repaired one.",
)

# %% [markdown]
# ## Does it matter in a trained network?
#
# We bent those decoders on purpose, and training might never do that. So we also train small networks to forecast the
# pendulum, with three layers of 32, 2 and 32 units. Only the last layer has a straight decoder, and all three have
# $g(0) = 0$. We probe each layer at several stages of training.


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


# %%
def probe_network(draw, dt=0.1):
    """A row for each stage of training, layer and curvature."""
    x, dx = bound.swings(48, dt=dt, seed=(seed, draw, 1))
    for step, model in checkpoints(draw, dt).items():
        for (name, layer), K in product(model.layers(x, dt).items(), (0.0, 1.0)):
            row = {"step": step, "layer": name, "curvature": K}
            row["affine"] = name == "last layer"
            row["epsilon"] = (rms(layer.prediction - dx) / rms(dx)) ** 2
            yield row | error_and_bounds(x, dx, layer, K)


networks = run.grid(probe_network, draw=range(runs))

# %% tags=["hide-input"]
page.show(
    figures.against_bounds(by_hand, networks),
    "Every probe so far, against each bound. A point above the line breaks the bound. “Straight” and “bent” describe the decoder.",
    alt="Two log-log scatter plots of the probe's error against a bound. Some models with bent decoders lie above the "
    "diagonal for the published bound. No point lies above it for the repaired bound.",
)
broken = [row for row in by_hand if row["error"] > row["published"]]
in_networks = sum(row["error"] > row["published"] for row in networks)
untrained = networks.where(layer="first layer", curvature=1.0, step=0).table
page.measured(
    f"The published bound breaks in {len(broken)} of the {len(by_hand)} models that we built by hand. Of those, "
    f"{sum(row['affine'] for row in broken) or 'none'} had a straight decoder. In the networks it breaks for "
    f"{in_networks or 'none'} of {len(networks)} probes.\n\n"
    f"Before any training, a network's squared error is {untrained['epsilon'].median():.0%} of what a forecast of no "
    "motion would have. Yet "
    f"a probe on its first layer explains {1 - untrained['error'].median():.2%} of the variance of a curved quantity."
)

# %% [markdown]
# That last result matters more than the missing term. An upper bound works in one direction: it never says that a probe
# *fails* on a bad model. Thirty-two random functions of two numbers can be combined into almost any smooth function of
# them. So **a good probe score is no evidence of a good model**, until it beats the same network with random weights.
#
# ## A probe that changes with time
#
# > **Paper 1 reports** that a probe with its own weights for each time step avoids the curvature term. Its authors keep to
# > fixed weights, since a more flexible probe could be doing the physics itself.
#
# For such a probe, $V$ in equation (4) becomes the variance of the states *at one time*. That is small only if the time
# tells the state. So we compare pendulums that swing together, or *in step*, with others let go at random times. These
# probes have many weights, so we score them on new swings. As a check, *time alone* ignores the model, and answers with the
# mean of $\Delta s$ at that time.


# %%
def probe_each_time(spread, curvature=1.0, noise=0.01):
    """Errors on new swings, which start within a share `spread` of one period."""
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


phases = run.grid(probe_each_time, spread=[0, 1])

# %% tags=["hide-input"]
in_step, at_random = (
    {row["method"]: row["error"].value for row in phases.where(spread=spread)}
    for spread in (0, 1)
)
page.measured(
    f"For pendulums in step, weights that change with time cut the error from {in_step['probe']:.0%} to "
    f"{in_step['time_dependent_probe']:.2%}. But time alone, which never sees the model, gets it to "
    f"{in_step['time_only']:.1%}. With random starts the fixed probe has an error of {at_random['probe']:.0%}, and the "
    f"changing one {at_random['time_dependent_probe']:.0%}."
)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
past = sum(row["error"] > row["repaired"] for row in by_hand + networks)
page.answer(
    "**Not always.** We built a model that forecasts perfectly but is far from linear after the probed layer, and the best probe misses "
    f"{missed:.0%} of the variance where the bound promises 0%. One more term repairs the bound in "
    f"{'every case' if not past else f'all but {past} of the cases'} that we tried, "
    f"{'and some' if in_networks else 'though none'} of our small trained networks needed it."
)
run.record(
    claims.B1,
    by_hand,
    networks,
    note=f"Each figure is the largest ratio in one draw, averaged over {runs} draws. We bent the decoders on purpose, "
    "so the size of the excess reflects our choice of models. It grows without limit as ε goes to 0.",
)
run.record(
    claims.B2,
    sweeps,
    phases,
    note="Errors are shares of the variance of Δs. A rise is measured from one end of a sweep to the other, on a layer "
    "that holds only the step. A wider layer need not show it.",
)

# %% [markdown]
# A pendulum cannot tell us how bent a large network is. Measuring its $\eta$ would, and takes one more linear fit. Even repaired, the
# bound promises less than the paper's experiments need:
#
# - **It covers changes.** The paper's probes read the value $s$, and exercise 2 shows how different that is.
# - **It covers familiar data.** Every term is an average over the data that the probe was fitted on.
# - **The forecast must depend on $h$ alone.** No connection may skip the probed layer. And a model that picks its forecast
#   from a list, as a language model does, is not trained to make $\varepsilon$ small.
# - **The curvature must be small.** Gravity's grows without limit near the star, so one close pass can leave the bound saying nothing.
#
# ## Exercises
#
# **1.** Let the step $u$ be uniform on $[-1, 1]$, and $g(h) = h^p$ for an odd $p$. What share of the step's variance does
# the best probe miss?
#
# <details><summary>Solution</summary>
#
# Both $u$ and $h$ have mean 0, and $\mathbb E|u|^a = 1/(a + 1)$. So the share is
#
# $$1 - \frac{(\mathbb E\,uh)^2}{\mathbb E u^2\;\mathbb E h^2} = \Big(\frac{p - 1}{2p + 1}\Big)^2.$$
#
# That is $4/49$ for $p = 3$. It tends to $1/4$, where the probe sees only the step's sign.
#
# ```python
# for p in (1, 3, 9, 99):
#     root = (np.sign(step) * np.abs(step) ** (1 / p))[:, None]
#     print(p, probe_error(root, step) / step.var(), ((p - 1) / (2 * p + 1)) ** 2)
# ```
#
# </details>
#
# **2.** The pendulum's energy is $\tfrac12\omega^2 - \cos\theta$. Take a perfect model with $h = \Delta x$. How well
# can a probe read the energy's change, and how well its value?
#
# <details><summary>Solution</summary>
#
# Energy is conserved, so the probe $W = 0$ reads its change exactly. Its value cannot be read: the states $x$ and $-x$
# have the same energy and opposite steps. Expect an error near 100%.
#
# ```python
# x, dx = bound.swings(48, seed=seed)
# energy = x[..., 1] ** 2 / 2 - np.cos(x[..., 0])
# print(f"{probe_error(dx, energy) / energy.var():.0%}")
# ```
#
# </details>
#
# **3.** Is the extra term needed, or would our other constants do? Set `eta` to 0 in `repaired_bound`, and run the cells
# from there on. Try another value of the parameter `seed` too.
#
# <details><summary>Solution</summary>
#
# It is needed. The repaired bound no longer rises with the bend, and points cross the line in both scatter plots.
#
# </details>
