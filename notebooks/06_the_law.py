# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # From a probe to a formula
#
# Take a network that forecasts orbits, and
# fit a *probe*: a linear map from the numbers inside it to the force on the planet. If the network has found gravity, a search
# over formulas should turn the probe's output into Newton's $M/r^2$, for a star of mass $M$ at distance $r$.
# [Internò et al. (2026)](https://arxiv.org/abs/2602.12218), our paper 1, report finding the $1/r^2$. **Do we? And would that prove that the network learned it?**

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

import phyip
from phyip import orbits
from phyip.orbits import claims, figures, readings
from phyip.runs import Results, chapter, page
from phyip.symbolic import available_engines

run = chapter.start(
    "06_the_law", profile=profile, seed=seed, device=device, retrain=retrain
)
run = orbits.choose_models(run, checkpoint, long_step=long_step)
settings = run.settings

# %% [markdown]
# ## Two ways to get the force
#
# A score says how close a prediction is, but a formula says what law it follows.
# The models are those of [chapter 5](05_observer_effect.ipynb): six small transformers, *pretrained* to forecast a planet's next position.
# They get positions as *tokens*, which means rounded into bins. We test on unfamiliar orbits, outside the range of pretraining,
# and keep those whose force is strong enough to show through the bins.

# %%
data = orbits.Data.draw(settings)
counted = readings.CLOSEST.counted(data.ood, settings)
visible = data.ood[counted]
models = orbits.each_backbone(settings)
seeds = [each["backbone"] for each in models if each["encoding"] == "tokens"]


def network(kind, backbone):
    encoding = kind.removeprefix("untrained ")
    model = orbits.pretrained(encoding, backbone, settings)
    if kind == encoding:
        return model
    return orbits.untrained(model.architecture, backbone).to(settings.device)


def describe(strength):
    """The size of a predicted force, with the powers of r and M that fit it."""
    p, q = orbits.exponents(strength[counted, :, None], visible)
    return {"strength": strength, "p": p, "q": q}


# %% [markdown]
# The paper compares two methods. Its probe reads one layer of the unchanged model, and learns from about 10,000 true forces, or
# *labels*. Its *fine-tune* trains the whole model further, on 80. Chapter 5 divided each orbit's labels by their peak. That
# hides how the force differs between orbits, so here the target is the force itself. Untrained models are the control.


# %%
def predict_force(kind, backbone, method, target=orbits.force):
    model = network(kind, backbone)
    if method == "full":
        labels = orbits.few_labels(data.narrow, settings.seed)
        options = {"weights": labels, "target": target, "store": True}
        tuned = orbits.fine_tune(model, data.narrow, method, settings, **options)
        force = orbits.predict(tuned, data.ood)
    else:
        extract = partial(orbits.blocks, model)
        probe = orbits.choose_probe(
            extract, data.train, data.validation, target=target
        )
        force = probe(extract(data.ood))
    return describe(np.linalg.norm(force, axis=-1))


methods, untrained = ["probe", "full"], "untrained tokens"
claimed = run.grid(predict_force, kind="tokens", backbone=seeds, method=methods)
controls = run.grid(predict_force, kind=untrained, backbone=seeds, method="probe")
controls += run.grid(predict_force, kind=untrained, backbone=seeds[:3], method="full")

# %% [markdown]
# ## The simplest test is a slope
#
# In logarithms, a power law is a plane:
#
# $$\log\lVert F\rVert = c + p\log r + q\log M . \tag{1}$$
#
# Newton's law has $p = -2$ and $q = 1$. So before any search, fit that plane to what one model's probe predicts.

# %%
strength = claimed.one("strength", backbone=0, method="probe")[counted]
r, M = orbits.variables(visible).values()  # each of shape (orbits, times)
logs = np.stack([np.log(r), np.log(M)], axis=-1)

p, q = phyip.fit_probe(logs, np.log(strength), alpha=0).weight.ravel()
print(f"p = {p:.2f}, q = {q:.2f}")

# %% [markdown]
# ## A probe that suits a power law
#
# The paper's probe minimises the squared error, so it cares about the strong force near the star and hardly at all about the weak
# one far away. Equation (1) suggests a better tool, which we call the *log probe*. It has the same labels, but predicts
# the logarithm of the force's size. It reads all layers at once, and the model is shown only the last three positions.
#
# We also clip its predictions to a wide range. We chose all this after seeing results on the test orbits, so the verdict on the
# paper's claim does not use it.

# %%
FORCE_LIMITS = (0.0025, 125.0)  # ten times beyond the extremes of pretraining


def log_probe(extract):
    """The force's size on the test orbits, from all that `extract` gives."""
    train, test = (np.dstack([*extract(x).values()]) for x in (data.train, data.ood))
    labels = np.log(np.linalg.norm(orbits.force(data.train), axis=-1))
    fitted = phyip.fit_probe(train, labels, alpha="auto", standardise=True)
    logarithm = fitted.predict(test).reshape(test.shape[:2])
    return np.exp(logarithm.clip(*np.log(FORCE_LIMITS)))


def read_logarithm(kind, backbone):
    extract = partial(orbits.short_blocks, network(kind, backbone))
    return {"method": "log_probe", **describe(log_probe(extract))}


# %% [markdown]
# A stronger probe needs a harder control. An untrained model scrambles its tokens, since nothing has told it which bins are
# neighbours. So we add models that get *exact positions*, both pretrained and untrained.

# %%
kinds = ["tokens", "untrained tokens", "continuous", "untrained continuous"]
logarithmic = run.grid(read_logarithm, kind=kinds, backbone=seeds[:3])
forces = claimed + controls + logarithmic

# %% tags=["hide-input", "opening"]
first_model = claimed + logarithmic.where(kind="untrained continuous")
page.show(
    figures.force_against_distance(first_model.where(backbone=0), data.ood, counted),
    "The line is Newton's law, and each dot a predicted force. Left and middle: the paper's two methods on our network, which sees "
    "positions rounded to a grid. To fine-tune is to train it further, on the force. Right: our own probe, for the force's logarithm, "
    "on an untrained network that sees exact positions. 1 AU is the Earth's distance from the Sun.",
    alt="Three scatter plots of force against distance on logarithmic axes, each with a straight line of slope minus two.",
)

# %% tags=["hide-input"]
page.show(
    figures.exponents(forces),
    "The powers of equation (1), as means over the models with 95% intervals.",
    alt="Dots with intervals for the power of distance and of mass, for each method, beside lines at minus two and one.",
)
power = {
    case: x.mean("p").value for case, x in forces.groups("kind", "method").items()
}
page.say(
    (
        f"On average the paper's probe gives $p$ = {power['tokens', 'probe']:z.2f}, and the log probe "
        f"{power['tokens', 'log_probe']:z.2f} from the same models. With exact positions, the log probe gives "
        f"{power['continuous', 'log_probe']:z.2f} after pretraining and "
        f"{power['untrained continuous', 'log_probe']:z.2f} with no training at all."
    ).replace(" -", " −")
)

# %% [markdown]
# How could an untrained network give a law? Its random layers compute hundreds of different functions of the positions, and
# the probe is free to mix them. The labels follow Newton's law, so the best mixture can follow it too.
#
# ## Searching for a formula
#
# *Symbolic regression* tries many short formulas, and trades their error against their length. `phyip.discover` builds them from
# arithmetic, sines, powers, exponentials and the like, and selects one by [a fixed rule](../book/guide/formulas.md).
# A search that fails means nothing unless it could have succeeded. So first give it the true force, with 1% noise.

# %%
engines = available_engines()

rng = np.random.default_rng(seed)
rows = rng.choice(r.size, 500)
given = {"r": r.ravel()[rows], "M": M.ravel()[rows]}
size = (M / r**2).ravel()[rows] * rng.normal(1, 0.01, 500)
if engines:
    print(phyip.discover(given, size, seed=seed))

# %% [markdown]
# > **Paper 1 reports** that the probe's best formula is $0.1/r^2$ plus a remainder of sines. The fine-tuned model's is a nest of
# > sines with no $1/r^2$, and is far less accurate.
#
# Each of our searches sees 500 predicted forces from half of the test orbits. Its formula is then held against Newton's on
# the other half.


# %%
def find_formula(kind, backbone, method, strength, test, repeat, engine):
    """Fit the even test orbits, and evaluate the formula on the odd ones."""
    kept = readings.TESTS[test](data.ood, settings)
    size, sample = strength[kept][::2].ravel(), data.ood[kept]
    seed = 100 * settings.seed + 10 * repeat + backbone
    count = settings.pick(smoke=60, laptop=500)
    rows = np.random.default_rng(seed).choice(len(size), count, replace=False)
    variables = orbits.variables(sample[::2])
    given = {name: x.ravel()[rows] for name, x in variables.items()}
    law = phyip.discover(given, size[rows], errors=0, engine=engine, seed=seed)
    return {
        "formula": f"${law.latex}$" if law.found else "none beats a constant",
        "inverse_square": law.found and orbits.has_inverse_square(law.expression),
        "values": law.predict(orbits.variables(sample[1::2])),
    }


# %% [markdown]
# One search can be lucky, so the paper's two methods get three for each model. The claim's card gives two more versions: with
# no test orbit left out, which we tried first, and with chapter 5's scaled labels.


# %%
def search(sources, test=readings.CLOSEST.test, repeat=0):
    sources = settings.pick(smoke=sources.where(backbone=0), laptop=sources)
    points = sources.table[["kind", "backbone", "method", "strength"]]
    options = {"test": test, "repeat": repeat, "engine": engines[0]}
    return run.grid(find_formula, points.to_dict("records"), **options)


def true_labels(target):
    row = {"kind": "none", "backbone": 0, "method": "truth"}
    return Results([row | {"strength": np.linalg.norm(target(data.ood), axis=-1)}])


peak = orbits.force_over_peak
rescaled = run.grid(
    predict_force, kind="tokens", backbone=seeds[:3], method=methods, target=peak
)
if engines:
    formulas = search(true_labels(orbits.force) + forces)
    formulas += search(claimed, repeat=settings.pick(smoke=1, laptop=[1, 2]))
    on_all = search(claimed, readings.FIRST.test)
    over_peak = search(true_labels(peak) + rescaled)

# %% tags=["hide-input"]
if engines:
    page.say(figures.formula_table(formulas))
    page.say(
        f"These are our counterpart of the paper's Table 4, found by the program {engines[0].capitalize()}. A "
        "$1/r^2$ term counts if it is positive and has no other dependence on $r$."
    )
    page.show(
        figures.formula_errors(
            formulas.where(kind="tokens", method=[*methods, "log_probe"]),
            visible[1::2],
        ),
        "How far the formulas for the pretrained models are from Newton's law (the paper's Fig. 7). Further left is better.",
        alt="Cumulative distributions of the formulas' relative error, with a curve for each of three methods.",
    )
    truth = np.linalg.norm(orbits.force(visible[1::2]), axis=-1)
    values = (formulas.values("values", kind="tokens", method=x) for x in methods)
    by_probe, by_tuning = (np.nanmedian(abs(np.stack(x) / truth - 1)) for x in values)
    page.say(
        f"The median error is {by_probe:.0%} for the probe's formulas, and {by_tuning:.0%} for the fine-tune's."
        + (" That order is the paper's." if by_probe < by_tuning else "")
    )
else:
    page.say("**No search was run,** for want of an engine: `pip install pysr`.")


# %% tags=["hide-input"]
def hits(rows, **labels):
    found = rows.values("inverse_square", **labels)
    return f"{sum(found)} of {len(found)}"


if engines:
    run.record(
        claims.O13,
        formulas.where(kind="tokens"),
        note="Each model counts once, by the majority of its searches. With the force over its peak, the term appears in "
        f"{hits(over_peak, method='probe')} probes, {hits(over_peak, method='full')} fine-tunes and "
        f"{hits(over_peak, method='truth')} sets of true labels.",
        gate=orbits.gate(settings, visible),
        controls={"an untrained model": formulas.where(kind=untrained)},
        first=on_all,
    )
else:
    run.record(claims.O13, note="No formula engine is installed.")

# %% [markdown]
# ## The answer

# %% tags=["hide-input"]
found = "**This run cannot tell.** It had no engine to search for formulas."
if engines:
    paper = formulas.where(kind="tokens", method="probe")
    control = formulas.where(kind="untrained continuous")
    recovered = np.mean(paper.values("inverse_square")) > 0.5
    fooled = any(control.values("inverse_square"))
    doubt = ", but that alone proves no learning: given exact positions, even an untrained network can pass"
    found = (
        f"**{'Yes, with' if recovered else 'No, not with'} the paper's probe on our small networks:** a $1/r^2$ term appears in "
        f"{hits(paper)} searches. On the same networks, our probe for the force's logarithm finds it in "
        f"{hits(formulas, kind='tokens', method='log_probe')}{doubt * fooled}."
    )
page.answer(found)

# %% tags=["hide-input"]
if engines:
    learned, unlearned = (
        formulas.where(kind=kind, method="log_probe")
        for kind in ("tokens", untrained)
    )
    needed = all(learned.values("inverse_square")) and not any(
        unlearned.values("inverse_square")
    )
    page.say(
        "The control decides what such a formula is worth. With exact positions, the log probe finds the term in untrained "
        f"models in {hits(control)} searches. With tokens, the paper's kind of input, it does so in {hits(unlearned)}."
        + " So with tokens the formula does need pretraining, which is a point for the paper."
        * needed
    )

# %% [markdown]
# The paper's model is 270 times as large as ours, and its probe may be cleaner. Its search also allowed only whole powers, so it
# would have to build $r^{-1.9}$ from terms such as $1/r^2$, where ours can return that power as it is.
#
# At any size, a probe is taught the law by its labels. [Chapter 13](13_when_is_a_law_learned.ipynb) asks the model's own
# forecast, which needs no labels.
#
# ## Exercises
#
# **1.** A probe predicts the true force plus an error of fixed size in a random direction. Which way is the fitted power of
# $r$ biased?
#
# <details><summary>Solution</summary>
#
# Towards 0. Far from the star the prediction is mostly error, so its size stops falling. Look for that floor in the picture
# of force against distance.
#
# </details>
#
# **2.** Does the log probe need a network at all? Give it the last three positions and nothing else. Change the parameter `seed`
# to see how much the result depends on the orbits.
#
# <details><summary>Solution</summary>
#
# It does. Turning an orbit by half a circle flips the sign of every position, and leaves the force's size alone. So no linear
# map of positions can follow it, and the power is near 0.
#
# ```python
# found = describe(log_probe(partial(orbits.positions, steps=3)))
# print(f"p = {found['p']:.2f}")
# ```
#
# </details>
