"""The inner loops of basis pursuit, on the flat arrays of a `Lattice`."""

import math

import numpy as np
from numpy import uint64

from convcode.core.jit import compiled
from convcode.core.types import Array
from convcode.sparse._lanes import project, subtract
from convcode.sparse.lattice import Pieces

_STREAMS = 8
"""Coefficients are taken in turn from this many places. Neighbours would wait for each other."""


@compiled
def products(signal: Array, pieces: Pieces, kernel: Array, start: Array, out: Array) -> None:
    """Put the product of each placed kernel with `signal` into `out`."""
    for i in range(len(kernel)):
        out[i] = project(signal, pieces, kernel[i], start[i])


@compiled
def remove(signal: Array, pieces: Pieces, kernel: Array, start: Array, amplitude: Array) -> None:
    """Take placed kernels from `signal`, margins included."""
    for i in range(len(kernel)):
        if amplitude[i] != 0:
            subtract(signal, pieces, kernel[i], start[i], amplitude[i], None)


@compiled
def sweep(
    residual: Array,
    observed: Array,
    pieces: Pieces,
    kernel: Array,
    start: Array,
    energy: Array,
    partial: Array,
    amplitude: Array,
    prior: Array,
) -> None:
    """Minimise the objective along each coefficient in turn.

    `prior` holds the penalty, the lowest amplitude allowed and the scale of the Cauchy prior, or 0
    for the Laplace prior. The Cauchy prior is replaced by the parabola that touches it from above.
    """
    penalty, lowest, scale = prior[0], prior[1], prior[2]
    length = -(-len(kernel) // _STREAMS)
    for step in range(length):
        for index in range(step, len(kernel), length):
            i = uint64(index)
            old = amplitude[i]
            pull = project(residual, pieces, kernel[i], start[i]) + energy[i] * old
            if scale == 0:
                new = (pull - min(max(pull, -penalty), penalty)) / energy[i]
            else:
                new = pull / (energy[i] + (penalty + penalty) * scale / (scale * scale + old * old))
            new = max(new, lowest)
            if new == old:
                continue
            amplitude[i] = new
            if partial[i]:
                subtract(residual, pieces, kernel[i], start[i], new - old, observed)
            else:
                subtract(residual, pieces, kernel[i], start[i], new - old, None)


@compiled
def extrapolate(values: Array, previous: Array, momentum: np.floating) -> None:
    """Move `values` on, away from `previous`, which takes their place."""
    for i in range(len(values)):
        value = values[i]
        values[i] = value + momentum * (value - previous[i])
        previous[i] = value


@compiled
def inner(left: Array, right: Array) -> float:
    """Return an inner product, summed in double precision."""
    total = 0.0
    for i in range(len(left)):
        total += np.float64(left[i]) * right[i]
    return total


@compiled
def cost(amplitude: Array, scale: float) -> float:
    """Return what the prior charges for some amplitudes at a penalty of 1."""
    total = 0.0
    if scale == 0:
        for i in range(len(amplitude)):
            total += abs(amplitude[i])
    else:
        for i in range(len(amplitude)):
            total += scale * math.log1p((amplitude[i] / scale) ** 2)
    return total
