"""What every result shares: how its work is run, and how it is shown."""

import os
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, Self

import numpy as np

from .. import progress
from ..design.passes import blas_for
from ..errors import NormeqError
from ..report import html, text
from ..report.document import Document
from ..version import __version__

_MOST_LATEST = 3
_latest: deque[weakref.ref[Displayed]] = deque()


@contextmanager
def working(width: int | None = None, doing: str = "", continuing: bool = False) -> Iterator[None]:
    """One progress bar and one BLAS setting for the whole call. Undefined statistics are NaN, without warnings."""
    with progress.shown(doing, continuing), np.errstate(all="ignore"), blas_for(width):
        try:
            yield
        except MemoryError:
            hint = "Absorb a large factor, as in y ~ x | firm, or use fewer terms or folds."
            raise NormeqError("There is not enough memory for this work.", hint) from None


def work[Result: Displayed, **Arguments, Value](
    method: Callable[Concatenate[Result, Arguments], Value],
) -> Callable[Concatenate[Result, Arguments], Value]:
    """For a result's method that computes."""

    @wraps(method)
    def run(self: Result, /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        with working(self._width, f"computing {method.__name__.lstrip('_')}"):
            return method(self, *args, **keywords)

    return run


class Versioned:
    def __new__(cls, *arguments: Any, version: str = "an earlier one") -> Self:
        """Unpickling comes here with no arguments, before any of the contents is read."""
        if not arguments and version != __version__:
            message = (
                f"This is normeq_magic {__version__}, and a pickle opens only in the version that made it: {version}."
            )
            raise NormeqError(message, "Fit again, or install that version.")
        return super().__new__(cls)

    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, str]]:
        return (), {"version": __version__}


class Displayed(Versioned, ABC):
    _width: int  # design columns

    @property
    @abstractmethod
    def _document(self) -> Document: ...

    def _rendered[Value](self, render: Callable[[Document], Value]) -> Value:
        """A notebook keeps every result that it has shown, so all but the latest give up their samples of rows."""
        if not any(shown() is self for shown in tuple(_latest)):
            _latest.append(weakref.ref(self))
        if len(_latest) > _MOST_LATEST and (older := _latest.popleft()()):
            older._forget_rows()
        with working(self._width, "reporting", continuing=True):
            return render(self._document)

    def _forget_rows(self) -> None:
        """Drop what is large, and can be computed again."""

    def __repr__(self) -> str:
        return self._rendered(text.render)

    def _repr_html_(self) -> str:
        return self._rendered(html.render)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """A stand-alone page with the plots inside it: written to `path`, or else returned."""
        page = self._rendered(html.page)
        if path is None:
            return page
        Path(path).expanduser().write_text(page, encoding="utf-8")
        return None
