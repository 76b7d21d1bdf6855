"""The sizes of a noise-conditional field, and the weights that learning starts from.

Each scale starts as a bank of complex cells: quadrature pairs of Gabor kernels that cover the
frequencies evenly, pooled with their neighbours in frequency.
"""

from typing import NamedTuple

import numpy as np

from convcode.core.types import Array
from convcode.mrf.scales import Scale
from convcode.mrf.statistics import OPPONENT


class Design(NamedTuple):
    """The sizes of a pyramid. Counts of kernels and pools are given for each scale."""

    n_kernels: tuple[int, ...]
    n_pools: tuple[int, ...]
    kernel_size: int
    n_layers: int
    n_steps: int
    n_channels: int


def initial_rates(n_steps: int) -> Array:
    """Return τ, λ and μ for each step."""
    return np.tile([n_steps**-0.35, 0.15, 0.0], (n_steps, 1))


def typical_gain(design: Design, level: int) -> float:
    """Return the gain with which one step removes about half of the noise from a flat image."""
    return float(4.8 * design.n_channels / design.n_pools[level] * 0.2**level)


def initial_scale(design: Design, level: int, rng: np.random.Generator) -> Scale:
    """Return the starting weights of one scale."""
    n_kernels, n_pools = design.n_kernels[level], design.n_pools[level]
    n_finer = design.n_pools[level - 1] if level else 0
    pairs = _frequencies(-(-n_kernels // 2), design.n_channels, level)
    frequencies, channels = (np.repeat(values, 2, axis=0)[:n_kernels] for values in pairs)
    centres, pool_channels = _frequencies(n_pools, design.n_channels, level)

    distance = np.minimum(
        *(np.sum((frequencies[:, None] + sign * centres) ** 2, axis=2) for sign in (1, -1))
    )
    closeness = -4 * (distance * n_pools / design.n_channels + (channels[:, None] != pool_channels))
    pooling = np.exp(closeness - closeness.max(axis=0))
    pooling = (pooling / pooling.sum(axis=0) / 4 + 2e-4) * rng.lognormal(0, 0.3, pooling.shape)

    # Later steps see less noise, so they start more sensitive.
    sensitivity = np.geomspace(1, min(2**design.n_steps / 2, 7), design.n_steps)[:, None]
    tent = np.outer([1, 2, 1], [1, 2, 1])[..., None] / 16 * np.ones(n_pools)
    layers = (design.n_layers, n_pools)
    context = 0.15 * rng.standard_normal((design.n_layers, 3, 3, n_pools))
    context[:, 1, 1] += 1
    return Scale(
        kernels=_gabors(frequencies, channels, design, rng),
        pooling=pooling,
        inflow=0.1 * rng.standard_normal((n_finer, n_pools)) / np.sqrt(max(n_finer, 1)),
        mixing=0.7 * rng.standard_normal((*layers, n_pools)) / np.sqrt(n_pools),
        window=sensitivity[..., None, None] * tent,
        gain=typical_gain(design, level) / sensitivity * np.ones(n_pools),
        context=np.stack([context] * design.n_steps),
        bias=np.stack([0.5 * rng.standard_normal(layers)] * design.n_steps),
        readout=np.zeros((design.n_steps, *layers)),
    )


def _frequencies(n: int, n_channels: int, level: int) -> tuple[Array, Array]:
    """Spread `n` points over the half-plane of frequencies, and over the opponent channels."""
    chroma = round(n * (0.28 if level else 0.2))
    counts = [n] if n_channels == 1 else [n - 2 * chroma, chroma, chroma]
    index = np.concatenate([np.arange(count) + 0.5 for count in counts])
    radius = 0.58 * (index / np.repeat(counts, counts)) ** 0.6
    angle = index * np.pi * (np.sqrt(5) - 1) / 2
    points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return points, np.repeat(np.arange(n_channels), counts)


def _gabors(frequencies: Array, channels: Array, design: Design, rng: np.random.Generator) -> Array:
    n, size = len(frequencies), design.kernel_size
    grid = np.moveaxis(np.mgrid[:size, :size], 0, -1) - size // 2
    shifts = np.repeat(rng.uniform(-0.5, 0.5, (n, 1, 1, 2)), 2, axis=0)[:n]
    envelope = np.exp(-np.sum((grid - shifts) ** 2, axis=-1) / (2 * (size / 4.2) ** 2))
    phase = 2 * np.pi * np.einsum("ijd,kd->kij", grid, frequencies)
    waves = envelope * np.cos(phase + np.pi / 2 * (np.arange(n) % 2)[:, None, None])
    waves -= envelope * (waves.sum(axis=(1, 2)) / envelope.sum(axis=(1, 2)))[:, None, None]
    waves /= np.linalg.norm(waves, axis=(1, 2), keepdims=True)
    colours = OPPONENT[channels] if design.n_channels == 3 else np.ones((n, 1))
    kernels: Array = waves[..., None] * colours[:, None, None]
    return kernels + 0.01 * rng.standard_normal(kernels.shape)
