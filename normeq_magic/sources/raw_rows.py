"""Some rows of some columns: what every source hands out."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..summaries import Array
from .columns import Coded, Column, from_series

INDEX = "index"
"""What the row labels are called, unless a column has that name."""


@dataclass(frozen=True, eq=False)
class RawRows:
    """A window on columns of equal length. A column is sliced only when it is asked for."""

    columns: Mapping[Hashable, Column]
    index: pd.Index
    window: slice

    @classmethod
    def of(cls, columns: Mapping[Any, Column], index: pd.Index) -> RawRows:
        return cls(columns, index, slice(0, len(index), 1))

    def __getstate__(self) -> dict[str, Any]:
        """Without the categories and labels of rows that were never passed in."""
        columns = {key: cells.pruned() if isinstance(cells, Coded) else cells for key, cells in self.columns.items()}
        return vars(self) | {"columns": columns, "index": own_labels(self.index)}

    def __len__(self) -> int:
        return len(range(self.window.start, self.window.stop, self.window.step))

    def __contains__(self, key: Hashable) -> bool:
        return key in self.columns

    def __getitem__(self, key: Hashable) -> Column:
        if key == INDEX and key not in self.columns:
            return from_series(pd.Series(self.labels.to_flat_index()), INDEX)
        return self.columns[key][self.window]

    @property
    def labels(self) -> pd.Index:
        return self.index[self.window]

    def rows(self, start: int, stop: int, step: int = 1) -> RawRows:
        span = range(self.window.start, self.window.stop, self.window.step)[start:stop:step]
        return RawRows(self.columns, self.index, slice(span.start, span.stop, span.step))

    def spaced(self, count: int) -> RawRows:
        """About `count` rows, evenly spread."""
        return self.rows(0, len(self), max(1, len(self) // count))

    def take(self, rows: Array) -> RawRows:
        return RawRows.of({key: self[key][rows] for key in self.columns}, self.labels[rows])

    def adding(self, columns: Mapping[Hashable, Column]) -> RawRows:
        """With more columns. Only for a table whose window is all of its rows."""
        return replace(self, columns={**self.columns, **columns})


def own_labels(index: pd.Index) -> pd.Index:
    """A slice of an index remembers the labels of the rows that were cut off. This forgets them."""
    if isinstance(index, pd.MultiIndex):
        index = index.remove_unused_levels()
        return index.set_levels([own_labels(level) for level in index.levels])
    return index.remove_unused_categories() if isinstance(index, pd.CategoricalIndex) else index
