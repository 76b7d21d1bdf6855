"""The Lp-spherical density of a subspace: fitting, normalising and sampling it.

With u = Σ|y_i|^p over the k responses of a subspace,

    log density = −weight · (epsilon + u)^exponent − log Z.

As epsilon goes to 0 this is exp(−(r/b)^q), with r the p-norm, q = p · exponent and
weight = b^−q. A positive epsilon rounds off the peak. Everything but the surface of the p-sphere
is an integral over t = log u, done on a grid.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import gammaln, logsumexp, softmax

from convcode.core.types import Array

NORM_RANGE = (1.0, 4.0)
"""The p that may be used. Below 1 the energy would have an infinite slope at zero."""

_Q_RANGE = (0.01, 12.0)
_EPSILON_RANGE = (1e-4, 1e2)
_FIT_GRID = np.linspace(-12, 12, 193)  # in standard deviations of t
_FINE_GRID = np.linspace(-50, 30, 3201)
_SMALLEST_ENERGY = 1e-10
_NORM_SEARCH_VALUES = 2**20


class Radial(NamedTuple):
    """The densities of all subspaces; each array has one value for each of them."""

    size: int
    norm: float
    weights: Array
    epsilons: Array
    exponents: Array

    def log_partition(self) -> float:
        """Return the sum of log Z over the subspaces."""
        integrals = logsumexp(self._log_masses(), axis=1) + np.log(np.ptp(_FINE_GRID[:2]))
        return float(np.sum(integrals + _log_surface(self.size, self.norm)))

    def sample(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw responses of shape ``(n_samples, n_subspaces * size)``."""
        masses = softmax(self._log_masses(), axis=1)
        cumulative = masses.cumsum(1) - masses / 2
        t = np.array([np.interp(rng.random(n_samples), row, _FINE_GRID) for row in cumulative])
        shares = rng.gamma(1 / self.norm, size=(n_samples, len(t), self.size))
        shares *= np.exp(t.T[..., np.newaxis]) / shares.sum(2, keepdims=True)
        responses: Array = shares ** (1 / self.norm) * rng.choice([-1, 1], shares.shape)
        return responses.reshape(n_samples, -1)

    def _log_masses(self) -> Array:
        weights, epsilons, exponents = (values[:, np.newaxis] for values in self[2:])
        energies = weights * (epsilons + np.exp(_FINE_GRID)) ** exponents
        masses: Array = self.size / self.norm * _FINE_GRID - energies
        return masses


def fit_radial(responses: Array, size: int, norm: float | None) -> Radial:
    """Fit each subspace's density by maximum likelihood, and their common `norm` if it is None.

    `responses` has shape ``(n_components, n_patches)``, with patches in random order.
    """
    if size == 1:
        norm = 2.0  # every norm of one number is its magnitude
    if norm is None:
        some = responses[:, : _NORM_SEARCH_VALUES // len(responses)]
        norm = minimize_scalar(
            lambda p: _fit(some, size, p)[1], bounds=NORM_RANGE, options={"xatol": 0.03}
        ).x
    return _fit(responses, size, float(norm))[0]


def _log_surface(size: int, norm: float) -> float:
    """Return log c, where c · exp(t k/p) dt is the volume between t and t + dt."""
    return float(size * (np.log(2) + gammaln(1 + 1 / norm)) - gammaln(size / norm))


def _histograms(responses: Array, size: int, norm: float) -> tuple[Array, Array]:
    """Return a grid of t for each subspace, and the share of patches at each point of it."""
    grids, shares = [], []
    for subspace in responses.reshape(-1, size, responses.shape[1]):
        t = np.log((np.abs(subspace) ** norm).sum(0) + _SMALLEST_ENERGY)
        # The grid must hold the density's tails, however alike the patches are.
        spread = max(t.std(), norm / size, np.sqrt(norm / size))
        grid = t.mean() + spread * _FIT_GRID
        nearest = np.rint((t - grid[0]) / (grid[1] - grid[0])).clip(0, len(grid) - 1)
        grids.append(grid)
        shares.append(np.bincount(nearest.astype(np.intp), minlength=len(grid)) / len(t))
    return np.array(grids), np.array(shares)


def _fit(responses: Array, size: int, norm: float) -> tuple[Radial, float]:
    """Return the best densities for this norm, and their mean negative log-likelihood."""
    t, shares = _histograms(responses, size, norm)
    u, volume = np.exp(t), size / norm * t
    middle = u[:, len(_FIT_GRID) // 2, np.newaxis]
    constant = np.sum(np.log(t[:, 1] - t[:, 0]) + _log_surface(size, norm))

    def unpack(logs: Array) -> Array:
        values: Array = np.exp(logs).reshape(3, -1, 1)
        return values

    def loss(logs: Array) -> tuple[float, Array]:
        # Measuring the energy and its slope from the middle keeps the three parameters apart.
        slope, epsilon, exponent = unpack(logs)
        level = np.log((epsilon + u) / (epsilon + middle))
        growth = np.exp(np.minimum(exponent * level, 50))
        force = slope * (1 + epsilon / middle)
        energy = force * (growth - 1) / exponent
        peak = (volume - energy).max(1, keepdims=True)  # by hand, as logsumexp is slow to call
        masses = np.exp(volume - energy - peak)
        total = masses.sum(1, keepdims=True)
        excess = shares - masses / total
        share = epsilon / (epsilon + middle)
        by_epsilon = energy * share + force * growth * (epsilon / (epsilon + u) - share)
        derivatives = np.array([energy, by_epsilon, force * growth * level - energy])
        value = np.sum(shares * energy) + np.sum(peak + np.log(total)) + constant
        return float(value), (derivatives * excess).sum(2).ravel()

    n_subspaces = len(t)
    start = np.log([size / norm, 0.01, 0.5 / norm]).repeat(n_subspaces)
    ranges = np.array([(1e-6, 1e4), _EPSILON_RANGE, np.divide(_Q_RANGE, norm)])
    bounds = np.log(ranges).repeat(n_subspaces, 0)
    options = {"maxiter": 150, "ftol": 1e-7}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    slope, epsilon, exponent = unpack(best.x)
    weight = slope / (middle * exponent) * (epsilon + middle) ** (1 - exponent)
    return Radial(size, norm, weight.ravel(), epsilon.ravel(), exponent.ravel()), float(best.fun)
