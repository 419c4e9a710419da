"""What was done to the data on its way in, and columns that may not mean what they seem to."""

import numpy as np

from ...design.levels import Levels
from ...design.reading import Reading
from ...design.spelling import Dates, Numbers, plain
from ...formula.nodes import Node
from ...model.inference import Inference
from ...wording import code, contrasted, count, listing, names, number, percent, r_squared, rounded, trimmed
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review

_MANY_MISSING = 0.05
_MOST_GIVEN_UP = 5  # columns, to win rows back
_MOST_DESCRIBED = 6
_FAR_APART = 1e6


def missing_rows(review: Review) -> Results:
    model, left_out = review.model, review.model.data.totals.left_out
    lost = sum(rows for reason, rows in left_out.items() if reason.kind in ("missing", "undefined"))
    if not lost:
        yield Passed("No row lacks a value.")
        return
    considered = model.rows + sum(rows for reason, rows in left_out.items() if reason.kind not in ("lacks", "where"))
    gaps = {reason.subject: rows for reason, rows in left_out.items() if reason.kind == "lacks"}
    gaps = dict(sorted(gaps.items(), key=lambda gap: -gap[1]))
    (first, most), *others = gaps.items()
    counts = [f"{code(first)} is missing or not finite in {count(most, 'row')}"]
    counts += [f"{code(name)} in {rows:,}" for name, rows in others]
    many = lost > _MANY_MISSING * considered
    yield Finding(
        "missing-rows",
        "warning" if many else "note",
        f"{lost:,} of {considered:,} rows ({percent(lost / considered)}) {'is' if lost == 1 else 'are'} left out",
        f"{listing(counts, 8)}."
        + " The results describe only the complete rows, which may differ from the rest." * many,
        remedies=_without_gaps(review, gaps, _MANY_MISSING * considered, lost) if many else (),
        affects=("coefficients",) if many else (),
        cause="missing rows",
        consequence=0.5 + 5 * lost / considered if many else 0.2,
    )


def _without_gaps(review: Review, gaps: dict[str, int], bearable: float, lost: int) -> tuple[Remedy, ...]:
    """Leave out the emptiest columns, if the rows then lost are few."""
    model, formula = review.model, review.model.formula
    subjects = [name for name, rows in gaps.items() if rows > bearable] or list(gaps)[:1]
    terms = [term for term in formula.terms if any({node.text, *node.inputs} & {*subjects} for node in term)]
    if (
        len(subjects) > _MOST_GIVEN_UP
        or formula.response.inputs & {*subjects}
        or not 0 < len(terms) < len(formula.terms)
    ):
        return ()
    tried = review.attempt(formula.without(terms))
    if tried is None or lost - (tried.rows - model.rows) > bearable:
        return ()
    scores = [r_squared(fit.rsquared) for fit in (review.inference, Inference(tried))]
    outcome = f"Without {names(subjects)}, the rows go from {model.rows:,} to {tried.rows:,}"
    return (Remedy(f"{outcome} and R² from {scores[0]} to {scores[1]}.", tried.cell),)


def typed_text(review: Review) -> Results:
    readings = {reading.column.value: reading for reading in review.model.survey.readings.values()}
    sentences = list(map(_how_read, list(readings.values())[:_MOST_DESCRIBED]))
    if len(readings) > _MOST_DESCRIBED:
        sentences.append(f"The text in {names(list(readings)[_MOST_DESCRIBED:])} was read likewise.")
    if sentences:
        yield Finding("text-read", "note", "Text was converted", " ".join(sentences), consequence=0.5)


def _how_read(reading: Reading) -> str:
    name, parser, example = code(reading.column.value), reading.parser, reading.example
    if parser is None:
        return f"{name} holds digits, read as categories; write {code(f'I({reading.column.text})')} for numbers."
    value, meaning = parser([plain(example[1:-1])])[0] if example else None, ""
    if example and isinstance(parser, Numbers) and np.isfinite(value):
        meaning = f"{value:.15g}"
    elif example and isinstance(parser, Dates) and not np.isnat(value):
        meaning = str(value.astype("M8[D]"))
    shown = f" ({code(example)} is {meaning})" if meaning and not example[1:].startswith(meaning) else ""
    markers = f", with {count(reading.markers, 'cell')} such as n/a as missing" if reading.markers else ""
    return f"{name} is read as {'dates' if isinstance(parser, Dates) else 'numbers'}{shown}{markers}."


def dates(review: Review) -> Results:
    model, kinds = review.model, review.model.survey.kinds
    nodes = (model.formula.response, *model.formula.factors)
    timed = {node.value: kinds[node] for node in nodes if kinds.get(node) in ("date", "duration")}
    if timed:
        origin = model.survey.state.origin
        start = "" if origin is None else str(origin.astype("M8[s]")).replace("T", " ").removesuffix(" 00:00:00")
        since = f", with {start} as day 0" if "date" in timed.values() else ""
        evidence = f"{names(timed)} {'is' if len(timed) == 1 else 'are'} counted in elapsed days{since}."
        yield Finding("elapsed-days", "note", "Time is in days", evidence)


def similar_levels(review: Review) -> Results:
    model = review.model
    levels = {node: model.survey.levels[node] for node in model.formula.factors if node in model.survey.levels}
    found = {node: groups for node, own in levels.items() if (groups := _look_alikes(own))}
    if not found:
        return
    examples = [listing(map(code, map(repr, group)), 4) for groups in found.values() for group in groups]
    yield Finding(
        "similar-levels",
        "warning",
        f"Levels of {names(node.label for node in found)} differ only in case or spaces",
        f"These are fitted as separate levels: {'; '.join(examples[:3])}{'; and others' * (len(examples) > 3)}.",
        remedies=_with_levels_joined(review, list(found)),
        affects=("coefficients",),
        cause="levels spelt two ways",
        consequence=2.5,
    )


def _look_alikes(levels: Levels) -> list[list[str]]:
    spellings: dict[str, list[str]] = {}
    for text in levels.texts:
        spellings.setdefault("".join(plain(text).split()).casefold(), []).append(text)
    return [group for group in spellings.values() if len(group) > 1]


def _with_levels_joined(review: Review, factors: list[Node]) -> tuple[Remedy, ...]:
    model, tidied = review.model, {}
    for node in factors:
        inner = node.args[0] if node.kind == "category" else node
        inner_spaces = any(
            len({text.strip().lower() for text in g}) > 1 for g in _look_alikes(model.survey.levels[node])
        )
        spaces = "str.replace(' ', '')" if inner_spaces else "str.strip()"
        if (tidy := review.parse(f"C({inner.text}.{spaces}.str.lower())", "auto")) is None:
            return ()
        tidied[node] = tidy
    terms = [term for term in model.formula.terms if any(node in tidied for node in term)]
    formula = model.formula.without(terms)
    for term in terms:
        formula = formula.adding(tuple(tidied.get(node, node) for node in term))
    tried = review.attempt(formula)
    if tried is None or tried.rows != model.rows or any(_look_alikes(tried.survey.levels[n]) for n in tidied.values()):
        return ()
    before = sum(len(model.survey.levels[node]) for node in tidied)
    after = sum(len(tried.survey.levels[node]) for node in tidied.values())
    return (Remedy(f"If they mean the same, joining them takes the levels from {before:,} to {after:,}.", tried.cell),)


def row_numbers(review: Review) -> Results:
    """A saved index, which `.` took for a predictor."""
    model, sample = review.model, review.analysis.scan.sample
    places = sample.labels.to_numpy() if sample.labels.dtype.kind in "iu" else sample.ranks
    for span in model.layout.spans:
        values = sample.variables.get(span.term[0]) if span.is_column else None
        if values is None or len(values) < 5 or (start := values[0] - places[0]) not in (0, 1):
            continue
        if span.term[0].text in model.formula.right or not np.array_equal(values, places + start):
            continue
        review.row_numbers.append(span.start)
        tried = review.attempt(model.formula.without([span.term])) if len(model.formula.terms) > 1 else None
        scores = [r_squared(fit.rsquared) for fit in (review.inference, Inference(tried or model))]
        change = f"stays at {scores[0]}" if scores[0] == scores[1] else f"goes from {scores[0]} to {scores[1]}"
        yield Finding(
            "row-number",
            "note",
            f"{code(span.label)} only numbers the rows",
            f"The {code('.')} made it a predictor. That suits a trend over time, but not a saved index.",
            remedies=(Remedy(f"Without it, R² {change}.", tried.cell),) if tried and review.inference.total else (),
            consequence=2,
        )


def idle_terms(review: Review) -> Results:
    if idle := review.model.formula.idle:
        hint = f"For a difference, write {code(f'I(x - {idle[0]})')}."
        yield Finding("idle-term", "note", f"Subtracting {names(idle)} removed nothing", hint, consequence=0.6)


def outliers_removed(review: Review) -> Results:
    model, fences, everything = review.model, review.model.survey.selection.fences, review.analysis.with_outliers
    if fences is None or everything is None:
        return
    limits = f"{code(fences.response.label)} outside {trimmed(fences.low)} to {trimmed(fences.high)}"
    dropped, before = everything.rows - model.rows, dict(zip(everything.names, everything.coefficients, strict=True))
    if not dropped:
        yield Passed(f"No row has {limits}.")
        return
    scales = review.inference.errors if not model.penalised else np.abs(model.coefficients)
    moves = [
        (abs(after - before[name]) / scale, f" That moved {code(name)} {contrasted(before[name], after)}.")
        for name, after, scale in zip(model.names, model.coefficients, scales, strict=True)
        if name in before and scale > 0 and (name != "Intercept" or len(before) == 1)
    ]
    yield Finding(
        "outliers-removed",
        "note",
        f"{code('--outliers')} dropped {count(dropped, 'row')}",
        f"{'It has' if dropped == 1 else 'They have'} {limits}.{max(moves, default=(0, ''))[1]} "
        "Trimming on the response tends to flatten slopes.",
        consequence=0.9,
    )


def scales(review: Review) -> Results:
    spans = (span for span in review.model.layout.spans if span.is_column)
    spreads = {span.label: spread for span in spans if (spread := review.analysis.deviations[span.start]) > 0}
    if spreads and max(spreads.values()) > _FAR_APART * min(spreads.values()):
        large, small = max(spreads, key=spreads.__getitem__), min(spreads, key=spreads.__getitem__)
        evidence = (
            f"The SD of {code(large)} is {rounded(spreads[large])}, and that of {code(small)} is "
            f"{number(spreads[small])}. The solver rescales them, so no digits are lost."
        )
        yield Finding("scales", "note", "Scales are far apart", evidence, consequence=-1)


def approximations(review: Review) -> Results:
    if rough := review.model.survey.approximate:
        evidence = f"The data is read in parts, so {listing(rough)} come from a sketch that is within 0.1% in rank."
        yield Finding("approximate-quantiles", "note", "Some quantiles are approximate", evidence)
