"""Timing, memory and tables for every benchmark."""

import contextlib
import os
import resource
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

CONVCODE = (sys.executable, "-m", "convcode")
"""The start of a command line that runs convcode in this environment."""


class Usage(NamedTuple):
    """What a command used, together with the processes it started."""

    seconds: float
    cpu_seconds: float
    peak_mb: float
    """The sum of each process's peak resident memory, in units of 10^6 bytes."""


def best_time(
    function: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the shortest of `repeats` timings of ``function()``, in seconds."""
    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def run_process(command: Iterable[object]) -> Usage:
    """Run a command to its end on Linux, and raise with its output if it fails."""
    arguments = [str(argument) for argument in command]
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    peaks: dict[int, int] = {}
    cpu, start = _children_cpu(), time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(arguments, stdout=log, stderr=log, env=environment)
        root, ended = psutil.Process(process.pid), os.pidfd_open(process.pid)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):  # a process ended meanwhile
                for member in (root, *root.children(recursive=True)):
                    peaks[member.pid] = peak_bytes(member.pid) or peaks.get(member.pid, 0)
            select.select([ended], [], [], 0.1)
        seconds = time.perf_counter() - start
        os.close(ended)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{' '.join(arguments)} failed:\n{log.read()}")
    return Usage(seconds, _children_cpu() - cpu, sum(peaks.values()) / 1e6)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def peak_bytes(pid: int) -> int:
    """Return the peak resident memory of a process."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))


def at_least(value: float, target: float) -> str:
    """Return the verdict on a figure that must reach `target`."""
    return "met" if value >= target else "MISSED"


def at_most(value: float, target: float) -> str:
    """Return the verdict on a figure that must not pass `target`."""
    return at_least(target, value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as it is computed. Floats get four significant digits."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = [f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)
