"""Reading and writing image files, so that what goes in comes out."""

import math
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from convcode.core.atomic import atomic_path
from convcode.core.checks import check_choice, check_number
from convcode.core.types import Array
from convcode.files.find import PathLike, UnreadableFile
from convcode.files.images_types import MAX_PIXELS, Header, Image, Stored


class _Format(NamedTuple):
    """A format's writer, and what it can hold."""

    writer: str
    dtypes: tuple[str, ...] = ("uint8", "uint16")
    alpha: bool = False
    max_side: int = 2**31 - 1


_JPEG = _Format("images_photo:write", ("uint8",), max_side=65_500)
_PICTURES = {
    ".png": _Format("images_png:write", alpha=True),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": _Format("images_photo:write", ("uint8",), alpha=True, max_side=16_383),
    ".bmp": _Format("images_photo:write", ("uint8",)),
    **dict.fromkeys((".pgm", ".ppm", ".pnm"), _Format("images_raw:write_netpbm")),
}
_TIFF = (".tif", ".tiff")
OUTPUT_SUFFIXES = (*_TIFF, ".npy", *_PICTURES)

LOSSLESS_SUFFIX = {
    **{suffix: suffix for suffix in (*_TIFF, ".npy", ".png", ".pgm", ".ppm", ".pnm")},
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".bmp", ".tga", ".pbm"), ".png"),
    **dict.fromkeys((".gif", ".jp2", ".jxl", ".exr", ".hdr", ".pfm", ".iml", ".imc"), ".tif"),
    **dict.fromkeys((".btf", ".tf8", ".lsm", ".stk"), ".tif"),
}
"""For each suffix that is read, one whose format holds such an image without loss."""

IMAGE_SUFFIXES = frozenset(LOSSLESS_SUFFIX)


def read_images(path: PathLike, *, max_pixels: float = MAX_PIXELS) -> list[Image]:
    """Read everything in an image file, upright and at its own bit depth.

    Parameters
    ----------
    path : path
        The file. Its contents tell its format, except for ``.iml`` and ``.imc``.
    max_pixels : int
        A file whose header declares more pixels, over all its planes, is refused.

    Returns
    -------
    list of Image
        One, unless a TIFF holds several series or pages of different kinds.

    Raises
    ------
    UnreadableFile
        A `ValueError` that names the file and the cause.
    """
    with _opened(Path(path), max_pixels) as stored:
        return [_upright(part.read(), part.orientation) for part in stored]


def read_image(path: PathLike, *, max_pixels: float = MAX_PIXELS) -> Image:
    """Read a file that holds one image or stack. See `read_images`."""
    images = read_images(path, max_pixels=max_pixels)
    if len(images) > 1:
        raise UnreadableFile(path, f"holds {len(images)} separate images, where one is needed")
    return images[0]


def read_headers(path: PathLike, *, max_pixels: float = MAX_PIXELS) -> list[Header]:
    """Return the shape, dtype and colour of what `read_images` would, without decoding it."""
    with _opened(Path(path), max_pixels) as stored:
        headers = []
        for header, _, orientation in stored:
            *stack, height, width, channels = header.shape
            turned = header._replace(shape=(*stack, width, height, channels))
            headers.append(turned if orientation > 4 else header)
        return headers


@contextmanager
def _opened(path: Path, max_pixels: float) -> Iterator[list[Stored]]:
    check_number("max_pixels", max_pixels, at_least=1)
    try:
        with _open(path) as stored:
            # Up to four channels make a pixel, so that a thousand cannot slip past the limit.
            shapes = [part.header.shape for part in stored]
            size = sum(math.prod(shape[:-1]) * -(-shape[-1] // 4) for shape in shapes)
            if size > max_pixels:
                raise ValueError(
                    f"has {size:,} pixels, and the limit is {max_pixels:,.0f}; "
                    "raise it with --max-pixels"
                )
            if not all(map(math.prod, shapes)):
                raise ValueError("has no pixels")
            yield stored
    except OSError as error:
        raise UnreadableFile(path, error.strerror or f"truncated or damaged ({error})") from error
    except ValueError as error:
        raise UnreadableFile(path, str(error)) from error
    except _DECODER_ERRORS as error:
        raise UnreadableFile(path, f"truncated or damaged ({error})") from error


_DECODER_ERRORS = (
    *(ArithmeticError, EOFError, LookupError, RuntimeError, SyntaxError, TypeError),
    *(struct.error, zlib.error),
)


def _open(path: Path) -> AbstractContextManager[list[Stored]]:
    """Open `path` with the reader for its format, importing no other."""
    with path.open("rb") as file:
        start = file.read(12)
    if not start:
        raise ValueError("the file is empty")
    if path.suffix.lower() in (".iml", ".imc"):
        reader = "images_raw:open_van_hateren"
    elif start[4:8] == b"ftyp":
        raise ValueError("HEIC, AVIF and video are not supported; convert it to TIFF or PNG")
    elif start.startswith(b"\x93NUMPY"):
        reader = "images_raw:open_npy"
    elif start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        if path.suffix.lower() in (".arw", ".cr2", ".dng", ".nef", ".pef"):
            raise ValueError("a camera's raw file; develop it to a 16-bit TIFF first")
        reader = "images_tiff:open_images"
    else:
        reader = "images_photo:open_images"
    opened: AbstractContextManager[list[Stored]] = resolve_name(f"convcode.files.{reader}")(path)
    return opened


def _upright(image: Image, orientation: int) -> Image:
    """Undo an EXIF orientation."""
    rows = len(image.axes)
    flipped = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}.get(orientation, ())

    def turn(array: Array) -> Array:
        array = array.swapaxes(rows, rows + 1) if orientation > 4 else array
        return np.ascontiguousarray(np.flip(array, tuple(rows + axis for axis in flipped)))

    metadata = image.metadata
    if orientation > 4 and metadata.resolution:
        across, down, unit = metadata.resolution
        metadata = replace(metadata, resolution=(down, across, unit))
    alpha = None if image.alpha is None else turn(image.alpha)
    return replace(image, pixels=turn(image.pixels), alpha=alpha, metadata=metadata)


def check_writable(suffix: str, images: Sequence[Image]) -> None:
    """Raise `ValueError` if the format with this suffix would lose part of `images`."""
    suffix = check_choice("the output's suffix", suffix.lower(), OUTPUT_SUFFIXES)
    if suffix in _TIFF or (suffix == ".npy" and len(images) == 1):
        return
    image, form = images[0], _PICTURES.get(suffix)
    *_, height, width, n_channels = image.pixels.shape
    if form is None or len(images) > 1 or image.axes:
        lost = "several planes"
    elif n_channels > 1 and not image.color:
        lost = f"{n_channels} channels that are not red, green and blue"
    elif image.pixels.dtype.name not in form.dtypes:
        lost = f"{image.pixels.dtype} values"
    elif not form.alpha and image.alpha is not None and image.alpha.min() != image.white:
        lost = "transparency"
    elif max(height, width) > form.max_side:
        lost = f"{width} by {height} pixels"
    else:
        return
    raise ValueError(f"a {suffix} file cannot hold {lost}; write a .tif")


def write_images(path: PathLike, images: Image | Sequence[Image]) -> None:
    """Write images with their alpha, colour profile, EXIF, axes and pixel size.

    The file appears under its name only once it is complete.

    Parameters
    ----------
    path : path
        Its suffix picks the format. Only JPEG loses detail, at quality 98 with full colour.
    images : Image or sequence of Image
        What to write. Only TIFF holds more than one.

    Raises
    ------
    ValueError
        If the format cannot hold the planes, channels, bit depth or transparency.
    """
    from convcode.files import images_exif

    suffix, parts = Path(path).suffix.lower(), [images] if isinstance(images, Image) else [*images]
    if not parts:
        raise ValueError("images is empty; pass at least one Image")
    check_writable(suffix, parts)
    for index, image in enumerate(parts):
        old = image.metadata
        exif = images_exif.refreshed(old.exif, image.pixels.shape[-3:-1], old.resolution)
        metadata = replace(old, exif=exif, xmp=images_exif.upright_xmp(old.xmp))
        parts[index] = replace(image, metadata=metadata)
    with atomic_path(path) as partial:
        if suffix in _TIFF:
            resolve_name("convcode.files.images_tiff_writer:write")(partial, parts)
        elif suffix == ".npy":
            write = resolve_name("convcode.files.images_raw:write_npy")
            write(partial, parts[0].samples(), parts[0].metadata)
        else:
            write = resolve_name(f"convcode.files.{_PICTURES[suffix].writer}")
            write(partial, _picture(parts[0], _PICTURES[suffix].alpha), parts[0].metadata)


def _picture(image: Image, with_alpha: bool) -> Array:
    """Return samples as every format but TIFF has them: at full scale, and not premultiplied."""
    samples = image.samples() if with_alpha else image.pixels
    full, white = np.iinfo(samples.dtype).max, image.white or 1
    straighten = image.metadata.premultiplied and image.alpha is not None and with_alpha
    if white == full and not straighten:
        return samples
    scaled = samples * np.float32(full / white)
    if straighten:
        scaled[..., :-1] *= full / np.maximum(scaled[..., -1:], 1)
    return np.asarray(np.rint(scaled).clip(0, full), samples.dtype)
