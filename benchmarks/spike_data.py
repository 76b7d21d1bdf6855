"""Signals with a known answer, for the spikegrams' benchmarks, examples and tests."""

import numpy as np
from scipy import signal

import convcode as cc


def rms(samples):
    return np.sqrt(np.mean(np.square(samples)))


def high_passed(sound, sample_rate, cutoff=60):
    return signal.sosfiltfilt(signal.butter(4, cutoff, "high", fs=sample_rate, output="sos"), sound)


def wind(rng, n_samples, sample_rate, cutoff=200, order=4):
    """Return low-passed noise of unit RMS that comes in gusts."""
    lowpass = signal.butter(order, cutoff, fs=sample_rate, output="sos")
    noise = signal.sosfilt(lowpass, rng.standard_normal(n_samples + sample_rate))[sample_rate:]
    noise *= 1 + 0.5 * np.sin(2 * np.pi * 0.7 * np.arange(n_samples) / sample_rate)
    return noise / rms(noise)


def planted_kernels(rng):
    """Return six kernels of 48 to 96 samples: tones, chirps, a pulse and a piece of noise."""

    def wave(length, first, last):
        phase = 2 * np.pi * np.cumsum(np.linspace(first, last, length))
        return np.hanning(length) * np.sin(phase + rng.uniform(0, 2 * np.pi))

    pulse = -np.gradient(np.exp(-(np.linspace(-4, 4, 48) ** 2)))
    noise = rng.standard_normal(64) * signal.windows.tukey(64)
    waves = [wave(96, 0.05, 0.05), wave(64, 0.2, 0.2), wave(80, 0.08, 0.16), wave(72, 0.42, 0.28)]
    return cc.Dictionary([*waves, pulse, noise])


def mixture(rng, kernels, n_samples, density=0.005, snr_db=15):
    """Return the kernels at random times, with random signs and amplitudes, in white noise."""
    count = round(density * n_samples)
    amplitudes = rng.uniform(0.5, 2, count) * rng.choice([-1, 1], count)
    places = rng.integers(len(kernels), size=count), rng.integers(n_samples, size=count)
    clean = cc.SparseCode(kernels, (n_samples,), *places, amplitudes).reconstruct()
    return clean + rng.normal(0, rms(clean) * 10 ** (-snr_db / 20), n_samples)


def recovery(planted, learned):
    """Return each planted kernel's best correlation with a learned one, at any shift."""
    return np.array(
        [
            max(np.abs(signal.correlate(kernel, other)).max() for other in learned.kernels)
            for kernel in planted.kernels
        ]
    )


def f1_score(found, labelled, tolerance):
    """Score sorted times against labelled ones, each of which may be found only once."""
    if not len(found):
        return 0.0
    after = np.searchsorted(found, labelled)
    neighbours = np.clip([after - 1, after], 0, len(found) - 1)
    errors = np.abs(found[neighbours] - labelled)
    nearest = np.take_along_axis(neighbours, errors.argmin(axis=0)[np.newaxis], axis=0)[0]
    hits = len(set(nearest[errors.min(axis=0) <= tolerance]))
    return 2 * hits / (len(found) + len(labelled))


def heartbeats(lead, sample_rate, training_seconds, **learning):
    """Return the code of a raw ECG and the times of its beats, having learned from its start.

    No labels are used. A heart beats at least 40 times a minute, so that many of the strongest
    spikes are beats, and anything a third as strong as they are counts as one.
    """
    start = lead[: round(training_seconds * sample_rate)]
    length = round(0.12 * sample_rate)
    kernels = cc.learn_dictionary(
        [start], 2, length, resize=False, zero_mean=True, sample_rate=sample_rate, **learning
    )
    surest = cc.matching_pursuit(start, kernels, n_spikes=round(40 * training_seconds / 60))
    code = cc.matching_pursuit(lead, kernels, threshold=np.median(np.abs(surest.amplitude)) / 3)
    # A beat may take several spikes, of which the strongest marks it.
    strength, sample = np.zeros(len(lead)), np.rint(code.time * sample_rate).astype(int)
    np.maximum.at(strength, sample.clip(0, len(lead) - 1), np.abs(code.amplitude))
    return code, signal.find_peaks(strength, distance=0.25 * sample_rate)[0] / sample_rate
