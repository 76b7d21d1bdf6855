"""The job of `convcode filter whiten` with a kernel that was learned from sounds."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from convcode.batch.job import Job, Task
from convcode.conv.tiles import tiles
from convcode.core.checks import check_choice
from convcode.core.types import Array
from convcode.files.responses import Bands, write_bands
from convcode.files.sounds import (
    SERIES_SUFFIXES,
    SOUND_FORMATS,
    SOUND_SUFFIXES,
    open_recording,
    write_sound,
)
from convcode.files.tables import SeriesOptions
from convcode.filters.whitening import Whitening

_CHUNK = 2**20


@dataclass(frozen=True)
class WhitenSoundJob(Job):
    """Whiten each sound or time series, or undo that, and write float WAV or ``.npy``.

    Attributes
    ----------
    whitening : Whitening
        With one axis and a sample rate, which every file must have.
    undo : bool
    suffix : ".wav" or ".npy"
    """

    whitening: Whitening
    undo: bool = False
    suffix: str = ".wav"

    def __post_init__(self) -> None:
        check_choice("the format for sounds", self.suffix, self.formats)

    @property
    def suffixes(self) -> Collection[str]:
        return SOUND_SUFFIXES | {".npy"}

    @property
    def formats(self) -> Collection[str]:
        return (*SOUND_FORMATS, ".npy")

    def outputs(self, source: Path) -> tuple[str, ...]:
        return (self.suffix,)

    def output_bytes(self, source: Path) -> int:
        if source.suffix.lower() in SERIES_SUFFIXES:
            return source.stat().st_size
        import soundfile

        with source.open("rb") as file:
            header = soundfile.info(file)
        return 4 * int(header.frames * header.channels) if header.frames < 2**40 else 0

    def run(self, task: Task) -> None:
        rate, reach = self.whitening.sample_rate, len(self.whitening.kernel) // 2
        is_array = task.source.suffix.lower() == ".npy"
        recording = open_recording(task.source, SeriesOptions(rate if is_array else None))
        if rate is not None and not math.isclose(recording.sample_rate, rate, rel_tol=1e-4):
            raise ValueError(
                f"is sampled at {recording.sample_rate:g} Hz, and the kernel was learned at "
                f"{rate:g} Hz; resample it, or learn a kernel at its rate"
            )
        axis = 1 if len(recording.shape) > 1 else None
        restored = None
        if self.undo:
            restored = self.whitening.undo(recording[:], channel_axis=axis, workers=task.workers)

        def blocks() -> Iterator[Array]:
            if restored is not None:
                yield restored
                return
            for _, (padded,), inner in tiles(recording.shape[:1], _CHUNK, reach):
                chunk = recording[padded]
                yield self.whitening.apply(chunk, channel_axis=axis, workers=task.workers)[inner]

        if task.outputs[0].suffix == ".npy":
            write_bands(task.outputs[0], [Bands(recording.shape, blocks())])
        else:
            write_sound(task.outputs[0], blocks, recording.sample_rate)
