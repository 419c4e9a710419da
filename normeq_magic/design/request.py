"""A fit as it was asked for: formulas and options, with every name resolved."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..errors import NormeqError, Place
from ..formula.expressions import parse_option
from ..formula.nodes import Node, Usage, quoted
from ..formula.scope import Scope
from ..formula.terms import Formula, parse_formula
from ..options import Options, flag
from ..sources.base import Source
from ..wording import code

EXPRESSIONS: dict[str, Usage] = {"where": "number", "weights": "number", "cluster": "raw", "time": "number"}
"""The options that are expressions, and how each reads text."""


@dataclass(frozen=True, eq=False)
class Request:
    formulas: tuple[Formula, ...]  # several are fitted on the rows that all of them can use
    options: Options
    expressions: Mapping[str, Node]
    data_name: str = "df"
    labels: tuple[str, ...] = ()  # of the formulas, where there are several
    typed: Mapping[str, str] = field(default_factory=dict)  # text for what only the notebook can spell

    @classmethod
    def parse(
        cls, source: Source, formulas: Sequence[Place], options: Options, namespace: Mapping[str, Any]
    ) -> "Request":
        scope = Scope(source.names, source.index_names, namespace)
        _refuse_two_way_clusters(options.cluster or "", scope)
        expressions = {
            name: parse_option(text, scope, usage)
            for name, usage in EXPRESSIONS.items()
            if (text := getattr(options, name)) is not None
        }
        for name, node in expressions.items():
            if name != "weights" and (learnt := next((n for n in node.walk() if n.kind == "learnt"), None)):
                raise NormeqError(f"{code(learnt.text)} learns from the rows fitted, so {flag(name)} cannot use it.")
        return cls(tuple(parse_formula(place, scope) for place in formulas), options, expressions)

    def changed(self, old: Formula, new: Formula, **changes: Any) -> "Request":
        """With one formula replaced and some options changed. An expression is given as a node."""
        nodes = {name: value for name, value in changes.items() if isinstance(value, Node)}
        changes |= {name: node.text for name, node in nodes.items()}
        options = replace(self.options, **changes)
        formulas = tuple(new if formula is old else formula for formula in self.formulas)
        return replace(self, formulas=formulas, options=options, expressions={**self.expressions, **nodes})

    def cell(self) -> str:
        """What to type for it."""
        alone = len(self.formulas) == 1
        words = ["%%normeq", self.data_name, *[self.formulas[0].text] * alone]
        models = () if alone else zip(self.labels, self.formulas, strict=True)
        spelt = {name: node.text for name, node in self.expressions.items()}  # with backticks where a name needs them
        for name, value in (self.options.given() | spelt | dict(self.typed)).items():
            bare = value is True or (isinstance(value, str) and value == "auto")
            text = f"{value:.15g}" if isinstance(value, float) else " ".join(str(value).splitlines())
            words += [flag(name)] if bare else [flag(name), text]
        return "\n".join([" ".join(words), *(f"{quoted(label)} = {formula.text}" for label, formula in models)])

    @cached_property
    def modelled(self) -> list[Node]:
        """The responses and factors."""
        return list(dict.fromkeys(node for formula in self.formulas for node in (formula.response, *formula.factors)))

    @cached_property
    def required(self) -> tuple[Node, ...]:
        """What a row needs a value for."""
        return tuple(dict.fromkeys([*self.modelled, *(n for name, n in self.expressions.items() if name != "where")]))


def _refuse_two_way_clusters(text: str, scope: Scope) -> None:
    """Other tools read `firm + year` as two clusterings. As arithmetic, it would merge unrelated groups."""
    columns = [scope.column(part.strip("`")) for part in re.split(r"\s*[+*,:]\s*|\s+", text.strip())]
    if scope.column(text) is None and len(columns) > 1 and None not in columns:
        raise NormeqError(
            "--cluster takes one column; two-way clustering is not supported.",
            f"For a cluster for each combination, add one: df['cluster'] = df.groupby({columns!r}).ngroup()",
        )
