"""Checks name the argument, its value and the fix, and leave good input as it is."""

import numpy as np
import pytest

from convcode.core import checks
from convcode.core.channels import channels_last, is_rgb, restore_layout


def test_a_good_array_is_not_copied():
    array = np.arange(12, dtype=">u2").reshape(3, 4).T
    assert checks.check_array("x", array) is array


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: checks.check_array("x", [[1, 2], [np.nan, 3]]), r"x holds nan at index \(1, 0\)"),
        (lambda: checks.check_array("x", [0, -np.inf]), "x holds -inf"),
        (lambda: checks.check_array("x", [complex(0, np.nan)], allow_complex=True), "x holds"),
        (lambda: checks.check_array("x", [1j]), "pass an array of real numbers"),
        (lambda: checks.check_array("x", "photo.png"), "x has dtype <U9"),
        (lambda: checks.check_array("x", np.zeros((3, 0))), r"x has shape \(3, 0\)"),
        (lambda: checks.check_array("x", np.ma.masked_less([1, 2], 2)), "masked values"),
        (lambda: checks.check_number("x", True), "x is True"),
        (lambda: checks.check_number("x", "1"), "x is '1'"),
        (lambda: checks.check_number("x", np.nan, at_least=0), "finite"),
        (lambda: checks.check_number("x", 0, above=0), "above 0"),
        (lambda: checks.check_number("x", -1, at_least=0), "at least 0"),
        (lambda: checks.check_number("x", 2, at_most=1), "at most 1"),
        (lambda: checks.check_integer("x", 2.0), "whole number"),
        (lambda: checks.check_shape("x", (1, 2), 3), "pass 3 sizes"),
        (lambda: checks.check_shape("x", (1, 0)), "a size in x is 0"),
        (lambda: checks.check_choice("x", "c", ("a", "b")), "x is 'c'; pass one of 'a', 'b'"),
        (lambda: channels_last("x", np.zeros((4, 20, 20)), None), "channel_axis"),
        (lambda: channels_last("x", np.zeros((4, 4)), 0), "channel_axis is 0"),
        (lambda: channels_last("x", np.zeros((4, 4, 4)), 3), "an axis from -3 to 2"),
        (lambda: is_rgb(np.zeros((2, 2, 4)), True), "has 4 channels"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_numpy_scalars_pass_and_bounds_are_inclusive():
    assert checks.check_number("x", np.float32(1), at_least=1, at_most=1) == 1
    assert checks.check_shape("x", np.int64(4), 2) == checks.check_shape("x", np.array([4, 4]))


@pytest.mark.parametrize(
    ("shape", "axis", "moved"),
    [((5, 6), None, (5, 6, 1)), ((5, 6, 3), None, (5, 6, 3)), ((20, 5, 6), -3, (5, 6, 20))],
)
def test_channels_move_last_and_back(shape, axis, moved):
    image = np.random.default_rng(0).random(shape)
    view = channels_last("image", image, axis)
    assert view.shape == moved
    np.testing.assert_array_equal(restore_layout(view, len(shape), axis), image)
