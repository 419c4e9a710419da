"""The value of `--cluster`: a column, an expression, or the combination of several, as in `firm^year`."""

from itertools import groupby, pairwise

from ..errors import NormeqError
from ..sources.raw_rows import INDEX
from .expressions import parse_expression, parse_option, refuse_unquoted_names
from .nodes import Node, quoted
from .scope import Scope
from .tokens import Token, span, tokenise

_COMBINING = ("^", ":")
_LISTING = {*"()[]{},;+*/&|~#^:", "**", "&&", "||", "and"}
_LISTING_CALLS = {"c", "C", "list", "cbind", "factor", "as.factor", "interaction"}


def parse_clusters(text: str, scope: Scope) -> Node:
    tokens = [] if scope.column(text) is not None else _unwrapped(tokenise(text, scope))
    if not tokens:
        return parse_option(text, scope, "raw")
    refuse_unquoted_names(tokens, scope)
    runs = groupby(tokens, lambda token: token.text in _COMBINING and not token.depth)
    parts = [list(run) for is_sign, run in runs if not is_sign]
    if len(parts) < 2 or any(part[0].kind == "number" for part in parts):  # x^2 is still a power
        return _one_way(tokens, tokens, scope)
    nodes = tuple(_one_way(part, tokens, scope) for part in parts)
    return Node("combination", None, nodes, text="^".join(node.text for node in nodes), place=span(tokens))


def _unwrapped(tokens: list[Token]) -> list[Token]:
    """Without brackets around the whole, or the ~ that R puts before it."""
    if tokens and tokens[0].text == "~":
        return _unwrapped(tokens[1:])
    if tokens and tokens[0].text == "(" and all(token.depth for token in tokens[1:-1]):
        return _unwrapped([token._replace(depth=token.depth - 1) for token in tokens[1:-1]])
    return tokens


def _one_way(part: list[Token], tokens: list[Token], scope: Scope) -> Node:
    """Other tools read `firm + year` as two clusterings. As arithmetic, it would merge unrelated groups."""
    if len(listed := _listed(part, scope)) > 1:
        raise _two_way(_listed(tokens, scope) or listed, tokens)
    node = parse_expression(part, scope, "raw", with_index=True)
    signs = {token.text for token in part if not token.depth}
    scaled = any(token.text in ("*", "/") for token in part)  # 100 * year + month keeps its groups apart
    if "+" in signs and node.value == "+" and all(arg.columns for arg in node.args) and not scaled:
        raise _two_way([arg.text for arg in node.args], tokens)
    for inner in node.walk():
        if inner.kind == "operator" and inner.value == "**" and all(arg.columns for arg in inner.args):
            hint = f"Write it alone, as in --cluster {'^'.join(column.text for column in inner.columns)}"
            raise NormeqError("In --cluster, ^ combines groups, so it cannot be part of a calculation.", hint)
    return node


def _two_way(groupings: list[str], tokens: list[Token]) -> NormeqError:
    return NormeqError(
        "--cluster takes one grouping; two-way clustering is not supported.",
        f"For a cluster for each combination, write --cluster {'^'.join(groupings)}",
        span(tokens),
    )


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
