import numpy as np
import pytest
import sympy
from markdown_it import MarkdownIt

from phyip.symbolic.expressions import as_code, as_latex, as_text, digits_needed


@pytest.mark.parametrize(
    ("name", "text"),
    [("r_0", "r_0"), ("θ", "θ"), ("r-r0", "(r-r0)"), ("a b", "(a b)"), ("a)+(b", "'a)+(b'"), ("2", "'2'")],
)
def test_a_name_reads_as_one_quantity(name, text):
    assert as_text(2.0 / sympy.Symbol(name) ** 2) == f"2.0/{text}**2"


def test_a_variable_keeps_its_origin_in_brackets():
    a, t = sympy.symbols("a t")
    assert as_text(a - t, origins={"t": 1990.0}) == "a - (t - 1990)"
    assert as_latex(a - t, origins={"t": -2.5}) == r"a - \left(t + 2.5\right)"


def test_latex_brackets_a_name_under_a_power():
    assert as_latex(sympy.Symbol("r-r0") ** 2) == r"\left(\mathrm{r-r0}\right)^{2}"


@pytest.mark.parametrize("text", ["<b>x</b>", "$a$ * b_c_", "a` <b> ``c", "`a"])
def test_markdown_shows_a_code_span_as_it_is(text):
    [span] = MarkdownIt().parseInline(as_code(text))[0].children
    assert (span.type, span.content) == ("code_inline", text)


def test_digits_are_added_only_where_the_values_need_them():
    t, near, far = sympy.Symbol("t"), np.linspace(0, 100, 50), np.linspace(1.7e9, 1.7e9 + 100, 50)
    assert digits_needed(0.123456789 * t + 3.14159, {"t": near}) == 4
    wave = sympy.sin(0.123456789123 * t)
    printed = sympy.lambdify(t, sympy.parse_expr(as_text(wave, digits_needed(wave, {"t": far}))))
    np.testing.assert_allclose(printed(far), np.sin(0.123456789123 * far), atol=0.005)
