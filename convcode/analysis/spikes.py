"""The spikes of a sound or time series: how often they come, and the events that they form."""

from typing import NamedTuple

import numpy as np

from convcode.core.checks import check_integer, check_number
from convcode.core.types import Array
from convcode.sparse import SparseCode

_KERNEL_TAIL, _EVENT_TAIL = 0.05, 0.002
"""The share of its energy that lies beyond each end of a kernel, and each side of an event."""


class SoundEvents(NamedTuple):
    """Boxes in time and frequency, in order of their beginning. Each field has an entry a box."""

    channel: Array
    begin: Array
    end: Array
    """In seconds, on the scale of `SparseCode.time`."""
    low: Array
    high: Array
    peak_frequency: Array
    """In Hz. The peak is that of the strongest spike."""
    n_spikes: Array
    energy: Array
    """The sum of the squared amplitudes."""


def spike_rates(code: SparseCode) -> Array:
    """Return each kernel's spikes a second, averaged over channels that are coded separately."""
    n_planes = check_series(code).n_channels // code.dictionary.n_channels
    return np.bincount(code.kernel, minlength=len(code.dictionary)) / (code.duration * n_planes)


def spike_intervals(code: SparseCode) -> list[Array]:
    """Return, for each kernel, the seconds from each spike to its next in the same channel."""
    order = np.lexsort((check_series(code).position, code.channel, code.kernel))
    kernel, channel = code.kernel[order], code.channel[order]
    same = (np.diff(kernel) == 0) & (np.diff(channel) == 0)
    intervals = np.diff(code.position[order])[same] / (code.sample_rate or 1.0)
    return np.split(intervals, np.searchsorted(kernel[1:][same], range(1, len(code.dictionary))))


def sound_events(
    code: SparseCode,
    *,
    gap: float = 0.05,
    octaves: float = 1.2,
    range_db: float = 25.0,
    min_spikes: int = 3,
) -> SoundEvents:
    """Group spikes into events, such as the calls in a field recording.

    Two spikes of a channel belong to one event if they are close in both time and frequency, or
    linked by a chain of such spikes. An event's box leaves out 0.2% of its energy on each side.

    Parameters
    ----------
    code : SparseCode
        Of a sound or time series.
    gap : float
        The longest pause within an event, in seconds.
    octaves : float
        The widest empty band within an event. The default keeps harmonics together.
    range_db : float
        Spikes this far below another of their chain, within about five gaps of it, are left out,
        so that echoes do not join one call to the next.
    min_spikes : int
        Smaller groups are left out, since noise makes a stray spike now and then.

    Returns
    -------
    SoundEvents

    Examples
    --------
    >>> from convcode import gammatones
    >>> kernels = gammatones(8, 8000, band=(500, 3000))
    >>> code = SparseCode(kernels, (8000,), [3, 4, 3], [1000, 1100, 5000], [1.0, 2.0, 1.0])
    >>> sound_events(code, min_spikes=1).n_spikes
    array([2, 1])
    """
    kernels, rate = check_series(code).dictionary, code.sample_rate or 1.0
    gap, octaves = check_number("gap", gap, at_least=0), check_number("octaves", octaves, above=0)
    min_spikes = check_integer("min_spikes", min_spikes)
    contrast = 10 ** (check_number("range_db", range_db, above=0, at_most=300) / 20)
    energies = (np.cumsum((plane**2).sum(axis=1)) for plane in kernels.planes)
    first, last = np.array(
        [np.searchsorted(e, [_KERNEL_TAIL, 1 - _KERNEL_TAIL]) for e in energies]
    ).T
    begin, end = code.position + first[code.kernel], code.position + last[code.kernel] + 1
    pause = round(min(gap * rate, code.shape[0]))
    chain = _groups(code, begin, end + pause, octaves)
    strength = np.abs(code.amplitude)
    clear = contrast * strength >= _nearby_peak(strength, chain, begin // (4 * pause + 1))
    code, begin, end = code.select(clear), begin[clear], end[clear]
    group = _groups(code, begin, end + pause, octaves)
    power, frequency = code.amplitude**2, code.frequency
    n_spikes, energy = np.bincount(group), np.bincount(group, power)
    share = np.divide(power, energy[group], out=1 / n_spikes[group], where=energy[group] > 0)

    def edge(values: Array) -> Array:
        """Return the value in each group below which its energy is negligible."""
        order = np.lexsort((values, group))
        tails = np.arange(len(energy)) + _EVENT_TAIL
        edges: Array = values[order[np.searchsorted(np.cumsum(share[order]), tails)]]
        return edges

    strongest = np.lexsort((power, group))[np.cumsum(n_spikes) - 1]
    half = kernels.bandwidths[code.kernel] / 2
    events = SoundEvents(
        code.channel[strongest],
        code.start_time + edge(begin).clip(0, code.shape[0] - 1) / rate,
        code.start_time - edge(-end).clip(-code.shape[0], -1) / rate,
        edge(frequency - half).clip(0),
        -edge(-frequency - half).clip(-rate / 2),
        frequency[strongest],
        n_spikes,
        energy,
    )
    order = np.argsort(events.begin, kind="stable")
    return SoundEvents(*(field[order[n_spikes[order] >= min_spikes]] for field in events))


def check_series(code: SparseCode) -> SparseCode:
    """Return `code` if its kernels shift in time alone."""
    if not isinstance(code, SparseCode) or code.dictionary.n_axes != 1:
        raise ValueError(f"code is {code!r}; pass the SparseCode of a sound or time series")
    return code


def _groups(code: SparseCode, begin: Array, end: Array, octaves: float) -> Array:
    """Number the chains of spikes that overlap in time and lie within `octaves` of each other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not len(code):
        return np.empty(0, np.int64)
    # Channels and kernels are laid end to end in time, where they cannot touch.
    lap = end.max() - begin.min() + 1
    n_kernels, channel = len(code.dictionary), code.channel.astype(np.int64)
    shift = lap * (channel * n_kernels + code.kernel)
    order, joined = _overlapping(begin + shift, end + shift)
    run = np.empty(len(code), np.int64)
    run[order] = np.cumsum(~joined) - 1
    firsts, lasts = order[~joined], order[np.roll(~joined, -1)]
    begins, ends = begin[firsts] + lap * channel[firsts], end[lasts] + lap * channel[firsts]
    frequency, links = code.frequency[firsts], []
    for low in np.unique(frequency):
        near = np.flatnonzero((frequency >= low) & (frequency <= low * 2 ** min(octaves, 64)))
        order, joined = _overlapping(begins[near], ends[near])
        links.append([near[order[:-1]][joined[1:]], near[order[1:]][joined[1:]]])
    pairs = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (len(firsts), len(firsts)))
    group: Array = connected_components(graph, directed=False)[1][run]
    return group


def _nearby_peak(strength: Array, group: Array, cell: Array) -> Array:
    """Return the greatest strength in each spike's group, in its cell of time or the next ones."""
    laps = cell.max(initial=0) - cell.min(initial=0) + 2
    keys, inverse = np.unique(group.astype(np.int64) * laps + cell, return_inverse=True)
    peaks = np.zeros(len(keys))
    np.maximum.at(peaks, inverse, strength)
    touching, spread = np.diff(keys) == 1, peaks.copy()
    spread[1:] = np.maximum(spread[1:], touching * peaks[:-1])
    spread[:-1] = np.maximum(spread[:-1], touching * peaks[1:])
    nearby: Array = spread[inverse]
    return nearby


def _overlapping(begin: Array, end: Array) -> tuple[Array, Array]:
    """Sort stretches by their beginning, and tell which of them overlap an earlier one."""
    order = np.argsort(begin, kind="stable")
    return order, np.r_[False, begin[order][1:] <= np.maximum.accumulate(end[order])[:-1]]
