"""What the data say about each exponent in a formula."""

import numpy as np
import pandas as pd

from phyip.arrays import Array
from phyip.symbolic.fitting import RESOLUTION, Fit, Rows, covariance, linearise
from phyip.symbolic.formula import Factor, Term
from phyip.symbolic.printing import as_text
from phyip.symbolic.scaling import Scaling
from phyip.symbolic.scans.table import basis_of, beyond
from phyip.symbolic.slots import slots
from phyip.symbolic.snapping import can_vary, reach

COLUMNS = ["base", "power", "estimate", "low", "high"]


def exponent_table(fit: Fit, rows: Rows, target: Array, weights: Array, scaling: Scaling) -> pd.DataFrame:
    """Each exponent as it stands, and its estimate with a 95% interval were all of them fitted, to first order."""
    numbers, places, table = slots(fit.formula), _places(fit), []
    wanted = sorted({*fit.free, *places})
    if not places or len(wanted) >= len(target):
        wanted = []
    value, slopes = linearise(fit.formula, rows, wanted)
    with np.errstate(all="ignore"):
        spread = covariance(fit, rows, weights, wanted)
        variance = fit.error**2 * len(target) / (len(target) - len(wanted))
        steps = dict(zip(wanted, spread @ (slopes @ ((target - value) * weights**2)) / variance, strict=True))
        halves = reach(len(target) - len(wanted), 0.025) * np.sqrt(np.abs(np.diag(spread)))
    for index in places:
        base, power = numbers[index].base, float(numbers[index].value)
        estimate, half = power + steps.get(index, np.nan), halves[wanted.index(index)] if wanted else np.nan
        if isinstance(base, Factor):
            alone = (Term(1.0, (0,) * len(scaling.names), (base._replace(power=1),)),)
            name = as_text(scaling.inner_expression(alone))
        else:
            name = scaling.names[base or 0]
        table.append([name, power, estimate, estimate - half, estimate + half])
    return pd.DataFrame(table, columns=COLUMNS)


def rejected_exponent(fit: Fit, rows: Rows, target: Array, weights: Array) -> int | None:
    """The slot of the simple exponent that the data refute most clearly, if they refute any. It is a score test."""
    numbers = slots(fit.formula)
    places = [index for index in _places(fit) if not numbers[index].fitted and can_vary(numbers[index], rows)]
    spare = len(target) - len(fit.free) - 1
    if not places or spare < 1 or fit.error <= RESOLUTION:
        return None
    value, slopes = linearise(fit.formula, rows, fit.free)
    with np.errstate(all="ignore"):
        basis = basis_of(slopes * weights)
        rest = beyond((target - value) * weights, basis)
        columns = beyond(linearise(fit.formula, rows, places)[1] * weights, basis)
        gains = np.nan_to_num((columns @ rest) ** 2 / (columns**2).sum(axis=1))
    best = int(gains.argmax())
    return places[best] if spare * gains[best] > reach(spare, 1e-4) ** 2 * (rest @ rest - gains[best]) else None


def _places(fit: Fit) -> list[int]:
    """The slots of the exponents of the variables that appear, and of brackets that are raised to a power."""
    return [
        index
        for index, (value, base, *_) in enumerate(slots(fit.formula))
        if (isinstance(base, int) and value) or (isinstance(base, Factor) and base.kind == "times" and value != 1)
    ]
