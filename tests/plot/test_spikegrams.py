"""The figures of spikes and their kernels."""

import numpy as np
import pytest

import convcode as cc
from convcode.plot.figures import new_figure

KERNELS = cc.gammatones(8, 8000, band=(300, 3000))


def test_dots_lie_at_their_spikes_and_grow_with_amplitude():
    code = cc.SparseCode(KERNELS, (8000,), [1, 6], [1000, 5000], [0.1, -1.0], start_time=3)
    ax = cc.plot.spikegram(code, new_figure(4, 3).add_subplot())
    (dots,) = ax.collections
    np.testing.assert_allclose(dots.get_offsets(), np.column_stack([code.time, code.frequency]))
    assert dots.get_sizes()[1] > 3 * dots.get_sizes()[0]
    assert (ax.get_yscale(), ax.get_xlim()) == ("log", (3, 4))


def test_of_a_million_spikes_the_strongest_are_drawn():
    rng, n = np.random.default_rng(0), 10**6
    places = rng.integers(8, size=n), rng.integers(10**7, size=n), rng.normal(size=n)
    code = cc.SparseCode(KERNELS, (10**7,), *places)
    (dots,) = cc.plot.spikegram(code, new_figure(4, 3).add_subplot()).collections
    assert len(dots.get_offsets()) == 8 * 1200 and dots.get_rasterized()
    assert dots.get_offsets()[-1, 0] == code.time[np.abs(code.amplitude).argmax()]


def test_a_lone_click_in_a_long_residual_shows():
    code = cc.SparseCode(KERNELS, (2**20 + 999,), [3], [500], [1.0])
    sound = code.reconstruct()
    sound[2**20] = -0.07
    times, residual = cc.plot.spikegram_figure(code, sound).axes[2].lines[0].get_data()
    assert (residual.min(), residual.max()) == (-0.07, 0)
    assert times[residual.argmin()] == pytest.approx(2**20 / 8000, abs=0.06)


@pytest.mark.parametrize("rate", [None, 8000])
def test_the_least_code_and_dictionary_can_be_drawn(rate):
    kernels = cc.Dictionary([[1.0]], rate)
    for model in (kernels, cc.SparseCode(kernels, (1,), [], [], [])):
        figure = cc.plot.overview(model)
        figure.draw_without_rendering()
        assert figure.get_suptitle().startswith(("1 kernel", "0 spikes"))


def test_curves_are_drawn_in_kilobits():
    curves = {"$a_": cc.analysis.RateCurve(np.array([1e3, 4e3]), np.array([5, 9]))}
    ax = cc.plot.rate_fidelity(curves, new_figure(4, 3).add_subplot())
    assert ax.lines[0].get_xydata().tolist() == [[1, 5], [4, 9]]
