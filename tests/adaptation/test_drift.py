import copy
from dataclasses import astuple
from itertools import permutations

import numpy as np
import pytest
import torch
from scipy.stats import ttest_rel
from torch import nn
from torch_geometric.data import Batch as GraphBatch
from torch_geometric.data import Data

from phyip import Batch, InputError
from phyip.adaptation import adapt, alignment, compare, removing, weight_change
from phyip.training import seeded

with seeded(0):
    X = torch.randn(300, 10)
    BEFORE, OTHER = (nn.Sequential(nn.Linear(10, 10), nn.Linear(10, 10)).requires_grad_(False) for _ in range(2))
BATCHES = [(part, {}) for part in X.split(70)]


class Transposed(nn.Module):
    def forward(self, x):
        return x.mT


def test_weight_change_is_the_relative_frobenius_norm():
    after = copy.deepcopy(BEFORE)
    for parameter in after[1].parameters():
        parameter *= 1.25
    drift = compare(BEFORE, after, BATCHES, "*")
    assert drift.layers["weight_change"].tolist() == pytest.approx([0, 0.25])
    assert dict(drift.matrices.to_numpy()) == pytest.approx({"0.weight": 0, "1.weight": 0.25})


def gram_cka(x, y):
    """The unbiased HSIC as it is defined, on Gram matrices without their diagonals."""

    def hsic(a, b):
        k, m = (gram - np.diag(gram.diagonal()) for gram in (a @ a.T, b @ b.T))
        n = len(k)
        return np.trace(k @ m) + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 * (k @ m).sum() / (n - 2)

    x, y = x.double().numpy(), y.double().numpy()
    return hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y))


@pytest.mark.filterwarnings("ignore:On . independent")
@pytest.mark.parametrize(("rows", "size"), [(300, 300), (300, 70), (9, 1), (4, 3)])
def test_streamed_cka_equals_the_kernel_form_however_the_batches_are_cut(rows, size):
    batches = [(part, part[:, 0]) for part in X[:rows].split(size)]
    expected = gram_cka(BEFORE(X[:rows]), OTHER(X[:rows]))
    assert compare(BEFORE, OTHER, batches, "1").layers["cka"].item() == pytest.approx(expected, abs=1e-5)
    assert expected < 0.95


def test_independent_wide_layers_on_few_rows_have_a_cka_near_0():
    with seeded(0):
        first, second = (nn.Sequential(nn.Linear(2048, 1024)).requires_grad_(False) for _ in range(2))
        x = torch.randn(64, 2048)
    first[0].weight[:, 1024:], second[0].weight[:, :1024] = 0, 0
    assert abs(compare(first, second, [(x, {})], "0").layers["cka"].item()) < 0.07  # three standard errors


def trajectory_cka(xs, ys):
    """From the definition: the mean over four distinct trajectories of ⟨D₁₂, D₃₄⟩, where D = E (x − x')(y − y')ᵀ."""

    def hsic(xs, ys):
        def covariance(i, j):
            dx, dy = (z[i][:, None].double() - z[j] for z in (xs, ys))
            return torch.einsum("stk,stl->kl", dx, dy).numpy() / dx[..., 0].numel()

        between = {pair: covariance(*pair) for pair in permutations(range(len(xs)), 2)}
        return np.mean([np.vdot(between[i, j], between[k, m]) for i, j, k, m in permutations(range(len(xs)), 4)])

    return hsic(xs, ys) / np.sqrt(hsic(xs, xs) * hsic(ys, ys))


@pytest.mark.filterwarnings("ignore:On . independent")
def test_cka_multiplies_only_distinct_trajectories_however_they_are_given():
    lengths = torch.tensor([1, 3, 3, 12, 15, 15])
    x, mask = X[:90].reshape(6, 15, 10) + X[90:96, None], torch.arange(15) < lengths[:, None]
    parts = x[mask].split(lengths.tolist())
    expected = trajectory_cka([BEFORE(part) for part in parts], [OTHER(part) for part in parts])
    steps, ids = x[mask], np.repeat(list("abcdef"), lengths)
    dealt = [Batch(steps[start::3], {}, ids=ids[start::3]) for start in range(3)]
    graphs = GraphBatch.from_data_list([Data(x=part) for part in parts])
    for found in (
        compare(BEFORE, OTHER, [Batch(x[:2], {}, mask=mask[:2]), Batch(x[2:], {}, mask=mask[2:])], "1"),
        compare(BEFORE, OTHER, dealt, "1"),
        compare(BEFORE, OTHER, [(graphs, {})], "1", forward=lambda model, graphs: model(graphs.x)),
    ):
        assert found.layers["cka"].item() == pytest.approx(expected, abs=1e-5)


def test_independent_layers_on_a_few_slow_trajectories_scatter_about_0_and_within_chance():
    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        walks = rng.normal(size=(2, 8, 1, 16)) + 0.02 * rng.normal(size=(2, 8, 20, 16)).cumsum(2)
        measure = alignment.KernelAlignment([("a", "a")])
        measure.add(*({"a": alignment.Steps(x.reshape(160, 16), np.arange(160) // 20)} for x in walks), whole=True)
        found.append(measure.cka("a", "a"))
    assert abs(np.mean(found)) < 0.05
    assert 0.9 < np.mean(np.abs(found) < measure.chance("a")) < 0.99


def test_too_few_trajectories_give_no_cka_and_too_many_samples_with_ids_are_thinned_alike(monkeypatch):
    with pytest.warns(UserWarning, match="On 3 independent trajectories"):
        assert np.isnan(compare(BEFORE, OTHER, [(X.reshape(3, 100, 10), {})], "1").layers["cka"].item())
    with pytest.warns(UserWarning, match="cannot be told from 0"):
        assert compare(BEFORE, OTHER, [(X.reshape(4, 75, 10), {})], "1").layers["chance"].item() == 1
    monkeypatch.setattr(alignment, "MOST_HELD", 40)
    batches = [Batch(part, {}, ids=np.arange(50) % 10) for part in X.split(50)]
    assert compare(BEFORE, BEFORE, batches, "1").layers["cka"].item() == pytest.approx(1)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_no_measure_depends_on_units(unit):
    def measured(unit):
        models = [copy.deepcopy(model[:1]) for model in (BEFORE, OTHER)]
        for parameter in (parameter for model in models for parameter in model.parameters()):
            parameter *= unit
        drift = compare(*models, [(X, (X[:, 0].double() + 1e7) * unit)], "0", neurons="0")
        return [*drift.layers.iloc[0, 1:], *drift.erasure.iloc[0, 2:]]

    assert measured(unit) == pytest.approx(measured(1), abs=1e-5)


def test_an_offset_costs_no_precision_and_a_constant_layer_has_no_cka():
    far, constant = copy.deepcopy(OTHER).double(), copy.deepcopy(OTHER)
    far[1].bias += 1e9
    constant[1].weight.zero_()
    assert compare(BEFORE, far, BATCHES, "1").layers["cka"].item() == pytest.approx(gram_cka(BEFORE(X), OTHER(X)), 1e-5)
    assert np.isnan(compare(BEFORE, constant, BATCHES, "1").layers["cka"].item())


def test_models_of_other_widths_and_depths_give_a_matrix_or_chosen_pairs():
    with seeded(1):
        deep = nn.Sequential(nn.Linear(10, 7), nn.Tanh(), nn.Linear(7, 3)).requires_grad_(False)
    drift = compare(BEFORE, deep, BATCHES, "*")
    expected = [[gram_cka(BEFORE[:a](X), deep[:b](X)) for b in (1, 2, 3)] for a in (1, 2)]
    np.testing.assert_allclose(drift.cka, expected, atol=1e-5)
    assert drift.layers["weight_change"].isna().all()
    assert drift.matrices["weight_change"].isna().all()
    chosen = compare(BEFORE, deep, BATCHES, {"1": "2", "0": "0"}).layers
    assert chosen[["layer", "against", "cka"]].to_numpy().tolist() == [
        ["1", "2", pytest.approx(expected[1][2], abs=1e-5)],
        ["0", "0", pytest.approx(expected[0][0], abs=1e-5)],
    ]


def test_each_model_has_its_own_feature_axis_and_other_samples_are_no_pair():
    x, linear = X.reshape(30, 10, 10), nn.Sequential(Transposed(), BEFORE[0], nn.Flatten())
    convolution = nn.Sequential(nn.Conv1d(10, 10, 1), nn.Identity())
    convolution[0].weight.data = BEFORE[0].weight[..., None]
    matrix = compare(convolution, linear, [(x, {})], {"1": ["1", "2"]}).cka
    np.testing.assert_allclose(matrix, [[1, np.nan]])
    with pytest.raises(InputError, match="same samples"):
        compare(convolution, linear, [(x, {})], {"1": "2"})


def test_a_compiled_model_is_compared_with_its_original_through_a_function_and_a_selector():
    compiled = torch.compile(copy.deepcopy(BEFORE), backend="eager")
    compiled(X)
    drift = compare(compiled, BEFORE, BATCHES, "*[:, :4]", forward=lambda model, x: model(2 * x).numpy())
    assert drift.layers.iloc[:, :3].to_numpy().tolist() == [[f"{i}[:, :4]", 0, pytest.approx(1)] for i in (0, 1)]


def squared(output, target):
    return (output[:, 0] - target) ** 2


def test_the_change_in_a_loss_has_the_interval_of_a_paired_t_test():
    old, new = (squared(model(X), X[:, 0]).double().numpy() for model in (BEFORE, OTHER))

    def check(batches, groups, loss=squared):
        found = compare(BEFORE, OTHER, batches, "1", loss=loss).loss
        interval = ttest_rel(*(values.reshape(groups, -1).mean(1) for values in (new, old))).confidence_interval()
        assert [found["before"].value, found["after"].value] == pytest.approx([old.mean(), new.mean()], abs=1e-5)
        assert astuple(found["change"]) == pytest.approx(((new - old).mean(), *interval), abs=1e-5)

    check([(x, x[:, 0].numpy()) for x in X.split(70)], 300)
    ids = torch.arange(300) // 20
    check([Batch(x, x[:, 0], ids=own) for x, own in zip(X.split(70), ids.split(70), strict=True)], 15)
    check([(x, x[:, 0]) for x in X.split(60)], 5, lambda output, target: squared(output, target).mean())
    padded = torch.cat([X, torch.full((5, 10), torch.nan)])
    check([Batch(padded, padded[:, 0], mask=torch.arange(305) < 300)], 300)


def test_the_interval_of_a_loss_at_nodes_is_over_graphs():
    graphs = GraphBatch.from_data_list([Data(x=x, y=x[:, 0]) for x in X.split(20)])
    found = compare(BEFORE, OTHER, [graphs], "1", loss=squared, forward=lambda model, graphs: model(graphs.x))
    expected = compare(BEFORE, OTHER, [Batch(X, X[:, 0], ids=graphs.batch)], "1", loss=squared)
    assert astuple(found.loss["change"]) == pytest.approx(astuple(expected.loss["change"]))


def test_a_loss_of_one_number_says_that_it_has_no_interval_and_takes_no_mask():
    with pytest.warns(UserWarning, match="no interval"):
        assert np.isnan(compare(BEFORE, OTHER, [(X, X)], "1", loss=nn.MSELoss()).loss["change"].low)
    with pytest.raises(InputError, match="reduction='none'"):
        compare(BEFORE, OTHER, [Batch(X, X, mask=X[:, 0] > 0)], "1", loss=nn.MSELoss())


def test_cka_ignores_rotation_scale_and_shift():
    after = copy.deepcopy(BEFORE)
    after[1].weight.copy_(3 * torch.linalg.qr(OTHER[0].weight).Q @ after[1].weight)
    assert compare(BEFORE, after, BATCHES, "1").layers["cka"].item() == pytest.approx(1)


def test_erasure_looks_only_at_the_fifth_of_neurons_that_moved_most():
    before = nn.Sequential(nn.Linear(10, 10, bias=False)).requires_grad_(False)
    before[0].weight.copy_(torch.eye(10))
    after = copy.deepcopy(before)
    after[0].weight[0], after[0].weight[1] = torch.eye(10)[9], -torch.eye(10)[1]
    quantities = {"lost": X[:, 0], "flipped": X[:, 1], "elsewhere": X[:, 5], "gained": X[:, 9]}
    erasure = compare(before, after, [(X, quantities)], "0", neurons="0").erasure.set_index("quantity")
    assert erasure["change"].tolist() == pytest.approx([-1, 0, 0, 1], abs=0.15)
    assert erasure.loc["elsewhere", "before"] < 0.15


def test_removal_fixes_a_probes_prediction_and_spares_the_rest():
    directions, centre = OTHER[0].weight[:2], BEFORE(X).mean(0)
    with removing(BEFORE, "1", directions, centre=centre):
        removed = BEFORE(X)
    np.testing.assert_allclose(removed @ directions.T, (directions @ centre).expand(300, 2), atol=1e-5)
    rest = torch.linalg.svd(directions).Vh[2:]
    np.testing.assert_allclose(removed @ rest.T, BEFORE(X) @ rest.T, atol=1e-5)
    assert not torch.allclose(BEFORE(X), removed)


def test_of_a_layer_that_runs_twice_the_call_must_be_chosen():
    def twice(model, x):
        return model(x[:, :10]) + model(x[:, 10:])

    x = torch.cat([X, X.flip(0)], 1)
    with pytest.raises(InputError, match="calls=0"):
        compare(BEFORE, OTHER, [(x[:150], {})], "1", forward=twice)
    with pytest.raises(InputError, match="calls=0"):
        adapt(BEFORE, [(x, x[:, 0])], layer="1", forward=twice)
    found = compare(BEFORE, OTHER, [(x[:150], {})], "1", calls=0, forward=twice).layers["cka"].item()
    assert found == pytest.approx(gram_cka(BEFORE(X[:150]), OTHER(X[:150])), abs=1e-5)
    tuned = adapt(BEFORE, [(x, x[:, 0])], layer="1", calls=0, forward=twice, steps=100, learning_rate=0.03)
    for predicted in (tuned.predict(x), tuned(x).detach()):
        np.testing.assert_allclose(predicted[:, 0], x[:, 0], atol=0.05)


def test_bad_input():
    with pytest.raises(InputError, match="different parameters"):
        weight_change(BEFORE, BEFORE[:1])
    with pytest.raises(InputError, match="no layer '7'"):
        compare(BEFORE, OTHER, BATCHES, ["0", "7"])
    with pytest.raises(InputError, match="at least one name"):
        compare(BEFORE, OTHER, BATCHES, "0", neurons="0")
    with pytest.raises(InputError, match="10 features, and the directions 3"), removing(BEFORE, "0", np.ones(3)):
        BEFORE(X)
