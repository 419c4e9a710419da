"""`fill`, `lump`, `ns` and `clip`, against the same columns made by hand."""

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit


def gappy(seed=0, rows=300):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.gamma(3, size=rows), "z": rng.normal(size=rows)})
    frame["g"] = rng.choice(list("abcdefg"), rows, p=[0.3, 0.35, 0.25, 0.04, 0.03, 0.02, 0.01])
    frame["y"] = np.sin(frame.x) + frame.z + (frame.g == "b") + rng.normal(size=rows)
    return frame.assign(x=frame.x.mask(rng.random(rows) < 0.2), g=frame.g.mask(rng.random(rows) < 0.15))


@pytest.mark.parametrize("seed", range(4))
def test_gaps_take_the_median_and_rare_levels_are_pooled(seed):
    frame = gappy(seed)
    rare = frame.g.map(frame.g.value_counts()) < 20
    by_hand = frame.assign(
        x=frame.x.fillna(frame.x.median()), gap=frame.x.isna(), g=frame.g.mask(rare, "y").fillna("z")
    )
    m = fit(frame, "y ~ fill(x) + fill(lump(g, 20))")
    assert_allclose(m.table, fit(by_hand, "y ~ x + gap + g").table, rtol=1e-8)
    assert list(m.params.index[1:3]) == ["fill(x)", "fill(x)[missing]"]
    assert "<img" in m._repr_html_()


def test_the_same_from_parquet(tmp_path):
    frame = gappy()
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=40)
    formula = "y ~ fill(ns(x, df=3)) + lump(fill(g), 20) + scale(z)"
    assert_allclose(fit(tmp_path / "a.parquet", formula).params, fit(frame, formula).params, rtol=1e-9)


def test_a_transform_beside_fill_learns_from_every_row():
    frame = gappy()
    m = fit(frame, "y ~ fill(poly(x, 2)) + scale(z)")
    assert_allclose(m.params["scale(z)"], fit(frame, "y ~ fill(poly(x, 2)) + z").params["z"] * frame.z.std())


def test_new_rows_with_gaps_and_new_levels():
    frame = gappy().dropna()
    m = fit(frame, "y ~ fill(x) + fill(lump(g, 20))")
    new = {"x": [None, 2, 2], "g": ["a", "new", None]}
    same = {"x": [frame.x.median(), 2, 2], "g": ["a", "e", frame.g.mode()[0]]}
    assert_allclose(m.predict(new), m.predict(same))
    filled = fit(gappy(), "y ~ fill(g)")
    with pytest.raises(NormeqError, match="level `new`"):
        filled.predict(new)
    assert filled.predict(new, unseen="nan").isna().tolist() == [False, True, False]


def test_natural_splines_span_the_same_curves_as_formulaics_and_go_on_straight():
    frame = gappy().dropna()
    m = fit(frame, "y ~ ns(x, knots=[2, 3, 5])")
    columns = np.asarray(model_matrix("0 + cr(x, knots=[2, 3, 5])", frame))
    assert_allclose(m.fittedvalues, columns @ np.linalg.lstsq(columns, frame.y, rcond=None)[0], atol=1e-9)
    edge = frame.x.max()
    assert_allclose(np.diff(m.predict({"x": edge + np.array([0.0, 10, 20])}), 2), 0, atol=1e-9)
    knots = frame.x.quantile([0.25, 0.5, 0.75]).tolist()
    assert_allclose(fit(frame, "y ~ ns(x, df=4)").params, fit(frame, f"y ~ ns(x, knots={knots})").params)


def test_tied_knots_are_dropped():
    frame = gappy().eval("z = z * (z > 0.2)")
    assert len(fit(frame, "y ~ ns(z, df=4)").params) == 3


def test_clip_and_a_notebook_function_of_that_name():
    frame = gappy()
    assert_allclose(fit(frame, "y ~ clip(x, 1, 4)").params, fit(frame.assign(x=frame.x.clip(1, 4)), "y ~ x").params)

    def own():
        def clip(values):
            return 2 * values

        return fit(frame, "y ~ clip(x)")

    assert_allclose(own().params.iloc[1], fit(frame, "y ~ x").params["x"] / 2)


@pytest.mark.parametrize(
    ("formula", "words"),
    [("y ~ fill(x, 0)", "fillna"), ("y ~ clip(x, 4, 1)", "lower bound"), ("y ~ fill(log(-x))", "no value")],
)
def test_mistakes(formula, words):
    with pytest.raises(NormeqError, match=words):
        fit(gappy(), formula)
