"""Groupings of the rows, to cluster by or to absorb: `firm + year` is two, and `firm^year` their combination."""

from itertools import groupby, pairwise

from ..errors import NormeqError
from ..sources.raw_rows import INDEX
from ..wording import code
from .expressions import parse_expression, parse_option, refuse_unquoted_names
from .nodes import Node, quoted
from .scope import Scope
from .tokens import Token, span, split, tokenise

_MOST_WAYS = 4  # each combination of them takes sums of its own
_COMBINING = ("^", ":")
_LISTING = {*"()[]{},;+*/&|~#^:", "**", "&&", "||", "and"}
_LISTING_CALLS = {"c", "C", "list", "cbind", "factor", "as.factor", "interaction"}


def parse_clusters(text: str, scope: Scope) -> Node:
    tokens = [] if scope.column(text) is not None else unwrapped(tokenise(text, scope))
    if not tokens:
        return parse_option(text, scope, "raw")
    ways = parse_groupings(tokens, scope)
    if len(ways) > _MOST_WAYS:
        raise NormeqError(f"--cluster takes at most {_MOST_WAYS} groupings.", place=span(tokens))
    return ways[0] if len(ways) == 1 else several(ways)


def several(ways: tuple[Node, ...]) -> Node:
    return Node("ways", None, ways, text=" + ".join(way.text for way in ways))


def ways_of(node: Node) -> tuple[Node, ...]:
    return node.args if node.kind == "ways" else (node,)


def parse_groupings(tokens: list[Token], scope: Scope) -> tuple[Node, ...]:
    refuse_unquoted_names(tokens, scope)
    parts = split(tokens, "+")
    if not all(parts):
        raise NormeqError("A + needs a grouping on each side.", place=span(tokens))
    # 100 * year + month is one number, which keeps its groups apart.
    calculated = any(
        {token.text for token in part if not token.depth} & {"*", "/"} and not _listed(part, scope) for part in parts
    )
    if calculated or any(len(part) == 1 and part[0].kind == "number" for part in parts):
        parts = [tokens]
    return tuple(dict.fromkeys(_grouping(part, scope) for part in parts))


def _grouping(tokens: list[Token], scope: Scope) -> Node:
    runs = groupby(tokens, lambda token: token.text in _COMBINING and not token.depth)
    parts = [list(run) for is_sign, run in runs if not is_sign]
    if len(parts) < 2 or any(part[0].kind == "number" for part in parts):  # x^2 is still a power
        return _expression(tokens, tokens, scope)
    nodes = tuple(_expression(part, tokens, scope) for part in parts)
    return Node("combination", None, nodes, text="^".join(node.text for node in nodes), place=span(tokens))


def unwrapped(tokens: list[Token]) -> list[Token]:
    """Without brackets around the whole, or the ~ that R puts before it."""
    if tokens and tokens[0].text == "~":
        return unwrapped(tokens[1:])
    if tokens and tokens[0].text == "(" and all(token.depth for token in tokens[1:-1]):
        return unwrapped([token._replace(depth=token.depth - 1) for token in tokens[1:-1]])
    return tokens


def _expression(part: list[Token], tokens: list[Token], scope: Scope) -> Node:
    """As arithmetic, a list of columns would merge unrelated groups."""
    if len(listed := _listed(part, scope)) > 1:
        if len(part) == 4 and part[0].kind != "sign" and part[1].text == "[":
            hint = f"Write them among the terms, as in C({listed[0]}):{listed[1]}."
            raise NormeqError("Slopes that vary by group cannot be absorbed.", hint, span(part))
        listed = _listed(tokens, scope) or listed
        hint = f"Write {' + '.join(listed)} for each of them, or {'^'.join(listed)} for their combinations."
        raise NormeqError("This could mean several groupings, or one.", hint, span(tokens))
    node = parse_expression(part, scope, "raw", with_index=True)
    for inner in node.walk():
        if inner.kind == "operator" and inner.value == "**" and all(arg.columns for arg in inner.args):
            hint = f"Write it alone, as in {'^'.join(column.text for column in inner.columns)}"
            raise NormeqError("Here ^ combines groups, so it cannot be part of a calculation.", hint, span(part))
        if inner.kind == "learnt":
            raise NormeqError(f"{code(inner.text)} learns from the rows fitted, so it cannot group them.")
    return node


def _listed(tokens: list[Token], scope: Scope) -> list[str]:
    """The columns, if the tokens do no more than list some."""
    listed = []
    for token, following in pairwise([*tokens, tokens[-1]]):
        name = token.text[1:-1] if token.kind == "string" else token.name
        if token.text in _LISTING or (token.text in _LISTING_CALLS and following.text == "("):
            continue
        if name != INDEX and scope.column(name) is None:
            return []
        listed.append(quoted(name))
    return listed
