"""A fit as it was asked for: formulas and options, with every name resolved."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..errors import NormeqError, Place
from ..formula.expressions import parse_option
from ..formula.groupings import parse_clusters, ways_of
from ..formula.keyboard import as_meant, placeholders_explained
from ..formula.nodes import Node, Usage, quoted
from ..formula.scope import Scope
from ..formula.terms import Formula, components_of, parse_formula
from ..options import OPTIONS, Options, flag
from ..sources.base import Source
from ..wording import code
from .date_index import dates_to_sort_by

EXPRESSIONS: dict[str, Usage] = {
    "where": "number", "weights": "number", "counts": "number", "time": "number",
    "cluster": "raw", "panel": "raw", "by": "raw",
}  # fmt: skip
"""The options that are expressions, and how each reads text."""
_GROUPINGS = ("cluster", "panel", "by")
_ONLY_PLAIN_TERMS = ("ridge", "lasso", "pinv", "resistant", "ar1", "error_cov", "search")


@dataclass(frozen=True, eq=False)
class Request:
    formulas: tuple[Formula, ...]  # several are fitted on the rows that all of them can use
    options: Options
    expressions: Mapping[str, Node]  # without --time, a time is the index, and only puts the rows in order
    data_name: str = "df"
    labels: tuple[str, ...] = ()  # of the formulas, where there are several
    typed: Mapping[str, str] = field(default_factory=dict)  # text for what only the notebook can spell

    def __post_init__(self) -> None:
        for formula in self.formulas:
            if formula.absorbed or formula.instrumented:
                _refuse_other_estimators(formula, self.options)
        one_way = "--resistant" if self.options.resistant else "--cov CR2" * (self.options.cov == "CR2")
        if one_way and (cluster := self.expressions.get("cluster")) and cluster.kind == "ways":
            raise NormeqError(f"{one_way} is defined for one way of clustering.", "Cluster by one grouping.")
        if (by := self.expressions.get("by")) and (by.kind in ("ways", "combination") or len(self.formulas) > 1):
            raise NormeqError("--by takes one column and one model.", "For several columns, join them into one first.")
        if (panel := self.expressions.get("panel")) and panel.kind == "ways":
            raise NormeqError("--panel takes one unit.", "Give the time to --time. For a combination, write a^b.")

    @classmethod
    def parse(
        cls, source: Source, formulas: Sequence[Place], options: Options, namespace: Mapping[str, Any]
    ) -> Request:
        scope = Scope(source.names, source.index_names, namespace)
        with placeholders_explained():
            expressions = {
                name: parse_clusters(text, scope) if name in _GROUPINGS else parse_option(text, scope, usage)
                for name, usage in EXPRESSIONS.items()
                if (text := getattr(options, name)) is not None
            }
            grouped = expressions["by"].inputs if "by" in expressions else frozenset()
            parsed = tuple(parse_formula(place, scope, grouped) for place in formulas)
        for name, node in expressions.items():
            if name != "weights" and (learnt := next((n for n in node.walk() if n.kind == "learnt"), None)):
                raise NormeqError(f"{code(learnt.text)} learns from the rows fitted, so {flag(name)} cannot use it.")
        if options.serial and options.time is None and (dates := dates_to_sort_by(source, parsed[0].response.inputs)):
            expressions["time"] = dates
        if options.expect is not None:
            options = replace(options, expect=_expectations_as_meant(options.expect, scope))
        return cls(parsed, options, expressions)

    def changed(self, old: Formula, new: Formula, **changes: Any) -> Request:
        """With one formula replaced and some options changed. An expression is given as a node."""
        nodes = {name: value for name, value in changes.items() if isinstance(value, Node)}
        changes |= {name: node.text for name, node in nodes.items()}
        options = replace(self.options, **changes)
        formulas = tuple(new if formula is old else formula for formula in self.formulas)
        expressions = {name: node for name, node in self.expressions.items() if name not in changes} | nodes
        if options.time is None and not options.serial:
            expressions.pop("time", None)
        return replace(self, formulas=formulas, options=options, expressions=expressions)

    def cell(self) -> str:
        """What to type for it."""
        alone = len(self.formulas) == 1
        words = ["%%normeq", self.data_name, *[self.formulas[0].text] * alone]
        models = () if alone else zip(self.labels, self.formulas, strict=True)
        for name, value in (self.options.given() | dict(self.typed)).items():
            words += filter(None, [flag(name), self._spelt(name, value)])
        return "\n".join([" ".join(words), *(f"{quoted(label)} = {formula.text}" for label, formula in models)])

    def _spelt(self, name: str, value: Any) -> str:
        """What follows an option's flag."""
        if name in self.typed:
            return " ".join(value.splitlines())
        if name in self.expressions:
            return self.expressions[name].text  # with backticks where a name needs them
        if isinstance(value, float):
            return repr(value).removesuffix(".0")
        if value is True or str(value) == OPTIONS[name].bare:
            return ""
        text = ", ".join(str(value).splitlines())
        plain = re.fullmatch(r"(?:[\w .,:<>=]|-\d)*", text)
        return text if plain else '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'

    @cached_property
    def modelled(self) -> list[Node]:
        """The responses, and the components of the terms and the instruments."""
        nodes = ((own.response, *own.components, *components_of(own.instruments)) for own in self.formulas)
        return list(dict.fromkeys(node for own in nodes for node in own))

    @cached_property
    def absorbed(self) -> list[Node]:
        return list(dict.fromkeys(node for formula in self.formulas for node in formula.absorbed))

    @cached_property
    def lags(self) -> list[Node]:
        nodes = (node for node in (*self.required, *self.expressions.values()) if node.kind != "column")
        return [lag for node in nodes for lag in node.lags]

    @cached_property
    def required(self) -> tuple[Node, ...]:
        """What a row needs a value for."""
        others = (way for name, node in self.expressions.items() if name != "where" for way in ways_of(node))
        return tuple(dict.fromkeys([*self.modelled, *self.absorbed, *others]))


def _refuse_other_estimators(formula: Formula, options: Options) -> None:
    for name in filter(options.given().__contains__, _ONLY_PLAIN_TERMS):
        if formula.instrumented:
            raise NormeqError(f"{flag(name)} does not combine with instruments: each chooses the estimator.")
        terms = " + ".join(f"C({node.text})" for node in formula.absorbed)
        message = f"{flag(name)} does not combine with absorbed effects, which only least squares can take out."
        raise NormeqError(message, f"Write them as terms instead: {terms.replace('^', '):C(')}")


def _expectations_as_meant(text: str, scope: Scope) -> str:
    """Coefficients go by their names in the table, where columns have no backticks and levels no quotes."""
    bare = scope.bare_names(text)
    text = re.sub(rf"(?<!\(){bare}", lambda typed: scope.column(typed[0]) or typed[0], text)
    return as_meant(
        text, "|".join([*(re.escape(name) for name in scope.awkward if name and name in text), bare, r"\[[^]]*\]"])
    )
