"""The outer loop of dictionary learning, for any number of axes and any way to code."""

import math
import warnings
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Protocol

import numpy as np

from convcode.core.threads import thread_map
from convcode.core.types import Array, State
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.excerpts import Batch, Excerpts
from convcode.sparse.grid import Events
from convcode.sparse.updates import (
    Evidence,
    crowding,
    evidence,
    piece,
    pooled,
    rebalanced,
    recentred,
    resized,
    stretched,
    surroundings,
    twins,
)

_RESIZE_EVERY, _RESTART_EVERY = 5, 25
_SPLIT = 1.05
"""The two halves of a busy kernel start this much higher and lower."""
_RECENTRE_EVERY = 6
_RESTART_UNTIL = 0.6
_PRUNE_EVERY = 0.06
"""Of the run. The last spare kernel goes when restarts end."""
_IDLE = 0.05
"""A kernel with this share of the mean kernel's spikes starts again."""
_FRESH = 0.6
"""It is then credited with this share, which gives it time to prove itself."""
_MARGINAL = 0.1
"""A spike is worth the energy of one that is stronger than this share of all."""
_MEMORY = 0.9
"""The weight of earlier steps in the running means of a kernel's use."""


class Method(Protocol):
    """What a way of coding brings to the loop. `age` runs from 0 to 1 over the steps."""

    n_batches: ClassVar[int]
    """In a step. They are coded side by side."""
    batch_size: ClassVar[int]
    """In excerpts."""
    excerpt_samples: ClassVar[int]
    pool_size: ClassVar[int]
    """The clips that are held in memory."""

    @property
    def nonnegative(self) -> bool: ...

    def code(self, batch: Batch, kernels: Dictionary, age: float) -> tuple[Events, Array]:
        """Return the code of a batch, and the residual that it leaves."""

    def move(
        self, kernels: Dictionary, found: Evidence, energies: Array, age: float
    ) -> list[Array]:
        """Return better `Dictionary.planes`. `energies` is a running mean of those found."""


@dataclass(frozen=True)
class Plan:
    """The settings of the loop that hold for every method."""

    n_kernels: int
    """At the end. Any more at the start are spares, which help to escape poor solutions."""
    kernel_shape: tuple[int, ...]
    n_steps: int
    max_length: int | None
    """None keeps the kernels' sizes."""
    zero_mean: bool
    recentre: bool = False
    """Whether kernels of a fixed size are moved away from an edge that cuts them off."""

    def excerpt_shape(self, n_samples: int) -> tuple[int, ...]:
        """Return a shape with at least `n_samples`, of which few lie near a border."""
        side = round(n_samples ** (1 / len(self.kernel_shape)))
        return tuple(max(side, 6 * size, 3 * (self.max_length or 0)) for size in self.kernel_shape)


class Learner:
    """Kernels on their way, and the step that improves them."""

    def __init__(
        self,
        kernels: Dictionary,
        plan: Plan,
        method: Method,
        excerpts: Excerpts,
        seed: int,
        workers: int,
    ) -> None:
        self.kernels, self.done = kernels, 0
        self._plan, self._method, self._excerpts = plan, method, excerpts
        self._seed, self._workers = seed, workers
        self._energies, self._counts = np.zeros((2, len(kernels)))

    def begin(self, from_data: bool) -> None:
        """Put the first kernels into shape, or replace them with pieces of the data."""
        planes = list(self.kernels.planes)
        if from_data:
            rng = np.random.default_rng([self._seed, 2])
            data = self._excerpts.batch(0, 32, rng).planes
            # Changes from sample to sample point to events, where levels may point to rumble.
            changes = np.diff(data, axis=1, prepend=data[:, :1])
            guides = (data if k % 4 else changes for k in range(len(planes)))
            planes = [piece(data, guide, self._plan.kernel_shape, rng) for guide in guides]
        self._set(planes)

    def step(self) -> None:
        """Code some batches, and move the kernels towards what their spikes left."""
        plan, method, kernels = self._plan, self._method, self.kernels
        age, rng = self.done / plan.n_steps, np.random.default_rng([self._seed, 3, self.done])
        batches = [
            self._excerpts.batch(self.done, method.batch_size, rng) for _ in range(method.n_batches)
        ]

        def study(batch: Batch) -> tuple[Evidence, Events, Array]:
            events, residual = method.code(batch, kernels, age)
            return evidence(kernels, events, residual), events, residual

        parts, codes, residuals = zip(*thread_map(study, batches, self._workers), strict=True)
        found = pooled(parts)
        self.done += 1
        weight = max(1 - _MEMORY, 1 / self.done)
        self._energies += weight * (found.energies - self._energies)
        self._counts += weight * (found.counts - self._counts)
        planes = method.move(kernels, found, self._energies, age)
        fixed = plan.recentre and not plan.max_length
        if fixed and self.done % _RECENTRE_EVERY == 0 and age < _RESTART_UNTIL:
            around = pooled(list(map(partial(surroundings, kernels), codes, residuals)))
            planes = list(map(recentred, planes, around.gradients, around.energies))
        if self.done % _RESTART_EVERY == 0 and age < _RESTART_UNTIL:
            idle = self._counts <= _IDLE * self._counts.mean()
            if kernels.stride == 1:  # otherwise a shifted copy is a kernel of its own
                idle |= twins(kernels, self._energies, method.nonnegative)
            idle[self._energies.argmin()] |= len(kernels) > plan.n_kernels
            self._counts[idle] = _FRESH * self._counts.mean()
            guide = residuals[0] * (1 + crowding(kernels, codes[0], residuals[0].shape) ** 2)
            for k in np.flatnonzero(idle):
                planes[k] = piece(batches[0].planes, guide, plan.kernel_shape, rng)
        if plan.max_length and self.done % _RESIZE_EVERY == 0:
            if age < _RESTART_UNTIL and (pair := rebalanced(kernels, self._counts)):
                both, busy = list(pair), kernels.planes[pair[1]]
                planes[pair[0]], planes[pair[1]] = (stretched(busy, _SPLIT**n) for n in (1, -1))
                self._counts[both] = self._counts[pair[1]] / 2
                self._energies[both] = self._energies[pair[1]] / 2
            planes = [resized(plane, plan.max_length) for plane in planes]
        self._set(planes)
        n_spare = max(math.ceil((_RESTART_UNTIL - self.done / plan.n_steps) / _PRUNE_EVERY), 0)
        while len(self.kernels) > plan.n_kernels + n_spare:
            self._prune(batches[0], age)

    def _prune(self, batch: Batch, age: float) -> None:
        """Drop the kernel without which a batch costs least, in residual energy and in spikes."""
        planes = self.kernels.planes
        amplitudes = self._method.code(batch, self.kernels, age)[0].amplitude
        price = np.quantile(amplitudes**2, _MARGINAL) if len(amplitudes) else 0

        def cost(k: int) -> float:
            others = self._with([*planes[:k], *planes[k + 1 :]])
            events, residual = self._method.code(batch, others, age)
            return float(np.vdot(residual, residual) + price * len(events.kernel))

        k = int(np.argmin(list(thread_map(cost, range(len(planes)), self._workers))))
        self._energies, self._counts = np.delete([self._energies, self._counts], k, axis=1)
        self._set([*planes[:k], *planes[k + 1 :]])

    def _set(self, planes: list[Array]) -> None:
        if self._plan.zero_mean:
            axes = tuple(range(self.kernels.n_axes))
            planes = [plane - plane.mean(axis=axes) for plane in planes]
        self.kernels = self._with(planes)

    def _with(self, planes: list[Array]) -> Dictionary:
        arrays = planes if self.kernels.channels else [plane[..., 0] for plane in planes]
        return self.kernels.replace(kernels=arrays)

    def result(self) -> Dictionary:
        """Return the kernels, trimmed and in order."""
        if not self._energies.any():
            raise ValueError(
                "nothing in signals stands above their background or the penalty, so there is "
                "nothing to learn; lower above_background, or the penalty of basis pursuit"
            )
        if unused := np.count_nonzero(self._counts < 1e-4 * self._counts.mean()):
            warnings.warn(f"{unused} of the kernels found no use; learn fewer", stacklevel=3)
        if longest := self._plan.max_length:
            self._set([resized(plane, longest, room=0) for plane in self.kernels.planes])
        if self.kernels.n_axes == 1:
            self._set([self.kernels.planes[k] for k in np.argsort(self.kernels.frequencies)])
        return self.kernels

    def to_state(self) -> State:
        """Return what a checkpoint holds."""
        use = {"energies": self._energies, "counts": self._counts}
        return self.kernels.to_state() | use | {"done": self.done, "seed": self._seed}

    def resume(self, state: State) -> None:
        """Go on from `to_state`'s result."""
        self.kernels, self.done = Dictionary.from_state(state), state["done"]
        self._energies, self._counts = state["energies"], state["counts"]
