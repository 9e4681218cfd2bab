# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Examine and audit your own model
#
# Did your network learn the physics? A small error on the next step does not say, and neither does a probe that reads a
# physical quantity from its layers. So ask two questions. `phyip.examine` asks from the outside whether the model
# *obeys* a law, by doing experiments on it. `phyip.audit` opens it, and asks whether training put a quantity *inside*.
# This chapter uses both, and then measures how often the audit is itself wrong.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %% tags=["hide-cell"]
import copy

import numpy as np
import pandas as pd
from torch.utils.data import DataLoader, TensorDataset

from phyip import calibration
from phyip.calibration import OWN, claims, figures
from phyip.runs import Schedule, chapter, page, train

run = chapter.start(
    "04_audit_your_model", profile=profile, seed=seed, device=device, retrain=retrain
)

# %% [markdown]
# ## Two networks learn a pendulum
#
# After `pip install .`, you can copy the cells from here to the first audit into a script, below a line `seed = 0`. They
# take a few seconds.
#
# A pendulum at angle $q$ with momentum $p$ moves by $\dot q = p$ and $\dot p = -\sin q$, and keeps its energy
# $E = p^2/2 - \cos q$.

# %%
import torch
from torch import nn

import phyip
from phyip import checks


def pendulum(x):
    """The rates of change of rows of (q, p)."""
    q, p = x.T
    return torch.stack([p, -q.sin()], 1)


def energy(x):
    q, p = x.T
    return p**2 / 2 - q.cos()


# %% [markdown]
# A plain network outputs the two rates. A *Hamiltonian network* {cite:p}`greydanus2019hamiltonian` outputs one number
# $H(q, p)$, and takes the rates from its gradient: $\dot q = \partial H/\partial p$ and
# $\dot p = -\partial H/\partial q$. Such motion keeps $H$ constant, whatever the weights. Neither network is ever shown
# the energy.


# %%
def perceptron(outputs):
    hidden = nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh()
    return nn.Sequential(*hidden, nn.Linear(32, outputs))


class Hamiltonian(nn.Module):
    def __init__(self):
        super().__init__()
        self.H = perceptron(1)

    @torch.enable_grad()
    def forward(self, x):
        x = x.detach().requires_grad_()
        [slope] = torch.autograd.grad(self.H(x).sum(), x, create_graph=self.training)
        return torch.stack([slope[:, 1], -slope[:, 0]], 1)


# %% [markdown]
# Both are trained in the same way, on the true rates at the same 1,000 states.

# %%
torch.manual_seed(seed)
seen = 4 * torch.rand(1000, 2) - 2
nets = {"plain": perceptron(2), "Hamiltonian": Hamiltonian()}

for net in nets.values():
    adam = torch.optim.Adam(net.parameters(), 1e-2)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(adam, 1500)
    for _ in range(1500):
        adam.zero_grad()
        (net(seen) - pendulum(seen)).square().mean().backward()
        adam.step()
        decay.step()
    net.eval()

# %% [markdown]
# ## From the outside: does it obey the law?
#
# `examine` takes any function from states to the next ones. One step of the Runge–Kutta method makes such a function of
# each network, and of the true pendulum.


# %%
def stepper(rates, dt=0.2):
    def step(x):
        a = rates(x)
        b = rates(x + dt / 2 * a)
        c = rates(x + dt / 2 * b)
        d = rates(x + dt * c)
        return x + dt / 6 * (a + 2 * b + 2 * c + d)

    return step


# %% [markdown]
# We start 100 new swings, and put two checks to each network. Does one step land where the truth's does? Is the energy
# kept along a *rollout*, in which the model is fed its own output 1,000 times? The truth takes the same checks. So does
# *persistence*, a step that changes nothing, where it makes a fair baseline.

# %%
size, phase = 0.8 + 0.8 * torch.rand(100), 2 * torch.pi * torch.rand(100)
swings = torch.stack([size * phase.cos(), size * phase.sin()], 1)
wanted = {"one step": checks.Predicts(), "energy": checks.Conserves(energy)}

exams = {}
for name, net in nets.items():
    exams[name] = phyip.examine(
        stepper(net), swings, wanted, truth=stepper(pendulum), steps=1000, seed=seed
    )
    print(f"The {name} network\n{exams[name]}\n")

comparison = phyip.Examination.compare(exams)

# %% tags=["remove-input"]
page.table(
    comparison.reset_index(names="network"),
    "The comparison, with medians over the swings. The error is a share of what the true step changes. The drift is the "
    "largest change of energy, as a share of what a swing trades between kinetic and potential. A rollout is valid "
    "until it misses the true state by a tenth of the size of the motion.",
)
page.show(
    figures.drift(exams, "energy"),
    "How far the energy is from its start at each step, in the median over the swings. The truth's drift is the "
    "Runge–Kutta method's own. exams['plain'].plot() draws a panel like this for each check.",
    alt="The drift of the energy against the step, on a logarithmic axis, for both networks and the true pendulum, "
    "with a line at the check's tolerance.",
)

# %% [markdown]
# The plain network's small errors in energy can add up, swing after swing. The Hamiltonian network's cannot: apart from
# the integrator's drift, its energy strays only as far as its $H$ differs from the true one. Its period can still be
# slightly wrong, so it need not stay near the true path for longer.
#
# We chose the data, the training, the checks and the rollout's length in trial runs, so that this contrast would show.
# The tolerances are the defaults. The {doc}`guide <../book/guide/examine>` has the other checks, such as symmetry and
# which of several laws a model follows.
#
# ## From the inside: does it hold the energy?
#
# Now open both networks. `audit` takes a model, batches of `(inputs, target)` to fit a probe on and to test it on, and
# the layers to probe.

# %%
unseen = 4 * torch.rand(500, 2) - 2
batches = [(seen, energy(seen))], [(unseen, energy(unseen))]
hidden = {"plain": ["1", "3"], "Hamiltonian": ["H.1", "H.3"]}

opened = {}
for name, net in nets.items():
    opened[name] = phyip.audit(net, *batches, hidden[name], seed=seed)
    probe = opened[name].estimate().value
    control = opened[name].estimate(method="random_weights").value
    verdict = opened[name].verdict["test"]
    print(f"{name}: R² {probe:.4f}, and {control:.4f} with random weights: {verdict}")

# %% [markdown]
# A wide layer on two inputs offers nearly any smooth function of them, trained or not. The verdict `trivial` means that
# the probe's score is no evidence of learning. It does not mean that the model learned nothing.
#
# To get evidence from a probe, the audit asks up to five questions, which we call the rungs of a ladder:
#
# | Rung | The question | You supply |
# |---|---|---|
# | 1. Decodable | Can a linear probe read the quantity? | The target |
# | 2. Beyond controls | Does the layer add more to the raw input than random weights do? | Nothing more |
# | 3. Specific | Does it hold this law, and not a neighbour? | `rivals`, or a `reference` model |
# | 4. Used | Does the output change when the quantity is erased? | `intervene=True` |
# | 5. Obeyed | Does the model's own output state the law? | `implied` |
#
# ## One spring, and two laws for it
#
# A mass on a stiff spring moves through air. At stretch $q$ and velocity $v$ it feels the force
# $F = -q^3 - \tfrac12 v\lvert v\rvert$. Its rival is a softer spring with the same drag. A network is given $q$, $v$ and
# the state of a second mass that plays no part, and is trained to output a force.

# %%
steps = run.settings.pick(smoke=20, laptop=1000)
count = run.settings.pick(smoke=30, laptop=300)
torch.manual_seed(seed)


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
    figures.springs({"cubic spring": cubic, "quadratic spring": quadratic}, 1.5),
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
# `audit_each` audits several models at once. We test on new states, and on states twice as far out.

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
# The target has the layer's shape without its last axis: here, one value of $B$ for each trajectory and time. We test
# on new trajectories, and on fields stronger than any in training.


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
# ## So did it learn the physics?


# %% tags=["remove-input"]
def both_instruments(name):
    step, kept = (exams[name][check].value.value for check in wanted)
    return (
        f"- The {name} network of the pendulum errs by {step:.1%} in one step, and its energy drifts by {kept:.1%}. "
        f"The audit calls the probe for that energy `{opened[name].verdict['test']}`.\n"
    )


carried = reports["side branch"].answers("near")
page.measured(
    f"{both_instruments('plain')}{both_instruments('Hamiltonian')}"
    "- The spring's side branch holds a force that never reaches the output, so no experiment from the outside could "
    f"find it. Can it be read? The audit says `{carried['decodable']}`. Is it used? It says `{carried['used']}`."
)

# %% [markdown]
# Examine first: whether a model obeys a law shows in what it does, and that needs no probe. Audit it to learn what it
# holds on the way to its output, and trust a probe only as far as it beats its controls and its rivals.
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
