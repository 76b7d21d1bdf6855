"""Independent component analysis."""

import numpy as np

from convcode.core.checks import check_choice
from convcode.core.types import Array, RandomState
from convcode.patches.contrasts import NonGaussianity, SourceEnergy
from convcode.patches.pooled import PooledModel
from convcode.patches.run import Run
from convcode.patches.solver import (
    InfomaxSolver,
    OrthogonalSolver,
    Schedule,
    independent_start,
    random_rotation,
)
from convcode.patches.spherical import fit_radial


class ICA(PooledModel):
    """Independent component analysis of patches, or of the channels of a mixed recording.

    Sources may be sparser than a Gaussian or flatter. They come out with unit variance, the
    sparsest first, and each is given its own generalised Gaussian density for `score` and
    `sample`. `PatchModel` describes the other parameters and the attributes.

    Parameters
    ----------
    algorithm : {"fixed_point", "infomax"}
        "fixed_point" finds FastICA's solution: uncorrelated sources whose E log cosh y lies
        furthest from a Gaussian's. "infomax" goes on from there to maximise
        log|det W| − E Σ log cosh y, which lets sources be correlated.
    tol : float
        Stop once the step that remains is this many standard errors of the estimate.

    Examples
    --------
    >>> sources = np.random.default_rng(0).laplace(size=(5000, 2))
    >>> found = ICA(random_state=0).fit_transform(sources @ [[1, 1], [1, 2]])
    >>> np.abs(np.corrcoef(sources.T, found.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "fixed_point",
        patch_shape: tuple[int, ...] | None = None,
        gain_control: bool = False,
        gain_epsilon: float = 0.01,
        max_iter: int = 500,
        tol: float = 0.25,
        random_state: RandomState = None,
        workers: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.patch_shape = patch_shape
        self.gain_control = gain_control
        self.gain_epsilon = gain_epsilon
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.workers = workers

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("algorithm", self.algorithm, ("fixed_point", "infomax"))

    def _n_stages(self) -> int:
        return 2 if self.algorithm == "infomax" else 1

    def _learn(self, rows: Array, run: Run, rng: np.random.Generator) -> Array:
        contrast = NonGaussianity()
        if self.algorithm == "infomax":
            start = independent_start(rows, run, rng)
            flat = contrast.first(start.astype(np.float32) @ rows.T)[0] > 0
            solver = InfomaxSolver(SourceEnergy(flat), rows, run, self.tol)
            unmixing = solver.solve(start, Schedule(n_steps=0))
            unmixing = unmixing / np.linalg.norm(unmixing, axis=1, keepdims=True)
        else:
            start = random_rotation(rows.shape[1], rng)
            unmixing = OrthogonalSolver(contrast, rows, run, self.tol).solve(start)
        responses = unmixing.astype(np.float32) @ rows.T
        order: Array = np.abs(responses).sum(1).argsort()
        self._set_radial(fit_radial(responses[order], 1, None))
        return unmixing[order]
