"""The first stage of every patch model: principal components and contrast gain control."""

from collections.abc import Iterator

import numpy as np

from convcode.core.types import Array

_CHUNK_ROWS = 2048
# Directions with less of the correlation matrix's largest eigenvalue are float32 rounding.
_RANK_TOLERANCE = 1e-11
_FLAT_FEATURE = 4 * np.finfo(np.float64).eps


def centred_chunks(patches: Array, mean: Array) -> Iterator[Array]:
    """Yield the patches less their mean in float64, a few rows at a time."""
    for start in range(0, len(patches), _CHUNK_ROWS):
        yield patches[start : start + _CHUNK_ROWS] - mean


def principal_axes(patches: Array) -> tuple[Array, Array, Array]:
    """Return the mean, the principal axes as rows, and the standard deviation along each.

    Axes without variance are left out. They are found from the correlation matrix, so that a
    feature does not vanish for being measured in small units.
    """
    first = patches[0].astype(np.float64)
    mean = first + sum(chunk.sum(0) for chunk in centred_chunks(patches, first)) / len(patches)
    covariance = np.zeros((len(mean), len(mean)))
    for chunk in centred_chunks(patches, mean):
        covariance += chunk.T @ chunk
    covariance /= len(patches)
    spread = np.sqrt(np.diag(covariance))
    spread[spread <= _FLAT_FEATURE * np.abs(mean)] = 0
    if not spread.any():
        raise ValueError("every row of X is the same; pass patches that vary")
    inverse = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    values, vectors = np.linalg.eigh(covariance * inverse * inverse[:, np.newaxis])
    kept = values > _RANK_TOLERANCE * values[-1]
    factor = spread[:, np.newaxis] * vectors[:, kept] * np.sqrt(values[kept])
    axes, scales, _ = np.linalg.svd(factor, full_matrices=False)
    return mean, with_positive_peaks(axes.T), scales


def with_positive_peaks(rows: Array) -> Array:
    """Fix the arbitrary sign of each row, which would otherwise depend on rounding."""
    weights = np.sqrt(np.arange(1.0, rows.shape[1] + 1))  # tells mirrored peaks apart
    peaks = np.take_along_axis(rows, np.abs(rows * weights).argmax(1)[:, np.newaxis], axis=1)
    signed: Array = rows * np.sign(peaks)
    return signed


def inverse_root(matrix: Array) -> Array:
    """Return the symmetric inverse square root of a positive definite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    root: Array = (vectors / np.sqrt(values)) @ vectors.T
    return root


def control_gain(whitened: Array, epsilon: float) -> tuple[Array, Array]:
    """Divide each row z by sqrt(epsilon + mean z²). Also return log|det| of that map."""
    variance = epsilon + np.square(whitened).mean(1)
    log_det = np.log(epsilon) - (whitened.shape[1] / 2 + 1) * np.log(variance)
    return whitened / np.sqrt(variance)[:, np.newaxis], log_det


def headroom(controlled: Array) -> Array:
    """Return 1 − mean z² of each row, which is positive just where `control_gain` can lead."""
    room: Array = 1 - np.square(controlled).mean(1)
    return room


def restore_gain(controlled: Array, epsilon: float) -> Array:
    """Undo `control_gain`."""
    room = headroom(controlled)
    if room.min() <= 0:
        raise ValueError(
            f"row {room.argmin()} of X is larger than gain control allows, so no patch has "
            "these responses; pass responses that transform returned"
        )
    restored: Array = controlled * np.sqrt(epsilon / room)[:, np.newaxis]
    return restored
