"""Telling the spectrum of noise from that of the scene.

No single statistic does it. Texture fills quiet blocks too, while a camera's noise reduction and
JPEG compression empty some blocks of noise altogether. So the blocks are ranked by activity, the
power in each band is summarised from the quietest ranks to the busiest, and a small regression
network maps that summary to the noise. ``datasets/train_noise.py`` fits it on simulated pictures.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from convcode.core.saved import read_state
from convcode.core.types import Array, State
from convcode.mrf import blocks

FREQUENCIES = np.r_[blocks.FREQUENCIES[1] / 4, blocks.FREQUENCIES[1] / 2, blocks.FREQUENCIES[1:]]
"""Of the seven bands of a spectrum: one each from blocks of 32 and 16 pixels, five from 8."""
SIDES = (4 * blocks.SIDE, 2 * blocks.SIDE, blocks.SIDE)
NETWORKS = Path(__file__).parent / "priors" / "noise.npz"
PEDESTAL = 0.1
"""The network gives log(noise / quiet power + this), which is finite for a clean image."""

_RANKS = (0, 0.04, 0.15, 0.35, 0.65, 0.95)
_LOG_RANGE = 8.0


def summarise(powers: Sequence[Array], extents: Array) -> tuple[Array, Array]:
    """Return the network's input, and the ``(channels, 7)`` quiet power that its output scales.

    `powers` holds ``(n, channels, 6)`` band powers for each of `SIDES`. The channels are
    brightness, or brightness and colour. `extents` is the image's range and the step between its
    values, in the units of `powers`.
    """
    least = 1e-3 * np.quantile(powers[-1][:, 0, 1:3].mean(axis=1), 0.25) + 1e-30
    means, logs = [], []
    for one in powers:
        ranked = one[blocks.quietest(one[:, :1], [0, 2, 3], 1)] + least
        edges = (len(one) * np.array(_RANKS)).astype(int)
        groups = [ranked[start : stop + 1] for start, stop in pairwise(edges)]
        means.append(np.log([group.mean(axis=0) for group in groups]))
        logs.append(np.array([np.log(group).mean(axis=0) for group in groups]))
    mean, log = (np.dstack([a[..., :2], b[..., :2], c]) for a, b, c in (means, logs))
    quiet = mean[2][:, [1, 3, 5, 6, 7, 8, 9]]
    relative = np.clip(mean - quiet[0, 2], -_LOG_RANGE, _LOG_RANGE)
    spread, size = np.minimum(mean - log, 3), np.log(min(len(powers[-1]), 3000))
    scale = np.clip(np.log(extents**2 + 1e-30) - quiet[0, 2], -_LOG_RANGE, 1.5 * _LOG_RANGE)
    return np.r_[relative.ravel(), spread.ravel(), size, scale], np.exp(quiet)


def noise_spectra(powers: Sequence[Array], extents: Array) -> Array:
    """Return the noise's ``(channels, 7)`` power, given what `summarise` takes."""
    values, quiet = summarise(powers, extents)
    network = _networks()
    for layer in range(network["n_layers"]):
        weights = network[f"channels{len(quiet)}_layer{layer}"]
        values = (np.maximum(values, 0) if layer else values) @ weights[1:] + weights[0]
    found = quiet * np.maximum(np.exp(values.reshape(quiet.shape)) - PEDESTAL, 0)
    spectra: Array = np.minimum(found, by_band([one.mean(axis=0) for one in powers]))
    return spectra


def by_band(powers: Sequence[Array]) -> Array:
    """Pick the seven bands of a spectrum from ``(channels, 6)`` powers for each of `SIDES`."""
    return np.hstack([powers[0][:, 1:2], powers[1][:, 1:2], powers[2][:, 1:]])


@cache
def _networks() -> State:
    return read_state(NETWORKS)[1]
