"""Random excerpts of many signals, drawn in bounded memory."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from convcode.conv.borders import extend, whole
from convcode.core.checks import check_shape
from convcode.core.types import Array
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.source import Signal, Source, check_signal
from convcode.sparse.spectra import Background, hushed

CLIP_SAMPLES = 2**18
"""The most samples in a clip, unless its kernels need more."""


class Clip:
    """A signal, or a random part of a long one, with its mean removed and an RMS of 1.

    Given `above_background`, the bands of a series that wind or hum fills are turned down first.

    Attributes
    ----------
    planes : array of shape (planes, *shape, channels)
    rms : float
        In the signal's units. It is 0 for silence.
    """

    def __init__(self, samples: Array, kernels: Dictionary, above_background: float | None) -> None:
        source = Source(
            samples, kernels, channel_axis=-1 if samples.ndim > kernels.n_axes else None
        )
        planes = source.read()
        if above_background and kernels.n_axes == 1:
            length = 4 * int(np.median(kernels.sizes))
            planes = np.array([hushed(plane, length, above_background) for plane in planes])
        spread = math.sqrt(np.mean(planes**2))
        self.planes = (planes / (spread or 1.0)).astype(np.float32)
        self.rms = spread * source.scale

    @cached_property
    def background(self) -> Background:
        """The steady part of the clip."""
        return Background(self.planes[np.newaxis])


class Batch(NamedTuple):
    """Excerpts of one shape, and where each came from."""

    planes: Array
    """Of shape (excerpts, *shape, channels)."""
    clips: list[Clip]
    channels: list[int]
    """The plane of its clip that each excerpt is from."""


class Excerpts:
    """A pool of clips that is renewed, one clip a step, if it cannot hold all the data.

    What a step draws depends on `seed` and the step alone, so a resumed run goes on exactly.

    Parameters
    ----------
    signals : sequence of arrays or recordings
    kernels : Dictionary
        Of the kind that will code the excerpts.
    shape : tuple of int
        Of an excerpt. Smaller signals give smaller ones.
    pool_size : int
        The clips that are held in memory.
    seed : int
    channel_axis : int, optional
    above_background : float, optional
        See `Clip`.
    """

    def __init__(
        self,
        signals: Sequence[Signal],
        kernels: Dictionary,
        shape: tuple[int, ...],
        pool_size: int,
        seed: int,
        channel_axis: int | None = None,
        above_background: float | None = None,
    ) -> None:
        self._above_background = above_background
        self._signals, self._kernels, self._shape = signals, kernels, shape
        self._pool_size, self._seed, self._channel_axis = pool_size, seed, channel_axis
        self._order = np.random.default_rng([seed, 0]).permutation(len(signals))
        self._drawn = lru_cache(maxsize=pool_size + 1)(self._draw)
        self._stride = check_shape("stride", kernels.stride, len(shape))
        self._small: dict[int, Clip] = {}

    def _draw(self, turn: int) -> Clip:
        """Read the clip whose turn it is to enter the pool."""
        index = int(self._order[turn % len(self._order)])
        if index in self._small:
            return self._small[index]
        name = f"signals[{index}]"
        signal, _ = check_signal(name, self._signals[index], self._kernels, self._channel_axis)
        shape = signal.shape[: len(self._shape)]
        n_channels = math.prod(signal.shape[len(shape) :])
        side = round((CLIP_SAMPLES / n_channels) ** (1 / len(shape)))
        sizes = [max(side, 4 * size) for size in self._shape]
        first, *rest = self._region(shape, sizes, np.random.default_rng([self._seed, 1, turn]))
        samples = signal[first][:, *rest]
        clip = Clip(samples, self._kernels, self._above_background)
        if samples.shape == signal.shape and len(self._order) <= self._pool_size:
            self._small[index] = clip
        return clip

    def batch(self, step: int, size: int, rng: np.random.Generator) -> Batch:
        """Return `size` excerpts, from as many different clips as there are."""
        span = min(self._pool_size, 4 * len(self._order))
        # A few long signals need new clips less often than a folder of many does.
        newest = step * min(len(self._order), self._pool_size) // self._pool_size
        turns = newest + np.resize(rng.permutation(span), size)
        clips = [self._drawn(turn) for turn in turns.tolist()]
        channels = [int(rng.integers(len(clip.planes))) for clip in clips]
        pieces = [
            clip.planes[channel][self._region(clip.planes.shape[1:-1], self._shape, rng)]
            for clip, channel in zip(clips, channels, strict=True)
        ]
        region = whole(np.max([piece.shape[:-1] for piece in pieces], axis=0))
        planes = np.array([extend(piece, region, "constant") for piece in pieces], np.float64)
        return Batch(planes, clips, channels)

    def _region(
        self, shape: Sequence[int], sizes: Sequence[int], rng: np.random.Generator
    ) -> tuple[slice, ...]:
        """Return a random region of these sizes, within `shape` and in step with the stride."""
        spans = []
        for n, size, step in zip(shape, sizes, self._stride, strict=True):
            start = step * int(rng.integers(max(n - size, 0) // step + 1))
            spans.append(slice(start, start + size))
        return tuple(spans)
