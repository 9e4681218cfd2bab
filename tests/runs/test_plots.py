from operator import itemgetter

import matplotlib.pyplot as plt
import pytest

from phyip import Estimate
from phyip.runs import Results, plots
from phyip.runs.claims import Condition, Gate


@pytest.mark.parametrize("sideways", [False, True])
def test_dots_draw_each_interval_at_its_place(sideways):
    figure, axes = plt.subplots()
    plots.dots(axes, [7, 8], [Estimate(1, 0, 3), Estimate(5, 4, 6)], sideways=sideways)
    order = slice(None, None, -1 if sideways else 1)
    assert axes.lines[0].get_xydata()[:, order].tolist() == [[7, 1], [8, 5]]
    assert [each[:, order].tolist() for each in axes.collections[0].get_segments()] == [
        [[7, 0], [7, 3]],
        [[8, 4], [8, 6]],
    ]
    plt.close(figure)


def test_a_gate_table_gives_each_group_its_mean():
    gate = Gate((Condition("error", "<", 25, "It is within {:g}%.", itemgetter("error")),))
    errors = [("a", 10), ("a", 30), ("b", 20)]
    rows = Results([{"model": model, "error": Estimate.exact(error)} for model, error in errors])
    table = plots.gate_table(gate, rows, {"model": "Model"}, ["Error"])
    assert [(model, mean.value, passing) for model, mean, passing in table.to_numpy()] == [
        ("a", 20, "1 of 2"),
        ("b", 20, "1 of 1"),
    ]


def test_answers_are_counted_and_a_question_never_asked_is_blank():
    answers = [("beyond_controls", "no"), ("beyond_controls", "yes"), ("beyond_controls", "yes"), ("used", "not asked")]
    rows = Results([{"question": question, "answer": answer} for question, answer in answers])
    assert plots.answer_counts(rows) == {"Beyond controls": "2 yes, 1 no", "Used": ""}
