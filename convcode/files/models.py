"""Saving and loading models and codes."""

from pkgutil import resolve_name
from typing import Any

from convcode.core.saved import Savable, read_state, write_state
from convcode.files.find import PathLike, UnreadableFile

KINDS = {
    "mrf": "convcode.mrf:MRF",
    "dictionary": "convcode.sparse:Dictionary",
    "sparse_code": "convcode.sparse:SparseCode",
    "layers": "convcode.sparse:Layers",
    "filter_bank": "convcode.filters:FilterBank",
    "whitening": "convcode.filters:Whitening",
    "whitener": "convcode.patches:Whitener",
    "ica": "convcode.patches:ICA",
    "isa": "convcode.patches:ISA",
    "topographic_ica": "convcode.patches:TopographicICA",
    "two_layer_model": "convcode.patches:TwoLayerModel",
    "horizontal_product_model": "convcode.patches:HorizontalProductModel",
}
"""The class behind each kind of file. A file can name these and nothing else."""


def kind_of(model: object) -> str:
    """Return the kind under which `model` is saved, importing no other model's code."""
    for cls in type(model).__mro__:
        for kind, name in KINDS.items():
            if name.endswith(f":{cls.__name__}") and resolve_name(name) is cls:
                return kind
    names = ", ".join(name.partition(":")[2] for name in KINDS.values())
    raise ValueError(f"model is a {type(model).__name__}; pass one of {names}")


def save(path: PathLike, model: Savable) -> None:
    """Write a model or a sparse code to one ``.npz`` file, which `load` reads.

    Parameters
    ----------
    path : path
        The file's exact name. A file already there is replaced once the new one is complete.
    model : MRF, Dictionary, SparseCode, FilterBank or any other of convcode's models
        What to save.
    """
    write_state(path, kind_of(model), model.to_state())


def load(path: PathLike) -> Any:
    """Read a model or a sparse code that `save` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : path
        The file.

    Returns
    -------
    object
        An instance of the class that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, too large, or from a newer version of convcode.
    """
    try:
        kind, state = read_state(path)
    except (OSError, ValueError) as error:  # zipfile meets some damage with an OSError
        if isinstance(error, OSError) and error.filename:
            raise
        cause = f"not a readable convcode model or code: {error.__cause__ or error}"
        raise UnreadableFile(path, cause) from error
    if kind == "checkpoint":
        raise UnreadableFile(path, "is a checkpoint; repeat the learning command to finish it")
    if not isinstance(kind, str) or kind not in KINDS:
        raise UnreadableFile(path, f"holds an unknown kind of model, {kind!r}; upgrade convcode")
    cls = resolve_name(KINDS[kind])
    try:
        return cls.from_state(state)
    except KeyError as error:
        raise UnreadableFile(path, f"damaged {kind}: {error} is missing") from error
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise UnreadableFile(path, f"damaged {kind}: {error}") from error
