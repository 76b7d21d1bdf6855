"""The saved format: one ``.npz`` of arrays and a JSON header, with no pickle."""

import json
import os
import zipfile
import zlib
from typing import Protocol, Self

import numpy as np

from convcode.core.atomic import atomic_path
from convcode.core.types import Array, State

FORMAT_VERSION = 1
MAX_BYTES = 8 * 2**30
"""The largest unpacked size of a file that is opened."""

_HEADER = "convcode"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, KeyError, MemoryError),
    *(OverflowError, RuntimeError, TypeError, ValueError),
)


class Savable(Protocol):
    """A model or code that `convcode.save` can write and `convcode.load` can read."""

    def to_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State) -> Self: ...


def write_state(path: str | os.PathLike[str], kind: str, state: State) -> None:
    """Write `state` atomically. `kind` names what it is the state of."""
    arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in state.items() if name not in arrays}
    header = {"version": FORMAT_VERSION, "kind": kind, "values": values}
    arrays[_HEADER] = np.array(json.dumps(header, default=np.generic.item))
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def read_state(path: str | os.PathLike[str]) -> tuple[str, State]:
    """Return the kind and the state that `write_state` wrote.

    The size and the version are judged before any array is unpacked.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > MAX_BYTES:
                raise ValueError(f"it unpacks to {size:,} bytes, and the limit is {MAX_BYTES:,}")
            names = {name.removesuffix(".npy"): name for name in archive.namelist()}
            if _HEADER not in names:
                raise ValueError("it has no convcode header")
            header = json.loads(str(_read_array(archive, names.pop(_HEADER))))
            if header["version"] > FORMAT_VERSION:
                raise ValueError(
                    f"it has format version {header['version']}, and this convcode reads up to "
                    f"{FORMAT_VERSION}; upgrade convcode"
                )
            arrays = {key: _read_array(archive, name) for key, name in names.items()}
        return header["kind"], arrays | header["values"]
    except _DAMAGE as error:
        raise ValueError(f"cannot open {path} as a convcode model or code: {error}") from error


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array: Array = np.lib.format.read_array(member, allow_pickle=False)
    # Items of no bytes let a tiny entry declare any shape.
    if array.dtype.kind not in "biufcU" or not array.itemsize:
        raise ValueError(f"its entry {name} holds {array.dtype}")
    return array
