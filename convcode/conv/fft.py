"""Overlap-save convolution of one signal with many kernels, in any number of axes."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, DTypeLike

from convcode.conv.blocks import Group, Layout, by_size, reach, schedule
from convcode.conv.borders import Border, extend, grid, region_shape, whole
from convcode.conv.tiles import Region
from convcode.conv.transforms import Shape, Transforms, borrow
from convcode.core.threads import thread_map
from convcode.core.types import Array

Store: TypeAlias = Callable[[int, Array, Array], object]
"""Called as ``store(index of the kernel, responses, part of out)``, from any worker thread."""

_BATCH_SAMPLES = 2**14
"""Small blocks are transformed this many samples at a time, which fits the second-level cache."""
_CACHED_BYTES = 2**27


def _assign(index: int, responses: Array, out: Array) -> None:
    out[...] = responses


def _accumulate(index: int, responses: Array, out: Array) -> None:
    out += responses


class _Source(NamedTuple):
    """The channels of a signal, and the region of it whose responses are wanted."""

    planes: Sequence[Array]
    region: Region
    border: Border = "constant"
    offset: float = 0.0

    def transform(
        self, strips: Sequence[Region], before: Shape, step: int, transforms: Transforms
    ) -> list[Array]:
        """Return each channel's spectra of the blocks, `step` apart, that `strips` depend on."""
        blocks, spectra = transforms.blocks, list[Array]()
        count, *lengths = blocks.shape
        lengths[-1] += (count - 1) * step
        for plane in self.planes:
            if len(strips) == 1:
                blocks[...] = 0
            for strip, lane in zip(strips, (blocks.real, blocks.imag), strict=False):
                spans = tuple(
                    slice(start := outer.start + inner.start - low, start + length)
                    for outer, inner, low, length in zip(
                        self.region, strip, before, lengths, strict=True
                    )
                )
                samples = extend(plane, spans, self.border)
                strides = (step * samples.strides[-1], *samples.strides)
                windows = as_strided(samples, lane.shape, strides, writeable=False)
                np.subtract(windows, self.offset, out=lane, dtype=np.result_type(windows, lane))
            transforms.forward()
            is_last = len(spectra) == len(self.planes) - 1
            spectra.append(transforms.spectra if is_last else transforms.spectra.copy())
        return spectra


class FFTConvolver:
    """Kernels prepared for convolution with real signals of any size.

    The response of kernel k at position p is ``Σ_u kernel_k[u] · signal[p + origin_k − u]``, summed
    over channels. Kernels of like size share each block's forward transform. Threads may share an
    instance. Arguments are not checked: that is the job of the public function.

    Parameters
    ----------
    kernels : sequence of arrays
        Real or complex, of any shapes with one number of axes.
    origins : array of shape (n_kernels, n_axes), optional
        By default ``(size − 1) // 2``, which is SciPy's ``mode="same"``.
    channels : bool
        Whether the last axis of the kernels and of every signal holds channels.
    dtype : float32 or float64
        The precision of the computation.

    Examples
    --------
    >>> FFTConvolver([np.ones(3)]).apply(np.arange(4.0)).round(3)
    array([[1., 3., 6., 5.]], dtype=float32)
    """

    def __init__(
        self,
        kernels: Sequence[Array] | Array,
        *,
        origins: ArrayLike | None = None,
        channels: bool = False,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self._kernels = [kernel if channels else kernel[..., np.newaxis] for kernel in kernels]
        self._channels = channels
        self._sizes = np.array([kernel.shape[:-1] for kernel in self._kernels])
        self._origins = (self._sizes - 1) // 2 if origins is None else np.asarray(origins)
        self._real = not any(map(np.iscomplexobj, self._kernels))
        self._complex_dtype = np.result_type(dtype, np.complex64)
        self.dtype: np.dtype[Any] = np.dtype(dtype) if self._real else self._complex_dtype
        before, after = (self._sizes - 1 - self._origins).tolist(), self._origins.tolist()
        self._groups = by_size(
            [Group((k,), tuple(before[k]), tuple(after[k])) for k in range(len(before))]
        )
        self._spectra: dict[tuple[Group, Shape], Array] = {}

    @classmethod
    def correlating(
        cls,
        kernels: Sequence[Array] | Array,
        *,
        channels: bool = False,
        dtype: DTypeLike = np.float32,
    ) -> Self:
        """Prepare ``Σ_u kernel_k[u] · signal[p + u]``: p is where the kernel's first sample lies.

        The adjoint then places a copy of each kernel at every position and adds them up.
        """
        n_axes = kernels[0].ndim - channels
        flipped = [np.flip(kernel, tuple(range(n_axes))) for kernel in kernels]
        origins = np.array([kernel.shape[:n_axes] for kernel in kernels]) - 1
        return cls(flipped, origins=origins, channels=channels, dtype=dtype)

    def apply(
        self,
        signal: Array,
        region: Region | None = None,
        *,
        border: Border = "constant",
        offset: float = 0.0,
        out: Array | Sequence[Array] | None = None,
        store: Store = _assign,
        workers: int | None = 1,
    ) -> Array:
        """Return the responses of all kernels, of shape ``(n_kernels, *region's shape)``.

        Parameters
        ----------
        signal : array
            Of any real dtype and strides. It is read a block at a time and never copied whole.
        region : tuple of slices, optional
            The positions wanted, by default the signal's own. They may lie past its ends: a
            negative start is before the first sample.
        border : str
            What lies beyond the ends; zeros by default.
        offset : float
            Subtracted from the extended signal before it is rounded to the working precision.
        out : array or sequence of arrays, optional
            Where the responses go, with any strides. It is also what is returned.
        store : callable, optional
            Puts a piece of a response into its place in `out` while it is in the cache, instead
            of a plain copy. It may overwrite the piece.
        workers : int or None
            Threads. The result does not depend on their number.
        """
        planes = list(np.moveaxis(signal, -1, 0)) if self._channels else [signal]
        region = region or whole(planes[0].shape)
        result: Any = out
        if out is None:
            result = np.empty((len(self._kernels), *region_shape(region)), self.dtype)
        self._run(_Source(planes, region, border, offset), result, store, workers)
        return result  # type: ignore[no-any-return]

    def adjoint(
        self,
        responses: Array,
        shape: Sequence[int],
        region: Region | None = None,
        *,
        workers: int | None = 1,
    ) -> Array:
        """Apply the adjoint of ``apply(signal, region)``, for real kernels and a border of zeros.

        `shape` is the signal's, without channels. The sum over kernels is taken in the frequency
        domain, so it costs one transform per kernel, as `apply` does.
        """
        starts = [span.start for span in region or whole(shape)]
        wanted = tuple(slice(-start, n - start) for start, n in zip(starts, shape, strict=True))
        result = np.zeros((self._kernels[0].shape[-1], *shape), self.dtype)
        for group, convolver in zip(self._groups, self._transposed, strict=True):
            planes = [responses[member] for member in group.members]
            convolver._run(_Source(planes, wanted), result, _accumulate, workers)
        return np.moveaxis(result, 0, -1) if self._channels else result[0]

    @cached_property
    def _transposed(self) -> list["FFTConvolver"]:
        """For each group, its flipped kernels with the roles of kernel and channel exchanged."""
        convolvers = []
        for group in self._groups:
            stack = np.array([self._in_window(member, group) for member in group.members])
            flipped = np.flip(stack.swapaxes(0, -1), tuple(range(1, stack.ndim - 1)))
            origins = [group.before] * len(flipped)
            convolvers.append(
                FFTConvolver(flipped, origins=origins, channels=True, dtype=self.dtype)
            )
        return convolvers

    def _in_window(self, index: int, group: Group) -> Array:
        """Return a kernel padded to the group's window, in which its origin is `group.after`."""
        starts = self._origins[index] - group.after
        spans = tuple(slice(low, low + n) for low, n in zip(starts, reach(group), strict=True))
        return extend(self._kernels[index], spans, "constant")

    def _spectra_of(self, group: Group, block: Shape) -> Array:
        """Return a group's spectra, of shape (kernels, channels, frequencies)."""
        spectra = self._spectra.get((group, block))
        if spectra is not None:
            return spectra
        size, n_channels = math.prod(block), self._kernels[0].shape[-1]
        spectra = np.empty((len(group.members), n_channels, size), self._complex_dtype)
        # Kernels end on sample 0, wrapping around, which puts the valid output at a block's start.
        places = np.ix_(range(n_channels), *(range(1 - length, 1) for length in reach(group)))
        with borrow(n_channels, block, block, self._complex_dtype) as transforms:
            for spectrum, member in zip(spectra, group.members, strict=True):
                transforms.blocks[...] = 0
                kernel = np.moveaxis(self._in_window(member, group), -1, 0)
                transforms.blocks[places] = kernel / size
                transforms.forward()
                spectrum[...] = transforms.spectra
        if sum(kept.nbytes for kept in list(self._spectra.values())) > _CACHED_BYTES:
            self._spectra.clear()
        self._spectra[group, block] = spectra
        return spectra

    def _run(
        self, source: _Source, out: Array | Sequence[Array], store: Store, workers: int | None
    ) -> None:
        def tasks() -> Iterator[Callable[[], None]]:
            shape, n_lanes = region_shape(source.region), 1 + self._real
            for group, layout in schedule(self._groups, shape, len(source.planes), self._real):
                spectra = self._spectra_of(group, layout.block)
                count, strips = _strips(shape, layout, n_lanes)
                while batch := list(itertools.islice(strips, n_lanes)):
                    yield partial(convolve, group, layout, spectra, count, batch)

        def convolve(
            group: Group, layout: Layout, spectra: Array, count: int, strips: Sequence[Region]
        ) -> None:
            """Convolve one strip, or with real kernels two: as real and as imaginary parts."""
            with borrow(count, layout.block, layout.step, self._complex_dtype) as transforms:
                inputs = source.transform(strips, group.before, layout.step[-1], transforms)
                result = transforms.result
                lanes = (result.real, result.imag) if self._real else (result,)
                pieces = [*itertools.chain(*map(_pieces, strips, lanes))]
                with np.errstate():
                    # Until errstate ends, NumPy works on long rows in place, not through buffers.
                    np.setbufsize(96)
                    for member, spectrum in zip(group.members, spectra, strict=True):
                        np.multiply(inputs[0], spectrum[0], out=transforms.product)
                        for channel in range(1, len(inputs)):
                            transforms.product += inputs[channel] * spectrum[channel]
                        transforms.inverse()
                        for place, responses in pieces:
                            store(member, responses, out[member][place].reshape(responses.shape))

        for _ in thread_map(lambda task: task(), tasks(), workers):
            pass


def _strips(shape: Shape, layout: Layout, n_lanes: int) -> tuple[int, Iterator[Region]]:
    """Cut the output into rows of blocks along the last axis; also return the blocks in a row."""
    *across, along = (-(-length // step) for length, step in zip(shape, layout.step, strict=True))
    n_strips = -(-along // max(_BATCH_SAMPLES // math.prod(layout.block), 1))
    if math.prod(across) == 1:
        n_strips += -n_strips % n_lanes
    count = -(-along // n_strips)
    return count, grid(shape, (*layout.step[:-1], count * layout.step[-1]))


def _pieces(strip: Region, blocks: Array) -> Iterator[tuple[Region, Array]]:
    """Yield the whole blocks of a strip and then its last part, each with its place in the output.

    The whole blocks come as one array in which the last axis of the place is split in two.
    """
    *lengths, length = region_shape(strip)
    rows = blocks.transpose(*range(1, len(strip)), 0, -1)[whole(lengths)]
    n_whole, rest = divmod(length, blocks.shape[-1])
    start, stop = strip[-1].start, strip[-1].stop
    if n_whole:
        yield (*strip[:-1], slice(start, stop - rest)), rows[..., :n_whole, :]
    if rest:
        yield (*strip[:-1], slice(stop - rest, stop)), rows[..., n_whole, :rest]
