import numpy as np
import pytest

from phyip import InputError, Moments, fit_probe
from phyip.probing.fitting import choose_probe


def layers(seed):
    rng = np.random.default_rng(seed)
    target = rng.normal(size=(20, 6))
    noise = rng.normal(size=(20, 6, 3))
    weights = rng.random((20, 6))
    features = {"noise": noise, "faint": noise + target[..., None], "clear": 0.1 * noise + target[..., None]}
    return {name: (values, target, weights) for name, values in features.items()}


@pytest.mark.parametrize("alpha", [1.0, "auto"])
@pytest.mark.parametrize("validation", [None, layers(1)])
def test_the_layer_that_holds_the_target_is_chosen_with_the_probe_of_fit_probe(alpha, validation):
    train = layers(0)
    choice = choose_probe(train, alpha, validation=validation, standardise=True)
    features, target, weights = train["clear"]
    alone = fit_probe(features, target, alpha, weights=weights, standardise=True)
    assert choice.layer == "clear"
    assert choice.error < 0.02 < choice.fits["faint"].error < 0.9 < choice.fits["noise"].error
    np.testing.assert_allclose(choice.probe.weight, alone.weight)


def test_the_validation_rows_decide():
    validation = layers(1)
    validation["clear"] = validation["noise"]
    assert choose_probe(layers(0), validation=validation).layer == "faint"


def test_streamed_rows_give_the_probe_of_their_moments():
    features, target, _ = layers(0)["clear"]
    moments = Moments(3, 1)
    moments.add(features.reshape(-1, 3), target.reshape(-1, 1))
    np.testing.assert_array_equal(choose_probe({"only": moments}).probe.weight, moments.solve([1.0])[0].weight)
    with pytest.raises(InputError, match="cannot be cut into folds"):
        choose_probe({"only": moments}, "auto")


def test_a_layer_without_validation_rows_is_refused():
    with pytest.raises(InputError, match="for every layer"):
        choose_probe(layers(0), validation={"clear": layers(1)["clear"]})
