"""A field's kernels and potentials."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from convcode.core.types import Array
from convcode.mrf import MRF, Pyramid
from convcode.mrf.scales import CEILING
from convcode.plot.figures import axes_or_new, new_figure
from convcode.plot.mosaics import mosaic

_N_POINTS = 201


def potentials(field: MRF, ax: Axes | None = None) -> Axes:
    """Draw the energy against one kernel's response, with the others at zero, for each kernel.

    Of a noise-conditional field this is the finest scale's pooled term at the first step, without
    the interaction between pools.

    Parameters
    ----------
    field : MRF
    ax : Axes, optional
        Where to draw, by default in a new figure.

    Returns
    -------
    Axes
    """
    conditional = isinstance(field.potential, Pyramid)
    heights = np.linspace(-1, 1, _N_POINTS) * (10 if conditional else 4)
    norms = np.linalg.norm(field.kernels.reshape(len(field.kernels), -1), axis=1)
    ax = axes_or_new(ax)
    for index, norm in enumerate(norms):
        responses = np.zeros((_N_POINTS, len(norms)))
        responses[:, index] = heights * norm * (1 if conditional else field.contrast)
        energy = _energy(field, responses)
        ax.plot(heights, energy - energy[_N_POINTS // 2], color="C0", alpha=0.35, linewidth=0.8)
    unit = "noise levels" if conditional else "training contrasts"
    ax.set(xlabel=f"Unit-norm response, in {unit}", ylabel="Energy")
    return ax


def overview(field: MRF) -> Figure:
    """Return a figure of a field's kernels, at each scale, and of its potentials."""
    groups = [field.kernels]
    if isinstance(field.potential, Pyramid):
        groups = [s.kernels[np.argsort(s.pooling.argmax(axis=1))] for s in field.potential.scales]
    figure = new_figure(4.2 * (len(groups) + 1), 4.6)
    *panels, last = figure.subplots(1, len(groups) + 1)
    for level, (ax, kernels) in enumerate(zip(panels, groups, strict=True)):
        where = f" on the image at 1/{2**level} size" if level else ""
        mosaic(kernels, ax).set_title(f"{len(kernels)} kernels{where}")
    potentials(field, last).set_title("Potentials")
    figure.suptitle(repr(field).strip("<>"))
    return figure


def _energy(field: MRF, responses: Array) -> Array:
    if not isinstance(field.potential, Pyramid):
        return field.potential.evaluate(responses)[0]
    scale = field.potential.scales[0].at(0)
    pooled = responses**2 @ scale.pooling * scale.window.sum(axis=(0, 1))
    energy: Array = np.log((1 + pooled) / (1 + pooled / CEILING)) @ scale.gain
    return energy
