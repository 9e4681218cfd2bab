"""The ladder of evidence: the audit's questions in order, and the verdict that follows from their answers.

To add a question, write a `Question` in a file of its own, and name it in `ladder`. The report's text, its table of
evidence, its figure and its file follow from that list.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Protocol

from phyip.probing.questions.case import Case, Rung
from phyip.probing.questions.controls import BeyondControls, Decodable
from phyip.probing.questions.obeyed import Obeyed
from phyip.probing.questions.specific import Specific
from phyip.probing.questions.used import Used

_AS_WELL = {
    "raw_input": "the raw input does",
    "random_weights": "random weights do",
    "persistence": "the previous value does",
    "reference": "the reference does",
    "decoys": "arbitrary functions of the input do",
}


class Question(Protocol):
    """A frozen dataclass whose fields are its thresholds."""

    name: ClassVar[str]

    def ask(self, case: Case) -> Rung:
        """The answer for one target on one test split."""


def ladder(margin: float = BeyondControls.margin, tolerance: float = Obeyed.tolerance) -> list[Question]:
    """The questions, with the two thresholds that are options of `phyip.audit`."""
    return [Decodable(), BeyondControls(margin), Specific(), Used(), Obeyed(tolerance)]


QUESTIONS = tuple(question.name for question in ladder())


def climb(case: Case, asked: Sequence[Question]) -> dict[str, Rung]:
    """Ask each question in turn. It finds the answers before its own in `case.rungs`."""
    rungs: dict[str, Rung] = {}
    for question in asked:
        rungs[question.name] = question.ask(replace(case, rungs=dict(rungs)))
    return rungs


def verdict(rungs: Mapping[str, Rung]) -> str:
    """`absent`, `trivial`, `inconclusive` or `learned`. It is never `learned` if the output disobeys the law."""
    decodable, beyond = rungs["decodable"], rungs["beyond_controls"]
    if decodable.answer == "no":
        return "absent"
    if beyond.answer == "no":
        # A control does as well, so only the name of the failure is left to choose, and the point value will do.
        return "absent" if decodable.figure.value < decodable.threshold else "trivial"
    if decodable.answer != "yes" or beyond.answer != "yes":
        return "inconclusive"
    specific = rungs["specific"].answer if "specific" in rungs else "not asked"
    if "obeyed" in rungs and rungs["obeyed"].answer == "no":
        return "trivial"
    return {"no": "trivial", "unclear": "inconclusive"}.get(specific, "learned")


def summary(rungs: Mapping[str, Rung]) -> dict[str, str]:
    """In plain words, what the model `does` and what its layers `hold`."""
    specific, obeyed = rungs["specific"], rungs["obeyed"]
    does = obeyed.plain or specific.plain or "Its output was not tested against the target. To test it, give implied."
    if obeyed.answer == "yes" and specific.doubt:
        does += f" {specific.doubt}"
    use = {"yes": " The output depends on it.", "no": " The output does not depend on it."}
    if specific.law not in (None, "target"):
        use["no"] = f" The output follows {specific.law!r} instead."
    return {"does": does, "hold": _held(rungs) + use.get(rungs["used"].answer, "")}


def _held(rungs: Mapping[str, Rung]) -> str:
    decodable, beyond, specific = rungs["decodable"], rungs["beyond_controls"], rungs["specific"]
    if verdict(rungs) == "absent":
        return "A linear probe does not find the target in them."
    reads = f"A probe reads the target from layer {decodable.layer!r} at R² {decodable.figure.value:.3f}"
    if beyond.answer == "no":
        return f"{reads}. That shows nothing, since {_AS_WELL.get(beyond.against, 'a control does')} about as well."
    if decodable.answer != "yes" or beyond.answer != "yes":
        return f"{reads}. Whether training is the cause is not settled."
    reads += ", better than any control."
    if specific.answer in ("yes", "not asked") and rungs["obeyed"].answer != "no":
        return reads
    if specific.measure != "error" and specific.against in _AS_WELL:
        return f"{reads} But {_AS_WELL[specific.against]} nearly as well."
    return f"{reads} A layer that holds another law near it would do that too."


def explanation(rungs: Mapping[str, Rung]) -> str:
    """Each answer's sentence, and the questions that were not asked."""
    decodable, beyond, *_ = rungs.values()
    sentences = [decodable.reason] if decodable.answer == "no" else [decodable.reason, beyond.reason]
    unasked = []
    for question, rung in list(rungs.items())[2:]:
        if rung.answer == "not asked":
            unasked.append(question)
        else:
            sentences.append(rung.reason)
    if unasked:
        sentences.append(f"Not asked: {', '.join(unasked)}.")
    return " ".join(sentences)
