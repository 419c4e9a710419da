"""What each variable adds to a fit. Without a variable, every term that uses it goes."""

import math

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from .. import progress
from ..algebra.cholesky import Cholesky
from ..design.folding import Folds
from ..errors import NormeqError
from ..model.fitted import Model
from ..summaries import Array
from .analysis import Analysis

MOST_COLUMNS = 1_000
MOST_ENUMERATED = 12  # variables
_WORK = 4e10  # the factorisations times the cube of their columns: a second or two
_SAMPLED_ORDERS = (20, 500)  # the fewest and the most; each is also run backwards


def importance(analysis: Analysis) -> pd.DataFrame:
    model = analysis.model
    if option := model.obstacle("least squares") or model.obstacle("unaltered columns"):
        raise NormeqError(f"Importance shares out the R² of plain least squares, so it needs a fit without {option}.")
    if (columns := model.layout.column_count) > MOST_COLUMNS:
        raise NormeqError(f"The model has {columns:,} columns, and importance has a limit of {MOST_COLUMNS:,}.")
    variables = _Variables(model)
    table = pd.DataFrame({"share": variables.shares(), "cv_loss": variables.losses(analysis)}, variables.names)
    return table.sort_values("share", ascending=False, kind="stable")


def is_sampled(model: Model) -> bool:
    """Whether the subsets of the variables are too many to try them all."""
    variables = len(_names(model))
    return variables > MOST_ENUMERATED or 2**variables * (model.layout.width / 2) ** 3 > _WORK


def _names(model: Model) -> list[str]:
    return list(dict.fromkeys(node.value for component in model.formula.components for node in component.columns))


class _Variables:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.names = _names(model)
        self.columns = np.setdiff1d(np.union1d(model.kept, model.solution.aliased), [0])
        inputs = (model.layout.span_of[column].inputs for column in self.columns.tolist())
        uses = [[name in used for name in self.names] for used in inputs]
        self.uses = np.array(uses, bool).reshape(len(self.columns), len(self.names))
        self.products = model.white.centred() if model.formula.intercept else model.white.about(0)

    def shares(self) -> Array:
        """Shapley's: the mean rise in R² when a variable joins, over every order of joining."""
        return self._sampled_shares() if is_sampled(self.model) else self._exact_shares()

    def _gains(self, columns: Array) -> Array:
        """The R² that each of these columns adds to those before it."""
        cholesky = Cholesky.of(self.products[np.ix_(columns, columns)], np.arange(len(columns)))
        gains = np.zeros(len(columns))
        if len(kept := cholesky.kept):
            alignments = self.products[-1, columns[kept]] / cholesky.norms[kept]
            gains[kept] = solve_triangular(cholesky.lower, alignments, lower=True, check_finite=False) ** 2
        return np.asarray(gains / self.products[-1, -1])

    def _exact_shares(self) -> Array:
        count = len(self.names)
        bits = 1 << np.arange(count)
        needs = self.uses @ bits
        subsets = np.arange(2**count)
        r2 = np.array([self._gains(self.columns[needs & subset == needs]).sum() for subset in subsets])
        # How often a subset is just what has joined before one other variable.
        chances = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)] + [0])
        weights = chances[[subset.bit_count() for subset in subsets.tolist()]]
        return (r2[subsets | bits[:, None]] - r2) @ weights  # type: ignore[no-any-return]

    def _sampled_shares(self) -> Array:
        count = len(self.names)
        draws = int(np.clip(_WORK / 2 / self.model.layout.width**3, *_SAMPLED_ORDERS))
        generator = np.random.default_rng(0)
        totals = np.zeros(count)
        for _ in range(draws):
            drawn = generator.permutation(count)
            for turns in (drawn, count - 1 - drawn):
                completing = np.where(self.uses, turns, -1).argmax(axis=1)  # the variable that brings each column in
                order = np.argsort(turns[completing], kind="stable")
                totals += np.bincount(completing[order], self._gains(self.columns[order]), count)
        return totals / (2 * draws)

    def losses(self, analysis: Analysis) -> Array:
        """The rise in held-out RMSE without each variable, on the fit's own folds."""
        if analysis.folding is None or not self.model.request.options.cv:
            return np.full(len(self.names), np.nan)
        constant = np.flatnonzero([self.model.formula.intercept])
        models = [
            np.union1d(constant, self.columns[~used]) for used in (np.zeros(len(self.columns), bool), *self.uses.T)
        ]
        squares = np.zeros(len(models))
        weight = 0.0
        folds = Folds.of(analysis.data, analysis.folding, analysis.data.gather(analysis.folding.moments))
        progress.begin(folds.folding.count, "folds")
        for done, split in enumerate(folds.splits(), 1):
            white = split.training.total.white
            fits = white.residual_weights(np.array([white.slopes(columns) for columns in models]), intercept=False)
            squares += split.held_out.squares(split.extended(fits))
            weight += split.held_out.weight
            progress.advance(done)
        errors = np.sqrt(squares / weight)
        return np.asarray(errors[1:] - errors[0])
