"""The search with its held-out error, beside gradient boosting with 5-fold cross-validation.

    python -m tests.benchmarks.search_speed [--table mixed] [--rows 150000] [--repeats 3]

`mixed` has 20 numbers and 4 factors, and its response has lines, curves, levels and a product of 13 of them.
`skewed` is the same with a response that wants a logarithm. `dense` wants that too, and a curve for each of 24 numbers.
Each side ends with a model fitted to all the rows, and an error measured on folds.
"""

import argparse
import time

import numpy as np
import pandas as pd
from IPython.core.interactiveshell import InteractiveShell
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_score
from traitlets.config import Config

from normeq_magic import fit


def mixed(rows):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(rows, 20))).add_prefix("x")
    frame["x4"] = np.exp(frame.x4)
    y = frame.iloc[:, 8:14].sum(axis=1) / 3 + np.sin(2 * frame.x0) + frame.x1**2 / 2 + frame.x2 * frame.x3
    y += np.log(frame.x4) + generator.normal(size=rows)
    for levels in (3, 8, 15, 30):
        codes = generator.integers(levels, size=rows)
        frame[f"g{levels}"] = pd.Categorical.from_codes(codes, [f"level {code}" for code in range(levels)])
        y += generator.normal(size=levels)[codes] * (levels < 10)
    return frame.assign(y=y)


def skewed(rows):
    return mixed(rows).assign(y=lambda frame: np.exp(frame.y / 4))


def dense(rows):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(rows, 24))).add_prefix("x")
    logged = (frame + np.sin(frame)).sum(axis=1) + frame.x0 * frame.x1 + generator.normal(size=rows)
    return frame.assign(y=np.exp(logged / 20))


TABLES = {"mixed": mixed, "skewed": skewed, "dense": dense}


def boosting(frame):
    x = frame.drop(columns="y")
    trees = HistGradientBoostingRegressor(random_state=0)
    scores = cross_val_score(trees, x, frame.y, cv=5, scoring="neg_mean_squared_error")
    trees.fit(x, frame.y)
    return np.sqrt(-scores.mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=TABLES, default="mixed")
    parser.add_argument("--rows", type=int, default=150_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    frame = TABLES[arguments.table](arguments.rows)
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.run_line_magic("load_ext", "normeq_magic")
    shell.user_ns["df"] = frame

    def magic():
        return shell.run_line_magic("normeq", "df y")

    runs = {
        "boosting": lambda: boosting(frame),
        "fit() and .cv": lambda: fit(frame, "y ~ .", search=True).cv,
        "the magic and .cv": lambda: magic().cv,
        "the magic and its report": lambda: magic().to_html(),
    }
    seconds = {name: [] for name in runs}
    for _ in range(arguments.repeats):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    for name, times in seconds.items():
        ratio = min(seconds["boosting"]) / min(times)
        print(f"{name:26} {min(times):6.2f} s  {ratio:4.1f}x")


if __name__ == "__main__":
    main()
