import numpy as np
import pandas as pd
import pytest

from normeq_magic import fit
from normeq_magic.wording import brief, contrasted, goes, listing, number, percent, r_squared, rounded
from tests.diagnostics.reading import fitted, report
from tests.diagnostics.simulated import ar1, case


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (number(-19153.2), "-19,153"),
        (number(0.092903), "0.0929"),
        (number(999.7), "1,000"),
        (number(2.5e-9), "2.50e-9"),
        (number(np.nan), "–"),
        (brief(9_834_202_623), "9.83B"),
        (brief(-53_698_564), "-53.7M"),
        (brief(4.47e-6), "4.47e-6"),
        (brief(-19153.2), "-19,153"),
        (rounded(272_091), "272,000"),
        (contrasted(1.6735, 1.6728), "from 1.6735 to 1.6728"),
        (goes(63.1, 69.6), "goes from 63.1 to 69.6"),
        (goes(102.0, 102.0), "stays at 102"),
        (goes(35_570, 35_572), "stays at 35,600"),
        (percent(0.975), "97.5%"),
        (percent(0.9999), "99.99%"),
        (percent(29_999 / 30_000), "over 99.9%"),
        (percent(1e-5), "under 0.1%"),
        (r_squared(0.99996), "0.99996"),
        (r_squared(-0.0001), "0.000"),
        (listing("abcdef", 3), "a, b and 4 more"),
    ],
)
def test_wording(written, expected):
    assert written == expected


def test_the_verdict(rng):
    assert "no reason to doubt the coefficients, intervals or predictions." in report(fitted(case(rng, 200)))
    assert "no reason to doubt the coefficients or predictions." in report(fitted(case(rng, 200), ridge=1))
    assert "(too few rows to check)" in report(fitted(case(rng, 8, formula="y ~ x")))
    serial = fitted(case(rng, 300, errors=ar1(0.6)), time="t")
    assert "with the intervals (autocorrelation); the coefficients and predictions pass the checks." in report(serial)


def test_the_verdict_keeps_a_doubt_that_robust_errors_leave(rng):
    made = case(rng, 800, errors=lambda f, e: e * f.u**2 / 30)
    assert "Take care with the predictions (unequal spread)" in report(fitted(made, cov="HC3"))


@pytest.mark.parametrize(
    ("formula", "term", "reading"),
    [
        ("price ~ area + age", "area", lambda b: f"+1 area goes with +{b:.1f} price"),
        ("log(price) ~ age", "age", lambda b: f"+10 age goes with {100 * np.expm1(10 * b):.1f}% price"),
        ("log(price) ~ log(area)", "log(area)", lambda b: f"+1% area goes with +{100 * (1.01**b - 1):.2f}% price"),
        ("price ~ log10(area)", "log10(area)", lambda b: f"+1% area goes with +{b * np.log10(1.01):,.0f} price"),
        ("price ~ scale(area)", "scale(area)", lambda b: f"+1 SD of area goes with +{b:,.0f} price"),
        ("price ~ central_air", "central_air[T.Y]", lambda b: f"+{b:,.0f} price against N"),
        ("price ~ sold", "sold", lambda b: f"+1 year of sold goes with {365.25 * b:,.0f} price"),
        ("quality ~ price", "price", lambda b: f"+10,000 price goes with +{10_000 * b:.3f} quality"),
        ("price ~ share", "share", lambda b: f"+0.1 share goes with {b / 10:+,.0f} price"),
    ],
)
def test_plain_readings(ames, formula, term, reading):
    result = fit(ames.assign(share=ames.first_floor / ames.area), formula)
    assert reading(result.params[term]) in report(result)


@pytest.mark.parametrize("formula", ["price ~ area + area^2", "price ~ area * age", "price ~ area + age + total"])
def test_a_term_that_cannot_move_alone_has_no_reading(ames, formula):
    coefficients, _, _ = report(fit(ames.eval("total = area + age"), formula)).partition("Average effects")
    assert "goes with" not in coefficients


def test_the_ends_of_an_interval_share_their_decimals(ames):
    result = fit(ames.head(150), "quality ~ bedrooms + area")
    assert " {:.2f} to {:.2f} ".format(*result.conf_int().loc["bedrooms"]) in report(result)


def test_an_exact_fit_shows_no_rounding_noise(rng):
    frame = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"]).eval("y = 0.1 * a")
    text = report(fit(frame, "y ~ a + b"))
    assert "Intercept 0 a 0.1 1.0" in text
    assert " b 0 1.0" in text


def test_dropped_terms_and_baselines_have_rows(ames):
    text = report(fit(ames.assign(k=3, twice=2 * ames.area), "price ~ area + k + twice + central_air + neighborhood"))
    assert "k dropped: does not vary" in text
    assert "twice dropped: adds nothing" in text
    assert "central_air[N] 0" in text
    assert "28 levels, against Blmngtn" in text


def test_a_factor_that_is_dropped_whole_has_one_row(ames):
    text = report(fit(ames.assign(zone=ames.neighborhood.str[0]), "price ~ neighborhood + zone"))
    assert text.count("dropped: adds nothing") == 1


def test_huge_numbers_are_short_in_the_report_and_whole_in_the_export(ames):
    result = fit(ames.assign(price=ames.price * 1000), "price ~ quality")
    assert f"quality {result.params.quality / 1e6:.2f}M" in report(result)
    assert f"{result.params.quality:,.0f}" in result.to_markdown()
