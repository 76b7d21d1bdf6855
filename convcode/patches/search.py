"""Finding the subspace size and norm that explain held-out patches best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from convcode.core.checks import check_array, check_number, check_shape
from convcode.core.types import Array, Progress
from convcode.patches.gaussian import Whitener
from convcode.patches.isa import ISA


class SubspaceSearch(NamedTuple):
    """The outcome of `search_subspaces`."""

    sizes: Array
    norms: Array
    """The p fitted at each size."""
    scores: Array
    """The held-out log-likelihood at each size, in nats a patch."""
    gaussian_score: float
    """That of a Gaussian with the same preprocessing."""
    best: ISA
    """The model with the highest score."""


def search_subspaces(
    patches: ArrayLike,
    model: ISA | None = None,
    *,
    sizes: Sequence[int] | None = None,
    held_out: float | ArrayLike = 0.25,
    progress: Progress | None = None,
) -> SubspaceSearch:
    """Fit ISA with subspaces of several sizes, each with its best norm, and score them.

    Parameters
    ----------
    patches : array of shape (n_patches, n_features)
    model : ISA, optional
        Gives every setting but the size, such as `n_components`, `gain_control`, `random_state`.
    sizes : sequence of int, optional
        By default, every divisor of the number of components.
    held_out : float or array of shape (n_held_out, n_features)
        Patches to score on, best drawn from other images; or the share of `patches`, from their
        end, to set aside for that.
    progress : callable, optional
        Called as ``progress(done, total)``.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> patches = rng.normal(size=(3000, 6)) * rng.exponential(size=(3000, 2)).repeat(3, axis=1)
    >>> search_subspaces(patches, ISA(random_state=0)).best.subspace_size
    3
    """
    train = check_array("patches", patches)
    if np.ndim(held_out) == 0:
        share = check_number("held_out", held_out, above=0, at_most=0.9)
        train, test = np.split(train, [int(len(train) * (1 - share))])
    else:
        test = check_array("held_out", held_out)
    model = ISA() if model is None else model
    gaussian = Whitener()
    gaussian.set_params(**{k: v for k, v in model.get_params().items() if k in vars(gaussian)})
    n_components = gaussian.fit(train).n_components_
    divisors = [size for size in range(1, n_components + 1) if n_components % size == 0]
    sizes = check_shape("sizes", divisors if sizes is None else list(sizes))
    if model.n_components is not None and not set(sizes) <= set(divisors):
        raise ValueError(f"sizes is {sizes}; pass divisors of n_components, {n_components}")
    models = []
    for size in sizes:
        models.append(clone(model).set_params(subspace_size=size).fit(train))
        if progress is not None:
            progress(len(models), len(sizes))
    scores = np.array([fitted.score(test) for fitted in models])
    norms = np.array([fitted.norm_ for fitted in models])
    best = models[scores.argmax()]
    return SubspaceSearch(np.array(sizes), norms, scores, gaussian.score(test), best)
