"""Adam on small batches, with a step size that halves whenever progress stalls."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convcode.core.types import Array, State
from convcode.patches.run import Run, cycle

_BATCH_ROWS = 256
_BATCHES_PER_ROUND = 50
_MONITOR_ROWS = 4096
_HALVINGS = 5
_DECAYS = (0.9, 0.99)


class Parameter(NamedTuple):
    """An array to be learned."""

    start: Array
    rate: float
    move: Callable[[Array, Array], Array]
    """Returns the array after a step, within its constraints."""


def along_sphere(rows: Array, gradient: Array) -> Array:
    """Return the part of a gradient that leaves the unit norm of each row as it is."""
    tangent: Array = gradient - rows * np.sum(rows * gradient, axis=1, keepdims=True)
    return tangent


def move_on_sphere(rows: Array, step: Array) -> Array:
    """Take a step, and return to positive rows of unit norm."""
    moved = np.maximum(rows + step, 1e-6)
    unit: Array = moved / np.linalg.norm(moved, axis=1, keepdims=True)
    return unit


def anneal(
    slope: Callable[[State, Array], tuple[float, State]],
    parameters: dict[str, Parameter],
    rows: Array,
    run: Run,
    tol: float,
) -> State:
    """Minimise a mean over `rows`. ``slope(values, batch)`` returns it and its gradients."""

    def evaluate(state: State, batch: Array) -> tuple[float, State]:
        return slope({name: state[name].astype(np.float32) for name in parameters}, batch)

    def take_round(state: State) -> None:
        first = state["iteration"] * _BATCHES_PER_ROUND
        for step in range(first, first + _BATCHES_PER_ROUND):
            gradients = evaluate(state, cycle(rows, step * _BATCH_ROWS, _BATCH_ROWS))[1]
            for name, (_, rate, move) in parameters.items():
                moments, gradient = state[f"{name}_moments"], gradients[name]
                means = []
                for moment, decay, value in zip(
                    moments, _DECAYS, (gradient, gradient**2), strict=True
                ):
                    moment += (1 - decay) * (value - moment)
                    means.append(moment / (1 - decay ** (step + 1)))
                size = rate / 2 ** state["halvings"]
                state[name] = move(state[name], -size * means[0] / (np.sqrt(means[1]) + 1e-8))

        def total(chunk: Array) -> list[Array]:
            return [np.asarray(evaluate(state, chunk)[0] * len(chunk))]

        value = float(run.mean(total, rows[:_MONITOR_ROWS])[0])
        if value > state["value"] - tol * (abs(value) + rows.shape[1]):
            state["halvings"] += 1
        state["value"], state["converged"] = value, state["halvings"] >= _HALVINGS

    start: State = {"halvings": 0, "value": np.finfo(np.float64).max}
    for name, parameter in parameters.items():
        start[name] = parameter.start
        start[f"{name}_moments"] = np.zeros((2, *parameter.start.shape), np.float32)
    return run.iterate(take_round, start)
