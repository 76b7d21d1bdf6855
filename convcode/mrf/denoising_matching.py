"""Denoising score matching through the annealed steps.

Learning minimises the error after the last step. Going back through a step needs the energy's
second derivatives along one direction only, and these are the difference between two first-order
evaluations a small distance apart, so denoising and learning share one routine.
"""

import numpy as np

from convcode.core.types import Array
from convcode.mrf.crops import TrainingSet
from convcode.mrf.design import Design, initial_rates, initial_scale, typical_gain
from convcode.mrf.optimizer import Arrays, Gradient, Parameter, Run, minimise
from convcode.mrf.pyramid import Pyramid
from convcode.mrf.scales import Scale
from convcode.mrf.workspace import Workspace

CROPS_PER_PART = 2
NOISE_RANGE = (0.1, 1.2)
"""Noise levels are drawn log-uniformly from this range, in standard deviations of the image."""

_DISTANCE = 0.01
_ERROR_FLOOR = 0.05
"""Added to a crop's squared error before its logarithm, so that flat crops do not dominate."""
_RATES = {
    "kernels": 0.006,
    "pooling": 0.06,
    "inflow": 0.0025,
    "mixing": 0.01,
    "window": 0.03,
    "gain": 0.02,
    "context": 0.02,
    "bias": 0.02,
    "readout": 0.04,
}
_POSITIVE = ("pooling", "window", "gain")
_ROTATED = ("kernels", "inflow", "mixing")


def loss_gradient(
    pyramid: Pyramid, clean: Array, noisy: Array, distance: float
) -> tuple[float, Pyramid]:
    """Return the mean of log(squared error + floor) over crops, and its gradient as a pyramid.

    The gradient's error is proportional to `distance`, which may have either sign.
    """
    workspace = Workspace()
    steps = list(pyramid.steps(noisy, workspace, learning=True))
    error = steps[-1].result - clean
    squares = np.mean(error * error, axis=(1, 2, 3), keepdims=True) + _ERROR_FLOOR
    slope, delayed = 2 * error / squares / error.size, np.float32(0)
    scales = [Scale(*map(np.zeros_like, scale)) for scale in pyramid.scales]
    rates = np.zeros_like(pyramid.rates)
    for index, (current, previous, here, _) in reversed(list(enumerate(steps))):
        descent, pull, momentum = pyramid.rates[index]
        shift = np.float32(distance / (np.std(slope) + 1e-30))
        there = pyramid.evaluate(current + shift * slope, index, workspace, learning=True)
        for total, *pair in zip(scales, here.weight_gradients, there.weight_gradients, strict=True):
            for weights, near, far in zip(total.at(index), *pair, strict=True):
                weights += descent / shift * (near - far)
        terms = (-here.gradient, noisy - current, current - previous)
        rates[index] = [np.vdot(slope, term) for term in terms]
        bend = descent / shift * (here.gradient - there.gradient)
        slope, delayed = delayed + (1 - pull + momentum) * slope + bend, -momentum * slope
    return float(np.log(squares).mean()), Pyramid(scales, rates)


def learn_pyramid(images: TrainingSet, design: Design, crop_size: int, run: Run) -> Pyramid:
    """Learn a noise-conditional potential."""
    rng = np.random.default_rng(run.seed)
    parameters = {"rates": Parameter(initial_rates(design.n_steps), 0.005)}
    for level in range(len(design.n_pools)):
        for name, start in initial_scale(design, level, rng)._asdict().items():
            size = _RATES[name] * (typical_gain(design, level) if name == "readout" else 1)
            start = np.log(start) if name in _POSITIVE else start
            start = start.reshape(len(start), -1) if name == "kernels" else start
            parameters[f"{name}{level}"] = Parameter(start, size, name in _ROTATED)

    def constrain(name: str, values: Array) -> Array:
        if name == "kernels":
            return _zero_mean(
                values.reshape(len(values), design.kernel_size, design.kernel_size, -1)
            )
        return np.exp(values) if name in _POSITIVE else values

    def build(values: Arrays) -> Pyramid:
        scales = [
            Scale(*(constrain(name, values[f"{name}{level}"]) for name in Scale._fields))
            for level in range(len(design.n_pools))
        ]
        return Pyramid(scales, values["rates"])

    def gradient_at(values: Arrays) -> Gradient:
        pyramid = build(values)

        def gradient(rng: np.random.Generator) -> Arrays:
            clean = np.stack([_example(images, crop_size, rng) for _ in range(CROPS_PER_PART)])
            noisy = clean + rng.standard_normal(clean.shape, np.float32)
            # A random sign makes the one-sided difference right on average.
            found = loss_gradient(pyramid, clean, noisy, rng.choice([-1, 1]) * _DISTANCE)[1]
            result = {"rates": found.rates}
            for level, (scale, slopes) in enumerate(zip(pyramid.scales, found.scales, strict=True)):
                for name, weights, slope in zip(Scale._fields, scale, slopes, strict=True):
                    if name == "kernels":
                        slope = _zero_mean(slope).reshape(len(slope), -1)
                    result[f"{name}{level}"] = slope * weights if name in _POSITIVE else slope
            return result

        return gradient

    return build(minimise(parameters, gradient_at, run))


def _zero_mean(kernels: Array) -> Array:
    centred: Array = kernels - kernels.mean(axis=(1, 2), keepdims=True)
    return centred


def _example(images: TrainingSet, size: int, rng: np.random.Generator) -> Array:
    """Draw a crop in units of a random noise level. Flat crops teach little and are drawn less."""
    crop = images.crop(size, rng)
    while rng.random() > 10 * np.abs(np.diff(crop, axis=0)).mean() + 0.05:
        crop = images.crop(size, rng)
    crop = np.rot90(crop, int(rng.integers(4)))[:: rng.choice([-1, 1])]
    level = np.float32(np.exp(rng.uniform(*np.log(NOISE_RANGE))))
    example: Array = (crop - crop.mean(axis=(0, 1))) / level
    return example
