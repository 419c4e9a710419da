"""The steps from `df` to the rows fitted, in the order in which the fit took them."""

from ..design.reading import Reading
from ..formula.nodes import Node
from ..sources.memory import InMemory
from .readings import read
from .script import COMPARISON, SUM, Code, Script

_MICROSECONDS_A_DAY = 86_400e6


def prepare(script: Script) -> None:
    """Also defines `error_cov` for the rows fitted, and `step` where time has gaps."""
    facts, model = script.facts, script.model
    source, covariance = model.data.source, facts.options.error_cov
    shuffled = isinstance(source, InMemory) and source.order is not None
    sort = shuffled and (facts.options.serial or covariance is not None)
    renumber = covariance is not None and (sort or len(covariance) != model.rows)
    if facts.pandas is None:
        script.comment(script.say("df must be"))
    if covariance is not None:
        _name_covariance(script)
    _load_columns(script)
    if renumber:
        script.hold("row", "row number", Code(script.say("row numbers")))
    _choose_rows(script)
    if sort:
        script.step("sort", script.value(facts.expressions["time"]))
    if covariance is not None and renumber:
        rows = script.held("row").text
        script.lines.append(
            script.say("submatrix", script.say("ranks", rows) if len(covariance) == model.rows else rows)
        )
    if facts.has_gaps:
        _count_steps(script, facts.expressions["time"])


def _name_covariance(script: Script) -> None:
    name = script.model.request.typed.get("error_cov", "")
    name = name if name.isascii() and name.isidentifier() and name[0] != "_" else "error_cov"
    script.comment(f"{name} is the matrix given to --error-cov.")
    script.lines.append(script.say("matrix", name))


def _load_columns(script: Script) -> None:
    survey = script.model.survey
    uses: dict[str, dict[Node, Reading | None]] = {}
    for column in survey.kinds:
        reading = survey.readings.get(column)
        uses.setdefault(column.value, {})[column] = reading if reading and reading.parser else None
    for readings in uses.values():
        stored = name, _ = script.load(next(iter(readings)))
        parsers = {reading and reading.parser for reading in readings.values()}
        read_as = {None: stored}
        for column, reading in readings.items():
            parser = reading.parser if reading else None
            if reading and parser not in read_as:
                value = read(script, reading, script.say("as text", script.reference(name)))
                target = name if len(parsers) == 1 else script.fresh_name(f"{name} read")
                script.assign(target, value.text)
                read_as[parser] = target, value.type  # type: ignore[index]
            script.columns[column] = read_as[parser]  # type: ignore[index]


def _choose_rows(script: Script) -> None:
    facts, fences = script.facts, script.model.survey.selection.fences
    if where := facts.expressions.get("where"):
        # A row that lacks a value is left out even where the rest of the condition would keep it.
        lacking = [column for column in where.needed if column is not where and facts.may_lack(column)]
        _keep(script, [script.truth(where), *(_present(script, column) for column in lacking)])
    _keep(script, [_present(script, node) for node in facts.incomplete if node.kind == "column"])
    _keep(script, [_present(script, node) for node in facts.incomplete if node.kind != "column"])
    if (weights := facts.expressions.get("weights")) and facts.left_out("zero weight", weights.label):
        _keep(script, [Code(f"{script.number(weights).within(SUM)} > 0", "bool", COMPARISON)])
    if fences:
        response = script.number(fences.response).within()
        if script.model.survey.approximate or facts.learnt_early:
            script.step("between", response, script.literal(fences.low), script.literal(fences.high))
        else:
            reach = f"{facts.options.outliers:.15g} * (q3 - q1)"
            script.lines.append(script.say("quartiles", response))
            script.step("between", response, f"q1 - {reach}", f"q3 + {reach}")


def _keep(script: Script, conditions: list[Code]) -> None:
    if conditions:
        script.step("keep", script.all_of(list(dict.fromkeys(conditions))))


def _present(script: Script, node: Node) -> Code:
    value = script.value(node)
    if value.type == "text":
        return Code(script.say("not blank" if script.facts.may_be_blank(node) else "has text", value), "bool")
    if value.type in ("date", "duration"):
        return Code(script.say("has time", value.within()), "bool")
    return Code(script.say("finite", script.number(node)), "bool")


def _count_steps(script: Script, time: Node) -> None:
    timeline = script.model.survey.timeline
    assert timeline is not None
    value, size = script.value(time), timeline.step
    if timeline.clock == "elapsed":
        clock, size = script.number(time).text, size / _MICROSECONDS_A_DAY if value.type == "date" else size
    else:
        clock = script.say(str(timeline.clock), script.calendar(time))
    script.comment("Each row's place in time, which has gaps.")
    script.lines.append(script.say("steps", clock, "" if size == 1 else f" / {size:.15g}"))
