"""Scratch arrays that one evaluation of an energy hands on to the next."""

import math

import numpy as np

from convcode.core.types import Array


class Workspace:
    """Gives out the same float32 memory, in the same order, after each `rewind`.

    Fresh memory costs a page fault for each page, a sixth of the time of an evaluation.
    """

    def __init__(self) -> None:
        self._buffers: list[Array] = []
        self._next = 0

    def rewind(self) -> None:
        """Declare every array given out so far to be free."""
        self._next = 0

    def empty(self, *shape: int) -> Array:
        """Return an array of the size that this call had before the last `rewind`."""
        if self._next == len(self._buffers):
            self._buffers.append(np.empty(math.prod(shape), np.float32))
        self._next += 1
        return self._buffers[self._next - 1].reshape(shape)
