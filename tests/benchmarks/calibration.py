"""How often healthy data gets a warning, and how often a planted flaw is named.

python -m tests.benchmarks.calibration [healthy] [flawed] [--trials 200] [--seed 0] [--only WORD]
"""

import argparse
from collections import Counter

import numpy as np

from normeq_magic import fit
from tests.diagnostics.simulated import FLAWS, HEALTHY

SIZES = (15, 40, 150, 1000)


def warnings_of(case):
    result = fit(case.frame, case.formula, **case.options)
    return {finding.code for finding in result.findings if finding.severity == "warning"}


def rates(counts, trials):
    return ", ".join(f"{code} {count / trials:.1%}" for code, count in counts.most_common())


def false_alarms(trials, rng, only):
    print("| Healthy data |", " | ".join(f"n = {n:,}" for n in SIZES), "|")
    alarms = runs = 0
    for name, (make, least_rows) in HEALTHY.items():
        if only not in name:
            continue
        found = {n: [warnings_of(make(rng, n)) for _ in range(trials)] for n in SIZES if n >= least_rows}
        cells = [f"{np.mean(list(map(bool, found[n]))):.1%}" if n in found else "" for n in SIZES]
        every = [codes for size in found.values() for codes in size]
        alarms, runs = alarms + sum(map(bool, every)), runs + len(every)
        kinds = rates(Counter(code for codes in every for code in codes), len(every))
        print(f"| {name} |", " | ".join(cells), f"| {kinds}", flush=True)
    print(f"Any warning: {alarms:,} of {runs:,} data sets\n")


def detections(trials, rng, only):
    print("| Finding | Planted flaw | Rows | Named |")
    named = runs = 0
    for name, (code, rows, make) in FLAWS.items():
        if only not in f"{code} {name}":
            continue
        counts = Counter(found for _ in range(trials) for found in warnings_of(make(rng, rows)))
        hits = counts.pop(code, 0)
        named, runs = named + hits, runs + trials
        print(f"| `{code}` | {name} | {rows:,} | {hits / trials:.1%} | {rates(counts, trials)}", flush=True)
    print(f"Named: {named:,} of {runs:,} flaws")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["healthy", "flawed"])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the cases whose name holds this")
    arguments = parser.parse_args()
    for part in arguments.parts:
        measure = {"healthy": false_alarms, "flawed": detections}[part]
        measure(arguments.trials, np.random.default_rng(arguments.seed), arguments.only)


if __name__ == "__main__":
    main()
