"""Rates, intervals, sound events, and rate against fidelity."""

import numpy as np
import pytest

import convcode as cc
from benchmarks.spike_data import mixture
from convcode.analysis import fidelity

KERNELS = cc.gammatones(16, 8000, band=(200, 3600))


def code_of(*spikes):
    """Make two seconds of stereo from (kernel, seconds, amplitude, channel)."""
    kernel, time, amplitude, channel = np.array(spikes).reshape(-1, 4).T
    places = kernel.astype(int), np.rint(8000 * time).astype(int), amplitude
    return cc.SparseCode(KERNELS, (16000, 2), *places, channel=channel.astype(int), start_time=10)


def call(kernel, start, stop, amplitude=1, channel=0):
    return [(kernel, time, amplitude, channel) for time in np.arange(start, stop, 0.01)]


def test_rates_and_intervals_keep_kernels_and_channels_apart():
    code = code_of((3, 0.5, 1, 0), (3, 0.1, 1, 0), (3, 0.2, 1, 1), (5, 0.3, 1, 1), (5, 1.3, 1, 1))
    assert cc.analysis.spike_rates(code).tolist() == [0, 0, 0, 0.75, 0, 0.5] + [0] * 10
    intervals = [each.tolist() for each in cc.analysis.spike_intervals(code)]
    assert intervals == [[], [], [], [0.4], [], [1.0]] + [[]] * 10


def test_events_part_in_time_frequency_and_channel_but_not_at_an_echo():
    bird = call(13, 0.1, 0.2) + call(14, 0.2, 0.3)
    echo, again = call(14, 0.3, 0.45, 0.01), call(14, 0.45, 0.6)
    frog, other, stray = call(1, 0.15, 0.5, 0.01), call(14, 0.2, 0.3, channel=1), (8, 1.5, 1, 0)
    events = cc.analysis.sound_events(code_of(*bird, *echo, *again, *frog, *other, stray))
    np.testing.assert_allclose(events.begin - 10, [0.1, 0.15, 0.2, 0.45], atol=0.01)
    np.testing.assert_allclose(events.end - 10, [0.3, 0.51, 0.3, 0.6], atol=0.01)
    assert events.channel.tolist() == [0, 0, 1, 0]
    assert events.n_spikes.tolist() == [len(bird), len(frog), len(other), len(again)]
    low, high = KERNELS.frequencies[[13, 14]] + KERNELS.bandwidths[[13, 14]] * [-0.5, 0.5]
    assert (events.low[0], events.high[0]) == pytest.approx((low, high))


def test_an_empty_code_has_no_events_and_an_image_none_to_ask_for():
    assert not len(cc.analysis.sound_events(code_of()).begin)
    with pytest.raises(ValueError, match="sound or time series"):
        cc.analysis.sound_events(cc.SparseCode(cc.Dictionary([np.eye(2)]), (5, 5), [], [], []))


def test_the_mdct_keeps_energy():
    samples = np.random.default_rng(0).normal(size=1001)
    assert np.sum(fidelity._mdct(samples, 32) ** 2) == pytest.approx(samples @ samples)


def test_no_code_of_white_noise_beats_shannons_bound():
    noise = np.random.default_rng(0).normal(size=8000)
    curves = cc.analysis.rate_fidelity(noise, sample_rate=8000, snrs_db=[6, 12])
    for name, (bits, snr) in curves.items():
        excess = bits / 8000 - snr / (20 * np.log10(2))
        assert np.all(excess > 0) and np.all(excess < (2 if name == "Spikes" else 0.5)), name
        np.testing.assert_allclose(snr, [6, 12], atol=1.5)


def test_a_sound_made_of_spikes_is_cheapest_as_spikes():
    sound = mixture(np.random.default_rng(0), KERNELS, 16000, snr_db=40)
    curves = cc.analysis.rate_fidelity(sound, KERNELS, snrs_db=[12])
    spikes = curves.pop("Spikes")
    assert all(spikes.bits_per_second < 0.6 * curve.bits_per_second for curve in curves.values())
