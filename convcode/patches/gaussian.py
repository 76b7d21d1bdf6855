"""Whitening as an estimator: the Gaussian model that the others are measured against."""

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checks import check_choice
from convcode.core.types import Array, RandomState
from convcode.patches.pooled import PooledModel
from convcode.patches.run import Run


class Whitener(PooledModel):
    """PCA or ZCA whitening of patches, with optional contrast gain control.

    With covariance U Λ Uᵀ, PCA applies Λ^(−1/2) Uᵀ and ZCA applies U Λ^(−1/2) Uᵀ, which keeps
    each output at its pixel. `score` is the Gaussian log-likelihood. `PatchModel` describes the
    other parameters and the attributes; its filters are those of PCA for either method.

    Parameters
    ----------
    method : {"pca", "zca"}
        `transform` returns `n_components` columns for PCA, and one for each pixel for ZCA.

    Examples
    --------
    >>> patches = np.random.default_rng(0).normal(size=(500, 4)).cumsum(axis=1)
    >>> white = Whitener(method="zca").fit_transform(patches)
    >>> np.allclose(np.cov(white.T, bias=True), np.eye(4))
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "pca",
        patch_shape: tuple[int, ...] | None = None,
        gain_control: bool = False,
        gain_epsilon: float = 0.01,
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.patch_shape = patch_shape
        self.gain_control = gain_control
        self.gain_epsilon = gain_epsilon
        self.random_state = random_state

    def transform(self, X: ArrayLike) -> Array:
        """Return the whitened patches."""
        white = self._responses(self._check_patches(X))
        return white if self.method == "pca" else white @ self._rotation().astype(white.dtype)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Undo `transform`, but for what PCA discarded."""
        white = self._check_outputs(X)
        if self.method == "zca":
            white = white @ self._rotation().T.astype(white.dtype)
        return self._patches(white)

    def _rotation(self) -> Array:
        return self.axes_[: self.n_components_]

    @property
    def _n_features_out(self) -> int:
        return self.n_components_ if self.method == "pca" else len(self.mean_)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("method", self.method, ("pca", "zca"))

    def _learn(self, rows: Array, run: Run, rng: np.random.Generator) -> Array:
        identity = np.eye(rows.shape[1])
        self._set_density(identity, 2.0, 0.5, 0.0, 1.0, len(identity) / 2 * np.log(2 * np.pi))
        return identity
