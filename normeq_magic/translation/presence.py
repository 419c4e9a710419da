"""Conditions that find the rows where an expression has a value. They follow `Values.factor`."""

from ..formula.nodes import Node
from ..formula.operators import CONDITIONS
from .script import Code, Script


def present(script: Script, node: Node) -> list[Code]:
    """The value itself is neither missing nor infinite."""
    if node.kind == "constant" or (node.kind == "column" and not script.facts.may_lack(node)):
        return []
    value = script.value(node)
    if value.type in ("text", "date", "duration"):
        return [Code(script.say("not missing", value.within()), "bool")]
    return [] if value.type == "bool" else [Code(script.say("finite", script.number(node)), "bool")]


def known(script: Script, node: Node, guarded: frozenset[str] = frozenset()) -> list[Code]:
    """Nothing that it needs is missing, although a comparison or a function may give a value regardless."""
    if node.kind == "column":
        return [] if node.value in guarded else present(script, node)
    if node.handles_gaps:
        return []
    sides = [known(script, child, guarded | node.guarded) for child in node.children]
    if node.kind == "operator" and node.value in CONDITIONS:
        for side, arg in zip(sides, node.args, strict=True):
            side += present(script, arg) if arg.kind != "column" else []
    every = [condition for side in sides for condition in side]
    if not every or not node.is_logical:
        return every
    # One known side can settle an `and` or an `or`.
    settles = [script.truth(arg) if node.value == "or" else script.negated(script.truth(arg)) for arg in node.args]
    settled = [script.all_of([*side, value]) for side, value in zip(sides, settles, strict=True)]
    return [script.all_of([script.all_of(every), *settled], "|")]


def holds(script: Script, node: Node) -> list[Code]:
    """A condition is known to be true."""
    if not node.is_logical:
        return [script.truth(node), *(known(script, node) if node.kind != "column" else [])]
    sides = [holds(script, arg) for arg in node.args]
    if node.value == "and":
        return [condition for side in sides for condition in side]
    return [script.all_of([script.all_of(side) for side in sides], "|")]
