"""Cutting a signal into tiles that depend on its shape alone."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

Region: TypeAlias = tuple[slice, ...]


class Tile(NamedTuple):
    """A part of a signal, with the surroundings that computing it needs."""

    core: Region
    """The samples this tile answers for. Cores cover the signal and do not overlap."""
    padded: Region
    """The core and its halo, cut off at the signal's ends."""
    inner: Region
    """Where the core lies within the padded region."""


def tiles(shape: Sequence[int], size: int, halo: int = 0, multiple: int = 1) -> list[Tile]:
    """Cut `shape` into even tiles of about `size` a side, starting at multiples of `multiple`."""
    halo += -halo % multiple
    axes = []
    for length in shape:
        step = -(-length // -(-length // size))
        step += -step % multiple
        spans = []
        for start in range(0, length, step):
            stop = min(start + step, length)
            low, high = max(start - halo, 0), min(stop + halo, length)
            spans.append((slice(start, stop), slice(low, high), slice(start - low, stop - low)))
        axes.append(spans)
    return [Tile(*zip(*spans, strict=True)) for spans in itertools.product(*axes)]
