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
# freeze it and see whether a linear map can read the force from its activations. That map is a *probe*. This chapter
# builds one, and shows why its score means nothing until a control stands beside it.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
import torch

import phyip
from phyip.orbits import backbones, quality, task
from phyip.orbits.figures import first_probe as figures
from phyip.orbits.notice import choose_models
from phyip.orbits.populations import BROAD
from phyip.orbits.results import Study
from phyip.orbits.spring_widget import rival_law
from phyip.runs import chapter, page
from phyip.style import LABELS

run = chapter.start(
    "01_first_probe", profile=profile, seed=seed, device=device, retrain=retrain
)
run = choose_models(run, checkpoint)
count = run.settings.pick(smoke=40, laptop=450)

# %% [markdown]
# ## A good score for the wrong law
#
# Start with no network at all. We simulate planets around stars of different masses, and fit a linear map from a
# planet's position to the force on it one step later. Then we score it on new orbits with Pearson's correlation
# $\rho$, taken along each orbit and averaged.

# %%
train = task.draw(BROAD, count, "train", seed)
test = task.draw(BROAD, count, "test", seed)

position = task.seen(train)[:, 2:]  # (orbits, times, 2)
from_position = phyip.fit_probe(position, task.force(train))
guess = from_position.predict(task.seen(test)[:, 2:])

# %% tags=["remove-input"]
raw = task.rate(guess, test)
page.measured(
    f"Raw position scores **ρ = {raw['pearson_within']:.2f}** against gravity, averaged over orbits. Yet its force "
    f"goes as the distance to the power **{task.exponents(guess, test)[0].value:+.2f}**, where Newton's power is −2."
)
page.show(
    figures.laws(test, {"raw_input": guess}),
    "A linear map of position points the right way (left, one orbit) and has the wrong size (right, all test orbits).",
    alt="Left: arrows around one orbit, all pointing at the star. Right: true force falls with distance, while the "
    "force read from raw position rises with it.",
)

# %% [markdown]
# A linear map of position can only give a force that grows with the distance. That is a spring. It scores well because
# a spring and gravity both point at the centre, and along a nearly circular orbit the direction is almost all that
# changes. Move the sliders to see how little $\rho$ cares about the law.

# %% tags=["remove-input"]
rival_law()

# %% [markdown]
# {cite:t}`interno2026observer` report $\rho$ beside a percentage error, and do not say how they pool it. They ran this
# control too, and report 0.45. Pooling all orbits into one correlation does penalise the spring, since it compares weak forces with strong ones.
# The table at the end of this chapter gives both.
#
# So we need two things: scores that notice the size of the force, and a *control*, which is a way of getting a score
# without having learned anything.
#
# ## The models
#
# The world models that come with the library are causal transformers with six blocks of width 64. Each reads up to 24
# positions, 0.04 years apart, and predicts the next. None ever sees a force or a mass. There are two kinds:
#
# - **Tokens.** Each axis is cut into 128 bins, and the model classifies the next bin. This is the kind that
#   {cite:t}`vafa2025foundation` built and the paper probes.
# - **Continuous.** The model reads real numbers and predicts the displacement, $\hat x_{t+1} = x_t + g(h_t)$. This is
#   the kind that the paper's theory assumes.
#
# Three seeds of each are shipped, and {doc}`a checkpoint of your own <../book/guide/orbits>` can take the place of the
# tokenised ones. A probe of a poor model would tell us little, so we check the models first, against guessing that the
# planet stays put (persistence) and that it keeps its velocity.

# %% tags=["remove-input"]
checks = Study(run.settings).each_backbone(quality.forecast_quality)
page.table(
    pd.DataFrame(
        {
            "Encoding": encoding,
            "Backbone": backbone,
            "One-step MSE (10⁻⁶ AU²)": phyip.Estimate(
                *(1e6 * end for end in vars(found["mse"]).values())
            ),
            "Persistence / model": found["persistence"],
            "Constant velocity / model": found["constant velocity"],
        }
        for encoding, seeds in checks.items()
        for backbone, found in enumerate(seeds)
    ),
    "Forecasts from the second position on, on new orbits. The last two columns are ratios of MSE, so larger is "
    "better. Brackets hold 95% intervals. A token model's forecast is the mean of its predicted distribution.",
    formats=".1f",
)
truth = BROAD.sample(3, seed=(8, seed), length=72).position
start = torch.tensor(truth[:, :12], dtype=torch.float32, device=run.settings.device)
forecasts = {
    e: backbones.pretrained(e, 0, run.settings).rollout(start, 60).numpy(force=True)
    for e in checks
}
page.show(
    figures.rollouts(
        truth,
        forecasts,
        12,
        {e: [found["log"] for found in seeds] for e, seeds in checks.items()},
    ),
    "Pretraining curves, and rollouts of each encoding's first backbone on three random orbits. The model gets 12 true "
    "positions, and then reads its own forecasts for 60 steps.",
    alt="For each encoding, a falling training curve and three orbits, with the model's forecasts drawn as dots "
    "beside the true path.",
)

# %% [markdown]
# ## The ten lines
#
# Take the activation $h_t$ that a block puts out at time $t$, and the quantity $s_{t+1}$ that we hope it holds. The
# probe is ridge regression:
#
# $$W, b = \arg\min_{W,\,b} \sum_t \lVert s_{t+1} - W h_t - b \rVert^2 + \alpha \lVert W \rVert^2 .$$
#
# With the means taken out of $h$ and $s$, and one sample in each row of $H$ and $S$, the solution is
# $W^\top = (H^\top H + \alpha I)^{-1} H^\top S$. We skip each orbit's first two steps, because it takes three positions
# to see a curve.

# %%
model = backbones.pretrained("tokens", 0, run.settings)
middle, kept = len(model.blocks) // 2, []
hook = model.blocks[middle].register_forward_hook(lambda _, __, out: kept.append(out))
with torch.no_grad():
    model(task.seen(train).to(run.settings.device))
hook.remove()
H = kept[0][:, 2:].flatten(0, 1).double().cpu().numpy()
S = task.force(train).reshape(-1, 2)
H, S = H - H.mean(0), S - S.mean(0)
W = np.linalg.solve(H.T @ H + 1.0 * np.eye(H.shape[1]), H.T @ S).T

# %% [markdown]
# That is the whole method. The library does the same in two calls. It also removes the hook if the model raises an
# error, and switches off dropout while it looks.


# %%
def features(model, orbits):
    layer = f"blocks.{middle}"
    return phyip.capture(model, task.seen(orbits), layer)[layer][:, 2:]


probe = phyip.fit_probe(features(model, train), task.force(train), alpha=1.0)
print(f"Largest difference from the ten lines: {abs(probe.weight - W).max():.0e}")

# %% [markdown]
# ## The first control
#
# Any wide nonlinear network gives a linear probe a lot to work with, trained or not. So we repeat the measurement on
# the same architecture with its initial, random weights. Only what the trained model adds can have been learned.

# %%
untrained = backbones.untrained(model.architecture, seed).to(run.settings.device)
control = phyip.fit_probe(features(untrained, train), task.force(train))

readings = {
    "raw_input": guess,
    "random_weights": control.predict(features(untrained, test)),
    "probe": probe.predict(features(model, test)),
}
scores = {
    method: phyip.score(reading, task.force(test), vector=True)
    for method, reading in readings.items()
}

# %% tags=["remove-input"]
page.table(
    pd.DataFrame(
        {
            "Method": LABELS[method],
            "ρ within an orbit": found["pearson_within"],
            "Pooled ρ": found["pearson"],
            "R²": found["r2"],
            "MAPE (%)": found["mape"],
            "Power of r": task.exponents(readings[method], test)[0],
        }
        for method, found in scores.items()
    ),
    "Reading the force on new orbits from the pretraining range. A perfect reading has ρ and R² of 1, a mean "
    "absolute percentage error (MAPE) of 0, and a power of −2. Always answering 0 has a MAPE of 100.",
    formats={
        "ρ within an orbit": ".2f",
        "R²": ".2f",
        "Pooled ρ": ".2f",
        "MAPE (%)": ".0f",
        "Power of r": "+.2f",
    },
)
winners = {
    name: LABELS[max(scores, key=lambda m: scores[m][name].value)].lower()
    for name in ("pearson_within", "r2")
}
page.measured(
    f"By ρ within an orbit the best method is **{winners['pearson_within']}**. By R², which also counts the size of the force, it is "
    f"**{winners['r2']}**. Pretraining changes the probe's R² by "
    f"{scores['probe'].minus(scores['random_weights'], 'r2'):+.2f} against random weights, and the probe's force is "
    f"off by {scores['probe']['mape'].value:.0f}% on average."
)

# %% [markdown]
# ## What to take away
#
# - A high $\rho$ along an orbit does not show that a law was learned. A spring gets one.
# - A probe's score is evidence only as far as it exceeds the controls' {cite:p}`hewitt2019control`.
# - We used one block, one backbone and one random draw here. [`phyip.audit`](04_audit_your_model.ipynb) chooses the
#   block on held-out data, runs every control and gives a verdict. The {doc}`notation page <../book/notation>` defines
#   each score.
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
# So this control reads a force under any law, with no knowledge of it.
#
# ```python
# from phyip.orbits.readers import positions
#
# old, new = (positions(o, steps=3)["positions"] for o in (train, test))
# lagged = phyip.fit_probe(old, task.force(train)).predict(new)
# print(task.rate(lagged, test), task.exponents(lagged, test)[0], sep="\n")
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
# weights = task.relative_weights(task.force(train))
# fair = phyip.fit_probe(features(model, train), task.force(train), weights=weights)
# print(task.rate(fair.predict(features(model, test)), test))
# ```
# ````
#
# To run this chapter on other orbits: `phyip run 01 -p seed 1`.
