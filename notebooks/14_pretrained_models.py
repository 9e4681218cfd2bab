# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Models that others pretrained
#
# Some neural networks are trained on a vast range of time series, from sales to weather, and can then forecast series that
# they have never seen. **Do they pick up the laws of motion along the way?** We test one that anyone can download:
# Chronos-Bolt, of the Chronos family ([Ansari et al., 2024](https://arxiv.org/abs/2403.07815)). We show it swinging
# pendulums, compare its forecasts with the law, and then look inside it for energy and force.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
chronos = "tiny"  # or mini, small or base

# %%
from functools import partial

import torch

import phyip
from phyip import audited, checks, foundation
from phyip.foundation import TESTS, claims, figures
from phyip.runs import chapter, page

run = chapter.start(
    "14_pretrained_models", profile=profile, seed=seed, device=device, retrain=retrain
)
pick, device = run.settings.pick, run.settings.device

size = pick(smoke="untrained", laptop=chronos)
missing = foundation.unavailable(size)  # downloads the model, or says why it cannot
models = [] if missing else [{"size": size}]

# %% tags=["hide-input"]
if missing:
    page.not_run(
        f"{missing} The experiments below therefore show no results. The stored ones still do."
    )

# %% [markdown]
# ## Does it follow the law, or copy?
#
# The model is shown 128 steps of a motion, and forecasts the next 32. If the motion repeats, a good forecast needs no
# physics: find the earlier stretch that looks most like the last few steps, and copy what came next.
# [Zhang and Gilpin (2025)](https://arxiv.org/abs/2505.11349) report that such copying beats large pretrained forecasters.
#
# So Chronos has two rivals. One copies. The other is *the law*: the equation of motion, with its constants fitted to the
# same 128 steps.


# %%
def copying(past, match=16):
    """Repeat what followed the earlier stretch that is nearest to the last one."""
    stretches = past[:, :-match].unfold(1, match, 1)
    distance = (stretches - past[:, None, -match:]).square().sum(2)
    start = distance.argmin(1, keepdim=True) + match
    return past.gather(1, start + torch.arange(32) % (past.shape[1] - start))


RIVALS = {"the law": foundation.continued, "copying": copying}


def chronos_forecast(size):
    return partial(foundation.forecast, foundation.chronos(size, device))


# %% [markdown]
# On an ordinary pendulum the two rivals nearly agree. To tell them apart we add two motions whose future is not in their
# past: a damped oscillator, whose swings die away, and a pendulum too slow to have finished one period.
# [`phyip.examine`](../book/guide/examine.md) asks whether each forecast matches the law, and which rival it follows, if either.

# %%
count = pick(smoke=10, laptop=100)
draw = partial(foundation.draw, split=TESTS[0], count=count, seed=seed)
damped = draw("oscillator").past
MOTIONS = {
    "pendulum": draw("pendulum").past,
    "damped oscillator": damped / damped.std(1, keepdim=True),
    "slow pendulum": draw("pendulum", period=160).past,
}
examine = partial(phyip.examine, truth=foundation.continued, grid=[1])


# %%
def from_outside(size):
    asked = {"error": checks.Predicts(), "law": checks.WhichLaw(RIVALS)}
    for name, forecast in (RIVALS | {"Chronos": chronos_forecast(size)}).items():
        exam = examine(forecast, MOTIONS, asked)
        for motion, past in MOTIONS.items():
            yield {
                "forecaster": name,
                "motion": motion,
                "error": exam["error", motion].value,
                "matches": exam["error", motion].answer,
                "follows": exam["law", motion].law,
                "past": past[0].numpy(),
                "future": forecast(past[:1])[0].numpy(),
            }


exams = run.grid(from_outside, models)

# %% tags=["hide-input", "opening"]
if models:
    page.show(
        figures.forecasts(exams),
        "Chronos sees the grey past of two pendulums, and of a spring whose swings die away (a damped oscillator). Its forecast is green, and "
        "the law of motion gives the black line. The dotted line only copies an earlier stretch, which is enough on the left. We show the first test series of each kind.",
        alt="Three panels, each with the past of one motion and three continuations: the law's, a copy, and Chronos's.",
    )

# %% tags=["hide-input"]
if models:
    page.table(
        figures.forecast_table(exams),
        f"Median errors over {count} series, as shares of the size of the true motion, with 95% intervals. To match the law, "
        "nine forecasts in ten must be within 10% of it.",
        formats=".0%",
    )
    ours, copied = (
        exams.values("error", forecaster=x) for x in ("Chronos", "copying")
    )
    ahead = sum(a.value < b.value for a, b in zip(ours, copied, strict=True))
    page.say(
        f"Chronos beats copying on {ahead} of the {len(ours)} motions. {claims.rivals_named(exams)}"
    )

# %% [markdown]
# ## The period should not matter
#
# A pendulum's period, counted in steps, only says how often we looked at it. A forecaster that used the law would do
# about as well at any period. We try Chronos on 33 periods.


# %%
def scan(size):
    swings = {
        str(period): draw("pendulum", split="train", count=24, period=period).past
        for period in range(8, 73, 2)
    }
    exam = examine(chronos_forecast(size), swings, {"error": checks.Predicts()})
    for period in swings:
        yield {"period": int(period), "error": exam["error", period].value}


periods = run.grid(scan, models)

# %% tags=["hide-input"]
if models:
    page.show(
        figures.calendar(periods),
        "Chronos's median error on 24 pendulums at each period, with its 95% interval. Forecasting the average would score "
        "about 100%. The next section uses the shaded periods.",
        alt="A jagged curve of forecast error against period.",
    )
    best = sorted(periods, key=lambda row: row["error"].value)[:3]
    at_24, at_26 = (periods.one("error", period=period).value for period in (24, 26))
    page.say(
        f"With a period of 24 steps the error is {at_24:.0%}. With 26 it is {at_26:.0%}. "
        f"The three best periods are {', '.join(map(str, sorted(row['period'] for row in best)))}."
    )

# %% [markdown]
# Our guess is that the model expects a calendar: 12 months to a year, and 24 hours or 48 half-hours to a day.
#
# ## Is the physics inside?
#
# A model might work out a quantity and still forecast badly. To look inside we use a *probe*: a linear regression from
# the numbers in one of the model's layers to the quantity. Its score is R², which is 1 for a perfect fit and 0 for a
# constant guess.
#
# Chronos shifts and scales each series to a standard size before its layers see it. So they can know only what changes a
# series' *shape*. We probe for three quantities that do: the pendulum's energy (a wide swing lingers at its ends), the force
# on it at the last step, and the rate at which the oscillator dies away. The oscillator's amplitude does not change the
# shape, so a probe that read it would expose a mistake of ours.
#
# A high R² proves little, because the layers of an *untrained* network also hold many functions of its input.
# [`phyip.audit`](04_audit_your_model.ipynb) therefore fits the same probe on the raw input, and on six copies of the model with
# random weights. It chooses each one's best layer on held-out series.
#
# We fit on periods of 48 to 60 steps, where the tiny model's error is steadily low. We chose them after trying 12 to 20, where it is
# erratic. We test on new series with those periods, and with longer ones of 60 to 72.

# %%
QUANTITIES = {
    "pendulum": ["energy", "restoring force"],
    "oscillator": ["damping rate", "log amplitude"],
}
fitting, testing = pick(smoke=(40, 20), laptop=(500, 150))


def from_inside(size, system):
    def labelled(split, count):
        return draw(system, split=split, count=count).batches(*QUANTITIES[system])

    model, train = foundation.chronos(size, device), labelled("train", fitting)
    tests = {split: labelled(split, testing) for split in TESTS}
    reports = phyip.audit(model, train, tests, "*.block.*", draws=6, seed=seed)
    for quantity, report in reports.items():
        for split, verdict in report.verdict.items():
            row = {"quantity": quantity, "split": split, "verdict": verdict}
            for method in ("probe", "random_weights", "raw_input"):
                row[method] = report.estimate(method=method, split=split)
            yield row


audits = run.grid(from_inside, models, system=list(QUANTITIES))

# %% tags=["hide-input"]
if models:
    page.show(
        figures.probes(audits),
        "How much of each quantity a probe fails to explain: further left is better. Bars are 95% intervals, and for random "
        "weights they show where one more copy would fall. The audit's verdict is beside each row.",
        alt="For four quantities at two ranges of periods, the error of a probe on Chronos, on random weights and on the raw input.",
    )
    energy = partial(audits.one, quantity="energy", split=TESTS[0])
    verdicts = claims.verdicts(audits)
    page.say(
        f"A probe reads the pendulum's energy from Chronos with an R² of {energy('probe').value:.2f}, which looks like "
        f"understanding. But from random weights it reaches {energy('random_weights').value:.2f}, and the verdict on that lead is `{energy('verdict')}`. "
        f"Leaving the amplitude aside, {verdicts.count('learned') or 'none'} of the {len(verdicts)} verdicts say `learned`."
    )

# %% [markdown]
# `learned` needs a clear lead over every control, even the luckiest random copy. The probe must gain 0.05 in R², or leave only a third as much
# unexplained, which is how a tiny gain near 1 can count. `trivial` means that the lead is
# surely smaller, `absent` that the probe reads nothing, and `inconclusive` that these data cannot tell.

# %% tags=["hide-input"]
if models:
    note = f"Chronos-Bolt {size}. We chose the periods by the tiny model's forecast error. We count matches with the law, a choice made after the test that names a rival gave no answer."
    run.record(claims.X16, exams, audits, note=note)
else:
    run.record(claims.X16, note=missing)

# %% [markdown]
# ## Larger models, and other kinds
#
# Larger models take too long to audit in a build of this book, so the results in this section are **stored**: each was
# computed once, from a short recipe. We audit four sizes of Chronos-Bolt, and the language model
# [SmolLM2](https://arxiv.org/abs/2502.02737), which read ten of an oscillator's values as text. To show what a pass looks like, we
# add a *planted* network of our own, trained to output a pendulum's force.

# %%
stored = audited.shipped()
shown = [r for r in stored if not r.model.startswith("our") or "planted" in r.model]
by_size = claims.of_chronos(stored, "damping rate")
passed = [
    name
    for name, row in by_size.items()
    if row.outcomes[TESTS[0]].verdict == "learned"
]

# %% tags=["hide-input"]
page.table(
    figures.audited_table(shown),
    "Stored audits. R² and the first verdict are on data like the probe's training data, and the second verdict on unfamiliar "
    "data. Eccentricity, how stretched an orbit is, comes from a further test on planets. Chronos-Bolt is by Amazon and SmolLM2 by Hugging Face, both under Apache-2.0.",
    formats="z.4f",
)
page.say(
    f"At familiar periods, these sizes of Chronos-Bolt hold the damping rate clearly better than the controls: {', '.join(passed) or 'none'}. "
    "Such a lead shows that training made one quantity easier to read, and not that the forecasts follow a law."
)

# %% [markdown]
# A model can also have a law built in. CHGNet predicts the energy of a crystal and the force on each atom. We move one
# atom of silicon in 40 ways, and ask three things. Do the forces turn with the crystal? Are they the slope of the energy?
# Do they sum to zero? Its design guarantees all three, so a yes says nothing of its accuracy. To show that the checks can
# fail, we also spoil a copy by scaling one force.

# %% tags=["hide-input"]
[credit] = {row.credit for row in stored if row.system == "silicon"}
page.table(
    figures.examined_table(stored),
    "Stored answers to the three questions, in order. Each percentage is the median violation, and 10% is allowed. After a trial run we shortened the step that measures the slope, "
    f"and dropped a fourth check for which we had no true forces. CHGNet is by {credit}",
)

# %% [markdown]
# [`phyip table`](../book/guide/audited.md) lists how each stored result was made, and can add your own model.
#
# ## The answer

# %% tags=["hide-input"]
not_run = "**Not run:** Chronos-Bolt could not be loaded on this machine."
page.answer(claims.answer(exams, audits, size) if models else not_run)

# %% [markdown]
# We tested the forecasts of one size only. This is one family of forecasters, with one trained model of each size, and none is large by today's standards. It sees a
# single coordinate, and was not built for physics. Our probes are linear and
# have 500 examples, so they can miss a quantity that is held in another form. And since the forecasts change sharply with the
# period, so may the probes.
#
# ## Exercises
#
# **1.** Check that the layers cannot know the amplitude, and that the forecast can.
#
# <details><summary>Solution</summary>
#
# Scale a series by 100. The layer should change only by rounding, and the forecast by a factor of 100.
#
# ```python
# model, x = foundation.chronos(size), draw("oscillator", count=8).past
# small, large = (phyip.capture(model, a * x, "encoder")["encoder"] for a in (1, 100))
# print((large - small).abs().max() / small.abs().max())
# print((foundation.forecast(model, 100 * x) / foundation.forecast(model, x)).median())
# ```
#
# </details>
#
# **2.** Does a larger model forecast every period alike?
#
# <details><summary>Solution</summary>
#
# This downloads 85 MB. To put that model through the whole chapter, set the parameter `chronos` to `"mini"`.
#
# ```python
# for row in scan("mini"):
#     print(row["period"], f"{row['error'].value:.0%}")
# ```
#
# </details>
