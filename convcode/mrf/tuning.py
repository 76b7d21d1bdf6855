"""Choosing how much a fixed field's energy weighs against the data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.threads import serial_blas
from convcode.mrf.crops import TrainingSet
from convcode.mrf.placements import most_probable, reflected_energy, rounded
from convcode.mrf.statistics import contrast

if TYPE_CHECKING:
    from convcode.mrf.field import MRF

_N_CROPS = 12
_CROP = 40
_NOISE = 1.5
"""The noise level to tune at, relative to the images' contrast."""


def best_weight(
    field: "MRF", images: Sequence[ArrayLike] | TrainingSet, rng: np.random.Generator
) -> float:
    """Return the weight with the least squared error on a strip of noisy crops."""
    from scipy.optimize import minimize_scalar

    if not isinstance(images, TrainingSet):
        images = TrainingSet(images, field.n_channels == 3, lambda image: contrast([image]), rng)
    crops = images.crops(_N_CROPS, max(_CROP, 2 * field.kernels.shape[1]), rng)
    clean = np.hstack(list(crops - crops.mean(axis=(1, 2), keepdims=True))) / _NOISE
    noisy = clean + rng.standard_normal(clean.shape, np.float32)
    gain = field.contrast * _NOISE

    def error(log_weight: float) -> float:
        return float(np.mean((most_probable(field, noisy, gain, np.exp(log_weight)) - clean) ** 2))

    with serial_blas():
        # The best weight makes the energy's pull on a noisy image a few times the noise.
        slopes = reflected_energy(rounded(field, gain), np.float32(gain) * noisy)[1]
        pull = gain * float(np.std(slopes))
        if pull == 0:
            return field.weight
        bounds = np.log(0.3 / pull), np.log(10 / pull)
        found = minimize_scalar(error, bounds=bounds, method="bounded", options={"xatol": 0.1})
    return float(np.exp(found.x))
