"""The design in either language: a formula where that makes our columns in our order, or else a matrix."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from ..design.layout import Coding, Span
from ..wording import listing
from .script import Script, comment


class EstimatorText(NamedTuple):
    text: str  # defines `fit`
    needs_matrix: bool = False  # it works on `X` and `y`, after every row transform
    before: str = ""  # lines that need `X` before those transforms
    shown: str = ""  # where it has no errors, and so no usual table


class ErrorsText(NamedTuple):
    """A kind of errors, as the library gives it, and written out for the fits where the library's would differ."""

    library: str
    written_out: str


def formula_text(script: Script, agrees: Callable[[list[Span]], bool]) -> str | None:
    """Without the terms that the fit dropped. None where no formula gives just the other columns."""
    model = script.model
    dropped = script.recipe.dropped
    spans = [span for span in model.layout.spans if not set(span.columns) <= dropped.keys()]
    if any(set(span.columns) & dropped.keys() for span in spans) or not agrees(spans):
        return None
    components = [model.formula.response, *(component for span in spans for component in span.term)]
    values = {component: script.component(component, bare=True) for component in components}
    texts = {component: f"I({v.text})" if str(v).startswith("(") else v.text for component, v in values.items()}
    if len(set(texts.values())) < len(texts):  # two factors that are spelt alike would be taken for one
        return None
    terms = ["0"] * (not model.formula.intercept) + [
        ":".join(texts[component] for component in span.term) for span in spans
    ]
    _explain_dropped(script)
    return f"{texts[model.formula.response]} ~ {' + '.join(terms) or '1'}"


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
    model = script.model
    blocks = [script.say("intercept")] * model.formula.intercept
    for span in model.layout.spans:
        components = (_block(script, coding) for coding in span.codings)
        blocks.append(reduce("cross({}, {})".format, components))
    script.write("design", ",\n    ".join(blocks), script.number(model.formula.response).text)
    _explain_dropped(script)
    if dropped := script.recipe.dropped:
        script.write("drop", script.literal([column - (not model.formula.intercept) for column in dropped]))
    script.lines += [text.format_map(settings(script)) for text in then if text]


def _block(script: Script, coding: Coding) -> str:
    """One factor's columns, under our names."""
    values = script.component(coding.node)
    if coding.levels is None:
        return script.say("numbers", values.text, script.literal(coding.labels()))
    return script.say("dummies", values.text, script.literal(coding.labels()), script.literal(coding.contrast))


def _explain_dropped(script: Script) -> None:
    if dropped := script.recipe.dropped:
        script.lines.append(comment(f"Aliased or constant, so left out: {listing(dropped.values())}."))


def settings(script: Script) -> dict[str, object]:
    """What the texts of estimators, kinds of errors and row transforms may refer to."""
    model = script.model
    weights = model.request.expressions.get("weights")
    cluster = model.request.expressions.get("cluster")
    return {
        "weights": script.number(weights).text if weights else script.say("ones"),
        "groups": script.say("groups", script.value(cluster).text) if cluster else None,
        "step": "step" if script.recipe.has_gaps else script.say("row steps"),
        "rank": script.recipe.rank,
        "errors": model.covariance.name,
        "df": model.covariance.df,
        "lags": getattr(model.covariance, "lags", None),
        **model.parameters,
    }
