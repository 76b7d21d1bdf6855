import numpy as np
import pytest

from convcode.patches import sample_patches


def test_patches_are_windows_with_channels_last():
    image = np.arange(12 * 9 * 3).reshape(12, 9, 3)
    for patch in sample_patches(image, (4, 2), 30, remove_dc=False, random_state=0):
        row, column = divmod(int(patch[0]) // 3, 9)
        np.testing.assert_array_equal(patch, image[row : row + 4, column : column + 2].ravel())


def test_every_position_of_lazy_signals_is_equally_likely():
    sounds = (np.arange(start, stop) for start, stop in [(0, 5), (100, 112), (200, 207)])
    patches = sample_patches(sounds, (3,), 18_000, remove_dc=False, random_state=0)
    starts, counts = np.unique(patches[:, 0], return_counts=True)
    assert len(starts) == 3 + 10 + 5
    np.testing.assert_allclose(counts, 1000, atol=120)
    assert abs(np.corrcoef(patches[:, 0], np.arange(18_000))[0, 1]) < 0.03


def test_dc_is_removed_before_rounding():
    image = np.random.default_rng(0).random((20, 20, 2))
    plain, raised = (sample_patches([x], (4, 4), 50, random_state=1) for x in (image, image + 1e6))
    assert plain.dtype == np.float32
    np.testing.assert_allclose(raised, plain, atol=1e-6)
    np.testing.assert_allclose(plain.reshape(50, 16, 2).mean(1), 0, atol=1e-7)


def test_small_signals_are_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="1 of 2 signals"):
        patches = sample_patches([np.zeros((3, 9)), np.ones((4, 4))], (4, 4), 5, remove_dc=False)
    assert (patches == 1).all()


@pytest.mark.parametrize(
    ("signals", "options", "message"),
    [
        ([], {}, "none of the 0"),
        ([np.ones((9, 9))], {}, "smaller patch_shape"),
        ([np.ones((20, 20))], {"patch_shape": 8}, "one size for each axis"),
        ([np.ones((20, 20)), np.ones((20, 20, 3))], {}, "same channels"),
        ([np.full((20, 20), np.nan)], {}, "nan"),
        ([np.ones((20, 20))], {"n_patches": 10**9}, "at most"),
        ([np.ones((20, 20))], {"dtype": int}, "float32 or float64"),
    ],
)
def test_bad_input_is_refused(signals, options, message):
    with pytest.raises(ValueError, match=message):
        sample_patches(signals, **options)
