import numpy as np
import pytest
from scipy import stats

from convcode import analysis


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def power_law(rng, shape, slope):
    radius = np.hypot(np.fft.fftfreq(shape[0])[:, np.newaxis], np.fft.fftfreq(shape[1]))
    radius[0, 0] = np.inf
    return np.fft.ifft2(np.fft.fft2(rng.normal(size=shape)) * radius ** (slope / 2)).real


@pytest.mark.parametrize("n_bins", [256, 100])
def test_bins_hold_equal_numbers_of_integer_levels(n_bins):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    shares = analysis.intensity_histogram(iter([ramp, ramp]), n_bins=n_bins).shares
    assert len(shares) <= n_bins
    assert np.ptp(shares[:-1]) == 0
    assert shares.sum() == pytest.approx(1)


def test_equalising_flattens_the_histogram_and_keeps_order(rng):
    image = rng.exponential(size=(32, 32))
    flat = analysis.equalize(image)
    assert analysis.intensity_histogram(flat, n_bins=16).entropy == pytest.approx(4)
    np.testing.assert_array_equal(flat.argsort(None), image.argsort(None))


def test_pixel_correlations_agree_with_direct_sums(rng):
    image = rng.normal(size=(20, 30)).cumsum(1)
    found = analysis.pixel_correlations(image + 1e6, max_distance=3)
    centred = image - image.mean()
    assert found[3 + 1, 3 - 2] == pytest.approx(
        np.mean(centred[1:, :-2] * centred[:-1, 2:]) / image.var()
    )


@pytest.mark.parametrize("slope", [-1, -2, -3])
def test_a_planted_spectral_slope_is_recovered_from_mixed_sizes(rng, slope):
    images = [power_law(rng, (256, 256), slope)[:200, :150], power_law(rng, (130, 301), slope)]
    assert analysis.power_spectrum(images).slope == pytest.approx(slope, abs=0.08)


def test_white_noise_has_its_variance_at_every_frequency(rng):
    spectrum = analysis.power_spectrum(3 * rng.normal(size=(256, 200, 3)) + 100)
    np.testing.assert_allclose(spectrum.power[spectrum.frequencies > 0.1], 9, rtol=0.15)


def test_sparseness_of_known_distributions(rng):
    responses = np.column_stack([5 + 3 * rng.normal(size=200_000), rng.laplace(size=200_000)])
    measures = analysis.sparseness(responses)
    np.testing.assert_allclose(measures.kurtosis, stats.kurtosis(responses), atol=1e-9)
    np.testing.assert_allclose(measures.absolute, [0, 1 - np.sqrt(np.pi) / 2], atol=0.003)
    np.testing.assert_allclose(measures.gini, [np.sqrt(2) - 1, 0.5], atol=0.003)
    assert abs(measures.log_cosh[0]) < 0.001 < measures.log_cosh[1]


def test_shared_variance_shows_as_dependence(rng):
    responses = rng.normal(size=(100_000, 3))
    responses[:, :2] *= rng.uniform(0.2, 2, size=(100_000, 1))
    correlations = analysis.energy_correlations(responses)
    assert correlations[0, 1] > 0.1 > 0.02 > abs(correlations[0, 2])
    edges, shares = analysis.conditional_histogram(responses[:, 0], responses[:, 1])
    spreads = np.square(edges[1:] + edges[:-1]) @ shares
    assert spreads[0] > 2 * spreads[15] < spreads[-1]


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (analysis.power_spectrum, np.full((64, 64), 0.1), "too little power"),
        (analysis.power_spectrum, [], "empty"),
        (analysis.pixel_correlations, np.full((64, 64), 0.1), "flat"),
        (analysis.pixel_correlations, np.eye(9), "at most 8"),
        (analysis.intensity_histogram, np.full((4, 4), np.nan), "nan"),
        (analysis.sparseness, np.ones((9, 2)), "constant"),
        (analysis.fit_gabor, np.zeros((8, 8)), "zero everywhere"),
    ],
)
def test_bad_input_is_refused(function, argument, message):
    with pytest.raises(ValueError, match=message):
        function(argument)
