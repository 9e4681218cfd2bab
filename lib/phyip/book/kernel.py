"""The Jupyter kernels that execute chapters."""

import os
import subprocess
from typing import Any

from jupyter_client import AsyncKernelClient, AsyncKernelManager
from jupyter_core.utils import run_sync

TUNING = {
    # torch's idle threads spin, which slows small models many times over if another program wants a core.
    "GOMP_SPINCOUNT": "1000",
    # glibc would hand each step's tensors back to the system, and fault them in again at the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}


class Kernel(AsyncKernelManager):
    """Executes one chapter. papermill starts and stops it."""

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        """Start the kernel's process."""
        # What the kernel's workers write reaches the notebook. Its own stderr would show each line a second time.
        await super().start_kernel(**options, env=TUNING | dict(os.environ), stderr=subprocess.DEVNULL)


class SharedKernel(Kernel):
    """Executes one chapter after another, so that it and its workers import torch only once.

    A chapter sees none of the last one's names, but modules keep their state.
    """

    _connected: AsyncKernelClient | None = None

    def client(self, **options: Any) -> AsyncKernelClient:  # type: ignore[override]
        """The next chapter's connection. papermill leaves it open, since it does not own the kernel."""
        self._connected = super().client(**options)
        return self._connected

    def clear(self) -> None:
        """Forget the last chapter's names, history and cell count."""
        if self._connected:
            run_sync(self._connected.execute_interactive)("get_ipython().reset(new_session=True)", silent=True)
            self._disconnect()

    def renew(self) -> None:
        """Replace the kernel's process, and so its workers, by a new one."""
        self._disconnect()
        run_sync(self.restart_kernel)()

    def close(self) -> None:
        """Stop the kernel, if a chapter started it."""
        self._disconnect()
        if self.has_kernel:
            run_sync(self.shutdown_kernel)()

    def _disconnect(self) -> None:
        if self._connected:
            self._connected.stop_channels()
        self._connected = None
