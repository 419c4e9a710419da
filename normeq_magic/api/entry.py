"""`fit` and `compare`, and the one way in that they share with the magic."""

import os
import sys
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, overload

from ..design.request import Request
from ..diagnostics.analysis import Analysis
from ..errors import NormeqError, Place, UntidyTableError, data_called, whole
from ..model.by_group import GroupFits
from ..model.estimation import estimate
from ..options import OPTIONS, Options, read_values
from ..search.searched import search
from ..sources import open_source
from ..sources.base import Source
from .base import working
from .comparison import Comparison
from .extras import Extras
from .groups import Groups
from .result import Fit
from .searched import SearchedFit


@overload
def fit(data: Any, formula: str, *, by: str, **options: Any) -> Groups: ...
@overload
def fit(data: Any, formula: str, *, by: None = None, **options: Any) -> Fit: ...
def fit(data: Any, formula: str, **options: Any) -> Fit | Groups:
    """Fit one linear model, as in `fit(df, "price ~ area + age", cov="HC3")`.

    `data` is a pandas, Polars or Dask DataFrame, an Arrow table or dataset, a DuckDB relation or a Parquet path.
    The options are those of the magic, with underscores for dashes; `True` stands for an option without a value.
    """
    return _called(data, {"model": formula}, options).single()


def compare(data: Any, formulas: Mapping[str, str] | Sequence[str], **options: Any) -> Comparison:
    """Fit several models, given by label, on the same rows and folds."""
    if isinstance(formulas, str) or not isinstance(formulas, Mapping | Sequence) or not formulas:
        raise NormeqError("compare() takes formulas by label.", 'Write {"base": "y ~ a", "more": "y ~ a + b"}.')
    labelled = formulas if isinstance(formulas, Mapping) else {f"model{n}": text for n, text in enumerate(formulas, 1)}
    return _called(data, labelled, options).compared()


def _called(data: Any, formulas: Mapping[str, str], options: dict[str, Any]) -> Call:
    if not all(isinstance(formula, str) for formula in formulas.values()):
        raise NormeqError("The data comes first, and then the formula as text.", 'Write fit(df, "y ~ a + b").')
    caller = sys._getframe(2)
    namespace = ChainMap(caller.f_locals, caller.f_globals)
    name = repr(os.fspath(data)) if isinstance(data, str | os.PathLike) else _name_of(data, namespace, "df")
    matrix = options.get("error_cov")
    typed = {} if matrix is None else {"error_cov": _name_of(matrix, namespace, "error_cov")}
    return Call(data, {str(label): whole(text) for label, text in formulas.items()}, options, namespace, name, typed)


def _name_of(value: Any, namespace: ChainMap[str, Any], otherwise: str) -> str:
    """What the caller calls it, so that a suggested cell can be pasted. Failing that, a name for nothing else."""
    for scope in namespace.maps:
        for name, held in list(scope.items()):
            if held is value and name[0].isalpha():
                return name
    while otherwise in namespace:
        otherwise = f"your_{otherwise}"
    return otherwise


@dataclass(frozen=True, eq=False)
class Call:
    data: Any
    formulas: Mapping[str, Place]  # by label
    options: Mapping[str, Any]
    namespace: Mapping[str, Any]
    data_name: str = "df"
    typed: Mapping[str, str] = field(default_factory=dict)  # options whose values cannot be written out
    extras: Extras = field(default_factory=Extras)

    def single(self) -> Fit | Groups:
        with working():
            source, request = self._opened()
            if not request.options.by:
                [found] = self._fits(source, request).values()
                return found
            self.extras.refuse_for_groups()
            with data_called(self.data_name):
                return Groups(GroupFits(source, request), self.extras.plots)

    def compared(self) -> Comparison:
        with working():
            source, request = self._opened()
            if request.options.by:
                raise NormeqError("--by fits one model to each group.", "Give each model a cell of its own.")
            return Comparison(self._fits(source, request))

    def _opened(self) -> tuple[Source, Request]:
        with data_called(self.data_name):
            options = Options(**read_values(self.options, OPTIONS))
            source = open_source(self.data)
            request = Request.parse(source, list(self.formulas.values()), options, self.namespace)
        return source, replace(request, data_name=self.data_name, labels=tuple(self.formulas), typed=self.typed)

    def _fits(self, source: Source, request: Request) -> dict[str, Fit]:
        with data_called(self.data_name):
            found = [search(source, request, self.namespace)] if request.options.search else _fitted(source, request)
        kind = SearchedFit if request.options.search else Fit
        with working(max(analysis.model.layout.breadth for analysis in found)):
            return {
                label: kind(analysis, self.extras.additions(analysis))
                for label, analysis in zip(self.formulas, found, strict=True)
            }


def _fitted(source: Source, request: Request) -> Sequence[Analysis]:
    try:
        return list(map(Analysis, estimate(source, request)))
    except UntidyTableError as error:
        formula, *others = request.formulas
        if not others and formula.right.startswith("."):
            cell = f"%%normeq {request.data_name} {formula.text} --search"
            error.hint = f"{error.hint}\nA search takes the table as it comes, gaps and labels too: {cell}".lstrip()
        raise
