"""The shared figures."""

import numpy as np
import pytest

from convcode.plot import comparison, mosaic
from convcode.plot.figures import new_figure


def test_a_mosaic_centres_kernels_and_draws_zero_as_grey():
    ax = new_figure(2, 2).add_subplot()
    kernels = [np.full((3, 3), -2.0), np.ones((1, 1)), np.zeros((3, 3))]
    picture = mosaic(kernels, ax, n_columns=2, shared_scale=True).images[0].get_array()[..., 0]
    assert picture.shape == (7, 7)
    assert [picture[1, 1], picture[1, 5], picture[0, 4], picture[5, 1]] == [0, 0.75, 0.5, 0.5]


@pytest.mark.parametrize("factor", [1, 3])
def test_a_comparison_shows_what_was_removed(factor):
    before = np.zeros((150, 140), np.float32)
    after = np.zeros((150 * factor, 140 * factor), np.float32)
    before[75, 70], before[0, 0] = 4, np.nan
    figure = comparison(before, after, title="$x_{$")
    assert len(figure.axes) == (3 if factor == 1 else 6)
    removed = figure.axes[2].images[0].get_array().data[..., 0]
    assert (removed[75 * factor, 70 * factor], np.median(removed)) == (1, 0.5)
    figure.draw_without_rendering()
