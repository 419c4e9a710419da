"""Summaries of row blocks, and how two of them become one.

Every pass over the data returns a summary for each block. Arrays and numbers add up, lists join,
dicts and tuples merge entry by entry, None is nothing, and any other class defines `+`.
"""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


def merge(earlier: Any, later: Any) -> Any:
    if earlier is None or later is None:
        return later if earlier is None else earlier
    if isinstance(earlier, dict):
        return {key: merge(earlier.get(key), later.get(key)) for key in earlier | later}
    if isinstance(earlier, tuple):
        merged = map(merge, earlier, later, strict=True)
        return type(earlier)(*merged) if hasattr(earlier, "_fields") else tuple(merged)
    return earlier + later


@dataclass(frozen=True)
class Extent:
    """The least and greatest of some values."""

    least: Any
    greatest: Any

    def __add__(self, other: Extent) -> Extent:
        return Extent(min(self.least, other.least), max(self.greatest, other.greatest))
