"""The parts of the GPU check: the machine, the tests, agreement with the CPU, and cost against the memory plan."""

import copy
import gc
import importlib.util
import math
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import torch
from torch import Tensor, nn

import phyip
from phyip import plant
from phyip.benchmarks.gpu import PARTS, Rows
from phyip.benchmarks.memory import peak_bytes
from phyip.bound.models import Hourglass
from phyip.calibration.architectures import Convolution, Perceptron, Transformer
from phyip.fluids import backbones as fluid_backbones
from phyip.fluids.cases import Case
from phyip.fluids.models import ARCHITECTURES, Forecaster, build_network, vrmse
from phyip.fluids.networks import REAL, network_gigabytes
from phyip.fluids.reader import HISTORY
from phyip.keys import PACKAGE, source_digest
from phyip.machine import Machine, gpu_count
from phyip.orbits import backbones
from phyip.orbits.stream import StreamArchitecture
from phyip.orbits.transformer import ENCODINGS
from phyip.probing.auditing import audit
from phyip.runs.scale.plan import PROCESS
from phyip.runs.settings import Settings
from phyip.training import Schedule, seeded, train

Losses = Callable[..., Callable[[int], Tensor]]  # from a model to its `loss_at`
CHANNELS = 6
NO_WELL = {"status": "not run", "reason": "the_well is not installed."}
SKIPS_WITHOUT_ONE = re.compile(r'reason="needs (a GPU|two GPUs)"')
# A GPU's convolutions keep about three digits by default, and bfloat16 a little over two.
TOLERANCES = {"R² gap": 1e-3, "loss gap": 1e-2, "gradient gap": 2e-2, "bfloat16 loss gap": 5e-2}
LAYERS, BATCH = 4, 1000


def machine(device: str) -> Rows:
    """The hardware and the versions. `code` is a digest of the library."""
    here = Machine.here()
    found = {
        "device": Settings(device=device).device,
        "GPUs": [torch.cuda.get_device_name(index) for index in range(gpu_count())],
        "GPU gigabytes": [round(size, 1) for size in here.gpus],
        "gigabytes": here.memory,
        "threads": torch.get_num_threads(),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "phyip": phyip.__version__,
        "code": source_digest(PACKAGE.rglob("*.py")),
    }
    return {"this one": {"status": "measured", **found}}


def gpu_tests(device: str) -> Rows:
    """Run the tests that have `cuda` or `gpu` in their names, in the files where one needs a GPU."""
    root = PACKAGE.parents[1]
    files = [str(file) for file in root.glob("tests/**/test_*.py") if SKIPS_WITHOUT_ONE.search(file.read_text("utf-8"))]
    if not files:
        return {"pytest": {"status": "not run", "reason": "The tests come only with a clone."}}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", "-q", "-k", "cuda or gpu", f"--junitxml={report}", *sorted(files)]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=PARTS["tests"][1] - 10)
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    counts = Counter(next((child.tag for child in case), "passed") for case in cases)
    if done.returncode:
        return {"pytest": {"status": "failed", **counts, "output": (done.stdout + done.stderr)[-20_000:]}}
    return {"pytest": {"status": "passed" if counts["passed"] else "not run", **counts}}


def has_the_well() -> bool:
    """Whether The Well's models can be built. The rest of the check does without them."""
    return importlib.util.find_spec("the_well") is not None


class _Spectral(nn.Module):
    """What is unusual in The Well's models, in torch alone: a 3-D convolution, FFTs and complex weights."""

    def __init__(self) -> None:
        super().__init__()
        self.lift = nn.Conv3d(2, 4, 3, padding=1)
        self.modes = nn.Parameter(torch.randn(4, 8, 8, 5, dtype=torch.cfloat))

    def forward(self, x: Tensor) -> Tensor:
        return torch.fft.irfftn(torch.fft.rfftn(self.lift(x), dim=(2, 3, 4)) * self.modes, dim=(2, 3, 4))


def _drawn(model: nn.Module, *shape: int) -> Tensor:
    like = next(model.parameters())
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(like.device, like.real.dtype)


def _towards_one(*shape: int) -> Losses:
    return lambda model: lambda _: (model(_drawn(model, *shape)) - 1).square().mean()


def fluid(architecture: str, profile: str, grid: tuple[int, ...], rows: int) -> tuple[nn.Module, Losses]:
    """One of The Well's models at a profile's size, with the loss of pretraining on random frames."""
    network = build_network(architecture, fluid_backbones.sizes(profile, architecture, len(grid)), CHANNELS, grid)
    statistics = {"mean": np.zeros(CHANNELS), "std": np.ones(CHANNELS), "std_delta": np.ones(CHANNELS)}

    def losses(model: nn.Module) -> Callable[[int], Tensor]:
        frames = _drawn(model, rows, HISTORY + 1, CHANNELS, *grid)
        return lambda _: vrmse(model(frames[:, :-1]), frames[:, -1]).mean()

    return Forecaster(network, list(map(str, range(CHANNELS))), statistics), losses


def of_each_study() -> Iterator[tuple[str, nn.Module, Losses]]:
    """Each with its name, on the CPU. The plant trains in numpy, so it gives the torch copy that audits open."""
    recipes = {name: backbones.recipe(Settings("smoke", device="cpu"), name) for name in ENCODINGS}
    stream = StreamArchitecture(blocks=2, width=32, heads=2, context=49, bins=50)
    recipes["token stream"] = backbones.StreamRecipe(stream, Schedule(1, 1e-3), 4, 0)
    for name, recipe in recipes.items():
        yield f"orbits, {name}", backbones.untrained(recipe.architecture, 0), recipe.losses
    yield "bound", Hourglass(), _towards_one(64, 2)
    for name, network in {"MLP": Perceptron(), "convolution": Convolution(), "transformer": Transformer()}.items():
        yield f"calibration, {name}", network, _towards_one(64, *network.shape)
    trained = plant.train(recipe=plant.Recipe(pretrain_steps=20, posttrain_steps=20))
    yield "plant", plant.TorchStep(trained.posttrained).float(), _towards_one(64, 8)
    yield "fluids, a Fourier layer", _Spectral(), _towards_one(2, 2, 8, 8, 8)
    for name in ARCHITECTURES if has_the_well() else ():
        yield f"fluids, {name}", *fluid(name, "smoke", (32, 16, 16), 2)


def _judged(gaps: dict[str, float], agreed: bool = True, **more: Any) -> dict[str, Any]:
    within = agreed and all(gap <= TOLERANCES[name] for name, gap in gaps.items())
    return {"status": "passed" if within else "failed", **gaps, **more}


def audits(device: str) -> Rows:
    """A network that was trained on angular momentum, through the whole ladder."""

    def momentum(x: Tensor) -> Tensor:
        return x[:, 0] * x[:, 3] - x[:, 1] * x[:, 2]

    with seeded(0):
        x = torch.randn(4000, 8)
        model = nn.Sequential(nn.Linear(8, 32), nn.GELU(), nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 1))
    train(model, lambda _: (model(x[:2000])[:, 0] - momentum(x[:2000])).square().mean(), Schedule(200, 2e-2))
    fitting, test = ([(part, momentum(part))] for part in (x[2000:3500], x[3500:]))
    ladder: dict[str, Any] = {
        "rivals": {"one term": lambda x: x[:, 0] * x[:, 3]},
        "implied": lambda _, output: output[:, 0],
        "intervene": True,
    }
    reports = [
        audit(copy.deepcopy(model).to(place), fitting, test, ["1", "3"], **ladder)
        for place in ("cpu", Settings(device=device).device)
    ]
    # Each device draws its own random weights.
    cpu, other = (report.scores.query("method != 'random_weights'")["r2"].to_numpy() for report in reports)
    answers = [report.answers() for report in reports]
    gaps = {"R² gap": float(np.abs(cpu - other).max())}
    return {"the ladder": _judged(gaps, answers[0] == answers[1], answers=answers[1])}


def _step(model: nn.Module, losses: Losses, device: str, *, bfloat16: bool = False) -> tuple[float, Tensor]:
    """The loss and the gradient of one step of the training loop, on a copy."""
    model = copy.deepcopy(model).to(device)
    gradient: list[Tensor] = []

    def keep(_: int) -> None:
        gradient.extend(p.grad.flatten().to("cpu", torch.cdouble) for p in model.parameters() if p.grad is not None)

    [loss] = train(model, losses(model), Schedule(1, 1e-3), after_step=keep, mixed_precision=bfloat16)
    return loss, torch.cat(gradient)


def compare_step(model: nn.Module, losses: Losses, device: str) -> dict[str, Any]:
    """Relative gaps to the CPU. In bfloat16 the gradient need only be finite."""
    (loss, gradient), (other, its_gradient) = (_step(model, losses, place) for place in ("cpu", device))
    rough, rough_gradient = _step(model, losses, device, bfloat16=True)
    gaps = {
        "loss gap": abs(other / loss - 1),
        "gradient gap": ((its_gradient - gradient).norm() / gradient.norm()).item(),
        "bfloat16 loss gap": abs(rough / loss - 1),
    }
    return _judged(gaps, bool(rough_gradient.isfinite().all()))


def steps(device: str) -> Rows:
    """One training step of each study."""
    place = Settings(device=device).device
    with seeded(0):
        rows = {name: compare_step(model, losses, place) for name, model, losses in of_each_study()}
    return rows if has_the_well() else rows | {"fluids, The Well's models": NO_WELL}


def _settings(device: str) -> Settings:
    """The paper's sizes on a GPU, and the smallest on a CPU."""
    return Settings("smoke" if Settings(device=device).device == "cpu" else "paper", device=device)


def _clock(settings: Settings) -> float:
    if settings.device != "cpu":
        torch.cuda.synchronize()
    return time.perf_counter()


def _best_seconds(settings: Settings, work: Callable[[], object]) -> float:
    times = []
    for _ in range(2):
        started = _clock(settings)
        work()
        times.append(_clock(settings) - started)
    return min(times)


@torch.no_grad()
def audit_speed(device: str) -> Rows:
    """The floor is one forward pass and each layer's scatter matrix in float64, all on the device."""
    settings = _settings(device)
    width, batches = settings.pick(smoke=(32, 4), laptop=(768, 55))
    with seeded(0):
        sizes = [32] + [width] * (LAYERS - 1)
        model = nn.Sequential(*(nn.Sequential(nn.Linear(size, width), nn.GELU()) for size in sizes)).to(settings.device)
        data = [(x, x[:, 0] * x[:, 1] + x[:, 2].sin()) for x in torch.randn(batches, BATCH, 32)]

    def floor() -> None:
        for x, _ in data:
            h = x.to(settings.device)
            for layer in model:
                h = layer(h)
                torch.mm(h.double().T, h.double())

    tested = math.ceil(batches / 11)
    least = _best_seconds(settings, floor)
    taken = _best_seconds(settings, partial(audit, model, data[tested:], data[:tested], "*", controls=()))
    found = {"width": width, "samples": batches * BATCH, "seconds": taken, "over the floor": taken / least}
    return {"without controls": {"status": "measured", **found}}


def _against_plan(
    settings: Settings, model: nn.Module, losses: Losses, planned: float, micro_batches: int = 1
) -> dict[str, Any]:
    """Two steps, of which the second is timed. A GPU's memory is the tensors' peak, and a CPU's that of the process."""
    gc.collect()
    if on_gpu := settings.device != "cpu":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    model = model.to(settings.device)
    times = []
    train(
        model,
        losses(model),
        Schedule(2, 1e-4),
        after_step=lambda _: times.append(_clock(settings)),
        micro_batches=micro_batches,
        mixed_precision=settings.mixed_precision,
    )
    peak = (torch.cuda.max_memory_allocated() if on_gpu else peak_bytes()) / 1e9
    found = {"seconds a step": times[1] - times[0], "gigabytes": peak, "planned gigabytes": planned}
    if not on_gpu:
        return {"status": "measured", **found}
    reserved = {"reserved gigabytes": torch.cuda.max_memory_reserved() / 1e9}
    return {"status": "passed" if peak + PROCESS <= planned else "failed", **found, **reserved}


def orbit_step(device: str) -> Rows:
    """A whole batch of the token model, with the making of its data."""
    settings = _settings(device)
    recipe = backbones.recipe(settings, "tokens")
    need = backbones.pretraining_need(settings, [recipe])
    model = backbones.untrained(recipe.architecture, 0)
    row = _against_plan(settings, model, recipe.losses, need.gpu_memory or need.memory, recipe.micro_batches)
    return {"tokens": row | {"days of pretraining": row["seconds a step"] * recipe.schedule.steps / 86_400}}


def fluid_steps(device: str) -> Rows:
    """One window of the envelope through each of The Well's models."""
    if not has_the_well():
        return {"The Well's models": NO_WELL}
    settings = _settings(device)
    grid = settings.pick(smoke=(32, 16, 16), laptop=REAL["convection"].grid)
    planned = PROCESS + network_gigabytes(Case(settings, "convection", grid), "pretraining")
    return {name: _against_plan(settings, *fluid(name, settings.profile, grid, 1), planned) for name in ARCHITECTURES}
