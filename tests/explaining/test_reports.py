"""The readings and plots of variables that no one coefficient speaks for."""

import numpy as np
import pandas as pd
import pytest
from IPython.core.error import UsageError
from numpy.testing import assert_allclose

from normeq_magic import Groups, NormeqError, compare, fit
from normeq_magic.report.coefficients import Coefficients
from normeq_magic.report.effects import effects_section
from normeq_magic.report.plots.estimates import effect_subjects
from tests.notebook.shell import loaded_shell


def cells(blocks):
    table = next(block for block in blocks if hasattr(block, "rows"))
    return [dict(zip((column.title for column in table.columns), row.cells, strict=False)) for row in table.rows]


def test_nothing_in_the_report_depends_on_where_zero_is(ames):
    tables = []
    for frame in (ames, ames.assign(age=ames.age + 1900, quality=ames.quality - 5)):
        analysis = fit(frame, "price ~ age * quality + lot")._analysis
        scales = [(row["VIF"], row["Std. effect"]) for row in cells(Coefficients(analysis).blocks())]
        tables.append((scales[1], scales[2], scales[4], scales[3], cells(effects_section(analysis))))
    assert tables[0] == tables[1]
    assert tables[0][:3] == (("", ""),) * 3
    assert all(tables[0][3])


def test_a_coefficient_in_a_product_says_where_it_holds(ames):
    assert "where age is 0" in repr(fit(ames, "price ~ central_air * age"))


def test_a_curve_that_turns_says_so():
    x = np.linspace(-3, 3, 200)
    frame = pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(size=200) - x**2})
    assert "rises, then falls" in repr(fit(frame, "y ~ x + x^2"))


@pytest.mark.parametrize(("step", "unit", "days"), [("MS", "year", 365.25), ("D", "month", 365.25 / 12)])
def test_a_trend_reads_in_its_own_unit(step, unit, days):
    dates = pd.date_range("2001-01-01", periods=200, freq=step)
    noise = np.random.default_rng(0).normal(size=200) / 100
    model = fit(pd.DataFrame({"day": dates, "y": 7 * (dates - dates[0]).days / days + noise}), "y ~ day")
    assert f"+1 {unit} of day goes with +7.0" in repr(model)


def test_the_effects_plot_draws_the_means(ames):
    model = fit(ames, "price ~ ns(area, df=3) + central_air")
    for variable, drawn in effect_subjects(model._analysis):
        assert_allclose(drawn["lower"], model.means(variable.name, at={variable.name: list(drawn.index)})["lower"])


def test_groups_and_slopes_in_the_magic(ames):
    with loaded_shell(df=ames) as shell:
        groups = shell.run_cell("%%normeq df price ~ area --by central_air").result
        bare = shell.run_cell("%%normeq df price ~ area --by central_air --plots none").result
        refused = shell.run_cell("%%normeq df price ~ area --by central_air --predict df").error_in_exec
        sloped = shell.run_cell("%%normeq df price ~ area --show effects").result
    assert isinstance(groups, Groups)
    assert "<img" in groups._repr_html_()
    assert "<img" not in bare._repr_html_()
    assert isinstance(refused, UsageError)
    assert "Average slopes" in repr(sloped)
    with pytest.raises(NormeqError, match="one model"):
        compare(ames, ["price ~ area", "price ~ age"], by="central_air")
