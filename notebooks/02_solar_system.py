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
# Our models grew up on simulated planets. Can a probe read the Sun's pull on the real ones? And does fine-tuning,
# the usual way to ask a model a new question, get a worse answer than leaving the model alone? This chapter repeats
# App. E of {cite:t}`interno2026observer` on JPL's DE421 ephemeris {cite:p}`folkner2009de421`.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout
long_step = True  # False takes the backbones whose coarse bins hide the force
planets = "all"  # or names, such as "Venus, Uranus"

# %%
from functools import partial

import numpy as np

import phyip
from phyip import orbits
from phyip.orbits import claims, figures
from phyip.runs import Results, chapter, page
from phyip.symbolic import available_engines

run = chapter.start(
    "02_solar_system", profile=profile, seed=seed, device=device, retrain=retrain
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)
names = orbits.planet_names(planets)
model_step = orbits.time_step(run.settings)  # in years

# %% [markdown]
# ## What the planets themselves obey
#
# Before asking a model, ask the data. We measure each orbit as Kepler could have, from positions alone: its size $a$ is
# the mean of its least and greatest distances, and its period $T$ is the time of one turn around the Sun. Then
# {doc}`phyip.discover <../book/guide/formulas>` searches for a formula, knowing no physics.


# %%
def size_and_period(name):
    """In AU and years. Neptune makes less than one turn in the ephemeris."""
    years = np.linspace(1900, 2053, 20_000)
    position, _ = orbits.heliocentric(name, years)
    x, y = orbits.Planet.named(name).plane @ position.T
    turns = np.abs(np.unwrap(np.arctan2(y, x)) - np.arctan2(y[0], x[0])) / (2 * np.pi)
    count = np.floor(turns[-1]) or turns[-1]
    size = (np.hypot(x, y).min() + np.hypot(x, y).max()) / 2
    return size, (np.interp(count, turns, years) - years[0]) / count


sizes, periods = np.transpose([size_and_period(name) for name in orbits.PLANETS])
if available_engines():
    kepler = phyip.discover({"a": sizes}, periods, seed=seed)
    print(kepler, kepler.exponents, sep="\n")

# %% [markdown]
# Kepler's third law is $T = a^{3/2}$ in these units. The table gives the exponent that the eight rows support, with its
# 95% interval. The scaling below rests on that law.
#
# ## Fitting the planets into the model's range
#
# Neptune is 78 times as far from the Sun as Mercury, and the small shipped models know orbits only from 0.8 to 3 AU. Kepler's
# laws offer a way in. Multiply all lengths by $L$ and all times by $\tau$, and an orbit is still an exact orbit, around a
# star of mass
#
# $$M' = M\,L^3 / \tau^2 .$$
#
# The paper's model was pretrained with steps of 0.0189 and 0.486 years. We take whichever suits each planet, and
# stretch it by 2.5, since our models need a longer step to see the force. That is one model step, which fixes $\tau$. Then we pick $L$ to put the orbit inside the pretraining range of sizes.
# The shape of the orbit, the pulls of the other planets and the number of steps in one orbit all stay as they are.

# %%
mars = orbits.Planet.named("Mars")
step = mars.sampling_step(model_step)  # in real years
length, time = mars.length_scale(step, model_step), model_step / step  # L and T
years = 2020 + step * np.arange(25)
position, _ = orbits.heliocentric("Mars", years)  # in AU, in three dimensions
scaled = length * position @ mars.plane.T  # in the plane of its orbit
mass = length**3 / time**2

window = mars.windows(years[:1], step, model_step)  # the library's version
print(np.allclose(scaled, window.position), np.allclose(mass, window.mass))

# %% [markdown]
# We cut five such windows from each planet's path, as many as fit between 1900 and 2053 for the outer ones.
# One is kept for fine-tuning, with labels at
# just ten of its steps. Every method is tested on the others.

# %%
tuning, tests = {}, {}
for name in orbits.PLANETS:
    tuning[name], tests[name] = orbits.split_windows(name, seed, model_step)
few = orbits.Orbits.join(list(tuning.values()))
few_labels = orbits.few_labels(
    few, seed
)  # 1 where a step has a label, and 0 elsewhere

# %% tags=["remove-input"]
shown = {name: tests[name] for name in names}
page.table(
    figures.planet_table(shown, model_step),
    "The planets after scaling. The shipped models' pretraining covers star masses from 0.5 to 2 and about 5 to 73 steps an orbit. The force "
    "is in units of the Sun's pull at 1 AU.",
    formats={"Eccentricity": ".3f"},
)

# %% [markdown]
# The target is Newton's force from the Sun, for each unit of the planet's mass. That mass leaves no trace in a
# trajectory, so no model could know the force itself.
#
# ## The experiment
#
# The frozen probe is fitted on simulated orbits only, with $\alpha = 1$. Other simulated orbits choose its block.
# It never sees a real planet before the test. A `protocol` sets the target and the loss. The main one, `"plain"`, fits the
# force by its squared error, and two others come later.

# %%
data = orbits.Data.draw(run.settings)


def labelled(sample, protocol):
    """The orbits, with the protocol's target as their force."""
    return orbits.over_peak(sample) if protocol == "rescaled" else sample


def fit_frozen(features, protocol, train=data.train, labels=None):
    """Fit a probe on each of the features, and keep the best on validation orbits."""
    probe = orbits.choose_probe(
        features,
        labelled(train, protocol),
        labelled(data.validation, protocol),
        labels=labels,
        relative=protocol == "relative",
    )
    return lambda sample: probe(features(sample))


# %% [markdown]
# Full fine-tuning follows {cite:t}`vafa2025foundation`. A copy of the model gets a new head, and every weight trains on
# the 80 labels of the real planets. It runs for 300 steps at the paper's learning rate of 0.001.


# %%
def fit_full(model, protocol, settings):
    """Fine-tune every weight of a copy of the model."""
    sample, weights = labelled(few, protocol), few_labels
    if protocol == "relative":
        weights = weights * orbits.relative_weights(orbits.force(sample))
    tuned = orbits.fine_tune(model, sample, "full", settings, weights=weights)
    return partial(orbits.predict, tuned)


# %% [markdown]
# Both give a function from orbits to forces. The experiment fits one method on one backbone, and predicts the force on
# every planet. The raw input and the untrained model are the controls of chapter 1. We come to the last two methods below.


# %%
def predict_planets(encoding, backbone, method, protocol, settings):
    """One method's force on the test windows of each planet."""
    model = orbits.pretrained(encoding, backbone, settings)
    if method == "untrained":
        model = orbits.untrained(model.architecture, backbone).to(settings.device)
    blocks = partial(orbits.blocks, model)  # orbits -> each block's activations
    fits = {
        "probe": partial(fit_frozen, blocks),
        "full": partial(fit_full, model, settings=settings),
        "untrained": partial(fit_frozen, blocks),
        "raw_input": partial(fit_frozen, orbits.positions),
        "probe_few": partial(fit_frozen, blocks, train=few, labels=few_labels),
        "raw_history": partial(fit_frozen, partial(orbits.positions, steps=3)),
    }
    predict = fits[method](protocol)
    forces = predict(orbits.Orbits.join(list(tests.values())))
    return {"forces": dict(zip(tests, np.split(forces, len(tests)), strict=True))}


backbones = orbits.each_backbone(run.settings)
methods = ["probe", "full", "untrained", "raw_input", "probe_few", "raw_history"]
predictions = run.grid(predict_planets, backbones, method=methods, protocol="plain")

# %% [markdown]
# We score each prediction on each planet, and on all of them together.


# %%
def score_planets(predictions):
    """Rows of scores for each of the chosen planets, and for "all" of them."""
    groups, rows = {name: [name] for name in names} | {"all": names}, []
    for planet, members in groups.items():
        windows = orbits.Orbits.join([tests[name] for name in members])
        for row in predictions:
            force = np.concatenate([row["forces"][name] for name in members])
            scores = orbits.score(force, labelled(windows, row["protocol"]))
            rows.append({**row, "planet": planet, "force": force, **scores})
    return Results(rows)


results = score_planets(predictions)
tokens = results.where(encoding="tokens")

# %% tags=["remove-input"]
page.show(
    figures.force_arrows(tokens.where(backbone=0), shown),
    "The force on each real planet: Newton's, and as predicted from a tokenised model by a frozen probe and by full "
    "fine-tuning. Grey dots are ephemeris positions. Each panel has its own scale, and arrows stop at twice the "
    "length of Newton's mean force.",
    alt="An orbit for each planet, with three arrows at fourteen points on it: Newton's force, pointing at the Sun, "
    "and the two predictions.",
)

# %% [markdown]
# ```{admonition} The paper reports
# :class: paper
# The probe keeps $\rho > 0.85$ on planets where the fine-tuned model falls to about 0. On Jupiter the fine-tuned force
# points the wrong way, with $\rho \approx -0.9$. The probe has two outliers: Venus, with $\rho \approx 0.4$, and Uranus,
# with a MAPE near 70%.
# ```

# %% tags=["remove-input"]
page.show(
    figures.score_panels(results.where(method=methods[:4], planet=names), "planet"),
    "Scores for each planet. Each is the mean over backbones. The 95% intervals cover the choice of windows and, "
    "among several, of backbone.",
    alt="Four panels of dots with intervals: correlation and percentage error for each planet, for token and "
    "continuous models, with the probe, the fine-tuned model and two controls side by side.",
)

# %% tags=["remove-input"]
rho = partial(tokens.mean, "pearson_within")
probe = {name: rho(planet=name, method="probe").value for name in names}
full = {name: rho(planet=name, method="full").value for name in names}
good = [name for name in names if probe[name] > 0.85]
page.measured(
    f"Over these planets the tokenised models give the probe ρ = {rho(planet='all', method='probe'):.2f} and full "
    f"fine-tuning {rho(planet='all', method='full'):.2f}. The probe is above 0.85 on {', '.join(good) or 'no planet'}, "
    f"and ahead of fine-tuning on {sum(probe[name] > full[name] for name in names)} of {len(names)}."
    + (
        f" On Jupiter the fine-tuned model has ρ = {full['Jupiter']:.2f}."
        if "Jupiter" in names
        else ""
    )
)

# %% [markdown]
# ## What could have fooled us
#
# The comparison above changes two things at once. The probe is frozen, but it also has about 10,000 varied labels,
# where the fine-tune has 80. So `probe_few` is a probe on those same 80 labels. `raw_history` is the raw input with three
# steps of history, which can take a second difference, although $\alpha = 1$ holds it back.

# %% tags=["remove-input"]
page.table(
    figures.score_table(results.where(planet="all")),
    "All planets together. MAPE is in percent, and the planets with the weakest force dominate it.",
    formats=figures.SCORE_FORMATS,
)
lead = partial(tokens.difference, "pearson_within", planet="all")
page.measured(
    f"With tokens, the probe's lead in ρ is {lead(method=('probe', 'full')):+.2f} over fine-tuning. Given the same 80 "
    f"labels, its lead is {lead(method=('probe_few', 'full')):+.2f}. Its lead over the untrained model is "
    f"{lead(method=('probe', 'untrained')):+.2f}, and over the spring of the raw input "
    f"{lead(method=('probe', 'raw_input')):+.2f}."
)

# %% [markdown]
# Our own choices could mislead too. After scaling, the planets' forces span two orders of magnitude, and a squared
# error barely notices the weak ones. So we repeat the comparison in two other ways: fitting the relative error, and dividing
# each orbit's force by its peak, which is close to what Vafa et al. do. The ledger's verdict uses the first row, which
# was fixed in advance.

# %%
others = run.grid(
    predict_planets,
    backbones,
    method=["probe", "full"],
    protocol=["relative", "rescaled"],
)
protocols = results + score_planets(others)

# %% tags=["remove-input"]
eight = len(names) == len(orbits.PLANETS)
page.table(
    figures.protocol_table(protocols, judged=eight and profile != "smoke"),
    "How much the result depends on the target and the loss.",
    formats=figures.PROTOCOL_FORMATS,
)
too_few = "The claim is about all eight planets."
note = (
    "Tokenised models, all eight planets. The paper concedes two outliers, and names only Jupiter and "
    f"the inner planets for its 0.85. Our probe exceeds that on {', '.join(good) or 'none'}."
)
rescaled = protocols.where(encoding="tokens", protocol="rescaled")
gate = orbits.gate(run.settings)
if eight:
    run.record(claims.S1, tokens, rescaled, note=note, gate=gate)
else:
    run.record(claims.S1, note=too_few)

# %% [markdown]
# ## Does the sampling step explain the outliers?
#
# The paper suggests that Uranus is hard because it is far away. There is a simpler suspect. At a step of 0.486 years,
# Venus moves four fifths of an orbit between two samples, so it seems to creep backwards, while Uranus barely moves.
# If the step is the cause, then any planet should fail in the same way when it is sampled as coarsely or as finely, and
# all the lines below should lie on one curve.

# %%
STEPS_PER_ORBIT = (1.3, 2.6, 5, 8, 13, 24, 48, 96, 180, 340, 650)


def sweep_step(encoding, backbone, settings):
    """The frozen probe on each planet, at the paper's two steps and at many others."""
    model = orbits.pretrained(encoding, backbone, settings)
    predict = fit_frozen(partial(orbits.blocks, model), "plain")
    for name in orbits.PLANETS:
        swept = orbits.swept_steps(name, STEPS_PER_ORBIT)  # as far as the data allow
        for step in (0.0189, 0.486, *swept):
            windows = orbits.planet_windows(name, step, settings.seed, model_step)
            scores = orbits.score(predict(windows), windows)
            steps = round(orbits.Planet.named(name).period / step, 1)
            row = {
                "planet": name,
                "step": step,
                "steps": steps,
                "swept": step in swept,
            }
            yield row | {score: scores[score] for score in ("pearson_within", "mape")}


tokenised = [each for each in backbones if each["encoding"] == "tokens"]
sweep = run.grid(sweep_step, tokenised).where(planet=names)

# %% tags=["remove-input"]
page.show(
    figures.step_sweep(sweep, model_step),
    "The frozen probe on tokenised models as the step varies. Each dot is a planet at the common step of 0.486 years. "
    "A line ends where its windows no longer fit in the ephemeris.",
    alt="Correlation and percentage error against the number of steps in an orbit, with one line for each planet and "
    "a shaded band for the range seen in pretraining.",
)

# %% [markdown]
# To put a number on it, we predict each ρ on those lines by the mean of all that share its number of steps, or else its
# planet. The R² of that prediction is the share of the variance that the grouping accounts for.

# %%
lines = sweep.where(swept=True).summary("pearson_within", by=["planet", "steps"])
rhos = lines["pearson_within"].map(float)
explained = {
    by: phyip.score(rhos.groupby(lines[by]).transform("mean"), rhos)["r2"].value
    for by in ("steps", "planet")
}

# %% tags=["remove-input"]
text = (
    f"Across this sweep and each taken alone, the number of steps in an orbit accounts for {explained['steps']:.0%} of "
    f"the variance in ρ, and the planet's identity for {explained['planet']:.0%}."
)
if "Venus" in names:
    venus = partial(sweep.mean, "pearson_within", planet="Venus")
    text += f" Venus has ρ = {venus(step=0.486):.2f} at the long step and {venus(step=0.0189):.2f} at the short one."
if "Uranus" in names:
    uranus = partial(sweep.mean, "mape", planet="Uranus")
    counts = sweep.values("steps", planet="Uranus", swept=True)
    steps = min(counts, key=lambda count: abs(count - 48))
    text += f" Uranus has a MAPE of {uranus(step=0.486):.0f}% at the long step, and {uranus(steps=steps):.0f}% at {steps:.0f} steps an orbit."
page.measured(text)

# %% [markdown]
# The sweep shows that the step is *enough* to make an outlier of any planet. It cannot show that the step caused the
# paper's outliers. Our scaling removes the distance from the Sun, so planets at equal steps differ only in eccentricity
# and perturbations, and their lines almost have to agree. It also turns a finer step into a weaker force, and we
# cannot separate the two. The shipped models also never saw an orbit sampled
# as coarsely as Venus's, whereas the paper's did. The claim itself is judged with each planet at the step that suits it.

# %% tags=["remove-input"]
note = "Tokenised models, each planet at the step that suits it."
if eight:
    run.record(claims.S2, tokens, note=note, gate=gate)
else:
    run.record(claims.S2, note=too_few)

# %% [markdown]
# ## What this scale cannot tell
#
# The two cards above give the verdicts. The shipped models have about 0.4 million weights against the paper's 109 million. They see
# one planet at a time for 24 steps, and they fine-tune for 300 steps where Vafa et al. use 10,000. After scaling, every planet
# but Neptune is also close to a pretraining orbit, so this is a test on real data more than a test out of distribution. For
# that, see [the observer effect](05_observer_effect.ipynb).
#
# ## Exercises
#
# **1.** How does Mercury look to a model when it is sampled every 0.486 years?
#
# ```{admonition} Solution
# :class: dropdown
# Its year is 0.241 of ours, so each step is 2.02 orbits. It seems to advance by 0.02 of an orbit a step, like a slow
# planet around a star with about a ten-thousandth of the mass. No method can tell those two apart from the samples.
# ```
#
# **2.** We score against the Sun's pull alone. How far is that from Neptune's real acceleration relative to the Sun?
#
# ````{admonition} Solution
# :class: dropdown
# By a few percent. Jupiter pulls the Sun about, and Neptune's own acceleration is small enough for that to show.
#
# ```python
# neptune = tests["Neptune"]
# real = np.diff(neptune.position, 2, axis=1) / model_step**2
# print(phyip.score(neptune.acceleration[:, 1:-1], real, vector=True)["mape"])
# ```
# ````
#
# **3.** The probe's ridge strength is the paper's, and its features are not standardised. Does a tuned probe change the
# verdict on S1?
#
# ````{admonition} Solution
# :class: dropdown
# In `fit_frozen`, give `choose_probe` one more argument, and run the cells from there on. It standardises the features and
# chooses $\alpha$ by cross-validation, for the controls too. Watch `raw_history`, which $\alpha = 1$ held back. The cards
# now say that this is not the published run.
#
# ```python
# tuned=True,
# ```
# ````
#
# To run this chapter again: `phyip run 02 -p seed 3`, or `phyip run 02 -p planets "Venus, Uranus"`.
