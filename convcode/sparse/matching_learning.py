"""Learning by matching pursuit: how a batch is coded, and how far the kernels then move.

The best kernel for the spikes found is only a little way off, because those spikes were fitted to
the old one. So kernels take a much longer step as well, but only near their own time and
frequency. Elsewhere a long step would add noise, which every spike then puts into the residual.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from convcode.core.types import Array
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.excerpts import Batch
from convcode.sparse.grid import Events
from convcode.sparse.pursuit import Pursuit
from convcode.sparse.updates import Evidence

_DENSEST = 1 / 8
"""Spikes per sample. Kernels that need more, as noise does at first, learn as well from these."""
_MARGINAL = 1.5
"""In speech the weakest spike has about this many times the residual's energy per spike. Stopping
by that, and not by the residual itself, ends in the same place whatever the background adds."""
_EARLY_SNR = 0.8
"""Of the SNR in decibels, which is reached halfway. A larger residual has more to say."""
_SHORT_STEP = 0.3
"""Of the way to the best kernel for the spikes found."""
_LONG_STEP, _FINE_STEP = 0.1, 0.04
"""Of a kernel's norm, when exploring and when refining. All steps fall to zero at the end."""
_BLUR = 0.3
"""What counts as near a kernel: its power, blurred by this share of its own width."""


@dataclass(frozen=True)
class MatchingMethod:
    """Smith and Lewicki's learning."""

    snr_db: float
    above_background: float
    nonnegative: bool
    refining: bool = False
    """Whether the first kernels are good already. Coarse codes and long steps would spoil them."""

    n_batches: ClassVar[int] = 2
    batch_size: ClassVar[int] = 20
    excerpt_samples: ClassVar[int] = 3000
    pool_size: ClassVar[int] = 64

    def code(self, batch: Batch, kernels: Dictionary, age: float) -> tuple[Events, Array]:
        """Code a batch greedily, and revise the spikes once."""
        levels = {clip: clip.background.levels(kernels) for clip in set(batch.clips)}
        floors = [levels[clip][:, at] for clip, at in zip(batch.clips, batch.channels, strict=True)]
        pursuit = Pursuit(
            batch.planes,
            kernels,
            refine=True,
            nonnegative=self.nonnegative,
            floors=self.above_background * np.column_stack(floors),
        )
        snr_db = self.snr_db * (
            1 if self.refining else min(_EARLY_SNR + (1 - _EARLY_SNR) * 2 * age, 1)
        )
        share, count = 10 ** (-snr_db / 10), _DENSEST * batch.planes.size + 1
        total, threshold = pursuit.energy, math.inf
        while pursuit.top > 0 and pursuit.count < int(count):
            least = math.sqrt(_MARGINAL * share * (total - pursuit.energy) / (pursuit.count or 1))
            if pursuit.top < 1.03 * least:
                break
            threshold = max(least, pursuit.top / 2)
            pursuit.grow(threshold, count=count)
        pursuit.revise(pursuit.top)
        pursuit.grow(threshold, count=count)
        return pursuit.events(), pursuit.residual

    def move(
        self, kernels: Dictionary, found: Evidence, energies: Array, age: float
    ) -> list[Array]:
        """Take the short and the long step."""
        curvatures = np.maximum(found.energies, energies) + np.finfo(float).tiny
        moves = zip(kernels.planes, found.gradients, curvatures, strict=True)
        step = partial(_step, length=_FINE_STEP if self.refining else _LONG_STEP)
        return [plane + (1 - age) * step(plane, slope / curve) for plane, slope, curve in moves]


def _step(plane: Array, change: Array, length: float) -> Array:
    """Return a kernel's step, given the change that would suit its spikes best."""
    if plane.ndim > 2:
        near, envelope = change, np.ones(1)
    else:
        size = 2 << len(plane).bit_length()
        spectrum = np.fft.rfft(plane, size, axis=0)
        envelope = _nearness(np.fft.ifft(spectrum, size, axis=0))[: len(plane)] ** 0.25
        band = _nearness(np.fft.fft(plane, size, axis=0))[: len(spectrum)] ** 0.5
        near = np.fft.irfft(band * np.fft.rfft(envelope * change, size, axis=0), size, axis=0)
        near = envelope * near[: len(plane)]
    near = near - np.vdot(near, plane) * plane
    step: Array = _SHORT_STEP * envelope * change + length * near / (np.linalg.norm(near) or 1)
    return step


def _nearness(values: Array) -> Array:
    """Return the blurred power along the first axis, with a peak of 1."""
    power = (np.abs(values) ** 2).sum(axis=1)
    width = _BLUR * power.sum() ** 2 / (power @ power)
    blur = np.exp(-2 * (np.pi * width * np.fft.rfftfreq(len(power))) ** 2)
    smooth = np.fft.irfft(np.fft.rfft(power) * blur).clip(0)
    return np.asarray(smooth / smooth.max())[:, np.newaxis]
