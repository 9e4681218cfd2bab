# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The solar system
#
# A network forecasts orbits. There are two ways to ask it for the force. A *probe* leaves the network as it
# is, and fits a linear map to the numbers inside it. *Fine-tuning* retrains the whole network to output the force.
# [Internò et al. (2026)](https://arxiv.org/abs/2602.12218), “paper 1” here, tried both on the eight planets. The probe worked.
# Fine-tuning failed so badly that its force on Jupiter pointed backwards. **Does fine-tuning fail for our much smaller networks too?**

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout
long_step = True  # False takes the models whose coarse bins hide the force
planets = "all"  # or names, such as "Venus, Uranus"

# %%
from functools import partial
from itertools import product

import numpy as np

from phyip import orbits
from phyip.orbits import claims, figures
from phyip.runs import Results, chapter, page

run = chapter.start(
    "02_solar_system", profile=profile, seed=seed, device=device, retrain=retrain
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)
names = orbits.planet_names(planets)
model_step = orbits.time_step(run.settings)  # in years

# %% [markdown]
# ## Scaling the planets to fit
#
# The planets' paths come from NASA's table of their positions,
# [DE421](https://ipnpr.jpl.nasa.gov/progress_report/42-178/178C.pdf). Our [six models](01_first_probe.ipynb#the-model)
# were trained only on simulated orbits, from 0.8 to 3 astronomical units (AU) in size. The Earth's orbit is 1 AU and
# Neptune's is 30, so most planets do not fit.
#
# Gravity offers a way in. Multiply all lengths by $L$ and all times by $\tau$, and an orbit around a star of mass $M$
# becomes an exact orbit around a star of mass
#
# $$M' = M\,L^3 / \tau^2 . \tag{1}$$
#
# We choose $\tau$ so that an orbit takes at most 28 of the model's steps, few enough for it to see the path bend. Then we
# choose $L$ so that the size, and the mass in equation (1), are familiar to it.

# %%
mars = orbits.Planet.named("Mars")
step = mars.sampling_step(model_step, visible=True)  # in real years
length, time = mars.length_scale(step, model_step), model_step / step  # L and τ
years = 2020 + step * np.arange(25)
position, _ = orbits.heliocentric("Mars", years)  # in AU, in three dimensions
scaled = length * position @ mars.plane.T  # in the plane of its orbit

window = mars.windows(years[:1], step, model_step)  # the library's version
print("The library agrees:", np.allclose(scaled, window.position))
print(f"The star has {length**3 / time**2:.2f} times the mass of the Sun.")

# %% [markdown]
# From each planet's path we cut five *windows* of 25 positions. Four are for testing. In the fifth, ten positions get a
# *label*, the true force. That gives fine-tuning 80 labels in all, as in the paper.
#
# Like the paper, we ask for the force as a share of its largest value along the orbit. Our first version of this test
# asked for the force itself, and took steps too short for the models to see three of the planets bend. We changed both
# after seeing the results, drew new windows, and report both versions.

# %%
TARGETS = {"present": orbits.force_over_peak, "first": orbits.force}

few, tests = {}, {}
for version in TARGETS:
    split = partial(orbits.split_windows, visible=version == "present")
    tuning, rest = zip(
        *(split(name, seed, model_step) for name in orbits.PLANETS), strict=True
    )
    few[version] = orbits.Orbits.join(tuning)
    tests[version] = dict(zip(orbits.PLANETS, rest, strict=True))
few_labels = orbits.few_labels(few["present"], seed)  # 1 where a position has a label

# %% [markdown]
# ## Two ways to ask
#
# **Fine-tuning** gives a copy of the model a new output layer, and trains it on the 80 labels for 300 steps. It is *full*:
# every weight may change. In the code, `backbone` numbers the six models.


# %%
def on_planets(predict, method, version):
    """A row with one method's forces on the test windows of each planet."""
    forces = {name: predict(windows) for name, windows in tests[version].items()}
    return {"method": method, "version": version, "forces": forces}


def tune_on_planets(backbone, version, settings):
    model = orbits.pretrained("tokens", backbone, settings)
    options = {"weights": few_labels, "target": TARGETS[version]}
    tuned = orbits.fine_tune(model, few[version], "full", settings, **options)
    return on_planets(partial(orbits.predict, tuned), "full", version)


backbones = orbits.seeds(run.settings, "tokens")
predictions = run.grid(tune_on_planets, backbone=backbones, version=list(TARGETS))

# %% [markdown]
# **The probe** reads one of the model's layers, called *blocks*, while the model stays *frozen*, or unchanged. It is
# fitted on about 10,000 labels from simulated orbits. We keep the block that does best on other simulated orbits.

# %%
data = orbits.Data.draw(run.settings)


def fit_frozen(features, version="present", train=data.train, labels=None):
    """Fit a probe on each block's features, and keep the best on validation orbits."""
    probe = orbits.choose_probe(
        features, train, data.validation, labels=labels, target=TARGETS[version]
    )
    return lambda sample: probe(features(sample))


# %% [markdown]
# Two *controls* show what can be scored with no learning: the same probe on an untrained model, and on the *raw input*, which
# is just the planet's position. And since the probe has far more labels than fine-tuning, we also fit one to the same 80.


# %%
def probe_planets(backbone, settings):
    model = orbits.pretrained("tokens", backbone, settings)
    untrained = orbits.untrained(model.architecture, backbone).to(settings.device)
    blocks = orbits.remembering(partial(orbits.blocks, model))  # runs each orbit once
    for version in TARGETS:
        yield on_planets(fit_frozen(blocks, version), "probe", version)
    same_80 = partial(fit_frozen, train=few["present"], labels=few_labels)
    others = {
        "probe_few": same_80(partial(orbits.middle_block, model)),
        "untrained": fit_frozen(partial(orbits.blocks, untrained)),
        "raw_input": fit_frozen(orbits.positions),
        "raw_few": same_80(orbits.positions),
    }
    for method, predict in others.items():
        yield on_planets(predict, method, "present")


predictions += run.grid(probe_planets, backbone=backbones)

# %% [markdown]
# ## Planet by planet
#
# We score each prediction against Newton's force in two ways. The correlation $\rho$ along a window is 1 for a perfect
# match, 0 for none, and $-1$ for a force that points backwards. The mean error is the average miss, as a percentage of
# the true force.


# %%
def score_planets(predictions):
    """Rows of scores for each of the chosen planets, and for "all" of them."""
    groups, rows = {name: [name] for name in names} | {"all": names}, []
    for (planet, members), row in product(groups.items(), predictions):
        own = tests[row["version"]]
        windows = orbits.Orbits.join([own[name] for name in members])
        force = np.concatenate([row["forces"][name] for name in members])
        scores = orbits.score(force, windows, TARGETS[row["version"]])
        found = {"rho": scores["pearson_within"], "mape": scores["mape"]}
        rows.append({**row, "planet": planet, "force": force, **found})
    return Results(rows)


scored = score_planets(predictions)
results, first = scored.where(version="present"), scored.where(version="first")

# %% tags=["hide-input", "opening"]
shown = [name for name in names if name in ("Mercury", "Earth", "Jupiter")]
page.show(
    figures.force_arrows(
        results.where(backbone=0),
        {name: tests["present"][name] for name in shown or names[:3]},
    ),
    "The Sun's pull along real orbits, by Newton's law and as one of our networks gives it. Both ways of asking "
    "should match the black arrows. One AU is the Earth's distance from the Sun.",
    alt="An orbit for each planet, with three arrows at ten points on it: Newton's force, pointing at the Sun, and "
    "the two predictions.",
)

# %% [markdown]
# > **Paper 1 reports** that its probe consistently beats fine-tuning (its Fig. 12). The fine-tuned model has $\rho$ near 0 on
# > the inner planets, and $-0.9$ on Jupiter.

# %% tags=["hide-input"]
page.show(
    figures.planet_scores(results.where(method=["probe", "full", "raw_input"])),
    "Each dot is a mean over the models. Its line is a 95% interval, which covers the choice of model and of windows.",
    alt="Two panels of dots with intervals: the correlation and the mean error on each planet, for the probe, "
    "fine-tuning and the raw input.",
)


def rho(method, planet="all", version="present"):
    return scored.mean("rho", method=method, planet=planet, version=version).value


ahead = sum(rho("probe", name) > rho("full", name) for name in names)
worst = min(names, key=partial(rho, "full"))
page.measured(
    f"The probe is ahead of fine-tuning on {ahead} of {len(names)} planets. Fine-tuning does worst on {worst}, where "
    f"it has ρ = {rho('full', worst):.2f}."
)

# %% [markdown]
# ## What could have fooled us
#
# The planets' orbits are nearly round. On a round orbit, the force as a share of its largest value is just an arrow of
# length 1 that points at the Sun. Even [a spring](01_first_probe.ipynb#a-spring-that-passes-for-gravity), which is all that the
# raw input can give, points that way. So a high $\rho$ is cheap here, and the mean error says more.

# %% tags=["hide-input"]
methods = ["probe", "probe_few", "full", "raw_input", "untrained"]
page.table(
    figures.method_table(results, methods),
    "All planets together, with 95% intervals. The probe with 80 labels is fitted on the planets themselves, as "
    "fine-tuning is.",
    formats=figures.METHOD_FORMATS,
)
page.measured(
    "Our first version of the test, which asked for the force itself, was harder. There the probe has "
    f"ρ = {rho('probe', version='first'):.2f}, and fine-tuning {rho('full', version='first'):.2f}."
)

# %% [markdown]
# ## The paper's claims
#
# Each published claim gets a card below, which unfolds to show the conditions that we test. The *main* one is the effect that the paper
# claims. If only the others fail, the claim is *partly* reproduced. A failure counts only if the models pass a
# [competence check](01_first_probe.ipynb#is-the-model-good-enough-to-test): their own forecasts must show the force on these windows.

# %%
competence = orbits.gate(
    run.settings, orbits.Orbits.join([*tests["present"].values()])
)
stands_for = {"raw_input": "probe", "raw_few": "full"}  # the rule, with no model
no_model = results.where(method=list(stands_for))
no_model = no_model.assign(method=lambda row: stands_for[row["method"]])

# %% tags=["hide-input"]
eight = len(names) == len(orbits.PLANETS)
too_few = "The claim is about all eight planets."
if eight:
    earlier = claims.S1.as_first_read()
    page.say(
        "We changed the main condition of the next card after seeing the results. It was a high score for the probe, "
        f"which on these windows gives the verdict *{earlier.verdict(earlier.measure(results))}*. It is now that "
        "fine-tuning fails, since that is the paper's finding. No threshold changed. On our first version of the test, "
        f"the new main condition gives *{claims.S1.verdict(claims.S1.for_rule(first))}*."
    )
    run.record(
        claims.S1,
        results,
        note="For the raw input, a linear fit to the 80 labels stands in for fine-tuning. The threshold of 0.85 is "
        "what the paper gives for its probe on simulated orbits.",
        gate=competence,
        controls={"the raw input": no_model},
        first=first,
    )
else:
    run.record(claims.S1, note=too_few)

# %% [markdown]
# The paper also finds its probe weak on Venus and on Uranus, and puts the second down to that planet's distance from the Sun. Our
# scaling removes the distances, so we cannot test that.

# %% tags=["hide-input"]
if eight:
    before = claims.S2.verdict(claims.S2.measure(first))
    run.record(
        claims.S2,
        first,
        note=f"These figures are from our first version of the test, where the verdict was: {before}.",
        untestable="It is about where each planet lies in the range of the paper's model. Ours know only 0.8 to 3 AU, "
        "and scaling the planets to fit removes their distances.",
    )
else:
    run.record(claims.S2, note=too_few)

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
failure = claims.S1.conditions[0]
words = {"holds": "Yes", "fails": "No, but the test is easy", "unclear": "Perhaps"}
page.answer(
    f"**{words[failure.outcome(failure.measure(results))]}:** fine-tuning's force correlates with Newton's at "
    f"{rho('full'):.2f} and the probe's at {rho('probe'):.2f}, while a fit to the planet's position, with no network, gets {rho('raw_input'):.2f}. "
    "On a harder version, which we tried first and which is less like the paper's, fine-tuning falls to "
    f"{rho('full', version='first'):.2f} and the probe to {rho('probe', version='first'):.2f}."
)

# %% [markdown]
# This refutes nothing about the paper's model, which has 109 million weights against our 0.4 million. Ours see one planet
# at a time, and fine-tune for 300 steps in place of 10,000. The windows of Uranus and Neptune overlap, since DE421
# spans only 153 years. Above all, scaling makes every planet familiar. [Chapter 5](05_observer_effect.ipynb) tests
# unfamiliar orbits.
#
# ## Exercises
#
# **1.** The paper's model takes steps of 0.0189 or 0.486 years. How does Venus, whose year is 0.615 of ours, look at each?
#
# <details><summary>Solution</summary>
#
# In the long step it covers four fifths of an orbit, so it seems to creep backwards. Expect a much lower $\rho$ there.
# Our models never saw so coarse a step and the paper's did, so this need not explain its result.
#
# ```python
# model = orbits.pretrained("tokens", 0, run.settings)
# predict = fit_frozen(partial(orbits.blocks, model))
# for step in (0.0189, 0.486):
#     venus = orbits.planet_windows("Venus", step, seed, model_step)
#     print(step, orbits.score(predict(venus), venus, TARGETS["present"])["pearson_within"])
# ```
#
# </details>
#
# **2.** Set the parameter `planets` to `"Mercury"`, which has the least round orbit. Is its shape why the raw input does
# badly there?
#
# <details><summary>Solution</summary>
#
# Mostly not. We ask for the force one step after the latest position, and Mercury goes a fifth of the way round in a step.
# One linear map cannot turn each planet's arrow by its own angle. Compare a spring at the two times:
#
# ```python
# mercury = tests["present"]["Mercury"]
# for place in (mercury.position[:, 2:-1], mercury.position[:, 3:]):  # before, and on time
#     print(orbits.score(-place, mercury, TARGETS["present"])["pearson_within"])
# ```
#
# </details>
