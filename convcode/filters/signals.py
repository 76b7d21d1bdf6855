"""Checking a signal's layout and range against the kernels that will filter it."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.channels import MAX_IMPLICIT_CHANNELS
from convcode.core.checks import check_array
from convcode.core.types import Array

_AXES = {1: "samples", 2: "height, width", 3: "frames, height, width"}


def with_channels_last(
    name: str, signal: ArrayLike, n_axes: int, channel_axis: int | None, *, finite: bool = True
) -> tuple[Array, int | None]:
    """Return a view with a last axis of channels, and the axis they came from, or None."""
    array = check_array(name, signal, finite=finite)
    if array.ndim == n_axes and channel_axis is None:
        return array[..., np.newaxis], None
    axes = _AXES.get(n_axes, f"{n_axes} axes")
    if array.ndim != n_axes + 1:
        wanted = f"({axes}) or " if channel_axis is None else ""
        raise ValueError(
            f"{name} has shape {array.shape} and channel_axis is {channel_axis}; "
            f"these kernels need shape {wanted}({axes}, channels)"
        )
    if channel_axis is None:
        if array.shape[-1] > MAX_IMPLICIT_CHANNELS:
            raise ValueError(
                f"{name} has shape {array.shape}, which for {n_axes}-D kernels looks like a stack; "
                "pass kernels with more axes, or name the stack's axis with channel_axis"
            )
        return array, n_axes
    if channel_axis not in range(-array.ndim, array.ndim):
        raise ValueError(
            f"channel_axis is {channel_axis!r}; pass an axis from {-array.ndim} to {n_axes}"
        )
    return np.moveaxis(array, channel_axis, -1), channel_axis % array.ndim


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
