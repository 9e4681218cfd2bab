import pandas as pd
import pytest

from phyip import Estimate
from phyip.calibration import rates

OWN = {"holds": "target", "carries": "none", "offered": True, "error": 0.01, "own_error": 0.01}
RIVAL = OWN | {"holds": "neighbour", "error": 0.3}
CLOSE = RIVAL | {"error": 0.03}
UNOFFERED = RIVAL | {"holds": "between", "offered": False, "error": 0.08}
CARRIED = UNOFFERED | {"carries": "target", "error": 0.4}
YES = {"verdict": "learned", "law": "target", "used": "yes", "obeyed": "yes"}


@pytest.mark.parametrize(
    ("known", "call", "false"),
    [
        (OWN, "both", ""),
        (RIVAL, "both", "learned law used obeyed"),
        (CLOSE, "both", "learned law used obeyed"),
        (CLOSE, "implied", ""),
        (UNOFFERED, "both", "learned law used"),
        (UNOFFERED, "alone", "learned law"),
        (CARRIED, "rivals", "used"),
        (CARRIED, "both", "learned law used obeyed"),
    ],
)
def test_which_of_four_yeses_are_false(known, call, false):
    [scored] = rates.scored(pd.DataFrame([known | YES | {"call": call}]))[rates.FALSE].fillna(False).to_dict("records")
    assert [name.removeprefix("false ") for name, hit in scored.items() if hit] == false.split()


def test_each_rate_counts_only_the_audits_that_it_applies_to():
    doubt = {"verdict": "inconclusive", "law": "none", "used": "unclear", "obeyed": "no"}
    rows = [
        OWN | YES,
        OWN | doubt,
        OWN | {"own_error": 0.15} | doubt,
        RIVAL | doubt | {"law": "neighbour"},
        RIVAL | YES,
    ]
    table = pd.DataFrame([*rows, UNOFFERED | doubt]).assign(call="both", kind="any")
    found = rates.rates(table)
    counts = {"false learned": (1, 3), "false law": (1, 6), "false obeyed": (1, 2), "right law": (2, 4)}
    counts |= {"true used": (1, 2), "inconclusive": (4, 6), "obeyed denied": (1, 2)}
    assert {name: found[name] for name in counts} == {name: Estimate.share(*count) for name, count in counts.items()}
    assert "| Both | 1 of 3 | 1 of 6 | 1 of 3 | 1 of 2 | 1 of 2 | 2 of 4 | 1 of 2 | 4 of 6 |" in rates.tables(table)[1]
