"""The design in either language: a formula where that makes our columns in our order, or else a matrix."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from ..design.layout import Coding, Span
from ..wording import listing
from .script import Script, comment


class Estimator(NamedTuple):
    text: str  # defines `fit`
    needs_matrix: bool = False  # it works on `X` and `y`, after every row transform
    before: str = ""  # lines that need `X` before those transforms
    shown: str = ""  # where it has no errors, and so no usual table


class Errors(NamedTuple):
    """A kind of errors, as the library gives it, and written out for the fits where the library's would differ."""

    library: str
    written_out: str


def formula_text(script: Script, agrees: Callable[[list[Span]], bool]) -> str | None:
    """Without the terms that the fit dropped. None where no formula gives just the other columns."""
    facts = script.facts
    spans = [span for span in facts.spans if not set(span.columns) <= facts.dropped.keys()]
    if any(set(span.columns) & facts.dropped.keys() for span in spans) or not agrees(spans):
        return None
    factors = [facts.formula.response, *(factor for span in spans for factor in span.term)]
    values = {factor: script.factor(factor, bare=True) for factor in factors}
    texts = {factor: f"I({v.text})" if str(v).startswith("(") else v.text for factor, v in values.items()}
    if len(set(texts.values())) < len(texts):  # two factors that are spelt alike would be taken for one
        return None
    terms = ["0"] * (not facts.formula.intercept) + [":".join(texts[factor] for factor in span.term) for span in spans]
    _explain_dropped(script)
    return f"{texts[facts.formula.response]} ~ {' + '.join(terms) or '1'}"


def has_margins(spans: list[Span], intercept: bool) -> bool:
    """Whether each factor in an interaction has its margin and a baseline. All systems then choose the same columns."""
    terms = {frozenset(span.term) for span in spans}
    has_constant = intercept
    for span in spans:
        for coding in (coding for coding in span.codings if coding.levels is not None):
            margin = frozenset(span.term) - {coding.node}
            if not (coding.contrast and margin in terms if margin else coding.contrast == has_constant):
                return False
            has_constant = True
    return True


def write_matrix(script: Script, *then: str) -> None:
    """Defines `X` and `y`, and adds these texts."""
    facts = script.facts
    blocks = [script.say("intercept")] * facts.formula.intercept
    for span in facts.spans:
        factors = (_block(script, coding) for coding in span.codings)
        blocks.append(reduce("cross({}, {})".format, factors))
    script.write("design", ",\n    ".join(blocks), script.number(facts.formula.response).text)
    _explain_dropped(script)
    if facts.dropped:
        script.write("drop", script.literal([column - (not facts.formula.intercept) for column in facts.dropped]))
    script.lines += [text.format_map(settings(script)) for text in then if text]


def _block(script: Script, coding: Coding) -> str:
    """One factor's columns, under our names."""
    values = script.factor(coding.node)
    if coding.levels is None:
        return script.say("numbers", values.text, script.literal(coding.labels()))
    return script.say("dummies", values.text, script.literal(coding.labels()), script.literal(coding.contrast))


def _explain_dropped(script: Script) -> None:
    if dropped := script.facts.dropped:
        script.lines.append(comment(f"Aliased or constant, so left out: {listing(dropped.values())}."))


def settings(script: Script) -> dict[str, object]:
    """What the texts of estimators, kinds of errors and row transforms may refer to."""
    facts = script.facts
    weights = facts.expressions.get("weights")
    cluster = facts.expressions.get("cluster")
    return {
        "weights": script.number(weights).text if weights else script.say("ones"),
        "groups": script.say("groups", script.value(cluster).text) if cluster else None,
        "step": "step" if facts.timeline and facts.timeline.skipped else script.say("row steps"),
        **{name: getattr(facts, name) for name in ("rank", "penalty", "rho", "lags", "errors", "df")},
    }
