from itertools import product

import numpy as np
import pytest

from phyip import Estimate, orbits
from phyip.orbits import claims
from phyip.runs import Results, Settings

SMOKE = Settings("smoke", device="cpu")
DATA = orbits.Data.draw(SMOKE)


@pytest.fixture
def chapter(chapter_functions):
    return chapter_functions("07", settings=SMOKE, reading=orbits.readings.CLOSEST, data=DATA, step=0.04)


def test_a_narrow_run_sees_only_narrow_orbits_and_validates_on_others(chapter):
    narrow, broad = (orbits.Orbits.join(chapter.labelled(labels)) for labels in ("narrow", "broad"))
    assert np.ptp(narrow.mass) == 0 < np.ptp(broad.mass)
    assert len(np.unique([narrow.size, broad.size])) == 128
    assert orbits.radius(chapter.labelled("narrow")[0]).size == 704


def test_a_law_scores_worse_the_further_its_power_is_from_newtons(chapter):
    errors = [chapter.wrong_law(power)["mape"].value for power in (-2, -1, 0, 1)]
    assert errors[0] == pytest.approx(0, abs=1e-9)
    assert (np.diff(errors) > 0.01).all()


def test_each_readout_is_taken_from_the_model_that_it_names(chapter, monkeypatch):
    """A fine-tune that only turns the activations' sign moves the force, and erases nothing."""
    tune = chapter.fine_tune

    def flipped(model, *arguments, **options):
        tuned = tune(model, *arguments, steps=1, learning_rate=1e-12)
        tuned.backbone.flipped = True
        return tuned

    def activations(model):
        sign = -1 if hasattr(model, "flipped") else 1
        return lambda sample: {"first": sign * chapter.reading.labels(sample), "last": sample.position[:, 3:] ** 2}

    monkeypatch.setattr(chapter, "fine_tune", flipped)
    monkeypatch.setattr(chapter, "activations", activations)
    rho = {(row["tuned"], row["readout"]): row["rho"].value for row in chapter.read_force("tokens", 0)}
    assert [rho[False, "new"], rho[True, "old"], rho[True, "new"]] == pytest.approx([1, -1, 1])
    assert rho[False, "last"] == rho[True, "last"] < 0.5


def score(value):
    return Estimate.from_samples(value + np.append(0, np.linspace(-0.01, 0.01, 100)))


def made_up(names, values, backbones=3):
    return Results(
        [
            {"backbone": backbone, "rho": score(value)} | dict(zip(names, case, strict=True))
            for backbone, (case, value) in product(range(backbones), values.items())
        ]
    )


def values(measured):
    return {name: each.value for name, each in measured.items()}


def equal(broad):
    cases = {("full", "narrow"): 0.3, ("full", "broad"): broad, ("probe", "narrow"): 0.4, ("probe", "broad"): 0.45}
    return made_up(("method", "labels"), cases)


@pytest.mark.parametrize(
    ("broad", "verdict"), [(0.36, "reproduced"), (0.34, "not reproduced"), (0.2, "not reproduced")]
)
def test_broad_labels_must_help_the_tokenised_fine_tune(broad, verdict):
    assert claims.O12.verdict(claims.O12.measure(equal(broad))) == verdict


def test_each_effect_at_equal_labels_has_its_sign():
    measured = values(claims.X3.measure(equal(0.5).assign(count=80), equal(0.7).assign(count=704)))
    assert list(measured.values()) == pytest.approx([0.1, -0.05, 0.1, -0.25])
    assert list(measured)[1] == "probe's lead in ρ with 80 broad labels"


TRAINED = {(False, "new"): 0.4, (False, "last"): 0.35, (True, "old"): 0.1, (True, "new"): 0.3, (True, "last"): 0.2}
UNTRAINED = {(False, "new"): 0.15, (True, "new"): 0.17}
READOUTS = made_up(("tuned", "readout"), TRAINED, backbones=6).assign(kind="tokens")
READOUTS += made_up(("tuned", "readout"), UNTRAINED).assign(kind="untrained")
READOUTS = READOUTS.assign(rho_large=lambda row: score(2 * row["rho"].value))


def test_the_probe_is_set_against_each_control():
    positions = Results([{"rho": score(0.9)}])
    laws = Results([{"power": power, "rho": score(rho)} for power, rho in {-1: 0.8, 1: 0.6}.items()])
    assert values(claims.X2.measure(READOUTS, positions, laws)) == pytest.approx(
        {
            "probe's lead in ρ over an untrained model": 0.25,
            "probe's lead in ρ over the last three positions": -0.5,
            "probe's lead in ρ over a spring": -0.2,
        }
    )


def test_each_readout_is_set_against_its_like_before_fine_tuning():
    assert values(claims.X4.measure(READOUTS)) == pytest.approx(
        {
            "a new probe's ρ after fine-tuning": 0.3,
            "change in a new probe's ρ": -0.1,
            "that change on the largest orbits": -0.2,
            "change in the old probe's ρ": -0.3,
            "change in ρ of a new probe on the last block": -0.15,
            "a new probe's ρ after fine-tuning an untrained model": 0.17,
        }
    )
