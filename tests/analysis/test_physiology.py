import numpy as np
import pytest

from convcode import analysis
from convcode.analysis import GaborFit

SHAPE = (20, 24)
EVEN = GaborFit(9.5, 11.5, np.radians(30), 0.25, 2.5, 3.5, 0.0, 1.0, 1.0)
PAIR = np.array([EVEN._replace(phase=phase).render(SHAPE).ravel() for phase in (0, np.pi / 2)]).T


def cells(stimuli):
    """A simple cell with a resting rate, a complex cell, and a full-wave rectifier."""
    even, odd = (stimuli @ PAIR).T
    return np.column_stack([5 + np.maximum(odd, 0), np.hypot(even, odd), np.abs(even)])


def test_gratings_tell_simple_cells_from_complex_ones():
    tuning = analysis.measure_tuning(cells, SHAPE)
    np.testing.assert_allclose(tuning.best_orientation, EVEN.orientation)
    np.testing.assert_allclose(tuning.best_frequency, EVEN.frequency)
    assert tuning.best_phase[0] == pytest.approx(np.pi / 2)
    np.testing.assert_allclose(tuning.f1_f0, [np.pi / 2, 0, 0], atol=0.01)
    np.testing.assert_allclose(tuning.modulation, [1, 0, 1], atol=0.01)


def test_bandwidths_of_a_fit_are_those_that_gratings_measure():
    tuning = analysis.measure_tuning(cells, SHAPE)
    octaves, angles = (
        np.sum(c[1] > c[1].max() / 2) for c in (tuning.by_frequency, tuning.by_orientation)
    )
    assert octaves / 8 == pytest.approx(EVEN.frequency_bandwidth, abs=1 / 8)
    assert angles * np.pi / 36 == pytest.approx(EVEN.orientation_bandwidth, abs=np.pi / 36)


def test_reverse_correlation_finds_linear_and_quadratic_fields():
    filters = np.linalg.qr(np.random.default_rng(0).normal(size=(12, 3)))[0].T

    def respond(stimuli):
        a, b, c = filters @ stimuli.T
        return np.column_stack([np.maximum(a, 0), 2 * b**2 - c**2])

    found = analysis.reverse_correlation(respond, (3, 4), n_axes=2, amplitude=3, random_state=0)
    np.testing.assert_allclose(
        found.average.reshape(2, 12), [filters[0] / 2, np.zeros(12)], atol=0.02
    )
    np.testing.assert_allclose(found.gains[1], [2, -1], atol=0.15)
    np.testing.assert_allclose(
        np.abs(found.axes[1].reshape(2, 12) @ filters[1:].T), np.eye(2), atol=0.1
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_planted_gabor_is_recovered_from_noise(seed):
    rng = np.random.default_rng(seed)
    truth = GaborFit(*rng.uniform([6, 6, 0.1, 0.12, 2, 2, -3], [14, 18, 3, 0.35, 3, 4, 3]), 1e-6, 1)
    fit = analysis.fit_gabor(truth.render(SHAPE) + 2e-8 * rng.normal(size=SHAPE))
    np.testing.assert_allclose(fit[:7], truth[:7], atol=0.2)
    np.testing.assert_allclose(fit.render(SHAPE), truth.render(SHAPE), atol=4e-8)
    assert 0.9 < fit.explained < 1


def test_cells_must_answer_each_stimulus():
    with pytest.raises(ValueError, match="one row for each stimulus"):
        analysis.measure_tuning(lambda stimuli: stimuli.sum(0), (4, 4))


def test_an_edge_gets_a_frequency_near_its_spectrum_s_peak():
    rows, columns = np.indices((17, 17)) - 8
    fit = analysis.fit_gabor(columns * np.exp(-(columns**2) / 4.5 - rows**2 / 18))
    assert fit.frequency == pytest.approx(1 / (2 * np.pi * 1.5), rel=0.2)
    assert fit.explained > 0.99
