"""The forms that a batch may take, and a `Split` that reads them.

Three forms need more than `(inputs, target)`:
- Patches: a layer has one token for several time steps, and the target's values at those steps become its components.
- Tokenised text: a tokeniser's masks say which tokens of a Hugging Face model count.
- Graphs, in PyTorch Geometric's layout: nodes end to end, with an `edge_index` and a `batch` vector.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from phyip.arrays import Array, spread, to_numpy, unmasked
from phyip.errors import InputError, require_choice
from phyip.probing.calling import hub_models, is_graph, tensors_in
from phyip.probing.capturing import find_layers, resolve
from phyip.progress import progress

IN_ENCODER = re.compile(r"(^|\.)encoder($|[.\[])")

LEVELS = ("node", "edge", "graph")


class MisfitError(InputError):
    """A layer's shape does not fit the target's."""


@dataclass(frozen=True, eq=False)
class Batch:
    """A batch with more than `(inputs, target)`. A dict with these keys does as well, and a DataLoader collates one.

    Attributes:
        inputs: A tensor, array or DataFrame, a tuple of arguments, a dict of named ones, or a batch of graphs.
        target: The activation's shape with the feature axis dropped, or replaced by components. A dict names
            several targets. What a masked array hides is left out.
        mask: True where a sample counts. It has the samples' shape, or only its leading axes. With
            one target for each trajectory, a mask over positions says which of them to pool.
        weights: How much each sample counts in the fit and the scores. Shaped like a mask.
        ids: One for each row. Rows with the same id are one trajectory, also across batches. For graphs,
            one for each graph will do, and a `batch` vector only tells the graphs of its own batch apart.
        previous: The target one step earlier, for the persistence control.
        volumes: Of the cells, with or without the batch axis. The target is then a sum over cells,
            given as the total or as a density in each cell.
        raw: Your own features for the raw-input control, with a row for each row of the target. They stand for
            inputs that it cannot read, and are offered beside those that it can. The model does not get them.
    """

    inputs: Any
    target: Any
    mask: Any = None
    weights: Any = None
    ids: Any = None
    previous: Any = None
    volumes: Any = None
    raw: Any = None


def named_targets(target: Any) -> dict[str, Any]:
    """Each target by its name. A lone one is called ""."""
    if isinstance(target, Mapping) and not (target and all(isinstance(name, str) and name for name in target)):
        raise InputError(f"A dict of targets needs at least one, each named by a string, and has {list(target)}.")
    return dict(target) if isinstance(target, Mapping) else {"": target}


def as_batch(item: Any) -> Batch:
    """A `Batch` from a pair, a dict, a `Batch`, or a batch of graphs whose target is its `y`."""
    if isinstance(item, Batch):
        return item
    if is_graph(item):
        if getattr(item, "y", None) is None:
            raise InputError("A batch of graphs has no target `y`. Give it one, or give pairs (graphs, target).")
        return Batch(item, item.y)
    if isinstance(item, Mapping) and {"inputs", "target"} <= item.keys():
        for key in item:
            require_choice("batch key", key, [part.name for part in fields(Batch)])
        return Batch(**item)
    if isinstance(item, tuple | list) and len(item) == 2:
        return Batch(*item)
    size = f" of {len(item)} items" if isinstance(item, tuple | list | Mapping) else ""
    raise InputError(
        f"A batch must be a pair (inputs, target), a phyip.Batch, or a dict with the keys 'inputs' and 'target', "
        f"not a {type(item).__name__}{size}. To pass a single batch, put it in a list: [(inputs, target)]."
    )


@dataclass(frozen=True, eq=False)
class Split:
    """Named batches that can be gone through more than once.

    Attributes:
        names: The order in which the first batch gave its columns or keys. Splits that share it are aligned by name.
        prepare: Is applied to each batch as it is read.
    """

    name: str
    batches: Iterable[Any]
    names: dict[str, list[Any]] = field(default_factory=dict)
    prepare: Callable[[Batch], Batch] = lambda batch: batch

    def __post_init__(self) -> None:
        if isinstance(self.batches, Iterator):
            raise InputError(
                f"The {self.name} data is a generator or iterator, which is exhausted after one pass, and several are "
                "needed. Pass a list, a DataLoader or another re-iterable, such as list(generator)."
            )
        if isinstance(self.batches, Mapping) or not (
            isinstance(self.batches, Iterable) or hasattr(self.batches, "__getitem__")
        ):
            raise InputError(f"The {self.name} data must be a list or DataLoader of batches. Wrap one batch in a list.")

    def read(self, doing: str) -> Iterator[tuple[str, Batch]]:
        """Each batch with the words that name it in an error."""
        index = -1
        for index, item in enumerate(progress(self.batches, f"{doing} {self.name} batches")):
            where = f"{self.name} batch {index}"
            batch = as_batch(item)
            inputs = self._aligned(where, "inputs", batch.inputs)
            target = self._aligned(where, "target", batch.target)
            previous = self._aligned(where, "target", batch.previous)
            raw = self._aligned(where, "raw", batch.raw)
            yield where, self.prepare(replace(batch, inputs=inputs, target=target, previous=previous, raw=raw))
        if index < 0:
            raise InputError(
                f"The {self.name} data gave no batch: it is empty, or wraps a generator that is exhausted. "
                "Pass a list or a DataLoader that starts afresh on each pass."
            )

    def _aligned(self, where: str, part: str, value: Any) -> Any:
        """DataFrames and dicts with their names in the order in which they first came."""
        if type(value) in (tuple, list):
            return type(value)(self._aligned(where, f"{part}[{at}]", item) for at, item in enumerate(value))
        if not (isinstance(value, pd.DataFrame) or type(value) is dict):
            return value
        names = self.names.setdefault(part, list(value))
        if set(names) != set(value):
            if isinstance(value, dict) and part.startswith("inputs"):
                return value
            raise InputError(
                f"The names in the {part} of {where} are {list(value)}, and were {names}. Keep to one set."
            )
        if isinstance(value, dict):
            return {name: self._aligned(where, f"{part}[{name!r}]", value[name]) for name in names}
        return value if list(value) == names else value[names]


def preparing(model: nn.Module, layers: str | Sequence[str] | None, patch: int | None) -> Callable[[Batch], Batch]:
    """The `prepare` of a `Split`. It masks a Hugging Face model's padding tokens, and folds the labels into patches."""
    require_patch(patch)
    names = find_layers(model, "*" if layers is None else layers) if hub_models(model) else []
    # With patches, a tokeniser's masks are of steps, so a slice of the layer's tokens does not apply to them.
    names = [name.partition("[")[0] for name in names] if patch else names

    def prepare(batch: Batch) -> Batch:
        batch = without_padding(model, names, batch)
        return patched(model, batch, patch) if patch else batch

    return prepare


@dataclass(frozen=True)
class Patches:
    """`steps` cut into patches of `size`, counted back from the last step. The first patch may be short."""

    size: int
    steps: int

    @property
    def missing(self) -> int:
        """The steps that the first patch lacks."""
        return -self.steps % self.size

    def require_tokens(self, layer: str, tokens: int) -> None:
        """Refuse a layer that has neither a token for each patch nor one for the whole series."""
        wanted = (self.steps + self.missing) // self.size
        if tokens not in (1, wanted):
            raise MisfitError(
                f"Layer {layer!r} has {tokens} tokens, and {self.steps} steps make {wanted} patches of {self.size}. "
                f"Check patch, and slice off any special token, as in '{layer.partition('[')[0]}[:, :-1]' for one "
                "at the end or [:, 1:] for one at the start."
            )

    def spans(self, values: Any) -> bool:
        """Whether these values have an entry for each step."""
        return tuple(np.shape(values)[1:2]) == (self.steps,)

    def folded(self, values: Array) -> Array:
        """(rows, steps, ...) as (rows, tokens, components), with 0 for missing steps. Any other shape stays."""
        if not self.spans(values):
            return values
        whole = np.pad(values.reshape(len(values), self.steps, -1), [(0, 0), (self.missing, 0), (0, 0)])
        return whole.reshape(len(values), -1, self.size * whole.shape[2])

    def unfolded(self, values: Any, trailing: tuple[int, ...] = (-1,)) -> Any:
        """An array or tensor of (rows, tokens, components) as (rows, steps, *trailing)."""
        return values.reshape(len(values), values.shape[1] * self.size, *trailing)[:, self.missing :]


@dataclass(frozen=True, eq=False)
class Patched(Batch):
    """A batch whose labels are by token. Its inputs are as they were.

    Attributes:
        trailing: For each target that came by step, its shape after the steps.
    """

    patches: Patches = field(kw_only=True)
    trailing: dict[str, tuple[int, ...]] = field(kw_only=True)


def require_patch(size: Any) -> None:
    """Refuse a size that is neither None nor a count of steps."""
    if size is not None and (not isinstance(size, Integral) or isinstance(size, bool) or size < 1):
        raise InputError(f"patch is the number of time steps in one token, such as 16, not {size!r}.")


def patched(model: nn.Module, batch: Batch, size: int) -> Patched:
    """The batch with its labels by token. A token counts if all its steps do. A step of NaN is padding."""
    series = next((to_numpy(values) for _, values in tensors_in(batch.inputs) if values.ndim > 1), None)
    if series is None:
        raise InputError("With patch, the inputs must hold a series of shape (rows, steps, ...). Add an axis of rows.")
    for part in hub_models(model):
        if series.shape[1] > (most := getattr(part.config, "chronos_config", {}).get("context_length", np.inf)):
            raise InputError(
                f"This model reads only the last {most} steps, and the series have {series.shape[1]}. "
                f"Cut them and their labels, as in x[:, -{most}:]."
            )
    patches = Patches(int(size), series.shape[1])
    unlabelled = batch.target is None or (isinstance(batch.target, Mapping) and not batch.target)
    targets = {} if unlabelled else named_targets(batch.target)
    by_step = {name: values for name, values in targets.items() if patches.spans(values)}
    shown = [visible for values in by_step.values() if (visible := unmasked(values)) is not None]
    observed = np.asarray(~np.isnan(series.reshape(*series.shape[:2], -1)).all(2))
    counts = patches.folded(observed).all(2)
    for name, values in {"target": by_step.values(), "mask": [] if batch.mask is None else [batch.mask]}.items():
        if any(np.shape(each)[:1] != series.shape[:1] for each in values):
            raise InputError(f"With patch, the {name} needs the series' {len(series)} rows on axis 0.")
    for visible in shown:
        counts = counts & patches.folded(visible).all(2)
    if batch.mask is not None:
        mask = to_numpy(batch.mask)
        if mask.shape[1:] not in ((), (patches.steps,), counts.shape[1:]):
            raise InputError(f"With patch, a mask has the shape {series.shape[:2]} of the steps, not {mask.shape}.")
        counts = counts * (patches.folded(mask).min(2) if patches.spans(mask) else mask.reshape(len(mask), -1))

    def by_token(given: Any) -> Any:
        if isinstance(given, Mapping):
            return {name: by_token(values) for name, values in given.items()}
        return patches.folded(to_numpy(given)) if patches.spans(given) else given

    weights = by_token(batch.weights).mean(2) if patches.spans(batch.weights) else batch.weights
    target, previous = by_token(batch.target), by_token(batch.previous)
    trailing = {name: tuple(np.shape(values)[2:]) for name, values in by_step.items()}
    labels = (target, counts, weights, batch.ids, previous, batch.volumes, batch.raw)
    return Patched(batch.inputs, *labels, patches=patches, trailing=trailing)


def token_mask(model: nn.Module, layer: str, inputs: Any) -> Array | None:
    """True at the layer's tokens that are neither padding nor special. None if the inputs do not say."""
    parts = hub_models(model)
    if not (parts and isinstance(inputs, Mapping)):
        return None
    decoding = getattr(parts[0].config, "is_encoder_decoder", False) and not IN_ENCODER.search(layer)
    counting = {"decoder_attention_mask": True} if decoding else {"attention_mask": True, "special_tokens_mask": False}
    masks = [(to_numpy(inputs[key]) != 0) == on for key, on in counting.items() if np.ndim(inputs.get(key, 0)) == 2]
    if not masks:
        # Unpadded, a decoder's tokens all count. Saying so keeps the encoder's mask from being taken for theirs.
        ids = inputs.get("decoder_input_ids", inputs.get("labels", 0)) if decoding else 0
        masks = [to_numpy(ids) != -100] if np.ndim(ids) == 2 else []
    mask = np.all(masks, 0) if masks else None
    for step in resolve(model, layer)[1].steps:
        if mask is not None and isinstance(step, tuple) and len(step) > 1 and ... not in step[:2]:
            mask = mask[:, step[1]] if isinstance(step[1], slice) else None
    return mask


def both(own: Any, tokens: Array | None) -> Any:
    """A batch's own mask, less the tokens that do not count. One of another shape is left as it is."""
    if own is None or tokens is None:
        return tokens if own is None else own
    values = to_numpy(own)
    if values.shape[:2] != tokens.shape[: values.ndim]:
        return own
    shape = max(values.shape, tokens.shape, key=len)
    return spread(values, shape) * spread(tokens, shape)


def without_padding(model: nn.Module, layers: Sequence[str], batch: Batch) -> Batch:
    """The batch with padding and special tokens masked. All of `layers` must have the same tokens."""
    masks = {layer: mask for layer in layers if (mask := token_mask(model, layer, batch.inputs)) is not None}
    if all(mask.all() for mask in masks.values()):
        return batch
    (first, mask), *others = masks.items()
    for layer, other in others:
        if not np.array_equal(mask, other):
            raise InputError(
                f"Layers {first!r} and {layer!r} have different tokens, so no one mask of padding suits both. "
                "Name the layers of one stack at a time, as in 'encoder.block.*', and slice them alike."
            )
    return replace(batch, mask=both(batch.mask, mask))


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
        """Map features from one level to another, such as nodes to edges. In pooling, each row has the weight `counts`.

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
    integers = {name: to_numpy(x) for name, x in tensors.items() if "int" in str(x.dtype) and x.ndim in (1, 2)}
    lengths = [len(x) for x in tensors.values() if x.ndim]
    edges = [name for name, x in integers.items() if x.ndim == 2 and len(x) == 2 and x.min(initial=0) >= 0]
    owners = [name for name, x in integers.items() if x.ndim == 1]
    if isinstance(batch.inputs, tuple | list) and not any(name.endswith("['edge_index']") for name in edges):
        rows = lengths[0] if lengths else 0
        edges = [name for name in edges if rows > 2 and integers[name].max(initial=0) < rows]
        owners = [
            name for name in owners if edges and len(integers[name]) == rows and numbers_from_zero(integers[name])
        ]
        # A node's integer type may look like a batch vector too, but edges join nodes of different types.
        owners = [name for name in owners[::-1] if np.equal(*integers[name][integers[edges[0]]]).all()]
    else:
        edges = [name for name in edges if name.endswith("['edge_index']")]
        owners = [name for name in owners if name.endswith("['batch']")]
        per_node = [len(x) for name, x in tensors.items() if name.endswith(("['x']", "['pos']", "['z']"))]
        rows = (per_node or [len(x) for name, x in tensors.items() if x.ndim and name not in edges] or [0])[0]
    if not edges and not owners:
        return None
    pairs = integers[edges[0]].astype(int) if edges else np.zeros((2, 0), int)
    ids = None if batch.ids is None else to_numpy(batch.ids)
    if owners:
        owner = integers[owners[0]].astype(int)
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
    pointers = [name for name in integers if name.endswith("['ptr']")]
    return Graph(nodes, pairs, owner, frozenset([*edges[:1], *owners[:1], *pointers]))
