"""The cell written for a fit gives that fit, whatever its names and levels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_series_equal

from normeq_magic import compare, fit
from tests.notebook.shell import loaded_shell

PIECES = [*"a面 \u00a0\u3000\t\n\r\u2028\x0c#;'\"`\\~=,()[]{}$^?“”‘’（）～＃；—", "--cv", "auto", "1"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)


@pytest.fixture(scope="module")
def shared_shell():
    with loaded_shell() as shell:
        yield shell


def backticked(name):
    return "`" + name.replace("`", "``") + "`"


@settings(max_examples=150)
@given(st.lists(TEXTS, min_size=5, max_size=5, unique=True), TEXTS.filter(str.strip), st.booleans())
@example(["y", "x", "g", "auto", "w"], "a", False)
@example(["a\nb", "a b", "a\rb", "a\u00a0b", "a  b"], "a\u2028#", True)
def test_a_cell_repeats_its_fit(shared_shell, names, level, several):
    random = np.random.default_rng(0)
    columns = [*random.normal(size=(2, 40)), [level, "other"] * 20, np.arange(40) % 7, random.uniform(1, 2, 40)]
    frame = shared_shell.user_ns["frame"] = pd.DataFrame(dict(zip(names, columns, strict=True)))
    y, x, group, cluster, weight = map(backticked, names)
    formula = f"{y} ~ {x} + C({group}, base={level!r})"
    options = {"cluster": cluster, "weights": weight, "where": f"{x} >\n--0.1 or {group} == {level!r}", "level": 2 / 3}
    models = {"one": formula, level: f"{y} ~ {x}"}
    first = compare(frame, models, **options).fits["one"] if several else fit(frame, formula, **options)
    shared_shell.run_cell(first._model.request.cell() + "\n--out again;").raise_error()
    again = shared_shell.user_ns.pop("again")
    again = again.fits["one"] if several else again
    assert_series_equal(again.bse, first.bse)
    assert again._model.request.options.level == 2 / 3


@pytest.mark.parametrize("name", ["count (#)", "价格～元", "a，b", "第＃号；", "a #;'\"--cv"])
def test_names_in_expected_signs_and_bare_names_survive(shared_shell, ames, name):
    frame = shared_shell.user_ns["frame"] = ames.rename(columns={"area": name})
    first = fit(frame, f"price ~ {backticked(name) if name.startswith('a ') else name}", expect=f"{name} < 0")
    shared_shell.run_cell(first._analysis.cell + " --out auto;").raise_error()
    assert_series_equal(shared_shell.user_ns["auto"].params, first.params)
    assert shared_shell.user_ns["auto"]._analysis.cell.endswith("--out auto")
