"""What `convcode filter` computes from one plane of an image, as real bands."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from convcode.core.checks import check_number
from convcode.core.types import Array
from convcode.filters.bank import FilterBank
from convcode.filters.cells import Orientation, dominant_orientation
from convcode.filters.engine import WORKING_SAMPLES
from convcode.filters.gain import divisive_gain, normalize_contrast
from convcode.filters.kernels import gaussian_kernel
from convcode.filters.whitening import Whitening


@dataclass(frozen=True)
class FilterModel(ABC):
    """A way from a signal to named bands."""

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The name of each band."""

    @abstractmethod
    def bands(self, signal: Array, workers: int) -> Iterator[Array]:
        """Yield the bands of a channels-last signal, each with a last axis of channels."""

    @property
    def filters(self) -> FilterBank | None:
        """The bank behind the bands, if there is one."""
        return None

    @property
    def signed(self) -> bool:
        """Whether bands can be negative."""
        return True

    @property
    def keeps_units(self) -> bool:
        """Whether bands are proportional to the signal."""
        return False


@dataclass(frozen=True)
class ContrastGain(FilterModel):
    """Local contrast gain control, with the settings of `convcode.filters.normalize_contrast`."""

    sigma: float = 4.0
    semisaturation: float | None = None

    def __post_init__(self) -> None:
        gaussian_kernel(self.sigma)
        if self.semisaturation is not None:
            check_number("semisaturation", self.semisaturation, above=0)

    @property
    def names(self) -> Sequence[str]:
        return ["normalized"]

    def bands(self, signal: Array, workers: int) -> Iterator[Array]:
        yield normalize_contrast(
            signal,
            sigma=self.sigma,
            semisaturation=self.semisaturation,
            channel_axis=-1,
            workers=workers,
        )


@dataclass(frozen=True)
class BankResponses(FilterModel):
    """A bank's responses. A complex one becomes an even and an odd band, or one of energy.

    Attributes
    ----------
    bank : FilterBank
    energy : bool
        Whether to give complex-cell responses.
    normalization : ContrastGain, optional
        The settings of divisive normalisation across bands and space, if that is wanted.
    """

    bank: FilterBank
    energy: bool = False
    normalization: ContrastGain | None = None

    @cached_property
    def _parts(self) -> tuple[str, ...]:
        is_complex = any(map(np.iscomplexobj, self.bank.kernels))
        return ("_even", "_odd") if is_complex and not self.energy else ("",)

    @property
    def names(self) -> Sequence[str]:
        return [name + part for name in self.bank.names for part in self._parts]

    @property
    def filters(self) -> FilterBank:
        return self.bank

    @property
    def signed(self) -> bool:
        return not self.energy

    @property
    def keeps_units(self) -> bool:
        return self.normalization is None and not self.bank.log_intensity

    def bands(self, signal: Array, workers: int) -> Iterator[Array]:
        for response in self._responses(signal, workers):
            band = response[..., np.newaxis] if self.bank.channels else response
            yield from (band.real, band.imag) if np.iscomplexobj(band) else (band,)

    def _responses(self, signal: Array, workers: int) -> Iterator[Array]:
        responses = partial(
            self.bank.iter_responses, signal, energy=self.energy, channel_axis=-1, workers=workers
        )
        if self.normalization is None:
            return responses()
        # Responses too large to keep are computed twice: for the pool, and to be divided by it.
        kept = list(responses()) if len(self.bank) * signal.size <= WORKING_SAMPLES else []
        sigma, semisaturation = self.normalization.sigma, self.normalization.semisaturation
        axis = None if self.bank.channels else -1
        gain = divisive_gain(kept or responses(), sigma, semisaturation, axis, workers)
        return map(partial(np.multiply, gain.astype(np.float32)), kept or responses())


@dataclass(frozen=True)
class DominantOrientation(FilterModel):
    """The four maps of `convcode.filters.dominant_orientation`, from the cells of `bank`."""

    bank: FilterBank

    def __post_init__(self) -> None:
        if self.bank.orientations is None or self.bank.n_axes != 2:
            raise ValueError("bank has no orientations in the plane; pass a gabor_bank()")

    @property
    def names(self) -> Sequence[str]:
        return Orientation._fields

    @property
    def filters(self) -> FilterBank:
        return self.bank

    @property
    def keeps_units(self) -> bool:
        return not self.bank.log_intensity

    def bands(self, signal: Array, workers: int) -> Iterator[Array]:
        yield from dominant_orientation(signal, self.bank, channel_axis=-1, workers=workers)


@dataclass(frozen=True)
class Unwhitening(FilterModel):
    """The images that a `Whitening` turned into these, without their means."""

    whitening: Whitening

    @property
    def names(self) -> Sequence[str]:
        return ["restored"]

    def bands(self, signal: Array, workers: int) -> Iterator[Array]:
        yield self.whitening.undo(signal, channel_axis=-1, workers=workers)
