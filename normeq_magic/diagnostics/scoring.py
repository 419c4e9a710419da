"""Predictions in original units, which need the fit's residuals to correct their mean."""

from typing import Any

from ..errors import data_called
from ..model.original import InOriginalUnits, Score, Scorer
from ..model.retransform import Retransformation
from .analysis import Analysis


def in_original_units(analysis: Analysis, kind: str = "") -> InOriginalUnits:
    back = Retransformation.required(analysis.model.formula.response)
    return InOriginalUnits(analysis.inference, back, analysis.correction, kind)


def score(analysis: Analysis, new: Any) -> Score:
    """A response that cannot be taken back is scored as it stands."""
    back = analysis.retransformation or Retransformation.idle(analysis.model.formula.response)
    with data_called("new"):
        return Scorer(analysis.inference, back, analysis.correction).score(new, analysis.reach)
