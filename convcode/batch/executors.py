"""Where jobs run: threads of this process, or of a Dask cluster, in front of worker processes."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import TypeVar

import cloudpickle

from convcode.batch.job import Job
from convcode.batch.worker import Processes, Reply, call_on_cluster, describe, stop_on_cluster

T = TypeVar("T")

CONNECT_SECONDS = 10
_TICK_SECONDS = 0.1
_LOST = "lost the Dask scheduler; repeat the command to resume"


class Pool:
    """Calls a job's methods on many arguments, with few of them in flight at a time."""

    def __init__(
        self, executor: Executor, job: Job, slots: Callable[[], int], local: Processes | None
    ) -> None:
        self._executor, self._slots, self._local = executor, slots, local
        self._job = cloudpickle.dumps(job)

    def map(
        self, method: str, calls: Iterable[tuple[T, object]], tick: Callable[[float], None]
    ) -> Iterator[tuple[T, Reply]]:
        """Yield each ``(label, argument)``'s label and reply as they finish.

        While it waits it calls `tick` with the sum of the finished shares of the calls under way.
        """
        waiting = iter(calls)
        pending: dict[Future[Reply], tuple[T, list[float]]] = {}
        while True:
            while len(pending) < self._slots() and (call := next(waiting, None)):
                share = [0.0]
                pending[self._submit(method, call[1], share)] = call[0], share
            if not pending:
                return
            for future in wait(pending, _TICK_SECONDS, FIRST_COMPLETED).done:
                yield pending.pop(future)[0], _reply(future)
            tick(sum(share[0] for _, share in pending.values()))

    def _submit(self, method: str, argument: object, share: list[float]) -> Future[Reply]:
        if self._local is None:
            return self._executor.submit(call_on_cluster, self._job, method, argument)

        def report(done: float) -> None:
            share[0] = done

        return self._executor.submit(self._local.call, self._job, method, argument, report)


def _reply(future: Future[Reply]) -> Reply:
    if future.cancelled():
        raise ConnectionError(_LOST)
    if error := future.exception():
        return Reply(error=describe(error))
    return future.result()


@contextmanager
def local_pool(job: Job, n_processes: int) -> Iterator[Pool]:
    """Run on `n_processes` worker processes of this machine."""
    processes, executor = Processes(), ThreadPoolExecutor(n_processes)
    try:
        yield Pool(executor, job, lambda: 4 * n_processes, processes)
    finally:
        processes.close()
        executor.shutdown(cancel_futures=True)
        processes.stop_idle()


@contextmanager
def cluster_pool(job: Job, address: str) -> Iterator[Pool]:
    """Run on the Dask cluster whose scheduler listens at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask; install convcode's [cluster] extra") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"found no Dask scheduler at {address}") from error
    threads, asked_at = 0, -math.inf

    def slots() -> int:
        nonlocal threads, asked_at
        if client.status != "running":
            raise ConnectionError(_LOST)
        if time.monotonic() - asked_at > 2:  # workers come and go as a queue grants them time
            threads, asked_at = sum(client.nthreads().values()), time.monotonic()
            if not threads:
                logging.getLogger("convcode").info("waiting for workers to join %s", address)
        return 4 * threads + 16

    def without_traceback(record: logging.LogRecord) -> bool:
        return not record.exc_info  # a lost scheduler is raised as an error of one line

    log = logging.getLogger("distributed.client")
    log.addFilter(without_traceback)
    executor = client.get_executor(pure=False)
    try:
        yield Pool(executor, job, slots, None)
    finally:
        with suppress(OSError), client:
            if client.status == "running":
                executor.shutdown(wait=False)
                client.run(stop_on_cluster, on_error="ignore")
        log.removeFilter(without_traceback)
