"""What all patch models share: whitening, filters in pixel space, fitting and saving."""

import math
import os
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from convcode import filters
from convcode.core import checks
from convcode.core.checkpoint import Checkpoint, fingerprint
from convcode.core.threads import resolve_workers, serial_blas
from convcode.core.types import Array, Progress, RandomState, State
from convcode.patches.run import Run
from convcode.patches.whitening import control_gain, inverse_root, principal_axes, restore_gain

MAX_FEATURES = 8192
"""The most values a patch may have; whitening takes time in the cube of this."""

FLOATS = [np.float64, np.float32]


class PatchModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A square matrix of filters on whitened patches. The base of all patch models.

    Parameters
    ----------
    n_components : int, optional
        How many principal components to keep. By default, all that have any variance.
    patch_shape : tuple of int, optional
        How a row of X folds into a patch, channels last. By default a square, grey or RGB, if the
        number of features allows one; so for sounds name it, as ``(length,)``, or give `fit` their
        `sample_rate`.
    gain_control : bool
        Divide each whitened patch z by sqrt(gain_epsilon + mean z²) first.
    gain_epsilon : float
        In units of the mean patch's variance.
    max_iter : int
        The most iterations of each stage of the fit.
    tol : float
        When to stop; each model states how.
    random_state : int or Generator, optional
    workers : int, optional
        Threads; by default the cores this process may use. Results do not depend on it.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The filters: without gain control, the responses are ``(X - mean_) @ components_.T``.
    mixing_ : ndarray of shape (n_features, n_components)
        The basis functions, as columns.
    filters_, basis_ : ndarray of shape (n_components, *patch_shape)
        The same two, as pictures.
    mean_, axes_, scales_ : ndarray
        The mean patch, the principal axes as rows, and the standard deviation along each.
    unmixing_ : ndarray of shape (n_components, n_components)
        The filters on the whitened principal components.
    n_components_, patch_shape_, n_iter_, converged_, log_intensity_, sample_rate_
    """

    # Fitted arrays by their axes: d features, r principal axes, k components, j pools or masks.
    _ARRAYS: ClassVar[dict[str, str]] = {
        "mean_": "d",
        "axes_": "rd",
        "scales_": "r",
        "unmixing_": "kk",
    }

    n_components: int | None
    patch_shape: tuple[int, ...] | None
    gain_control: bool = False
    gain_epsilon: float = 0.01
    max_iter: int = 1
    tol: float = 0.0
    random_state: RandomState = None
    workers: int | None = None

    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        *,
        log_intensity: bool = False,
        sample_rate: float | None = None,
        progress: Progress | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Learn the model from patches, one a row.

        Parameters
        ----------
        X : array of shape (n_patches, n_features)
        y : ignored
        log_intensity : bool
            Whether the patches were drawn from the logarithm of images. X is used as it is; the
            model's filter bank and field then take the logarithm of the images they are given.
        sample_rate : float, optional
            In Hz, of the sounds that the patches were drawn from. The filter bank keeps it.
        progress : callable, optional
            Called as ``progress(done, total)``.
        checkpoint : path, optional
            Where to keep the state meanwhile. A fit that was interrupted goes on from there.

        Warns
        -----
        ConvergenceWarning
            If `max_iter` ended the fit. `converged_` says so too.
        """
        self.__dict__.pop("converged_", None)  # if this fit fails, nothing half-made can be used
        self.check_parameters()
        patches = validate_data(self, X, dtype=FLOATS, ensure_min_samples=2)
        checks.check_number("the number of features in X", patches.shape[1], at_most=MAX_FEATURES)
        self._set_origin(log_intensity, sample_rate)
        self.patch_shape_ = self._resolve_patch_shape(patches.shape[1])
        settings = self._settings() | {"data": checkpoint and fingerprint([patches])}
        resume = Checkpoint(checkpoint, settings | {"model": type(self).__name__})
        run = Run(self.max_iter, self.workers, self._n_stages(), progress, resume)
        rng = np.random.default_rng(run.seed(np.random.default_rng(self.random_state)))
        with serial_blas():
            self.mean_, self.axes_, self.scales_ = principal_axes(patches)
            self._fit(patches, self._resolve_n_components(len(self.scales_)), run, rng)
        run.finish()
        self.n_iter_, self.converged_ = run.n_iter, run.converged
        if not self.converged_:
            message = f"{type(self).__name__} has not converged in {self.max_iter} iterations"
            warnings.warn(f"{message}; raise max_iter or tol", ConvergenceWarning, stacklevel=2)
        return self

    def check_parameters(self) -> None:
        """Raise ValueError if a parameter is wrong whatever the data. `fit` calls this."""
        if self.n_components is not None:
            checks.check_integer("n_components", self.n_components)
        checks.check_choice("gain_control", self.gain_control, (False, True))
        checks.check_number("gain_epsilon", self.gain_epsilon, above=0)
        checks.check_integer("max_iter", self.max_iter)
        checks.check_number("tol", self.tol, at_least=0)
        resolve_workers(self.workers)

    def transform(self, X: ArrayLike) -> Array:
        """Return the filters' responses to patches, of shape ``(n_patches, n_components)``."""
        return self._responses(self._check_patches(X))

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the patches that have these responses, less what PCA discarded."""
        return self._patches(self._check_outputs(X))

    @property
    def n_components_(self) -> int:
        return len(self.unmixing_)

    @property
    def components_(self) -> Array:
        components: Array = self.unmixing_ @ self._whitener(self.n_components_)
        return components

    @property
    def mixing_(self) -> Array:
        kept = slice(self.n_components_)
        mixing: Array = self.axes_[kept].T * self.scales_[kept] @ np.linalg.inv(self.unmixing_)
        return mixing

    @property
    def filters_(self) -> Array:
        return self.components_.reshape(-1, *self.patch_shape_)

    @property
    def basis_(self) -> Array:
        return self.mixing_.T.reshape(-1, *self.patch_shape_)

    @property
    def kernels(self) -> Array:
        """The filters flipped into the orientation of convolution."""
        return self._as_kernels(self.components_)

    def to_filter_bank(self) -> "filters.FilterBank":
        """Return the filters as a bank, to apply at every position of a signal."""
        check_is_fitted(self)
        return filters.FilterBank(
            list(self.kernels),
            channels=len(self.patch_shape_) > 2,
            log_intensity=self.log_intensity_,
            sample_rate=self.sample_rate_,
        )

    def to_state(self) -> State:
        """Return what `convcode.save` writes."""
        check_is_fitted(self)
        facts = ("patch_shape_", "n_iter_", "converged_", "log_intensity_", "sample_rate_")
        fitted = {name: getattr(self, name) for name in (*self._ARRAYS, *facts)}
        return fitted | {"parameters": self._settings()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted model from `to_state`."""
        parameters = dict(state["parameters"])
        model = cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in parameters.items()})
        model.check_parameters()
        sizes: dict[str, int] = {}
        for name, axes in cls._ARRAYS.items():
            array = checks.check_array(name, np.ravel(state[name])).astype(np.float64)
            shape = np.shape(state[name])
            if len(shape) != len(axes) or shape != tuple(map(sizes.setdefault, axes, shape)):
                raise ValueError(f"{name} has shape {shape}, which does not fit the other arrays")
            setattr(model, name, array.reshape(shape) if shape else float(array[0]))
        model.patch_shape_ = checks.check_shape("patch_shape_", state["patch_shape_"])
        if math.prod(model.patch_shape_) != sizes["d"] or not sizes["k"] <= sizes["r"]:
            raise ValueError("the filters do not fit the patch shape")
        checks.check_number("the least of scales_", model.scales_.min(), above=0)
        model._set_origin(state["log_intensity_"], state["sample_rate_"])
        model.n_features_in_ = sizes["d"]
        model.n_iter_, model.converged_ = int(state["n_iter_"]), bool(state["converged_"])
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "converged_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fit(self, patches: Array, n_components: int, run: Run, rng: np.random.Generator) -> None:
        """Set `unmixing_` and the model's own arrays. The principal axes are known by now."""
        raise NotImplementedError

    def _n_stages(self) -> int:
        return 1

    def _set_origin(self, log_intensity: bool, sample_rate: float | None) -> None:
        if sample_rate is not None:
            sample_rate = checks.check_number("sample_rate", sample_rate, above=0)
        self.log_intensity_, self.sample_rate_ = bool(log_intensity), sample_rate

    def _settings(self) -> State:
        """Return the parameters that shape the result, in a form that JSON can hold."""
        settings = {name: np.asarray(value).tolist() for name, value in self.get_params().items()}
        settings.pop("workers", None)
        if not isinstance(settings.get("random_state"), int):
            settings.pop("random_state", None)
        return settings

    def _resolve_patch_shape(self, n_features: int) -> tuple[int, ...]:
        if self.patch_shape is None and self.sample_rate_ is not None:
            return (n_features,)
        if self.patch_shape is None:
            grey, color = math.isqrt(n_features), math.isqrt(n_features // 3)
            shapes = [(grey, grey), *[(color, color, 3)] * (color > 1), (n_features,)]
        else:
            shape = checks.check_shape("patch_shape", self.patch_shape)
            shapes = [shape, *[(*shape, 3)] * (len(shape) == 2)]
        for shape in shapes:
            if math.prod(shape) == n_features:
                return shape
        raise ValueError(
            f"patch_shape is {self.patch_shape} but X has {n_features} features; "
            "pass the shape of one patch, with its channels as a last axis"
        )

    def _resolve_n_components(self, rank: int) -> int:
        if self.n_components is not None and self.n_components > rank:
            raise ValueError(
                f"n_components is {self.n_components} but X varies in only {rank} directions "
                f"(removing each patch's mean takes one away); pass at most {rank}"
            )
        return self.n_components or rank

    def _check_patches(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        patches: Array = validate_data(self, X, dtype=FLOATS, reset=False)
        return patches

    def _check_outputs(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        outputs: Array = check_array(X, dtype=FLOATS)
        if outputs.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {outputs.shape[1]} columns; "
                f"pass the {self._n_features_out} that transform returns"
            )
        return outputs

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _whitener(self, n_axes: int | None = None) -> Array:
        """Return the rows that whiten by PCA."""
        whitener: Array = self.axes_[:n_axes] / self.scales_[:n_axes, np.newaxis]
        return whitener

    def _project(self, patches: Array, rows: Array) -> Array:
        """Return ``(patches - mean_) @ rows.T`` in the patches' dtype."""
        mean = self.mean_.astype(patches.dtype)
        projected: Array = (patches - mean) @ rows.T.astype(patches.dtype)
        projected += (rows @ (mean - self.mean_)).astype(patches.dtype)
        return projected

    def _responses(self, patches: Array) -> Array:
        if not self.gain_control:
            return self._project(patches, self.components_)
        whitened = self._project(patches, self._whitener(self.n_components_)).astype(np.float64)
        responses: Array = control_gain(whitened, self.gain_epsilon)[0] @ self.unmixing_.T
        return responses.astype(patches.dtype)

    def _patches(self, responses: Array) -> Array:
        whitened = responses @ np.linalg.inv(self.unmixing_).T
        if self.gain_control:
            whitened = restore_gain(whitened, self.gain_epsilon)
        return self._color(whitened).astype(responses.dtype)

    def _color(self, whitened: Array) -> Array:
        """Undo whitening, from as many leading principal components as are given."""
        kept = slice(whitened.shape[1])
        patches: Array = (whitened * self.scales_[kept]) @ self.axes_[kept] + self.mean_
        return patches

    def _white_rows(
        self, patches: Array, n_components: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return white float32 rows in random order, and the whitening after gain control."""
        rows = self._project(patches, self._whitener(n_components)).astype(np.float32, copy=False)
        again = np.eye(n_components)
        if self.gain_control:
            rows = control_gain(rows, self.gain_epsilon)[0].astype(np.float32, copy=False)
            again = inverse_root((rows.T @ rows).astype(np.float64) / len(rows))
            rows = rows @ again.astype(np.float32)
        return rows[rng.permutation(len(rows))], again

    def _as_kernels(self, rows: Array) -> Array:
        pictures = rows.reshape(-1, *self.patch_shape_)
        return np.flip(pictures, (1, 2)[: len(self.patch_shape_)])
