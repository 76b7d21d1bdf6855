"""Figures of patch models."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage

from convcode.core.checks import check_choice
from convcode.core.types import Array
from convcode.patches import ISA, HorizontalProductModel, PatchModel, TopographicICA, TwoLayerModel
from convcode.plot.figures import axes_or_new, new_figure
from convcode.plot.mosaics import mosaic

_MAX_UNITS = 24
_INPUTS_SHOWN = 6


def patch_filters(model: PatchModel, ax: Axes | None = None, *, kind: str = "basis") -> Axes:
    """Draw a model's basis functions or filters: by subspace for ISA, on its grid if it has one.

    Parameters
    ----------
    model : PatchModel
    ax : Axes, optional
    kind : {"basis", "filters"}
    """
    is_basis = check_choice("kind", kind, ("basis", "filters")) == "basis"
    n_columns = model.grid_shape_[1] if isinstance(model, TopographicICA) else None
    group = model.subspace_size if isinstance(model, ISA) else 1
    ax = _draw(_unit_peaks(model.basis_ if is_basis else model.filters_), ax, n_columns, group)
    ax.set_title("Basis functions" if is_basis else "Filters")
    return ax


def pooling_weights(model: TwoLayerModel, ax: Axes | None = None) -> Axes:
    """Draw the second layer's weights, with filters that are pooled together side by side."""
    weights = model.pooling_ / model.pooling_.max(1, keepdims=True)
    if weights.shape[1] > 1:
        weights = weights[:, leaves_list(linkage(np.sqrt(weights.T), "average", "cosine"))]
    ax = axes_or_new(ax)
    ordered = weights[weights.argmax(1).argsort()]
    image = ax.imshow(ordered, cmap="gray_r", vmin=0, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="share of the unit's largest weight")
    ax.set(title="Pooling weights", xlabel="filter (reordered)", ylabel="unit (reordered)")
    return ax


def pooled_inputs(model: TwoLayerModel, ax: Axes | None = None) -> Axes:
    """Draw the basis functions that the widest second-layer units weight most, unit by unit."""
    units = model.pooling_[np.argsort(model.pooling_.max(1))[:_MAX_UNITS]]
    inputs = np.argsort(-units, axis=1)[:, :_INPUTS_SHOWN]
    weights = np.take_along_axis(units, inputs, axis=1)
    strengths = np.sqrt(weights / weights[:, :1]).ravel()
    pictures = _unit_peaks(model.basis_[inputs.ravel()])
    ax = _draw((pictures.T * strengths).T, ax, None, inputs.shape[1])
    ax.set_title("Inputs of each unit, faded by weight")
    return ax


def contrast_masks(model: HorizontalProductModel, ax: Axes | None = None) -> Axes:
    """Draw the masks of a horizontal product model."""
    masks = _unit_peaks(model.masks_.reshape(-1, *model.patch_shape_))
    ax = _draw(2 * masks - 1, ax, None, 1)  # from black at zero to white
    ax.set_title("Contrast masks")
    return ax


def overview(model: PatchModel) -> Figure:
    """Return the figure that ``convcode show`` draws of a patch model."""
    n_panels, width = (3, 16) if isinstance(model, TwoLayerModel) else (2, 12)
    figure = new_figure(width, 6.2)
    axes = figure.subplots(1, n_panels, gridspec_kw={"wspace": 0.07})
    patch_filters(model, axes[0])
    title = f"{type(model).__name__}: {model.n_components_} components"
    title += f" of {' × '.join(map(str, model.patch_shape_))} samples"
    if model.sample_rate_ is not None:
        title += f" at {model.sample_rate_:g} Hz"
    if isinstance(model, TwoLayerModel):
        pooled_inputs(model, axes[1])
        pooling_weights(model, axes[2])
    elif isinstance(model, HorizontalProductModel):
        contrast_masks(model, axes[1])
    else:
        patch_filters(model, axes[1], kind="filters")
    if isinstance(model, ISA):
        title += f", in subspaces of {model.subspace_size} with norm {model.norm_:.2f}"
    title += ", of log intensity" * model.log_intensity_
    figure.suptitle(title + ", with gain control" * model.gain_control)
    return figure


def _unit_peaks(pictures: Array) -> Array:
    scaled: Array = (pictures.T / np.abs(pictures).reshape(len(pictures), -1).max(1)).T
    return scaled


def _draw(pictures: Array, ax: Axes | None, n_columns: int | None, group: int) -> Axes:
    """Draw images as a mosaic and sounds as waveforms, on one scale from −1 to 1."""
    if pictures.ndim > 2:
        return mosaic(pictures, ax, n_columns=n_columns, group=group, shared_scale=True)
    n_columns = n_columns or group * math.ceil(math.sqrt(len(pictures) / 2) / group)
    rows, columns = np.divmod(np.arange(len(pictures)), n_columns)
    lefts = 1.1 * columns + (group > 1) * 0.3 * (columns // group)
    ax = axes_or_new(ax)
    times = np.linspace(0, 1, pictures.shape[1])[:, np.newaxis]
    ax.plot(lefts + times, 0.45 * pictures.T - rows, color="black", linewidth=0.6)
    ax.set_axis_off()
    return ax
