"""A folder's images as a sequence that a learner can read one at a time."""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import overload

import numpy as np

from convcode.core.checks import all_finite
from convcode.core.types import Array
from convcode.files.find import Paths, UnreadableFile, find_files
from convcode.files.images import IMAGE_SUFFIXES, read_headers, read_images
from convcode.files.images_types import MAX_PIXELS, Image
from convcode.filters.intensity import luminance


class ImageFolder(Sequence[Array]):
    """Every plane of some image files, each read when it is asked for.

    Files of one dtype keep their values. Otherwise integers are scaled to 0..1 by their bit depth,
    so that all are in the same units. Alpha is left out, and each channel that is not a colour
    counts as a grey image.

    Parameters
    ----------
    inputs : path or iterable of paths
        Files, and folders to search.
    color : bool, optional
        Whether to give ``(height, width, 3)`` RGB or ``(height, width)`` luminance. By default
        RGB if every file is.
    max_pixels : int
        The most pixels that a file may have.

    Attributes
    ----------
    paths : list of Path
    color : bool
    """

    def __init__(
        self, inputs: Paths, *, color: bool | None = None, max_pixels: float = MAX_PIXELS
    ) -> None:
        self.paths, self._max_pixels = find_files(inputs, IMAGE_SUFFIXES), max_pixels
        # For each image: its file, its place there, and its header.
        self._parts = [
            (path, index, header)
            for path in self.paths
            for index, header in enumerate(read_headers(path, max_pixels=max_pixels))
        ]
        headers = [header for *_, header in self._parts]
        self.color = all(header.color for header in headers) if color is None else color
        self._mixed = len({header.dtype for header in headers}) > 1
        counts = (math.prod(h.shape[:-3]) * (1 if h.color else h.shape[-1]) for h in headers)
        self._starts = [0, *itertools.accumulate(counts)]
        self._last: tuple[object, list[Image]] = (None, [])

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> Array: ...
    @overload
    def __getitem__(self, index: slice) -> list[Array]: ...
    def __getitem__(self, index: int | slice) -> Array | list[Array]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        index = range(len(self))[index]
        part = bisect.bisect_right(self._starts, index) - 1
        path, place, _ = self._parts[part]
        cached, images = self._last
        if cached != path:
            images = read_images(path, max_pixels=self._max_pixels)
            self._last = path, images
        image = images[place]
        planes = image.pixels.reshape(-1, *image.pixels.shape[-3:])
        number, channel = divmod(index - self._starts[part], 1 if image.color else planes.shape[-1])
        plane: Array = planes[number] if image.color else planes[number, ..., channel]
        if not all_finite(plane):
            raise UnreadableFile(path, "holds NaN or infinite values; inpaint them first")
        if self._mixed:
            plane = plane.astype(np.result_type(plane, np.float32)) / (image.white or 1)
        if image.color and not self.color:
            return luminance(plane)
        return np.dstack([plane] * 3) if self.color and not image.color else plane.copy()
