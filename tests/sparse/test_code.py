"""Dictionaries and codes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import convcode as cc

QUICK = settings(max_examples=30, deadline=None, derandomize=True, database=None)


def random_code(seed, n_samples, n_channels):
    rng = np.random.default_rng(seed)
    kernels = cc.Dictionary([rng.normal(size=size) for size in (1, 5, 33)], 100)
    places = rng.integers(3, size=25), rng.integers(-32, n_samples, 25), rng.normal(size=25)
    channel, offset = rng.integers(n_channels, size=25), rng.normal(size=n_channels)
    shape = (n_samples, n_channels)
    return cc.SparseCode(kernels, shape, *places, channel=channel, offset=offset, start_time=2.0)


CODES = st.builds(random_code, st.integers(0, 99), st.integers(1, 120), st.integers(1, 3))


@QUICK
@given(CODES)
def test_a_reconstruction_is_the_sum_of_its_kernels(code):
    expected = np.zeros((code.shape[0] + 64, code.shape[1]))
    for k, channel, (at,), amplitude in zip(*code.events, strict=True):
        kernel = code.dictionary.kernels[k]
        expected[32 + at : 32 + at + len(kernel), channel] += amplitude * kernel
    np.testing.assert_allclose(code.reconstruct(), expected[32:-32] + code.offset, atol=1e-12)


@QUICK
@given(CODES, st.integers(0, 119), st.integers(1, 120))
def test_a_slice_reconstructs_its_stretch_and_keeps_its_times(code, start, length):
    start %= code.shape[0]
    part = code.between(2 + start / 100, 2 + (start + length) / 100)
    np.testing.assert_allclose(part.reconstruct(), code.reconstruct()[start:][:length], atol=1e-12)
    np.testing.assert_allclose(part.time, code.time[np.isin(code.amplitude, part.amplitude)])


@QUICK
@given(code=CODES)
def test_saving_changes_nothing(code, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "round-trip.npz"
    cc.save(path, code)
    np.testing.assert_array_equal(cc.load(path).reconstruct(), code.reconstruct())
    np.testing.assert_array_equal(cc.load(path).time, code.time)


def test_gammatones_have_the_ears_bandwidths_and_peak_after_three_time_constants():
    kernels = cc.gammatones(2, 16000, band=(1000, 4000))
    erbs = 24.7 + 0.107939 * np.array([1000, 4000])
    np.testing.assert_allclose(kernels.frequencies, [1000, 4000], rtol=1e-3)
    np.testing.assert_allclose(kernels.bandwidths, erbs, rtol=0.01)
    code = cc.SparseCode(kernels, (16000,), [0, 1], [8000, 8000], [1.0, 1.0])
    np.testing.assert_allclose(code.time, 0.5 + 3 / (2 * np.pi * 1.019 * erbs), atol=1 / 16000)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cc.Dictionary([]), "empty"),
        (lambda: cc.Dictionary([[0, 0]]), "all zeros"),
        (lambda: cc.Dictionary([[1], [[1]]]), "same axes"),
        (lambda: cc.gammatones(8, 8000, band=(100, 5000)), "half the sample rate"),
        (lambda: cc.gammatones(8, 8000, band=(900, 100)), "high end of band"),
        (lambda: cc.gammatones(10**6), "at most 4096"),
        (lambda: cc.SparseCode(cc.Dictionary([[1]]), (4,), [1], [0], [1.0]), "kernel ranges"),
        (lambda: cc.SparseCode(cc.Dictionary([[1]]), (4,), [0], [4], [1.0]), "position ranges"),
        (lambda: cc.SparseCode(cc.Dictionary([[1]]), (2**40,), [], [], []), "number of samples"),
        (lambda: random_code(0, 50, 1).between(0, 1), "2 to 2.5 s"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_an_offset_does_not_pass_for_a_kernels_frequency():
    burst = np.pad(np.hanning(30) * np.sin(2 * np.pi * 0.2 * np.arange(30)), 30)
    kernel = burst + 0.1
    assert np.abs(np.fft.rfft(kernel)).argmax() == 0
    assert cc.Dictionary([kernel]).frequencies[0] == pytest.approx(0.2, rel=0.02)
