import pytest

from phyip.errors import InputError
from phyip.symbolic.parsing import parse_formula
from phyip.symbolic.units import dimension_of, format_unit, parse_unit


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
        ("rad", "1"),
        ("", "1"),
    ],
)
def test_units_reduce_to_si_base_units(text, base):
    assert format_unit(parse_unit(text)) == base
    assert parse_unit(base) == parse_unit(text)


@pytest.mark.parametrize("text", ["furlong", "m^0.5", "m^1.1", "m^", "m/", "(m", "m)", "m2", "J/kg K", "m + s", "k", 3])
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
        ("x0 + 2 * x1 * x2", "m"),
        ("x2 / (x0 + x1 * x2)", "s^-1"),
        ("x1 * cos(x1 * x2 / x0 + 0.3)", "s"),
    ],
)
def test_constants_cannot_absorb_a_mismatch(text, unit):
    dimension = dimension_of(parse_formula(text, 3), [parse_unit("m"), parse_unit("s"), parse_unit("m/s")])
    assert (dimension and format_unit(dimension)) == unit
