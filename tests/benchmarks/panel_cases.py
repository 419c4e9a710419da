"""The speed benchmark's cases for absorbed effects, instruments, lags and counts."""

import numpy as np
import pyfixest

from tests.panels.simulated import movers

from . import peers
from .workloads import Work, case, formula_of, numbers

ROWS = 1_000_000


def grouped(rows, *sizes):
    frame, rng = numbers(rows, 5), np.random.default_rng(2)
    for name, size in zip("abc", sizes, strict=False):
        frame[name] = rng.integers(size, size=rows)
        frame["y"] += np.sin(frame[name])
        frame["x4"] += frame["x4"].std() * np.cos(frame[name])
    return frame


def against_fixest(frame, formula, options=None, theirs=None, vcov="iid", **more):
    solvers = {"pyfixest, MAP": pyfixest.MapDemeaner(), "pyfixest, LSMR": pyfixest.LsmrDemeaner()}
    runs = {
        name: peers.fixest(frame, theirs or formula, vcov=vcov, demeaner=own, **more) for name, own in solvers.items()
    }
    return Work(frame, formula, runs, options or {}, tolerance=1e-4)


@case("panel: 3 factors of 100,000, 10,000 and 20 levels", rows=ROWS, sizes=(100_000, 10_000, 20))
@case("panel: 100,000 × 10,000 levels, well mixed", 2.5, rows=ROWS, sizes=(100_000, 10_000))
@case("panel: 100,000 × 20 levels", 2.5, rows=ROWS, sizes=(100_000, 20))
@case("panel: 100,000 levels", 5, rows=ROWS, sizes=(100_000,))
@case("panel: 2,000 rows, 200 × 10 levels", rows=2_000, sizes=(200, 10))
def absorbed(rows, sizes):
    frame = grouped(rows, *sizes)
    return against_fixest(frame, f"{formula_of(frame)} | {' + '.join('abc'[: len(sizes)])}")


@case("panel: 100,000 × 5,000 levels, 5% move to a firm nearby", 4, reach=10)
@case("panel: 100,000 × 5,000 levels, 5% move to any firm", 4, reach=None)
def few_movers(reach):
    jobs = movers(0, 100_000, 5_000, 0.05, reach, periods=10)
    frame = numbers(ROWS, 5).assign(worker=jobs.worker, firm=jobs.firm)
    frame["y"] += jobs.y
    frame["x4"] += frame["x4"].std() * jobs.x
    work = against_fixest(frame, f"{formula_of(frame)} | worker + firm")
    del work.peers["pyfixest, MAP"]  # it takes minutes here, or fails to converge
    work.tolerance = 2e-3  # pyfixest counts the effects of firms that no mover links
    return work


@case("panel: 100,000 × 20 levels, clustered two ways", ways="a + b")
@case("panel: 100,000 × 20 levels, clustered", ways="a")
def clustered(ways):
    frame = grouped(ROWS, 100_000, 20)
    return against_fixest(frame, f"{formula_of(frame)} | a + b", {"cluster": ways}, vcov={"CRV1": ways})


@case("panel: an instrument, 100,000 × 20 levels", rows=ROWS, sizes=(100_000, 20))
@case("panel: an instrument, no effects", rows=ROWS, sizes=())
@case("panel: an instrument, 2,000 rows", rows=2_000, sizes=())
def instrumented(rows, sizes):
    frame = grouped(rows, *sizes)
    frame["d"] = frame["x0"] / frame["x0"].std() + np.random.default_rng(3).normal(size=rows)
    work = against_fixest(frame, f"y ~ x1 + x2 + x3 + x4{' | a + b' * bool(sizes)} | d ~ x0")
    work.answer = lambda fit: np.r_[fit.params["d"], fit.bse["d"]]
    return work


@case("panel: counts, 1,000,000 rows")
def counted():
    frame = numbers(ROWS, 5).assign(n=np.random.default_rng(4).integers(1, 100, ROWS))
    return against_fixest(frame, formula_of(frame), {"counts": "n"}, weights="n", weights_type="fweights")


@case("panel: a lag within 100,000 units")
def lagged():
    frame = numbers(ROWS, 5).assign(unit=np.arange(ROWS) // 10, t=np.arange(ROWS) % 10)

    def peer():
        shifted = frame.assign(before=frame.groupby("unit")["x4"].shift())
        return peers.fixest(shifted, f"{formula_of(frame)} + before | unit", vcov="iid")()

    options = {"panel": "unit", "time": "t"}
    return Work(frame, f"{formula_of(frame)} + lag(x4) | unit", {"`shift`, pyfixest": peer}, options)
