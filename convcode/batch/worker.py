"""Worker processes, which keep a file that crashes a decoder from harming any other.

A thread of a local pool or of a Dask worker hands each file to an idle process and waits. The
two talk in pickles over the process's standard input and output.
"""

import contextlib
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import cloudpickle

from convcode.batch.job import Task

_THREAD_LIMITS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
_PROGRESS_SECONDS = 0.1


class Reply(NamedTuple):
    """The end of a call in a worker process."""

    value: Any = None
    error: str | None = None
    errno: int | None = None
    notes: tuple[str, ...] = ()
    seconds: float = 0.0


class Processes:
    """A pool of worker processes, with as many as there are threads calling it at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Process] = []
        self._all: set[_Process] = set()
        self._closed = False

    def call(
        self, job: bytes, method: str, argument: object, report: Callable[[float], None] | None
    ) -> Reply:
        """Call a method of the pickled `job`, and `report` the share of it that is done.

        If the process dies, a fresh one tries once more: the file may not have been the cause.
        """
        for _ in range(2):
            with self._lock:
                if self._closed:
                    return Reply(error="the run was stopped")
                process = self._idle.pop() if self._idle else _Process()
                self._all.add(process)
            try:
                reply = process.call(job, method, argument, report)
            except (EOFError, OSError, pickle.UnpicklingError):
                status = process.stop()
                with self._lock:
                    self._all.discard(process)
            else:
                with self._lock:
                    self._idle.append(process)
                return reply
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        hint = "; it may have run out of memory" if status == -9 else ""
        return Reply(error=f"its worker process died ({how}){hint}")

    def stop_idle(self) -> None:
        """End the processes that have nothing to do."""
        with self._lock:
            idle, self._idle = self._idle, []
            self._all.difference_update(idle)
        for process in idle:
            process.stop()

    def close(self) -> None:
        """Kill every process and start no more. `stop_idle` then collects them."""
        with self._lock:
            self._closed = True
            for process in self._all:
                process.popen.kill()


class _Process:
    def __init__(self) -> None:
        # Threads come from the package's own pool, so the libraries' pools would only compete.
        environment = os.environ | dict.fromkeys(_THREAD_LIMITS, "1")
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self.popen = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            process_group=0,  # Ctrl-C reaches the runner alone, which then ends its workers
        )
        self._job = b""

    def call(
        self, job: bytes, method: str, argument: object, report: Callable[[float], None] | None
    ) -> Reply:
        requests, replies = self.popen.stdin, self.popen.stdout
        assert requests is not None and replies is not None
        requests.write(pickle.dumps((None if job == self._job else job, method, argument)))
        requests.flush()
        self._job = job
        while not isinstance(message := pickle.load(replies), Reply):
            if isinstance(message, str):
                logging.getLogger("convcode").info("%s", message)
            elif report is not None:
                report(message)
        return message

    def stop(self) -> int:
        """End the process and return its exit status."""
        with contextlib.suppress(OSError), self.popen:  # closing its input ends it
            pass
        return self.popen.wait()


_on_this_dask_worker = Processes()


def call_on_cluster(job: bytes, method: str, argument: object) -> Reply:
    """Do `Processes.call` with the pool of the Dask worker that runs this."""
    return _on_this_dask_worker.call(job, method, argument, None)


def stop_on_cluster() -> None:
    """End the idle processes of the Dask worker that runs this."""
    _on_this_dask_worker.stop_idle()


class _Channel(logging.Handler):
    """A worker's line to its parent, for progress, log messages and replies."""

    def __init__(self) -> None:
        super().__init__()
        self._pipe = os.fdopen(os.dup(1), "wb")
        # What a job prints must not land among the replies, and decoders written in C would add
        # lines of their own to the one that reports a bad file.
        sys.stdout = sys.stderr = os.fdopen(os.dup(2), "w", 1, errors="backslashreplace")
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
        self._sending = threading.Lock()
        self._reported_at = 0.0

    def send(self, message: object) -> None:
        data = cloudpickle.dumps(message)
        with self._sending:
            try:
                self._pipe.write(data)
                self._pipe.flush()
            except OSError:  # the parent is gone
                os._exit(0)

    def emit(self, record: logging.LogRecord) -> None:
        self.send(record.getMessage())

    def progress(self, done: int, total: int) -> None:
        if time.monotonic() - self._reported_at >= _PROGRESS_SECONDS:
            self._reported_at = time.monotonic()
            self.send(float(done / max(total, 1)))


def _listen(requests: "queue.SimpleQueue[Any]") -> None:
    """Pass on requests, and end the process at once when its parent leaves or is killed."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def serve() -> None:
    """Answer the parent's calls: the whole life of a worker process."""
    channel = _Channel()
    logger = logging.getLogger("convcode")
    logger.addHandler(channel)
    logger.setLevel(logging.INFO)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    pickled, job = b"", None
    while True:
        new, method, argument = requests.get()
        if new is not None:
            pickled, job = new, None
        if isinstance(argument, Task):
            argument = replace(argument, progress=channel.progress)
        start = time.perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            try:
                job = job or pickle.loads(pickled)
                reply = Reply(getattr(job, method)(argument))
            except Exception as error:
                reply = Reply(error=describe(error), errno=getattr(error, "errno", None))
        notes = tuple(dict.fromkeys(str(warning.message) for warning in caught))
        channel.send(reply._replace(notes=notes, seconds=time.perf_counter() - start))


def describe(error: BaseException) -> str:
    """Return the cause of an error in a line, with its type if it is not one that users meet."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    if isinstance(error, ValueError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}"
