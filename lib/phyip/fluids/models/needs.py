"""What the fluid study needs of the machine, and the pretraining of all its backbones."""

import math
from collections.abc import Mapping
from functools import partial

from phyip.fluids.models import backbones
from phyip.fluids.models.forecaster import ARCHITECTURES
from phyip.fluids.system import analogues
from phyip.fluids.system.cases import Case
from phyip.fluids.system.flows import FLOWS
from phyip.fluids.system.labels import MOST_KEPT, MOST_KEPT_BYTES
from phyip.runs.scale.distributed import Team
from phyip.runs.scale.needs import Need

# The Well's own figures: gigabytes, cells and channels.
REAL = {"layer": (6.9, (128, 384), 4), "convection": (570, (256, 128, 256), 6), "blast": (268, (64, 64, 64), 6)}
BYTES_PER_CELL = 12_000  # the activations that training an FNO of width 128 keeps, which are the largest


def pretrains(case: Case) -> bool:
    """Whether this case's backbones are trained here, and not loaded."""
    settings = case.settings
    return not case.checkpoints and bool(case.path or settings.retrain or settings.profile != "laptop")


def _paper_weights(axes: int) -> float:
    """Gigabytes in the largest model, an FNO: four blocks of complex weights."""
    sizes = backbones.sizes("paper", "FNO", axes)
    return 4 * 8 * sizes["hidden_channels"] ** 2 * sizes["modes1"] ** (axes - 1) * (sizes["modes1"] // 2 + 1) / 1e9


def needs(cases: Mapping[str, Case]) -> list[Need]:
    """What each flow needs of the machine."""
    found = []
    for name, case in cases.items():
        size, full_grid, channels = REAL[name]
        counterpart, paper = FLOWS[name].counterpart, case.settings.profile == "paper"
        if not case.path and not paper:
            splits = analogues.SPLITS[0 if pretrains(case) else 1 :]
            runs = sum(len(analogues.run_values(case.settings, name, split)) for split in splits)
            frames = len(analogues.sized(name, case.settings.profile).times)
            disk = runs * frames * channels * math.prod(case.grid) * 4 / 1e9
            found.append(Need(case.title, f"{runs} runs that it simulates", disk + 0.1, 3))
            continue
        cells = math.prod(case.grid if case.path else full_grid)
        weights = _paper_weights(len(full_grid)) if paper else 0.01
        # Training holds the weights, their gradients and two moments. Fine-tuning keeps its windows in memory.
        working = 4 * weights + max(cells, backbones.CELLS_AT_ONCE * paper) * BYTES_PER_CELL / 1e9
        memory = 3 + 4 * weights + 2 * min(MOST_KEPT * 16 * channels * cells, MOST_KEPT_BYTES) / 1e9
        lacking = (
            f"It needs The Well's {counterpart}. Fetch it with: the-well-download --base-path DIR --dataset "
            f"{counterpart}, and give DIR/datasets as well_path."
        )
        found.append(
            Need(
                counterpart,
                f"{case.path or 'The Well'}, {size:g} GB as published",
                disk=0.1 + 5 * weights + 0.5 * paper,  # two FNOs, one checkpoint with its moments, and the U-Nets
                memory=memory + working * (case.settings.device == "cpu" and not paper),
                gpu_memory=working if paper or case.settings.device != "cpu" else 0,
                lacking="" if case.path else lacking,
            )
        )
    return found


def pretrain_all(cases: Mapping[str, Case]) -> None:
    """Pretrain every backbone that is not shipped or stored, one after another. Under torchrun they are shared."""
    for case in filter(pretrains, cases.values()):
        if not case.path:
            Team.current().from_leader(partial(analogues.ensure, case.settings, case.flow, "train"))
        for architecture in ARCHITECTURES:
            backbones.load(case, architecture)
