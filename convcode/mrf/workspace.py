"""Scratch arrays that one evaluation of an energy hands on to the next."""

import math

import numpy as np

from convcode.core.types import Array

_BLOCK = 2**22
"""Samples allocated at a time: enough that NumPy asks the system for huge pages."""
_ALIGNMENT = 16


class Workspace:
    """Gives out the same float32 memory, in the same order, after each `rewind`.

    Fresh memory costs a page fault for each page, up to a third of the time of denoising.
    """

    def __init__(self) -> None:
        self._buffers: list[Array] = []
        self._next = 0
        self._free = np.empty(0, np.float32)

    def rewind(self) -> None:
        """Declare every array given out so far to be free."""
        self._next = 0

    def empty(self, *shape: int) -> Array:
        """Return an array of the size that this call had before the last `rewind`."""
        if self._next == len(self._buffers):
            size = math.prod(shape)
            if size > len(self._free):
                self._free = np.empty(max(size, _BLOCK), np.float32)
            self._buffers.append(self._free[:size])
            self._free = self._free[size + -size % _ALIGNMENT :]
        self._next += 1
        return self._buffers[self._next - 1].reshape(shape)
