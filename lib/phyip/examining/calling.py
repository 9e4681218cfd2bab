"""Calling other people's functions safely, and the controls: steps with no law in them."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from math import comb
from typing import Any

import numpy as np

from phyip.arrays import Array, is_tensor, to_numpy
from phyip.errors import InputError

DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
MOTIF = 4  # frames that the copying control matches


def precision(values: Any) -> float:
    """The relative rounding error of an array's or a tensor's type."""
    if is_tensor(values):
        return float(sys.modules["torch"].finfo(values.dtype).eps) if values.is_floating_point() else DOUBLE
    dtype = np.asarray(values).dtype
    if dtype.itemsize == 2 and dtype.name == "bfloat16":  # a name is slow to make
        return 2.0**-7
    return max(float(np.finfo(dtype).eps), DOUBLE) if dtype.kind == "f" else DOUBLE


@contextmanager
def seeded_globally(seed: int) -> Iterator[None]:
    """Seed the global generators that a stochastic model may draw from, and put them back afterwards."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
            stack.enter_context(torch.random.fork_rng(devices=devices))
            torch.default_generator.manual_seed(seed)
            for device in devices:
                torch.cuda.default_generators[device].manual_seed(seed)
        yield


def _is_module(function: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(function, torch.nn.Module)


class Function:
    """A user's function, as one from float64 arrays to a float64 array.

    It is given copies and its answer is copied, so it may work in place or reuse a buffer. The copies are of the same
    kind and type as `like`, but a torch module gets tensors that match its weights. The module stays in evaluation
    mode until `stack` closes.
    """

    def __init__(self, function: Any, name: str, like: Any, stack: ExitStack) -> None:
        if not callable(function) and hasattr(function, "predict"):
            function = function.predict
        if not callable(function):
            raise InputError(f"{name} is a {type(function).__name__}, which cannot be called. Give a function.")
        if _is_module(owner := getattr(function, "__self__", function)):
            for module in owner.modules():
                stack.callback(setattr, module, "training", module.training)
            owner.eval()
        if _is_module(function):
            weights = (tensor for tensor in (*function.parameters(), *function.buffers()) if tensor.is_floating_point())
            like = next(weights, like if is_tensor(like) else sys.modules["torch"].from_numpy(np.array(like[:1])))
        self.function = function
        self.name = name
        self.like = like
        self.precision = precision(like)
        self.needs_gradients = False

    def convert(self, values: Any) -> Any:
        """A copy of `values`, of the kind that the function takes."""
        if is_tensor(self.like):
            return self.like.new_tensor(np.ascontiguousarray(to_numpy(values)))
        copy = np.array(to_numpy(values), dtype=self.like.dtype, order="C")
        return copy if isinstance(self.like, np.ndarray) else self.like.__array_namespace__().asarray(copy)

    def raw(self, *arrays: Any, **constants: float) -> Any:
        """The function's own answer, whatever it is."""
        if not is_tensor(self.like):
            return self.function(*map(self.convert, arrays), **constants)
        torch = sys.modules["torch"]
        if not self.needs_gradients:
            try:
                with torch.no_grad():
                    return self.function(*map(self.convert, arrays), **constants)
            except RuntimeError as error:
                # A Hamiltonian network or a potential differentiates itself.
                if "grad" not in str(error):
                    raise
                self.needs_gradients = True
        with torch.enable_grad():
            return self.function(*(self.convert(array).requires_grad_() for array in arrays), **constants)

    def __call__(self, *arrays: Any, **constants: float) -> Array:
        answer = self.raw(*arrays, **constants)
        values = None if isinstance(answer, tuple | dict) else to_numpy(answer)
        if values is None or not np.can_cast(values.dtype, float, "same_kind"):
            kind = type(answer).__name__ + (f" of {answer.dtype}" if hasattr(answer, "dtype") else "")
            raise InputError(f"{self.name} returned a {kind}. Wrap it so that it returns one array of real numbers.")
        if values.shape[:1] != (len(arrays[0]),):
            raise InputError(
                f"{self.name} was given shape {tuple(arrays[0].shape)} and returned shape {values.shape}. "
                "It must take many states at once, and return a row for each."
            )
        self.precision = max(self.precision, precision(answer if is_tensor(answer) else values))
        return values.astype(float)


def extrapolate(windows: Array, *inputs: Any, degree: int) -> Array:
    """The next value of the polynomial through the last `degree` + 1 frames."""
    following = (degree + 1) * windows[:, -1]
    for back in range(2, degree + 2):
        following -= (-1) ** back * comb(degree + 1, back) * windows[:, -back]
    return following


def copy_from_context(windows: Array, *inputs: Any) -> Array:
    """What followed the earlier stretch of each window that is nearest to its last frames."""
    flat = windows.reshape(*windows.shape[:2], -1)
    places = flat.shape[1] - MOTIF
    distance = np.zeros((len(flat), places))
    for offset in range(MOTIF):
        gap = flat[:, offset : offset + places] - flat[:, places + offset, None]
        distance += np.einsum("rpc,rpc->rp", gap, gap)
    return windows[np.arange(len(flat)), distance.argmin(axis=1) + MOTIF]


def controls_for(context: int | None) -> dict[str, Callable[..., Array]]:
    """The controls that windows of this length allow. Each ignores any inputs beside the states."""
    if context is None:
        return {"persistence": lambda states, *inputs: states}
    needs: dict[str, tuple[int, Callable[..., Array]]] = {
        "persistence": (1, partial(extrapolate, degree=0)),
        "linear extrapolation": (2, partial(extrapolate, degree=1)),
        "quadratic extrapolation": (3, partial(extrapolate, degree=2)),
        "cubic extrapolation": (4, partial(extrapolate, degree=3)),
        "copying from the context": (2 * MOTIF, copy_from_context),
    }
    return {name: control for name, (frames, control) in needs.items() if context >= frames}
