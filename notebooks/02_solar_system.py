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
planets = "all"  # or names, such as "Venus, Uranus"

# %% tags=["hide-input"]
from functools import partial

import numpy as np
import pandas as pd

import phyip
from phyip.orbits import backbones, ephemeris, readers, solar, task
from phyip.orbits.figures import solar as figures
from phyip.orbits.figures.parts import TITLES
from phyip.orbits.notice import averaged, choose_models
from phyip.orbits.results import FORMATS, score_table
from phyip.orbits.solar_results import SolarResults
from phyip.runs import chapter, page
from phyip.runs.claims import CLAIMS
from phyip.style import LABELS

run = chapter.start(
    "02_solar_system", profile=profile, seed=seed, device=device, retrain=retrain
)
run = choose_models(run, checkpoint)
names = ephemeris.planet_names(planets)
results = SolarResults.compute(run.settings, names)

# %% tags=["remove-input"]
page.show(
    figures.force_arrows(results, "tokens"),
    "The force on each real planet: Newton's, and as read from a tokenised model by a frozen probe and by full "
    "fine-tuning. Grey dots are ephemeris positions. Each panel has its own scale, and arrows stop at twice the "
    "length of Newton's mean force.",
    alt="An orbit for each planet, with three arrows at fourteen points on it: Newton's force, pointing at the Sun, "
    "and the two predictions.",
)

# %% [markdown]
# ## Fitting the planets into the model's range
#
# Neptune is 78 times as far from the Sun as Mercury, and the small shipped models know orbits only from 0.8 to 3 AU. Kepler's
# laws offer a way in. Multiply all lengths by $L$ and all times by $T$, and an orbit is still an exact orbit, around a
# star of mass
#
# $$M' = M\,L^3 / T^2 .$$
#
# The paper's model was pretrained with steps of 0.0189 and 0.486 years. We sample each planet at whichever suits it,
# and call that one model step, which fixes $T$. Then we pick $L$ to put the orbit inside the pretraining range of sizes.
# The shape of the orbit, the pulls of the other planets and the number of steps in one orbit all stay as they are.

# %%
mars = ephemeris.Planet.named("Mars")
L, T = mars.length_scale(0.0189), 0.04 / 0.0189
years = 2020 + 0.0189 * np.arange(25)
position, _ = ephemeris.heliocentric("Mars", years)  # in AU, in three dimensions
scaled = L * position @ mars.plane.T  # in the plane of its orbit

window = mars.windows(years[:1], step=0.0189)  # the library's version
print(np.allclose(scaled, window.position), np.allclose(L**3 / T**2, window.mass))

# %% tags=["remove-input"]
bodies = [ephemeris.Planet.named(name) for name in names]
page.table(
    pd.DataFrame(
        {
            "Planet": body.name,
            "Size (AU)": body.size,
            "Eccentricity": body.eccentricity,
            "Step (yr)": body.suited_step,
            "Steps an orbit": body.period / body.suited_step,
            "Scaled size (AU)": results.tests[body.name].size[0],
            "Scaled star mass": results.tests[body.name].mass[0],
            "Mean force": np.linalg.norm(
                task.force(results.tests[body.name]), axis=-1
            ).mean(),
        }
        for body in bodies
    ),
    "The planets after scaling. The shipped models' pretraining covers star masses from 0.5 to 2 and about 13 to 184 steps an orbit. The force "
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
# It never sees a real planet before the test.

# %%
data = task.Data.draw(run.settings)
model = backbones.pretrained("tokens", 0, run.settings)
blocks = partial(readers.blocks, model)  # orbits -> each block's activations

reader = readers.choose_probe(blocks, data.train, data.validation)
_, windows = solar.split("Earth", seed)
rho = task.rate(reader(blocks(windows)), windows)["pearson_within"]
print(f"{reader.layer} reads the Earth with ρ = {rho:.2f}")

# %% [markdown]
# Full fine-tuning follows {cite:t}`vafa2025foundation`. A copy of the model gets a new head, and every weight trains on
# just 80 labels, ten from one window of each real planet. It runs for 300 steps at the paper's learning rate of
# 0.001. Every method is tested on eleven other windows of each planet, spread from 1900 to 2053.
#
# ```{admonition} The paper reports
# :class: paper
# The probe keeps $\rho > 0.85$ on planets where the fine-tuned model falls to about 0. On Jupiter the fine-tuned force
# points the wrong way, with $\rho \approx -0.9$. The probe has two outliers: Venus, with $\rho \approx 0.4$, and Uranus,
# with a MAPE near 70%.
# ```

# %% tags=["remove-input"]
page.show(
    figures.planet_scores(results),
    f"Scores for each planet. Each is {averaged(run.settings)}. The 95% intervals cover the choice of windows and, "
    "among several, of backbone. Raw input and random weights are the controls of chapter 1.",
    alt="Four panels of dots with intervals: correlation and percentage error for each planet, for token and "
    "continuous models, with the probe, the fine-tuned model and two controls side by side.",
)
rho = {
    m: results.overall("tokens", m)["pearson_within"]
    for m in ("probe", "full", "raw_input", "random_weights")
}
each = {
    n: {
        m: results.planet("tokens", m, n)["pearson_within"].value
        for m in ("probe", "full")
    }
    for n in names
}
good = [name for name in names if each[name]["probe"] > 0.85]
page.measured(
    f"Over these planets the tokenised models give the probe ρ = {rho['probe']:.2f} and full fine-tuning "
    f"{rho['full']:.2f}. The probe is above 0.85 on {', '.join(good) or 'no planet'}, and ahead of fine-tuning on "
    f"{sum(found['probe'] > found['full'] for found in each.values())} of {len(names)}."
    + (
        f" On Jupiter the fine-tuned model has ρ = {each['Jupiter']['full']:.2f}."
        if "Jupiter" in names
        else ""
    )
)

# %% tags=["remove-input"]
partial_run = (
    None
    if len(names) == len(ephemeris.PLANETS)
    else "The claim is about all eight planets."
)
claimed = {"probe ρ": rho["probe"], "fine-tuned ρ": rho["full"]}
context = {
    "raw-input ρ": rho["raw_input"],
    "random-weights ρ": rho["random_weights"],
    "probe ρ, force over its peak": results.overall("tokens", "probe", "rescaled")[
        "pearson_within"
    ],
}
run.record(
    "S1",
    None if partial_run else claimed | context,
    note=partial_run
    or "Tokenised models, all eight planets. The paper concedes two outliers, and names only Jupiter and "
    f"the inner planets for its 0.85. Our probe exceeds that on {len(good)} of the eight.",
)

# %% [markdown]
# ## What could have fooled us
#
# The comparison above changes two things at once. The probe is frozen, but it also has about 10,000 varied labels,
# where the fine-tune has 80. So we add a probe on those same 80 labels. We also add the raw input with three steps of
# history, which can take a second difference, although $\alpha = 1$ holds it back.

# %% tags=["remove-input"]
methods = ("probe", "full", "probe_few", "random_weights", "raw_input", "raw_history")
overall = {(e, m): results.overall(e, m) for e in TITLES for m in methods}
page.table(
    score_table({LABELS[m]: {e: overall[e, m] for e in TITLES} for m in methods}),
    "All planets together. MAPE is in percent, and the planets with the weakest force dominate it.",
    formats=FORMATS,
)
lead = {
    m: overall["tokens", "probe"].minus(overall["tokens", m], "pearson_within")
    for m in methods[1:]
}
page.measured(
    f"With tokens, the probe's lead in ρ is {lead['full']:+.2f} over fine-tuning. Given the same 80 labels, its lead is "
    f"{overall['tokens', 'probe_few'].minus(overall['tokens', 'full'], 'pearson_within'):+.2f}. Its lead over random "
    f"weights is {lead['random_weights']:+.2f}, and over the spring of the raw input {lead['raw_input']:+.2f}."
)

# %% [markdown]
# Our own choices could mislead too. After scaling, the planets' forces span two orders of magnitude, and a squared
# error barely notices the weak ones. So we repeat everything in two other ways: fitting the relative error, and dividing
# each orbit's force by its peak, which is close to what Vafa et al. do. The ledger's verdict uses the first row, which
# was fixed in advance.

# %% tags=["remove-input"]
protocols = {
    "plain": "Force, squared error",
    "relative": "Force, relative error",
    "rescaled": "Force over its peak",
}
rows = []
for encoding, title in TITLES.items():
    for protocol, words in protocols.items():
        probe, full = (
            results.overall(encoding, m, protocol) for m in ("probe", "full")
        )
        found = {
            "probe ρ": probe["pearson_within"],
            "fine-tuned ρ": full["pearson_within"],
        }
        verdict = (
            "none"
            if partial_run or profile == "smoke"
            else CLAIMS["S1"].verdict(found)
        )
        rows.append(
            {
                "Models": title,
                "Fit": words,
                **found,
                "probe MAPE": probe["mape"],
                "S1 would be": verdict,
            }
        )
page.table(
    pd.DataFrame(rows),
    "How much the result depends on the target and the loss.",
    formats={"probe ρ": ".2f", "fine-tuned ρ": ".2f", "probe MAPE": ".0f"},
)

# %% [markdown]
# ## Does the sampling step explain the outliers?
#
# The paper suggests that Uranus is hard because it is far away. There is a simpler suspect. At a step of 0.486 years,
# Venus moves four fifths of an orbit between two samples, so it seems to creep backwards, while Uranus barely moves.
# If the step is the cause, then any planet should fail in the same way when it is sampled as coarsely or as finely, and
# all the lines below should lie on one curve.

# %% tags=["remove-input"]
page.show(
    figures.step_sweep(results, "tokens"),
    "The frozen probe on tokenised models as the step varies. Each dot is a planet at the common step of 0.486 years. "
    "A line ends where its windows no longer fit in the ephemeris.",
    alt="Correlation and percentage error against the number of steps in an orbit, with one line for each planet and "
    "a shaded band for the range seen in pretraining.",
)

# %% tags=["remove-input"]
sweep = pd.DataFrame(
    (
        body.name,
        round(body.period / step, 1),
        results.at_step("tokens", body.name, step)["pearson_within"].value,
    )
    for body in bodies
    for step in solar.swept_steps(body.name)
).set_axis(["planet", "steps", "rho"], axis=1)
explained = {
    by: phyip.score(sweep.groupby(by)["rho"].transform("mean"), sweep["rho"])[
        "r2"
    ].value
    for by in sweep
}
sentences = [
    f"Across this sweep and each taken alone, the number of steps in an orbit accounts for {explained['steps']:.0%} of the variance in ρ, "
    f"and the planet's identity for {explained['planet']:.0%}."
]
if "Venus" in names:
    coarse, fine = (
        results.at_step("tokens", "Venus", step)["pearson_within"]
        for step in solar.COMMON_STEPS[::-1]
    )
    sentences.append(
        f"Venus has ρ = {coarse:.2f} at the long step and {fine:.2f} at the short one."
    )
if "Uranus" in names:
    slow, brisk = (
        results.at_step("tokens", "Uranus", step)["mape"]
        for step in (0.486, solar.swept_steps("Uranus")[1])
    )
    count = ephemeris.Planet.named("Uranus").period / solar.swept_steps("Uranus")[1]
    sentences.append(
        f"Uranus has a MAPE of {slow:.0f}% at the long step, and {brisk:.0f}% at {count:.0f} steps an orbit."
    )
page.measured(" ".join(sentences))

# %% [markdown]
# The sweep shows that the step is *enough* to make an outlier of any planet. It cannot show that the step caused the
# paper's outliers. Our scaling removes the distance from the Sun, so planets at equal steps differ only in eccentricity
# and perturbations, and their lines almost have to agree. It also turns a finer step into a weaker force, and we
# cannot separate the two. The shipped models also never saw an orbit sampled
# as coarsely as Venus's, whereas the paper's did. The claim itself is judged with each planet at the step that suits it.

# %% tags=["remove-input"]
outliers = None
if not partial_run:
    outliers = {
        "Venus ρ − lowest other ρ": results.beyond_the_rest(
            "tokens", "Venus", "pearson_within"
        ),
        "Uranus MAPE − highest other MAPE": results.beyond_the_rest(
            "tokens", "Uranus", "mape"
        ),
    }
run.record(
    "S2",
    outliers,
    note=partial_run or "Tokenised models, each planet at the step that suits it.",
)

# %% [markdown]
# ## What this scale cannot tell
#
# The two cards above say what held. The shipped models have about 0.3 million weights against the paper's 109 million. They see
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
# _, neptune = solar.split("Neptune", seed)
# real = np.diff(neptune.position, 2, axis=1) / 0.04**2
# print(phyip.score(neptune.acceleration[:, 1:-1], real, vector=True)["mape"])
# ```
# ````
#
# To run this chapter again: `phyip run 02 -p seed 3`, or `phyip run 02 -p planets "Venus, Uranus"`.
