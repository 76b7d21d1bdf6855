"""A job on text files whose contents tell it how to misbehave."""

import errno
import os
import signal
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

from convcode.batch import Job, Result


@dataclass(frozen=True)
class Shout(Job):
    mark: str = "!"
    endings: tuple[str, ...] = (".txt",)
    tabular: bool = False

    suffixes = (".txt", ".md")
    formats = (".txt",)

    def outputs(self, source):
        return self.endings

    def run(self, task):
        text = task.source.read_text()
        for output in task.outputs:
            output.write_text("half")
        order, _, argument = text.partition(" ")
        if order == "fail":
            raise ValueError(argument)
        if order == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if order == "warn":
            warnings.warn(argument, stacklevel=1)
        if order == "fill" and Path(argument).exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        if order == "wait" and Path(argument).exists():
            Path(argument).write_text(f"{os.getpid()} {os.getppid()}")
            while Path(argument).exists():
                task.progress(1, 2)
                time.sleep(0.02)
        for output in task.outputs:
            output.write_text(text.upper() + self.mark)
        threads = f"{task.workers} {os.environ['OPENBLAS_NUM_THREADS']}"
        return Result(threads, [{"text": text, "length": len(text)}])


@dataclass(frozen=True)
class Huge(Shout):
    def output_bytes(self, source):
        return 10**18


@dataclass(frozen=True)
class Calibrated(Shout):
    def calibrated(self, sample):
        return Shout(mark=max(path.read_text() for path in sample))


def make(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def contents(folder):
    """Return every visible output's text by its path."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    shown = (name for name in names if not name.startswith(".") and not name.endswith(".csv"))
    return {name: (folder / name).read_text() for name in shown}


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value
