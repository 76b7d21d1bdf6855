"""Markov chains that draw images from a field."""

from typing import TYPE_CHECKING

import numpy as np

from convcode.core.types import Array
from convcode.mrf.placements import reflected_energy
from convcode.mrf.pyramid import Pyramid

if TYPE_CHECKING:
    from convcode.mrf.field import MRF

_LEAPS = 20
_ACCEPTANCE = 0.7
_FIRST_LEVEL = 8.0
_STEP = 0.5


def hamiltonian(
    field: "MRF", shape: tuple[int, ...], n_iterations: int, rng: np.random.Generator
) -> Array:
    """Run Hamiltonian Monte Carlo on a fixed field, tuning the leap in the first half."""
    image: Array = field.contrast / np.sqrt(2) * rng.standard_normal(shape)
    energy, gradient = reflected_energy(field, image)
    leap = 0.05 * field.contrast
    for iteration in range(n_iterations):
        size = leap * rng.uniform(0.5, 1.5)
        momentum = rng.standard_normal(shape)
        before = energy + np.vdot(momentum, momentum) / 2
        moved, slopes = image, gradient
        with np.errstate(over="ignore", invalid="ignore"):  # a diverged path is just rejected
            for _ in range(_LEAPS):
                momentum -= size / 2 * slopes
                moved = moved + size * momentum
                reached, slopes = reflected_energy(field, moved)
                momentum -= size / 2 * slopes
            accepted = before - reached - np.vdot(momentum, momentum) / 2 > -rng.exponential()
        if accepted:
            image, energy, gradient = moved, reached, slopes
        if 2 * iteration < n_iterations:
            leap *= np.exp(0.5 * (accepted - _ACCEPTANCE))
    return image


def annealed_langevin(
    pyramid: Pyramid, shape: tuple[int, ...], n_iterations: int, rng: np.random.Generator
) -> Array:
    """Follow the denoiser's score while the noise level falls to 1, and return the last estimate.

    By Tweedie's formula the score of noisy images is (denoised − noisy) / level².
    """
    noisy = rng.standard_normal(shape, np.float32)
    levels = np.geomspace(_FIRST_LEVEL, 1, n_iterations + 1).astype(np.float32)
    for fall in levels[1:] / levels[:-1]:
        clean = pyramid.denoise(noisy)
        kept = (1 - _STEP) * fall
        fresh = np.sqrt(fall**2 - kept**2) * rng.standard_normal(shape, np.float32)
        noisy = (clean + kept * (noisy - clean) + fresh) / fall
    return pyramid.denoise(noisy).astype(np.float64)
