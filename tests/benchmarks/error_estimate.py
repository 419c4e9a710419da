"""The digits that the audit claims, against those that exact rational arithmetic confirms.

python -m tests.benchmarks.error_estimate
"""

import numpy as np

from normeq_magic import fit
from tests.algebra.exact import claimed_digits, digits, random_problem

PROBLEMS = 1000


def main():
    correct, claimed, misjudged = [], [], 0
    for seed in range(PROBLEMS):
        table, exact = random_problem(seed)
        ours = fit(table, "y ~ .")
        if list(ours.aliased) != [name for name in table if name.startswith("alias")]:
            misjudged += 1
            continue
        correct.append(digits([ours.params, ours.bse], [exact.params, exact.bse]))
        claimed.append(np.floor(claimed_digits(ours)))
    print(f"{PROBLEMS:,} problems; aliases misjudged in {misjudged}")
    print(f"correct digits: least {min(correct):.1f}, median {np.median(correct):.1f}")
    excess = np.subtract(claimed, correct)
    print(f"claim too high in {np.count_nonzero(excess > 0)}; greatest excess {excess.max():.1f}")


if __name__ == "__main__":
    main()
