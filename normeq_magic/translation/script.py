"""A script in the making: its lines, its working copy of the data, and expressions as code."""

import datetime
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..formula.nodes import Node
from ..formula.operators import COMPARISONS, MEMBERSHIP, as_date, compare
from ..sources.columns import Coded, kind_of
from ..wording import code
from .facts import Facts

Type = Literal["float", "int", "other number", "bool", "text", "date", "duration"]
LOGIC, COMPARISON, SUM, PRODUCT, SIGNED, POWER, ATOM = range(7)
# For each operator: how tightly it binds, and how tightly its left and right operands must.
# R and Python rank // and % differently, so those two get brackets wherever it could matter.
_ARITHMETIC = {
    "+": (SUM, SUM, PRODUCT), "-": (SUM, SUM, PRODUCT), "*": (PRODUCT, PRODUCT, SIGNED),
    "/": (PRODUCT, PRODUCT, SIGNED), "//": (SUM, ATOM, ATOM), "%": (SUM, ATOM, ATOM), "**": (POWER, ATOM, ATOM),
}  # fmt: skip
_DAY = pd.Timedelta(days=1)


class Code(NamedTuple):
    text: str
    type: Type = "float"
    rank: int = ATOM

    def __str__(self) -> str:
        return self.text

    def within(self, rank: int = ATOM) -> str:
        """Bracketed, unless it binds at least this tightly."""
        return self.text if self.rank >= rank else f"({self.text})"


class Script(ABC):
    """A `bare` expression stands in a model formula, where columns go by their names alone."""

    language: ClassVar[str]
    phrases: ClassVar[Mapping[str, str]]  # templates for `str.format`
    preamble: ClassVar[Mapping[str, str]]  # the import or definition behind each name that a template may use

    def __init__(self, facts: Facts) -> None:
        self.facts, self.model = facts, facts.model
        self.frame = "df"  # "data" from the first change on
        self.lines: list[str] = []
        self.columns: dict[Hashable, tuple[str, Type]] = {}  # where the frame holds each value
        self._taken, self._used = set(facts.names), set[str]()

    @abstractmethod
    def literal(self, value: Any) -> str: ...

    @abstractmethod
    def reference(self, name: str, bare: bool = False) -> str:
        """A column of the frame."""

    @abstractmethod
    def load(self, raw: Node) -> tuple[str, Type]:
        """Make a stored column fit for use. Gives its name in the frame, and its type."""

    @abstractmethod
    def assign(self, name: str, value: str) -> None: ...

    @abstractmethod
    def function(self, node: Node) -> str:
        """The name of a NumPy ufunc."""

    @abstractmethod
    def foreign(self, node: Node) -> Code:
        """The index, a pandas method or a notebook function."""

    @abstractmethod
    def categories(self, node: Node) -> Code | None:
        """A factor with the fit's levels in their order; None if its values have that order as they are."""

    @abstractmethod
    def calendar(self, node: Node, dates: Code) -> str:
        """The dates in the form that has a year, a month and a day, in the node's own zone."""

    def may_be_blank(self, column: Node) -> bool:
        return self.facts.may_be_blank(column)

    def sign(self, operator: str) -> str:
        return self.phrases.get(operator, f" {operator} ")

    def fill(self, template: str, *args: Any, **keywords: Any) -> str:
        self._used.update(re.findall(r"(?<![\w.])\w+(?=[.(])", template))
        return template.format(*args, frame=self.frame, **keywords)

    def say(self, phrase: str, *args: Any, **keywords: Any) -> str:
        return self.fill(self.phrases[phrase], *args, **keywords)

    def write(self, template: str, *args: Any, **keywords: Any) -> None:
        self.lines.append(self.fill(template, *args, **keywords))

    def step(self, phrase: str, *args: Any, **keywords: Any) -> None:
        """A line that makes `data` from the frame so far."""
        self.lines.append(self.say(phrase, *args, **keywords))
        self.frame = "data"

    def comment(self, text: str) -> None:
        self.lines.append("# " + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text))

    def text(self) -> str:
        needed = [text for name, text in self.preamble.items() if name in self._used]
        imports = "\n".join(dict.fromkeys(text for text in needed if "\n" not in text))
        return "\n\n".join(filter(None, [imports, *(text for text in needed if "\n" in text), "\n".join(self.lines)]))

    def refusal(self, subject: str, reason: str) -> NormeqError:
        return NormeqError(
            f"{code(subject)} cannot be written in {self.language}: {reason}.",
            "Add its values to the data as a column, and fit with that.",
        )

    def fresh_name(self, stem: str) -> str:
        name = "_".join(re.findall(r"[^\W_]+", stem))[:40]
        name = name if name[:1].isalpha() else f"x_{name}"
        while name in self._taken or name in self.preamble:
            name += "_"
        self._taken.add(name)
        return name

    def held(self, key: Hashable, bare: bool = False) -> Code:
        name, type_ = self.columns[key]
        return Code(self.reference(name, bare), type_)

    def hold(self, key: Hashable, stem: str, value: Code, bare: bool = False) -> Code:
        """The value as a new column of the frame."""
        if key not in self.columns:
            self.columns[key] = self.fresh_name(stem), value.type
            self.assign(self.columns[key][0], value.text)
        return self.held(key, bare)

    def type_of(self, node: Node) -> Type:
        value = self.facts.sample(node)
        if (kind := kind_of(value)) != "number":
            return kind
        known: dict[str, Type] = {"float64": "float", "int64": "int", "bool": "bool"}
        return known.get(str(value.dtype), "other number")

    def value(self, node: Node, bare: bool = False) -> Code:
        if node in self.columns:
            return self.held(node, bare)
        match node.kind:
            case "constant":
                return self._constant(node.value)
            case "category":
                return self.value(node.args[0], bare)
            case "learnt":
                return self._learnt(node, bare)
            case "function":
                return self._ufunc(node, bare)
            case "operator" if node.value in (*COMPARISONS, *MEMBERSHIP):
                return self._comparison(node, bare)
            case "operator" if node.value in ("and", "or", "not"):
                return self._logic(node, bare)
            case "operator":
                return self._arithmetic(node, bare)
        return self.hold(node, node.text, self.foreign(node), bare) if bare else self.foreign(node)

    def number(self, node: Node, bare: bool = False) -> Code:
        """As numbers that keep all their digits in arithmetic, with dates and durations in days."""
        if node.kind == "constant":
            return self._constant(node.value / _DAY if _is_duration(node.value) else node.value)
        if ("days", node) in self.columns:
            return self.held(("days", node), bare)
        value = self.value(node, bare)
        if value.type in ("date", "duration"):
            return self.hold(("days", node), f"{node.text} days", self._days(node), bare)
        return value if value.type in ("float", "int") else self.as_float(value)

    def as_float(self, value: Code) -> Code:
        return value if value.type == "float" else Code(self.say("float", value.within(), value))

    def truth(self, node: Node, bare: bool = False) -> Code:
        value = self.value(node, bare)
        return (
            value if value.type == "bool" else Code(f"{self.number(node, bare).within(SUM)} == 1", "bool", COMPARISON)
        )

    def all_of(self, conditions: list[Code], sign: str = "&") -> Code:
        conditions = list(dict.fromkeys(conditions))
        if len(conditions) == 1:
            return conditions[0]
        return Code(f" {sign} ".join(condition.within(SIGNED) for condition in conditions), "bool", LOGIC)

    def factor(self, node: Node, bare: bool = False) -> Code:
        """A factor of the model, as the categories or numbers that it is coded from."""
        if node not in self.model.survey.levels:
            return self.number(node, bare)
        if ("levels", node) not in self.columns and (ordered := self.categories(node)):
            inner = node.args[0] if node.kind == "category" else node
            self.hold(("levels", node), f"{inner.text} factor", ordered)
        if ("levels", node) in self.columns:
            return self.held(("levels", node), bare)
        value = self.value(node, bare)
        return value if value.type == "text" or not bare else Code(self.say("as factor", value), "text")

    def term(self, node: Node) -> str:
        """A factor or the response, as a formula spells it."""
        value = self.factor(node, bare=True)
        return value.text if value.rank == ATOM and value.text[0] != "(" else f"I({value})"

    def _constant(self, value: Any) -> Code:
        text = self.literal(value)
        return Code(text, "float", SIGNED if text.startswith("-") else ATOM)

    def _days(self, node: Node) -> Code:
        value = self.value(node)
        if value.type == "duration":
            return Code(self.say("duration in days", value.within(SUM + 1), value))
        origin = pd.Timestamp(self.model.survey.state.origin or 0, tz="UTC" if self.zone(node) else None)
        return Code(self.say("date in days", value, self.literal(origin)))

    def zone(self, node: Node) -> Any:
        return getattr(self.facts.sample(node), "tz", None)

    def _ufunc(self, node: Node, bare: bool) -> Code:
        arguments = [self.number(arg, bare) for arg in node.args]
        if any(signature.endswith("->l") for signature in node.value.types):  # whole numbers would stay whole
            arguments = list(map(self.as_float, arguments))
        return Code(f"{self.function(node)}({', '.join(map(str, arguments))})", self.type_of(node))

    def _arithmetic(self, node: Node, bare: bool) -> Code:
        if len(node.args) == 1:
            operand = self.number(node.args[0], bare)
            return operand if node.value == "positive" else Code(f"-{operand.within(POWER)}", operand.type, SIGNED)
        rank, left_rank, right_rank = _ARITHMETIC[node.value]
        sign = self.sign(node.value)
        if (type_ := self.type_of(node)) in ("date", "duration"):
            left, right = (self._beside(arg, other, bare) for arg, other in (node.args, node.args[::-1]))
            return Code(left.within(left_rank) + sign + right.within(right_rank), type_, rank)
        operands = [self.number(arg, bare) for arg in node.args]
        whole = all(self._is_whole(arg, operand) for arg, operand in zip(node.args, operands, strict=True))
        if whole and node.value != "/":  # whole numbers would overflow
            at = int(node.args[1].kind == "constant")
            constant = node.args[at].kind == "constant"
            operands[at] = self._constant(float(node.args[at].value)) if constant else self.as_float(operands[at])
        return Code(operands[0].within(left_rank) + sign + operands[1].within(right_rank), "float", rank)

    def _beside(self, node: Node, other: Node, bare: bool) -> Code:
        """An operand of arithmetic on dates and durations."""
        if node.kind == "constant" and not _is_duration(node.value):
            return self._constant(as_date(node.value, self.zone(other)))
        return self.value(node, bare)

    @staticmethod
    def _is_whole(node: Node, value: Code) -> bool:
        return isinstance(node.value, int | np.integer) if node.kind == "constant" else value.type == "int"

    def _logic(self, node: Node, bare: bool) -> Code:
        if node.value != "not":
            return self.all_of([self.truth(arg, bare) for arg in node.args], "&" if node.value == "and" else "|")
        return self.negated(self.truth(node.args[0], bare))

    def negated(self, condition: Code) -> Code:
        return Code(self.say("not", condition.within()), "bool", COMPARISON)

    def _comparison(self, node: Node, bare: bool) -> Code:
        sign, fixed = node.value, [arg.kind == "constant" for arg in node.args]
        subject, other = node.args[::-1] if fixed[0] else node.args
        value = self.value(subject, bare)
        if sign in MEMBERSHIP:
            found = self.among(value, [self.comparable(subject, item) for item in other.value])
            return found if sign == "in" else self.negated(found)
        if value.type == "text" and sign not in ("==", "!="):
            if subject.kind != "column" or not any(fixed):
                raise self.refusal(node.text, "the order of text differs between libraries")
            labels = self.facts.labels(subject.value)
            every = Coded(np.arange(len(labels)), labels, self.facts.sample(subject).declared)
            sides = (other.value, every) if fixed[0] else (every, other.value)
            return self.among(value, labels[compare(sign, *sides)].tolist())
        if any(fixed):
            pair = [value.within(SUM), self.literal(self.comparable(subject, other.value))][:: -1 if fixed[0] else 1]
        else:
            both = [value, self.value(other, bare)]
            pair = [self.say("plain text", v.within()) if v.type == "text" else v.within(SUM) for v in both]
        return Code(f" {sign} ".join(pair), "bool", COMPARISON)

    def among(self, value: Code, items: list[Any]) -> Code:
        return Code(self.say("among", value.within(), self.literal(items)), "bool")

    def comparable(self, subject: Node, constant: Any) -> Any:
        """A constant in the type of the values that it meets."""
        match self.type_of(subject):
            case "date":
                return as_date(constant, self.zone(subject))
            case "duration":
                return constant * _DAY if isinstance(constant, int | float) else pd.Timedelta(constant)
        return constant

    def _learnt(self, node: Node, bare: bool) -> Code:
        transform: Any = self.model.survey.state.transforms[node]
        values, settings, early = self.number(node.args[0], bare), node.keywords, self.facts.learnt_early
        if node.value == "poly":
            if early and not settings["raw"]:
                raise self.refusal(node.text, "it has learnt from rows that another term then leaves out")
            return Code(self.say("raw poly" if settings["raw"] else "poly", values, settings["degree"]))
        if node.value == "bs":
            degree = settings["degree"]
            least, *inner, greatest = transform.knots[degree:-degree].tolist()
            knots = f"knots{self.phrases['=']}{self.literal(inner)}"
            if early or not transform.exact:
                knots += self.say("bounds", self.literal(least), self.literal(greatest))
            elif settings["knots"] is None:
                knots = f"df{self.phrases['=']}{settings['df']}"
            return Code(self.say("bs", values, knots + (f", degree{self.phrases['=']}{degree}" if degree != 3 else "")))
        # A constant column has no spread to divide by.
        if early or (node.value == "scale" and transform.spread == 1):
            centred = Code(f"{values.within(SUM)} - {self._constant(transform.mean).within()}", "float", SUM)
            scaled = Code(f"{centred.within()} / {self.literal(transform.spread)}", "float", PRODUCT)
            return centred if transform.spread == 1 else scaled
        return Code(self.say(f"{node.value} in a formula" if bare else node.value, values.within(), values))


def _is_duration(value: Any) -> bool:
    return isinstance(value, datetime.timedelta | np.timedelta64)
