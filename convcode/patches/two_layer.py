"""A model with two learned layers: linear filters, and how to pool their energies."""

import numpy as np

from convcode.core.checks import check_integer
from convcode.core.types import Array, RandomState, State
from convcode.patches.annealing import Parameter, along_sphere, anneal, move_on_sphere
from convcode.patches.overlapping import OverlappingModel
from convcode.patches.run import Run
from convcode.patches.solver import independent_start, rotate

_LEAST_TOTAL = 0.1  # of a filter's weights in all pools, as a share of the mean filter's


class TwoLayerModel(OverlappingModel):
    """Filters W and non-negative pooling weights V, learned together by score matching.

        log p(z) = −Σ sqrt(1 + V (W z)²) − log Z,   W orthogonal.

    All rows of V have the same sum, which is matched to the data's scale as maximum likelihood
    would. Left free, most rows die and the rest grow until they describe blank patches alone.

    Nothing says which filters belong together: the rows of V, `pooling_`, find that out. It serves
    patches of images and of sounds. `transform` returns the first layer and `pool` the second.
    `PatchModel` and `PooledModel` describe the other parameters and the attributes.

    Parameters
    ----------
    n_pools : int, optional
        Units of the second layer; by default `n_components`.
    max_iter : int
        The most rounds, of 50 small batches each.
    tol : float
        A round that improves the objective by less than this share halves the step size. The fit
        has converged after five halvings.

    Examples
    --------
    >>> patches = np.random.default_rng(0).laplace(size=(2000, 4))
    >>> TwoLayerModel(n_pools=6, random_state=0).fit(patches).pooling_.shape
    (6, 4)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_pools: int | None = None,
        patch_shape: tuple[int, ...] | None = None,
        gain_control: bool = False,
        gain_epsilon: float = 0.01,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: RandomState = None,
        workers: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_pools = n_pools
        self.patch_shape = patch_shape
        self.gain_control = gain_control
        self.gain_epsilon = gain_epsilon
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.workers = workers

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.n_pools is not None:
            check_integer("n_pools", self.n_pools)

    def _n_stages(self) -> int:
        return 2

    def _learn(self, rows: Array, run: Run, rng: np.random.Generator) -> Array:
        def slope(values: State, batch: Array) -> tuple[float, State]:
            roots, pooling = values["roots"], _pooling(values)
            value, by_rotation, by_pooling = score_matching(values["W"], pooling, batch)
            # Under any density E[y · ∇energy] is the number of components.
            pools = pooling @ np.square(values["W"] @ batch.T)
            excess = np.sum(pools / np.sqrt(1 + pools), keepdims=True) / len(batch) - n_components
            by_roots = along_sphere(roots, roots * by_pooling)
            return value, {"W": by_rotation, "roots": by_roots, "log_sum": excess}

        n_components = rows.shape[1]
        n_pools = self.n_pools or n_components
        # Every filter starts in a pool of its own, as far as they go round, and faintly in all.
        roots = rng.uniform(0.5, 1.5, (n_pools, n_components)) / np.sqrt(n_components)
        own = np.arange(max(n_pools, n_components))
        roots[own % n_pools, own % n_components] = 1
        parameters = {
            "W": Parameter(independent_start(rows, run, rng), 0.02 / n_components**0.5, rotate),
            "roots": Parameter(_move_roots(roots, 0 * roots), 0.02, _move_roots),
            "log_sum": Parameter(
                np.full((1, 1), 2 * np.log(2 * n_components / n_pools)), 0.03, np.add
            ),
        }
        best = anneal(slope, parameters, rows, run, self.tol)
        self._set_pools(_pooling(best), 1.0, 1.0, rng)
        return np.asarray(best["W"])


def _move_roots(roots: Array, step: Array) -> Array:
    """Take a step, but leave no filter out of all pools: the density would have no normaliser."""
    moved = move_on_sphere(roots, step)
    totals = np.square(moved).sum(0)
    lift = np.sqrt(np.maximum(_LEAST_TOTAL * totals.mean() / totals, 1))
    return move_on_sphere(moved * lift, np.zeros(1))


def _pooling(values: State) -> Array:
    """Return V from the logarithm of its row sum, and the roots of each row's shares."""
    pooling: Array = np.exp(values["log_sum"]) * np.square(values["roots"])
    return pooling


def score_matching(unmixing: Array, pooling: Array, rows: Array) -> tuple[float, Array, Array]:
    """Return the score matching objective J, and its gradients in a rotation of W and in V.

    With e = y², F = sqrt(1 + V e) and c = Vᵀ F′, the score is −2 Wᵀ (c y), so that for orthogonal W
    J = E[2 c² · e − 2 Σ c − 4 F″ · (V² e)], squares taken element by element.
    """
    y = unmixing @ rows.T
    energy, squares = y * y, pooling * pooling
    inverse = 1 / (1 + pooling @ energy)
    first = np.sqrt(inverse) / 2
    second = first * inverse / -2
    gain = pooling.T @ first
    spread = second * (squares @ energy)
    by_gain = 4 * gain * energy - 2
    value = np.sum(gain * (by_gain / 2 - 1), dtype=np.float64) - 4 * spread.sum(dtype=np.float64)
    by_pool = second * (pooling @ by_gain) + 6 * inverse * spread
    by_energy = 2 * gain * gain + pooling.T @ by_pool - 4 * (squares.T @ second)
    moments = 2 * (y * by_energy) @ y.T
    by_pooling = first @ by_gain.T + by_pool @ energy.T - 8 * pooling * (second @ energy.T)
    return float(value) / len(rows), (moments - moments.T) / len(rows), by_pooling / len(rows)
