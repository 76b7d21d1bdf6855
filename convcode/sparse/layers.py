"""Deconvolutional layers: each is a sparse code of the feature maps of the one below."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np

from convcode.conv.borders import extend, whole
from convcode.core.checks import check_number, check_shape
from convcode.core.types import Array, State
from convcode.sparse.basis import basis_pursuit, check_stride
from convcode.sparse.code import SparseCode
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.learning import learn_dictionary
from convcode.sparse.source import Signal, Source, check_signal

MAX_MAP_VALUES = 2**31
"""The most values in the feature maps of one signal: 8 GB."""

_CROP_POSITIONS = 2**18
_KEPT_CODES = 32


class Layers:
    """A stack of dictionaries, after Zeiler et al. (2010).

    The first codes a signal. Each further one codes the `feature_maps` of the code below, and so
    has a channel for each kernel there. `learn_layer` builds a stack.

    Parameters
    ----------
    dictionaries : iterable of Dictionary
        From the bottom up.

    Attributes
    ----------
    dictionaries : tuple of Dictionary

    Examples
    --------
    >>> steps = Dictionary([[1, -1]])
    >>> pairs = Dictionary([[[1], [0], [0], [-1]]], channels=True)
    >>> layers = Layers([steps, pairs])
    >>> layers.features().kernels[0]
    array([ 0.5, -0.5,  0. , -0.5,  0.5])
    >>> codes = layers.encode(np.array([0, 0, 0, 1, -1, 0, -1, 1, 0, 0, 0]))
    >>> [len(code) for code in codes], layers.project(codes).position
    ([2, 1], array([3]))
    """

    def __init__(self, dictionaries: Iterable[Dictionary]) -> None:
        self.dictionaries = tuple(dictionaries)
        if not self.dictionaries or not all(isinstance(d, Dictionary) for d in self.dictionaries):
            raise ValueError(f"dictionaries is {self.dictionaries}; pass one Dictionary or more")
        for depth, upper in enumerate(self.dictionaries[1:], 1):
            lower = self.dictionaries[depth - 1]
            if not upper.channels or (upper.n_axes, upper.n_channels) != (lower.n_axes, len(lower)):
                raise ValueError(
                    f"dictionaries[{depth}] is {upper}; pass kernels with channels=True, "
                    f"{lower.n_axes} axes and a channel for each of the {len(lower)} kernels below"
                )

    def __len__(self) -> int:
        return len(self.dictionaries)

    def __repr__(self) -> str:
        return f"<Layers of {' and '.join(str(len(d)) for d in self.dictionaries)} kernels>"

    def encode(
        self,
        signal: Signal,
        penalties: Sequence[float] | None = None,
        *,
        relative_penalty: float | None = None,
        nonnegative: bool = False,
        tolerance: float = 1e-3,
        workers: int | None = None,
        **options: Any,
    ) -> list[SparseCode]:
        """Return the code of each layer, found by `basis_pursuit` from the bottom up.

        Parameters
        ----------
        signal : array or Recording
        penalties : sequence of float, optional
            One for each layer, in the signal's units.
        relative_penalty, nonnegative, tolerance, workers
            As for `basis_pursuit`, in every layer.
        **options
            Other arguments of `basis_pursuit`, such as ``smooth``, for the first layer.
        """
        if "stride" in options:
            raise ValueError("stride is fixed by the layer above; set it in the first Dictionary")
        codes: list[SparseCode] = []
        for kernels, penalty in zip(self.dictionaries, _each(penalties, len(self)), strict=True):
            code = basis_pursuit(
                feature_maps(codes[-1]) if codes else signal,
                kernels,
                penalty,
                relative_penalty=relative_penalty,
                nonnegative=nonnegative,
                tolerance=tolerance,
                workers=workers,
                **({"fit_offset": False} if codes else options),
            )
            codes.append(code)
        return codes

    def features(self, depth: int = -1) -> Dictionary:
        """Return a layer's kernels projected down to the signal: what one spike of each adds."""
        return self._projected(depth)[0]

    def project(self, codes: Sequence[SparseCode]) -> SparseCode:
        """Return the last of `encode`'s first few codes as a code of the signal, in `features`."""
        kernels = [len(code.dictionary) for code in codes]
        if not codes or kernels != [len(d) for d in self.dictionaries[: len(codes)]]:
            raise ValueError(f"codes have {kernels} kernels; pass what encode returned for {self}")
        features, norms = self._projected(len(codes) - 1)
        bottom, top = codes[0], codes[-1]
        position = top.events.position
        for kernels_below in reversed(self.dictionaries[: len(codes) - 1]):
            stride, before = _placement(kernels_below)
            position = (position - before) * stride
        return SparseCode(
            features,
            bottom.shape,
            top.kernel,
            position,
            top.amplitude * norms[top.kernel],
            offset=bottom.offset,
            baseline=bottom.baseline,
            start_time=bottom.start_time,
            channel_axis=bottom.channel_axis,
            dtype=bottom.dtype,
        )

    def _projected(self, depth: int) -> tuple[Dictionary, Array]:
        """Return `features`, and their norms before they were scaled."""
        if depth not in range(-len(self), len(self)):
            raise ValueError(
                f"depth is {depth!r}; pass 0 for the first layer, up to {len(self) - 1}"
            )
        *below, top = self.dictionaries[: depth % len(self) + 1]
        planes = list(top.planes)
        for kernels in reversed(below):
            planes = [_synthesise(plane, kernels) for plane in planes]
        first = self.dictionaries[0]
        arrays = planes if first.channels else [plane[..., 0] for plane in planes]
        features = first.replace(kernels=arrays, stride=1)
        return features, np.array([np.linalg.norm(plane) for plane in planes])

    def to_state(self) -> State:
        """Return what `convcode.save` writes."""
        return {"n_layers": len(self)} | {
            f"{depth}_{name}": value
            for depth, kernels in enumerate(self.dictionaries)
            for name, value in kernels.to_state().items()
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a stack from `to_state`'s result."""
        return cls(
            Dictionary.from_state({name.removeprefix(f"{depth}_"): state[name] for name in state})
            for depth in range(state["n_layers"])
        )


def feature_maps(code: SparseCode) -> Array:
    """Return a code's amplitudes as float32 maps, with a last axis of kernels.

    The maps have an entry for each position, in steps of the dictionary's stride. They begin
    ``(size − 1) // stride`` entries before the signal, where kernels overhang it.

    Examples
    --------
    >>> feature_maps(SparseCode(Dictionary([[1, 1]]), (3,), [0, 0], [-1, 1], [5.0, 7.0]))[:, 0]
    array([5., 0., 7., 0.], dtype=float32)
    """
    kernels = code.dictionary
    if code.n_channels != kernels.n_channels:
        raise ValueError(
            f"the kernels code {code.n_channels} channels separately; pass one channel, or kernels "
            "that span all"
        )
    stride, before = _placement(kernels)
    index, off_grid = np.divmod(code.events.position, stride)
    if off_grid.any():
        raise ValueError(f"code has spikes between the steps of {kernels}; code with its stride")
    shape = (*(before - -np.array(code.shape[: kernels.n_axes]) // stride).tolist(), len(kernels))
    check_number("the size of the feature maps", math.prod(shape), at_most=MAX_MAP_VALUES)
    maps = np.zeros(shape, np.float32)
    np.add.at(maps, (*(index + before).T, code.kernel), code.amplitude)
    return maps


def learn_layer(
    signals: Sequence[Signal],
    below: Dictionary | Layers,
    n_kernels: int = 32,
    kernel_shape: int | tuple[int, ...] = 5,
    *,
    penalties: Sequence[float] | None = None,
    relative_penalty: float | None = None,
    nonnegative: bool = False,
    smooth: int | tuple[int, ...] | None = None,
    workers: int | None = None,
    **options: Any,
) -> Layers:
    """Learn a layer on the feature maps that the layers `below` give for some signals.

    Parameters
    ----------
    signals : sequence of arrays or recordings
        With any channels last. It may be lazy. Of a signal with more than 262,144 positions, the
        middle is used.
    below : Dictionary or Layers
    n_kernels : int
    kernel_shape : int or tuple of int
        In entries of the feature maps.
    penalties : sequence of float, optional
        One for each layer, the new one included, in the signals' units.
    relative_penalty, nonnegative, smooth, workers
        As for `Layers.encode`.
    **options
        Other arguments of `learn_dictionary`: ``n_steps``, ``stride``, ``random_state``,
        ``progress``, ``checkpoint``.

    Returns
    -------
    Layers
        With one more dictionary.
    """
    if not len(signals):
        raise ValueError(f"signals is {signals!r}; pass a list of one or more signals")
    first, *rest = below.dictionaries if isinstance(below, Layers) else [below]
    lower = Layers([Source(_middle(signals, 0, first), first).kernels, *rest])
    *penalties_below, penalty = _each(penalties, len(lower) + 1)
    shared: dict[str, Any] = {
        "relative_penalty": relative_penalty,
        "nonnegative": nonnegative,
        "workers": workers,
    }

    @lru_cache(maxsize=_KEPT_CODES)
    def top_code(index: int) -> SparseCode:
        signal = _middle(signals, index, first)
        return lower.encode(signal, penalties_below, smooth=smooth, tolerance=0.01, **shared)[-1]

    class Maps(Sequence[Array]):
        def __len__(self) -> int:
            return len(signals)

        def __getitem__(self, index: Any) -> Any:
            return feature_maps(top_code(index))

    kernels = learn_dictionary(
        Maps(),
        n_kernels,
        check_shape("kernel_shape", kernel_shape, lower.dictionaries[0].n_axes),
        method="basis_pursuit",
        joint_channels=True,
        channel_axis=-1,
        penalty=penalty,
        **shared,
        **options,
    )
    return Layers([*lower.dictionaries, kernels])


def _each(penalties: Sequence[Any] | None, n_layers: int) -> list[Any]:
    """Return a penalty, or None, for each layer."""
    if penalties is not None and np.shape(penalties) != (n_layers,):
        raise ValueError(f"penalties is {penalties!r}; pass one for each of {n_layers} layers")
    return [None] * n_layers if penalties is None else list(penalties)


def _middle(signals: Sequence[Signal], index: int, kernels: Dictionary) -> Array:
    """Return as much of a signal as is learned from."""
    signal, kernels = check_signal(f"signals[{index}]", signals[index], kernels, None)
    side, stride = round(_CROP_POSITIONS ** (1 / kernels.n_axes)), _placement(kernels)[0]
    starts = np.maximum(np.array(signal.shape[: kernels.n_axes]) - side, 0) // (2 * stride) * stride
    first, *rest = (slice(start, start + side) for start in starts.tolist())
    return signal[first][:, *rest]


def _placement(kernels: Dictionary) -> tuple[Array, Array]:
    """Return the stride of a dictionary's feature maps, and their entries before the signal."""
    stride = np.array(check_stride(None, kernels))
    return stride, (np.array(kernels.reach) - 1) // stride


def _synthesise(maps: Array, kernels: Dictionary) -> Array:
    """Return all that some small feature maps add up to, with a last axis of channels."""
    stride, box = _placement(kernels)[0], whole(kernels.reach)
    planes = np.array([extend(plane, box, "constant") for plane in kernels.planes])
    shape = (np.array(maps.shape[:-1]) - 1) * stride + kernels.reach
    result = np.zeros((*shape, kernels.n_channels))
    for index in np.ndindex(maps.shape[:-1]):
        corner = index * stride
        result[tuple(map(slice, corner, corner + kernels.reach))] += np.tensordot(
            maps[index], planes, 1
        )
    return result
