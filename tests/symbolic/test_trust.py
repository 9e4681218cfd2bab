"""The test of whether the data show a part of a formula beyond its first order."""

import numpy as np
import pytest

from phyip.symbolic.engines import parse_formula
from phyip.symbolic.fitting import Data, Fit, Rows, evaluate
from phyip.symbolic.search import Pool
from phyip.symbolic.trust import _bends_unseen, bent

ROWS, FURTHER = Rows(np.linspace(0.01, 1, 200)[None]), Rows(np.linspace(0.01, 5, 200)[None])
ONES = np.ones(200)


def test_the_signal_is_the_misfit_of_an_exponential_to_a_fourth_power():
    target = (1 + 0.05 * ROWS.points[0] / 4) ** 4
    data = Data(ROWS, target, ONES)
    fit = data.fit_constants(parse_formula("exp(0.05*x0)", 1))
    signals, _ = bent(fit._replace(error=1.0), data, FURTHER)
    assert signals.max() == pytest.approx(200 * fit.error**2, rel=0.05)


@pytest.mark.parametrize(
    ("text", "noise", "unseen"),
    [
        ("exp(0.3*x0)", 0.01, True),
        ("exp(0.3*x0)", 0.0001, False),
        ("exp(-3*x0)", 0.01, False),
        ("1/cos(0.3*x0)", 0.01, True),
        ("3*x0*x0", 0.3, False),
        ("5*x0 + 0.01", 0.01, False),
    ],
)
def test_a_weak_part_is_doubted_until_the_noise_is_low_enough_to_show_its_shape(text, noise, unseen):
    formula = parse_formula(text, 1)
    assert _bends_unseen(Fit(formula, noise), Pool(ROWS, evaluate(formula, ROWS), ONES), FURTHER) == unseen
