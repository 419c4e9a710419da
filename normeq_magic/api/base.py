"""What every result shares: how its work is run, and how it is shown."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from .. import progress
from ..model.passes import blas_for
from ..report import html, text
from ..report.document import Document


@contextmanager
def working(width: int | None = None) -> Iterator[None]:
    """One progress bar and one BLAS setting for the whole call. Undefined statistics are NaN, without warnings."""
    with progress.shown(), np.errstate(all="ignore"), blas_for(width):
        yield


class Displayed(ABC):
    _width: int  # design columns

    @property
    @abstractmethod
    def _document(self) -> Document: ...

    def __repr__(self) -> str:
        with working(self._width):
            return text.render(self._document)

    def _repr_html_(self) -> str:
        with working(self._width):
            return html.render(self._document)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """A stand-alone page with the plots inside it: written to `path`, or else returned."""
        with working(self._width):
            page = html.page(self._document)
        if path is None:
            return page
        Path(path).expanduser().write_text(page, encoding="utf-8")
        return None
