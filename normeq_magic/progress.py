"""A progress bar that appears once work passes a second and is gone when it ends."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

lazy from tqdm import tqdm

DELAY = 1.0
_REFRESH = 0.2
_MOMENT = 0.2  # between work that has only just ended and the next
_FORMAT = "{desc}: {percentage:3.0f}%|{bar:10}| {n_fmt}/{total_fmt}{unit}, {remaining} left"
_OPEN_ENDED = "{desc}: {n_fmt}{unit}"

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
    passes: int = 0
    doing: str = "fitting"
    screen: Screen | None = None
    began: float = 0  # the current pass
    total: int | None = None
    unit: str = ""
    ended: float = -math.inf


_current: ContextVar[_Bar | None] = ContextVar("progress", default=None)
_latest: ContextVar[_Bar | None] = ContextVar("latest progress", default=None)


@contextmanager
def shown(doing: str = "", continuing: bool = False) -> Iterator[None]:
    """Everything inside, however nested, shares one clock and one bar.

    `continuing` keeps the clock and count of work that has only just ended, as when a cell fits and then displays.
    """
    outer = _current.get()
    bar = outer or _new_bar(continuing)
    token = _current.set(bar)
    before = bar.doing
    bar.doing = doing or before
    try:
        yield
    except KeyboardInterrupt as stop:
        # IPython shows this in place of our stack. The innermost work is the first to set it.
        message = f"KeyboardInterrupt: stopped while {bar.doing}."
        vars(stop).setdefault("_render_traceback_", partial(list, [message]))
        raise
    finally:
        bar.doing = before
        _current.reset(token)
        if outer is None:
            bar.ended = time.monotonic()
            _latest.set(bar)
            if bar.screen:
                bar.screen("")


def _new_bar(continuing: bool) -> _Bar:
    now = time.monotonic()
    latest = _latest.get()
    if continuing and latest and now - latest.ended < _MOMENT:
        return _Bar(latest.due, latest.passes)
    return _Bar(now + DELAY)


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
        bar.due = now + _REFRESH
        bar.screen = bar.screen or open_screen()
        large = (bar.total or done) >= 10_000
        style = {"prefix": f"normeq: {bar.doing}, pass {bar.passes}", "unit": f" {bar.unit}", "unit_scale": large}
        layout = _FORMAT if bar.total else _OPEN_ENDED
        bar.screen(tqdm.format_meter(done, bar.total, now - bar.began, bar_format=layout, **style))
