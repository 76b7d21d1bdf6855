"""Formats that are little more than an array: NumPy's, van Hateren's and Netpbm's."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from convcode.core.channels import MAX_IMPLICIT_CHANNELS
from convcode.core.types import Array
from convcode.files.images_types import Header, Image, Metadata, Stored
from convcode.files.writing import open_checked

VAN_HATEREN_SHAPE = (1024, 1536)


@contextmanager
def open_npy(path: Path) -> Iterator[list[Stored]]:
    """Open an array as an image. A short last axis holds channels; leading axes are a stack."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise ValueError(f"truncated, or not an array of numbers ({error})") from error
    if array.dtype.kind not in "biuf" or array.ndim < 2 or not array.size:
        raise ValueError(f"holds {array.dtype} of shape {array.shape}, which is not an image")
    has_channels = array.ndim > 2 and array.shape[-1] <= MAX_IMPLICIT_CHANNELS
    yield [_stored(array if has_channels else array[..., np.newaxis], has_channels)]


@contextmanager
def open_van_hateren(path: Path) -> Iterator[list[Stored]]:
    """Open an ``.iml`` or ``.imc`` file: big-endian 16-bit values with no header."""
    size, (height, width) = path.stat().st_size, VAN_HATEREN_SHAPE
    if size != 2 * height * width:
        raise ValueError(f"has {size:,} bytes, and a van Hateren image has {2 * height * width:,}")
    yield [_stored(np.memmap(path, ">u2", "r", shape=(height, width, 1)), False)]


def _stored(array: Array, has_channels: bool) -> Stored:
    dtype = np.dtype(np.uint8) if array.dtype == bool else array.dtype.newbyteorder("=")
    color, axes = array.shape[-1] == 3, "Q" * (array.ndim - 3)
    metadata = Metadata(channel_axis=has_channels)
    return Stored(
        Header(array.shape, dtype, color),
        lambda: Image(np.array(array, dtype, order="C"), color, None, axes, metadata),
    )


def write_npy(path: Path, samples: Array, metadata: Metadata) -> None:
    """Write samples as an array, with no axis for a single channel unless the input had one."""
    flat = samples.shape[-1] == 1 and not metadata.channel_axis
    with open_checked(path) as file:
        np.save(file, samples[..., 0] if flat else samples)


def write_netpbm(path: Path, samples: Array, metadata: Metadata) -> None:
    """Write 8- or 16-bit grey or RGB samples as a binary PGM or PPM."""
    height, width, n_channels = samples.shape
    magic = "P5" if n_channels == 1 else "P6"
    with path.open("wb") as file:
        file.write(f"{magic}\n{width} {height}\n{np.iinfo(samples.dtype).max}\n".encode())
        file.write(np.ascontiguousarray(samples, samples.dtype.newbyteorder(">")).data)
