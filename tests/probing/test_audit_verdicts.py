from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import Ridge
from torch import nn

import phyip
from phyip.probing import questions
from phyip.probing.passes import Result
from phyip.probing.random_weights import permuted, random_models, reinitialised
from phyip.probing.scores import REPLICATES, Scores
from phyip.training import seeded


def test_a_planted_quantity_is_learned(trained, data):
    report = phyip.audit(trained, *data(), layers=["1", "3"])
    assert report.verdict == {"test": "learned"}
    assert report.layer == "3"
    assert set(report.scores["method"]) == {"probe", "constant", "raw_input", "random_weights", "shuffled"}
    assert report.estimate(method="shuffled").value < 0.05
    assert len(report.draws) == report.settings["draws"] == 2
    assert "previous value" in report.skipped["persistence"]


def test_a_target_linear_in_the_input_is_trivial(mlp, data):
    def linear(x):
        return x[:, 0] - 2 * x[:, 3]

    report = phyip.audit(mlp(linear), *data(linear))
    assert report.verdict["test"] == "trivial"
    assert report.estimate(method="raw_input").value == pytest.approx(1)


def test_noise_is_absent(trained, data):
    with seeded(0):
        batches = data(lambda x: torch.randn(len(x)))
    assert phyip.audit(trained, *batches).verdict["test"] == "absent"


@pytest.mark.parametrize("gain", [1, 3])
def test_an_untrained_model_is_never_learned_whatever_its_initial_scale(mlp, data, gain):
    for seed in range(6):
        model = mlp(None, seed).requires_grad_(False)
        for parameter in model.parameters():
            parameter *= gain
        assert phyip.audit(model, *data(lambda x: x[:, :3].abs().sum(1))).verdict["test"] != "learned"


def test_without_controls_nothing_is_called_learned(trained, data):
    report = phyip.audit(trained, *data(), controls=())
    assert set(report.scores["method"]) == {"probe"}
    assert report.verdict["test"] == "inconclusive"


def test_the_test_split_chooses_nothing(trained, data):
    train, [(x, y)] = data()
    first = phyip.audit(trained, train, [(x, y)], controls=())
    second = phyip.audit(trained, train, [(x, phyip.capture(trained, x, "0")["0"][:, 0])], controls=())
    assert first.layer == second.layer
    np.testing.assert_array_equal(first.probe.weight, second.probe.weight)


def test_the_papers_protocol_is_plain_ridge_on_all_training_data(trained, data):
    train, [(x, y)] = data()
    report = phyip.audit(trained, train, [(x, y)], "3", alpha=1.0, standardise=False, controls=())
    features = [phyip.capture(trained, inputs, "3")["3"].double() for inputs in (*(b[0] for b in train), x)]
    reference = Ridge(1.0).fit(torch.cat(features[:-1]), torch.cat([b[1] for b in train]).double())
    np.testing.assert_allclose(report.probe.weight[0], reference.coef_, atol=1e-8)
    assert report.estimate().value == pytest.approx(reference.score(features[-1], y.double()))


def test_held_out_trajectories_are_whole(data):
    """The first layer names the trajectory, so it wins unless whole trajectories are held out."""

    class Tagged(nn.Module):
        def __init__(self):
            super().__init__()
            self.tag, self.signal = nn.Embedding(120, 80), nn.Identity()

        def forward(self, tag, x):
            return self.tag(tag).sum(-1) + self.signal(x).sum(-1)

    with seeded(0):
        model, x = Tagged(), torch.randn(120, 1)
        y = x[:, 0] + 0.5 * torch.randn(120)
    rows = [torch.arange(60).repeat(5), torch.arange(60, 120)]
    train, test = ([phyip.Batch((r, x[r]), y[r], ids=r)] for r in rows)
    report = phyip.audit(model, train, test, controls=())
    assert (report.layer, report.settings["training_trajectories"]) == ("signal", 60)


def test_named_splits_get_their_own_verdicts(trained, data):
    train, [(x, y)] = data()
    report = phyip.audit(trained, train, {"same": [(x, y)], "flipped": [(x, -y)]})
    assert report.verdict == {"same": "learned", "flipped": "absent"}


def test_the_same_seed_repeats_and_another_differs(trained, data):
    first, again, other = (phyip.audit(trained, *data(), seed=seed).scores for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)


def test_a_users_factory_supplies_the_draws(trained, mlp, data):
    report = phyip.audit(trained, *data(), draws=4, random_model=lambda: mlp(lambda x: x[:, 0] * x[:, 1]))
    assert (report.verdict["test"], set(report.draws["kind"])) == ("trivial", {"factory"})


def result(method, r2, kind=""):
    return Result(method, "layer", Scores({"r2": np.full(1 + REPLICATES, r2)}), kind=kind)


def verdict_of(results, missing=()):
    checked = {"passes": SimpleNamespace(loopholes={("", "test"): ""}), "target": "", "split": "test"}
    case = SimpleNamespace(probe=results[0], results=[*results, result("raw_input", 0)], missing=missing, **checked)
    return questions.verdict({question.name: question.ask(case) for question in questions.ladder()[:2]})


@pytest.mark.parametrize(
    ("draws", "verdict"),
    [
        ([0.60, 0.61, 0.59, 0.60], "learned"),
        ([0.2, 0.8, 0.3, 0.8], "inconclusive"),
        ([0.2, 0.2, 0.2, 0.88], "trivial"),
    ],
)
def test_the_spread_between_draws_enters_the_verdict(draws, verdict):
    results = [result("probe", 0.9), *(result("random_weights", r2, "permuted") for r2 in draws)]
    assert verdict_of(results) == verdict


def test_a_failed_random_control_withholds_learned():
    assert verdict_of([result("probe", 0.9), result("constant", 0)], missing=["random_weights"]) == "inconclusive"


def test_random_copies_keep_no_trained_parameter():
    class Bare(nn.Module):
        def __init__(self):
            super().__init__()
            self.matrix, self.scalar = nn.Parameter(torch.randn(6, 6)), nn.Parameter(torch.tensor(2.0))
            self.attention = nn.MultiheadAttention(6, 2)
            self.normed = nn.utils.parametrizations.weight_norm(nn.Linear(6, 6))

    model = Bare().requires_grad_(False)
    for parameter in model.parameters():
        parameter += torch.rand_like(parameter)
    for new, old in zip(reinitialised(model).parameters(), model.parameters(), strict=True):
        assert new.isfinite().all()
        assert not torch.equal(new, old)
    shuffled = permuted(model).matrix
    assert not torch.equal(shuffled, model.matrix)
    assert torch.equal(shuffled.flatten().sort().values, model.matrix.flatten().sort().values)
    assert len({fresh.matrix[0, :3].sum().item() for _, fresh in random_models(model, 4, 0)}) == 4
