"""Exact score matching (Hyvärinen 2005) for a field with a potential on each kernel.

With ψ the gradient of log p, it minimises the mean over pixels of ψ²/2 + ∂ψ/∂x, which needs no
normaliser. Only pixels that every placement of a kernel covers count. Their ψ is the same as in
an endless image, so small crops give a model of images of any size.
"""

from typing import NamedTuple

import numpy as np

from convcode.conv.direct import Windows, as_kernels, as_matrix, convolve, convolve_adjoint
from convcode.core.threads import serial_blas
from convcode.core.types import Array
from convcode.mrf.crops import TrainingSet
from convcode.mrf.field import MRF
from convcode.mrf.optimizer import Arrays, Gradient, Parameter, Run, minimise
from convcode.mrf.potentials import Gaussian, LogCosh, StudentT

CROPS_PER_PART = 4
_WHITENING = 3
"""The side of the whitening kernel, which is folded into the learned ones."""
_FLOOR = 0.3
"""Whitening amplifies no direction beyond this variance, relative to the contrast squared."""
_NORM = 5.0
_KERNEL_RATE = 0.02
_WEIGHT_RATE = 0.02
_FITTING_BATCHES = 256

Kind = type[LogCosh | StudentT | Gaussian]


class Objective(NamedTuple):
    """The score-matching objective on some crops, and its gradients."""

    value: float
    matrix: Array
    weights: Array


class _Crops:
    """A batch of crops as windows, with the pixels that count."""

    def __init__(self, crops: Array, shape: tuple[int, ...]) -> None:
        self.windows = Windows(crops.shape, shape, (1, 1))
        self.patches = self.windows.gather(crops)
        _, down, across = self.windows.grid
        self.mask = np.zeros_like(crops[:1])
        self.mask[:, shape[0] - 1 : down, shape[1] - 1 : across] = 1
        self.mask /= self.mask.sum() * len(crops)
        self.coverage = Windows(self.mask.shape, shape, (1, 1)).gather(self.mask)
        self.shape = crops.shape

    def score(self, slopes: Array, matrix: Array) -> Array:
        """Return ψ, given the potential's slope at each response."""
        score = np.zeros(self.shape, slopes.dtype)
        self.windows.scatter(score, slopes, -matrix)
        return score

    def by_crop(self, values: Array) -> Array:
        """Give the values at each placement an axis of crops."""
        return values.reshape(self.shape[0], len(self.coverage), -1)


def objective(
    crops: Array, matrix: Array, weights: Array, shape: tuple[int, ...], kind: Kind
) -> Objective:
    """Evaluate the objective for kernels of the given `shape`, as `as_matrix` lays them out."""
    batch = _Crops(crops, shape)
    first, second, third = kind.derivatives(batch.patches @ matrix)
    score = batch.score(first, matrix * weights)
    masked = batch.mask * score
    score_patches = batch.windows.gather(masked)
    covered = batch.coverage @ (matrix * matrix)
    summed = batch.by_crop(second).sum(axis=0)
    curvature = np.sum(covered * summed, axis=0)

    direct = score_patches.T @ first
    inner = (score_patches @ matrix) * second
    batch.by_crop(inner)[:] += covered * batch.by_crop(third)
    slope = direct + batch.patches.T @ inner + 2 * matrix * (batch.coverage.T @ summed)
    value = np.vdot(masked, score) / 2 - curvature @ weights
    return Objective(float(value), -weights * slope, -np.sum(direct * matrix, axis=0) - curvature)


def fit_weights(
    images: TrainingSet, kernels: Array, kind: Kind, crop_size: int, rng: np.random.Generator
) -> Array:
    """Return the best weights for given kernels. The objective is quadratic in them."""
    from scipy.optimize import nnls

    matrix = as_matrix(kernels)
    gram, curvature = np.zeros((len(kernels),) * 2), np.zeros(len(kernels))
    with serial_blas():
        for _ in range(_FITTING_BATCHES):
            crops = images.crops(CROPS_PER_PART, crop_size, rng).astype(np.float64)
            batch = _Crops(crops, kernels.shape[1:])
            first, second, _ = kind.derivatives(batch.patches @ matrix)
            scores = [batch.score(first[:, [k]], matrix[:, [k]]) for k in range(len(kernels))]
            rows = (np.sqrt(batch.mask) * scores).reshape(len(kernels), -1)
            gram += rows @ rows.T
            covered = batch.coverage @ (matrix * matrix)
            curvature += np.sum(covered * batch.by_crop(second), axis=(0, 1))
    root = np.linalg.cholesky(gram + 1e-9 * np.diag(gram.diagonal() + 1e-9))
    weights: Array = nnls(root.T, np.linalg.solve(root, curvature))[0]
    return weights


def learn_field(
    images: TrainingSet,
    n_kernels: int,
    kernel_shape: tuple[int, ...],
    kind: Kind,
    crop_size: int,
    run: Run,
) -> MRF:
    """Learn kernels and weights on whitened crops, and return the field on pixels."""
    rng = np.random.default_rng(run.seed)
    side = _WHITENING if min(kernel_shape) >= 2 * _WHITENING - 1 else 1
    whitening = _whitening(images, side, rng)
    shape = (kernel_shape[0] - side + 1, kernel_shape[1] - side + 1, images.n_channels)

    def centred(matrix: Array) -> Array:
        """Give kernels zero mean, unless the whitening already does."""
        taps = matrix.reshape(-1, images.n_channels, n_kernels)
        return matrix if side > 1 else (taps - taps.mean(axis=0)).reshape(matrix.shape)

    def normalised(raw: Array) -> tuple[Array, Array]:
        norms = np.linalg.norm(centred(raw), axis=0)
        return centred(raw) / norms, norms

    def gradient_at(values: Arrays) -> Gradient:
        unit, norms = normalised(values["kernels"])
        weights = np.exp(values["weights"])

        def gradient(rng: np.random.Generator) -> Arrays:
            crops = convolve(images.crops(CROPS_PER_PART, crop_size, rng), whitening)
            found = objective(crops, _NORM * unit, weights, shape, kind)
            slope = centred(found.matrix)
            slope -= unit * np.sum(unit * slope, axis=0)
            return {"kernels": _NORM * slope / norms, "weights": weights * found.weights}

        return gradient

    start = normalised(rng.standard_normal((np.prod(shape), n_kernels)))[0]
    # With equal weights w the objective is a·w² − b·w, so start at its minimum.
    crops = convolve(images.crops(16 * CROPS_PER_PART, crop_size, rng), whitening)
    at_one = objective(crops, _NORM * start, np.ones(n_kernels), shape, kind)
    a = at_one.weights.sum() - at_one.value
    best = (a - at_one.value) / (2 * a) if a > max(at_one.value, 0) else 1 / n_kernels
    weights = np.full(n_kernels, np.log(best))
    parameters = {
        "kernels": Parameter(start, _KERNEL_RATE / np.sqrt(shape[0])),
        "weights": Parameter(weights, _WEIGHT_RATE),
    }
    values = minimise(parameters, gradient_at, run)
    kernels = as_kernels(_NORM * normalised(values["kernels"])[0], shape).astype(np.float64)
    # A correlation pattern on whitened pixels is the whitening's adjoint of it on raw ones.
    full = (n_kernels, *kernel_shape, images.n_channels)
    folded = convolve_adjoint(kernels[:, ::-1, ::-1], whitening, full)[:, ::-1, ::-1]
    return MRF(folded / images.unit, kind(np.exp(values["weights"])), contrast=images.unit)


def _whitening(images: TrainingSet, side: int, rng: np.random.Generator) -> Array:
    """Return the central rows of ZCA on tiny patches, as kernels with unit output variance."""
    crops = images.crops(512, 16, rng).astype(np.float64)
    patches = Windows(crops.shape, (side, side), (1, 1)).gather(crops)
    patches = patches.reshape(len(patches), side * side, -1)
    if side == 1:
        return np.eye(images.n_channels)[:, None, None]
    patches = (patches - patches.mean(axis=1, keepdims=True)).reshape(len(patches), -1)
    variances, axes = np.linalg.eigh(patches.T @ patches / len(patches))
    zca = (axes / np.sqrt(variances.clip(0) + _FLOOR)) @ axes.T
    centre = zca.reshape(side * side, images.n_channels, side * side, -1)[:, :, side * side // 2]
    matrix = (centre - centre.mean(axis=0)).reshape(len(zca), -1)
    return as_kernels(matrix / np.std(patches @ matrix), (side, side))
