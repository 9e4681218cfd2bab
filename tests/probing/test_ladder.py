"""Each rung answers yes for a model that was built to pass it, and no for one that was built to fail."""

import copy
import dataclasses

import numpy as np
import pytest
import torch
from torch import nn

import phyip
from phyip import Batch, InputError
from phyip.calibration.worlds import with_side_branch, world
from phyip.training import seeded

QUESTIONS = ["decodable", "beyond_controls", "specific", "used", "obeyed"]


@pytest.fixture(scope="module", params=[1, 4], ids=["regressor", "forecaster"])
def planted(request):
    return world("stiff spring", request.param, seed=7)


@pytest.fixture(scope="module")
def regressor():
    return world("softened gravity", 1, seed=7)


def audit(case, law, **options):
    return phyip.audit(case.model, *case.data(law), "hidden.*", **options)


def test_a_models_own_law_climbs_every_rung(planted):
    rivals = {"neighbour": planted.law(1), "no drag": planted.law(terms=1), "spring": lambda x: -x[:, 0]}
    report = audit(planted, planted.law(), rivals=rivals, intervene=True, implied=planted.implied)
    assert report.answers() == dict.fromkeys(QUESTIONS, "yes")
    assert (report.verdict, report.law) == ({"test": "learned"}, {"test": "target"})
    assert (report.evidence["low"] <= report.evidence["high"]).all()


def test_a_rival_that_the_model_holds_is_named(planted):
    report = audit(planted, planted.law(1), rivals={"own": planted.law()}, implied=planted.implied)
    assert (report.verdict["test"], report.law["test"]) == ("trivial", "own")
    assert [report.answers()[question] for question in ("decodable", "specific", "obeyed")] == ["yes", "no", "no"]


def test_the_nearest_of_wrong_laws_is_not_named(planted):
    report = audit(planted, planted.law(1), rivals={"further": planted.law(2), "other mass": planted.correlated})
    assert report.law["test"] is None
    assert report.verdict["test"] != "learned"


def test_a_rival_that_is_all_but_the_same_cannot_be_told_apart(planted):
    report = audit(planted, planted.law(), rivals={"twin": planted.law(0.01)})
    assert (report.answers()["specific"], report.law["test"]) == ("unclear", None)


def test_without_rivals_the_upper_rungs_are_named_as_not_asked(regressor):
    report = audit(regressor, regressor.law())
    assert list(report.answers().values()) == ["yes", "yes", "not asked", "not asked", "not asked"]
    assert (report.verdict["test"], report.law["test"]) == ("learned", None)
    assert report.explanation["test"].endswith("Not asked: specific, used, obeyed.")


def test_without_rivals_near_misses_are_not_learned(regressor):
    misses = {"neighbour": regressor.law(1), "more": regressor.law(terms=3), "mass": regressor.correlated}
    reports = audit(regressor, misses | {"unmet": regressor.unmet})
    assert reports["neighbour"].answers()["beyond_controls"] == "yes"
    assert "learned" not in set(reports.table()["verdict"])


def test_noisy_labels_are_no_distortion_and_name_no_rival(regressor):
    def noisy(x):
        return regressor.law()(x) + 0.2 * regressor.law()(x).std() * torch.randn(len(x))

    with seeded(0):
        assert audit(regressor, noisy).verdict["test"] == "learned"
        assert audit(regressor, noisy, rivals={"neighbour": regressor.law(0.7)}).law["test"] in (None, "target")


def test_a_ratio_of_errors_sees_past_a_high_r2(regressor):
    def mostly_linear(x):
        return regressor.law()(x) + 20 * x[:, 1]

    report = audit(regressor, mostly_linear)
    assert report.estimate(method="raw_input").value > 0.99
    assert report.answers()["beyond_controls"] == "yes"
    assert audit(regressor, mostly_linear, margin=0.6).verdict["test"] == "trivial"


def test_the_conditional_probe_is_least_squares_on_the_layer_and_the_input(regressor):
    report = audit(regressor, regressor.law(terms=3), controls=["raw_input"])
    layer, errors = report.evidence["layer"][1], []
    for features in (lambda x: x, lambda x: torch.cat([x, phyip.capture(regressor.model, x, layer)[layer]], 1)):
        (x, y), (test, truth) = (
            (features(x).double().numpy(), y.numpy()) for [(x, y)] in regressor.data(regressor.law(terms=3))
        )
        weights = np.linalg.lstsq(np.c_[x, np.ones(len(x))], y, rcond=None)[0]
        errors.append(((np.c_[test, np.ones(len(test))] @ weights - truth) ** 2).mean())
    assert report.evidence["value"][1] == pytest.approx(errors[0] / errors[1], rel=0.1)


def test_a_linear_law_is_named_where_the_output_is_that_law(mlp, data):
    def spring(x):
        return -x[:, 0]

    report = phyip.audit(mlp(spring), *data(lambda x: -x[:, 0].sin()), "3", rivals={"spring": spring})
    assert report.law["test"] == "spring"


def test_a_reference_that_lacks_the_law_confirms_it_and_one_that_has_it_does_not(mlp, trained, data):
    lacking, twin = mlp(lambda x: x[:, 0] * x[:, 2] + x[:, 1] ** 2), mlp(lambda x: x[:, 0] * x[:, 1], seed=1)
    before = copy.deepcopy(lacking.state_dict())
    report = phyip.audit(trained, *data(), reference=lacking)
    assert (report.answers()["specific"], report.law["test"], report.verdict["test"]) == ("yes", "target", "learned")
    assert report.estimate(method="reference").value < 0.9
    torch.testing.assert_close(lacking.state_dict(), before, rtol=0, atol=0)
    report = phyip.audit(trained, *data(), reference=twin)
    assert report.law["test"] is None
    assert report.verdict["test"] != "learned"


@pytest.mark.parametrize("carried", ["unmet", "correlated"])
def test_a_quantity_in_a_side_branch_is_held_and_not_used(regressor, carried):
    law = getattr(regressor, carried)
    case = with_side_branch(regressor, law, seed=0, steps=600)
    assert [audit(case, law, intervene=True).answers()[q] for q in ("decodable", "used")] == ["yes", "no"]
    assert audit(case, case.law(), intervene=True).answers()["used"] == "yes"


class Pooling(nn.Module):
    """Reads the first feature of its layer, pooled, or step by step from a layer that it calls at each step."""

    def __init__(self, pool):
        super().__init__()
        self.pool, self.layer = pool, nn.Identity()

    def forward(self, x):
        if self.pool == "stack":
            return torch.stack([self.layer(step)[:, 0] for step in x.unbind(1)], 1)
        return POOLS[self.pool](self.layer(x)[..., 0])


POOLS = {"mean": lambda x: x.mean(1), "sum": lambda x: x.sum(1), "last": lambda x: x[:, -1], None: lambda x: x}


@pytest.mark.parametrize("pool", [*POOLS, "stack"])
def test_erasure_leaves_a_linear_output_at_its_mean_in_every_layout(data, pool):
    reduce = POOLS.get(pool, POOLS[None])
    options = {"intervene": True, "controls": ()} | ({"calls": "stack"} if pool == "stack" else {"pool": pool})
    train, [(x, y)] = data(lambda x: reduce(x[..., 0]), (5, 3), 100)
    report = phyip.audit(Pooling(pool), train, [(x, y)], loss=lambda x, out: (out - reduce(x[..., 0])) ** 2, **options)
    loss, mean = report.loss.set_index("loss")["value"], torch.cat([batch[1] for batch in train]).mean()
    assert report.answers()["used"] == "yes"
    assert list(loss) == pytest.approx([0, (y - mean).square().mean().item(), 0], rel=1e-3, abs=1e-6)
    assert (
        phyip.audit(Pooling(pool), *data(lambda x: reduce(x[..., 1]), (5, 3), 100), **options).answers()["used"] == "no"
    )


def test_obeying_is_judged_in_each_split_and_under_its_mask(regressor):
    (near, _), law = regressor.states, regressor.law()
    tests = {"near": regressor.data(law)[1], "far": [Batch(3 * near, law(3 * near), mask=near[:, 0] > 0)]}
    report = phyip.audit(regressor.model, regressor.data(law)[0], tests, implied=regressor.implied)
    assert [report.answers(split)["obeyed"] for split in tests] == ["yes", "no"]
    x = 3 * near[near[:, 0] > 0]
    error = (regressor.model(x)[:, 0] - law(x)).square().mean().sqrt() / law(x).std(correction=0)
    assert report.evidence["value"].iloc[-1] == pytest.approx(error.item(), rel=1e-4)


def test_a_model_that_gives_no_gradient_still_gets_a_report(regressor):
    case = dataclasses.replace(regressor, model=copy.deepcopy(regressor.model))
    options = {"rivals": {"unmet": case.unmet}, "intervene": True, "forward": lambda m, x: m(x).detach().numpy()}
    report = audit(case, case.law(), **options)
    assert (report.law["test"], report.answers()["used"]) == ("target", "yes")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rivals": [torch.sin]}, "map names to functions"),
        ({"rivals": {"target": torch.sin}}, "other than 'target'"),
        ({"rivals": {"wide": torch.sin}}, r"rival 'wide' has shape \(300, 8\)"),
        ({"rivals": {"log": lambda x: x[:, 0].log()}}, "rival 'log' is NaN"),
        ({"rivals": {"flat": lambda x: 0 * x[:, 0]}}, "Rival 'flat' is constant"),
        ({"implied": lambda x, output: x}, "implied has shape"),
        ({"implied": 3}, "must be a function"),
        ({"loss": lambda x, output: output}, "intervene=True"),
        ({"reference": nn.Linear(8, 1)}, "reference.*no layer"),
    ],
)
def test_bad_options(trained, data, options, message):
    with pytest.raises(InputError, match=message):
        phyip.audit(trained, *data(), **options)


def test_hidden_states_that_are_returned_too_are_not_the_output(regressor):
    options = {"rivals": {"neighbour": regressor.law(1)}, "intervene": True}
    both = audit(regressor, regressor.law(), forward=lambda m, x: (m.hidden(x), m(x)), **options)
    np.testing.assert_allclose(both.evidence["value"], audit(regressor, regressor.law(), **options).evidence["value"])


def test_laws_that_differ_by_a_linear_term_are_told_apart_only_by_the_output_itself(regressor):
    def driven(x):
        return regressor.law()(x) + 1.5 * x[:, 1]

    assert audit(regressor, driven, rivals={"own": regressor.law()}).law["test"] == "own"
    report = audit(regressor, driven, rivals={"neighbour": regressor.law(1)}, implied=regressor.implied)
    assert "linear in the input cannot be seen" in report.explanation["test"]
    assert report.answers()["obeyed"] == "no"


@pytest.mark.parametrize("seed", range(8))
def test_an_input_that_the_output_ignores_is_not_used_under_any_seed(trained, data, seed):
    report = phyip.audit(trained, *data(lambda x: x[:, 5]), "1", intervene=True, controls=(), seed=seed)
    assert (report.answers()["decodable"], report.answers()["used"]) == ("yes", "no")


def test_the_loss_is_weighted_and_masked_as_the_scores_are(trained, data):
    splits = [[Batch(x, y, mask=x[:, 2] > 0, weights=x[:, 3].abs()) for x, y in split] for split in data()]
    options = {"intervene": True, "controls": ()}
    report = phyip.audit(trained, *splits, loss=lambda x, _: x[:, 2].sqrt(), **options)
    x = splits[1][0].inputs[splits[1][0].mask]
    assert report.loss["value"][0] == pytest.approx(np.average(x[:, 2].sqrt(), weights=x[:, 3].abs()), rel=1e-5)
    with pytest.raises(InputError, match="one value a row"):
        phyip.audit(trained, *splits, loss=lambda x, output: (output - x[:, 0]) ** 2, **options)


def test_an_implied_value_looks_ahead_as_the_probe_does(data):
    splits = data(lambda x: x[..., 0].roll(1, 1), (5, 3), 40)
    report = phyip.audit(Pooling(None), *splits, predict="next", implied=lambda x, output: output)
    assert report.estimate(method="implied").value == pytest.approx(1)


def test_a_rival_cannot_change_the_data(trained, data):
    train, test = data()
    assert phyip.audit(trained, train, test, rivals={"square": lambda x: x.square_()[:, 0]}).law["test"] == "target"
    assert train[0][0].min() < 0
