import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from phyip import ProbeRegressor, fit_probe

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc"))
Y = X["a"] * X["b"] + rng.normal(size=60)


@parametrize_with_checks([ProbeRegressor(), ProbeRegressor(standardise=True)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_scikit_learns_check_of_column_names():
    check_dataframe_column_names_consistency("ProbeRegressor", ProbeRegressor())


def test_a_search_over_a_pipeline_agrees_with_ridge():
    def search(name, last):
        grid = GridSearchCV(make_pipeline(PolynomialFeatures(), last), {f"{name}__alpha": [0.1, 10, 1000]})
        return grid.fit(X, Y).cv_results_["mean_test_score"]

    np.testing.assert_allclose(search("proberegressor", ProbeRegressor()), search("ridge", Ridge()))


def test_it_is_the_same_fit_as_fit_probe():
    weights = np.arange(60)
    fitted, expected = ProbeRegressor("auto").fit(X, Y, weights), fit_probe(X, Y, "auto", weights=weights)
    assert (fitted.alpha_, list(fitted.feature_names_in_)) == (expected.alpha, list("abc"))
    np.testing.assert_allclose(fitted.probe_.predict(X[list("cab")]), expected.predict(X))
    tensor = torch.tensor(X.to_numpy(), requires_grad=True)
    np.testing.assert_allclose(ProbeRegressor("auto").fit(tensor, Y, weights).predict(tensor), expected.predict(X))


def test_values_under_a_mask_are_not_fitted():
    with pytest.raises(ValueError, match="NaN"):
        ProbeRegressor().fit(X, np.ma.masked_greater(Y.to_numpy(), 1))
