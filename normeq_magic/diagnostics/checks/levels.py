"""Levels that look like one level spelt in several ways."""

from ...design.levels import Levels
from ...formula.nodes import Node
from ...text.spelling import plain
from ...wording import code, listing, names
from ..finding import Finding, Remedy
from ..review import Results, Review


def check(review: Review) -> Results:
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
    return f"C({(node.args[0] if node.kind == 'category' else node).text}{spaces}.str.lower(){stops})"


def _with_levels_joined(review: Review, found: dict[Node, list[list[str]]]) -> tuple[Remedy, ...]:
    model = review.model
    tidied = {}
    for node, groups in found.items():
        if (tidy := review.trials.parse(_tidied(node, groups), "auto")) is None:
            return ()
        tidied[node] = tidy
    terms = [term for term in model.formula.terms if any(node in tidied for node in term)]
    formula = model.formula.without(terms)
    for term in terms:
        formula = formula.adding(tuple(tidied.get(node, node) for node in term))
    if (tried := review.trials.on_same_rows(formula)) is None:
        return ()
    joined = [tried.model.survey.levels[node] for node in tidied.values()]
    if any(_look_alikes(levels) or len(levels) < 2 for levels in joined):  # one is left of genotypes AA, Aa and aa
        return ()
    before = sum(len(model.survey.levels[node]) for node in tidied)
    after = before - sum(len(group) - 1 for groups in found.values() for group in groups)
    return (Remedy(f"If they mean the same, joining them takes the levels from {before:,} to {after:,}.", tried.cell),)
