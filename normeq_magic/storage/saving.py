"""A fit as plain values. `restoring` is the way back, part for part."""

import numpy as np

from ..covariance.base import Covariance
from ..covariance.bell_mccaffrey import BellMcCaffrey
from ..design.adjustments import Absorption
from ..design.levels import Levels
from ..diagnostics.analysis import Analysis
from ..errors import NormeqError
from ..estimators.minimum_norm import MinimumNorm
from ..formula.nodes import Node
from ..model.fitted import Model
from .expressions import plain_levels, plain_node
from .file import Record, plain, plain_triangle

_MOST_COLUMNS = 2000  # the matrices grow with the square, and here reach 80 MB, or more with robust errors


def plain_fit(analysis: Analysis) -> Record:
    model = analysis.model
    if (columns := model.layout.column_count) > _MOST_COLUMNS:
        message = f"A saved model has at most {_MOST_COLUMNS:,} columns, and this one has {columns:,}."
        raise NormeqError(message, "Absorb a large factor, as in y ~ x | firm, or lump() it.")
    return {
        "formula": _formula(model),
        "solution": _solution(model),
        "errors": _errors(model.covariance),
        "absorption": model.design.absorption and _absorption(model.design.absorption),
        "prediction": _prediction(analysis),
        "level": model.level,
    }


def _formula(model: Model) -> Record:
    formula = model.formula
    survey = model.survey
    numbers = {node: number for number, node in enumerate(formula.components)}

    def tree(node: Node | None, levels: Levels | None = None) -> Record | None:
        if node is None:
            return None
        return plain_node(node, survey) | ({"levels": plain_levels(levels)} if levels else {})

    saved = {
        "response": tree(formula.response),
        "components": [tree(node, survey.levels.get(node)) for node in formula.components],
        "terms": [[numbers[node] for node in term] for term in formula.terms],
        "intercept": formula.intercept,
        "absorbed": [tree(node, survey.groups[node]) for node in formula.absorbed],
        "weights": tree(survey.selection.weights),
        "origin": None if survey.state.origin is None else str(survey.state.origin),
        "columns": model.layout.names,
    }
    if history := survey.state.history:
        grid = history.timeline
        steps = {"clock": grid.clock, "start": np.asarray(grid.start).item(), "step": grid.step}
        saved["lags"] = {"time": tree(history.time), "panel": tree(history.panel), **steps}
    return saved


def _solution(model: Model) -> Record:
    solution = model.solution
    basis = solution.basis
    return {
        "rows": solution.rows,
        "coefficients": plain(solution.coefficients),
        "reported": plain(model.estimator.reported(solution)),
        "shortest": isinstance(model.estimator, MinimumNorm),
        "keeps_aliases": model.estimator.keeps_aliases,
        "kept": plain(solution.kept),
        "empty": plain(solution.empty),
        "aliased": plain(solution.aliased),
        "relations": plain(solution.shifted_relations),
        "shift": plain(basis.shift),
        "replaced": plain(basis.replaced),
        "recipes": None if basis.recipes is None else plain([basis.recipes.high, basis.recipes.low]),
        "extended": basis.extended,
        "residual_weights": plain(solution.residual_weights),
        "norms": plain(solution.cholesky.norms),
        "inverse": plain_triangle(solution.cholesky.scaled_inverse),
        "unit_errors": plain(solution.unit_errors),
    }


def _errors(covariance: Covariance) -> Record:
    saved = {"variance": plain(covariance.variance), "df": covariance.df}
    if covariance.middle is not None:
        saved["covariance"] = plain(covariance.working[:-1, :-1])
    if isinstance(covariance, BellMcCaffrey):
        saved["satterthwaite"] = {
            "axes": plain(covariance.axes),
            "kernel": plain(covariance.kernel),
            "own": plain(covariance.own),
            "links": plain(covariance.links),
        }
    return saved


def _absorption(absorption: Absorption) -> Record:
    tables = {pair: table.tocsr().tocoo() for pair, table in absorption.equation.tables.items()}
    return {
        "weights": list(map(plain, absorption.equation.weights)),
        "effects": list(map(plain, absorption.effects)),
        "crossings": [list(map(plain, (table.row, table.col, table.data))) for _, table in sorted(tables.items())],
    }


def _prediction(analysis: Analysis) -> Record:
    model = analysis.model
    return {
        "correction": plain(analysis.correction),
        "no_intervals": model.obstacle("prediction intervals"),
        "no_errors": model.obstacle("standard errors"),
        "weight": model.moments.weight,
        "means": plain(model.moments.means),
        "products": plain_triangle(model.moments.centred()),
        "reach": plain([analysis.reach.least, analysis.reach.greatest]),
    }
