import numpy as np
import pytest
from skimage import data

import convcode as cc
from convcode.mrf import Gaussian, StudentT, restorer
from tests.mrf.measures import noisy, psnr

DIFFERENCES = np.array([[[1, -1], [0, 0]], [[1, 0], [-1, 0]]])
FIXED = cc.MRF(DIFFERENCES / 10, StudentT([1, 1]), contrast=15, weight=0.7)


@pytest.mark.parametrize(("prior", "least"), [("default", 30.0), ("fast", 29.6)])
def test_shipped_priors_denoise_photographs(grey, rgb, prior, least):
    for image in (grey, rgb):
        assert psnr(cc.denoise(noisy(image), sigma=25, prior=prior), image) > least


def test_a_grey_prior_denoises_rgb_better_as_colours_than_as_channels(rgb):
    options = {"sigma": 25, "prior": cc.mrf.shipped_prior("fast")}
    together, apart = (cc.denoise(noisy(rgb), color=c, **options) for c in (None, False))
    assert psnr(together, rgb) > psnr(apart, rgb) + 0.5


def test_an_rgb_prior_denoises_other_images_channel_by_channel(grey, rgb):
    options = {"sigma": 25, "prior": cc.mrf.shipped_prior("fast", color=True)}
    assert psnr(cc.denoise(noisy(grey), **options), grey) > 29.4
    image = noisy(rgb[:40, :40])
    together = cc.denoise(image, color=False, **options)
    np.testing.assert_allclose(together[..., 1], cc.denoise(image[..., 1], **options), atol=1e-2)


def test_a_fixed_field_gives_the_minimum_of_its_objective(grey):
    image = noisy(grey[:40, :40])
    field = cc.MRF([[[1.0]]], Gaussian([1.0]), contrast=5, weight=0.3)
    gain = 5 / np.sqrt(cc.mrf.contrast([image]) ** 2 - 2 * 25**2)
    expected = image.mean() + (image - image.mean()) / (1 + 0.3 * (25 * gain) ** 2)
    np.testing.assert_allclose(cc.denoise(image, sigma=25, prior=field), expected, atol=0.3)


@pytest.mark.parametrize("prior", ["fast", FIXED])
@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1e6), (1e12, -3e14), (1e-30, 0)])
def test_results_follow_the_units(grey, prior, given, scale, offset):
    image = noisy(grey[:64, :64])
    expected = cc.denoise(image, sigma=25 if given else None, prior=prior)
    found = cc.denoise(image * scale + offset, sigma=25 * scale if given else None, prior=prior)
    assert np.abs((found - offset) / scale - expected).mean() < 0.02


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i8", "f2", "f4", "f8"])
def test_dtype_is_kept_and_integers_are_rounded_and_clipped(grey, dtype):
    image = noisy(grey[:40, :50] * 2 - 90).clip(0, 255).round().astype(dtype)
    image.flags.writeable = False
    found = cc.denoise(image, sigma=25, prior="fast")
    exact = cc.denoise(image, sigma=25, prior="fast", dtype=float)
    assert found.dtype == image.dtype
    if found.dtype.kind != "f":
        exact = exact.round().clip(np.iinfo(found.dtype.name).min, np.iinfo(found.dtype.name).max)
    np.testing.assert_array_equal(found, exact.astype(dtype))


@pytest.mark.parametrize("prior", ["default", FIXED])
@pytest.mark.parametrize("sigma", [None, 3.0])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 3, 3), (8, 8), (9, 17, 2), (33, 8, 3)])
def test_tiny_and_constant_images(prior, sigma, shape):
    constant = np.full(shape, 0.1)
    np.testing.assert_array_equal(cc.denoise(constant, sigma=sigma, prior=prior), constant)
    image = noisy(constant, 3)
    found = cc.denoise(image, sigma=sigma, prior=prior)
    assert found.shape == shape
    assert found.std() <= image.std()


@pytest.mark.parametrize("prior", ["default", "fast", FIXED])
def test_tiles_leave_no_seam_and_workers_no_trace(monkeypatch, prior):
    image = noisy(data.camera()[100:300, 150:350])
    whole = cc.denoise(image, sigma=25, prior=prior)
    monkeypatch.setattr(restorer, "TILE", 100)
    calls = []
    one = cc.denoise(image, sigma=25, prior=prior, workers=1, progress=lambda *a: calls.append(a))
    np.testing.assert_array_equal(one, cc.denoise(image, sigma=25, prior=prior, workers=3))
    assert calls == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert np.abs(one - whole).mean() < 0.1
    assert np.abs(one - whole).max() < (10 if prior is FIXED else 1)


def test_nothing_wraps_around():
    image = np.tile(np.where(np.arange(200) < 100, 0.0, 200.0), (40, 1))
    found = cc.denoise(noisy(image, 10), sigma=10, prior="fast")
    assert np.abs((found - image)[:, [0, -1]].mean(axis=0)).max() < 2


def test_channel_axis_moves_the_channels(rgb):
    image = noisy(rgb[:32, :40])
    found = cc.denoise(image.transpose(2, 0, 1), sigma=25, prior="fast", channel_axis=0)
    np.testing.assert_allclose(found.transpose(1, 2, 0), cc.denoise(image, sigma=25, prior="fast"))


def test_separate_channels_do_not_see_each_other(rgb):
    image = noisy(rgb[:48, :48], [5, 25, 10])
    found = cc.denoise(image, color=False, prior="fast")
    for channel in range(3):
        alone = cc.denoise(image[..., channel], prior="fast")
        np.testing.assert_allclose(found[..., channel], alone, atol=1e-2)


def test_strength_keeps_grain_or_smooths_more(grey):
    image = noisy(grey[:64, :64])
    none, half, full, double = (
        cc.denoise(image, sigma=25, prior="fast", strength=s) for s in (0, 0.5, 1, 2)
    )
    np.testing.assert_array_equal(none, image)
    np.testing.assert_allclose(half, (image + full) / 2)
    np.testing.assert_allclose(double, cc.denoise(image, sigma=50, prior="fast"), atol=1e-2)


def test_masked_pixels_come_back_unchanged(grey):
    image, mask = noisy(grey), np.tri(len(grey), dtype=bool)
    found = cc.denoise(image, mask=mask, prior="fast")
    np.testing.assert_array_equal(found[~mask], image[~mask])
    assert psnr(found[mask], grey[mask]) > 28


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.full((4, 4), np.nan), {}, "image holds nan"),
        (np.zeros((0, 4)), {}, "at least one sample"),
        (np.zeros(9), {}, "image has shape"),
        (np.zeros((5, 20, 20)), {}, "channel_axis"),
        (np.eye(4, dtype=complex), {}, "real numbers"),
        (np.eye(4), {"sigma": -1}, "sigma is -1"),
        (np.eye(4), {"sigma": np.nan}, "finite"),
        (np.eye(4), {"prior": "best"}, "prior is 'best'"),
        (np.eye(4), {"color": True}, "color is True"),
        (np.eye(4), {"workers": 0}, "workers is 0"),
        (np.eye(4), {"noise": 3}, "noise is 3"),
        (np.eye(4), {"mask": np.eye(4)}, "booleans"),
        (np.eye(4), {"noise": cc.estimate_noise(np.eye(4)), "sigma": 1}, "only one"),
        (np.eye(4), {"noise": cc.estimate_noise(np.ones((4, 4, 3)))}, "measured on RGB"),
        (np.eye(4), {"prior": cc.MRF(np.ones((1, 2, 2, 2)), StudentT([1]))}, "2 channels"),
    ],
)
def test_bad_input_is_named(image, options, message):
    with pytest.raises(ValueError, match=message):
        cc.denoise(image, **options)
