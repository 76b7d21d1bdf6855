"""``convcode show``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from convcode.cli.common import Overwrite, check_output
from convcode.cli.terminal import say


def show(
    file: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    overwrite: Overwrite = False,
) -> int:
    """Draw a saved model or code.

    Parameters
    ----------
    file
        A .npz file that convcode wrote, or a shipped prior: default, fast, default-rgb, fast-rgb.
    output
        The figure: .png, .pdf, .svg or .jpg. By default a PNG beside the file.
    """
    from convcode.core.checks import check_choice
    from convcode.plot.figures import FIGURE_SUFFIXES, plain, save_figure
    from convcode.plot.overviews import overview

    output = output or file.parent / f"{file.stem}.png"
    check_choice(f"the suffix of {output}", output.suffix.lower(), FIGURE_SUFFIXES)
    check_output(output, [file], overwrite)
    figure = overview(_model(file))
    figure.suptitle(f"{plain(file.name)}\n{figure.get_suptitle()}".strip())
    save_figure(figure, output)
    say(f"wrote {output}")
    return 0


def _model(file: Path) -> object:
    from convcode import mrf
    from convcode.files.models import load

    name = str(file).removesuffix("-rgb")
    if name in ("default", "fast") and not file.exists():
        return mrf.shipped_prior(name, color=name != str(file))
    return load(file)
