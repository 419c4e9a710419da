"""Several models on the same rows and folds, measured against each other."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..algebra.cholesky import Cholesky
from ..design.blocks import Block
from ..model.fitted import Model
from ..model.inference import Inference
from ..model.wald import FTest
from ..summaries import Array
from .analysis import Analysis

_MOST_PROJECTED = 100  # columns; a wider model counts as nested only by its terms
_OUTSIDE = 1e-11  # the share of a column's squares that may lie outside a model that contains it


class Nesting(NamedTuple):
    within: str  # the label of the largest model that this one contains
    test: FTest


def held_out_errors(analyses: Mapping[str, Analysis]) -> tuple[dict[str, float], str | None]:
    """Held-out RMSEs in the units that most models share, a column's own where possible. The others have NaN."""
    sharing: dict[str, list[str]] = {}
    for label, analysis in analyses.items():
        back = analysis.retransformation
        if analysis.validation:
            units = back.target.value if back else analysis.model.formula.response.label
            sharing.setdefault(units, []).append(label)
    errors = dict.fromkeys(analyses, np.nan)
    units, labels = max(sorted(sharing.items()), key=lambda entry: len(entry[1]), default=("", []))
    if len(labels) < min(2, len(analyses)):
        return errors, None
    for label in labels:
        analysis = analyses[label]
        errors[label] = analysis.original_rmse if analysis.retransformation else analysis.held_out_rmse
    return errors, units


def nesting(analysis: Analysis, others: Mapping[str, Analysis]) -> Nesting | None:
    model = analysis.model
    for label, other in sorted(others.items(), key=lambda entry: -len(entry[1].model.kept)):
        smaller = other.model
        if not model.supports("standard errors") or smaller.formula.response != model.formula.response:
            continue
        if _frame(smaller) != _frame(model):
            continue
        if (extra := len(model.kept) - len(smaller.kept)) > 0:
            test = _by_terms(analysis.inference, smaller) or _by_columns(analysis, smaller)
            if test and test.df_num == extra:
                return Nesting(label, test)
    return None


def _frame(model: Model) -> list[set[object]]:
    """What nested models must share."""
    formula = model.formula
    return [set(formula.absorbed), set(formula.instrumented), set(formula.instruments)]


def _by_terms(inference: Inference, smaller: Model) -> FTest | None:
    model = inference.model
    inner = set(map(frozenset, smaller.formula.terms))
    if smaller.formula.intercept != model.formula.intercept or not inner < set(map(frozenset, model.formula.terms)):
        return None
    return inference.wald.test_terms([span for span in model.layout.spans if frozenset(span.term) not in inner])


def _inputs(model: Model) -> set[str]:
    return {name for component in model.formula.components for name in component.inputs}


def _by_columns(analysis: Analysis, smaller: Model) -> FTest | None:
    """For a model that is nested without being spelt so, as `x` is within `poly(x, 2)` or `C(x)`."""
    model = analysis.model
    if smaller.layout.width > _MOST_PROJECTED or not _inputs(smaller) <= _inputs(model) or model.design.adjustments:
        return None

    design = smaller.design
    kept = smaller.kept

    def products(block: Block) -> tuple[Array, Array]:
        own = block.weighted(block.working)
        inner = block.weighted(design.new_rows(block.rows).shifted).to_array()[kept]
        return own.gram(), own.against(inner)

    gram, mixed = analysis.data.gather(products)
    combinations = Cholesky.of(gram, model.kept).solve(mixed)
    explained = np.einsum("ij,ij->i", combinations, mixed) / smaller.moments.products.diagonal()[kept]
    return analysis.inference.wald.test_within(combinations) if (explained > 1 - _OUTSIDE).all() else None
