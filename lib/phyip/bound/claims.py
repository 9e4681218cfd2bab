"""Paper 1's two claims about the bound on a linear probe's error."""

from phyip.estimate import Estimate
from phyip.runs.claims import Claim, Condition, Measured
from phyip.runs.results import Results


def largest_ratio(results: Results, bound: str) -> Estimate:
    """The largest error over the `published` or the `repaired` bound in each run, averaged over the runs."""
    return results.each_run(lambda rows: max(row["error"] / row[bound] for row in rows))


def ends(sweeps: Results, factor: str) -> tuple[float, float]:
    """The highest and the lowest value of a factor in its own sweep."""
    values = sweeps.values(factor, sweep=factor)
    return max(values), min(values)


def rise(sweeps: Results, factor: str) -> Estimate:
    """The error at the highest value of a factor minus that at the lowest, paired by run."""
    return sweeps.difference("error", sweep=factor, **{factor: ends(sweeps, factor)})


def over_fixed_probe(phases: Results, method: str, spread: float) -> Estimate:
    """A method's error divided by the fixed probe's, paired by resampled trajectories."""
    return phases.one("error", method=method, spread=spread) / phases.one("error", method="probe", spread=spread)


def _further_ratios(planted: Results, networks: Results) -> Measured:
    in_networks = largest_ratio(networks.where(affine=False), "published")
    return {
        "largest error / published bound, bent decoder, networks only": in_networks,
        "largest error / repaired bound, any decoder": largest_ratio(planted + networks, "repaired"),
    }


B1 = Claim(
    "B1",
    "A probe's error stays below a bound set by the model's error and the quantity's curvature",
    "a derivation, in its Eq. 4 and Appendix B",
    (
        Condition(
            "largest error / published bound, straight decoder",
            "<",
            1,
            "With a straight (linear) decoder, the probe's error never exceeds the published bound.",
            lambda planted, networks: largest_ratio((planted + networks).where(affine=True), "published"),
        ),
        Condition(
            "largest error / published bound, bent decoder",
            "<",
            1,
            "With a bent (nonlinear) decoder, the probe's error never exceeds the published bound.",
            lambda planted, networks: largest_ratio((planted + networks).where(affine=False), "published"),
        ),
    ),
    also=_further_ratios,
)
B2 = Claim(
    "B2",
    "A probe's error rises with model error and with curvature, and weights that change with time escape the curvature",
    "an argument, in its section 2.1",
    (
        Condition(
            "rise of error with ε",
            ">",
            0,
            "The probe's error rises with the model's own error ε.",
            lambda sweeps, phases: rise(sweeps, "noise"),
        ),
        Condition(
            "rise of error with K",
            ">",
            0,
            "The probe's error rises with the curvature K.",
            lambda sweeps, phases: rise(sweeps, "curvature"),
        ),
        Condition(
            "time-dependent / fixed probe error, pendulums in step",
            "<",
            0.5,
            "For pendulums in step, a time-dependent probe has under {:.0%} of a fixed one's error.",
            lambda sweeps, phases: over_fixed_probe(phases, "time_dependent_probe", spread=0),
        ),
        Condition(
            "time-dependent / fixed probe error, random starts",
            "<",
            0.5,
            "With random starts, a time-dependent probe has under {:.0%} of a fixed one's error.",
            lambda sweeps, phases: over_fixed_probe(phases, "time_dependent_probe", spread=1),
        ),
    ),
    also=lambda sweeps, phases: {
        "share of the fixed probe's error that time alone has, in step": over_fixed_probe(phases, "time_only", spread=0)
    },
)
