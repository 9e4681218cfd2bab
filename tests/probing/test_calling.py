"""Models that are compiled or run through a method, and inputs that are tables, dataclasses or graphs."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.nn import GCNConv

from phyip import InputError, capture, editing, list_layers
from phyip.probing.calling import call, is_graph, map_tensors, tensors_in
from phyip.probing.capturing import find_layers
from phyip.probing.random_weights import random_models

X = torch.linspace(-1, 1, 12).reshape(4, 3)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Sequential(nn.Linear(3, 5), nn.Tanh()), nn.Linear(5, 1)

    def forward(self, x):
        return self.head(self.body(x))

    @torch.inference_mode()
    def predict(self, x, gain=2.0):
        return self.head(self.body(gain * x)).numpy()


@pytest.mark.parametrize(
    ("make", "gain"),
    [
        (lambda model: "predict", 2),
        (lambda model: model.predict, 2),
        (lambda model: model.forward, 1),
        (lambda model: partial(model.predict, gain=3.0), 3),
        (lambda model: lambda model, inputs: model.predict(inputs, 4.0), 4),
        (lambda model: "body", 1),
    ],
)
def test_forward_runs_the_model_that_it_is_used_on(make, gain):
    model, other = Net(), Net()
    for net in model, other:
        hidden = capture(net, X, "body", forward=make(model))["body"]
        assert torch.equal(hidden, net.body(gain * X))
        assert not hidden.is_inference()
    assert list_layers(model, X, forward=make(model)).set_index("layer").loc["body", "calls"] == 1


def test_a_wrong_way_to_run_the_model_names_the_right_one():
    model = Net()
    with pytest.raises(InputError, match="forward='predict'"):
        capture(model.predict, X, "body")
    with pytest.raises(InputError, match="'forward', 'predict'"):
        capture(model, X, "body", forward="generate")
    with pytest.raises(InputError, match="forward='body'"):
        capture(model, X, "body", forward=model.body.forward)


@pytest.mark.parametrize("how", ["wrapped", "in place", "submodule", "method"])
def test_a_compiled_model_that_has_run_is_hooked_and_copied_and_stays_compiled(how):
    torch.compiler.reset()
    runs = []

    def backend(graph, examples):
        return lambda *arguments: runs.append(1) or graph(*arguments)

    model = net = Net().eval()
    first = net.body[0]
    if how == "wrapped":
        model = torch.compile(net, backend=backend)
    elif how == "in place":
        net.compile(backend=backend)
    elif how == "submodule":
        net.body = torch.compile(net.body, backend=backend)
    else:
        net.forward = torch.compile(net.forward, backend=backend)
    with torch.no_grad():
        before = model(X)
        assert runs == [1]
        for name in "body.0", "_orig_mod.body.0", "body._orig_mod.0":
            assert torch.equal(capture(model, X, name)[name], first(X))
        assert find_layers(model, "body.*") == ["body.0", "body.1"]
        assert list_layers(model, X)["layer"].tolist() == ["body", "body.0", "body.1", "head"]
        with editing(model, "body.1", torch.zeros_like):
            assert torch.equal(model(X), net.head.bias.expand(4, 1))
        for _, fresh in [*random_models(model, 2, 0), *random_models(model, 1, 0, Net)]:
            weight, bias = list(fresh.parameters())[:2]
            assert not torch.equal(weight, first.weight)
            assert torch.allclose(capture(fresh, X, "body.0")["body.0"], X @ weight.T + bias, atol=1e-6)
        assert runs == [1]
        assert torch.equal(model(X), before)
        assert runs == [1, 1]


def test_a_table_is_one_tensor():
    table = pd.DataFrame({"a": [0.5, 1.5], "b": [True, False], "c": pd.array([1, 2], dtype="Int64")})
    model, values = Net(), [[0.5, 1, 1], [1.5, 0, 2]]
    assert [(name, x.tolist()) for name, x in tensors_in(table)] == [("", values)]
    assert torch.equal(call(model, table), model(torch.tensor(values)))
    assert call(nn.Identity(), table["a"]).tolist() == [0.5, 1.5]
    with pytest.raises(InputError, match="Column 'name'"):
        call(model, table.assign(name="text"))


def test_a_dataclass_is_one_argument_and_is_left_as_it_was():
    @dataclass(frozen=True)
    class State:
        position: np.ndarray
        label: str

    state = State(np.ones((2, 3)), "text")
    given = call(Net(), state, lambda model, inputs: inputs)
    assert (type(given), given.position.dtype, given.label) == (State, torch.float32, "text")
    assert isinstance(state.position, np.ndarray)


def test_a_batch_of_graphs_is_one_argument_and_is_left_as_it_was():
    class Graphs(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = GCNConv(3, 2)

        def forward(self, graphs):
            assert graphs.num_graphs == 2
            graphs.x = self.conv(graphs.x.mul_(2), graphs.edge_index)
            return graphs

    model, edges = Graphs(), torch.tensor([[0, 1], [1, 0]])
    graphs = Batch.from_data_list([Data(x=X[:size].double(), edge_index=edges) for size in (2, 4)])
    x = graphs.x.clone()
    assert [name for name, _ in tensors_in(graphs)] == ["['x']", "['edge_index']", "['batch']", "['ptr']"]
    found = capture(model, graphs, ["conv", "[x]"])
    assert torch.equal(found["conv"], model.conv(2 * x.float(), graphs.edge_index))
    assert torch.equal(found["conv"], found["[x]"])
    assert torch.equal(graphs.x, x)
    assert [is_graph(value) for value in (graphs, {}, pd.DataFrame(), X)] == [True, False, False, False]


def test_a_heterogeneous_graph_is_mapped_store_by_store():
    graph = HeteroData()
    graph["atom"].x, graph["atom", "to", "atom"].weight, graph.charge = X, X[0], X[1]
    doubled = map_tensors(lambda x: 2 * x, graph)
    assert doubled.metadata() == graph.metadata()
    assert [x.tolist() for _, x in tensors_in(doubled)] == [(2 * x).tolist() for x in (X[1], X, X[0])]
    assert graph["atom"].x is X
