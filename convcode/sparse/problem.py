"""What basis pursuit does to a signal first: its missing samples, its offset and its slow part."""

import math

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checks import check_array, check_shape
from convcode.core.types import Array
from convcode.sparse.baseline import Baseline, fit_baseline
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.grid import from_planes, to_planes
from convcode.sparse.source import Signal, Source, Stored, check_signal, rate_of

_PEDESTAL = 5
"""The mean of white noise does not lie this many standard errors from zero."""


class Problem:
    """A signal as the solver takes it, and what was set aside."""

    def __init__(
        self,
        signal: Signal,
        kernels: Dictionary,
        missing: ArrayLike | None,
        sample_rate: float | None,
        channel_axis: int | None,
    ) -> None:
        self.observed: Array | bool = True
        self.baseline: Baseline | None = None
        if missing is None or not isinstance(kernels, Dictionary):
            self.source = Source(signal, kernels, sample_rate, channel_axis)
            self.dtype = self.source.dtype
            return
        sample_rate = rate_of(signal, sample_rate)
        samples = check_array(
            "signal", signal[:] if isinstance(signal, Stored) else signal, finite=False
        )
        blank = np.broadcast_to(0.0, samples.shape)
        last, kernels = check_signal("signal", blank, kernels, channel_axis)
        holes = check_array("missing", missing)
        if holes.dtype != bool or holes.shape not in (samples.shape, last.shape[: kernels.n_axes]):
            raise ValueError(
                f"missing has dtype {holes.dtype} and shape {holes.shape}; pass bools of the "
                f"signal's shape, {samples.shape}, with or without its channels"
            )
        axis = -1 if channel_axis is None else channel_axis
        if holes.shape != samples.shape:
            holes = np.broadcast_to(np.expand_dims(holes, axis), samples.shape)
        if holes.all():
            raise ValueError("missing is True everywhere; mark only the unknown samples")
        # Each channel's mean stands in, and so adds nothing to the energy.
        within = None
        if samples.ndim > kernels.n_axes:
            within = tuple(n for n in range(samples.ndim) if n != axis % samples.ndim)
        known = np.where(holes, 0.0, samples)
        check_array("signal", known)
        counts = np.maximum(np.sum(~holes, within, keepdims=True), 1)
        means = known.sum(within, float, keepdims=True) / counts
        self.source = Source(np.where(holes, means, known), kernels, sample_rate, channel_axis)
        self.dtype = samples.dtype.name
        self.observed = to_planes(~np.moveaxis(holes, axis, -1), kernels)

    def prepare(
        self, smooth: int | tuple[int, ...] | None, fit_offset: bool | None
    ) -> tuple[Array, bool]:
        """Return the planes to code, in the source's units, and whether to fit their offsets."""
        source, n_axes = self.source, self.source.kernels.n_axes
        planes, self.offset = source.read(), source.offset
        if smooth is not None:
            shape = (*source.shape[:n_axes], len(source.offset))
            samples = from_planes(planes, shape)
            observed = isinstance(self.observed, bool) or from_planes(self.observed, shape)
            fitted = fit_baseline(samples, observed, check_shape("smooth", smooth, n_axes))
            self.baseline = fitted._replace(knots=fitted.knots * source.scale)
            planes -= to_planes(fitted.render(source.shape, slice(0, shape[0])), source.kernels)
            return planes, bool(fit_offset)
        means = source.offset / source.scale
        if fit_offset is None:
            error = math.sqrt(source.energy * len(means)) / planes.size
            fit_offset = bool(np.abs(means).max() > _PEDESTAL * error)
        if not fit_offset:
            planes += means.reshape(len(planes), *[1] * n_axes, -1)
            self.offset = np.zeros_like(means)
        return planes, fit_offset
