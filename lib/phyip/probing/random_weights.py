"""The random-weights control: the same architecture, with nothing learned."""

import copy
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.utils import parametrize

from phyip.errors import InputError
from phyip.probing.batches import Split
from phyip.probing.calling import Forward, call, is_a, uncompiled, uncompiled_function
from phyip.probing.capturing import named_layers
from phyip.training import seeded

NO_DRAWS = "The model has no weights, or no draw gave finite activations of its width. Pass random_model."
# A draw's running statistics come from this many batches. Those that converge step by step get this many steps.
SETTLING_BATCHES = 8
SETTLING_STEPS = 30


def copied(model: nn.Module) -> nn.Module:
    """A deep copy, or an error that says what to do without one."""
    # The older weight_norm, spectral_norm and pruning keep a computed weight, which deepcopy refuses.
    computed = [x for module in model.modules() for x in vars(module).values() if isinstance(x, Tensor) and x.grad_fn]
    memo: dict[int, Any] = {id(x): x.detach().clone() for x in computed}
    try:
        fresh = copy.deepcopy(model, memo)
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"The model cannot be copied ({error}). Make copy.deepcopy work or, in an audit, pass random_model."
        ) from None
    # After `model.forward = torch.compile(model.forward)`, a deep copy would still run the original's weights.
    for module in map(uncompiled, fresh.modules()):
        for name, value in vars(module).items():
            if inspect.isfunction(value) and inspect.ismethod(method := uncompiled_function(value)):
                vars(module)[name] = copy.deepcopy(method, memo)
    return fresh


@torch.no_grad()
def reinitialised(model: nn.Module) -> nn.Module:
    """A copy whose modules have initialised themselves afresh.

    A Hugging Face model has its own initialiser. A parameter that nothing covers is drawn from a normal distribution
    with its own mean and spread. Buffers are kept unless their module resets them, since they hold constants.
    """
    fresh = copied(model)
    for parameter in fresh.parameters():
        if parameter.is_floating_point() or parameter.is_complex():
            parameter.fill_(torch.nan)
    # Children come first, so that a parent's own scheme has the last word.
    for module in reversed(list(fresh.modules())):
        reset = getattr(module, "reset_parameters", None) or getattr(module, "_reset_parameters", None)
        if reset and module is uncompiled(module):
            reset()
    _initialise_hub_models(fresh)
    for new, old in zip(fresh.parameters(), model.parameters(), strict=True):
        if new.isnan().any():
            noise = torch.randn_like(old)
            new.copy_(old.mean() + old.std() * noise if old.numel() > 1 else old * noise.abs())
    for module in filter(parametrize.is_parametrized, list(fresh.modules())):
        if reset := getattr(module, "reset_parameters", None):
            # A parametrised weight is computed on each use, so only a cached one keeps what is written into it.
            with parametrize.cached():
                reset()
                weights = _parametrised(module)
            _assign(module, weights)
    return fresh


@torch.no_grad()
def permuted(model: nn.Module) -> nn.Module:
    """A copy in which each parameter's entries have changed places.

    It keeps the scale of the weights. An untrained model whose own initialisation happens to give
    better features than torch's default is one draw of this kind.
    """
    fresh = copied(model)
    for parameter in fresh.parameters():
        parameter.copy_(_shuffled(parameter))
    for new, old in zip(fresh.modules(), model.modules(), strict=True):
        if parametrize.is_parametrized(old):
            steps: Any = old.parametrizations
            invertible = [name for name in steps if all(hasattr(step, "right_inverse") for step in steps[name])]
            _assign(new, {name: _shuffled(getattr(old, name)) for name in invertible})
    return fresh


def _shuffled(values: Tensor) -> Tensor:
    return values.flatten()[torch.randperm(values.numel())].reshape(values.shape)


def _parametrised(module: Any) -> dict[str, Tensor]:
    return {name: getattr(module, name).clone() for name in module.parametrizations}


def _assign(module: nn.Module, weights: dict[str, Tensor]) -> None:
    """Set parametrised weights through their inverses, which renews their buffers. One that has none stays."""
    for name, weight in weights.items():
        before = copy.deepcopy(module.state_dict())
        with suppress(NotImplementedError, ValueError):
            setattr(module, name, weight)
        if not getattr(module, name).isfinite().all():
            module.load_state_dict(before)


@torch.no_grad()
def settle(fresh: nn.Module, model: nn.Module, training: Split, forward: Forward) -> None:
    """Bring a draw's running statistics into line with its own weights, by running it on training batches.

    With the model's statistics, as of a BatchNorm or a spectral norm, the draw's units would saturate or fall silent.
    """
    own = named_layers(model)
    norms, others = [], []
    for name, module in named_layers(fresh).items():
        if isinstance(module, _NormBase):
            used = getattr(own.get(name), "running_var", None)
            norms += [module] if used is not None and (used != 1).any() else []
        elif not module._modules and any(x.is_floating_point() for x in module.buffers()):
            others.append(module)
    if not (norms or others):
        return
    batches = [batch.inputs for _, batch in islice(training.read("settling on"), SETTLING_BATCHES if norms else 1)]
    for module in others:
        module.training = True
    for _ in range(SETTLING_STEPS if others else 0):
        before = [x.clone() for module in others for x in module.buffers() if not x.is_sparse]
        call(fresh, batches[0], forward)
        now = [x for module in others for x in module.buffers() if not x.is_sparse]
        if all(map(torch.equal, now, before)):
            break
    for count, inputs in enumerate(batches if norms else [], start=1):
        for module in norms:
            module.training, module.momentum = True, 1 / count
        with suppress(ValueError):  # a BatchNorm refuses a batch of one value
            call(fresh, inputs, forward)
    fresh.eval()


def random_models(
    model: nn.Module, draws: int, seed: int, factory: Callable[[], nn.Module] | None = None, only: Sequence[int] = ()
) -> list[tuple[str, nn.Module]]:
    """`draws` untrained models, each with the name of its kind: from `factory`, or else half of each kind above.

    `only` picks some of them by number.
    """
    if isinstance(factory, nn.Module):
        raise InputError("random_model must build a new module each time: pass `lambda: MyNet()`, not a model.")
    models = []
    for draw in only or range(draws):
        with seeded(seed, draw, 1):
            if factory:
                models.append(("factory", _like(model, factory())))
            else:
                make = reinitialised if draw < draws / 2 else permuted
                models.append((make.__name__, make(model)))
    return [(kind, fresh.eval()) for kind, fresh in models]


def _initialise_hub_models(module: nn.Module, owner: Any = None) -> None:
    """Initialise each module of a Hugging Face model by the scheme of the `PreTrainedModel` that owns it.

    The package's own walk is not used: in a class from another package it skips modules that hold no weight directly.
    """
    if is_a(module, "PreTrainedModel"):
        owner = module
    for child in module.children():
        _initialise_hub_models(child, owner)
    if owner is not None:
        # An initialiser passes over a tensor with this mark, which loading a checkpoint sets.
        for tensor in chain(module.parameters(recurse=False), module.buffers(recurse=False)):
            vars(tensor).pop("_is_hf_initialized", None)
        owner._init_weights(module)


def _like(model: nn.Module, fresh: object) -> nn.Module:
    """Check what a user's factory built, and give it the model's precision and device."""
    if not isinstance(fresh, nn.Module) or {*map(id, fresh.parameters())} & {*map(id, model.parameters())}:
        raise InputError("random_model must build a new module that shares no weights, as in `lambda: MyNet()`.")
    if lacking := named_layers(model).keys() - named_layers(fresh).keys():
        raise InputError(f"random_model must build the same architecture, but its model has no {min(lacking)!r}.")
    for new, old in zip(fresh.parameters(), model.parameters(), strict=False):
        new.data = new.data.to(old)
    return fresh.to(next(model.parameters(), torch.empty(0)).device)
