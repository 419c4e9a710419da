"""Time us and the peers side by side, and check that the answers agree.

    python -m tests.benchmarks.speed [--busy] [WORD ...]

Words choose the cases whose names hold them. --busy keeps one core busy with another process.
"""

import argparse
import gc
import subprocess
import sys
import time
import warnings
from contextlib import ExitStack

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from normeq_magic import compare, fit, progress

from . import explaining_cases, panel_cases, speed_cases, startup  # noqa: F401  (importing registers the cases)
from .workloads import CASES

ROUNDS, SECONDS_A_ROUND = 2, 0.3


def best_times(contenders):
    """Each one's best run. They take turns, so that a slow spell of the machine falls on all of them."""
    times = [[] for _ in contenders]
    for _ in range(ROUNDS):
        for run, own in zip(contenders, times, strict=True):
            time.sleep(0.12)  # lets the last one's threads stop spinning
            end, runs = time.perf_counter() + SECONDS_A_ROUND, 0
            # The first run after a pause pays to get its memory back, so a quick contender has at least three.
            while (start := time.perf_counter()) < end or (runs < 3 and start < end + 1.5):
                run()
                own.append(time.perf_counter() - start)
                runs += 1
    return list(map(min, times))


def through_function(work):
    result = (fit if isinstance(work.formula, str) else compare)(work.data, work.formula, **work.options)
    if work.report:
        result._repr_html_()
    return work.answer(result)


def through_magic(work, shell):
    models = [work.formula] if isinstance(work.formula, str) else [f"{k} = {v}" for k, v in work.formula.items()]
    options = [f"--{name} {value}" for name, value in work.options.items()]
    shell.user_ns["data"] = work.data
    result = shell.run_cell_magic("normeq", "data", "\n".join(models + options))
    if work.report:
        shell.display_formatter.format(result)
    return work.answer(result)


def measure(name, work, target, shell):
    contenders = [lambda: through_function(work), lambda: through_magic(work, shell), *work.peers.values()]
    answer, same, *others = (np.asarray(run(), float) for run in contenders)  # which also warms them up
    np.testing.assert_array_equal(same, answer)
    for peer, theirs in zip(work.peers, others, strict=True):
        np.testing.assert_allclose(answer, theirs, work.tolerance, err_msg=f"{name}: {peer}")
    gc.collect()
    ours, magic, *times = best_times(contenders)
    least, fastest = min(zip(times, work.peers, strict=True))
    return row(name, ours, magic, fastest, least, target)


def row(name, ours, magic, peer, theirs, target):
    def ms(seconds):
        return "" if seconds is None else f"{1000 * seconds:,.{1 if seconds < 0.1 else 0}f}"

    ratio = theirs / max(ours or 0, magic)
    shown = f"{ratio:.{2 if ratio < 1 else 1}f}"
    cells = [name, ms(ours), ms(magic), peer, ms(theirs), shown if ratio >= target else f"**{shown}**", f"{target:g}"]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--busy", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    progress.DELAY = np.inf
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.extension_manager.load_extension("normeq_magic")
    shell.display_formatter.active_types = ["text/plain", "text/html"]

    def chosen(name):
        return not arguments.words or any(word in name for word in arguments.words)

    print("| Work | `fit()`, ms | Magic, ms | Fastest peer | Its ms | Speed-up | Aim |\n|---|--:|--:|---|--:|--:|--:|")
    with ExitStack() as stack:
        if arguments.busy:
            stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
        for name, (build, target) in CASES.items():
            if chosen(name):
                print(measure(name, build(), target, shell), flush=True)
        if chosen(startup.NAME):
            ours, theirs = startup.first_cell_times()
            print(row(startup.NAME, None, ours, "workflow", theirs, 1.5))


if __name__ == "__main__":
    main()
