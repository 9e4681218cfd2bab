import numpy as np
import pytest

from phyip.errors import InputError
from phyip.symbolic.engines import parse_formula
from phyip.symbolic.fitting import Rows, evaluate
from phyip.symbolic.units import Groups, dimension_of, format_unit, parse_unit


@pytest.mark.parametrize(
    ("text", "base"),
    [
        ("J/m^3", "kg*m^-1*s^-2"),
        ("hPa", "kg*m^-1*s^-2"),
        ("N m^2 / kg**2", "kg^-1*m^3*s^-2"),
        ("AU^3/(Msun yr^2)", "kg^-1*m^3*s^-2"),
        ("J/kg/K", "m^2*s^-2*K^-1"),
        ("(km/h)^(-2)", "m^-2*s^2"),
        ("T", "kg*s^-2*A^-1"),
        ("ms", "s"),
        ("m·s", "m*s"),
        ("min", "s"),
        ("mmol", "mol"),
        ("V/Hz^(1/2)", "kg*m^2*s^(-5/2)*A^-1"),
        ("m^0.5", "m^(1/2)"),
        ("(m^(1/3))^3", "m"),
        ("m**-1.87", "m^-1.87"),
        ("rad", "1"),
        ("", "1"),
    ],
)
def test_units_reduce_to_si_base_units(text, base):
    assert format_unit(parse_unit(text)) == base
    assert parse_unit(base) == parse_unit(text)


@pytest.mark.parametrize(
    "text", ["furlong", "m^1/2", "m^(1/0)", "m^", "m/", "(m", "m)", "m2", "J/kg K", "m + s", "k", 3]
)
def test_unreadable_units_are_refused(text):
    with pytest.raises(InputError, match="kg/m"):
        parse_unit(text)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("x0 + 0.9999996 * x1", None),
        ("x0 + 1", None),
        ("sin(x1)", None),
        ("x2 / (x0 + x1)", None),
        ("exp(x1)", None),
        ("x0 + sqrt(x0)", None),
        ("sqrt(x0 / x2) * log(x0 / x1 / x2)", "s^(1/2)"),
        ("sqrt(x0^2 + (x1 * x2)^2)", "m"),
        ("x0 + 2 * x1 * x2", "m"),
        ("x2 / (x0 + x1 * x2)", "s^-1"),
        ("x1 * cos(x1 * x2 / x0 + 0.3)", "s"),
    ],
)
def test_constants_cannot_absorb_a_mismatch(text, unit):
    dimension = dimension_of(parse_formula(text, 3), [parse_unit("m"), parse_unit("s"), parse_unit("m/s")])
    assert (dimension and format_unit(dimension)) == unit


def groups_of(units, target, points):
    return Groups.of([parse_unit(unit) for unit in units], parse_unit(target), Rows(points))


def test_drag_reduces_to_one_group_and_a_formula_in_it_comes_back_whole():
    units, points = ["kg/m^3", "m/s", "m", "Pa s"], np.random.default_rng(0).uniform(1, 2, (4, 20))
    groups = groups_of(units, "N", points)
    [group] = groups.groups
    np.testing.assert_allclose(np.array(group) / group[0], [1, 1, 1, -1])  # Reynolds's number
    reduced, ratio = groups.reduce(Rows(points), np.ones(20))
    formula = parse_formula("x0^0.83 + exp(-2 * x0)", 1)
    restored = groups.restore(formula)
    np.testing.assert_allclose(evaluate(restored, Rows(points)), evaluate(formula, Rows(reduced)) / ratio)
    assert dimension_of(restored, [parse_unit(unit) for unit in units]) == parse_unit("N")


def test_a_variable_that_changes_sign_is_never_rooted_or_divided_by():
    points = np.array([[-1.0, 0.0, 2.0], [1.0, 2.0, 3.0], [3.0, 1.0, 2.0]])
    assert groups_of(["m/s", "Pa", "kg/m^3"], "Pa", points) == Groups((0, 1, 0), ((1, -0.5, 0.5),))


def test_there_is_no_reduction_if_the_variables_cannot_make_the_target():
    assert groups_of(["kg", "m"], "N", np.ones((2, 3))) is None
