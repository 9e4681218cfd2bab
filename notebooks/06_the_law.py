# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The law
#
# A score says how close a reading is. A formula says what kind of thing it is. If a probe has found gravity, then a
# search over formulas should turn its output into $M/r^2$. This chapter runs that search on the probe, on the fine-tuned
# model, on the true labels and on random weights, all through one pipeline.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

import phyip
from phyip import Estimate
from phyip.orbits import best_chance, controls, formulas, observer, task
from phyip.orbits.figures import law as figures
from phyip.orbits.figures.parts import TITLES
from phyip.orbits.notice import averaged, choose_models
from phyip.orbits.results import Study, pick
from phyip.runs import chapter, page
from phyip.runs.parallel import gather
from phyip.symbolic import available_engines

run = chapter.start(
    "06_the_law", profile=profile, seed=seed, device=device, retrain=retrain
)
run = choose_models(run, checkpoint)
study = Study(run.settings)
ood, engines = study.data.ood, available_engines()
_, _, aided = map(
    study.each_backbone,
    (observer.experiment, controls.experiment, best_chance.experiment),
)
forces = {
    (encoding, source): [
        formulas.source_force(run.settings, encoding, b, source)
        for b in study.seeds[encoding]
    ]
    for encoding in TITLES
    for source in formulas.SOURCES
}

# %% tags=["remove-input"]
page.show(
    figures.force_against_distance(
        ood,
        {
            s: forces["tokens", s][0]
            for s in ("probe", "full", "random_weights", "aided_probe")
        },
    ),
    "What four readings of one tokenised model say about gravity, on the OOD sets. The black line is Newton's law. "
    "The aided probe is explained below.",
    alt="Four scatter plots of force against distance on logarithmic axes, each with a straight line of slope minus two.",
)

# %% [markdown]
# ## The simplest test is a slope
#
# Newton's law is a plane in logarithms, $\log\lVert F\rVert = c + p\log r + q\log M$, with $p = -2$ and $q = 1$. So fit
# that plane to what the probe reads.

# %%
reading = forces["tokens", "probe"][0]  # (orbits, times, 2), on the OOD sets
r, M = formulas.variables(ood).values()
logs = np.stack([np.log(r), np.log(M)], axis=-1)
plane = phyip.fit_probe(logs, np.log(np.linalg.norm(reading, axis=-1)), alpha=0)

p, q = task.exponents(reading, ood)  # the same, with intervals
print(plane.weight.round(2), f"p = {p:.2f}, q = {q:.2f}")

# %% [markdown]
# ## The probe's best chance
#
# Plain ridge is a blunt tool for a target that spans orders of magnitude. Before judging the frozen model, we give its
# probe every honest aid:
#
# - **Weighting**, so that it minimises the relative error.
# - **A log target.** It reads $\log\lVert F\rVert$ and the direction, and we multiply them. A power law is linear there.
# - **A short context** of three positions, which stops the model from leaning on the orbit's past.
# - **All blocks at once**, with standardised features, a tuned $\alpha$ and three times the labels.
#
# All choices are made inside the pretraining range. Each combination is fitted on its central orbits and rated by MAPE on
# those near its edges, which rewards extrapolation. The winner is refitted on both. Random weights get exactly the same
# help, and the raw input gets what applies to it.
#
# The log reading is clipped at ten times beyond the range of pretraining. The clip and the edge validation are there
# because, without them, the reading overflows on our OOD sets. So the procedure is not blind to those sets, although
# none of its choices uses them.

# %% tags=["remove-input"]
rows, names = (
    [],
    {
        "probe": "Aided probe",
        "random_weights": "Aided random weights",
        "raw_history": "Aided raw input",
    },
)
for encoding, title in TITLES.items():
    cases = {"Probe, paper's protocol": (forces[encoding, "probe"], None)}
    cases |= {
        label: (pick(aided[encoding], m, "ood"), pick(aided[encoding], m))
        for m, label in names.items()
    }
    for label, (predicted, searched) in cases.items():
        rows.append(
            {
                "Method": f"{title}: {label.lower()}",
                "Chosen": " / ".join(
                    sorted({", ".join(c) for c in pick(searched, "choice")})
                )
                if searched
                else "",
                "MAPE in distribution": study.scores(pick(searched, "test"), "test")[
                    "mape"
                ]
                if searched
                else "",
                "MAPE OOD": study.scores(predicted)["mape"],
                "Power of r": study.exponents(predicted)[0],
            }
        )
page.table(
    pd.DataFrame(rows),
    f"The aided probe and its controls. Each score is {averaged(run.settings)}. The second column gives the chosen context, "
    "block and loss.",
    formats={"MAPE in distribution": ".1f", "MAPE OOD": ".1f", "Power of r": ".2f"},
)
best, random = (
    forces["continuous", source] for source in ("aided_probe", "aided_random")
)
error, power = study.scores(best)["mape"], study.exponents(best)[0]
tokens = {
    s: (
        study.scores(forces["tokens", s])["mape"].value,
        study.exponents(forces["tokens", s])[0].value,
    )
    for s in ("aided_probe", "aided_random")
}
page.measured(
    f"We aimed for an OOD error of at most 10%, and a power within 0.05 of −2. The continuous models' aided probe has "
    f"an error of {error:.1f}%, and a power of {power:.2f}. Its error is "
    f"{study.contrast(best, random, 'mape', ratio=True):.2f} times that of random weights with the same help. "
    f"With tokens, the paper's kind, it has {tokens['aided_probe'][0]:.0f}% and {tokens['aided_probe'][1]:+.2f}, "
    f"against {tokens['aided_random'][0]:.0f}% and {tokens['aided_random'][1]:+.2f} for random weights."
)
page.show(
    figures.exponents(
        {
            key: study.exponents(found)
            for key, found in forces.items()
            if key[1] != "truth"
        }
    ),
    "The fitted powers on the OOD sets. The 95% intervals cover the choice of orbits and, among several, of backbone.",
    alt="Dots with intervals for the power of distance and of mass, for each source, beside lines at minus two and one.",
)

# %% [markdown]
# A good exponent is not yet proof that the *model* knows it. These probes were fitted on labels that follow Newton's
# law at every radius, so the labels could have supplied it. [The next chapter](07_what_the_collapse_means.ipynb) takes
# that help away.
#
# ## Searching for a formula
#
# `phyip.discover` proposes formulas from the paper's operators, $+\;-\;\times\;\div\;\sin\;\cos$, and selects one by a
# {doc}`rule fixed in advance <../book/guide/formulas>`. Like the paper, we impose no units here. First the positive
# control: the true labels, with 1% noise.

# %%
rng = np.random.default_rng(seed)
rows = rng.choice(r.size, 500)
size = (M / r**2).ravel()[rows] * rng.normal(1, 0.01, 500)
if engines:
    given = {"r": r.ravel()[rows], "M": M.ravel()[rows]}
    print(phyip.discover(given, size, functions=["sin", "cos"], seed=seed))

# %% [markdown]
# ```{admonition} The paper reports
# :class: paper
# The probe's best formula is $0.1/r^2$ plus a residual of sines. The fine-tuned model's is a nest of sines with no
# inverse square (Table 4), and it is far less accurate on the OOD sets (Fig. 7). The paper searched with PySR.
# ```
#
# Each search sees 500 samples of $\lVert F\rVert$ from half of the OOD orbits, and its formula is scored against Newton on
# the other half. Each backbone is searched three times, with new samples and a new seed.

# %% tags=["remove-input"]
searches = {}
searched = {
    e: run.settings.pick(smoke=seeds[:1], laptop=seeds)
    for e, seeds in study.seeds.items()
}
if engines:
    # The true labels do not depend on the model, so they are searched once for each seed.
    keys = [key for key in forces if key != ("continuous", "truth")]
    repeats = range(run.settings.pick(smoke=1, laptop=3))
    trials = {
        e: [(b, repeat) for repeat in repeats for b in searched[e]] for e in TITLES
    }
    found = iter(
        gather(
            formulas.search,
            [
                (run.settings, e, b, s, engines[0], repeat)
                for e, s in keys
                for b, repeat in trials[e]
            ],
        )
    )
    searches = {(e, s): [next(found) for _ in trials[e]] for e, s in keys}
    for encoding, title in TITLES.items():
        lines = [
            f"- **{figures.LABELS[source]}:** "
            + (
                f"${each['latex']}$"
                if each["found"]
                else "nothing better than a constant"
            )
            + f" (R² {each['r2'].value:.2f} against its source)"
            for (e, source), (each, *_) in searches.items()
            if e == encoding
        ]
        page.say(
            f"**{title}, backbone 0.** Formulas for $\\lVert F\\rVert$, found by {engines[0]}:\n\n"
            + "\n".join(lines)
        )
else:
    page.say(
        "**No formula engine is installed, so no search was run.** Install one with `pip install pysr`."
    )

# %% tags=["remove-input"]
if searches:
    page.show(
        figures.fronts(searches),
        "The least error at each complexity, for backbone 0. A ring marks the selected formula. A law shows as a "
        "cliff: one short formula that is far better than anything shorter. The true labels' error is cut off at 0.05.",
        alt="Staircase curves of error against formula complexity, one for each source.",
    )
    page.show(
        figures.formula_errors(searches, ood[1::2]),
        "How far each source's formulas are from Newton's law on unseen OOD orbits (the paper's Fig. 7). Further left "
        "is better.",
        alt="Cumulative distributions of the formulas' relative error, one curve for each source.",
    )
    tests = {
        "Has a 1/r² term": "inverse_square",
        "Is c M/r²": "newton",
        "c M/r² is on the front": "on_front",
    }
    page.table(
        pd.DataFrame(
            {
                "Source": figures.LABELS[source]
                if source == "truth"
                else f"{TITLES[e]}: {figures.LABELS[source].lower()}"
            }
            | {
                title: f"{sum(pick(found, key))} of {len(found)}"
                for title, key in tests.items()
            }
            for (e, source), found in searches.items()
        ),
        "How often the law is recovered. A 1/r² term is a positive one with no other dependence on r, once the "
        "selected formula is multiplied out.",
    )


# %% tags=["remove-input"]
voters = len(searched["tokens"])


def share(source):
    """Searches of one backbone are not independent, so each backbone casts one vote."""
    votes = np.reshape(
        pick(searches["tokens", source], "inverse_square"), (-1, voters)
    )
    return Estimate.share((votes.mean(0) > 0.5).sum(), voters)


sources = {
    "probe": "probe",
    "fine-tuned": "full",
    "random-weights": "random_weights",
    "aided-probe": "aided_probe",
}
run.record(
    "O13",
    {
        f"share of {word} formulas with a 1/r² term": share(source)
        for word, source in sources.items()
        if searches
    },
    note=f"Tokenised models, searched by {engines[0]}. Each backbone counts once, by the majority of its searches. "
    f"This rule cannot settle either way with only {voters}."
    if engines
    else "No formula engine is installed.",
)

# %% [markdown]
# ## What a formula can and cannot show
#
# - A search returns a formula for almost anything. A $1/r^2$ term among others is weak evidence, and no evidence where
#   random weights give one too.
# - The true labels show what success looks like: one short formula at the foot of a cliff.
# - The search has no fractional powers. A reading that goes as $r^{-1.7}$ comes back as a sum, or with a sine in it. The
#   slope is the better measure of an exponent.
#
# ## Exercises
#
# **1.** A probe reads the true force plus an error of fixed size in a random direction. Which way is the fitted power of
# $r$ biased?
#
# ```{admonition} Solution
# :class: dropdown
# Towards 0. Far from the star the reading's size is mostly error, so it stops falling. Look for that floor in the first
# figure.
# ```
#
# **2.** Tell the search the units. What does it say about the constant?
#
# ````{admonition} Solution
# :class: dropdown
# It must carry the dimension of $G$.
#
# ```python
# units = {"r": "m", "M": "kg"}
# print(phyip.discover(given, size, units=units, target_unit="m/s^2").factor_unit)
# ```
# ````
#
# To run this chapter on other orbits: `phyip run 06 -p seed 1`.
