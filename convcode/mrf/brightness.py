"""Measuring how noise depends on brightness."""

import numpy as np

from convcode.core.types import Array
from convcode.mrf.blocks import quietest, typical_power

_N_BINS = 12
_LEAST_BLOCKS = 60
_EVEN = 1.5
"""A variance that changes by less than this factor counts as even: texture alone does that."""
_N_LEVELS = 257


def variance_curve(
    means: Array, powers: Array, span: tuple[float, float], white: bool
) -> tuple[Array, Array]:
    """Return levels across `span` and the noise's variance at each, up to a factor if not `white`.

    `means` and `powers` are the brightness and the band powers of blocks of one channel.
    """
    bands, guides = ([3, 4, 5], [0, 1, 2]) if white else ([2, 3], [0, 1, 4])
    # Bins are a compromise between equal counts and equal widths, so that rare levels get some.
    rank = np.argsort(np.argsort(means, kind="stable")) / len(means)
    position = (means - means.min()) / (np.ptp(means) or 1)
    bins = np.minimum(_N_BINS * (rank + position) / 2, _N_BINS - 1).astype(int)
    found = []
    for index in range(_N_BINS):
        inside = np.flatnonzero(bins == index)
        if len(inside) >= _LEAST_BLOCKS:
            quiet = inside[quietest(powers[inside, None], guides, 0.2 if white else 0.4)]
            found.append((np.median(means[quiet]), typical_power(powers[quiet], bands), len(quiet)))
    levels = span[0] + (span[1] - span[0]) * np.linspace(0, 1, _N_LEVELS) ** 2
    even = np.full(_N_LEVELS, typical_power(powers[quietest(powers[:, None], guides, 0.2)], bands))
    if len(found) < 4:
        return levels, even
    centres, variances, counts = np.array(found).T
    if variances.min() <= 0:
        return levels, even
    line, misfit = _lower_envelope(centres, variances, counts, 1)
    arc, arc_misfit = _lower_envelope(centres, variances, counts, 2)
    # Photon noise is a line, which holds beyond the measured levels. A tone curve bends it.
    photons = white and line(centres[-1]) > line(centres[0]) and misfit < 2 * arc_misfit + 0.01
    fit = line if photons else arc
    if fit(centres).max() < _EVEN * fit(centres).min():
        return levels, even
    if photons:  # the last term is Anscombe's, which evens out the noise of small counts
        return levels, np.maximum(line(levels), 0) + 3 / 8 * line.deriv()(levels) ** 2
    return levels, np.maximum(arc(levels.clip(centres[0], centres[-1])), 0.8 * variances.min())


def _lower_envelope(
    levels: Array, variances: Array, counts: Array, degree: int
) -> tuple[np.polynomial.Polynomial, float]:
    """Fit a polynomial that discounts points above it, since texture only adds to the noise."""
    trust = np.minimum(counts, 150) / 150
    weights = trust
    for _ in range(12):
        fit = np.polynomial.Polynomial.fit(
            levels, variances, degree, w=np.sqrt(weights) / variances
        )
        excess = 1 - fit(levels) / variances
        weights = trust / (1 + (np.maximum(excess, 0) / 0.1) ** 2)
    return fit, float(weights @ excess**2 / trust.sum())
