"""The parts of the design that read the same in both languages."""

from functools import reduce

from ..design.layout import Span
from ..wording import listing
from .script import Script


def formula_text(script: Script, spans: list[Span]) -> str | None:
    """None if two factors would be spelt alike, and so be taken for one."""
    formula = script.model.formula
    factors = dict.fromkeys([formula.response, *(factor for span in spans for factor in span.term)])
    texts = {factor: script.term(factor) for factor in factors}
    if len(set(texts.values())) < len(texts):
        return None
    terms = [":".join(texts[factor] for factor in span.term) for span in spans]
    return f"{texts[formula.response]} ~ {' + '.join(terms if formula.intercept else ['0', *terms]) or '1'}"


def crossed(script: Script, blocks: list[str]) -> str:
    """The columns of a term, from those of its factors."""
    return reduce(lambda left, right: script.fill("cross({0}, {1})", left, right), blocks)


def explain_dropped(script: Script) -> None:
    if dropped := script.facts.dropped:
        script.comment(f"Aliased or constant, so left out: {listing(script.model.layout.names[c] for c in dropped)}.")
