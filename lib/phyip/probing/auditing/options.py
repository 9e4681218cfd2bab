"""The audit's options, checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from torch import nn

from phyip.errors import InputError, listed, require_choice
from phyip.probing.data.samples import Samples
from phyip.probing.features.capture import find_layers
from phyip.probing.fitting import require_alpha
from phyip.probing.ladder.obeyed import Implied, stated
from phyip.probing.ladder.subject import Subject
from phyip.probing.ladder.subsample import Rivals, rival_values
from phyip.probing.ladder.used import Loss

MOST_DRAWS, DRAWS_AT_ONCE = 12, 2
# By number among the twelve, of which the first half are of one kind.
ROUNDS = ((0, 6), (1, 2, 7, 8), (3, 4, 5, 9, 10, 11))


def names(kind: str, given: str | Sequence[str], valid: Sequence[str]) -> list[str]:
    """An option's distinct values, which must all be `valid`."""
    found = list(dict.fromkeys(listed(given)))
    for name in found:
        require_choice(kind, name, valid)
    return found


@dataclass(frozen=True, eq=False)
class Options:
    """Those of `phyip.audit` that do not concern shapes."""

    controls: list[str]
    readouts: list[str]
    history: int
    draws: int | None
    random_model: Callable[[], nn.Module] | None
    alpha: float | str
    standardise: bool
    margin: float
    memory_gb: float | None
    seed: int
    rivals: Rivals
    reference: nn.Module | None
    implied: Implied | None
    tolerance: float
    intervene: bool
    loss: Loss | None

    def __post_init__(self) -> None:
        require_alpha(self.alpha)
        whole = (("draws", MOST_DRAWS if self.draws is None else self.draws, 4), ("history", self.history, 1))
        for name, value, least in (*whole, ("seed", self.seed, 0)):
            if not isinstance(value, Integral) or value < least:
                raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
        if not (isinstance(self.margin, Real) and 0 <= self.margin < 1):
            raise InputError(f"margin is a difference in R², so give a number from 0 to below 1, not {self.margin!r}.")
        for name, size in {
            "tolerance": self.tolerance,
            "memory_gb": 1 if self.memory_gb is None else self.memory_gb,
        }.items():
            if not (isinstance(size, Real) and size > 0):
                raise InputError(f"{name} must be a number above 0, not {size!r}.")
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

    def try_on(self, subject: Subject, first: Samples) -> None:
        """Refuse rivals, a reference or implied values that do not fit the first batch, before the long passes."""
        if "" not in first.columns and (self.rivals or self.implied):
            raise InputError("rivals and implied concern one law, and the target is a dict of several. Audit it alone.")
        rival_values(self.rivals, first)
        if self.implied:
            stated(subject, self.implied, first)
        try:
            if self.reference is not None:
                replace(subject, model=self.reference, layers=find_layers(self.reference, subject.layers)).extract(
                    first
                )
        except InputError as error:
            raise InputError(f"The reference needs the model's layers. {error}") from None

    @property
    def rounds(self) -> Sequence[Sequence[int]]:
        """The random draws of each round. The first has one of each kind."""
        if "random_weights" not in self.controls:
            return [()]
        if self.draws is None:
            return ROUNDS
        first = (0, (self.draws + 1) // 2)
        return [first, [draw for draw in range(self.draws) if draw not in first]]

    @property
    def climbs(self) -> bool:
        """Whether any rung needs the subsample."""
        return bool(self.controls or self.rivals or self.intervene) or self.reference is not None

    def settings(self) -> dict[str, Any]:
        """What a report records."""
        return {
            "controls": self.controls,
            "history": int(self.history),
            "seed": int(self.seed),
            "alpha": self.alpha if self.alpha == "auto" else float(self.alpha),
            "standardise": self.standardise,
            "margin": float(self.margin),
            "rivals": list(self.rivals),
        }
