"""The outer loop of dictionary learning, for any number of axes and any way to code."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from convcode.core.threads import thread_map
from convcode.core.types import Array, State
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.excerpts import Batch, Excerpts
from convcode.sparse.grid import Events
from convcode.sparse.updates import Evidence, evidence, focused, piece, resized, twins

Coder: TypeAlias = Callable[[Batch, Dictionary], tuple[Events, Array]]
"""What a method brings to the loop: the code of a batch, and the residual that it leaves."""

P = dict(
    rate=0.08,
    batches=2,
    per=8,
    ex=3000,
    unused=0.05,
    newton=0.2,
    mom=0.0,
    every=10,
    fl=0.1,
    lo=12,
    ref=True,
)
_RESIZE_EVERY, _RESTART_EVERY = 5, 25
_RESTART_UNTIL = 0.6
_MEMORY = 0.9
"""The weight of earlier steps in the running mean of a kernel's energy."""


@dataclass(frozen=True)
class Plan:
    """The settings of the loop that hold for every method."""

    kernel_shape: tuple[int, ...]
    n_steps: int
    max_length: int | None
    """None keeps the kernels' sizes."""
    zero_mean: bool

    def excerpt_shape(self) -> tuple[int, ...]:
        """Return a shape with enough samples, of which few lie near a border."""
        side = round(P["ex"] ** (1 / len(self.kernel_shape)))
        return tuple(max(side, 6 * size, 3 * (self.max_length or 0)) for size in self.kernel_shape)


class Learner:
    """Kernels on their way, and the step that improves them."""

    def __init__(
        self,
        kernels: Dictionary,
        plan: Plan,
        coder: Coder,
        excerpts: Excerpts,
        seed: int,
        workers: int,
    ) -> None:
        self.kernels, self.done = kernels, 0
        self._plan, self._coder, self._excerpts = plan, coder, excerpts
        self._seed, self._workers = seed, workers
        self._energies, self._powers = np.zeros((2, len(kernels)))

    def begin(self, from_data: bool) -> None:
        """Put the first kernels into shape, or replace them with pieces of the data."""
        planes = list(self.kernels.planes)
        if from_data:
            rng = np.random.default_rng([self._seed, 2])
            data = self._excerpts.batch(0, 32, rng).planes
            # Changes from sample to sample point to events, where levels may point to rumble.
            changes = np.abs(np.diff(data, axis=1, prepend=data[:, :1]))
            planes = [
                piece(data, data if k % 4 else changes, self._plan.kernel_shape, rng)
                for k in range(len(planes))
            ]
        self._set(planes)
        self._velocities = [np.zeros_like(plane) for plane in planes]

    def step(self) -> None:
        """Code some batches, and move the kernels towards what their spikes left."""
        plan, kernels = self._plan, self.kernels
        rng = np.random.default_rng([self._seed, 3, self.done])
        batches = [self._excerpts.batch(self.done, P["per"], rng) for _ in range(P["batches"])]

        def study(batch: Batch) -> tuple[Evidence, Array]:
            events, residual = self._coder(batch, kernels)
            s = np.median(np.abs(events.amplitude))
            events, residual = events._replace(amplitude=events.amplitude / s), residual / s
            return evidence(kernels, events, residual), residual

        found, residuals = zip(*thread_map(study, batches, self._workers), strict=True)
        energies = np.sum([each.energies for each in found], axis=0)
        self._energies += (1 - _MEMORY) * (energies - self._energies)
        raw = [sum(each.gradients[k] for each in found) for k in range(len(kernels))]
        gradients = [focused(g, p) for g, p in zip(raw, kernels.planes)]
        powers = np.array([np.vdot(gradient, gradient) for gradient in gradients])
        self._powers += (1 - _MEMORY) * (powers - self._powers)
        norms = np.maximum(powers, self._powers)
        norms = np.sqrt(np.maximum(norms, P["fl"] * np.median(norms))) + np.finfo(float).tiny
        rate = P["rate"] * (1 - self.done / plan.n_steps)
        self._velocities = [
            P["mom"] * velocity + gradient / norm
            for velocity, gradient, norm in zip(self._velocities, gradients, norms, strict=True)
        ]
        curv = np.maximum(energies, self._energies) + 1e-300
        planes = [
            p + rate * (v + P["newton"] / P["rate"] * g / c)
            for p, v, g, c in zip(kernels.planes, self._velocities, raw, curv, strict=True)
        ]
        self.done += 1
        if self.done % _RESTART_EVERY == 0 and self.done <= _RESTART_UNTIL * plan.n_steps:
            idle = self._energies <= P["unused"] * self._energies.mean()
            P["n"] = P.get("n", 0) + int((idle | twins(kernels, self._energies)).sum())
            for k in np.flatnonzero(idle | twins(kernels, self._energies)):
                planes[k] = piece(batches[0].planes, residuals[0], plan.kernel_shape, rng)
                self._velocities[k] = np.zeros_like(planes[k])
        if plan.max_length and self.done % P["every"] == 0:
            for k, plane in enumerate(planes):
                kept, room = resized(plane, plan.max_length)
                planes[k] = np.pad(plane[kept], [room, (0, 0)])
                self._velocities[k] = np.pad(self._velocities[k][kept], [room, (0, 0)])
        self._set(planes)

    def _set(self, planes: list[Array]) -> None:
        if self._plan.zero_mean:
            axes = tuple(range(self.kernels.n_axes))
            planes = [plane - plane.mean(axis=axes) for plane in planes]
        channels = self.kernels.channels
        arrays = planes if channels else [plane[..., 0] for plane in planes]
        self.kernels = Dictionary(arrays, self.kernels.sample_rate, channels=channels)

    def result(self) -> Dictionary:
        """Return the kernels, trimmed and in order."""
        if not self._energies.any():
            raise ValueError(
                "nothing in signals stands above their background, so there is nothing to learn; "
                "lower above_background to learn from steady signals"
            )
        if unused := np.count_nonzero(self._energies < 1e-6 * self._energies.mean()):
            warnings.warn(f"{unused} of the kernels found no use; learn fewer", stacklevel=3)
        if self._plan.max_length:
            self._set([p[resized(p, self._plan.max_length)[0]] for p in self.kernels.planes])
        if self.kernels.n_axes == 1:
            self._set([self.kernels.planes[k] for k in np.argsort(self.kernels.frequencies)])
        return self.kernels

    def to_state(self) -> State:
        """Return what a checkpoint holds."""
        progress = {"done": self.done, "seed": self._seed, "energies": self._energies}
        return self.kernels.to_state() | progress

    def resume(self, state: State) -> None:
        """Go on from `to_state`'s result."""
        self.kernels = Dictionary.from_state(state)
        self.done, self._energies = state["done"], state["energies"]
