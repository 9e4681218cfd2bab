"""How often the audit is right about planted models: our questions X1 and X11. Both take the rows of a `Record`."""

from collections.abc import Mapping

import pandas as pd

from phyip.calibration.rates import rates
from phyip.runs.claims import Claim, Measured

CLOSE = 0.1  # the distance of a close rival from the target, as a share of the target's spread

_ANSWERS = {
    "true learned": "share of well-learned laws that it confirms",
    "false learned": "share of laws not learned that it calls learned",
    "false used": "share of unused targets that it calls used",
    "false obeyed": "share of broken laws that it calls obeyed",
    "inconclusive": "share of audits that are inconclusive",
}
_LAWS = {
    "right law": "share of well-learned laws that it names",
    "false law": "share of audits that name a wrong law",
}


def _named(names: Mapping[str, str], rows: pd.DataFrame, where: str = "") -> Measured:
    found = rates(rows)
    return {phrase + where: found[name] for name, phrase in names.items()}


def _laws(rows: pd.DataFrame) -> Measured:
    close = _named(_LAWS, rows[rows["rival_distance"] < CLOSE], f", if a rival law is within {CLOSE:.0%}")
    return {**_named(_LAWS, rows), **close}


X1 = Claim(
    "X1", "How often is the audit right about networks whose law is known?", also=lambda rows: _named(_ANSWERS, rows)
)
X11 = Claim("X11", "How often does the audit pick a network's law out of several similar ones?", also=_laws)
