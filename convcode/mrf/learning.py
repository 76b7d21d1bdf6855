"""Learning a field from images, with either estimator."""

import os
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checkpoint import Checkpoint, fingerprint
from convcode.core.checks import check_array, check_choice, check_integer, check_number, check_shape
from convcode.core.threads import resolve_workers
from convcode.core.types import Array, Progress, RandomState
from convcode.filters import log_intensity as logarithm
from convcode.mrf import denoising_matching, score_matching
from convcode.mrf.crops import TrainingSet
from convcode.mrf.denoising import denoise
from convcode.mrf.design import Design
from convcode.mrf.field import MRF
from convcode.mrf.noise_measurement import estimate_noise
from convcode.mrf.optimizer import Run
from convcode.mrf.potentials import PER_KERNEL
from convcode.mrf.statistics import contrast
from convcode.mrf.tuning import best_weight

T = TypeVar("T")

ESTIMATORS = ("denoising", "score_matching")
_NEGLIGIBLE_NOISE = 0.04
"""In standard deviations of an image: a third of the least noise that training adds."""


def learn_mrf(
    images: Sequence[ArrayLike],
    *,
    estimator: str = "denoising",
    n_kernels: int | None = None,
    kernel_shape: int | tuple[int, int] | None = None,
    n_iterations: int | None = None,
    batch_size: int | None = None,
    crop_size: int | None = None,
    learning_rate: float = 1.0,
    color: bool | None = None,
    log_intensity: bool = False,
    remove_noise: bool | None = None,
    n_pools: int | None = None,
    n_scales: int | None = None,
    n_layers: int | None = None,
    n_steps: int | None = None,
    potential: str | None = None,
    kernels: ArrayLike | None = None,
    random_state: RandomState = None,
    workers: int | None = None,
    progress: Progress | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> MRF:
    """Learn a prior over whole images from examples.

    Parameters
    ----------
    images : sequence of arrays, each (height, width) or (height, width, channels)
        Of any sizes and units: each is scaled by its own contrast. Three channels are RGB; other
        channels count as separate grey images. Of a large set, random windows are kept.
    estimator : "denoising" or "score_matching"
        Denoising score matching gives a noise-conditional field like the shipped priors, and
        restores images best. Exact score matching gives a fixed field, a model of the images'
        density with one potential for each kernel.
    n_kernels : int, optional
        By default 63 (93 in colour) for "denoising" and 48 for "score_matching".
    kernel_shape : int or (int, int), optional
        By default 5 for "denoising", which takes odd squares, and 7 for "score_matching".
    n_iterations, batch_size, crop_size : int, optional
        The number of updates, the crops in each, and their side in pixels. Score matching needs
        crops of at least twice the kernels' size.
    learning_rate : float
        A factor on the step sizes. Runs much longer than the default do better below 1.
    color : bool, optional
        Whether kernels span red, green and blue, or see luminance. By default the first image
        decides.
    log_intensity : bool
        Whether to model the images' logarithm.
    remove_noise : bool, optional
        Whether to measure each image's noise and take it out first, so that it is not learned as
        signal. By default "denoising" does, and "score_matching" models the images as they are.
    n_pools, n_scales, n_layers, n_steps : int, optional
        For "denoising": the finest scale's pools (48), the scales (2), the layers in which pools
        interact (2) and the denoising steps (3). See `Pyramid`.
    potential : "student_t", "log_cosh" or "gaussian", optional
        For "score_matching"; by default "student_t".
    kernels : array of shape (n_kernels, height, width[, 3]), optional
        For "score_matching": keep these kernels, and solve for their weights alone.
    random_state : int or Generator, optional
    workers : int, optional
        Threads, by default one for each core. The result does not depend on them.
    progress : callable, optional
        Called as ``progress(done, total)``.
    checkpoint : path, optional
        A file to save the run's state in. The same call resumes from it, and removes it at the end.

    Returns
    -------
    MRF

    Examples
    --------
    >>> from skimage.data import camera
    >>> learn_mrf([camera()], n_kernels=15, n_pools=8, n_iterations=2, random_state=0)
    <MRF of 15 5×5 kernels, stride (2, 2), Pyramid potential>
    """
    exact = check_choice("estimator", estimator, ESTIMATORS) == "score_matching"
    sizes = {"n_pools": n_pools, "n_scales": n_scales, "n_layers": n_layers, "n_steps": n_steps}
    for name, value in (sizes if exact else {"potential": potential, "kernels": kernels}).items():
        if value is not None:
            raise ValueError(f"{name} is given, but the {estimator} estimator has none; omit it")
    kind = PER_KERNEL[check_choice("potential", potential or "student_t", PER_KERNEL)]
    given = None if kernels is None else _check_kernels(kernels)
    if given is not None:
        n_kernels, kernel_shape, color = len(given), given.shape[1:3], given.shape[3] == 3
    shape = check_shape("kernel_shape", _or(kernel_shape, 7 if exact else 5), 2)
    crop_size = check_integer(
        "crop_size",
        _or(crop_size, 5 * max(shape) // 2 if exact else 64),
        at_least=2 * max(shape) - 1,
    )
    n_iterations = check_integer("n_iterations", _or(n_iterations, 2000 if exact else 2500))
    batch_size = check_integer("batch_size", _or(batch_size, 32 if exact else 4))
    learning_rate = check_number("learning_rate", learning_rate, above=0)
    workers = resolve_workers(workers)

    def prepare(image: Array) -> Array:
        if _or(remove_noise, not exact):
            noise = estimate_noise(image)
            if noise.sigma > _NEGLIGIBLE_NOISE * image.std():
                image = denoise(image, noise=noise, prior="fast", workers=workers)
        return logarithm(image) if log_intensity else image

    spread = (lambda image: contrast([image])) if exact else np.std
    training = TrainingSet(images, color, spread, np.random.default_rng(0), prepare)
    n_kernels = check_integer(
        "n_kernels", _or(n_kernels, 48 if exact else 48 + 15 * training.n_channels)
    )
    seed = int(np.random.default_rng(random_state).integers(2**63))
    settings = sizes | {
        "images": fingerprint(training.images),
        "estimator": estimator,
        "n_kernels": n_kernels,
        "kernel_shape": shape,
        "n_iterations": n_iterations,
        "batch_size": batch_size,
        "crop_size": crop_size,
        "learning_rate": learning_rate,
        "potential": potential,
        "random_state": None if random_state is None else seed,
    }
    saved = Checkpoint(checkpoint, settings)
    seed = (saved.load() or {}).get("seed", seed)
    n_parts = -(-batch_size // (score_matching if exact else denoising_matching).CROPS_PER_PART)
    run = Run(n_iterations, n_parts, learning_rate, seed, workers, progress, saved)

    if exact:
        rng = np.random.default_rng(seed)
        if given is None:
            field = score_matching.learn_field(training, n_kernels, shape, kind, crop_size, run)
        else:
            weights = score_matching.fit_weights(
                training, given * training.unit, kind, crop_size, rng
            )
            field = MRF(given, kind(weights), contrast=training.unit)
        field.weight, field.log_intensity = best_weight(field, training, rng), log_intensity
    else:
        design = _design(n_kernels, shape, training.n_channels, **sizes)
        crop_size += -crop_size % 2 ** len(design.n_pools)
        pyramid = denoising_matching.learn_pyramid(training, design, crop_size, run)
        field = MRF.conditional(pyramid, log_intensity=log_intensity)
    saved.remove()
    return field


def _or(value: T | None, default: T) -> T:
    return default if value is None else value


def _check_kernels(kernels: ArrayLike) -> Array:
    array = check_array("kernels", kernels).astype(np.float64)
    if array.ndim < 3 or array.shape[3:] not in ((), (1,), (3,)):
        raise ValueError(
            f"kernels has shape {array.shape}; pass (n_kernels, height, width), "
            "with a last axis of 3 for colour"
        )
    return array.reshape(*array.shape[:3], -1)


def _design(
    n_kernels: int,
    shape: tuple[int, ...],
    n_channels: int,
    n_pools: int | None,
    n_scales: int | None,
    n_layers: int | None,
    n_steps: int | None,
) -> Design:
    if shape[0] != shape[1] or shape[0] % 2 == 0 or shape[0] < 3:
        raise ValueError(
            f"kernel_shape is {shape}; the denoising estimator takes 3, 5, 7 and so on"
        )
    n_pools = check_integer("n_pools", _or(n_pools, 48))
    n_coarser = check_choice("n_scales", _or(n_scales, 2), (1, 2, 3)) - 1
    return Design(
        n_kernels=(n_kernels, *[max((n_kernels - n_channels) // 2, 1)] * n_coarser),
        n_pools=(n_pools, *[max(n_pools // 12 * 8, min(n_pools, 8))] * n_coarser),
        kernel_size=shape[0],
        n_layers=check_integer("n_layers", _or(n_layers, 2)),
        n_steps=check_integer("n_steps", _or(n_steps, 3)),
        n_channels=n_channels,
    )
