"""The one thread pool: serial kernels side by side, with BLAS held to one thread."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from convcode.core.checks import check_integer

T = TypeVar("T")
R = TypeVar("R")

_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


def resolve_workers(workers: int | None) -> int:
    """Return `workers`, by default the number of cores this process may use."""
    if workers is not None:
        return check_integer("workers", workers)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@lru_cache(maxsize=1)
def _controller(scipy_blas_loaded: bool) -> Any:
    """Find the BLAS libraries, which takes milliseconds, again only once SciPy adds its own."""
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last user to leave lifts it."""
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            controller = _controller("scipy.linalg" in sys.modules)
            _blas_limit.enter_context(controller.limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()


def thread_map(function: Callable[[T], R], items: Iterable[T], workers: int | None) -> Iterator[R]:
    """Yield ``function(item)`` in order, computed on `workers` threads.

    At most two items per worker are in flight, so memory does not grow with their number.
    """
    n_threads = resolve_workers(workers)
    with serial_blas():
        if n_threads == 1:
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(n_threads)
        pending: deque[Future[R]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) >= 2 * n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
