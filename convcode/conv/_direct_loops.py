"""Copying windows of an image into the columns of a matrix, and adding them back."""

import numpy as np

from convcode.core.jit import compiled
from convcode.core.types import Array

# Unsigned indices spare the test for negative ones, which would keep loops from vectorising.
_index = np.uint64


@compiled
def gather(lines: Array, tops: Array, step: int, columns: Array) -> None:
    """Set ``columns[i, t, row, n] = lines[tops[row] + i, t + n * step]``."""
    height, n_taps, n_rows, n_across = columns.shape
    for row in range(n_rows):
        for i in range(height):
            line = _index(tops[row] + i)
            for t in range(n_taps):
                for n in range(n_across):
                    columns[i, t, row, n] = lines[line, _index(t + n * step)]


@compiled
def scatter(lines: Array, tops: Array, step: int, columns: Array) -> None:
    """Add to `lines` by the adjoint of `gather`."""
    height, n_taps, n_rows, n_across = columns.shape
    for row in range(n_rows):
        for i in range(height):
            line = _index(tops[row] + i)
            for t in range(n_taps):
                for n in range(n_across):
                    lines[line, _index(t + n * step)] += columns[i, t, row, n]
