"""`memory_gb` is a bound. `phyip benchmark memory` measures the whole process, and this the arrays of numpy."""

import tracemalloc

import psutil
import pytest
import torch
from torch import nn

import phyip
from phyip import InputError, machine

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


@pytest.mark.parametrize(
    ("limit", "usage", "groups", "cache"),
    [
        ("memory.max", "memory.current", "0::/job/step", "inactive_file"),
        ("memory.limit_in_bytes", "memory.usage_in_bytes", "4:memory:/job/step\n0::/", "total_inactive_file"),
    ],
)
def test_free_memory_is_what_a_control_group_leaves(tmp_path, monkeypatch, limit, usage, groups, cache):
    (tmp_path / "job").mkdir()
    for name, text in {limit: "9000", usage: "7000", "memory.stat": f"anon 6500\n{cache} 500"}.items():
        (tmp_path / "job" / name).write_text(text)
    (tmp_path / "cgroup").write_text(groups)
    monkeypatch.setattr(machine, "MEMORY_LIMITS", (tmp_path / limit,) * 2)
    monkeypatch.setattr(machine, "OWN_GROUPS", tmp_path / "cgroup")
    assert machine.free_memory() == 2500


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces the limit")
def test_an_audit_under_a_limit_on_address_space_is_refused(data):
    process, model, splits = psutil.Process(), nn.Sequential(nn.Linear(8, 3000)), data(rows=10)
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 500_000_000, before[1]))
    try:
        with pytest.raises(InputError, match=r"and 0\.\d+ GB is available"):
            phyip.audit(model, *splits)
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)
