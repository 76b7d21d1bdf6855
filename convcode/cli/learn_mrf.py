"""``convcode learn mrf``."""

from typing import Annotated, Literal

from cyclopts import Parameter

from convcode.cli.common import Inputs, Output, Overwrite, Workers, learn


def mrf(
    inputs: Inputs,
    /,
    *,
    output: Output,
    estimator: Literal["denoising", "score-matching"] = "denoising",
    n_kernels: int | None = None,
    kernel_size: int | None = None,
    potential: Literal["student-t", "log-cosh", "gaussian"] | None = None,
    n_iterations: int | None = None,
    batch_size: int | None = None,
    crop_size: int | None = None,
    color: Annotated[bool | None, Parameter(negative=["--grey", "--gray"])] = None,
    log: Annotated[bool, Parameter(negative=())] = False,
    remove_noise: Annotated[bool | None, Parameter(negative="--keep-noise")] = None,
    seed: int = 0,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> int:
    """Learn a prior from images, for 'convcode denoise --prior FILE'.

    An interrupted run resumes when the same command is repeated.

    Parameters
    ----------
    estimator
        denoising restores images best; score-matching is exact, and models their density.
    n_kernels
        By default 63 (93 in colour), or 48 for score-matching.
    kernel_size
        By default 5, or 7 for score-matching.
    potential
        For score-matching, by default student-t.
    n_iterations
        The number of updates.
    batch_size
        The crops in each update.
    crop_size
        Their side in pixels.
    color
        Learn an RGB prior, or a grey one, which serves any image. By default RGB if all inputs are.
    log
        Model the logarithm of intensity. The model remembers this.
    remove_noise
        Take the images' own noise out first. By default only the denoising estimator does.
    seed
        The same seed gives the same prior.
    """
    from convcode.files import ImageFolder
    from convcode.mrf import learn_mrf

    images = ImageFolder(inputs, color=color)
    return learn(
        lambda progress, checkpoint: learn_mrf(
            images,
            estimator=estimator.replace("-", "_"),
            n_kernels=n_kernels,
            kernel_shape=kernel_size,
            potential=potential and potential.replace("-", "_"),
            n_iterations=n_iterations,
            batch_size=batch_size,
            crop_size=crop_size,
            log_intensity=log,
            remove_noise=remove_noise,
            random_state=seed,
            workers=workers,
            progress=progress,
            checkpoint=checkpoint,
        ),
        images.paths,
        output,
        overwrite,
    )
