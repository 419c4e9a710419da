"""`fit` and `compare`, and the one way in that they share with the magic."""

import os
import re
import sys
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..design.request import Request
from ..diagnostics.analysis import Analysis
from ..errors import NormeqError, Place, data_called, whole
from ..model.estimation import estimate
from ..options import OPTIONS, Options, read_values
from ..search.searched import search
from ..sources import open_source
from ..sources.base import Source
from .base import working
from .comparison import Comparison
from .extras import Extras
from .result import Fit

_RAW_TABLE = re.compile("No complete row is left|many solutions fit the data|design columns, and the limit")


def fit(data: Any, formula: str, **options: Any) -> Fit:
    """Fit one linear model, as in `fit(df, "price ~ area + age", cov="HC3")`.

    `data` is a pandas, Polars or Dask DataFrame, an Arrow table or dataset, a DuckDB relation or a Parquet path.
    The options are those of the magic, with underscores for dashes; `True` stands for an option without a value.
    """
    return _called(data, {"model": formula}, options)["model"]


def compare(data: Any, formulas: Mapping[str, str] | Sequence[str], **options: Any) -> Comparison:
    """Fit several models, given by label, on the same rows and folds."""
    if isinstance(formulas, str) or not isinstance(formulas, Mapping | Sequence) or not formulas:
        raise NormeqError("compare() takes formulas by label.", 'Write {"base": "y ~ a", "more": "y ~ a + b"}.')
    labelled = formulas if isinstance(formulas, Mapping) else {f"model{n}": text for n, text in enumerate(formulas, 1)}
    return _called(data, labelled, options)


def _called(data: Any, formulas: Mapping[str, str], options: dict[str, Any]) -> Comparison:
    if not all(isinstance(formula, str) for formula in formulas.values()):
        raise NormeqError("The data comes first, and then the formula as text.", 'Write fit(df, "y ~ a + b").')
    caller = sys._getframe(2)
    namespace = ChainMap(caller.f_locals, caller.f_globals)
    name = repr(os.fspath(data)) if isinstance(data, str | os.PathLike) else _name_of(data, namespace, "df")
    matrix = options.get("error_cov")
    typed = {} if matrix is None else {"error_cov": _name_of(matrix, namespace, "error_cov")}
    return fit_all(data, {str(label): whole(text) for label, text in formulas.items()}, options, namespace, name, typed)


def _name_of(value: Any, namespace: ChainMap[str, Any], otherwise: str) -> str:
    """What the caller calls it, so that a suggested cell can be pasted. Failing that, a name for nothing else."""
    for scope in namespace.maps:
        for name, held in list(scope.items()):
            if held is value and name[0].isalpha():
                return name
    while otherwise in namespace:
        otherwise = f"your_{otherwise}"
    return otherwise


def fit_all(
    data: Any,
    formulas: Mapping[str, Place],
    options: Mapping[str, Any],
    namespace: Mapping[str, Any],
    data_name: str,
    typed: Mapping[str, str],
    extras: Extras | None = None,
) -> Comparison:
    with working():
        with data_called(data_name):
            chosen = Options(**read_values(options, OPTIONS))
            source = open_source(data)
            request = Request.parse(source, list(formulas.values()), chosen, namespace)
            request = replace(request, data_name=data_name, labels=tuple(formulas), typed=typed)
            found = [search(source, request, namespace)] if chosen.search else _fitted(source, request)
        analyses = dict(zip(formulas, found, strict=True))
        with working(max(analysis.model.layout.width for analysis in found)):
            additions = {label: (extras or Extras()).additions(analysis) for label, analysis in analyses.items()}
            return Comparison(analyses, additions)


def _fitted(source: Source, request: Request) -> Sequence[Analysis]:
    """Where `y ~ .` is refused for its gaps or its labels, the search would have coped."""
    try:
        return list(map(Analysis, estimate(source, request)))
    except NormeqError as error:
        formula, *others = request.formulas
        if not others and formula.right.startswith(".") and _RAW_TABLE.search(error.message):
            cell = f"%%normeq {request.data_name} {formula.text} --search"
            error.hint = f"{error.hint}\nA search takes the table as it comes, gaps and labels too: {cell}".lstrip()
        raise
