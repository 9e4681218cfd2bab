"""Paper 1's headline experiment on token models of growing size, up to the paper's 12 blocks of width 768.

Only the size changes along the series: every model sees the same orbits, for as many steps, as the book's own.
`python -m phyip.benchmarks.sizes` runs it, and `size_record` keeps what it finds.
"""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import nn

from phyip.adaptation import Adapted, compare
from phyip.arrays import Array
from phyip.orbits import backbones, readouts, task
from phyip.orbits.observer import MAPPED_ORBITS, QUANTITIES
from phyip.orbits.readings import CLOSEST, READINGS, TARGETS, Reading
from phyip.orbits.simulation import Orbits
from phyip.orbits.transformer import OrbitTransformer
from phyip.probing.fitting import fit_probe
from phyip.probing.scores import score
from phyip.runs.results import Row
from phyip.runs.settings import Settings

SHORT, LONG = 300, 10_000  # steps of fine-tuning: the chapters' and the paper's
HEAD_WIDTH = 64  # as in the paper's model. The narrow ones keep the book's four heads


@dataclass(frozen=True)
class Size:
    """A transformer's depth and width."""

    blocks: int
    width: int

    def __str__(self) -> str:
        return f"{self.blocks}x{self.width}"


# Each has about six times the weights of the one before. The second is the book's own, and the last the paper's.
SERIES = (Size(3, 32), Size(6, 64), Size(12, 128), Size(12, 320), Size(12, 768))
ON_CPU, ON_GPU = SERIES[:3], SERIES[1:]


def recipe(size: Size, seed: int, settings: Settings) -> backbones.Recipe:
    """The recipe of the book's token backbones, at another size.

    The learning rate falls with the square root of the width, to 8.7e-4 at the paper's, where Vafa et al. use 6e-4.
    """
    book = backbones.recipe(settings, "tokens", seed)
    heads = max(book.architecture.heads, size.width // HEAD_WIDTH)
    architecture = replace(book.architecture, blocks=size.blocks, width=size.width, heads=heads)
    rate = book.schedule.learning_rate * (book.architecture.width / size.width) ** 0.5
    return replace(book, architecture=architecture, schedule=replace(book.schedule, learning_rate=rate))


@contextmanager
def _tensor_cores() -> Iterator[None]:
    """Let a GPU multiply matrices in TF32. Only training does, and every measurement is made in float32."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


@dataclass(frozen=True)
class Protocol:
    """The paper's measurements on one model. Most give rows of the record."""

    model: OrbitTransformer
    data: task.Data
    settings: Settings

    def gate(self) -> Iterator[Row]:
        """The quantities of the book's gate, on the orbits that are scored."""
        for quantity, estimate in CLOSEST.gate(self.model, self.data.ood, self.settings).items():
            yield {"quantity": quantity, "value": estimate.value, "low": estimate.low, "high": estimate.high}

    def scores(self, method: str, target: str, prediction: Array, **labels: Any) -> Iterator[Row]:
        """A prediction's ρ and MAPE under each reading of the paper that has its target."""
        for reading in READINGS:
            if reading.target == target:
                yield {"method": method, **labels, **vars(reading)} | self._score(prediction, reading)

    def _score(self, prediction: Array, reading: Reading = CLOSEST) -> dict[str, float]:
        return {name: found.value for name, found in reading.score(prediction, self.data.ood, self.settings).items()}

    def probes(
        self, method: str, extract: Callable[[Orbits], readouts.Features], targets: Sequence[str], **labels: Any
    ) -> Iterator[Row]:
        """The linear probe on the layer that the validation orbits choose."""
        extract = readouts.remembering(extract)
        for target in targets:
            probe = readouts.choose_probe(extract, self.data.train, self.data.validation, target=TARGETS[target])
            yield from self.scores(method, target, probe(extract(self.data.ood)), layer=probe.layer, **labels)

    def by_block(self) -> Iterator[Row]:
        """The linear probe and the MLP probe on each block."""
        labels = CLOSEST.labels(self.data.train)
        for layer, features in readouts.block_features(self.model, self.data).items():
            linear = fit_probe(features["train"], labels)
            mlp = readouts.fit_mlp_probe(features, self.data, self.settings, CLOSEST.labels)
            for method, predict in {"probe": linear.predict, "mlp_probe": mlp.predict}.items():
                yield {"method": method, "layer": layer} | self._score(predict(features["ood"]))

    def fine_tune(self, target: str, steps: int, rate: float = readouts.PAPER_RATE) -> Adapted:
        """The full fine-tune on the paper's 80 labels."""
        narrow = self.data.narrow
        labelled = task.few_labels(narrow, self.settings.seed)
        options: dict[str, Any] = {"weights": labelled, "target": TARGETS[target], "store": True}
        with _tensor_cores():
            return readouts.fine_tune(
                self.model, narrow, "full", self.settings, steps=steps, learning_rate=rate, **options
            )

    def drift(self, tuned: nn.Module) -> Iterator[Row]:
        """For each block, its CKA and weight change, and the change in its neurons' ρ with each quantity (Eq. 9)."""
        states = task.state_batches(self.data.ood[::2], QUANTITIES)
        found = compare(self.model, tuned, states, "blocks.*", neurons="blocks.*.mlp.c_proj")
        erased = found.erasure.pivot(index="layer", columns="quantity", values="change")
        for row in found.layers.itertuples():
            changes = {quantity: erased.loc[f"{row.layer}.mlp.c_proj", quantity] for quantity in QUANTITIES}
            yield {"layer": row.layer, "cka": row.cka, "weight_change": row.weight_change, **changes}

    def map_rho(self, model: nn.Module, layer: str) -> float:
        """How well a point's neighbours on a block's PaCMAP map give its log force."""
        mapped = self.data.test[:MAPPED_ORBITS]
        log_force = np.log10(np.linalg.norm(task.force(mapped), axis=-1))
        points = readouts.pacmap_points(readouts.blocks(model, mapped)[layer], self.settings)
        return score(readouts.read_from_neighbours(points, log_force), log_force, vector=False)["pearson"].value


def measure(size: Size, seed: int, settings: Settings) -> dict[str, Any]:
    """Pretrain one model, and run the protocol on it. The pretraining and the fine-tunes are kept in the store."""
    plan = recipe(size, seed, settings)
    with _tensor_cores():
        model, log = backbones.load(plan, settings)
    data = task.Data.draw(settings)
    protocol = Protocol(model, data, settings)
    short, long = settings.pick(smoke=(3, 10), laptop=(SHORT, LONG))
    # The long fine-tune is most of the work, so it is run for one target only.
    tunes = [(CLOSEST.target, long), *product(TARGETS, [short])]
    tuned = {(target, steps): protocol.fine_tune(target, steps) for target, steps in tunes}

    untrained = backbones.untrained(plan.architecture, seed).to(settings.device)
    scores = list(protocol.probes("probe", partial(readouts.blocks, model), list(TARGETS)))
    scores += protocol.probes("untrained", partial(readouts.blocks, untrained), list(TARGETS))
    scores += protocol.probes("raw_input", readouts.positions, list(TARGETS))
    for (target, steps), adapted in tuned.items():
        scores += protocol.scores("full", target, readouts.predict(adapted, data.ood), steps=steps)

    # The same rate moves a wide model further than a narrow one. A tenth of it tells the rate's effect from the size's.
    gentle = protocol.fine_tune(CLOSEST.target, short, readouts.PAPER_RATE / 10)
    scores += protocol.scores("full_low_rate", CLOSEST.target, readouts.predict(gentle, data.ood), steps=short)

    after = {steps: tuned[CLOSEST.target, steps].backbone for steps in (short, long)}
    drift: list[Row] = []
    for steps, backbone in after.items():
        scores += protocol.probes("fresh_probe", partial(readouts.blocks, backbone), [CLOSEST.target], steps=steps)
        drift += [{"steps": steps} | row for row in protocol.drift(backbone)]

    # The paper maps the input of block 9 of 12. Without pacmap, which the rest does not need, there are no maps.
    layer = f"blocks.{size.blocks * 3 // 4 - 1}"
    mapped = {0: model} | after if importlib.util.find_spec("pacmap") else {}
    maps = [{"steps": steps, "layer": layer, "rho": protocol.map_rho(each, layer)} for steps, each in mapped.items()]

    tuning = [{"target": target, "steps": steps, "loss": each.losses[-1]} for (target, steps), each in tuned.items()]
    tables = {
        "gate": list(protocol.gate()),
        "scores": scores,
        "by_block": list(protocol.by_block()),
        "tuning": tuning,
        "drift": drift,
        "maps": maps,
    }
    return {"parameters": backbones.parameters(plan.architecture), "pretraining_loss": log[-1], "tables": tables}
