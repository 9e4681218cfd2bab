"""How often the audit is right about planted models: our questions X1 and X11.

A row of the calibration is one `answer` of the audit. Its `call` says how the audit was called, `asked` which law was
the target, and `training` whether the model was `well` or `half` trained.
"""

from phyip.estimate import Estimate
from phyip.runs.claims import Claim, Measured
from phyip.runs.results import Results

OWN = "its own law"
# The kinds of easy case. Only the first deserves `learned`.
KINDS = ("trained on the quantity", "trained on something else", "untrained", "linear in the input", "pure noise")


def share(rows: Results, answer: str, column: str = "answer") -> Estimate:
    """The share of the rows that give this answer, with its exact interval."""
    return Estimate.share(rows.values(column).count(answer), len(rows))


def near_misses(results: Results, call: str = "alone") -> Results:
    """The rows of one call in which the target is not the model's own law."""
    return Results([row for row in results.where(call=call) if row["asked"] != OWN])


def among_rivals(results: Results) -> Results:
    """The rows in which all of the laws compete, or all but the model's own."""
    return results.where(call=["rivals", "own law left out"])


def true_learned(results: Results, training: str = "well") -> Estimate:
    """With no rivals given, how often a model's own law is called `learned`."""
    return share(results.where(call="alone", asked=OWN, training=training), "learned")


def false_learned(results: Results) -> Estimate:
    """With no rivals given, how often a near miss is called `learned`."""
    return share(near_misses(results), "learned")


def false_beyond_controls(results: Results) -> Estimate:
    """How often a near miss beats the controls, so that they alone would accept it."""
    return share(near_misses(results), "yes", "beyond_controls")


def right_law(results: Results, training: str = "well") -> Estimate:
    """Among rivals, how often the audit names the model's own law."""
    return share(results.where(call="rivals", training=training), OWN)


def wrong_law(results: Results) -> Estimate:
    """Among rivals, how often the audit names another law."""
    named = among_rivals(results).values("answer")
    return Estimate.share(sum(law not in (OWN, "none") for law in named), len(named))


def true_used(results: Results) -> Estimate:
    """How often the law of a well-trained model is called used."""
    return share(results.where(call="intervene", asked=OWN, training="well"), "yes")


def false_used(results: Results) -> Estimate:
    """How often a quantity in a side branch, which nothing reads, is called used."""
    return share(near_misses(results, "intervene"), "yes")


def _without_rivals(results: Results, easy: Results) -> Measured:
    undeserving = Results([row for row in easy if row["kind"] != KINDS[0]])
    return {
        "true learned": true_learned(results),
        "true learned, half-trained": true_learned(results, "half"),
        "false learned": false_learned(results),
        "false learned, by the controls alone": false_beyond_controls(results),
        "true learned, easy cases": share(easy.where(kind=KINDS[0]), "learned", "verdict"),
        "false learned, easy cases": share(undeserving, "learned", "verdict"),
    }


def _with_rivals(results: Results) -> Measured:
    return {
        "right law": right_law(results),
        "right law, half-trained": right_law(results, "half"),
        "wrong law": wrong_law(results),
        "used, of laws that the output reads": true_used(results),
        "used, of quantities in a side branch": false_used(results),
    }


X1 = Claim("X1", "How often is the audit right about models whose content is known?", also=_without_rivals)
X11 = Claim(
    "X11",
    "How often does the audit name the right law among close rivals, and how close can they be?",
    also=_with_rivals,
)
