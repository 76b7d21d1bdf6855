"""Independent subspace analysis."""

import numpy as np

from convcode.core.checks import check_integer, check_number
from convcode.core.types import Array, RandomState
from convcode.patches.contrasts import POOL_EPSILON, PooledEnergy, SourceEnergy
from convcode.patches.pooled import PooledModel, subspace_pooling
from convcode.patches.run import Run
from convcode.patches.solver import (
    ANNEALING,
    OrthogonalSolver,
    Schedule,
    SubspaceSolver,
    independent_start,
    magnitude_correlations,
)
from convcode.patches.spherical import NORM_RANGE, fit_radial

_ALIGNMENT = Schedule(20, (40, 100), rate=0.6, curvature_interval=4)
_ALIGNMENT_ROWS = 10_000


class ISA(PooledModel):
    """Independent subspace analysis: groups of filters whose pooled energies are independent.

    The filters minimise FastISA's objective, E Σ_S sqrt(0.1 + Σ_{j∈S} y_j²), over orthogonal W,
    from ICA filters grouped by the correlation of their magnitudes. That leaves open the rotation
    within each subspace. Unless `norm` is 2 it is chosen to suit an Lp-spherical density, which is
    then fitted by maximum likelihood. Subspaces are runs of consecutive components.
    `PatchModel` and `PooledModel` describe the other parameters and the attributes.

    Parameters
    ----------
    n_components : int, optional
        A multiple of `subspace_size`; by default the largest that the patches allow.
    subspace_size : int
        Filters in each subspace. `search_subspaces` finds the best.
    norm : float, optional
        The p of the density, from 1 to 4; 2 is classic ISA. By default it is fitted.
    tol : float
        Stop once the step that remains is this many standard errors of the estimate.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> patches = rng.normal(size=(3000, 6)) * rng.exponential(size=(3000, 3)).repeat(2, axis=1)
    >>> isa = ISA(subspace_size=2, random_state=0).fit(patches)
    >>> isa.transform(patches).shape, isa.pool(patches).shape
    ((3000, 6), (3000, 3))
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        subspace_size: int = 4,
        norm: float | None = None,
        patch_shape: tuple[int, ...] | None = None,
        gain_control: bool = False,
        gain_epsilon: float = 0.01,
        max_iter: int = 500,
        tol: float = 0.1,
        random_state: RandomState = None,
        workers: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.subspace_size = subspace_size
        self.norm = norm
        self.patch_shape = patch_shape
        self.gain_control = gain_control
        self.gain_epsilon = gain_epsilon
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.workers = workers

    def check_parameters(self) -> None:
        super().check_parameters()
        size = check_integer("subspace_size", self.subspace_size)
        if self.norm is not None:
            check_number("norm", self.norm, at_least=NORM_RANGE[0], at_most=NORM_RANGE[1])
        if self.n_components is not None and self.n_components % size:
            raise ValueError(
                f"n_components is {self.n_components}; pass a multiple of subspace_size, {size}"
            )

    def _resolve_n_components(self, rank: int) -> int:
        if rank < self.subspace_size:
            raise ValueError(
                f"subspace_size is {self.subspace_size} but X, with {len(self.mean_)} feature(s), "
                f"varies in only {rank} directions; pass at most {rank}"
            )
        n_components = super()._resolve_n_components(rank)
        return n_components - n_components % self.subspace_size

    def _n_stages(self) -> int:
        return 2

    def _learn(self, rows: Array, run: Run, rng: np.random.Generator) -> Array:
        size = self.subspace_size
        start = independent_start(rows, run, rng)
        order = group_components(magnitude_correlations(start, rows), size)
        pooling = subspace_pooling(len(start) // size, size)
        solver = OrthogonalSolver(PooledEnergy(pooling), rows, run, self.tol)
        unmixing = solver.solve(start[order], ANNEALING)
        if size > 1 and self.norm != 2:
            unmixing = self._align(unmixing, pooling, rows[:_ALIGNMENT_ROWS])
        self._set_radial(fit_radial(unmixing.astype(np.float32) @ rows.T, size, self.norm))
        return unmixing

    def _align(self, unmixing: Array, pooling: Array, rows: Array) -> Array:
        """Turn each subspace so that responses point along its axes, or between them if p > 2."""
        responses = rows @ unmixing.T
        energies = np.square(responses) @ pooling.T + POOL_EPSILON
        directions = responses / np.sqrt(energies @ pooling / self.subspace_size)
        contrast = SourceEnergy(np.full(len(unmixing), self.norm is not None and self.norm > 2))
        run = Run(2 * _ALIGNMENT.n_steps, self.workers)
        solver = SubspaceSolver(contrast, directions.astype(np.float32), run, self.tol, pooling)
        aligned: Array = solver.solve(np.eye(len(unmixing)), _ALIGNMENT) @ unmixing
        return aligned


def group_components(affinity: Array, size: int) -> Array:
    """Return an order of the components in which each run of `size` is strongly correlated."""
    affinity = affinity - 2 * np.eye(len(affinity))  # no component is its own partner
    free = np.arange(len(affinity))
    order: list[int] = []
    while len(free):
        # Start from the closest pair that is left, and add whichever is closest to the group.
        closeness = affinity[np.ix_(free, free)].max(1)
        for n_members in range(1, size + 1):
            order.append(free[closeness.argmax()])
            free = free[free != order[-1]]
            closeness = affinity[np.ix_(order[-n_members:], free)].sum(0)
    return np.array(order)
