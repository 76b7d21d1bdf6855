"""The priors that come with the package."""

from functools import cache
from pathlib import Path

from convcode.core.checks import check_choice
from convcode.core.saved import read_state
from convcode.mrf.field import MRF

NAMES = ("default", "fast")


def prior_path(name: str, color: bool) -> Path:
    """Return the file of a shipped prior."""
    return Path(__file__).parent / "priors" / f"{name}_{'rgb' if color else 'grey'}.npz"


def shipped_prior(name: str = "default", *, color: bool = False) -> MRF:
    """Return the "default" or the "fast" prior, for grey or for RGB images.

    Examples
    --------
    >>> shipped_prior("fast", color=True).n_channels
    3
    """
    return MRF.from_state(read_state(prior_path(check_choice("name", name, NAMES), color))[1])


_cached = cache(shipped_prior)


def resolve_prior(prior: str | MRF, rgb: bool) -> MRF:
    """Return the field that a `prior` argument stands for, on an image that is RGB or not."""
    if isinstance(prior, str) and prior in NAMES:
        return _cached(prior, color=rgb)
    if not isinstance(prior, MRF):
        raise ValueError(
            f"prior is {prior!r}; pass 'default', 'fast' or an MRF, such as convcode.load(path)"
        )
    if prior.n_channels not in (1, 3):
        raise ValueError(f"prior has {prior.n_channels} channels; pass a grey or an RGB prior")
    return prior
