import matplotlib.pyplot as plt
import pytest

from phyip import Estimate
from phyip.runs import plots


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
