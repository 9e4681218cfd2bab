"""Where the modules of release 0.1.0 are now. Each still imports by its old path."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# An old module, and those that now hold its names.
MOVED: dict[str, tuple[str, ...]] = {
    "bound.geometry": ("bound.figures",),
    "bound.network": ("bound.models",),
    "bound.pendulum": ("bound.system",),
    "bound.planted": ("bound.models",),
    "bound.terms": ("bound.experiments", "bound.models", "bound.system"),
    "calibration.planted": ("calibration.models",),
    "fluids.activity": ("fluids.experiments.activations",),
    "fluids.analogues": ("fluids.system.analogues",),
    "fluids.backbones": ("fluids.models.backbones",),
    "fluids.cases": ("fluids.system.cases",),
    "fluids.film": ("fluids.figures.film",),
    "fluids.flows": ("fluids.system.flows",),
    "fluids.forecasts": ("fluids.experiments.forecasts",),
    "fluids.labels": ("fluids.system.labels",),
    "fluids.published": ("fluids.models.published",),
    "fluids.quantities": ("fluids.system.quantities",),
    "fluids.solver": ("fluids.system.solver",),
    "fluids.solver.checks": ("fluids.system.solver.checks",),
    "fluids.solver.gas": ("fluids.system.solver.gas",),
    "fluids.solver.kernel": ("fluids.system.solver.kernel",),
    "fluids.study": ("fluids.models.needs", "fluids.experiments.activations"),
    "fluids.subjects": ("fluids.models.networks",),
    "fluids.well": ("fluids.system.well",),
    "fluids.well.geometry": ("fluids.system.well.geometry",),
    "fluids.well.headers": ("fluids.system.well.headers",),
    "fluids.well.reader": ("fluids.system.well.reader",),
    "fluids.well.statistics": ("fluids.system.well.statistics",),
    "fluids.well.writer": ("fluids.system.well.writer",),
    "orbits.backbones": ("orbits.models.backbones",),
    "orbits.best_chance": ("orbits.experiments.short_context",),
    "orbits.checkpoints": ("orbits.models.checkpoints",),
    "orbits.ephemeris": ("orbits.system.ephemeris",),
    "orbits.figures.meaning": ("orbits.figures.collapse",),
    "orbits.formulas": ("orbits.experiments.formulas",),
    "orbits.imported": ("orbits.models.checkpoint_settings",),
    "orbits.kepler": ("orbits.system.kepler",),
    "orbits.manifold": ("orbits.experiments.maps",),
    "orbits.model": ("orbits.models.transformer",),
    "orbits.needs": ("orbits.models.needs",),
    "orbits.notice": ("orbits.figures.banner",),
    "orbits.observer": ("orbits.experiments.observer",),
    "orbits.populations": ("orbits.system.populations",),
    "orbits.power_law": ("orbits.system.power_law",),
    "orbits.quality": ("orbits.experiments.forecasts",),
    "orbits.readers": ("orbits.experiments.probes", "orbits.experiments.tuning"),
    "orbits.solar": ("orbits.experiments.planets",),
    "orbits.spring_widget": ("orbits.figures.spring_widget",),
    "orbits.stream": ("orbits.models.stream",),
    "orbits.stream_model": ("orbits.models.stream_model",),
    "orbits.task": ("orbits.experiments.task",),
    "orbits.worlds": ("orbits.experiments.other_laws",),
    "plant.checks": ("plant.system.checks",),
    "plant.constants": ("plant.figures.constants",),
    "plant.control": ("plant.system.control",),
    "plant.data": ("plant.system.data",),
    "plant.dynamics": ("plant.system.dynamics",),
    "plant.evidence": ("plant.experiments.intervals",),
    "plant.loss": ("plant.models.loss",),
    "plant.model": ("plant.models.network",),
    "plant.probes": ("plant.models.torch_copy", "plant.figures.many_seeds"),
    "plant.protocol": ("plant.experiments.protocol",),
    "plant.study_figures": ("plant.figures.many_seeds", "plant.figures.tables"),
    "plant.tasks": ("plant.system.tasks",),
    "plant.training": ("plant.models.training",),
    "plant.widget": ("plant.figures.widget",),
    "probing.audit": ("probing.auditing.audit",),
    "probing.batches": ("probing.data.batches",),
    "probing.calling": ("probing.features.calling",),
    "probing.capture": ("probing.features.capture",),
    "probing.evaluation": ("probing.auditing.evaluation",),
    "probing.extra_readouts": ("probing.auditing.extra_readouts",),
    "probing.fit": ("probing.probes.fit",),
    "probing.grids": ("probing.data.grids",),
    "probing.inspection": ("probing.auditing.inspection", "probing.auditing.memory"),
    "probing.keys": ("probing.data.keys",),
    "probing.random_weights": ("probing.features.random_weights",),
    "probing.raw_inputs": ("probing.raw.inputs", "probing.raw.codes"),
    "probing.readouts": ("probing.probes.readouts",),
    "probing.report": ("probing.reporting.report", "probing.reporting.storage"),
    "probing.report_figure": ("probing.reporting.figure",),
    "probing.ridge": ("probing.probes.ridge",),
    "probing.samples": ("probing.data.samples",),
    "probing.sources": ("probing.features.sources",),
    "probing.survey": ("probing.data.survey",),
    "probing.tables": ("probing.reporting.tables",),
    "probing.threads": ("probing.auditing.threads",),
    "probing.verdict": ("probing.auditing.verdict",),
    "runs.archive": ("runs.store.archive",),
    "runs.backbones": ("runs.training.pretraining",),
    "runs.cards": ("runs.display.cards",),
    "runs.distributed": ("runs.scale.distributed",),
    "runs.files": ("runs.store.files",),
    "runs.fingerprint": ("runs.store.fingerprint",),
    "runs.gradients": ("runs.training.gradients",),
    "runs.ledger": ("runs.claims.ledger",),
    "runs.machine": ("runs.scale.machine",),
    "runs.needs": ("runs.scale.needs",),
    "runs.page": ("runs.display.page",),
    "runs.parallel": ("runs.grid.workers",),
    "runs.plan": ("runs.scale.plan",),
    "runs.precision": ("runs.training.precision",),
    "runs.scratch": ("runs.store.scratch",),
    "runs.tables": ("runs.display.tables",),
    "runs.verdicts": ("runs.claims.verdicts",),
}

# An old name, and its new one. Its old module must be in `MOVED`.
RENAMED: dict[str, str] = {
    "fluids.activity.activity": "activations",
    "fluids.forecasts.film": "example_run",
    "fluids.labels.labels": "true_totals",
    "fluids.subjects.Subject": "Network",
    "orbits.readers.Reader": "LayerProbe",
    "orbits.readers.head": "predict",
    "orbits.solar.at_step": "planet_windows",
    "orbits.solar.split": "split_windows",
    "orbits.task.best_chance_orbits": "search_orbits",
    "orbits.task.rate": "score",
    "plant.constants.of_control": "control_constants",
    "plant.constants.of_model": "model_constants",
    "plant.constants.of_plant": "plant_constants",
    "plant.constants.of_tasks": "task_constants",
    "plant.protocol.Exam": "EvaluationSet",
    "plant.protocol.control": "control_scores",
}


class _OldModule(ModuleType):
    """Reads and sets each name in the module that holds it now."""

    def _homes(self) -> list[ModuleType]:
        return [importlib.import_module(f"phyip.{home}") for home in MOVED[self.__name__.removeprefix("phyip.")]]

    def _find(self, name: str) -> tuple[ModuleType, str]:
        name = RENAMED.get(f"{self.__name__.removeprefix('phyip.')}.{name}", name)
        for home in self._homes():
            if hasattr(home, name):
                return home, name
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for each in dir(self) if not each.startswith("_")]
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(*self._find(name))

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("__") or isinstance(value, _OldModule):
            super().__setattr__(name, value)
        else:
            setattr(*self._find(name), value)

    def __dir__(self) -> list[str]:
        return sorted({name for home in self._homes() for name in dir(home)})


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith("phyip.") or (old := name.removeprefix("phyip.")) not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=any(other.startswith(f"{old}.") for other in MOVED))

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def install() -> None:
    """Let Python's import system find the old paths."""
    # It goes first, since an upgraded clone keeps old folders of bytecode, which would import as empty packages.
    sys.meta_path.insert(0, _Finder())
