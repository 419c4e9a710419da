"""Polars and DuckDB queries. They run again for each pass, and must give the same rows in the same order."""

from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa

from .arrow import polars_date_columns, polars_to_arrow
from .batches import ArrowStream, part_size, regrouped
from .stream import Checksums, Part, check_same, checksums, reading

_RESULT = "the query's result"


class Query(ArrowStream):
    remedy: str  # for rows in no fixed order
    _seen: dict[int, Checksums]  # by part
    _kept: list[Part]  # a result that fits in one part, which need not be computed again

    @abstractmethod
    def batches(self, names: Sequence[str], size: int) -> Iterator[pa.Table]:
        """These columns, in batches of about this size."""

    def _prepare(self) -> None:
        self._seen, self._kept = {}, []

    def tables(self, names: Sequence[str], size: int) -> Generator[tuple[str, pa.Table], None, None]:
        with reading("The query's result"):
            for table in regrouped(self.batches(names, size), size):
                yield _RESULT, table

    def parts(self) -> Generator[Part, None, None]:
        if self._kept:
            yield from self._kept
            return
        number = 0
        with closing(super().parts()) as parts:
            for part in parts:
                self._check(number, checksums(part.table))
                if number == 0 and len(part.table) < part_size(self.selected):
                    self._kept.append(part)
                yield part
                number += 1
        self._check(number, {})  # the rows must also end where they did

    def _check(self, number: int, found: Checksums) -> None:
        check_same(self._seen.setdefault(number, found), found, _RESULT, self.remedy)


class PolarsQuery(Query):
    remedy = "sort the query by a unique key, or .collect() it, or .sink_parquet() it and fit the file"

    def __init__(self, query: Any) -> None:
        self.query, self.schema = query.clone(), query.collect_schema()
        self.names = self.schema.names()

    def batches(self, names: Sequence[str], size: int) -> Iterator[pa.Table]:
        import polars as pl

        chosen = self.query.select(pl.nth(list(map(self.names.index, names))))  # Polars reads some names as patterns
        return map(polars_to_arrow, chosen.collect_batches(chunk_size=size))

    def _date_columns(self) -> list[str]:
        return polars_date_columns(self.schema)


class DuckDBRelation(Query):
    remedy = "ORDER BY a unique key, or store the result as a table or a Parquet file and fit that"

    def __init__(self, relation: Any) -> None:
        self.relation, self.names = relation, relation.columns

    def batches(self, names: Sequence[str], size: int) -> Iterator[pa.Table]:
        quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
        with self.relation.project(quoted).to_arrow_reader(size) as reader:
            yield from map(pa.table, reader)

    def _date_columns(self) -> list[str]:
        kinds = zip(self.names, map(str, self.relation.types), strict=True)
        return [name for name, kind in kinds if kind in ("DATE", "VARCHAR") or kind.startswith("TIMESTAMP")]
