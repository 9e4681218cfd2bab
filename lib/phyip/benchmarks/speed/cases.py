"""The rows of the table. Each function makes the inputs, and gives the call and what it is held against."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import phyip
from phyip import checks
from phyip.arrays import Array
from phyip.benchmarks.examine_errors import DT, SETTLED, exact
from phyip.benchmarks.speed import plain
from phyip.runs.published import sources

INPUTS = 32
BATCH = 1000

Works = tuple[Callable[[], object], Callable[[], object]]


class Case(NamedTuple):
    """One row: its three descriptions, what makes its two works, and the optional packages that it needs."""

    call: str
    size: str
    against: str
    make: Callable[[], Works]
    needs: tuple[str, ...] = ()


def perceptron(width: int, layers: int, inputs: int = INPUTS) -> nn.Sequential:
    """With random weights."""
    sizes = [inputs] + [width] * (layers - 1)
    return nn.Sequential(*(nn.Sequential(nn.Linear(size, width), nn.GELU()) for size in sizes))


def transformer(width: int, layers: int) -> nn.Sequential:
    """With random weights."""
    blocks = (nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, batch_first=True) for _ in range(layers))
    return nn.Sequential(nn.Linear(INPUTS, width), *blocks)


def batches(count: int, *shape: int) -> list[tuple[Tensor, Tensor]]:
    """Normal inputs of this shape with their features last, and a target that is not linear in them."""
    return [(x, x[..., 0] * x[..., 1] + x[..., 2].sin()) for x in torch.randn(count, *shape, INPUTS)]


def _python(*arguments: str) -> None:
    """Run Python in an empty folder, with an empty store."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"OMP_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1", "PHYIP_STORE": folder}
        subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)


def _importing(names: str, floor: str) -> Works:
    return partial(_python, "-c", f"from phyip import {names}"), partial(_python, "-c", f"import {floor}")


def _running(chapter: str, profile: str) -> Works:
    [notebook] = (sources() / "notebooks").glob(f"{chapter}_*.ipynb")
    command = "import sys, phyip.cli; sys.exit(phyip.cli.main())"
    ours = partial(_python, "-c", command, "run", chapter, "-p", "profile", profile, "--out", "out.ipynb")
    return ours, partial(_python, "-m", "papermill", str(notebook), "out.ipynb", "-p", "profile", profile)


def _scoring(*shape: int) -> Works:
    target, noise = np.random.default_rng(0).normal(size=(2, *shape))
    return partial(phyip.score, target + noise, target, vector=False), partial(plain.bootstrap, target + noise, target)


def _choosing(rows: int, width: int) -> Works:
    data = batches(1, rows)
    features, target = plain.outputs(perceptron(width, 1), data)[0], data[0][1].numpy()
    plain.ridge_cv(features[:10], target[:10])  # loads scikit-learn
    ours = partial(phyip.fit_probe, features, target, "auto", standardise=True)
    return ours, partial(plain.ridge_cv, features, target)


def auditing(rows: int, width: int, layers: int, *, controls: bool = True, peer: bool = False) -> Works:
    """The other work is done for as many models as the audit's last call took, with its random draws."""
    model = perceptron(width, layers)
    train, test = batches(rows // BATCH, BATCH), batches(max(1, rows // BATCH // 10), BATCH)
    features = plain.outputs(nn.Sequential(model[0]), train)[0].astype(float)
    options: dict[str, Any] = {} if controls else {"controls": ()}
    draws = [0]

    def ours() -> float:
        report = phyip.audit(model, train, test, "*", **options)
        draws[0] = report.settings["draws"]
        return float(report.estimate().value)

    def by_hand() -> float:
        return plain.probes_by_hand([model, *(perceptron(width, layers) for _ in range(draws[0]))], train, test)[0]

    return ours, by_hand if peer else lambda: plain.audit_floor(model, train, test, features, 1 + draws[0])


class _NeuralOde(nn.Module):
    """Follows a learned field for one unit of time, in 20 steps of the midpoint rule."""

    def __init__(self) -> None:
        super().__init__()
        self.field = nn.Sequential(*perceptron(32, 2, inputs=2), nn.Linear(32, 2))

    def forward(self, state: Tensor) -> Tensor:
        for _ in range(20):
            state = state + self.field(state + self.field(state) / 40) / 20
        return state


def _auditing_a_solver() -> Works:
    model = _NeuralOde()
    *train, test = [(x, (model(x) - x).detach()) for x in torch.randn(4, 300, 2)]
    rivals = {"spring": lambda x: -x, "pendulum": lambda x: -x.sin()}
    options: dict[str, Any] = {"rivals": rivals, "implied": lambda x, output: output - x, "intervene": True}
    ours = partial(phyip.audit, model, train, [test], "field.1", calls=0, **options)
    recorder = _Recorder()
    with model.register_forward_hook(lambda _, given, __: recorder.calls.append(partial(model.forward, *given))):
        ours()
    return ours, torch.no_grad()(recorder.replay)


class _Recorder:
    """Notes each call of the functions that it wraps, so that the calls can be made again with nothing else."""

    def __init__(self) -> None:
        self.calls: list[Callable[[], object]] = []

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*arrays: Any, **constants: float) -> Any:
            self.calls.append(partial(function, *map(np.copy, arrays), **constants))
            return function(*arrays, **constants)

        return noted

    def replay(self) -> None:
        for each in self.calls:
            each()


def _examining(rows: int, width: int) -> Works:
    system = SETTLED["gravity"]
    law, (true, rival) = partial(exact, system, "true"), system.constants
    states = system.starts(rows, np.random.default_rng(0))
    network = nn.Sequential(nn.Flatten(), perceptron(width, 3, inputs=4), nn.Linear(width, 4)) if width else None

    @torch.no_grad()
    def step(now: Array) -> Array:
        """The true step with a network's small correction, so that no rollout blows up."""
        correction = network(torch.tensor(now, dtype=torch.float32)).numpy().reshape(now.shape) if network else 0
        return np.asarray(law(now) + 0.01 * DT * correction)

    def examine(wrap: Callable[[Any], Any]) -> object:
        asked = {
            "step": checks.Predicts(),
            "energy": checks.Conserves(wrap(lambda s: np.square(s[:, 1]).sum(1) / 2 + system.potential(s[:, 0], true))),
            "mirror": checks.Symmetric(wrap(np.negative)),
            "far": checks.Avoids(wrap(lambda s: s[:, 0, 0] > 3)),
            "push": checks.Responds(wrap(lambda s: 1.1 * s)),
            "law": checks.WhichLaw({"true": wrap(law), "rival": wrap(partial(law, c=rival))}),
            "constant": checks.Fit(wrap(law), c=rival),
        }
        return phyip.examine(wrap(step), states, asked, truth=wrap(law), steps=100)

    recorder = _Recorder()
    examine(recorder)
    return partial(examine, lambda function: function), recorder.replay


def _adapting(network: Callable[[int, int], nn.Sequential], layers: int, steps: int, *shape: int) -> Works:
    model, data = network(64, layers), batches(8, *shape)
    plain.fine_tune(model, 64, data, 1)  # loads torch's optimiser
    ours = partial(phyip.adapt, model, data, layer=str(len(model) - 1), steps=steps)
    return ours, partial(plain.fine_tune, model, 64, data, steps)


def _comparing(rows: int, width: int, layers: int) -> Works:
    before, after, data = perceptron(width, layers), perceptron(width, layers), batches(rows // BATCH, BATCH)
    return partial(phyip.compare, before, after, data, "*"), partial(plain.cka, before, after, data)


def _extrapolating(network: Callable[[int, int], nn.Sequential], tasks: int, *shape: int) -> Works:
    model, data = network(64, 2), batches(12, *shape)
    states = [(x, x[..., :2]) for x, _ in data]
    options: dict[str, Any] = {"layer": str(len(model) - 1), "methods": "full", "learning_rate": 1e-3, "tasks": tasks}
    ours = partial(phyip.inductive_bias, model, states[:2], states[2:], **options)
    return ours, lambda: [plain.fine_tune(model, 64, data[:2], 100) for _ in range(tasks)]


def _discovering(rows: int, columns: int) -> Works:
    from pyoperon.sklearn import SymbolicRegressor

    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, (rows, columns))
    target = (x[:, 0] * x[:, 1] ** 2 / 2 + x[:, 0] / x[:, -1]) * rng.normal(1, 0.01, rows)
    ours = partial(phyip.discover, {f"x{at}": column for at, column in enumerate(x.T)}, target)
    return ours, partial(
        SymbolicRegressor(max_evaluations=100_000, random_state=0, n_threads=1).fit, x[:2500], target[:2500]
    )


SMALL, MIDDLE, LARGE = (2000, 64, 2), (20_000, 128, 4), (50_000, 768, 4)
LAYERS = "{:,} rows, width {}, {} layers".format
GRAMS, DRAWS = "Floor: forward passes and Gram matrices", "Floor: the same, with the random copies"
GIVEN, LOOP, TUNES = "Floor: the functions that it is given", "Peer: a plain AdamW loop", "Floor: its fine-tunes"
BOOTSTRAP, RIDGE, CKA = "Peer: a numpy bootstrap of R² alone", "Peer: `RidgeCV`", "Peer: the textbook CKA in numpy"
OPERON, PAPERMILL = "Peer: Operon, for 100,000 evaluations", "Peer: papermill"

CASES = [
    Case("First import", "`score`", "Floor: importing numpy", partial(_importing, "score", "numpy")),
    Case("", "`audit` and `adapt`", "Floor: importing torch", partial(_importing, "audit, adapt", "torch")),
    Case("`score`", "200 trajectories of 20 steps", BOOTSTRAP, partial(_scoring, 200, 20)),
    Case("", "10,000 of 100 steps", BOOTSTRAP, partial(_scoring, 10_000, 100)),
    Case("`fit_probe`, choosing alpha", "2,000 rows, width 64", RIDGE, partial(_choosing, *SMALL[:2]), ("sklearn",)),
    Case("", "25,000 rows, width 768", RIDGE, partial(_choosing, 25_000, 768), ("sklearn",)),
    Case("`audit`, no controls", LAYERS(*SMALL), GRAMS, partial(auditing, *SMALL, controls=False)),
    Case("", LAYERS(*LARGE), GRAMS, partial(auditing, *LARGE, controls=False)),
    Case("`audit`", LAYERS(*SMALL), DRAWS, partial(auditing, *SMALL)),
    Case("", LAYERS(*LARGE), DRAWS, partial(auditing, *LARGE)),
    Case("", LAYERS(*MIDDLE), f"{RIDGE} on the same layers", partial(auditing, *MIDDLE, peer=True), ("sklearn",)),
    Case("`audit`, all five questions", "A neural ODE, 900 rows", "Floor: its calls of the model", _auditing_a_solver),
    Case("`examine`, seven checks", "A numpy formula, 200 states", GIVEN, partial(_examining, 200, 0)),
    Case("", "A perceptron of width 256, 1,000 states", GIVEN, partial(_examining, 1000, 256)),
    Case("`adapt`", "A perceptron of width 64, 300 steps", LOOP, partial(_adapting, perceptron, 2, 300, 64)),
    Case("", "A transformer of 6 blocks, 50 steps", LOOP, partial(_adapting, transformer, 6, 50, 8, 48)),
    Case("`compare`", LAYERS(*SMALL), CKA, partial(_comparing, *SMALL)),
    Case("", LAYERS(20_000, 512, 4), CKA, partial(_comparing, 20_000, 512, 4)),
    Case("`inductive_bias`", "A perceptron, 10 tasks", TUNES, partial(_extrapolating, perceptron, 10, 32)),
    Case("", "A transformer of 2 blocks, 4 tasks", TUNES, partial(_extrapolating, transformer, 4, 16, 16)),
    Case("`discover`", "100 rows, 2 variables", OPERON, partial(_discovering, 100, 2), ("pyoperon",)),
    Case("", "10,000 rows, 6 variables", OPERON, partial(_discovering, 10_000, 6), ("pyoperon",)),
    Case("`phyip run`", "Chapter 3 at the `smoke` size", PAPERMILL, partial(_running, "03", "smoke"), ("papermill",)),
    Case("", "Chapter 8 at the published size", PAPERMILL, partial(_running, "08", "laptop"), ("papermill",)),
]
