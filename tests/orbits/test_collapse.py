from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from phyip import Estimate, orbits
from phyip.orbits import claims, figures
from phyip.runs import Results, Settings

SMOKE = Settings("smoke", device="cpu")
DATA = orbits.Data.draw(SMOKE)


@pytest.fixture
def chapter(chapter_functions):
    return chapter_functions(
        "07",
        run=SimpleNamespace(settings=SMOKE),
        reading=orbits.readings.CLOSEST,
        data=DATA,
        visible=DATA.ood,
        step=0.04,
    )


def test_a_narrow_run_sees_only_narrow_orbits_and_validates_on_others(chapter):
    narrow, broad = (orbits.Orbits.join(chapter.labelled(labels, SMOKE)) for labels in ("narrow", "broad"))
    assert np.ptp(narrow.mass) == 0 < np.ptp(broad.mass)
    assert len(np.unique([narrow.size, broad.size])) == 128
    assert orbits.radius(chapter.labelled("narrow", SMOKE)[0]).size == 704


def test_a_law_scores_worse_the_further_its_power_is_from_newtons(chapter):
    errors = [chapter.wrong_law(power)["mape"].value for power in (-2, -1, 0, 1)]
    assert errors[0] == pytest.approx(0, abs=1e-9)
    assert (np.diff(errors) > 0.01).all()


def test_the_rivals_family_holds_the_target_at_newtons_power_and_only_there(chapter):
    sample = orbits.Orbits.join([DATA.test, DATA.ood])
    np.testing.assert_allclose(orbits.star_mass(orbits.seen(sample)), sample.mass, rtol=5e-3)
    [batch] = chapter.weighted(DATA.test)
    np.testing.assert_allclose(chapter.power_law(batch.inputs, -2), batch.target, rtol=1e-3, atol=1e-6)
    ratio = np.linalg.norm(chapter.RIVALS["power -1.5"](batch.inputs), axis=-1) / np.linalg.norm(batch.target, axis=-1)
    np.testing.assert_allclose(ratio, np.linalg.norm(batch.inputs, axis=-1) ** 0.5, rtol=1e-3)


def test_a_perfect_forecast_implies_the_present_force_and_coasting_implies_none(chapter):
    position, perfect = orbits.seen(DATA.test), torch.tensor(DATA.test.position[:, 1:])
    implied, present = orbits.implied_force(position, perfect), orbits.present_force(DATA.test)
    errors = np.linalg.norm(implied[:, 2:] - present, axis=-1) / np.linalg.norm(present, axis=-1)
    assert np.median(errors) < 0.005
    assert np.isnan(implied[:, 0]).all()
    coasting = 2 * position - position.roll(1, 1)
    np.testing.assert_allclose(orbits.implied_force(position, coasting)[:, 1:], 0, atol=1e-4)
    np.testing.assert_allclose(chapter.forecast_error(position, perfect + 0.1), 0.01, rtol=1e-4)


@pytest.mark.parametrize("encoding", orbits.ENCODINGS)
def test_every_rung_is_asked_and_only_continuous_models_have_a_reference(chapter, encoding):
    ladders = Results(list(chapter.climb(encoding, 0, -1.5, SMOKE))).assign(encoding=encoding)
    assert len(ladders.values("answer")) == 10
    assert "not asked" not in ladders.values("answer")
    references = figures.ladder_scores(ladders)["Reference model"]
    assert (references == "n/a").all() == (encoding == "tokens")


def score(value):
    return Estimate.from_samples(value + np.append(0, np.linspace(-0.01, 0.01, 100)))


def made_up(column, names, values):
    """Three equal backbones of each encoding. The continuous ones have twice the values."""
    return Results(
        [
            {"encoding": encoding, "backbone": backbone, column: score(factor * value)}
            | dict(zip(names, case, strict=True))
            for (encoding, factor), backbone in product({"tokens": 1, "continuous": 2}.items(), range(3))
            for case, value in values.items()
        ]
    )


def values(measured, encoding="tokens"):
    prefix = f"{encoding}: "
    return {name.removeprefix(prefix): each.value for name, each in measured.items() if name.startswith(prefix)}


def equal(broad):
    cases = {("full", "narrow"): 0.3, ("full", "broad"): broad, ("probe", "narrow"): 0.4, ("probe", "broad"): 0.45}
    return made_up("rho", ("method", "labels"), cases).where(encoding="tokens")


@pytest.mark.parametrize(
    ("broad", "verdict"), [(0.36, "reproduced"), (0.34, "not reproduced"), (0.2, "not reproduced")]
)
def test_broad_labels_must_help_the_tokenised_fine_tune(broad, verdict):
    assert claims.O12.verdict(claims.O12.measure(equal(broad))) == verdict


def test_each_effect_at_equal_labels_has_its_sign():
    measured = claims.X3.measure(equal(0.5), equal(0.7))
    assert [each.value for each in measured.values()] == pytest.approx([-0.1, 0.05, -0.1, 0.25])
    assert list(measured)[1] == "80 labels, broad: fine-tuned ρ − probe ρ"


READOUTS = {
    ("probe", "fresh"): 0.4,
    ("probe", "last"): 0.35,
    ("untrained", "fresh"): 0.15,
    ("full", "head"): 0.05,
    ("full", "old"): 0.1,
    ("full", "fresh"): 0.3,
    ("full", "last"): 0.2,
    ("protected", "old"): 0.44,
}


def test_the_probe_is_set_against_each_control():
    frozen = made_up("rho", ("method", "readout"), READOUTS)
    inputs = Results([{"binned": binned, "rho": score(rho)} for binned, rho in {False: 0.9, True: 0.3}.items()])
    laws = Results([{"power": power, "rho": score(rho)} for power, rho in {-1: 0.8, 1: 0.6}.items()])
    measured = claims.X2.measure(frozen, inputs, laws)
    assert values(measured) == pytest.approx(
        {
            "probe ρ − untrained ρ": 0.25,
            "probe ρ − lagged-input ρ": -0.5,
            "probe ρ − a spring's ρ": -0.2,
            "probe ρ − binned lagged-input ρ": 0.1,
        }
    )
    assert values(measured, "continuous")["probe ρ − a spring's ρ"] == pytest.approx(0.2)


def test_each_readout_is_set_against_its_like_before_fine_tuning():
    assert values(claims.X4.measure(made_up("rho", ("method", "readout"), READOUTS))) == pytest.approx(
        {
            "old probe's ρ, after − before": -0.3,
            "fresh probe's ρ, after − before": -0.1,
            "last block's ρ, after − before": -0.15,
        }
    )
    assert values(claims.X7.measure(made_up("mape", ("method", "readout"), READOUTS))) == pytest.approx(
        {
            "old probe's MAPE after / before, full fine-tune": 0.25,
            "old probe's MAPE after / before, protected fine-tune": 1.1,
        }
    )


def test_excess_damage_is_a_geometric_mean_of_whole_errors_in_distribution():
    losses = [("broad", 0, 6, 2), ("broad", 1, 30, 2), ("OOD", 0, 1000, 0)]
    rows = [{"split": s, "backbone": b, "before": 2, "erased": e, "random": r} for s, b, e, r in losses]
    results = Results([*rows, {"split": "broad", "backbone": 0, "question": "used"}]).assign(encoding="tokens")
    assert values(claims.X6.measure(results)) == pytest.approx(
        {"forecast MSE, force erased / intact": 8, "forecast MSE, force erased / random edits": 4}
    )
