"""The part of a module's output that a layer's name picks, as in `block[hidden][:, 0]`. Nothing is evaluated."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from phyip.errors import InputError
from phyip.probing.features.containers import items_of, with_items

Step = str | int | tuple[Any, ...]  # a key, a position, or an index into a tensor
Path = tuple[Any, ...]  # the keys that lead to one tensor

BRACKETS = re.compile(r"""\[\s*(?:'([^']*)'|"([^"]*)"|([^\[\]'"]+?))\s*\]""")
INTEGER = re.compile(r"-?\d+")
SLICE = re.compile(r"(-?\d+)?:(-?\d+)?(?::([1-9]\d*)?)?")


def parse(layer: str, text: str) -> tuple[Step, ...]:
    """The steps in `text`, which is the end of the name `layer`."""
    problem = InputError(
        f"Cannot read {text!r} in layer {layer!r}. After a module's name, write a key as [hidden], a tuple's item "
        "as [1], or a token as [:, 0]."
    )

    def index(part: str) -> Any:
        if bounds := SLICE.fullmatch(part):
            return slice(*(bound and int(bound) for bound in bounds.groups()))
        if part != "..." and not INTEGER.fullmatch(part):
            raise problem
        return ... if part == "..." else int(part)

    def step(single: str | None, double: str | None, bare: str | None) -> Step:
        if bare is None:
            return single or double or ""
        if "," in bare or ":" in bare:
            return tuple(map(index, bare.replace(" ", "").removesuffix(",").split(",")))
        return int(bare) if INTEGER.fullmatch(bare) else bare

    if BRACKETS.sub("", text):
        raise problem
    return tuple(step(*found.groups()) for found in BRACKETS.finditer(text))


def written(path: Path) -> str:
    """The selectors that `parse` reads as this path."""

    def word(key: Any) -> str:
        if type(key) is int or str(key).isidentifier():
            return str(key)
        return f'"{key}"' if "'" in str(key) else f"'{key}'"

    return "".join(f"[{word(key)}]" for key in path)


def leaves(output: Any, path: Path = ()) -> Iterator[tuple[Path, Tensor | PackedSequence]]:
    """Each tensor or packed sequence in a module's output, with its path."""
    if isinstance(output, Tensor | PackedSequence):
        yield path, output
    else:
        for key, item in (items_of(output) or {}).items():
            yield from leaves(item, (*path, key))


def has_several_keys(output: Any) -> bool:
    """Whether this is a dict, dataclass or graph of several tensors, whose order says nothing of their importance."""
    return not isinstance(output, tuple | list) and len(list(leaves(output))) > 1


def padded(leaf: Tensor | PackedSequence) -> Tensor:
    """A tensor as it is, and a packed sequence padded with its rows first."""
    return pad_packed_sequence(leaf, batch_first=True)[0] if isinstance(leaf, PackedSequence) else leaf


@dataclass(frozen=True)
class Selector:
    """The steps that end the name `layer`. With none, it picks the first tensor."""

    layer: str
    steps: tuple[Step, ...] = ()

    def pick(self, output: Any) -> Tensor | None:
        """The chosen part, or None if the output holds no tensor."""
        _, leaf, indices = self._locate(output)
        return None if leaf is None else self._indexed(padded(leaf), indices)

    def edit(self, output: Any, change: Callable[[Tensor], Tensor]) -> Any:
        """An output like this one, with `change` applied to the chosen part and to nothing else."""
        path, leaf, indices = self._locate(output)
        if leaf is None:
            raise InputError(f"Layer {self.layer!r} returns no tensor to edit. Choose another layer.")

        def changed(tensor: Tensor) -> Tensor:
            # Copies, because the tensor may be held elsewhere too and `change` may work in place.
            if not indices:
                return change(tensor.clone())
            whole = tensor.clone(memory_format=torch.contiguous_format)
            self._indexed(whole, indices)[...] = change(self._indexed(tensor, indices).clone())
            return whole

        if not isinstance(leaf, PackedSequence):
            return _replaced(output, path, changed(leaf))
        if not indices:
            return _replaced(output, path, leaf._replace(data=changed(leaf.data)))
        # Padding the rows' numbers shows where each row of the packed data went.
        places = padded(leaf._replace(data=torch.arange(1, len(leaf.data) + 1, device=leaf.data.device)))
        data = changed(padded(leaf))[places > 0][places[places > 0].argsort()]
        return _replaced(output, path, leaf._replace(data=data))

    def _locate(self, output: Any) -> tuple[Path, Tensor | PackedSequence | None, list[Step]]:
        """The path to the chosen tensor, that tensor, and the steps that index it."""
        path: Path = ()
        steps = list(self.steps)
        while steps and not isinstance(steps[0], tuple) and not isinstance(output, Tensor | PackedSequence):
            items = items_of(output) or {}
            key = self._key(output, items, steps.pop(0))
            path, output = (*path, key), items[key]
        if self.steps and has_several_keys(output):
            keys = ", ".join(written(inner) for inner, _ in leaves(output, path))
            raise InputError(
                f"Layer {self.layer!r} could mean several tensors. Begin its selectors with one of {keys}."
            )
        if steps and not path and isinstance(steps[0], int):
            raise InputError(
                f"Layer {self.layer!r} asks for an item, but the module returns one tensor. Drop [{steps[0]}], or "
                f"write [:, {steps[0]}] for a token on axis 1 and [{steps[0]}, :] for one on axis 0."
            )
        path, leaf = next(leaves(output, path), (path, None))
        return path, leaf, steps

    def _key(self, container: Any, items: dict[Any, Any], step: Step) -> Any:
        names = {str(key): key for key in items}
        if isinstance(container, tuple | list):
            names |= {str(key - len(items)): key for key in items}
            names |= {name: key for key, name in enumerate(getattr(container, "_fields", ()))}
        if step in items or str(step) in names:
            return step if step in items else names[str(step)]
        keys = ", ".join(written((key,)) for key in getattr(type(container), "_fields", items)) or "no items"
        raise InputError(
            f"Layer {self.layer!r} has no {written((step,))}. The {type(container).__name__} there has {keys}."
        )

    def _indexed(self, tensor: Tensor, indices: list[Step]) -> Tensor:
        for index in indices:
            shape = tuple(tensor.shape)
            if isinstance(index, str):
                raise InputError(f"Layer {self.layer!r} has no key {index!r}, only a tensor of shape {shape}. Drop it.")
            try:
                tensor = tensor[index]
            except IndexError as error:
                raise InputError(f"Layer {self.layer!r} does not fit a tensor of shape {shape}: {error}.") from None
        return tensor


def _replaced(output: Any, path: Path, leaf: Any) -> Any:
    if not path:
        return leaf
    return with_items(output, {path[0]: _replaced((items_of(output) or {})[path[0]], path[1:], leaf)})
