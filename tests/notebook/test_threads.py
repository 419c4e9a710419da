"""Fits among other threads, and where there are none."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from pandas.testing import assert_series_equal

from normeq_magic import fit, threads


def counts():
    return [library["num_threads"] for library in threads.blas().info()]


def test_the_limit_holds_until_the_last_thread_is_out():
    before = counts()
    with ThreadPoolExecutor(1) as other:
        limit = threads.single_threaded_blas()
        with threads.single_threaded_blas():
            other.submit(limit.__enter__).result()
        assert set(other.submit(counts).result()) <= {1}
        other.submit(limit.__exit__, None, None, None).result()
        assert counts() == other.submit(counts).result() == before


def test_fits_in_threads_leave_the_blas_alone(ames):
    before = counts()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: fit(ames, "price ~ area").bse, range(40)))
    assert counts() == before


def test_a_fit_needs_no_threads(monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300_000, 2)), columns=["x", "y"])
    expected = fit(frame, "y ~ x").bse

    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert_series_equal(fit(frame, "y ~ x").bse, expected, check_exact=True)
