"""``convcode learn ica``, ``isa``, ``topographic``, ``two-layer`` and ``horizontal``."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from convcode.cli.common import Inputs, Output, Overwrite, Workers, learn
from convcode.cli.signals import SIGNALS, SignalOptions

if TYPE_CHECKING:
    from convcode.core.types import Progress
    from convcode.patches import PatchModel

IMAGE_PATCH_SIZE = 16
SOUND_PATCH_SIZE = 128

GainControl = Annotated[
    bool, Parameter(help="Divide each whitened patch by its contrast first.", negative=())
]


@Parameter(name="*", group="Patches")
@dataclass(frozen=True, kw_only=True)
class PatchOptions:
    """The options of every patch model.

    Parameters
    ----------
    patch_size
        A patch's side, by default 16 pixels, or its length, by default 128 samples.
    n_patches
        How many patches to draw.
    n_components
        How many filters to learn, by default as many as the patches allow.
    color
        Learn from RGB images, not from their luminance.
    log
        Learn from the logarithm of intensity. The model remembers this.
    max_iter
        The most iterations.
    seed
        Seeds the choice of patches and the start.
    """

    patch_size: int | None = None
    n_patches: int = 50_000
    n_components: int | None = None
    color: Annotated[bool, Parameter(negative=())] = False
    log: Annotated[bool, Parameter(negative=())] = False
    max_iter: int | None = None
    seed: int = 0
    signals: SignalOptions = SIGNALS
    workers: Workers = None
    overwrite: Overwrite = False


PATCHES = PatchOptions()


def ica(
    inputs: Inputs,
    /,
    *,
    output: Output,
    algorithm: Literal["fixed-point", "infomax"] = "fixed-point",
    gain_control: GainControl = False,
    options: PatchOptions = PATCHES,
) -> int:
    """Learn the independent components of patches of images or sounds.

    Parameters
    ----------
    algorithm
        FastICA's orthogonal solution, or Infomax, which goes on from there.
    """
    settings = {"algorithm": algorithm.replace("-", "_"), "gain_control": gain_control}
    return _learn("ICA", inputs, output, options, **settings)


def isa(
    inputs: Inputs,
    /,
    *,
    output: Output,
    subspace_size: int = 4,
    norm: float | None = None,
    gain_control: GainControl = False,
    options: PatchOptions = PATCHES,
) -> int:
    """Learn independent subspaces of patches of images or sounds.

    Parameters
    ----------
    subspace_size
        The filters in each subspace.
    norm
        The p of each subspace's Lp-spherical density, from 1 to 4. By default it is fitted.
    """
    settings = {"subspace_size": subspace_size, "norm": norm, "gain_control": gain_control}
    return _learn("ISA", inputs, output, options, **settings)


def topographic(
    inputs: Inputs,
    /,
    *,
    output: Output,
    grid_shape: Annotated[tuple[int, int] | None, Parameter(negative=())] = None,
    neighborhood: int = 3,
    gain_control: GainControl = False,
    options: PatchOptions = PATCHES,
) -> int:
    """Learn a map of filters whose neighbours have correlated energies.

    Parameters
    ----------
    grid_shape
        The map's rows and columns, by default the squarest that hold the components.
    neighborhood
        The side of the square of filters that is pooled, an odd number.
    """
    settings = {"grid_shape": grid_shape, "neighborhood": neighborhood}
    return _learn("TopographicICA", inputs, output, options, gain_control=gain_control, **settings)


def two_layer(
    inputs: Inputs,
    /,
    *,
    output: Output,
    n_pools: int | None = None,
    gain_control: GainControl = False,
    options: PatchOptions = PATCHES,
) -> int:
    """Learn filters, and how to pool their energies, by score matching.

    Parameters
    ----------
    n_pools
        The units of the second layer, by default one for each filter.
    """
    settings = {"n_pools": n_pools, "gain_control": gain_control}
    return _learn("TwoLayerModel", inputs, output, options, **settings)


def horizontal(
    inputs: Inputs,
    /,
    *,
    output: Output,
    n_masks: int = 8,
    penalty: float = 0.1,
    options: PatchOptions = PATCHES,
) -> int:
    """Learn filters together with the contrast masks that multiply them.

    Parameters
    ----------
    n_masks
        How many masks to learn.
    penalty
        How strongly a patch is held to few masks.
    """
    settings = {"n_masks": n_masks, "penalty": penalty}
    return _learn("HorizontalProductModel", inputs, output, options, **settings)


def _learn(
    estimator: str, inputs: list[Path], output: Path, options: PatchOptions, **settings: Any
) -> int:
    import numpy as np

    from convcode import files, filters, patches
    from convcode.core.checks import check_integer
    from convcode.patches.base import MAX_FEATURES

    seed = check_integer("--seed", options.seed, at_least=0)
    folder = options.signals.open(inputs, color=options.color)
    is_sound = isinstance(folder, files.SoundFolder)
    if is_sound and (options.color or options.log):
        raise ValueError("--color and --log are for images; leave them out for sounds")
    usual = SOUND_PATCH_SIZE if is_sound else IMAGE_PATCH_SIZE
    size = check_integer(
        "--patch-size", usual if options.patch_size is None else options.patch_size
    )
    shape = (size,) if is_sound else (size, size)
    n_values = math.prod(shape) * (3 if options.color else 1)
    if n_values > MAX_FEATURES:
        raise ValueError(
            f"--patch-size {size} gives patches of {n_values:,} values; "
            f"pass a size that gives at most {MAX_FEATURES:,}"
        )
    check_integer("--n-patches", options.n_patches, at_least=(options.n_components or n_values) + 1)
    model: PatchModel = getattr(patches, estimator)(
        options.n_components, patch_shape=shape, random_state=seed, workers=options.workers
    )
    model.set_params(
        **settings, **{} if options.max_iter is None else {"max_iter": options.max_iter}
    )
    model.check_parameters()

    rate = folder.sample_rate if isinstance(folder, files.SoundFolder) else None

    def learner(progress: "Progress", checkpoint: Path) -> "PatchModel":
        # Each channel of a sound counts as a sound, so that mono and stereo files mix.
        channels = (row for sound in folder for row in np.atleast_2d(np.asarray(sound).T))
        images = map(filters.log_intensity, folder) if options.log else folder
        signals = channels if is_sound else images
        drawn = patches.sample_patches(signals, shape, options.n_patches, random_state=seed)
        return model.fit(
            drawn,
            log_intensity=options.log,
            sample_rate=rate,
            progress=progress,
            checkpoint=checkpoint,
        )

    return learn(learner, folder.paths, output, options.overwrite)
