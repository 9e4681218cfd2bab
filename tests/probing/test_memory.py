"""`memory_gb` is a bound. `phyip benchmark memory` measures the whole process, and this the arrays of numpy."""

import tracemalloc

import pytest
import torch
from torch import nn

import phyip
from phyip import InputError

MIX = torch.randn(8, 100, generator=torch.Generator().manual_seed(0))


def test_many_components_stay_within_the_plan_and_a_lower_limit_is_refused(data):
    model, splits = nn.Sequential(nn.Linear(8, 16), nn.GELU()), data(lambda x: (x @ MIX).sin(), rows=1500)[::-1]
    tracemalloc.start()
    try:
        planned = phyip.audit(model, *splits).settings["planned_gb"]
        peak = tracemalloc.get_traced_memory()[1] / 1e9
    finally:
        tracemalloc.stop()
    assert planned / 10 < peak < planned
    with pytest.raises(InputError, match=r"needs about .* GB of memory.*raise memory_gb"):
        phyip.audit(model, *splits, memory_gb=0.99 * planned)


def test_many_layers_are_told_to_be_fewer(data):
    model = nn.Sequential(*(nn.Linear(8, 8) for _ in range(40)))
    with pytest.raises(InputError, match="fewer than these 40 layers"):
        phyip.audit(model, *data(), memory_gb=1e-3)
