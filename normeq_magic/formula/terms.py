"""Wilkinson notation: formula text to a response and a list of terms, in R's order."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

from ..errors import NormeqError, Place
from ..wording import code
from .expressions import parse_constant, parse_expression, refuse_unquoted_names
from .nodes import Node, column, power
from .operators import COMPARISONS
from .scope import Scope
from .tokens import Token, span, tokenise

MOST_COLUMNS = 10_000
_MOST_PRODUCTS = 2_000_000
_SPELT_OUT = 12  # terms; a longer formula is edited by adding to its text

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
    right: str  # as typed
    idle: tuple[str, ...] = ()  # terms that were subtracted without being in the model

    @property
    def text(self) -> str:
        return f"{self.response.text} ~ {self.right}"

    @cached_property
    def components(self) -> list[Node]:
        return list(dict.fromkeys(component for term in self.terms for component in term))

    def adding(self, term: Term) -> "Formula":
        terms = tuple(sorted((*self.terms, term), key=len))
        return replace(self, terms=terms, right=f"{self.right} + {term_text(term)}")

    def without(self, dropped: list[Term]) -> "Formula":
        terms = tuple(term for term in self.terms if term not in dropped)
        if len(terms) > _SPELT_OUT:
            return replace(self, terms=terms, right=" - ".join([self.right, *map(term_text, dropped)]))
        parts = [*([] if self.intercept else ["0"]), *map(term_text, terms)]
        return replace(self, terms=terms, right=" + ".join(parts) or "1", idle=())


def parse_formula(place: Place, scope: Scope) -> Formula:
    tokens = tokenise(place.typed, scope)
    tildes = [position for position, token in enumerate(tokens) if token.text == "~" and not token.depth]
    if not tildes and (equals := next((token for token in tokens if token.text == "=" and not token.depth), None)):
        raise NormeqError("A formula has ~ after its response, not =.", "Write it as response ~ a + b.", equals.place)
    if len(tildes) != 1:
        hint = "Write it as response ~ a + b."
        raise NormeqError("A formula needs exactly one ~.", hint, tokens[tildes[1]].place if tildes else place)
    left = tokens[: tildes[0]]
    tilde = tokens[tildes[0]]
    right = tokens[tildes[0] + 1 :]
    if not left or not right:
        hint = "Name the predictors, or write . for all other columns." if left else "Name the response."
        raise NormeqError(f"Nothing stands {'after' if left else 'before'} the ~.", hint, tilde.place)
    refuse_unquoted_names(tokens, scope)
    response = parse_expression(left, scope, "number")
    parser = _Parser(right, scope, response)
    found = parser.whole()
    order = {component: position for position, component in enumerate(parser.components)}
    terms = tuple(sorted((tuple(sorted(term, key=order.__getitem__)) for term in found), key=len))
    if not terms and not parser.intercept:
        raise NormeqError("The model has neither terms nor an intercept.", place=span(right))
    for component in (component for term in terms for component in term):
        if component == response or (component.kind == response.kind == "column" and component.value == response.value):
            raise NormeqError(
                f"{code(component.text)} is on both sides of the ~.", "Remove it from the right.", component.place
            )
    return Formula(response, terms, parser.intercept, span(right).on_one_line(), tuple(parser.idle))


class _Parser:
    """Recursive descent. From loosest to tightest: + and -, * and /, :, ^."""

    def __init__(self, tokens: list[Token], scope: Scope, response: Node) -> None:
        self.tokens = tokens
        self.scope = scope
        self.response = response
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

    def whole(self) -> _Terms:
        terms = self._sum()
        if self._peek():
            raise self._unexpected(self._take())
        return terms

    def _unexpected(self, token: Token) -> NormeqError:
        if self.scope.unquoted_at(token.place):
            hint = self.scope.hint_for(token.text, token.place)
        elif token.text == "|":
            hint = "Add fixed effects as terms, as in + C(firm). Random effects are not supported."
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
            others = (name for name in self.scope.columns if name not in self.response.inputs)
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
