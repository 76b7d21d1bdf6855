"""The training loop that both estimators share: Adam, in a rotated basis for matrices."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from convcode.core.checkpoint import Checkpoint
from convcode.core.threads import serial_blas, thread_map
from convcode.core.types import Array, Progress, State

_MOMENTUM = 0.9
_MEMORY = 0.98
_WARM_UP = 30
_DECAYING_SHARE = 0.8
_CLIP = 1.5
"""A gradient is shortened to this many times the recent ones' length."""
_REFRESH = 20

Arrays: TypeAlias = dict[str, Array]
Gradient: TypeAlias = Callable[[np.random.Generator], Arrays]
"""Draws a part of a batch and returns its gradient for each parameter."""


class Parameter(NamedTuple):
    """An array to be learned."""

    start: Array
    rate: float
    rotated: bool = False
    """Whether its last two axes are a matrix, whose steps are scaled in the eigenbases of its
    gradients' row and column covariances (SOAP, Vyas et al. 2024) rather than entry by entry."""


class Run(NamedTuple):
    """How long and where to train."""

    n_iterations: int
    n_parts: int
    """The parts of a batch, which threads work on side by side."""
    learning_rate: float
    seed: int
    workers: int | None
    progress: Progress | None
    checkpoint: Checkpoint


def minimise(
    parameters: dict[str, Parameter], gradient_at: Callable[[Arrays], Gradient], run: Run
) -> Arrays:
    """Return the parameters' final values.

    Each part of each batch has its own random stream, so neither the number of workers nor an
    interruption changes the result.
    """
    state = run.checkpoint.load() or _initial_state(parameters) | {"seed": run.seed}

    def part(gradient: Gradient, index: int) -> Arrays:
        return gradient(np.random.default_rng([run.seed, state["iteration"], index]))

    with serial_blas():
        while state["iteration"] < run.n_iterations:
            gradient = gradient_at({name: state[name] for name in parameters})
            parts = list(thread_map(partial(part, gradient), range(run.n_parts), run.workers))
            total = {name: np.sum([p[name] for p in parts], axis=0) for name in parameters}
            _update(state, parameters, total, run)
            run.checkpoint.save_if_due(state.copy)
            if run.progress is not None:
                run.progress(state["iteration"], run.n_iterations)
    return {name: state[name] for name in parameters}


def _initial_state(parameters: dict[str, Parameter]) -> State:
    state: State = {"iteration": 0, "length": 0.0}
    for name, parameter in parameters.items():
        state[name] = parameter.start.astype(np.float32)
        state[f"{name} moments"] = np.zeros((2, *parameter.start.shape), np.float32)
    return state


def _update(state: State, parameters: dict[str, Parameter], gradients: Arrays, run: Run) -> None:
    length = float(np.sqrt(sum(np.vdot(gradient, gradient) for gradient in gradients.values())))
    usual = state["length"] or length
    state["length"] = usual + 0.05 * (min(length, 2 * usual) - usual)
    shortening = _CLIP * usual / length if length > _CLIP * usual else 1.0
    remaining = 1 - state["iteration"] / run.n_iterations
    state["iteration"] = count = state["iteration"] + 1
    pace = run.learning_rate * min(count / _WARM_UP, 1) * min(remaining / _DECAYING_SHARE, 1)

    for name, parameter in parameters.items():
        gradient = gradients[name] * shortening
        mean, square = state[f"{name} moments"]
        mean += (1 - _MOMENTUM) * (gradient - mean)
        if parameter.rotated:
            left = _basis(state, f"{name} rows", gradient)
            right = _basis(state, f"{name} columns", gradient.mT)
            gradient, mean = left.mT @ gradient @ right, left.mT @ mean @ right
        square += (1 - _MEMORY) * (gradient * gradient - square)
        step = mean / np.sqrt(np.maximum(square / (1 - _MEMORY**count), mean * mean) + 1e-30)
        state[name] -= (
            parameter.rate * pace * (left @ step @ right.mT if parameter.rotated else step)
        )


def _basis(state: State, key: str, gradient: Array) -> Array:
    """Track the covariance between a gradient's rows, and return its recent eigenvectors."""
    state[key] = _MEMORY * state.get(key, 0.0) + gradient @ gradient.mT
    if state["iteration"] < _REFRESH // 2 or state["iteration"] % _REFRESH == 0:
        state[f"{key} basis"] = np.linalg.eigh(state[key])[1]
    basis: Array = state[f"{key} basis"]
    return basis
