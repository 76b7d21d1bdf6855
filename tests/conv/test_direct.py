import numpy as np
import pytest
from scipy import signal

from convcode.conv.direct import convolve, convolve_adjoint, reflect, reflect_adjoint
from convcode.conv.tiles import tiles


@pytest.mark.parametrize("stride", [(1, 1), (2, 3), (5, 4)])
@pytest.mark.parametrize("channels", [1, 3])
def test_convolution_and_its_adjoint(stride, channels):
    rng = np.random.default_rng(0)
    images, kernels = rng.normal(size=(2, 70, 41, channels)), rng.normal(size=(5, 3, 4, channels))
    found = convolve(images, kernels, stride)
    for n, k in np.ndindex(2, 5):
        full = signal.convolve(images[n], kernels[k, ..., ::-1], "valid")[..., 0]
        np.testing.assert_allclose(found[n, ..., k], full[:: stride[0], :: stride[1]], atol=1e-10)
    other = rng.normal(size=found.shape)
    back = convolve_adjoint(other, kernels, images.shape, stride)
    assert np.vdot(found, other) == pytest.approx(np.vdot(images, back))


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (9, 8)])
def test_reflection_has_its_adjoint_however_far_it_reaches(shape):
    rng = np.random.default_rng(1)
    images = rng.normal(size=(2, *shape, 3))
    padded = reflect(images, (5, 0), (2, 7))
    other = rng.normal(size=padded.shape)
    expected = np.vdot(padded, other)
    assert np.vdot(images, reflect_adjoint(other, (5, 0), (2, 7))) == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(1, 1), (33, 100), (7, 64, 65)])
def test_tiles_cover_each_sample_once_and_keep_their_alignment(shape):
    numbers, covered = np.arange(np.prod(shape)).reshape(shape), np.zeros(shape)
    for tile in tiles(shape, 32, halo=5, multiple=4):
        covered[tile.core] += 1
        np.testing.assert_array_equal(numbers[tile.padded][tile.inner], numbers[tile.core])
        assert all(span.start % 4 == 0 for span in tile.padded)
    assert (covered == 1).all()
