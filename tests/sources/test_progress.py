"""The progress bar, on a clock that the tests move, and interrupts."""

import threading
from types import SimpleNamespace

import pytest

from normeq_magic import fit, progress
from tests.sources.kinds import STREAMS, as_kind, assert_same_estimates

pytestmark = pytest.mark.usefixtures("small_parts")


@pytest.fixture
def clock(monkeypatch):
    """Each look at it takes `step` seconds."""
    clock = SimpleNamespace(now=0.0, step=0.0)

    def monotonic():
        clock.now += clock.step
        return clock.now

    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=monotonic))
    return clock


@pytest.fixture
def lines(monkeypatch):
    shown = []
    monkeypatch.setattr(progress, "open_screen", lambda: shown.append)
    return shown


def test_the_bar_waits_a_second(clock, lines):
    with progress.shown():
        progress.begin(100, "rows")
        clock.now = 0.9
        progress.advance(10)
        assert lines == []
        clock.now = 1.1
        with progress.shown():
            progress.advance(25)
        (line,) = lines
        assert "pass 1:  25%" in line
    assert lines == [line, ""]


def test_quick_work_shows_nothing(clock, lines, sales, tmp_path):
    assert repr(fit(as_kind("parquet", sales, tmp_path), "price ~ area"))
    assert lines == []


@pytest.mark.parametrize(("kind", "end"), [("parquet", "400/400"), ("dask", "6/6"), ("duckdb", "400 rows")])
def test_slow_work_shows_a_bar_that_then_goes(kind, end, clock, lines, sales, tmp_path):
    clock.step = 0.3
    fit(as_kind(kind, sales, tmp_path), "price ~ area + town")
    assert end in lines[-2]
    assert lines[-1] == ""


def test_a_terminal_is_left_clean(capsys):
    show = progress.standard_error()
    for line in ("a long line", "short", ""):
        show(line)
    visible = ""
    for written in capsys.readouterr().err.split("\r"):
        visible = written + visible[len(written) :]
    assert visible == " " * len("a long line")


@pytest.mark.parametrize("kind", STREAMS)
def test_an_interrupt_leaves_no_threads_and_no_bar(kind, clock, sales, tmp_path, monkeypatch):
    shown = []

    def interrupting(line):
        shown.append(line)
        if len(shown) == 3:
            raise KeyboardInterrupt

    clock.step = 1
    source = as_kind(kind, sales, tmp_path)
    monkeypatch.setattr(progress, "open_screen", lambda: interrupting)
    with pytest.raises(KeyboardInterrupt):
        fit(source, "price ~ area")
    assert shown[3:] == [""]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("normeq")]
    assert_same_estimates(fit(source, "price ~ area"), fit(sales, "price ~ area"))
