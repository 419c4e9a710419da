from itertools import combinations

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats

from normeq_magic import NormeqError, fit
from normeq_magic.diagnostics import curves
from normeq_magic.report import plots


def simulated(rows, columns):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return data.assign(y=data.x0 + rng.standard_t(4, rows))


def points_of(result):
    return curves.Points.of(result._analysis)


def test_the_smoother_keeps_a_line_and_follows_a_bend():
    x = np.random.default_rng(0).uniform(-1, 1, 3000)
    along, line = curves.smooth(1e9 + x, 3 * x)
    assert_allclose(line, 3 * (along - 1e9), atol=1e-5)
    along, bend = curves.smooth(x, x**2)
    assert_allclose(bend, along**2, atol=0.13)


@pytest.mark.parametrize("rows", [50, 3000, 60_000])
def test_the_qq_plot_puts_rows_at_their_ranks_among_all(rows):
    result = fit(simulated(rows, 1), "y ~ x0")
    points, every = points_of(result), result.influence.studentized
    plot = curves.quantile_plot(points, result._analysis)
    ranks = every.rank()[points.rows.labels[plot.rows]].to_numpy()
    expected = stats.norm.ppf((ranks - 0.375) / (rows + 0.25))
    assert list(ranks[[0, 1, -2, -1]]) == [1, 2, rows - 1, rows]
    assert_allclose(plot.expected[np.r_[:20, -20:0]], expected[np.r_[:20, -20:0]], atol=1e-9)
    assert_allclose(plot.expected, expected, atol=0.15)


def test_the_qq_band_holds_about_95_percent_of_normal_samples():
    result = fit(simulated(200, 1), "y ~ x0")
    plot = curves.quantile_plot(points_of(result), result._analysis)
    ranks = np.round(stats.norm.cdf(plot.band_at) * 200.25 - 0.625).astype(int)
    samples = np.sort(np.random.default_rng(1).standard_t(197, (2000, 200)))[:, ranks]
    assert_allclose(((plot.band[0] < samples) & (samples < plot.band[1])).mean(axis=0), 0.95, atol=0.02)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("term", ["area", "np.log(area)"])
def test_the_confidence_band_matches_statsmodels(ames, term, weighted):
    result = fit(ames, f"price ~ {term}", weights="lot" if weighted else None)
    variable = curves.only_predictor(result._analysis)
    along, line, half = curves.fitted_band(result._analysis, points_of(result), variable)
    peer = smf.wls(f"price ~ {term}", ames, weights=ames.lot if weighted else 1.0).fit()
    new = pd.DataFrame({"area": along if term == "area" else np.exp(along)})
    low, high = peer.get_prediction(new, weights=1.0).conf_int().T
    assert_allclose([line - half, line + half], [low, high], rtol=1e-7)


def test_each_row_lies_on_the_contour_of_its_own_cooks_distance(ames):
    points = points_of(fit(ames[:100], "price ~ area + age"))
    peer = smf.ols("price ~ area + age", ames[:100]).fit().get_influence()
    contour = points.cooks_contour(peer.hat_matrix_diag, peer.cooks_distance[0])
    assert_allclose(contour, np.abs(peer.resid_studentized_external))
    assert_allclose(points.studentised, peer.resid_studentized_external)


def test_a_partial_effect_joins_a_variables_own_terms_and_skips_interactions(ames):
    result = fit(ames, "price ~ age + age^2 + area * quality", weights="1 / lot")
    [(node, effect)] = curves.partial_effects(result._analysis, points_of(result), 6)
    expected = result.params["age"] * ames.age + result.params["age^2"] * ames.age**2
    assert node.label == "age"
    assert_allclose(effect, expected - expected.mean(), atol=1e-4)


def test_the_ridge_path_passes_through_ridge_fits(ames):
    penalties, paths, names = curves.ridge_path(fit(ames, "price ~ area + age")._model)
    expected = fit(ames, "price ~ area + age", ridge=penalties[40]).params[names] * ames[names].std(ddof=0)
    assert_allclose(paths[40], expected)


@pytest.mark.parametrize(
    ("formula", "options", "refused"),
    [
        ("price ~ area", {"cluster": "neighborhood"}, set()),
        ("price ~ sold", {"weights": "lot"}, set()),
        ("price ~ bs(age, df=5)", {"ar1": 0.5}, {"partial"}),
        ("price ~ area + neighborhood", {"ridge": True}, {"fit", "leverage"}),
        ("price ~ neighborhood", {}, {"fit", "partial"}),
        ("price ~ 1", {}, {"fit", "partial", "ridge", "effects", "coefficients"}),
        ("area ~ I(2 * area)", {}, {"residuals", "qq", "scale-location", "leverage", "partial"}),
    ],
)
def test_each_plot_is_drawn_or_refused_with_its_reason(ames, formula, options, refused):
    result = fit(ames[:300], formula, **options)
    for name in refused:
        with pytest.raises(NormeqError, match=f"The {name} plot needs"):
            result.plot(name)
    drawn = [name for name in plots.PLOTS if name not in refused]
    everything = result.plot("all")
    assert len(everything.axes) == len(result.plot(drawn).axes)
    assert everything._repr_png_()[0].startswith(b"\x89PNG")


def test_a_misspelt_plot_gets_a_suggestion(ames):
    with pytest.raises(NormeqError, match="Did you mean leverage"):
        fit(ames, "price ~ area").plot("levrage")


def test_the_users_matplotlib_settings_neither_matter_nor_change(ames):
    result = fit(ames[:50].rename(columns={"area": r"$\oops$"}), r"price ~ `$\oops$`")
    usual = result._repr_html_()
    own = {
        **matplotlib.style.library["dark_background"],
        **{"text.usetex": True, "font.size": 30, "font.weight": "bold", "font.style": "italic", "axes.grid": True},
        **{"lines.marker": "x", "lines.linestyle": ":", "lines.antialiased": False, "path.sketch": (2, 90, 2)},
        **{"figure.frameon": False, "patch.force_edgecolor": True, "timezone": "Asia/Tokyo", "image.origin": "lower"},
    }
    with matplotlib.rc_context(own):
        assert result._repr_html_() == usual
        assert matplotlib.rcParams["font.size"] == 30


def labels_of(figure):
    """Each piece of text that is drawn, with its box."""
    figure.canvas.draw()
    texts = (text for text in figure.findobj(Text) if text.get_visible() and text.get_text())
    return [(text.get_text(), text.get_window_extent()) for text in texts]


@pytest.mark.parametrize(("offset", "scale"), [(1_000_250, 1), (0, 1e-7), (-3e11, 1e3)])
def test_labels_stay_clear_of_each_other_and_of_the_edge(offset, scale):
    names = {"x0": "房屋建筑面积包括公摊面积以及阳台面积单位平方米", "x1": "WIDE_" * 12, "y": "每平方米成交单价" * 4}
    data = simulated(300, 2) * scale + offset
    data = data.assign(w=np.geomspace(1, 1e9, 300), g=[f"{'北京市朝阳区' * 3}{row % 25}" for row in range(300)])
    data = data.rename(columns=names, index="第{}号房屋位于北京市朝阳区望京街道".format)
    figure = fit(data, "{y} ~ {x0} + {x1} + g".format(**names), weights="w").plot("all")
    labels = labels_of(figure)
    assert len(labels) > 150
    assert [text for text, box in labels if not all(figure.bbox.contains(*corner) for corner in box.get_points())] == []
    pairs = combinations([(text, box.padded(-1)) for text, box in labels], 2)
    assert [(first, second) for (first, one), (second, other) in pairs if one.overlaps(other)] == []


@pytest.mark.parametrize("seed", range(4))
def test_each_large_ridge_curve_has_its_own_name(seed):
    data = simulated(200, 8)
    data["y"] += data.drop(columns="y") @ np.random.default_rng(seed).choice([-1, 0, 0, 1], 8)
    result = fit(data, "y ~ .")
    [axes] = result.plot("ridge").axes
    starts = {line.get_color(): line.get_ydata()[0] for line in axes.lines if len(line.get_ydata()) > 2}
    labels = sorted(axes.texts, key=lambda text: text.get_position()[1])
    expected = (result.params.iloc[1:] * data.std(ddof=0)).dropna().sort_values()
    assert [label.get_text() for label in labels] == list(expected.index)
    assert_allclose([starts[label.get_color()] for label in labels], expected, rtol=0.1, atol=0.01)


def test_a_million_rows_keep_their_extremes_in_a_small_page():
    data = simulated(1_000_000, 2)
    data.loc[123_457, "y"] = 900
    result = fit(data, "y ~ .")
    points = points_of(result)
    assert points.rows.labels[points.worst(np.abs(points.studentised), 0)[0]] == 123_457
    result._additions = result._additions._replace(plots=list(plots.PLOTS)[1:])
    assert "counts all 1,000,000 rows" in result._repr_html_()
    assert len((result._repr_html_() + repr(result)).encode()) < 300_000


def test_hundreds_of_coefficients_with_every_plot_make_a_small_page():
    result = fit(simulated(5000, 200).assign(group=np.arange(5000) % 100), "y ~ . - group + C(group)")
    result._additions = result._additions._replace(plots=list(plots.PLOTS)[1:])
    assert len((result._repr_html_() + repr(result)).encode()) < 400_000
