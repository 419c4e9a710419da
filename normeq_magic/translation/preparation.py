"""The steps from the data to the rows fitted, in the order in which the fit took them."""

from dataclasses import fields
from itertools import chain

import numpy as np

from ..errors import NormeqError
from ..formula.learnt import suffixes_of
from ..formula.nodes import Node, column
from ..formula.operators import CONDITIONS
from ..options import flag
from .readings import read
from .script import Code, Script, can_spell

_MICROSECONDS_A_DAY = 86_400e6
_OPTIONS = {
    "where", "outliers", "weights", "cov", "lags", "cluster", "time", "ar1", "error_cov", "ridge", "pinv", "resistant",
    "cv", "level", "expect", "search", "keep",
}  # fmt: skip
_FORMULA_PARTS = {"response", "terms", "intercept", "right", "idle"}


def prepare(script: Script) -> None:
    """Also defines `error_cov` for the rows fitted, and `step` where time has gaps."""
    model = script.model
    error_cov = model.request.options.error_cov
    uses: dict[str, list[Node]] = {}
    for node in model.survey.kinds:
        uses.setdefault(node.value, []).append(node)
    for name, nodes in uses.items():
        _load(script, name, nodes)
    renumbered = error_cov is not None and len(error_cov) != model.rows
    if renumbered:
        script.hold("row", "row number", Code(script.say("row numbers")))
    _choose_rows(script)
    if error_cov is not None:  # its rows are in the data's order, which is therefore kept
        script.inputs["error_cov"] = model.request.typed.get("error_cov", "error_cov")
        script.write("matrix")
        if renumbered:
            script.write("submatrix", script.held("row"))
    if (time := model.request.expressions.get("time")) and (script.recipe.timeline or error_cov is not None):
        script.write("sort", script.value(time))
        if error_cov is not None:
            script.write("submatrix", "in_order")
        _count_steps(script, time)


def refuse_the_unknown(script: Script) -> None:
    """Code that passed over an option, a part of the formula or an expression would give another fit."""
    request = script.model.request
    formula = script.model.formula
    fixest = "fixest::feols" if script.language == "R" else "pyfixest.feols"
    beyond = {
        "Absorbed effects": (formula.absorbed, f"Write them as terms, as in C(firm), or give the formula to {fixest}."),
        "Instruments": (formula.instrumented, f"{fixest} takes the same formula."),
        "Lags, leads and differences": (request.lags, "Add them to the data as columns, and fit with those."),
        "Counted rows (--counts)": (request.options.counts, "Repeat each row that many times, and fit with those."),
        "Errors clustered in several ways": (len(script.model.survey.ways) > 1, f"{fixest} has them."),
    }
    for subject, (present, hint) in beyond.items():
        if present:
            raise NormeqError(f"{subject} have no translation to {script.language}.", hint)
    options = [flag(name) for name in request.options.given() if name not in _OPTIONS]
    parts = [part.name for part in fields(formula) if part.name not in _FORMULA_PARTS and getattr(formula, part.name)]
    nodes = (node for whole in (*request.modelled, *request.expressions.values()) for node in whole.walk())
    for name in chain(options, parts, (node.text for node in nodes if not can_spell(node))):
        raise script.unknown(name)


def _load(script: Script, name: str, uses: list[Node]) -> None:
    """A text column that is read in two ways, as by C(x) and I(x), gets a second name."""
    survey = script.model.survey
    raw = column(name, "raw")
    held, type_ = script.load(raw)
    parsed = [node for node in uses if node in survey.readings and survey.readings[node].parser]
    for node in parsed:
        value = read(script, survey.readings[node], script.say("as text", script.reference(held)))
        script.columns[node] = held if len(uses) == 1 else script.fresh_name(f"{held} read"), value.type
        script.assign(script.columns[node][0], value.text)
    unread = [node for node in uses if node not in parsed]
    script.columns |= dict.fromkeys(unread, (held, type_))
    if unread and type_ == "text" and script.recipe.may_lack(raw):
        script.assign(held, script.say("blank as missing", script.reference(held)))


def _choose_rows(script: Script) -> None:
    request = script.model.request
    left_out = script.recipe.data.left_out
    if where := request.expressions.get("where"):
        _keep(script, [_condition(script, where)])
    needed = (needed for node in request.required for needed in node.needed)
    _keep(script, [_present(script, node) for node in needed if ("lacks", node.value) in left_out])
    for node in request.required:
        if node.kind != "column" and ("lacks", node.text) in left_out:
            single = node.args[0] if suffixes_of(script.model.survey.state.transforms.get(node)) else node
            done = frozenset(needed.value for needed in node.needed)
            _keep(script, [*_complete(script, single, done), _present(script, single)])
    if (weights := request.expressions.get("weights")) and ("zero weight", weights.label) in left_out:
        script.write("keep", f"{script.number(weights)} > 0")
    for fences in script.model.survey.selection.fences:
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
        steps = np.concatenate(script.recipe.data.gather(lambda block: [block.values["steps"]]))
        skipped = np.setdiff1d(np.arange(steps[-1]), steps).tolist()
        script.write("listed steps", steps[-1], script.literal(skipped))
