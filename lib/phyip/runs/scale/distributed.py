"""What a script that torchrun launches needs: `joined` to enter the process group, and `share` for its rows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed

from phyip.distributed import share
from phyip.errors import InputError
from phyip.machine import gpu_count
from phyip.runs.settings import Settings

__all__ = ["joined", "share"]

# How long a process waits for the others, one of which may be preparing data or reading a checkpoint.
PATIENCE = timedelta(hours=1)


@contextmanager
def joined(settings: Settings) -> Iterator[Settings]:
    """Join the process group if torchrun launched this process, and do nothing otherwise.

    The backend is nccl on GPUs and gloo on the CPU. On GPUs, the device `cuda` then means this process's own.
    The settings are yielded as they are, so that results have the same keys in every process.
    """
    if not torch.distributed.is_torchelastic_launched() or torch.distributed.is_initialized():
        yield settings
        return
    if settings.device != "cpu":
        processes, gpus = int(os.environ["LOCAL_WORLD_SIZE"]), gpu_count()
        if settings.device != "cuda" or processes > gpus:
            raise InputError(
                f"Each process takes a GPU of its own. Use the device cuda, and at most --nproc-per-node={gpus}."
            )
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("gloo" if settings.device == "cpu" else "nccl", timeout=PATIENCE)
    yield settings
    # Skipped after an error: leaving could wait on the others, whereas torchrun stops them when this process exits.
    torch.distributed.destroy_process_group()
