"""The claims about when a model learns the law."""

import numpy as np

from phyip.estimate import Estimate
from phyip.runs.results import Results

KINDS = {
    "tokens": "Tokenised transformer",
    "continuous": "Continuous transformer",
    "perceptron": "Perceptron",
    "ideal": "Ideal Newtonian",
}
PHASES = ("keeps the law abroad", "obeys it only at home", "misses the force")
TOLERANCE = 10  # percent, as on the audit's fifth rung
READOUTS = {
    "head": "tuned head",
    "frozen": "frozen probe",
    "implied": "old forecast",
    "fresh": "fresh probe",
    "random": "random probe",
}


def implied_forces(asked: Results) -> dict[str, Estimate]:
    """X12: the error and the power of r of the force that the forecast implies, at the long step."""
    cases = asked.where(setup="long", method="implied").groups("encoding", "split")
    return {
        f"{encoding}, {split}: {name}": rows.mean(column)
        for (encoding, split), rows in cases.items()
        for name, column in (("error, %", "error"), ("power of r", "p"))
    }


def slope(results: Results, column: str = "p") -> Estimate:
    """Of an implied exponent against the one `shown`, as a mean over backbones."""

    def of_one(rows: Results) -> Estimate:
        samples = np.stack([power.samples for power in rows.values(column)])
        return Estimate.from_samples(np.polyfit(rows.values("shown"), samples, 1)[0])

    return results.where(shown=results.levels("shown")).each_run(of_one)


def abroad(results: Results, column: str) -> Estimate:
    """The mean of an error over the worlds `shown` that are not Newton's, and over backbones."""
    foreign = results.where(shown=[shown for shown in results.levels("shown") if shown != -2])
    return foreign.each_run(lambda rows: Estimate.from_samples(np.mean([e.samples for e in rows.values(column)], 0)))


def kept_laws(worlds: Results) -> dict[str, Estimate]:
    """X13, from the models of one world."""
    return {f"{KINDS[name]}: slope along an orbit": slope(rows) for name, rows in worlds.groups("name").items()}


def phase(cell: Results) -> str:
    """One of `PHASES`, from whether most seeds obey Newton's law, and whether they still do in other worlds."""
    if np.mean(np.array(cell.values("answer", question="obeyed")) == "yes") <= 0.5:
        return PHASES[2]
    return PHASES[0] if abroad(cell, "newton").value < TOLERANCE else PHASES[1]


def phases(cells: Results) -> dict[str, Estimate]:
    """X14: how many cells are in each phase, and each context's error abroad with the most exact inputs."""
    found = [phase(cell) for cell in cells.groups("context", "bins", "noise").values()]
    exact = cells.where(bins=0, noise=min(cells.values("noise", bins=0))).groups("context")
    return {f"cells where the model {name}": Estimate.exact(found.count(name)) for name in PHASES} | {
        f"context {context}, exact inputs: error abroad, %": abroad(cell, "newton") for context, cell in exact.items()
    }


def newton_or_kepler(results: Results) -> dict[str, Estimate]:
    """L1, from each `target`'s `r2` at each `context`."""
    short, long = min(results.levels("context")), max(results.levels("context"))
    return {
        "force R², shortest context": results.mean("r2", target="force", context=short),
        "force R², shortest − longest context": results.difference("r2", target="force", context=(short, long)),
        "ellipse R², longest − shortest context": results.difference("r2", target="ellipse", context=(long, short)),
    }


def observer_effect(observed: Results) -> dict[str, Estimate]:
    """X15: after the shorter fine-tune on each kind of labels, each readout's error and the rungs that stand."""
    measured: dict[str, Estimate] = {}
    for labels, rows in observed.where(steps=min(observed.levels("steps"))).groups("labels").items():
        measured |= {f"{labels}: {word}'s error, %": rows.mean("error", readout=r) for r, word in READOUTS.items()}
        standing = rows.each_run(lambda run: run.values("answer").count("yes"))
        measured[f"{labels}: rungs of 5 with a yes"] = Estimate.exact(standing.value)
    return measured


def inductive_bias(results: Results) -> dict[str, Estimate]:
    """L2, from each `method`'s `alignment`."""
    return {
        "fine-tuned alignment": results.mean("alignment", method="full"),
        "fine-tuned alignment − the oracle's": results.difference("alignment", method=("full", "oracle")),
        "the oracle's alignment": results.mean("alignment", method="oracle"),
        "the frozen probe's alignment": results.mean("alignment", method="probe"),
        "alignment from scratch": results.mean("alignment", method="scratch"),
    }


def answer(worlds: Results, controls: Results, observed: Results) -> str:
    """The book's answer in three sentences. The chapter's tables hold each number."""
    exact = worlds.where(name="continuous", world=-2)
    home, away = exact.mean("truth", shown=-2), abroad(exact, "newton")
    ladders = controls.groups("world", "backbone").values()
    whole = sum(set(ladder.values("answer")) == {"yes"} for ladder in ladders)
    tuned = observed.where(labels="narrow", steps=min(observed.levels("steps")))
    broken, fresh, chance = (tuned.mean("error", readout=each).value for each in ("implied", "fresh", "random"))
    return (
        "**A good forecaster need not hold the law:** on familiar orbits, the forecast of a transformer on continuous "
        f"inputs implies the force with a median error of {home.value:.0f}%. Shown orbits under another law, it strays "
        f"by {away.value:.0f}% from the force that a true Newtonian would give.\n\n"
        f"**A model that is built for it can hold the law:** in {whole} of {len(ladders)} small networks that see only "
        "two positions, the force can be read, beats its controls, is told apart from nearby power laws, is used "
        "and is obeyed.\n\n"
        "**Fine-tuning such a network breaks its forecast, and leaves the force readable:** the forecast then misses "
        f"it by {broken:.0f}%, while a fresh probe reads it to {fresh:.0f}%, and one on random weights to "
        f"{chance:.0f}%."
    )
