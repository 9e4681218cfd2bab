"""The claims on when a model learns the law (chapter 13)."""

from phyip.estimate import Estimate
from phyip.orbits.claims.parts import difference, gated, mean
from phyip.orbits.gates import FORECAST_GATE
from phyip.runs.claims import Claim, Condition, FirstReading, Measured, outcome
from phyip.runs.results import Results

TOLERANCE = 10  # percent of the force, as when the audit asks whether a law is obeyed


def _implied_forces(asked: Results) -> Measured:
    measured = {}
    for split, rows in asked.where(setup="long").groups("split").items():
        exact, tokens = rows.where(encoding="continuous"), rows.where(encoding="tokens")
        measured[f"force error on {split} orbits, from exact coordinates, %"] = exact.mean("implied")
        measured[f"force error on {split} orbits, from tokens, %"] = tokens.mean("implied")
        measured[f"force error on {split} orbits, repeating the last bend, %"] = exact.one("repeated", backbone=0)
    return measured


def _kicked(kicks: Results) -> Measured:
    cases = {
        "the MLP that sees 2 positions": ("MLP", 2),
        "the transformer that sees 2": ("Transformer", 2),
        "the transformer that sees 24": ("Transformer", 24),
    }
    return {
        f"force error {when} a kick, of {words}, %": kicks.mean("error", name=name, context=context, moment=moment)
        for words, (name, context) in cases.items()
        for moment, when in {"before": "before", "kicked": "after"}.items()
    }


def when_learned(kicks: Results) -> str:
    """The chapter's answer. Its first words depend on which transformers keep the force through a kick."""
    short, long = (kicks.mean("error", name="Transformer", context=context, moment="kicked") for context in (2, 24))
    openings = {
        ("holds", "fails"): "Our networks learned it when they saw too little of the past to extrapolate",
        ("holds", "holds"): "Our networks learned it whether they saw little of the past or much",
    }
    opening = openings.get((outcome(short, "<", TOLERANCE), outcome(long, "<", TOLERANCE)), "This run cannot tell")
    return (
        f"**{opening}.** After a small kick, B misjudges the star's pull by {long.value:.0f}%, and by "
        f"{short.value:.0f}% if it is trained to see only two positions."
    )


def _after_tuning(tuned: Results) -> Measured:
    return {
        "force error before fine-tuning, %": tuned.mean("old", labels="none"),
        "after learning the force, with the old output layer, %": tuned.mean("old", labels="force"),
        "after learning the force, with a new output layer, %": tuned.mean("new", labels="force"),
        "after learning the speed, with a new output layer, %": tuned.mean("new", labels="speed"),
        "of an untrained network, with a new output layer, %": tuned.mean("new", labels="untrained"),
    }


X12 = Claim("X12", "How close to Newton's is the force that a model's own forecast implies?", also=_implied_forces)
X14 = Claim("X14", "Which networks still imply Newton's force just after the planet is kicked?", also=_kicked)
X15 = Claim("X15", "What does fine-tuning leave of the law, in a network that is known to hold it?", also=_after_tuning)


def _contexts(results: Results) -> tuple[int, int]:
    """The shortest and the longest."""
    return min(results.levels("context")), max(results.levels("context"))


L1 = Claim(
    "L1",
    "A transformer that sees few positions represents the force, and one that sees many represents the ellipse",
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
    "A model that forecasts orbits well makes poor use of position, velocity and mass in new tasks",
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
        "There were three models, and a fixed learning rate. Those three are shown here with the chosen rate.",
        "That left the claim unsettled, so we took all six.",
    ),
)


def _spring_and_probe(spring: Estimate, probe: Estimate) -> Measured:
    return {"a spring's correlation with gravity": spring, "the probe's correlation with gravity": probe}


X20 = Claim("X20", "Does the wrong law score as well as a probe?", also=_spring_and_probe)
