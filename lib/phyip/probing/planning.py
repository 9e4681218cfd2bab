"""What an audit is asked to do, checked, and the memory that it will take, worked out before any is allocated."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import filterfalse
from math import ceil, prod
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from phyip.errors import InputError, listed, require_choice
from phyip.machine import GIGABYTE, free_memory
from phyip.probing.calling import is_scripted, tensors_in
from phyip.probing.fitting import Alpha, require_alpha
from phyip.probing.ridge import Moments
from phyip.probing.scores import Tally
from phyip.probing.sources import WIDEST_CONTEXT, Rivals, subsample_rows

if TYPE_CHECKING:
    from phyip.probing.passes import Passes

# A function (inputs, output) that a user gives: the loss, or the target as the output implies it.
OfOutput = Callable[[Any, Any], Any]

CONTROLS = ("constant", "raw_input", "random_weights", "shuffled", "persistence")
READOUTS = ("mlp", "time_dependent")
MOST_DRAWS = 12
DRAWS_AT_ONCE = 2
# The random-weights models of each round, by number. The first six are reinitialised, and the others permuted.
ROUNDS = ((0, 6), (1, 2, 7, 8), (3, 4, 5, 9, 10, 11))
MLP_ROWS = 40_000  # the most that the MLP readout is trained on
RANDOM_EDITS = 8  # with which an erasure is compared
MOST_PREDICTIONS = 5_000_000  # numbers in a test split's target, past which a report keeps no predictions


def chosen_names(kind: str, given: str | Sequence[str], valid: Sequence[str]) -> list[str]:
    """An option's distinct values, which must all be `valid`."""
    found = list(dict.fromkeys(listed(given)))
    for name in found:
        require_choice(kind, name, valid)
    return found


@dataclass(frozen=True, eq=False)
class Options:
    """The options of `phyip.audit` that do not concern shapes. Its docstring describes them."""

    controls: list[str]
    readouts: list[str]
    history: int
    draws: int | None
    random_model: Callable[[], nn.Module] | None
    alpha: Alpha
    standardise: bool
    margin: float
    memory_gb: float | None
    seed: int
    rivals: Rivals
    reference: nn.Module | None
    implied: OfOutput | None
    tolerance: float
    up_to_constant: bool
    intervene: bool
    loss: OfOutput | None

    def __post_init__(self) -> None:
        require_alpha(self.alpha)
        if self.draws is not None:
            _require_whole("draws", self.draws, least=4)
        _require_whole("history", self.history, least=1)
        _require_whole("seed", self.seed, least=0)
        if not (isinstance(self.margin, Real) and 0 <= self.margin < 1):
            raise InputError(f"margin is a difference in R², so give a number from 0 to below 1, not {self.margin!r}.")
        _require_positive("tolerance", self.tolerance)
        if self.memory_gb is not None:
            _require_positive("memory_gb", self.memory_gb)
        if not isinstance(self.rivals, Mapping) or not all(map(callable, self.rivals.values())):
            raise InputError("rivals must map names to functions of a batch's inputs, as in {'spring': lambda x: -x}.")
        if not all(isinstance(name, str) and name not in ("", "target") for name in self.rivals):
            raise InputError(f"Name each rival by a string other than 'target'. They are {list(self.rivals)}.")
        for name, function in {"implied": self.implied, "loss": self.loss}.items():
            if function is not None and not callable(function):
                raise InputError(f"{name} must be a function (inputs, output), not a {type(function).__name__}.")
        if not isinstance(self.reference, nn.Module | None):
            raise InputError(f"reference must be a model, not a {type(self.reference).__name__}. Load it into one.")
        if self.loss and not self.intervene:
            raise InputError("loss is reported for the erasure of the quantity, so give intervene=True with it.")

    @property
    def rounds(self) -> Sequence[Sequence[int]]:
        """The numbers of the random-weights models in each round. The first round has one of each kind."""
        if "random_weights" not in self.controls:
            return [()]
        if self.draws is None:
            return ROUNDS
        first = (0, (self.draws + 1) // 2)
        return [first, [draw for draw in range(self.draws) if draw not in first]]

    @property
    def needs_subsample(self) -> bool:
        """Whether any question may fit probes of its own."""
        return bool(self.controls or self.rivals or self.intervene) or self.reference is not None


def _require_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def _require_positive(name: str, value: object) -> None:
    if not (isinstance(value, Real) and float(value) > 0):
        raise InputError(f"{name} must be a number above 0, not {value!r}.")


@contextmanager
def output_sizes(model: nn.Module) -> Iterator[dict[nn.Module, int]]:
    """Inside the block, the bytes of each module's largest output are recorded."""
    sizes: dict[nn.Module, int] = {}

    def note(module: nn.Module, arguments: Any, output: Any) -> None:
        sizes[module] = max(sizes.get(module, 0), sum(x.nbytes for x in _dense(output)))

    with ExitStack() as hooks:
        for module in filterfalse(is_scripted, model.modules()):
            hooks.enter_context(module.register_forward_hook(note))
        yield sizes


def _dense(value: Any) -> list[Any]:
    return [x for _, x in tensors_in(value) if not getattr(x, "is_sparse", False)]


def planned_bytes(passes: "Passes", raw_widths: list[list[int]], outputs: list[int]) -> dict[str, float]:
    """The most that each part of the audit holds at once, beyond the model and the data.

    `raw_widths` are those of the forms of the raw input in each of its passes, and `outputs` the bytes of each
    module's output on the first batch.
    """
    first, options, widths = passes.first, passes.options, passes.subject.widths
    surveys = list(passes.surveys.values())
    components = first.target.shape[-1]
    targets = len(first.columns)
    tests = surveys[1:]
    models = 1 + (options.reference is not None) + len(options.rounds[0])  # that are fitted in one pass
    raw = max(raw_widths, key=sum, default=[])
    context = min(max(raw, default=0), WIDEST_CONTEXT) * min(targets, len(raw)) + components
    joined = [width + context for width in widths.values()]
    widest = max(joined + raw)

    # Each candidate has the moments of the rows to fit and of those held out. The raw input has a pass of its own.
    of_layers = models * sum(2 * Moments.nbytes(width, 2 * components) for width in joined)
    of_inputs = sum(2 * Moments.nbytes(width, components) for width in raw)
    columns = widest + 2 * components
    threads = min(torch.get_num_threads(), len(joined))
    statistics = max(of_layers, of_inputs) + threads * 8 * columns * (14 * columns + 60 * components)
    if "time_dependent" in options.readouts:
        statistics += 2 * first.grid[1] * Moments.nbytes(widest, components)
    if "mlp" in options.readouts:
        statistics += 80 * MLP_ROWS * (widest + components)

    copies = 2 * DRAWS_AT_ONCE if "random_weights" in options.controls else 0

    given = max(1, sum(prod(x.shape) for x in _dense(first.batch.inputs)))
    growth = max(seen.most_inputs for seen in surveys) / given  # from the first batch to the largest
    # A backward pass keeps every module's output. Pooling copies a layer twice in float64.
    forward = growth * (3 * sum(outputs) + 5 * max(outputs, default=0) + 40 * given)
    if options.intervene and outputs:
        # The output of every edit is held, also in float64, and so are a layer and its gradient.
        forward += growth * (3 * (RANDOM_EDITS + 3) * outputs[-1] + 8 * max(outputs))
    rows = max(seen.most_samples for seen in surveys)
    features = 8 * rows * (2 * sum(joined) + 3 * sum(raw) + 16 * components + 16)

    tallies = targets * (len(joined) + len(raw) + 2 * models + 8)
    tally = max(Tally.nbytes(len(seen.keys), ceil(components / targets), whole=seen.whole) for seen in tests)
    kept = [seen.values for seen in tests if seen.values <= MOST_PREDICTIONS]

    sampled_rows = [min(subsample_rows(widths), seen.values // components) for seen in surveys]
    sampled_width = models * sum(widths.values()) + context + 4 * components
    subsamples = 8 * sampled_width * (sum(sampled_rows) + 3 * max(sampled_rows))
    return {
        "statistics": statistics,
        "model copies": copies * sum(p.nbytes for p in passes.subject.model.parameters() if p.is_cpu),
        "one batch": forward + features,
        "scores": tallies * tally + Tally.working_nbytes(components),
        "predictions": 24 * (sum(kept) + max(kept, default=0)),
        "subsamples": subsamples if options.needs_subsample else 0,
        "trajectories": sum(5 * seen.contents.nbytes + 4 * seen.totals.nbytes for seen in surveys),
    }


def require_memory(plan: dict[str, float], widths: dict[str, int], limit_gb: float | None) -> float:
    """The plan's total in GB. An audit that would exceed the limit, or the free memory if none is given, is refused."""
    needed = sum(plan.values()) / GIGABYTE
    limit = free_memory() / GIGABYTE if limit_gb is None else limit_gb
    if needed <= limit:
        return needed
    largest = max(plan, key=lambda part: plan[part])
    widest = max(widths, key=lambda layer: widths[layer])
    fewer = f"Probe fewer than these {len(widths)} layers" if len(widths) > 1 else "Probe a narrower layer"
    remedies = {
        "statistics": f"The widest layer, {widest!r}, has {widths[widest]} features, and statistics grow with the "
        f"square of that. Check feature_axis. {fewer}",
        "model copies": "Leave random_weights out of the controls",
        "one batch": "Use smaller batches" + " or fewer layers" * (len(widths) > 1),
        "scores": fewer if len(widths) > 1 else "Use less test data, or a target with fewer components",
        "subsamples": fewer,
    }
    otherwise = "free some memory" if limit_gb is None else "raise memory_gb"
    raise InputError(
        f"The audit needs about {needed:.3g} GB of memory, and {limit:.3g} GB is available. The largest part is "
        f"for {largest}. {remedies.get(largest, 'Use less data')}, or {otherwise}."
    )
