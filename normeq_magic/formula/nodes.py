"""Expressions as small immutable trees."""

import keyword
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..errors import Place
from .keyboard import on_one_line

NodeKind = Literal[
    "column", "constant", "operator", "function", "learnt", "category", "lag", "combination", "ways",
    "attribute", "item", "call",
]  # fmt: skip
Usage = Literal["auto", "number", "date", "raw"]
"""How an expression wants a text column read: as it looks, as numbers, as dates or untouched."""

OPAQUE = ("attribute", "item", "call")
"""Kinds that run pandas' or the user's own code."""
_NAMED = ("function", "learnt")
_MISSING_AWARE = {
    "fill",
    "fillna",
    "isna",
    "isnull",
    "notna",
    "notnull",
    "isnan",
    "isfinite",
    "nan_to_num",
    "combine_first",
}


@dataclass(frozen=True, eq=False)
class Node:
    """Two nodes are equal when they compute the same thing, however each was typed."""

    kind: NodeKind
    value: Any
    args: tuple[Node, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)  # nodes for a call, plain values otherwise
    usage: Usage = "auto"
    text: str = ""  # as it could be typed in a formula
    place: Place | None = None
    trials: list[Any] = field(default_factory=list)  # what foreign code gave on a few rows
    key: str = field(init=False)

    def __post_init__(self) -> None:
        # Objects that differ may print alike, and copies of one may not, so they go by the name that was typed.
        value = self.text if self.kind == "constant" and not np.isscalar(self.value) else repr(self.value)
        object.__setattr__(self, "key", f"{self.kind} {self.usage} {value}{self.args}{self.keywords}")

    def __repr__(self) -> str:
        return self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    @property
    def label(self) -> str:
        """Its name in tables."""
        return str(self.value) if self.kind == "column" and self.text == quoted(self.value) else self.text

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.args, *self.keywords.values()) if self.kind == "call" else self.args

    def walk(self) -> Iterator[Node]:
        """Inner nodes first."""
        for child in self.children:
            yield from child.walk()
        yield self

    @cached_property
    def columns(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(node for node in self.walk() if node.kind == "column"))

    @cached_property
    def inputs(self) -> frozenset[str]:
        return frozenset(node.value for node in self.columns)

    @cached_property
    def lags(self) -> tuple[Node, ...]:
        return tuple(node for node in self.walk() if node.kind == "lag")

    @property
    def handles_gaps(self) -> bool:
        """Whether it is a call such as `fillna`, which has a value where its input has none."""
        callee = self.args[0].value if self.kind == "call" else self.value if self.kind in _NAMED else ""
        name = getattr(callee, "__name__", callee)
        return isinstance(name, str) and name in _MISSING_AWARE

    @property
    def is_logical(self) -> bool:
        return self.kind == "operator" and self.value in ("and", "or")

    @cached_property
    def guarded(self) -> frozenset[str]:
        """The columns whose gaps a call deals with itself, as `np.where(x.isna(), 0, x)` does."""
        inside = self.walk() if self.kind == "call" else ()
        return frozenset[str]().union(*(node.inputs for node in inside if node.handles_gaps))

    @cached_property
    def needed(self) -> tuple[Node, ...]:
        """The columns without which it never has a value. One side can settle an `and` or an `or`."""
        if self.kind == "column":
            return (self,)
        if self.handles_gaps or self.is_logical or self.kind == "lag":
            return ()
        columns = (column for child in self.children for column in child.needed)
        return tuple(dict.fromkeys(column for column in columns if column.value not in self.guarded))

    @property
    def as_power(self) -> tuple[Node, float]:
        """Base and exponent; the exponent of anything but a power is 1."""
        if self.kind == "operator" and self.value == "**" and self.args[1].kind == "constant":
            return self.args[0], self.args[1].value
        return self, 1


def quoted(name: str) -> str:
    """A column's name as it is typed in a formula."""
    plain = name.isidentifier() and not keyword.iskeyword(name) and name != "Intercept"
    return name if plain else "`" + on_one_line(name).replace("`", "``") + "`"


def column(name: str, usage: Usage = "auto", place: Place | None = None) -> Node:
    return Node("column", name, usage=usage, text=quoted(name), place=place)


def constant(value: Any, text: str = "", place: Place | None = None) -> Node:
    return Node("constant", value, text=text or repr(value), place=place)


def as_number(node: Node) -> Node:
    return column(node.value, "number", node.place) if node.kind == "column" else node


def power(base: Node, exponent: float, place: Place | None = None) -> Node:
    exponent = int(exponent) if float(exponent).is_integer() else exponent
    text = f"({base.text})" if base.kind == "operator" and not base.text.startswith("I(") else base.text
    return Node("operator", "**", (as_number(base), constant(exponent)), text=f"{text}^{exponent}", place=place)


def lagged(node: Node, steps: int) -> Node:
    """So many steps of time earlier."""
    return Node("lag", steps, (node,), text=f"lag({node.text}{f', {steps}' * (steps != 1)})")


def differenced(node: Node, steps: int = 1) -> Node:
    earlier = lagged(as_number(node), steps)
    return Node("operator", "-", (as_number(node), earlier), text=earlier.text.replace("lag", "diff", 1))


def applied(name: str, function: Any, argument: Node) -> Node:
    return Node("function", function, (as_number(argument),), text=f"{name}({argument.text})")
