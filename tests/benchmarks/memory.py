"""What a fit and the whole report add to peak memory, as a share of a 5,000,000 × 10 frame.

python -m tests.benchmarks.memory
"""

import tracemalloc

from normeq_magic import fit

from .workloads import numbers


def main():
    fit(numbers(100, 2), "y ~ .")._repr_html_()  # so that imports are not counted
    frame = numbers(5_000_000, 10)
    size = frame.memory_usage().sum()
    for name, use in {"fit with standard errors": lambda m: m.bse, "whole report": lambda m: m._repr_html_()}.items():
        tracemalloc.start()
        use(fit(frame, "y ~ ."))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{name}: {peak / 1e6:.0f} MB, {peak / size:.1%} of the frame's {size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
