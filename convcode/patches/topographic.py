"""Topographic ICA: filters on a grid, pooled with their neighbours."""

import math

import numpy as np
from scipy.optimize import quadratic_assignment

from convcode.core.checks import check_integer, check_shape
from convcode.core.types import Array, RandomState
from convcode.patches.contrasts import POOL_EPSILON, PooledEnergy
from convcode.patches.overlapping import OverlappingModel
from convcode.patches.run import Run
from convcode.patches.solver import (
    ANNEALING,
    OrthogonalSolver,
    independent_start,
    magnitude_correlations,
)

_N_ARRANGEMENTS = 10


class TopographicICA(OverlappingModel):
    """ICA with the filters laid out on a torus, so that neighbours have correlated energies.

    The filters minimise E Σ sqrt(0.1 + H y²) over orthogonal W, where each row of H sums a square
    neighbourhood. Component i lies at ``divmod(i, grid_shape_[1])``. `PatchModel` and
    `PooledModel` describe the other parameters and the attributes.

    Parameters
    ----------
    n_components : int, optional
        By default as many as `grid_shape` holds, or else as the patches allow.
    grid_shape : (int, int), optional
        By default the squarest grid that holds `n_components`.
    neighborhood : int
        The side of the square that is pooled; odd.
    tol : float
        Stop once the step that remains is this many standard errors of the estimate.

    Examples
    --------
    >>> patches = np.random.default_rng(0).laplace(size=(2000, 20))
    >>> TopographicICA(random_state=0).fit(patches).grid_shape_
    (4, 5)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        grid_shape: tuple[int, int] | None = None,
        neighborhood: int = 3,
        patch_shape: tuple[int, ...] | None = None,
        gain_control: bool = False,
        gain_epsilon: float = 0.01,
        max_iter: int = 500,
        tol: float = 0.1,
        random_state: RandomState = None,
        workers: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.grid_shape = grid_shape
        self.neighborhood = neighborhood
        self.patch_shape = patch_shape
        self.gain_control = gain_control
        self.gain_epsilon = gain_epsilon
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.workers = workers

    @property
    def grid_shape_(self) -> tuple[int, ...]:
        return self._grid(self.n_components_)

    def _grid(self, n_components: int) -> tuple[int, ...]:
        if self.grid_shape is not None:
            return check_shape("grid_shape", self.grid_shape, 2)
        height = max(n for n in range(1, math.isqrt(n_components) + 1) if n_components % n == 0)
        return height, n_components // height

    def check_parameters(self) -> None:
        super().check_parameters()
        if check_integer("neighborhood", self.neighborhood) % 2 == 0:
            raise ValueError(f"neighborhood is {self.neighborhood}; pass an odd number")

    def _resolve_n_components(self, rank: int) -> int:
        n_components = super()._resolve_n_components(rank)
        n_cells = math.prod(self._grid(n_components))
        if n_cells > n_components or self.n_components not in (None, n_cells):
            raise ValueError(
                f"grid_shape is {self.grid_shape} but there are {n_components} components; "
                "pass a grid with one cell for each"
            )
        return n_cells

    def _n_stages(self) -> int:
        return 2

    def _learn(self, rows: Array, run: Run, rng: np.random.Generator) -> Array:
        pooling = torus_neighbors(self._grid(rows.shape[1]), self.neighborhood)
        contrast = PooledEnergy(pooling)
        solver = OrthogonalSolver(contrast, rows, run, self.tol)
        start = independent_start(rows, run, rng)
        order = arrange(magnitude_correlations(start, rows), pooling, rng)
        unmixing = solver.solve(start[order], ANNEALING)

        def stretch(chunk: Array) -> list[Array]:
            responses = unmixing @ chunk.T
            return [np.sum(contrast.first(responses)[1] * responses)]

        # Under any density E[y · ∇energy] is the number of components, which sets the weight.
        weight = len(unmixing) / float(run.mean(stretch, rows)[0])
        self._set_pools(pooling, weight, POOL_EPSILON, rng)
        return unmixing


def arrange(affinity: Array, pooling: Array, rng: np.random.Generator) -> Array:
    """Return an order of the components in which those that share pools are correlated."""
    options = {"maximize": True, "P0": "randomized", "rng": rng}
    # The diagonals add the same to every order, but would trap the search at its start.
    shared, affinity = (m - np.diag(np.diag(m)) for m in (pooling.T @ pooling, affinity))
    tries = [
        quadratic_assignment(shared, affinity, options=options) for _ in range(_N_ARRANGEMENTS)
    ]
    order: Array = max(tries, key=lambda result: result.fun).col_ind
    while True:  # swap pairs for as long as that helps
        placed = affinity[np.ix_(order, order)]
        fit = shared @ placed  # of the component in each cell, were it in each other cell
        gains = fit - np.diag(fit) + shared * placed
        gains += gains.T
        if gains.max() < 1e-9:
            return order
        pair = list(np.unravel_index(gains.argmax(), gains.shape))
        order[pair] = order[pair[::-1]]


def torus_neighbors(grid_shape: tuple[int, ...], side: int) -> Array:
    """Return the matrix that is 1 where two cells of a torus share a square centred on one."""
    near = []
    for length in grid_shape:
        apart = np.abs(np.subtract.outer(np.arange(length), np.arange(length)))
        near.append(np.minimum(apart, length - apart) <= side // 2)
    return np.kron(*near).astype(np.float64)
