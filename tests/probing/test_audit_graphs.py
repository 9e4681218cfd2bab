"""Batches of graphs, as PyTorch Geometric makes them."""

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import global_add_pool, global_mean_pool

import phyip
from phyip import Batch, InputError


class Network(nn.Module):
    """Each node's squared input, and each edge's squared length."""

    def __init__(self):
        super().__init__()
        self.nodes, self.edges = nn.Identity(), nn.Identity()

    def forward(self, x, edge_index=None, batch=None):
        x, edge_index = (x.x, x.edge_index) if edge_index is None else (x, edge_index)
        return self.nodes(x**2).sum() + self.edges((x[edge_index[0]] - x[edge_index[1]]) ** 2).sum()


def graphs(seed, count=60):
    generator = torch.Generator().manual_seed(seed)
    sizes = [3 + index % 5 for index in range(count)]
    return [
        Data(torch.randn(n, 2, generator=generator), torch.randint(n, (2, 2 * n + 1), generator=generator))
        for n in sizes
    ]


def splits(make, size=16):
    return [[make(batch) for batch in DataLoader(graphs(seed), size)] for seed in (0, 1)]


def laplacian(g):
    source, destination = g.edge_index
    return torch.zeros(len(g.x)).index_add(0, destination, g.x[source, 0] - g.x[destination, 0])


def r2(report, method="probe"):
    return report.estimate(method=method).value


FORMS = {
    "object": lambda g: g,
    "tuple": lambda g: (g.x, g.edge_index, g.batch),
    "dict": lambda g: {"x": g.x, "edge_index": g.edge_index, "batch": g.batch},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("target", "layer", "pool"),
    [
        (lambda g: g.x[:, 0] ** 2, "nodes", None),
        (lambda g: (g.x[g.edge_index[0]] - g.x[g.edge_index[1]]).square().sum(1), "edges", None),
        (lambda g: g.x[g.edge_index[0], 0] ** 2 - g.x[g.edge_index[1], 1] ** 2, "nodes", None),
        (lambda g: global_mean_pool(g.x**2, g.batch), "nodes", None),
        (lambda g: global_add_pool(g.x**2 + 1, g.batch)[:, 0], "nodes", "sum"),
    ],
)
def test_targets_for_nodes_edges_and_graphs(form, target, layer, pool):
    report = phyip.audit(Network(), *splits(lambda g: (FORMS[form](g), target(g))), pool=pool, controls=["raw_input"])
    assert (report.layer, report.settings["training_trajectories"]) == (layer, 60)
    assert r2(report) == pytest.approx(1)
    assert r2(report, "raw_input") < 0.7


@pytest.mark.parametrize(
    "target",
    [
        laplacian,
        lambda g: g.x[g.edge_index[0]] - g.x[g.edge_index[1]],
        lambda g: global_add_pool(g.x, g.batch)[:, 0],
        lambda g: global_mean_pool(g.x, g.batch)[:, 1],
    ],
)
def test_the_raw_control_gives_what_is_linear_in_a_neighbourhood(target):
    assert r2(phyip.audit(Network(), *splits(lambda g: (g, target(g)))), "raw_input") == pytest.approx(1)


def test_a_loader_of_graphs_is_read_by_its_y_and_no_label_reaches_the_raw_control():
    train, test = (
        DataLoader([g.update({"y": g.x[:, 0] ** 2, "energy": 2 * g.x[:, 0] ** 2}) for g in graphs(seed)], 16, True)
        for seed in (0, 1)
    )
    report = phyip.audit(Network(), train, test, "nodes")
    assert r2(report) == pytest.approx(1)
    assert r2(report, "raw_input") < 0.1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("inputs", [FORMS["tuple"], lambda g: (g.x, g.edge_index)])
def test_ids_that_restart_and_the_size_of_batches_change_nothing(inputs):
    first = phyip.audit(Network(), *splits(lambda g: (g, g.x[:, 0].abs())))
    second = phyip.audit(Network(), *splits(lambda g: Batch(inputs(g), g.x[:, 0].abs(), ids=g.batch), size=7))
    assert second.settings["training_trajectories"] == 60
    np.testing.assert_allclose(second.scores[["r2", "r2_low"]], first.scores[["r2", "r2_low"]], atol=1e-6)


def test_an_id_for_each_graph_joins_the_frames_of_a_run():
    train, test = splits(lambda g: g, size=60)
    train, test = (
        [Batch(g, g.x[:, 0] ** 2, ids=first + torch.arange(60) // 3)] for [g], first in ((train, 0), (test, 20))
    )
    assert phyip.audit(Network(), train, test).settings["training_trajectories"] == 20


def test_a_mask_on_nodes_leaves_them_out_of_the_pooling():
    def masked(g):
        mask = g.x[:, 1] > -1
        return Batch(g, global_add_pool(g.x**2 * mask[:, None], g.batch)[:, 0], mask=mask)

    assert r2(phyip.audit(Network(), *splits(masked), "nodes", pool="sum")) == pytest.approx(1)


def test_as_many_edges_as_nodes_is_asked_about():
    def ring(g):
        edges = torch.stack([torch.arange(len(g.x)), torch.arange(len(g.x))])
        return (g.x, edges, g.batch), g.x[:, 0] ** 2

    with pytest.raises(InputError, match="Say which with level"):
        phyip.audit(Network(), *splits(ring))
    assert r2(phyip.audit(Network(), *splits(ring), "nodes", level="node")) == pytest.approx(1)


def test_graphs_that_were_trained_on_are_found_in_any_batches():
    train, test = (
        [(g, g.x[:, 0].abs()) for g in DataLoader(part, size)] for part, size in ((graphs(0), 16), (graphs(0)[::-6], 3))
    )
    with pytest.warns(UserWarning, match="10 trajectories of split 'test' are also in the training data"):
        phyip.audit(Network(), train, test, controls=())


@pytest.mark.parametrize("ids", [None, torch.arange(200)])
def test_one_graph_whose_nodes_are_divided_by_masks(ids):
    generator = torch.Generator().manual_seed(0)
    g = Data(torch.randn(200, 2, generator=generator), torch.randint(200, (2, 500), generator=generator))
    train, test = (
        [Batch(g, g.x[:, 0] ** 2, mask=mask, ids=ids)] for mask in (torch.arange(200) < 150, torch.arange(200) >= 150)
    )
    report = phyip.audit(Network(), train, test)
    assert (r2(report), report.settings["training_trajectories"]) == (pytest.approx(1), 150)
