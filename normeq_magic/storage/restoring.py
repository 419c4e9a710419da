"""Plain values as the package's own model, so that a loaded one predicts and tests with the same code."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from ..algebra.basis import Arithmetic, Basis
from ..algebra.effects import Effects
from ..algebra.known_inverse import KnownInverse
from ..algebra.level_sums import Crossing, LevelSums
from ..algebra.moments import Moments
from ..algebra.reach import Reach
from ..algebra.solution import Solution
from ..algebra.twofold import Twofold
from ..covariance.base import Covariance
from ..covariance.bell_mccaffrey import BellMcCaffrey
from ..design.adjustments import Absorption
from ..design.blocks import Design
from ..design.history import History
from ..design.layout import Layout
from ..design.levels import Levels
from ..design.request import Request
from ..design.selection import Selection
from ..design.survey import Survey
from ..design.timeline import Timeline
from ..diagnostics.analysis import Analysis
from ..errors import NormeqError
from ..estimators.minimum_norm import MinimumNorm
from ..formula.evaluation import Values
from ..formula.nodes import Node
from ..formula.terms import Formula
from ..model.fitted import Model
from ..model.inference import Inference
from ..model.prediction import Predictor
from ..model.retransform import Retransformation
from ..options import Options
from ..sources.base import PART_ROWS
from ..summaries import Array
from ..wording import code
from .expressions import levels_from, node_from
from .file import Record, array, positions, symmetric


class Restored(Analysis):
    """It has what predictions, tests and estimates draw on. Sums of squares are not saved, and are NaN."""

    def __init__(self, saved: Record) -> None:
        self.model = _model(saved)
        self.inference = Inference(self.model)
        self.predictor = Predictor(self.inference)
        self.retransformation = Retransformation.of(self.model.formula.response)
        self.correction = float(saved["prediction"]["correction"])
        self.reach = Reach(*array(saved["prediction"]["reach"], 2, -1))

    @property
    def data(self) -> Any:  # type: ignore[override]
        raise NormeqError("A loaded model has no rows of its own.", "Give it some, as in predict(new).")


def _model(saved: Record) -> Model:
    survey, layout = _layout(saved["formula"])
    solution = _solution(saved["solution"], layout.width)
    factors = survey.absorbed_by(layout.formula)
    absorption = _absorption(saved["absorption"], factors, layout.width) if factors else None
    errors = _SavedCR2 if "satterthwaite" in saved["errors"] else _SavedErrors
    return Model(
        request=Request((layout.formula,), Options(level=float(saved["level"])), {}),
        design=Design(survey, layout, solution.basis, absorption=absorption),
        estimator=_SavedEstimator(saved, layout.width),
        solution=solution,
        covariance=errors(saved["errors"], solution),
        moments=_moments(saved["prediction"], solution),
        white=Moments(solution.gram, solution.basis, solution.rows),
        log_determinant=np.nan,
    )


def _layout(saved: Record) -> tuple[Survey, Layout]:
    survey = Survey(Selection(), PART_ROWS)

    def tree(own: Record, levels: dict[Node, Levels]) -> Node:
        node = node_from(own, survey)
        if "levels" in own:
            levels[node] = levels_from(node, own["levels"])
        return node

    components = [tree(own, survey.levels) for own in saved["components"]]
    terms = tuple(tuple(components[number] for number in positions(term, len(components))) for term in saved["terms"])
    absorbed = tuple(tree(own, survey.groups) for own in saved["absorbed"])
    formula = Formula(node_from(saved["response"], survey), terms, saved["intercept"], "", absorbed=absorbed)
    weights = saved["weights"] and node_from(saved["weights"], survey)
    survey.selection = Selection(weights=weights)
    lags = [lag for node in (formula.response, *components, *absorbed, weights) if node for lag in node.lags]
    history = _NoEarlierRows(saved["lags"], lags, survey) if lags else None
    survey.state = replace(survey.state, origin=saved["origin"] and np.datetime64(saved["origin"]), history=history)
    layout = survey.layout(formula)
    if len(saved["columns"]) != layout.width:
        raise ValueError("its terms do not make its columns")
    layout.names = saved["columns"]
    return survey, layout


class _NoEarlierRows(History):
    """The grid of time, without the rows fitted. Lags then come from the new rows alone."""

    def __init__(self, saved: Record, lags: list[Node], survey: Survey) -> None:
        self.lags = lags
        self.time = node_from(saved["time"], survey)
        self.panel = saved["panel"] and node_from(saved["panel"], survey)
        self.timeline = Timeline(True, False, saved["clock"], saved["start"], float(saved["step"]))

    def shifted(self, values: Values, node: Node) -> Array:
        for name in (name for name in node.inputs if name not in values.table):
            raise NormeqError(f"The new rows have no column {code(name)}.", "A loaded model takes its lags from them.")
        return np.full(len(values.table), np.nan)


def _solution(saved: Record, width: int) -> Solution:
    kept, empty, aliased, replaced = (
        positions(saved[name], width) for name in ("kept", "empty", "aliased", "replaced")
    )
    recipes = Twofold(*array(saved["recipes"], 2, len(replaced), width)) if len(replaced) else None
    arithmetic = Arithmetic.EXTENDED if saved["extended"] else Arithmetic.FLOAT64
    unknown = np.broadcast_to(np.nan, (width, width))
    norms = array(saved["norms"], width)
    inverse = np.zeros((width, width))
    inverse[np.ix_(kept, kept)] = symmetric(saved["inverse"], len(kept)) / norms[kept] / norms[kept, None]
    return Solution(
        basis=Basis(array(saved["shift"], width), replaced, recipes, arithmetic),
        gram=unknown,
        penalty=None,
        cholesky=KnownInverse.having(inverse, kept, norms),
        residual_weights=array(saved["residual_weights"], width),
        coefficients=array(saved["coefficients"], width),
        unit_errors=array(saved["unit_errors"], len(kept)),
        rss=np.nan,
        rows=saved["rows"],
        absorbed=0,
        empty=empty,
        aliased=aliased,
        shifted_relations=array(saved["relations"], len(aliased), width),
        surplus=False,
        perfect=False,
        error=np.nan,
        passes=0,
        extended=saved["extended"],
    )


class _SavedEstimator(MinimumNorm):
    """What any estimator has left to do once it is fitted."""

    def __init__(self, saved: Record, width: int) -> None:
        prediction = saved["prediction"]
        lacks = {"prediction intervals": prediction["no_intervals"], "standard errors": prediction["no_errors"]}
        vars(self).update(lacks=lacks, keeps_aliases=saved["solution"]["keeps_aliases"])  # others have them by class
        self.shortest = saved["solution"]["shortest"]
        self.columns = positions(saved["solution"]["reported"], width - 1)

    def reported(self, solution: Solution) -> Array:
        return self.columns

    def choose(self, solution: Solution, coefficients: Array) -> Array:
        return super().choose(solution, coefficients) if self.shortest else coefficients


class _SavedErrors(Covariance):
    def __init__(self, saved: Record, solution: Solution) -> None:
        self.variance = float(saved["variance"])
        self.df = float(saved["df"])
        self.solution = solution
        if "covariance" in saved:
            self.middle = solution.gram  # robust errors have one, and only its product is saved
            self.working = np.pad(array(saved["covariance"], *solution.gram.shape), (0, 1))


class _SavedCR2(_SavedErrors, BellMcCaffrey):
    def __init__(self, saved: Record, solution: Solution) -> None:
        super().__init__(saved, solution)
        parts = saved["satterthwaite"]
        self.axes = array(parts["axes"], -1, len(solution.gram))
        rank = len(self.axes)
        size = len(parts["kernel"])
        self.kernel = array(parts["kernel"], size, size)
        self.own = array(parts["own"], -1, rank, rank)
        self.links = array(parts["links"], len(self.own), size, rank)


def _absorption(saved: Record, factors: list[Levels], width: int) -> Absorption:
    sizes = list(map(len, factors))
    sums = tuple(array(own, size)[None] for own, size in zip(saved["weights"], sizes, strict=True))
    effects = [array(own, width - 1, size) for own, size in zip(saved["effects"], sizes, strict=True)]
    crossings = {}
    pairs = itertools.combinations(range(len(sizes)), 2)
    for (first, second), (rows, columns, weights) in zip(pairs, saved["crossings"], strict=True):
        cells = positions(rows, sizes[first]), positions(columns, sizes[second]), array(weights, len(rows))
        crossings[first, second] = Crossing([cells], (sizes[first], sizes[second]), 0)
    return Absorption(factors, Effects(LevelSums(sums, crossings)), effects, within=np.nan)


def _moments(saved: Record, solution: Solution) -> Moments:
    shift = solution.basis.shift
    products = symmetric(saved["products"], len(shift))
    products[0, 0] = float(saved["weight"])
    means = np.append(0, array(saved["means"], len(shift))[1:])  # the constant is never shifted
    centred = Moments(products, Basis(means), solution.rows)
    return Moments(centred.about(shift), Basis(shift), solution.rows, centred)
