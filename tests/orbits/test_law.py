import numpy as np
import pytest
import sympy

from phyip import orbits
from phyip.orbits import claims
from phyip.orbits.transformer import Architecture
from phyip.runs import Results, Settings

SMOKE = Settings("smoke", device="cpu")
DATA = orbits.Data.draw(SMOKE)


@pytest.fixture
def chapter(chapter_functions):
    return chapter_functions("06", data=DATA, step=0.04)


def logarithmic(sample):
    size = np.linalg.norm(orbits.force(sample), axis=-1, keepdims=True)
    return {"planted": np.concatenate([np.log(size), orbits.force(sample) / size], -1)}


def test_the_search_finds_a_logarithmic_code(chapter):
    found = chapter.grid_search({"decoy": orbits.positions, "whole": logarithmic}, SMOKE)
    assert found["choice"] == "whole, planted, log"
    np.testing.assert_allclose(found["force"], orbits.force(DATA.ood), atol=1e-5)
    assert (found["p"].value, found["q"].value, found["test_mape"].value) == pytest.approx((-2, 1, 0), abs=1e-4)


def test_the_search_joins_layers_that_each_hold_a_part(chapter):
    found = chapter.grid_search({"whole": lambda o: dict(zip("xy", np.dsplit(orbits.force(o), 2), strict=True))}, SMOKE)
    assert found["choice"].startswith("whole, all")
    assert found["mape"].value < 1e-3


def test_the_search_cannot_make_gravity_from_one_position(chapter):
    assert chapter.grid_search({"whole": orbits.positions}, SMOKE)["mape"].value > 30


def test_a_wild_logarithm_is_clipped(chapter):
    features = logarithmic(DATA.train)["planted"]
    probe = chapter.fit(features, orbits.force(DATA.train), "log")[0]
    sizes = np.linalg.norm(chapter.predict(probe, np.array([[-50, 1, 0], [50, 1, 0]]), "log"), axis=-1)
    assert sizes == pytest.approx(chapter.FORCE_LIMITS)


def test_a_short_context_is_the_last_three_positions():
    model = orbits.untrained(Architecture("continuous", width=16), 0)
    short, whole = (extract(model, DATA.test)["blocks.5"] for extract in (orbits.short_blocks, orbits.blocks))
    np.testing.assert_allclose(short[:, 0], whole[:, 0], atol=1e-5)
    assert not np.allclose(short[:, 1], whole[:, 1], atol=1e-2)


def test_formulas_are_classified():
    r, mass = sympy.symbols("r M")
    cases = [
        0.9 * mass / r**2,
        (0.1 + r) / r**2 + sympy.sin(r),
        mass * sympy.cos(r) / r**2,
        1 / r - 1 / r**2,
        1 / (r**2 + 1),
    ]
    assert [orbits.has_inverse_square(case) for case in cases] == [True, True, False, False, False]
    assert [orbits.is_newton(case) for case in cases] == [True, False, False, False, False]


def searches(**hits):
    """For each method, how many of each tokenised backbone's three searches found the term. No other search did."""
    hits = {"untrained": [0], "searched_probe": [3]} | hits
    return Results(
        [
            {"encoding": encoding, "method": method, "backbone": backbone, "repeat": repeat}
            | {"inverse_square": encoding == "tokens" and repeat < count}
            for encoding in orbits.ENCODINGS
            for method, counts in hits.items()
            for backbone, count in enumerate(counts)
            for repeat in range(3)
        ]
    )


@pytest.mark.parametrize(
    ("probe", "full", "verdict"),
    [
        (6 * [2], 6 * [1], "reproduced"),
        (6 * [1], 6 * [1], "not reproduced"),
        (6 * [2], 6 * [2], "partly"),
        (6 * [1], 6 * [2], "not reproduced"),
        (3 * [3], 3 * [0], "inconclusive"),  # nine searches agree, but only three backbones
    ],
)
def test_each_backbone_votes_by_the_majority_of_its_searches(probe, full, verdict):
    assert claims.O13.verdict(claims.O13.measure(searches(probe=probe, full=full))) == verdict
