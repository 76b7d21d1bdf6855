"""The horizontal product model: structure times a contrast mask, pixel by pixel."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from convcode.core.checks import check_integer, check_number
from convcode.core.types import Array, RandomState, State
from convcode.mrf import LogCosh
from convcode.patches.annealing import Parameter, along_sphere, anneal, move_on_sphere
from convcode.patches.base import PatchModel
from convcode.patches.run import Run
from convcode.patches.solver import independent_start

MASK_FLOOR = 0.1
"""The constant part of every mask, in units of a whitened pixel."""

_LEARNING_UPDATES = 8
_INFERENCE_UPDATES = 40
_CHUNK_ROWS = 512


class HorizontalProductModel(PatchModel):
    """Two linear models multiplied: sparse structure A s, and a non-negative mask B t.

    A patch, whitened by ZCA, is x = (A s) · m with m = B t + 0.1. With s = W (x / m), fitting
    maximises over W, B ≥ 0 and each patch's t ≥ 0

        L = −Σ log cosh s + log|det W| − Σ log m − penalty · Σ t.

    L is not a likelihood, as t is optimised and not integrated out, so the model has `objective`
    in place of `score`. `PatchModel` describes the other parameters and the attributes.

    Parameters
    ----------
    n_masks : int
        Columns of B; 4 to 16 suit images.
    penalty : float
        Makes the masks' weights t sparse.
    max_iter : int
        The most rounds, of 50 small batches each.
    tol : float
        A round that improves L by less than this share halves the step size. The fit has
        converged after five halvings.

    Attributes
    ----------
    masks_ : ndarray of shape (n_masks, n_features)
        The columns of B, of unit norm.

    Examples
    --------
    >>> patches = np.random.default_rng(0).laplace(size=(200, 4))
    >>> model = HorizontalProductModel(n_masks=2, tol=0.1, random_state=0).fit(patches)
    >>> model.transform(patches).shape  # four sources, then two mask weights
    (200, 6)
    """

    _ARRAYS: ClassVar[dict[str, str]] = PatchModel._ARRAYS | {"masks_": "jd"}

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_masks: int = 8,
        penalty: float = 0.1,
        patch_shape: tuple[int, ...] | None = None,
        max_iter: int = 200,
        tol: float = 1e-3,
        random_state: RandomState = None,
        workers: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_masks = n_masks
        self.penalty = penalty
        self.patch_shape = patch_shape
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.workers = workers

    def transform(self, X: ArrayLike) -> Array:
        """Return each patch's sources s, followed by its mask weights t."""
        patches = self._check_patches(X)
        product = self._product(self.unmixing_, self.masks_, patches.dtype)
        outputs = []
        for white in self._white_chunks(patches):
            weights = product.infer(white, _INFERENCE_UPDATES)
            outputs.append(np.hstack([white / product.mask(weights) @ product.filters.T, weights]))
        return np.vstack(outputs)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the patches with these sources and mask weights, less what PCA discarded."""
        outputs = self._check_outputs(X)
        sources, weights = np.hsplit(outputs, [self.n_components_])
        check_number("the least mask weight in X", weights.min(), at_least=0)
        mask = self._product(self.unmixing_, self.masks_, np.float64).mask(weights)
        white = sources @ np.linalg.inv(self.unmixing_).T @ self.axes_[: self.n_components_] * mask
        # The sources say nothing of the directions in which no patch varies, such as the mean.
        # The structure had as much of each as made the product lack them.
        flat = np.linalg.svd(self.axes_)[2][len(self.axes_) :]
        if len(flat):
            for row, factors in zip(white, mask, strict=True):
                row -= np.linalg.solve(flat * factors @ flat.T, flat @ row) @ flat * factors
        return self._color(white @ self.axes_.T).astype(outputs.dtype)

    def objective(self, X: ArrayLike, y: None = None) -> float:
        """Return the mean of L. It serves as the `scoring` of a `GridSearchCV`."""
        patches = self._check_patches(X)
        product = self._product(self.unmixing_, self.masks_, patches.dtype)
        total = sum(
            len(white) * product.slope(white, product.infer(white, _INFERENCE_UPDATES))[0]
            for white in self._white_chunks(patches)
        )
        return float(np.linalg.slogdet(self.unmixing_)[1] - total / len(patches))

    def sample(self, n_samples: int = 1, *, random_state: RandomState = None) -> Array:
        """Draw patches, with s of density sech(s)/π and t exponential of rate `penalty`."""
        check_is_fitted(self)
        n_samples = check_integer("n_samples", n_samples)
        rng = np.random.default_rng(random_state)
        sources = np.arcsinh(rng.standard_cauchy((n_samples, self.n_components_)))
        weights = rng.exponential(1 / self.penalty, (n_samples, len(self.masks_)))
        return self.inverse_transform(np.hstack([sources, weights]))

    @property
    def _n_features_out(self) -> int:
        return self.n_components_ + len(self.masks_)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_integer("n_masks", self.n_masks)
        check_number("penalty", self.penalty, above=0)

    def _n_stages(self) -> int:
        return 2

    def _white_chunks(self, patches: Array) -> list[Array]:
        white = self._project(patches, self.axes_.T @ self._whitener())
        return np.array_split(white, -(-len(white) // _CHUNK_ROWS))

    def _product(self, unmixing: Array, masks: Array, dtype: np.typing.DTypeLike) -> "Product":
        axes = self.axes_[: len(unmixing)].astype(dtype)
        return Product(unmixing.astype(dtype) @ axes, axes, masks.astype(dtype), self.penalty)

    def _fit(self, patches: Array, n_components: int, run: Run, rng: np.random.Generator) -> None:
        def slope(values: State, batch: Array) -> tuple[float, State]:
            masks = values["masks"]
            product = self._product(values["W"], masks, np.float32)
            value, by_step, by_masks = product.slope(batch, product.infer(batch, _LEARNING_UPDATES))
            by_masks = along_sphere(masks, by_masks)
            return value - np.linalg.slogdet(values["W"])[1], {"W": by_step, "masks": by_masks}

        rows = np.vstack(self._white_chunks(patches[rng.permutation(len(patches))]), dtype="f4")
        start = independent_start(rows @ self.axes_[:n_components].T.astype(np.float32), run, rng)
        masks = move_on_sphere(rng.uniform(0.5, 1, (self.n_masks, rows.shape[1])), np.zeros(1))
        parameters = {
            "W": Parameter(start, 0.03 / n_components**0.5, lambda old, step: old + step @ old),
            "masks": Parameter(masks, 0.05 / rows.shape[1] ** 0.5, move_on_sphere),
        }
        best = anneal(slope, parameters, rows, run, self.tol)
        self.unmixing_, self.masks_ = best["W"], best["masks"]


@dataclass
class Product:
    """The terms of −L that depend on a patch, for patches whitened by ZCA, one a row.

    What the structure x / m holds outside the span of `axes` counts as standard normal.
    """

    filters: Array
    axes: Array
    masks: Array
    penalty: float

    def mask(self, weights: Array) -> Array:
        """Return m for the weights t."""
        mask: Array = weights @ self.masks + MASK_FLOOR
        return mask

    def infer(self, white: Array, n_updates: int) -> Array:
        """Return the best t, by multiplicative updates from the contrast under each mask."""
        cover = np.square(self.masks)
        weights: Array = np.abs(white) @ cover.T / self.masks.sum(0).mean()
        for _ in range(n_updates):
            inverse = 1 / self.mask(weights)
            structure = white * inverse
            force = self._force(structure, np.tanh(structure @ self.filters.T))
            grow = (structure * force * inverse) @ self.masks.T
            weights *= np.clip(grow / (inverse @ self.masks.T + self.penalty), 0.25, 4)
        return weights

    def slope(self, white: Array, weights: Array) -> tuple[float, Array, Array]:
        """Return the terms' mean, and the gradients of −L in W ← (I + D) W and in the masks."""
        mask = self.mask(weights)
        structure = white / mask
        sources = structure @ self.filters.T
        energies, psi = LogCosh.shape(sources)
        outside = np.square(structure).sum() - np.square(structure @ self.axes.T).sum()
        value = energies.sum() + outside / 2 + np.log(mask).sum() + self.penalty * weights.sum()
        by_mask = (1 - structure * self._force(structure, psi)) / mask
        by_step = psi.T @ sources / len(white) - np.eye(len(self.filters))
        return float(value) / len(white), by_step, weights.T @ by_mask / len(white)

    def _force(self, structure: Array, psi: Array) -> Array:
        """Return the derivative of the structure's energy, given that of the sources'."""
        force: Array = psi @ self.filters + structure - structure @ self.axes.T @ self.axes
        return force
