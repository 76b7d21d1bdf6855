"""Patch models whose energy is a pooled potential, and so an MRF without overlap."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from sklearn.utils.validation import check_is_fitted

from convcode import mrf
from convcode.core.checks import check_integer, check_number, check_shape
from convcode.core.types import Array, RandomState, State
from convcode.patches.base import PatchModel
from convcode.patches.run import Run
from convcode.patches.spherical import NORM_RANGE, Radial
from convcode.patches.whitening import centred_chunks, control_gain, headroom, restore_gain

_MASS_SAMPLES = 4000
_MAX_DRAWS = 200


class PooledModel(PatchModel):
    """A patch model with a normalised density.

    With y the responses, and g the whitened components that PCA discarded,

        energy = Σ_j weights_j (epsilons_j + pooling_j · |y|^norm)^exponents_j + |g|²/2.

    Attributes
    ----------
    pooling_ : ndarray of shape (n_pools, n_components)
    weights_, epsilons_, exponents_ : ndarray of shape (n_pools,)
    norm_ : float
    log_partition_ : float
        The log of the first term's normaliser, over y.
    """

    _ARRAYS: ClassVar[dict[str, str]] = PatchModel._ARRAYS | {
        "pooling_": "jk",
        "weights_": "j",
        "epsilons_": "j",
        "exponents_": "j",
        "norm_": "",
        "log_partition_": "",
    }

    def pool(self, X: ArrayLike) -> Array:
        """Return the pooled outputs (pooling · |y|^norm)^(1/norm): the model's complex cells."""
        responses = self._responses(self._check_patches(X))
        pooled: Array = (np.abs(responses) ** self.norm_ @ self.pooling_.T) ** (1 / self.norm_)
        return pooled.astype(responses.dtype)

    def energy(self, X: ArrayLike) -> Array:
        """Return each patch's negative log-likelihood in nats, without the constant."""
        patches = self._check_patches(X)
        potential, whitener, energies = self._potential(), self._whitener(), []
        for centred in centred_chunks(patches, self.mean_):
            whitened, rest = np.hsplit(centred @ whitener.T, [self.n_components_])
            log_det = np.zeros(len(centred))
            if self.gain_control:
                whitened, log_det = control_gain(whitened, self.gain_epsilon)
            responses = np.hstack([whitened @ self.unmixing_.T, rest])
            energies.append(potential.evaluate(responses)[0] - log_det)
        return np.concatenate(energies)

    def score_samples(self, X: ArrayLike) -> Array:
        """Return each patch's log-likelihood in nats, as a density in the units of X.

        Directions that PCA discarded count as Gaussian and those without variance are left out,
        so scores compare across models, `n_components` and `gain_control`.
        """
        energies = self.energy(X)
        log_det = np.linalg.slogdet(self.unmixing_)[1] - np.log(self.scales_).sum()
        gaussian = (len(self.scales_) - self.n_components_) / 2 * np.log(2 * np.pi)
        scores: Array = log_det - self.log_partition_ - gaussian - energies
        return scores

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Return the mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, *, random_state: RandomState = None) -> Array:
        """Draw patches from the density that `score` measures, one a row."""
        check_is_fitted(self)
        n_samples = check_integer("n_samples", n_samples)
        rng = np.random.default_rng(random_state)
        if self.gain_control:
            whitened = restore_gain(self._sample_controlled(n_samples, rng), self.gain_epsilon)
        else:
            whitened = self._sample_whitened(n_samples, rng)
        rest = rng.standard_normal((n_samples, len(self.scales_) - self.n_components_))
        return self._color(np.hstack([whitened, rest]))

    def to_mrf(self, stride: int | tuple[int, int] | None = None) -> mrf.MRF:
        """Return the Markov random field that sums `energy` over the patches of an image.

        Its kernels are the filters, followed by the directions that PCA discarded.

        Parameters
        ----------
        stride : int or pair of int, optional
            The distance between patches. By default they do not overlap, and the field is this
            very model. With 1 it is a whole-image prior for `convcode.denoise`. Its ``weight``
            allows for the overlap, and ``tuned(images)`` fits that to your images.

        Raises
        ------
        ValueError
            If the model has gain control, or its patches are not images.
        """
        check_is_fitted(self)
        if self.gain_control:
            raise ValueError(
                "a model with gain control is no Markov random field of filters and pools, as each "
                "response is divided by its whole patch's contrast; fit with gain_control=False"
            )
        if len(self.patch_shape_) not in (2, 3):
            raise ValueError(
                f"patch_shape_ is {self.patch_shape_}, and a field is a model of images; "
                "fit the model with patch_shape=(height, width)"
            )
        down, across = check_shape("stride", self.patch_shape_[:2] if stride is None else stride, 2)
        filters = np.vstack([self.components_, self._whitener()[self.n_components_ :]])
        spread = (self.axes_ * self.scales_[:, np.newaxis]).reshape(-1, *self.patch_shape_)
        # Overlapping patches count each pixel many times. On photographs 3/8 of the weight that
        # undoes this denoises best, and without overlap the model's own weight does.
        share = min(down * across / (self.patch_shape_[0] * self.patch_shape_[1]), 1)
        return mrf.MRF(
            self._as_kernels(filters),
            self._potential(),
            stride=(down, across),
            offsets=filters @ self.mean_,
            contrast=mrf.contrast(spread) * np.sqrt(len(spread)),
            weight=share * (3 + 5 * share) / 8,
            log_intensity=self.log_intensity_,
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted model from `to_state`."""
        model = super().from_state(state)
        check_number("norm_", model.norm_, at_least=NORM_RANGE[0], at_most=NORM_RANGE[1])
        for name in ("pooling_", "weights_", "epsilons_", "exponents_"):
            check_number(f"the least of {name}", getattr(model, name).min(), at_least=0)
        return model

    def _fit(self, patches: Array, n_components: int, run: Run, rng: np.random.Generator) -> None:
        rows, whitening = self._white_rows(patches, n_components, rng)
        self.unmixing_ = self._learn(rows, run, rng) @ whitening
        if self.gain_control:  # normalise over the ball that gain control maps all patches into
            n_inside = int(np.sum(headroom(self._sample_whitened(_MASS_SAMPLES, rng)) > 0))
            self.log_partition_ += float(np.log(max(n_inside, 1) / _MASS_SAMPLES))

    def _learn(self, rows: Array, run: Run, rng: np.random.Generator) -> Array:
        """Return the filters for white `rows`, and set the density of their responses."""
        raise NotImplementedError

    def _set_density(
        self,
        pooling: Array,
        norm: float,
        weights: ArrayLike,
        epsilons: ArrayLike,
        exponents: ArrayLike,
        log_partition: float,
    ) -> None:
        self.pooling_, self.norm_, self.log_partition_ = pooling, norm, log_partition
        self.weights_, self.epsilons_, self.exponents_ = (
            np.full(len(pooling), values, np.float64) for values in (weights, epsilons, exponents)
        )

    def _set_radial(self, radial: Radial) -> None:
        pooling = subspace_pooling(len(radial.weights), radial.size)
        self._set_density(pooling, *radial[1:], radial.log_partition())

    def _sample_responses(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Draw responses. This serves the models whose pools are separate subspaces."""
        size = self.n_components_ // len(self.pooling_)
        radial = Radial(size, self.norm_, self.weights_, self.epsilons_, self.exponents_)
        return radial.sample(n_samples, rng)

    def _sample_whitened(self, n_samples: int, rng: np.random.Generator) -> Array:
        whitened: Array = self._sample_responses(n_samples, rng) @ np.linalg.inv(self.unmixing_).T
        return whitened

    def _sample_controlled(self, n_samples: int, rng: np.random.Generator) -> Array:
        kept = np.empty((0, self.n_components_))
        for _ in range(_MAX_DRAWS):
            drawn = self._sample_whitened(max(n_samples - len(kept), 100), rng)
            kept = np.vstack([kept, drawn[headroom(drawn) > 0]])
            if len(kept) >= n_samples:
                return kept[:n_samples]
        raise ValueError("hardly any sample is possible under gain control; fit the model further")

    def _potential(self) -> mrf.Pooled:
        """Return the potential of the responses, followed by the components that PCA discarded."""
        ones = np.ones(len(self.scales_) - self.n_components_)
        return mrf.Pooled(
            block_diag(self.pooling_, np.diag(ones)),
            power=self.norm_,
            exponent=np.append(self.exponents_, ones * 2 / self.norm_),
            epsilon=np.append(self.epsilons_, ones * 0),
            weights=np.append(self.weights_, ones / 2),
        )


def subspace_pooling(n_subspaces: int, size: int) -> Array:
    """Return the pooling matrix that sums each run of `size` components."""
    return np.eye(n_subspaces).repeat(size, axis=1)
