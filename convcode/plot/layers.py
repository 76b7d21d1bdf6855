"""A stack of deconvolutional layers."""

from matplotlib.figure import Figure

from convcode.plot.figures import new_figure
from convcode.plot.image_codes import image_kernels
from convcode.plot.spikes import kernel_waveforms
from convcode.sparse import Layers


def layers_overview(layers: Layers) -> Figure:
    """Return a figure of each layer's kernels, projected down to the signal."""
    figure = new_figure(5.5 * len(layers), 5.8)
    draw = kernel_waveforms if layers.dictionaries[0].n_axes == 1 else image_kernels
    for depth, ax in enumerate(figure.subplots(1, len(layers), squeeze=False)[0]):
        draw(layers.features(depth), ax).set_title(f"Layer {depth + 1}")
    return figure
