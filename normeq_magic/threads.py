"""Row blocks run on our own threads, each with a single-threaded BLAS.

A threaded BLAS spins on a barrier, which makes small products many times slower on a busy machine.
"""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (SciPy's BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

_MOST_WORKERS = 4  # beyond this the interpreter lock and memory bandwidth leave no gain

_lock = threading.Lock()
_holders: Counter[int] = Counter()  # how deep each thread is in the limit
_counts_before: dict[Any, int] = {}  # by library


@cache
def blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def workers() -> int:
    return min(os.process_cpu_count() or 1, _MOST_WORKERS)


def _set_threads(counts: dict[Any, int]) -> None:
    # threadpoolctl ignores every thread but the one that last set a count, until that one leaves such a block.
    for library, count in counts.items():
        library.set_num_threads(count)
    with blas().limit(limits=None):
        pass


def _counts_by_thread(library: Any) -> bool:
    return bool(library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Each thread lifts a limit that is its own. One that is process-wide is lifted by the last thread out."""
    thread = threading.get_ident()
    with _lock:
        if not _holders:
            _counts_before.update({library: library.num_threads for library in blas().lib_controllers})
        if thread not in _holders:
            _set_threads(dict.fromkeys(_counts_before, 1))
        _holders[thread] += 1
    try:
        yield
    finally:
        with _lock:
            _holders[thread] -= 1
            if not _holders[thread]:
                del _holders[thread]
                _set_threads({lib: n for lib, n in _counts_before.items() if not _holders or _counts_by_thread(lib)})


def map_in_order[Item, Output](work: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
    """Like `map`, on a few threads, never more than a few items ahead of the consumer."""
    count = workers()
    pool = ThreadPoolExecutor(count, thread_name_prefix="normeq")
    pending: deque[Future[Output]] = deque()
    try:
        pool.submit(int)
    except RuntimeError:  # no thread can start, as in a browser
        yield from map(work, items)
        return
    try:
        for item in items:
            pending.append(pool.submit(single_threaded_blas()(work), item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
