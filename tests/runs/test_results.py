from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

import phyip
from phyip import Estimate, InputError
from phyip.probing.scores import average
from phyip.runs import Results

ERRORS = {"probe": [1.0, 2.0, 6.0], "full": [2.0, 2.5, 7.0]}
RESULTS = Results(
    [{"method": m, "seed": seed, "error": e} for m, each in ERRORS.items() for seed, e in enumerate(each)]
)


def ends(estimate):
    return pytest.approx((estimate.low, estimate.high))


def test_means_and_differences_match_scipy_in_any_order_of_rows():
    probe, full = map(np.array, ERRORS.values())
    results = Results([RESULTS.rows[at] for at in (4, 0, 2, 3, 1, 5)])
    assert tuple(stats.ttest_1samp(probe, 0).confidence_interval()) == ends(results.mean("error", method="probe"))
    paired = results.difference("error", method=("full", "probe"))
    assert tuple(stats.ttest_rel(full, probe).confidence_interval()) == ends(paired)
    assert float(results.ratio("error", method=("full", "probe"))) == pytest.approx(stats.gmean(full / probe))
    assert float(results.each_run(lambda run: max(run.values("error")))) == pytest.approx(full.mean())
    assert results.summary("error", by="method")["error"].map(float).tolist() == pytest.approx([full.mean(), 3])


def test_the_interval_of_scores_covers_both_runs_and_trajectories():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=50)
    scores = [phyip.score(truth + rng.normal(0, noise, 50), truth) for noise in (0.1, 0.2, 0.9)]
    results = Results([{"backbone": at, **each} for at, each in enumerate(scores)])
    assert results.mean("pearson") == average(scores)["pearson"]
    assert results.mean("pearson").high == 1
    assert results.mean("pearson").low < scores[2]["pearson"].low
    assert results.mean("r2", backbone=1) == scores[1]["r2"]
    assert scores[0]["r2"] - scores[0]["r2"] == Estimate(0, 0, 0)
    assert asdict(scores[0]["r2"]).keys() == {"value", "low", "high"}


@pytest.mark.parametrize(
    ("select", "message"),
    [
        (lambda r: r.mean("error"), "differ: method"),
        (lambda r: r.one("error", method="probe"), "differ: seed"),
        (lambda r: r.mean("eror", method="probe"), "Choose from: method, seed, error"),
        (lambda r: r.where(method="prob"), r"Choose from: \['probe', 'full'\]"),
        (lambda r: r.difference("error", method="probe"), "two cases"),
        (lambda r: Results(r.rows[1:]).difference("error", method=("full", "probe")), "different runs"),
        (lambda r: r.assign(e=Estimate(1, 0, 2)).mean("e", method="full"), "no bootstrap replicates"),
    ],
)
def test_a_selection_that_would_mislead_is_refused(select, message):
    with pytest.raises(InputError, match=message):
        select(RESULTS)


def test_labels_stay_text_in_a_notebook():
    assert "&lt;b&gt;" in RESULTS.assign(name="<b>", values=np.ones(3))._repr_html_()
