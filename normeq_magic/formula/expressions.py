"""Expression text to nodes. Python's parser does the grammar, with placeholders for the names."""

import ast
import datetime
import inspect
import operator
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import NormeqError
from ..sources.raw_rows import INDEX
from ..wording import code, count
from . import learnt
from .foreign import refuse_known_methods
from .freezing import frozen
from .nodes import Node, Usage, column, constant, differenced, lagged, quoted
from .operators import COMPARISONS, constant_result
from .scope import Scope
from .tokens import Token, span, tokenise

_WORDS = {"and", "or", "not", "in", "is", "if", "else"}
# As in R and DataFrame.query, & and | bind more loosely than comparisons.
_SIGNS = {"^": "**", "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "@": "", "#": "?"}
_MISSPELT = {
    "=": "A single = does not compare. Write == instead.",
    "=>": "Write >= instead.",
    "=<": "Write <= instead.",
    "<>": "Write != instead.",
    ":": "For a range of lags, write a term for each, as in lag(x) + lag(x, 2).",
    "%%": "Write a single % for the remainder.",
    "%in": 'Write x in ["a", "b"].',
    "$": "Write the column's name alone, without the frame and its $.",
    "lambda": "Define the function in the notebook first, and use its name.",
    **{word: f"Write {word.lower()} in lower case." for word in ("AND", "OR", "NOT", "IN")},
}
_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.USub: "negative", ast.UAdd: "positive", ast.Not: "not", ast.Invert: "not", ast.And: "and", ast.Or: "or",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip
_SCALARS = (int, float, str, np.generic, datetime.date, datetime.timedelta)
_PLACEHOLDER = re.compile(r"_name(\d+)_")
_OWNER_USAGE: dict[str, Usage] = {"dt": "date", "str": "raw", "astype": "raw", "isin": "raw", "map": "raw"}
_ARGUMENT_USAGE: dict[str, Usage] = {"C": "raw", "lump": "raw", "fill": "auto", "lag": "auto", "lead": "auto"}
_DATE_LIKE = re.compile(r"\s*(\d{4}-\d\d|\d+([-/.])\d\d?\2\d)")
_CONVERTERS = (pd.to_datetime, pd.to_timedelta, pd.to_numeric)  # they do their own reading of text
_DATE_PARTS = {"year", "month", "day", "quarter", "hour", "dayofweek", "dayofyear"}


def parse_option(text: str, scope: Scope, usage: Usage) -> Node:
    """The value of an option such as `--where`. A whole column name needs no backticks."""
    if (name := scope.column(text)) is not None:
        return column(name, usage)
    if not (tokens := tokenise(text, scope)):
        raise NormeqError("An option's value is empty.")
    refuse_unquoted_names(tokens, scope)
    return parse_expression(tokens, scope, usage, with_index=True)


def refuse_unquoted_names(tokens: list[Token], scope: Scope) -> None:
    """`a-b` is refused where a column has that name."""
    signs = {token.text for token in tokens} & set("-/+*")
    signs = {sign for sign in signs if any(sign in name for name in scope.awkward)}
    for token in tokens:
        if token.text in signs and (name := scope.unquoted_at(token.place)):
            raise NormeqError(
                f"{code(name)} is a column, but without backticks its {token.text} is an operator.",
                f"Write {quoted(name)} for the column, or put spaces around the operator.",
                token.place,
            )


def parse_expression(tokens: list[Token], scope: Scope, usage: Usage, with_index: bool = False) -> Node:
    """In an option, or with no column beside it, `index` is the row labels even if the notebook has that name."""
    place = span(tokens)
    if len(tokens) == 1 and tokens[0].kind in ("name", "quoted") and (name := scope.column(tokens[0].name)) is not None:
        return column(name, usage, place)
    if not with_index and scope.holds(INDEX):
        with_index = all(scope.column(name) is None for t in tokens for name in (t.name, t.name.partition(".")[0]))
    node = _Reader(tokens, scope, with_index).read(usage)
    if node.kind == "constant":
        raise _not_a_column(node, scope)
    node = replace(node, text=place.on_one_line(), place=place)
    refuse_known_methods(node)
    return node


def parse_constant(tokens: list[Token], scope: Scope) -> Any:
    """The value of an expression such as `1/2`; None if it varies by row."""
    node = _Reader(tokens, scope, with_index=False).read("number")
    return node.value if node.kind == "constant" else None


def _not_a_column(node: Node, scope: Scope) -> NormeqError:
    assert node.place is not None
    if isinstance(node.value, str) and scope.column(node.value) is not None:
        hint = f"Write the name itself, without quotes: {quoted(node.value)}"
    elif isinstance(node.value, str) and node.text.isidentifier():
        hint = f'A variable\'s text is not read as terms. Build the formula in Python: fit(df, f"y ~ {{{node.text}}}").'
    elif isinstance(node.value, pd.Series) and not node.text.isidentifier() and scope.column(str(node.value.name)):
        hint = f"For the data's own column, write its name alone: {quoted(str(node.value.name))}"
    elif node.value is None:
        hint = "To find missing values, write x.isna() or x.notna()."
    elif hasattr(node.value, "__len__") and not isinstance(node.value, str):
        hint = "Values from outside the data cannot be matched to its rows. Add them first, as in df.assign(...)."
    else:
        hint = scope.hint_for(node.text, node.place)
    return NormeqError(f"{code(node.text)} is not a column of the data.", hint, node.place)


class _Reader:
    def __init__(self, tokens: list[Token], scope: Scope, with_index: bool) -> None:
        self.tokens = tokens
        self.scope = scope
        self.with_index = with_index
        self.place = span(tokens)
        self.names: list[tuple[Token, bool]] = []  # with whether @ marks it as the notebook's
        texts = ["", *(token.text for token in tokens), ""]
        self.source = " ".join(map(self._python, tokens, texts, texts[2:], strict=False))

    def _python(self, token: Token, before: str, after: str) -> str:
        if token.kind not in ("name", "quoted"):
            return _SIGNS.get(token.text, token.text)
        if token.text in _WORDS or before == "." or (after == "=" and token.depth):
            return token.text
        pieces = [token.text] if token.kind == "quoted" else token.text.split(".")
        cut = next((n for n in range(len(pieces), 1, -1) if self.scope.column(".".join(pieces[:n])) is not None), 1)
        head = ".".join(pieces[:cut])
        self.names.append((token._replace(text=head, place=token.place.part(0, len(head))), before == "@"))
        return ".".join([f"_name{len(self.names) - 1}_", *pieces[cut:]])

    def read(self, usage: Usage) -> Node:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.source, mode="eval").body
            if isinstance(tree, ast.Tuple):
                hint = "Give one expression. Join conditions with and, and leave commas out of numbers."
                raise NormeqError("A comma was not expected here.", hint, self.place)
            return self.node(tree, usage)
        except SyntaxError, UnicodeError:
            raise self._unreadable() from None
        except RecursionError, MemoryError:
            raise NormeqError("This expression is too long.", "Add it to the data as a column.", self.place) from None

    def _unreadable(self) -> NormeqError:
        for token in self.tokens:
            if token.kind == "name" and self.scope.unquoted_at(token.place):
                hint = self.scope.hint_for(token.text, token.place)
                return NormeqError("This expression cannot be read.", hint, self.place)
        for token, following in zip(self.tokens, [*self.tokens[1:], None], strict=True):
            pair = token.text + following.text if following else ""
            if remedy := _MISSPELT.get(pair) or _MISSPELT.get(token.text):
                return NormeqError("This expression cannot be read.", remedy, token.place)
        return NormeqError("This expression cannot be read.", place=self.place)

    def _named(self, tree: ast.Name) -> tuple[Token, bool]:
        match = _PLACEHOLDER.fullmatch(tree.id)
        if match is None:
            raise SyntaxError
        return self.names[int(match[1])]

    def _text(self, tree: ast.expr) -> str:
        return _PLACEHOLDER.sub(lambda match: self.names[int(match[1])][0].text, ast.unparse(tree))

    def node(self, tree: ast.expr, usage: Usage) -> Node:
        if isinstance(tree, ast.Name):
            return self._name(tree, usage)
        node = self._compound(tree, usage)
        return replace(node, text=self._text(tree), place=self.place)

    def _name(self, tree: ast.Name, usage: Usage, called: bool = False) -> Node:
        token, outside = self._named(tree)
        if not (called or outside) and (name := self.scope.column(token.name)) is not None:
            return column(name, usage, token.place)
        if token.name == INDEX and not (called or outside) and (self.with_index or not self.scope.holds(INDEX)):
            return column(INDEX, usage, token.place)
        if token.kind == "quoted":
            raise self.scope.unknown_column(token.name, token.place)
        return constant(self.scope.outside(token.name, token.place, called), token.text, token.place)

    def _compound(self, tree: ast.expr, usage: Usage) -> Node:
        match tree:
            case ast.Constant(value):
                return constant(value)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return constant([self._fixed(item) for item in items])
            case ast.Dict(keys, values):
                return constant({self._fixed(k): self._fixed(v) for k, v in zip(keys, values, strict=True)})
            case ast.Slice(lower, upper, step):
                return constant(slice(*(part and self._fixed(part) for part in (lower, upper, step))))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return self._operation(op, self.node(left, "number"), self.node(right, "number"))
            case ast.UnaryOp(op, operand):
                return self._operation(op, self.node(operand, "number"))
            case ast.BoolOp(op, values):
                return self._operation(op, *(self.node(value, "number") for value in values))
            case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):
                parts = list(map(self._comparison, ops, [left, *others], others, strict=False))
                return parts[0] if len(parts) == 1 else self._operation(ast.And(), *parts)
            case ast.Attribute(owner, name):
                return self._opaque(Node("attribute", name, (self.node(owner, _OWNER_USAGE.get(name, "auto")),)))
            case ast.Subscript(owner, key):
                return self._opaque(Node("item", None, (self.node(owner, "raw"), self.node(key, "raw"))))
            case ast.Call():
                return self._call(tree)
        hint = "Use arithmetic, comparisons and calls; np.where(condition, a, b) chooses, and x.isna() finds gaps."
        raise NormeqError(f"{code(self._text(tree))} is not something that a formula can compute.", hint, self.place)

    def _fixed(self, tree: ast.expr | None) -> Any:
        if tree is None:
            raise SyntaxError
        node = self.node(tree, "raw")
        if node.kind != "constant":
            raise NormeqError(f"A fixed value is needed here, not {code(node.text)}.", place=node.place)
        return node.value

    def _per_row(self, node: Node) -> Node:
        if node.kind == "constant" and not isinstance(node.value, _SCALARS):
            raise _not_a_column(node, self.scope)
        return node

    def _operation(self, op: ast.AST, *operands: Node) -> Node:
        sign = _OPERATORS[type(op)]
        for operand in operands[:1] if sign.endswith("in") else operands:
            self._per_row(operand)
        if all(operand.kind == "constant" for operand in operands):
            return self._folded(constant_result, sign, *(operand.value for operand in operands))
        return Node("operator", sign, operands, place=self.place)

    def _comparison(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Node:
        sides = [self.node(left, "auto"), self.node(right, "auto")]
        sign = _OPERATORS[type(op)]
        if sign in ("==", "!=") and sides[1].kind == "constant" and isinstance(sides[1].value, list):
            op = ast.In() if sign == "==" else ast.NotIn()
            sign = _OPERATORS[type(op)]
        if sign not in COMPARISONS:
            if sides[1].kind != "constant" or isinstance(sides[1].value, str) or not np.iterable(sides[1].value):
                raise NormeqError("`in` needs a list on its right.", 'Write x in ["a", "b"].', self.place)
            sides[1] = constant(list(sides[1].value), sides[1].text)
        for own, other in ((0, 1), (1, 0)):
            if sides[own].kind == "column" and sides[other].kind == "constant":
                sides[own] = column(sides[own].value, _usage_against(sides[other].value, sign), sides[own].place)
        return self._operation(op, *sides)

    def _folded(self, function: Any, *args: Any, **keywords: Any) -> Node:
        try:
            with np.errstate(all="ignore"):
                return constant(function(*args, **keywords))
        except Exception as error:  # the user's own code
            raise NormeqError(f"This could not be computed: {error}", place=self.place) from error

    def _opaque(self, node: Node) -> Node:
        if any(child.kind != "constant" for child in node.children):
            if node.kind == "attribute" and node.value in _DATE_PARTS and node.args[0].kind == "column":
                hint = f"Write {node.args[0].text}.dt.{node.value}."
                raise NormeqError(f"A column has no {code(node.value)} of its own.", hint, self.place)
            args = tuple(map(frozen, node.args))
            keywords = {name: frozen(arg) for name, arg in node.keywords.items()}
            return replace(node, args=args, keywords=keywords, trials=self.scope.trials.setdefault(node.key, []))
        first, *rest = (arg.value for arg in node.args)
        if node.kind == "call":
            return self._folded(first, *rest, **{name: arg.value for name, arg in node.keywords.items()})
        if node.kind == "attribute":
            return self._folded(getattr, first, node.value)
        return self._folded(operator.getitem, first, rest[0])

    def _call(self, tree: ast.Call) -> Node:
        if any(keyword.arg is None for keyword in tree.keywords):
            raise SyntaxError
        if isinstance(tree.func, ast.Name):
            name = self._named(tree.func)[0].text
            if self.scope.is_special(name):
                return self._special(name, tree)
            callee = self._name(tree.func, "auto", called=True)
        else:
            callee = self.node(tree.func, "auto")
        function = callee.value if callee.kind == "constant" else None
        if isinstance(function, np.ufunc) and not function.signature and function.nout == 1:
            args = tuple(self._per_row(self.node(arg, "number")) for arg in tree.args)
            if len(args) != function.nin or tree.keywords:
                hint = "For another base, write log10(x), log2(x) or I(log(x) / log(b))." if function is np.log else ""
                raise NormeqError(
                    f"{code(callee.text)} takes {count(function.nin, 'value')} and no more.", hint, self.place
                )
            if any(arg.kind != "constant" for arg in args):
                return Node("function", function, args)
        usage: Usage = "raw" if any(function is converter for converter in _CONVERTERS) else "auto"
        args = (callee, *(self.node(arg, usage) for arg in tree.args))
        return self._opaque(Node("call", None, args, {str(k.arg): self.node(k.value, "auto") for k in tree.keywords}))

    def _special(self, name: str, tree: ast.Call) -> Node:
        settings = _SETTINGS[name]
        try:
            if not tree.args:
                raise TypeError
            given = {str(keyword.arg): self._fixed(keyword.value) for keyword in tree.keywords}
            keywords = settings(*map(self._fixed, tree.args[1:]), **given)
        except TypeError:
            raise NormeqError(f"{name}() is written {inspect.getdoc(settings)}", place=self.place) from None
        argument = self._per_row(self.node(tree.args[0], _ARGUMENT_USAGE.get(name, "number")))
        if name == "I" or argument.kind == "constant":
            return argument
        if name == "diff":
            return differenced(argument, keywords["steps"])
        if name in ("lag", "lead"):
            return lagged(argument, keywords["steps"] * (1 if name == "lag" else -1))
        if name == "clip":
            return Node("function", np.clip, (argument, *map(constant, keywords.values())))
        if name == "lump" and argument.kind != "category":
            argument = Node("category", "C", (argument,), text=argument.text, place=argument.place)
        return Node("category" if name == "C" else "learnt", name, (argument,), keywords)


def _no_settings() -> dict[str, Any]:
    """I(expression)."""
    return {}


def _category_settings(*, base: Any = None) -> dict[str, Any]:
    """C(x) or C(x, base="b")."""
    return {} if base is None else {"base": base}


def _clip_settings(low: Any, high: Any) -> dict[str, Any]:
    """clip(x, 0, 100), with the lower bound first."""
    if not (isinstance(low, Real) and isinstance(high, Real) and low <= high):
        raise TypeError
    return {"low": low, "high": high}


def _lag_settings(steps: Any = 1) -> dict[str, Any]:
    """with a whole number of steps, as in lag(x), lag(x, 12), lead(x) or diff(x). Each makes one term."""
    if not isinstance(steps, Real) or not abs(float(steps)) < 1e9 or float(steps) % 1:
        raise TypeError
    return {"steps": int(float(steps))}


_SETTINGS: dict[str, Callable[..., dict[str, Any]]] = {
    "I": _no_settings,
    "C": _category_settings,
    "clip": _clip_settings,
    **dict.fromkeys(("lag", "lead", "diff"), _lag_settings),
    **learnt.SETTINGS,
}


def _usage_against(value: Any, sign: str) -> Usage:
    """How to read a text column that is compared with this value."""
    value = next(iter(value), "") if isinstance(value, list) else value
    if isinstance(value, str):
        return "date" if sign[0] in "<>" and _DATE_LIKE.match(value) else "raw"
    return "date" if isinstance(value, datetime.date | np.datetime64) else "number"
