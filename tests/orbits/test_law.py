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
    return chapter_functions("06", data=DATA, settings=SMOKE, counted=slice(None), visible=DATA.ood)


STRENGTH = np.linalg.norm(orbits.force(DATA.ood), axis=-1)


def planted(sample):
    """Two layers, of which one holds log r and the other log M."""
    return {name: np.log(values)[..., None] for name, values in orbits.variables(sample).items()}


def test_the_log_probe_finds_a_law_whose_parts_lie_in_two_layers(chapter):
    found = chapter.describe(chapter.log_probe(planted))
    np.testing.assert_allclose(found["strength"], STRENGTH.clip(*chapter.FORCE_LIMITS), rtol=1e-3)
    assert (found["p"].value, found["q"].value) == pytest.approx((-2, 1), abs=1e-3)


def test_the_log_probe_cannot_make_gravity_from_positions(chapter):
    assert abs(chapter.describe(chapter.log_probe(orbits.positions))["p"].value) < 0.2


def test_a_wild_logarithm_is_clipped(chapter):
    def wild(sample):
        return {name: values * (1000 if sample is DATA.ood else 1) for name, values in planted(sample).items()}

    strength = chapter.log_probe(wild)
    assert (strength.min(), strength.max()) == pytest.approx(chapter.FORCE_LIMITS)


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


def searches(**hits):
    """For each method, how many of each backbone's three searches found the term."""
    return Results(
        [
            {"method": method, "backbone": backbone, "repeat": repeat, "inverse_square": repeat < count}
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
