"""Panels with known structure, and least squares on their dummies."""

import numpy as np
import pandas as pd


def panel(seed=0, rows=400, workers=60, firms=12, years=5):
    """Unbalanced, with every worker in at least two rows."""
    rng = np.random.default_rng(seed)
    worker = np.concatenate([np.arange(workers).repeat(2), rng.integers(workers, size=rows - 2 * workers)])
    frame = pd.DataFrame({"worker": worker * 3 + 100, "firm": [f"f{n}" for n in rng.integers(firms, size=rows)]})
    frame["year"] = 2000 + rng.integers(years, size=rows)
    frame["state"] = worker % 15
    frame["kind"] = rng.choice(list("abc"), rows)
    frame["w"] = rng.uniform(0.5, 3, rows)
    frame["n"] = rng.integers(0, 5, rows)
    for name in ("x", "z1", "z2", "z3", "u"):
        frame[name] = rng.normal(size=rows) + np.sin(worker)
    frame["d"] = frame.z1 + 0.6 * frame.z2 + 0.3 * frame.x + frame.u + rng.normal(size=rows)
    frame["e"] = frame.z3 - frame.z2 - frame.u + rng.normal(size=rows)
    noise = rng.normal(size=rows) * (1 + np.abs(frame.x) / 2)
    frame["y"] = 30 + 2 * frame.x + frame.d + frame.u + 3 * np.cos(worker) + frame.year % 3 + noise
    return frame.drop(columns="u").sample(frac=1, random_state=seed)


def dummies(*factors):
    return " + ".join(f"C({name})" for name in factors)


def movers(seed, workers, firms, share, reach=None, periods=6):
    """Some workers change firm once: to any other, or to one within `reach`."""
    rng = np.random.default_rng(seed)
    home = rng.integers(firms, size=workers)
    away = rng.integers(firms, size=workers) if reach is None else (home + rng.integers(1, reach + 1, workers)) % firms
    moved = (rng.random(workers) < share)[:, None] & (np.arange(periods) >= rng.integers(1, periods, (workers, 1)))
    frame = pd.DataFrame({"worker": np.arange(workers).repeat(periods), "year": np.tile(np.arange(periods), workers)})
    frame["firm"] = np.where(moved, away[:, None], home[:, None]).ravel()
    frame["x"] = rng.normal(size=len(frame)) + np.sin(frame.firm)
    frame["y"] = frame.x + 2 * np.sin(frame.firm) + np.cos(frame.worker) + rng.normal(size=len(frame))
    return frame
