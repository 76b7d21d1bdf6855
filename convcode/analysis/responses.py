"""Higher-order statistics of filter responses, one filter a column as `transform` gives them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checks import check_array, check_choice, check_integer
from convcode.core.types import Array
from convcode.mrf import LogCosh
from convcode.patches.contrasts import GAUSSIAN_LOG_COSH


class Sparseness(NamedTuple):
    """Measures of sparseness, one value for each filter. All grow with it and ignore scale."""

    kurtosis: Array
    """E y⁴ − 3, for y of zero mean and unit variance: 0 for a Gaussian. Outliers rule it."""
    log_cosh: Array
    """How far E log cosh y lies below a Gaussian's: what ICA maximises."""
    absolute: Array
    """1 − E|y| / sqrt(2/π): 0 for a Gaussian, 1 at most."""
    gini: Array
    """The Gini index of |y − median|: 0.414 for a Gaussian, 0.5 for a Laplacian, 1 at most."""


def sparseness(responses: ArrayLike) -> Sparseness:
    """Measure how sparse responses of shape ``(n,)`` or ``(n, n_filters)`` are.

    Examples
    --------
    >>> laplacian = np.random.default_rng(0).laplace(size=100_000)
    >>> measures = sparseness(laplacian)
    >>> float(measures.kurtosis.round()), float(measures.gini.round(2))
    (3.0, 0.5)
    """
    array = check_array("responses", responses)
    measures = []
    for y in _standardized(array):
        ordered = np.sort(np.abs(y - np.median(y)))
        ranks = (2 * np.arange(len(y)) + 1) / len(y) - 1
        measures.append(
            [
                np.square(y * y).mean() - 3,
                GAUSSIAN_LOG_COSH - LogCosh.shape(y)[0].mean(),
                1 - np.abs(y).mean() / np.sqrt(2 / np.pi),
                ranks @ ordered / ordered.sum(),
            ]
        )
    return Sparseness(*np.transpose(measures).reshape(4, *array.shape[1:]))


def energy_correlations(responses: ArrayLike, *, measure: str = "square") -> Array:
    """Return the correlations between filters' energies, which independence would make zero.

    Parameters
    ----------
    responses : array of shape (n, n_filters)
    measure : {"square", "absolute"}
        Correlate y², or the more robust |y|.

    Returns
    -------
    ndarray of shape (n_filters, n_filters)

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sharing_variance = rng.normal(size=(10_000, 2)) * rng.exponential(size=(10_000, 1))
    >>> bool(energy_correlations(sharing_variance, measure="absolute")[0, 1] > 0.3)
    True
    """
    power = 2 if check_choice("measure", measure, ("square", "absolute")) == "square" else 1
    energies = np.abs(_standardized(check_array("responses", responses))) ** power
    rows = _standardized(energies.T, "the magnitude of responses")
    correlations: Array = rows @ rows.T / rows.shape[1]
    return correlations


def conditional_histogram(
    given: ArrayLike, other: ArrayLike, *, n_bins: int = 31
) -> tuple[Array, Array]:
    """Return the distribution of one filter's response given another's: the bow tie.

    Returns
    -------
    edges : ndarray of shape (n_bins + 1,)
        For both responses, in standard deviations, from −3 to 3.
    shares : ndarray of shape (n_bins, n_bins)
        Each column is the distribution of `other` in one bin of `given`; zero if that is empty.
    """
    x, y = (
        check_array(name, value).ravel() for name, value in (("given", given), ("other", other))
    )
    if len(x) != len(y):
        raise ValueError(f"given has {len(x)} values and other has {len(y)}; pass as many of each")
    edges = np.linspace(-3, 3, check_integer("n_bins", n_bins) + 1)
    counts = np.histogram2d(_standardized(y, "other")[0], _standardized(x, "given")[0], edges)[0]
    return edges, counts / np.maximum(counts.sum(0), 1)


def _standardized(responses: Array, name: str = "responses") -> Array:
    """Return each filter's responses as a row of zero mean and unit variance."""
    if responses.ndim > 2:
        raise ValueError(f"{name} has shape {responses.shape}; pass (n,) or (n, n_filters)")
    rows: Array = np.array(responses.T, np.float64, order="C", ndmin=2)
    constant = np.flatnonzero(np.ptp(rows, axis=1) == 0)
    if len(constant):
        raise ValueError(f"column {constant[0]} of {name} is constant; pass responses that vary")
    rows -= rows.mean(1, keepdims=True)
    rows /= rows.std(1, keepdims=True)
    return rows
