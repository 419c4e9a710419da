"""Wilkinson notation: formula text to a response and a list of terms, in R's order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

from ..errors import NormeqError, Place
from ..wording import code
from .expressions import parse_constant, parse_expression, refuse_unquoted_names
from .groupings import parse_groupings, unwrapped
from .nodes import Node, column, power
from .operators import COMPARISONS
from .scope import Scope
from .tokens import Token, span, split, tokenise

MOST_COLUMNS = 10_000
_MOST_PRODUCTS = 2_000_000
_SPELT_OUT = 12  # terms; a longer formula is edited by adding to its text

_BARS = "Write y ~ x | firm + year for absorbed effects, y ~ x | d ~ z for instruments, or y ~ x | firm | d ~ z."

Term = tuple[Node, ...]
_Terms = dict[frozenset[Node], None]  # an ordered set


def term_label(term: Term) -> str:
    return ":".join("`Intercept`" if component.label == "Intercept" else component.label for component in term)


def term_text(term: Term) -> str:
    return ":".join(component.text for component in term)


@dataclass(frozen=True, eq=False)
class Formula:
    response: Node
    terms: tuple[Term, ...]
    intercept: bool
    right: str  # as typed, up to any bar
    idle: tuple[str, ...] = ()  # terms that were subtracted without being in the model
    absorbed: tuple[Node, ...] = ()
    instrumented: tuple[Term, ...] = ()  # they are among the terms
    instruments: tuple[Term, ...] = ()

    @property
    def text(self) -> str:
        parts = [f"{self.response.text} ~ {self.right}", " + ".join(node.text for node in self.absorbed)]
        if self.instrumented:
            parts.append(f"{_joined(self.instrumented)} ~ {_joined(self.instruments)}")
        return " | ".join(filter(None, parts))

    @cached_property
    def components(self) -> list[Node]:
        return components_of(self.terms)

    def adding(self, term: Term) -> Formula:
        terms = tuple(sorted((*self.terms, term), key=len))
        return replace(self, terms=terms, right=f"{self.right} + {term_text(term)}".removeprefix("1 + "))

    def without(self, dropped: list[Term]) -> Formula:
        terms = tuple(term for term in self.terms if term not in dropped)
        left = replace(self, terms=terms, instrumented=tuple(term for term in self.instrumented if term in terms))
        if len(terms) > _SPELT_OUT:
            return replace(left, right=" - ".join([self.right, *map(term_text, dropped)]))
        parts = [*([] if self.intercept else ["0"]), *(term_text(t) for t in terms if t not in self.instrumented)]
        return replace(left, right=" + ".join(parts) or "1", idle=())

    def replacing(self, nodes: Mapping[Node, Node]) -> Formula:
        """With these components in the place of those."""
        terms = [term for term in self.terms if any(node in nodes for node in term)]
        formula = self.without(terms)
        for term in terms:
            formula = formula.adding(tuple(nodes.get(node, node) for node in term))
        return formula


def components_of(terms: Iterable[Term]) -> list[Node]:
    return list(dict.fromkeys(component for term in terms for component in term))


def _joined(terms: Iterable[Term]) -> str:
    return " + ".join(map(term_text, terms))


def parse_formula(place: Place, scope: Scope, undotted: frozenset[str] = frozenset()) -> Formula:
    """A dot leaves out the `undotted` columns, and those that have another role in the formula."""
    tokens = tokenise(place.typed, scope)
    tilde = next((position for position, token in enumerate(tokens) if token.text == "~" and not token.depth), None)
    if tilde is None:
        if equals := next((token for token in tokens if token.text == "=" and not token.depth), None):
            hint = "Write it as response ~ a + b."
            raise NormeqError("A formula has ~ after its response, not =.", hint, equals.place)
        raise NormeqError("A formula needs exactly one ~.", "Write it as response ~ a + b.", place)
    left = tokens[:tilde]
    right, *bars = split(tokens[tilde + 1 :], "|")
    if not left or not right:
        hint = "Name the predictors, or write . for all other columns." if left else "Name the response."
        hint = "For none, write 1, as in y ~ 1 | firm." if left and bars else hint
        raise NormeqError(f"Nothing stands {'after' if left else 'before'} the ~.", hint, tokens[tilde].place)
    if second := next((token for token in right if token.text == "~" and not token.depth), None):
        raise NormeqError("A formula needs exactly one ~, unless a bar comes first.", _BARS, second.place)
    refuse_unquoted_names(tokens, scope)
    response = parse_expression(left, scope, "number")
    absorbed, instrumented, instruments = _after_bars(bars, scope, response, span(tokens))
    taken = [response, *absorbed, *components_of([*instrumented, *instruments])]
    parser = _Parser(right, scope, undotted.union(*(node.inputs for node in taken)))
    exogenous = parser.terms()
    terms = tuple(sorted((*instrumented, *exogenous), key=len))
    intercept = parser.intercept or bool(absorbed)  # the effects hold one
    if not terms and not intercept:
        raise NormeqError("The model has neither terms nor an intercept.", place=span(right))
    for component in components_of([*terms, *instruments]):
        if component == response or (component.kind == response.kind == "column" and component.value == response.value):
            raise NormeqError(
                f"{code(component.text)} is on both sides of the ~.", "Remove it from the right.", component.place
            )
    _refuse_two_roles(exogenous, instrumented, instruments)
    typed = span(right).on_one_line()
    return Formula(response, terms, intercept, typed, tuple(parser.idle), absorbed, instrumented, instruments)


def _after_bars(
    parts: list[list[Token]], scope: Scope, response: Node, place: Place
) -> tuple[tuple[Node, ...], tuple[Term, ...], tuple[Term, ...]]:
    """The absorbed groupings, the instrumented terms and their instruments."""
    stage = split(unwrapped(parts[-1]), "~") if parts else []
    effects = parts[:-1] if len(stage) > 1 else parts
    if len(effects) > 1 or len(stage) > 2 or not all([*parts, *stage]) or any(len(split(e, "~")) > 1 for e in effects):
        raise NormeqError("The parts after the bars cannot be read.", _BARS, place)
    none = not effects or [token.text for token in effects[0]] in (["0"], ["1"])
    absorbed = () if none else parse_groupings(effects[0], scope)
    if len(stage) < 2:
        return absorbed, (), ()
    instrumented, instruments = (_Parser(side, scope, response.inputs).terms() for side in stage)
    if not instrumented or not instruments:
        raise NormeqError("Both sides of the second ~ need a term.", _BARS, span(parts[-1]))
    return absorbed, instrumented, instruments


def _refuse_two_roles(exogenous: Iterable[Term], instrumented: Iterable[Term], instruments: Iterable[Term]) -> None:
    """A term that holds an instrumented one is no more to be trusted than that."""
    for suspect in instrumented:
        for term in (*exogenous, *instruments):
            if {node.as_power[0].text for node in term} >= {node.text for node in suspect}:
                raise NormeqError(
                    f"{code(term_text(suspect))} is instrumented, so {code(term_text(term))} cannot be taken as given.",
                    "Write it only between the last bar and the second ~, as in y ~ x | d + d:x ~ z + z:x.",
                    term[0].place,
                )


class _Parser:
    """Recursive descent. From loosest to tightest: + and -, * and /, :, ^."""

    def __init__(self, tokens: list[Token], scope: Scope, taken: frozenset[str]) -> None:
        self.tokens = tokens
        self.scope = scope
        self.taken = taken  # columns that a dot leaves out
        self.position = 0
        self.intercept = True
        self.adding = True  # false inside a subtracted group, where 1 and 0 swap their meanings
        self.components: dict[Node, Node] = {}
        self.idle: list[str] = []

    def _peek(self, ahead: int = 0) -> str:
        position = self.position + ahead
        return self.tokens[position].text if position < len(self.tokens) else ""

    def _take(self) -> Token:
        if self.position == len(self.tokens):
            raise NormeqError("The formula ends too soon.", "Add a term, or remove this sign.", self.tokens[-1].place)
        self.position += 1
        return self.tokens[self.position - 1]

    def _since(self, start: int) -> Place:
        return span([self.tokens[start], self.tokens[self.position - 1]])

    def terms(self) -> tuple[Term, ...]:
        found = self._sum()
        if self._peek():
            raise self._unexpected(self._take())
        order = {component: position for position, component in enumerate(self.components)}
        return tuple(sorted((tuple(sorted(term, key=order.__getitem__)) for term in found), key=len))

    def _unexpected(self, token: Token) -> NormeqError:
        if self.scope.unquoted_at(token.place):
            hint = self.scope.hint_for(token.text, token.place)
        elif token.text == "|":
            hint = "Write fixed effects without brackets, as in y ~ x | firm. Random effects are not supported."
        elif token.text in ("=", "~") and token.depth:
            hint = _BARS
        elif token.text == "#":
            hint = "Write a:b for a product, and a*b for it with its parts."
        elif token.text == "=":
            hint = "A formula has ~ after its response, not =. An option is written as in --cov HC3."
        elif token.text == "$":
            hint = "Write the column's name alone, without the frame and its $."
        elif self._peek() == "in":
            hint = "For b nested in a, write a/b or a:b."
        elif token.text in ("^", "**"):
            hint = "Put a power of a power inside I()."
        elif token.text in COMPARISONS or token.text in ("%", "//"):
            hint = "Put arithmetic and comparisons inside I(), as in I(age > 50)."
        else:
            hint = "Join terms with +. A name with spaces or signs needs backticks, as in `net cost`."
        return NormeqError(f"{code(token.text)} was not expected here.", hint, token.place)

    def _sum(self) -> _Terms:
        terms: _Terms = {}
        first = self.position
        outside = self.adding
        while self.position == first or self._peek() in ("+", "-"):
            adding = True
            while self._peek() in ("+", "-"):
                adding ^= self._take().text == "-"
            start = self.position
            self.adding = adding == outside
            if self._peek() in ("0", "1") and self._peek(1) in ("+", "-", ")", "|", ""):
                self.intercept = (self._take().text == "1") == self.adding
            elif adding:
                terms |= self._product()
                self._check_size(len(terms), MOST_COLUMNS * 2, first)
            else:
                removed = self._product()
                if not removed.keys() & terms.keys():
                    self.idle.append(self._since(start).typed)
                for term in removed:
                    terms.pop(term, None)
        self.adding = outside
        return terms

    def _product(self) -> _Terms:
        start = self.position
        terms = self._interaction()
        while self._peek() in ("*", "/"):
            crossed = self._take().text == "*"
            right = self._interaction()
            if crossed:
                terms = terms | right | self._cross(terms, right, start)
            else:
                terms = terms | self._cross({frozenset().union(*terms): None}, right, start)
            self._check_size(len(terms), MOST_COLUMNS, start)
        return terms

    def _interaction(self) -> _Terms:
        start = self.position
        terms = self._power()
        while self._peek() == ":":
            self._take()
            terms = self._cross(terms, self._power(), start)
        return terms

    def _cross(self, left: _Terms, right: _Terms, start: int) -> _Terms:
        self._check_size(len(left) * len(right), _MOST_PRODUCTS, start)
        terms: _Terms = {}
        for first in left:
            terms |= dict.fromkeys(first | second for second in right)
            self._check_size(len(terms), MOST_COLUMNS, start)
        return terms

    def _check_size(self, size: int, most: int, start: int) -> None:
        if size > most:
            message = f"This expands to more than the limit of {MOST_COLUMNS:,} design columns."
            raise NormeqError(message, "Use fewer terms or a lower power.", self._since(start))

    def _power(self) -> _Terms:
        start = self.position
        base = self._atom()
        if self._peek() not in ("^", "**"):
            return base
        signs = self._outermost(start) if self.tokens[self.position - 1].text == ")" else set()
        grouped = self.tokens[start].text == "(" and not signs & COMPARISONS.keys()
        summed = grouped and bool(signs & {"+", "-"})
        dotted = self.tokens[start].text == "." or (grouped and "." in signs)
        self._take()
        exponent = self._exponent()
        if len(base) == 1 and len(next(iter(base))) == 1 and not dotted:
            [[component]] = base
            if summed:
                typed = self._since(start)
                message = "Outside I(), + and - add and remove terms, so this is not the power of a sum."
                raise NormeqError(message, f"Write I({typed.typed}).", typed)
            return base if exponent == 1 else self._term(power(component, exponent, self._since(start)))
        if exponent < 1 or not exponent.is_integer():
            hint = "For the power of a sum, write I((a + b)^0.5)."
            raise NormeqError("Several terms can be raised only to a whole power.", hint, self._since(start))
        terms = base
        for _ in range(min(int(exponent), len(base)) - 1):
            terms = self._cross(base, terms, start)
        return terms

    def _exponent(self) -> float:
        start = self.position
        if self._peek() == "-":
            self._take()
        if self._take().text == "(":
            self._skip_brackets()
        value = parse_constant(self.tokens[start : self.position], self.scope)
        if isinstance(value, Real) and abs(float(value)) < 1e6:
            return float(value)
        raise NormeqError("A power needs a number here.", "For anything else, write I(a^b).", self._since(start))

    def _skip_brackets(self) -> None:
        """Move past the bracket that closes the one just taken."""
        depth = self.tokens[self.position - 1].depth
        while self._take().depth > depth:
            pass

    def _atom(self) -> _Terms:
        start = self.position
        token = self._take()
        if token.text == ".":
            others = (name for name in self.scope.columns if name not in self.taken)
            return {term: None for name in others for term in self._term(column(name, place=token.place))}
        if token.text == "(":
            return self._group(start)
        if token.kind == "number":
            hint = self.scope.hint_for(token.text, token.place)
            if self.scope.column(token.text) is not None:
                hint = f"For the column, write `{token.text}`."
            elif not self.scope.unquoted_at(token.place):
                hint = "Put arithmetic inside I(), as in I(area / 100)."
            raise NormeqError(f"The number {token.text} is not a term.", hint, token.place)
        if token.kind == "sign":
            raise self._unexpected(token)
        if self._peek() in ("=", "$"):
            raise self._unexpected(self._take())
        return self._expression(start)

    def _expression(self, start: int) -> _Terms:
        """One factor, with any calls, subscripts and attributes that follow."""
        while self._peek() in ("(", "[", "."):
            if self._take().text == ".":
                self._take()
            else:
                self._skip_brackets()
        return self._term(parse_expression(self.tokens[start : self.position], self.scope, "auto"))

    def _outermost(self, start: int) -> set[str]:
        """What stands directly inside the brackets that were taken since `start`."""
        inside = self.tokens[start].depth + 1
        return {token.text for token in self.tokens[start : self.position] if token.depth == inside}

    def _group(self, start: int) -> _Terms:
        self._skip_brackets()
        stop = self.position
        if self._outermost(start) & COMPARISONS.keys() or self._peek() == ".":
            return self._expression(start)
        self.position = start + 1
        terms = self._sum()
        if self.position < stop - 1:
            raise self._unexpected(self._take())
        self.position = stop
        return terms

    def _term(self, component: Node) -> _Terms:
        return {frozenset([self.components.setdefault(component, component)]): None}
