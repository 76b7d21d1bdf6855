"""Filter responses as float32 TIFF or ``.npy``, written a band at a time."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from convcode.core.checks import check_choice
from convcode.core.types import Array
from convcode.files.writing import CLASSIC_TIFF_BYTES

RESPONSE_SUFFIXES = (".tif", ".tiff", ".npy")


class Bands(NamedTuple):
    """An array of responses that is computed as it is written."""

    shape: tuple[int, ...]
    parts: Iterable[Array]
    """Arrays whose samples, one after another, are those of the whole in C order."""
    axes: str = ""
    """A letter for each axis, as in tifffile: Y and X, C for bands, S for channels."""
    names: Sequence[str] = ()
    color: bool = False
    resolution: tuple[float, float, int] | None = None


def write_bands(path: Path, series: Sequence[Bands]) -> None:
    """Write responses uncompressed, in the format of the suffix. The write is not atomic."""
    suffix = check_choice("the output's suffix", path.suffix.lower(), RESPONSE_SUFFIXES)
    offsets = _start_npy(path, series) if suffix == ".npy" else _start_tiff(path, series)
    with path.open("r+b") as file:
        for offset, bands in zip(offsets, series, strict=True):
            file.seek(offset)
            for part in bands.parts:
                file.write(np.ascontiguousarray(part, "<f4").data)


def _start_npy(path: Path, series: Sequence[Bands]) -> list[int]:
    if len(series) > 1:
        raise ValueError(f"holds {len(series)} separate images, and .npy only one; write a .tif")
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": series[0].shape}
        np.lib.format.write_array_header_1_0(file, header)
        return [file.tell()]


def _start_tiff(path: Path, series: Sequence[Bands]) -> list[int]:
    """Write all of a TIFF file but its samples, and return where each series' samples go."""
    from tifffile import TiffWriter

    size = sum(4 * math.prod(bands.shape) for bands in series)
    offsets = []
    with (
        path.open("wb") as file,
        TiffWriter(file, bigtiff=size > CLASSIC_TIFF_BYTES, byteorder="<") as tiff,
    ):
        for bands in series:
            place = tiff.write(
                shape=bands.shape,
                dtype="<f4",
                photometric="rgb" if bands.color else "minisblack",
                planarconfig="contig" if bands.axes.endswith("S") else None,
                resolution=bands.resolution and bands.resolution[:2],
                resolutionunit=bands.resolution and bands.resolution[2],
                metadata={"axes": bands.axes, "bands": list(bands.names)},
                returnoffset=True,
            )
            assert place is not None
            offsets.append(place[0])
    return offsets
