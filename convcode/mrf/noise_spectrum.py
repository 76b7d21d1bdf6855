"""Telling the spectrum of noise from that of the scene.

No single statistic does it. Texture fills quiet blocks too, while a camera's noise reduction and
JPEG compression empty some blocks of noise altogether. So the blocks are ranked by activity, the
power in each band is summarised from the quietest ranks to the busiest, and small networks map
that summary to the odds that the image is noisy, and to the noise's spectrum if it is.
``datasets/train_noise.py`` fits them on simulated pictures.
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
"""The networks give log(noise / quiet power + this), so that negligible noise hardly counts."""
N_LAYERS = 3

_RANKS = (0, 0.04, 0.15, 0.35, 0.65, 0.95)
_LOG_RANGE = 8.0
_MARGIN = 1.3
"""Correlated noise is uneven, and is best removed as if it had this many times its power."""
_FILL, _MOST_FILL = 0.9, 0.03
"""Compression rings around edges at every frequency, where quiet blocks do not show it. So each
band gets this share of the power at middle frequencies, up to that share of the image's range."""
_DEPTH = 0.01
"""The least power in any band, relative to the greatest."""
_LOG_ODDS = (-6, -2, 0, 3, 5, 7)
_ALLOWED = (0, 0.015, 0.025, 0.042, 0.08, 2)
"""At those odds, the most noise to remove, as a share of the image's range, at middle frequencies.
Taking texture for noise does harm in proportion to its strength, so strong noise needs proof."""


def summarise(powers: Sequence[Array], extents: Array) -> tuple[Array, Array]:
    """Return the networks' input, and the ``(channels, 7)`` quiet power that their output scales.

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


def noise_spectra(powers: Sequence[Array], extents: Array) -> tuple[Array, Array]:
    """Return the noise's ``(channels, 7)`` power, and the power for denoising to assume.

    The arguments are those of `summarise`.
    """
    summary, quiet = summarise(powers, extents)
    ratios = np.exp(_predict(f"spectrum{len(quiet)}", summary)).reshape(quiet.shape) - PEDESTAL
    found = np.clip(quiet * ratios, 0, by_band([one.mean(axis=0) for one in powers]))
    fill = min(_FILL * found[0, 2:4].mean(), (_MOST_FILL * extents[0]) ** 2)
    assumed = np.maximum(_MARGIN * found, max(fill, _DEPTH * found.max()))
    (log_odds,) = _predict(f"odds{len(quiet)}", summary)
    allowed = (extents[0] * np.interp(log_odds, _LOG_ODDS, _ALLOWED)) ** 2
    share = min(allowed / (assumed[0, 2:6].mean() + 1e-30), 1)
    return share * found, share * assumed


def _predict(name: str, values: Array) -> Array:
    """Return the mean output of a few networks. The first row of each layer is its bias."""
    values = values[None]
    for layer in range(N_LAYERS):
        weights = _networks()[f"{name}_layer{layer}"]
        inputs = np.maximum(values, 0) if layer else values
        values = inputs @ weights[:, 1:] + weights[:, :1]
    mean: Array = values.mean(axis=(0, 1))
    return mean


def by_band(powers: Sequence[Array]) -> Array:
    """Pick the seven bands of a spectrum from ``(channels, 6)`` powers for each of `SIDES`."""
    return np.hstack([powers[0][:, 1:2], powers[1][:, 1:2], powers[2][:, 1:]])


@cache
def _networks() -> State:
    return read_state(NETWORKS)[1]
