"""What a signal is taken to hold beyond its ends. The modes have the names of `numpy.pad`."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np

from convcode.conv.tiles import Region
from convcode.core.types import Array

Border: TypeAlias = Literal["symmetric", "reflect", "edge", "wrap", "constant"]
BORDERS: tuple[Border, ...] = get_args(Border)


def whole(shape: Sequence[int]) -> Region:
    """Return the region that covers an array of this shape."""
    return tuple(slice(0, length) for length in shape)


def region_shape(region: Region) -> tuple[int, ...]:
    """Return the number of samples along each axis of a region."""
    return tuple(span.stop - span.start for span in region)


def grid(shape: Sequence[int], steps: Sequence[int]) -> Iterator[Region]:
    """Cut `shape` into regions of shape `steps`; the last along each axis may be shorter."""
    spans = (
        [slice(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, steps, strict=True)
    )
    return itertools.product(*spans)


def extend(signal: Array, region: Region, border: Border) -> Array:
    """Return the samples in `region`, which may reach any distance past the signal's ends.

    A negative start lies before the first sample. Axes that `region` leaves out are kept whole.
    The result is a view if the region lies within the signal.

    Examples
    --------
    >>> extend(np.array([1, 2, 3]), (slice(-2, 5),), "symmetric")
    array([2, 1, 1, 2, 3, 3, 2])
    """
    if border == "constant":
        inside, placed = _overlap(region, signal.shape)
        if region_shape(inside) == region_shape(region):
            return signal[inside]
        result = np.zeros(region_shape(region) + signal.shape[len(region) :], signal.dtype)
        result[placed] = signal[inside]
        return result
    past = [span.start < 0 or span.stop > n for span, n in zip(region, signal.shape, strict=False)]
    result = signal[tuple(slice(None) if p else span for p, span in zip(past, region, strict=True))]
    for axis in itertools.compress(range(len(region)), past):
        runs = _runs(result.swapaxes(0, axis), region[axis], border)
        result = np.concatenate([run.swapaxes(0, axis) for run in runs], axis)
    return result


def _runs(signal: Array, span: slice, border: Border) -> Iterator[Array]:
    """Yield views that, joined along their first axis, hold the positions in `span`."""
    length, position = len(signal), span.start
    while position < span.stop:
        remaining = span.stop - position
        if length == 1 or (border == "edge" and not 0 <= position < length):
            count = min(remaining, -position) if position < 0 else remaining
            run = np.broadcast_to(signal[0 if position < 0 else -1], (count, *signal.shape[1:]))
        else:
            turn, start = divmod(position, length - (border == "reflect"))
            run = signal[::-1] if turn % 2 and border != "wrap" else signal
            run = run[start : start + remaining]
        yield run
        position += len(run)


def _overlap(region: Region, shape: Sequence[int]) -> tuple[Region, Region]:
    """Return the part of `region` within `shape`, and where in the region that part lies."""
    inside, placed = [], []
    for span, length in zip(region, shape, strict=False):
        start = max(span.start, 0)
        stop = max(min(span.stop, length), start)
        inside.append(slice(start, stop))
        placed.append(slice(start - span.start, stop - span.start))
    return tuple(inside), tuple(placed)
