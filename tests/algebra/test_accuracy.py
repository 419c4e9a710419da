"""The solver against exact rational arithmetic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normeq_magic.algebra.solver as solver
from normeq_magic import fit
from tests.algebra.exact import ExactFit, claimed_digits, digits, digits_of_largest, random_problem


@pytest.fixture(params=["as it is", "as for large data"])
def standard(request, monkeypatch):
    """Large data gets the cheapest arithmetic that will do, but is too slow to solve exactly."""
    if request.param == "as for large data":
        monkeypatch.setattr(solver, "_STANDARDS", solver._STANDARDS[-1:])


def both_fits(table, terms, **options):
    """Terms are `g` for a factor and words such as `aab` for the product a·a·b."""
    formula, columns = [], [np.ones(len(table))]
    for term in terms.split():
        if term == "g":
            formula.append("C(g)")
            columns += [table.g == level for level in np.unique(table.g)[1:]]
        else:
            formula.append(f"I({' * '.join(term)})")
            columns.append(tuple(table[name] for name in term))
    weights = table.w if "weights" in options else None
    exact = ExactFit(columns, table.y, weights, options.get("ar1"), options.get("ridge", 0))
    return fit(table, "y ~ " + " + ".join(formula), **options), exact


def hard_tables(rows):
    random = np.random.default_rng(rows)
    a, b, e = random.normal(size=(3, rows))
    day, late = np.sort(random.random(rows)), np.arange(rows) >= rows - 3
    x = random.uniform(-9, -3, rows)
    common = {"a": a, "b": b, "g": np.arange(rows) % 3, "w": random.uniform(0.1, 3, rows), "y": 1 + a + b + e}
    changes = {
        "nearly perfect": ("a b", {"y": 1 + a + b + 1e-9 * e}),
        "high R²": ("a b g", {"y": 1 + a + b + 3e-3 * e}),
        "correlated": ("a b", {"b": a + 5e-3 * b}),
        "collinear": ("a b g", {"b": a + 1e-10 * b}),
        "years squared": ("a aa", {"a": np.floor(1990 + 30 * day), "y": day**2 + e}),
        "epoch cubed": ("a g aa aaa", {"a": 1.7e9 + 864_000 * day, "y": day + day**3 + e}),
        "degree 10": (" ".join("a" * n for n in range(1, 11)), {"a": x, "y": np.sin(x) + e / 100}),
        "far response": ("a b", {"y": 1e12 + a + b + e}),
        "late scale": ("a b", {"a": np.where(late, 1e12, 1) * a, "y": np.where(late, 1e12, 1) * a + b + e}),
        "late level": ("a g", {"a": a + 1e9 * late, "g": late * 1}),
        "wild weights": ("a b", {"w": 10 ** random.uniform(-8, 8, rows)}),
    }
    return {name: (terms, pd.DataFrame(common | change)) for name, (terms, change) in changes.items()}


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"ar1": 0.8}, {"ridge": 1e-7}], ids=str)
@pytest.mark.parametrize("name", hard_tables(9))
def test_hard_problems_keep_ten_digits(name, options, standard):
    terms, table = hard_tables(600)[name]
    (ours, exact), rows = both_fits(table, terms, **options), [0, 1, 300, 595, 596]
    assert not ours.aliased
    assert digits(ours.params, exact.params) >= max(10, claimed_digits(ours) - 0.5)
    assert digits_of_largest(ours.resid[rows], exact.resid(rows)) >= 10
    assert digits_of_largest(ours.predict(table.loc[rows]), exact.fitted(rows)) >= 10
    if "ridge" not in options:
        assert digits(ours.bse, exact.bse) >= max(10, claimed_digits(ours) - 0.5)
    if "ar1" not in options:
        assert digits(ours.influence.leverage[rows], exact.leverage(rows)) >= 10


@pytest.mark.parametrize("name", ["nearly perfect", "collinear", "epoch cubed", "degree 10"])
def test_robust_errors_keep_ten_digits(name):
    terms, table = hard_tables(40)[name]
    ours, exact = both_fits(table, terms, cov="HC0")
    assert digits(ours.bse, exact.hc0_errors()) >= 10


@pytest.mark.parametrize("name", ["high R²", "years squared", "late scale", "late level"])
def test_many_blocks_keep_ten_digits(name):
    terms, table = hard_tables(70_000)[name]
    ours, exact = both_fits(table, terms)
    assert digits([ours.params, ours.bse], [exact.params, exact.bse]) >= max(10, claimed_digits(ours) - 0.5)


@pytest.mark.parametrize("copies", [1, 30, 4000])
@pytest.mark.parametrize("residual", [0, 1, 1e3, 1e6])
def test_a_quintic_under_huge_residuals_replicated_and_shuffled(copies, residual):
    """As in Wampler's problems: sixth differences are orthogonal to a quintic, so every coefficient is 1."""
    x, wobble = np.arange(21.0), np.convolve(np.arange(15) % 4 - 1, [1, -6, 15, -20, 15, -6, 1])
    table = pd.DataFrame({"x": x, "y": np.polyval(np.ones(6), x) + residual * wobble})
    table = table.loc[np.random.default_rng(0).permutation(21 * copies) % 21]
    ours = fit(table, "y ~ x + x^2 + x^3 + x^4 + x^5")
    assert digits(ours.params, np.ones(6)) >= (14 if copies == 1 else 10)


@settings(max_examples=100)
@given(st.integers(0, 10**6))
def test_random_problems_keep_the_digits_that_are_claimed(seed):
    table, exact = random_problem(seed)
    ours = fit(table, "y ~ .")
    assert list(ours.aliased) == [name for name in table if name.startswith("alias")]
    assert digits([ours.params, ours.bse], [exact.params, exact.bse]) >= max(10, claimed_digits(ours) - 0.5)


def test_digits_that_are_lost_are_not_claimed():
    day = np.random.default_rng(0).random(200)
    ours, exact = both_fits(pd.DataFrame({"a": 1.7e9 + 86_400 * day, "y": np.sin(9 * day)}), "a aa aaa aaaa aaaaa")
    assert claimed_digits(ours) <= digits(ours.params, exact.params) + 0.5 < 12


def test_a_power_that_float64_rounds_to_a_line_is_no_alias(standard):
    steps = np.arange(500.0) % 8
    table = pd.DataFrame({"a": 1e9 + steps, "y": np.sin(steps) + np.arange(500) % 3})
    ours, exact = both_fits(table, "a aa")
    assert digits(ours.params, exact.params) >= 10


@pytest.fixture(scope="module")
def ordinary():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1_000_000, 5)), columns=[*"abcd", "noise"])
    return table.assign(g=pd.Categorical(random.integers(0, 200, len(table))), year=2000 + 10 * table.d)


@pytest.mark.parametrize(("terms", "noise"), [("a + b + c + year", 1), ("a + b + c", 0.05), ("a + b + c + g", 0.3)])
def test_ordinary_data_takes_one_pass(ordinary, terms, noise):
    """The coefficients of `c`, `year` and the levels are truly zero."""
    table = ordinary.assign(y=5 + ordinary.a + 2 * ordinary.b + noise * ordinary.noise)
    assert fit(table, f"y ~ {terms}")._model.solution.passes == 1


def test_a_very_high_r_squared_takes_one_more_pass_in_float64(ordinary):
    solution = fit(ordinary.assign(y=ordinary.a + ordinary.noise / 1000), "y ~ a")._model.solution
    assert (solution.passes, solution.extended) == (2, False)
