"""What code needs to know when it runs as one of several processes under torchrun."""

import torch.distributed


def share(rows: int) -> slice:
    """This process's part of a batch of `rows`. A lone process takes them all."""
    if not torch.distributed.is_initialized():
        return slice(rows)
    return slice(torch.distributed.get_rank(), rows, torch.distributed.get_world_size())
