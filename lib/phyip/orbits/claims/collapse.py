"""Whether fine-tuning erases physics (chapter 7): the claim about narrow labels, and our own questions."""

from phyip.estimate import Estimate
from phyip.orbits.claims.parts import difference, gated
from phyip.runs.claims import Claim, Condition, FirstReading, Measured
from phyip.runs.results import Results


def change_in_rho(readouts: Results, readout: str) -> Estimate:
    """What the fine-tune does to the ρ of the `old` probe, of a `new` one, or of a new one on the `last` block."""
    before = "last" if readout == "last" else "new"
    return readouts.difference("rho", kind="tokens", tuned=(True, False), readout=(readout, before))


def _after_fine_tuning(readouts: Results) -> Measured:
    new = readouts.where(readout="new", tuned=True)
    return {
        "a new probe's ρ after fine-tuning": new.mean("rho", kind="tokens"),
        "change in a new probe's ρ": change_in_rho(readouts, "new"),
        "that change on the largest orbits": readouts.difference(
            "rho_large", kind="tokens", tuned=(True, False), readout="new"
        ),
        "change in the old probe's ρ": change_in_rho(readouts, "old"),
        "change in ρ of a new probe on the last block": change_in_rho(readouts, "last"),
        "a new probe's ρ after fine-tuning an untrained model": new.mean("rho", kind="untrained"),
    }


def _equal_labels(*tables: Results) -> Measured:
    """A row has a `method`, the `count` of its labels, and their kind under `labels`."""
    cases = sum(tables, Results([])).groups("count", "labels")
    return {
        f"probe's lead in ρ with {count:,} {labels} labels": rows.difference("rho", method=("probe", "full"))
        for (count, labels), rows in cases.items()
    }


def _beyond_controls(readouts: Results, positions: Results, laws: Results) -> Measured:
    """The probe's lead over an untrained model, over three positions and over a spring."""
    frozen = readouts.where(readout="new", tuned=False)
    trained = frozen.where(kind="tokens")
    matched = frozen.where(backbone=frozen.where(kind="untrained").levels("backbone"))

    def lead(control: Estimate) -> Estimate:
        return trained.each_run(lambda run: run.one("rho") - control)

    return {
        "probe's lead in ρ over an untrained model": matched.difference("rho", kind=("tokens", "untrained")),
        "probe's lead in ρ over the last three positions": lead(positions.one("rho")),
        "probe's lead in ρ over a spring": lead(laws.one("rho", power=1)),
    }


O12 = gated(
    "O12",
    "Fine-tuning fails because its labels come from one kind of orbit",
    "a single star mass",
    Condition(
        "fine-tuned ρ, broad − narrow labels",
        ">",
        0.05,
        "Broad labels give a fine-tuned correlation over {:g} higher than narrow ones do.",
        difference("rho", method="full", labels=("broad", "narrow")),
    ),
    first=FirstReading(
        "Each fine-tune had 704 labels, a loss on the relative error and the best of five learning rates. The target "
        "was the force itself, on every orbit of the 50 test sets.",
        "The paper's fine-tune has 80 labels of the force over its peak, and a fixed rate.",
    ),
)
X2 = Claim(
    "X2", "Does the probe beat an untrained model, the last three positions and a spring?", also=_beyond_controls
)
X3 = Claim("X3", "With the same labels for both, does the probe still beat the fine-tune?", also=_equal_labels)
X4 = Claim("X4", "Can a new probe still find the force in the fine-tuned model?", also=_after_fine_tuning)
