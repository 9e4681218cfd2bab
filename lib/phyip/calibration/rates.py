"""Which of the audit's answers are true, and the rates that follow. The rows are those of `trials`."""

import pandas as pd

from phyip.estimate import Estimate

WELL_TRAINED = 0.05  # the most error of the output against its own law, as a share of the target's spread
TOLERANCE = 0.1  # the audit's default for `obeyed`
FALSE = ["false learned", "false law", "false used", "false obeyed"]
FOUND = ["true learned", "right law", "true used", "true obeyed"]


def scored(rows: pd.DataFrame) -> pd.DataFrame:
    """For each audit and each rate, whether it counts: True or False, or missing where the rate does not apply."""
    rivals = rows["call"].isin(["rivals", "both"])
    implied = rows["call"].isin(["implied", "both"])
    intervened = rows["call"] != "alone"
    own = rows["holds"] == "target"
    well = rows["own_error"] < WELL_TRAINED

    # With no rivals, nothing sets apart two laws that are as close as a well-trained network is to its own.
    outputs_it = own | (~rivals & (rows["error"] < WELL_TRAINED))
    # A side branch does hold the target. But an output that is known to state another law has the last word.
    holds_it = outputs_it | (~implied & (rows["carries"] == "target"))
    obeys_it = (rows["error"] <= TOLERANCE) & (own | ~(rivals & rows["offered"]))

    named = rows["law"] != "none"
    right = named & (rows["law"] == rows["holds"])
    wrong = named & ~right & ~((rows["law"] == "target") & holds_it)
    learned = rows["verdict"] == "learned"
    used, obeyed = rows["used"], rows["obeyed"]
    # Each rate is of an event, among some of the audits.
    rates = {
        "false learned": (learned, ~holds_it),
        "false law": (wrong, rivals | named),
        "false used": (used == "yes", intervened & ~outputs_it),
        "false obeyed": (obeyed == "yes", implied & ~obeys_it),
        "true learned": (learned, well & own),
        "right law": (right, rivals & well & rows["offered"]),
        "true used": (used == "yes", intervened & well & own),
        "true obeyed": (obeyed == "yes", implied & well & own),
        "inconclusive": (rows["verdict"] == "inconclusive", rows["verdict"].notna()),
        "used unclear": (used == "unclear", intervened),
        "obeyed unclear": (obeyed == "unclear", implied),
        "used denied": (used == "no", intervened & well & own),
        "obeyed denied": (obeyed == "no", implied & well & own),
    }
    return pd.DataFrame({name: event.astype("boolean").where(among) for name, (event, among) in rates.items()})


def rates(rows: pd.DataFrame) -> dict[str, Estimate]:
    """Each rate that applies to any of these audits, with its exact interval."""
    columns = scored(rows).items()
    return {str(name): Estimate.share(int(hits.sum()), hits.count()) for name, hits in columns if hits.count()}


def _count(hits: "pd.Series[bool]") -> str:
    return f"{hits.sum()} of {hits.count()}" if hits.count() else ""


def _markdown(head: list[str], lines: list[list[str]]) -> str:
    rule = "|" + "---|" * len(head)
    first, *others = (f"| {' | '.join(cells)} |" for cells in [[name.capitalize() for name in head], *lines])
    return "\n".join([first, rule, *others])


def tables(rows: pd.DataFrame) -> list[str]:
    """In Markdown: every rate with its interval, and then the main counts for each call and for each kind."""
    hits = scored(rows)
    overall = [[name.capitalize(), _count(hits[name]), f"{rate:.1%}"] for name, rate in rates(rows).items()]
    found = [_markdown(["rate", "audits", "share"], overall)]
    main = [*FALSE, "true learned", "right law", "true used", "inconclusive"]
    for by in ("call", "kind"):
        groups = hits[main].groupby(rows[by], sort=False)
        found.append(_markdown([by, *main], [[str(name).capitalize(), *part.apply(_count)] for name, part in groups]))
    return found
