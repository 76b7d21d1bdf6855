"""The work between the matrix products of a pyramid's energy.

Maps are float32 with shape ``(rows, across, features)``, where the rows of a batch of images of
`down` rows each follow one another. Loops without neighbours take ``(positions, features)``.
"""

import numpy as np

from convcode.core.jit import compiled
from convcode.core.types import Array

_index = np.uint64
_float = np.float32
_ONE = _float(1)
_HALF = _float(0.5)
_RUN = 4
_SQRT_HALF_BITS = np.int32(0x3F3504F3)


@compiled
def _neighbours(position: int, first: int, size: int, adjoint: bool) -> tuple[int, int, int, int]:
    """Return the previous and next position, reflected at the ends, and the taps they take.

    The adjoint mirrors the window, except where the reflection mirrors it back.
    """
    before, after = max(position - 1, first), min(position + 1, first + size - 1)
    tap_before = 2 if adjoint and before != position else 0
    tap_after = 0 if adjoint and after != position else 2
    return _index(before), _index(after), _index(tap_before), _index(tap_after)  # type: ignore[return-value]


@compiled
def window(maps: Array, taps: Array, down: int, start: int, stop: int, adjoint: bool) -> Array:
    """Weigh each feature's 3×3 neighbourhood by its own `taps`, in rows `start` to `stop`."""
    _, across, n_features = maps.shape
    lines = maps.reshape(len(maps), -1)
    out = np.empty((stop - start, across * n_features), np.float32)
    # Repeating the taps lets one long loop serve a run of positions.
    w = np.empty((3, 3, _RUN * n_features), np.float32)
    for tap in range(9):
        for offset in range(0, _RUN * n_features, n_features):
            for k in range(n_features):
                w[tap // 3, tap % 3, _index(offset + k)] = taps[tap // 3, tap % 3, k]
    for row in range(stop - start):
        i = _index(start + row)
        up, low, a, b = _neighbours(start + row, (start + row) // down * down, down, adjoint)
        j = 0
        while j < across:
            run = max(min(_RUN, across - 1 - j), 1) if j else 1
            before, after, c, d = _neighbours(j, 0, across, adjoint)
            size = _index(n_features)
            left, here, right = before * size, _index(j) * size, after * size
            for k in range(_index(run) * size):
                out[row, here + k] = (
                    (w[a, c, k] * lines[up, left + k] + w[a, 1, k] * lines[up, here + k])
                    + (w[a, d, k] * lines[up, right + k] + w[1, c, k] * lines[i, left + k])
                    + (w[1, 1, k] * lines[i, here + k] + w[1, d, k] * lines[i, right + k])
                    + (w[b, c, k] * lines[low, left + k] + w[b, 1, k] * lines[low, here + k])
                    + w[b, d, k] * lines[low, right + k]
                )
            j += run
    return out.reshape(stop - start, across, n_features)


@compiled
def window_gradient(maps: Array, slopes: Array, down: int) -> Array:
    """Return the gradient of ``sum(slopes * window(maps, taps))`` with respect to the taps."""
    n_rows, across, n_features = maps.shape
    taps = np.zeros((3, 3, n_features), np.float32)
    for row in range(n_rows):
        up, low, _, _ = _neighbours(row, row // down * down, down, False)
        for a, line in enumerate((maps[up], maps[row], maps[low])):
            for j in range(across):
                left, right, _, _ = _neighbours(j, 0, across, False)
                for k in range(n_features):
                    slope = slopes[row, j, k]
                    taps[_index(a), 0, k] += slope * line[left, k]
                    taps[_index(a), 1, k] += slope * line[j, k]
                    taps[_index(a), 2, k] += slope * line[right, k]
    return taps


@compiled
def compress(pooled: Array, ceiling: float, out: Array, derivative: Array) -> None:
    """Set `out` to log((1 + u) / (1 + u / ceiling)) of u = `pooled`, with its `derivative`.

    The logarithm is spelled out because numba cannot vectorise the library's: that of 2ⁿ m,
    with m near 1, is n log 2 + 2 artanh((m − 1) / (m + 1)).
    """
    values, logs, slopes = pooled.ravel(), out.ravel(), derivative.ravel()
    fade = _float(1 / ceiling)
    for i in range(values.size):
        value = min(values[i], _float(1e15))  # its square must not overflow
        top = _ONE + value
        inverse = _ONE / (top * (_ONE + fade * value))
        bits = _float(top * top * inverse).view(np.int32)
        exponent = np.int32(np.int32(bits - _SQRT_HALF_BITS) >> 23)
        mantissa = np.int32(bits - np.int32(exponent << 23)).view(np.float32)
        s = (mantissa - _ONE) / (mantissa + _ONE)
        s2 = s * s
        series = _float(2) + s2 * (_float(2 / 3) + s2 * (_float(2 / 5) + s2 * _float(2 / 7)))
        logs[i] = _float(exponent) * _float(np.log(2)) + s * series
        slopes[i] = (_ONE - fade) * inverse


@compiled
def rectify(drive: Array, bias: Array, features: Array, out: Array) -> None:
    """Add (z + sqrt(1 + z²) − 1) / 2 of z = drive + bias to `features`; `drive` gets the slope."""
    for i in range(drive.shape[0]):
        for k in range(drive.shape[1]):
            z = drive[i, k] + bias[k]
            root = np.sqrt(_ONE + z * z)
            out[i, k] = features[i, k] + _HALF * (z + root - _ONE)
            drive[i, k] = _HALF + _HALF * z / root


@compiled
def chain(derivative: Array, slopes: Array, weights: Array) -> None:
    """Multiply `derivative` by ``slopes + weights``."""
    for i in range(slopes.shape[0]):
        for k in range(slopes.shape[1]):
            derivative[i, k] *= slopes[i, k] + weights[k]
