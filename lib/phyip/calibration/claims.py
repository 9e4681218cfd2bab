"""The quantities of claims X1 and X11, and the tables behind them."""

import pandas as pd

from phyip.calibration.models import KINDS
from phyip.estimate import Estimate
from phyip.runs.results import Results

OWN = "its own law"


def _share(hits: pd.Series) -> Estimate:
    return Estimate.share(int(hits.sum()), len(hits))


def positive_rates(results: Results) -> dict[str, Estimate]:
    """On the easy cases of `plant`, how often the audit says `learned` rightly and wrongly."""
    table = results.table
    planted, learned = table["kind"] == KINDS[0], table["verdict"] == "learned"
    return {
        "true learned, easy cases": _share(learned[planted]),
        "false learned, easy cases": _share(learned[~planted]),
    }


def _rows(results: Results, call: str) -> pd.DataFrame:
    return results.table[results.table["call"] == call]


def default_rates(results: Results) -> dict[str, Estimate]:
    """With no rivals given: how often `learned` is said rightly and wrongly, and wrongly by the second rung alone."""
    rows = _rows(results, "alone")
    own, others = rows[rows["asked"] == OWN], rows[rows["asked"] != OWN]
    return {
        "true learned": _share(own.loc[own["training"] == "well", "answer"] == "learned"),
        "true learned, half-trained": _share(own.loc[own["training"] == "half", "answer"] == "learned"),
        "false learned": _share(others["answer"] == "learned"),
        "false learned, by the controls alone": _share(others["beyond_controls"] == "yes"),
    }


def rival_rates(results: Results) -> dict[str, Estimate]:
    """With rivals: how often the right law or a wrong one is named, and how often the fourth rung is right."""
    among, without, used = (_rows(results, call) for call in ("rivals", "own law left out", "intervene"))
    named, well = pd.concat([among, without])["answer"], among["training"] == "well"
    read = used[(used["asked"] == OWN) & (used["training"] == "well")]
    return {
        "right law": _share(among.loc[well, "answer"] == OWN),
        "right law, half-trained": _share(among.loc[~well, "answer"] == OWN),
        "wrong law": _share(~named.isin([OWN, "none"])),
        "used, of laws that the output reads": _share(read["answer"] == "yes"),
        "used, of quantities in a side branch": _share(used.loc[used["asked"] != OWN, "answer"] == "yes"),
    }


def by_kind(results: Results) -> pd.DataFrame:
    """For each thing that was asked about, how often each rule accepts it."""
    alone, named = _rows(results, "alone"), pd.concat([_rows(results, c) for c in ("rivals", "own law left out")])
    groups = [
        (f"{OWN}, {t} trained", alone[(alone["asked"] == OWN) & (alone["training"] == t)], t) for t in ("well", "half")
    ]
    groups += [(str(asked), rows, "") for asked, rows in alone[alone["asked"] != OWN].groupby("asked", sort=False)]
    table = []
    for title, rows, training in groups:
        calls = named[(named["call"] == "rivals") & (named["training"] == training)] if training else named
        table.append(
            {
                "The audit is asked about": title,
                "Models": len(rows),
                "Beyond controls": _share(rows["beyond_controls"] == "yes"),
                "Learned, with no rivals": _share(rows["answer"] == "learned"),
                "Named, among rivals": _share(calls["answer"] == rows["asked"].iloc[0]),
            }
        )
    return pd.DataFrame(table)
