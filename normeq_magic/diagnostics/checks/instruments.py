"""Instruments that are weak, or that point to different answers."""

import numpy as np

from ...model.instruments import Instruments
from ...wording import code, listing, number, p_phrase, percent
from ..finding import Finding, Passed, Skipped
from ..review import Results, Review

_WEAK = 10  # Staiger and Stock's rule for the first stage's F
_DISAGREE = 0.01


def check(review: Review) -> Results:
    instruments = review.analysis.instruments
    if instruments is None or not instruments.names:
        return
    yield _strength(review, instruments)
    statistic, pvalue = instruments.tests["over_identification"]
    if pvalue < _DISAGREE:
        yield Finding(
            "instruments-disagree",
            "warning",
            "The instruments point to different answers",
            f"The over-identification statistic is {number(statistic)} ({p_phrase(pvalue)}). Either one of them "
            f"affects {code(review.model.formula.response.label)} by another path, or the effect differs between the "
            "rows that each of them moves.",
            affects=("coefficients",),
            cause="instruments that disagree",
            consequence=3,
        )
    elif np.isfinite(pvalue):
        yield Passed("The instruments agree with each other. That does not show that they are valid.")
    yield Skipped("instruments aim at effects, not at the closest fit", ("predictions",))


def _strength(review: Review, instruments: Instruments) -> Finding | Passed | Skipped:
    strengths = instruments.first_stage["conditional_fvalue"]
    if strengths.isna().any():
        return Skipped("too few clusters to test the instruments", ("coefficients",))
    least = float(strengths.min())
    kind = "first-stage F" if len(strengths) == 1 else "first-stage F, given the other instrumented columns,"
    if least >= _WEAK:
        return Passed(f"The instruments are strong: the least {kind} is {number(least)}.")
    name = code(strengths.idxmin())
    return Finding(
        "weak-instruments",
        "warning",
        f"The instruments hardly move {name}",
        f"Its {kind} is {number(least)}. Below {_WEAK}, the estimate leans towards that of least squares, and the "
        f"usual interval misses too often. {holding_interval(instruments)}".strip(),
        affects=("coefficients", "intervals"),
        cause="weak instruments",
        consequence=5 + _WEAK / (1 + least),
    )


def holding_interval(instruments: Instruments) -> str:
    """A sentence on Anderson and Rubin's; empty where there is none."""
    stretches = instruments.anderson_rubin
    if stretches is None:
        return ""
    level = instruments.model.level
    opening = f"The {percent(level)} Anderson–Rubin interval for {code(instruments.names[0])} holds at any strength"
    if not stretches:
        return f"{opening}, and is empty: no slope suits all the instruments."
    if stretches == [(-np.inf, np.inf)]:
        return f"{opening}, and takes in every value."
    return f"{opening}: {listing((f'{number(low)} to {number(high)}' for low, high in stretches), joiner='or')}."
