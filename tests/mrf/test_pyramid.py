import numpy as np
import pytest
from scipy.ndimage import correlate

import convcode as cc
from convcode.mrf import Pyramid, pyramid
from convcode.mrf.backprop import _low_pass
from convcode.mrf.denoising_matching import loss_gradient
from convcode.mrf.design import Design, initial_rates, initial_scale
from convcode.mrf.scales import CEILING, Scale


def random_pyramid(channels=1, n_scales=2, seed=0):
    rng = np.random.default_rng(seed)
    design = Design((12, 8, 6)[:n_scales], (8, 6, 5)[:n_scales], 5, 2, 3, channels)
    scales = []
    for level in range(n_scales):
        scale = initial_scale(design, level, rng)
        scale.readout[:] = 0.2 * rng.standard_normal(scale.readout.shape)
        scale.window[:] *= rng.uniform(0.5, 1.5, scale.window.shape)
        scale.kernels[:] -= scale.kernels.mean(axis=(1, 2), keepdims=True)
        scales.append(Scale(*(weights.astype(np.float32) for weights in scale)))
    return Pyramid(scales, (initial_rates(3) + 0.1).astype(np.float32))


def slow_energy(scales, image):
    """The formula in `Scale`'s docstring, in float64."""

    def strided(kernels):
        planes = [
            sum(
                correlate(image[..., c], k[::-1, ::-1, c], mode="reflect")
                for c in range(k.shape[2])
            )
            for k in kernels.astype(float)
        ]
        return np.stack(planes, axis=-1)[::2, ::2]

    def local(maps, taps):
        return np.stack([correlate(maps[..., j], taps[..., j]) for j in range(maps.shape[2])], -1)

    total, features = 0.0, None
    for scale in scales:
        pooled = local(strided(scale.kernels) ** 2 @ scale.pooling, scale.window)
        logs = np.log((1 + pooled) / (1 + pooled / CEILING))
        total += np.sum(logs @ scale.gain)
        if features is not None:
            summed = features.reshape(len(logs), 2, logs.shape[1], 2, -1).sum(axis=(1, 3))
            logs = logs + summed @ scale.inflow
        features = logs
        for mixing, context, bias, readout in zip(scale.mixing, *scale[-3:], strict=True):
            z = local(features, context) @ mixing + bias
            ramp = (z + np.sqrt(1 + z * z) - 1) / 2
            features, total = features + ramp, total + np.sum(ramp @ readout)
        image = strided(_low_pass(5, image.shape[2]))
    return total


@pytest.mark.parametrize(("channels", "n_scales"), [(1, 1), (1, 3), (3, 2)])
def test_energy_and_gradient_agree_with_the_formula(channels, n_scales):
    rng = np.random.default_rng(1)
    potential = random_pyramid(channels, n_scales)
    field, scales = cc.MRF.conditional(potential), [scale.at(0) for scale in potential.scales]
    image, direction = rng.normal(0, 6, (2, 48, 56, channels))
    assert field.energy(image, sigma=2) == pytest.approx(slow_energy(scales, image / 2), rel=1e-5)
    ahead, behind = (slow_energy(scales, (image + h * direction) / 2) for h in (1e-5, -1e-5))
    slope = np.vdot(field.energy_gradient(image, sigma=2), direction)
    assert slope == pytest.approx((ahead - behind) / 2e-5, rel=1e-3)


@pytest.mark.parametrize("step", range(3))
@pytest.mark.parametrize("shape", [(1, 2), (3, 5), (21, 14)])
def test_gradient_of_each_step_at_any_size(step, shape):
    field = cc.MRF.conditional(random_pyramid())
    image = np.random.default_rng(2).normal(0, 3, shape)
    gradient = field.energy_gradient(image, sigma=1, step=step)
    move = 0.01 * gradient / gradient.std()
    ahead, behind = (field.energy(image + h, sigma=1, step=step) for h in (move, -move))
    assert (ahead - behind) / 2 == pytest.approx(np.vdot(gradient, move), rel=0.01)


@pytest.mark.parametrize("step", range(3))
def test_tiles_change_neither_energy_nor_gradient(monkeypatch, step):
    field = cc.MRF.conditional(random_pyramid())
    image = np.random.default_rng(3).normal(0, 3, (150, 171))
    options = {"sigma": 1, "step": step}
    energy, gradient = field.energy(image, **options), field.energy_gradient(image, **options)
    monkeypatch.setattr(pyramid, "_TILE", 60)
    assert field.energy(image, **options) == pytest.approx(energy, rel=1e-6)
    np.testing.assert_allclose(field.energy_gradient(image, **options), gradient, atol=1e-4)


def test_energy_levels_off_at_any_contrast():
    field = cc.MRF.conditional(random_pyramid())
    image = np.random.default_rng(4).standard_normal((16, 16))
    far, farther = (field.energy(image * scale, sigma=1) for scale in (1e6, 1e12))
    assert farther == pytest.approx(far, rel=1e-3)


@pytest.mark.parametrize("name", [*Scale._fields, "rates"])
def test_learning_gradient_matches_finite_differences(name):
    rng = np.random.default_rng(5)
    potential = random_pyramid(channels=3)
    clean = rng.normal(0, 1, (2, 16, 16, 3)).cumsum(axis=1).astype(np.float32)
    noisy = clean + rng.standard_normal(clean.shape, np.float32)

    def arrays(of):
        return [of.rates] if name == "rates" else [getattr(scale, name) for scale in of.scales]

    pair = [arrays(loss_gradient(potential, clean, noisy, h)[1]) for h in (0.01, -0.01)]
    for weights, *slopes in zip(arrays(potential), *pair, strict=True):
        slope, start = np.mean(slopes, axis=0), weights.copy()
        if weights.size:
            move = 2e-4 * slope / np.vdot(slope, slope)
            move *= min(1, 0.02 * np.linalg.norm(start) / np.linalg.norm(move))
            losses = []
            for sign in (1, -1):
                weights[:] = start + sign * move
                losses.append(loss_gradient(potential, clean, noisy, 0.01)[0])
            weights[:] = start
            assert (losses[0] - losses[1]) / 2 == pytest.approx(np.vdot(slope, move), rel=0.03)


@pytest.mark.parametrize(
    ("name", "damage"),
    [("window0", lambda a: a[:, :2]), ("pooling1", lambda a: -a), ("bias0", lambda a: a * np.nan)],
)
def test_a_damaged_state_is_refused(name, damage):
    state = random_pyramid().to_state()
    with pytest.raises(ValueError, match=r"shape|negative|nan"):
        Pyramid.from_state(state | {name: damage(state[name])})
