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
# In [the observer effect](05_observer_effect.ipynb) a frozen probe met a fine-tuned model. The paper reads such a
# comparison as showing that the model holds Newton's law, and that fine-tuning erases it. Other explanations fit the same
# table. This chapter runs the experiments that tell them apart.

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
from phyip.orbits import claims, figures
from phyip.runs import chapter, page, plots
from phyip.style import LABELS

run = chapter.start(
    "07_what_the_collapse_means",
    profile=profile,
    seed=seed,
    device=device,
    retrain=retrain,
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)

# %% [markdown]
# ## The method, or the data?
#
# The paper's probe has thousands of varied labels, and its fine-tune a few narrow ones. Here every method gets the same
# 704 labels on 32 orbits, either *narrow* (one star mass and low eccentricity, but all sizes) or *broad* (like pretraining).
# Its validation orbits are of the same kind, so a narrow run never sees a broad label.

# %%
data = orbits.Data.draw(run.settings)
backbones = orbits.each_backbone(run.settings)
step = orbits.time_step(run.settings)
POPULATIONS = {"narrow": orbits.NARROW, "broad": orbits.BROAD}


def labelled(labels, settings):
    """Training and validation orbits from one population."""
    stream = list(POPULATIONS).index(labels)
    drawn = orbits.draw(
        POPULATIONS[labels], 64, "other", settings.seed, stream, step=step
    )
    return drawn[:32], drawn[32:]


# %% [markdown]
# All methods minimise the relative error. First the frozen probe.


# %%
def probe_on_labels(encoding, backbone, settings):
    """The frozen probe, with its block and strength chosen on each kind of labels."""
    extract = partial(orbits.blocks, orbits.pretrained(encoding, backbone, settings))
    ood = extract(data.ood)
    for labels in POPULATIONS:
        train, validation = labelled(labels, settings)
        probe = orbits.choose_probe(
            extract, train, validation, relative=True, tuned=True
        )
        yield {"labels": labels, **orbits.score(probe(ood), data.ood)}


probed = run.grid(probe_on_labels, backbones).assign(method="probe")


# %% [markdown]
# Each fine-tune takes 200 steps, at the best of five learning rates on the validation orbits. So each method has its best
# chance, which is not the paper's protocol in loss, labels or learning rate.

# %%
RATES = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2)


def tune_on_labels(encoding, backbone, labels, method, settings, rates=RATES):
    """Fine-tune at each learning rate, and score the one with the least loss."""
    model = orbits.pretrained(encoding, backbone, settings)
    train, validation = labelled(labels, settings)
    tune = partial(orbits.fine_tune, model, train, method, settings)
    weights = orbits.relative_weights(orbits.force(train))
    steps = settings.pick(smoke=4, laptop=200, paper=10_000)
    tuned = {r: tune(weights=weights, steps=steps, learning_rate=r) for r in rates}

    def loss(rate):
        true = orbits.force(validation)
        squares = ((orbits.predict(tuned[rate], validation) - true) ** 2).sum(-1)
        return np.average(squares, weights=orbits.relative_weights(true))

    best = min(rates, key=loss)
    prediction = orbits.predict(tuned[best], data.ood)
    return {"rate": best, **orbits.score(prediction, data.ood)}


# %% [markdown]
# Backbone 0 of each encoding tries every learning rate, and the others take its choice.

# %%
first = run.grid(
    tune_on_labels,
    encoding=orbits.ENCODINGS,
    backbone=0,
    labels=list(POPULATIONS),
    method=["last_layer", "probe_then_tune", "full", "scratch"],
)
others = [
    point | {"labels": row["labels"], "method": row["method"], "rates": [row["rate"]]}
    for point in backbones
    if point["backbone"] > 0
    for row in first.where(encoding=point["encoding"])
]
equal = probed + first + run.grid(tune_on_labels, others)

# %% tags=["remove-input"]
page.show(
    figures.score_panels(equal, "labels", "{} labels".format),
    "Five ways to predict the force on the OOD orbits, given the same narrow or the same broad labels. The models on "
    "the left read tokens, like the paper's, and those on the right read real numbers. "
    "Each mark is the mean over backbones, with its 95% interval.",
    alt="Correlation and percentage error of five methods, once with narrow and once with broad labels, for token and "
    "continuous models.",
)

# %% tags=["remove-input"]
effect = partial(equal.difference, "pearson_within", encoding="tokens")
narrow = effect(method=("full", "probe"), labels="narrow")
broad = effect(method=("full", "probe"), labels="broad")
breadth = effect(method="full", labels=("broad", "narrow"))
pretraining = effect(method=("full", "scratch"), labels="broad")
page.measured(
    f"With tokens and equal labels, full fine-tuning differs from the frozen probe by {narrow:+.2f} in ρ on narrow "
    f"labels, and by {broad:+.2f} on broad ones. Broad labels change the fine-tune's ρ by {breadth:+z.2f}. Starting from "
    f"the pretrained weights is worth {pretraining:+.2f} over starting from scratch, on broad labels."
)
rates = {LABELS[name]: ("rate", {"method": name}) for name in first.levels("method")}
page.table(
    figures.mean_table(first, rates, encoding="Models", labels="Labels"),
    f"The learning rates, chosen among {len(RATES)} from {min(RATES):g} to {max(RATES):g} on backbone 0 and shared by any others.",
    formats="g",
)
run.record(claims.X3, equal)
run.record(
    claims.O12,
    equal,
    note=f"Tokenised models, 704 labels of each kind and a tuned learning rate. The narrow fine-tune's ρ differs from the probe's by {narrow:+.2f} here. Without a collapse to explain, this does not test the paper's case of 80 labels.",
    gate=orbits.gate(run.settings),
)

# %% [markdown]
# ## Does the probe beat its controls?
#
# Here is the paper's own protocol, with the controls that it lacks. The first is the same probe on the untrained model. We
# also fit a probe on the last block, which the next section needs. `orbits.remembering` only spares the model a second
# pass over the same orbits.


# %%
def fresh_probes(extract):
    """The paper's probe on the block that validation chooses, and on the last."""
    probe = orbits.choose_probe(extract, data.train, data.validation)
    ood = extract(data.ood)
    yield {"readout": "fresh", **orbits.score(probe(ood), data.ood)}
    last = list(ood)[-1]
    deep = phyip.fit_probe(extract(data.train)[last], orbits.force(data.train))
    yield {"readout": "last", **orbits.score(deep.predict(ood[last]), data.ood)}


def probe_frozen(encoding, backbone, method, settings):
    """Fresh probes on a pretrained backbone, or on that model at initialisation."""
    model = orbits.pretrained(encoding, backbone, settings)
    if method == "untrained":
        model = orbits.untrained(model.architecture, backbone).to(settings.device)
    return fresh_probes(orbits.remembering(partial(orbits.blocks, model)))


frozen = run.grid(probe_frozen, backbones, method=["probe", "untrained"])

# %% [markdown]
# The second has no model. It is a probe on *lagged inputs*, the last three positions, which tables call "Raw input, 3 steps".
# They are either exact or rounded to the bins that a tokenised model gets.


# %%
def probe_inputs(binned, tuned, settings):
    """A probe on three positions, with α = 1 or with α tuned."""
    tokenise = orbits.pretrained("tokens", 0, settings).tokenise

    def extract(sample):
        if binned:
            bins = tokenise(torch.tensor(sample.position))
            sample = replace(sample, position=bins.numpy().astype(float))
        return orbits.positions(sample, steps=3)

    probe = orbits.choose_probe(extract, data.train, data.validation, tuned=tuned)
    return orbits.score(probe(extract(data.ood)), data.ood)


inputs = run.grid(probe_inputs, binned=False, tuned=[False, True])
inputs += run.grid(probe_inputs, binned=True, tuned=True)

# %% [markdown]
# The third is a *wrong law*: a formula $c\,M r^p$ that is handed the true position and mass, and has the wrong power. With
# $p = 1$ it is a spring.


# %%
def wrong_law(power):
    """The scores of c M r^power, with c fitted on the training orbits."""

    def pull(sample):
        position = orbits.at_next_step(sample.position)
        return orbits.gravity(position, sample.mass[:, None], power)

    guess = pull(data.train)
    c = (guess * orbits.force(data.train)).sum() / (guess**2).sum()
    return orbits.score(c * pull(data.ood), data.ood)


laws = run.grid(wrong_law, power=[-1, 0, 1])

# %% tags=["remove-input"]
page.table(
    figures.control_table(frozen, inputs, laws),
    "On the 50 OOD sets. The angle is between the predicted and the true force.",
    formats=figures.CONTROL_FORMATS,
)

# %% [markdown]
# Compare each frozen probe with its own untrained model first, and then with the rows that have no model at all. Where
# one of those does as well, the probe's score is no evidence of a learned law. The audit, further down, gives a verdict on each backbone.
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
        for split, sample in {"test": data.test, "ood": data.ood}.items():
            scores = orbits.score(probe(extract(sample)), sample)
            yield {"step": trained, "forecast": forecast, "split": split, **scores}


snapshots = run.grid(probe_snapshots, encoding=orbits.ENCODINGS)

# %% tags=["remove-input"]
page.show(
    figures.along_pretraining(snapshots),
    "Decodability along the pretraining of backbone 0, for a probe that minimises the relative error. The numbers are "
    "training steps, and step 0 is the untrained model.",
    alt="The probe's percentage error against the model's forecast error at several points of training, in and out of "
    "distribution.",
)

# %% [markdown]
# ## Erased, or only moved?
#
# Take the backbone that the paper's narrow fine-tune leaves behind. If the *old* probe fails on it, the force is no
# longer where it was. If a *fresh* probe fails too, no linear map can read it any more.


# %%
def probe_after_tuning(encoding, backbone, method, settings):
    """The paper's fine-tune on 80 narrow labels, then each readout of its backbone."""
    model = orbits.pretrained(encoding, backbone, settings)
    before = partial(orbits.blocks, model)
    old = orbits.choose_probe(before, data.train, data.validation)
    options = {"weights": orbits.few_labels(data.narrow, settings.seed)}
    options["store"] = method == "full"  # the last two chapters made these too
    if method == "protected":  # for the next section
        unlabelled = orbits.seen(data.train).split(orbits.PAPER_ORBITS)  # 8 a batch
        options["protect"] = Protection(old.layer, old.probe, unlabelled)
    tuned = orbits.fine_tune(model, data.narrow, method, settings, **options)

    after = orbits.remembering(partial(orbits.blocks, tuned.backbone))
    yield {
        "readout": "head",
        **orbits.score(orbits.predict(tuned, data.ood), data.ood),
    }
    yield {"readout": "old", **orbits.score(old(after(data.ood)), data.ood)}
    if method == "full":
        yield from fresh_probes(after)


readouts = frozen + run.grid(probe_after_tuning, backbones, method="full")

# %% tags=["remove-input"]
page.table(
    figures.erasure_table(readouts),
    "On the OOD sets. A fresh probe may choose another block, so the last block, which can drift most, is shown too. The probes have the same 10,000 broad labels.",
    formats=figures.SCORE_FORMATS,
)
run.record(claims.X4, readouts)

# %% [markdown]
# ## Can fine-tuning be made safe?
#
# The paper leaves this to future work. We try two remedies on its narrow labels. *Probe, then tune* starts the head as a
# ridge probe, so that early gradients do not bend the backbone to suit a random head {cite:p}`kumar2022finetuning`.
# *Protected* tuning adds a penalty on any change in what the old probe $W$ predicts,
#
# $$\frac{\mathbb E\,\lVert W h'(x) - W h(x)\rVert^2}{\operatorname{Var}(W h)},$$
#
# over unlabelled broad orbits $x$. It uses the old probe, and so the labels behind it. It answers whether a known probe
# can be spared, and has no place in the comparison at equal labels.

# %%
remedies = ["probe_then_tune", "protected"]
remedied = readouts + run.grid(probe_after_tuning, backbones, method=remedies)

# %% tags=["remove-input"]
page.table(
    figures.remedy_table(remedied),
    "A safe method keeps the old probe at the scores of the first row.",
    formats=figures.SCORE_FORMATS,
)
KINDS = {"tokens": "tokenised", "continuous": "continuous"}
paragraphs = []
for encoding, kind in KINDS.items():
    ratio = partial(
        remedied.ratio, "mape", encoding=encoding, readout=("old", "fresh")
    )
    factor = {m: ratio(method=(m, "probe")).value for m in ("full", *remedies)}
    paragraphs.append(
        f"For the {kind} models, full fine-tuning multiplies the old probe's MAPE by {factor['full']:.2f}, "
        f"probing first by {factor['probe_then_tune']:.2f}, and protection by {factor['protected']:.2f}."
    )
page.measured("\n\n".join(paragraphs))
run.record(claims.X7, remedied)

# %% [markdown]
# ## Whose exponent is it?
#
# A probe that is fitted to Newtonian labels at all radii can learn the inverse square from the labels. To stop that, we
# pretrain continuous models in three worlds, where gravity goes as $r^{-1.5}$, $r^{-2}$ and $r^{-2.5}$. Each probe gets
# labels only on a shell of zero thickness, at exactly 1.5 AU, so they hold no trace of the exponent. A thicker shell
# would leak it, because our labels have no noise. Then we fit the power of $r$ to its predictions at all radii.


# %%
def power_off_shell(extract, train, test):
    """The power of r on `test`, from a probe on all features at the last step."""
    fitting = np.dstack(list(extract(train).values()))
    testing = np.dstack(list(extract(test).values()))
    on_shell = orbits.force(train)[:, -1]
    probe = phyip.fit_probe(fitting[:, -1], on_shell, "auto", standardise=True)
    force, r = probe.predict(testing[:, -1:]), orbits.radius(test)[:, -1:]
    return orbits.powers(force, p=r, q=test.mass[:, None])["p"]


# %% [markdown]
# One more thing could supply the exponent: the orbits. A second difference of positions gives the force in any world.
# So we also probe all three models on the orbits and labels of Newton's world. A model that has *memorised* its law
# will keep its own exponent there, and one that *measures* the curve in front of it will give about −2.
# There is a third outcome. On one shell the force is also just a spring times $M$, so a probe may fit it that way and
# extrapolate to neither. The test then says nothing about what the model holds.


# %%
def probe_world(world, tested_on, settings):
    """The model of the world with this exponent, on its own orbits or on Newton's."""
    own = orbits.Population(exponent=world)
    model = orbits.pretrained_on(own, settings)
    untrained = orbits.untrained(model.architecture, 0).to(settings.device)
    population = own if tested_on == "own" else orbits.BROAD
    pool, count = settings.pick(smoke=(200, 30), laptop=(8000, 800))
    train = orbits.ending_on_shell(population, pool, settings.seed, step)
    test = orbits.draw(population, count, "test", settings.seed, 2, step=step)
    sources = {
        "probe": partial(orbits.blocks, model),
        "untrained": partial(orbits.blocks, untrained),
        "raw_history": partial(orbits.positions, steps=3),
    }
    for method, extract in sources.items():
        yield {"method": method, "p": power_off_shell(extract, train, test)}


worlds = run.grid(probe_world, world=orbits.EXPONENTS, tested_on=["own", "newton"])

# %% tags=["remove-input"]
page.show(
    figures.worlds(worlds),
    "The exponent outside the shell, from a probe on all blocks. There is one backbone for each world, so the 95% "
    "intervals cover only the choice of test orbits.",
    alt="Fitted exponent against the world's exponent for the probe, the untrained model and lagged inputs, beside a "
    "diagonal line. Left on each world's own orbits, right on Newtonian orbits.",
)

# %% tags=["remove-input"]
slope = {
    case: claims.slope(rows, against="world").value
    for case, rows in worlds.groups("method", "tested_on").items()
}
powers = worlds.values("p", method="probe", tested_on="own")
page.measured(
    "A line in the figure has a slope of 1 if the fitted exponent follows the model's world. On its own orbits the probe has a slope of "
    f"{slope['probe', 'own']:.2f}, the untrained model {slope['untrained', 'own']:.2f} and lagged inputs {slope['raw_history', 'own']:.2f}. On Newtonian orbits, where "
    f"only pretraining differs, the probe's slope is {slope['probe', 'newton']:.2f}. "
    + (
        "The probe's exponents are far from every world's, which is the third outcome. So this test cannot say "
        "whether the model or the labels supplied the grid-searched probe's exponent."
        if min(power.low for power in powers) > -1
        else "Compare the probe's exponents with the dashed line."
    )
)
note = "One continuous backbone for each world."
run.record(claims.X5, worlds, note=note)

# %% [markdown]
# ## Is it held, used and obeyed?
#
# Now we put every backbone through [the audit's whole ladder](04_audit_your_model.ipynb). The target is the force at the
# latest position, one step before the paper's, since that is the one that a forecast needs. It is weighted so that errors
# are relative, and each probe and control chooses its own $\alpha$. So the verdicts can differ from those by
# [the paper's recipe](05_observer_effect.ipynb).
#
# - The **rivals** are the laws of the other two worlds, with the star's true mass.
# - The **reference** is the model of one of those worlds. There is none with tokens.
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
# The probes are fitted on the validation orbits, and tested on as many broad ones and on a quarter of the OOD orbits.


# %%
def climb(encoding, backbone, world, settings):
    """One backbone's ladder. `world` is the power of the reference's law."""
    model = orbits.pretrained(encoding, backbone, settings)
    options = {"rivals": RIVALS, "implied": IMPLIED, **ERASING}
    if encoding == "continuous":
        other = orbits.Population(exponent=world)
        options["reference"] = orbits.pretrained_on(other, settings)
    train = weighted(data.validation)
    tests = {"broad": weighted(data.test), "OOD": weighted(data.ood[::4])}
    report = phyip.audit(
        model, train, tests, "blocks.*", seed=settings.seed, **options
    )
    return rows_of(report)


ladders = run.grid(climb, backbones, world=-1.5)
steeper = run.grid(climb, encoding="continuous", backbone=0, world=-2.5)

# %% tags=["remove-input"]
page.table(
    figures.rung_table(ladders, encoding="Models", split="Split"),
    "The audit's answers, counted over backbones. The reference is the model of the world with power −1.5.",
)
page.table(
    figures.ladder_scores(ladders),
    "Weighted R², as the mean over backbones. The raw input has up to eight positions at full precision, which a "
    "tokenised model never gets. The last column is the error of the force that the forecast implies, in percent of the "
    "force's spread. It is a root mean square, so the worst relative errors count most.",
    formats=figures.LADDER_FORMATS,
)
page.table(
    figures.reason_table(steeper.where(split="broad")),
    "One ladder in the audit's own words: continuous backbone 0 on broad orbits, here against the model of the world "
    "with power −2.5. On the second rung, the model's layer and the random ones are each read together with the raw input.",
)

# %% [markdown]
# Two yardsticks for the implied force need no model. The true next position shows how exact a second difference is at
# our step. Repeating the last second difference is what a forecaster with no law could do.

# %%
exact = IMPLIED(orbits.seen(data.test), data.test.position[:, 1:])
present = orbits.present_force(data.test)
against = partial(phyip.score, vector=True, weights=orbits.relative_weights(present))
floor, repeated = (
    np.sqrt(1 - against(guess, present)["r2"].value)
    for guess in (exact[:, 2:], exact[:, 1:-1])
)

# %% tags=["remove-input"]
verdicts = {
    case: plots.counted(rows.values("verdict"))
    for case, rows in ladders.groups("encoding", "split").items()
}
laws_named = ladders.values("law")
implied = ladders.where(question="obeyed")
paragraphs = [
    f"The layer adds enough to its controls in {ladders.values('answer', question='beyond_controls').count('yes')} of "
    f"these {len(laws_named)} ladders. "
    f"The audit names Newton's law in {laws_named.count('target')}, and a rival in "
    f"{sum(law in RIVALS for law in laws_named)}. On broad orbits the true next position implies the force with an "
    f"error of {floor:.1%}, and repeating the last one with {repeated:.0%}."
]
for encoding, kind in KINDS.items():
    inside, outside = (
        implied.mean("value", encoding=encoding, split=split).value
        for split in ("broad", "OOD")
    )
    paragraphs.append(
        f"The {kind} models' forecasts imply it with an error of {inside:.0%} there, which is "
        f"{'better' if inside < repeated else 'worse'} than repeating, and of {outside:,.0%} on the OOD sets."
    )
page.measured("\n\n".join(paragraphs))

# %% [markdown]
# A tokenised model can pass [its gate](01_first_probe.ipynb) and still fail this last rung. The gate takes the median error.
# The rung takes the root mean square, which is set by the orbits that go beyond 3 AU, where the force is weakest.
#
# The middle rungs are hard to pass with 24 positions of context. The raw input already holds the force, which leaves a
# layer little to add. And a model of another world can measure the curve in front of it, so it may offer Newton's force on
# Newton's orbits as well as Newton's own model does.

# %% tags=["remove-input"]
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
    note="The paper's protocol, on the OOD sets. ρ is within an orbit, which flatters a spring, so the chapter also gives R² within. "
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

# %% tags=["remove-input"]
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

# %% tags=["remove-input"]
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


# %% tags=["remove-input"]
def side(estimate, below, above, unclear):
    return below if estimate.high < 0 else above if estimate.low > 0 else unclear


def standing(estimate):
    return side(estimate, "worse than", "better than", "not clearly different from")


change = partial(claims.change_in_rho, readouts, "tokens")
page.say(
    f"**With equal labels**, and judged by ρ, fine-tuning a tokenised model is {standing(narrow)} the frozen probe on narrow labels, and "
    f"{standing(broad)} it on broad ones. A short version of the paper's fine-tune changes the old probe's ρ by "
    f"{change('old'):+z.2f}, and that of a probe fitted afresh by {change('fresh'):+z.2f}.",
    cover=True,
)

# %% tags=["remove-input"]
stated = {
    split: rows.mean("value").value
    for split, rows in implied.where(encoding="continuous").groups("split").items()
}
deepest = change("last")
exact_inputs = effect(
    encoding="continuous", method=("full", "probe"), labels="narrow"
)
page.say(
    f"- Broad labels {side(breadth, 'harm', 'help', 'make no clear difference to')} the fine-tuned token model's ρ.\n"
    f"- In its last block, which can drift most, the narrow fine-tune changes a fresh probe's ρ by {deepest:+.3f}. "
    f"So the force is {side(deepest, 'harder', 'easier', 'not clearly harder')} to read there afterwards.\n"
    f"- {audited} `trivial` means that a control does about as well, and `absent` that no probe reads it.\n"
    f"- The continuous models' own forecasts imply Newton's force with an error of {stated['broad']:.0%} in "
    f"distribution, and of {stated['OOD']:.0%} outside it. The audit allows 10%.\n"
    f"- With continuous inputs and equal narrow labels, fine-tuning is {standing(exact_inputs)} the probe."
)

# %% [markdown]
# The shipped models are small, their fine-tunes are short, and this is one task. They show which controls a claim of erasure needs: equal labels,
# a fresh probe, and inputs with history. They cannot show how those controls would come out at 109 million parameters.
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
# Add a kind of labels that is narrow only in mass, and run the chapter again. The first figure gains a group of marks.
#
# ```python
# POPULATIONS["one mass"] = orbits.Population(star_mass=(1.0, 1.0))
# ```
#
# Put that line after the definition of `POPULATIONS`. If its marks lie beside the narrow ones, the mass is what matters.
# ````
#
# To run this chapter on other orbits and labels: `phyip run 07 -p seed 1`.
