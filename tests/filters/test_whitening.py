"""Whitening flattens spectra, and can be saved and undone."""

import numpy as np
import pytest
from scipy import ndimage, signal
from skimage import data

import convcode as cc
from convcode.core import checkpoint
from convcode.filters import Whitening, learn_whitening


def texture(seed, shape=(200, 240)):
    """Return noise that is correlated along one diagonal only."""
    noise = np.random.default_rng(seed).normal(size=shape)
    return 50 + ndimage.convolve(noise, [[3, 0, 0], [0, 9, 2], [0, 0, 3]], mode="wrap")


def sound(seed, length=100_000):
    """Return noise whose spectrum falls by 57 dB."""
    return signal.lfilter([1], [1, -1.8, 0.81], np.random.default_rng(seed).normal(size=length))


@pytest.mark.parametrize("frequency", [0.03, 0.1, 0.25, 0.4])
@pytest.mark.parametrize("angle", [0, 0.8])
def test_ramp_has_its_gain_and_no_phase_shift(frequency, angle):
    y, x = np.mgrid[:160, :160]
    wave = np.cos(2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle)))
    gain = frequency * np.exp(-((frequency / 0.4) ** 4))
    inner = np.s_[64:96, 64:96]
    np.testing.assert_allclose(cc.whiten(9 + wave)[inner], gain * wave[inner], atol=0.01 * gain)


def test_learned_kernel_whitens_other_images():
    white = learn_whitening([texture(0), texture(1), texture(2)]).apply(texture(3))[16:-16, 16:-16]
    assert white.std() == pytest.approx(1, abs=0.03)
    for shift in [(0, 1), (1, 0), (1, 1), (1, -1), (2, 2)]:
        assert abs(np.mean(white * np.roll(white, shift, (0, 1)))) < 0.02


def test_learned_kernel_whitens_other_sounds():
    stereo = np.column_stack([sound(0), sound(1)])
    white = learn_whitening([stereo], sample_rate=8000, rms=0.1).apply(sound(2))
    power = signal.welch(white, nperseg=64, detrend=False)[1][1:-1]
    np.testing.assert_allclose(power, 2 * 0.1**2, rtol=0.2)


def test_an_empty_band_is_not_amplified():
    low_passed = signal.resample_poly(sound(0, 50_000), 2, 1, window=("kaiser", 16))
    gain = np.abs(np.fft.rfft(learn_whitening([low_passed]).kernel))
    assert gain[-100:].max() < 0.05 * gain.max()


@pytest.mark.parametrize("kind", ["ramp", "diagonal", "sound"])
def test_undo_restores_the_signal_up_to_its_borders(kind):
    # Differences take out the slowest drift, which is below the pass band.
    original = np.diff(sound(4, 20_000)) if kind == "sound" else texture(4, (70, 90))
    whitening = {
        "ramp": Whitening.ramp,
        "diagonal": lambda: learn_whitening([texture(0)], size=15),
        "sound": lambda: learn_whitening([sound(0)]),
    }[kind]()
    restored = whitening.undo(whitening.apply(original), mean=original.mean(), stop_band=0)
    assert np.abs(restored - original).max() < 0.02 * original.std()


@pytest.mark.parametrize("training", [data.camera, data.cell, data.brick])
def test_a_kernel_learned_from_one_photograph_can_be_undone(training):
    whitening, image = learn_whitening([training()[:200, :230]]), data.camera()[:150, 100:300]
    restored = whitening.undo(whitening.apply(image), mean=image.mean())
    np.testing.assert_allclose(restored, image, atol=0.5)


def test_undo_leaves_the_stop_band_out():
    whitening, image = Whitening.ramp(0.2), ndimage.gaussian_filter(texture(0), 3)
    white = whitening.apply(image)
    white += np.random.default_rng(0).normal(0, 1e-3 * white.std(), white.shape)
    assert (whitening.undo(white) - image).std() < 0.02 * image.std()


def test_log_intensity_is_remembered_and_undone(tmp_path):
    images = [np.exp(texture(seed) / 20) for seed in range(2)]
    cc.save(tmp_path / "model.npz", learn_whitening(images, size=15, log_intensity=True))
    whitening, image = cc.load(tmp_path / "model.npz"), images[0][:50, :60]
    white = whitening.apply(image)
    np.testing.assert_allclose(whitening.apply(1000 * image), white, atol=1e-4)
    np.testing.assert_allclose(whitening.undo(white, mean=image.mean()), image, rtol=1e-3)


def test_learning_resumes_and_ignores_the_number_of_workers(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    images, path, steps = [texture(seed, (40, 40)) for seed in range(4)], tmp_path / "c.npz", []

    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn_whitening(images, checkpoint=path, progress=interrupt)
    resumed = learn_whitening(images, checkpoint=path, progress=lambda n, _: steps.append(n))
    assert steps == [3, 4]
    assert not path.exists()
    np.testing.assert_array_equal(resumed.kernel, learn_whitening(images, workers=1).kernel)


def test_small_signals_are_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="left out 1 of 2"):
        learn_whitening([texture(0), texture(1, (20, 20))])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: learn_whitening([]), "empty"),
        (lambda: learn_whitening(texture(0)), "one signal"),
        (lambda: learn_whitening([np.ones((70, 70))]), "constant"),
        (lambda: learn_whitening([texture(0)], size=8), "odd"),
        (lambda: learn_whitening([texture(0)], size=301), "larger than every signal"),
        (lambda: Whitening([1, 2, 3]), "zero-phase"),
        (lambda: Whitening([1, 2, 1], sample_rate=8).apply([1], sample_rate=9), "resample"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
