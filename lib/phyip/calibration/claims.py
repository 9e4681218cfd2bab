"""The quantities of claim X1."""

from phyip.calibration.models import KINDS
from phyip.estimate import Estimate
from phyip.runs.grid.results import Results


def positive_rates(results: Results) -> dict[str, Estimate]:
    """How often the audit says `learned`, rightly and wrongly, and how often two simpler rules would be wrong."""
    table = results.table
    planted, others = table[table["kind"] == KINDS[0]], table[table["kind"] != KINDS[0]]
    hits = {
        "true learned": planted["verdict"] == "learned",
        "false learned": others["verdict"] == "learned",
        "false learned, by R² > 0.5 alone": others["r2"] > 0.5,
        "false learned, by beating one random draw by 0.05": others["r2"] > others["one_draw"].clip(lower=0) + 0.05,
    }
    return {name: Estimate.share(hit.sum(), len(hit)) for name, hit in hits.items()}
