"""A progress bar that appears once work passes a second and is gone when it ends."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

DELAY = 1.0
_REFRESH = 0.2
_WIDTH = 80

Screen = Callable[[str], None]
"""Shows one line of text in place of the last; the empty line clears it."""


def standard_error() -> Screen:
    width = 0

    def show(line: str) -> None:
        nonlocal width
        print(f"\r{line:<{width}}", end="" if line else "\r", file=sys.stderr, flush=True)
        width = len(line)

    return show


open_screen: Callable[[], Screen] = standard_error  # a notebook puts its own here


class _Bar:
    began: float
    total: int | None
    unit: str

    def __init__(self) -> None:
        self.due = time.monotonic() + DELAY
        self.screen: Screen | None = None
        self.passes = 0

    def begin(self, total: int | None, unit: str) -> None:
        self.passes += 1
        self.began = time.monotonic()
        self.total = total
        self.unit = unit
        self.advance(0)

    def advance(self, done: int) -> None:
        now = time.monotonic()
        if now < self.due:
            return
        from tqdm import tqdm  # most fits end before they need it

        self.due = now + _REFRESH
        self.screen = self.screen or open_screen()
        title = f"normeq, pass {self.passes}"
        large = (self.total or done) >= 10_000
        self.screen(
            tqdm.format_meter(done, self.total, now - self.began, _WIDTH, title, unit=f" {self.unit}", unit_scale=large)
        )


_current: ContextVar[_Bar | None] = ContextVar("progress", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Everything inside, however nested, shares one clock and one bar."""
    if _current.get() is not None:
        yield
        return
    bar = _Bar()
    token = _current.set(bar)
    try:
        yield
    finally:
        _current.reset(token)
        if bar.screen:
            bar.screen("")


def begin(total: int | None, unit: str) -> None:
    """Start a pass over so many units, if their number is known."""
    if bar := _current.get():
        bar.begin(total, unit)


def advance(done: int) -> None:
    """Report how many units the current pass has finished."""
    if bar := _current.get():
        bar.advance(done)
