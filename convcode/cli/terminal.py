"""Everything that the commands print: plain lines and progress, on standard error."""

import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from convcode.files.text import printable

LOG_SECONDS = 30.0
"""The time between lines of progress where standard error is not a terminal."""


def say(text: object) -> None:
    """Print one line, in which a user's text can be neither markup nor a control sequence."""
    print(printable(text), file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    """Return, for example, "1 file" or "2,000 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class _Once(logging.Handler):
    """Prints each distinct message once, however many workers send it."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(message)


@contextmanager
def notices() -> Iterator[None]:
    """Print warnings and the package's log messages as plain lines."""
    logger, handler = logging.getLogger("convcode"), _Once()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def progress_bar(label: str, unit: str = "steps") -> Iterator[Callable[[float, int], None]]:
    """Yield a ``progress(done, total)`` that shows the share done, the rate and the time left.

    A terminal gets a bar, which is gone afterwards. A log gets a line now and then.
    """
    status = _Status(unit)
    if not sys.stderr.isatty():
        said_at = time.monotonic()

        def log(done: float, total: int) -> None:
            nonlocal said_at
            text = status(done, total)
            if time.monotonic() - said_at >= LOG_SECONDS:
                said_at = time.monotonic()
                say(f"{label}: {text}")

        yield log
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    name, text = (
        TextColumn(f"{{task.{f}}}", markup=False) for f in ("description", "fields[text]")
    )
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    with Progress(name, BarColumn(), text, console=console, transient=True) as bar:
        task = bar.add_task(printable(label), total=None, text="")
        yield lambda done, total: bar.update(
            task, completed=done, total=total, text=status(done, total)
        )


class _Status:
    """Puts progress into words. Rates count from the first report, as a run may be resumed."""

    def __init__(self, unit: str) -> None:
        self._unit = unit
        self._first: tuple[float, float] | None = None
        self._last = 0.0

    def __call__(self, done: float, total: int) -> str:
        now = time.monotonic()
        if self._first is None or done < self._last:
            self._first = now, done
        self._last = done
        parts = [f"{done / max(total, 1):.0%}"]
        if total > 1:
            parts.append(f"{int(done):,}/{total:,} {self._unit}")
        if done > self._first[1] and now > self._first[0]:
            rate = (done - self._first[1]) / (now - self._first[0])
            if total > 1:
                parts.append(f"{rate:,.1f}/s" if rate >= 1 else f"{1 / rate:,.1f} s each")
            parts.append(f"{timedelta(seconds=round((total - done) / rate))} left")
        return ", ".join(parts)
