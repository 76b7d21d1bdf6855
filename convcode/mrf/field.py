"""The Markov random field: kernels, and a potential on their responses."""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.channels import channels_last, restore_layout
from convcode.core.checks import check_array, check_integer, check_number, check_shape
from convcode.core.threads import serial_blas
from convcode.core.types import Array, RandomState, State
from convcode.mrf.placements import most_probable, total_energy
from convcode.mrf.potentials import POTENTIALS, Potential
from convcode.mrf.pyramid import Pyramid

if TYPE_CHECKING:
    from convcode.filters import FilterBank

_LEAST_CONTRAST = 0.2
"""In noise levels. A fainter image's contrast is lost in the error of measuring it."""


class MRF:
    """A Markov random field over images of any size: p(x) ∝ exp(−E(x)).

    The energy E is a potential of the kernels' responses, summed over positions. A *fixed* field
    has one energy, in the units of its training images, and sums over the placements that lie
    wholly inside the image. A *noise-conditional* field, such as the shipped priors, has a
    `Pyramid` as its potential: an energy of x / sigma for each denoising step, with the image
    reflected at its borders. Every energy is bounded below, and `denoise` takes both kinds.

    Parameters
    ----------
    kernels : array of shape (n_kernels, height, width) or (n_kernels, height, width, channels)
        In the orientation of convolution.
    potential : LogCosh, StudentT, Pooled or Pyramid
    stride : int or pair of int
        The distance between placements. With the kernels' size this is a patch model.
    offsets : array of shape (n_kernels,), optional
        Subtracted from the responses.
    contrast : float
        `convcode.mrf.contrast` of the training images. Restoration scales images to it.
    weight : float
        The w of w·E(x) + |x − y|² / 2σ², which `denoise` minimises. `tuned` finds it.
    log_intensity : bool
        Whether the field models the logarithm of its images. Restoration, which sees only local
        contrast, works on the intensities either way.

    Examples
    --------
    >>> from convcode.mrf import StudentT
    >>> field = MRF([[[1.0, -1.0]]], StudentT([1.0]))
    >>> round(field.energy([[0, 2, 2]]), 4)  # log(1 + 2²/2) + log(1 + 0²/2)
    1.0986
    """

    def __init__(
        self,
        kernels: ArrayLike,
        potential: Potential | Pyramid,
        *,
        stride: int | tuple[int, int] = 1,
        offsets: ArrayLike | None = None,
        contrast: float = 1.0,
        weight: float = 1.0,
        log_intensity: bool = False,
    ) -> None:
        array = check_array("kernels", kernels).astype(np.float64)
        if array.ndim not in (3, 4):
            raise ValueError(
                f"kernels has shape {array.shape}; pass (n_kernels, height, width) or "
                "(n_kernels, height, width, channels)"
            )
        self.kernels = array[..., 0] if array.shape[3:] == (1,) else array
        self.potential = potential
        down, across = check_shape("stride", stride, 2)
        self.stride = (down, across)
        self.offsets = None if offsets is None else check_array("offsets", offsets).astype(float)
        self.contrast = check_number("contrast", contrast, above=0)
        self.weight = check_number("weight", weight, above=0)
        self.log_intensity = bool(log_intensity)

        if isinstance(potential, Pyramid):
            if self.stride != (2, 2) or not np.array_equal(array, potential.kernels):
                raise ValueError("a Pyramid has its own kernels and stride; use MRF.conditional")
        elif not isinstance(potential, Potential):
            raise ValueError(f"potential is {potential!r}; pass a LogCosh, StudentT or Pooled")
        elif potential.n_kernels != len(array):
            raise ValueError(
                f"potential takes {potential.n_kernels} responses; pass that many kernels, "
                f"not {len(array)}"
            )
        if self.offsets is not None and self.offsets.shape != array.shape[:1]:
            raise ValueError(f"offsets has shape {self.offsets.shape}; pass one for each kernel")

    @classmethod
    def conditional(cls, pyramid: Pyramid, *, log_intensity: bool = False) -> Self:
        """Return the noise-conditional field of a `Pyramid`."""
        return cls(pyramid.kernels, pyramid, stride=2, log_intensity=log_intensity)

    @property
    def n_channels(self) -> int:
        """The number of channels that the kernels span: 1 for grey, 3 for RGB."""
        return 1 if self.kernels.ndim == 3 else int(self.kernels.shape[3])

    @property
    def is_conditional(self) -> bool:
        """Whether the energy depends on the noise level."""
        return isinstance(self.potential, Pyramid)

    def __repr__(self) -> str:
        n_kernels, *shape = self.kernels.shape
        size, potential = "×".join(map(str, shape)), type(self.potential).__name__
        return f"<MRF of {n_kernels} {size} kernels, stride {self.stride}, {potential} potential>"

    def energy(
        self,
        image: ArrayLike,
        *,
        sigma: float | None = None,
        step: int = 0,
        channel_axis: int | None = None,
    ) -> float:
        """Return E(image), the negative log-probability up to a constant.

        Parameters
        ----------
        image : array of shape (height, width) or (height, width, channels)
            A grey field sums over the channels.
        sigma : float
            The noise level in the image's units. Only a noise-conditional field needs it.
        step : int
            The denoising step whose energy a noise-conditional field gives.
        channel_axis : int, optional
            The axis of channels, if not the last.
        """
        return self._evaluate(image, sigma, step, channel_axis)[0]

    def energy_gradient(
        self,
        image: ArrayLike,
        *,
        sigma: float | None = None,
        step: int = 0,
        channel_axis: int | None = None,
    ) -> Array:
        """Return the gradient of `energy`, which takes the same arguments, in the image's shape."""
        gradient = self._evaluate(image, sigma, step, channel_axis)[1]
        return restore_layout(gradient, np.ndim(image), channel_axis)

    def _evaluate(
        self, image: ArrayLike, sigma: float | None, step: int, channel_axis: int | None
    ) -> tuple[float, Array]:
        pixels = channels_last("image", image, channel_axis)
        if self.n_channels not in (1, pixels.shape[2]):
            raise ValueError(
                f"image has {pixels.shape[2]} channels; this field needs {self.n_channels}"
            )
        if self.log_intensity:
            from convcode.filters import log_intensity

            pixels = log_intensity(pixels)
        energy, gradient = 0.0, np.empty(pixels.shape)
        with serial_blas():
            for channels in self.channel_groups(pixels.shape[2]):
                part, gradient[..., channels] = self._energy(pixels[..., channels], sigma, step)
                energy += part
        return energy, gradient / np.exp(pixels) if self.log_intensity else gradient

    def _energy(self, image: Array, sigma: float | None, step: int) -> tuple[float, Array]:
        if not isinstance(self.potential, Pyramid):
            energy, gradient = total_energy(self, image[None].astype(np.float64))
            return energy, gradient[0]
        sigma = check_number("sigma", sigma, above=0)
        if check_integer("step", step, at_least=0) >= self.potential.n_steps:
            raise ValueError(f"step is {step}; pass one below {self.potential.n_steps}")
        energy, gradient = self.potential.energy(image, step, sigma)
        return energy, gradient / np.float64(sigma)

    def channel_groups(self, n_channels: int) -> list[slice]:
        """Split an image's channels into the groups that the kernels see together."""
        return [slice(c, c + self.n_channels) for c in range(0, n_channels, self.n_channels)]

    def denoise_white(self, noisy: Array, contrasts: Array) -> Array:
        """Denoise a float32 ``(height, width, channels)`` tile in white noise of unit variance.

        This is the step that all restoration shares; `convcode.denoise` is the checked way in.
        `contrasts` holds each channel's contrast without its noise, which a fixed field needs.
        """
        result = np.empty_like(noisy)
        for channels in self.channel_groups(noisy.shape[2]):
            if isinstance(self.potential, Pyramid):
                result[..., channels] = self.potential.denoise(noisy[..., channels])
                continue
            level = max(float(np.sqrt(np.mean(contrasts[channels] ** 2))), _LEAST_CONTRAST)
            gain = self.contrast / level
            result[..., channels] = most_probable(self, noisy[..., channels], gain, self.weight)
        return result

    def tuned(self, images: Sequence[ArrayLike], *, random_state: RandomState = 0) -> Self:
        """Return this fixed field with the `weight` that best denoises crops of `images`.

        The noise is about as strong as the images' contrast.
        """
        from convcode.mrf.tuning import best_weight

        if self.is_conditional:
            raise ValueError("a noise-conditional field has no weight; use it as it is")
        field = copy(self)
        field.weight = best_weight(self, images, np.random.default_rng(random_state))
        return field

    def sample(
        self,
        shape: tuple[int, int],
        *,
        sigma: float | None = None,
        n_iterations: int = 200,
        random_state: RandomState = None,
    ) -> Array:
        """Draw an approximate sample by a Markov chain that starts from noise.

        Parameters
        ----------
        shape : (height, width)
            A colour field adds an axis of channels.
        sigma : float
            The noise level at which a noise-conditional field's chain ends. It sets the sample's
            units, and detail fainter than it is missing. The noise itself is removed.
        n_iterations : int
            Steps of annealed Langevin dynamics for a noise-conditional field, or trajectories of
            Hamiltonian Monte Carlo for a fixed one.
        random_state : int or Generator, optional

        Returns
        -------
        array
            With mean zero, since the fields say nothing about the mean.
        """
        from convcode.mrf.sampling import annealed_langevin, hamiltonian

        full = (*check_shape("shape", shape, 2), self.n_channels)
        n_iterations = check_integer("n_iterations", n_iterations)
        rng = np.random.default_rng(random_state)
        with serial_blas():
            if isinstance(self.potential, Pyramid):
                sigma = check_number("sigma", sigma, above=0)
                image = sigma * annealed_langevin(self.potential, full, n_iterations, rng)
            else:
                image = hamiltonian(self, full, n_iterations, rng)
        image -= image.mean(axis=(0, 1))
        return restore_layout(
            np.exp(image) if self.log_intensity else image, self.kernels.ndim - 1, None
        )

    def to_filter_bank(self) -> "FilterBank":
        """Return the kernels as a `FilterBank`."""
        from convcode.filters import FilterBank

        return FilterBank(
            list(self.kernels), channels=self.n_channels > 1, log_intensity=self.log_intensity
        )

    def to_state(self) -> State:
        """Return the arrays and values that `from_state` rebuilds the field from."""
        if isinstance(self.potential, Pyramid):
            shared = {"potential": "pyramid", "log_intensity": self.log_intensity}
            return self.potential.to_state() | shared
        name = next(name for name, kind in POTENTIALS.items() if isinstance(self.potential, kind))
        arguments = {f"potential_{key}": value for key, value in vars(self.potential).items()}
        return vars(self) | {"potential": name} | arguments

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a field from `to_state`."""
        if state["potential"] == "pyramid":
            return cls.conditional(Pyramid.from_state(state), log_intensity=state["log_intensity"])
        own = {key: value for key, value in state.items() if not key.startswith("potential")}
        arguments = {
            key.removeprefix("potential_"): value
            for key, value in state.items()
            if key.startswith("potential_")
        }
        return cls(potential=POTENTIALS[state["potential"]](**arguments), **own)
