"""Row blocks run on our own threads, each with a single-threaded BLAS.

A threaded BLAS spins on a barrier, which makes small products many times slower on a busy machine.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (SciPy's BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

_MOST_WORKERS = 4  # beyond this the interpreter lock and memory bandwidth leave no gain
Item = TypeVar("Item")
Output = TypeVar("Output")

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@cache
def blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_WORKERS)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is process-wide, so the first thread in sets it and the last one out lifts it."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(blas().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


def map_in_order(work: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
    """Like `map`, on a few threads, never more than a few items ahead of the consumer."""
    count = workers()
    pool = ThreadPoolExecutor(count, thread_name_prefix="normeq")
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
