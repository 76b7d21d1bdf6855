"""Choosing the block sizes of overlap-save convolution, and which kernels share them."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from convcode.conv.transforms import Shape

_SIZES = (1, 2, 4, 8, 16, 32, 64, *(n << shift for shift in range(4, 40) for n in (5, 6, 8)))
_BLOCK_SAMPLES = 2**19
_SPECTRA_SAMPLES = 2**23
"""Blocks, and a group's spectra together, stay below these sizes unless the kernels are too big."""
_CACHED_SAMPLES = 270_000
"""Larger blocks leave the cache, which pays only for kernels that would overlap much of these."""


class Group(NamedTuple):
    """Kernels that share each forward transform."""

    members: tuple[int, ...]
    before: Shape
    """How far the kernels reach towards earlier samples, along each axis."""
    after: Shape


class Layout(NamedTuple):
    """How an output is cut into blocks."""

    block: Shape
    step: Shape
    """The samples of output that one block gives."""
    cost: float
    """The nanoseconds, roughly, of transforming all blocks once."""


def merge(groups: Sequence[Group]) -> Group:
    """Return the one group that holds all these kernels."""
    return Group(
        tuple(member for group in groups for member in group.members),
        tuple(map(max, zip(*(group.before for group in groups), strict=True))),
        tuple(map(max, zip(*(group.after for group in groups), strict=True))),
    )


def reach(group: Group) -> Shape:
    """Return the shape of the window that holds every kernel of a group."""
    return tuple(low + high + 1 for low, high in zip(group.before, group.after, strict=True))


def by_size(kernels: Sequence[Group]) -> tuple[Group, ...]:
    """Merge kernels whose sizes lie in the same octave. The largest come first."""
    octaves: dict[Shape, list[Group]] = {}
    for kernel in kernels:
        octaves.setdefault(tuple(size.bit_length() for size in reach(kernel)), []).append(kernel)
    return tuple(sorted(map(merge, octaves.values()), key=lambda group: -math.prod(reach(group))))


@lru_cache(maxsize=256)
def schedule(
    groups: tuple[Group, ...], shape: Shape, n_channels: int, paired: bool
) -> tuple[tuple[Group, Layout], ...]:
    """Lay out each group for an output of `shape`, merging neighbours where that is cheaper.

    `paired` says that two blocks go through each transform, as its real and imaginary parts.
    """

    def laid_out(group: Group) -> tuple[Group, Layout]:
        return group, _layout(reach(group), shape, len(group.members) * n_channels, paired)

    def cost(group: Group, layout: Layout) -> float:
        return (len(group.members) + n_channels) * layout.cost

    result = [laid_out(groups[0])]
    for group in groups[1:]:
        alone, together = laid_out(group), laid_out(merge([result[-1][0], group]))
        if cost(*together) <= cost(*result[-1]) + cost(*alone):
            result[-1] = together
        else:
            result.append(alone)
    return tuple(result)


def _pass_cost(size: int) -> float:
    """Return the nanoseconds per sample of transforming along an axis, as measured with AVX2."""
    octaves = math.log2(size)
    return 0.14 * octaves + 0.25 * (octaves % 1 > 0) + 0.5 * max(octaves - 11.5, 0)


def _layout(window: Shape, shape: Shape, n_spectra: int, paired: bool) -> Layout:
    """Choose the block size of each axis in turn, the shortest axis first."""
    n_axes = len(shape)
    worthwhile = max(_CACHED_SAMPLES, 40 * math.prod(window))
    budget = min(worthwhile, _BLOCK_SAMPLES, _SPECTRA_SAMPLES / n_spectra)
    other_work = 0.6 + 1.1 * (n_axes - 1)
    block, step, n_blocks = [0] * n_axes, [0] * n_axes, 1
    for done, axis in enumerate(sorted(range(n_axes), key=shape.__getitem__)):
        length, overlap = shape[axis], window[axis] - 1
        largest = max(budget ** (1 / (n_axes - done)), 2 * window[axis])
        options = []
        for size in _SIZES:
            if overlap < size <= largest:
                count = -(-length // (size - overlap))
                total = count * n_blocks
                total += paired and done == n_axes - 1 and total % 2
                # Each row of a block has a fixed cost in NumPy, which rules out short ones.
                samples = size + (48 if axis == n_axes - 1 else 4)
                options.append((total * samples * (other_work + _pass_cost(size)), size, count))
        _, block[axis], count = min(options)
        # Even steps let the inverse skip more rows; rounding them lets shapes share plans.
        step[axis] = min(block[axis] - overlap, -(-length // (8 * count)) * 8)
        n_blocks *= count
        budget /= block[axis]
    transforms = -(-n_blocks // 2) if paired else n_blocks
    per_sample = 0.6 + sum(map(_pass_cost, block))
    return Layout(tuple(block), tuple(step), transforms * math.prod(block) * per_sample)
