"""A pyramid's energy at one step, with its gradients for the image and for the weights.

This one routine serves denoising and learning. It works through each layer in bands of rows,
so that the work between two matrix products happens in cache.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from convcode.conv.direct import (
    Windows,
    as_kernels,
    as_matrix,
    bands,
    reflect,
    reflect_adjoint,
)
from convcode.core.types import Array
from convcode.mrf import _pyramid_loops as loops
from convcode.mrf.scales import CEILING, Scale
from convcode.mrf.workspace import Workspace


class Evaluation(NamedTuple):
    """What `evaluate` finds. Parts that were not asked for are None or empty."""

    gradient: Array
    """With respect to the images."""
    density: Array | None
    """The energy in each cell of the coarsest scale, ``(n, down, across)``."""
    weight_gradients: list[Scale]


def evaluate(
    scales: Sequence[Scale], images: Array, workspace: Workspace, density: bool, learning: bool
) -> Evaluation:
    """Evaluate one step on float32 images whose sides are multiples of 2**len(scales)."""
    workspace.rewind()
    passes = [_Pass(scale, workspace, density, learning) for scale in scales]
    features = None
    for one in passes:
        images, features = one.forward(images, features)
    gradient = slopes = None
    for one in reversed(passes):
        gradient, slopes = one.backward(gradient, slopes)
    assert gradient is not None
    total = None
    if density:
        for one in passes:
            total = one.energy if total is None else one.energy + _shrink(total)
        assert total is not None
        total = total.reshape(images.shape[:3])
    return Evaluation(gradient, total, [one.gradients for one in passes if learning])


class _Pass:
    """One scale's part of an evaluation: `forward` keeps what `backward` needs."""

    def __init__(self, scale: Scale, workspace: Workspace, density: bool, learning: bool) -> None:
        self.empty = workspace.empty
        self.scale, self.density, self.learning = scale, density, learning
        _, size, _, self.channels = scale.kernels.shape
        self.margin = (size // 2, size // 2 - 1)
        # The low-pass kernels ride along in the same product. They feed the next scale, no pool.
        self.matrix = as_matrix(np.concatenate([scale.kernels, _low_pass(size, self.channels)]))
        unpooled = np.zeros((self.channels, scale.pooling.shape[1]), np.float32)
        self.pooling = np.concatenate([scale.pooling, unpooled])
        if learning:
            self.gradients = Scale(*map(np.zeros_like, scale))

    def forward(self, images: Array, finer: Array | None) -> tuple[Array, Array]:
        """Return the halved images and this scale's features."""
        scale = self.scale
        self.padded = reflect(images, self.margin, self.margin)
        self.windows = Windows(self.padded.shape, scale.kernels.shape[1:], (2, 2))
        n, self.down, across = self.windows.grid
        self.bands = list(bands(n * self.down, across))
        shape = (n * self.down, across, self.pooling.shape[1])

        self.responses, pools = self.empty(*shape[:2], len(self.pooling)), self.empty(*shape)
        for rows in self.bands:
            responses = _flat(self.responses[rows])
            np.matmul(self.windows.gather(self.padded, rows), self.matrix, out=responses)
            np.matmul(responses * responses, self.pooling, out=_flat(pools[rows]))

        features, self.log_slopes = self.empty(*shape), self.empty(*shape)
        for rows in self.bands:
            pooled = self._window(pools, scale.window, rows)
            loops.compress(pooled, CEILING, features[rows], self.log_slopes[rows])
        if self.density:
            self.energy = features @ scale.gain
        if self.learning:
            self.gradients.gain[:] = _total(features)
        self.inputs = [pools]
        if finer is not None:
            self.finer = _flat(_shrink(finer))
            features += (self.finer @ scale.inflow).reshape(shape)

        self.slopes, self.contexts = [], []
        spare = pools
        for layer, mixing in enumerate(scale.mixing):
            slopes, result = self.empty(*shape), self.empty(*shape) if self.learning else spare
            for rows in self.bands:
                context = _flat(self._window(features, scale.context[layer], rows))
                drive = np.matmul(context, mixing, out=_flat(slopes[rows]))
                loops.rectify(drive, scale.bias[layer], _flat(features[rows]), _flat(result[rows]))
                if self.learning:
                    self.contexts.append(context)
            if self.density:
                self.energy += (result - features) @ scale.readout[layer]
            if self.learning:
                self.gradients.readout[layer] = _total(result - features)
                self.inputs.append(features)
            self.slopes.append(slopes)
            features, spare = result, features
        self.features = features
        return self.responses[..., -self.channels :].reshape(n, self.down, across, -1), features

    def backward(self, coarser: Array | None, onward: Array | None) -> tuple[Array, Array | None]:
        """Return the gradients for the images and for the shrunk features of the finer scale.

        `coarser` and `onward` are these two as the next scale returned them.
        """
        scale, slopes = self.scale, self.features
        n_rows, across, _ = slopes.shape
        blocks = (
            slopes.reshape(n_rows // 2, 2, across // 2, 2, -1) if onward is not None else slopes
        )
        blocks[:] = 0 if onward is None else onward.reshape(n_rows // 2, 1, across // 2, 1, -1)

        for layer in reversed(range(len(scale.mixing))):
            spread = self.slopes.pop()
            for rows in reversed(self.bands):
                drive = _flat(spread[rows])
                loops.chain(drive, _flat(slopes[rows]), scale.readout[layer])
                if self.learning:
                    self.gradients.bias[layer] += _total(drive)
                    self.gradients.mixing[layer] += self.contexts.pop().T @ drive
                drive[:] = drive @ scale.mixing[layer].T
            if self.learning:
                taps = loops.window_gradient(self.inputs.pop(), spread, self.down)
                self.gradients.context[layer] = taps
            for rows in self.bands:
                slopes[rows] += self._window(spread, scale.context[layer], rows, adjoint=True)

        finer = _flat(slopes) @ scale.inflow.T if len(scale.inflow) else None
        if self.learning and finer is not None:
            self.gradients.inflow[:] = self.finer.T @ _flat(slopes)
        loops.chain(_flat(self.log_slopes), _flat(slopes), scale.gain)
        if self.learning:
            taps = loops.window_gradient(self.inputs.pop(), self.log_slopes, self.down)
            self.gradients.window[:] = taps
        return self._to_pixels(coarser), finer

    def _to_pixels(self, coarser: Array | None) -> Array:
        """Carry the gradient for the pooled energies back through pools and kernels."""
        scale, n_kernels = self.scale, len(self.scale.kernels)
        gradient = np.zeros_like(self.padded)
        unpooling = 2 * self.pooling.T
        matrix_gradient = np.zeros_like(self.matrix)
        for rows in self.bands:
            pooled = _flat(self._window(self.log_slopes, scale.window, rows, adjoint=True))
            responses = _flat(self.responses[rows])
            slopes = pooled @ unpooling
            slopes *= responses
            if coarser is not None:
                lines = coarser.reshape(-1, *coarser.shape[2:])
                slopes[:, n_kernels:] = _flat(lines[rows])
            self.windows.scatter(gradient, slopes, self.matrix, rows)
            if self.learning:
                self.gradients.pooling[:] += ((responses * responses).T @ pooled)[:n_kernels]
                matrix_gradient += self.windows.gather(self.padded, rows).T @ slopes
        if self.learning:
            self.gradients.kernels[:] = as_kernels(matrix_gradient, scale.kernels.shape[1:])[
                :n_kernels
            ]
        return np.ascontiguousarray(reflect_adjoint(gradient, self.margin, self.margin))

    def _window(self, maps: Array, taps: Array, rows: slice, adjoint: bool = False) -> Array:
        return loops.window(maps, taps, self.down, rows.start, rows.stop, adjoint)


@cache
def _low_pass(size: int, channels: int) -> Array:
    """Return a Gaussian for each channel, of unit norm so that it keeps the level of the noise."""
    profile = np.exp(-0.5 * ((np.arange(size) - size // 2) / 0.85) ** 2)
    kernel = np.outer(profile, profile) / (profile @ profile)
    kernels: Array = np.einsum("kc,ij->kijc", np.eye(channels), kernel).astype(np.float32)
    return kernels


def _shrink(maps: Array) -> Array:
    """Sum blocks of 2×2 positions."""
    pairs = maps[::2] + maps[1::2]
    summed: Array = pairs[:, ::2] + pairs[:, 1::2]
    return summed


def _flat(maps: Array) -> Array:
    return maps.reshape(-1, maps.shape[-1])


def _total(maps: Array) -> Array:
    """Sum over positions, as a product, which is faster and more exact than numpy's sum."""
    positions = _flat(maps)
    total: Array = np.ones(len(positions), np.float32) @ positions
    return total
