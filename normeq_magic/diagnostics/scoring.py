"""Predictions in original units, which need the fit's residuals to correct their mean."""

from typing import Any

from ..errors import NormeqError, data_called
from ..model.original import InOriginalUnits, Score, Scorer
from ..model.retransform import Retransformation
from ..wording import code
from .analysis import Analysis


def in_original_units(analysis: Analysis, kind: str = "") -> InOriginalUnits:
    if (back := analysis.retransformation) is None:
        raise NormeqError(
            f"{code(analysis.model.formula.response.label)} cannot be taken back to the units of one column.",
            "That works for a log or square root, and for a column that is shifted or scaled.",
        )
    return InOriginalUnits(analysis.inference, back, _correction(analysis, back), kind)


def score(analysis: Analysis, new: Any) -> Score:
    """A response that cannot be taken back is scored as it stands."""
    back = analysis.retransformation or Retransformation.idle(analysis.model.formula.response)
    with data_called("new"):
        return Scorer(analysis.inference, back, _correction(analysis, back)).score(new, analysis.reach)


def _correction(analysis: Analysis, back: Retransformation) -> float:
    return 0.0 if back.function is None else analysis.correction
