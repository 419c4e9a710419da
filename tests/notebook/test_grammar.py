import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.error import UsageError
from numpy.testing import assert_allclose

from normeq_magic import Comparison, NormeqError, fit
from normeq_magic.model.estimation import Training
from normeq_magic.notebook.cell import ALL_OPTIONS, parse_cell
from normeq_magic.notebook.magic import run_cell
from normeq_magic.options import flag


def parsed(cell):
    found = parse_cell(*cell.partition("\n")[::2])
    models = {label: place.typed for label, place in found.models.items()}
    return found.data.typed, models, {name: place.typed for name, place in found.options.items()}


@pytest.mark.parametrize(
    ("cell", "formula"),
    [
        ("df y ~ a + b", "y ~ a + b"),
        ("df y~a+b", "y ~ a+b"),
        ("df\ny ~ a + b", "y ~ a + b"),
        ("df y\na\nb", "y ~ a + b"),
        ("df\ny\na, b,\n", "y ~ a + b"),
        ("df y ~\n+ a\n\n+ b", "y ~ a + b"),
        ("df y\n~ a +\n+ b", "y ~ a + b"),
        ("df y ~ a *\nb", "y ~ a * b"),
        ("df y ~ a\n- 1", "y ~ a - 1"),
        ("df y ~ . -weights", "y ~ . -weights"),
        ("df y ~ . -time -level", "y ~ . -time -level"),
        ("df y # it's a comment --cv 3\na # (\n# b\n--cv 2\nc", "y ~ a + c"),
        ("df y\npoly(a, 2), C(g, base='x, #y')", "y ~ poly(a, 2) + C(g, base='x, #y')"),
        ("df y ~ `a --cv, #1 ~;` + b", "y ~ `a --cv, #1 ~;` + b"),
        ("df y ~ a \\\n + b", "y ~ a    + b"),
        ("df y ~ I(a +\n b)", "y ~ I(a +\n b)"),
        ("df y ~ a\r\nb\r\n", "y ~ a + b"),
        ("df 'y ~ a + b'", "y ~ a + b"),
        ("房源 单价\n面积，楼龄、朝向", "单价 ~ 面积 + 楼龄 + 朝向"),
    ],
)
def test_lines_join_into_one_formula(cell, formula):
    assert parsed(cell)[1] == {"model1": formula}


@pytest.mark.parametrize(
    "data", ['df.query("age < 50 # --cv")', "df[~df.a.isin([1, 2])]", '"my sales/*.parquet"', "sets['a b']"]
)
def test_data_is_an_expression_that_ends_at_a_free_space(data):
    assert parsed(f"{data} y ~ a") == (data, {"model1": "y ~ a"}, {})


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("--where a > -1 and b < 2 --pinv", {"where": "a > -1 and b < 2", "pinv": ""}),
        ("--ridge=3\n--error_cov m", {"ridge": "3", "error_cov": "m"}),
        ("—cov HC3", {"cov": "HC3"}),
        ("--ar1 -0.5;", {"ar1": "-0.5"}),
        ("--where g == 'a --cv #;'", {"where": "g == 'a --cv #;'"}),
        ("--weights a \\\n* b", {"weights": "a   * b"}),
        ("--where a -level in [1]", {"where": "a -level in [1]"}),
    ],
)
def test_a_value_runs_to_the_next_option_or_the_end_of_the_line(text, options):
    assert parsed(f"df y ~ a {text}")[1:] == ({"model1": "y ~ a"}, options)


def test_labels_name_the_models():
    cell = "df y ~ a\nwith b = y ~ a\nb\n'big one' = \"log(y) ~ a\"\nI(y == 1) ~ C(g, base=1)"
    assert parsed(cell)[1] == {
        "model1": "y ~ a",
        "with b": "y ~ a + b",
        "big one": "log(y) ~ a",
        "model4": "I(y == 1) ~ C(g, base=1)",
    }


@pytest.mark.parametrize(
    "cell",
    [
        "%%normeq df price ~ area + age",
        "\n%%normeq df price ~ area + age\n\n",
        "%%normeq df price   # a feature list\narea\nage\n--cv 3",
        "%normeq df price ~ area + \\\n age",
        "m = %normeq df price ~ area + age\nm",
        "m = %normeq df price ~ area + age;  # an assignment shows nothing anyway\nm",
        "%normeq df price ~ area + age\n",
        "# a first look\n\n  # at prices\n%%normeq df price ~ area + age",
        "# a first look\r\n%%normeq df price\r\narea, age",
        "％％normeq\u3000df\u00a0price ～ area ＋ （age） ——cv ３ ＃ 注释",
        "%%normeq df.query（“age > -9”） price\narea ＋\n＋ age\n－－cov “HC3” –level 0。9",
        "%%normeq df “price ～ area + age + lot –lot” —where age ≥ −9 and central_air ≠ ‘none’",
        "m = %normeq\u3000df price ～ area，age；\nm",
        "%normeq df price ~ area + age --out m;\nm",
        "def local():\n    rows = df.copy()\n    m = %normeq rows price ~ area + age\n    return m\nlocal()",
    ],
)
def test_each_way_of_calling_gives_the_fit(run, ames, cell):
    x = np.column_stack([np.ones(len(ames)), ames.area, ames.age])
    assert_allclose(run(cell).params, np.linalg.lstsq(x, ames.price, rcond=None)[0], rtol=1e-9)


@pytest.mark.parametrize("ending", [";", " ;  # quiet", "\nage;", "\nage;\n\n", ";\nage"])
def test_a_closing_semicolon_hides_the_result(run, shell, capsys, ending):
    assert run(f"%%normeq df price ~ area --out model{ending}") is None
    assert capsys.readouterr().out == ""
    assert shell.user_ns["model"].nobs == 2930


def test_underscore_holds_the_result(run):
    assert run("%%normeq df price ~ area") is run("_")


def test_several_models_make_a_comparison(run):
    result = run("%%normeq df\nbase = price ~ area\nmore = price ~ area\nfrontage\n--cov HC1")
    assert isinstance(result, Comparison)
    assert result.table.nobs.to_dict() == {"base": 2440, "more": 2440}


def test_dollars_and_braces_are_never_expanded(run, shell, ames):
    shell.user_ns.update(x="age", odd=ames.rename(columns={"area": "$x", "lot": "{x}"}))
    assert list(run("%normeq odd price ~ `$x` + `{x}`").params.index) == ["Intercept", "$x", "{x}"]


def test_local_names_hide_global_ones(run, ames):
    cell = (
        "limit = 0\n"
        "def local(df, limit):\n"
        "    m = %normeq df.query('lot > @limit') price ~ area --where age < limit --predict df[:2]\n"
        "    return m\n"
        "local(df[:500], 40)"
    )
    result = run(cell)
    assert result.nobs == (ames[:500].age < 40).sum()
    assert len(result.predictions) == 2


@pytest.mark.parametrize("cell", ["%normeq?", "%%normeq?", "%normeq --help"])
def test_help_has_the_grammar_and_every_option(run, capsys, cell):
    run(cell)
    shown = capsys.readouterr().out
    assert "DATA FORMULA" in shown and "logged = log(price)" in shown
    assert all(f"{flag(name)} {option.placeholder}" in shown for name, option in ALL_OPTIONS.items())


@pytest.mark.parametrize(
    ("cell", "underlined", "words"),
    [
        ("df price ~ aera", "aera", "Did you mean area?"),
        ("df price\narea\n年龄 + agee", "年龄", "no column"),
        ("dff price ~ area", "dff", "Did you mean df?"),
        ("sales.parquet price ~ area", "sales.parquet", 'needs quotes: "sales.parquet"'),
        ("data/*.parquet price ~ area", "data/*.parquet", "needs quotes"),
        ("df.nope price ~ area", "df.nope", "AttributeError"),
        ("df[df.age > 3 price ~ area", "[", "never closed"),
        ("df price ~ log(area --cv 3", "(", "never closed"),
        ("df price area age", "price area age", "no predictors"),
        ("price ~ area", "price", "data must come first"),
        ("--cv 3 df price ~ area", "--cv", "data must come first"),
        ("df price ~ area --wieghts lot", "--wieghts", "Did you mean --weights?"),
        ("df price ~ area --zzz", "--zzz", "%normeq? lists"),
        ("df price ~ area -cov HC3", "-cov", "Did you mean --cov?"),
        ("df price ~ area --cv 3\n--cv 4", "--cv", "given twice"),
        ("df price ~ area --cov", "--cov", "needs a value"),
        ("df price ~ area --cov HC9", "HC9", "HC3"),
        ("df price ~ area --where agee > 3", "agee", "Did you mean age?"),
        ("df price ~ area --out class", "class", "a Python name"),
        ("df price ~ area --show step", "step", "did you mean steps?"),
        ("df price ~ area --plots qq, levrage", "qq, levrage", "did you mean leverage?"),
        ("df price ~ area --predict nwe", "nwe", "no variable nwe"),
        ("df price ~ area --predict None", "None", "--predict"),
        ("df {f}", "{f}", "not expanded"),
        ("df $f --cv 3", "$f", "not expanded"),
        ("{df} price ~ area", "{df}", "not expanded"),
        ("df price ~ area --ridge {penalty}", "{penalty}", "not expanded"),
        ("df price ~ area --where age < $limit", "$limit", "not expanded"),
        ("df f", "f", "fit(df, f)"),
        ("df, price ~ area", "df,", "no comma"),
        ("df,price~area", "df,", "no comma"),
        ("data=df price ~ area", "data=df", "no data="),
        ("df price = area + age", "=", "~ after its response"),
        ("df\nprice ~ area\nprice = age", "=", "~ after its response"),
        ("df\nprice ~ area\nprice ~ age --where age < 9", "--where age < 9", "a line of its own"),
        ("df\nprice ~ area --cov HC1\nprice ~ age --cov HC3", "--cov HC1", "a line of its own"),
        ("df price ~ lot\nprice ~ area\nage --pinv", "--pinv", "a line of its own"),
        ("df\na = price ~ area\na = price ~ age", "price ~ age", "labelled a"),
    ],
)
def test_a_mistake_is_one_usage_error_with_a_caret(shell, capsys, cell, underlined, words):
    error = shell.run_cell(f"%%normeq {cell}").error_in_exec
    assert isinstance(error, UsageError)
    _, excerpt, carets, *_ = str(error).split("\n")
    assert excerpt[carets.index("^") :].startswith(underlined)
    assert carets.count("^") == len(underlined.encode("gbk"))  # two cells for a Chinese character
    assert words in str(error)
    assert capsys.readouterr() == ("", f"UsageError: {error}\n")


@pytest.mark.parametrize(
    "cell", ["%normeq", "%%normeq", "%%normeq df", "%%normeq df price ~", "%normeq 3 price ~ area"]
)
def test_an_incomplete_cell_is_a_usage_error_of_ours(shell, cell):
    error = shell.run_cell(cell).error_in_exec
    assert isinstance(error, UsageError)
    assert "cell body is empty" not in str(error)


PIECES = [*"~+-*:^.,;#=()[]`'\"\\\n", "y", "a", "g", "1", "log(", "m =", "--", "—", "～", *map(flag, ALL_OPTIONS)]


@settings(max_examples=300)
@given(st.sampled_from(["", "df ", "df y ~ a "]), st.lists(st.sampled_from(PIECES)), st.sampled_from(["", " "]))
def test_any_text_gives_a_result_or_our_own_error(start, pieces, space):
    data = pd.DataFrame({"y": np.sin(np.arange(12)), "a": np.arange(12), "g": list("pq" * 6)})
    try:
        result, _ = run_cell(parse_cell(*(start + space.join(pieces)).partition("\n")[::2]), {"df": data})
    except NormeqError as error:
        assert error.message
    else:
        assert len(result.params)


def flawed():
    """Unequal variance, a bend and wild rows, under names and labels that need quoting."""
    rng = np.random.default_rng(1)
    size, other = rng.uniform(1, 10, 400), rng.normal(size=400)
    cost = 20 + size**2 + other + size**1.5 * rng.normal(size=400) / 3
    size[:2], cost[:2] = 14, 20
    columns = {"US$ #1, net": cost, "面积 --cv": size, "it's": other, "w;": rng.uniform(1, 2, 400)}
    return pd.DataFrame(columns, index=[f"row '{n}' #;" for n in range(400)]).assign(copy=size + 0.01 * other**2)


@pytest.mark.parametrize(
    "cell",
    [
        "df price ~ area + age + quality",
        "df.query('age < 90') price\narea, age\n--level 0.9 --cv 3 --out m --plots partial --predict df[:2]",
        "df price ~ area --where \"central_air == 'Y' or age > 50\" --outliers 3 --expect 'area < 0'",
        "df price ~ area + age --weights 1 / lot --cluster neighborhood",
        "odd `US$ #1, net` ~ `面积 --cv` + `it's` --weights `w;`",
        "odd `US$ #1, net` ~ `面积 --cv` + copy + I(`it's` +\n 1)",
        "odd[:150] `US$ #1, net` ~ `面积 --cv` --error-cov np.eye(150)",
    ],
)
def test_every_suggested_cell_gives_the_fit_that_was_tried(run, shell, monkeypatch, cell):
    tried, refit = {}, Training.refit

    def recording(*args, **keywords):
        training = refit(*args, **keywords)
        tried[training.changed().cell()] = training.model
        return training

    shell.user_ns.update(odd=flawed(), np=np)
    with monkeypatch.context() as patch:
        patch.setattr(Training, "refit", recording)
        remedies = [remedy for finding in run(f"%%normeq {cell}").findings for remedy in finding.remedies]
    assert remedies
    for remedy in remedies:
        again = run(remedy.cell)
        assert again._analysis.cell == remedy.cell
        if remedy.cell in tried:
            assert_allclose(again.params, tried[remedy.cell].coefficients, rtol=1e-8)


@pytest.mark.parametrize(
    "options", [{"weights": "w;"}, {"weights": "it's²"}, {"cluster": "shop #"}, {"cluster": "a (b"}]
)
def test_a_cell_suggested_by_fit_keeps_options_that_name_odd_columns(run, shell, options):
    shops = np.arange(400) % 50
    shell.user_ns["odd"] = odd = flawed().assign(**{"it's²": 1 + shops, "shop #": shops, "a (b": shops})
    first = fit(odd, "`US$ #1, net` ~ `面积 --cv`", **options)
    assert_allclose(run(first._analysis.cell).bse, first.bse)
