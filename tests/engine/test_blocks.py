"""Sparse blocks behave as the dense matrices that they stand for, and threads change no bit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from normeq_magic import NormeqError, compare, fit, threads
from normeq_magic.algebra.matrix import Matrix, Slot


@given(st.integers(0, 10**6), st.sampled_from([3, 40, 400]), st.integers(0, 3))
def test_products_equal_those_of_the_dense_matrix(seed, rows, slot_count):
    rng, width, at = np.random.default_rng(seed), 9, np.array([0, 4, 8])
    choices = [1, 2, 3, 5, 6, 7, width]
    slots = tuple(Slot(rng.choice(choices, rows), rng.normal(size=rows) if n else None) for n in range(slot_count))
    matrix = Matrix(rng.normal(size=(3, rows)), at, slots, width)
    dense = np.zeros((rows, width + 1))
    dense[:, at] = matrix.dense.T
    for columns, values in slots:
        np.add.at(dense, (np.arange(rows), columns), 1 if values is None else values)
    dense, weights, by_row = dense[:, :-1], rng.normal(size=width), rng.normal(size=rows)
    form = np.outer(weights, weights) + np.eye(width)
    assert_allclose(matrix.gram(), dense.T @ dense, atol=1e-10)
    assert_allclose(matrix.cross(matrix.scaled(by_row)), dense.T @ (dense * by_row[:, None]), atol=1e-10)
    assert_allclose(matrix.times(weights), dense @ weights, atol=1e-12)
    assert_allclose(matrix.quadratic(np.pad(form, (0, 1))), np.diag(dense @ form @ dense.T), atol=1e-10)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150_000, 4)), columns=list("abcy")).assign(g=rng.integers(9, size=150_000))
    tables = []
    for workers in (1, 3):
        monkeypatch.setattr(threads, "workers", lambda workers=workers: workers)
        model = fit(frame, "y ~ a + b + c + C(g)", cov="HC3")
        tables.append(np.r_[model.table.to_numpy().ravel(), model.cv.r2])
    assert_array_equal(*tables)


def test_a_column_that_labels_the_rows_is_named(ames):
    with pytest.raises(NormeqError, match=r"`house` makes 2,929 of them.*\. - house"):
        fit(ames[["price", "area"]].assign(house=[f"house no. {n}" for n in ames.index]), "price ~ .")


@pytest.mark.parametrize("added", ["area^2", "log(age)", "log(lot)", "I(frontage)", "C(quality)"])
def test_a_trial_fit_equals_the_fit_that_its_cell_gives(ames, added):
    formula = "price ~ area + age + lot + neighborhood"
    first, wanted = (
        fit(ames, text, weights="1 / area")._analysis.training for text in (formula, f"{formula} + {added}")
    )
    first = replace(first, snapshot=wanted.snapshot)
    wanted = wanted.model
    tried = first.refit(wanted.formula).model
    assert (tried.rows, tried.names) == (wanted.rows, wanted.names)
    assert_allclose(tried.coefficients, wanted.coefficients, rtol=1e-9)


def test_a_level_seen_only_in_an_incomplete_row_is_no_level():
    frame = pd.DataFrame({"y": np.sin(np.arange(1000.0)), "x": np.arange(1000.0), "g": ["a", "b"] * 500})
    frame.loc[997, ["x", "g"]] = [np.nan, "c"]
    assert_allclose(fit(frame, "y ~ g + x").params, fit(frame.dropna(), "y ~ g + x").params)


def test_a_compared_model_is_checked_on_the_shared_rows(ames):
    small, large = "price ~ area + age + quality", "price ~ area + age + quality + frontage"
    compared = compare(ames, {"small": small, "the large": large}).fits["small"].findings
    alone = fit(ames.dropna(subset="frontage"), small).findings
    assert [f.message for f in compared if f.code != "missing-rows"] == [f.message for f in alone]
    assert compared[0].fix.splitlines()[1:] == [f"small = {small}", f"`the large` = {large}"]


def test_the_residual_density_counts_every_row():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=70_000)})
    model = fit(frame.assign(y=1e6 + frame.x + rng.normal(size=70_000)), "y ~ x")
    density = model._analysis.scan.density.coarsened(0.5, 0.7)
    wanted = np.histogram2d(model.resid, model.fittedvalues, [density.up.edges, density.across.edges])[0]
    assert_array_equal(density.counts, wanted)
    assert wanted.sum() == 70_000
