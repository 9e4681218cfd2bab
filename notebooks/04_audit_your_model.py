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
# A probe can read a force from a network that never learned it, because training improves a layer for nearly any smooth
# function of its input. So "did it learn the physics?" is five questions, and `phyip.audit` asks them in one call. This
# chapter builds a model that fails at each, turns to a recurrent forecaster, and then measures how often the audit is
# itself wrong.
#
# | Rung | The question | You supply |
# |---|---|---|
# | 1. Decodable | Can a linear probe read the quantity? | The target |
# | 2. Beyond controls | Does the layer add more to the raw input than random weights do? | Nothing more |
# | 3. Specific | Does it hold this law, and not a neighbour? | `rivals`, or a `reference` model |
# | 4. Used | Does the output change when the quantity is erased? | `intervene=True` |
# | 5. Obeyed | Does the model's own output state the law? | `implied` |

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %%
import copy

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import phyip
from phyip import calibration
from phyip.calibration import OWN, claims, figures
from phyip.runs import Schedule, chapter, page, train

run = chapter.start(
    "04_audit_your_model", profile=profile, seed=seed, device=device, retrain=retrain
)
steps = run.settings.pick(smoke=20, laptop=1000)
count = run.settings.pick(smoke=30, laptop=300)
_ = torch.manual_seed(seed)

# %% [markdown]
# ## One spring, and two laws for it
#
# A mass on a stiff spring moves through air. At stretch $q$ and velocity $v$ it feels the force
# $F = -q^3 - \tfrac12 v\lvert v\rvert$. Its rival is a softer spring with the same drag. A network is given $q$, $v$ and
# the state of a second mass that plays no part, and is trained to output a force.


# %%
def states(count, edge=1.5):
    """Rows of (q, v) for the mass, and for a second one."""
    return edge * (2 * torch.rand(count, 4) - 1)


def cubic(x):
    return -(x[:, 0] ** 3) - x[:, 1] * x[:, 1].abs() / 2


def quadratic(x):
    return -1.4 * x[:, 0] * x[:, 0].abs() - x[:, 1] * x[:, 1].abs() / 2


# %%
def network(law=None):
    """Two hidden layers, called "1" and "3". With no law, it stays untrained."""
    layers = (
        nn.Linear(4, 32),
        nn.GELU(),
        nn.Linear(32, 32),
        nn.GELU(),
        nn.Linear(32, 1),
    )
    net = nn.Sequential(*layers)

    def loss(step):
        x = states(128)
        return (net(x)[:, 0] - law(x)).square().mean()

    if law:
        train(net, loss, Schedule(steps, 2e-2), seed=seed)
    return net


# %% tags=["remove-input"]
page.show(
    figures.springs({"cubic spring": cubic, "quadratic spring": quadratic}, 4, 1.5),
    "The two laws are hard to tell apart where the networks are trained.",
    alt="Force against stretch for a cubic and a quadratic spring. They nearly coincide within the training range.",
)

# %% [markdown]
# ## Why a high R² is not enough
#
# Train a network on the quadratic spring, and probe it for the cubic one, which it never met. We give the probe the raw
# input beside the layer, so that the layer gets credit only for what it adds {cite:p}`hewitt2021conditional`. We look at
# the error, $1 - R^2$, since that is where 0.99 and 0.9999 differ.

# %%
fitting, testing = states(5 * count), states(3 * count)
wrong_law, untrained = network(quadratic), network()


def error(features, law):
    """1 - R² of a linear probe on the raw input and some features."""
    h, new = (torch.cat([x, features(x)], 1) for x in (fitting, testing))
    probe = phyip.fit_probe(h, law(fitting), "auto", standardise=True)
    return 1 - phyip.score(probe.predict(new), law(testing))["r2"].value


def last_layer(net):
    return lambda x: phyip.capture(net, x, "3")["3"]


views = {
    "random weights": last_layer(untrained),
    "the whole layer": last_layer(wrong_law),
    "the direction that the output reads": lambda x: (
        last_layer(wrong_law)(x) @ wrong_law[4].weight.detach().T
    ),
}
errors = {name: [error(h, cubic), error(h, quadratic)] for name, h in views.items()}

# %% tags=["remove-input"]
page.table(
    pd.DataFrame(
        [(name, *pair) for name, pair in errors.items()],
        columns=["Beside the raw input", "Cubic, never met", "Quadratic, its own"],
    ),
    "The probe's error, 1 − R², on a network that was trained on the quadratic spring.",
    formats=".5f",
)
chance, whole, read = errors.values()
page.measured(
    f"The layer gives a law that it never met at R² {1 - whole[0]:.4f}, with {chance[0] / whole[0]:.0f} times less error "
    f"than random weights. Between the two laws, the errors differ by a factor of {whole[0] / whole[1]:.1f} on the whole "
    f"layer, and by {read[0] / read[1]:.0f} on the one direction that the output reads."
)

# %% [markdown]
# The units of a layer can be recombined into any neighbour of its law. The rest of the network takes only a few
# combinations, so the audit compares laws on those. It finds them from the gradient of the output.
#
# ## A model that fails at each rung
#
# Four more models join those two. One is blind to the mass. One computes the right force in a side branch, and outputs
# the second mass's. One has a last layer that scales the force by 0.7. And one is simply right.


# %%
class SideBranch(nn.Module):
    """Layer "3" holds the features of two networks, and the output reads the first."""

    def __init__(self, used, carried):
        super().__init__()
        self.used, self.carried = used, carried
        self.add_module("3", nn.Identity())

    def forward(self, x):
        both = torch.cat([self.used[:4](x), self.carried[:4](x)], 1)
        return self.used[4](self.get_submodule("3")(both)[:, :32])


right, second_mass = network(cubic), network(lambda x: cubic(x[:, 2:]))
blind, weak = copy.deepcopy(second_mass), copy.deepcopy(right)
blind[0].weight.data[:, :2] = 0
for parameter in weak[4].parameters():
    parameter.data *= 0.7

# %% [markdown]
# `audit` takes a model, batches of `(inputs, target)` to fit on and to test on, and the layers to probe. `audit_each`
# does the same for several models. We test on new states, and on states twice as far out.

# %%
models = {
    "blind": blind,
    "untrained": untrained,
    "wrong law": wrong_law,
    "side branch": SideBranch(second_mass, right),
    "too weak": weak,
    "right": right,
}
far = states(3 * count, edge=3.0)
reports = phyip.audit_each(
    models,
    [(fitting, cubic(fitting))],
    {"near": [(testing, cubic(testing))], "far": [(far, cubic(far))]},
    layers="3",
    rivals={"quadratic spring": quadratic},
    intervene=True,
    implied=lambda x, output: output[:, 0],
    seed=seed,
)

# %% tags=["remove-input"]
page.show(
    figures.ladders(reports, "near"),
    "The ladder for the cubic law, on states like those of training. The verdict sums up the first three rungs.",
    alt="A grid of yes, no and unclear, with a row for each of six models and a column for each of five questions.",
)

# %% [markdown]
# The side branch is the case for the fourth rung: the force is there, but erasing it changes nothing. The third rung
# looks at what the output reads, so it has little to go on there. The verdict leaves out the last two rungs, so read
# them beside it.
#
# Each answer has a number, an interval and a reason. They are rows of `report.evidence`, and a report shows them above
# its scores. Here is the right model's. Each split gets its own answers: outside its training range, a network may
# be closer to a rival than to the law that it was trained on.

# %%
reports["right"]

# %% [markdown]
# Three things in a report need a word:
#
# - The second answer gives a *gain*: a control's error divided by the layer's, with the raw input given to both. The
#   table scores each alone, so its ratios differ. The layer must cut the error to a third or raise R² by 0.05, whichever
#   is easier, so the gain that is needed varies.
# - A law's *misfit* is the share of its nonlinear part that cannot be fitted from the directions that the output reads.
# - ρ is Pearson's correlation. MAPE, the mean percentage error, means little for a force that crosses zero.

# %% tags=["remove-input"]
page.show(
    reports["right"].plot(),
    "What report.plot() draws. Less error is further left. Ticks mark single random draws, and a triangle marks a score "
    "that is off the scale.",
    alt="For each test split, the error of the probe at each layer, the errors of the controls, and the five answers.",
)

# %% [markdown]
# A fifth of the training trajectories choose the layer and the ridge strength, for the model and for every control:
#
# | Control | What it is | What it rules out |
# |---|---|---|
# | `constant` | The training mean | A target that hardly varies |
# | `raw_input` | The same readout on the inputs, with their recent history or their neighbours | A target that is linear in the input |
# | `random_weights` | Copies of the model, initialised afresh or with each weight tensor shuffled | Features that any such network has |
# | `shuffled` | The probe, fitted to another trajectory's target | A target that only tells the time or the place |
# | `persistence` | The previous value, if you give it | A target that changes slowly |
#
# | Verdict | The rule | What you may say | What to try next |
# |---|---|---|---|
# | `learned` | Decodable and beyond the controls, and no rival or reference does as well | Training made this quantity linearly readable | Rivals, the last two rungs, and a test out of distribution |
# | `trivial` | Decodable, but the lead over a control or the reference is surely too small, or a rival wins | The probe is no evidence for this law | A harder target, such as `predict="increment"` |
# | `absent` | R² is below 0.1 | This probe finds nothing here | Other layers, or `readouts=["mlp"]` |
# | `inconclusive` | None of the first three rungs says no, but one is unclear | Nothing yet | What that rung's reason asks for |
#
# The {doc}`guide <../book/guide/ladder>` gives each rung's rule.
#
# ## A quantity that the model was never shown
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
def forecaster(**world):
    """A model trained on the squared error of the next velocity."""
    net = Forecaster().to(run.settings.device)

    def loss(step):
        v = trajectories(64, **world)[0].to(run.settings.device)
        return (net(v[:, :-1]) - v[:, 1:]).square().mean()

    train(net, loss, Schedule(steps, 1e-2), seed=seed)
    return net


model = forecaster()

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
# R² compares the error with the spread of the test split itself. The stronger fields are a narrow band, so a probe that
# falls somewhat short of all of them can get a negative R², even with a modest MAPE.
#
# With no rivals, the audit makes its own: distortions of the target, and arbitrary smooth functions of the input. They
# cannot confirm a law, but they withhold `learned` if they do as well. A sharper test is a *reference*: the same network,
# trained in a world where every trajectory has the same field, so that there was nothing to work out.

# %%
one_field = forecaster(fields=(0.7, 0.7))
compared = phyip.audit(
    model, fit, tests["same fields"], ["memory", "mix"], reference=one_field
)
compared

# %% tags=["remove-input"]
page.measured(
    f"The probe reads the field at R² {compared.estimate().value:.2f} from the model, and at "
    f"{compared.estimate(method='reference').value:.2f} from the reference, which never had to find it. That is "
    f"{'' if compared.law['test'] else 'not '}enough to say that the model works the field out."
)

# %% [markdown]
# ## How often is the audit wrong?
#
# An instrument needs calibrating. We plant force laws in small MLPs, convolutions and transformers. Half output the
# force, and half forecast the next state. A third are stopped early. The audit's thresholds were settled on three
# families of laws: a stiff spring, softened gravity and a saturating coupling. It is measured here on four others: a
# pendulum, a Morse bond, a screened charge and a contact force.
#
# Each model is asked about its own law, and about four near misses.


# %%
def questions(world):
    """The laws to ask a planted model about."""
    return {
        OWN: world.law(),
        "a neighbouring law": world.law(distance=1),
        "its law with one more term": world.law(terms=3),
        "that term alone": world.unmet,
        "a correlated quantity": world.correlated,
    }


def audit_world(world, target, **options):
    data = world.data(target)
    return phyip.audit(world.model, *data, "hidden.*", seed=seed, **options)


def named(world, laws, turn):
    """The law that the audit names. The laws take turns at being the target."""
    asked = list(laws)[turn % len(laws)]
    rivals = {name: law for name, law in laws.items() if name != asked}
    law = audit_world(world, laws[asked], rivals=rivals).law["test"]
    return {"asked": asked, "answer": {"target": asked, None: "none"}.get(law, law)}


# %% [markdown]
# One call asks about all five with no rivals, and one lets them compete. The models then take turns at a third call:
# with their own law left out, where any name is wrong, or against one rival that comes ever closer. The MLPs also get a
# side branch.


# %%
def calls(world, index):
    """A row for each answer that the audit gives about one planted model."""
    laws, turn = questions(world), index // 18
    for asked, report in audit_world(world, laws).items():
        row = {"call": "alone", "asked": asked, "answer": report.verdict["test"]}
        yield row | {"beyond_controls": report.answers()["beyond_controls"]}
    yield {"call": "rivals"} | named(world, laws, turn)
    if (index + turn) % 2:
        others = {name: law for name, law in laws.items() if name != OWN}
        yield {"call": "own law left out"} | named(world, others, turn)
    else:
        rival = world.law(distance=2 ** np.random.default_rng(index).uniform(-5, 0.5))
        row = {"call": "one rival", "distance": world.distance(rival)}
        yield row | named(world, {OWN: laws[OWN], "a close rival": rival}, turn)


# %%
def interventions(world, index):
    """Is the model's law used, and a near miss that a side branch carries?"""
    laws, cases = questions(world), {OWN: world}
    if world.design["architecture"] == "MLP":
        asked = list(laws)[1 + index % 4]
        cases[asked] = calibration.with_side_branch(
            world, laws[asked], index, steps=steps // 2
        )
    for asked, case in cases.items():
        report = audit_world(case, laws[asked], intervene=True, controls=())
        yield {
            "call": "intervene",
            "asked": asked,
            "answer": report.answers()["used"],
        }


# %%
def calibrate(family, index):
    """Plant a law of the family, and put every call to it."""
    world = calibration.world(family, index, seed, steps=steps * 4 // 5)
    rows = [*calls(world, index), *interventions(world, index)]
    return [world.design | row for row in rows]


per_family = run.settings.pick(smoke=3, laptop=76, paper=540)
families = list(calibration.HELD_OUT)[: run.settings.pick(smoke=1, laptop=4)]
results = run.grid(calibrate, family=families, index=range(per_family))

# %% tags=["remove-input"]
page.table(
    figures.acceptance(results),
    "How often each rule accepts a law. Only the first two rows should be accepted.",
    formats=dict.fromkeys(
        ["Beyond controls", "Learned, with no rivals", "Named, among rivals"], ".1%"
    ),
)
page.measured(
    f"The controls alone would accept {claims.false_beyond_controls(results):.0%} of the near misses. With no "
    f"rivals given, the audit says `learned` for {claims.false_learned(results):.1%} of them, and for "
    f"{claims.true_learned(results):.1%} of the laws of well-trained models.\n\n"
    f"Among rivals it names the right law for {claims.right_law(results):.1%} of the well-trained models, and a wrong one in "
    f"{claims.wrong_law(results):.1%} of all calls.\n\n"
    f"It calls {claims.true_used(results):.0%} of those models' laws used, and "
    f"{claims.false_used(results):.0%} of the quantities in a side branch."
)

# %% tags=["remove-input"]
fooled = (results.table["answer"] == "a close rival").sum()
page.show(
    figures.closeness(results),
    f"How close a rival can come. The audit named the rival in {fooled} of these calls. The distance is "
    "the root mean square of what the rescaled rival leaves of the law.",
    alt="The share of models whose own law is named, against the distance of the rival, for well and half trained models.",
)

# %% [markdown]
# A half-trained network holds a rough copy of its law, which is itself a neighbouring law. The audit often declines to
# name it, and a rival must be further away than the model's own error.
#
# The audit should not stumble on easy cases either. These networks have up to 20 inputs and noisy labels.


# %%
def audit_planted(kind, index):
    """The verdict on one network whose content is known."""
    case = calibration.plant(kind, index, seed, steps=steps * 3 // 10)
    report = phyip.audit(case.model, case.train, case.test, "hidden.*", seed=seed)
    return {"verdict": report.verdict["test"]}


per_kind = run.settings.pick(smoke=1, laptop=20, paper=400)
easy = run.grid(audit_planted, kind=calibration.KINDS, index=range(per_kind))

# %% tags=["remove-input"]
confusion = pd.crosstab(easy.table["kind"], easy.table["verdict"]).reindex(
    index=easy.levels("kind"),
    columns=["learned", "trivial", "absent", "inconclusive"],
    fill_value=0,
)
page.table(
    confusion.rename_axis("What was planted").reset_index(),
    f"The verdicts on {len(easy)} more models. Only the first kind deserves learned.",
)

# %% tags=["remove-input"]
planted = f"{len(families) * per_family} small networks, on families of laws that took no part in setting the thresholds."
run.record(claims.X1, results, easy, note=f"{planted} No rivals were given.")
run.record(claims.X11, results, note=planted)

# %% [markdown]
# ### What the calibration does not cover
#
# - **Hidden quantities.** Every planted law reaches the model's output. For a quantity that is held only on the way
#   there, as the magnetic field is, nobody knows the truth by construction, so these rates do not apply. A reference
#   model is the best check.
# - **Use.** Most of the quantities in a side branch are near copies of the law that the output does read. Erasing one
#   erases much of the other, so the fourth rung is the easiest to fool.
# - **Large models.** These have two hidden layers, and are tested in distribution.
# - **Independence.** A model gives several answers, and the intervals count each as a separate trial.
#
# The {doc}`guide <../book/guide/audit>` covers masks, pooling, graphs, limits and speed, and the
# {doc}`API reference <../book/api>` every option.
#
# ## Exercises
#
# **1.** The first velocity says nothing about the field, so no probe can be right at time 0. Leave the first three steps
# out of the forecaster's audit.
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
# **2.** Audit the network with the wrong law for the cubic spring, and give no rivals. Is the audit fooled?
#
# ````{admonition} Solution
# :class: dropdown
# The first two rungs should say yes. A distortion of the cubic law fits what the output reads better than that law
# does, so expect `inconclusive`. It takes a rival to say which law it is.
#
# ```python
# data = [[(x, cubic(x))] for x in (fitting, testing)]
# print(phyip.audit(wrong_law, *data, "3"))
# ```
# ````
#
# **3.** Probe only the first hidden layer of the right model, with the rival. Can the audit still name the law?
#
# ````{admonition} Solution
# :class: dropdown
# The output reads an early layer through many directions, and together they span both laws. Expect a much smaller lead,
# or `unclear`. Include the last hidden layer when you ask which law a model holds.
#
# ```python
# data = [[(x, cubic(x))] for x in (fitting, testing)]
# print(phyip.audit(right, *data, "1", rivals={"quadratic spring": quadratic}))
# ```
# ````
#
# To run this chapter with new models and data: `phyip run 04 -p seed 1`.
