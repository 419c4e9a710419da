"""A fit keeps to what its functions read when it was made."""

import pickle
import sys
import threading
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, compare, fit
from tests.notebook.shell import loaded_shell

LIMIT = 3
NEW = {"x": [1.5, 8.0, 50.0]}
DEFINITIONS = """
import numpy as np, pandas as pd
from functools import partial
k, box, limits = 3, {"limit": [3]}, pd.DataFrame({"upper": [3]})
def cap(v): return v.clip(upper=k)
def nested(v): return cap(v)
def boxed(v, box=box): return v.clip(upper=box["limit"][0])
def framed(v): return v.clip(upper=limits.upper[0])
each, tools = np.vectorize(lambda v: float(min(v, k))), {"cap": partial(cap)}
class Cap:
    def __init__(self): self.limit = 3
    def __call__(self, v): return v.clip(upper=self.limit)
    def by_global(self, v): return v.clip(upper=k)
thing = Cap()
"""
CHANGES = "k = box['limit'][0] = thing.limit = 7; limits = limits + 4"


def cap(values):
    return values.clip(upper=LIMIT)


@pytest.mark.parametrize(
    "term",
    [
        "cap(x)", "nested(x)", "boxed(x)", "boxed(x, box=box)", "framed(x)", "each(x)", "tools['cap'](x)", "thing(x)",
        "thing.by_global(x)", "x.pipe(cap)", "cap(x) + cap(x)",
    ],
)  # fmt: skip
def test_later_changes_in_the_notebook_miss_the_fit(df, term):
    expected = fit(df, "y ~ np.minimum(x, 3)")
    with loaded_shell(df=df, fit=fit) as shell:
        sys.modules["__main__"] = shell.user_module  # where pickle looks for a class
        shell.run_cell(f'{DEFINITIONS}\nm = fit(df, "y ~ {term}")\n{CHANGES}').raise_error()
        for m in (shell.user_ns["m"], pickle.loads(pickle.dumps(shell.user_ns["m"]))):
            assert_allclose(m.resid, expected.resid, atol=1e-12)
            assert_allclose(m.predict(NEW), expected.predict(NEW))
        assert shell.user_ns["thing"].by_global(df.x).max() == 7


def test_a_loop_over_a_closure_on_dask(df):
    frame = pytest.importorskip("dask.dataframe").from_pandas(df, npartitions=2)
    fits = {}
    for k in (3, 6):
        capped = partial(lambda values: values.clip(upper=k))  # noqa: B023, F841
        fits[k] = fit(frame, "y ~ capped(x)")
    assert_allclose(fits[3].resid.compute(), fit(df, "y ~ np.minimum(x, 3)").resid, atol=1e-12)


def test_a_module_that_has_changed_is_refused(make_frame, monkeypatch):
    frame = make_frame(1000)
    frame.loc[1, "x"] = 20
    monkeypatch.setitem(globals(), "LIMIT", 15)
    fits = compare(frame, ["y ~ cap(x)", "y ~ cap(x) + z"]).fits
    monkeypatch.setitem(globals(), "LIMIT", 16)
    for m in fits.values():
        with pytest.raises(NormeqError, match="has changed"):
            m.predict({"x": [30], "z": [0]})


def test_what_cannot_be_copied_works_until_it_changes(df):
    lock = threading.Lock()
    limit = [3]

    def locked(values):
        with lock:
            return np.minimum(values, limit[0])

    def by_name(values):
        return np.minimum(values, globals()["LIMIT"])

    m = fit(df, "y ~ locked(x)")
    assert_allclose(m.predict(NEW), fit(df, "y ~ by_name(x)").predict(NEW))
    limit[0] = 7
    with pytest.raises(NormeqError, match="has changed"):
        m.predict(NEW)
