"""The restoring jobs and commands, from file to file."""

import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy.ndimage import gaussian_filter
from skimage import data as samples

import convcode as cc
from convcode.batch import Denoise, Inpaint, Task, Upscale
from convcode.files import Image, read_image, write_images

SCENE = samples.camera()[60:156, 180:292]
RNG = np.random.default_rng


def noisy(clean, sigma, dtype=np.uint8):
    values = clean + sigma * RNG(0).normal(size=clean.shape)
    return values.round().clip(0, np.iinfo(dtype).max).astype(dtype)


def error(a, b):
    return np.sqrt(np.mean((np.squeeze(a).astype(float) - b) ** 2))


def apply(job, source, name, **options):
    result = job.run(Task(source, (source.with_name(name),), **options))
    return source.with_name(name), result.summary


def test_a_folder_is_denoised_without_loss_and_bad_files_get_one_line(cli, tmp_path):
    source, out = tmp_path / "my $photos é", tmp_path / "out"
    source.mkdir()
    PIL.Image.fromarray(noisy(SCENE, 20)).save(source / "=a.JPG", quality=95)
    (source / "cut.jpg").write_bytes((source / "=a.JPG").read_bytes()[:2000])
    result = cli("denoise", source, "-o", out, "--figure", "--workers", 1)
    assert result.status == 1
    assert sorted(path.name for path in out.glob("*.png")) == ["=a.figure.png", "=a.png"]
    pixels = read_image(source / "=a.JPG").pixels[..., 0]
    lines = result.err.splitlines()
    assert f"{source / '=a.JPG'}: {cc.estimate_noise(pixels)}" in lines
    assert sum(line.startswith(f"error: {source / 'cut.jpg'}: trunc") for line in lines) == 1
    assert error(read_image(out / "=a.png").pixels, SCENE) < 0.6 * error(pixels, SCENE)


def test_depth_and_alpha_are_kept_and_sigma_is_in_the_files_units(tmp_path):
    pixels = noisy(samples.astronaut()[80:128, 180:236] * 200.0, 3000, np.uint16)
    alpha = RNG(1).integers(1, 2**16, pixels.shape[:2], np.uint16)
    write_images(tmp_path / "a.png", Image(pixels, True, alpha))
    output, _ = apply(Denoise(sigma=3000, strength=0.8), tmp_path / "a.png", "b.png")
    image = read_image(output)
    np.testing.assert_array_equal(image.alpha, alpha, strict=True)
    expected = cc.denoise(pixels, sigma=3000, strength=0.8)
    np.testing.assert_array_equal(image.pixels, expected, strict=True)


def test_each_channel_of_a_stack_has_its_own_noise_and_none_leaks(tmp_path):
    clean = np.full((2, 3, *SCENE.shape), 2000.0)
    clean[:, 0] += 8.0 * SCENE
    stack = noisy(clean, np.reshape([150, 20, 60], (3, 1, 1)), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    shares = []
    output, summary = apply(
        Denoise(), tmp_path / "a.tif", "b.tif", progress=lambda i, n: shares.append(i / n)
    )
    result = tifffile.imread(output)
    for at in np.ndindex(2, 3):
        assert error(result[at], clean[at]) < 0.6 * error(stack[at], clean[at])
    assert summary.count("channel ") >= 3
    assert shares == sorted(shares) and shares[-1] == 1


def test_nan_is_refused_by_denoise_and_filled_by_inpaint(tmp_path):
    holed = SCENE.astype(np.float32)
    holed[::9, ::7], holed[4, 4] = np.nan, -9999
    np.save(tmp_path / "a.npy", holed)
    with pytest.raises(ValueError, match="convcode inpaint"):
        apply(Denoise(), tmp_path / "a.npy", "b.npy")
    filled = np.load(apply(Inpaint(value=-9999), tmp_path / "a.npy", "b.npy")[0])
    np.testing.assert_array_equal(filled[holed >= 0], SCENE[holed >= 0])
    assert error(filled, SCENE) < 2


def test_inpaint_takes_a_painted_mask(cli, tmp_path):
    scratched, mask = SCENE.copy(), np.zeros((*SCENE.shape, 4), np.uint8)
    scratched[40:42], mask[40:42] = 255, (200, 0, 0, 255)
    PIL.Image.fromarray(scratched).save(tmp_path / "a.png")
    PIL.Image.fromarray(mask).save(tmp_path / "mask.png")
    options = ["-o", tmp_path / "b.png", "--mask", tmp_path / "mask.png"]
    assert "filled 224 pixels" in cli("inpaint", tmp_path / "a.png", *options).err
    assert error(read_image(tmp_path / "b.png").pixels, SCENE) < 0.15 * error(scratched, SCENE)


@pytest.mark.parametrize("given", ["--psf", "--gaussian"])
def test_deblur_sharpens(cli, tmp_path, given):
    blurred = noisy(gaussian_filter(SCENE.astype(float), 1.5), 1)
    PIL.Image.fromarray(blurred).save(tmp_path / "a.png")
    np.save(tmp_path / "psf.npy", gaussian_filter(np.pad([[500.0]], 6), 1.5))
    blur = [given, tmp_path / "psf.npy" if given == "--psf" else 1.5]
    assert cli("deblur", tmp_path / "a.png", "-o", tmp_path / "b.png", *blur).status == 0
    assert error(read_image(tmp_path / "b.png").pixels, SCENE) < 0.8 * error(blurred, SCENE)


def test_upscale_enlarges_alpha_and_shrinks_the_pixel_size(tmp_path):
    samples_ = np.dstack([SCENE[:20, :30], np.full((20, 30), 77, np.uint8)])
    options = {"photometric": "minisblack", "extrasamples": ["unassalpha"], "resolution": (5, 6)}
    tifffile.imwrite(tmp_path / "a.tif", samples_, **options)
    image = read_image(apply(Upscale(factor=3), tmp_path / "a.tif", "b.tif")[0])
    np.testing.assert_array_equal(image.pixels[..., 0], cc.upscale(SCENE[:20, :30], 3))
    assert (image.alpha == 77).all() and image.metadata.resolution[:2] == (15, 18)
    with pytest.raises(ValueError, match="limit"):
        apply(Upscale(factor=3, max_pixels=5000), tmp_path / "a.tif", "c.tif")
