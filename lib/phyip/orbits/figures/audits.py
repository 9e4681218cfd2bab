"""Tables of what `phyip.audit` found in the backbones."""

from collections import Counter

import pandas as pd

from phyip import style
from phyip.orbits.figures.parts import TITLES
from phyip.runs.results import Results

_METHODS = ("probe", "raw_input", "random_weights", "reference")
_IMPLIED = "Implied force's error (%)"
LADDER_FORMATS = {style.LABELS[method]: "z.2f" for method in _METHODS} | {_IMPLIED: ",.0f"}


def counted(results: Results, column: str) -> str:
    """How many rows have each value of a column."""
    return ", ".join(f"{number} {value}" for value, number in Counter(results.values(column)).most_common())


def _title(question: str) -> str:
    return question.replace("_", " ").capitalize()


def audit_table(audits: Results) -> pd.DataFrame:
    """For each target and encoding, the mean R² of the probe and of two controls, and the verdicts."""
    columns = {"probe": "r2", "raw_input": "raw_input", "random_weights": "random_weights"}
    return pd.DataFrame(
        {"Target": target, "Models": TITLES[encoding]}
        | {style.LABELS[method]: rows.mean(column).value for method, column in columns.items()}
        | {"Verdict": counted(rows, "verdict")}
        for target, of_target in audits.groups("target").items()
        for encoding, rows in of_target.groups("encoding").items()
    )


def ladder_table(ladders: Results) -> pd.DataFrame:
    """For each encoding and split, the answer to each question and the verdict, counted over backbones."""
    return pd.DataFrame(
        {"Models, split": f"{TITLES[encoding]}, {split}"}
        | {_title(question): counted(own, "answer") for question, own in rows.groups("question").items()}
        | {"Verdict": counted(rows, "verdict")}
        for (encoding, split), rows in ladders.groups("encoding", "split").items()
    )


def ladder_scores(ladders: Results) -> pd.DataFrame:
    """For each encoding and split, each method's R² and the implied force's error. `LADDER_FORMATS` suits it."""
    return pd.DataFrame(
        {"Models, split": f"{TITLES[encoding]}, {split}"}
        | {style.LABELS[m]: rows.mean(m).value if any(m in row for row in rows) else "n/a" for m in _METHODS}
        | {_IMPLIED: 100 * rows.mean("value", question="obeyed").value}
        for (encoding, split), rows in ladders.groups("encoding", "split").items()
    )


def reason_table(ladder: Results) -> pd.DataFrame:
    """One ladder's answers, each with its sentence."""
    return pd.DataFrame(
        {"Question": _title(question), "Answer": rung.one("answer"), "Why": rung.one("reason")}
        for question, rung in ladder.groups("question").items()
    )
