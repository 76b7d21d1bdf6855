"""Driving a pursuit to its goal, and noticing when the kernels cannot get there."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convcode.sparse.pursuit import Pursuit
from convcode.sparse.spectra import Split, split


class _Pace(NamedTuple):
    step: float
    """The factor by which the threshold falls from stage to stage."""
    revisions: int
    """In each stage."""
    final_revisions: int


_TEXTBOOK, _REVISING = _Pace(0.7, 0, 0), _Pace(0.9, 2, 5)
_CHECK_EVERY = 0.75
_PRECISION = 1e-8
"""Spikes this much weaker than the first code only rounding errors."""
_FUTILE = 0.1
"""A spike this much weaker than the residual's RMS removes a hundredth of one sample."""


class Goal(NamedTuple):
    """A pursuit stops at whichever of these it reaches first."""

    threshold: float = 0.0
    energy: float = 0.0
    """Of the residual."""
    n_spikes: float = math.inf


class Watch:
    """Tells when further spikes would be wasted on a residual that the kernels do not fit.

    A pursuit with floors needs no watching, since they end it.

    Attributes
    ----------
    stalled : bool
    limit : float
        The count of spikes at which the pursuit will have stalled.
    split : Split
        The residual when it was last measured.
    """

    def __init__(self, pursuit: Pursuit, goal: Goal, signal_energy: float) -> None:
        self._pursuit, self._goal, self._signal_energy = pursuit, goal, signal_energy
        self.stalled, self.limit, self._next_check = False, math.inf, math.inf
        self._measure()

    def _measure(self) -> None:
        self.split: Split = split(self._pursuit.residual, self._pursuit.kernels)
        self.outside = self.split.outside * self._pursuit.energy

    def check(self) -> bool:
        """Look at the pursuit as it stands, and return `stalled`."""
        pursuit, target = self._pursuit, self._goal.energy
        self.stalled = pursuit.count >= self.limit
        if self.stalled or pursuit.floors is not None or pursuit.top > self._next_check:
            return self.stalled
        self._next_check = _CHECK_EVERY * pursuit.top
        if self.outside > target / 2:
            self._measure()
        inside = max(pursuit.energy - self.outside, 0.0)
        self.stalled = pursuit.top < _FUTILE * math.sqrt(inside / pursuit.residual.size)
        if self.outside > target:
            met_in_band = inside < target * (1 - self.outside / self._signal_energy)
            self.stalled |= met_in_band or pursuit.top < 2 * self.split.leak
            # Near the level of what leaks in, spikes may begin to chase it without end.
            if pursuit.top < 8 * self.split.leak:
                self.limit = min(self.limit, 3 * pursuit.count // 2 + 100)
        return self.stalled


def pursue(
    pursuit: Pursuit,
    goal: Goal,
    watch: Watch | None = None,
    report: Callable[[float], None] = lambda done: None,
) -> None:
    """Lower a threshold in stages until `goal` is met. `report` is told the fraction done."""
    pace = _REVISING if pursuit.refine else _TEXTBOOK
    first_top, first_energy = pursuit.top, pursuit.energy
    goal = goal._replace(threshold=max(goal.threshold, _PRECISION * first_top))
    if pursuit.floors is not None:
        goal = goal._replace(n_spikes=min(goal.n_spikes, pursuit.residual.size))
    threshold = shielded_until = pursuit.top
    while pursuit.top > goal.threshold and not _is_met(pursuit, goal):
        if watch and watch.check():
            goal = Goal(pursuit.top, n_spikes=pursuit.count)
            break
        if min(threshold, pursuit.top) <= shielded_until:
            shielded_until = min(threshold, pursuit.top) / 2
            pursuit.shield(shielded_until)
            if pursuit.top <= goal.threshold:
                break
        step = max(pace.step, min((goal.energy / pursuit.energy) ** 0.7, 0.98))
        threshold = max(min(threshold, pursuit.top) * step, goal.threshold)
        count = min(goal.n_spikes, watch.limit if watch else math.inf)
        pursuit.grow(threshold, goal.energy, count)
        for _ in range(pace.revisions):
            met = _is_met(pursuit, goal)
            pursuit.revise(max(threshold, pursuit.top), restless=True)
            pursuit.grow(threshold, goal.energy, count)
            if met:
                break
        report(
            max(
                math.log(first_top / threshold) / math.log(first_top / goal.threshold),
                (1 - pursuit.energy / first_energy) / (1 - goal.energy / first_energy) / 2,
                pursuit.count / goal.n_spikes,
            )
        )
    if pursuit.refine and pursuit.count:
        _settle(pursuit, goal, pace.final_revisions)


def _is_met(pursuit: Pursuit, goal: Goal) -> bool:
    return pursuit.energy <= goal.energy or pursuit.count >= goal.n_spikes


def _settle(pursuit: Pursuit, goal: Goal, rounds: int) -> None:
    """Let the spikes come to rest, and give up those that the goal can spare."""
    pursuit.refresh()
    for _ in range(rounds):
        if pursuit.energy <= goal.energy and pursuit.count:
            strengths = np.sort(np.abs(pursuit.amplitudes))
            spare = np.searchsorted(np.cumsum(strengths**2)[:-1], goal.energy - pursuit.energy)
            pursuit.revise(1.01 * strengths[spare], goal.energy)
        else:
            pursuit.revise(max(goal.threshold, pursuit.top))
        pursuit.grow(*goal)
