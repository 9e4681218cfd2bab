"""The quantities of claims B1 and B2."""

from phyip.estimate import Estimate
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


def bound_holds(planted: Results, networks: Results) -> dict[str, Estimate]:
    """B1."""
    both, name = planted + networks, "largest error / published bound"
    return {
        f"{name}, affine decoder": largest_ratio(both.where(affine=True), "published"),
        f"{name}, nonlinear decoder": largest_ratio(both.where(affine=False), "published"),
        f"{name}, nonlinear decoder, networks only": largest_ratio(networks.where(affine=False), "published"),
        "largest error / repaired bound, any decoder": largest_ratio(both, "repaired"),
    }


def sources_of_error(sweeps: Results, phases: Results) -> dict[str, Estimate]:
    """B2."""
    method, name = "time_dependent_probe", "time-dependent / fixed probe error"
    return {
        "rise of error with ε": rise(sweeps, "noise"),
        "rise of error with K": rise(sweeps, "curvature"),
        f"{name}, trajectories in phase": over_fixed_probe(phases, method, 0),
        f"{name}, random phases": over_fixed_probe(phases, method, 1),
        "time alone / fixed probe error, trajectories in phase": over_fixed_probe(phases, "time_only", 0),
    }
