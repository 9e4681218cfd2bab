# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The observer effect
#
# A network has learned to forecast a planet's orbit. To ask whether it knows gravity, you can *fine-tune* it: train it
# further until it outputs the force. Or you can leave it untouched and fit a *probe*: a linear map from the numbers
# inside it, its *activations*, to the force. [Internò et al. (2026)](https://arxiv.org/abs/2602.12218), our paper 1, say that
# the probe finds the force, while fine-tuning destroys what it was meant to measure: an *observer effect*. **Does that happen in our small models?**

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout
long_step = True  # False takes the models whose coarse bins hide the force

# %%
from dataclasses import replace
from functools import partial

import numpy as np

import phyip
from phyip import orbits
from phyip.orbits import claims, figures, readings, size_record
from phyip.runs import Results, chapter, page

run = chapter.start(
    "05_observer_effect", profile=profile, seed=seed, device=device, retrain=retrain
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)
settings = run.settings
data = orbits.Data.draw(settings)

# %% [markdown]
# ## The test
#
# Our models are transformers with six layers, or *blocks*, numbered from 0. Like the paper's, they get each position as
# *tokens*: the numbers of the bins that its two coordinates fall in. We *pretrained* six such models to forecast the next
# position, from different random seeds. Three untrained ones show what can be had with no learning.


# %%
def network(kind, backbone):
    model = orbits.pretrained("tokens", backbone, settings)
    if kind == "untrained":
        model = orbits.untrained(model.architecture, backbone).to(settings.device)
    return model


seeds = orbits.seeds(settings, "tokens")
trained = [{"kind": "tokens", "backbone": each} for each in seeds]
untrained = [{"kind": "untrained", "backbone": each} for each in seeds[:3]]

# %% [markdown]
# Every method is tested on 50 sets of unfamiliar orbits, which are *out of distribution* (OOD). Each set moves one thing beyond
# the range of pretraining: the star's mass, the constant $G$, or the orbit's size or eccentricity. There are two scores.
# **ρ** is the correlation with the true force, and 1 is perfect. **MAPE** is the mean absolute percentage error, and
# always answering zero gets 100%.
#
# Each of the paper's claims gets a card below, with our verdict. The paper leaves three choices open, and we call a way to settle
# them a *reading*. The verdicts use the one that we judge closest to its text:
#
# - **The target is the force divided by its peak** along the orbit, as in [Vafa et al. (2025)](https://arxiv.org/abs/2507.06952),
#   whose experiment the paper repeats.
# - **An orbit counts only if its force is visible,** moving the planet by over three bins a step. The paper leaves no
#   orbit out, but it claims success only where the forecast is good.
# - **ρ is taken within each orbit** and then averaged, since the paper gives one for each planet.

# %%
reading = readings.CLOSEST
counted = reading.counted(data.ood, settings)
competence = {
    test: orbits.gate(settings, data.ood[choose(data.ood, settings)])
    for test, choose in readings.TESTS.items()
}

# %% tags=["hide-input"]
error = orbits.ORBIT_GATE.conditions[1].quantity
page.say(
    f"So {counted.mean():.0%} of the orbits count. A claim may fail only if the models are good enough to test it, which "
    "we call the *competence check*. A forecast path bends as if under a force, and that must be within 25% of the true one. It is off by "
    f"{competence[reading.test][error].value:.0f}% on the orbits that count, and by "
    f"{competence[readings.FIRST.test][error].value:.0f}% on all."
)

# %% [markdown]
# **We chose this reading after seeing results.** We began with the force itself, on all 50 sets. So we drew new orbits
# for this chapter, and each card unfolds to give that first reading too.
#
# ## Probe against fine-tune
#
# The probe is a ridge regression, which is least squares with a small penalty on the weights. It learns from about 10,000 true
# forces, or *labels*, on 450 varied orbits. The model stays *frozen*: no weight changes. The paper picked the probed block by
# its test score, and we pick it on separate validation orbits.


# %%
def ridge(features, target, data=data, on="ood"):
    """Fit a linear probe on the training orbits, and predict on others."""
    fitted = phyip.fit_probe(features["train"], target(data.train), alpha=1.0)
    return fitted.predict(features[on])


def best_block(blocks, target, data=data):
    def error(layer):
        guess = ridge(blocks[layer], target, data, on="validation")
        return np.mean((guess - target(data.validation)) ** 2)

    return min(blocks, key=error)


# %% [markdown]
# The fine-tune gives the model $m$ a new output layer, and adjusts every weight $\theta$ to fit labels $s$ (the paper's Eq. 8):
#
# $$\theta' = \arg\min_\theta \sum_{(x,\,s)} \lVert m_\theta(x) - s \rVert^2 .$$
#
# As in the paper, it gets only 80 labels, from eight orbits around one kind of star. It takes 300 steps, where the paper's takes 10,000.

# %%
STEPS = settings.pick(smoke=10, laptop=300, paper=10_000)
ten_each = orbits.few_labels(data.narrow, seed)


def fine_tune(model, target, method="full", watch=None):
    """A tuned copy of the model, with a new output layer."""
    return phyip.adapt(
        model,
        orbits.batches(data.narrow, 8, ten_each, target=target),
        method,
        layer="ln_f",
        last=[f"blocks.{len(model.blocks) - 1}", "ln_f"],  # what `last_layer` trains
        steps=STEPS,
        learning_rate=1e-3,
        seed=seed,
        watch=watch,
        store=not watch,  # the same fine-tunes are used below, and in later chapters
    )


# %% [markdown]
# The paper has four more methods. The *raw input* probe sees only the planet's latest position, so it can give only a pull that grows
# with distance, like a spring's. The *time-dependent* probe has its own weights for each time step. The *MLP* probe is a small neural network. The
# *last-layer* fine-tune, as we define it, trains only the last block and the output.


# %%
def raw_input(target):
    sets = {"train": data.train, "ood": data.ood}
    latest = {name: orbits.positions(x)["positions"] for name, x in sets.items()}
    return ridge(latest, target)


def time_dependent(features, target, data=data):
    labels, steps = target(data.train), []
    for t in range(labels.shape[1]):
        fitted = phyip.fit_probe(features["train"][:, t], labels[:, t], alpha=1.0)
        steps.append(fitted.predict(features["ood"][:, t]))
    return np.stack(steps, axis=1)


def mlp(features, target):
    fitted = orbits.fit_mlp_probe(features, data, settings, target)
    return fitted.predict(features["ood"])


# %%
def probe_force(kind, backbone, target):
    """Each probe's prediction on the OOD sets, from each block."""
    blocks = orbits.block_features(network(kind, backbone), data)
    best = best_block(blocks, target)
    for layer, features in blocks.items():
        found = {"probe": ridge(features, target), "mlp_probe": mlp(features, target)}
        if layer == best:
            found["time_dependent_probe"] = time_dependent(features, target)
        for method, prediction in found.items():
            row = {"method": method, "layer": layer, "best": layer == best}
            yield row | {"prediction": prediction}
    yield {"method": "raw_input", "best": True, "prediction": raw_input(target)}


def tune_force(kind, backbone, target):
    for method in ("last_layer", "full"):
        tuned = fine_tune(network(kind, backbone), target, method)
        yield {"method": method, "prediction": orbits.predict(tuned, data.ood)}


# %%
def on_all_models(experiment):
    """The pretrained models learn the targets of both readings."""
    closest = {reading.target: readings.TARGETS[reading.target]}
    controls = run.grid(experiment, untrained, target=closest)
    return run.grid(experiment, trained, target=readings.TARGETS) + controls


def scored(predictions, reading=reading):
    """The predictions of a reading's target, each with its `rho` and `mape`."""
    rows = predictions.where(target=reading.target)
    score = partial(reading.score, ood=data.ood, settings=settings)
    return Results([row | score(row["prediction"]) for row in rows])


probes = on_all_models(probe_force)
predictions = probes.where(best=True) + on_all_models(tune_force)
results, first = scored(predictions), scored(predictions, readings.FIRST)

# %% tags=["hide-input"]
tokens = results.where(kind="tokens")
rho = {method: tokens.mean("rho", method=method).value for method in claims.TABLE_2}
mape = {method: tokens.mean("mape", method=method).value for method in claims.TABLE_2}
page.table(
    figures.table_2(tokens),
    "The paper's Table 2 beside ours. Our ± is half of a 95% interval, and the paper does not define its own.",
)
page.say(
    f"Our probe's ρ is {rho['probe']:.2f}, and the full fine-tune's {rho['full']:.2f}. Two other numbers should give pause. "
    f"The raw input has the wrong law, and gets {rho['raw_input']:.2f}. And the probe's mean error is {mape['probe']:.0f}%, "
    "against the paper's 24.5%. Far from the star the force is weak, and a small miss there is a large percentage."
)
page.show(
    figures.by_set(tokens, data.ood, reading.labels, counted),
    "Three methods on each test set, as means over the models (the paper's Fig. 3, lower half). In the shaded sets, most "
    "orbits do not count towards a verdict.",
    alt="Correlation and percentage error on each of fifty test sets, for the frozen probe, the full fine-tune and the "
    "raw input, grouped by the quantity that was moved.",
)

# %%
large = data.ood.size > orbits.BROAD.size[1]


def on_large(method):
    found = [x[large] for x in tokens.values("prediction", method=method)]
    scores = [orbits.score(each, data.ood[large], reading.labels) for each in found]
    return np.mean([each["pearson_within"].value for each in scores])


# %% tags=["hide-input"]
page.say(
    f"The mean hides a great deal. On orbits larger than any in pretraining, the probe gets ρ = {on_large('probe'):z.2f} and the "
    f"fine-tune {on_large('full'):z.2f}. The force is weak there, so {1 - counted[large].mean():.0%} of them do not count towards a verdict."
)

# %% tags=["hide-input"]
twelve = partial(size_record.longest_fine_tune, blocks=12)
larger = dict.fromkeys(["O8", "O9", "O10"], twelve("drift"))
larger |= {"O7": twelve("by_block"), "O11": twelve("maps")}
larger["O6"] = twelve("scores").where(**vars(reading))
compared = []


def judge(claim, results, first, note="", gate=None, more=()):
    """Record a claim on the pretrained models, beside the untrained ones and any twelve-block model."""
    ours = results.where(kind="tokens")
    if claim.id in larger:
        theirs = claims.at_face_value(claim, larger[claim.id])
        compared.append((claim, claim.for_rule(ours), theirs))
        listed = "; ".join(
            f"{name}: {x.value:z.2f}" for name, x in theirs.items()
        ).replace(": -", ": −")
        note = f"The twelve-block model, at face value: {claim.verdict(theirs)} ({listed}). It has one seed, so it decides nothing."
    controls = {"an untrained model": results.where(kind="untrained"), **dict(more)}
    gate = gate or competence[reading.test]
    run.record(claim, ours, first=first, controls=controls, gate=gate, note=note)


# %% tags=["hide-input"]
raw = tokens.where(method="raw_input").assign(method="probe")
judge(claims.O1, results, first, more={"the raw input": raw})
note = "No model enters this test, so it needs no untrained one."
run.record(claims.O2, tokens, first=first, note=note)
judge(claims.O4, results, first)
judge(
    claims.O5,
    results,
    first,
    "The probe has about 10,000 labels, and each fine-tune 80.",
)
judge(claims.O6, results, first)

# %% [markdown]
# The time-dependent probe can help only if the time step says where the planet is on its orbit. Our orbits begin anywhere, so
# it does not. We therefore test that probe on new orbits, which all begin nearest the star. A first try with 450 of them settled
# nothing, so there are ten times as many.


# %%
def in_phase(sample):
    starts = orbits.Elements(orbits.G * sample.mass, sample.size, sample.eccentricity)
    return orbits.BROAD.follow(starts, step=orbits.time_step(settings))


other = orbits.Data.draw(replace(settings, seed=seed + 1000))
more = orbits.draw(orbits.BROAD, 10 * len(data.train), "train", seed, 3)
phased = orbits.Data(*map(in_phase, vars(replace(other, train=more)).values()))


# %%
def probe_in_phase(kind, backbone):
    target = reading.labels
    blocks = orbits.block_features(network(kind, backbone), phased)
    features = blocks[best_block(blocks, target, phased)]
    found = {"probe": ridge(features, target, phased)}
    found["time_dependent_probe"] = time_dependent(features, target, phased)
    found["time_only"] = np.stack([target(phased.train).mean(0)] * len(phased.ood))
    for method, prediction in found.items():
        yield {"method": method, **reading.score(prediction, phased.ood, settings)}


timed = run.grid(probe_in_phase, trained + untrained)
phased_gate = orbits.gate(settings, phased.ood[reading.counted(phased.ood, settings)])

# %% tags=["hide-input"]
at_time = partial(timed.mean, "rho", kind="tokens")
page.say(
    f"On these it gets ρ = {at_time(method='time_dependent_probe').value:.2f}, and the fixed probe "
    f"{at_time(method='probe').value:.2f}. The time step alone gives {at_time(method='time_only').value:.2f}."
)
judge(claims.O3, timed, first, gate=phased_gate)

# %% [markdown]
# ## How much rests on the reading
#
# The same predictions can be scored in other ways. ρ can be *pooled* over all orbits at once, and the test can keep only the
# sets that move the star's mass or $G$. Try to change a verdict.

# %%
headline = predictions.where(kind="tokens", method=["probe", "full", "raw_input"])
by_reading = {each: scored(headline, each) for each in readings.READINGS}
passed = {test: not orbits.ORBIT_GATE.failures(x) for test, x in competence.items()}

# %% tags=["hide-input"]
page.live(
    figures.readings_and_verdicts(by_reading, passed),
    "Three of the paper's claims under each reading. A dot is our ρ, with its 95% interval.",
    alt="For each of twelve readings, dots for the frozen probe, the full fine-tune and the raw input, beside three "
    "vertical lines at the paper's values.",
)
lead = partial(Results.difference, method=("probe", "full"))
ahead = sum(lead(rows, "rho").low > 0 for rows in by_reading.values())
span = [rows.mean("rho", method="probe").value for rows in by_reading.values()]
lowest = min(rows.mean("rho", method="full").value for rows in by_reading.values())
page.say(
    f"The probe's ρ runs from {min(span):.2f} to {max(span):.2f}, so no single number should be trusted far. As the paper would expect, it is clearly "
    f"ahead of the fine-tune in {ahead} of the {len(span)} readings. The fine-tune's lowest ρ is {lowest:.2f}, "
    "where the paper has 0.05 ± 0.35."
)

# %% [markdown]
# ## Block by block
#
# > **Paper 1 reports** that early blocks need the MLP probe, and that the force becomes linear with depth. The linear
# > probe does best at block 9 of 12.

# %%
each_block = probes.where(method=["probe", "mlp_probe"])
depth, first_depth = scored(each_block), scored(each_block, readings.FIRST)

# %% tags=["hide-input"]
page.show(
    figures.by_block(depth.where(kind="tokens")),
    "Both probes at each block, with 95% intervals (the paper's Fig. 4). The frozen probe is the linear one. The verdict takes the best of the deeper "
    "blocks on the test sets, as the paper does.",
    alt="Correlation and percentage error against block number, for a linear and an MLP probe.",
)
linear = depth.where(kind="tokens", method="probe").groups("layer").values()
by_depth = [rows.mean("rho").value for rows in linear]
page.say(
    f"Our linear probe already gets ρ = {by_depth[0]:.2f} at the first block, which leaves depth little to add. "
    f"It peaks at {max(by_depth):.2f}, in block {np.argmax(by_depth)}."
)
judge(claims.O7, depth, first_depth)

# %% [markdown]
# ## What fine-tuning changes
#
# The paper measures the damage to each block in three ways.
#
# - The **weight change** is $\lVert\theta' - \theta\rVert / \lVert\theta\rVert$ (its Eq. 28).
# - **CKA**, or centred kernel alignment, is the similarity of the activations before and after. It is 1 if they differ only by a
#   rotation and a scale, and 0 if they are unrelated.
# - The **erasure score** Δρ (its Eq. 9) looks at the 20% of the block's output neurons whose weights moved most. It is the
#   change in the best correlation of any one of them with a physical quantity.
#
# > **Paper 1 reports** weight changes below 0.02 in early blocks and above 0.10 in deep ones, where CKA falls below 0.2.
# > The planet's speed and its distance from the star (radius) lose about 0.15 in ρ, while the star's mass is untouched.

# %%
QUANTITIES = {
    "speed": lambda each: np.linalg.norm(each.velocity, axis=-1),
    "radius": lambda each: np.linalg.norm(each.position, axis=-1),
    "mass": lambda each: each.mass,
}


def measure_damage(kind, backbone, target):
    """A row for each block: its weight change, its CKA and its erasure scores."""
    model = network(kind, backbone)
    tuned = fine_tune(model, target).backbone
    states = orbits.state_batches(data.ood[::2], QUANTITIES)
    drift = phyip.compare(
        model, tuned, states, "blocks.*", neurons="blocks.*.mlp.c_proj"
    )
    erased = drift.erasure.pivot(index="layer", columns="quantity", values="change")
    for row in drift.layers.to_dict("records"):
        yield row | erased.loc[f"{row['layer']}.mlp.c_proj"].to_dict()


by_target = on_all_models(measure_damage).groups("target")
damage, first_damage = by_target[reading.target], by_target[readings.FIRST.target]

# %% tags=["hide-input"]
page.show(
    figures.drift(damage.where(kind="tokens")),
    "What the full fine-tune does to each block, with 95% intervals (the paper's Figs. 13 and 5).",
    alt="Weight change, CKA, and the erasure scores of speed, radius and mass, against block number.",
)
measured = {}
for claim in (claims.O8, claims.O9, claims.O10):
    measured |= claim.for_rule(damage.where(kind="tokens"))
ratio, last_cka, first_cka, on_speed, on_radius, _ = map(float, measured.values())
page.say(
    f"The weights of our deeper blocks move {ratio:.2f} times as much as the others. The first block's activations keep a CKA "
    f"of {first_cka:.2f}, and the last block's {last_cka:.2f}. In the deeper blocks, Δρ is {on_speed:z.2f} for "
    f"speed and {on_radius:z.2f} for radius.".replace(" -", " −")
)
for claim in (claims.O8, claims.O9, claims.O10):
    judge(claim, damage, first_damage)

# %% [markdown]
# To see the change happen, we measure one model's fine-tune as it runs, for the picture with the slider. Its probe is fitted
# before the first step, and never again.

# %%
MOMENTS = {0, *np.geomspace(2, STEPS, 14).round()}
shown = data.ood[counted][::3]


def watch_fine_tune(backbone):
    model, target, frames = network("tokens", backbone), reading.labels, []
    extract, states = partial(orbits.blocks, model), orbits.state_batches(shown, {})
    probe = orbits.choose_probe(extract, data.train, data.validation, target=target)

    def watch(step, tuned):
        if step in MOMENTS:
            inside = orbits.blocks(tuned.backbone, shown)
            drift = phyip.compare(model, tuned.backbone, states, "blocks.*")
            row = {"step": step, "cka": drift.layers["cka"].to_numpy()}
            row |= {"probe": probe(inside), "full": orbits.predict(tuned, shown)}
            frames.append(row | {"activations": inside[probe.layer]})

    fine_tune(model, target, watch=watch)
    return frames


frames = run.grid(watch_fine_tune, backbone=0)

# %% tags=["hide-input", "opening"]
page.live(
    figures.fine_tuning(frames, shown, orbits.time_step(settings)),
    "One model after fine-tuning: drag the slider back to undo it. Grey arrows are the true force. The probe was fitted at step 0, "
    "and reads the model as it changes. A full bar is an unchanged layer. The map draws one layer's activations in two dimensions: watch whether like colours stay together.",
    alt="After fine-tuning: arrows of force around an orbit from the probe and from the model's new output, "
    "bars of each layer's similarity to the original, and a scatter plot of activations.",
)

# %% [markdown]
# ## The map
#
# [PaCMAP](https://arxiv.org/abs/2012.04456) flattens activations to two dimensions, keeping neighbours together.
#
# > **Paper 1 reports** that such a map of a deep block is sorted by the force, and that fine-tuning scrambles it: its ρ
# > falls from 0.94 to −0.03.
#
# We map the block at the same share of the depth. To score a map, we predict each point's force from its ten nearest
# neighbours on other orbits.

# %%
deep = f"blocks.{len(network('tokens', 0).blocks) * 3 // 4 - 1}"
mapped = data.test[:100]
log_force = np.log10(np.linalg.norm(orbits.force(mapped), axis=-1))


def draw_maps(kind, backbone, target, layer):
    model = network(kind, backbone)
    for steps, each in {0: model, STEPS: fine_tune(model, target).backbone}.items():
        points = orbits.pacmap_points(orbits.blocks(each, mapped)[layer], settings)
        guess = orbits.read_from_neighbours(points, log_force)
        rho = phyip.score(guess, log_force, vector=False)["pearson"]
        yield {"steps": steps, "points": points, "rho": rho}


maps = run.grid(draw_maps, trained + untrained, target=reading.labels, layer=deep)
probed = first.where(method="probe").table[["kind", "backbone", "layer"]]
first_maps = run.grid(draw_maps, probed.to_dict("records"), target=orbits.force)

# %% tags=["hide-input"]
page.show(
    figures.maps(maps.where(kind="tokens", backbone=0), log_force),
    "One model's maps (the paper's Fig. 3, upper half). Each is fitted separately, so compare only how the colours are sorted.",
    alt="Two scatter plots of activations in two dimensions, coloured by the size of the force.",
)
on_map = [maps.mean("rho", kind="tokens", steps=steps).value for steps in (0, STEPS)]
page.say(
    f"Our maps have ρ = {on_map[0]:.2f} before fine-tuning, and {on_map[1]:.2f} after."
)
judge(claims.O11, maps, first_maps)

# %% [markdown]
# ## With twelve blocks
#
# The paper's claims about depth and damage are made for twelve blocks and 10,000 steps. That is too slow to run here, but
# [a stored experiment](../book/guide/sizes.md) has one such model. One model gives no interval, so it
# decides no verdict. Its results are on the cards of claims O6 to O11.

# %% tags=["hide-input"]
lines = []
for claim, ours, theirs in compared:
    for rule in claim.conditions:
        own, larger_one = ours[rule.quantity], theirs[rule.quantity]
        differs = rule.outcome(own) != rule.outcome(larger_one)
        if differs and claim.verdict(ours) != claim.verdict(theirs):
            lines.append(
                f"- **{claim.id} would be *{claim.verdict(theirs)}*, not *{claim.verdict(ours)}*.** Its rule says: "
                f"“{rule.sentence}” The measure ({rule.quantity}) is {larger_one.value:z.3f} with twelve blocks, and {own.value:z.3f} with six."
            )
page.say(
    "Taken at face value, it disagrees with our six-block models here:\n\n"
    + "\n".join(lines)
    if lines
    else "Taken at face value, it gives the same verdicts."
)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
beats = lead(tokens, "rho").low > 0
collapses = claims.O6.verdict(claims.O6.for_rule(tokens)) == "reproduced"
in_places = not collapses and on_large("full") < 0.4
exception = " (ours does collapse on the largest test orbits)" if in_places else ""
page.answer(
    f"**{'Yes' if collapses else 'Only in part' if beats else 'No'}.** On average, the probe's force has a correlation of "
    f"{rho['probe']:.2f} with the true one, where the paper reports 0.91. The fine-tuned model "
    f"{'collapses to' if collapses else 'falls behind, but still reaches' if beats else 'reaches'} {rho['full']:.2f}, "
    f"where the paper's collapses to 0.05{exception}."
)
if in_places:
    page.say(
        f"On those orbits the fine-tune gets {on_large('full'):z.2f}. We noticed that afterwards, and it decides no verdict, since most "
        "of them do not count. But the paper does not list its test orbits, and its number may come from ones like these."
    )

# %% [markdown]
# The paper's model has 270 times as many weights as ours, and may suffer more, so this refutes nothing at its size. Nor is a
# change a loss: a block can move a long way and still hold the force. [Chapter 7](07_what_the_collapse_means.ipynb) tests that, and
# gives both methods the same labels.
#
# ## Exercises
#
# **1.** For centred activations $X$ and $Y$, CKA is $\lVert Y^\top X\rVert^2 / (\lVert X^\top X\rVert\,\lVert Y^\top Y\rVert)$.
# Build two sets that hold the same information, and have a CKA near 0.
#
# <details><summary>Solution</summary>
#
# Take two independent features, and stretch a different one in each set. CKA follows the directions of largest variance,
# which are now unrelated.
#
# ```python
# h = np.random.default_rng(0).normal(size=(5000, 2))
# X, Y, norm = (h - h.mean(0)) * [1000, 1], (h - h.mean(0)) * [1, 1000], np.linalg.norm
# print(norm(Y.T @ X) ** 2 / (norm(X.T @ X) * norm(Y.T @ Y)))
# ```
#
# </details>
#
# **2.** Does fine-tuning also fall behind the probe when the target is the planet's speed? To see whether your answer
# lasts on other orbits, change the parameter `seed`.
#
# <details><summary>Solution</summary>
#
# ```python
# def speed(sample):
#     return np.linalg.norm(orbits.at_next_step(sample.velocity), axis=-1)
#
# for row in [*probe_force("tokens", 0, speed), *tune_force("tokens", 0, speed)]:
#     if row.get("best", True):
#         scores = orbits.score(row["prediction"], data.ood, speed)
#         print(f"{row['method']}: {scores['pearson_within']:.2f}")
# ```
#
# </details>
