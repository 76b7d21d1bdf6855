"""Where a signal keeps its channels, and whether they are colours."""

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checks import check_array
from convcode.core.types import Array

MAX_IMPLICIT_CHANNELS = 8
"""A longer last axis is more likely the width of a stack of images than a set of channels."""

LUMINANCE = np.array([0.299, 0.587, 0.114])
"""Weights of red, green and blue in a grey image (ITU-R BT.601)."""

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
            f"pass shape {wanted}({axes}, channels)"
        )
    if channel_axis is None:
        if array.shape[-1] > MAX_IMPLICIT_CHANNELS:
            raise ValueError(
                f"{name} has shape {array.shape}, which looks like a stack of signals of shape "
                f"({axes}); pass them one at a time, or name the stack's axis with channel_axis"
            )
        return array, n_axes
    if channel_axis not in range(-array.ndim, array.ndim):
        raise ValueError(
            f"channel_axis is {channel_axis!r}; pass an axis from {-array.ndim} to {n_axes}"
        )
    return np.moveaxis(array, channel_axis, -1), channel_axis % array.ndim


def channels_last(
    name: str, image: ArrayLike, channel_axis: int | None, *, finite: bool = True
) -> Array:
    """Check an image and return a view of it with shape ``(height, width, channels)``."""
    return with_channels_last(name, image, 2, channel_axis, finite=finite)[0]


def restore_layout(result: Array, ndim: int, channel_axis: int | None) -> Array:
    """Undo `channels_last` for an image that had `ndim` axes."""
    if ndim == 2:
        return result[..., 0]
    return np.moveaxis(result, -1, -1 if channel_axis is None else channel_axis)


def is_rgb(image: Array, color: bool | None) -> bool:
    """Tell whether a channels-last image is RGB: three channels are, unless `color` is False."""
    if color and image.shape[-1] != 3:
        raise ValueError(
            f"color is True but the image has {image.shape[-1]} channels; "
            "pass red, green and blue only, or leave color unset"
        )
    return image.shape[-1] == 3 and color is not False
