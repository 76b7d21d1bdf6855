import numpy as np
import pytest

from convcode import analysis, plot
from convcode.plot.figures import new_figure


@pytest.fixture
def ax():
    return new_figure(3, 3).subplots()


@pytest.fixture(scope="module")
def image():
    return np.random.default_rng(0).normal(size=(64, 64)).cumsum(1)


def test_correlations_are_drawn_by_direction(image, ax):
    plot.correlation_decay(analysis.pixel_correlations(image, max_distance=4), ax)
    next_pixel = {line.get_label(): line.get_ydata()[1] for line in ax.lines}
    assert next_pixel["horizontal"] > 0.9 > 0.3 > next_pixel["vertical"]


def test_the_spectrum_is_drawn_with_its_slope(image, ax):
    spectrum = analysis.power_spectrum(image)
    x, y = np.log(plot.radial_spectrum(spectrum, ax).lines[1].get_data())
    np.testing.assert_allclose(np.diff(y) / np.diff(x), spectrum.slope)


def test_a_density_has_unit_area_and_a_plain_label(image, ax):
    x, y = plot.response_density(image, ax, label=r"$\oops{$").lines[1].get_data()
    assert np.nansum(y) * (x[1] - x[0]) == pytest.approx(1)
    ax.figure.draw_without_rendering()


def test_tuning_curves_peak_at_the_best_orientation(ax):
    field = analysis.grating((8, 8), 0.25, np.pi / 4).ravel()
    tuning = analysis.measure_tuning(lambda stimuli: stimuli @ field, (8, 8))
    x, y = plot.tuning_curves(tuning, ax, to="orientation").lines[0].get_data()
    assert x[y.argmax()] == pytest.approx(45)
