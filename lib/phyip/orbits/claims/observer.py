"""Claims O1 to O11, from the results of the observer effect's experiments on the tokenised models."""

import numpy as np

from phyip.estimate import Estimate
from phyip.runs.results import Results

Measured = dict[str, dict[str, Estimate]]

RHO = "pearson_within"


def six_methods(results: Results) -> Measured:
    """O1 to O6, from rows labelled by `method` and `target`."""
    force = results.where(target="force")

    def scores(method: str, word: str) -> dict[str, Estimate]:
        return {f"{word} ρ": force.mean(RHO, method=method), f"{word} MAPE": force.mean("mape", method=method)}

    def otherwise(method: str, word: str) -> dict[str, Estimate]:
        return {
            f"{word} pooled ρ": force.mean("pearson", method=method),
            f"{word} ρ, force over its peak": results.mean(RHO, method=method, target="force over its peak"),
        }

    def gain(method: str, score: str = RHO) -> Estimate:
        return force.difference(score, method=(method, "probe"))

    def gains(method: str, word: str) -> dict[str, Estimate]:
        return {f"{word} ρ − probe ρ": gain(method), f"{word} MAPE − probe MAPE": gain(method, "mape")}

    return {
        "O1": scores("probe", "probe") | otherwise("probe", "probe"),
        "O2": scores("raw_input", "raw-input") | otherwise("raw_input", "raw-input"),
        "O3": gains("time_dependent_probe", "time-dependent"),
        "O4": {
            "MLP ρ − probe ρ": gain("mlp_probe"),
            "MLP MAPE / probe MAPE": force.ratio("mape", method=("mlp_probe", "probe")),
        },
        "O5": gains("last_layer", "last-layer"),
        "O6": {"fine-tuned ρ − probe ρ": gain("full"), "fine-tuned ρ": force.mean(RHO, method="full")}
        | otherwise("full", "fine-tuned"),
    }


def gain_with_depth(results: Results) -> dict[str, Estimate]:
    """O7, from rows labelled by `layer` and `method`. The late block is each backbone's best in the deep half."""
    first, *_ = layers = results.levels("layer")

    def rise(run: Results, method: str) -> Estimate:
        late = max(layers[len(layers) // 2 :], key=lambda layer: float(run.one(RHO, method="probe", layer=layer)))
        return run.one(RHO, method=method, layer=late) - run.one(RHO, method=method, layer=first)

    return {
        "best late-block ρ − first-block ρ": results.each_run(lambda run: rise(run, "probe")),
        "MLP's lead, late block − first block": results.each_run(
            lambda run: rise(run, "mlp_probe") - rise(run, "probe")
        ),
    }


def damage(results: Results) -> Measured:
    """O8 to O10, from the rows of `phyip.compare`: a `layer`'s drift, and the erasure of a `quantity` from it."""
    drift, erasure = (Results([row for row in results if column in row]) for column in ("cka", "quantity"))
    layers, neurons = drift.levels("layer"), erasure.levels("layer")
    shallow, deep = (half.tolist() for half in np.array_split(layers, 2))

    def mean(run: Results, column: str, layers: list[str]) -> float:
        return float(np.mean(run.values(column, layer=layers)))

    ratio = drift.each_run(lambda run: mean(run, "weight_change", deep) / mean(run, "weight_change", shallow))
    return {
        "O8": {"weight change, deep half / shallow half": ratio},
        "O9": {f"{word}-block CKA": drift.mean("cka", layer=layers[at]) for word, at in (("first", 0), ("last", -1))},
        "O10": {
            f"Δρ {name}": rows.each_run(lambda run: mean(run, "change", neurons[len(neurons) // 2 :]))
            for name, rows in erasure.groups("quantity").items()
        },
    }


def lost_gradient(results: Results) -> dict[str, Estimate]:
    """O11, from the scores of the maps drawn `when` it is `before` and `after` the fine-tune."""
    return {
        "map ρ before": results.mean("pearson", when="before"),
        "map ρ after − before": results.difference("pearson", when=("after", "before")),
    }
