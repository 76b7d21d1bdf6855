"""A fixed field's energy: its potential summed over the placements of its kernels."""

from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from convcode.conv.direct import Windows, as_matrix, reflect, reflect_adjoint
from convcode.core.types import Array
from convcode.mrf.potentials import Pooled
from convcode.mrf.pyramid import Pyramid

if TYPE_CHECKING:
    from convcode.mrf.field import MRF

_MAX_ITERATIONS = 100
_TOLERANCE = 0.02
"""The root mean square gradient, in noise levels, at which minimisation stops."""
_ROUNDING = 0.06


def total_energy(field: "MRF", images: Array) -> tuple[float, Array]:
    """Return the energy of a batch of images over valid placements, and its gradient."""
    assert not isinstance(field.potential, Pyramid)
    images = np.ascontiguousarray(images)
    energy, gradient = 0.0, np.zeros_like(images)
    height, width = field.kernels.shape[1:3]
    if images.shape[1] < height or images.shape[2] < width:
        return energy, gradient
    windows = Windows(images.shape, (height, width), field.stride)
    matrix = as_matrix(field.kernels).astype(images.dtype)
    for rows in windows.bands():
        responses = windows.gather(images, rows) @ matrix
        if field.offsets is not None:
            responses -= field.offsets
        values, slopes = field.potential.evaluate(responses)
        energy += float(values.sum(dtype=np.float64))
        windows.scatter(gradient, slopes, matrix, rows)
    return energy, gradient


def reflected_energy(field: "MRF", image: Array) -> tuple[float, Array]:
    """Return `total_energy` of one image, reflected so that kernels cover its borders too."""
    margins = []
    for length, size, stride in zip(
        image.shape[:2], field.kernels.shape[1:3], field.stride, strict=True
    ):
        overlap = max(size - stride, 0)
        margins.append((overlap // 2, overlap - overlap // 2 + -length % stride))
    energy, gradient = total_energy(field, reflect(image[None], *margins))
    return energy, reflect_adjoint(gradient, *margins)[0]


def rounded(field: "MRF", noise: float) -> "MRF":
    """Round off a pooled potential's cusp, far below the `noise`, where it would trap a search."""
    if not isinstance(field.potential, Pooled):
        return field
    pooled, field = copy(field.potential), copy(field)
    norms = np.linalg.norm(field.kernels.reshape(len(field.kernels), -1), axis=1)
    least = pooled.pooling @ (_ROUNDING * noise * norms) ** pooled.power
    pooled.epsilon, field.potential = np.maximum(pooled.epsilon, least), pooled
    return field


def most_probable(field: "MRF", noisy: Array, gain: float, weight: float) -> Array:
    """Minimise ``weight · E(gain · x) + |x − noisy|² / 2`` by L-BFGS."""
    from scipy.optimize import minimize

    field, size = rounded(field, gain), np.inf

    def objective(change: Array) -> tuple[float, Array]:
        nonlocal size
        image = noisy + change.astype(np.float32).reshape(noisy.shape)
        energy, slopes = reflected_energy(field, np.float32(gain) * image)
        gradient = change + weight * gain * slopes.ravel()
        size = float(np.sqrt(gradient @ gradient / gradient.size))
        return weight * energy + change @ change / 2, gradient

    def stop_if_flat(_: Array) -> None:
        if size < _TOLERANCE:
            raise StopIteration

    options = {"maxiter": _MAX_ITERATIONS, "maxcor": 5, "ftol": 0, "gtol": 0}
    found = minimize(
        objective,
        np.zeros(noisy.size),
        jac=True,
        method="L-BFGS-B",
        callback=stop_if_flat,
        options=options,
    )
    result: Array = noisy + found.x.astype(np.float32).reshape(noisy.shape)
    return result
