"""What is done to an image's values before they are filtered."""

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.channels import LUMINANCE
from convcode.core.checks import check_array
from convcode.core.types import Array


def luminance(image: ArrayLike) -> Array:
    """Return ``0.299 R + 0.587 G + 0.114 B`` of an RGB image, or of a stack of them.

    Parameters
    ----------
    image : array of shape (..., 3)

    Returns
    -------
    array of shape (...)
        In the image's units: float32 unless the image's dtype needs float64.

    Examples
    --------
    >>> luminance(np.full((1, 2, 3), 200, np.uint8)).round()
    array([[200., 200.]], dtype=float32)
    """
    array = check_array("image", image)
    if array.shape[-1] != 3:
        raise ValueError(
            f"image has shape {array.shape}; pass red, green and blue as the last axis"
        )
    weights = LUMINANCE.astype(np.result_type(array, np.float32))
    grey: Array = array[..., 0] * weights[0]
    grey += array[..., 1] * weights[1]
    grey += array[..., 2] * weights[2]
    return grey


def log_intensity(image: ArrayLike) -> Array:
    """Return the natural logarithm of an image, with zeros raised to its least positive value.

    A change of exposure then only adds a constant, which kernels of zero mean ignore.

    Parameters
    ----------
    image : array
        Intensities, none of them negative.

    Returns
    -------
    array
        Of the same shape: float32 unless the image's dtype needs float64.

    Examples
    --------
    >>> log_intensity([0.0, 1.0, np.e])
    array([0., 0., 1.])
    """
    array = check_array("image", image)
    if array.min() < 0:
        raise ValueError(
            f"image holds values down to {array.min():g}, which have no logarithm; "
            "pass intensities of zero or more"
        )
    values = array.astype(np.result_type(array, np.float32))
    least = values.min(where=values > 0, initial=values.max()) or 1
    result: Array = np.log(np.maximum(values, least, out=values), out=values)
    return result
