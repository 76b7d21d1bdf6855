"""Properties that hold for any shapes, units and settings."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage.util import view_as_windows

from convcode import analysis
from convcode.patches import ICA, Whitener, sample_patches
from convcode.patches.whitening import control_gain, restore_gain

few = settings(max_examples=25, deadline=None, derandomize=True, database=None)
generators = st.integers(0, 2**32).map(np.random.default_rng)
patch_shapes = st.tuples(st.integers(1, 3), st.integers(2, 3))
scales = st.floats(-9, 9).map(lambda exponent: 10**exponent)
images = arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=9))


@few
@given(generators, patch_shapes, st.lists(st.tuples(*[st.integers(3, 9)] * 2), min_size=1))
def test_every_patch_is_a_window_of_some_image(rng, shape, sizes):
    signals = [rng.integers(2**20, size=size) for size in sizes]
    windows = {
        tuple(row)
        for signal in signals
        for row in view_as_windows(signal, shape).reshape(-1, np.prod(shape))
    }
    patches = sample_patches(signals, shape, 20, remove_dc=False, random_state=rng)
    assert {tuple(row) for row in patches.astype(int)} <= windows


@few
@given(generators, st.integers(1, 6), st.integers(0, 3), scales, st.sampled_from(["pca", "zca"]))
def test_whitening_finds_the_rank_and_loses_nothing(rng, rank, n_extra, scale, method):
    data = scale * (rng.laplace(size=(60, rank)) @ rng.normal(size=(rank, rank + n_extra)) + 5)
    model = Whitener(method=method).fit(data)
    white = model.transform(data)
    assert model.n_components_ == rank
    np.testing.assert_allclose(np.linalg.svdvals(white)[:rank], np.sqrt(60), rtol=1e-5)
    np.testing.assert_allclose(model.inverse_transform(white), data, atol=1e-7 * scale)


@few
@given(generators, st.integers(1, 5), st.floats(1e-3, 10))
def test_gain_control_is_invertible_with_the_stated_jacobian(rng, size, epsilon):
    row, steps = rng.laplace(size=(1, size)), 1e-5 * np.eye(size)
    controlled, log_det = control_gain(row, epsilon)
    up, down = (control_gain(row + sign * steps, epsilon)[0] for sign in (1, -1))
    assert log_det[0] == pytest.approx(np.linalg.slogdet((up - down) / 2e-5)[1], abs=1e-4)
    np.testing.assert_allclose(restore_gain(controlled, epsilon), row, rtol=1e-8)


@settings(few, max_examples=12)
@given(generators, patch_shapes, st.tuples(*[st.integers(1, 4)] * 2), st.booleans(), scales)
def test_a_field_sums_its_model_over_patches_at_any_stride(rng, shape, stride, remove_dc, scale):
    image = scale * rng.exponential(size=rng.integers(20, 30, 2))
    patches = sample_patches(image, shape, 400, remove_dc=remove_dc, random_state=rng)
    model = ICA(patch_shape=shape, tol=1, random_state=rng).fit(patches)
    windows = view_as_windows(image, shape, stride).reshape(-1, np.prod(shape))
    assert model.to_mrf(stride).energy(image) == pytest.approx(model.energy(windows).sum())


@few
@given(images, st.floats(0, 1), generators)
def test_scrambling_keeps_every_fourier_amplitude(image, amount, rng):
    scrambled = analysis.scramble_phase(image, amount=amount, random_state=rng)
    np.testing.assert_allclose(*np.abs(np.fft.fft2([scrambled, image])), atol=1e-6)


@few
@given(images, scales)
def test_equalising_depends_on_ranks_alone(image, scale):
    flat = analysis.equalize(image)
    np.testing.assert_array_equal(analysis.equalize(scale * np.exp(image / 50)), flat)
    assert flat.mean() == pytest.approx(0.5)


@few
@given(images, st.integers(1, 300))
def test_a_histogram_counts_every_pixel_once(image, n_bins):
    edges, shares = analysis.intensity_histogram(image, n_bins=n_bins)
    assert len(shares) <= n_bins
    np.testing.assert_allclose(shares, np.histogram(image, edges)[0] / image.size)
