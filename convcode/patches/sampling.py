"""Drawing patches from images or sounds."""

import math
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, DTypeLike

from convcode.core.channels import MAX_IMPLICIT_CHANNELS
from convcode.core.checks import check_array, check_integer, check_shape
from convcode.core.types import Array, RandomState

MAX_VALUES = 2**31
"""The most values that one call returns: 8 GiB of float32."""

_BATCH_VALUES = 2**20


def sample_patches(
    signals: Iterable[ArrayLike] | Array,
    patch_shape: tuple[int, ...] = (16, 16),
    n_patches: int = 50_000,
    *,
    remove_dc: bool = True,
    dtype: DTypeLike = np.float32,
    random_state: RandomState = None,
) -> Array:
    """Draw patches at random, with every position in every signal equally likely.

    Each signal is read once and let go, so `signals` may be lazy and larger than memory.

    Parameters
    ----------
    signals : iterable of arrays, or one array
        Images or sounds of any sizes. Each has as many axes as `patch_shape`, and may add a
        last axis of channels. Those smaller than a patch are left out, with a warning.
    patch_shape : tuple of int
        ``(height, width)`` for images, ``(length,)`` for sounds.
    n_patches : int
        How many to draw, with replacement.
    remove_dc : bool
        Subtract each patch's mean, channel by channel.
    dtype : float32 or float64
        Of the result. The mean is subtracted before rounding to it.
    random_state : int or Generator, optional

    Returns
    -------
    ndarray of shape (n_patches, prod(patch_shape) * n_channels)
        One flattened patch a row, channels last, in random order and in the signals' units.

    Examples
    --------
    >>> images = [np.eye(20), np.eye(30, 50)]
    >>> sample_patches(images, (8, 8), 100, random_state=0).shape
    (100, 64)
    """
    shape = check_shape("patch_shape", patch_shape)
    n_patches = check_integer("n_patches", n_patches)
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype is {np.dtype(dtype)}; pass float32 or float64")
    rng = np.random.default_rng(random_state)
    patches = None
    n_positions = 0
    for windows in _windows(signals, shape):
        grid, patch = windows.shape[: len(shape)], windows.shape[len(shape) :]
        if patches is None:
            patches = _allocate(n_patches, patch, dtype)
        # Each signal takes over its share of the patches drawn so far.
        n_positions += math.prod(grid)
        n_taken = rng.binomial(n_patches, math.prod(grid) / n_positions)
        rows = rng.choice(n_patches, n_taken, replace=False)
        for part in np.array_split(rows, 1 + n_taken * math.prod(patch) // _BATCH_VALUES):
            drawn = windows[tuple(rng.integers(size, size=len(part)) for size in grid)]
            if remove_dc:
                axes = tuple(range(1, drawn.ndim - 1))
                drawn = drawn - drawn.mean(axes, dtype=np.float64, keepdims=True)
            patches[part] = drawn
    assert patches is not None
    return patches.reshape(n_patches, -1)


def _allocate(n_patches: int, patch: tuple[int, ...], dtype: DTypeLike) -> Array:
    if n_patches * math.prod(patch) > MAX_VALUES:
        raise ValueError(
            f"n_patches is {n_patches:,} and a patch has {math.prod(patch):,} values; "
            f"ask for at most {MAX_VALUES:,} values in all"
        )
    return np.empty((n_patches, *patch), dtype)


def _windows(signals: Iterable[ArrayLike] | Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """Yield all patches of each signal, as a view of shape ``(*positions, *shape, channels)``."""
    if isinstance(signals, np.ndarray) and _is_one_signal(signals, len(shape)):
        signals = [signals]
    n_channels = None
    n_signals = n_small = 0
    for index, value in enumerate(signals):
        signal = check_array(f"signals[{index}]", value)
        if not _is_one_signal(signal, len(shape)):
            raise ValueError(
                f"signals[{index}] has shape {signal.shape} and patch_shape is {shape}; give "
                "patch_shape one size for each axis of a signal, apart from a last axis of up to "
                f"{MAX_IMPLICIT_CHANNELS} channels"
            )
        signal = signal.reshape(*signal.shape[: len(shape)], -1)
        if n_channels not in (None, signal.shape[-1]):
            raise ValueError(
                f"signals[{index}] has {signal.shape[-1]} channels and those before it have "
                f"{n_channels}; give all signals the same channels"
            )
        n_channels = signal.shape[-1]
        n_signals += 1
        if np.less(signal.shape[:-1], shape).any():
            n_small += 1
        else:
            yield sliding_window_view(signal, (*shape, n_channels)).squeeze(len(shape))
    if n_small == n_signals:
        raise ValueError(
            f"none of the {n_signals} signals is as large as patch_shape {shape}; "
            "pass larger signals or a smaller patch_shape"
        )
    if n_small:
        warnings.warn(
            f"{n_small} of {n_signals} signals are smaller than a patch and were left out",
            stacklevel=3,
        )


def _is_one_signal(array: Array, n_axes: int) -> bool:
    has_channels = array.ndim == n_axes + 1 and array.shape[-1] <= MAX_IMPLICIT_CHANNELS
    return array.ndim == n_axes or has_channels
