"""The figure that sums up each kind of model or code."""

from pkgutil import resolve_name

from matplotlib.figure import Figure

from convcode.files.models import kind_of

OVERVIEWS = {
    "filter_bank": "convcode.plot.filters:bank_overview",
    "whitening": "convcode.plot.filters:whitening_overview",
    "dictionary": "convcode.plot.spikes:dictionary_overview",
    "sparse_code": "convcode.plot.spikes:code_overview",
    "layers": "convcode.plot.layers:layers_overview",
    "mrf": "convcode.plot.mrf:overview",
    "whitener": "convcode.plot.patches:overview",
    "ica": "convcode.plot.patches:overview",
    "isa": "convcode.plot.patches:overview",
    "topographic_ica": "convcode.plot.patches:overview",
    "two_layer_model": "convcode.plot.patches:overview",
    "horizontal_product_model": "convcode.plot.patches:overview",
}
"""For each kind in `convcode.files.models.KINDS`, a function from the model to a figure."""


def overview(model: object) -> Figure:
    """Return the figure that ``convcode show`` draws of a model or a sparse code."""
    figure: Figure = resolve_name(OVERVIEWS[kind_of(model)])(model)
    return figure
