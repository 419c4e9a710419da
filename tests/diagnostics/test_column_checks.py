import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from normeq_magic import fit
from normeq_magic.model.estimation import Training
from normeq_magic.sources.base import SourceError
from tests.diagnostics.reading import codes, fitted, found, warned
from tests.diagnostics.simulated import case, with_columns, with_total


@pytest.fixture
def frame(rng):
    return case(rng, 120).frame


@pytest.mark.parametrize(
    ("made", "equation"),
    [
        ("x + u", "`c` = `x` + `u`"),
        ("32 + 1.8 * x", "`c` = 1.8 × `x` + 32"),
        ("100 - u", "`c` = 100 − `u`"),
        ("u - 2 * x - 7", "`c` = `u` − 2 × `x` − 7"),
    ],
)
def test_an_alias_is_written_as_its_equation(frame, run, made, equation):
    frame["c"] = frame.eval(made)
    result = fit(frame, "y ~ x + u + c")
    finding = found(result, "aliased")
    assert f"In every row, {equation}." in finding.evidence
    assert_allclose(run(finding.fix, frame).fittedvalues, result.fittedvalues)


def test_a_nested_factor_is_told_by_name_and_the_outer_one_goes(frame, run):
    frame = frame.assign(town=[f"t{i % 30:02}" for i in range(120)], region=[f"r{i % 30 // 10}" for i in range(120)])
    assert "follows from `town`" in found(fit(frame, "y ~ town + region"), "aliased").evidence
    result = fit(frame, "y ~ region + town")
    fixed = run(found(result, "aliased").fix, frame)
    assert fixed.formula == "y ~ town"
    assert_allclose(fixed.fittedvalues, result.fittedvalues)


def test_no_fix_is_offered_for_an_alias_that_would_stay(frame):
    frame["h"] = np.where(frame.g == "b", "p", np.where(frame.t % 2, "q", "r"))
    assert found(fit(frame, "y ~ g + h"), "aliased").fix is None


def test_pinv_makes_an_alias_a_note(frame):
    assert found(fit(frame.assign(c=2 * frame.x), "y ~ x + c", pinv=True), "aliased").severity == "note"


def test_an_empty_cell(frame):
    frame["h"] = np.where((frame.g == "c") | (frame.t % 2 == 0), "p", "q")
    assert "No row falls in `g[T.c]:h[T.q]`" in found(fit(frame, "y ~ g * h"), "aliased").evidence


def test_constant_columns_go_by_their_own_names(frame, run):
    frame = frame.assign(k=0.1, site="north")
    finding = found(fit(frame, "y ~ x + k + site"), "constant-column")
    assert finding.title == "`k` and `site` do not vary in the rows used"
    assert run(finding.fix, frame).formula == "y ~ x"


def test_rounding_is_told_from_a_real_difference(frame, rng):
    feet = rng.integers(500, 4000, 120)
    result = fit(frame.assign(feet=feet, m2=(feet * 0.09290304).round(1)), "y ~ feet + m2")
    assert "`m2` ≈ 0.0929 × `feet`." in found(result, "near-alias").evidence
    assert "collinearity" not in codes(result)
    measured = fit(frame.assign(feet=feet, m2=feet * 0.0929 + rng.normal(0, 0.07, 120)), "y ~ feet + m2")
    assert {"near-alias", "collinearity"} & warned(measured) == {"collinearity"}


def test_collinearity_names_all_who_take_part(rng):
    result = fitted(with_total(rng, 200, 0.2))
    finding = found(result, "collinearity")
    assert all(f"`{name}`" in finding.title for name in ("total", "z0", "z1", "z2"))
    assert f"VIF of {result.vif.total:.3g}" in finding.evidence


def test_own_powers_and_products_are_no_collinearity(frame):
    assert "collinearity" not in codes(fit(frame.assign(year=2000 + frame.u), "y ~ x * year + year^2"))


def test_an_alias_does_not_take_the_place_of_a_collinear_term(frame, rng, run):
    frame = frame.assign(c=frame.x + rng.normal(0, 0.05, 120)).eval("d = 2 * c").eval("e = 3 * u")
    fixed = run(found(fit(frame, "y ~ x + u + g + c + d + e"), "collinearity").fix, frame)
    assert "collinearity" not in codes(fixed)
    assert fixed.aliased == ("e",)


def test_a_fix_is_not_offered_if_expect_would_refuse_it(rng, run):
    made = with_total(rng, 200, 0.2)
    result = fitted(made, expect="total > -99, z0 > -99, z1 > -99, z2 > -99")
    assert all("total" in run(r.cell, made.frame).params for r in found(result, "collinearity").remedies)


def test_a_saved_index_is_named_once_and_is_the_column_to_go(frame):
    saved = frame[["y", "x"]].assign(rownames=frame.t + 1, firm=frame.t // 10, year=frame.t % 10)
    result = fit(saved, "y ~ .")
    assert found(result, "row-number").fix == found(result, "aliased").fix == "%%normeq saved y ~ x + firm + year"
    assert "collinearity" not in codes(result)
    assert "row-number" not in codes(fit(saved, "y ~ x + rownames"))


def test_missing_rows_are_a_note_until_they_are_many(frame, run):
    frame.loc[:3, "x"] = np.nan
    assert found(fit(frame, "y ~ x + u + g"), "missing-rows").severity == "note"
    frame.loc[2:21, "u"] = np.inf
    result = fit(frame, "y ~ x + u + g")
    finding = found(result, "missing-rows")
    assert finding.title == "22 of 120 rows (18%) are left out"
    assert "`u` is missing or not finite in 20 rows and `x` in 4." in finding.evidence
    assert "98 of 120 rows; 22 lack a value" in repr(result)
    assert [run(remedy.cell, frame).nobs for remedy in finding.remedies] == [120, 116]


@pytest.mark.parametrize("lost", [slice(20), slice(-20, None)])
def test_ties_in_the_response_do_not_rank_the_rows_lost_by_their_place(rng, lost):
    for rows in (100, 250):
        frame = pd.DataFrame({"x": rng.normal(size=rows), "y": (np.arange(rows) % 10 == 0) * 1})
        frame.iloc[lost, 0] = np.nan
        assert "by the response" not in found(fit(frame, "y ~ x"), "missing-rows").evidence


def test_a_response_made_from_text_has_a_report(frame):
    frame["word"] = ["a" * (1 + rank // 4) for rank in frame.y.rank().astype(int)]
    assert "capped-response" not in codes(fit(frame, "word.str.len() ~ x"))
    frame.loc[frame.y.nlargest(20).index, "x"] = np.nan
    assert "a high `word.str.len()`" in found(fit(frame, "word.str.len() ~ x"), "missing-rows").evidence


def test_no_predictor_is_given_up_for_a_missing_response(frame):
    frame.loc[:30, ["y", "u"]] = np.nan
    assert found(fit(frame, "y ~ x + u"), "missing-rows").fix is None


@pytest.mark.parametrize("other", ["new york", "New York ", "NewYork", "New York."])
def test_levels_spelt_two_ways_are_joined(frame, run, other):
    frame["city"] = np.resize(["New York", other, "Ames"], 120)
    assert len(run(found(fit(frame, "y ~ x * city"), "similar-levels").fix, frame).params) == 4


def test_converted_text_and_dates_are_noted_once(frame):
    days = pd.date_range("2021-03-01", periods=120)
    frame = frame.assign(cost=[f"${1000 * u:,.2f}" for u in frame.u], day=days.strftime("%Y-%m-%d"))
    result = fit(frame, "y ~ cost + day")
    assert "`cost` is read as numbers" in found(result, "text-read").evidence
    assert "`day`" not in found(result, "text-read").evidence
    assert "with 2021-03-01 as day 0" in found(result, "elapsed-days").evidence
    assert "elapsed-days" in codes(fit(frame.assign(day=days), "y ~ poly(day, 2)"))
    assert "elapsed-days" not in codes(fit(frame.assign(day=days), "y ~ day.dt.month"))


def test_far_scales_are_a_note(frame):
    assert found(fit(frame.assign(x=frame.x * 1e9), "y ~ x + u"), "scales").severity == "note"


def test_an_unexpected_sign_is_traced_to_the_term_that_flips_it(ames):
    finding = found(fit(ames, "price ~ bedrooms + area + age", expect="bedrooms > 0, area > 0"), "unexpected-sign")
    alone, paired = np.polyfit(ames.bedrooms, ames.price, 1)[0], fit(ames, "price ~ bedrooms + area").params.bedrooms
    assert finding.evidence == f"On its own it is {alone:,.0f}; holding `area` fixed flips it to {paired:,.0f}."


def test_degenerate_fits(frame, rng):
    exact = fit(frame.eval("y = 2 * x + 5"), "y ~ x + u")
    assert codes(exact) == ["perfect-fit"]
    assert "`y` = 2 × `x` + 5," in exact.findings[0].evidence
    assert codes(fit(frame.assign(y=0.1), "y ~ x")) == ["constant-response"]
    assert codes(fit(frame.head(3), "y ~ x + u")) == ["no-residual-df"]
    assert codes(fit(frame.head(6), "y ~ x")) == ["few-rows", "no-skill"]
    assert codes(fitted(with_columns(rng, 20, 40), ridge=1000)) == ["few-rows", "no-skill"]


def test_leverage_of_one_matters_only_to_robust_errors(frame):
    frame.loc[7, "g"] = "alone"
    assert "Row `7` is fitted exactly" in found(fit(frame, "y ~ x + u + g", cov="HC3"), "leverage-one").evidence
    assert not warned(fit(frame, "y ~ x + u + g"))


def test_few_clusters(frame):
    assert found(fit(frame, "y ~ x + u", cluster="g"), "few-clusters").title == "`g` has only 3 clusters"


def test_a_binary_response(frame):
    result = fit(frame.assign(y=(frame.x > 0) * 1), "y ~ x")
    outside = (~result.fittedvalues.between(0, 1)).sum()
    assert f"puts {outside} rows" in found(result, "binary-response").evidence


def test_warnings_come_before_notes_and_the_worst_first(frame):
    frame = frame.assign(k=1, c=(frame.u * 1000 * np.pi).round(), x=frame.x.mask(frame.t == 0))
    assert codes(fit(frame, "y ~ x + u + g + k + c")) == ["near-alias", "constant-column", "missing-rows"]


def test_levels_are_not_joined_into_one(frame):
    assert found(fit(frame.assign(gene=np.resize(["AA", "Aa", "aa"], 120)), "y ~ gene"), "similar-levels").fix is None


def test_a_fault_in_the_data_is_not_taken_for_a_fix_that_failed(frame, monkeypatch):
    def fail(*_, **__):
        raise SourceError("The file has changed.")

    result = fit(frame.assign(k=1), "y ~ x + k")
    monkeypatch.setattr(Training, "refit", fail)
    with pytest.raises(SourceError):
        _ = result.findings


def test_lost_digits_are_a_warning(rng):
    seconds = 1.7e9 + rng.uniform(0, 86_400, 3000)
    frame = pd.DataFrame({"t": seconds, "y": rng.normal(size=3000)})
    assert "lost-digits" in warned(fit(frame, "y ~ t + t^2 + t^3 + t^4 + t^5"))
    assert not warned(fit(frame, "y ~ poly(t, 5)"))


def test_a_saved_index_goes_before_the_dates_that_it_nearly_repeats(frame):
    monthly = frame[["y"]].assign(rownames=frame.t + 1, month=pd.date_range("2000", periods=120, freq="MS"))
    assert found(fit(monthly, "y ~ ."), "near-alias").fix.endswith("y ~ month")
