"""The filtering jobs, run on single files without the runner."""

import resource

import numpy as np
import pytest
import soundfile
import tifffile
from PIL import Image

from convcode import filters
from convcode.batch import (
    BankResponses,
    ContrastGain,
    DominantOrientation,
    FeatureJob,
    FilterJob,
    PictureJob,
    Task,
    WhitenSoundJob,
    filter_models,
    filter_sounds,
)

BANK = filters.gabor_bank([1 / 4, 1 / 8], 2)
ENERGY = BankResponses(BANK, energy=True)
RGB = np.random.default_rng(0).integers(0, 256, (37, 50, 3), np.uint8)


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())


@pytest.fixture
def run(tmp_path):
    """Run a job on an array, saved as a TIFF with these options, and read its output."""

    def run(job, array, suffix=".tif", **options):
        source, output = tmp_path / "in.tif", tmp_path / f"out{suffix}"
        tifffile.imwrite(source, array, **options)
        result = job.run(Task(source, (output,)))
        if job.tabular:
            return result.rows
        if suffix == ".png":
            with Image.open(output) as picture:
                return np.array(picture)
        values = np.load(output) if suffix == ".npy" else tifffile.imread(output)
        assert values.dtype == np.float32
        assert job.output_bytes(source) == values.nbytes
        return values

    return run


@pytest.mark.parametrize("suffix", [".tif", ".npy"])
@pytest.mark.parametrize("crop", [np.s_[:], np.s_[:1], np.s_[:, :1], np.s_[:3, :3]])
def test_energy_of_luminance_is_kept_exactly(run, suffix, crop):
    expected = BANK.complex_cells(filters.luminance(RGB[crop]))
    np.testing.assert_array_equal(run(FilterJob(ENERGY), RGB[crop], suffix), expected)


def test_signed_bands_keep_their_names_and_the_pixel_size(run, tmp_path):
    bands = run(FilterJob(BankResponses(BANK), luminance=False, step=2), RGB, resolution=(8, 6))
    expected = BANK.apply(RGB, step=2)
    assert_close(bands[0::2] + 1j * bands[1::2], expected)
    with tifffile.TiffFile(tmp_path / "out.tif") as tiff:
        assert tiff.shaped_metadata[0]["bands"][:2] == ["f0.25_o0_even", "f0.25_o0_odd"]
        assert (tiff.series[0].axes, tiff.pages.first.resolution) == ("CYXS", (4, 3))


def test_stacks_and_fluorescence_channels_are_filtered_separately(run):
    stack = np.stack([RGB, RGB[::-1]]).astype(np.uint16)
    options = {"imagej": True, "metadata": {"axes": "TCYX"}}
    pooled = run(FilterJob(ENERGY, pool=4), np.moveaxis(stack, -1, 1), **options)
    assert_close(pooled, np.array([BANK.complex_cells(plane, pool=4) for plane in stack]))


def test_motion_runs_along_the_axis_of_time(run):
    movies = np.random.default_rng(1).random((6, 2, 12, 14), np.float32)
    bank = filters.motion_bank([1 / 4], 2)
    job = FilterJob(BankResponses(bank, energy=True))
    energy = run(job, movies, imagej=True, metadata={"axes": "TZYX"})
    assert_close(energy, np.array([filters.motion_energy(movies[:, z], bank) for z in range(2)]))
    with pytest.raises(ValueError, match="stack of frames"):
        run(job, RGB)


@pytest.mark.parametrize("budget", [1, 2**25])
def test_normalisation_with_and_without_room_for_all_bands(run, monkeypatch, budget):
    monkeypatch.setattr(filter_models, "WORKING_SAMPLES", budget)
    job = FilterJob(BankResponses(BANK, True, ContrastGain(2.0)))
    expected = filters.normalize_responses(BANK.complex_cells(RGB[..., 0]), sigma=2)
    assert_close(run(job, RGB[..., 0]), expected)


@pytest.mark.parametrize("remembered", [False, True])
def test_the_logarithm_is_taken_once(run, remembered):
    bank = filters.FilterBank(BANK.kernels, log_intensity=remembered)
    energy = run(FilterJob(BankResponses(bank, True), log_intensity=True), RGB[..., 0])
    assert_close(energy, BANK.complex_cells(np.log(np.maximum(RGB[..., 0], 1.0))))


def test_colour_kernels_sum_over_channels(run):
    bank = filters.FilterBank(np.random.default_rng(2).normal(size=(2, 5, 5, 3)), channels=True)
    assert_close(run(FilterJob(BankResponses(bank)), RGB), bank.apply(RGB))


def test_features_and_pictures_do_not_depend_on_bit_depth(run):
    deep = RGB.astype(np.uint16) * 257
    (row,), (deep_row,) = (run(FeatureJob(ENERGY, grid=2), pixels) for pixels in (RGB, deep))
    expected = BANK.complex_cells(filters.luminance(RGB))[3, 18:, :25].mean() / 255
    assert row["f0.125_o90_r1c0"] == pytest.approx(expected, rel=1e-5)
    assert deep_row == pytest.approx(row | {"full_scale": 65535}, rel=1e-4)
    shallow, other = (run(PictureJob(ENERGY, scale=0.1), pixels, ".png") for pixels in (RGB, deep))
    assert shallow.shape == (2 * 37 + 4, 2 * 50 + 4)
    np.testing.assert_allclose(shallow, other.astype(int), atol=1)


def test_pictures_share_the_scale_of_the_sample(run, tmp_path):
    stripes = np.tile(np.cos(2 * np.pi * np.arange(64) / 8), (64, 1))
    np.save(tmp_path / "strong.npy", stripes)
    sample = [tmp_path / "strong.npy", tmp_path / "missing.png"]
    job = PictureJob(DominantOrientation(BANK)).calibrated(sample)
    strong, weak = (run(job, stripes * gain, ".png")[32, 32] for gain in (1, 0.25))
    assert strong[0] > 170
    assert strong[1:].max() < 5
    assert weak[0] == pytest.approx(strong[0] / 4, abs=1)


@pytest.mark.parametrize("suffix", [".tif", ".npy"])
def test_a_write_that_falls_short_is_noticed(run, tmp_path, suffix):
    run(FilterJob(ENERGY), RGB, suffix)
    output, limits = tmp_path / f"out{suffix}", resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (output.stat().st_size - 5, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            FilterJob(ENERGY).run(Task(tmp_path / "in.tif", (output,)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_transparency_is_mentioned(run):
    with pytest.warns(UserWarning, match="transparent"):
        run(FilterJob(ENERGY), np.dstack([RGB, RGB[..., 0]]), extrasamples=["unassalpha"])


def test_sounds_are_whitened_in_chunks_and_undone(tmp_path, monkeypatch):
    monkeypatch.setattr(filter_sounds, "_CHUNK", 700)
    stereo = np.random.default_rng(3).uniform(-0.1, 0.1, (3000, 2))
    stereo -= stereo.mean(axis=0)
    source, white, back = (tmp_path / name for name in ("in.wav", "white.wav", "back.npy"))
    soundfile.write(source, stereo, 8000, "FLOAT")
    whitening = filters.Whitening([-1, 0.5, 4, 0.5, -1], sample_rate=8000)
    WhitenSoundJob(whitening).run(Task(source, (white,)))
    assert_close(soundfile.read(white)[0], whitening.apply(stereo))
    WhitenSoundJob(whitening, undo=True).run(Task(white, (back,)))
    assert_close(np.load(back), stereo)
    with pytest.raises(ValueError, match="learned at 16000 Hz"):
        WhitenSoundJob(filters.Whitening([1], sample_rate=16000)).run(Task(source, (white,)))
