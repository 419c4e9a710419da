import re

import numpy as np
import pandas as pd
import pytest

from normeq_magic import NormeqError, fit


@pytest.fixture(scope="session")
def frame_of():
    """A frame with these cells as `v`, beside a response."""

    def make(cells):
        cells = cells if isinstance(cells, pd.Series) else pd.Series(list(cells))
        return pd.DataFrame({"y": np.random.default_rng(3).normal(5, 1, len(cells)), "v": cells})

    return make


@pytest.fixture(scope="session")
def assert_line():
    """That a fit on one predictor is the line through these values, and predicts from the same frame."""

    def check(frame, values, formula="y ~ v"):
        values, m = np.asarray(values, float), fit(frame, formula)
        there = np.isfinite(values)
        slope, intercept = np.polyfit(values[there], frame.iloc[there, 0], 1)
        assert m.nobs == there.sum()
        assert m.params.iloc[1:].tolist() == pytest.approx([slope], rel=1e-7)
        np.testing.assert_allclose(m.predict(frame), np.where(there, intercept + slope * values, np.nan), rtol=1e-7)
        return m

    return check


@pytest.fixture(scope="session")
def remedied():
    """The frame after running the line that the refusal offers for this purpose."""

    def run(frame, purpose, *mentioned, formula="y ~ v"):
        with pytest.raises(NormeqError) as caught:
            fit(frame, formula)
        assert all(text in caught.value.message for text in mentioned), caught.value.message
        name, line = re.search(rf"^{purpose}.*?: ((\w+)\[.*)$", caught.value.hint, re.MULTILINE).group(2, 1)
        names = {name: frame.copy(), "pd": pd}
        exec(line, names)
        return names[name]

    return run
