"""Topographic ICA: filters on a grid, pooled with their neighbours."""

import math

import numpy as np

from convcode.core.checks import check_integer, check_shape
from convcode.core.types import Array, RandomState
from convcode.patches.contrasts import POOL_EPSILON, PooledEnergy
from convcode.patches.overlapping import OverlappingModel
from convcode.patches.run import Run
from convcode.patches.solver import OrthogonalSolver, random_rotation

_BATCH_STEPS = 250  # a map takes longer to order itself than filters take to form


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
        gain_epsilon: float = 1e-3,
        max_iter: int = 1000,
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

    def _check_parameters(self) -> None:
        super()._check_parameters()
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

    def _learn(self, rows: Array, run: Run, rng: np.random.Generator) -> Array:
        pooling = torus_neighbors(self._grid(rows.shape[1]), self.neighborhood)
        contrast = PooledEnergy(pooling)
        solver = OrthogonalSolver(contrast, rows, run, self.tol)
        unmixing = solver.solve(random_rotation(rows.shape[1], rng), n_batch_steps=_BATCH_STEPS)

        def stretch(chunk: Array) -> list[Array]:
            responses = unmixing @ chunk.T
            return [np.sum(contrast.first(responses)[1] * responses)]

        # Under any density E[y · ∇energy] is the number of components, which sets the weight.
        weight = len(unmixing) / float(run.mean(stretch, rows)[0])
        self._set_pools(pooling, weight, POOL_EPSILON, rng)
        return unmixing


def torus_neighbors(grid_shape: tuple[int, ...], side: int) -> Array:
    """Return the matrix that is 1 where two cells of a torus share a square centred on one."""
    near = []
    for length in grid_shape:
        apart = np.abs(np.subtract.outer(np.arange(length), np.arange(length)))
        near.append(np.minimum(apart, length - apart) <= side // 2)
    return np.kron(*near).astype(np.float64)
