"""A signal's pedestal and range, which decide whether float32 can filter it."""

import math
from typing import Any

import numpy as np

from convcode.core.checks import check_array
from convcode.core.types import Array


def typical_value(signal: Array) -> float:
    """Return the median of a few samples spread over the signal, to be taken off as a pedestal."""
    samples = np.sort(signal[tuple(slice(None, None, n // 7 + 1) for n in signal.shape)], axis=None)
    return float(samples[len(samples) // 2])


def check_range(signal: Array, dtype: np.dtype[Any]) -> None:
    """Refuse NaN, and values whose sums would overflow `dtype` or vanish in it."""
    if signal.dtype.kind != "f":
        return
    low, high = float(signal.min()), float(signal.max())
    if not math.isfinite(low) or not math.isfinite(high):
        check_array("signal", signal)
    peak = max(high, -low)
    if dtype == np.float32 and (peak > 1e28 or 0 < peak < 1e-28):
        raise ValueError(
            f"the signal's largest magnitude is {peak:.3g}, too extreme to filter in float32; "
            "rescale it or replace its no-data values, or pass dtype=np.float64"
        )
