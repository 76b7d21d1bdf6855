"""Checkpoints that let an interrupted learner go on to the result it would have reached."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from convcode.core.saved import read_state, write_state
from convcode.core.types import Array, State

_KIND = "checkpoint"
INTERVAL_SECONDS = 20.0


def fingerprint(arrays: Iterable[Array]) -> str:
    """Return a digest of training data, to be one of a checkpoint's settings."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


class Checkpoint:
    """A learner's state on disk, tied to the `settings` of the run that wrote it.

    With `path` None nothing is read or written, so a learner needs no second code path.
    """

    def __init__(self, path: str | os.PathLike[str] | None, settings: State) -> None:
        self._path = None if path is None else Path(path)
        self._settings = json.loads(json.dumps(settings, default=np.generic.item))
        self._saved_at = time.monotonic()

    def load(self) -> State | None:
        """Return the saved state, or None if the run starts afresh."""
        if self._path is None or not self._path.exists():
            return None
        kind, state = read_state(self._path)
        if kind != _KIND:
            raise ValueError(f"{self._path} holds a saved {kind}; pass another checkpoint path")
        saved = state.pop("settings")
        changed = [name for name, value in self._settings.items() if saved.get(name) != value]
        if changed:
            raise ValueError(
                f"checkpoint {self._path} is from a run with other {', '.join(changed)}; "
                "repeat that run's settings to resume it, or delete the file to start afresh"
            )
        return state

    def save_if_due(self, state: Callable[[], State]) -> None:
        """Write ``state()`` if the last write was `INTERVAL_SECONDS` ago."""
        if self._path is not None and time.monotonic() - self._saved_at >= INTERVAL_SECONDS:
            write_state(self._path, _KIND, state() | {"settings": self._settings})
            self._saved_at = time.monotonic()

    def remove(self) -> None:
        """Delete the file once the run has finished."""
        if self._path is not None:
            self._path.unlink(missing_ok=True)
