"""The course of basis pursuit: falling penalties, rounds of scans and sweeps, and when to stop."""

import math
from collections.abc import Callable
from typing import NamedTuple

from convcode.core.types import Array
from convcode.sparse.descent import Descent

MAX_SWEEPS = 200_000

_FIRST_LEVEL, _NEXT_LEVEL = 0.15, 0.3
"""The penalty starts at this share of the largest correlation, and falls by this factor a round."""
_SWEEPS = (8, 40, 2000)
"""A round's fewest sweeps, the most it spends to match the cost of a scan, and the most of all."""
_GROWTH = 0.5
"""A round adds this share to the sweeps so far, so that its gain says how much is left."""
_UNSETTLED = 0.01
"""While a round gains this share of the objective, the last one's momentum does harm."""


class Outcome(NamedTuple):
    """How a minimisation ended."""

    penalty: float
    excess: float
    """The share by which the objective lies above the optimum: an estimate, or a proven bound."""


def minimise(
    descent: Descent,
    penalty: float,
    *,
    relative: bool,
    tolerance: float,
    certify: bool = False,
    caution: float = 3000,
    report: Callable[[float], None] = lambda excess: None,
) -> Outcome:
    """Minimise under the Laplace prior, from an empty code.

    A `relative` penalty is a share of the smallest that leaves the code empty. `report` gets the
    estimated excess after each round. Few coefficients gain in fits and starts, so the estimate is
    doubled when there are `caution` of them, and raised further when there are fewer.
    """
    share = max(_FIRST_LEVEL, penalty if relative else 0)
    top, keys = descent.scan(0 if relative else penalty, share)
    penalty *= top if relative else 1
    if top <= penalty:
        return Outcome(penalty, 0.0)
    level = _FIRST_LEVEL * top
    while level > 1.5 * penalty:
        # Amplitudes move by about the penalty in a sweep, so they had better arrive early.
        _round(descent, keys, level, 2 * math.sqrt(top / level))
        descent.brake()
        report(level / penalty)
        level *= _NEXT_LEVEL
        _, keys = descent.scan(level if level > 1.5 * penalty else penalty)

    n_sweeps, objective = 0, descent.objective(penalty)
    while True:
        n_sweeps += _round(descent, keys, penalty, _GROWTH * n_sweeps)
        before, objective = objective, descent.objective(penalty)
        gain = abs(before - objective) / objective
        if gain > _UNSETTLED:
            descent.brake()
        excess = math.inf
        if not certify:
            # The gain tends to fall short of the excess, and the imbalance to pass it.
            imbalance = descent.imbalance(penalty) / objective
            excess = max(gain, 1.5 * math.sqrt(gain * imbalance), imbalance / 100)
            excess *= 1 + caution / max(len(descent.members.key), 1)
        if excess > tolerance:
            peak, keys = descent.scan(penalty)
            if (bound := descent.lower_bound(penalty, peak)) > 0:
                excess = min(excess, max(objective / bound - 1, 0))
        report(excess)
        if excess <= tolerance or n_sweeps >= MAX_SWEEPS:
            return Outcome(penalty, excess)


def _round(descent: Descent, keys: Array, penalty: float, at_least: float) -> int:
    """Admit some coefficients and sweep. Return the number of sweeps."""
    descent.admit(keys)
    fewest, balanced, most = _SWEEPS
    affordable = min(0.7 * descent.lattice.scan_cost / descent.sweep_cost, balanced)
    n_sweeps = int(min(max(fewest, affordable, at_least), most))
    descent.descend(n_sweeps, penalty)
    return n_sweeps


def relax(
    descent: Descent,
    penalty: float,
    scale: float,
    tolerance: float,
    report: Callable[[float], None],
) -> Outcome:
    """Go on to a local minimum under the Cauchy prior, in which every coefficient takes part."""
    descent.admit(descent.lattice.all_keys())
    descent.brake()
    n_sweeps, objective = 0, descent.objective(penalty, scale)
    while True:
        more = int(min(max(_SWEEPS[0], _GROWTH * n_sweeps), _SWEEPS[-1]))
        before, objective = objective, descent.descend(more, penalty, scale)
        n_sweeps += more
        excess = abs(before - objective) / objective
        report(excess)
        if excess <= tolerance or n_sweeps >= MAX_SWEEPS:
            return Outcome(penalty, excess)
