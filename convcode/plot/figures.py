"""Making and saving figures."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from convcode.core.atomic import atomic_path
from convcode.core.checks import check_choice
from convcode.files.find import PathLike
from convcode.files.text import printable
from convcode.files.writing import open_checked

FIGURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")
DPI = 150


def new_figure(width: float, height: float) -> Figure:
    """Return a figure of this size in inches that needs no screen and no closing."""
    return Figure(figsize=(width, height), dpi=DPI, layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure, which ``plt.show()`` shows."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


def plain(text: object) -> str:
    """Return a user's text such that matplotlib draws it as it is, never as mathematics."""
    return printable(text).replace("$", r"\$")


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write `figure` to `path`, which ends in ``.png``, ``.pdf``, ``.svg`` or ``.jpg``."""
    check_choice(f"the suffix of {path}", Path(path).suffix.lower(), FIGURE_SUFFIXES)
    with atomic_path(path) as partial, open_checked(partial) as file:
        figure.savefig(file, format=partial.suffix[1:].lower(), dpi=DPI)
