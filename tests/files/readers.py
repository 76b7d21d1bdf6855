"""Reading the public test images with other libraries than convcode uses for them."""

import imagecodecs
import numpy as np
import OpenImageIO as oiio
import PIL.Image
import tifffile
from PIL import ImageOps


def independent_pages(path):
    """Decode with another library than convcode's, as RGBA in 0..1."""
    pages = []
    if path.suffix in (".tif", ".tiff"):
        if "64b" in path.name:  # OpenImageIO misreads it, and its one strip is plain
            with tifffile.TiffFile(path) as file:
                offset = file.pages[0].dataoffsets[0]
            return [rgba(np.fromfile(path, "<f8", 256, offset=offset).reshape(1, 256, 1))]
        config = oiio.ImageSpec()
        config["oiio:UnassociatedAlpha"] = 1
        file = oiio.ImageInput.open(str(path), config)
        while file.seek_subimage(len(pages), 0):
            pages.append(rgba(file.read_image("float")))
        file.close()
        return pages
    if path.parent.name == "pngsuite":
        return [rgba(np.atleast_3d(imagecodecs.png_decode(path.read_bytes())))]
    with PIL.Image.open(path) as picture:
        if picture.mode.startswith("I"):
            return [rgba(np.atleast_3d(picture).astype(np.uint16))]
        return [rgba(np.asarray(ImageOps.exif_transpose(picture).convert("RGBA")))]


def rgba(samples, white=None):
    values = samples / (white or (1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max))
    alpha = values[..., -1:] if values.shape[-1] in (2, 4) else np.ones_like(values[..., :1])
    return np.dstack([values[..., [0, 1, 2] if values.shape[-1] > 2 else [0, 0, 0]], alpha])
