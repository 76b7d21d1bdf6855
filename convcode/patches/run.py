"""The loop that all solvers share: counting, progress, checkpoints and threads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from convcode.core.checkpoint import Checkpoint
from convcode.core.threads import thread_map
from convcode.core.types import Array, Progress, State

# A chunk of rows and its temporaries stay in a core's cache.
_CHUNK_VALUES = 2**16
_MIN_CHUNK_ROWS = 256
_MIN_CHUNKS_FOR_THREADS = 4


@dataclass
class Run:
    """One fit: `n_stages` solvers in turn, each of up to `max_iter` steps."""

    max_iter: int
    workers: int | None = 1
    n_stages: int = 1
    progress: Progress | None = None
    checkpoint: Checkpoint = field(default_factory=lambda: Checkpoint(None, {}))

    def __post_init__(self) -> None:
        self._saved = self.checkpoint.load() or {}
        self._stages: list[State] = []

    @property
    def n_iter(self) -> int:
        """The steps that the last stage took. A fit without stages is one step."""
        return int(self._stages[-1]["iteration"]) if self._stages else 1

    @property
    def converged(self) -> bool:
        """Whether the last stage converged. Those before it only give it a start."""
        return not self._stages or bool(self._stages[-1]["converged"])

    def seed(self, rng: np.random.Generator) -> int:
        """Draw the fit's seed, unless it is resumed and has one already."""
        self._seed = int(self._saved.get("seed", rng.integers(2**63)))
        return self._seed

    def iterate(self, step: Callable[[State], None], start: State) -> State:
        """Run the next stage: apply `step` to the state until it sets ``"converged"``.

        A step depends on the state alone, so that a resumed run ends where an unbroken one does.
        """
        prefix = f"{len(self._stages)}."
        state = start | {"iteration": 0, "converged": False}
        for name, value in self._saved.items():
            if name.startswith(prefix):
                state[name.removeprefix(prefix)] = value
        done = len(self._stages) * self.max_iter
        self._stages.append(state)
        while not state["converged"] and state["iteration"] < self.max_iter:
            step(state)
            state["iteration"] += 1
            self.checkpoint.save_if_due(self._state)
            self._report(done + state["iteration"])
        return state

    def finish(self) -> None:
        """Complete the progress report and delete the checkpoint."""
        self._report(self.n_stages * self.max_iter)
        self.checkpoint.remove()

    def mean(self, function: Callable[[Array], Sequence[Array]], rows: Array) -> list[Array]:
        """Average over `rows` the terms that `function` sums over a chunk of them."""
        size = max(_CHUNK_VALUES // rows.shape[1], _MIN_CHUNK_ROWS)
        chunks = np.array_split(rows, -(-len(rows) // size))
        workers = self.workers if len(chunks) >= _MIN_CHUNKS_FOR_THREADS else 1
        results = thread_map(function, chunks, workers)
        totals = [np.array(term, np.float64) for term in next(results)]
        for terms in results:
            for total, term in zip(totals, terms, strict=True):
                total += term
        return [total / len(rows) for total in totals]

    def _report(self, done: int) -> None:
        if self.progress is not None:
            self.progress(done, self.n_stages * self.max_iter)

    def _state(self) -> State:
        return {"seed": self._seed} | {
            f"{index}.{name}": value
            for index, stage in enumerate(self._stages)
            for name, value in stage.items()
        }


def cycle(rows: Array, start: int, count: int) -> Array:
    """Return `count` rows from `start` on, going round at the end; all of them if they are few."""
    if count >= len(rows):
        return rows
    return rows.take(np.arange(start, start + count), axis=0, mode="wrap")
