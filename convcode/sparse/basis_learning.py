"""Learning by basis pursuit: how a batch is coded, and how far the kernels then move."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from convcode.core.checks import check_shape
from convcode.core.types import Array
from convcode.sparse.baseline import fit_baseline
from convcode.sparse.basis import SINGLE_PRECISION, check_stride
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.excerpts import Batch
from convcode.sparse.grid import Events
from convcode.sparse.lattice import Lattice
from convcode.sparse.updates import Evidence

_TOLERANCE = 0.1
_FIRST_TURN = 0.35
"""How far the first step turns a kernel, in radians. Later ones fall linearly to zero."""


@dataclass(frozen=True)
class BasisMethod:
    """Stochastic gradient descent on the objective of basis pursuit."""

    penalty: float
    relative: bool
    smooth: int | tuple[int, ...] | None
    nonnegative: bool

    n_batches: ClassVar[int] = 2
    batch_size: ClassVar[int] = 4
    excerpt_samples: ClassVar[int] = 3000
    pool_size: ClassVar[int] = 16

    def code(self, batch: Batch, kernels: Dictionary, age: float) -> tuple[Events, Array]:
        """Code a batch roughly, which is enough to tell where the kernels should go."""
        from convcode.sparse.descent import Descent
        from convcode.sparse.rounds import minimise

        planes, unit = batch.planes, 1.0
        if self.smooth is not None:
            spacing = check_shape("smooth", self.smooth, kernels.n_axes)
            side_by_side = np.moveaxis(planes, 0, -1)
            samples = side_by_side.reshape(*planes.shape[1:-1], -1)
            slow = fit_baseline(samples, True, spacing).render(
                side_by_side.shape, slice(0, len(samples))
            )
            planes = planes - np.moveaxis(slow, -1, 0)
        if not self.relative:
            # Clips come with an RMS of 1. The penalty becomes the unit instead.
            unit = self.penalty
            sizes = np.array([clip.rms for clip in batch.clips]) / unit
            planes = planes * sizes.reshape(-1, *[1] * (planes.ndim - 1))
        if self.penalty / unit < SINGLE_PRECISION * (1 if self.relative else planes.std()):
            raise ValueError(
                f"the penalty is {self.penalty:g}, which leaves no residual to learn from; "
                f"pass at least {SINGLE_PRECISION:g} of the signals' size"
            )
        stride = check_stride(None, kernels)
        lattice = Lattice(kernels, len(planes), planes.shape[1:-1], stride, np.float32)
        descent = Descent(lattice, planes, nonnegative=self.nonnegative, fit_offset=True)
        minimise(
            descent, self.penalty / unit, relative=self.relative, tolerance=_TOLERANCE, caution=0
        )
        return descent.events(), lattice.samples(descent.residual).astype(float)

    def move(
        self, kernels: Dictionary, found: Evidence, energies: Array, age: float
    ) -> list[Array]:
        """Turn every kernel along its gradient by the same angle, however little it is used."""
        moved = []
        for plane, gradient in zip(kernels.planes, found.gradients, strict=True):
            turn = gradient - np.vdot(gradient, plane) * plane
            moved.append(plane + _FIRST_TURN * (1 - age) * turn / (np.linalg.norm(turn) or 1))
        return moved
