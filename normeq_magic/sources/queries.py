"""Polars and DuckDB queries. They run again for each pass, and must give the same rows in the same order."""

from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa
lazy import polars as pl

from ..errors import NormeqError
from .arrow import in_declared_order, polars_to_arrow, with_wide_integers
from .batches import ArrowStream, part_size, regrouped
from .stream import Checksums, Part, check_same, checksums, reading

_RESULT = "the query's result"


class Query(ArrowStream):
    query: Any
    remedy: str  # for rows in no fixed order
    _seen: dict[int, Checksums]  # by part
    _kept: list[Part]  # a result that fits in one part, which need not be computed again

    @abstractmethod
    def batches(self, names: Sequence[str], size: int) -> Iterator[pa.Table]:
        """These columns, in batches of about this size."""

    def _prepare(self) -> None:
        self._seen = {}
        self._kept = []

    def __getstate__(self) -> dict[str, Any]:
        """A query may hold a whole table, and a result that is kept needs none."""
        return self._only_selected() | {"query": None} if self._kept else vars(self)

    def tables(self, names: Sequence[str], size: int) -> Generator[tuple[str, pa.Table]]:
        with reading("The query's result"):
            for table in regrouped(self.batches(names, size), size):
                yield _RESULT, table

    def parts(self) -> Generator[Part]:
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
    each_row_once = ".unique(maintain_order=True)"
    to_pandas = "df.collect().to_pandas()"
    remedy = "sort the query by a unique key, or .collect() it, or .sink_parquet() it and fit the file"

    def __init__(self, query: Any) -> None:
        if int(pl.__version__.partition(".")[0]) < 2:  # no extra installs Polars, so no requirement holds it to this
            message = f"Polars {pl.__version__} may cut a streamed query short without an error."
            raise NormeqError(message, 'Run pip install "polars>=2", or load the data first with .collect().')
        self.query = query.clone()
        self.names = query.collect_schema().names()

    def batches(self, names: Sequence[str], size: int) -> Iterator[pa.Table]:
        chosen = self.query.select(pl.nth(list(map(self.names.index, names))))  # Polars reads some names as patterns
        return map(polars_to_arrow, chosen.collect_batches(chunk_size=size))


class DuckDBRelation(Query):
    to_pandas = "df.df()"
    remedy = "ORDER BY a unique key, or store the result as a table or a Parquet file and fit that"

    def __init__(self, relation: Any) -> None:
        self.query = relation
        self.names = relation.columns

    def batches(self, names: Sequence[str], size: int) -> Iterator[pa.Table]:
        kinds = {name: kind.id for name, kind in zip(self.names, self.query.types, strict=True)}
        wide = [name for name in names if kinds[name] in ("uhugeint", "bignum")]
        quoted = {name: '"' + name.replace('"', '""') + '"' for name in names}
        columns = [f"{text}::VARCHAR AS {text}" if name in wide else text for name, text in quoted.items()]
        with self.query.project(", ".join(columns)).to_arrow_reader(size) as reader:
            for table in map(pa.table, reader):
                for position, name in enumerate(names):
                    if kinds[name] == "enum":
                        table = table.set_column(position, name, in_declared_order(table.column(name)))
                yield with_wide_integers(table, wide)
