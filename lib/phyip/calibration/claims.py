"""How often the audit is right about planted models: our questions X1 and X11. Both take the rows of a `Record`."""

import pandas as pd

from phyip.calibration.rates import rates
from phyip.runs.claims import Claim, Measured

CLOSE = 0.1  # the distance of a close rival from the target, as a share of the target's spread
OF_LAWS = ("right law", "false law")


def _answers(rows: pd.DataFrame) -> Measured:
    return {name: rate for name, rate in rates(rows).items() if name not in OF_LAWS}


def _laws(rows: pd.DataFrame) -> Measured:
    parts = {
        "": rows,
        ", with implied": rows[rows["call"] == "both"],
        f", with a rival within {CLOSE:.0%}": rows[rows["rival_distance"] < CLOSE],
    }
    return {name + where: rates(part)[name] for where, part in parts.items() for name in OF_LAWS}


X1 = Claim("X1", "How often is the audit right about models whose content is known?", also=_answers)
X11 = Claim(
    "X11", "How often does the audit name the right law among close rivals, and how close can they be?", also=_laws
)
