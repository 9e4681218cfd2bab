"""Batches of graphs in PyTorch Geometric's layout: nodes end to end, an `edge_index` and a `batch` vector."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.probing.data.batches import Batch
from phyip.probing.features.calling import is_graph, tensors_in

LEVELS = ("node", "edge", "graph")


def summed_into(rows: int, index: Array, values: Tensor) -> Tensor:
    """Each row of `values` added to the row that `index` names."""
    return values.new_zeros(rows, *values.shape[1:]).index_add(0, torch.tensor(index, device=values.device), values)


@dataclass(frozen=True, eq=False)
class Graph:
    """The structure of one batch.

    Attributes:
        edges: The source and the destination of each edge, of shape (2, edges).
        owner: The graph of each node, counted from 0. None if the batch does not say.
        structure: The names of the inputs that only describe this structure.
    """

    nodes: int
    edges: Array
    owner: Array | None
    structure: frozenset[str]

    def count(self, level: str) -> int:
        """How many nodes, edges or graphs there are."""
        graphs = 1 if self.owner is None else int(self.owner.max(initial=-1)) + 1
        return {"node": self.nodes, "edge": self.edges.shape[1], "graph": graphs}[level]

    def __str__(self) -> str:
        return ", ".join(f"{self.count(level)} {level}s" for level in LEVELS)

    def levels(self, rows: int) -> list[str]:
        """What an array of this length may have a row for."""
        return [level for level in LEVELS if self.count(level) == rows]

    def owners(self, level: str) -> Array:
        """The graph of each node, edge or graph."""
        owner = np.zeros(self.nodes, int) if self.owner is None else self.owner
        return {"node": owner, "edge": owner[self.edges[0]], "graph": np.arange(self.count("graph"))}[level]

    def moved(self, values: Tensor, source: str, target: str, pool: str | None, counts: Array | None = None) -> Tensor:
        """Rows for each `source` as rows for each `target`. In a graph's pooling, each row has the weight `counts`.

        An edge gets the features of its two ends, and a node the sum over the edges that arrive at it.
        """
        if source == target:
            return values
        if source == "graph":
            return values[self.owners(target).tolist()]
        if target == "edge":
            return torch.cat([values[torch.tensor(end)] for end in self.edges], -1)
        if target == "node":
            return summed_into(self.nodes, self.edges[1], values)
        if pool == "last":
            raise InputError("The nodes of a graph have no order. Pool them with pool='mean' or 'sum'.")
        weights = torch.tensor(np.ones(len(values)) if counts is None else counts).to(values)[:, None]
        weighted = torch.cat([torch.where(weights > 0, values, 0) * weights, weights], -1)
        sums = summed_into(self.count("graph"), self.owners(source), weighted)
        return sums if pool == "sum" else sums[:, :-1] / torch.where(sums[:, -1:] > 0, sums[:, -1:], 1)


def numbers_from_zero(values: Array) -> bool:
    """Whether these are 0, 1, 2, ... in order, each any number of times, as in a `batch` vector."""
    return (
        values.ndim == 1
        and values.dtype.kind in "iuf"
        and bool(len(values) and values[0] == 0 and np.isin(np.diff(values), (0, 1)).all())
    )


def graph_of(batch: Batch) -> Graph | None:
    """The batch's graphs, if it has any.

    Named inputs are known by PyTorch Geometric's names. In a tuple, the edges are the integers of shape (2, edges)
    that index the rows of the first input. Ids for each node stand in for a missing `batch` vector, if no edge joins
    two of them. A lone graph object is one trajectory, unless a mask or ids divide its nodes.
    """
    tensors = dict(tensors_in(batch.inputs))
    whole = {name: to_numpy(x) for name, x in tensors.items() if "int" in str(x.dtype) and x.ndim in (1, 2)}
    lengths = [len(x) for x in tensors.values() if x.ndim]
    edges = [name for name, x in whole.items() if x.ndim == 2 and len(x) == 2 and x.min(initial=0) >= 0]
    owners = [name for name, x in whole.items() if x.ndim == 1]
    if isinstance(batch.inputs, tuple | list) and not any(name.endswith("['edge_index']") for name in edges):
        rows = lengths[0] if lengths else 0
        edges = [name for name in edges if rows > 2 and whole[name].max(initial=0) < rows]
        owners = [name for name in owners if edges and len(whole[name]) == rows and numbers_from_zero(whole[name])]
        # A node's integer type may look like a batch vector too, but edges join nodes of different types.
        owners = [name for name in owners[::-1] if np.equal(*whole[name][whole[edges[0]]]).all()]
    else:
        edges = [name for name in edges if name.endswith("['edge_index']")]
        owners = [name for name in owners if name.endswith("['batch']")]
        per_node = [len(x) for name, x in tensors.items() if name.endswith(("['x']", "['pos']", "['z']"))]
        rows = (per_node or [len(x) for name, x in tensors.items() if x.ndim and name not in edges] or [0])[0]
    if not edges and not owners:
        return None
    pairs = whole[edges[0]].astype(int) if edges else np.zeros((2, 0), int)
    ids = None if batch.ids is None else to_numpy(batch.ids)
    if owners:
        owner = whole[owners[0]].astype(int)
    elif is_graph(batch.inputs) and batch.mask is None and ids is None:
        owner = np.zeros(rows, int)
    elif ids is not None and ids.shape == (rows,) and np.equal(*ids[pairs.clip(max=rows - 1)]).all():
        starts, inverse = np.unique(ids, return_index=True, return_inverse=True)[1:]
        owner = starts.argsort().argsort()[inverse]
    else:
        owner = None
    nodes = rows if owner is None else len(owner)
    if pairs.max(initial=-1) >= nodes:
        raise InputError(f"edge_index names node {pairs.max()}, and the batch has {nodes} nodes. Count them from 0.")
    pointers = [name for name in whole if name.endswith("['ptr']")]
    return Graph(nodes, pairs, owner, frozenset([*edges[:1], *owners[:1], *pointers]))
