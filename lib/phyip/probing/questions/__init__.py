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
    """`absent`, `trivial`, `inconclusive` or `learned`. Only the first three questions enter it."""
    decodable, beyond = rungs["decodable"], rungs["beyond_controls"]
    if decodable.answer == "no":
        return "absent"
    if beyond.answer == "no":
        # A control does as well, so only the name of the failure is left to choose, and the point value will do.
        return "absent" if decodable.figure.value < decodable.threshold else "trivial"
    if decodable.answer != "yes" or beyond.answer != "yes":
        return "inconclusive"
    specific = rungs["specific"].answer if "specific" in rungs else "not asked"
    return {"no": "trivial", "unclear": "inconclusive"}.get(specific, "learned")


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
