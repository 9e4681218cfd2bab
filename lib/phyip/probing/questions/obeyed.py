"""The fifth question: does the model's own output state the law? No probe is fitted."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing.planning import OfOutput
from phyip.probing.questions.case import Case, Rung, above
from phyip.probing.samples import Samples
from phyip.probing.scores import Tally
from phyip.probing.sources import rival_values
from phyip.probing.subject import Subject, on_inputs_device


@dataclass(frozen=True)
class Obeyed:
    """Are the values that the output implies close to the target, and closer to it than to any rival?

    Attributes:
        tolerance: The most root mean square error that counts, as a share of the target's standard deviation.
    """

    name: ClassVar[str] = "obeyed"
    tolerance: float = 0.1

    def ask(self, case: Case) -> Rung:
        """Score the implied values as a prediction of the target, and of each rival."""
        options = case.options
        if not options.implied:
            return Rung("not asked", "Give implied.")
        tallies: dict[str, Tally] = defaultdict(Tally)
        for samples in case.passes.read(case.split, "asking the output of"):
            target, weights = samples.labels()
            values = implied_values(case.passes.subject, options.implied, samples)
            laws = {"target": target, **rival_values(options.rivals, samples)}
            for name, law in laws.items():
                tallies[name].add(values, law, samples.each(samples.keys), weights)
        own = tallies.pop("target").scores(options.seed)

        error = Estimate.from_samples(np.sqrt(np.maximum(1 - own.samples["r2"], 0)))
        answer = {"yes": "no", "no": "yes", "unclear": "unclear"}[above(error, self.tolerance)]
        reason = f"The output implies the target with an error of {error:.1%} of its spread, "
        reason += f"against {self.tolerance:.0%} allowed."
        rung = Rung(answer, reason, "error", error, self.tolerance, scores={"implied": own})
        further = {name: tally.scores(options.seed).minus(own, "rmse") for name, tally in tallies.items()}
        nearest = min(further, key=lambda name: further[name].value, default="")
        if nearest and further[nearest].high < 0:
            return replace(rung.adding(f"It is closer to {nearest!r}."), answer="no", against=nearest)
        return rung


def implied_values(subject: Subject, implied: OfOutput, samples: Samples) -> Array:
    """The target as the model's output states it, for the kept samples."""
    output, _ = subject.run(samples)
    values = implied(samples.copied_inputs(), on_inputs_device(output, samples))
    return samples.like_target("implied", values, forecast=True)
