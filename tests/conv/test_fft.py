"""FFT convolution against a padded float64 convolution, and its adjoint."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.signal import convolve

from convcode.conv.borders import BORDERS, extend
from convcode.conv.fft import FFTConvolver

CASES = [
    ((50_000,), [(1,), (2,), (33,), (40,), (700,), (3001,)]),
    ((1,), [(1,), (6,)]),
    ((7,), [(40,)]),
    ((201, 333), [(3, 3), (4, 7), (1, 20), (31, 30)]),
    ((5, 3), [(24, 17), (2, 2)]),
    ((300, 1), [(5, 5)]),
    ((20, 31, 45), [(3, 4, 5), (9, 1, 8)]),
]


def reference(signal, kernel, border):
    padding = [(size // 2, (size - 1) // 2) for size in kernel.shape]
    return convolve(np.pad(signal, padding, border), kernel, "valid")


def assert_close(actual, expected, tolerance=3e-6):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("length", [1, 2, 5])
def test_extend_is_numpy_pad_at_any_distance(border, length):
    signal = np.arange(1.0, 1 + 3 * length).reshape(length, 3)
    padded = np.pad(signal, 20, border)
    for start, stop in [(-20, 21), (-9, -3), (7, 15), (0, 1)]:
        actual = extend(signal, (slice(start, stop), slice(-4, 5)), border)
        np.testing.assert_array_equal(actual, padded[start + 20 : stop + 20, 16:25])


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("unit", [1, 1 + 2j])
@pytest.mark.parametrize(("shape", "sizes"), CASES)
def test_equals_padded_convolution(shape, sizes, unit, border):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=shape)
    kernels = [rng.normal(size=size) * unit ** rng.integers(1, 3, size) for size in sizes]
    responses = FFTConvolver(kernels).apply(signal, border=border)
    for response, kernel in zip(responses, kernels, strict=True):
        assert_close(response, reference(signal, kernel, border))


@pytest.mark.parametrize("unit", [1, 1j])
@pytest.mark.parametrize(("shape", "size"), [((701, 555), (130, 99)), ((50, 61, 70), (30, 21, 25))])
def test_large_kernels_with_channels(shape, size, unit):
    rng = np.random.default_rng(5)
    signal, kernel = rng.normal(size=(*shape, 2)), unit * rng.normal(size=(*size, 2))
    expected = sum(reference(signal[..., c], kernel[..., c], "constant") for c in range(2))
    assert_close(FFTConvolver([kernel], channels=True).apply(signal)[0], expected)


def test_correlating_counts_from_the_first_sample_and_sums_channels():
    rng = np.random.default_rng(1)
    signal = rng.normal(size=(9000, 2))
    kernels = [rng.normal(size=(length, 2)) for length in (5, 64, 300)]
    convolver = FFTConvolver.correlating(kernels, channels=True, dtype=np.float64)
    responses = convolver.apply(signal, (slice(-299, 9000),))
    for response, kernel in zip(responses, kernels, strict=True):
        full = sum(np.correlate(signal[:, c], kernel[:, c], "full") for c in range(2))
        assert_close(response, np.pad(full, (300 - len(kernel), 0)), 1e-13)


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(("shape", "sizes"), CASES)
def test_adjoint(shape, sizes, channels):
    rng = np.random.default_rng(2)
    kernels = [rng.normal(size=size + channels) for size in sizes]
    region = tuple(slice(-3, length + 1) for length in shape)
    for prepare in (FFTConvolver, FFTConvolver.correlating):
        convolver = prepare(kernels, channels=bool(channels), dtype=np.float64)
        signal = rng.normal(size=shape + channels)
        responses = convolver.apply(signal, region)
        other = rng.normal(size=responses.shape)
        back = convolver.adjoint(other, shape, region)
        assert np.vdot(signal, back) == pytest.approx(np.vdot(responses, other), rel=1e-9)


def test_offset_is_removed_before_rounding():
    detail = np.random.default_rng(3).normal(size=(40, 50))
    kernel = np.ones((3, 3))
    responses = FFTConvolver([kernel]).apply(detail + 1e9, border="edge", offset=1e9)
    assert_close(responses[0], reference(detail, kernel, "edge"))


def test_threads_change_no_bit():
    rng = np.random.default_rng(4)
    convolver = FFTConvolver([rng.normal(size=(size, size)) for size in (5, 21)])
    images = rng.normal(size=(6, 300, 400))
    expected = [convolver.apply(image) for image in images]
    with ThreadPoolExecutor(3) as pool:
        actual = list(pool.map(lambda image: convolver.apply(image, workers=2), images))
    np.testing.assert_array_equal(actual, expected)


def test_working_memory_does_not_grow_with_the_signal():
    convolver = FFTConvolver([np.ones(100)])
    signal, out = np.ones(4_000_000, np.int16), np.empty((1, 4_000_000), np.float32)
    tracemalloc.start()
    convolver.apply(signal, out=out, border="symmetric")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < signal.nbytes / 3
    np.testing.assert_allclose(out, 100, rtol=1e-5)


def test_loads_no_scipy_and_leaves_pyfftw_usable():
    script = """
import sys, numpy as np
from convcode.conv.fft import FFTConvolver
FFTConvolver([np.ones(3)]).apply(np.ones(9))
assert "scipy" not in sys.modules
import pyfftw
assert pyfftw.builders.fft(np.ones(4, complex))()[0] == 4
"""
    subprocess.run([sys.executable, "-c", script], check=True)
