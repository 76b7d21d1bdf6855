"""What the runner asks of a job, and what it reports of each file."""

import dataclasses
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np

import convcode
from convcode.core.checkpoint import fingerprint
from convcode.core.types import Progress


@dataclass(frozen=True)
class Task:
    """One input, and where its outputs go."""

    source: Path
    outputs: tuple[Path, ...]
    """A hidden path for each ending in `Job.outputs`. The runner gives them their final names."""
    workers: int = 1
    """The threads that this file may use."""
    progress: Progress | None = None

    @property
    def name(self) -> str:
        """The input's name, for titles."""
        return self.source.name


@dataclass(frozen=True)
class Result:
    """What a job has to say about a file, beside the outputs it wrote."""

    summary: str = ""
    rows: Sequence[Mapping[str, object]] = ()
    """The file's rows in the table of a tabular job: numbers or text by column name."""


@dataclass(frozen=True)
class Outcome:
    """What became of one input."""

    source: Path
    status: Literal["done", "unchanged", "failed"]
    outputs: tuple[Path, ...] = ()
    message: str = ""
    """The job's summary, or the cause of the failure."""
    notes: tuple[str, ...] = ()
    """The warnings that the job gave."""
    seconds: float = 0.0


@dataclass(frozen=True)
class Job(ABC):
    """What to do with each file. Subclass it as a frozen dataclass whose fields are its settings.

    A job is unpickled once in each worker process, so a ``functools.cached_property`` keeps
    what is costly to prepare. A field with ``compare=False`` does not count as a setting.
    """

    @property
    @abstractmethod
    def suffixes(self) -> Collection[str]:
        """The suffixes of the files to read from folders, in lower case and with their dot."""

    @property
    @abstractmethod
    def formats(self) -> Collection[str]:
        """The suffixes that an output named by the user may have."""

    @property
    def tabular(self) -> bool:
        """Whether the output is one CSV table of every `Result.rows`, not files for each input."""
        return False

    @abstractmethod
    def outputs(self, source: Path) -> tuple[str, ...]:
        """Return the endings that replace the suffix of `source`, such as ``(".npz", ".png")``."""

    def output_bytes(self, source: Path) -> int:
        """Estimate, without much reading, the room that the outputs of `source` will take."""
        return 0

    def calibrated(self, sample: Sequence[Path]) -> Self:
        """Return the job with any settings that it takes from a `sample` of the inputs.

        The sample is spread over all of them, done or not, and may include unreadable files.
        """
        return self

    @abstractmethod
    def run(self, task: Task) -> Result | None:
        """Read ``task.source`` and write ``task.outputs``. Raise `ValueError` for a bad file."""

    def settings(self) -> str:
        """Return all that decides the outputs, as JSON. When it changes, they are made again."""
        fields = {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.compare}
        job = {"job": type(self).__name__, "version": convcode.__version__}
        return json.dumps(job | fields, default=_describe, ensure_ascii=True)


def _describe(value: object) -> object:
    """Stand in for a setting that JSON cannot hold. Arrays and models go by their contents."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return f"{value.dtype} array {fingerprint([value])[:16]}"
    if hasattr(value, "to_state"):
        state = json.dumps(value.to_state(), default=_describe, sort_keys=True)
        return f"{type(value).__name__} {hashlib.sha256(state.encode()).hexdigest()[:16]}"
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {type(value).__name__: fields}
    if isinstance(value, set | frozenset):
        return sorted(value)
    return str(value) if isinstance(value, Path) else repr(value)
