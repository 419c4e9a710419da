"""A progress bar that appears once work passes a second and is gone when it ends."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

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


@dataclass
class _Bar:
    due: float  # when it is next drawn
    screen: Screen | None = None
    passes: int = 0
    began: float = 0  # the current pass
    total: int | None = None
    unit: str = ""


_current: ContextVar[_Bar | None] = ContextVar("progress", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Everything inside, however nested, shares one clock and one bar."""
    if _current.get() is not None:
        yield
        return
    bar = _Bar(time.monotonic() + DELAY)
    token = _current.set(bar)
    try:
        yield
    finally:
        _current.reset(token)
        if bar.screen:
            bar.screen("")


@contextmanager
def hidden() -> Iterator[None]:
    """For passes that are only steps of a longer one."""
    token = _current.set(_Bar(math.inf))
    try:
        yield
    finally:
        _current.reset(token)


def begin(total: int | None, unit: str) -> None:
    """Start a pass over so many units, if their number is known."""
    if bar := _current.get():
        bar.passes += 1
        bar.began = time.monotonic()
        bar.total = total
        bar.unit = unit
        advance(0)


def advance(done: int) -> None:
    """Report how many units the current pass has finished."""
    if (bar := _current.get()) and (now := time.monotonic()) >= bar.due:
        from tqdm import tqdm  # most fits end before they need it

        bar.due = now + _REFRESH
        bar.screen = bar.screen or open_screen()
        large = (bar.total or done) >= 10_000
        style = {"prefix": f"normeq, pass {bar.passes}", "unit": f" {bar.unit}", "unit_scale": large}
        bar.screen(tqdm.format_meter(done, bar.total, now - bar.began, _WIDTH, **style))
