"""The report on one fit for each group."""

from functools import partial

import numpy as np
import pandas as pd

from ..design.selection import describe
from ..model.by_group import GroupFits
from ..wording import code, count, names, number, p_phrase, p_value, r_squared
from . import plots
from .coefficients import with_error
from .document import Collapsed, Document, Element, Heading, Picture, Row, Table, Text
from .plots.estimates import forest
from .plots.panels import Painter

_CHANCE = 0.05  # for all the slopes together
_MOST_FORESTS = 4
_MOST_TERMS = 12
_MOST_COLUMNS = 5
_MOST_ROWS = 60


def _slopes(fits: GroupFits) -> list[int]:
    """The positions of those that can be compared; that of the intercept if there is nothing else."""
    slopes = np.flatnonzero(fits.columns > 0).tolist() or range(len(fits.columns))
    return [position for position in slopes if fits.comparable[position]]


def forests(fits: GroupFits, table: pd.DataFrame) -> list[Painter]:
    by = fits.by.label
    own = (table.iloc[position :: len(fits.names)].set_axis(fits.levels.texts) for position in _slopes(fits))
    drawn = [rows.dropna(subset="estimate").sort_values("estimate") for rows in own]
    drawn = [rows for rows in drawn if len(rows)][:_MOST_FORESTS]
    return [partial(forest, rows, f"By {by}", rows["term"].iloc[0]) for rows in drawn]


def groups_document(fits: GroupFits, differences: pd.DataFrame, painters: list[Painter]) -> Document:
    options = fits.request.options.given()
    settings = "".join(
        f" · {code(f'--{name} {options[name]}')}" for name in ("cov", "cluster", "weights") if name in options
    )
    size = f"{count(len(fits.levels), 'group')}, {count(int(fits.rows.sum()), 'row')}"
    alt = f"Each group's estimate and interval, by {code(fits.by.label)}."
    return [
        Text(code(fits.formula.text), "title"),
        Text(f"One fit for each {code(fits.by.label)}{settings} · {size}", "subtitle"),
        _sentence(fits, differences),
        *_left_out(fits),
        Text("Across the groups", "heading"),
        _summary(fits, differences),
        *([Picture(partial(plots.png, list, painters), alt)] if painters else []),
        _each_group(fits),
        Text(f"No group's assumptions have been checked. {code('.fits[group]')} has its whole report.", "muted"),
    ]


def _sentence(fits: GroupFits, differences: pd.DataFrame) -> Text:
    pvalues = differences["pvalue"].iloc[_slopes(fits)].dropna()
    if pvalues.empty:
        return Text("Whether the groups differ cannot be tested: that takes two with a coefficient in common.", "muted")
    differing = pvalues[pvalues < _CHANCE / len(pvalues)]
    if differing.empty:
        return Text(f"The estimates of {names(pvalues.index)} differ between groups by no more than chance.", "calm")
    others = f" Those of {names(pvalues.index.drop(differing.index))} do not." * (len(differing) < len(pvalues))
    evidence = p_phrase(differing.max())
    return Text(f"The estimates of {names(differing.index)} differ by more than chance ({evidence}).{others}", "calm")


def _left_out(fits: GroupFits) -> list[Element]:
    texts = np.array(fits.levels.texts, object)
    empty = np.isnan(fits.estimates).all(axis=1)
    small = np.setdiff1d(np.flatnonzero(empty), list(fits.refusals))
    lacking = np.flatnonzero(np.isnan(fits.estimates).any(axis=1) & ~empty)
    sentences = []
    if len(small):
        sentences.append(f"{count(len(small), 'group is', 'groups are')} too small to fit: {names(texts[small])}.")
    for group, message in list(fits.refusals.items())[:1]:
        sentences.append(f"{count(len(fits.refusals), 'group')} cannot be fitted. For {code(texts[group])}: {message}")
    if len(lacking):
        lack = count(len(lacking), "group lacks", "groups lack")
        sentences.append(f"{lack} a level or a column's variation, and so some estimates: {names(texts[lacking])}.")
    if len(own := np.array(fits.names)[~fits.comparable]):
        sentences.append(f"Each group has its own centre, scale or knots, so {names(own)} cannot be compared.")
    if left_out := describe(fits.data.left_out):
        sentences.append(f"Of the table's rows, {left_out}.")
    return [Text(sentence, "muted") for sentence in sentences]


def _summary(fits: GroupFits, differences: pd.DataFrame) -> Table:
    rows = []
    for name, estimates, pvalue in zip(fits.names, fits.estimates.T, differences["pvalue"], strict=True):
        known = estimates[np.isfinite(estimates)]
        figures = np.quantile(known, [0, 0.25, 0.5, 0.75, 1]) if len(known) else np.full(5, np.nan)
        rows.append(Row([code(name), f"{len(known):,}", *map(number, figures), p_value(pvalue)]))
    titles = map(Heading, ("Groups", "Least", "25%", "Median", "75%", "Greatest"))
    return Table([Heading("Term", "name"), *titles, Heading("p, all equal", "right")], rows[:_MOST_TERMS])


def _each_group(fits: GroupFits) -> Collapsed:
    shown = fits.estimates[:, :_MOST_COLUMNS]
    rows = [
        Row([code(text), f"{size:,}", *map(with_error, estimates, errors, strict=False), r_squared(rsquared)])
        for text, size, estimates, errors, rsquared in zip(
            fits.levels.texts[:_MOST_ROWS], fits.rows, shown, fits.errors, fits.rsquared, strict=False
        )
    ]
    titles = [Heading(title, "right") for title in ("Rows", *map(code, fits.names[:_MOST_COLUMNS]), "R²")]
    table = Table([Heading(code(fits.by.label), "name"), *titles], rows)
    return Collapsed("Each group", [table, Text(f"All of it is in {code('.params')} and {code('.table')}.", "muted")])
