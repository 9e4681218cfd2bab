"""Mixed precision that Fourier layers and 3-D convolutions survive."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# There is no complex bfloat16, and on a GPU autocast leaves the arguments of these as they come.
_COMPLEX = {torch.complex, torch.polar, torch.view_as_complex} | {
    getattr(torch.fft, f"{kind}fft{axes}") for kind in ("", "i", "r", "ir", "h", "ih") for axes in ("", "2", "n")
}
# In bfloat16, oneDNN 3.12 gives a wrong gradient for a kernel that is deeper than its grid, as in a U-Net's neck.
_UNSOUND_ON_CPU = {torch.conv3d, torch.conv_transpose3d}


def _widened(value: Any) -> Any:
    return value.float() if isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16 else value


class _SomeInFloat32(TorchFunctionMode):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device_type = device.type
        self._functions = _COMPLEX | _UNSOUND_ON_CPU if device.type == "cpu" else _COMPLEX

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in self._functions:
            with torch.autocast(self._device_type, enabled=False):
                return func(*map(_widened, args), **{name: _widened(value) for name, value in kwargs.items()})
        return func(*args, **kwargs)


@contextmanager
def bfloat16(device: torch.device) -> Iterator[None]:
    """Autocast to bfloat16 on `device`, with FFTs, complex numbers and a CPU's 3-D convolutions kept in float32.

    bfloat16 has the range of float32, so the loss needs no scaling.
    """
    with torch.autocast(device.type, torch.bfloat16), _SomeInFloat32(device):
        yield
