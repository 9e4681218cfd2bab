"""The solar system's claims. Each row has a `planet`, which is "all" for the planets together."""

import numpy as np

from phyip.estimate import Estimate
from phyip.runs.results import Results


def probe_and_fine_tune(results: Results) -> dict[str, Estimate]:
    """What S1's rule needs, from the rows of one encoding and one protocol."""
    names = {"probe ρ": "probe", "fine-tuned ρ": "full"}
    return {name: results.mean("pearson_within", planet="all", method=method) for name, method in names.items()}


def real_planets(results: Results) -> dict[str, Estimate]:
    """S1, on the tokenised models under the plain protocol, with the controls and the rescaled target beside it."""
    plain, rescaled = (results.where(encoding="tokens", planet="all", protocol=name) for name in ("plain", "rescaled"))
    return probe_and_fine_tune(plain) | {
        "raw-input ρ": plain.mean("pearson_within", method="raw_input"),
        "untrained ρ": plain.mean("pearson_within", method="untrained"),
        "probe ρ, force over its peak": rescaled.mean("pearson_within", method="probe"),
    }


def _beyond_the_rest(probes: Results, planet: str, score: str) -> Estimate:
    """The score on `planet` less the worst on any other, for each backbone and then averaged."""
    worst = np.max if score == "mape" else np.min

    def gap(run: Results) -> Estimate:
        others = [row[score].samples for row in run if row["planet"] not in (planet, "all")]
        return Estimate.from_samples(run.one(score, planet=planet).samples - worst(others, axis=0))

    return probes.each_run(gap)


def outlier_planets(results: Results) -> dict[str, Estimate]:
    """S2, on the tokenised models' probes under the plain protocol."""
    probes = results.where(encoding="tokens", protocol="plain", method="probe")
    return {
        "Venus ρ − lowest other ρ": _beyond_the_rest(probes, "Venus", "pearson_within"),
        "Uranus MAPE − highest other MAPE": _beyond_the_rest(probes, "Uranus", "mape"),
    }
