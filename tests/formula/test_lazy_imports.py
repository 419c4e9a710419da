"""Names that a notebook has imported lazily, and not yet used."""

import sys

import pytest
from IPython.core.error import UsageError
from numpy.testing import assert_allclose

from normeq_magic import fit
from normeq_magic.notebook.completion import offer
from tests.notebook.shell import loaded_shell


@pytest.mark.parametrize(
    ("imports", "term", "same"),
    [
        ("lazy import numpy as np", "np.log(area)", "log(area)"),
        ("lazy from numpy import cbrt", "cbrt(area)", "area^(1/3)"),
        ("lazy from math import pi", "I(area * pi)", "I(area * 3.141592653589793)"),
        (
            "lazy import numpy as n\nlimit = 900\ndef cap(x): return n.minimum(x, limit)",
            "cap(area)",
            "clip(area, 0, 900)",
        ),
    ],
)
def test_a_formula_sees_what_they_stand_for(ames, imports, term, same):
    with loaded_shell(df=ames) as shell:
        shell.run_cell(imports).raise_error()
        model = shell.run_line_magic("normeq", f"df price ~ {term}")
        shell.user_ns["limit"] = 5000
        assert_allclose(model.predict(ames), fit(ames, f"price ~ {same}").predict(ames))


MODULE = """
import numpy as np, pandas as pd
air = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["y", "x", "风速，米"])
later = air.head(20)
def twice(x): return 2 * x
"""


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Python binds a name at once if its module is loaded, so this one is new to each test."""
    (tmp_path / "unloaded.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    with loaded_shell() as shell:
        shell.run_cell("lazy from unloaded import air, later, twice\nlazy from nowhere import lost, log").raise_error()
        yield shell
    sys.modules.pop("unloaded", None)


def test_the_magic_knows_the_columns_of_the_data(shell):
    assert shell.run_line_magic("normeq", "air y ~ 风速，米").params.index.tolist() == ["Intercept", "风速，米"]


def test_options_and_generated_code_see_them(shell):
    model = shell.run_line_magic("normeq", "air y ~ twice(x) + log(abs(x)) --test later")
    shell.run_cell(model.code("statsmodels")).raise_error()
    assert_allclose(shell.user_ns["result"].params, model.params)


def test_completion_imports_nothing(shell):
    offer("%normeq air y ~ ", shell.user_ns)
    assert "unloaded" not in sys.modules


@pytest.mark.parametrize("line", ["lost y ~ x", "air y ~ lost(x)"])
def test_an_import_that_fails_is_a_usage_error(shell, line):
    with pytest.raises(UsageError, match=r"`lost` could not be imported: .*nowhere"):
        shell.run_line_magic("normeq", line)
