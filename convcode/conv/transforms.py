"""FFTW plans for a batch of blocks, with their buffers.

A transform is one pass per axis, and each pass writes its own axis contiguously. Laid out so,
FFTW's estimated plans run as fast as its measured ones, take under a millisecond to make, and give
the same bits in every process.
"""

import importlib.machinery
import importlib.util
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from convcode.core.types import Array

Shape: TypeAlias = tuple[int, ...]

_ROW_PADDING = 4
"""Keeps strides off powers of two, at which a column of a block falls into one set of the cache."""
_MAX_KEPT_SAMPLES = 2**20


def _load_fftw() -> Any:
    """Load pyfftw's extension alone: its package imports SciPy and Dask, which takes 0.5 s."""
    package: Any = importlib.util.find_spec("pyfftw")
    spec: Any = importlib.machinery.PathFinder.find_spec(
        "pyfftw.pyfftw", package.submodule_search_locations
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_FFTW = _load_fftw()  # on import, which unlike a first use cannot happen on two threads at once


class Transforms:
    """Complex transforms of `count` blocks at once. Only one thread may use an instance.

    Attributes
    ----------
    blocks : array of shape (count, *block)
        The input of `forward`.
    spectra, product : arrays of shape (count, samples in a block)
        The output of `forward` and the input of `inverse`, in a private order of frequencies.
    result : array of shape (count, *kept)
        The leading samples of the output of `inverse`, which is not normalised.
    """

    def __init__(self, count: int, block: Shape, kept: Shape, dtype: np.dtype[Any]) -> None:
        last = len(block)
        size = count * math.prod(block) // min(block) * (min(block) + _ROW_PADDING)
        front, back, spectra = (_FFTW.zeros_aligned(size, dtype) for _ in range(3))

        self.blocks = source = _laid_out(front, (count, *block), last, 0)
        self._forward = []
        for axis in range(last, 1, -1):
            front, back = back, front
            target = _laid_out(front, source.shape, axis, _ROW_PADDING)
            self._forward.append(_plan(source, target, axis, "FFTW_FORWARD"))
            source = target
        self._forward.append(
            _plan(source, _laid_out(spectra, source.shape, 1, 0), 1, "FFTW_FORWARD")
        )
        self.spectra = spectra[: source.size].reshape(count, -1)

        self.product = front[: source.size].reshape(count, -1)
        source = _laid_out(front, source.shape, 1, 0)
        self._inverse = []
        for axis in range(1, last + 1):
            front, back = back, front
            target = _laid_out(front, source.shape, axis, _ROW_PADDING if axis < last else 0)
            self._inverse.append(_plan(source, target, axis, "FFTW_BACKWARD"))
            # Later passes skip the samples that wrapped around.
            source = target[(slice(None),) * axis + (slice(kept[axis - 1]),)]
        self.result = source

    def forward(self) -> None:
        """Transform `blocks` into `spectra`, overwriting `blocks`, `product` and `result`."""
        for execute in self._forward:
            execute()

    def inverse(self) -> None:
        """Transform `product` into `result`, overwriting `blocks` and `product`."""
        for execute in self._inverse:
            execute()


def _laid_out(memory: Array, shape: Shape, axis: int, padding: int) -> Array:
    """View the start of `memory` as an array whose `axis` is the contiguous one."""
    stored = (*shape[:axis], *shape[axis + 1 :], shape[axis] + padding)
    array = memory[: math.prod(stored)].reshape(stored)[..., : shape[axis]]
    return np.moveaxis(array, -1, axis)


def _plan(source: Array, target: Array, axis: int, direction: str) -> Callable[[], None]:
    flags = ("FFTW_ESTIMATE", "FFTW_DESTROY_INPUT")
    execute: Callable[[], None] = _FFTW.FFTW(source, target, (axis,), direction, flags).execute
    return execute


@lru_cache(maxsize=32)
def _idle(count: int, block: Shape, kept: Shape, dtype: np.dtype[Any]) -> list[Transforms]:
    return []


@contextmanager
def borrow(count: int, block: Shape, kept: Shape, dtype: np.dtype[Any]) -> Iterator[Transforms]:
    """Lend the calling thread a `Transforms` that no other thread holds."""
    idle = _idle(count, block, kept, dtype)
    try:
        transforms = idle.pop()
    except IndexError:
        transforms = Transforms(count, block, kept, dtype)
    yield transforms
    if transforms.spectra.size <= _MAX_KEPT_SAMPLES:
        idle.append(transforms)
