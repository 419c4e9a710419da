"""A script in the making: its lines, which work on a frame `df` of their own, and expressions as code."""

import datetime
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..design.filling import GAP, Filled, Recoded
from ..errors import NormeqError
from ..formula.nodes import OPAQUE, Node
from ..formula.operators import COMPARISONS, CONDITIONS, MEMBERSHIP, as_date, compare
from ..formula.unwrapping import uncategorised
from ..sources.columns import Coded, kind_of
from ..wording import code, listing
from .recipe import Recipe

Type = Literal["float", "int", "other number", "bool", "text", "date", "duration"]
_NUMBERS: dict[str, Type] = {"float64": "float", "int64": "int", "bool": "bool"}
_DAY = pd.Timedelta(days=1)


class Code(NamedTuple):
    text: str
    type: Type = "float"
    compound: bool = False

    def __str__(self) -> str:
        """As an operand."""
        return f"({self.text})" if self.compound else self.text


class Script(ABC):
    """A `bare` expression stands in a model formula, where columns go by their names alone."""

    language: ClassVar[str]
    phrases: ClassVar[Mapping[str, str]]  # templates for `str.format`
    definitions: ClassVar[Mapping[str, str]]  # the import or function behind each name that the lines may use

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.model = recipe.model
        self.inputs = {"df": self.model.request.data_name}  # what the lines call each of the user's objects
        self.lines: list[str] = []
        self.columns: dict[Hashable, tuple[str, Type]] = {}  # where the frame holds each value

    @abstractmethod
    def text(self) -> str:
        """The lines in a scope of their own, which gives their `fit` to `result`."""

    @abstractmethod
    def literal(self, value: Any) -> str: ...

    @abstractmethod
    def reference(self, name: str, bare: bool = False) -> str:
        """A column of the frame."""

    @abstractmethod
    def load(self, raw: Node) -> tuple[str, Type]:
        """Make a stored column fit for use. Gives its name in the frame, and its type."""

    @abstractmethod
    def function(self, node: Node) -> str:
        """The name of a NumPy ufunc."""

    @abstractmethod
    def foreign(self, node: Node) -> Code:
        """A pandas method or a notebook function."""

    @abstractmethod
    def categories(self, node: Node) -> str | None:
        """A factor with the fit's levels in their order; None if its values have that order as they are."""

    def say(self, phrase: str, *args: Any) -> str:
        return self.phrases[phrase].format(*args)

    def write(self, phrase: str, *args: Any) -> None:
        self.lines.append(self.say(phrase, *args))

    def assign(self, name: str, value: str) -> None:
        self.write("assign", self.reference(name), value)

    def definitions_used(self) -> list[str]:
        used = set(re.findall(r"(?<![\w.])\w+(?=[.(])", "\n".join(self.lines)))
        if any("np." in self.definitions.get(name, "") for name in used):
            used.add("np")
        return [text for name, text in self.definitions.items() if name in used]

    def look_up[Entry](self, table: Mapping[str, Entry], name: str) -> Entry:
        if name not in table:
            raise self.unknown(name, f"These have: {listing(table)}.")
        return table[name]

    def unknown(self, name: str, hint: str = "") -> NormeqError:
        return NormeqError(f"{code(name)} has no translation to {self.language}.", hint)

    def refusal(self, subject: str, reason: str) -> NormeqError:
        return unwritable(subject, self.language, reason)

    def fresh_name(self, stem: str) -> str:
        name = "_".join(re.findall(r"[^\W_]+", stem))[:40]
        name = name if name[:1].isalpha() else f"x_{name}"
        taken = {*self.recipe.names, *self.definitions, *dict(self.columns.values())}
        while name in taken:
            name += "_"
        return name

    def held(self, key: Hashable, bare: bool = False) -> Code:
        name, type_ = self.columns[key]
        return Code(self.reference(name, bare), type_)

    def hold(self, key: Hashable, stem: str, value: Code, bare: bool = False) -> Code:
        """The value as a new column of the frame."""
        if key not in self.columns:
            name = self.fresh_name(stem)
            self.columns[key] = name, value.type
            self.assign(name, value.text)
        return self.held(key, bare)

    def type_of(self, node: Node) -> Type:
        value = self.recipe.sample[node]
        return kind if (kind := kind_of(value)) != "number" else _NUMBERS.get(str(value.dtype), "other number")

    def zone(self, node: Node) -> Any:
        return getattr(self.recipe.sample[node], "tz", None)

    def value(self, node: Node, bare: bool = False) -> Code:
        if node in self.columns:
            return self.held(node, bare)
        match node.kind:
            case "constant":
                return self._constant(node.value)
            case "category":
                return self.value(node.args[0], bare)
            case "combination":
                parts = (self.value(arg) for arg in node.args)
                return self.hold(node, node.text, Code(self.say("combination", ", ".join(map(str, parts)))), bare)
            case "learnt":
                return self._learnt(node, bare)
            case "function" if node.value is np.clip:
                return Code(self.say("clip", *(self.number(arg, bare).text for arg in node.args)), "other number")
            case "function":
                return self._ufunc(node, bare)
            case "operator" if node.value in (*COMPARISONS, *MEMBERSHIP):
                return self._comparison(node, bare)
            case "operator" if node.value in ("and", "or", "not"):
                return self.logic(node.value, [self.truth(arg, bare) for arg in node.args])
            case "operator":
                return self._arithmetic(node, bare)
        return self.hold(node, node.text, self.foreign(node), bare) if bare else self.foreign(node)

    def number(self, node: Node, bare: bool = False) -> Code:
        """As numbers that keep all their digits in arithmetic, with dates and durations in days."""
        if node.kind == "constant":
            return self._constant(in_days(node.value))
        value = self.value(node, bare)
        if value.type in ("date", "duration"):
            origin = self.recipe.origin.tz_localize("UTC" if self.zone(node) else None)
            days = self.say(f"{value.type} in days", self.value(node), self.literal(origin))
            return self.hold(("days", node), f"{node.text} days", Code(days), bare)
        return value if value.type == "int" else self.as_float(value)

    def as_float(self, value: Code) -> Code:
        return value if value.type == "float" else Code(self.say("float", value))

    def truth(self, node: Node, bare: bool = False) -> Code:
        value = self.value(node, bare)
        return value if value.type == "bool" else Code(f"{self.number(node, bare)} == 1", "bool", compound=True)

    def logic(self, word: str, conditions: list[Code]) -> Code:
        if word == "not":
            return Code(self.say("not", *conditions), "bool", compound=True)
        if len(conditions) == 1:
            return conditions[0]
        return Code((" & " if word == "and" else " | ").join(map(str, conditions)), "bool", compound=True)

    def component(self, node: Node, bare: bool = False) -> Code:
        """A factor of the model, as the categories or numbers that it is coded from."""
        if node not in self.model.survey.levels:
            return self.number(node, bare)
        if ordered := self.categories(node):
            return self.hold(("levels", node), f"{uncategorised(node).text} factor", Code(ordered, "text"), bare)
        value = self.value(node, bare)
        return value if value.type == "text" or not bare else Code(self.say("as factor", value.text), "text")

    def comparable(self, subject: Node, value: Any) -> Any:
        """A constant in the type of the values that it meets."""
        match self.type_of(subject):
            case "date":
                return as_date(value, self.zone(subject))
            case "duration":
                return value * _DAY if isinstance(value, int | float) else pd.Timedelta(value)
        return value

    def _constant(self, value: Any) -> Code:
        text = self.literal(value)
        return Code(text, "int" if text.lstrip("-").isdigit() else "float", compound=text.startswith("-"))

    def _ufunc(self, node: Node, bare: bool) -> Code:
        arguments = [self.number(arg, bare) for arg in node.args]
        if any(signature.endswith("->l") for signature in node.value.types):  # whole numbers would stay whole
            arguments = self._unwhole(node, arguments)
        return Code(f"{self.function(node)}({', '.join(argument.text for argument in arguments)})", self.type_of(node))

    def _unwhole(self, node: Node, operands: list[Code]) -> list[Code]:
        """With floats among them, since whole numbers would overflow."""
        if any(operand.type != "int" for operand in operands):
            return operands
        constants = [position for position, arg in enumerate(node.args) if arg.kind == "constant"]
        if not constants:
            return [self.as_float(operands[0]), *operands[1:]]
        operands[constants[0]] = self._constant(float(node.args[constants[0]].value))
        return operands

    def _arithmetic(self, node: Node, bare: bool) -> Code:
        if len(node.args) == 1:
            operand = self.number(node.args[0], bare)
            return operand if node.value == "positive" else Code(f"-{operand}", operand.type, compound=True)
        sign = self.phrases.get(node.value, f" {node.value} ")
        if (type_ := self.type_of(node)) in ("date", "duration"):
            left, right = (self._beside(arg, other, bare) for arg, other in (node.args, node.args[::-1]))
            return Code(f"{left}{sign}{right}", type_, compound=True)
        operands = [self.number(arg, bare) for arg in node.args]
        left, right = operands if node.value == "/" else self._unwhole(node, operands)
        return Code(f"{left}{sign}{right}", compound=True)

    def _beside(self, node: Node, other: Node, bare: bool) -> Code:
        """An operand of arithmetic on dates and durations."""
        if node.kind == "constant" and not _is_duration(node.value):
            return self._constant(as_date(node.value, self.zone(other)))
        return self.value(node, bare)

    def _comparison(self, node: Node, bare: bool) -> Code:
        mirrored = node.args[0].kind == "constant"
        subject, other = node.args[::-1] if mirrored else node.args
        sign = node.value.translate(str.maketrans("<>", "><")) if mirrored else node.value
        value = self.value(subject, bare)
        if sign in MEMBERSHIP:
            found = self._among(value, [self.comparable(subject, item) for item in other.value])
            return found if sign == "in" else self.logic("not", [found])
        if value.type == "text" and sign not in ("==", "!="):
            if subject.kind != "column" or other.kind != "constant":
                raise self.refusal(node.text, "the order of text differs between libraries")
            labels = self.recipe.labels(subject)
            every = Coded(np.arange(len(labels)), labels, self.recipe.sample[subject].declared)
            return self._among(value, labels[compare(sign, every, other.value)].tolist())
        if other.kind == "constant":
            sides = [str(value), self.literal(self.comparable(subject, other.value))]
        else:
            both = [value, self.value(other, bare)]
            sides = [self.say("plain text", side) if side.type == "text" else str(side) for side in both]
        return Code(f" {sign} ".join(sides), "bool", compound=True)

    def _among(self, value: Code, items: list[Any]) -> Code:
        return Code(self.say("among", value, self.literal(items)), "bool")

    def _learnt(self, node: Node, bare: bool) -> Code:
        """Means, SDs and knots are written in, since they may come from rows that another term then leaves out."""
        transform: Any = self.model.survey.state.transforms[node]
        if isinstance(transform, Filled | Recoded):
            return self._filled(node, transform, bare)
        values = self.number(node.args[0], bare)
        if node.value == "ns":
            least, *inner, greatest = transform.knots[3:-3].tolist()
            return Code(self.say("ns", values.text, *map(self.literal, (inner, least, greatest))))
        degree = node.keywords.get("degree", 0)
        if node.value == "bs":
            least, *inner, greatest = transform.knots[degree:-degree].tolist()
            return Code(self.say("bs", values.text, *map(self.literal, (inner, least, greatest, degree))))
        if node.value == "poly":
            if not node.keywords["raw"] and transform.rows != self.model.rows:
                raise self.refusal(node.text, "it has learnt from rows that another term then leaves out")
            return Code(self.say("raw poly" if node.keywords["raw"] else "poly", values, degree))
        centred = Code(f"{values} - {self._constant(transform.mean)}", compound=True)
        return centred if transform.spread == 1 else Code(f"{centred} / {transform.spread!r}", compound=True)

    def _filled(self, node: Node, transform: Filled | Recoded, bare: bool) -> Code:
        [argument] = node.args
        if any(map(_hides_gaps, argument.walk())):
            raise self.refusal(node.text, "the call or condition inside it would hide the gaps there")
        if isinstance(transform, Filled):
            marked = GAP in (transform.suffixes or ())
            values = self.number(argument, bare).text
            return Code(self.say("fill", values, self.literal(transform.medians), self.literal(marked)))
        value = self.value(argument)
        if value.type in ("date", "duration"):
            raise self.refusal(node.text, "its levels are times")
        known = transform.known
        cells = self.say("plain text", value) if value.type == "text" else str(self.as_float(value))
        keys = known.labels.tolist() if value.type == "text" else known.labels.astype(float).tolist()
        found = self.say("look up", cells, self.literal(keys), self.literal(known.texts))
        taker = transform.labels[max(transform.for_gaps, transform.for_others)]
        return self.hold(
            node, node.text, Code(self.say(f"{node.value} levels", found, self.literal(taker), value), "text"), bare
        )


def can_spell(node: Node) -> bool:
    """Whether `Script.value` knows this kind of expression."""
    match node.kind:
        case "learnt":
            return node.value in ("center", "scale", "poly", "bs", "ns", "fill", "lump")
        case "category":
            return node.value == "C" and node.keywords.keys() <= {"base"}
        case "operator":
            return node.value in (*CONDITIONS, "+", "-", "*", "/", "//", "%", "**", "negative", "positive")
        case "function":
            return isinstance(node.value, np.ufunc) or node.value is np.clip
    return node.kind in ("column", "constant", "combination", *OPAQUE)


def unwritable(subject: str, language: str, reason: str) -> NormeqError:
    hint = "Add its values to the data as a column, and fit with that."
    return NormeqError(f"{code(subject)} cannot be written in {language}: {reason}.", hint)


def in_days(value: Any) -> Any:
    """A duration as a number. Any other value stays as it is."""
    return value / _DAY if _is_duration(value) else value


def comment(text: str) -> str:
    return "# " + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _hides_gaps(node: Node) -> bool:
    """Whether pandas may give it a value where its input has none."""
    if node.kind == "attribute":
        return bool(node.value.startswith("is_"))
    return node.kind == "call" or (node.kind == "operator" and node.value in CONDITIONS)


def _is_duration(value: Any) -> bool:
    return isinstance(value, datetime.timedelta | np.timedelta64)
