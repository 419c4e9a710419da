"""What was done to the data on its way in."""

import numpy as np

from ...design.spelling import Dates, Numbers, plain
from ...wording import code, contrasted, count, listing, names, number, percent, trimmed
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review, remedy

_MANY_MISSING = 0.05
_FAR_APART = 1e6


def missing_rows(review: Review) -> Results:
    model, left_out = review.model, review.model.data.totals.left_out
    lost = sum(rows for reason, rows in left_out.items() if reason.kind in ("missing", "undefined"))
    if not lost:
        yield Passed("No row lacks a value.")
        return
    considered = model.rows + sum(rows for reason, rows in left_out.items() if reason.kind not in ("lacks", "where"))
    lacking = sorted(
        ((rows, reason.subject) for reason, rows in left_out.items() if reason.kind == "lacks"), reverse=True
    )
    evidence = "Missing or not finite: " + listing((f"{code(name)} in {rows:,}" for rows, name in lacking), 12) + "."
    many = lost > _MANY_MISSING * considered
    yield Finding(
        "missing-rows",
        "warning" if many else "note",
        f"{lost:,} of {considered:,} rows ({percent(lost / considered)}) {'is' if lost == 1 else 'are'} left out",
        evidence + " The results describe only the complete rows, which may differ from the rest." * many,
        _without_gaps(review, lacking[0][1], lost) if many else (),
        ("coefficients",),
        5 * lost / considered,
    )


def _without_gaps(review: Review, subject: str, lost: int) -> tuple[Remedy, ...]:
    formula = review.model.formula
    terms = [term for term in formula.terms if any(subject in node.inputs or subject == node.text for node in term)]
    tried = review.attempt(formula.without(terms)) if 0 < len(terms) < len(formula.terms) else None
    if tried is None or tried.rows - review.model.rows < lost / 3:
        return ()
    return (remedy(f"Without {code(subject)}, the rows go from {review.model.rows:,} to {tried.rows:,}.", tried),)


def typed_text(review: Review) -> Results:
    sentences = []
    for reading in {reading.column.value: reading for reading in review.model.survey.readings.values()}.values():
        name, parser = code(reading.column.value), reading.parser
        if parser is None:
            sentences.append(
                f"{name} holds digits, read as categories; write {code(f'I({reading.column.text})')} for numbers."
            )
            continue
        shown = ""
        if reading.example:
            value = parser([plain(reading.example[1:-1])])[0]
            if isinstance(parser, Numbers) and np.isfinite(value):
                shown = f" ({reading.example} is {value:.15g})"
            elif isinstance(parser, Dates) and not np.isnat(value):
                shown = f" ({reading.example} is {value.astype('M8[D]').item():%d %B %Y})"
        markers = f", with {count(reading.markers, 'cell')} such as n/a as missing" if reading.markers else ""
        sentences.append(f"{name} is read as {'dates' if isinstance(parser, Dates) else 'numbers'}{shown}{markers}.")
    if sentences:
        yield Finding("text-read", "note", "Text was converted", " ".join(sentences), consequence=0.5)


def dates(review: Review) -> Results:
    model, kinds = review.model, review.model.survey.kinds
    nodes = (model.formula.response, *model.formula.factors)
    timed = {node.value: kinds[node] for node in nodes if kinds.get(node) in ("date", "duration")}
    if timed:
        origin = model.survey.state.origin
        start = "" if origin is None else str(origin.astype("M8[s]")).replace("T", " ").removesuffix(" 00:00:00")
        since = f", dates from {start}" if "date" in timed.values() else ""
        verb = "is" if len(timed) == 1 else "are"
        yield Finding(
            "elapsed-days", "note", "Time is in days", f"{names(timed)} {verb} counted in elapsed days{since}."
        )


def similar_levels(review: Review) -> Results:
    for node in (node for node in review.model.formula.factors if node in review.model.survey.levels):
        spellings: dict[str, list[str]] = {}
        for text in review.model.survey.levels[node].texts:
            spellings.setdefault("".join(plain(text).split()).casefold(), []).append(text)
        groups = [listing(code(repr(text)) for text in group) for group in spellings.values() if len(group) > 1]
        if groups:
            inner = node.args[0] if node.kind == "category" else node
            tidy = (
                f"df[{inner.value!r}] = df[{inner.value!r}].str.strip().str.lower()" if inner.kind == "column" else ""
            )
            yield Finding(
                "similar-levels",
                "warning",
                f"Levels of {code(node.label)} differ only in case or spaces",
                f"{'; '.join(groups[:3])} are fitted as separate levels."
                + (f" If they mean the same, join them first: {code(tidy)}" if tidy else ""),
                affects=("coefficients",),
                consequence=2.5,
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
    evidence = f"They have {limits}.{max(moves, default=(0, ''))[1]} Trimming on the response tends to flatten slopes."
    yield Finding(
        "outliers-removed", "note", f"{code('--outliers')} dropped {count(dropped, 'row')}", evidence, consequence=0.9
    )


def scales(review: Review) -> Results:
    model, deviations = review.model, review.analysis.deviations
    columns = [c for c in model.kept.tolist() if c and deviations[c] > 0 and _is_plain(review, c)]
    if len(columns) > 1:
        small, large = min(columns, key=deviations.__getitem__), max(columns, key=deviations.__getitem__)
        if deviations[large] > _FAR_APART * deviations[small]:
            first, second = (
                f"{code(model.layout.names[c])} has an SD of {number(deviations[c])}" for c in (large, small)
            )
            evidence = f"{first} and {second}. The solver rescales them, so no digits are lost."
            yield Finding("scales", "note", "Scales are far apart", evidence, consequence=-1)


def _is_plain(review: Review, design_column: int) -> bool:
    span = review.model.layout.span_of[design_column]
    return span.is_number and span.term[0].kind == "column"


def approximations(review: Review) -> Results:
    if rough := review.model.survey.approximate:
        evidence = f"The data is read in parts, so {listing(rough)} come from a sketch that is within 0.1% in rank."
        yield Finding("approximate-quantiles", "note", "Some quantiles are approximate", evidence)
