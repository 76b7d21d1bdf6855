"""The solver of ICA, ISA and topographic ICA: find W that makes y = W z sparse, for white z.

Its fixed points are those of FastICA and FastISA, where E[ψ(y) yᵀ] is symmetric. Those
algorithms scale their step by the curvature that independent components would have. Components of
natural signals share their variance, so the true curvature is lower and their steps too short.
This solver measures the curvature of each pair of components, takes its first steps with momentum
on growing batches, and ends with L-BFGS on all patches. A step D moves W to about (I + D) W.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from convcode.core.types import Array, State
from convcode.patches.contrasts import Contrast, NonGaussianity
from convcode.patches.run import Run, cycle

_MIN_BATCH_ROWS = 2000
_CURVATURE_VALUES = 2**17
_MIN_CURVATURE_ROWS = 1000
_CURVATURE_MEMORY = 0.8
_CURVATURE_FLOOR = 0.15  # as a share of the mean ψ'; lower estimates are mostly noise
_MAX_STEP = 0.7  # how far a filter of unit length may move at once
_HISTORY = 10
_CORRELATION_ROWS = 50_000
_ROUNDING = 2e-7  # of the objective in float32, per component


class Schedule(NamedTuple):
    """The steps on batches, which grow geometrically so that their noise dies down."""

    n_steps: int
    rows_per_component: tuple[int, int] = (16, 150)
    """In the first batch and the last."""
    momentum: float = 0.85
    rate: float = 0.3
    curvature_interval: int = 1


DESCENT = Schedule(56)
ANNEALING = Schedule(180, (16, 100), momentum=0.95, rate=0.65, curvature_interval=4)
"""For pooled contrasts: long noisy steps carry filters between pools, out of shallow minima."""


class _Slope(NamedTuple):
    value: float
    gradient: Array
    signs: Array


def random_rotation(size: int, rng: np.random.Generator) -> Array:
    """Return an orthogonal matrix to start from."""
    rotation: Array = np.linalg.qr(rng.standard_normal((size, size)))[0]
    return rotation


def independent_start(rows: Array, run: Run, rng: np.random.Generator) -> Array:
    """Return an ICA solution, for another model to start from."""
    solver = OrthogonalSolver(NonGaussianity(), rows, run, tol=0.25)
    return solver.solve(random_rotation(rows.shape[1], rng))


def magnitude_correlations(unmixing: Array, rows: Array) -> Array:
    """Return the correlations of |y|, which tell the components that belong together."""
    magnitudes = np.abs(unmixing.astype(np.float32) @ rows[:_CORRELATION_ROWS].T)
    magnitudes -= magnitudes.mean(1, keepdims=True)
    magnitudes /= np.linalg.norm(magnitudes, axis=1, keepdims=True) + 1e-12
    correlations: Array = magnitudes @ magnitudes.T
    return correlations


def rotate(unmixing: Array, skew: Array) -> Array:
    """Apply the Cayley transform of a skew-symmetric step, which keeps W orthogonal."""
    rotated: Array = np.linalg.solve(np.eye(len(skew)) - skew / 2, unmixing + skew @ unmixing / 2)
    return rotated


@dataclass
class OrthogonalSolver:
    """Minimises a contrast over orthogonal W. `rows` are white, float32 and in random order."""

    contrast: Contrast
    rows: Array
    run: Run
    tol: float
    """Stop once the step left is this many standard errors, as a root mean square."""

    def solve(self, start: Array, schedule: Schedule = DESCENT) -> Array:
        """Return the minimum that is reached from `start`."""
        n_batch_steps = min(schedule.n_steps, self.run.max_iter // 2)

        def step(state: State) -> None:
            if state["iteration"] < n_batch_steps:
                self._batch_step(state, schedule, state["iteration"] / n_batch_steps)
            else:
                self._full_step(state)

        history = np.empty((0, *start.shape))
        state = {"unmixing": start, "velocity": np.zeros_like(start), "position": 0}
        state = self.run.iterate(step, state | {"steps": history, "changes": history})
        return np.asarray(state["unmixing"])

    def _batch_step(self, state: State, schedule: Schedule, share_done: float) -> None:
        low, high = (len(state["unmixing"]) * rows for rows in schedule.rows_per_component)
        size = max(int(low * (high / low) ** share_done), _MIN_BATCH_ROWS)
        slope = self._slope(state["unmixing"], cycle(self.rows, state["position"], size))
        state["position"] = (state["position"] + size) % len(self.rows)
        if state["iteration"] % schedule.curvature_interval == 0:
            self._update_curvature(state, slope.signs)
        newton = _limited(-schedule.rate * self._divide(slope.gradient, state))
        state["velocity"] = schedule.momentum * state["velocity"] + newton
        step = _limited(newton + schedule.momentum * state["velocity"])
        state["unmixing"] = self._move(state["unmixing"], step)

    def _full_step(self, state: State) -> None:
        if "value" not in state:
            state.update(self._slope(state["unmixing"], self.rows)._asdict())
        self._update_curvature(state, state["signs"])
        step = _limited(-self._quasi_newton(state))
        for _ in range(8):
            unmixing = self._move(state["unmixing"], step)
            slope = self._slope(unmixing, self.rows)
            if slope.value <= state["value"] + _ROUNDING * len(step):
                break
            step /= 3
        change = slope.gradient - state["gradient"]
        if np.vdot(step, change) > 0:
            state["steps"] = np.concatenate([state["steps"][1 - _HISTORY :], [step]])
            state["changes"] = np.concatenate([state["changes"][1 - _HISTORY :], [change]])
        else:  # the objective curves downwards here, so what was learned of it is void
            state["steps"], state["changes"] = state["steps"][:0], state["changes"][:0]
        state.update(slope._asdict(), unmixing=unmixing)
        # Sampling noise gives W a standard error of about 1 / sqrt(n × curvature).
        squares = slope.gradient * self._divide(slope.gradient, state) * len(self.rows)
        state["converged"] = bool(squares.mean() < self.tol**2)

    def _quasi_newton(self, state: State) -> Array:
        """Divide the gradient by the L-BFGS estimate of the Hessian."""
        pairs = list(zip(state["steps"], state["changes"], strict=True))
        direction: Array = state["gradient"].copy()
        weights = []
        for step, change in reversed(pairs):
            weights.append(np.vdot(step, direction) / np.vdot(step, change))
            direction -= weights[-1] * change
        direction = self._divide(direction, state)
        for step, change in pairs:
            direction += (weights.pop() - np.vdot(change, direction) / np.vdot(step, change)) * step
        return direction

    def _slope(self, unmixing: Array, rows: Array) -> _Slope:
        filters = unmixing.astype(np.float32)

        def sums(chunk: Array) -> tuple[Array, Array]:
            y = filters @ chunk.T
            terms, psi = self.contrast.first(y)
            return terms, psi @ y.T

        terms, moments = self.run.mean(sums, rows)
        signs = self.contrast.signs(terms)
        moments *= signs[:, np.newaxis]
        return _Slope(*self._constrain(unmixing, float(np.sum(signs * terms)), moments), signs)

    def _update_curvature(self, state: State, signs: Array) -> None:
        """Keep running means of E[ψ'_i y_j²], E[ψ_i y_i] and E[ψ'], from a few patches a step."""
        filters = state["unmixing"].astype(np.float32)

        def sums(chunk: Array) -> tuple[Array, Array, Array]:
            y = filters @ chunk.T
            bend = self.contrast.second(y)
            stretch = np.einsum("in,in->i", self.contrast.first(y)[1], y)
            return bend @ np.square(y).T, stretch, bend.sum() / len(y)

        size = max(_CURVATURE_VALUES // len(filters), _MIN_CURVATURE_ROWS)
        means = self.run.mean(sums, cycle(self.rows, state["iteration"] * size, size))
        for name, mean in zip(("bend", "stretch", "mean_bend"), means, strict=True):
            state[name] = mean + _CURVATURE_MEMORY * (state.get(name, mean) - mean)
        state["curvature"] = self._curvature(state, signs[:, np.newaxis])

    def _constrain(self, unmixing: Array, value: float, moments: Array) -> tuple[float, Array]:
        """Return the objective and its gradient over the W that are allowed."""
        return value, moments - moments.T

    def _curvature(self, state: State, signs: Array) -> Array:
        halves = signs * (state["bend"] - state["stretch"][:, np.newaxis])
        curvature: Array = np.maximum(halves + halves.T, _CURVATURE_FLOOR * state["mean_bend"])
        return curvature

    def _divide(self, gradient: Array, state: State) -> Array:
        """Apply the inverse of the measured curvature."""
        newton: Array = gradient / state["curvature"]
        return newton

    def _move(self, unmixing: Array, step: Array) -> Array:
        return rotate(unmixing, step)


@dataclass
class SubspaceSolver(OrthogonalSolver):
    """Minimises a contrast over the rotations that mix components of one pool only."""

    pooling: Array

    def _constrain(self, unmixing: Array, value: float, moments: Array) -> tuple[float, Array]:
        return super()._constrain(unmixing, value, moments * (self.pooling.T @ self.pooling))


class InfomaxSolver(OrthogonalSolver):
    """Minimises a contrast less log|det W|, over all W."""

    def _constrain(self, unmixing: Array, value: float, moments: Array) -> tuple[float, Array]:
        return value - np.linalg.slogdet(unmixing)[1], moments - np.eye(len(moments))

    def _curvature(self, state: State, signs: Array) -> Array:
        # D_ij and D_ji share the block [[h_ij, 1], [1, h_ji]]: lift its lower eigenvalue.
        bend = state["bend"]
        lowest = (bend + bend.T - np.hypot(bend - bend.T, 2)) / 2
        curvature: Array = bend + np.maximum(_CURVATURE_FLOOR * state["mean_bend"] - lowest, 0)
        return curvature

    def _divide(self, gradient: Array, state: State) -> Array:
        curvature = state["curvature"]
        newton: Array = (curvature.T * gradient - gradient.T) / (curvature * curvature.T - 1)
        return newton

    def _move(self, unmixing: Array, step: Array) -> Array:
        moved: Array = unmixing + step @ unmixing
        return moved


def _limited(step: Array) -> Array:
    return step / max(1.0, float(np.linalg.norm(step, axis=1).max()) / _MAX_STEP)
