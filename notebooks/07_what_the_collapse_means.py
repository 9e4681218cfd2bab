# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does fine-tuning erase physics?
#
# Take a network that forecasts orbits, and *fine-tune* it: train it a little further, to output the force on the planet.
# It does worse than a *probe*, a linear map that reads the force from the numbers inside the untouched network.
# [Internò et al. (2026)](https://arxiv.org/abs/2602.12218), our paper 1, also see its layers change, and conclude that fine-tuning erased
# the physics in them. But what has changed need not be lost. **Is the force really gone?**

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout
long_step = True  # False takes the models whose coarse bins hide the force

# %%
from functools import partial

import numpy as np

from phyip import orbits
from phyip.orbits import claims, figures, readings, size_record
from phyip.runs import chapter, page

run = chapter.start(
    "07_what_the_collapse_means",
    profile=profile,
    seed=seed,
    device=device,
    retrain=retrain,
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)
settings = run.settings
data = orbits.Data.draw(settings)

# %% [markdown]
# ## Erased, or only moved?
#
# The models and the test are those of [chapter 5](05_observer_effect.ipynb), which says how we settled on them after the first results. Six small transformers were *pretrained* to forecast a
# planet's next position, and three untrained ones serve as a control. Each method learns from *labels*: true forces, divided by their peak along
# the orbit. It is scored by **ρ**, the correlation of its prediction with the truth, for which 1 is perfect. The test orbits are
# unfamiliar, and leave out those whose force is too weak for our models to see.

# %%
reading = readings.CLOSEST
models = orbits.each_backbone(settings)
seeds = [each["backbone"] for each in models if each["encoding"] == "tokens"]


def network(kind, backbone):
    model = orbits.pretrained("tokens", backbone, settings)
    if kind == "untrained":
        model = orbits.untrained(model.architecture, backbone).to(settings.device)
    return model


def score(prediction, reading=reading):
    return reading.score(prediction, data.ood, settings)


# %% [markdown]
# The probe gets about 10,000 labels, and reads whichever layer, or *block*, does best on separate validation orbits. The
# fine-tune gets 80 labels, and takes 300 steps.


# %%
def probe(extract):
    """The paper's probe, on the activations that `extract` gives."""
    target = reading.labels
    return orbits.choose_probe(extract, data.train, data.validation, target=target)


def fine_tune(model, sample, labels, **options):
    options |= {"weights": labels, "target": reading.labels}
    return orbits.fine_tune(model, sample, "full", settings, **options)


def activations(model):
    return orbits.remembering(partial(orbits.blocks, model))  # computed only once


def last_block(extract):
    return lambda sample: dict(list(extract(sample).items())[-1:])


# %% [markdown]
# The paper looks inside the fine-tuned model at single neurons, and at how far each block has moved. Chapter 5 repeats that. Here we
# look with two probes. If the *old* probe fails on it, the force is no longer where it was. That
# is like a library whose books were reshelved: the old catalogue is wrong, but nothing need be lost. Only if a *new* probe,
# fitted afresh, fails too has the force been erased. We call it erased if the new probe's ρ is lower by over 0.05.


# %%
def on_large(prediction):
    large = data.ood.size > orbits.BROAD.size[1]  # wider than any in pretraining
    scores = orbits.score(prediction[large], data.ood[large], reading.labels)
    return {"rho_large": scores["pearson_within"]}


# %%
def read_force(kind, backbone):
    model = network(kind, backbone)
    ten_each = orbits.few_labels(data.narrow, settings.seed)
    tuned = fine_tune(model, data.narrow, ten_each, store=True)  # as in chapter 5
    before, after = activations(model), activations(tuned.backbone)
    old = probe(before)
    found = {
        (False, "new"): old(before(data.ood)),
        (False, "last"): probe(last_block(before))(before(data.ood)),
        (True, "head"): orbits.predict(tuned, data.ood),
        (True, "old"): old(after(data.ood)),
        (True, "new"): probe(after)(after(data.ood)),
        (True, "last"): probe(last_block(after))(after(data.ood)),
    }
    for (is_tuned, readout), prediction in found.items():
        row = {"tuned": is_tuned, "readout": readout}
        yield row | score(prediction) | on_large(prediction)


readouts = run.grid(read_force, kind="tokens", backbone=seeds)
readouts += run.grid(read_force, kind="untrained", backbone=seeds[:3])

# %% tags=["hide-input", "opening"]
page.show(
    figures.before_and_after(readouts),
    "How well the force can be read before and after fine-tuning, where 1 is perfect. The old probe was fitted before, and "
    "the new one after. The last bar is a control: a network that was fine-tuned without first learning to forecast. Black lines are 95% intervals.",
    alt="Five bars of correlation with the true force: a probe before fine-tuning, and after it the model's own "
    "prediction, the old probe, a new probe, and a new probe on a model that was never pretrained.",
)


# %% tags=["hide-input"]
def rho(readout, tuned=True, kind="tokens"):
    return (
        f"{readouts.mean('rho', kind=kind, tuned=tuned, readout=readout).value:z.2f}"
    )


page.say(
    f"Before fine-tuning, the probe reads the force with ρ = {rho('new', False)}. Afterwards the model's own prediction gets "
    f"{rho('head')}. Yet the old probe still gets {rho('old')}, and a new one {rho('new')}.\n\n"
    "Two things could fool us here. A new probe might escape to an early block that fine-tuning barely touched. So we also "
    f"confine it to the last block, which changes most: there its ρ goes from {rho('last', False)} to {rho('last')}. Or "
    "fine-tuning might have wiped out the force and then taught it again. But after the same fine-tune of a model that was never "
    f"pretrained, a new probe gets {rho('new', kind='untrained')}. That is what a model has if its 80 labels are all that it knows."
)

# %% tags=["hide-input"]
far = partial(readouts.mean, "rho_large", kind="tokens")
far_before, far_after = (far(tuned=x, readout="new").value for x in (False, True))
page.say(
    "Our test leaves out most of the largest orbits, where the force is weak. That is where our fine-tune fails, with "
    f"ρ = {far(tuned=True, readout='head').value:z.2f}, so we also looked there, after seeing that. A probe gets "
    f"{far_before:z.2f} on them before fine-tuning, and a new one {far_after:z.2f} after."
)
run.record(claims.X4, readouts)

# %% [markdown]
# Could this test have said yes? To find out, we fine-tune one model with a hundred times the paper's *learning rate*, which sets
# the size of each step.


# %%
def overtune(learning_rate):
    model, ten_each = (
        network("tokens", 0),
        orbits.few_labels(data.narrow, settings.seed),
    )
    tuned = fine_tune(model, data.narrow, ten_each, learning_rate=learning_rate)
    after = activations(tuned.backbone)
    return score(probe(after)(after(data.ood)))


wrecked = run.grid(overtune, learning_rate=0.1)

# %% tags=["hide-input"]
left = wrecked.one("rho")
loss = (
    readouts.one("rho", kind="tokens", backbone=0, tuned=False, readout="new") - left
)
page.say(
    f"A new probe then gets ρ = {left.value:z.2f}. "
    + (
        "So a violent enough fine-tune does erase the force, and the test can see it."
        if loss.low > 0.05
        else "So even that does not clearly erase the force."
    )
)

# %% [markdown]
# ## Longer, and larger
#
# The paper's fine-tune takes 10,000 steps, and its model has 270 times as many weights as ours. Either could make the
# difference. So [a separate command](../book/guide/sizes.md) repeats the experiment at the paper's length, on models of several sizes. It takes
# too long to run with the book, which reads its stored record.

# %%
series = size_record.table("scores").where(**vars(reading))
long = {"steps": 10_000}
losses = [
    size.mean("rho", method="probe").value
    - size.mean("rho", method="fresh_probe", **long).value
    for size in series.groups("parameters").values()
]

# %% tags=["hide-input"]
page.show(
    figures.rho_against_size(series),
    "The stored record, with one point for each model. The paper's model was also pretrained on about a thousand times as many orbits.",
    alt="Correlation with the true force against the number of weights, for the probe before and after fine-tuning, two "
    "lengths of fine-tune and an untrained model, with the paper's two figures as stars at 109 million weights.",
)
weights = max(series.levels("parameters"))
largest = partial(series.mean, "rho", parameters=weights, method="full")
growing = losses == sorted(losses)
page.say(
    f"The largest model has {weights / 1e6:.2g} million weights. Its own prediction gets ρ = {largest(steps=300).value:.2f} after 300 "
    f"steps and {largest(**long).value:.2f} after 10,000, where the paper has 0.05. The long fine-tune lowers a new probe's ρ by "
    f"{losses[0]:z.3f} in the smallest model, and {losses[-1]:z.3f} in the largest."
    + " That loss grew with each size, so at the paper's it may well pass our limit of 0.05."
    * growing
    + " **We had no GPU to run the paper's size,** and each of these sizes was run only once."
    * ("cuda" not in series.levels("device"))
)

# %% [markdown]
# ## The method, or the labels?
#
# If little is erased, why does the fine-tune score worse? As we read the paper, the contest is not even. The probe has over a hundred times as many labels,
# and they are *broad*: they come from orbits as varied as those of pretraining. The fine-tune's are *narrow*, from nearly
# round orbits about one kind of star.
#
# > **Paper 1 reports** that these narrow labels drive the fine-tune to discard the physics that it no longer needs.

# %% tags=["hide-input"]
page.show(
    figures.distributions(data.train, data.narrow),
    "The two kinds of labels (the paper's Figs. 6 and 14). An eccentricity of 0 is a circle.",
    alt="Histograms of star mass, eccentricity and force, and a scatter plot of the force's components. The narrow "
    "labels are a single spike in mass, and their forces lie near a circle of radius 1.",
)

# %% [markdown]
# If so, 80 broad labels should do better than 80 narrow ones. We draw two sets of each for every model, and give the probe the same
# labels. With so few it cannot choose a block, so it reads the middle one. Three models also get a fine-tune on all of the probe's labels.

# %%
POPULATIONS = {"narrow": orbits.NARROW, "broad": orbits.BROAD}
step = orbits.time_step(settings)


def on_80_labels(backbone, draw, labels):
    model, stream = network("tokens", backbone), (settings.seed, backbone, draw, 1)
    sample = orbits.draw(POPULATIONS[labels], 8, "other", *stream, step=step)
    ten_each = orbits.few_labels(sample, settings.seed)
    extract = partial(orbits.middle_block, model)
    options = {"labels": ten_each, "target": reading.labels}
    fitted = orbits.choose_probe(extract, sample, sample, **options)
    yield {"method": "probe", **score(fitted(extract(data.ood)))}
    tuned = fine_tune(model, sample, ten_each)
    yield {"method": "full", **score(orbits.predict(tuned, data.ood))}


def on_all_labels(backbone):
    tuned = fine_tune(network("tokens", backbone), data.train, None)
    return {"method": "full", **score(orbits.predict(tuned, data.ood))}


few = run.grid(on_80_labels, backbone=seeds, draw=range(2), labels=list(POPULATIONS))
plenty = run.grid(on_all_labels, backbone=seeds[:3])

# %% tags=["hide-input"]
frozen = readouts.where(tuned=False, readout="new")
probed = frozen.where(kind="tokens").assign(method="probe")
uneven = probed + readouts.where(kind="tokens", readout="head").assign(method="full")
plenty_each = plenty + probed.where(backbone=seeds[:3])
cases = {"The paper's uneven contest": uneven}
for labels, rows in few.groups("labels").items():
    cases[f"80 {labels} labels each"] = rows
cases["10,000 broad labels each"] = plenty_each
page.show(
    figures.equal_labels(cases),
    "The probe against the fine-tune, with 95% intervals. “Frozen” means that the model's weights were left unchanged.",
    alt="Dots for the correlation of the probe and of the fine-tune, in the paper's contest and with three equal sets of labels.",
)


# %% tags=["hide-input"]
def side(estimate, below, above, unclear):
    return below if estimate.high < 0 else above if estimate.low > 0 else unclear


def standing(rows):
    lead = rows.difference("rho", method=("probe", "full"))
    who = side(lead, "the fine-tune", "the probe", "")
    return f"{who} leads by {abs(lead.value):.2f}" if who else "neither clearly leads"


even = few.difference("rho", labels="narrow", method=("probe", "full"))
support = side(even, "", ", so its advantage is not only that it has more", "")
breadth = few.difference("rho", method="full", labels=("broad", "narrow"))
page.say(
    f"Broad labels {side(breadth, 'harm', 'help', 'make no clear difference to')} the fine-tune, as long as there are only 80. "
    f"With 10,000 of them its ρ is {plenty.mean('rho').value:.2f}. "
    f"With the same 80 narrow labels for both, {standing(few.where(labels='narrow'))}{support}. With 10,000 for both, "
    f"{standing(plenty_each)}."
)

# %% [markdown]
# That was our second design, chosen after seeing the results of the first. The first strays further from the paper, to give each
# method its best chance. Both get 704 labels of the unscaled force, minimise the relative error, and are scored on all the test
# orbits. The fine-tune takes the best of five learning rates, as chosen on the first model.

# %%
RATES = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2)


def labelled(labels):
    """Training and validation orbits from one population."""
    stream = (settings.seed, list(POPULATIONS).index(labels))
    drawn = orbits.draw(POPULATIONS[labels], 64, "other", *stream, step=step)
    return drawn[:32], drawn[32:]


def probe_on_704(backbone, labels):
    extract = partial(orbits.blocks, network("tokens", backbone))
    fitted = orbits.choose_probe(
        extract, *labelled(labels), relative=True, tuned=True
    )
    return {"method": "probe", **score(fitted(extract(data.ood)), readings.FIRST)}


# %%
def tune_on_704(backbone, labels, rates=RATES):
    """Fine-tune at each learning rate, and score the one with the least loss."""
    model, (train, validation) = network("tokens", backbone), labelled(labels)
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


# %%
searched = run.grid(tune_on_704, backbone=0, labels=list(POPULATIONS))
others = [
    {"backbone": backbone, "labels": row["labels"], "rates": [row["rate"]]}
    for backbone in seeds[1:]
    for row in searched
]
many = run.grid(probe_on_704, backbone=seeds, labels=list(POPULATIONS))
many += searched + run.grid(tune_on_704, others)

# %% tags=["hide-input"]
page.say(
    f"There {standing(many.where(labels='narrow'))} with narrow labels, and {standing(many.where(labels='broad'))} with "
    "broad ones. A contest between the two methods measures their labels and their settings, as well as the methods."
)
note = "Each model's two draws count as independent. The claim compares two fine-tunes of one pretrained model, so an untrained one would not test it."
gate = orbits.gate(settings, data.ood[reading.counted(data.ood, settings)])
run.record(claims.O12, few, note=note, gate=gate, first=many)
all_labels = plenty_each.assign(count=orbits.radius(data.train).size, labels="broad")
run.record(claims.X3, few.assign(count=80), many.assign(count=704), all_labels)

# %% [markdown]
# ## Was the law ever there?
#
# Nothing can be erased that was never there. A probe's high ρ is evidence of Newton's law only if things that lack the law
# score lower, so we try three. One is the untrained model. Another has no model at all: a probe on the planet's last three
# positions, whose bend gives the acceleration under any law.
#
# The third is a *wrong law*: a pull $c\,(r / r_0)^p$ at distance $r$, where Newton has $p = -2$. It is handed the true position
# and the orbit's closest approach $r_0$, which the models are not. With $p = 1$ it is a spring, which pulls harder the further
# the planet strays.


# %%
def probe_positions():
    extract = partial(orbits.positions, steps=3)
    options = {"tuned": True, "target": reading.labels}
    fitted = orbits.choose_probe(extract, data.train, data.validation, **options)
    return score(fitted(extract(data.ood)))


def wrong_law(power):
    def pull(sample):
        closest = sample.size * (1 - sample.eccentricity)
        position = orbits.at_next_step(sample.position)
        return orbits.gravity(position, closest[:, None] ** -power, power)

    guess = pull(data.train)
    c = (guess * reading.labels(data.train)).sum() / (guess**2).sum()
    return score(c * pull(data.ood))


positions = run.grid(probe_positions)
laws = run.grid(wrong_law, power=[-1, 1])

# %% tags=["hide-input"]
page.table(
    figures.control_table(frozen, positions, laws),
    "The probe and its controls, with 95% intervals. Always answering zero has an error of 100%.",
    formats={"ρ": "z.2f", "Mean error (%)": ".0f"},
)
leads = claims.X2.measure(readouts, positions, laws).values()
over_untrained, over_positions, over_spring = leads
page.say(
    f"Pretraining is worth {over_untrained.value:z.2f} in ρ. But the probe's lead over three bare positions is "
    f"{over_positions.value:z.2f}, and it is {side(over_spring, 'behind', 'ahead of', 'level with')} the spring. "
    "Along an orbit ρ mostly rewards an arrow that points at the star, and every one of these laws has that. The mean "
    "error is the stricter test, since it also asks for the right size. The paper reports only 24.5% for its probe, "
    "which may therefore hold more of the law than ours."
)
run.record(claims.X2, readouts, positions, laws)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
change = claims.change_in_rho(readouts, "new")
word = (
    "No, not"
    if change.low > -0.05
    else "Yes, some of it,"
    if change.high < -0.05
    else "Perhaps,"
)
trend = ", and larger models lose more than smaller ones" * growing
steps = settings.pick(smoke=10, laptop=300, paper=10_000)
page.answer(
    f"**{word} in our small models:** a new probe reads the force with a correlation of {rho('new')} after {steps:,} steps of "
    f"fine-tuning, against {rho('new', False)} before. The paper's 10,000 steps lower it by at most {max(losses):.2f}{trend}."
)

# %% [markdown]
# So a poor score after fine-tuning does not show that physics was erased. That takes a new probe, equal labels, and controls
# which show that the physics was there. What survives here is what a probe can read, and that is less than Newton's law.
#
# This does not show that nothing was erased in the paper's model. Its fine-tune collapsed far further than ours does on these orbits. It is
# also much wider, and the same learning rate moves a wide model further than a narrow one. And a fine-tune that learns the force has a
# reason to keep it: [chapter 13](13_when_is_a_law_learned.ipynb#what-fine-tuning-does-to-a-law-that-is-there) tries one that learns something else.
#
# ## Exercises
#
# **1.** The paper's learning rate is 0.001. How much larger can it be before the force is erased? Change the parameter `seed` to
# see whether your answer lasts.
#
# <details><summary>Solution</summary>
#
# Look for the rate at which ρ falls over 0.05 below its value before fine-tuning.
#
# ```python
# for row in run.grid(overtune, learning_rate=[0.003, 0.01, 0.03]):
#     print(f"{row['learning_rate']}: {row['rho']:.2f}")
# ```
#
# </details>
#
# **2.** Three positions give the acceleration under any law. Name a quantity that no linear map of them can give, and probe for it.
#
# <details><summary>Solution</summary>
#
# The star's mass, which is $\lVert F\rVert r^2$. It stays the same when the orbit is turned, and no linear map of positions does.
#
# ```python
# def mass(sample):
#     return orbits.variables(sample)["M"]
#
# for extract in (partial(orbits.positions, steps=3), activations(network("tokens", 0))):
#     fitted = orbits.choose_probe(extract, data.train, data.validation, target=mass)
#     scores = orbits.score(fitted(extract(data.test)), data.test, mass)
#     print(f"{scores['pearson']:.2f}")
# ```
#
# </details>
