"""The steps from `df` to the rows fitted, in the order in which the fit took them."""

from ..formula.nodes import Node, column
from ..sources.memory import InMemory
from .presence import holds, known, present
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
        script.step("sort", script.value(facts.expressions["time"]).within())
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
    """A text column that is read in two ways, as by C(x) and I(x), gets a second name."""
    survey = script.model.survey
    uses: dict[str, list[Node]] = {}
    for node in survey.kinds:
        uses.setdefault(node.value, []).append(node)
    for stored, nodes in uses.items():
        raw = column(stored, "raw")
        name, type_ = script.load(raw)
        readings = {node: reading for node in nodes if (reading := survey.readings.get(node)) and reading.parser}
        one_way = len(readings) == len(nodes) and len({reading.parser for reading in readings.values()}) == 1
        if type_ == "text" and len(readings) < len(nodes) and script.may_be_blank(raw):
            script.assign(name, script.say("blank as missing", script.reference(name)))
        script.columns |= dict.fromkeys(nodes, (name, type_))
        for node, reading in readings.items():
            if (key := (stored, reading.parser)) not in script.columns:
                value = read(script, reading, script.say("as text", script.reference(name)))
                script.columns[key] = name if one_way else script.fresh_name(f"{name} read"), value.type
                script.assign(script.columns[key][0], value.text)
            script.columns[node] = script.columns[key]


def _choose_rows(script: Script) -> None:
    facts, fences = script.facts, script.model.survey.selection.fences
    if where := facts.expressions.get("where"):
        _keep(script, holds(script, where))
    _keep(script, [test for node in facts.incomplete if node.kind == "column" for test in present(script, node)])
    for node in (node for node in facts.incomplete if node.kind != "column"):
        done = frozenset(needed.value for needed in node.needed)
        _keep(script, [*known(script, node, done), *present(script, node)])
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
        script.step("keep", script.all_of(conditions))


def _count_steps(script: Script, time: Node) -> None:
    timeline = script.model.survey.timeline
    assert timeline is not None and timeline.clock is not None
    value, size = script.value(time), timeline.step
    if timeline.clock == "elapsed":
        clock, size = script.number(time).text, size / _MICROSECONDS_A_DAY if value.type == "date" else size
    else:
        dates = value if value.type == "date" else _spelt_dates(script, time)
        clock = script.say(timeline.clock, script.calendar(time, dates))
    script.comment("Each row's place in time, which has gaps.")
    script.lines.append(script.say("steps", clock, "" if size == 1 else f" / {size:.15g}"))


def _spelt_dates(script: Script, time: Node) -> Code:
    """From numbers such as 20240131, 202401 for a month or 20241 for a quarter."""
    first = script.model.data.fold(lambda block: [block.rows.number(time)[0]])[0]
    spelling = {8: "{0}", 6: "{0} * 100 + 1", 5: "{0}{1}10 * 10000 + {0}{2}10 * 300 - 199"}[len(str(int(first)))]
    day = spelling.format(script.number(time).within(), script.sign("//"), script.sign("%"))
    return script.hold("dates", f"{time.text} date", Code(script.say("spelt dates", day), "date"))
