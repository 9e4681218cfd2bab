"""Fine-tuning on streams, padded sequences, meshes and graphs, and through a method."""

import copy
import weakref

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch_geometric.data import Batch as GraphBatch
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader as GraphLoader

import phyip
from phyip import Batch, InputError
from phyip.adaptation import METHODS, Protection, adapt, weight_change
from phyip.adaptation.labelled import WINDOW, Labelled, Spread
from phyip.probing.layout import Layout
from phyip.training import seeded

with seeded(0):
    LINEAR = nn.Sequential(nn.Linear(2, 6))
    X = torch.randn(240, 5, 2)
    LENGTHS = torch.randint(1, 6, (240, 1))
MASK = torch.arange(5) < LENGTHS
FAST = {"layer": "0", "steps": 150, "learning_rate": 0.05}


def test_the_spread_of_parts_is_that_of_the_whole():
    rows, spread = 1e9 + X[:, 0].double().numpy(), Spread()
    for part in np.split(rows, [1, 1, 100]):
        spread.add(part)
    np.testing.assert_allclose([spread.mean, spread.variance], [rows.mean(0), rows.var(0)], rtol=1e-9)


def test_a_stream_is_not_kept(monkeypatch):
    alive, most, own = [], [], Labelled._joinable

    def watched(self, index, batch):
        part = own(self, index, batch)
        alive.extend([weakref.ref(batch.inputs), weakref.ref(part["inputs"])])
        most.append(sum(reference() is not None for reference in alive))
        return part

    monkeypatch.setattr(Labelled, "_joinable", watched)
    x = X[:, 0]
    tuned = adapt(LINEAR, DataLoader(TensorDataset(x, x[:, 0]), batch_size=4, shuffle=True), **FAST)
    assert len(most) > 150
    assert max(most) <= WINDOW + 6
    np.testing.assert_allclose(tuned.predict(x), x[:, :1], atol=0.02)


def test_a_shuffling_loader_repeats_with_the_seed():
    loader = DataLoader(TensorDataset(X, X[..., 0]), batch_size=16, shuffle=True)
    first, again, other = (adapt(LINEAR, loader, layer="0", steps=20, seed=seed).predict(X) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_list_is_shuffled_whole_and_a_short_run_draws_from_the_whole_of_a_stream():
    batches = [(X[:2, 0], torch.full((2,), index)) for index in range(40)]

    def order(data, steps):
        labelled = Labelled(data, lambda inputs: False, lambda batch: batch)
        found = labelled.shuffled(Layout(pool="mean"), 40, steps, seed=3)
        return [int(samples.target[0, 0]) for samples in found]

    rng = np.random.default_rng(3)
    expected = [*rng.permutation(40), *rng.permutation(40)]
    assert order(batches, 50) == expected[:50]
    assert sorted(order(DataLoader(batches, batch_size=None), 50)) == sorted(expected[:50])


@pytest.mark.parametrize("pool", ["mean", "sum", "last"])
def test_padded_sequences_are_pooled_by_their_mask_to_a_vector(pool):
    total = (X * MASK[..., None]).sum(1)
    target = {"sum": total, "mean": total / LENGTHS, "last": X[range(240), LENGTHS[:, 0] - 1]}[pool]
    tuned = adapt(LINEAR, [Batch(X, target, mask=MASK)], pool=pool, **FAST)
    junk = X.masked_fill(~MASK[..., None], 50)
    np.testing.assert_allclose(tuned.predict(junk, mask=MASK), target, atol=0.03)
    np.testing.assert_array_equal(tuned.predict(Batch(junk, None, mask=MASK)), tuned.predict(X, mask=MASK))
    whole = LENGTHS[:, 0] == 5
    np.testing.assert_allclose(tuned(X[whole]).detach(), target[whole], atol=0.03)


@pytest.mark.parametrize("method", ["full", "probe_then_tune"])
@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_a_total_over_volumes_is_learned_in_any_unit_and_needs_them_to_predict(unit, method):
    with seeded(0):
        model = nn.Sequential(nn.Conv1d(2, 5, 1))  # as wide as the mesh is long
    volumes, x = unit * np.arange(1.0, 6), X.mT
    total = x[:, 0].numpy() @ volumes
    tuned = adapt(model, [Batch(x, total, volumes=volumes)], method, **FAST)
    np.testing.assert_allclose(tuned.predict(x, volumes=volumes)[:, 0] / unit, total / unit, atol=0.1)
    with pytest.raises(InputError, match="volumes="):
        tuned.predict(x)


class OnNodes(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = copy.deepcopy(LINEAR)

    def forward(self, graphs):
        return self.embed(graphs.x)


@pytest.mark.parametrize("level", ["node", "edge", "graph"])
def test_graphs_with_a_target_for_each_node_edge_or_graph(level):
    def graph(x):
        edges = torch.stack([torch.arange(len(x) - 1), torch.arange(1, len(x))])
        y = {"node": x[:, 0], "edge": x[1:, 0] - x[:-1, 1], "graph": x[:, 0].sum()[None]}[level]
        return Data(x=x, edge_index=edges, y=y)

    graphs = [graph(x[: 2 + index % 4]) for index, x in enumerate(X)]
    train, test = GraphLoader(graphs[:60], batch_size=25, shuffle=True), GraphBatch.from_data_list(graphs[200:])
    tuned = adapt(OnNodes(), train, pool="sum" if level == "graph" else None, **{**FAST, "layer": "embed"})
    np.testing.assert_allclose(tuned.predict(test)[:, 0], test.y, atol=0.03)
    np.testing.assert_allclose(tuned(test).detach(), tuned.predict(test))


class Keyed(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(2, 6), nn.Linear(6, 6)

    def forward(self, x):
        h = self.first(x)
        return {"aux": x, "hidden": h + self.second(h.tanh())}


class Served(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = Keyed()

    def forward(self, x):
        return self.block(x)["hidden"]

    @torch.no_grad()
    def predict(self, x):
        return self(x).numpy()

    @torch.inference_mode()
    def infer(self, x):
        return np.asarray(self(x + 0))

    def export(self, x):
        return self(x).numpy()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("forward", ["predict", "infer", "export"])
def test_a_method_without_gradients_tunes_the_same_weights_as_a_plain_call(forward, method):
    with seeded(0):
        model = Served()
    layer = "block[hidden][:, -1]"
    protect = Protection(layer, phyip.fit_probe(model(X)[:, -1], X[:, -1, 1]), [X]) if method == "protected" else None
    plain, through = (
        adapt(model, [(X, X[:, -1, 0] ** 2)], method, layer=layer, steps=5, protect=protect, forward=how)
        for how in (None, getattr(model, forward))
    )
    assert weight_change(model.block.first, through.backbone.block.first) > 1e-3
    np.testing.assert_array_equal(through.predict(X), plain.predict(X))


def test_a_compiled_model_that_has_run_tunes_as_its_original():
    model = copy.deepcopy(LINEAR)
    compiled = torch.compile(model, backend="eager")
    compiled(X)
    first, second = (adapt(m, [(X, X[..., 0])], "last_layer", layer="0", steps=5).predict(X) for m in (model, compiled))
    np.testing.assert_array_equal(first, second)
    assert weight_change(LINEAR, compiled) == 0


def test_an_unchosen_key_and_a_layer_that_no_weight_reaches_are_reported():
    with pytest.warns(UserWarning, match="only the head"), pytest.warns(UserWarning, match=r"block\[hidden\]"):
        adapt(Served(), [(X, X[..., 0])], layer="block", steps=1)


def test_a_tables_columns_are_matched_by_name_and_a_masked_target_is_not_read():
    table = pd.DataFrame(X[:, 0].numpy(), columns=["a", "b"])
    target = np.ma.array(np.where(table["b"] > 0, 1e6, table["a"]), mask=table["b"] > 0)
    tuned = adapt(LINEAR, [(table, target)], **FAST)
    np.testing.assert_allclose(tuned.predict(table[["b", "a"]])[:, 0], table["a"], atol=0.03)
