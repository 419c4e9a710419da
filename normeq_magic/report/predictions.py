"""The tables that --predict and --test add."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..design.selection import Reason, phrase
from ..model.original import Score
from ..wording import BLANK, code, count, listing, number, percent, r_squared
from .coefficients import digits_for
from .document import Collapsed, Element, Heading, Row, Table, Text

_SHOWN = 10


class Predictions(NamedTuple):
    table: pd.DataFrame
    response: str
    original: str | None  # what is inside a log or square root; its columns end in _original
    level: float
    kind: str
    gaps: Sequence[Reason | None]  # for each row, if any has no prediction

    def cells(self, original: bool) -> tuple[list[str], list[str]]:
        """The estimates and the intervals of the rows shown."""
        columns = [name + ("_original" if original else "") for name in ("predicted", "lower", "upper")]
        estimates = []
        intervals = []
        for values in self.table.iloc[:_SHOWN][columns].to_numpy():
            error = (values[2] - values[1]) / 4
            centre, low, high = (number(value, digits_for(value, error)) for value in values)
            estimates.append(centre)
            intervals.append(f"{low} to {high}" if np.isfinite(error) else "")
        return estimates, intervals

    def labels(self, positions: Sequence[int] | slice = slice(_SHOWN)) -> list[str]:
        return [code(str(label).removesuffix(" 00:00:00")) for label in self.table.index[positions]]

    def causes(self) -> list[str]:
        """A sentence for each reason why rows have no prediction, unless the rows shown say it all."""
        sentences = []
        for reason in dict.fromkeys(filter(None, self.gaps[_SHOWN:])):
            rows = self.labels([row for row, own in enumerate(self.gaps) if own == reason])
            cause = phrase(reason, len(rows))
            sentences.append(f"No prediction for {count(len(rows), 'row')} that {cause}: {listing(rows)}.")
        return sentences


def _remarks(*predictions: Predictions) -> list[str]:
    outside = np.any([own.table["extrapolated"].iloc[:_SHOWN] for own in predictions], axis=0)
    causes = {row: phrase(gap, 1) for own in predictions for row, gap in enumerate(own.gaps[:_SHOWN]) if gap}
    return [causes.get(row, "▲ extrapolated" * bool(beyond)) for row, beyond in enumerate(outside)]


def _table(columns: list[tuple[Heading, list[str]]]) -> Table:
    rows = zip(*(cells for _, cells in columns), strict=True)
    return Table([column for column, _ in columns], [Row(cells) for cells in rows])


def predictions_section(predictions: Predictions, held_in: str = ".predictions") -> list[Element]:
    table, response, original, level, kind, _ = predictions
    if table.empty:
        return [Text("There are no rows to predict.", "muted")]
    columns = [(Heading("Row", "name"), predictions.labels())]
    for name in (response, original) if original else (response,):
        estimates, intervals = predictions.cells(original=name == original)
        columns += [
            (Heading(code(name)), estimates),
            (Heading(f"{percent(level)} {kind} interval", "right"), intervals),
        ]
    notes = [f"{code(original)} is the mean, corrected for retransformation."] if original else []
    if outside := int(table["extrapolated"].sum()):
        notes.append(f"{count(outside, 'row lies', 'rows lie')} beyond the data that was fitted.")
    notes += predictions.causes()
    whole = f"All {len(table):,} rows are" if len(table) > _SHOWN else "The table is"
    notes.append(f"{whole} in {code(held_in)}.")
    return [_table([*columns, (Heading("", "text"), _remarks(predictions))]), Text(" ".join(notes), "muted")]


def compared_predictions(by_label: Mapping[str, Predictions]) -> list[Element]:
    """Side by side in original units, with each model's intervals folded."""
    first = next(iter(by_label.values()))
    if first.table.empty:
        return predictions_section(first)
    units = {label: found.original or found.response for label, found in by_label.items()}
    shared = len(set(units.values())) == 1
    columns = [(Heading("Row", "name"), first.labels())]
    folds: list[Element] = []
    for label, found in by_label.items():
        title = code(label) if shared else f"{code(label)}: {code(units[label])}"
        columns.append((Heading(title), found.cells(original=bool(found.original))[0]))
        folds.append(
            Collapsed(f"{code(label)}: intervals", predictions_section(found, f".fits[{label!r}].predictions"))
        )
    remarks = _remarks(*by_label.values())
    notes = [f"Each is the predicted mean of {code(first.original or first.response)}."] * shared
    notes += dict.fromkeys(cause for found in by_label.values() for cause in found.causes())
    return [_table([*columns, (Heading("", "text"), remarks)]), *[Text(" ".join(notes), "muted")] * bool(notes), *folds]


def scores_section(by_label: Mapping[str, Score | None]) -> list[Element]:
    """A row for each model that was scored. One alone has no label."""
    rows = [
        Row(
            [
                *[code(label)] * bool(label),
                code(score.units),
                number(score.rmse),
                number(score.mae),
                r_squared(score.r2),
                percent(score.coverage) if score.coverage >= 0 else BLANK,
                *(f"{rows:,}" for rows in (score.rows, score.skipped, score.extrapolated)),
            ]
        )
        for label, score in by_label.items()
        if score
    ]
    labels = [*[Heading("Model", "name")] * any(by_label), Heading("Units", "name")]
    figures = ("RMSE", "MAE", "R²", "Coverage", "Rows", "Skipped", "Extrapolated")
    table = Table([*labels, *(Heading(title, "right") for title in figures)], rows)
    return [Text("Test set", "heading"), table] if rows else []
