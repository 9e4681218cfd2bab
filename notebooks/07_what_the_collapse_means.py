# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What the collapse means
#
# Does fine-tuning erase physics? In [the observer effect](05_observer_effect.ipynb) a frozen probe beat a fine-tuned
# model, and the paper reads that as showing that the model holds Newton's law, and that fine-tuning erases it.
#
# **In our models, a short run of the paper's fine-tune does not.** It moves the force, so that the old probe does worse, but a probe that
# is fitted afresh reads it about as well as before. This chapter shows that, repeats it at the paper's length, and asks
# what else explains the probe's lead.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout
long_step = True  # False takes the backbones whose coarse bins hide the force

# %%
from dataclasses import replace
from functools import partial

import numpy as np
import torch

import phyip
from phyip import orbits
from phyip.adaptation import Protection, removing
from phyip.orbits import claims, figures, readings, size_record
from phyip.runs import chapter, page, plots

run = chapter.start(
    "07_what_the_collapse_means",
    profile=profile,
    seed=seed,
    device=device,
    retrain=retrain,
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)
data = orbits.Data.draw(run.settings)
step = orbits.time_step(run.settings)

# %% [markdown]
# ## Erased, or only moved?
#
# We keep [the reading that is closest to the paper](05_observer_effect.ipynb): the force over its peak, on the OOD orbits
# whose force the models can see. First come probes on the frozen models, and on untrained ones for a later section.

# %%
reading = readings.CLOSEST
visible = data.ood[reading.counted(data.ood, run.settings)]
backbones = orbits.each_backbone(run.settings)


def score(prediction, reading=reading):
    return reading.score(prediction, data.ood, run.settings)


def papers_probe(extract):
    """Ridge with α = 1 on 10,000 broad labels, at the block that validation chooses."""
    target = reading.labels
    return orbits.choose_probe(extract, data.train, data.validation, target=target)


# %%
def fresh_probes(model):
    """The paper's probe, and the same on the last block."""
    extract = orbits.remembering(partial(orbits.blocks, model))  # one pass for both
    ood = extract(data.ood)
    yield {"readout": "fresh", **score(papers_probe(extract)(ood))}
    last = list(ood)[-1]
    deep = phyip.fit_probe(extract(data.train)[last], reading.labels(data.train))
    yield {"readout": "last", **score(deep.predict(ood[last]))}


def probe_frozen(encoding, backbone, method, settings):
    """Fresh probes on a pretrained backbone, or on that model at initialisation."""
    model = orbits.pretrained(encoding, backbone, settings)
    if method == "untrained":
        model = orbits.untrained(model.architecture, backbone).to(settings.device)
    return fresh_probes(model)


frozen = run.grid(probe_frozen, backbones, method=["probe", "untrained"])

# %% [markdown]
# Take the backbone that the paper's narrow fine-tune leaves behind. If the *old* probe fails on it, the force is no
# longer where it was. If a *fresh* probe fails too, no linear map can read it any more.


# %%
def probe_after_tuning(encoding, backbone, method, settings):
    """The paper's fine-tune on 80 narrow labels, then each readout of its backbone."""
    model = orbits.pretrained(encoding, backbone, settings)
    old = papers_probe(partial(orbits.blocks, model))
    ten_each = orbits.few_labels(data.narrow, settings.seed)
    options = {"weights": ten_each, "target": reading.labels}
    options["store"] = method == "full"  # chapter 5 made these too
    if method == "protected":  # for a later section
        unlabelled = orbits.seen(data.train).split(orbits.PAPER_ORBITS)  # 8 a batch
        options["protect"] = Protection(old.layer, old.probe, unlabelled)
    tuned = orbits.fine_tune(model, data.narrow, method, settings, **options)

    yield {"readout": "head", **score(orbits.predict(tuned, data.ood))}
    yield {"readout": "old", **score(old(orbits.blocks(tuned.backbone, data.ood)))}
    if method == "full":
        yield from fresh_probes(tuned.backbone)


readouts = frozen + run.grid(probe_after_tuning, backbones, method="full")

# %% tags=["hide-input"]
page.table(
    figures.erasure_table(readouts),
    "A fresh probe may choose another block, so the last block, which can drift most, is shown too. The probes have the same 10,000 broad labels.",
    formats=figures.SCORE_FORMATS,
)
run.record(claims.X4, readouts)

# %% [markdown]
# (model-size)=
# ## Is it our size?
#
# The paper's model has 270 times as many weights as ours, and its fine-tune takes 10,000 steps where ours take 300. So
# {doc}`one command <../book/guide/sizes>` repeats the experiment at several sizes, and at both lengths. It is too long for a
# build, which reads its stored record.

# %%
series = size_record.table("scores").where(**vars(reading))
largest = series.where(parameters=max(series.levels("parameters")))

# %% tags=["hide-input"]
at_largest = {
    method: largest.mean("rho", method=method, steps=10_000).value
    for method in ("full", "fresh_probe")
}
frozen_rho = largest.mean("rho", method="probe").value
on_gpu = "cuda" in series.levels("device")
page.say(
    f"**At {largest.rows[0]['parameters'] / 1e6:.2g} million weights, the probe gets ρ = {frozen_rho:.2f} and the "
    f"paper's long fine-tune {at_largest['full']:z.2f}.** A probe that is fitted afresh after it gets "
    f"{at_largest['fresh_probe']:z.2f}."
    + (
        ""
        if on_gpu
        else " The series was run on a CPU only, so it stops far short of the paper's size."
    )
)

# %% tags=["hide-input"]
page.show(
    figures.rho_against_size(series),
    "The headline scores against the model's size, from the stored record. Every model was pretrained on as many orbits "
    "as the book's own, which is far fewer than the paper's.",
    alt="Correlation with the true force against the number of weights, for the probe, two lengths of fine-tuning and two "
    "controls, with the paper's three figures as stars at 109 million weights.",
)
page.table(
    figures.size_table(series),
    "The forecast's error is that of the force which it implies, and the gate allows 25%. Weight change and CKA are the "
    "last block's. They and the fresh probe follow 10,000 steps. The slow fine-tune takes 300 steps at a tenth of the rate.",
    formats=figures.SIZE_FORMATS,
)

# %% [markdown]
# ## The method, or the data?
#
# The paper blames the fine-tune's *narrow* labels, which have one star mass and low eccentricity. If so, as many *broad*
# labels, from orbits like those of pretraining, should do better. So each draw has eight orbits of each kind, alike in size
# and phase, with ten labels on each. A probe on the middle block gets the same labels.

# %%
POPULATIONS = {"narrow": orbits.NARROW, "broad": orbits.BROAD}
tokenised = [each for each in backbones if each["encoding"] == "tokens"]


def on_80_labels(encoding, backbone, draw, labels, settings):
    """The paper's fine-tune, and a probe, on one draw of labels."""
    model = orbits.pretrained(encoding, backbone, settings)
    stream = (settings.seed, backbone, draw, 1)
    sample = orbits.draw(POPULATIONS[labels], 8, "other", *stream, step=step)
    ten_each, target = orbits.few_labels(sample, settings.seed), reading.labels
    extract = partial(orbits.middle_block, model)
    probe = orbits.choose_probe(
        extract, sample, sample, labels=ten_each, target=target
    )
    yield {"method": "probe", **score(probe(extract(data.ood)))}
    tuned = orbits.fine_tune(
        model, sample, "full", settings, weights=ten_each, target=target
    )
    yield {"method": "full", **score(orbits.predict(tuned, data.ood))}


few = run.grid(on_80_labels, tokenised, draw=range(2), labels=list(POPULATIONS))

# %% [markdown]
# That is the paper's recipe, and not each method's best chance. Our first test gave them that: 704 labels of the force
# itself on 32 orbits, as many again to validate on, a loss on the relative error, and the best of five learning rates.

# %%
RATES = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2)


def labelled(labels, settings):
    """Training and validation orbits from one population."""
    stream = (settings.seed, list(POPULATIONS).index(labels))
    drawn = orbits.draw(POPULATIONS[labels], 64, "other", *stream, step=step)
    return drawn[:32], drawn[32:]


def probe_on_704(encoding, backbone, labels, settings):
    """The frozen probe, with its block and strength chosen on these labels."""
    extract = partial(orbits.blocks, orbits.pretrained(encoding, backbone, settings))
    splits = labelled(labels, settings)
    probe = orbits.choose_probe(extract, *splits, relative=True, tuned=True)
    return {"method": "probe", **score(probe(extract(data.ood)), readings.FIRST)}


# %%
def tune_on_704(encoding, backbone, labels, settings, rates=RATES):
    """Fine-tune at each learning rate, and score the one with the least loss."""
    model = orbits.pretrained(encoding, backbone, settings)
    train, validation = labelled(labels, settings)
    tune = partial(orbits.fine_tune, model, train, "full", settings)
    weights = orbits.relative_weights(orbits.force(train))
    steps = settings.pick(smoke=4, laptop=200, paper=10_000)
    tuned = {r: tune(weights=weights, steps=steps, learning_rate=r) for r in rates}

    def loss(rate):
        true = orbits.force(validation)
        squares = ((orbits.predict(tuned[rate], validation) - true) ** 2).sum(-1)
        return np.average(squares, weights=orbits.relative_weights(true))

    best = min(rates, key=loss)
    prediction = orbits.predict(tuned[best], data.ood)
    return {"method": "full", "rate": best, **score(prediction, readings.FIRST)}


# %% [markdown]
# Backbone 0 tries every learning rate, and the others take its choice.

# %%
searched = run.grid(tune_on_704, tokenised[:1], labels=list(POPULATIONS))
others = [
    point | {"labels": row["labels"], "rates": [row["rate"]]}
    for point in tokenised[1:]
    for row in searched
]
many = run.grid(probe_on_704, tokenised, labels=list(POPULATIONS))
many += searched + run.grid(tune_on_704, others)

# %% tags=["hide-input"]
cases = {"80 labels, by the paper's recipe": few, "704 labels, at best": many}
page.show(
    figures.score_panels(cases, "labels", "{} labels".format),
    "The probe and the fine-tune with equal labels, on tokenised models, with 95% intervals. The right column has our "
    "first reading's target and test orbits, so compare only within a column.",
    alt="Correlation and percentage error of the frozen probe and the full fine-tune, with narrow and with broad "
    "labels, under two recipes.",
)
leads = partial(few.difference, "rho", method=("probe", "full"))
lead = {labels: leads(labels=labels) for labels in POPULATIONS}
best_lead = many.difference("rho", method=("probe", "full"), labels="narrow")
breadth = few.difference("rho", method="full", labels=("broad", "narrow"))
page.measured(
    f"With 80 labels, the probe's lead in ρ is {lead['narrow']:+.2f} if they are narrow, and {lead['broad']:+.2f} if they "
    f"are broad. Broad ones change the fine-tune's ρ by {breadth:+z.2f}. With 704 narrow labels and each method at its "
    f"best, the lead is {best_lead:+.2f}."
)
run.record(claims.X3, few, many)
note = "80 labels of each kind on the tokenised backbones, with two draws for each, which count as independent."
gate = orbits.gate(run.settings, visible)
run.record(claims.O12, few, note=note, gate=gate, first=many)

# %% [markdown]
# ## Can fine-tuning be made safe?
#
# The paper leaves this to future work. We try two remedies on its narrow labels. *Probe, then tune* starts the head as a
# ridge probe, so that early gradients do not bend the backbone to suit a random head {cite:p}`kumar2022finetuning`.
# *Protected* tuning adds a penalty on any change in what the old probe $W$ predicts,
#
# $$\frac{\mathbb E\,\lVert W h'(x) - W h(x)\rVert^2}{\operatorname{Var}(W h)},$$
#
# over unlabelled broad orbits $x$. It uses the old probe, and so the labels behind it. So it only answers whether a known probe
# can be spared. Three tokenised backbones will do.

# %%
remedies = ["probe_then_tune", "protected"]
three = tokenised[:3]
remedied = readouts.where(encoding="tokens", backbone=[x["backbone"] for x in three])
remedied += run.grid(probe_after_tuning, three, method=remedies)

# %% tags=["hide-input"]
page.table(
    figures.remedy_table(remedied),
    "A safe method keeps the old probe at the scores of the first row.",
    formats=figures.SCORE_FORMATS,
)
run.record(claims.X7, remedied)

# %% [markdown]
# ## Does the probe beat its controls?
#
# Nothing can be erased that was never there. The paper lacks three controls, and the first is the untrained model. The
# second has no model. It is a probe on *lagged inputs*, the last three positions, which tables call "Raw input, 3 steps".
# They are either exact or rounded to the bins that a tokenised model gets.


# %%
def probe_inputs(binned, settings):
    """A probe on three positions, with α tuned."""
    tokenise = orbits.pretrained("tokens", 0, settings).tokenise

    def extract(sample):
        if binned:
            bins = tokenise(torch.tensor(sample.position))
            sample = replace(sample, position=bins.numpy().astype(float))
        return orbits.positions(sample, steps=3)

    options = {"tuned": True, "target": reading.labels}
    probe = orbits.choose_probe(extract, data.train, data.validation, **options)
    return score(probe(extract(data.ood)))


inputs = run.grid(probe_inputs, binned=[False, True])

# %% [markdown]
# The third is a *wrong law*: a pull $c\,(r / r_0)^p$ with the wrong power, which is handed the true position and the
# closest approach $r_0$. With $p = 1$ it is a spring.


# %%
def wrong_law(power):
    """The scores of that pull, with c fitted on the training orbits."""

    def pull(sample):
        closest = sample.size * (1 - sample.eccentricity)
        position = orbits.at_next_step(sample.position)
        return orbits.gravity(position, closest[:, None] ** -power, power)

    guess = pull(data.train)
    c = (guess * reading.labels(data.train)).sum() / (guess**2).sum()
    return score(c * pull(data.ood))


laws = run.grid(wrong_law, power=[-1, 0, 1])

# %% tags=["hide-input"]
page.table(
    figures.control_table(frozen, inputs, laws),
    "The probe and its controls.",
    formats=figures.CONTROL_FORMATS,
)

# %% [markdown]
# Compare each frozen probe with its own untrained model first, and then with the rows that have no model at all. Where
# one of those does as well, the probe's score is no evidence of a learned law.
#
# Between the untrained model and the pretrained one lie the snapshots of pretraining. Does the force become easier to
# decode as the forecast improves?


# %%
def probe_snapshots(encoding, settings):
    """At each kept step of backbone 0, the forecast's error and the probe's scores."""
    for trained, model in orbits.history(settings, encoding).items():
        extract = partial(orbits.blocks, model)
        probe = orbits.choose_probe(
            extract, data.train, data.validation, relative=True, tuned=True
        )
        forecast = orbits.one_step(model, data.test)["rmse"]
        for split, sample in {"test": data.test, "ood": visible}.items():
            scores = orbits.score(probe(extract(sample)), sample)
            yield {"step": trained, "forecast": forecast, "split": split, **scores}


snapshots = run.grid(probe_snapshots, encoding=orbits.ENCODINGS)

# %% tags=["hide-input"]
page.show(
    figures.along_pretraining(snapshots),
    "Decodability along the pretraining of backbone 0, for a probe on the force itself that minimises the relative error. The numbers are "
    "training steps, and step 0 is the untrained model.",
    alt="The probe's percentage error against the model's forecast error at several points of training, in and out of "
    "distribution.",
)

# %% [markdown]
# ## Is it held, used and obeyed?
#
# Now we put three backbones of each kind through [the audit's whole ladder](04_audit_your_model.ipynb). The target is the force at the
# latest position, one step before the paper's and not rescaled, since that is the one that a forecast needs. It is weighted so that errors
# are relative, and each probe and control chooses its own $\alpha$.
#
# - The **rivals** are the laws $r^{-1.5}$ and $r^{-2.5}$, with the star's true mass.
# - The **reference** is the model of a world where gravity goes as $r^{-1.5}$. There is none with tokens.
# - The audit tests **use** by erasing the force from the probed block, and we ask what that does to the forecast's error.
# - A forecast $\hat x_{t+1}$ **implies** the force $(\hat x_{t+1} - 2x_t + x_{t-1}) / \Delta t^2$, with no probe at all.


# %%
def power_law(position, power):
    """The force M r^power at each of a model's inputs."""
    return orbits.gravity(
        position.numpy(), orbits.star_mass(position, step)[:, None], power
    )


def forecast_error(position, forecast):
    """The squared error in AU², wherever the inputs hold the next position."""
    return ((forecast[:, 2:-1] - position[:, 3:]) ** 2).mean(-1)


def weighted(sample, target=orbits.present_force):
    """Batches that are weighted for the relative error."""
    weights = orbits.relative_weights(target(sample))
    return orbits.batches(sample, 32, weights, target=target)


RIVALS = {f"power {p:g}": partial(power_law, power=p) for p in (-1.5, -2.5)}
IMPLIED = partial(orbits.implied_force, step=step)
ERASING = {"intervene": True, "loss": forecast_error}
ERASING["forward"] = lambda model, position: model.forecast(position)


# %% [markdown]
# A report becomes a row for each split and rung, and one for each split's verdict, scores and losses.


# %%
def rows_of(report):
    yield from report.evidence.to_dict("records")
    for split, verdict in report.verdict.items():
        scores = report.scores.query("chosen and split == @split")[["method", "r2"]]
        losses = report.loss.query("split == @split")[["loss", "value"]]
        row = {"split": split, "verdict": verdict, "law": report.law[split] or "none"}
        yield row | dict(scores.values) | dict(losses.values)


# %% [markdown]
# The probes are fitted on the validation orbits, and tested on as many broad ones and on half of the scored OOD orbits.


# %%
def climb(encoding, backbone, world, settings):
    """One backbone's ladder. `world` is the power of the reference's law."""
    model = orbits.pretrained(encoding, backbone, settings)
    options = {"rivals": RIVALS, "implied": IMPLIED, **ERASING}
    if encoding == "continuous":
        other = orbits.Population(exponent=world)
        options["reference"] = orbits.pretrained_on(other, settings)
    train = weighted(data.validation)
    tests = {"broad": weighted(data.test), "OOD": weighted(visible[::2])}
    report = phyip.audit(
        model, train, tests, "blocks.*", seed=settings.seed, **options
    )
    return rows_of(report)


ladders = run.grid(climb, [x for x in backbones if x["backbone"] < 3], world=-1.5)

# %% tags=["hide-input"]
page.table(
    figures.rung_table(ladders, encoding="Models", split="Split"),
    "The audit's answers, counted over backbones. The reference is the model of the world with power −1.5.",
)
page.table(
    figures.ladder_scores(ladders),
    "Weighted R², as the mean over backbones. The raw input has up to eight positions at full precision, which a "
    "tokenised model never gets. The last column is the relative error of the force that the forecast implies, which "
    "nine samples in ten stay within.",
    formats=figures.LADDER_FORMATS,
)

# %% tags=["hide-input"]
KINDS = {"tokens": "tokenised", "continuous": "continuous"}
verdicts = {
    case: plots.counted(rows.values("verdict"))
    for case, rows in ladders.groups("encoding", "split").items()
}
laws_named = ladders.values("law")
page.measured(
    f"The layer adds enough to its controls in {ladders.values('answer', question='beyond_controls').count('yes')} of "
    f"these {len(laws_named)} ladders. The audit names Newton's law in {laws_named.count('target')}, and a rival in "
    f"{sum(law in RIVALS for law in laws_named)}."
)

# %% [markdown]
# A tokenised model can pass [its gate](01_first_probe.ipynb) and still fail this last rung. The gate takes the median error.
# The rung asks nine samples in ten to be within 10%, and the weakest forces are the hardest.
#
# The second rung is hard to pass with 24 positions of context: the raw input already holds the force, which leaves a layer
# little to add.

# %% tags=["hide-input"]
audited = (
    "The audit was given rivals, and fitted for the relative error. "
    + " ".join(
        f"On the {kind} backbones it says {verdicts[encoding, 'broad']} in distribution, and "
        f"{verdicts[encoding, 'OOD']} outside it."
        for encoding, kind in KINDS.items()
    )
)
run.record(
    claims.X2,
    frozen,
    inputs,
    laws,
    note="ρ is within an orbit, which flatters a spring, so the chapter also gives the MAPE. "
    + audited,
)

# %% [markdown]
# ### What erasure shows
#
# The audit erases a quantity by moving the block's output along its *covariance* with what the probe reads, until the probe
# reads only the mean. Each control is a random edit of the same size that leaves the reading alone.
#
# It is tempting to project out the probe's own weights instead. But those point where the block varies little, to cancel
# other signals, so the model may hardly notice. We try that too. We also erase a quantity
# that the model has no use for as a force: a spring's pull.


# %%
def spring(sample):
    """A pull in proportion to the distance, at the latest position."""
    return -sample.position[:, orbits.WARM_UP : -1]


def other_edits(encoding, settings):
    """What two other edits of backbone 0 multiply its forecast's MSE by."""
    model = orbits.pretrained(encoding, 0, settings)
    extract = orbits.remembering(partial(orbits.blocks, model))
    chosen = orbits.choose_probe(extract, data.train, data.validation)
    centre = extract(data.train)[chosen.layer].mean((0, 1))
    intact = orbits.one_step(model, data.test)["rmse"].value
    with removing(model, chosen.layer, chosen.probe.weight, centre=centre):
        damaged = orbits.one_step(model, data.test)["rmse"].value
    splits = [weighted(sample, spring) for sample in (data.validation, data.test)]
    report = phyip.audit(model, *splits, chosen.layer, controls=(), **ERASING)
    loss = report.loss.set_index("loss")["value"].reindex(["before", "erased"])
    row = {
        "weights": (damaged / intact) ** 2,
        "spring": 1 + loss.erased / loss.before,
    }
    return row | {"spring_used": report.answers()["used"]}


edits = run.grid(other_edits, encoding=orbits.ENCODINGS)

# %% tags=["hide-input"]
page.show(
    figures.removal(ladders, edits),
    "What each edit does to the forecast on broad orbits, with a dot for each backbone. The last two were tried on "
    "backbone 0, at the block of the paper's probe.",
    alt="For each encoding, the factor by which the forecast's error grows when the force is erased, under random "
    "edits, when a spring's pull is erased, and when the probe's weights are projected out.",
)
paragraphs = [
    f"In the {KINDS[encoding]} models, erasing the force multiplies the forecast's MSE by {intact.value:,.0f}, which is "
    f"{random:.1f} times what random edits leave. In backbone 0, "
    f"projecting out the probe's weights multiplies it by {edits.one('weights', encoding=encoding):,.1f}, and erasing the "
    f"spring's pull by {edits.one('spring', encoding=encoding):,.0f}."
    for encoding, (intact, random) in claims.erasure_factors(ladders).items()
]

# %% tags=["hide-input"]
caution = (
    "The audit calls a spring's pull used as well. Both forces go with the position, which every forecast needs, so "
    "this does not show that the force is used as a force."
    if "yes" in edits.values("spring_used")
    else "The audit does not call a spring's pull used."
)
page.measured("\n\n".join([*paragraphs, caution]))
use = plots.counted(ladders.values("answer", question="used", split="broad"))
run.record(
    claims.X6,
    ladders,
    note=f"Erasure along the covariance, on broad orbits. Asked whether the force is used, the audit answers: {use}. {caution}",
)

# %% [markdown]
# ## What to conclude


# %% tags=["hide-input"]
def side(estimate, below, above, unclear):
    return below if estimate.high < 0 else above if estimate.low > 0 else unclear


def standing(lead):
    return side(lead, "behind", "ahead of", "not clearly different from")


change = partial(claims.change_in_rho, readouts, "tokens")
kept = readouts.mean("rho", encoding="tokens", method="full", readout="fresh")
erases = "does not erase" if change("fresh").low > -0.05 else "may erase some of"
page.say(
    f"**Fine-tuning {erases} the force here.** It changes the old probe's ρ by {change('old'):+z.2f}, and that of a probe "
    f"fitted afresh by {change('fresh'):+z.2f}, to {kept.value:.2f}.\n\n"
    f"**With the same 80 narrow labels** the probe is {standing(lead['narrow'])} the fine-tune, with a lead of "
    f"{lead['narrow'].value:+z.2f}. With 704 labels, another loss and a tuned rate, it is {standing(best_lead)} it, with "
    f"{best_lead.value:+z.2f}.",
)

# %% tags=["hide-input"]
page.say(
    f"- Broad labels {side(breadth, 'harm', 'help', 'make no clear difference to')} the fine-tune's ρ.\n"
    f"- In the last block, which can drift most, the force is {side(change('last'), 'harder', 'easier', 'not clearly harder')} "
    "to read after fine-tuning.\n"
    f"- {audited} `trivial` means that a control does about as well, and `absent` that no probe reads it."
)

# %% [markdown]
# So a poor score after fine-tuning does not show that physics was erased. That takes equal labels, a fresh probe, and
# controls which show that the physics was there. Our models are far smaller than the paper's, and
# these fine-tunes learn the force itself. [Chapter 13](13_when_is_a_law_learned.ipynb) also tries one that learns something else.
#
# ## Exercises
#
# **1.** Why can erasing the force wreck the forecast even if the model makes no use of the force?
#
# ```{admonition} Solution
# :class: dropdown
# The force points opposite to the position, so the activations that vary with it are largely those that vary with the
# position, and every forecast needs the position. An erasure tests a direction, not the name that we give it.
# ```
#
# **2.** Three lagged positions give the acceleration under any law. Name a quantity of the orbit that they cannot give
# linearly, and audit it.
#
# ````{admonition} Solution
# :class: dropdown
# The star's mass, which is $\lVert F\rVert r^2$. It does not change when the orbit is rotated, so no linear map of
# positions can follow it.
#
# ```python
# def mass(sample):
#     return [(orbits.seen(sample), np.tile(sample.mass[:, None], 24))]
#
# model = orbits.pretrained("continuous", 0, run.settings)
# print(phyip.audit(model, mass(data.train), mass(data.test), "blocks.*"))
# ```
# ````
#
# **3.** Narrow labels have one star mass *and* low eccentricity. Where broad labels help a method, which of the two matters?
#
# ````{admonition} Solution
# :class: dropdown
# Add a kind of labels that is narrow only in mass, and run the chapter again. The figure of equal labels gains a group of marks.
#
# ```python
# POPULATIONS["one mass"] = orbits.Population(star_mass=(1.0, 1.0))
# ```
#
# Put that line after the definition of `POPULATIONS`. If its marks lie beside the narrow ones, the mass is what matters.
# ````
#
# To run this chapter on other orbits and labels: `phyip run 07 -p seed 1`.
