"""Matching pursuit on a signal too long for its correlations to fit in memory.

Every second chunk is coded first, looking past both its ends and keeping only its own spikes. The
chunks between then code what those left, and may revise their neighbours' spikes, so there is no
seam. All chunks share one threshold, which a trial on excerpts predicts from the goal.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from convcode.conv.tiles import tiles
from convcode.core.threads import thread_map
from convcode.core.types import Array
from convcode.sparse.grid import BLOCK, Events, join, no_events
from convcode.sparse.pursuit import Pursuit
from convcode.sparse.source import Source
from convcode.sparse.stopping import Goal, Watch, pursue

CHUNK_CORRELATIONS = 2**23
"""The float32 correlations in one chunk, unless its kernels or channels need more."""

_AIM = 0.95
"""Of the predicted threshold: spikes are cheaper to drop than to add in another pass."""
_CLOSE, _LANDED = 0.8, 0.995
"""Shares of the allowed residual energy. The first spares another pass, the second ends the job."""
_MAX_PASSES = 8


class ChunkedPursuit:
    """The spikes of a long signal, and passes over it that change them.

    Parameters
    ----------
    source : Source
    start : callable
        Makes a `Pursuit` from a residual, with the keywords `allowed` and `events`.
    workers : int or None
    """

    def __init__(self, source: Source, start: Callable[..., Pursuit], workers: int | None) -> None:
        self._source, self._start, self._workers = source, start, workers
        kernels = source.kernels
        self._reach = kernels.reach[0]
        self._halo = 2 * self._reach
        per_row = len(kernels) * math.prod(source.shape[1:]) // kernels.n_channels
        size = max(CHUNK_CORRELATIONS // per_row, 12 * self._reach + 4 * BLOCK)
        self._cores = [tile.core[0] for tile in tiles(source.shape[:1], size)]
        self.events, self.energy = no_events(kernels.n_axes), source.energy

    def run(self, goal: Goal, excerpts: Array, report: Callable[[float], None]) -> Watch:
        """Code the signal to `goal`. The result tells whether the kernels fell short of it."""
        threshold, watch = self._trial(goal, excerpts)
        if watch.stalled:
            goal = goal._replace(threshold=threshold)
        self._pass(threshold, report)
        for _ in range(_MAX_PASSES):
            count, before = len(self.events.amplitude), self.energy
            if before <= goal.energy or count >= goal.n_spikes or threshold <= goal.threshold:
                break
            shortfall = max(
                (goal.energy / before) ** 0.7, ((count + 1) / goal.n_spikes) ** 0.7, 0.5
            )
            threshold = max(_AIM * shortfall * threshold, goal.threshold)
            self._pass(threshold)
            if goal.energy and before - self.energy < 0.1 * (before - goal.energy):
                watch.stalled = threshold < math.sqrt(self.energy / math.prod(self._source.shape))
                if watch.stalled:
                    break
        self._land(goal)
        return watch

    def _trial(self, goal: Goal, excerpts: Array) -> tuple[float, Watch]:
        """Code the excerpts, faded and joined, to their share of the goal."""
        length = excerpts.shape[2]
        ends = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
        fade = np.sin(np.pi / 2 * np.minimum(64 * ends / length, 1)) ** 2
        faded = excerpts * fade.reshape(-1, *[1] * (excerpts.ndim - 3))
        pursuit = self._start(np.concatenate(faded, axis=1))
        self._refine = pursuit.refine
        share = excerpts.size / math.prod(self._source.shape)
        scaled = Goal(goal.threshold, share * goal.energy, np.ceil(share * goal.n_spikes))
        watch = Watch(pursuit, scaled, max(share * self._source.energy, pursuit.energy))
        if goal.energy or goal.n_spikes < math.inf or (goal.threshold and watch.outside):
            pursue(pursuit, scaled, watch)
            if watch.stalled:
                return pursuit.top, watch
            if pursuit.top > goal.threshold:
                return max(_AIM * pursuit.top, goal.threshold), watch
        return goal.threshold, watch

    def _pass(self, threshold: float, report: Callable[[float], None] = lambda done: None) -> None:
        """Bring every chunk to `threshold`, from the spikes that it has."""
        done = 0
        for linking in False, True:
            cores, parts = self._cores[linking::2], []
            kept = np.ones(len(self.events.amplitude), bool)
            work = partial(self._code, threshold=threshold, linking=linking)
            for owned, events in thread_map(work, cores, self._workers):
                kept[slice(*np.searchsorted(self.events.position[:, 0], owned))] = False
                parts.append(events)
                done += 1
                report(0.95 * done / len(self._cores))
            self.events = join([self.events.take(kept), *parts]).ordered()
        self.energy = self._measure(self.events)

    def _code(self, core: slice, threshold: float, linking: bool) -> tuple[list[int], Events]:
        """Return a range of positions, and the spikes that replace those in it."""
        length = self._source.shape[0]
        first = core.start or -self._reach
        low, high = first - self._halo, core.stop + self._halo
        window = slice(max(low - BLOCK, 0), min(high + BLOCK + self._reach, length))
        pursuit = self._start(
            self._source.residual(self.events, window),
            allowed=slice(max(low - window.start, 1 - self._reach), high - window.start),
            events=self.events.within(low, high).shifted(-window.start),
        )
        pursue(pursuit, Goal(threshold))
        events = pursuit.events().shifted(window.start)
        if linking:
            return [low, high], events
        return [first, core.stop], events.ordered().within(first, core.stop)

    def _measure(self, events: Events) -> float:
        energy = partial(self._source.residual_energy, events)
        return sum(thread_map(energy, self._cores, self._workers))

    def _land(self, goal: Goal) -> None:
        """Drop the weakest spikes, as far as the goal allows."""
        if self._refine and self.energy < _CLOSE * goal.energy and len(self.events.amplitude):
            self._pass(
                _AIM * np.abs(self.events.amplitude)[self._spare(goal.energy)].max(initial=0)
            )
        share = 1.0
        for _ in range(_MAX_PASSES):
            spare = self._spare(self.energy + share * (goal.energy - self.energy), goal.n_spikes)
            if not len(spare):
                return
            kept = np.ones(len(self.events.amplitude), bool)
            kept[spare] = False
            events = self.events.take(kept)
            energy = self._measure(events)
            if energy <= goal.energy or len(kept) > goal.n_spikes:
                self.events, self.energy = events, energy
                if energy > _LANDED * goal.energy:
                    return
            else:
                share *= 0.99 * (goal.energy - self.energy) / (energy - self.energy)

    def _spare(self, energy: float, count: float = math.inf) -> Array:
        """Return the weakest spikes, without which about `energy` or at most `count` are left."""
        powers = self.events.amplitude**2
        order = np.argsort(powers)
        n_spare = np.searchsorted(np.cumsum(powers[order]), energy - self.energy)
        return order[: int(max(float(n_spare), len(order) - count))]
