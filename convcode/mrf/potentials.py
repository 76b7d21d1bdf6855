"""Fixed potentials: what a field's energy makes of the responses at one position."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checks import check_array, check_number
from convcode.core.types import Array


def _non_negative(name: str, value: ArrayLike, ndim: int) -> Array:
    array = check_array(name, value).astype(np.float64)
    if array.ndim != ndim:
        raise ValueError(f"{name} has shape {array.shape}; pass an array with {ndim} axes")
    if array.min() < 0:
        raise ValueError(
            f"{name} holds {array.min():g}, so the energy would have no lower bound; "
            "pass values of zero or more"
        )
    return array


class _PerKernel:
    """A weighted sum of one function φ of each kernel's response."""

    def __init__(self, weights: ArrayLike) -> None:
        self.weights = _non_negative("weights", weights, 1)

    @property
    def n_kernels(self) -> int:
        """The number of responses this potential takes."""
        return len(self.weights)

    @staticmethod
    def shape(responses: Array) -> tuple[Array, Array]:
        """Return φ and φ′ of each response."""
        raise NotImplementedError

    @staticmethod
    def derivatives(responses: Array) -> tuple[Array, Array, Array]:
        """Return φ′, φ″ and φ‴ of each response, which score matching needs."""
        raise NotImplementedError

    def evaluate(self, responses: Array) -> tuple[Array, Array]:
        """Return the energy of each row of ``(n, n_kernels)`` responses, and its gradient."""
        values, slopes = self.shape(responses)
        weights = self.weights.astype(responses.dtype)
        slopes *= weights
        return values @ weights, slopes


class LogCosh(_PerKernel):
    """The potential Σ weights · log cosh(r), a smooth Laplace distribution for each kernel.

    Parameters
    ----------
    weights : array of shape (n_kernels,)
        None of them negative.
    """

    @staticmethod
    def shape(responses: Array) -> tuple[Array, Array]:
        """Return φ and φ′ of each response."""
        slopes = np.tanh(responses)
        return np.abs(responses) - np.log(1 + np.abs(slopes)), slopes

    @staticmethod
    def derivatives(responses: Array) -> tuple[Array, Array, Array]:
        """Return φ′, φ″ and φ‴ of each response."""
        first = np.tanh(responses)
        second = 1 - first * first
        return first, second, -2 * first * second


class StudentT(_PerKernel):
    """The potential Σ weights · log(1 + r²/2), as in the Fields of Experts.

    Parameters
    ----------
    weights : array of shape (n_kernels,)
        None of them negative.
    """

    @staticmethod
    def shape(responses: Array) -> tuple[Array, Array]:
        """Return φ and φ′ of each response."""
        base = responses * responses
        base *= 0.5
        base += 1
        return np.log(base), responses / base

    @staticmethod
    def derivatives(responses: Array) -> tuple[Array, Array, Array]:
        """Return φ′, φ″ and φ‴ of each response."""
        inverse = 2 / (2 + responses * responses)
        first = responses * inverse
        second = inverse - first * first
        return first, second, -first * (inverse + 2 * second)


class Gaussian(_PerKernel):
    """The potential Σ weights · r²/2, which makes the field Gaussian.

    Parameters
    ----------
    weights : array of shape (n_kernels,)
        None of them negative.
    """

    @staticmethod
    def shape(responses: Array) -> tuple[Array, Array]:
        """Return φ and φ′ of each response."""
        return responses * responses / 2, responses.copy()

    @staticmethod
    def derivatives(responses: Array) -> tuple[Array, Array, Array]:
        """Return φ′, φ″ and φ‴ of each response."""
        return responses, np.ones_like(responses), np.zeros_like(responses)


class Pooled:
    """The potential Σ weights · (epsilon + pooling @ |r|^power)^exponent, summed over pools.

    Disjoint pools with the defaults give ISA, overlapping ones topographic ICA and the two-layer
    model.

    Parameters
    ----------
    pooling : array of shape (n_pools, n_kernels)
        Not negative.
    power : float
        At least 1.
    exponent, epsilon, weights : float or array of shape (n_pools,)
        Not negative. The weights are 1 by default.
    """

    def __init__(
        self,
        pooling: ArrayLike,
        *,
        power: float = 2.0,
        exponent: ArrayLike = 0.5,
        epsilon: ArrayLike = 0.1,
        weights: ArrayLike | None = None,
    ) -> None:
        self.pooling = _non_negative("pooling", pooling, 2)
        self.power = check_number("power", power, at_least=1)
        self.exponent = self._per_pool("exponent", exponent)
        self.epsilon = self._per_pool("epsilon", epsilon)
        self.weights = self._per_pool("weights", 1.0 if weights is None else weights)

    def _per_pool(self, name: str, value: ArrayLike) -> Array:
        array = _non_negative(name, np.atleast_1d(value), 1)
        if len(array) not in (1, len(self.pooling)):
            raise ValueError(f"{name} has {len(array)} values; pass 1 or {len(self.pooling)}")
        return np.resize(array, len(self.pooling))

    @property
    def n_kernels(self) -> int:
        """The number of responses this potential takes."""
        return int(self.pooling.shape[1])

    def evaluate(self, responses: Array) -> tuple[Array, Array]:
        """Return the energy of each row of ``(n, n_kernels)`` responses, and its gradient."""
        pooling, exponent, epsilon, weights = (
            array.astype(responses.dtype)
            for array in (self.pooling, self.exponent, self.epsilon, self.weights)
        )
        signed = responses
        if self.power != 2:
            signed = np.sign(responses) * np.abs(responses) ** (self.power - 1)
        pooled = (signed * responses) @ pooling.T + epsilon
        values = np.sqrt(pooled) if (exponent == 0.5).all() else pooled**exponent
        slopes = np.divide(values, pooled, out=np.zeros_like(values), where=pooled > 0)
        slopes *= self.power * weights * exponent
        return values @ weights, (slopes @ pooling) * signed


Potential: TypeAlias = LogCosh | StudentT | Gaussian | Pooled
PER_KERNEL: dict[str, type[LogCosh | StudentT | Gaussian]] = {
    "student_t": StudentT,
    "log_cosh": LogCosh,
    "gaussian": Gaussian,
}
POTENTIALS: dict[str, type[Potential]] = {**PER_KERNEL, "pooled": Pooled}
