"""The models of early vision behave as the cells that they stand for."""

import numpy as np
import pytest

from convcode import filters

Y, X = np.mgrid[-64:65, -64:65]
CENTRE = (..., 64, 64)
BANKS = [filters.gabor_bank, filters.log_gabor_bank]
PHASES = np.linspace(-3, 3, 13)


def grating(frequency=1 / 8, angle=0.0, phase=0.0, contrast=1.0):
    wave = 2 * np.pi * frequency * (X * np.cos(angle) + Y * np.sin(angle))
    return 100 + contrast * np.cos(wave + phase)


@pytest.mark.parametrize("design", BANKS)
@pytest.mark.parametrize("frequency", [1 / 4, 1 / 8, 1 / 16])
def test_complex_cell_ignores_phase_and_polarity(design, frequency):
    cell = design([frequency], 6)[1]
    responses = [
        cell.complex_cells(grating(frequency, np.pi / 6, phase, contrast))[CENTRE]
        for phase in PHASES[::3]
        for contrast in (7, -7)
    ]
    np.testing.assert_allclose(responses, 7, rtol=0.01)


@pytest.mark.parametrize("preferred", [0, np.pi / 2])
def test_simple_cell_follows_phase_and_polarity(preferred):
    cell = filters.gabor_bank([1 / 8], 1)
    responses = [cell.simple_cells(grating(phase=p), phase=preferred)[0][CENTRE] for p in PHASES]
    np.testing.assert_allclose(responses, np.maximum(np.cos(PHASES - preferred), 0), atol=0.01)
    assert cell.simple_cells(grating(phase=preferred, contrast=-1), phase=preferred)[CENTRE] == 0


def test_simple_cell_saturates():
    cell, contrasts = filters.gabor_bank([1 / 8], 1), np.array([0, 1, 5, 50])
    responses = [
        cell.simple_cells(grating(contrast=c), exponent=2, semisaturation=5)[0][CENTRE]
        for c in contrasts
    ]
    np.testing.assert_allclose(responses, contrasts**2 / (25 + contrasts**2), atol=0.005)


@pytest.mark.parametrize("design", BANKS)
@pytest.mark.parametrize("bandwidth", [1.0, 1.5])
def test_bandwidth_is_the_width_at_half_height(design, bandwidth):
    (kernel,) = design([1 / 16], 1, bandwidth=bandwidth).kernels
    gain = np.abs(np.fft.fft(kernel.sum(axis=0), 8192))
    passed = np.flatnonzero(gain > gain.max() / 2)
    assert np.log2(passed[-1] / passed[0]) == pytest.approx(bandwidth, rel=0.06)
    assert abs(kernel.sum()) < 1e-12


def test_aspect_sharpens_orientation_tuning():
    oblique = grating(angle=0.3)
    round_, long = (filters.gabor_bank([1 / 8], 1, aspect=a).complex_cells(oblique) for a in (1, 2))
    assert long[CENTRE] == pytest.approx(round_[CENTRE] ** 4, rel=0.15)


@pytest.mark.parametrize("design", BANKS)
@pytest.mark.parametrize("angle", [0.1, 0.4, 1.57, 2.2, 3.05])
def test_dominant_orientation_and_phase(design, angle):
    found = filters.dominant_orientation(grating(1 / 8, angle, 1.0), design([1 / 4, 1 / 8, 1 / 16]))
    assert found.orientation[CENTRE] == pytest.approx(angle, abs=np.radians(1))
    assert found.phase[CENTRE] == pytest.approx(1.0, abs=0.03)
    assert found.frequency[CENTRE] == 1 / 8


def test_center_surround_prefers_a_spot_and_ignores_uniform_light():
    small, wide = (filters.center_surround(np.hypot(X, Y) < r)[CENTRE] for r in (2.5, 30))
    assert small > 0.5
    assert abs(wide) < 1e-5
    assert not filters.center_surround(np.full((9, 9), 77)).any()


def test_normalised_responses_saturate_and_are_suppressed_by_other_orientations():
    bank, contrasts = filters.gabor_bank([1 / 8], 2), np.array([0.5, 2, 8, 32, 64])

    def respond(image):
        return filters.normalize_responses(bank.complex_cells(image), semisaturation=4)[0][CENTRE]

    responses = [respond(grating(contrast=contrast)) for contrast in contrasts]
    np.testing.assert_allclose(responses, contrasts / np.hypot(4, contrasts), rtol=0.01)
    plaid = grating(contrast=8) + grating(angle=np.pi / 2, contrast=16)
    assert respond(plaid) == pytest.approx(8 / np.sqrt(16 + 64 + 256), rel=0.01)


def test_normalisation_pools_over_space():
    responses = np.ones((1, 41, 41))
    responses[0, :, 23:] = 10
    normalized = filters.normalize_responses(responses, sigma=3, semisaturation=1e-3)
    assert normalized[0, 20, 2] == pytest.approx(1)
    assert normalized[0, 20, 20] < 0.3


@pytest.mark.parametrize("scale", [1, 1e-9, 1e20])
def test_gain_control_evens_out_contrast_in_any_units(scale):
    image = scale * np.where(X < 0, grating(contrast=20), grating(contrast=60))
    result = filters.normalize_contrast(image)
    assert result[:, 16:48].std() / result[:, 80:112].std() == pytest.approx(0.9, abs=0.05)
    np.testing.assert_allclose(result, filters.normalize_contrast(image / scale), atol=1e-4)


def test_gain_control_keeps_flat_images_flat_and_colours_in_proportion():
    assert not filters.normalize_contrast(np.full((20, 20), 9)).any()
    result = filters.normalize_contrast(grating()[..., np.newaxis] * [1, 2, 4])
    np.testing.assert_allclose(result[..., 2], 4 * result[..., 0], atol=1e-4)


def test_motion_energy_is_selective_for_direction():
    t, y, x = np.mgrid[:33, :33, :33]
    bank = filters.motion_bank([1 / 8], n_directions=4)

    def respond(movie, **options):
        return filters.motion_energy(movie, bank, **options)[:, 16, 16, 16]

    right, up = (np.cos(2 * np.pi * position / 8) for position in (x - t, y + t))
    flicker = np.cos(2 * np.pi * x / 8) * np.cos(2 * np.pi * t / 8)
    np.testing.assert_allclose(respond(list(3 * right)), [3, 0, 0, 0], atol=0.02)
    np.testing.assert_allclose(respond(up, opponent=True), [0, -1, 0, 1], atol=0.02)
    np.testing.assert_allclose(respond(flicker), [0.5, 0, 0.5, 0], atol=0.02)
    np.testing.assert_allclose(respond(flicker, opponent=True), 0, atol=1e-5)
    np.testing.assert_allclose(respond(np.cos(2 * np.pi * x / 8)), 0, atol=1e-5)
    with pytest.raises(ValueError, match="even number of directions"):
        filters.motion_energy(right, filters.motion_bank(n_directions=3), opponent=True)
