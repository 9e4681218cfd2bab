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
# Every network so far was ours, small, and trained on the very system that we probed it for. Paper 1's argument is about
# large pretrained models. So here we audit one that nobody trained for physics: Chronos-Bolt, a transformer of the
# Chronos family {cite:p}`ansari2024chronos`, which forecasts any series of numbers. Shown a pendulum, does it follow
# the law of motion? Does it work out the energy and the force? And does fine-tuning erase what it has?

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
# The model is shown 128 steps of a motion, and forecasts the next 32. A good forecast needs no physics if the motion
# repeats: find the earlier stretch that looks most like the last few steps, and copy what came next.
# {cite:t}`zhang2025parroting` call this *context parroting*, and report that it beats large pretrained forecasters.


# %%
def copying(past, match=16):
    """What followed the earlier stretch that is nearest to the last one, repeated if it runs out."""
    stretches = past[:, :-match].unfold(1, match, 1)
    distance = (stretches - past[:, None, -match:]).square().sum(2)
    start = distance.argmin(1, keepdim=True) + match
    return past.gather(1, start + torch.arange(32) % (past.shape[1] - start))


def forecasters(size):
    model = partial(foundation.forecast, foundation.chronos(size, device))
    return {"true motion": foundation.continued, "copying": copying, "Chronos": model}


# %% [markdown]
# To tell copying from the law, we add two motions whose future is not in their past: an oscillator that dies away, and
# a pendulum too slow to have finished a period. [`phyip.examine`](../book/guide/examine.md) asks three things of each
# forecaster. Does it predict the true motion? Does a mirrored past give the mirrored forecast? And is it the law, or
# copying, or neither? The *true motion* is the equation of motion, with its constants fitted to the same 128 steps.

# %%
count = pick(smoke=10, laptop=100)
damped = foundation.draw("oscillator", TESTS[0], count, seed).past
MOTIONS = {
    "pendulum": foundation.draw("pendulum", TESTS[0], count, seed).past,
    "damped oscillator": damped / damped.std(1, keepdim=True),
    "slow pendulum": foundation.draw(
        "pendulum", TESTS[0], count, seed, period=160
    ).past,
}


# %%
def from_outside(size):
    truth = foundation.continued
    asked = {
        "forecast": checks.Predicts(),
        "mirror": checks.Symmetric(torch.neg, torch.neg),
        "law": checks.WhichLaw({"the law": truth, "copying": copying}),
    }
    for name, forecast in forecasters(size).items():
        exam = phyip.examine(forecast, MOTIONS, asked, truth=truth, grid=[1])
        for (check, motion), found in exam.findings.items():
            past = MOTIONS[motion][:1]
            yield {
                "forecaster": name,
                "motion": motion,
                "check": check,
                "answer": found.answer,
                "value": found.value,
                "law": found.law,
                "past": past[0].numpy(),
                "future": forecast(past)[0].numpy(),
            }


exams = run.grid(from_outside, models)

# %% tags=["hide-input"]
if models:
    page.measured(claims.law_or_copy(exams))
    page.show(
        figures.forecasts(exams),
        "The first series of each motion, and the three forecasts. The pendulum and the oscillator have periods of 48 "
        "to 60 steps, and the slow pendulum of 160.",
        alt="Three panels, each with the past of one motion and three continuations: the true one, a copy, and Chronos's.",
    )
    page.table(
        figures.forecast_table(exams),
        f"Medians over {count} series, with 95% intervals. Errors are root mean squares, as shares of the size of the "
        "true motion. A yes needs nine series in ten to be within 10%. To follow the law or copying, they must be within "
        "20% of it, and the median within 10%. The true motion is the floor.",
    )

# %% [markdown]
# To a pendulum, one period is as good as another: the period in steps only says how often we looked. Is it so for Chronos?


# %%
def scan(size):
    swings = {
        str(period): foundation.draw(
            "pendulum", "train", 24, seed, period=period
        ).past
        for period in range(8, 73, 2)
    }
    forecast = forecasters(size)["Chronos"]
    asked = {"forecast": checks.Predicts()}
    exam = phyip.examine(
        forecast, swings, asked, truth=foundation.continued, grid=[1]
    )
    for period in swings:
        yield {"period": int(period), "error": exam["forecast", period].value}


periods = run.grid(scan, models)

# %% tags=["hide-input"]
if models:
    page.show(
        figures.calendar(periods),
        "The median error on 24 pendulums at each period, with its 95% interval. Forecasting the mean would score about "
        "100%. We fit probes at the shaded periods.",
        alt="A jagged curve of forecast error against period.",
    )
    best = sorted(periods, key=lambda row: row["error"].value)[:3]
    page.measured(
        f"The error is {periods.one('error', period=24):.0%} at a period of 24 steps, and {periods.one('error', period=26):.0%} at 26. "
        f"The three best periods are {', '.join(map(str, sorted(row['period'] for row in best)))}."
    )

# %% [markdown]
# A model that used the equation of motion would not care. Our guess is that this one expects the calendar: 12 months
# to a year, and 24 hours or 48 half-hours to a day.
#
# A probe deserves a model that can do its job. So we fit probes at periods of 48 to 60 steps, a band that we chose by the
# tiny model's forecast error. We test them on new series from that band, the *seen periods*, and on *longer periods* of
# 60 to 72, which are out of distribution for the probe.
#
# ## What can it know?
#
# Chronos subtracts each series' mean and divides by its spread. Its layers see only
#
# $$z_t = \frac{x_t - \bar x}{\sigma_x},$$
#
# and the scale is put back on the forecast. So a quantity can be in those layers only if it changes the *shape* of a
# series. We ask about four that do, and one that does not. Only the force is nearly linear in the input, through a
# second difference.
#
# | Motion | Quantity | How it shows |
# |---|---|---|
# | Damped oscillator, $A e^{-\gamma t}\cos(\omega t + \varphi)$ | The damping rate $\gamma$ | The swings shrink |
# | Pendulum, $\ddot\theta = -(g/l)\sin\theta$ | The energy, $1 - \cos\theta_{\max}$ | A wide swing lingers at its ends |
# | | The restoring force at the last step, $-\sin\theta$ | The same, and the phase |
# | One coordinate of a Kepler orbit | The eccentricity | The planet hurries past its star |
# | Damped oscillator | The amplitude, as $\log A$ | It does not. This is the **negative control** |
#
# Each series has a random period and phase, so the period gives none of these away.

# %% tags=["hide-input"]
page.show(
    figures.motions(seed),
    "What the model's layers are given. Each panel has a series with little of the quantity, and one with much.",
    alt="Three panels of two standardised series each: an oscillator, a pendulum and one coordinate of an orbit.",
)

# %% [markdown]
# The model needs no wrapper. Its encoder has a token for each patch of 16 steps, and its decoder has one token, from
# which the forecast is made. At its smallest, a probe is a ridge regression on the mean of a block's tokens.

# %%
fitting, testing = pick(smoke=(40, 20), laptop=(500, 150))


def small_probe(size):
    model, block = foundation.chronos(size, device), "encoder.block.0"
    train = foundation.draw("oscillator", "train", fitting, seed)
    test = foundation.draw("oscillator", TESTS[0], testing, seed)
    h, new = (
        phyip.capture(model, x.past, block)[block].mean(1) for x in (train, test)
    )
    for name in ("damping rate", "log amplitude"):
        probe = phyip.fit_probe(h, train.quantities[name], "auto", standardise=True)
        yield {
            "quantity": name,
            **phyip.score(probe.predict(new), test.quantities[name]),
        }


first = run.grid(small_probe, models)

# %% tags=["hide-input"]
if models:
    page.measured(
        f"The first block gives the damping rate at R² {first.one('r2', quantity='damping rate'):.4f}, and the "
        f"amplitude at {first.one('r2', quantity='log amplitude'):z.2f}."
    )

# %% [markdown]
# ## The ladder
#
# A high R² is only the first of [the audit's five rungs](04_audit_your_model.ipynb). The control that matters here is
# the same transformer with random weights, which also standardises its input and also has hundreds of nonlinear features.
#
# The pendulum's quantities get a rival: the small-angle law, with force $-\theta$ and energy $\theta_{\max}^2/2$. A
# forecast $\hat\theta$ also states a force with no probe, by its second difference
# $\hat\theta_{t+6} - 2\theta_t + \theta_{t-6}$, once that is divided by a $g/l$ fitted to the past. Over single steps the
# forecast's errors would swamp it.

# %%
FORCE = {
    "rivals": {"small angle": lambda angle: -angle[:, -1]},
    "implied": foundation.stated_force,
}
ENERGY = {"rivals": {"small angle": lambda angle: angle.abs().amax(1) ** 2 / 2}}
# For each audit: the motion, the quantities, and what else to ask.
QUESTIONS = {
    "oscillator": ("oscillator", ["damping rate", "log amplitude"], {}),
    "force": ("pendulum", ["restoring force"], FORCE),
    "energy": ("pendulum", ["energy"], ENERGY),
    "orbit": ("orbit", ["eccentricity"], {}),
}


# %%
def climb(size, question):
    """Audit every block of both stacks, against six models with random weights."""
    system, names, options = question
    train = foundation.draw(system, "train", fitting, seed).batches(*names)
    tests = {
        split: foundation.draw(system, split, testing, seed).batches(*names)
        for split in TESTS
    }
    model = foundation.chronos(size, device)
    options = options | {"intervene": True, "draws": 6, "seed": seed}
    found = phyip.audit(model, train, tests, "*.block.*", **options)
    for name in names:
        report = found[name] if len(names) > 1 else found
        yield from ({"quantity": name} | row for row in foundation.rows_of(report))


audits = run.grid(climb, models, question=QUESTIONS)

# %% tags=["hide-input"]
if models:
    page.table(
        figures.score_table(audits),
        "R², with 95% intervals. Below 0 is worse than a constant. The interval of random weights is where one more "
        "draw would fall.",
        formats="z.4f",
    )
    page.table(
        figures.ladder_table(audits),
        "A blank was not asked. Learned needs a clear lead over every control. Trivial means that the lead "
        "is surely smaller than that, absent that the probe reads nothing, and inconclusive that these data cannot tell.",
    )

# %% tags=["hide-input"]
if models:
    seen = audits.where(split=TESTS[0])
    real = claims.verdicts(audits)
    real_seen = real.where(split=TESTS[0])
    learned = real.values("verdict").count("learned")
    gains = [row["gain"].value for row in real_seen]
    swings = foundation.draw("pendulum", TESTS[0], testing, seed)
    force = swings.quantities["restoring force"]
    exact = foundation.stated_force(swings.past, swings.future) - force
    page.measured(
        f"Of the {len(real)} verdicts on the four quantities that it could know, {learned} "
        f"{'is' if learned == 1 else 'are'} `learned`. At the seen periods, with the raw input beside each layer, "
        "which the table does not show, the closest control has from "
        f"{min(gains):.1f} to {max(gains):.1f} times the probe's error. The negative control is "
        f"`{seen.one('verdict', quantity='log amplitude')}`.\n\n"
        f"Erasing the damping rate changes the forecast {seen.one('effect', quantity='damping rate'):.1f} times as much "
        "as a random edit does.\n\n"
        f"The forecast states the pendulum's force with an error of "
        f"{seen.one('stated error', quantity='restoring force'):.0%} of its spread, where 10% is allowed. The true "
        f"motion, put through the same formula, has {exact.square().mean().sqrt() / force.std():.0%}."
    )

# %% [markdown]
# A *clear* lead is 0.05 in R² over the best random draw, or a third of its error, across the whole interval. Read *used*
# with care. It is asked only at the block that the audit chose, so it can change with the seed. And erasing a quantity
# also moves whatever goes with it, so a yes is evidence for a law only where *specific* says yes too.
#
# ## Depth and size
#
# ```{admonition} The paper reports
# :class: paper
# In an orbit model, the force becomes more linearly readable with depth, and the probe peaks at block 9 of 12.
# ```

# %% tags=["hide-input"]
if models:
    page.show(
        figures.depth(audits),
        "The probe's error on each block, with its 95% interval. Lower is better, and 1 is as good as a constant. "
        "Held-out training series choose the block, for the model and for each random one.",
        alt="Eight panels of probe error by block, for four quantities at seen and at longer periods, each with a "
        "horizontal line for random weights.",
    )
    chosen = [f"`{r['chosen']}` for the {r['quantity']}" for r in real_seen]
    page.measured(f"The audit chose {', '.join(chosen)}.")

# %% [markdown]
# The larger models take too long for a build. Their results are **stored**: each was made once, with seed 0, and
# [the table below](#audited-models) says when and how. Small and base were asked only the first two questions, so a `learned`
# there names no law, and holds only for its own band of periods.

# %%
stored = audited.shipped()
by_size = claims.of_chronos(stored, "damping rate")
passed = [
    f"{name} at the {split}"
    for name, row in by_size.items()
    for split, outcome in row.outcomes.items()
    if outcome.verdict == "learned"
]

# %% tags=["hide-input"]
page.show(
    figures.sizes(by_size),
    "Stored results for the damping rate. Above: each size at its chosen block. The probe's bar is its 95% interval, "
    "and that of random weights is where one more draw would fall. Below: the probe on every block.",
    alt="Probe error against model size beside that of random weights, and against depth for each of four sizes.",
)
for split in TESTS:
    said = [f"{n} is `{row.outcomes[split].verdict}`" for n, row in by_size.items()]
    page.say(f"The verdicts at the {split}: {', '.join(said)}.")

# %%
note = f"Chronos-Bolt {size}, at the seen periods unless another split is named."
if models:
    run.record(claims.X16, exams, audits, stored, note=note)
else:
    run.record(claims.X16, note=missing)

# %% [markdown]
# ## Does fine-tuning erase it?
#
# [Paper 1's observer effect](05_observer_effect.ipynb) is that a fine-tune on a few narrow labels destroys what a probe
# could have read. We tune every weight on the damping rates of 64 oscillators, all with periods of 53 to 55 steps. The
# learning rate is the paper's, or a tenth of it. A frozen probe on the same layer gets the same labels.

# %%
LAST = "decoder.final_layer_norm"
steps = pick(smoke=2, laptop=40)


def read(model, series):
    """The vector from which the model makes its forecast."""
    return phyip.capture(model, series.past, LAST)[LAST][:, 0]


def use_labels(model, tuned, labelled, seed):
    """Score the tuned head and a frozen probe on the damping rate."""
    damping = labelled.quantities["damping rate"]
    probe = phyip.fit_probe(read(model, labelled), damping, "auto", standardise=True)
    for split in TESTS:
        test = foundation.draw("oscillator", split, testing, seed)
        guesses = {"probe": probe.predict(read(model, test))}
        guesses["full"] = tuned.predict(test.past)[:, 0]
        for method, guess in guesses.items():
            r2 = phyip.score(guess, test.quantities["damping rate"])["r2"]
            yield {"method": method, "split": split, "r2": r2}


# %% [markdown]
# Then we ask what became of the *pendulum*, which the fine-tune never saw. The **old probe** was fitted before the
# fine-tune, and fails if the quantity merely moved. A **fresh probe** is fitted after it, and fails only if the quantity
# can no longer be read. CKA says how alike a block is to its former self, from 0 to 1.


# %%
def damage(before, after, seed):
    train = foundation.draw("pendulum", "train", fitting, seed)
    test = foundation.draw("pendulum", TESTS[0], testing, seed)
    h = {m: (read(m, train), read(m, test)) for m in (before, after)}
    # For each probe: the model that it is fitted on, and the one that it reads.
    probes = {
        "before": (before, before),
        "old": (before, after),
        "fresh": (after, after),
    }
    for name in ("energy", "restoring force"):
        for probe, (fitted, shown) in probes.items():
            y = train.quantities[name]
            line = phyip.fit_probe(h[fitted][0], y, "auto", standardise=True)
            rho = phyip.score(line.predict(h[shown][1]), test.quantities[name])[
                "pearson"
            ]
            yield {"quantity": name, "probe": probe, "pearson": rho}
    for when, model in {"before": before, "after": after}.items():
        forecast = foundation.forecast(model, test.past)
        yield {"when": when, "error": foundation.forecast_error(forecast, test)}
    drift = phyip.compare(before, after, test.batches("energy"), "*.block.*")
    yield from drift.layers.to_dict("records")


# %%
def fine_tune(size, rate, draw):
    """One fine-tune. Each draw has its own labels, head and order of batches."""
    model = foundation.chronos(size, device)
    labelled = foundation.draw("oscillator", "narrow", 64, seed + draw)
    batches = labelled.batches("damping rate", size=16)
    tuned = phyip.adapt(
        model, batches, layer=LAST, steps=steps, learning_rate=rate, seed=seed + draw
    )
    yield from use_labels(model, tuned, labelled, seed)
    yield from damage(model, tuned.backbone, seed)


draws = range(pick(smoke=2, laptop=3))
tuning = run.grid(fine_tune, models, rate=[1e-4, 1e-3], draw=draws)

# %% tags=["hide-input"]
if models:
    page.table(
        figures.head_table(tuning),
        f"Reading the damping rate from 64 narrow labels: means over {len(draws)} draws, with 95% intervals.",
        formats="z.2f",
    )
    page.show(
        figures.tuning(tuning),
        "What the fine-tune did to the model's view of pendulums. Each mark is one draw, and the lines are means. "
        "ρ is Pearson's correlation of a probe's prediction with the truth, at the seen periods.",
        alt="CKA by block for two learning rates, and the correlation of three probes for the energy and the force.",
    )

# %% tags=["hide-input"]
if models:
    old, fresh, cka, worse = claims.change(tuning, rate=1e-3)
    page.measured(
        f"At the paper's rate, the old probe's ρ for the energy changes by {old:+.2f}, and a fresh probe's by "
        f"{fresh:+.2f}. The last block's CKA is {cka.value:.2f}, and the pendulum's forecast has {worse:.1f} times "
        "its former error."
    )

# %%
note = f"Chronos-Bolt {size}, tuned for {steps} steps. The probes read the pendulum's energy."
if models:
    run.record(claims.X17, tuning, note=note)
else:
    run.record(claims.X17, note=missing)

# %% [markdown]
# The forecast may suffer for the same reason as the old probe: its own head was not tuned, and reads a layer that moved.
# And since random weights hold most of what a fresh probe finds here, there was little for a fine-tune to erase.
#
# (audited-models)=
# ## A table of audited models
#
# Each line below is a stored audit, made by one command from a recipe of 30 lines or fewer. Three are of the book's own
# models. The planted network was trained to output its force, so it shows what a pass looks like. SmolLM2
# {cite:p}`allal2025smollm2` is a language model, and was given 10 of an oscillator's values as text.

# %% tags=["hide-input"]
page.table(
    figures.audited_table(stored),
    "The rungs and the first verdict are in distribution, and a second verdict is out of it. A blank was not asked.",
)

# %% [markdown]
# A row can also hold an examination. CHGNet is a physics model that others trained: it gives the energy of a crystal,
# and the force on each atom. We displace one of the two atoms in a cell of silicon, in 40 ways. Do the forces turn with
# the crystal? Are they minus the gradient of the energy? Do they sum to zero? Its makers built all three into the
# architecture, so a yes says nothing of its accuracy. To show that the checks can fail, we also examine a copy in which
# we scaled one atom's force along one axis. Two choices followed a trial run: we shortened the step of the energy's finite
# difference, and dropped a check of Hooke's law, for which we have no true forces as the floor.

# %% tags=["hide-input"]
[credit] = {row.credit for row in stored if row.system == "silicon"}
page.table(
    figures.examined_table(stored),
    "Stored medians, where 10% is allowed. The asymmetry is a share of the force, and a residual is a share of what a constant force would leave. "
    f"CHGNet is by {credit}",
)

# %% [markdown]
# `phyip table` writes these, with every reason and control, as one HTML page. {doc}`The guide <../book/guide/audited>`
# shows how to add your own model.

# %% tags=["hide-input"]
page.table(
    figures.origins(stored),
    "How the stored rows were made. The recipes are in the repository's examples/recipes.",
)
page.table(
    figures.credits(),
    "The models from the hub. A build downloads only the first. The book holds no weights that others trained.",
)

# %% [markdown]
# ## What held, and what this cannot tell

# %% tags=["hide-input"]
if models:
    page.say(claims.law_or_copy(exams))
    page.say(
        f"At the seen periods, a probe reads all four quantities from Chronos-Bolt {size} at R² of "
        f"{min(row['probe'].value for row in real_seen):.2f} or more. It reads them from random weights at "
        f"{min(row['random_weights'].value for row in real_seen):.2f} or more. Over both splits, {learned} of {len(real)} verdicts say "
        f"`learned`. After a narrow fine-tune, the old probe's ρ for the energy changes by {old.value:+.2f} and a fresh "
        f"one's by {fresh.value:+.2f}. Random weights serve a fresh probe about as well, so this cannot tell "
        "a quantity that was moved from one that was erased."
    )
page.say(
    f"In the stored audits, the damping rate is `learned` in: {'; '.join(passed) or 'none'}."
)

# %% [markdown]
# - **A failed probe is not a proof.** We read linearly, from the mean of a block's tokens, with 500 labels. A pendulum's
#   energy may be held in a form that this misses.
# - **Chronos is no physics model, nor a large one.** It sees one coordinate, with its scale removed. A model trained
#   on simulations may do better.
# - **The band of periods matters.** The forecast changes sharply with the period, and so may every answer above. We
#   first tried periods of 12 to 20, and left them because the model forecasts them erratically.
# - **Size was tried on one quantity,** with one checkpoint of each. The intervals
#   cover the choice of series and of random weights, and not of pretraining.
# - **The language model had a poor view.** It saw 10 rounded numbers where Chronos saw 128, and its probe had 100 labels.
#
# ## Exercises
#
# **1.** Check that the layers cannot know the amplitude, and that the forecast can.
#
# ````{admonition} Solution
# :class: dropdown
# Scale a series by 100. The first difference should be rounding, and the ratio 100.
#
# ```python
# model, x = foundation.chronos("tiny"), foundation.draw("oscillator", "train", 8).past
# small, large = (phyip.capture(model, a * x, LAST)[LAST] for a in (1, 100))
# print((large - small).abs().max() / small.abs().max())
# print((foundation.forecast(model, 100 * x) / foundation.forecast(model, x)).median())
# ```
# ````
#
# **2.** Probe the encoder for the restoring force at *every* step, and not only the last.
#
# ````{admonition} Solution
# :class: dropdown
# `patch=16` has each token read its own 16 steps. The slice drops the special token at the end, which has none.
#
# ```python
# angles = [foundation.draw("pendulum", split, 200).past for split in ("train", TESTS[0])]
# train, test = ([(angle, -angle.sin())] for angle in angles)
# print(phyip.audit(foundation.chronos("tiny"), train, test, "encoder.block.*[:, :-1]", patch=16))
# ```
# ````
#
# **3.** Does a larger model forecast every period alike?
#
# ````{admonition} Solution
# :class: dropdown
# This downloads 191 MB. Compare the spread of its errors with the tiny model's.
#
# ```python
# for row in scan("small"):
#     print(row["period"], f"{row['error']:.0%}")
# ```
# ````
#
# To run this chapter on a larger model: `phyip run 14 -p chronos mini`.
