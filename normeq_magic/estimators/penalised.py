"""What ridge and the lasso share: a penalty that is given, or chosen on folds."""

from abc import abstractmethod
from typing import Self

from ..design.folding import USUAL_FOLDS, Folding, Folds
from ..design.passes import Data
from ..errors import NormeqError
from ..options import Options
from ..wording import count, trimmed
from .base import Estimator


class Penalised(Estimator):
    """Its name is that of its option."""

    errors = "none"
    keeps_aliases = True

    def __init__(self, penalty: float | None, chosen: bool) -> None:
        self.penalty = penalty
        self.chosen = chosen
        if penalty is not None:
            self.label = f"{self.name}, λ = {trimmed(penalty, 3)}{' (chosen)' * chosen}"
            self.given = {self.name: penalty}

    @classmethod
    def asked_for(cls, options: Options) -> Self | None:
        value = getattr(options, cls.name)
        if value == "auto":
            return cls(None, chosen=True)
        return cls(value, chosen=False) if value else None

    @abstractmethod
    def best_penalty(self, folds: Folds, intercept: bool) -> float | None:
        """The one with the least held-out error, and the largest of equals."""

    def penalty_for(self, data: Data) -> float:
        penalty = self.penalty
        if penalty is None and (folding := Folding.of(data, USUAL_FOLDS)):
            folds = Folds.of(data, folding, data.gather(folding.moments))
            penalty = self.best_penalty(folds, data.design.layout.formula.intercept)
        if penalty is None:
            message = f"{count(data.rows, 'row')} cannot show which λ is best."
            raise NormeqError(message, f"Give it, as in --{self.name} 1.")
        return penalty

    def penalty_within(self, training: Folds, intercept: bool) -> float:
        """One fold alone cannot choose a penalty, so there the whole fit's stands in."""
        own = self.best_penalty(training.merged(USUAL_FOLDS), intercept) if self.chosen else None
        return own or self.given[self.name]
