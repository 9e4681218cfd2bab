"""The raw input of a batch of graphs: what linear message passing can give."""

import numpy as np
import torch
from torch import Tensor

from phyip.probing.data.graphs import LEVELS, Graph, summed_into
from phyip.probing.data.placement import Placement
from phyip.probing.raw.codes import Part, with_indicators


def graph_forms(placement: Placement, parts: dict[str, Part]) -> dict[str, Tensor]:
    """For each row of the target, the inputs of the nodes that it concerns, alone and with those 1 and 2 edges away."""
    graph, level = placement.graph, placement.layout.level
    assert graph
    assert level
    given = {kind: [torch.zeros(graph.count(kind), 0).double()] for kind in LEVELS}
    for name, (values, span) in parts.items():
        flat = with_indicators(values.reshape(len(values), int(np.prod(values.shape[1:]))), span)
        given[placement.level_of(name, len(values))].append(torch.tensor(flat).double())
    nodes, edges, whole = (torch.cat(given[kind], 1) for kind in LEVELS)
    near = torch.cat([nodes, _gathered(graph, nodes, edges)], 1)
    further = torch.cat([near, _gathered(graph, near[:, nodes.shape[1] :], edges[:, :0], both_ways=False)], 1)
    forms = {}
    for name, rows in {"own nodes": nodes, "neighbours": near, "neighbours, 2 edges": further}.items():
        if level == "graph":
            cells = placement.cells if placement.cells is not None and len(placement.cells) == graph.nodes else None
            placed = [graph.moved(rows, "node", level, pool, cells) for pool in ("mean", "sum")]
            placed += [graph.moved(edges, "edge", level, pool) for pool in ("mean", "sum")]
        else:
            placed = [graph.moved(rows, "node", level, None), *([edges] if level == "edge" else [])]
        forms[name] = torch.cat([*placed, graph.moved(whole, "graph", level, None)], 1)
    return {name: values for name, values in forms.items() if values.shape[1]}


def _gathered(graph: Graph, nodes: Tensor, edges: Tensor, both_ways: bool = True) -> Tensor:
    """At each node, the sums and means over its edges. Its own input times its degree completes a Laplacian."""
    found = []
    for source, destination in (graph.edges, graph.edges[::-1])[: 1 + both_ways]:
        messages = torch.cat([nodes[torch.tensor(source)], edges, edges.new_ones(len(edges), 1)], 1)
        sums = summed_into(graph.nodes, destination, messages)
        degree = sums[:, -1:]
        found += [sums, sums / degree.clamp(min=1), nodes * degree]
    return torch.cat(found, 1)
