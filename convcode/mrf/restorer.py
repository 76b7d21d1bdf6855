"""Running a field's denoiser over the tiles of an image, in any colour space it can take."""

from collections.abc import Callable, Sequence

import numpy as np

from convcode.conv.tiles import Tile, tiles
from convcode.core.threads import thread_map
from convcode.core.types import Array, Progress
from convcode.mrf.field import MRF
from convcode.mrf.statistics import OPPONENT, cast, contrast

TILE = 400
_WHOLE = 1.3
"""An image up to this many times `TILE` a side takes no more memory than a tile and its halo."""
HALO = 32
"""Beyond this many pixels, an image's influence on its denoising is negligible."""
_ALIGNMENT = 8
_SHRINKING = 3


class Denoiser:
    """A field, ready to remove white noise of unit variance from tiles of one image.

    A grey field sees an RGB image as three opponent channels, in which the noise is still white.
    An RGB field sees each channel of any other image by itself, as a colourless picture.
    """

    def __init__(self, field: MRF, rgb: bool) -> None:
        self.field = field
        self._colourless = not rgb and field.n_channels == 3
        self._basis = OPPONENT.astype(np.float32) if rgb and field.n_channels == 1 else None

    def tiles(self, shape: Sequence[int], halo: int = 0, multiple: int = 1) -> list[Tile]:
        """Cut an image into tiles on which the field's positions fall as on the whole image."""
        alignment = int(np.lcm.reduce([_ALIGNMENT, multiple, *self.field.stride]))
        halo += max(HALO, 2 * max(self.field.kernels.shape[1:3]))
        size = max(shape[:2]) if max(shape[:2]) <= _WHOLE * TILE else TILE
        return tiles(shape[:2], size, halo, alignment)

    def contrasts(self, samples: Sequence[Array], noise: float = 1.0) -> Array:
        """Return the contrast of each channel that the field sees, less that of white `noise`."""
        rotated = [sample if self._basis is None else sample @ self._basis.T for sample in samples]
        totals = [contrast(r[..., c] for r in rotated) for c in range(rotated[0].shape[2])]
        signal: Array = np.sqrt(np.maximum(np.square(totals) - 2 * noise**2, 0))
        return signal

    def __call__(self, noisy: Array, contrasts: Array) -> Array:
        """Denoise a float32 ``(height, width, channels)`` tile."""
        if self._colourless:
            grey = OPPONENT[0].astype(np.float32)
            planes = (noisy[..., None] * grey).reshape(*noisy.shape[:2], -1)
            planes = self.field.denoise_white(planes, np.outer(contrasts, grey).ravel())
            return np.matmul(planes.reshape(*noisy.shape, 3), grey, out=np.empty_like(noisy))
        if self._basis is None:
            return self.field.denoise_white(noisy, contrasts)
        denoised: Array = self.field.denoise_white(noisy @ self._basis.T, contrasts) @ self._basis
        return denoised

    def at_two_scales(self, noisy: Array, contrasts: Array) -> Array:
        """Denoise a tile, taking the low frequencies from the denoising of a smaller copy.

        They hold little of white noise, but the blotches of a camera's, which are wider than the
        field's reach.
        """
        from scipy.fft import dctn, idctn

        height, width = (-(-n // _SHRINKING) for n in noisy.shape[:2])
        plane = {"axes": (0, 1), "norm": "ortho"}  # which keeps the noise's variance
        small = idctn(dctn(noisy, **plane)[:height, :width], **plane)
        coarse = dctn(self(small, _SHRINKING * contrasts), **plane)
        fine = dctn(self(noisy, contrasts), **plane)
        radius = np.hypot(np.arange(height)[:, None] / height, np.arange(width) / width)
        share = np.interp(radius, [0.2, 0.7], [1, 0])[..., None]
        fine[:height, :width] += share * (coarse - fine[:height, :width])
        denoised: Array = idctn(fine, **plane)
        return denoised


def restore_tiles(
    restore: Callable[[Tile], Array],
    pieces: Sequence[Tile],
    out: Array,
    workers: int | None,
    progress: Progress | None,
) -> Array:
    """Fill `out` with ``restore(tile)``, which covers the tile's padded region."""

    def store(tile: Tile) -> None:
        out[tile.core] = cast(restore(tile)[tile.inner], out.dtype)

    for done, _ in enumerate(thread_map(store, pieces, workers), 1):
        if progress is not None:
            progress(done, len(pieces))
    return out
