"""Learning by matching pursuit: how a batch is coded, and how far the kernels then move."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from convcode.core.types import Array
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.excerpts import Batch
from convcode.sparse.grid import Events
from convcode.sparse.pursuit import Pursuit
from convcode.sparse.stopping import Goal, pursue
from convcode.sparse.updates import Evidence

_DENSEST = 1 / 8
"""Spikes per sample. Kernels that need more, as noise does at first, learn as well from these."""


@dataclass(frozen=True)
class MatchingMethod:
    """Smith and Lewicki's learning."""

    snr_db: float
    above_background: float
    nonnegative: bool

    n_batches: ClassVar[int] = 2
    batch_size: ClassVar[int] = 8
    excerpt_samples: ClassVar[int] = 3000
    pool_size: ClassVar[int] = 64

    def code(self, batch: Batch, kernels: Dictionary, age: float) -> tuple[Events, Array]:
        """Code a batch by a quick form of matching pursuit."""
        levels = [
            clip.background.levels(kernels)[:, channel]
            for clip, channel in zip(batch.clips, batch.channels, strict=True)
        ]
        floors = self.above_background * np.column_stack(levels)
        pursuit = Pursuit(
            batch.planes, kernels, refine=True, nonnegative=self.nonnegative, floors=floors
        )
        energy = pursuit.energy * 10 ** (-self.snr_db / 10)
        goal = Goal(energy=energy, count=int(_DENSEST * batch.planes.size) + 1)
        pursue(pursuit, goal, hasty=True)
        return pursuit.events(), pursuit.residual

    def move(
        self, kernels: Dictionary, found: Evidence, energies: Array, age: float
    ) -> list[Array]:
        """Move each kernel towards the best one for the spikes found."""
        curvatures = np.maximum(found.energies, energies) + np.finfo(float).tiny
        steps = zip(kernels.planes, found.gradients, curvatures, strict=True)
        return [plane + (1 - age) * gradient / curvature for plane, gradient, curvature in steps]
