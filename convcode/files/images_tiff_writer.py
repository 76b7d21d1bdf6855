"""Writing TIFF in the flavour, axis order and bit depth that the images were read in."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffWriter

from convcode.files import images_exif
from convcode.files.images_tiff import inverted
from convcode.files.images_types import Image
from convcode.files.writing import CLASSIC_TIFF_BYTES, open_checked

_XMP = 700


def write(path: Path, images: Sequence[Image]) -> None:
    """Write each image as a series of pages."""
    first = images[0]
    flavor = first.metadata.tiff.flavor
    if flavor == "imagej" and (len(images) > 1 or first.pixels.dtype.char not in "BHhf"):
        flavor = "plain"
    size = sum(i.pixels.nbytes + (0 if i.alpha is None else i.alpha.nbytes) for i in images)
    big = size > CLASSIC_TIFF_BYTES and flavor != "imagej"
    camera = {} if big else images_exif.subdirectories(images_exif.parse(first.metadata.exif))
    with (
        open_checked(path) as file,
        TiffWriter(
            file, bigtiff=big, byteorder="<", imagej=flavor == "imagej", ome=flavor == "ome"
        ) as writer,
    ):
        for image in images:
            options = _options(image, flavor)
            if image is first:
                options["extratags"] += [(pointer - 1, "I", 1, 0, True) for pointer in camera]
            writer.write(**options)
    if camera:
        _append_directories(path, camera)


def _options(image: Image, flavor: str) -> dict[str, Any]:
    """Return the arguments of tifffile's ``write`` for one image."""
    metadata, layout = image.metadata, image.metadata.tiff
    photometric, n_colors = PHOTOMETRIC.MINISBLACK, 1
    if image.color or (layout.photometric == PHOTOMETRIC.RGB and image.pixels.shape[-1] > 3):
        photometric, n_colors = PHOTOMETRIC.RGB, 3
    elif layout.photometric == PHOTOMETRIC.MINISWHITE:
        photometric, image = PHOTOMETRIC.MINISWHITE, replace(image, pixels=inverted(image))
    data, axes = image.samples(), image.axes + "YXS"
    options: dict[str, Any] = {}
    if data.shape[-1] == 1:
        data, axes = data[..., 0], axes[:-1]
    elif sorted(layout.axes) == sorted(image.axes + "YXC") and "C" not in image.axes:
        data, axes = np.moveaxis(data, -1, layout.axes.index("C")), layout.axes
    else:
        extras = [0] * (image.pixels.shape[-1] - n_colors)
        extras += [] if image.alpha is None else [1 if metadata.premultiplied else 2]
        options |= {"planarconfig": "contig", "extrasamples": extras or None}
    if flavor != "plain":  # these know no unnamed axis
        axes = axes.replace("I", "Z").replace("Q", "Z")

    exif = images_exif.parse(metadata.exif)
    texts = {
        int(tag): text.encode("latin-1", "replace")  # the bytes that Pillow read
        for tag in images_exif.DESCRIPTIVE_TAGS
        if isinstance(text := exif.get(tag), str)
    }
    description, software = texts.pop(270, None), texts.pop(305, False)
    tags = [*layout.tags, *((tag, "s", 0, text, True) for tag, text in texts.items())]
    tags += [(_XMP, "B", len(metadata.xmp), metadata.xmp, True)] if metadata.xmp else []
    named = flavor != "plain" or set(axes) - set("IYXS")
    options |= {
        "metadata": {**layout.fields, "axes": axes} if named else None,
        "description": None if named else description,
        "software": software,
        "iccprofile": metadata.icc_profile,
        "colormap": layout.colormap,
        "extratags": tags,
    }
    if metadata.resolution:
        options |= {"resolution": metadata.resolution[:2], "resolutionunit": metadata.resolution[2]}
    if metadata.bits and data.dtype == np.uint16:
        options["bitspersample"] = metadata.bits
    elif layout.compressed and flavor != "imagej":
        options |= {"compression": "zlib", "compressionargs": {"level": 4}, "maxworkers": 1}
        options["predictor"] = data.dtype.kind != "f" and data.itemsize < 8
    return options | {"data": data, "photometric": photometric}


def _append_directories(path: Path, directories: dict[int, dict[int, object]]) -> None:
    """Add the EXIF and GPS directories, which tifffile cannot write.

    It has written a stand-in for each pointer, under the code just below, which is now replaced.
    """
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    with TiffFile(path) as tiff:
        entries = {pointer: tiff.pages.first.tags[pointer - 1].offset for pointer in directories}
    with path.open("r+b") as file:
        for pointer, tags in directories.items():
            directory = ImageFileDirectory_v2(group=pointer)
            directory.update(tags)
            file.write(bytes(file.seek(0, 2) % 2))
            offset = file.tell()
            file.write(directory.tobytes(offset))
            file.seek(entries[pointer])
            file.write(struct.pack("<HHII", pointer, 4, 1, offset))
