"""Checks of public arguments. Each error names the argument, its value and the fix."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.types import Array

T = TypeVar("T")


def check_array(
    name: str, value: ArrayLike, *, allow_complex: bool = False, finite: bool = True
) -> Array:
    """Return `value` as a non-empty numeric array of its own dtype, without copying it."""
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked values; fill them first, with {name}.filled(value)")
    array = np.asarray(value)
    if array.dtype.kind not in ("biufc" if allow_complex else "biuf"):
        wanted = "numbers" if allow_complex else "real numbers"
        raise ValueError(f"{name} has dtype {array.dtype}; pass an array of {wanted}")
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"{name} has shape {array.shape}; pass an array with at least one sample")
    if finite and not all_finite(array):
        first = np.unravel_index(np.argmin(np.isfinite(array)), array.shape)
        index = tuple(map(int, first))
        raise ValueError(
            f"{name} holds {array[first]} at index {index}; replace NaN and infinite values first"
        )
    return array


def all_finite(array: Array) -> bool:
    """Tell whether every value is finite, without a temporary of the array's size."""
    if array.dtype.kind == "c":
        return all_finite(array.real) and all_finite(array.imag)
    return array.dtype.kind != "f" or bool(np.isfinite(array.min()) and np.isfinite(array.max()))


def check_number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
) -> float:
    """Return `value` as a finite float within the given bounds."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} is {value!r}; pass a finite number")
    number = float(value)
    if above is not None and number <= above:
        raise ValueError(f"{name} is {number:g}; pass a number above {above:g}")
    if at_least is not None and number < at_least:
        raise ValueError(f"{name} is {number:g}; pass a number of at least {at_least:g}")
    if at_most is not None and number > at_most:
        raise ValueError(f"{name} is {number:g}; pass a number of at most {at_most:g}")
    return number


def check_integer(name: str, value: object, *, at_least: int = 1) -> int:
    """Return `value` as an int of at least `at_least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < at_least:
        raise ValueError(f"{name} is {value!r}; pass a whole number of at least {at_least}")
    return int(value)


def check_shape(name: str, value: object, n_axes: int | None = None) -> tuple[int, ...]:
    """Return `value` as a tuple of sizes. A single size stands for all `n_axes` axes."""
    sizes = list(value) if isinstance(value, tuple | list | np.ndarray) else [value] * (n_axes or 1)
    if not sizes or n_axes not in (None, len(sizes)):
        raise ValueError(f"{name} is {value!r}; pass {n_axes or 'one or more'} sizes")
    return tuple(check_integer(f"a size in {name}", size) for size in sizes)


def check_choice(name: str, value: T, choices: Collection[T]) -> T:
    """Return `value` if it is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; pass one of {', '.join(map(repr, choices))}")
    return value
