"""The slowly varying part of a signal, which small kernels code badly."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from convcode.core.types import Array

_ORDER = 4
_CORRECTIONS = 8


class Baseline(NamedTuple):
    """A cubic spline with evenly spaced knots along every axis."""

    knots: Array
    """B-spline coefficients, with a last axis of channels."""
    spacing: tuple[int, ...]
    start: int = 0
    """The spline's sample, along the first axis, at which the signal begins."""

    def covers(self, shape: Sequence[int]) -> bool:
        """Tell whether the spline is defined on all of a signal whose channels come last."""
        n_axes = len(self.spacing)
        cells = np.array(self.knots.shape[:-1]) - (_ORDER - 1)
        return (
            self.knots.shape[n_axes:] == (math.prod(shape[n_axes:]),)
            and self.start >= 0
            and all(cells * self.spacing >= (self.start + shape[0], *shape[1:n_axes]))
        )

    def render(self, shape: Sequence[int], span: slice) -> Array:
        """Return a stretch, along the first axis, of a signal of `shape`."""
        spans = [slice(self.start + span.start, self.start + span.stop)]
        spans += [slice(0, n) for n in shape[1 : len(self.spacing)]]
        values = self.knots
        for axis, (spacing, part) in enumerate(zip(self.spacing, spans, strict=True)):
            cell, phase = np.divmod(np.arange(part.start, part.stop), spacing)
            windows = sliding_window_view(np.moveaxis(values, axis, 0), _ORDER, axis=0)
            values = np.einsum("n...k,kn->n...", windows[cell], _weights(phase, spacing))
            values = np.moveaxis(values, 0, axis)
        return values.reshape(-1, *shape[1:])


def fit_baseline(samples: Array, observed: Array | bool, spacing: Sequence[int]) -> Baseline:
    """Fit a spline, nearly by least squares, to the observed samples of shape (*shape, channels).

    Each correction moves every knot by the weighted mean of what is left around it.
    """
    spacing = tuple(min(step, n) for step, n in zip(spacing, samples.shape, strict=False))
    weights = _gathered(np.broadcast_to(observed, samples.shape), spacing)
    baseline = Baseline(np.zeros(weights.shape), spacing)
    weights = np.maximum(weights, np.finfo(float).tiny)
    for _ in range(_CORRECTIONS):
        left = (samples - baseline.render(samples.shape, slice(0, len(samples)))) * observed
        baseline.knots[...] += _gathered(left, spacing) / weights
    return baseline


def _weights(phase: Array, spacing: int) -> Array:
    """Return the weights of a cell's four knots at some of its samples."""
    t = (phase + 0.5) / spacing
    u = 1 - t
    return np.array([u**3, 4 - 3 * t**2 * (1 + u), 4 - 3 * u**2 * (1 + t), t**3]) / 6


def _gathered(samples: Array, spacing: Sequence[int]) -> Array:
    """Apply the adjoint of `Baseline.render`."""
    for axis, step in enumerate(spacing):
        lines = np.moveaxis(samples, axis, 0)
        n_cells = -(-len(lines) // step)
        cells = np.zeros((n_cells * step, *lines.shape[1:]))
        cells[: len(lines)] = lines
        shares = np.tensordot(
            _weights(np.arange(step), step), cells.reshape(n_cells, step, -1), (1, 1)
        )
        knots = np.zeros((n_cells + _ORDER - 1, shares.shape[-1]))
        for n, share in enumerate(shares):
            knots[n : n + n_cells] += share
        samples = np.moveaxis(knots.reshape(-1, *lines.shape[1:]), 0, axis)
    return samples
