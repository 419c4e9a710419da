"""The table that --predict adds."""

import numpy as np
import pandas as pd

from ..wording import code, count, number, percent
from .coefficients import digits_for
from .document import Block, Column, Row, Table, Text

_SHOWN = 10


def predictions_section(
    table: pd.DataFrame, response: str, original: str | None, level: float, kind: str
) -> list[Block]:
    columns, shown = [Column("Row", "name")], table.iloc[:_SHOWN]
    cells = [[code(label)] for label in shown.index]
    for suffix, name in {"": response, **({"_original": original} if original else {})}.items():
        centres, lows, highs = (shown[key + suffix].to_numpy() for key in ("predicted", "lower", "upper"))
        bounded = bool(np.isfinite(lows).any())
        columns += [Column(code(name)), *[Column(f"{percent(level)} {kind} interval", "right")] * bounded]
        for row, centre, low, high in zip(cells, centres, lows, highs, strict=True):
            estimate, lower, upper = (
                number(value, digits_for(value, (high - low) / 4)) for value in (centre, low, high)
            )
            row += [estimate, *[f"{lower} to {upper}" if np.isfinite(low) else ""] * bounded]
    for row, outside, centre in zip(cells, shown["extrapolated"], shown["predicted"], strict=True):
        row.append("▲ extrapolated" if outside else "an input is missing" if np.isnan(centre) else "")
    notes = [f"All {len(table):,} rows are in {code('.predictions')}."]
    if outside := int(table["extrapolated"].sum()):
        notes.insert(
            0,
            f"{count(outside, 'row')} of {len(table):,} {'lies' if outside == 1 else 'lie'} beyond the data that was fitted.",
        )
    if original:
        notes.insert(0, f"{code(original)} is the mean, corrected for retransformation.")
    return [
        Text("Predictions", "heading"),
        Table([*columns, Column("", "text")], list(map(Row, cells))),
        Text(" ".join(notes), "muted"),
    ]
