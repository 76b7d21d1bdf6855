"""Sparse codes as text that other programs read."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from convcode.analysis.spikes import SoundEvents
from convcode.core.atomic import atomic_path
from convcode.core.types import Array
from convcode.files.find import PathLike
from convcode.sparse import SparseCode

_ROWS = 2**16


def write_spikes(path: PathLike, code: SparseCode) -> None:
    """Write a CSV table with a row for each spike.

    For a sound or series the rows are in order of time, and the columns are ``time_s``,
    ``frequency_hz``, ``amplitude``, ``kernel``, ``channel`` and ``position``. Other codes have
    ``position_0``, ``position_1`` and so on, and neither of the first two. Indices count from 0.
    """
    columns = {"amplitude": code.amplitude, "kernel": code.kernel, "channel": code.channel}
    if code.dictionary.n_axes == 1:
        names = ("time_s", "frequency_hz") if code.sample_rate else ("time", "frequency")
        place = dict(zip(names, (code.time, code.frequency), strict=True))
        columns = place | columns | {"position": code.position}
        forms, order = ["%.7f", "%.6g"], np.argsort(place[names[0]], kind="stable")
    else:
        columns |= {f"position_{axis}": at for axis, at in enumerate(code.position.T)}
        forms, order = [], np.arange(len(code))
    forms += ["%.9g"] + ["%d"] * (len(columns) - len(forms) - 1)
    parts = np.split(order, range(_ROWS, len(order), _ROWS))
    blocks = ([column[part] for column in columns.values()] for part in parts)
    _write(path, ",".join(columns) + "\n", ",".join(forms), blocks)


def write_raven(path: PathLike, events: SoundEvents) -> None:
    """Write `convcode.analysis.sound_events` as a selection table for Raven."""
    header = (
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
        "Strongest Spike (Hz)\tSpikes\tSpike Energy\n"
    )
    form = "%d\tSpectrogram 1\t%d\t%.6f\t%.6f\t%.7g\t%.7g\t%.7g\t%d\t%.6g"
    numbers = np.arange(len(events.begin)) + 1
    _write(path, header, form, [[numbers, events.channel + 1, *events[1:]]])


def write_audacity(path: PathLike, events: SoundEvents) -> None:
    """Write `convcode.analysis.sound_events` as a label track for Audacity, with their bands."""
    numbers, channel = np.arange(len(events.begin)) + 1, events.channel + 1
    label, values = (
        ("%d, channel %d", [numbers, channel]) if events.channel.any() else ("%d", [numbers])
    )
    columns = [events.begin, events.end, *values, events.low, events.high]
    _write(path, "", f"%.6f\t%.6f\t{label}\n\\\t%.6f\t%.6f", [columns])


def write_series(path: PathLike, code: SparseCode) -> None:
    """Write the reconstruction of a sound or series as a CSV table, with a column of times."""
    names = [f"channel_{n + 1}" for n in range(code.n_channels)] if code.shape[1:] else ["value"]

    def blocks() -> Iterator[list[Array]]:
        done = 0
        for block in code.blocks():
            for part in np.split(block, range(_ROWS, len(block), _ROWS)):
                times = code.start_time + (done + np.arange(len(part))) / (code.sample_rate or 1)
                yield [times, *part.reshape(len(part), -1).T]
                done += len(part)

    header = ",".join(["time_s" if code.sample_rate else "sample", *names])
    _write(path, header + "\n", ",".join(["%.13g"] * (len(names) + 1)), blocks())


def _write(path: PathLike, header: str, form: str, blocks: Iterable[Sequence[Array]]) -> None:
    """Write each block of columns, with `form` for a row."""
    with atomic_path(path) as hidden, hidden.open("w", encoding="ascii", newline="") as file:
        file.write(header)
        for columns in blocks:
            rows = zip(*(column.tolist() for column in columns), strict=True)
            file.write(f"{form}\n" * len(columns[0]) % tuple(chain.from_iterable(rows)))
