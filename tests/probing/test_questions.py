"""A question is one class and one entry in `questions.ladder`. Everything that a report shows follows from those."""

from dataclasses import dataclass, replace
from typing import ClassVar

import matplotlib.pyplot as plt
import pytest

import phyip
from phyip.probing import planning, questions
from phyip.probing.questions.case import Rung, above


@dataclass(frozen=True)
class Correlated:
    name: ClassVar[str] = "highly_correlated"
    least: float = 0.5

    def ask(self, case):
        pearson = case.probe.scores["pearson"]
        reason = f"It is decodable ({case.rungs['decodable'].answer}), and ρ is {pearson:.2f}."
        return Rung(above(pearson, self.least), reason, "ρ", pearson, self.least, case.probe.layer)


def test_an_added_question_reaches_the_text_the_tables_the_figure_and_the_file(trained, data, monkeypatch, tmp_path):
    ladder = questions.ladder
    monkeypatch.setattr(questions, "ladder", lambda *options: [*ladder(*options), Correlated()])
    phyip.audit(trained, *data()).save(tmp_path / "report.json")
    report = phyip.Report.load(tmp_path / "report.json")

    assert list(report.answers()) == [*questions.QUESTIONS, "highly_correlated"]
    row = report.evidence.iloc[-1]
    assert (row["answer"], row["threshold"], row["value"]) == ("yes", 0.5, report.estimate("pearson").value)
    assert "It is decodable (yes), and ρ is" in report.explanation["test"]
    assert "highly_correlated yes" in repr(report)
    assert "highly correlated: <strong>yes" in report._repr_html_()
    assert phyip.Reports({"model": report}).table()["highly_correlated"].tolist() == ["yes"]
    figure = report.plot()
    assert figure.axes[-1].get_yticklabels()[-1].get_text() == "highly correlated"
    plt.close(figure)


def test_a_threshold_is_a_field_of_its_question(trained, data, monkeypatch):
    decodable, *others = questions.ladder()
    monkeypatch.setattr(questions, "ladder", lambda *options: [replace(decodable, least_r2=0.99999), *others])
    assert phyip.audit(trained, *data()).verdict == {"test": "absent"}


def test_an_audit_that_exceeds_the_free_memory_is_refused(trained, data, monkeypatch):
    monkeypatch.setattr(planning, "free_memory", lambda: 1_000_000)
    with pytest.raises(phyip.InputError, match=r"0\.001 GB is available"):
        phyip.audit(trained, *data())
