"""A progress bar that appears once work passes a second and is gone when it ends."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

DELAY = 1.0
_REFRESH = 0.2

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
    def __init__(self) -> None:
        self.due = time.monotonic() + DELAY
        self.screen: Screen | None = None
        self.passes, self.pass_began = 0, 0.0

    def advance(self, done: int, total: int | None, unit: str) -> None:
        now = time.monotonic()
        if done == 0:
            self.passes, self.pass_began = self.passes + 1, now
        if now < self.due:
            return
        from tqdm import tqdm

        self.due = now + _REFRESH
        self.screen = self.screen or open_screen()
        title, elapsed = f"normeq, pass {self.passes}", now - self.pass_began
        self.screen(tqdm.format_meter(done, total, elapsed, 80, title, unit=unit, unit_scale=True))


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


def advance(done: int, total: int | None, unit: str = " rows") -> None:
    """Report how far the current pass has come; 0 starts a new one."""
    if bar := _current.get():
        bar.advance(done, total, unit)
