"""From a layer's name or glob to its module. A name may end in selectors, and may say `_orig_mod.` or not."""

import difflib
import re
from collections.abc import Iterator, Sequence

from torch import nn

from phyip.errors import InputError, listed
from phyip.probing.features.calling import require_module
from phyip.probing.features.compiled import plain_name, uncompiled
from phyip.probing.features.selectors import Selector, parse


def named_layers(model: nn.Module) -> dict[str, nn.Module]:
    """Every module under each of its names, as if nothing were compiled. The model itself is named ""."""
    require_module(model)
    return {plain_name(name): uncompiled(module) for name, module in model.named_modules(remove_duplicate=False)}


def _splits(layer: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a name from its selectors, longest name first, since a ModuleDict's keys may hold brackets."""
    for cut in [len(layer), *(index for index in reversed(range(len(layer))) if layer[index] == "[")]:
        yield layer[:cut], layer[cut:]


def _unknown(model: nn.Module, layer: str) -> InputError:
    name = layer.partition("[")[0]
    nearest = difflib.get_close_matches(plain_name(name), list(named_layers(model))[1:], n=3, cutoff=0)
    return InputError(
        f"The model has no layer {name!r}. The nearest are: {', '.join(map(repr, nearest or ['']))}. "
        "phyip.list_layers(model, inputs) lists them all with their shapes."
    )


def find_layers(model: nn.Module, patterns: str | Sequence[str]) -> list[str]:
    """The layers that match, in the model's order and with their selectors. `*` stops at a dot, and `**` does not."""
    order = {name: index for index, name in enumerate(named_layers(model))}
    found: dict[str, int] = {}
    for pattern in listed(patterns):
        if not isinstance(pattern, str):
            raise InputError(f"Name each layer by a string such as 'blocks.0', not {pattern!r}.")
        for glob, selectors in _splits(pattern):
            plain = plain_name(glob)
            regex = re.escape(plain).replace(r"\*\*", ".+").replace(r"\*", "[^.]*").replace(r"\?", "[^.]")
            # No glob means the model itself, and none swallows a selector.
            if matches := [name for name in order if re.fullmatch(regex, name) and (name or not plain)]:
                parse(pattern, selectors)
                break
        else:
            raise _unknown(model, pattern)
        # A name comes back as it was spelled, with or without the compiler's prefix.
        spelled = {plain_name(name): name for name, _ in model.named_modules(remove_duplicate=False) if glob != plain}
        found |= {(glob if name == plain else spelled.get(name, name)) + selectors: order[name] for name in matches}
    if not found:
        raise InputError("Name at least one layer. phyip.list_layers(model, inputs) lists them with their shapes.")
    return sorted(found, key=found.__getitem__)


def resolve(model: nn.Module, layer: str) -> tuple[nn.Module, Selector]:
    """The module of a full name, and what the name picks from its output."""
    for name, selectors in _splits(layer):
        module: nn.Module | None = model
        for part in filter(None, plain_name(name).split(".")):
            module = None if module is None else uncompiled(module)._modules.get(part)
        if module is not None:
            return uncompiled(module), Selector(layer, parse(layer, selectors))
    raise _unknown(model, layer)


def module_of(model: nn.Module, layer: str) -> nn.Module:
    """The module of a full name, whatever its selectors."""
    return resolve(model, layer)[0]
