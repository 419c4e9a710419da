"""A real Dask cluster: two worker processes on loopback."""

import os
import signal
import threading
import time
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import get_task_stream

from normeq_magic import NormeqError, fit
from normeq_magic.sources import dask as dask_source
from tests.sources.kinds import assert_same_estimates, assert_same_report, assert_same_rows, cut, partitioned

FORMULA = "price ~ area + age + town"


def hooked(frame, hook, partitions=8):
    """A frame that calls the hook with each partition's number, on the worker that computes it."""
    pieces = cut(frame, np.linspace(0, len(frame), partitions + 1).astype(int)[1:-1])

    def load(number, piece):
        hook(number)
        return piece

    return dd.from_map(load, range(partitions), pieces, meta=frame.iloc[:0])


def assert_idle(client):
    """Cancelling is a message to the scheduler, so it takes a moment."""
    for _ in range(600):
        if not client.cluster.scheduler.tasks:
            return
        time.sleep(0.05)
    pytest.fail(f"Tasks remain: {list(client.cluster.scheduler.tasks)}")


def test_report(cluster, sales):
    got, want = (fit(df, FORMULA, ar1=True, time="day") for df in (dd.from_pandas(sales, npartitions=3), sales))
    assert_same_report(got, want)
    assert_same_rows(got.influence, want.influence)
    assert_idle(cluster)


@pytest.mark.parametrize(
    "options", [{"weights": "1/area", "cov": "HC3"}, {"cluster": "agent"}, {"cov": "HAC"}, {"ridge": True}], ids=str
)
def test_estimators_on_a_persisted_frame_with_empty_partitions(cluster, sales, options, request):
    frame = dd.from_pandas(sales, npartitions=10).persist()
    request.addfinalizer(partial(cluster.cancel, frame))  # later tests expect an idle cluster
    late = frame[frame.day > "2020-04-01"]
    assert_same_estimates(fit(late, FORMULA, **options), fit(sales[sales.day > "2020-04-01"], FORMULA, **options))


@pytest.mark.parametrize("scheduler", ["threads", "cluster"])
def test_a_shuffled_frame(scheduler, sales, request):
    if scheduler == "cluster":
        request.getfixturevalue("cluster")
    fees = pd.DataFrame({"agent": range(45), "fee": np.arange(45.0) ** 2})
    joined = dd.from_pandas(sales, npartitions=4).merge(dd.from_pandas(fees, npartitions=4), on="agent")
    want = fit(sales.merge(fees, on="agent"), f"{FORMULA} + fee", cov="HC1")
    assert_same_estimates(fit(joined, f"{FORMULA} + fee", cov="HC1"), want)


def test_notebook_functions_travel(cluster, sales):
    centre = 40

    def bend(age):
        return (age - centre) ** 2

    formula = "price ~ scale(bend(age)) + C(bend(age) > centre)"
    assert_same_estimates(fit(dd.from_pandas(sales, npartitions=2), formula), fit(sales, formula))


def test_a_function_that_cannot_travel(sales):
    lock = threading.Lock()

    def guarded(age):
        with lock:
            return age * 2

    with pytest.raises(NormeqError, match="cannot be sent to Dask's workers"):
        fit(dd.from_pandas(sales, npartitions=2), "price ~ guarded(age)")


def test_rows_are_lazy_and_line_up_with_the_frame(cluster, sales):
    frame = dd.from_pandas(sales, npartitions=4)
    got, want = fit(frame, FORMULA), fit(sales, FORMULA)
    with get_task_stream(cluster) as stream:
        lazy = [got.resid, got.fittedvalues, got.influence]
    assert not stream.data
    assert all(rows.divisions == frame.divisions for rows in lazy)
    joined = frame.assign(resid=got.resid, predicted=got.predict(frame))
    expected = sales.assign(resid=want.resid, predicted=want.predict(sales))
    assert_same_rows(joined[["resid", "predicted"]], expected[["resid", "predicted"]])
    assert_same_rows(got.resid.partitions[2], want.resid.loc[200:299])


def test_the_work_is_done_on_the_workers_and_merged_as_a_tree(cluster, sales, tmp_path):
    frame = hooked(sales, lambda _: (tmp_path / str(os.getpid())).touch(), partitions=20)
    with get_task_stream(cluster) as stream:
        fit(frame, "price ~ age")
    assert {int(path.name) for path in tmp_path.iterdir()} <= set(cluster.run(os.getpid).values())
    assert sum("normeq-merge" in str(task["key"]) for task in stream.data) == 3 + 1


def test_jobs_carry_no_data_and_travel_as_bytes(sales, monkeypatch):
    """An object that tasks shared could change while a worker pickles it, which leaves the cluster waiting."""
    jobs, compute = [], dask_source.compute

    def watched(graph, *keys):
        jobs.extend(value for key, value in graph.items() if "normeq-job" in str(key))
        return compute(graph, *keys)

    monkeypatch.setattr(dask_source, "compute", watched)
    frame = partitioned(cut(sales, [200]))
    for options in ({}, {"cluster": "agent", "outliers": True}, {"ar1": True}):
        model = fit(frame, "log(price) ~ scale(area) + age + town", **options)
        model._repr_html_(), model.steps(), model.anova()
        model.predict_interval(frame).compute(), model.cv.folds.compute()
    assert jobs
    assert all(isinstance(job, bytes) and b"DaskFrame" not in job for job in jobs)


def test_a_refusal_on_a_worker_keeps_its_words(cluster, sales):
    with pytest.raises(NormeqError) as local:
        fit(sales, FORMULA, weights="200 - agent * 5 - 1000 * (index == 0)")
    with pytest.raises(NormeqError) as remote:
        fit(dd.from_pandas(sales, npartitions=4), FORMULA, weights="200 - agent * 5 - 1000 * (index == 0)")
    assert str(remote.value) == str(local.value)


def test_a_failing_partition(cluster, sales):
    def fail(number):
        if number == 5:
            raise OSError("five.csv is unreadable")

    with pytest.raises(NormeqError, match=r"five\.csv is unreadable"):
        fit(hooked(sales, fail), FORMULA)
    assert_idle(cluster)


def test_an_interrupt_leaves_no_tasks(cluster, sales, tmp_path):
    me, release = os.getpid(), tmp_path / "release"

    def interrupt_and_block(number):
        (tmp_path / f"began {number}").touch()
        if number and not release.exists():
            try:
                (tmp_path / "interrupted").touch(exist_ok=False)
                os.kill(me, signal.SIGINT)
            except FileExistsError:
                pass
            while not release.exists():
                time.sleep(0.01)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts by ignoring it
    try:
        with pytest.raises(KeyboardInterrupt):
            fit(hooked(sales, interrupt_and_block, partitions=40), FORMULA)
        assert_idle(cluster)
    finally:
        release.touch()
        signal.signal(signal.SIGINT, handler)
    assert_same_estimates(fit(dd.from_pandas(sales, npartitions=4), "price ~ age"), fit(sales, "price ~ age"))
    assert len(list(tmp_path.glob("began *"))) < 10


def test_a_worker_killed_mid_fit(cluster, sales, tmp_path):
    def die_once(number):
        if number == 6 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)

    assert_same_estimates(fit(hooked(sales, die_once), FORMULA, cov="HAC"), fit(sales, FORMULA, cov="HAC"))
    assert (tmp_path / "died").exists()
    cluster.wait_for_workers(2, timeout=60)
