import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data
from skimage.restoration import inpaint_biharmonic, wiener

import convcode as cc
from convcode.mrf import restorer
from convcode.mrf.degradations import Blur, Holes, Shrinking
from tests.mrf.measures import noisy, psnr
from tests.mrf.test_denoising import FIXED

STREAK = np.eye(6)[:, :5] * [1, 2, 3, 2, 4] / 12


def resized(image, factor):
    size = [round(n * factor) for n in image.shape[::-1]]
    return np.asarray(Image.fromarray(np.float32(image)).resize(size, Image.Resampling.BICUBIC))


def half_missing(image):
    return np.random.default_rng(1).random(image.shape[:2]) < 0.5


@pytest.mark.parametrize("psf", [STREAK, np.arange(6.0).reshape(3, 2), np.ones((1, 1))])
def test_blur_is_scipys_convolution_and_has_its_adjoint(psf):
    seen, y = np.random.default_rng(0).standard_normal((2, 14, 17), np.float32)
    blur = Blur(seen[..., None], psf)
    x = blur.guess()[..., 0]
    np.testing.assert_allclose(blur.blur(x), ndimage.convolve(seen, psf), atol=1e-4)
    assert np.vdot(blur.blur(x), y) == pytest.approx(np.vdot(x, blur.adjoint(y)), rel=1e-4)


@pytest.mark.parametrize("kind", ["holes", "blur", "shrinking by 2", "shrinking by 3"])
def test_each_data_term_solves_its_least_squares_problem(kind):
    rng = np.random.default_rng(2)
    prior, observed = rng.standard_normal((2, 12, 18, 1), np.float32)
    if kind == "holes":
        term = Holes(observed, half_missing(observed))
        apply = (~term.missing).__mul__
    elif kind == "blur":
        observed = observed[3:-3, 2:-2]
        term = Blur(observed, STREAK)
        apply = lambda x: term.blur(x[..., 0])  # noqa: E731
    else:
        observed = observed[:: int(kind[-1]), :: int(kind[-1])]
        term = Shrinking(observed, int(kind[-1]))
        apply = term.shrink
    matrix = np.stack([apply(unit.reshape(prior.shape)).ravel() for unit in np.eye(prior.size)], 1)
    normal = matrix.T @ matrix + 0.1 * np.eye(prior.size)
    expected = np.linalg.solve(normal, matrix.T @ observed.ravel() + 0.1 * prior.ravel())
    assert np.std(term.reconcile(prior, 0.1).ravel() - expected) < 0.05


def test_shrinking_is_pillows_bicubic_away_from_the_border(grey):
    found = Shrinking(grey[::2, ::2, None], 2).shrink(grey[..., None])[..., 0]
    np.testing.assert_allclose(found[2:-2, 2:-2], resized(grey, 0.5)[2:-2, 2:-2], atol=1e-3)


def test_inpainting_beats_biharmonic_and_keeps_known_pixels(grey):
    missing = half_missing(grey)
    found = cc.inpaint(np.where(missing, np.nan, grey), missing)
    np.testing.assert_array_equal(found[~missing], grey[~missing])
    assert psnr(found, grey) > psnr(inpaint_biharmonic(grey, missing), grey) + 1.2


def test_inpainting_with_sigma_denoises_too(rgb):
    missing = half_missing(rgb)
    assert psnr(cc.inpaint(noisy(rgb, 15), missing, sigma=15, prior="fast"), rgb) > 29


def test_a_hole_wider_than_a_tile_is_filled_smoothly(monkeypatch):
    monkeypatch.setattr(restorer, "TILE", 64)
    ramp = np.tile(np.arange(400.0), (24, 1))
    found = cc.inpaint(ramp, (ramp > 40) & (ramp < 360), prior="fast")
    assert 0 <= found.min() <= found.max() <= 399
    assert np.abs(np.diff(found[:, 80:320])).max() < 6


@pytest.mark.parametrize("sigma", [2.55, None])
def test_deblurring_beats_the_best_wiener_filter(grey, sigma):
    blurred = noisy(ndimage.convolve(grey, STREAK), 2.55)
    padded = np.pad(blurred, 32, "symmetric")
    best = max(
        psnr(wiener(padded, STREAK, balance, clip=False)[32:-32, 32:-32], grey)
        for balance in (0.001, 0.003, 0.01, 0.03)
    )
    assert psnr(cc.deblur(blurred, 5 * STREAK, sigma=sigma, prior="fast"), grey) > best + 2


def test_a_photograph_cut_from_a_blurred_scene_does_not_ring_at_its_borders():
    scene, psf = data.camera()[40:200, 180:340].astype(float), np.eye(11) / 11
    clean, blurred = (x[20:-20, 20:-20] for x in (scene, noisy(ndimage.convolve(scene, psf), 2)))
    found = cc.deblur(blurred, psf, sigma=2, prior="fast")
    assert psnr(found, clean) > psnr(found[12:-12, 12:-12], clean[12:-12, 12:-12]) - 1.5
    assert psnr(found, clean) > psnr(blurred, clean) + 7


def test_upscaling_beats_bicubic_and_agrees_with_its_input(grey):
    small = resized(grey, 0.5)
    found = cc.upscale(small, 2)
    assert psnr(found, grey) > psnr(resized(small, 2), grey) + 1.5
    assert psnr(resized(found, 0.5), small) > 50


RESTORATIONS = {
    "inpaint": lambda image, **options: cc.inpaint(image, half_missing(image), **options),
    "deblur": lambda image, **options: cc.deblur(image, STREAK, **options),
    "upscale": lambda image, **options: cc.upscale(image, 3, **options),
}
each_restoration = pytest.mark.parametrize("restore", RESTORATIONS.values(), ids=RESTORATIONS)


@each_restoration
def test_results_follow_the_units(grey, restore):
    image = noisy(ndimage.convolve(grey, STREAK)[:40, 40:80], 3)
    found = (restore(image * 1e-9 + 1e-3, prior="fast") - 1e-3) / 1e-9
    assert np.abs(found - restore(image, prior="fast")).mean() < 0.05


@each_restoration
@pytest.mark.parametrize("shape", [(1, 1), (3, 5, 3), (9, 2, 2)])
@pytest.mark.parametrize("prior", ["fast", FIXED])
def test_tiny_constant_images_stay_constant(restore, shape, prior):
    found = restore(np.full(shape, 77, np.uint8), prior=prior)
    assert found.dtype == np.uint8
    assert (found == 77).all()


@each_restoration
def test_tiles_leave_no_seam(monkeypatch, grey, restore):
    image = noisy(ndimage.convolve(grey, STREAK), 3)[:32]
    whole = restore(image, prior="fast")
    monkeypatch.setattr(restorer, "TILE", 80)
    assert np.abs(restore(image, prior="fast") - whole).max() < 1.5


def test_a_learned_fixed_field_restores_too(grey):
    image = grey[:64, 40:104]
    blurred = noisy(ndimage.convolve(image, STREAK), 2)
    assert psnr(cc.deblur(blurred, STREAK, sigma=2, prior=FIXED), image) > psnr(blurred, image) + 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cc.inpaint(np.eye(4), np.ones((4, 4), bool)), "True everywhere"),
        (lambda: cc.inpaint(np.eye(4), np.eye(3, dtype=bool)), "booleans of shape"),
        (lambda: cc.inpaint(np.full((4, 4), np.nan), np.eye(4, dtype=bool)), "outside missing"),
        (lambda: cc.deblur(np.eye(4), [[1, -1]]), "psf sums to 0"),
        (lambda: cc.deblur(np.eye(4), np.ones(3)), "psf has shape"),
        (lambda: cc.upscale(np.eye(4), 1.5), "whole number"),
        (lambda: cc.upscale(np.eye(4), 99), "at most 8"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
