"""Telling trajectories apart by their ids or their content, whatever their order, batches, padding or units."""

from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError
from phyip.probing.data.graphs import Graph, numbers_from_zero
from phyip.probing.data.keys import mixed, of_content, of_ids
from phyip.probing.data.padding import ends, steps_in, time_axis, unpadded, window
from phyip.probing.data.placement import Placement

# Only a key's lowest bits depend on the target. The others set its place in the held-out split and the bootstrap.
TARGET_BITS = np.uint64(2**24 - 1)


@dataclass(frozen=True, eq=False)
class Identity:
    """Hashes for each row.

    Attributes:
        keys: Of its trajectory: from its id or, without ids, from its content.
        inputs: Of its inputs alone.
        content: Of its inputs and its target. A node or an edge has that of its whole graph.
        ids: Those that the keys come from, if any.
    """

    keys: Array
    inputs: Array
    content: Array
    ids: Array | None


def identify(
    placement: Placement, inputs: dict[str, Array], target: Array, kept: Array, valid: Array | None
) -> Identity:
    """Hash one batch, whose `target` is 0 where it is not `kept`."""
    graph, level, rows = placement.graph, placement.layout.level, len(target)
    ids = None if placement.batch.ids is None else to_numpy(placement.batch.ids)
    if graph and level:
        if graph.count(level) != rows:
            raise InputError(f"The target of {placement.where} has {rows} rows for {graph}. Give one for each {level}.")
        own, seen, told = _of_graphs(placement, graph, level, inputs, of_content([target]))
        ids = None if ids is None else _graph_ids(graph, level, ids)
    else:
        parts = list(inputs.values())
        if valid is not None and not valid.all():
            parts = _left_aligned(parts, valid, placement.layout.feature_axis == 1)
            if target.ndim > 2:
                start, stop = ends(steps_in(kept))
                target = window(target, start[:, None] + np.arange(target.shape[1]), start, stop)
        told = of_content([target])
        own = seen = of_content(parts) if parts else told
    content = mixed(seen + mixed(told))
    if ids is None:
        return Identity(seen & ~TARGET_BITS | told & TARGET_BITS, own, content, None)
    if ids.shape != (rows,):
        raise InputError(f"The ids of {placement.where} have shape {ids.shape}. Give one for each of its {rows} rows.")
    return Identity(of_ids(ids), own, content, ids)


def _left_aligned(parts: list[Array], valid: Array, channels_first: bool) -> list[Array]:
    axes = [time_axis(part.shape, valid.shape[1], channels_first) for part in parts]
    start = unpadded([part.swapaxes(1, axis) for part, axis in zip(parts, axes, strict=True) if axis], valid)[0]
    steps, stop = start[:, None] + np.arange(valid.shape[1]), ends(valid)[1]
    return [
        window(part.swapaxes(1, axis), steps, start, stop).swapaxes(1, axis) if axis else part
        for part, axis in zip(parts, axes, strict=True)
    ]


def _of_graphs(
    placement: Placement, graph: Graph, level: str, inputs: dict[str, Array], told: Array
) -> tuple[Array, Array, Array]:
    """Each row's own inputs, its graph's inputs and its graph's targets. The order within a graph does not count."""
    hashes = {kind: np.ones(graph.count(kind), np.uint64) for kind in ("node", "edge", "graph")}
    for name, values in inputs.items():
        kind = placement.level_of(name, len(values))
        hashes[kind] = mixed(hashes[kind] + of_content([values]))
    source, destination = hashes["node"][graph.edges]
    hashes["edge"] = mixed(hashes["edge"] + source + mixed(destination))
    if graph.owner is None and level != "graph":
        return hashes[level], hashes[level], told
    seen, whole = hashes["graph"].copy(), np.zeros(graph.count("graph"), np.uint64)
    for kind in ("node", "edge"):
        np.add.at(seen, graph.owners(kind), hashes[kind])
    owners = graph.owners(level)
    np.add.at(whole, owners, told)
    return mixed(hashes[level] + seen[owners]), mixed(seen)[owners], whole[owners]


def _graph_ids(graph: Graph, level: str, ids: Array) -> Array | None:
    """An id for each row. A `batch` vector starts again in each batch, so it names no trajectory."""
    if ids.shape == (graph.count("graph"),) and graph.owner is not None:
        return ids[graph.owners(level)]
    if graph.owner is None or ids.ndim != 1 or not (levels := graph.levels(len(ids))):
        return ids
    kind = level if level in levels else levels[0]
    if numbers_from_zero(ids) and (ids == graph.owners(kind)).all():
        return None
    if kind == level:
        return ids
    first = np.zeros(graph.count("graph"), int)
    first[graph.owners(kind)] = np.arange(len(ids))
    return ids[first][graph.owners(level)]
