import warnings
from dataclasses import replace
from pathlib import Path

import pytest

from phyip import InputError, machine
from phyip.machine import Machine
from phyip.runs import chapter
from phyip.runs.scale import plan
from phyip.runs.scale.plan import Need
from phyip.runs.settings import Settings

NEEDS = [Need("Orbits", "generated", disk=60, host=6), Need("Fluids", "The Well", disk=40, host=6, network=2)]
ENOUGH = Machine(Path("/data/store"), disk=100, stored=0, memory=8, gpus=())


@pytest.fixture
def have(monkeypatch):
    def pretend(**sizes):
        found = replace(ENOUGH, **sizes)
        monkeypatch.setattr(Machine, "here", lambda: found)
        monkeypatch.setattr("torch.cuda.device_count", lambda: len(found.gpus))
        monkeypatch.setattr("torch.cuda.is_available", lambda: bool(found.gpus))

    return pretend


def test_disk_adds_up_and_memory_does_not(have):
    have()
    plan.require(NEEDS, Settings())
    lines = [" ".join(line.split()) for line in plan.describe(NEEDS, Settings()).splitlines()]
    wanted = {"Orbits 60.0 GB 6.0 GB none", "Needed 100.0 GB 8.0 GB none", "This machine 100.0 GB 8.0 GB none"}
    assert wanted | {"Fluids reads: The Well", "Nothing is lacking."} <= set(lines)


def test_everything_lacking_is_listed_at_once(have):
    have(disk=99, memory=7)
    needs = [*NEEDS, *[Need("Probes", "The Well", 0, 0, lacking="Download The Well.")] * 2]
    with pytest.raises(InputError) as refusal:
        plan.require(needs, Settings("paper"))
    gpu, data, disk, memory = lines = str(refusal.value).splitlines()[1:]
    assert ("needs a GPU" in gpu, data) == (True, "- Download The Well.")
    assert ("/data/store has 99.0 GB free" in disk, "needs 8.0 GB of memory" in memory) == (True, True)
    assert plan.describe(needs, Settings("paper")).splitlines()[-4:] == lines


def test_a_half_finished_run_may_resume(have):
    have(disk=30, stored=70)
    plan.require(NEEDS, Settings())
    have(disk=30, stored=60)
    with pytest.raises(InputError, match=r"40\.0 GB more"):
        plan.require(NEEDS, Settings())


def test_the_gpu_in_use_must_be_large_enough(have):
    have(gpus=(16, 80))
    needs = [Need("Orbits", "generated", 1, 1, network=39, on_gpu=True)]
    plan.require(needs, Settings("paper", device="cuda:1"))
    for device, message in [("cuda", r"this one has 16\.0 GB"), ("cpu", "Choose the device cuda")]:
        with pytest.raises(InputError, match=message):
            plan.require(needs, Settings("paper", device=device))


def test_each_process_of_torchrun_needs_its_own_memory(have, monkeypatch):
    have(memory=20)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    with pytest.raises(InputError, match=r"32\.0 GB of memory"):
        plan.require(NEEDS, Settings())


def test_the_machine_is_measured_without_writing(store, tmp_path, monkeypatch):
    (tmp_path / "none").write_text("max\n"), (tmp_path / "limit").write_text("500000000\n")
    monkeypatch.setattr(machine, "MEMORY_LIMITS", (tmp_path / "none", tmp_path / "limit", tmp_path / "absent"))
    with pytest.raises(InputError, match=f"{store} has"):
        plan.require([Need("Vast", "", disk=1e12, host=0)], Settings())
    assert not store.exists()
    (store / "data").mkdir(parents=True)
    (store / "data" / "file").write_bytes(bytes(2000))
    assert (Machine.here().stored, Machine.here().memory) == (2e-6, 0.5)


def test_the_paper_profile_can_be_planned_on_a_cpu_but_not_started():
    assert [Settings(profile, device="cpu").mixed_precision for profile in ("laptop", "paper")] == [False, True]
    with pytest.raises(InputError, match="needs a GPU"):
        chapter.start("demo", profile="paper", seed=0, device="cpu")


@pytest.mark.parametrize(("capability", "count"), [((7, 0), 0), ((7, 5), 1), ((12, 0), 1)])
def test_a_gpu_older_than_the_build_counts_as_none(have, monkeypatch, capability, count):
    have(gpus=(16,))
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: True)
    monkeypatch.setattr("torch.cuda.get_arch_list", lambda: ["sm_75", "sm_90a", "sm_100", "compute_120"])
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda index: capability)
    assert machine.gpu_count() == count


@pytest.mark.filterwarnings("error")
def test_a_gpu_whose_driver_is_too_old_counts_as_none(monkeypatch):
    def too_old(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.cuda.is_available", lambda: bool(warnings.warn("CUDA initialization", stacklevel=1)))
    monkeypatch.setattr("torch.cuda.get_device_properties", too_old)
    for device in ("auto", "cpu"):
        assert chapter.start("demo", profile="smoke", seed=0, device=device).settings.device == "cpu"
    with pytest.raises(InputError, match="Check that its driver"):
        Settings(device="cuda")
