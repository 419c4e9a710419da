"""Levels that look like one level spelt in several ways, and levels that hold a handful of rows."""

import numpy as np

from ...design.layout import Span
from ...design.levels import Levels
from ...formula.nodes import Node
from ...formula.unwrapping import uncategorised
from ...summaries import Array
from ...text.spelling import plain
from ...wording import code, count, listing, names
from ..context import CONTROL_LEVELS
from ..finding import Finding, Remedy
from ..review import Results, Review

_HANDFUL = 4  # rows
_USUAL = 3  # times a handful, for the median level: a design with three rows to each level has no rare one


def look_alikes(review: Review) -> Results:
    model = review.model
    levels = {node: model.survey.levels[node] for node in model.formula.components if node in model.survey.levels}
    found = {node: groups for node, own in levels.items() if (groups := _look_alikes(own))}
    if not found:
        return
    examples = [listing(map(code, map(repr, group)), 4) for groups in found.values() for group in groups]
    yield Finding(
        "similar-levels",
        "warning",
        f"Levels of {names(node.label for node in found)} differ only in case, spaces or a full stop",
        f"These are fitted as separate levels: {'; '.join(examples[:3])}{'; and others' * (len(examples) > 3)}.",
        remedies=_with_levels_joined(review, found),
        affects=("coefficients",),
        cause="levels spelt two ways",
        consequence=2.5,
    )


def _look_alikes(levels: Levels) -> list[list[str]]:
    spellings: dict[str, list[str]] = {}
    for text in levels.texts:
        spellings.setdefault("".join(plain(text).split()).casefold().removesuffix("."), []).append(text)
    return [group for group in spellings.values() if len(group) > 1]


def _tidied(node: Node, groups: list[list[str]]) -> str:
    """An expression that gives each group one spelling, with no more steps than that takes."""
    texts = [text.strip().lower() for group in groups for text in group]
    stops = ".str.removesuffix('.')" if any(text.endswith(".") for text in texts) else ""
    inner_spaces = len({text.removesuffix(".") for text in texts}) > len(groups)
    spaces = ".str.replace(' ', '')" if inner_spaces else ".str.strip()"
    return f"C({uncategorised(node).text}{spaces}.str.lower(){stops})"


def _with_levels_joined(review: Review, found: dict[Node, list[list[str]]]) -> tuple[Remedy, ...]:
    model = review.model
    tidied = {}
    for node, groups in found.items():
        if (tidy := review.trials.parse(_tidied(node, groups), "auto")) is None:
            return ()
        tidied[node] = tidy
    if (tried := review.trials.on_same_rows(model.formula.replacing(tidied))) is None:
        return ()
    joined = [tried.model.survey.levels[node] for node in tidied.values()]
    if any(_look_alikes(levels) or len(levels) < 2 for levels in joined):  # one is left of genotypes AA, Aa and aa
        return ()
    before = sum(len(model.survey.levels[node]) for node in tidied)
    after = before - sum(len(group) - 1 for groups in found.values() for group in groups)
    return (Remedy(f"If they mean the same, joining them takes the levels from {before:,} to {after:,}.", tried.cell),)


def rare(review: Review) -> Results:
    model = review.model
    cluster = model.survey.cluster
    for span in model.layout.spans:
        coding = span.codings[0]
        if len(span.term) > 1 or coding.levels is None or (cluster and cluster.inputs == span.inputs):
            continue
        sizes = review.analysis.scan.level_rows[span.columns]
        sizes = np.append(model.rows - sizes.sum(), sizes) if coding.contrast else sizes
        if 0 < sizes.min() <= _HANDFUL and np.quantile(sizes, 0.5, method="higher") >= _USUAL * _HANDFUL:
            yield _rare(review, span, coding.levels, sizes.astype(int))


def _rare(review: Review, span: Span, levels: Levels, sizes: Array) -> Finding:
    few = np.flatnonzero(sizes <= _HANDFUL)
    contrast = span.codings[0].contrast
    remedies: tuple[Remedy, ...] = ()
    title = f"{code(span.label)} has {count(len(few), 'level')} with a handful of rows"
    evidence = listing(f"{code(levels.texts[level])} has {sizes[level]}" for level in few)
    evidence += ". An effect that rests on so few says more about those rows than about the level."
    claimed = np.isin(review.model.reported, span.start + few - contrast) & (review.inference.pvalues < 0.01)
    misleads = span.size < CONTROL_LEVELS and bool(claimed.any())
    if contrast and few[0] == 0:
        misleads = True
        title = f"The baseline of {code(span.label)}, {code(levels.texts[0])}, has only {count(sizes[0], 'row')}"
        evidence = "Every other level is measured from it, so all their effects share its noise."
        remedies = _on_a_common_baseline(review, levels, sizes)
    elif misleads:
        remedies = _lumped(review, levels, sizes)
    return Finding(
        "rare-levels",
        "warning" if misleads else "note",
        title,
        evidence,
        remedies=remedies,
        affects=("coefficients",) if misleads else (),
        cause="a rare level",
        consequence=1.1 if misleads else 0.3,
    )


def _lumped(review: Review, levels: Levels, sizes: Array) -> tuple[Remedy, ...]:
    """Offered if the pool is no longer a handful."""
    node = levels.node
    pooled = sizes[sizes <= _HANDFUL].sum()
    lumped = review.trials.parse(f"lump({uncategorised(node).text}, {_HANDFUL + 1})")
    if pooled <= _HANDFUL or lumped is None:
        return ()
    tried = review.trials.on_same_rows(review.model.formula.replacing({node: lumped}))
    return (Remedy(f"With {code(lumped.text)}, they make one level of {pooled:,} rows.", tried.cell),) if tried else ()


def _on_a_common_baseline(review: Review, levels: Levels, sizes: Array) -> tuple[Remedy, ...]:
    node = levels.node
    common = levels.texts[sizes.argmax()]
    based = review.trials.parse(f"C({uncategorised(node).text}, base={common!r})", "auto")
    if based is None or (tried := review.trials.on_same_rows(review.model.formula.replacing({node: based}))) is None:
        return ()
    return (
        Remedy(f"The baseline {code(common)} has {count(sizes.max(), 'row')}, and the fit stays the same.", tried.cell),
    )
