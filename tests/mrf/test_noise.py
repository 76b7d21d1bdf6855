import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from skimage import data

import convcode as cc
from convcode.mrf import restorer
from datasets.cameras import photograph
from tests.mrf.measures import noisy, psnr


@pytest.mark.parametrize("sigma", [5, 25, 50])
def test_white_noise_is_measured(sigma):
    for image in (data.camera(), data.astronaut()):
        noise = cc.estimate_noise(noisy(image, sigma))
        assert noise.is_white
        assert noise.sigma == pytest.approx(sigma, rel=0.05)


def test_each_channel_has_its_own_level(rgb):
    noise = cc.estimate_noise(noisy(rgb, [10, 20, 30]), color=False)
    found = [np.median(response.deviations) for response in noise.responses]
    assert found == pytest.approx([10, 20, 30], rel=0.1)


def test_a_noise_free_channel_is_left_alone(grey):
    image = np.dstack([noisy(grey), np.full_like(grey, 7)])
    np.testing.assert_array_equal(cc.denoise(image, prior="fast")[..., 1], 7)


def test_photon_noise_is_followed_and_brightness_kept():
    photons = data.camera() / 255 * 30
    counts = np.random.default_rng(0).poisson(photons)
    image = (500 + 40 * counts).astype(np.uint16)
    (response,) = cc.estimate_noise(image).responses
    for level in (4, 10, 25):
        found = np.interp(500 + 40 * level, response.levels, response.deviations) / 40
        assert found == pytest.approx(np.sqrt(level), rel=0.12)
    error = (cc.denoise(image, prior="fast", dtype=float) - 500) / 40 - photons
    regions = gaussian_filter(photons, 4)
    assert abs(error[regions < 4].mean()) < 0.1
    assert abs(error[regions > 20].mean()) < 0.1


def test_clipping_neither_lowers_the_estimate_nor_greys_the_blacks():
    clean = data.camera()
    image = noisy(clean, 40).round().clip(0, 255).astype(np.uint8)
    noise = cc.estimate_noise(image)
    assert noise.sigma == pytest.approx(40, rel=0.05)
    dark = gaussian_filter(clean, 4) < 25
    assert (image - 1.0 * clean)[dark].mean() > 7
    assert abs((cc.denoise(image, noise=noise, prior="fast") - 1.0 * clean)[dark].mean()) < 2


@pytest.mark.parametrize("void", ["border", "saturated", "transparent"])
def test_regions_without_noise_do_not_fool_the_estimate(void):
    image, mask = noisy(data.camera() / 2 + 60, 10), np.ones((512, 512), bool)
    if void == "transparent":
        image[:, :300], mask[:, :300] = noisy(np.zeros((512, 300)), 1), False
    else:
        image[:, :300] = 255 if void == "saturated" else 128
    assert cc.estimate_noise(image, mask=mask).sigma == pytest.approx(10, rel=0.06)


def test_correlated_noise_is_measured_in_full():
    grain = gaussian_filter(noisy(np.zeros((512, 512))), 0.9)
    noise = cc.estimate_noise(data.camera() + 10 * grain / grain.std())
    assert not noise.is_white
    assert noise.sigma == pytest.approx(10, rel=0.15)


def test_simulated_cameras_are_denoised_with_no_settings(rgb):
    scene, gains = gaussian_filter(rgb.repeat(2, 0).repeat(2, 1), (1, 1, 0)), []
    for seed in range(4):
        image, ideal = photograph(scene, np.random.default_rng(seed))
        gains.append(psnr(cc.denoise(image, prior="fast"), ideal) - psnr(image, ideal))
    assert min(gains) > 1
    assert np.mean(gains) > 2


def test_correlated_noise_leaves_no_seam_between_tiles(monkeypatch, grey):
    image = grey + 2 * gaussian_filter(noisy(np.zeros_like(grey)), 1.2)
    noise = cc.estimate_noise(image)
    whole = cc.denoise(image, noise=noise, prior="fast")
    monkeypatch.setattr(restorer, "TILE", 80)
    steps = np.abs(np.diff(cc.denoise(image, noise=noise, prior="fast") - whole)).mean(axis=0)
    assert not noise.is_white
    assert steps[79] < 0.5


def icon():
    rows, columns = np.mgrid[:32, :32]
    return np.uint8(np.abs((rows * 32 + columns) % 510 - 255))


def screenshot():
    page = Image.new("RGB", (400, 240), "white")
    for row in range(20):
        ImageDraw.Draw(page).text(
            (4, 12 * row), f"{row * 7919} kernels, whole images; " * 3, "navy"
        )
    return np.asarray(page)


@pytest.mark.parametrize(
    ("make", "decibels"),
    [(make, 42) for make in (data.astronaut, data.coffee, data.horse, screenshot, icon)]
    + [(data.grass, 36), (data.gravel, 36)],
)
def test_clean_pictures_come_back_all_but_unchanged(make, decibels):
    image = make()
    change = cc.denoise(image, prior="fast") - 1.0 * image
    assert np.sqrt(np.mean(change**2)) < float(image.max()) * 10 ** (-decibels / 20)


def test_frames_share_one_model_which_serves_other_frames(grey):
    frames = [noisy(grey, 20, seed) for seed in range(4)]
    noise = cc.estimate_noise(frames[:3])
    assert "white noise of sigma 20" in str(noise)
    given = cc.denoise(frames[3], sigma=noise.sigma, prior="fast")
    np.testing.assert_allclose(cc.denoise(frames[3], noise=noise, prior="fast"), given, atol=0.01)
