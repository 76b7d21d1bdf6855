"""The one way to compile an inner loop. Import this only from private ``_loops`` modules."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that loops vectorise, but NaN and infinity keep their meaning.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}
_KEPT = "compiling inner loops, which later runs reuse"
_NOT_KEPT = "compiling inner loops; to do this only once, set NUMBA_CACHE_DIR to a writable folder"


def compiled(function: F) -> F:
    """Compile `function` on its first call, and keep the machine code on disk where possible."""
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable
        return cast(F, numba.njit(**_OPTIONS)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Say why the user is waiting. Loading cached machine code raises no such event."""

    def on_start(self, started: Any) -> None:
        loop = started.data["dispatcher"]
        if loop.py_func.__module__.startswith("convcode."):
            kept = loop.stats.cache_path is not None
            logging.getLogger("convcode").info(_KEPT if kept else _NOT_KEPT)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
