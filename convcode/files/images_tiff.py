"""Reading TIFF: photographs, and the stacks of ImageJ and OME with their axes and pixel size."""

import itertools
import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from convcode.core.channels import MAX_IMPLICIT_CHANNELS
from convcode.core.types import Array
from convcode.files import images_exif
from convcode.files.images_types import Header, Image, Metadata, Stored, TiffLayout, split_alpha

_MAP_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42113)
_IMAGEJ_SHAPE = ("ImageJ", "images", "channels", "slices", "frames", "hyperstack")
_LOST_PIXELS = re.compile("page offset|corrupted|missing|failed to (reshape|read)|does not match")
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


class _Complaints(logging.Filter):
    """Takes tifffile's log in this thread. It logs lost pages, and goes on without them."""

    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.get_ident()
        self._messages: list[str] = []

    def filter(self, record: logging.LogRecord) -> bool:
        if record.thread == self._thread:
            self._messages.append(record.getMessage())
        return record.thread != self._thread

    def check(self) -> None:
        for message in filter(_LOST_PIXELS.search, self._messages):
            raise ValueError(f"truncated or damaged ({re.sub('<.*?> ', '', message)})")


@contextmanager
def open_images(path: Path) -> Iterator[list[Stored]]:
    """Open a TIFF file as one image for each series, or each run of pages that are alike."""
    complaints = _Complaints()
    tifffile.logger().addFilter(complaints)
    try:
        # Micro-Manager's own index would draw in the other files of an acquisition.
        with TiffFile(path, is_mmstack=False, is_ndtiff=False) as file:
            stored = list(_images(file))
            complaints.check()
            if not stored:
                raise ValueError("a TIFF file with no image in it")
            yield stored
            complaints.check()
    except tifffile.TiffFileError as error:
        raise ValueError(f"truncated or damaged ({error})") from error
    finally:
        tifffile.logger().removeFilter(complaints)


def _images(file: TiffFile) -> Iterator[Stored]:
    if not file.pages:
        return
    if file.pages.first.compression in _JPEG:  # whose decoder makes up what is missing
        last = file.pages[-1]
        ends = map(sum, zip(last.dataoffsets, last.databytecounts, strict=False))
        if max(ends) > file.filehandle.size:
            raise ValueError("truncated: it ends within its pixels")
    xml = file.ome_metadata or ""
    in_a_set = "BinaryOnly" in xml or len(set(re.findall('FileName="(.*?)"', xml))) > 1
    kind, lengths = file.series[0].kind, [len(series) for series in file.series]
    appended = kind == "shaped" and len(lengths) > 1 and max(lengths) == 1
    if in_a_set or appended or kind in ("generic", "uniform"):
        pages = [page.aspage() for page in file.pages]
        pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
        fields = _ome_sizes(_ome_images(xml)[0]) if _ome_images(xml) else {}
        layout = TiffLayout("ome", fields=fields) if xml else TiffLayout()
        for _, alike in itertools.groupby(pages, _appearance):
            first, *_ = run = list(alike)
            axes, shape = f"I{first.axes}", (len(run), *first.shape)
            yield _stored(first, axes, shape, partial(_read_pages, run), layout)
        return
    described = _ome_images(xml)
    for index, series in enumerate(file.series):
        layout = TiffLayout()
        if series.kind == "imagej":
            layout = TiffLayout("imagej", fields=_imagej_fields(file.imagej_metadata or {}))
        elif series.kind == "ome":
            layout = TiffLayout("ome", fields=_ome_fields(described[index], series.axes))
        read = partial(series.asarray, maxworkers=1)
        axes, shape = series.axes, series.shape
        if axes.endswith("QYX") and shape[-1] <= MAX_IMPLICIT_CHANNELS < shape[-3]:
            axes = f"{axes[:-3]}YXC"  # an array saved with no names for its axes, as in a .npy
        yield _stored(series.keyframe, axes, shape, read, layout)


def _appearance(page: TiffPage) -> object:
    """Return what pages must have in common to be one stack."""
    own_palette = page.index if page.photometric == PHOTOMETRIC.PALETTE else None
    return page.hash, page.tags.valueof("Orientation", 1), page.resolution, own_palette


def _read_pages(pages: list[TiffPage]) -> Array:
    stack = np.empty((len(pages), *pages[0].shape), pages[0].dtype)
    for page, plane in zip(pages, stack, strict=True):
        page.asarray(out=plane, maxworkers=1)
    return stack


def _stored(
    page: TiffPage, axes: str, shape: tuple[int, ...], read: Callable[[], Array], layout: TiffLayout
) -> Stored:
    """Describe an array of pages like `page`, whose axes in the file are `axes`."""
    photometric = _photometric(page, layout)
    if "Y" not in axes or "X" not in axes or page.dtype is None or page.dtype.kind == "c":
        raise ValueError(f"holds {page.dtype} with axes {axes}, which is not an image")
    sized = [(axis, n) for axis, n in zip(axes, shape, strict=True) if n > 1 or axis in "YX"]
    axes, shape = "".join(axis for axis, _ in sized), tuple(n for _, n in sized)
    last = [axes.index(axis) for axis in ("YXS" if "S" in axes else "YXC") if axis in axes]
    stack = [index for index in range(len(axes)) if index not in last]
    ordered = (*(shape[index] for index in stack + last), 1)[: len(stack) + 3]

    extras = enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples))
    alpha, alpha_kind = next(((i, kind) for i, kind in extras if kind in (1, 2)), (None, None))
    n_channels = ordered[-1] - (alpha is not None)
    if photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED):
        n_channels = 3
    color = n_channels == 3 and photometric > PHOTOMETRIC.MINISBLACK
    widened = page.dtype == bool or photometric == PHOTOMETRIC.PALETTE
    dtype = np.dtype(np.uint8) if widened else page.dtype.newbyteorder("=")

    def decode() -> Image:
        try:
            samples = read().reshape(shape).transpose(stack + last).reshape(ordered)
        except ValueError as error:
            raise ValueError(f"truncated or damaged ({error})") from error
        metadata = _metadata(page, replace(layout, axes=axes), photometric)
        metadata = replace(metadata, premultiplied=alpha_kind == EXTRASAMPLE.ASSOCALPHA)
        pixels, opacity = split_alpha(samples, alpha)
        image = Image(pixels, False, opacity, "".join(axes[i] for i in stack), metadata)
        return replace(_as_light(image, page, photometric), color=color)

    orientation = page.tags.valueof("Orientation", 1)
    header = Header((*ordered[:-1], n_channels), dtype, color)
    return Stored(header, decode, int(orientation) if orientation in range(1, 9) else 1)


def _photometric(page: TiffPage, layout: TiffLayout) -> int:
    """Return what the decoded samples mean, or refuse the rare meanings."""
    kind = page.photometric
    if kind == PHOTOMETRIC.YCBCR and page.compression in _JPEG:
        return PHOTOMETRIC.RGB
    if kind == PHOTOMETRIC.PALETTE and layout.flavor != "plain":
        return PHOTOMETRIC.MINISBLACK  # intensities, with a table for display only
    n_inks = page.samplesperpixel - len(page.extrasamples)
    if kind > PHOTOMETRIC.PALETTE and (kind != PHOTOMETRIC.SEPARATED or n_inks != 4):
        name = getattr(kind, "name", kind)
        raise ValueError(f"its colour encoding, {name}, is not supported; save it as RGB or grey")
    return kind


def _as_light(image: Image, page: TiffPage, photometric: int) -> Image:
    """Turn indices, inks and few-bit or inverted values into intensities."""
    pixels, alpha, metadata = image.pixels, image.alpha, image.metadata
    if photometric == PHOTOMETRIC.PALETTE:
        if page.colormap is None:
            raise ValueError("damaged: its palette is missing")
        table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        pixels = table.astype(np.uint8)[pixels[..., 0].astype(np.uint16)]
        return replace(image, pixels=pixels, metadata=replace(metadata, bits=None))
    if metadata.bits and metadata.bits < 8:
        levels = np.rint(np.linspace(0, 255, 1 << metadata.bits)).astype(np.uint8)
        pixels = levels[pixels.view(np.uint8)]
        alpha = None if alpha is None else levels[alpha.view(np.uint8)]
        metadata = replace(metadata, bits=None, tiff=replace(metadata.tiff, photometric=None))
    image = replace(image, pixels=pixels, alpha=alpha, metadata=metadata)
    if photometric == PHOTOMETRIC.MINISWHITE:
        return replace(image, pixels=inverted(image))
    if photometric == PHOTOMETRIC.SEPARATED:
        rgb = images_exif.cmyk_to_rgb(pixels[..., :4], image.white or 1, metadata.icc_profile)
        return replace(image, pixels=rgb, metadata=replace(metadata, icc_profile=None))
    return image


def inverted(image: Image) -> Array:
    """Return the pixels with black and white exchanged. Doing it twice changes nothing."""
    if image.white is None:
        return -image.pixels
    return ~image.pixels if image.pixels.dtype.kind == "i" else image.white - image.pixels


def _metadata(page: TiffPage, layout: TiffLayout, photometric: int) -> Metadata:
    tags, file = page.tags, page.parent
    resolution = None
    if "XResolution" in tags and min(page.resolution) > 0:
        resolution = (page.resolution[0], page.resolution[1], int(page.resolutionunit))
    bits = page.bitspersample if page.bitspersample in range(1, 16) else None
    own_text = layout.flavor == "plain" and not page.is_shaped
    with Path(file.filehandle.path).open("rb") as handle:
        exif = images_exif.from_tiff(
            handle, page.offset, file.byteorder, big=file.is_bigtiff, description=own_text
        )
    layout = replace(
        layout,
        tags=tuple((t.code, t.dtype, t.count, t.value, True) for t in tags if t.code in _MAP_TAGS),
        colormap=page.colormap if photometric == PHOTOMETRIC.MINISBLACK else None,
        photometric=photometric,
        compressed=page.compression != COMPRESSION.NONE,
    )
    xmp = tags.valueof("XMP")
    xmp = xmp.encode() if isinstance(xmp, str) else xmp if isinstance(xmp, bytes) else None
    return Metadata(
        resolution, page.iccprofile, exif, xmp, None if bits == 8 else bits, tiff=layout
    )


def _imagej_fields(found: dict[str, Any]) -> dict[str, Any]:
    """Return ImageJ's metadata, with a unit such as µm escaped as ImageJ itself does."""
    fields = {name: value for name, value in found.items() if name not in _IMAGEJ_SHAPE}
    for name, value in fields.items():
        if isinstance(value, str) and name not in ("Info", "Labels"):  # those two are Unicode
            fields[name] = "".join(c if c.isascii() else f"\\u{ord(c):04X}" for c in value)
    return fields


def _ome_images(xml: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(xml).findall("{*}Image") if xml else []


def _ome_sizes(image: ElementTree.Element) -> dict[str, Any]:
    """Return the size of a pixel, and the steps in depth and time, with their units."""
    facts = (fact for pixels in image.findall("{*}Pixels") for fact in pixels.attrib.items())
    return {k: v for k, v in facts if k.startswith(("PhysicalSize", "TimeIncrement"))}


def _ome_fields(image: ElementTree.Element, axes: str) -> dict[str, Any]:
    """Return an OME image's name, sizes, channels and planes, as tifffile writes them."""
    fields = _ome_sizes(image) | {k: v for k, v in image.attrib.items() if k == "Name"}
    if date := image.findtext("{*}AcquisitionDate"):
        fields["AcquisitionDate"] = date
    order = [f"The{axis}" for axis in axes if axis in "TZC"]
    sizes = [
        int(pixels.get(f"Size{key[-1]}", 1))
        for pixels in image.findall("{*}Pixels")
        for key in order
    ]
    channels = [dict(channel.attrib) for channel in image.findall("{*}Pixels/{*}Channel")]
    planes = [dict(plane.attrib) for plane in image.findall("{*}Pixels/{*}Plane")]
    planes.sort(key=lambda plane: [int(plane.get(key, 0)) for key in order])
    for name, records in (("Channel", channels), ("Plane", planes)):
        if records and (name == "Channel" or len(records) == np.prod(sizes)):
            shared = set.intersection(*map(set, records)) - {"ID", "SamplesPerPixel"}
            keys = sorted(key for key in shared if not key.startswith("The"))
            fields[name] = {key: [record[key] for record in records] for key in keys}
    return fields
