"""The claims on when a model learns the law (chapter 13)."""

import numpy as np

from phyip.estimate import Estimate
from phyip.orbits.claims.parts import difference, gated, having, mean
from phyip.orbits.gates import FORECAST_GATE
from phyip.runs.claims import Claim, Condition, FirstReading, Measured
from phyip.runs.results import Results

# A row's `shown` is the exponent of the world whose orbits the model was given.

KINDS = {
    "tokens": "Tokenised transformer",
    "continuous": "Continuous transformer",
    "perceptron": "Perceptron",
    "ideal": "Ideal Newtonian",
}
READOUTS = {
    "implied": "old forecast",
    "refitted": "refitted forecast",
    "fresh": "fresh probe",
    "random": "random probe",
}
PHASES = KEEPS, OBEYS, MISSES = ("keeps the law abroad", "obeys it only at home", "is not shown to obey it")
TOLERANCE = 10  # percent, as on the audit's fifth rung


def slope(results: Results, column: str = "p") -> Estimate:
    """The slope of a fitted exponent against the one `shown`, as a mean over backbones."""

    def of_one(run: Results) -> Estimate:
        samples = np.stack([power.samples for power in run.values(column)])
        return Estimate.from_samples(np.polyfit(run.values("shown"), samples, 1)[0])

    return having("shown", results).each_run(of_one)


def abroad(results: Results, column: str) -> Estimate:
    """The mean of an error over the worlds `shown` that are not Newton's, and over backbones."""

    def of_one(run: Results) -> Estimate:
        return Estimate.from_samples(np.mean([error.samples for error in run.values(column)], 0))

    other_worlds = [shown for shown in results.levels("shown") if shown != -2]
    return results.where(shown=other_worlds).each_run(of_one)


def phase(cell: Results) -> str:
    """One of `PHASES`, from whether most seeds obey Newton's law, and whether they still do in other worlds."""
    answers = cell.values("answer", question="obeyed")
    if answers.count("yes") <= len(answers) / 2:
        return MISSES
    return KEEPS if abroad(cell, "newton").value < TOLERANCE else OBEYS


def _implied_forces(asked: Results) -> Measured:
    """The error and the power of r of the force that the forecast implies, at the long step."""
    measured = {}
    for (encoding, split), rows in asked.where(setup="long", method="implied").groups("encoding", "split").items():
        measured[f"{encoding}, {split}: error, %"] = rows.mean("error")
        measured[f"{encoding}, {split}: power of r"] = rows.mean("p")
    return measured


def _kept_laws(worlds: Results) -> Measured:
    return {f"{KINDS[name]}: slope along an orbit": slope(rows) for name, rows in worlds.groups("name").items()}


def fit_answer(cell: Results) -> str:
    """What `examine` says of a cell's exponent: the answer for most of its seeds, or else unclear."""
    answers = cell.values("fits")
    return next((answer for answer in answers if answers.count(answer) > len(answers) / 2), "unclear")


def most_exact(cells: Results) -> Results:
    """The cells whose inputs are real numbers with the least noise."""
    return cells.where(bins=0, noise=min(cells.values("noise", bins=0)))


def _phases(cells: Results, references: Results) -> Measured:
    """Counts of the cells, and each context's figures with the most exact inputs, beside those of two references."""
    each_cell = cells.groups("context", "bins", "noise").values()
    phases = list(map(phase, each_cell))
    measured = {f"cells where the model {name}": Estimate.exact(phases.count(name)) for name in PHASES}
    answers = list(map(fit_answer, each_cell))
    wording = {"yes": "the exponent is confirmed", "unclear": "the exponent is unclear", "no": "no power law fits"}
    for answer, words in wording.items():
        measured[f"cells where {words}"] = Estimate.exact(answers.count(answer))
    for context, cell in most_exact(cells).groups("context").items():
        measured[f"context {context}, exact inputs: error abroad, %"] = abroad(cell, "newton")
        measured[f"context {context}, exact inputs: exponent"] = cell.mean("exponent")
        measured[f"context {context}, exact inputs: valid steps"] = cell.mean("valid")
    for context, rows in references.where(name="extrapolation").groups("context").items():
        measured[f"context {context}, extrapolation: valid steps"] = rows.mean("valid")
    for context, rows in references.where(name="ideal").groups("context").items():
        measured[f"context {context}, ideal Newtonian: error abroad, %"] = abroad(rows, "newton")
    return measured


def _rungs_after_tuning(observed: Results) -> Measured:
    """After the fine-tune on each kind of labels, each readout's error and the audit's rungs with a yes."""
    measured = {}
    for labels, rows in observed.groups("labels").items():
        for readout, words in READOUTS.items():
            measured[f"{labels}: {words}'s error, %"] = rows.mean("error", readout=readout)
        standing = rows.each_run(lambda run: run.values("answer").count("yes"))
        measured[f"{labels}: rungs of 5 with a yes"] = Estimate.exact(standing.value)
    return measured


X12 = Claim("X12", "What force does a backbone's own forecast imply, in and out of distribution?", also=_implied_forces)
X13 = Claim("X13", "Shown another world's orbits, does a model keep its own law?", also=_kept_laws)
X14 = Claim("X14", "For which contexts, noise levels and encodings does a model hold the law?", also=_phases)
X15 = Claim(
    "X15",
    "On a model shown to hold the law, which rungs of the evidence does fine-tuning break?",
    also=_rungs_after_tuning,
)


def _contexts(results: Results) -> tuple[int, int]:
    """The shortest and the longest."""
    return min(results.levels("context")), max(results.levels("context"))


L1 = Claim(
    "L1",
    "A short context makes a transformer Newtonian, and a long one Keplerian",
    "Liu et al.: a probe's R² for the force is 1.00 at a context of 2, and 0.96 at 100",
    (
        Condition(
            "force R², shortest − longest context",
            ">",
            0,
            "A probe reads the force better with the shortest context than with the longest.",
            lambda results: results.difference("r2", target="force", context=_contexts(results)),
        ),
        Condition(
            "force R², shortest context",
            ">",
            0.99,
            "With the shortest context, it reads the force with R² above {:g}.",
            lambda results: results.mean("r2", target="force", context=_contexts(results)[0]),
        ),
        Condition(
            "ellipse R², longest − shortest context",
            ">",
            0,
            "It reads the ellipse better with the longest context than with the shortest.",
            lambda results: results.difference("r2", target="ellipse", context=_contexts(results)[::-1]),
        ),
    ),
    FORECAST_GATE,
    first=FirstReading(
        "There were three seeds.", "Their intervals were too wide to settle it, so we trained six more."
    ),
)
L2 = gated(
    "L2",
    "A model that forecasts orbits well has little inductive bias toward Newton's state",
    "Vafa et al.: fine-tuned on functions of the state, it extrapolates unlike an oracle",
    Condition(
        "fine-tuned alignment",
        "<",
        0.8,
        "The fine-tuned model's alignment with the true state is below {:g}.",
        mean("alignment", method="full"),
    ),
    Condition(
        "fine-tuned alignment − the oracle's",
        "<",
        0,
        "It is lower than the oracle's.",
        difference("alignment", method=("full", "oracle")),
    ),
    also=lambda results: {
        "the oracle's alignment": results.mean("alignment", method="oracle"),
        "the frozen probe's alignment": results.mean("alignment", method="probe"),
    },
    first=FirstReading(
        "There were three backbones, and a fixed learning rate. Those three are shown here with the chosen rate.",
        "That left the claim unsettled, so we took all six.",
    ),
)
