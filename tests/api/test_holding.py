"""Results that a notebook has shown, and keeps."""

import gc
import tracemalloc

import numpy as np
import pandas as pd

from normeq_magic import fit


def test_older_reports_give_up_their_rows_and_can_still_be_shown():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 6)), columns=list("yabcde"))
    shown = []

    def held_after(reports):
        for _ in range(reports):
            shown.append(fit(frame, "y ~ a + b"))
            repr(shown[-1])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        growth = -held_after(4) + held_after(4)
    finally:
        tracemalloc.stop()
    assert growth < frame.memory_usage().sum()
    assert shown[0]._repr_html_() == shown[-1]._repr_html_()
