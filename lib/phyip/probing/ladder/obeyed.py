"""The fifth rung: does the model's own output state the law? No probe is fitted."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing.data.samples import Samples
from phyip.probing.ladder.evidence import Rung, above
from phyip.probing.ladder.subject import Subject, on_inputs_device
from phyip.probing.ladder.subsample import Rivals, rival_values
from phyip.probing.scores import Scores, Tally

Implied = Callable[[Any, Any], Any]


def stated(subject: Subject, implied: Implied, samples: Samples) -> Array:
    """What the output says of the samples that count."""
    values = implied(samples.copied_inputs(), on_inputs_device(subject.run(samples)[0], samples))
    return samples.like_target("implied", values, forecast=True)


def obeyed(
    subject: Subject, implied: Implied, rivals: Rivals, batches: Iterable[Samples], tolerance: float, seed: int
) -> tuple[Rung, Scores]:
    """The rung, and the scores of the implied values as a prediction of the target."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    for samples in batches:
        kept, values = samples.kept, stated(subject, implied, samples)
        for name, law in {"target": samples.target[kept], **rival_values(rivals, samples)}.items():
            tallies[name].add(values, law, samples.each(samples.keys)[kept], samples.weights[kept])
    scores = {name: tally.scores(seed) for name, tally in tallies.items()}
    own = scores.pop("target")
    error = Estimate.from_samples(np.sqrt(np.maximum(1 - own.samples["r2"], 0)))
    answer = {"yes": "no", "no": "yes", "unclear": "unclear"}[above(error, tolerance)]
    reason = (
        f"The output implies the target with an error of {error:.1%} of its spread, against {tolerance:.0%} allowed."
    )
    closer = {name: other.minus(own, "rmse") for name, other in scores.items()}
    if closer and closer[nearest := min(closer, key=lambda name: closer[name].value)].high < 0:
        return Rung("no", f"{reason} It is closer to {nearest!r}.", "error", error, tolerance, "", nearest), own
    return Rung(answer, reason, "error", error, tolerance), own
