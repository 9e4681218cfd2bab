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
# A score says how close a prediction is. A formula says what kind of thing it is. If a probe has found gravity, then a
# search over formulas should turn its output into $M/r^2$. This chapter runs that search on the probe, on the fine-tuned
# model, on the true labels and on an untrained model, all in the same way.

# %% tags=["parameters", "hide-cell"]
profile = "laptop"
seed = 0
device = "auto"
retrain = False
checkpoint = ""  # the path of a ckpt.pt in Vafa et al.'s layout
long_step = True  # False takes the backbones whose coarse bins hide the force

# %%
from functools import partial
from itertools import product

import numpy as np

import phyip
from phyip import orbits
from phyip.orbits import claims, figures, readings
from phyip.runs import chapter, page
from phyip.symbolic import available_engines

run = chapter.start(
    "06_the_law", profile=profile, seed=seed, device=device, retrain=retrain
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)

# %% [markdown]
# ## Three predictions of the force
#
# Each row of results keeps a prediction on the OOD sets, with its scores and with the powers $p$ of the distance and $q$
# of the star's mass that fit it best.

# %%
data = orbits.Data.draw(run.settings)
backbones = orbits.each_backbone(run.settings)
step = orbits.time_step(run.settings)


def describe(force):
    """A row of results, from a prediction of the force on the OOD sets."""
    p, q = orbits.exponents(force, data.ood)
    return {"force": force, "p": p, "q": q, **orbits.score(force, data.ood)}


def network(encoding, backbone, settings, *, trained=True):
    """A pretrained backbone, or the same model at its initialisation."""
    model = orbits.pretrained(encoding, backbone, settings)
    if trained:
        return model
    return orbits.untrained(model.architecture, backbone).to(settings.device)


# %% [markdown]
# The frozen probe and the full fine-tune follow [the observer effect](05_observer_effect.ipynb), but their target here is
# the force itself. The paper holds its formulas against $M/r^2$, and dividing by each orbit's peak would take that law out
# of the labels. The control is the same probe on the untrained model.


# %%
def predict_force(encoding, backbone, method, settings, target=orbits.force):
    """The paper's protocol: 10,000 broad labels to probe, or 80 narrow to tune."""
    model = network(encoding, backbone, settings, trained=method != "untrained")
    if method == "full":
        labels = orbits.few_labels(data.narrow, settings.seed)
        options = {"weights": labels, "target": target, "store": True}
        tuned = orbits.fine_tune(model, data.narrow, method, settings, **options)
        return describe(orbits.predict(tuned, data.ood))
    extract = partial(orbits.blocks, model)
    probe = orbits.choose_probe(extract, data.train, data.validation, target=target)
    return describe(probe(extract(data.ood)))


tokenised = [each for each in backbones if each["encoding"] == "tokens"]
plain = run.grid(predict_force, tokenised, method=["probe", "full", "untrained"])

# %% tags=["hide-input"]
page.show(
    figures.force_against_distance(
        plain.where(encoding="tokens", backbone=0), data.ood
    ),
    "What three predictions from one tokenised model say about gravity, on the OOD sets. The black line is Newton's law.",
    alt="Three scatter plots of force against distance on logarithmic axes, each with a straight line of slope minus two.",
)

# %% [markdown]
# ## The simplest test is a slope
#
# Newton's law is a plane in logarithms, $\log\lVert F\rVert = c + p\log r + q\log M$, with $p = -2$ and $q = 1$. So fit
# that plane to what the probe predicts. `orbits.exponents` did the same above, with intervals.

# %%
first = plain.where(encoding="tokens", backbone=0, method="probe")
r, M = orbits.variables(data.ood).values()  # each of shape (orbits, times)
logs = np.stack([np.log(r), np.log(M)], axis=-1)
log_size = np.log(np.linalg.norm(first.one("force"), axis=-1))

plane = phyip.fit_probe(logs, log_size, alpha=0)
print(plane.weight.round(2), f"p = {first.one('p'):.2f}, q = {first.one('q'):.2f}")

# %% [markdown]
# ## The probe's best chance
#
# Plain ridge is a blunt tool for a target that spans orders of magnitude. Before judging the frozen model, we search a
# grid of ways to help its probe:
#
# - **Weighting**, so that it minimises the relative error.
# - **A log target.** It predicts $\log\lVert F\rVert$ and the direction, and we multiply them. A power law is linear there.
# - **A short context** of three positions, which stops the model from leaning on the orbit's past.
# - **All blocks at once**, with standardised features, a tuned $\alpha$ and three times the labels.
#
# The first two are a choice of loss. `phyip.Moments` gives the probes for many strengths from one pass over the features.

# %%
FORCE_LIMITS = (0.0025, 125.0)  # ten times beyond the extremes of pretraining


def fit(features, force, loss, strengths=slice(None)):
    """Ridge probes under one loss, for a slice of 13 strengths."""
    size = np.linalg.norm(force, axis=-1, keepdims=True)
    labels = np.dstack([np.log(size), force / size]) if loss == "log" else force
    weights = size.ravel() ** (-2.0 if loss == "relative" else 0.0)
    sums = phyip.Moments(features.shape[-1], labels.shape[-1])
    sums.add(features.reshape(size.size, -1), labels.reshape(size.size, -1), weights)
    return sums.solve(sums.strengths(standardise=True)[strengths], standardise=True)


def predict(probe, features, loss):
    """The force that a probe from `fit` predicts."""
    output = probe.predict(features)
    if loss != "log":
        return output
    direction = output[..., 1:] / np.linalg.norm(output[..., 1:], axis=-1)[..., None]
    return np.exp(output[..., :1].clip(*np.log(FORCE_LIMITS))) * direction


# %% [markdown]
# All choices are made inside the pretraining range. Each combination is fitted on its central orbits and scored by MAPE on
# those near its edges, which rewards extrapolation.
#
# We added the clip on the logarithm and the validation at the edges after seeing the prediction overflow on our OOD sets
# without them. So the procedure is not blind to those sets, although none of its choices uses them.


# %%
def select(features, layer):
    """One layer's features, or those of all side by side."""
    return np.dstack(list(features.values())) if layer == "all" else features[layer]


def candidates(contexts, train):
    """Each context, layer, loss and strength, after its error at the edges."""
    # An orbit's `size` is its semi-major axis.
    central = (np.abs(train.mass - 1.2) < 0.5) & (np.abs(train.size - 1.8) < 0.8)
    central &= train.eccentricity < 0.35
    inner, outer = orbits.force(train[central]), orbits.force(train[~central])
    size = np.linalg.norm(outer, axis=-1)
    for context, extract in contexts.items():
        features = extract(train)
        layers = [*features, "all"] if len(features) > 1 else features
        for layer, loss in product(layers, ["plain", "relative", "log"]):
            values = select(features, layer)
            held_out = values[~central].astype(float)
            for index, probe in enumerate(fit(values[central], inner, loss)):
                miss = np.linalg.norm(predict(probe, held_out, loss) - outer, axis=-1)
                yield np.mean(miss / size), context, layer, loss, index


# %% [markdown]
# The winner is refitted on both kinds of orbit, and only it meets the test orbits. This is the *grid-searched probe*.
# `orbits.remembering` only spares the model a second pass over the same orbits.


# %%
def grid_search(contexts, settings):
    """The best of the candidates. Each context gives the features of some orbits."""
    count = orbits.search_orbits(settings)  # 1,500 at the published size
    train = orbits.draw(orbits.BROAD, count, "train", settings.seed, 2, step=step)
    contexts = {name: orbits.remembering(each) for name, each in contexts.items()}
    _, context, layer, loss, index = min(candidates(contexts, train))

    def features(sample):
        return select(contexts[context](sample), layer)

    [probe] = fit(features(train), orbits.force(train), loss, slice(index, index + 1))
    test = orbits.score(predict(probe, features(data.test), loss), data.test)
    row = describe(predict(probe, features(data.ood), loss))
    return row | {"choice": f"{context}, {layer}, {loss}", "test_mape": test["mape"]}


# %% [markdown]
# The untrained model gets exactly the same search, and the raw input gets what applies to it. No verdict rests on the
# search, so three backbones of each kind will do.


# %%
def search_model(encoding, backbone, method, settings):
    """The search on a model's blocks, with the whole context or a short one."""
    model = network(encoding, backbone, settings, trained=method == "searched_probe")
    whole, short = partial(orbits.blocks, model), partial(orbits.short_blocks, model)
    return grid_search({"whole": whole, "3 steps": short}, settings)


def search_input(settings):
    """The search on the last few positions."""
    contexts = {f"{n} steps": partial(orbits.positions, steps=n) for n in (3, 5, 8)}
    return grid_search(contexts, settings)


methods = ["searched_probe", "searched_untrained"]
three = [each for each in backbones if each["backbone"] < 3]
forces = plain + run.grid(search_model, three, method=methods)
raw = run.grid(search_input)

# %% tags=["hide-input"]
compared = forces.where(method=["probe", *methods])
page.show(
    figures.force_against_distance(
        compared.where(encoding="tokens", backbone=0), data.ood
    ),
    "The tokenised model of the first figure: its probe under the paper's protocol, its probe after the grid search, and "
    "the same search before pretraining.",
    alt="Three scatter plots of force against distance on logarithmic axes, each with a straight line of slope minus two.",
)
page.table(
    figures.search_table(compared, raw),
    "The grid-searched probe and its controls. A model's score is the mean over backbones. The second column "
    "gives the chosen context, block and loss. The frozen probe follows the paper's protocol.",
    formats={"MAPE in distribution": ".1f", "MAPE OOD": ".1f", "Power of r": "z.2f"},
)

# %% tags=["hide-input"]
best = forces.where(encoding="continuous", method="searched_probe")
gain = {
    e: forces.ratio("mape", encoding=e, method=tuple(methods)) for e in figures.TITLES
}
page.measured(
    f"The continuous models' grid-searched probe has an OOD error of {best.mean('mape'):.1f}%, and a power of "
    f"{best.mean('p'):.2f}. Its error is {gain['continuous']:.2f} times that of the untrained model after the same "
    f"search. With tokens, the paper's kind, that ratio is {gain['tokens']:.2f}."
)
page.show(
    figures.exponents(forces),
    "The fitted powers on the OOD sets. The 95% intervals cover the choice of orbits and, among several, of backbone.",
    alt="Dots with intervals for the power of distance and of mass, for each source, beside lines at minus two and one.",
)

# %% [markdown]
# A good exponent is not yet proof that the *model* knows it. These probes were fitted on labels that follow Newton's
# law at every radius, so the labels could have supplied it. [A later chapter](13_when_is_a_law_learned.ipynb) asks the
# forecast, which needs no labels.
#
# (paper1-fig7)=
# (paper1-table4)=
# ## Searching for a formula
#
# `phyip.discover` proposes formulas from the paper's operators, $+\;-\;\times\;\div\;\sin\;\cos$, and also from real
# powers, exponentials, logarithms and the like. It selects one by {doc}`a fixed rule <../book/guide/formulas>`, and says
# whether that is a law or only an approximation. Like the paper, we impose no units here. First the positive control:
# the true labels, with 1% noise.

# %%
engines = available_engines()

rng = np.random.default_rng(seed)
rows = rng.choice(r.size, 500)
given = {"r": r.ravel()[rows], "M": M.ravel()[rows]}
size = (M / r**2).ravel()[rows] * rng.normal(1, 0.01, 500)
if engines:
    print(phyip.discover(given, size, seed=seed))

# %% [markdown]
# ```{admonition} The paper reports
# :class: paper
# The probe's best formula is $0.1/r^2$ plus a residual of sines. The fine-tuned model's is a nest of sines with no
# inverse square (Table 4), and it is far less accurate on the OOD sets (Fig. 7). The paper searched with PySR.
# ```
#
# Each search sees 500 samples of $\lVert F\rVert$ from half of the OOD orbits whose force the models can see. Its formula
# is scored against Newton on the other half. A model's output has no noise, and with `errors=0` a formula is called a law
# only if it is exact.


# %%
def find_formula(encoding, backbone, method, force, test, repeat, engine, settings):
    """Fit |F| on the even test orbits, and evaluate the formula on the odd ones."""
    kept = readings.TESTS[test](data.ood, settings)
    force, sample = force[kept], data.ood[kept]
    seed = 100 * settings.seed + 10 * repeat + backbone
    size = np.linalg.norm(force[::2], axis=-1).ravel()
    count = settings.pick(smoke=60, laptop=500)
    rows = np.random.default_rng(seed).choice(len(size), count, replace=False)
    given = {
        name: x.ravel()[rows] for name, x in orbits.variables(sample[::2]).items()
    }
    law = phyip.discover(given, size[rows], errors=0, engine=engine, seed=seed)
    return {
        "formula": f"${law.latex}$" if law.found else "nothing that beats a constant",
        "r2": law.r2,
        "status": law.status,
        "front": law.front.drop(columns="expression"),
        "inverse_square": law.found and orbits.has_inverse_square(law.expression),
        "newton": law.found and orbits.is_newton(law.expression),
        "on_front": any(map(orbits.is_newton, law.front["expression"])),
        "values": law.predict(orbits.variables(sample[1::2])),
    }


# %% [markdown]
# Each prediction above is searched, and so are the true labels. The two that the paper's claim compares are searched
# three times, with new samples and a new seed. They are also searched on two other readings: on all 50 sets, which was
# our first, and with the force over its peak as the target. A search also gives its *front*: the best formula at each
# complexity.


# %%
def search(sources, test=readings.CLOSEST.test, repeat=0):
    sources = run.settings.pick(smoke=sources.where(backbone=0), laptop=sources)
    points = sources.table[["encoding", "backbone", "method", "force"]].to_dict(
        "records"
    )
    return run.grid(find_formula, points, test=test, repeat=repeat, engine=engines[0])


def true_labels(target):
    return first.assign(method="truth", force=target(data.ood))


claimed = plain.where(method=["probe", "full"])
rescaled = run.grid(
    predict_force,
    tokenised[:3],
    method=["probe", "full"],
    target=orbits.force_over_peak,
)
if engines:
    formulas = search(true_labels(orbits.force) + forces)
    formulas += search(claimed, repeat=run.settings.pick(smoke=1, laptop=[1, 2]))
    on_all = search(claimed, readings.FIRST.test)
    over_peak = search(true_labels(orbits.force_over_peak) + rescaled)

# %% tags=["hide-input"]
if engines:
    shown = formulas.where(backbone=0, repeat=0)
    for encoding, found in shown.groups("encoding").items():
        lines = [
            f"- **{figures.SOURCES[row['method']]}:** {row['formula']} (status: {row['status']}; R² {row['r2'].value:.2f} against its source)"
            for row in found
        ]
        page.say(
            f"**{figures.TITLES[encoding]}, backbone 0.** Formulas for $\\lVert F\\rVert$, found by {engines[0]}.\n\n"
            + "\n".join(lines)
        )
else:
    page.say(
        "**No formula engine is installed, so no search was run.** Install one with `pip install pysr`."
    )

# %% tags=["hide-input"]
visible = data.ood[readings.CLOSEST.counted(data.ood, run.settings)]
if engines:
    page.show(
        figures.fronts(formulas),
        "The least error at each complexity, for backbone 0. A ring marks the selected formula, which may still fail on held-out samples. A law shows as a "
        "cliff: one short formula that is far better than anything shorter. The true labels' error is cut off at 0.05.",
        alt="Staircase curves of error against formula complexity, one for each source.",
    )
    page.show(
        figures.formula_errors(formulas, visible[1::2]),
        "How far each source's formulas are from Newton's law on unseen OOD orbits (the paper's Fig. 7). Further left "
        "is better.",
        alt="Cumulative distributions of the formulas' relative error, one curve for each source.",
    )
    page.table(
        figures.recovery_table(formulas),
        "How often the law is recovered. A 1/r² term is a positive one with no other dependence on r, once the "
        "selected formula is multiplied out.",
    )

# %% tags=["hide-input"]
if engines:
    hits = {
        method: f"{sum(rows.values('inverse_square'))} of {len(rows)}"
        for method, rows in over_peak.groups("method").items()
    }
    run.record(
        claims.O13,
        formulas,
        note=f"Tokenised models, searched by {engines[0]}. Each backbone counts once, by the majority of its searches, and "
        f"the rule needs six to settle. With the force over its peak as the target, the term is found in {hits['probe']} "
        f"searches of the probe, {hits['full']} of the fine-tune and {hits['truth']} of the true labels.",
        gate=orbits.gate(run.settings, visible),
        first=on_all,
    )
else:
    run.record(claims.O13, note="No formula engine is installed.")

# %% [markdown]
# ## What a formula can and cannot show
#
# - A few close passes hold much of the force's variance, so a good formula can have a modest R².
# - A $1/r^2$ term among others is weak evidence, and no evidence where
#   an untrained model gives one too.
# - The true labels show what success looks like: one short formula at the foot of a cliff.
# - The search has real powers, so a prediction that goes as $r^{-1.9}$ can come back as just that, with no $1/r^2$ term. A
#   search with whole powers only, such as the paper's, has to build it from terms like $1/r^2$.
#
# ## Exercises
#
# **1.** A probe predicts the true force plus an error of fixed size in a random direction. Which way is the fitted power of
# $r$ biased?
#
# ```{admonition} Solution
# :class: dropdown
# Towards 0. Far from the star the prediction's size is mostly error, so it stops falling. Look for that floor in the first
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
# **3.** How much of the grid-searched probe's exponent does it owe to the log target? Edit the experiment to find out.
#
# ````{admonition} Solution
# :class: dropdown
# In `candidates`, take `"log"` out of the list of losses, and run the chapter again. Only the grid searches, and the
# formulas for predictions that changed, are computed afresh. Then compare this with the table above:
#
# ```python
# for case, found in forces.where(method=methods).groups("encoding", "method").items():
#     print(case, f"{found.mean('p'):.2f}")
# ```
# ````
#
# To run this chapter on other orbits: `phyip run 06 -p seed 1`.
