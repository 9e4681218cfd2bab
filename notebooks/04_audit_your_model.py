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
# physical quantity from its layers. `phyip.audit` opens a model, and asks whether training put a quantity *inside*.
# `phyip.examine` does experiments on it from the outside, and asks whether it *obeys* a law. This chapter uses both, and
# then says how often the audit is itself wrong.
#
# After `pip install .`, the code that is shown down to "How often is the audit wrong?" runs as one script.

# %% tags=["parameters"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %% tags=["hide-cell"]
from phyip import calibration
from phyip.calibration import claims, figures
from phyip.runs import chapter, page

run = chapter.start(
    "04_audit_your_model", profile=profile, seed=seed, device=device, retrain=retrain
)

# %% [markdown]
# ## A first audit
#
# A mass on a stiff spring moves through air. At stretch $q$ and velocity $v$ it feels the force
# $F = -q^3 - \tfrac12 v\lvert v\rvert$. A *rival* law has a softer spring. A network is given $q$, $v$ and the state of a
# second mass that plays no part, and is trained to output the force.

# %%
import copy

import torch
from torch import nn

import phyip


def cubic(x):
    return -(x[:, 0] ** 3) - x[:, 1] * x[:, 1].abs() / 2


def quadratic(x):
    return -1.4 * x[:, 0] * x[:, 0].abs() - x[:, 1] * x[:, 1].abs() / 2


def states(count, edge=1.5):
    return edge * (2 * torch.rand(count, 4) - 1)


# %%
def fit(net, batch, steps=1500):
    """Train on the squared error. `batch()` gives inputs and labels."""
    adam = torch.optim.Adam(net.parameters(), 1e-2)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
    for _ in range(20 if profile == "smoke" else steps):
        x, y = batch()
        adam.zero_grad()
        (net(x) - y).square().mean().backward()
        adam.step()
        decay.step()
    return net.eval()


def perceptron(inputs, outputs, activation=nn.GELU):
    """Two hidden layers, called "1" and "3"."""
    hidden = nn.Linear(inputs, 32), activation(), nn.Linear(32, 32), activation()
    return nn.Sequential(*hidden, nn.Linear(32, outputs))


def taught(law):
    return fit(perceptron(4, 1), lambda: (x := states(128), law(x)[:, None]))


# %% [markdown]
# `audit` takes the model, batches of `(inputs, target)` to fit a probe on and to test it on, and the layers to probe.

# %%
torch.manual_seed(seed)
right = taught(cubic)
fitting, testing = ([(x, cubic(x))] for x in (states(1500), states(900)))
options = {
    "rivals": {"quadratic spring": quadratic},
    "intervene": True,
    "implied": lambda x, output: output[:, 0],
}
report = phyip.audit(right, fitting, testing, ["1", "3"], **options)
report

# %% [markdown]
# The first lines say what the model does, and what its layers hold. They rest on up to five questions, which we call the
# rungs of a ladder:
#
# | Rung | The question | You supply |
# |---|---|---|
# | 1. Decodable | Can a linear probe read the quantity? | The target |
# | 2. Beyond controls | Does the layer add more to the raw input than random weights do? | Nothing more |
# | 3. Specific | Does the model follow this law, and not a neighbour? | `rivals`, or a `reference` model |
# | 4. Used | Does the output depend on the quantity, and not just on one that goes with it? | `intervene=True` |
# | 5. Obeyed | Does the model's own output state the law? | `implied`, which turns the output into the target |
#
# The output's error is a share of the law's size at each sample, and is the bound that nine samples in ten keep. The
# second answer divides a control's error by the layer's, with the raw input given to both
# {cite:p}`hewitt2021conditional`. The report's table scores each alone. Its ρ is Pearson's correlation, and MAPE, the mean
# percentage error, means little for a force that crosses zero. These are the controls, and the four verdicts:
#
# | Control | What it is | What it rules out |
# |---|---|---|
# | `constant` | The training mean | A target that hardly varies |
# | `raw_input` | The same readout on the inputs, with their recent history or their neighbours | A target that is linear in the input |
# | `random_weights` | Copies of the model, initialised afresh or with each weight tensor shuffled | Features that any such network has |
# | `shuffled` | The probe, fitted to other trajectories' targets | A target that only tells the time or the place |
# | `persistence` | The previous value, if you give it | A target that changes slowly |
#
# | Verdict | The rule | What you may say | What to try next |
# |---|---|---|---|
# | `learned` | Decodable and beyond the controls, and neither the output nor a reference speaks against it | Training made this quantity linearly readable | The other rungs, and a test out of distribution |
# | `trivial` | Decodable, but a control or the reference does about as well, or the output contradicts the law | The probe is no evidence for this law | A harder target, such as `predict="increment"` |
# | `absent` | R² is below 0.1 | This probe finds nothing here | Other layers, or `readouts=["mlp"]` |
# | `inconclusive` | None of these is settled | Nothing yet | What the report asks for |
#
# The {doc}`guide <../book/guide/ladder>` gives each rung's rule.
#
# ## Five ways to fail
#
# Five faulty models join the right one. One is blind to the mass, one is untrained, and one learned the rival. One computes
# the right force in a side branch, and outputs the second mass's. And one has a last layer that scales the force by 0.7.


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


second_mass = taught(lambda x: cubic(x[:, 2:]))
blind, weak = copy.deepcopy(second_mass), copy.deepcopy(right)
blind[0].weight.data[:, :2] = 0
for parameter in weak[4].parameters():
    parameter.data *= 0.7

# %%
models = {
    "blind": blind,
    "untrained": perceptron(4, 1),
    "wrong law": taught(quadratic),
    "side branch": SideBranch(second_mass, right),
    "too weak": weak,
    "right": right,
}
reports = phyip.audit_each(models, fitting, testing, "3", **options)

# %% tags=["hide-input"]
page.show(
    figures.ladders(reports, "test"),
    "The ladder for the cubic law.",
    alt="A grid of yes, no and unclear, with a row for each of six models and a column for each of five questions.",
)
fooling = reports["wrong law"]
page.measured(
    f"The network with the wrong law never met the cubic spring. Yet a probe reads that force from it at R² "
    f"{fooling.estimate().value:.4f}, against {fooling.estimate(method='random_weights').value:.4f} with random weights. "
    f"The law that the audit names for it is: {fooling.law['test'] or 'none'}."
)

# %% [markdown]
# So a high R² is not enough, even beside a control. The units of a layer can be recombined into any neighbour of its law,
# and that is why the model's own output has the last word on which law it holds.

# %% tags=["hide-input"]
page.show(
    report.plot(),
    "What report.plot() draws, for the right model. Less error is further left. Ticks mark single random draws, and a "
    "triangle marks a score that is off the scale.",
    alt="The error of the probe at each layer, the errors of the controls, and the five answers.",
)

# %% [markdown]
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
# To predict well, the model should work out the field. Its output does not state the field, so it cannot settle that.
# The sharpest test is then a *reference*: the same network, trained in a world where every trajectory has the same
# field, so that there was nothing to work out.
#
# The target has the layer's shape without its last axis: here, one value of $B$ for each trajectory and time.
# `phyip.list_layers` gives the layers' names and shapes. The `ids` say that the trajectories are independent.


# %%
def forecaster(fields):
    def batch():
        v, _ = trajectories(64, fields)
        return v[:, :-1], v[:, 1:]

    return fit(Forecaster(), batch, steps=1000)


model, one_field = forecaster((0.2, 1.2)), forecaster((0.7, 0.7))
halves = [
    [phyip.Batch(*trajectories(300), ids=ids)] for ids in torch.arange(600).chunk(2)
]
field = phyip.audit(model, *halves, ["memory", "mix"], reference=one_field)
field

# %% tags=["hide-input"]
page.measured(
    f"The probe reads the field at R² {field.estimate().value:.2f} from the model, and at "
    f"{field.estimate(method='reference').value:.2f} from the reference, which never had to find it. That is "
    f"{'' if field.verdict['test'] == 'learned' else 'not '}enough to say that the model works the field out."
)

# %% [markdown]
# ## From the outside: does it obey the law?
#
# A pendulum at angle $q$ with momentum $p$ moves by $\dot q = p$ and $\dot p = -\sin q$, and keeps its energy
# $E = p^2/2 - \cos q$. A plain network outputs the two rates. A *Hamiltonian network* {cite:p}`greydanus2019hamiltonian`
# outputs one number $H(q, p)$, and takes the rates from its gradient: $\dot q = \partial H/\partial p$ and
# $\dot p = -\partial H/\partial q$. Such motion keeps $H$ constant, whatever the weights.


# %%
def pendulum(x):
    """The rates of change of rows of (q, p)."""
    q, p = x.T
    return torch.stack([p, -q.sin()], 1)


def energy(x):
    q, p = x.T
    return p**2 / 2 - q.cos()


class Hamiltonian(nn.Module):
    def __init__(self):
        super().__init__()
        self.H = perceptron(2, 1, nn.Tanh)

    @torch.enable_grad()
    def forward(self, x):
        x = x.detach().requires_grad_()
        [slope] = torch.autograd.grad(self.H(x).sum(), x, create_graph=self.training)
        return torch.stack([slope[:, 1], -slope[:, 0]], 1)


# %% [markdown]
# Both learn the true rates at the same 1,000 states, and neither is shown the energy. `examine` takes any function from
# states to the next ones. One step of the Runge–Kutta method makes such a function of each, and of the true pendulum.

# %%
torch.manual_seed(seed)
seen = 4 * torch.rand(1000, 2) - 2
rates = pendulum(seen)
nets = {"plain": perceptron(2, 2, nn.Tanh), "Hamiltonian": Hamiltonian()}
for net in nets.values():
    fit(net, lambda: (seen, rates))


def stepper(flow, dt=0.2):
    def step(x):
        a = flow(x)
        b = flow(x + dt / 2 * a)
        c = flow(x + dt / 2 * b)
        d = flow(x + dt * c)
        return x + dt / 6 * (a + 2 * b + 2 * c + d)

    return step


# %% [markdown]
# We start 100 new swings, and put two checks to each network. Does one step land where the truth's does? Is the energy
# kept along a *rollout*, in which the model is fed its own output 1,000 times? The truth takes the same checks. So does
# *persistence*, a step that changes nothing, where it makes a fair baseline.

# %%
size, phase = 0.8 + 0.8 * torch.rand(100), 2 * torch.pi * torch.rand(100)
swings = torch.stack([size * phase.cos(), size * phase.sin()], 1)
wanted = {
    "one step": phyip.checks.Predicts(),
    "energy": phyip.checks.Conserves(energy),
}

exams = {}
for name, net in nets.items():
    exams[name] = phyip.examine(
        stepper(net), swings, wanted, truth=stepper(pendulum), steps=1000, seed=seed
    )
    print(f"The {name} network\n{exams[name]}\n")

# %% tags=["hide-input"]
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
# What would a probe have said of the same two networks?

# %%
batches = [[(x, energy(x))] for x in (seen, 4 * torch.rand(500, 2) - 2)]
hidden = {"plain": ["1", "3"], "Hamiltonian": ["H.1", "H.3"]}

opened = {}
for name, net in nets.items():
    opened[name] = phyip.audit(net, *batches, hidden[name])
    probe = opened[name].estimate().value
    control = opened[name].estimate(method="random_weights").value
    verdict = opened[name].verdict["test"]
    print(f"{name}: R² {probe:.4f}, and {control:.4f} with random weights: {verdict}")

# %% [markdown]
# A wide layer on two inputs offers nearly any smooth function of them, trained or not. The verdict `trivial` means that
# the probe's score is no evidence of learning. It does not mean that the model learned nothing.
#
# ## How often is the audit wrong?
#
# An instrument needs calibrating. We plant a law in a network by training it, measure from the network's own output
# which law it took, and then audit it. Here are two kinds of case. In one the target has a drag that is linear in the
# velocity, and in the other the network adds a small change to the state that it is given.


# %%
def planted(kind):
    """The truth about three networks, beside the audit's answers."""
    for case in calibration.plant(kind, "development", [0, 1, 3], seed):
        given = {"rivals": case.rivals, "implied": case.model.implied}
        found = phyip.audit(
            case.model, *case.data, "hidden.*", intervene=True, **given
        )
        yield {
            "taught": case.labels["taught"],
            "error": case.errors(case.model)["target"],
            "verdict": found.verdict["test"],
            "law": found.law["test"] or "none",
            "used": found.answers()["used"],
            "obeyed": found.answers()["obeyed"],
        }


sample = run.grid(planted, kind=["linear term", "residual forecaster"])

# %% tags=["hide-input"]
page.table(
    sample.table.rename(columns=str.capitalize),
    "The error is the output's distance from the target, as a share of the target's spread. The audit was not offered "
    "the opposite drag, nor the law between the target and its neighbour, so for those it should name none.",
    formats=".1%",
)

# %% [markdown]
# `phyip benchmark calibration` does this for many more kinds, on families of laws that took no part in setting the
# audit's thresholds. It takes several minutes, so what follows is read from its stored record, whatever this chapter's
# parameters are. The {doc}`guide <../book/guide/calibration>` has the method, and the counts for each kind.

# %% tags=["hide-input"]
record = calibration.Record.load()
rate = calibration.rates.rates(record.rows)
page.show(
    figures.error_rates(rate),
    f"{record.size}, with 95% intervals. Left: how often an answer is given where it would be false. Right: how often "
    "it is given for a well-trained network, where it is true.",
    alt="Two panels of dots with intervals, for the answers learned, law, used and obeyed.",
)
page.measured(
    f"The audit says `learned` in {rate['false learned']:.1%} of the audits where that is false, and names a wrong law "
    f"in {rate['false law']:.1%} of those with rivals. It names the right law for {rate['right law']:.0%} of the "
    f"well-trained networks. Its verdict is `inconclusive` in {rate['inconclusive']:.0%} of all audits, and `used` is "
    f"`unclear` in {rate['used unclear']:.0%} of those that ask."
)
stored = f"{record.size}, from the stored record of {record.about['date']}."
run.record(claims.X1, record.rows, note=stored)
run.record(claims.X11, record.rows, note=stored)

# %% [markdown]
# These networks are small, and are tested in distribution. And nearly every planted law reaches the output. For a
# quantity that is held only on the way there, as the magnetic field is, these rates do not apply.
#
# ## So did it learn the physics?


# %% tags=["hide-input"]
def both_instruments(name):
    step, kept = (exams[name][check].value.value for check in wanted)
    return (
        f"- The {name} network of the pendulum errs by {step:.1%} in one step, and its energy drifts by {kept:.1%}. "
        f"The audit calls the probe for that energy `{opened[name].verdict['test']}`.\n"
    )


carried = reports["side branch"].answers()
page.measured(
    f"{both_instruments('plain')}{both_instruments('Hamiltonian')}"
    "- The spring's side branch holds a force that never reaches the output, so no experiment from the outside could "
    f"find it. Can it be read? The audit says `{carried['decodable']}`. Is it used? It says `{carried['used']}`."
)

# %% [markdown]
# Examine first: whether a model obeys a law shows in what it does, and that needs no probe. Audit it to learn what it
# holds on the way to its output, and trust a probe only as far as it beats its controls.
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
# def masked(ids):
#     v, B = trajectories(len(ids))
#     return [phyip.Batch(v, B, ids=ids, mask=(torch.arange(16) >= 3).expand_as(B))]
#
# print(phyip.audit(model, *map(masked, torch.arange(600).chunk(2)), ["memory", "mix"]))
# ```
# ````
#
# **2.** Audit the network with the wrong law for the cubic spring, and give no options. Is the audit fooled?
#
# ````{admonition} Solution
# :class: dropdown
# The first two rungs should say yes. But the audit looks for the target in the output even without `implied`, and finds
# it only roughly, so expect `inconclusive`. It takes a rival to say which law the network has.
#
# ```python
# print(phyip.audit(models["wrong law"], fitting, testing, "3"))
# ```
# ````
#
# **3.** Test the right model on states twice as far out as those of training. Does it still obey the law?
#
# ````{admonition} Solution
# :class: dropdown
# Far from its data, a network like this one goes on nearly in a straight line. Expect `obeyed` to be no.
#
# ```python
# far = states(900, edge=3.0)
# print(phyip.audit(right, fitting, [(far, cubic(far))], "3", **options))
# ```
# ````
#
# To run this chapter with new models and data: `phyip run 04 -p seed 1`.
