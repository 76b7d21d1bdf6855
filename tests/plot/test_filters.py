"""Figures of banks, responses and whitening."""

import numpy as np
import pytest

from convcode import filters, plot
from convcode.plot.figures import new_figure


def test_montage_draws_zero_as_mid_grey_on_one_scale():
    responses = np.array([-2, 0, 1, 2]).reshape(4, 1, 1)
    ax = plot.montage(responses, new_figure(2, 2).add_subplot(), n_columns=4, scale=2)
    assert ax.images[0].get_array()[0, ::5].tolist() == [0, 128, 191, 255]


def test_orientation_map_is_red_for_vertical_stripes():
    stripes = np.tile(np.cos(2 * np.pi * np.arange(64) / 8), (64, 1))
    ax = plot.orientation_map(filters.dominant_orientation(stripes), new_figure(2, 2).add_subplot())
    red, green, blue = ax.images[0].get_array()[32, 32]
    assert red > 200
    assert max(green, blue) < 5


@pytest.mark.parametrize(
    ("model", "title"),
    [
        (filters.gabor_bank([1 / 4, 1 / 8], 2), "4 kernels"),
        (filters.motion_bank([1 / 4], 2), "2 kernels, middle frame"),
        (filters.FilterBank([np.ones((3, 3, 3))] * 2, channels=True), "2 kernels"),
        (filters.FilterBank([[1, -1], [0, 0, 0]], sample_rate=100), "2 kernels"),
        (filters.Whitening.ramp(size=33), "33×33"),
        (filters.Whitening([-1, 2, -1], sample_rate=100), "size 3"),
    ],
)
def test_overviews(model, title):
    assert title in plot.overview(model).axes[0].get_title()


def test_a_large_montage_is_subsampled():
    responses = np.broadcast_to(np.float32([1, 2]).reshape(2, 1, 1), (2, 2000, 2000))
    picture = plot.montage(responses, new_figure(3, 3).subplots()).images[0].get_array()
    assert (picture.shape[:2], picture[0, 0], picture[0, -1]) == ((1000, 2004), 128, 255)
