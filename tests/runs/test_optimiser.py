import copy

import pytest
import torch
from torch import nn

from phyip.runs.training.optimiser import AdamW


class Model(nn.Module):
    """One layer is frozen, one is never used, and one is used at every other step."""

    def __init__(self, dtype):
        super().__init__()
        self.first, self.frozen, self.unused, self.sometimes = (nn.Linear(5, 5, dtype=dtype) for _ in range(4))
        self.frozen.requires_grad_(False)

    def forward(self, x, step):
        hidden = self.frozen(self.first(x))
        return (self.sometimes(hidden) if step % 2 else hidden).abs().square().mean()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64])
@pytest.mark.parametrize("clip", [0.01, 0.3, 100.0])
def test_it_gives_the_bits_of_torchs_own(dtype, clip):
    torch.manual_seed(0)
    model, x = Model(dtype), torch.randn(20, 7, 5, dtype=dtype)
    start, twin = copy.deepcopy(model), copy.deepcopy(model)
    trainable = [p for p in twin.parameters() if p.requires_grad]
    groups = [{"params": [p for p in trainable if p.ndim == axes], "weight_decay": 0.1 * (axes - 1)} for axes in (2, 1)]
    ours, theirs = (
        AdamW(model, (0.9, 0.95), 0.1, clip),
        torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=not dtype.is_complex),
    )
    for step, batch in enumerate(x):
        for each, optimiser in ((model, ours), (twin, theirs)):
            optimiser.zero_grad()
            each(batch, step).backward()
        ours.step(rate := 0.05 / (1 + step))
        for group in theirs.param_groups:
            group["lr"] = rate
        nn.utils.clip_grad_norm_(twin.parameters(), clip, foreach=True)
        theirs.step()
    assert not torch.equal(model.first.weight, start.first.weight)
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=0, atol=0)
    # Checkpoints number the parameters as torch does.
    torch.testing.assert_close(ours.state, theirs.state_dict()["state"], rtol=0, atol=0)
