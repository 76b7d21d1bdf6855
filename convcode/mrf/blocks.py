"""Small blocks of an image, and the power in their frequency bands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from convcode.core.types import Array

SIDE = 8
_cosines = np.cos(np.pi * np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) / SIDE)
_cosines /= np.linalg.norm(_cosines, axis=1, keepdims=True)
_BASIS = np.kron(_cosines, _cosines).T.astype(np.float32)
_radius = np.hypot(*np.mgrid[:SIDE, :SIDE]).ravel()
_members = np.digitize(_radius, [0.5, 1.9, 3.1, 4.6, 6.2, 7.8])[:, None] == np.arange(1, 7)

COUNTS = _members.sum(axis=0)
"""The number of cosine coefficients in each of the six bands, from low frequencies to high."""
FREQUENCIES = _radius @ _members / COUNTS / (2 * SIDE)
"""Each band's mean frequency, in cycles per pixel."""
_AVERAGES = (_members / COUNTS).astype(np.float32)

_MAX_TIES = 0.4
_MAX_CLIPPED = 0.6


def sample(planes: Sequence[Array], masks: Sequence[Array | None], side: int, n: int) -> Array:
    """Return about `n` evenly spread, wholly visible blocks, ``(n, channels, side, side)``."""
    area = sum(plane.shape[0] * plane.shape[1] for plane in planes)
    # An odd step meets every alignment with a JPEG's grid and a sensor's mosaic.
    step = max(int(np.sqrt(area / n)), side // 2) | 1
    found = [np.empty((0, planes[0].shape[2], side, side))]
    for plane, mask in zip(planes, masks, strict=True):
        if min(plane.shape[:2]) >= side:
            blocks = sliding_window_view(plane, (side, side), axis=(0, 1))[::step, ::step]
            if mask is not None:
                blocks = blocks[sliding_window_view(mask, (side, side))[::step, ::step].all((2, 3))]
            found.append(blocks.reshape(-1, *found[0].shape[1:]))
    return np.concatenate(found)


def band_powers(blocks: Array) -> Array:
    """Return ``(..., 6)`` mean squares, in each of which white noise shows its variance.

    Blocks larger than `SIDE` are shrunk to it first, so their bands lie at lower frequencies.
    """
    while blocks.shape[-1] > SIDE:
        rows = blocks[..., ::2, :] + blocks[..., 1::2, :]
        blocks = (rows[..., ::2] + rows[..., 1::2]) / 2
    centred = (blocks - blocks[..., :1, :1]).astype(np.float32).reshape(-1, SIDE * SIDE)
    powers: Array = (np.square(centred @ _BASIS) @ _AVERAGES).reshape(
        *blocks.shape[:-2], len(COUNTS)
    )
    return powers


def quietest(powers: Array, guides: Sequence[int], share: float) -> Array:
    """Return the indices of the blocks with the least power in the bands `guides`.

    `powers` is ``(n, channels, bands)``. Noise in the other bands plays no part in the choice, so
    measuring it there is unbiased.
    """
    chosen = powers[..., guides]
    floor = np.quantile(chosen, 0.15, axis=0) + 1e-6 * chosen.mean() + 1e-30
    activity = (chosen / floor).sum(axis=1) @ np.sqrt(COUNTS[guides])
    return np.argsort(activity, kind="stable")[: max(round(share * len(powers)), 24)]


def typical_power(powers: Array, bands: Sequence[int]) -> Array:
    """Return each channel's variance in `bands`, from the median over blocks."""
    count = COUNTS[bands].sum()
    median: Array = np.median(powers[..., bands] @ (COUNTS[bands] / count), axis=0)
    return median / float(1 - 2 / (9 * count)) ** 3  # the median of χ² lies below its mean


class Screen(NamedTuple):
    """What tells blocks that can show noise from those that are flat, drawn or saturated."""

    quantum: float
    """The step between pixel values, or 0 if there are too few levels for noise to look so."""
    floor: float | None
    ceiling: float | None

    @classmethod
    def of(cls, blocks: Array) -> "Screen":
        """Find the quantisation and the clipping of some blocks."""
        values, counts = np.unique(blocks[:: -(-len(blocks) // 2000)], return_counts=True)
        if len(values) < 4:
            return cls(0.0, None, None)
        limits = []
        for end, next_in in ((0, 1), (-1, -2)):
            share = np.mean(blocks == values[end], axis=(2, 3))
            partly = blocks[(share > 0.2) & (share < 0.9)]
            # Photon counts pile up at zero too, but their noise there is about one step.
            piled = counts[end] > 2 * counts[next_in] and len(partly) > 0
            gap = abs(values[end] - values[next_in])
            clipped = piled and np.median(band_powers(partly / gap)[:, 2]) > 4
            limits.append(float(values[end]) if clipped else None)
        return cls(float(np.diff(values).min()), *limits)

    def clipped(self, blocks: Array) -> Array:
        """Return the share of clipped pixels in each block and channel."""
        share = np.zeros(blocks.shape[:2])
        for limit in (self.floor, self.ceiling):
            if limit is not None:
                share += np.mean(blocks == limit, axis=(2, 3))
        return share

    def kept_variance(self, blocks: Array) -> Array:
        """Return the share of Gaussian noise's variance that clipping left, in a close fit."""
        kept: Array = np.maximum(1 - self.clipped(blocks), 1 - _MAX_CLIPPED) ** 1.55
        return kept

    def sort(self, blocks: Array) -> tuple[Array, Array]:
        """Tell which blocks can show noise, and which are drawn: mostly flat, with sharp steps."""
        steps = np.diff(blocks, axis=3)
        ties = np.mean((steps == 0).all(axis=1), axis=(1, 2))
        size = np.sqrt(np.mean(steps * steps, axis=(1, 2, 3)))
        drawn = (ties > _MAX_TIES) & (size > 2 * self.quantum)
        unsaturated = self.clipped(blocks).mean(axis=1) <= _MAX_CLIPPED
        return (ties < 1) & ~drawn & unsaturated, drawn
