"""Making someone else's model trainable as it is.

Three things get in the way: a method such as `predict` that switches gradients off, frozen modules that behave
differently in training mode, and batch normalisation, which finds no variance in a batch of one row.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from phyip.probing.calling import Forward, call, frozen, tensors_in
from phyip.probing.capturing import Calls, module_of
from phyip.probing.random_weights import copied
from phyip.probing.shortcut import Activations
from phyip.training import seeded


class _KeepingGradients(TorchFunctionMode):
    """While it is entered, every operation is differentiable, even under `no_grad` or `inference_mode`."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("numpy", "__array__"):
            args = (args[0].detach(), *args[1:])
        if name == "_set_grad_enabled":
            return func(*args, **(kwargs or {}))
        with torch.inference_mode(False), torch.enable_grad():
            return func(*args, **(kwargs or {}))


class DifferentiableLayer:
    """One layer's output as a function of the model's inputs, for a training step.

    If `forward` leaves the layer no gradient at all on the `example` inputs, gradients are forced on. A model that
    stops only some of its gradients is left to do so.
    """

    def __init__(self, model: nn.Module, layer: str, forward: Forward, calls: Calls | None, example: Any) -> None:
        self._model, self._layer = model, layer
        self._activations = Activations(model, [layer], calls, forward)
        self._forced = False
        if forward is not None:
            self._forced = not self.has_gradient(example)

    def __call__(self, inputs: Any) -> Tensor:
        with _KeepingGradients() if self._forced else nullcontext():
            return self._activations(inputs)[self._layer]

    def has_gradient(self, inputs: Any) -> bool:
        """Whether a gradient could flow from the layer's output to a parameter."""
        with frozen(self._model), seeded(0), torch.enable_grad():
            try:
                return self(inputs).requires_grad
            except RuntimeError as error:
                if "numpy() on Tensor that requires grad" not in str(error):
                    raise
                return False


def train_only(model: nn.Module, names: Sequence[str] | None) -> list[nn.Module]:
    """Freeze all but the named modules, or with None nothing. Returns the modules that have nothing left to train."""
    model.requires_grad_(names is None)
    if names is None:
        return []
    for name in names:
        module_of(model, name).requires_grad_(True)
    return [module for module in model.modules() if not any(p.requires_grad for p in module.parameters())]


def hold_in_evaluation(idle: Sequence[nn.Module]) -> None:
    """Stop frozen modules from dropping units and from updating their statistics.

    An RNN stays in training mode, since cuDNN has no backward pass through one in evaluation mode. Inside
    `without_recurrent_dropout`, it computes the same.
    """
    for module in idle:
        module.training = isinstance(module, nn.RNNBase)


@contextmanager
def without_recurrent_dropout(idle: Sequence[nn.Module]) -> Iterator[None]:
    """Inside the block, the RNNs among these modules have no dropout."""
    dropouts = {module: module.dropout for module in idle if isinstance(module, nn.RNNBase)}
    for module in dropouts:
        module.dropout = 0.0
    yield
    for module, dropout in dropouts.items():
        module.dropout = dropout


@contextmanager
def running_statistics_for_lone_rows(model: nn.Module) -> Iterator[None]:
    """Inside the block, a BatchNorm layer that is given one value a channel runs in evaluation mode."""
    paused: list[nn.Module] = []

    def pause(module: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        _, values = next(tensors_in((arguments, named)))
        if module.training and values.numel() == values.shape[1]:
            paused.append(module.eval())

    def resume(*_: object) -> None:
        while paused:
            paused.pop().train()

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                hooks.enter_context(module.register_forward_pre_hook(pause, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(resume, always_call=True))
        yield


def too_few_rows(model: nn.Module, trained: Sequence[str] | None, forward: Forward) -> Callable[[Any], bool]:
    """A test for inputs that batch normalisation refuses in training, having no running statistics to fall back on.

    They are tried on a copy, since a pass in training mode changes a model. The copy is made when first needed.
    """

    @cache
    def trial() -> nn.Module:
        copy = copied(model).train()
        for module in train_only(copy, trained):
            module.training = False
        return copy

    def refused(inputs: Any) -> bool:
        try:
            with seeded(0), torch.no_grad(), running_statistics_for_lone_rows(trial()):
                call(trial(), inputs, forward)
        except ValueError as error:
            if "more than 1 value per channel" not in str(error):
                raise
            return True
        return False

    return refused
