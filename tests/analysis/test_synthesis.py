import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from convcode import analysis
from convcode.patches import ICA
from convcode.sparse import Dictionary, SparseCode


@pytest.fixture(scope="module")
def texture():
    return 50 + 100 * gaussian_filter(np.random.default_rng(0).exponential(size=(64, 80)), (1, 2))


def test_first_order_keeps_the_colours_and_loses_their_order(texture):
    image = np.dstack([texture, 300 - texture]).astype(np.uint16)
    made = analysis.synthesize_first_order(image, random_state=0)
    np.testing.assert_array_equal(np.sort(made[..., 0], None), np.sort(image[..., 0], None))
    assert np.ptp(made.sum(2)) <= 1
    assert abs(analysis.pixel_correlations(made, max_distance=1)[1, 2]) < 0.05


def test_second_order_keeps_correlations_and_is_gaussian(texture):
    made = analysis.synthesize_second_order(texture, (400, 300), random_state=0)
    assert made.shape == (400, 300)
    np.testing.assert_allclose(
        [made.mean(), made.std()], [texture.mean(), texture.std()], rtol=0.05
    )
    ours, theirs = (analysis.pixel_correlations(x, max_distance=3) for x in (made, texture))
    np.testing.assert_allclose(ours, theirs, atol=0.06)
    assert abs(analysis.sparseness(made.ravel()).kurtosis) < 0.2


@pytest.mark.parametrize("shape", [(64, 80), (63, 79)])
def test_scrambling_keeps_amplitudes_and_loses_the_picture_by_degrees(texture, shape):
    image, likeness = texture[: shape[0], : shape[1]], []
    for amount in (0, 0.5, 1):
        made = analysis.scramble_phase(image, amount=amount, random_state=0)
        np.testing.assert_allclose(np.abs(np.fft.fft2(made)), np.abs(np.fft.fft2(image)), atol=1e-6)
        assert made.mean() == pytest.approx(image.mean())
        likeness.append(np.corrcoef(made.ravel(), image.ravel())[0, 1])
    np.testing.assert_allclose(likeness, [1, 2 / np.pi, 0], atol=0.15)


@pytest.mark.parametrize(("patch_shape", "shape"), [((2, 3), (5, 7)), ((6,), (20,))])
def test_a_patch_model_tiles_the_signal_with_its_samples(patch_shape, shape):
    patches = np.random.default_rng(0).laplace(size=(500, 6)) + 100 * np.arange(6)
    model = ICA(patch_shape=patch_shape, random_state=0).fit(patches)
    made = analysis.synthesize_from_model(model, shape, random_state=0)
    expected = np.tile(np.arange(6).reshape(patch_shape), [4] * len(shape))
    np.testing.assert_array_equal(np.rint(made / 100), expected[tuple(map(slice, shape))])


@pytest.mark.parametrize("n_axes", [1, 2])
def test_a_sparse_code_keeps_its_rate_and_amplitudes(n_axes):
    spike = np.ones((1,) * n_axes)
    shape, larger = ((100,), (40_000,)) if n_axes == 1 else ((10, 10), (200, 200))
    positions = np.zeros((2, n_axes), int).squeeze()
    code = SparseCode(Dictionary([spike]), shape, [0, 0], positions, [1.0, 100.0], offset=5)
    made = analysis.synthesize_from_model(code, larger, random_state=0)
    assert made.shape == larger
    np.testing.assert_allclose([np.mean(made == 6), np.mean(made == 105)], 0.01, rtol=0.15)
