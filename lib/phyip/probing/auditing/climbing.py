"""The whole ladder for one target on one split, and the verdict that follows."""

from dataclasses import dataclass

from phyip.estimate import Estimate
from phyip.probing.auditing.options import Options
from phyip.probing.auditing.verdict import Judgement
from phyip.probing.data.batches import Split
from phyip.probing.ladder.comparison import ASIDE, Comparison
from phyip.probing.ladder.evidence import QUESTIONS, Rung, times
from phyip.probing.ladder.obeyed import obeyed
from phyip.probing.ladder.specific import specific
from phyip.probing.ladder.subject import Subject
from phyip.probing.ladder.used import Erasure, used
from phyip.probing.ladder.views import Views
from phyip.probing.scores import Scores


@dataclass(frozen=True, eq=False)
class Ladder:
    """The rung for each question, with the law that is named, the changes in a loss, and the implied values' scores."""

    judgement: Judgement
    rungs: dict[str, Rung]
    law: str | None
    loss: dict[str, Estimate]
    implied: Scores | None

    @property
    def verdict(self) -> str:
        """`learned` stands only if no rival or reference does as well."""
        lowered = {"no": "trivial", "unclear": "inconclusive"}.get(self.rungs["specific"].answer)
        return lowered if lowered and self.judgement.verdict == "learned" else self.judgement.verdict

    @property
    def explanation(self) -> str:
        """Each rung's sentence, and the questions that were not asked."""
        upper = {question: self.rungs[question] for question in QUESTIONS[2:]}
        sentences = [
            self.judgement.explanation,
            *(rung.reason for rung in upper.values() if rung.answer != "not asked"),
        ]
        if unasked := [question for question, rung in upper.items() if rung.answer == "not asked"]:
            sentences.append(f"Not asked: {', '.join(unasked)}.")
        return " ".join(sentences)


def climb(subject: Subject, views: Views, target: str, split: Split, judgement: Judgement, options: Options) -> Ladder:
    """Ask the questions above the controls that `options` give the means for."""
    learned = judgement.beyond_controls if judgement.verdict == "learned" else None
    finding = specific(views, target, split, list(options.rivals), learned)
    use, loss = Rung("not asked", "Give intervene=True."), dict[str, Estimate]()
    if options.intervene and judgement.decodable.answer == "no":
        use = Rung("unclear", "The probe reads nothing that could be erased.")
    elif options.intervene:
        use, loss = _use(subject, views, target, split, options)
    obedience, scores = Rung("not asked", "Give implied."), None
    if options.implied:
        batches = views.passes.read(split, "asking the output of")
        obedience, scores = obeyed(subject, options.implied, options.rivals, batches, options.tolerance, options.seed)
    rungs = (judgement.decodable, judgement.beyond_controls, finding.rung, use, obedience)
    return Ladder(judgement, dict(zip(QUESTIONS, rungs, strict=True)), finding.law, loss, scores)


def _use(
    subject: Subject, views: Views, target: str, split: Split, options: Options
) -> tuple[Rung, dict[str, Estimate]]:
    source, training = views.sources[0], views.passes.subsamples[views.passes.training]
    layer = source.ranked(target)[0]
    rows, trajectories = training[source, layer].astype(float), len(set(training["keys"]))
    erasure = Erasure(rows, training["weights"], source.fits[target][layer], trajectories, options.seed)
    rung, loss = used(subject, layer, erasure, views.passes.read(split, "erasing in"), options.loss, options.seed)
    # Erasure also moves whatever goes with the quantity, so it cannot see that a side branch is what holds it.
    if rung.answer != "no" and (ratio := Comparison(views, target, split, []).carried_aside(layer)):
        reason = f"Units of {layer!r} that the output ignores hold it: the rest have {times(ratio)} times the error."
        rung = Rung("no", reason, "error without ignored units", ratio, ASIDE, layer)
    return rung, loss
