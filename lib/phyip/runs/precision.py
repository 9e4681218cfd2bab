"""Mixed precision that Fourier layers survive."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# There is no complex bfloat16, and on a GPU autocast leaves the arguments of these as they come.
_COMPLEX = {torch.complex, torch.polar, torch.view_as_complex} | {
    getattr(torch.fft, f"{kind}fft{axes}") for kind in ("", "i", "r", "ir", "h", "ih") for axes in ("", "2", "n")
}


def _widened(value: Any) -> Any:
    return value.float() if isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16 else value


class _ComplexInFloat32(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _COMPLEX:
            return func(*map(_widened, args), **{name: _widened(value) for name, value in kwargs.items()})
        return func(*args, **kwargs)


@contextmanager
def bfloat16(device: torch.device) -> Iterator[None]:
    """Autocast to bfloat16 on `device`, with FFTs and complex numbers kept in float32.

    bfloat16 has the range of float32, so the loss needs no scaling.
    """
    with torch.autocast(device.type, torch.bfloat16), _ComplexInFloat32():
        yield
