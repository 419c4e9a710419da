"""The steps from the data to the rows fitted, in the order in which the fit took them."""

import numpy as np

from ..formula import learnt
from ..formula.nodes import Node, column
from ..formula.operators import CONDITIONS
from .readings import read
from .script import Code, Script

_MICROSECONDS_A_DAY = 86_400e6


def prepare(script: Script) -> None:
    """Also defines `error_cov` for the rows fitted, and `step` where time has gaps."""
    recipe = script.recipe
    for name in dict.fromkeys(node.value for node in recipe.columns):
        _load(script, name)
    renumbered = recipe.error_cov is not None and len(recipe.error_cov) != recipe.rows
    if renumbered:
        script.hold("row", "row number", Code(script.say("row numbers")))
    _choose_rows(script)
    if recipe.error_cov is not None:  # its rows are in the data's order, which is therefore kept
        script.inputs["error_cov"] = recipe.error_cov_name
        script.write("matrix")
        if renumbered:
            script.write("submatrix", script.held("row"))
    if (time := recipe.expressions.get("time")) and (recipe.timeline or recipe.error_cov is not None):
        script.write("sort", script.value(time))
        if recipe.error_cov is not None:
            script.write("submatrix", "in_order")
        _count_steps(script, time)


def _load(script: Script, name: str) -> None:
    """A text column that is read in two ways, as by C(x) and I(x), gets a second name."""
    recipe = script.recipe
    uses = [node for node in recipe.columns if node.value == name]
    raw = column(name, "raw")
    held, type_ = script.load(raw)
    for node in (node for node in uses if node in recipe.readings):
        value = read(script, recipe.readings[node], script.say("as text", script.reference(held)))
        script.columns[node] = held if len(uses) == 1 else script.fresh_name(f"{held} read"), value.type
        script.assign(script.columns[node][0], value.text)
    unread = [node for node in uses if node not in recipe.readings]
    script.columns |= dict.fromkeys(unread, (held, type_))
    if unread and type_ == "text" and recipe.may_lack(raw):
        script.assign(held, script.say("blank as missing", script.reference(held)))


def _choose_rows(script: Script) -> None:
    recipe = script.recipe
    if where := recipe.expressions.get("where"):
        _keep(script, [_condition(script, where)])
    needed = (needed for node in recipe.required for needed in node.needed)
    _keep(script, [_present(script, node) for node in needed if recipe.left_out("lacks", node.value)])
    for node in recipe.required:
        if node.kind != "column" and recipe.left_out("lacks", node.text):
            single = node.args[0] if learnt.width(node) else node
            done = frozenset(needed.value for needed in node.needed)
            _keep(script, [*_complete(script, single, done), _present(script, single)])
    if (weights := recipe.expressions.get("weights")) and recipe.left_out("zero weight", weights.label):
        script.write("keep", f"{script.number(weights)} > 0")
    for fences in recipe.fences:
        script.write("fences", script.number(fences.response), script.literal(fences.low), script.literal(fences.high))


def _keep(script: Script, conditions: list[Code]) -> None:
    if conditions:
        script.write("keep", script.logic("and", list(dict.fromkeys(conditions))).text)


def _present(script: Script, node: Node) -> Code:
    value = script.value(node)
    if value.type in ("text", "date", "duration"):
        return Code(script.say("not missing", value), "bool")
    return Code(script.say("finite", script.number(node).text), "bool")


def _condition(script: Script, node: Node, guarded: frozenset[str] = frozenset()) -> Code:
    """True, false or unknown. R and pandas' nullable booleans settle `and`, `or` and `not` as the fit does."""
    if node.kind == "operator" and node.value in ("and", "or", "not"):
        return script.logic(node.value, [_condition(script, arg, guarded) for arg in node.args])
    if tests := _complete(script, node, guarded):
        return Code(script.say("unknown unless", script.truth(node), script.logic("and", tests).text), "bool")
    return script.truth(node)


def _complete(script: Script, node: Node, guarded: frozenset[str]) -> list[Code]:
    """Tests that its inputs are there, since a comparison or a function may give a value regardless."""
    if node.kind == "column":
        return [_present(script, node)] if node.value not in guarded and script.recipe.may_lack(node) else []
    if node.handles_gaps:
        return []
    if node.is_logical:
        return [Code(script.say("not missing", _condition(script, node, guarded)), "bool")]
    tests = [test for child in node.children for test in _complete(script, child, guarded | node.guarded)]
    compared = node.args if node.kind == "operator" and node.value in CONDITIONS else ()
    return tests + [_present(script, arg) for arg in compared if arg.kind not in ("column", "constant")]


def _count_steps(script: Script, time: Node) -> None:
    timeline = script.recipe.timeline
    if not (timeline and timeline.skipped):
        return
    if timeline.clock == "elapsed" and script.type_of(time) != "text":
        unit = _MICROSECONDS_A_DAY if script.type_of(time) == "date" else 1
        script.write("steps", script.number(time), f"{timeline.step / unit:.15g}")
    else:
        steps = script.recipe.steps()
        skipped = np.setdiff1d(np.arange(steps[-1]), steps).tolist()
        script.write("listed steps", steps[-1], script.literal(skipped))
