"""Mistakes in a formula: the cause, the place and the remedy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normeq_magic import NormeqError, fit
from normeq_magic.errors import data_called


def refusal(data, formula, **options):
    with pytest.raises(NormeqError) as caught:
        fit(data, formula, **options)
    return caught.value


@pytest.mark.parametrize(
    ("formula", "marked", "said"),
    [
        ("y ~ x + gapy", "gapy", "Did you mean gappy?"),
        ("y ~ log(X)", "X", "Did you mean x?"),
        ("y ~ x - nope", "nope", "no column `nope`"),
        ("y ~ Log(x)", "Log", "Did you mean log?"),
        ("y ~ sin(x)", "sin", "Did you mean np.sin?"),
        ("y ~ factor(k)", "factor", "C(k)"),
        ("y ~ x + y", "y", "both sides"),
        ("y ~ x +", "+", "ends too soon"),
        ("y ~ log(x", "(", "never closed"),
        ("y ~ x z", "z", "Join terms with +"),
        ("y ~ x / 100", "100", "I(area / 100)"),
        ("y ~ x + (1 | a)", "|", "Random effects"),
        ("y ~ b %in% a", "%", "a/b"),
        ("y ~ (x - 1)^2", "(x - 1)^2", "Write I((x - 1)^2)."),
        ("y ~ (x - z)^2", "(x - z)^2", "Write I((x - z)^2)."),
        ("y ~ x^z", "z", "I(a^b)"),
        ("y ~ I(a == p)", "p", "put it in quotes: 'p'"),
        ("y ~ poly(x, 2, raw=T)", "T", "True or False"),
        ("y ~ poly(k, 3)", "poly(k, 3)", "only 3 distinct values"),
        ("y ~ C(a, base='Q')", "C(a, base='Q')", "Did you mean q?"),
        ("y ~ C(poly(x, 2))", "C(poly(x, 2))", "several columns"),
        ("y ~ I(a)", "I(a)", "write I(a == '"),
        ("y ~ x ~ z", "~", "exactly one ~"),
        ("y = x", "=", "~ after its response"),
        ("y ~ x + cov=HC3", "=", "--cov HC3"),
        ("y ~ df$x", "$", "name alone"),
        ("{formula}", "{formula}", "not expanded"),
        ("y ~ x + {more}", "{more}", "not expanded"),
        ("y ~ log($name)", "$name", "not expanded"),
    ],
)
def test_a_mistake_is_marked_and_explained(df, formula, marked, said):
    error = refusal(df, formula)
    assert error.place.typed == marked
    assert said in str(error)


def test_the_caret_lines_up_under_wide_characters():
    error = refusal(pd.DataFrame({"单价": [1.0], "面积": 2.0, "楼龄年": 3.0}), "单价 ~ 面积 + 楼龄")
    assert str(error).splitlines()[1:] == ["    单价 ~ 面积 + 楼龄", "    " + " " * 14 + "^^^^", "Did you mean 楼龄年?"]


@pytest.mark.parametrize("name", ["x-z", "x/z", "x+z", "x*z"])
def test_a_column_whose_name_reads_as_an_operation_needs_backticks(df, name):
    df[name] = df.k
    assert f"Write `{name}`" in refusal(df, f"y ~ {name}").hint
    assert f"Write `{name}`" in refusal(df, "y ~ x", where=f"{name} > 1").hint
    np.testing.assert_allclose(fit(df, f"y ~ `{name}`").params, fit(df, "y ~ k").params)


@pytest.mark.parametrize(
    ("header", "typed"),
    [
        (" area ", "area"),
        ("\ufeffarea", "area"),
        ("floor\narea", "`floor area`"),
        ("floor\u00a0area", "`floor area`"),
        ("cafe\u0301", "café"),
        ("a`b", "`a``b`"),
        ("class", "class"),
        ("lot.size", "lot.size"),
        (7, "`7`"),
    ],
)
def test_a_header_is_typed_as_it_looks(df, header, typed):
    renamed = df.rename(columns={"x": header})
    m = fit(renamed, f"y ~ log({typed})")
    np.testing.assert_allclose(m.predict(renamed), fit(df, "y ~ log(x)").fittedvalues)


@pytest.mark.parametrize(
    ("headers", "said"),
    [
        (["y;x"], "sep=';'"),
        (['y\t"x"'], "sep='\\t'"),
        (["sep=", "Unnamed: 1"], "skiprows=1"),
        (["Sales report", "Unnamed: 1", "Unnamed: 2"], "skiprows"),
        (pd.MultiIndex.from_tuples([("y", "mean"), ("x", "mean")]), "several levels"),
    ],
)
def test_a_frame_that_was_read_wrongly_is_recognised(headers, said):
    assert said in refusal(pd.DataFrame(1.0, range(3), headers), "y ~ x").hint


@pytest.mark.parametrize("formula", ["y ~ x", "y_2020 ~ x_2020"])
def test_the_line_for_pivoted_columns_runs(df, formula):
    long = df.assign(shop=df.index // 2, year=2020 + df.index % 2)
    wide = long.pivot(index="shop", columns="year", values=["y", "x"]).reset_index()
    exec(refusal(wide, formula).hint.partition(": ")[2], {"data": wide})
    assert list(wide) == ["shop", "y_2020", "y_2021", "x_2020", "x_2021"]


@pytest.mark.parametrize("name", ["`2020`", "index", "`('x', 1)`"])
def test_the_line_for_a_lag_runs_whatever_the_label(df, name):
    frame = df.rename(columns={"x": 2020, "z": ("x", 1)})
    exec(refusal(frame, f"y ~ {name}.shift()").hint.rsplit(": ", 1)[1], {"data": frame})
    assert frame["derived"].isna().sum() == 1


@pytest.mark.parametrize("right", ["({0})^20", "({0})^3", "({1})", "({0}):({0}):({0})", ".^1000", ".*.*.*."])
def test_a_formula_that_explodes_is_refused(right):
    names = [f"x{n}" for n in range(60)]
    frame = pd.DataFrame(1.0, range(3), ["y", *names])
    assert "10,000" in refusal(frame, "y ~ " + right.format("+".join(names), "*".join(names))).message


@pytest.mark.parametrize(("right", "term"), [("C(id)", "C(id)"), ("x + C(g)*C(h)", "C(g):C(h)"), ("label", "label")])
def test_too_many_columns_names_the_term(right, term):
    rows = np.arange(12_000)
    frame = pd.DataFrame({"y": rows % 7, "x": rows, "id": rows, "g": rows % 150, "h": rows // 100})
    error = refusal(frame.assign(label=[f"r{row}" for row in rows]), f"y ~ {right}")
    assert error.message.startswith(f"`{term}` makes") and "10,000" in error.message


def test_remedies_use_the_name_of_the_frame():
    with pytest.raises(NormeqError) as caught, data_called("sales"):
        raise NormeqError("Cause.", "df['df'] = df['df'].shift(); bs(x, df=5)")
    assert caught.value.hint == "sales['df'] = sales['df'].shift(); bs(x, df=5)"


ATOMS = st.sampled_from(["x", "z", "k", "a", "day", "gappy", "2", "0", "-1", "0.5", "'p'", "[1, 2]", "True", "None"])
CALLS = ["I", "C", "log", "abs", "center", "scale", "bs", "poly", "np.sign", "round", ""]
SIGNS = ["+", "-", "*", "/", ":", "^", "%", ">", "==", "&", "|", " in ", ","]
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{}({})".format, st.sampled_from(CALLS), inner),
        st.builds("{}{}{}".format, inner, st.sampled_from(SIGNS), inner),
        st.builds("{}{}".format, inner, st.sampled_from([".isna()", ".dt.year", ".str[0]", ".fillna(1)", "[0]"])),
    ),
    max_leaves=5,
)
NOISE = st.text("xzka ~+-*/:^()[]{}`'\"\\.,=<>!&|@#%01e\n\0é面") | st.text(max_size=8)


@settings(max_examples=400)
@given(st.sampled_from(["right", "inside", "left", "where", "weights", "cluster", "time"]), EXPRESSIONS | NOISE)
def test_any_text_gives_a_fit_or_our_own_error(make_frame, position, text):
    formulas = {"right": f"y ~ {text}", "inside": f"y ~ I({text})", "left": f"{text} ~ b"}
    df, options = make_frame(30), {} if position in formulas else {position: text}
    try:
        m = fit(df, formulas.get(position, "y ~ b"), **options)
    except NormeqError as error:
        assert error.message and str(error).startswith(error.message)
    else:
        assert np.isfinite(m.params).all() and m.nobs <= len(df)
