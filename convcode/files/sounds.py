"""Reading and writing sounds and time series, a stretch at a time."""

import itertools
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from convcode.core.atomic import atomic_path
from convcode.core.checks import all_finite, check_choice, check_number
from convcode.core.types import Array
from convcode.files.find import PathLike, Paths, UnreadableFile, find_files
from convcode.files.tables import TABLE_SUFFIXES, SeriesOptions, read_series

SOUND_SUFFIXES = frozenset({
    ".aac", ".aif", ".aifc", ".aiff", ".au", ".bwf", ".caf", ".flac", ".m4a", ".mp2", ".mp3",
    ".nist", ".oga", ".ogg", ".opus", ".rf64", ".snd", ".sph", ".voc", ".w64", ".wav", ".wma",
})  # fmt: skip
"""With some that libsndfile cannot read, so that such files are named and not passed over."""
SERIES_SUFFIXES = frozenset({".npy", *TABLE_SUFFIXES})
RECORDING_SUFFIXES = SOUND_SUFFIXES | SERIES_SUFFIXES - {".txt"}
"""What a folder is searched for. A ``.txt`` there is more likely a note than a table."""

SOUND_FORMATS = {
    ".wav": ("WAV", "FLOAT"),
    ".aif": ("AIFF", "FLOAT"),
    ".aiff": ("AIFF", "FLOAT"),
    ".caf": ("CAF", "FLOAT"),
    ".w64": ("W64", "FLOAT"),
    ".flac": ("FLAC", "PCM_24"),
    ".ogg": ("OGG", "VORBIS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
"""The container and encoding that each suffix is written in."""

_BLOCK = 2**16
_SEEKS_EXACTLY = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_UNKNOWN_LENGTH = 2**62
_MAX_WAV_BYTES = 2**32 - 2**16


@dataclass(frozen=True, eq=False)
class Recording:
    """A sound or time series that stays on disk until it is sliced.

    ``recording[a:b]`` and ``np.asarray(recording)`` give float64 samples of shape ``(n,)`` or
    ``(n, channels)``. Sounds have a full scale of 1. Threads may share a recording.
    """

    path: Path
    sample_rate: float
    shape: tuple[int, ...]
    _read: Callable[[int, int], Array]
    _first: int = 0

    @property
    def start_time(self) -> float:
        """The seconds from the start of the file to the first sample."""
        return self._first / self.sample_rate

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, span: slice) -> Array:
        start, stop, step = span.indices(len(self))
        check_choice("the step of the slice", step, [1])
        samples = self._read(self._first + start, self._first + max(start, stop))
        samples = np.asarray(samples, np.float64).reshape(-1, *self.shape[1:])
        if samples.size and not all_finite(samples):
            row = self._first + start + np.argwhere(~np.isfinite(samples))[0, 0]
            raise UnreadableFile(
                self.path,
                f"sample {row} ({row / self.sample_rate:g} s) is missing or infinite; "
                "fill it in, or pick a stretch without it",
            )
        return samples

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def blocks(self) -> Iterator[Array]:
        """Yield all samples, a few seconds at a time."""
        return (self[start : start + _BLOCK] for start in range(0, len(self), _BLOCK))

    def between(self, start: float | None = None, end: float | None = None) -> "Recording":
        """Return the stretch from `start` to `end`, in seconds from this one's first sample."""
        low = round(check_number("start", start or 0, at_least=0) * self.sample_rate)
        high = len(self) if end is None else round(check_number("end", end) * self.sample_rate)
        high = min(high, len(self))
        if low >= high:
            duration = len(self) / self.sample_rate
            raise ValueError(
                f"start is {start or 0:g} s and end is {duration if end is None else end:g} s, "
                f"which leaves nothing of the {duration:g} s in {self.path.name}"
            )
        return replace(self, shape=(high - low, *self.shape[1:]), _first=self._first + low)

    def resampled(self, sample_rate: float) -> "Recording":
        """Return the recording at another rate."""
        if check_number("sample_rate", sample_rate, above=0) == self.sample_rate:
            return self
        import soxr

        n_channels = int(np.prod(self.shape[1:]))
        stream = soxr.ResampleStream(self.sample_rate, sample_rate, n_channels, "float64")
        # The mean is kept out of the filter, which would ring where it steps to zero at the ends.
        mean = self[:_BLOCK].mean(axis=0)
        blocks = (stream.resample_chunk(block - mean) for block in self.blocks())
        end = map(partial(stream.resample_chunk, last=True), [np.empty((0, *self.shape[1:]))])
        shifted = (block + mean for block in itertools.chain(blocks, end))
        return _spooled(self.path, sample_rate, n_channels, shifted, np.float64)


def open_recording(path: PathLike, series: SeriesOptions | None = None) -> Recording:
    """Open a sound, or a time series in a ``.npy``, ``.csv``, ``.tsv`` or ``.txt`` file.

    Parameters
    ----------
    path : path
        A sound may be in any format that libsndfile reads. A lossy one is decoded once, into a
        temporary file if it is long, since seeking in it is not exact.
    series : SeriesOptions, optional
        The sample rate and the columns of a time series.

    Returns
    -------
    Recording
    """
    path, series = Path(path), series or SeriesOptions()
    if not path.is_file():
        raise UnreadableFile(path, "no such file")
    if path.suffix.lower() in SERIES_SUFFIXES:
        samples, rate = read_series(path, series)
        return _recording(path, rate, samples.shape, lambda start, stop: samples[start:stop])
    with _opened(path) as sound:
        rate, n_channels = sound.samplerate, sound.channels
        if series.sample_rate not in (None, rate):
            raise UnreadableFile(
                path, f"has its own sample rate, {rate} Hz; --sample-rate is for time series"
            )
        if sound.subtype.startswith(_SEEKS_EXACTLY) and sound.frames < _UNKNOWN_LENGTH:
            recording = _recording(path, rate, (sound.frames, n_channels), partial(_read, path))
        else:
            # After each read soundfile seeks, which upsets the MP3 decoder.
            sound.seekable = lambda: False
            blocks = itertools.takewhile(len, (sound.read(_BLOCK) for _ in itertools.count()))
            recording = _spooled(path, rate, n_channels, blocks, np.float32)
    if not series.columns:
        return recording
    picked = series.numbered(path, n_channels)

    def read(start: int, stop: int) -> Array:
        return recording[start:stop].reshape(-1, n_channels)[:, picked]

    return _recording(path, rate, (len(recording), len(picked)), read)


def read_sound(path: PathLike, series: SeriesOptions | None = None) -> tuple[Array, float]:
    """Return all samples of a sound or time series, and its sample rate. See `open_recording`."""
    recording = open_recording(path, series)
    return recording[:], recording.sample_rate


class SoundFolder(Sequence[Recording]):
    """The recordings in some files and folders, opened when they are asked for.

    Parameters
    ----------
    inputs : path or iterable of paths
        Files, and folders to search to any depth.
    resample : float, optional
        The rate in Hz to bring all recordings to. Without it their rates must agree.
    series : SeriesOptions, optional
        How to read time series.

    Attributes
    ----------
    paths : list of Path
    sample_rate : float
    """

    def __init__(
        self, inputs: Paths, *, resample: float | None = None, series: SeriesOptions | None = None
    ) -> None:
        self.paths = find_files(inputs, RECORDING_SUFFIXES)
        self._open = lru_cache(maxsize=8)(partial(_open_at, resample=resample, series=series))
        if resample is not None:
            self.sample_rate = check_number("resample", resample, above=0)
            return
        self.sample_rate = self._rate_of(self.paths[0])
        for path in self.paths[1:]:
            if not np.isclose(rate := self._rate_of(path), self.sample_rate, rtol=1e-4, atol=0):
                raise ValueError(
                    f"{self.paths[0]} is sampled at {self.sample_rate:g} Hz and {path} at "
                    f"{rate:g} Hz; bring them to one rate with --resample HZ"
                )

    def _rate_of(self, path: Path) -> float:
        if path.suffix.lower() in SERIES_SUFFIXES:
            return self._open(path).sample_rate
        with _opened(path) as sound:
            return float(sound.samplerate)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Recording:  # type: ignore[override]
        return self._open(self.paths[index])


def write_npy(path: PathLike, blocks: Iterable[Array], shape: tuple[int, ...]) -> None:
    """Write the blocks of a signal, one after another, as one float64 array of `shape`."""
    with atomic_path(path) as hidden, hidden.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(np.ascontiguousarray(block, "<f8").data)


def write_sound(path: PathLike, blocks: Callable[[], Iterable[Array]], sample_rate: float) -> None:
    """Write the samples that ``blocks()`` yields, in the format that the suffix of `path` names.

    Formats that can hold floating-point samples get them, so nothing clips. For the others a
    sound that passes full scale is turned down, with a warning that says by how much.
    """
    suffix = check_choice(f"the suffix of {path}", Path(path).suffix.lower(), SOUND_FORMATS)
    container, encoding = SOUND_FORMATS[suffix]
    if sample_rate != round(sample_rate):
        raise ValueError(
            f"the sample rate is {sample_rate:g} Hz, and {suffix} holds whole rates only; "
            "write .npy or .csv"
        )
    peak, size, n_channels = 0.0, 0, 1
    for block in blocks():
        peak, size, n_channels = max(peak, np.abs(block).max()), size + block.size, block[0].size
    gain = 1.0
    if peak > 1 and encoding == "FLOAT":
        warnings.warn(
            f"the sound peaks at {peak:.3g} times full scale; the file keeps these values, "
            "but a player may clip them",
            stacklevel=2,
        )
    elif peak > 1:
        gain = 0.999 / peak
        warnings.warn(
            f"the sound was turned down by {-20 * np.log10(gain):.2f} dB, since {suffix} would "
            "clip it; write .wav to keep its level",
            stacklevel=2,
        )
    if container == "WAV" and 4 * size > _MAX_WAV_BYTES:
        container = "RF64"
    with atomic_path(path) as hidden, hidden.open("w+b") as file:
        try:
            sound = soundfile.SoundFile(
                file, "w", round(sample_rate), n_channels, encoding, format=container
            )
            with sound:
                for block in blocks():
                    # The Vorbis encoder overflows its stack on long blocks.
                    for start in range(0, len(block), _BLOCK):
                        sound.write(gain * block[start : start + _BLOCK])
        except soundfile.LibsndfileError as error:
            raise ValueError(
                f"cannot write {n_channels} channels at {sample_rate:g} Hz as {suffix}: "
                f"{error.error_string} Write .wav instead"
            ) from error


def _open_at(path: Path, resample: float | None, series: SeriesOptions | None) -> Recording:
    recording = open_recording(path, series)
    return recording if resample is None else recording.resampled(resample)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Open a sound file, and turn libsndfile's errors into advice."""
    try:
        with path.open("rb") as file, soundfile.SoundFile(file.fileno(), closefd=False) as sound:
            yield sound
    except soundfile.LibsndfileError as error:
        reason = error.error_string.removeprefix("Error : ").rstrip(".")
        raise UnreadableFile(
            path,
            f"is damaged, or in an encoding that libsndfile cannot read ({reason}); "
            f"convert it first: ffmpeg -i IN{path.suffix} OUT.wav",
        ) from error


def _read(path: Path, start: int, stop: int) -> Array:
    with _opened(path) as sound:
        sound.seek(start)
        samples: Array = sound.read(stop - start)
    if len(samples) < stop - start:
        raise UnreadableFile(path, f"is cut short: it ends at sample {start + len(samples)}")
    return samples


def _recording(
    path: Path, rate: float, shape: tuple[int, ...], read: Callable[[int, int], Array]
) -> Recording:
    if not shape[0]:
        raise UnreadableFile(path, "holds no samples")
    return Recording(path, float(rate), shape[:1] if shape[1:] == (1,) else shape, read)


def _spooled(
    path: Path, rate: float, n_channels: int, blocks: Iterable[Array], dtype: type[np.floating]
) -> Recording:
    """Keep `blocks` for reading at random: in memory if they are few, else in a temporary file."""
    spool, lock = tempfile.SpooledTemporaryFile(2**24), threading.Lock()  # noqa: SIM115
    frame = n_channels * np.dtype(dtype).itemsize

    def read(start: int, stop: int) -> Array:
        with lock:
            spool.seek(start * frame)
            return np.frombuffer(bytearray(spool.read((stop - start) * frame)), dtype)

    weakref.finalize(read, spool.close)
    for block in blocks:
        spool.write(block.astype(dtype).tobytes())
    return _recording(path, rate, (spool.tell() // frame, n_channels), read)
