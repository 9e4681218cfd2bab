"""`ProbeRegressor`: the ridge probe as a scikit-learn estimator. It is apart because scikit-learn is slow to import."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from phyip.arrays import Array, is_tensor, to_numpy, unmasked
from phyip.probing.arguments import names_of
from phyip.probing.fitting import fit_probe
from phyip.probing.ridge import Probe


class ProbeRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """`fit_probe` for pipelines and searches. Each row is one sample.

    Args:
        alpha: The ridge strength, or `"auto"` to choose among 13 on five runs of consecutive rows.
        standardise: Penalise the weights as if each feature had unit variance.

    Attributes:
        coef_: The weights, of shape (width,) or (components, width).
        intercept_: The bias.
        alpha_: The strength that was used.
        probe_: The same fit as a `Probe`.
        feature_names_in_: The columns' names, if it was fitted on a DataFrame.
    """

    def __init__(self, alpha: float | Literal["auto"] = 1.0, *, standardise: bool = False) -> None:
        self.alpha = alpha
        self.standardise = standardise

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to features of shape (n, width) and targets of shape (n,) or (n, components)."""
        rows, targets = validate_data(self, _plain(X), _plain(y), multi_output=True, y_numeric=True)
        weights = np.full(len(rows), sample_weight) if np.isscalar(sample_weight) else sample_weight
        fitted = fit_probe(rows, targets, self.alpha, weights=weights, standardise=self.standardise)
        self.coef_ = fitted.weight
        self.intercept_ = fitted.bias
        self.alpha_ = fitted.alpha
        self.probe_ = Probe(fitted.weight, fitted.bias, fitted.alpha, names_of(X))
        return self

    def predict(self, X: Any) -> Array:
        """Read the target. As elsewhere in scikit-learn, columns in another order are refused."""
        check_is_fitted(self)
        return validate_data(self, _plain(X), reset=False) @ self.coef_.T + self.intercept_


def _plain(values: Any) -> Any:
    """scikit-learn would read the values under a mask. As NaN, they are refused."""
    return to_numpy(values) if is_tensor(values) or unmasked(values) is not None else values
