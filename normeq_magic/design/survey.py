"""The passes before the fit: column types, time order, fences, learnt state and levels."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..algebra.distributions import STREAM_VALUES, Quantiles
from ..errors import NormeqError
from ..formula import learnt
from ..formula.evaluation import State, Values, instants
from ..formula.groupings import ways_of
from ..formula.nodes import OPAQUE, Node
from ..formula.terms import MOST_COLUMNS, Formula, components_of
from ..formula.unwrapping import is_standardised
from ..sources.base import PART_ROWS, Source
from ..sources.columns import Coded, Kind, kind_of, missing
from ..sources.memory import InMemory
from ..sources.raw_rows import RawRows
from ..summaries import Extent
from ..text.reading import Reading, read_text
from ..wording import code
from . import filling
from .history import History
from .layout import Layout, spans_of, too_many_columns
from .levels import Levels, Seen
from .request import Request
from .selection import Fences, Rows, Selection, no_rows_error
from .singletons import partners, peeled
from .timeline import Timeline, measure_gaps, readings

_PART_CELLS = 1 << 22
_SHARED_CELLS = 1 << 19
_SHARERS = 4
_LEAST_PART_ROWS = 1 << 13
_LONGEST_DEFAULT_LAG = 250  # the rule of thumb at ten thousand million rows

Question = Callable[[int, Rows], Any]


@dataclass(eq=False)
class Survey:
    """What has to be known of all the rows before any one block can be coded. Holds no data source."""

    selection: Selection
    part_rows: int
    state: State = field(default_factory=State)
    readings: dict[Node, Reading] = field(default_factory=dict)
    kinds: dict[Node, Kind] = field(default_factory=dict)  # of the columns used, once read
    zones: dict[Node, Any] = field(default_factory=dict)  # of those that hold dates
    levels: dict[Node, Levels] = field(default_factory=dict)
    groups: dict[Node, Levels] = field(default_factory=dict)  # of the absorbed factors
    ways: list[Levels] = field(default_factory=list)  # of clustering
    time: Node | None = None
    timeline: Timeline | None = None
    tails: dict[int, RawRows] = field(default_factory=dict)  # each part's last rows, where later rows need them
    approximate: list[str] = field(default_factory=list)  # what rests on approximate quantiles

    @property
    def clusters(self) -> Levels | None:
        """Of several ways, the one with the fewest, which limits what the errors can show."""
        return min(self.ways, key=len, default=None)

    @property
    def cluster(self) -> Node | None:
        return None if self.clusters is None else self.clusters.node

    def absorbed_by(self, formula: Formula) -> list[Levels]:
        """The one with the most levels first."""
        return sorted((self.groups[node] for node in formula.absorbed), key=len, reverse=True)

    def is_date(self, node: Node) -> bool:
        dated = (read.value for read, kind in self.kinds.items() if kind == "date")
        return node.kind == "column" and node.value in dated

    def layout(self, formula: Formula) -> Layout:
        return Layout(formula, spans_of(formula, self.levels, self.state.transforms))

    def ask(self, source: Source, questions: dict[Any, Question], selection: Selection | None = None) -> dict[Any, Any]:
        """One pass that answers all the questions about the rows in use."""
        sieve = selection or self.selection
        state = self.state

        def task(number: int, part: RawRows) -> Any:
            rows = sieve.sift(part, state)
            return rows.left_out, {key: ask(number, rows) for key, ask in questions.items()} if len(rows) else None

        left_out, answers = source.fold(task, self.part_rows) or ({}, None)
        if answers is None:
            raise no_rows_error(left_out)
        return dict(answers)


def quantile_limit(source: Source) -> float:
    return np.inf if isinstance(source, InMemory) else STREAM_VALUES


def used_columns(request: Request) -> list[Node]:
    nodes = (*request.required, *request.expressions.values())
    return list(dict.fromkeys(column for node in nodes for column in node.columns))


def take_survey(source: Source, request: Request) -> tuple[Source, Survey]:
    """The source with its text typed and its rows in time order, and what was learnt of them."""
    where = request.expressions.get("where")
    time = request.expressions.get("time")
    selection = Selection(
        where, request.required, request.expressions.get("weights"), counts=request.expressions.get("counts")
    )
    survey = Survey(selection, _part_rows(source, len(selection.required)), time=time)
    columns = used_columns(request)
    _check_lags(request)
    if request.options.error_cov is not None:  # it ties every row to every other
        survey.part_rows = source.row_count or PART_ROWS
    if request.lags:  # they take values from the rows that --where drops too
        where = None
    if where is not None:
        source, survey.readings = read_text(source, where.columns, None)
    source, readings = read_text(source, columns, where)
    survey.readings |= readings
    head = Values(source.head(), survey.state)
    survey.kinds = {node: kind_of(head[node]) for node in columns}
    survey.zones = {node: head[node].tz for node in columns if survey.kinds[node] == "date"}
    if time is not None and isinstance(head[time], Coded):
        raise NormeqError(f"--time needs numbers or dates, and {code(time.label)} holds text.")
    if time is not None and isinstance(source, InMemory) and "panel" not in request.expressions:
        source = _in_time_order(source, time)
    if request.lags and time is not None:
        survey.state = State(history=History(source, request.lags, time, request.expressions.get("panel")))
    _Surveyor(source, request, survey).run()
    return source, survey


def _check_lags(request: Request) -> None:
    for lag in request.lags:
        if request.options.time is None:
            hint = "Add --time COL, and for a panel --panel with the unit's column."
            raise NormeqError("lag, lead and diff count steps of time, and no time is given.", hint, lag.args[0].place)
        if any(lag in node.lags for name, node in request.expressions.items() if name in ("time", "panel")):
            raise NormeqError("--time and --panel say how lags are taken, so they cannot hold one.")


def carried_over(survey: Survey, old: Request, new: Request) -> Survey | None:
    """The survey for a request that only adds arithmetic on the same numeric columns, which saves its passes.

    The options must choose the same rows and order. It holds as long as the new expressions leave out
    no further rows.
    """
    had = set(old.required)
    inside = {inner.text for node in new.required for inner in node.walk()}
    added = [node for node in new.required if node not in had]
    lost = any(node.text not in inside for node in old.required)
    numeric = {node.value for node, kind in survey.kinds.items() if kind == "number"}
    numeric -= {node.value for node in survey.readings}
    arithmetic = all(
        inner.value in numeric if inner.kind == "column" else inner.kind in ("operator", "function", "constant")
        for node in added
        for inner in node.walk()
    )
    if lost or not arithmetic or old.absorbed != new.absorbed or old.options.outliers is not None:
        return None
    kinds: dict[Node, Kind] = {column: "number" for node in added for column in node.columns}
    return replace(survey, selection=replace(survey.selection, required=new.required), kinds=survey.kinds | kinds)


def _part_rows(source: Source, columns: int) -> int:
    """Parts that keep a few threads equally busy. They never depend on the machine, so neither do the bits."""
    most = min(PART_ROWS, max(_LEAST_PART_ROWS, _PART_CELLS // columns))
    rows = source.row_count or PART_ROWS
    if rows * columns < _SHARED_CELLS:
        return most
    rounds = math.ceil(rows / (_SHARERS * most))
    return math.ceil(rows / (_SHARERS * rounds))


def _in_time_order(source: InMemory, time: Node) -> InMemory:
    cells = Values(source.table, State())[time]
    times = readings(cells)
    absent = missing(cells)
    present = times if absent is None else times[~absent]
    return source if (present[1:] >= present[:-1]).all() else source.sorted_by(np.argsort(times, kind="stable"))


class _Surveyor:
    def __init__(self, source: Source, request: Request, survey: Survey) -> None:
        self.source = source
        self.request = request
        self.survey = survey
        self.learnt = list(
            dict.fromkeys(inner for node in request.required for inner in node.walk() if inner.kind == "learnt")
        )

    def run(self) -> None:
        self._find_origin()
        if self.request.options.outliers is not None:
            self._set_fences(self.request.options.outliers)
        if self.request.absorbed:
            self._find_groups(self.request.absorbed)
        while True:
            pending = [node for node in self.learnt if node not in self.survey.state.transforms]
            # A transform that stands alone leaves out no further rows, so the levels can share its pass.
            last = not any(self._is_pending(child) for node in self.request.required for child in node.children)
            ready = [node for node in pending if not self._is_pending(node.args[0])]
            questions = {node: self._summariser(node) for node in ready} | (self._final_questions() if last else {})
            answers = self.survey.ask(self.source, questions, self._known_selection()) if questions else {}
            for node in ready:
                self._learn(node, answers[node])
            if last:
                return self._record(answers)

    def _learn(self, node: Node, summary: Any) -> None:
        transforms = self.survey.state.transforms
        if node.value in learnt.OF_ANY_KIND:
            transforms[node] = filling.learn(node, summary, transforms.get(node.args[0]))
        else:
            transforms[node] = learnt.learn(node, summary)
        if isinstance(recoded := transforms[node], filling.Recoded) and node in self.request.modelled:
            self.survey.levels[node] = Levels(node, recoded.labels)
        if not getattr(transforms[node], "exact", True):
            what = "medians" if node.value == "fill" else "knots"
            self.survey.approximate.append(f"the {what} of {code(node.text)}")

    def _is_pending(self, node: Node) -> bool:
        return bool(self.learnt) and any(
            n.kind == "learnt" and n not in self.survey.state.transforms for n in node.walk()
        )

    def _known_parts(self, node: Node) -> Iterator[Node]:
        if not self._is_pending(node):
            yield from [node] if node.kind != "constant" else []
        elif not node.handles_gaps and node.kind != "lag":
            for child in node.children:
                yield from self._known_parts(child)

    def _known_selection(self) -> Selection:
        """The rows in use, as far as the transforms learnt so far can tell."""
        selection = self.survey.selection
        required = tuple(part for node in selection.required for part in self._known_parts(node))
        weights = None if selection.weights is None or self._is_pending(selection.weights) else selection.weights
        return replace(selection, required=required, weights=weights)

    def _find_origin(self) -> None:
        kinds = self.survey.kinds
        required = self.request.required
        dates = [node for component in self.request.modelled for node in component.columns if kinds[node] == "date"]
        if not dates:
            return

        def earliest(_: int, rows: Rows) -> Extent | None:
            days = np.concatenate(
                [instants(rows.column(node)) for node in dates if kind_of(rows.values[node]) == "date"]
            )
            days = days[~np.isnat(days)]
            return Extent(days.min(), days.max()) if len(days) else None

        complete = Selection(self.survey.selection.where, tuple(part for node in required for part in node.needed))
        extent = self.survey.ask(self.source, {"dates": earliest}, complete)["dates"]
        self.survey.state = replace(self.survey.state, origin=None if extent is None else extent.least)

    def _set_fences(self, multiple: float) -> None:
        """Around every response, so that compared models lose the same rows in any order."""
        responses = list(dict.fromkeys(_in_other_units(formula.response) for formula in self.request.formulas))
        for response in filter(self._is_pending, responses):
            raise NormeqError(f"--outliers cannot fence {code(response.text)}, which depends on the rows that remain.")
        limit = quantile_limit(self.source)

        def question(_: int, rows: Rows) -> dict[Node, Quantiles]:
            return {node: Quantiles.of(rows.number(node), limit, rows.counts) for node in responses}

        spreads = self._ask(question)
        fences = []
        for response, spread in spreads.items():
            low, high = spread.at(np.array([0.25, 0.75]))
            fences.append(Fences(response, low - multiple * (high - low), high + multiple * (high - low)))
        self.survey.selection = replace(self.survey.selection, fences=tuple(fences))
        if not all(spread.exact for spread in spreads.values()):
            self.survey.approximate.append("the fences of --outliers")

    def _ask(self, question: Question) -> Any:
        return self.survey.ask(self.source, {"": question}, self._known_selection())[""]

    def _find_groups(self, nodes: list[Node]) -> None:
        seen = self._ask(lambda _, rows: tuple(Seen.of(rows.column(node), repeats=rows.counts) for node in nodes))
        groups = [own.ordered(node) for own, node in zip(seen, nodes, strict=True)]
        counts = [own.sizes(levels) for own, levels in zip(seen, groups, strict=True)]
        if any((own == 1).any() for own in counts):
            sizes = list(map(len, groups))
            sums = [np.zeros((1, sizes[0]))]
            if len(groups) > 1:
                sums = self._ask(lambda _, rows: partners([rows.places(levels) for levels in groups], sizes))
            left = peeled(counts, sums)
            groups = [Levels(levels.node, levels.labels[own > 0]) for levels, own in zip(groups, left, strict=True)]
            thinned = tuple(levels for levels, own in zip(groups, counts, strict=True) if len(levels) < len(own))
            self.survey.selection = replace(self.survey.selection, groups=thinned)
        self.survey.groups = dict(zip(nodes, groups, strict=True))

    def _summariser(self, node: Node) -> Question:
        limit = quantile_limit(self.source)
        if node.value in learnt.OF_ANY_KIND:
            return lambda _, rows: filling.summarise(rows.component(node.args[0]), limit, rows.counts)
        return lambda _, rows: learnt.summarise(node, rows.number(node.args[0]), limit, rows.counts)

    def _final_questions(self) -> dict[Any, Question]:
        options = self.request.options
        time = self.survey.time
        head = Values(self.source.head(), self.survey.state)
        questions: dict[Any, Question] = {}
        for formula in self.request.formulas:
            several = formula.response.kind == "learnt" and not is_standardised(formula.response)
            if several or self._is_categorical(formula.response, head):
                raise NormeqError(f"The response {code(formula.response.text)} must be one column of numbers.")
            for node in components_of([*formula.terms, *formula.instruments]):
                if self._is_categorical(node, head):
                    questions["levels", node] = partial(_levels_seen, node)
        if ways := [way for way in self._ways if way not in self.survey.groups]:
            questions["clusters"] = lambda _, rows: {way: Seen.of(rows.column(way)) for way in ways}
        if time is not None and options.panel is None:
            questions["gaps"] = lambda _, rows: measure_gaps(rows.column(time))
        if options.serial:
            lags = (_LONGEST_DEFAULT_LAG if options.lags is None else options.lags) if options.cov == "HAC" else 0
            questions["tails"] = lambda number, rows: {number: rows.last(lags + 1)}
        return questions

    @property
    def _ways(self) -> tuple[Node, ...]:
        cluster = self.request.expressions.get("cluster")
        return () if cluster is None else ways_of(cluster)

    def _is_categorical(self, node: Node, head: Values) -> bool:
        if node.kind == "column":
            return self.survey.kinds[node] == "text"
        if node.kind == "lag":
            return self._is_categorical(node.args[0], head)
        return node.kind == "category" or (node.kind in OPAQUE and isinstance(head[node], Coded))

    def _record(self, answers: dict[Any, Any]) -> None:
        survey = self.survey
        for (_, node), seen in ((key, seen) for key, seen in answers.items() if isinstance(key, tuple)):
            if len(seen.labels) > MOST_COLUMNS:
                raise too_many_columns(node.label, f"at least {len(seen.labels) - 1:,}")
            survey.levels[node] = seen.ordered(node)
        for way in self._ways:
            survey.ways.append(survey.groups.get(way) or replace(answers["clusters"][way], declared=None).ordered(way))
            if len(survey.ways[-1]) < 2:
                message = f"{code(way.label)} has one value in the rows used, and cluster errors need many."
                raise NormeqError(message, "Cluster by a finer column, or use --cov HC3.")
        survey.tails = answers.get("tails", {})
        if self.request.options.panel is not None:
            survey.timeline = Timeline(ordered=True, ties=True, clock=None)
        elif survey.time is not None:
            survey.timeline = Timeline.of(answers["gaps"])
            if self.request.options.time is None:  # a date index orders the rows, and lags are counted in rows
                survey.timeline = Timeline(survey.timeline.ordered, survey.timeline.ties, "elapsed")
            _check_timeline(survey.timeline, code(survey.time.label), self.request.options.serial)


def _levels_seen(node: Node, _: int, rows: Rows) -> Seen:
    return Seen.of(rows.component(node), MOST_COLUMNS + 1)


def _in_other_units(response: Node) -> Node:
    """What is centred or scaled, which has the same outliers."""
    return _in_other_units(response.args[0]) if is_standardised(response) else response


def _check_timeline(timeline: Timeline, name: str, serial: bool) -> None:
    if not timeline.ordered:
        raise NormeqError(
            f"The rows are not in the order of {name}, and data that is read in parts cannot be sorted here.",
            "Sort it first, or load it into memory.",
        )
    if serial and timeline.ties:
        raise NormeqError(
            f"Several rows share a value of {name}, so AR(1) and HAC errors cannot tell which follows which.",
            "For a panel, use --cluster with the unit's column. Otherwise reduce each time to one row.",
        )
    if serial and timeline.clock is None:
        raise NormeqError(
            f"The gaps in {name} are not multiples of one step, which AR(1) and HAC errors count lags in.",
            "Resample to a regular step. To count lags in rows instead, sort the data and leave out --time.",
        )
