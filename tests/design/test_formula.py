import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from modelavg._errors import InputError
from modelavg.design.build import build_design
from modelavg.design.formula import AllColumns, find_term


def names(design):
    return [term.name for term in design.terms]


@pytest.mark.parametrize(
    ("formula", "terms", "intercept"),
    [
        ("y ~ .", "b a f g", True),
        ("y ~ a:b + f + a", "a:b f a", True),
        ("y ~ . - a - f", "b g", True),
        ("log(a) ~ .", "y b f g", True),
        ("y ~ 0 + a", "a", False),
        ("y ~ a - 1", "a", False),
        ("y ~ -1 + a + -a + b", "b", False),
        ("y ~ 1", "", True),
        ("y ~ (a + b + g)**2", "a b g a:b a:g b:g", True),
        ("y ~ (. - f)^2 - a:b", "b a g b:g a:g", True),
        ("y~.**2-f*.", "b:a b:g a:g", True),
        ("y ~ a*b + b:a", "a b a:b", True),
        ("y ~ I(b**2) + I(b ** 2) + `a` + a", "I(b**2) a", True),
        ("I(y - a) ~ a", "a", True),
    ],
)
def test_terms_come_in_the_order_written(data, formula, terms, intercept):
    design, _ = build_design(formula, data)
    assert names(design) == terms.split()
    assert design.intercept is intercept
    assert design.written is None


@pytest.mark.parametrize(
    "right",
    [
        "f * g * a",
        "f:g",
        "0 + f:g",
        "0 + a + g + f",
        "f:a",
        "f:a + a",
        "f / a",
        "a + f:g:a",
        "g + f:g",
        "poly(a, 2):g + bs(b, df=4) + cr(a, df=3)",
        "center(a) + scale(b) + np.log(a) + C(g)",
    ],
)
def test_columns_match_formulaic(data, right):
    design, _ = build_design(f"y ~ {right}", data)
    expected = formulaic.model_matrix(right, data).drop(columns="Intercept", errors="ignore")
    assert sorted(design.columns) == sorted(expected.columns)
    assert_allclose(design.sample.x, expected[list(design.columns)], atol=1e-14)
    assert design.sample.x.flags.f_contiguous


def test_terms_know_their_columns_and_margins(data):
    design, _ = build_design("y ~ f:a + a + b + f + a:b:f", data)
    assert [term.columns for term in design.terms] == [(0, 1), (2,), (3,), (4, 5), (6, 7, 8)]
    assert [term.margins for term in design.terms] == [(1, 3), (), (), (), (0, 1, 2, 3)]


def test_transforms_give_their_values(data):
    design, _ = build_design("sqrt(a) ~ abs(b) + exp(y) + {b * y} + I(b > 0)", data)
    b, y = data.b, data.y
    assert design.response == "sqrt(a)"
    assert_allclose(design.sample.y, np.sqrt(data.a))
    assert_allclose(design.sample.x.T, [b.abs(), np.exp(y), b * y, b > 0])


def test_integer_powers_do_not_overflow():
    design, _ = build_design("y ~ I(n**5)", {"y": [1, 2], "n": [10**6, 2]})
    assert_allclose(design.sample.x[:, 0], [1e30, 32])


@pytest.mark.parametrize(
    "term",
    ["C(f, 'q')", "C(f, Treatment('q'))", "C(f, contr.treatment(base='q'))", "C(f, levels='qpr')"],
)
def test_the_reference_level_can_be_chosen(data, term):
    design, encoder = build_design(f"y ~ {term}", data)
    assert design.columns == (f"{term}[T.p]", f"{term}[T.r]")
    assert_array_equal(encoder.encode({"f": "r"}).x, [[0, 1]])


@pytest.mark.parametrize("name", ["M.F", "x.1", "class", "größe", "C", "scale", "np", "Intercept"])
def test_awkward_names_work_bare(data, name):
    frame = data.rename(columns={"a": name}).assign(M=1.0)
    design, _ = build_design(f"y ~ {name} + np.log({name}) + scale({name})", frame)
    assert design.columns == (name, f"np.log({name})", f"scale({name})")
    assert_allclose(design.sample.x[:, 1], np.log(data.a))


@pytest.mark.parametrize("name", ["my col", "1", 0, ".", "a + b", "it's (net", "~"])
def test_any_name_works_in_backticks(data, name):
    design, _ = build_design(f"y ~ `{name}`*b + log(`{name}`)", data.rename(columns={"a": name}))
    assert names(design) == [str(name), "b", f"{name}:b", f"log(`{name}`)"]
    assert_allclose(design.sample.x.T, [data.a, data.b, data.a * data.b, np.log(data.a)])


def test_all_columns_never_reads_a_name_as_a_formula(data):
    frame = data[["y", "a", "b"]].set_axis(["a`b ~ (", "1", 7], axis=1)
    design, _ = build_design(AllColumns("a`b ~ ("), frame)
    assert (design.response, design.columns) == ("a`b ~ (", ("1", "7"))
    assert build_design(AllColumns(7), frame)[0].columns == ("a`b ~ (", "1")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + b", "response ~ terms"),
        ("y ~", "response ~ terms"),
        ("y + a ~ b", "one column or one call"),
        ("poly(y, 2) ~ b", "gives 2 columns"),
        ("y ~ a | b", "several parts"),
        ("y ~ a +", "must follow"),
        ("y ~ a b", "not a valid term"),
        ("y ~ (a + b", "not a valid term"),
        ("y ~ (a + b)**0", "not a valid term"),
        ("y ~ log(a", "never closed"),
        ("y ~ a + 2", "number 2"),
        ("y ~ a $ b", "no meaning"),
        ("y ~ I(a +)", "not valid Python"),
        ("y ~ A", "no column 'A'. Did you mean 'a'"),
        ("y ~ . - z", "no column 'z'"),
        ("y ~ log(z)", "'z', which is not a column"),
        ("y ~ lgo(a)", "Did you mean 'log'"),
        ("y ~ I(3)", "uses no column"),
        ("y ~ I(a.sum())", "one value for each"),
        ("y ~ I(a^2)", r"written `\*\*`"),
        ("y ~ log(f)", "'f' does not hold numbers"),
        ("y ~ C(f, 'z')", "reference level 'z'"),
        ("y ~ C(f, levels=['p', 'q'])", "lacks 'r'"),
        ("y ~ a + y", "also on the right-hand side"),
        ("log(a) ~ I(a * b)", "also on the right-hand side"),
        ("y ~ b + offset(a)", "`offset=` keyword"),
        ("y ~ log(a - 1)", r"log\(a - 1\) is -inf in row 100\."),
        ("y ~ sqrt(10 - a)", r"is nan in row 110 \(and 1 more\)"),
        ("log(a - 1) ~ b", "-inf in row 100"),
        (["y ~ a", "b ~ a"], "same response"),
        (["y ~ a", "y ~ 0 + a"], "an intercept, or none"),
        ([], "non-empty list"),
        (None, "got NoneType"),
    ],
)
def test_bad_formulas_are_explained(data, formula, message):
    with pytest.raises(InputError, match=message):
        build_design(formula, data)


def test_two_things_may_not_share_a_name(data):
    with pytest.raises(InputError, match="both be named 'a:b'"):
        build_design("y ~ . + a:b", data.assign(**{"a:b": 1.0}))


def test_the_callers_data_never_stands_in_for_a_column(data):
    aa = data.a.to_numpy()  # noqa: F841
    for formula in ("y ~ aa", "y ~ log(aa)", "y ~ I(b * aa)", "y ~ log(data.a)"):
        with pytest.raises(InputError, match="column"):
            build_design(formula, data)


def test_each_listed_formula_keeps_its_own_coding(data):
    formulas = ["y ~ f:a", "y ~ a + f:a", "y ~ 1", "y ~ f:g", "y ~ g"]
    union, _ = build_design(formulas, data)
    assert names(union) == ["f:a", "a", "f:g", "g"]
    for formula, written in zip(formulas, union.written, strict=True):
        alone, _ = build_design(formula, data)
        assert tuple(union.columns[j] for j in written.columns) == alone.columns
        assert [union.terms[t].name for t in written.terms] == names(alone)
        assert_array_equal(union.sample.x[:, written.columns], alone.sample.x)


def test_listed_formulas_share_terms_however_spelt(data):
    union, _ = build_design(["y ~ a:b + I(b**2)", "y ~ I(b ** 2) + b:a"], data)
    assert union.columns == ("a:b", "I(b**2)")
    assert [written.terms for written in union.written] == [(0, 1), (1, 0)]


def test_a_sum_of_thousands_of_terms():
    frame = pd.DataFrame(np.eye(3, 3001)).add_prefix("x")
    design, _ = build_design("x0 ~ " + " + ".join(frame.columns[1:]), frame)
    assert design.columns == tuple(frame.columns[1:])


def test_plain_formulas_do_not_import_formulaic():
    script = (
        "import sys; from modelavg.design.build import build_design;"
        "build_design('y ~ . + log(a)', {'y': [1, 2], 'a': [3, 4]});"
        "sys.exit('formulaic' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


TERMS = ("my col", "I(b**2)", "a:b", "3", "log(`my col`):f", "mycol")


@pytest.mark.parametrize(
    ("spelling", "position"),
    [
        ("my col", 0),
        ("`my col`", 0),
        ("I(b ** 2)", 1),
        ("b : a", 2),
        (3, 3),
        ("f:log(`my col`)", 4),
        ("mycol", 5),
    ],
)
def test_find_term(spelling, position):
    assert find_term(spelling, TERMS) == position


def test_find_term_offers_near_matches():
    with pytest.raises(InputError, match=r"Did you mean 'I\(b\*\*2\)'"):
        find_term("I(b**3)", TERMS)
    with pytest.raises(InputError, match="could be any"):
        find_term("a -b", ["a-b", "a - b"])
