"""Several models on the same rows and folds, measured against each other."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..model.inference import FTest
from .analysis import Analysis


class Nesting(NamedTuple):
    within: str  # the label of the largest model that this one contains
    test: FTest


def held_out_errors(analyses: Mapping[str, Analysis]) -> tuple[dict[str, float], str | None]:
    """Each model's held-out RMSE, and the units that they share: the column's own where possible."""
    backs = [analysis.retransformation for analysis in analyses.values()]
    if not any(analysis.validation for analysis in analyses.values()):
        return dict.fromkeys(analyses, np.nan), None
    if all(backs) and len(targets := {back.target.value for back in backs if back}) == 1:
        return {label: analysis.original_rmse() for label, analysis in analyses.items()}, targets.pop()
    responses = {analysis.model.formula.response for analysis in analyses.values()}
    if len(responses) > 1:
        return dict.fromkeys(analyses, np.nan), None
    return {
        label: a.validation.rmse if a.validation else np.nan for label, a in analyses.items()
    }, responses.pop().label


def nesting(analysis: Analysis, others: Mapping[str, Analysis]) -> Nesting | None:
    model, formula = analysis.model, analysis.model.formula
    for label, other in sorted(others.items(), key=lambda entry: -len(entry[1].model.kept)):
        smaller = other.model.formula
        inner = {frozenset(term) for term in smaller.terms}
        if smaller.response != formula.response or smaller.intercept != formula.intercept or model.penalised:
            continue
        if inner < {frozenset(term) for term in formula.terms}:
            test = analysis.inference.test_terms(
                [span for span in model.layout.spans if frozenset(span.term) not in inner]
            )
            if test.df_num == len(model.kept) - len(other.model.kept) > 0:
                return Nesting(label, test)
    return None
