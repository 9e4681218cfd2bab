# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Audit your own model
#
# You have a network that forecasts something physical, and you want to know whether it holds a quantity that it was
# never shown. `phyip.audit` answers in one call. This chapter goes from plain PyTorch to a verdict, first for a
# recurrent network and then for a convolutional one, and then calibrates the audit itself.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %%
import tempfile
from pathlib import Path

import pandas as pd
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import phyip
from phyip import calibration
from phyip.calibration import claims
from phyip.runs import Schedule, chapter, page, train

run = chapter.start(
    "04_audit_your_model", profile=profile, seed=seed, device=device, retrain=retrain
)
steps = run.settings.pick(smoke=20, laptop=1000)
count = run.settings.pick(smoke=30, laptop=300)
_ = torch.manual_seed(seed)

# %% [markdown]
# ## A charge in an unknown field
#
# A charged particle circles in a uniform magnetic field $B$. In units where charge and mass are 1, its velocity turns
# at the rate $B$, so as a complex number $v(t) = v_0\,e^{-iBt}$. Each trajectory has its own field. The model sees only
# noisy velocities, and learns to predict the next one.


# %%
def trajectories(count, fields=(0.2, 1.2)):
    """Noisy velocities at 16 times, and the field at each."""
    B = torch.empty(count, 1).uniform_(*fields)
    v0 = torch.polar(0.5 + torch.rand(count, 1), 2 * torch.pi * torch.rand(count, 1))
    v = torch.view_as_real(v0 * torch.exp(-1j * B * torch.arange(16)))
    return v + 0.05 * torch.randn_like(v), B.expand(-1, 16)


class Forecaster(nn.Module):
    """Predicts each next velocity from those so far."""

    def __init__(self):
        super().__init__()
        self.memory = nn.GRU(2, 32, batch_first=True)
        self.mix = nn.Sequential(nn.Linear(32, 32), nn.GELU())
        self.head = nn.Linear(32, 2)

    def forward(self, v):
        return self.head(self.mix(self.memory(v)[0]))


# %% [markdown]
# Train it however you like. We use the book's own loop, which only needs the loss of each step.


# %%
def forecast_loss(step):
    """The mean squared error of the next velocity, on a fresh batch."""
    v = trajectories(64)[0].to(run.settings.device)
    return (model(v[:, :-1]) - v[:, 1:]).square().mean()


model = Forecaster().to(run.settings.device)
losses = train(model, forecast_loss, Schedule(steps, 1e-2), seed=seed)

# %% [markdown]
# To predict well, the model should work out the field. Did it? First see what there is to probe.

# %%
layers = phyip.list_layers(model, trajectories(8)[0])

# %% tags=["remove-input"]
page.table(layers, "Every module, with the shape of its output for 8 trajectories.")

# %% [markdown]
# The audit takes batches of `(inputs, target)`. The target has the layer's shape without its last axis: here, one value
# of $B$ for each trajectory and time. We test on new trajectories, and on fields stronger than any in training.


# %%
def loader(count, **options):
    """Batches of (velocities, field)."""
    data = TensorDataset(*trajectories(count, **options))
    return DataLoader(data, batch_size=100, shuffle=True)


fit = loader(count)
tests = {"same fields": loader(count), "stronger": loader(count, fields=(1.2, 1.8))}
report = phyip.audit(model, fit, tests, layers=["memory", "mix"], seed=seed)
report

# %% [markdown]
# Behind that call, the audit fitted a probe to each layer, and let a fifth of the training trajectories choose the layer
# and the ridge strength. It did the same for every control:
#
# | Control | What it is | What it rules out |
# |---|---|---|
# | `constant` | The training mean | A target that hardly varies |
# | `raw_input` | The same readout on the inputs, with their recent history or their neighbouring cells | A target that is linear in the input |
# | `random_weights` | Twelve copies of the model: six initialised afresh, and six with each weight tensor shuffled. The table shows the mean of the stronger kind | Features that any such network has |
# | `shuffled` | The probe, fitted to another trajectory's target | A target that only tells the time or the place |
# | `persistence` | The previous value, if you give it | A target that changes slowly |

# %% tags=["remove-input"]
page.show(
    report.plot(),
    "What report.plot() draws. The filled dot on the left is the chosen layer. Ticks mark single random draws, and a "
    "triangle marks a score that is off the scale.",
    alt="For each test split, the R² of the probe at each layer, and beside it the R² of the probe and each control.",
)

# %% [markdown]
# R² compares the error with the spread of the test split itself. The stronger fields are a narrow band, so a probe that
# falls somewhat short of all of them gets a negative R², even with a modest MAPE.
#
# A report saves as one JSON file, with its scores, its settings and the fitted probe.

# %%
with tempfile.TemporaryDirectory() as folder:
    report.save(Path(folder, "field.json"))
    print(phyip.Report.load(Path(folder, "field.json")).verdict)

# %% [markdown]
# ## A convolutional model
#
# Now a field on a grid. A small network learns one step of the Allen–Cahn equation,
# $\partial_t u = 0.2\,\nabla^2 u + u - u^3$, which describes two phases of a material separating.


# %%
def laplacian(u):
    """The five-point stencil on a periodic grid."""
    return sum(u.roll(shift, axis) for shift in (1, -1) for axis in (2, 3)) - 4 * u


def fields(count):
    """Random fields with one channel."""
    return 3 * torch.rand(count, 1, 12, 12) - 1.5


def grid_loss(step):
    """The mean squared error of ∂u/∂t, on a fresh batch."""
    u = fields(8).to(run.settings.device)
    return (network(u) - (0.2 * laplacian(u) + u - u**3)).square().mean()


network = nn.Sequential(
    nn.Sequential(nn.Conv2d(1, 16, 3, padding=1, padding_mode="circular"), nn.GELU()),
    nn.Sequential(nn.Conv2d(16, 16, 1), nn.GELU()),
    nn.Conv2d(16, 1, 1),
).to(run.settings.device)
losses = train(network, grid_loss, Schedule(steps, 1e-2), seed=seed)

# %% [markdown]
# Channels lie on axis 1, so we pass `feature_axis=1`, and the target has a value in each cell. We ask about three
# quantities: the two terms of the equation, and one that the model had no reason to compute.

# %%
quantities = {
    "reaction, u − u³": lambda u: u - u**3,
    "diffusion, ∇²u": laplacian,
    "u at a distant cell": lambda u: u.roll(5, 2),
}
u, new = fields(count // 3), fields(count // 3)
reports = {
    name: phyip.audit(network, [(u, f(u))], [(new, f(new))], feature_axis=1)
    for name, f in quantities.items()
}

# %% tags=["remove-input"]
shown = {
    "Probe R²": "probe",
    "Raw input": "raw_input",
    "Random weights": "random_weights",
}
page.table(
    pd.DataFrame(
        {"Quantity": name, "Verdict": found.verdict["test"]}
        | {title: found.estimate(method=method) for title, method in shown.items()}
        for name, found in reports.items()
    ),
    "Three audits of one network. The Laplacian is linear in neighbouring cells, so the raw input gives it exactly.",
    formats="z.2f",
)

# %% [markdown]
# ## What a verdict means
#
# | Verdict | The rule | What you may say | What to try next |
# |---|---|---|---|
# | `learned` | R² is above 0.1, leads every control by more than the margin of 0.05, and beats what one more random draw could reach | Training made this quantity linearly readable | Test out of distribution. [Remove the direction](07_what_the_collapse_means.ipynb) to see whether the model uses it |
# | `trivial` | R² is above 0.1, and some control comes within the margin | The probe is no evidence of learning. The model may still have learned it | A harder target, such as `predict="increment"` |
# | `absent` | R² is below 0.1 | This probe finds nothing here | Other layers, or `readouts=["mlp"]` |
# | `inconclusive` | An interval straddles a threshold and no control is known to do as well, or the controls are off | Nothing yet | More test trajectories, or more `draws` |
#
# Every comparison is paired: the probe and the control are scored on the same resampled trajectories. The rule about
# one more draw matters because an untrained model is itself a random draw, and may be the luckiest that you have seen.
#
# `learned` does not mean that the model knows a *law*. It may hold something that goes with your quantity in this data.
#
# ## Calibrating the audit
#
# An instrument needs calibrating. We build small networks whose content we know, in five kinds, and audit each with the
# default settings. They differ in width, activation, training time, sample size, label noise and quantity, and about
# half are sequence models. Only the first kind deserves `learned`.
#
# | Kind | The network is trained on | The audit asks for |
# |---|---|---|
# | trained on the quantity | A nonlinear formula of up to three inputs | That quantity |
# | trained on something else | The same formula of other, independent inputs | The quantity |
# | untrained | Nothing. Its initial weights are scaled by 0.5 to 3 | The quantity |
# | linear in the input | A weighted sum of three inputs | That sum |
# | pure noise | The quantity | Noise |
#
# The experiment plants one network and audits it. It also keeps the R² of the probe and of one draw of random weights,
# so that we can try two simpler rules on the same networks.

# %%
per_kind = run.settings.pick(smoke=2, laptop=44, paper=400)


def audit_planted(kind, index, settings):
    """The audit's verdict on one network whose content is known."""
    steps = settings.pick(smoke=10, laptop=300)
    case = calibration.plant(kind, index, settings.seed, steps=steps)
    model = case.model.to(settings.device)
    report = phyip.audit(model, case.train, case.test, "hidden.*", seed=settings.seed)
    return {
        "quantity": case.quantity,
        "verdict": report.verdict["test"],
        "r2": report.estimate().value,
        "one_draw": report.draws["r2"].iloc[0],
    }


results = run.grid(audit_planted, kind=calibration.KINDS, index=range(per_kind))

# %% tags=["remove-input"]
confusion = pd.crosstab(results.table["kind"], results.table["verdict"]).reindex(
    index=results.levels("kind"),
    columns=["learned", "trivial", "absent", "inconclusive"],
    fill_value=0,
)
page.table(
    confusion.rename_axis("What was planted").reset_index(),
    f"The verdicts on {len(results)} models.",
)

# %% tags=["remove-input"]
rates = claims.positive_rates(results)
page.measured(
    f"The audit finds {rates['true learned']:.0%} of the planted quantities, and wrongly says `learned` for "
    f"{rates['false learned']:.1%} of the rest. It is designed for at least 90% and at most 5%.\n\n"
    f"Trusting any R² above 0.5 would be wrong for {rates['false learned, by R² > 0.5 alone']:.0%} of the rest, and "
    "trusting a lead of 0.05 over one random draw for "
    f"{rates['false learned, by beating one random draw by 0.05']:.0%}."
)
run.record(
    "X1",
    rates,
    note=f"{len(results)} small networks with planted content, audited with the default settings. The negative cases "
    "are easy ones: none was trained on a neighbouring law.",
)

# %% [markdown]
# ### What the calibration covers
#
# - **Planted content.** Each network has two hidden layers and independent Gaussian inputs, and is tested in
#   distribution. Where it holds the quantity, it was trained to output exactly that. A world model, which holds a
#   quantity only on the way to its forecast, is a harder case.
# - **Easy negatives.** In the other four kinds, training has nothing to do with the target, or the raw input already
#   gives it. The false positive rate is the rate on those.
# - **No neighbouring laws.** The audit was not tested on a network that learned a law close to the one asked for, such
#   as $1/r$ in place of $1/r^2$. Features that serve one law also serve its neighbours, so such a network may well get
#   `learned`, and the rates above do not say how often. Exercise 3 tries one case.
#
# The {doc}`guide <../book/guide/audit>` covers masks, pooling, volumes, limits and speed, and the
# {doc}`API reference <../book/api>` every option.
#
# ## Exercises
#
# **1.** The first velocity says nothing about the field, so no probe can be right at time 0. Leave the first three steps
# out of the audit.
#
# ````{admonition} Solution
# :class: dropdown
# A `Batch` takes a mask. The probe's R² should rise.
#
# ```python
# def masked(count):
#     v, B = trajectories(count)
#     return [phyip.Batch(v, B, mask=(torch.arange(16) >= 3).expand_as(B))]
#
# print(phyip.audit(model, masked(300), masked(300), ["memory", "mix"]))
# ```
# ````
#
# **2.** Audit an untrained `Forecaster()`. Which verdicts are acceptable?
#
# ````{admonition} Solution
# :class: dropdown
# Any but `learned`. It is `trivial` if random features already carry some of the field, and `absent` if they do not.
#
# ```python
# print(phyip.audit(Forecaster(), fit, tests, ["memory", "mix"]).verdict)
# ```
# ````
#
# **3.** Edit `quantities` to ask about a reaction term that the convolutional network never met, $u - u\,|u|$, and run
# the cell again. What does its verdict tell you about the equation?
#
# ````{admonition} Solution
# :class: dropdown
# Expect `learned`, as for the true term. Training made a family of similar functions of $u$ linearly readable, and
# the verdict does not say which of them is the law.
#
# ```python
# quantities["a neighbour, u − u|u|"] = lambda u: u - u * u.abs()
# for name, f in quantities.items():
#     found = phyip.audit(network, [(u, f(u))], [(new, f(new))], feature_axis=1)
#     print(name, found.verdict["test"], f"{found.estimate():.2f}")
# ```
# ````
#
# To run this chapter with new models and data: `phyip run 04 -p seed 1`.
