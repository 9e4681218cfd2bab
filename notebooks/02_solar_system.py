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
from itertools import product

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
# The paper's model was pretrained with steps of 0.0189 and 0.486 years. We take whichever suits each planet, and stretch
# it by 2.5, since our models need a longer step to see the force. For Mars, Uranus and Neptune that is still too short,
# so we lengthen it until an orbit takes 28 steps. That is one model step, which fixes $\tau$. Then we pick $L$ to put the
# orbit inside the pretraining range. Its shape and the pulls of the other planets stay as they are.

# %%
mars = orbits.Planet.named("Mars")
step = mars.sampling_step(model_step, visible=True)  # in real years
length, time = mars.length_scale(step, model_step), model_step / step  # L and T
years = 2020 + step * np.arange(25)
position, _ = orbits.heliocentric("Mars", years)  # in AU, in three dimensions
scaled = length * position @ mars.plane.T  # in the plane of its orbit
mass = length**3 / time**2

window = mars.windows(years[:1], step, model_step)  # the library's version
print(np.allclose(scaled, window.position), np.allclose(mass, window.mass))

# %% [markdown]
# We cut five such windows from each planet's path. One is kept for fine-tuning, with labels at just ten of its steps,
# and every method is tested on the others. Those of Uranus and Neptune overlap, as only 153 years are there to cut from.
#
# The target is the Sun's pull, divided by its peak along the orbit, since [that is the paper's](05_observer_effect.ipynb).
# We first used the force itself, and left the three steps short. We changed both after seeing the results, drew new
# windows, and keep that first reading beside the present one.

# %%
TARGETS = {"present": orbits.force_over_peak, "first": orbits.force}

few, tests = {}, {}
for reading in TARGETS:
    split = partial(orbits.split_windows, visible=reading == "present")
    tuning, rest = zip(
        *(split(name, seed, model_step) for name in orbits.PLANETS), strict=True
    )
    few[reading] = orbits.Orbits.join(tuning)
    tests[reading] = dict(zip(orbits.PLANETS, rest, strict=True))
few_labels = orbits.few_labels(few["present"], seed)  # 1 where a step has a label

# %% tags=["hide-input"]
shown = {name: tests["present"][name] for name in names}
width = orbits.pretrained("tokens", 0, run.settings).architecture.bin_width
page.table(
    figures.planet_table(shown, model_step, width),
    "The planets after scaling. The shipped models' pretraining covers star masses from 0.5 to 2 and about 5 to 73 steps "
    "an orbit. The footprint is how far the force moves the planet in one step.",
    formats={"Eccentricity": ".3f"},
)

# %% [markdown]
# (paper1-fig12)=
# ## The experiment
#
# The frozen probe is fitted on simulated orbits only, with $\alpha = 1$. Other simulated orbits choose its block.
# It never sees a real planet before the test.

# %%
data = orbits.Data.draw(run.settings)


def fit_frozen(features, reading, train=data.train, labels=None):
    """Fit a probe on each of the features, and keep the best on validation orbits."""
    probe = orbits.choose_probe(
        features, train, data.validation, labels=labels, target=TARGETS[reading]
    )
    return lambda sample: probe(features(sample))


# %% [markdown]
# Full fine-tuning follows {cite:t}`vafa2025foundation`. A copy of the model gets a new head, and every weight trains on
# the 80 labels of the real planets. It runs for 300 steps at the paper's learning rate of 0.001.


# %%
def fit_full(model, reading, settings):
    """Fine-tune every weight of a copy of the model."""
    options = {"weights": few_labels, "target": TARGETS[reading]}
    tuned = orbits.fine_tune(model, few[reading], "full", settings, **options)
    return partial(orbits.predict, tuned)


# %% [markdown]
# Both give a function from orbits to forces. The experiment fits one method on one tokenised backbone, and predicts the
# force on every planet. The raw input and the untrained model are the controls of chapter 1. We come to `probe_few` below.


# %%
def predict_planets(backbone, method, reading, settings):
    """One method's force on the test windows of each planet."""
    model = orbits.pretrained("tokens", backbone, settings)
    if method == "untrained":
        model = orbits.untrained(model.architecture, backbone).to(settings.device)
    blocks = partial(orbits.blocks, model)  # orbits -> each block's activations
    middle = partial(orbits.middle_block, model)
    fits = {
        "probe": partial(fit_frozen, blocks),
        "full": partial(fit_full, model, settings=settings),
        "untrained": partial(fit_frozen, blocks),
        "raw_input": partial(fit_frozen, orbits.positions),
        "probe_few": partial(
            fit_frozen, middle, train=few[reading], labels=few_labels
        ),
    }
    predict = fits[method](reading)
    return {"forces": {name: predict(each) for name, each in tests[reading].items()}}


backbones = orbits.seeds(run.settings, "tokens")
methods = ["probe", "full", "untrained", "raw_input", "probe_few"]
predict_all = partial(run.grid, predict_planets, backbone=backbones)
predictions = predict_all(method=methods, reading="present")
predictions += predict_all(method=methods[:2], reading="first")

# %% [markdown]
# We score each prediction on each planet, and on all of them together. The gate is taken on the same windows.


# %%
def score_planets(predictions):
    """Rows of scores for each of the chosen planets, and for "all" of them."""
    groups, rows = {name: [name] for name in names} | {"all": names}, []
    for (planet, members), row in product(groups.items(), predictions):
        windows = orbits.Orbits.join(
            [tests[row["reading"]][name] for name in members]
        )
        force = np.concatenate([row["forces"][name] for name in members])
        scores = orbits.score(force, windows, TARGETS[row["reading"]])
        found = {"rho": scores["pearson_within"], "mape": scores["mape"]}
        rows.append({**row, "planet": planet, "force": force, **found})
    return Results(rows)


results, first = score_planets(predictions).groups("reading").values()
gate = orbits.gate(run.settings, orbits.Orbits.join(list(tests["present"].values())))

# %% tags=["hide-input"]
page.show(
    figures.force_arrows(results.where(backbone=0), shown),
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

# %% tags=["hide-input"]
page.show(
    figures.score_panels(
        {"": results.where(method=methods[:4], planet=names)}, "planet"
    ),
    "Scores for each planet (the paper's Fig. 12). Each is the mean over backbones. The 95% intervals cover the choice "
    "of windows and, among several, of backbone.",
    alt="Two panels of dots with intervals: correlation and percentage error for each planet, with the probe, the "
    "fine-tuned model and two controls side by side.",
)

# %% tags=["hide-input"]
rho = partial(results.mean, "rho")
probe = {name: rho(planet=name, method="probe").value for name in names}
full = {name: rho(planet=name, method="full").value for name in names}
good = [name for name in names if probe[name] > 0.85]
worst = min(names, key=full.get)
page.measured(
    f"Over these planets the probe has ρ = {rho(planet='all', method='probe'):.2f} and full fine-tuning "
    f"{rho(planet='all', method='full'):.2f}. The probe is above 0.85 on {len(good)} of {len(names)}, and ahead of "
    f"fine-tuning on {sum(probe[name] > full[name] for name in names)}. The fine-tuned model is worst on {worst}, "
    f"with ρ = {full[worst]:.2f}."
)

# %% [markdown]
# ## What could have fooled us
#
# The comparison above changes two things at once. The probe is frozen, but it also has about 10,000 varied labels,
# where the fine-tune has 80. So `probe_few` is a probe on those same 80 labels, at the middle block. The target flatters
# a spring, too: on a nearly circular orbit, the force over its peak is little more than a direction.

# %% tags=["hide-input"]
page.table(
    figures.score_table(results.where(planet="all").assign(encoding="tokens")),
    "All planets together. MAPE is in percent.",
    formats=figures.SCORE_FORMATS,
)
lead = partial(results.difference, "rho", planet="all")
page.measured(
    f"The probe's lead in ρ is {lead(method=('probe', 'full')):+.2f} over fine-tuning. Given the same 80 "
    f"labels, its lead is {lead(method=('probe_few', 'full')):+.2f}. Its lead over the untrained model is "
    f"{lead(method=('probe', 'untrained')):+.2f}, and over the spring of the raw input "
    f"{lead(method=('probe', 'raw_input')):+.2f}."
)
eight = len(names) == len(orbits.PLANETS)
too_few = "The claim is about all eight planets."
if eight:
    note = "Tokenised models, all eight planets, the force over its peak. Compare the probe with the raw input, which is a spring."
    run.record(claims.S1, results, note=note, gate=gate, first=first)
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


def sweep_step(backbone, settings):
    """The frozen probe on each planet, at the paper's two steps and at many others."""
    model = orbits.pretrained("tokens", backbone, settings)
    predict = fit_frozen(partial(orbits.blocks, model), "present")
    for name in orbits.PLANETS:
        swept = orbits.swept_steps(name, STEPS_PER_ORBIT)  # as far as the data allow
        for step in (0.0189, 0.486, *swept):
            windows = orbits.planet_windows(name, step, settings.seed, model_step)
            scores = orbits.score(predict(windows), windows, TARGETS["present"])
            steps = round(orbits.Planet.named(name).period / step, 1)
            row = {
                "planet": name,
                "step": step,
                "steps": steps,
                "swept": step in swept,
            }
            yield row | {"rho": scores["pearson_within"], "mape": scores["mape"]}


sweep = run.grid(sweep_step, backbone=backbones).where(planet=names)

# %% tags=["hide-input"]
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
lines = sweep.where(swept=True).summary("rho", by=["planet", "steps"])
rhos = lines["rho"].map(float)
explained = {
    by: phyip.score(rhos.groupby(lines[by]).transform("mean"), rhos)["r2"].value
    for by in ("steps", "planet")
}

# %% tags=["hide-input"]
text = (
    f"Across this sweep and each taken alone, the number of steps in an orbit accounts for {explained['steps']:.0%} of "
    f"the variance in ρ, and the planet's identity for {explained['planet']:.0%}."
)
if "Venus" in names:
    venus = partial(sweep.mean, "rho", planet="Venus")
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
# as coarsely as Venus's, whereas the paper's did.

# %% tags=["hide-input"]
if eight:
    before = claims.S2.verdict(claims.S2.measure(first))
    run.record(
        claims.S2,
        first,
        note=f"We first judged it on the planets of the first reading, whose figures these are. The rule gives: {before}.",
        untestable="It is about where each planet lies in the range of the paper's model. Ours know only 0.8 to 3 AU, "
        "and scaling the planets to fit removes their distances.",
    )
else:
    run.record(claims.S2, note=too_few)

# %% [markdown]
# ## What this scale cannot tell
#
# The two cards above give the verdicts. The shipped models have about 0.4 million weights against the paper's 109 million. They see
# one planet at a time for 24 steps, and they fine-tune for 300 steps where Vafa et al. use 10,000. After scaling, every planet
# is also close to a pretraining orbit, so this is a test on real data more than a test out of distribution. For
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
# neptune = tests["first"]["Neptune"]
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
# chooses $\alpha$ by cross-validation, for the controls too. The cards
# now say that this is not the published run.
#
# ```python
# tuned=True,
# ```
# ````
#
# To run this chapter again: `phyip run 02 -p seed 3`, or `phyip run 02 -p planets "Venus, Uranus"`.
