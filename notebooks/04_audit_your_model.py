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
# **Can you tell whether your own network has learned a law?** A small forecast error does not settle it. Nor does a *probe*,
# a linear map that reads a physical quantity from one of its layers. This book's Python package has two functions that go further.
# `phyip.audit` opens the network, and asks what it holds. `phyip.examine` does experiments on it from outside.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False

# %% tags=["hide-cell"]
import torch

from phyip import calibration
from phyip.calibration import claims, figures
from phyip.runs import chapter, page

run = chapter.start(
    "04_audit_your_model", profile=profile, seed=seed, device=device, retrain=retrain
)
_ = torch.manual_seed(seed)

# %% [markdown]
# ## A first audit
#
# We teach a network the force $-q^3 - \tfrac12 v\lvert v\rvert$ on a mass that hangs on a *cubic spring* and is slowed by the
# air. Here $q$ is the spring's stretch, and $v$ the velocity. The network also sees a second mass, which plays no part. Once phyip is installed, the code shown on this page runs
# as one script.

# %%
import torch
from torch import nn

import phyip


def network(inputs, outputs, activation=nn.GELU):
    hidden = nn.Linear(inputs, 32), activation(), nn.Linear(32, 32), activation()
    return nn.Sequential(*hidden, nn.Linear(32, outputs))


def fit(net, batch, steps=1500):
    adam = torch.optim.Adam(net.parameters(), 1e-2)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
    for _ in range(steps):
        x, y = batch()
        adam.zero_grad()
        (net(x) - y).square().mean().backward()
        adam.step()
        decay.step()
    return net.eval()


# %%
def cubic(x):
    return -(x[:, 0] ** 3) - x[:, 1] * x[:, 1].abs() / 2


def states(count, edge=1.5):
    return edge * (2 * torch.rand(count, 4) - 1)


right = fit(network(4, 1), lambda: (x := states(128), cubic(x)[:, None]))
fitting, testing = ([(x, cubic(x))] for x in (states(1500), states(900)))
report = phyip.audit(right, fitting, testing, ["1", "3"])
print(report)

# %% [markdown]
# `audit` takes the model, batches of `(inputs, target)` to fit a probe on, batches to test it on, and the names of the
# layers to probe. The *target* is the quantity that you hope to find, here the force. Your own model can take the place of
# `right`, and `phyip.list_layers` gives its layers' names.
#
# The report's first line is its verdict on the test batches:
#
# - `learned`: training made the target readable, and the model's output does not speak against it.
# - `trivial`: the probe reads the target, but that is no evidence of the law. The model may still have learned it.
# - `absent`: the probe finds nothing.
# - `inconclusive`: the audit cannot tell, and says what would settle it.
#
# Two lines then sum up, and five answer the questions of the next section. A table scores the probe. $R^2$ is the share of the target's variance that is explained, $\rho$ is the
# correlation, and MAPE is the mean error in percent, which means little for a force that crosses zero. Brackets hold 95% intervals.
#
# The other rows are *controls*, which are ways to score with no learning. `constant` always answers with the mean.
# `raw_input` probes the inputs, flattened into one row, in place of a layer. `shuffled` is fitted to mismatched targets. `random_weights` probes
# copies of the model whose weights are random, each of which is a *draw*. For a time series you can add `persistence`,
# which repeats the last value. The probe must beat the closest control by a wide margin, even when both may also read the
# raw input.
#
# ## The five questions
#
# The verdict rests on up to five questions. The last three need a little more from you.
#
# | In the report | The question | You give |
# |---|---|---|
# | decodable | Can a probe read the target? | |
# | beyond_controls | Does it beat every control? | |
# | specific | Does the model follow this law, and not a similar one? | `rivals`, the other laws |
# | used | Does the output depend on the target? The audit erases it from the layer to see | `intervene=True` |
# | obeyed | Does the model's own output match the law? | `implied`, which turns the output into the target |
#
# The [guide](../book/guide/ladder.md) gives the rule for each. To see what each catches, we build five networks that should
# fail. One has the wrong inputs, since it sees only the second mass, and one is untrained. One learned a wrong law, that of a quadratic spring. One computes the
# right force in a side branch that never reaches the output. And one outputs only 70% of the force.


# %%
def quadratic(x):
    return -1.4 * x[:, 0] * x[:, 0].abs() - x[:, 1] * x[:, 1].abs() / 2


def taught(law):
    return fit(network(4, 1), lambda: (x := states(128), law(x)[:, None]))


class SideBranch(nn.Module):
    """Layer "3" holds the features of two networks, and the output reads the first."""

    def __init__(self, used, carried):
        super().__init__()
        self.used, self.carried = used, carried
        self.add_module("3", nn.Identity())

    def forward(self, x):
        both = torch.cat([self.used[:4](x), self.carried[:4](x)], 1)
        return self.used[4](self.get_submodule("3")(both)[:, :32])


# %%
from copy import deepcopy

second_mass = taught(lambda x: cubic(x[:, 2:]))
blind, weak = deepcopy(second_mass), deepcopy(right)
blind[0].weight.data[:, :2] = 0
for parameter in weak[4].parameters():
    parameter.data *= 0.7

models = {
    "wrong inputs": blind,
    "untrained": network(4, 1),
    "wrong law": taught(quadratic),
    "force never used": SideBranch(second_mass, right),
    "force too weak": weak,
    "right law": right,
}
options = {
    "rivals": {"quadratic spring": quadratic},
    "intervene": True,
    "implied": lambda x, output: output[:, 0],
}
reports = phyip.audit_each(models, fitting, testing, "3", **options)
print(reports.table()[["label", "r2", "verdict", "law"]].fillna("none").round(3))

# %% tags=["hide-input", "opening"]
page.show(
    figures.questions(reports),
    "Six networks should output the force on a mass. We gave each of the first five a fault. A probe's score, R², for which 1 "
    "is perfect, cannot single out the sixth. The audit's five questions can.",
    alt="A grid with a row for each of six networks. It gives the probe's score, and yes, no or unclear for each of five "
    "questions.",
)

# %% tags=["hide-input"]
fooling = reports["wrong law"]
page.measured(
    f"The network with the wrong law never met the cubic spring. Yet a probe reads that force from it with R² = "
    f"{fooling.estimate().value:.3f}, against {fooling.estimate(method='random_weights').value:.3f} with random weights. "
    f"The law that the audit names for it is: {fooling.law['test'] or 'none'}."
)

# %% [markdown]
# So a high $R^2$ is not enough, even beside a control. A layer's units can be recombined into any law that is near the one
# it learned. That is why the model's own output has the last word on which law it holds.
#
# ## From the outside: does it obey the law?
#
# If the output has the last word, we can often leave the model closed. A pendulum at angle $q$ with momentum $p$ moves by
# $\dot q = p$ and $\dot p = -\sin q$, and keeps its energy $p^2/2 - \cos q$. We teach that motion to two networks.
#
# A plain network outputs the two rates of change. A *Hamiltonian network*
# ([Greydanus et al., 2019](https://arxiv.org/abs/1906.01563)) outputs one number $H(q, p)$, and takes the rates from its
# gradient: $\dot q = \partial H/\partial p$ and $\dot p = -\partial H/\partial q$. Such motion keeps $H$ constant, whatever
# the weights.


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
        self.H = network(2, 1, nn.Tanh)

    @torch.enable_grad()
    def forward(self, x):
        x = x.detach().requires_grad_()
        [slope] = torch.autograd.grad(self.H(x).sum(), x, create_graph=self.training)
        return torch.stack([slope[:, 1], -slope[:, 0]], 1)


# %% [markdown]
# Both learn from the same 1,000 states, and neither is shown the energy. `examine` takes any function from states to the
# next ones. The Runge–Kutta method, a standard way to turn rates into steps, makes such a function of each network and
# of the true pendulum.

# %%
seen = 4 * torch.rand(1000, 2) - 2
rates = pendulum(seen)
nets = {"plain": network(2, 2, nn.Tanh), "Hamiltonian": Hamiltonian()}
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
# We start 100 new swings, and put two checks to each network. Does one step land where the true pendulum's does? And is the
# energy kept along a *rollout*, in which the model is fed its own output 1,000 times? For comparison, the true pendulum takes
# the checks too. So does *persistence*, a step that changes nothing.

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
        stepper(net), swings, wanted, truth=stepper(pendulum), steps=1000
    )
    print(f"The {name} network\n{exams[name]}\n")

# %% tags=["hide-input"]
page.show(
    figures.drift(exams, "energy"),
    "The median drift of the energy at each step, as a share of the energy that a swing trades between height and speed. "
    "The reports above take each swing at its worst step, so their figures are higher. The true pendulum drifts only "
    "by the Runge–Kutta method's own error.",
    alt="The drift of the energy against the step, on a logarithmic axis, for both networks and the true pendulum, "
    "with a line at the most that the check allows.",
)

# %% [markdown]
# The plain network's small errors in energy can add up, swing after swing. The Hamiltonian network's cannot, because its
# energy strays only as far as its $H$ differs from the true one. Its period can still be slightly wrong, so it need not
# follow the true path for longer.
#
# We chose the data, the training and the rollout's length in trial runs, so that this contrast would show. The limits on
# each check are the defaults. The [guide](../book/guide/examine.md) has more checks, such as symmetry.
#
# Could a probe for the energy have told the two apart?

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
# Hardly. A wide layer on two inputs offers nearly any smooth function of them, trained or not. So examine first, since that needs
# no probe. Then audit, to learn what the model holds on the way to its output. A force in a side branch, for one, is
# invisible from outside.
#
# ## How often is the audit wrong?
#
# An instrument needs testing on known cases. The command `phyip benchmark calibration` trains hundreds of small networks
# on known laws, many with faults like those above, and audits each. Those laws took no part in setting the audit's
# thresholds. The command takes several minutes, so this section shows its stored results, whatever this chapter's parameters are. The
# [guide](../book/guide/calibration.md) has the method.

# %% tags=["hide-input"]
record = calibration.Record.load()
rate = calibration.rates.rates(record.rows)
page.show(
    figures.error_rates(rate),
    f"{record.size}, with 95% intervals. The two panels have different scales.",
    alt="Two panels of dots with intervals: how often each of four answers is given where it would be false, and "
    "how often it is given where it is true.",
)
page.measured(
    f"The audit would rather say nothing than say something false. Its verdict is `inconclusive` in "
    f"{rate['inconclusive'].value:.0%} of all audits. Whether the target is used stays unclear in "
    f"{rate['used unclear'].value:.0%} of those that ask."
)
stored = f"{record.size}, stored on {record.about['date']}."
run.record(claims.X1, record.rows, note=stored)
run.record(claims.X11, record.rows, note=stored)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
page.answer(
    "**Usually, if the network outputs the quantity that the law gives.** Among small test networks, the audit "
    f"confirms {rate['true learned'].value:.0%} of those that follow the law closely. It wrongly confirms "
    f"{rate['false learned'].value:.1%} of those that have not learned it."
)

# %% [markdown]
# Those networks were tested on data like their training data, and nearly all of them output their law directly. A quantity
# that a model works out only on the way, such as an unknown mass, is harder, and these rates do not apply to it. The best
# control is then a [`reference`](../book/guide/ladder.md): the same network, trained on data in which there was nothing to work out.
# The [audit's guide](../book/guide/audit.md) covers sequences, images and graphs.
#
# ## Exercises
#
# **1.** Audit the network with the wrong law, and give no options. Is the audit fooled? Set the parameter `seed` to 1 to
# try new networks.
#
# <details><summary>Solution</summary>
#
# The first two questions should get a yes. But the audit also looks for the target in the output, and finds it only
# roughly, so expect `inconclusive`. It takes a rival to say which law the network has.
#
# ```python
# print(phyip.audit(models["wrong law"], fitting, testing, "3"))
# ```
#
# </details>
#
# **2.** Test the right network on states twice as far out as those of its training. Does it still obey the law?
#
# <details><summary>Solution</summary>
#
# Far from its data, a network like this one goes on nearly in a straight line. Expect a no. A verdict holds for the
# states that you tested.
#
# ```python
# far = states(900, edge=3.0)
# print(phyip.audit(right, fitting, [(far, cubic(far))], "3", **options))
# ```
#
# </details>
