"""The ``convcode`` command. A command's module is imported only when it is used."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

import convcode

COMMANDS = {
    "demo": ("demo:demo", "Denoise a sample photograph and draw the result."),
    "denoise": ("restore:denoise", "Remove noise from images."),
    "inpaint": ("restore:inpaint", "Fill in missing pixels."),
    "deblur": ("restore:deblur", "Undo a known blur."),
    "upscale": ("restore:upscale", "Enlarge images."),
    "spikegram": ("spikegram:spikegram", "Code sounds or time series as spikes, and draw them."),
    "encode": ("spikegram:encode", "Code any signal with given kernels."),
    "reconstruct": ("spikegram:reconstruct", "Turn a sparse code back into its signal."),
    "filter": ("filter:app", "Apply filters and early-vision models to images."),
    "show": ("show:show", "Draw a saved model or code."),
}
"""Each command's place in this package, and its line in the help."""

LEARNERS = {
    "mrf": ("learn_mrf:mrf", "Learn a prior for restoring images."),
    "kernels": ("learn_kernels:kernels", "Learn kernels for sparse coding."),
    "whitening": ("learn_whitening:whitening", "Learn a whitening kernel."),
    "ica": ("learn_patches:ica", "Learn independent components of patches."),
    "isa": ("learn_patches:isa", "Learn independent subspaces of patches."),
    "topographic": ("learn_patches:topographic", "Learn a topographic map of filters."),
    "two-layer": ("learn_patches:two_layer", "Learn filters and their pooling."),
    "horizontal": ("learn_patches:horizontal", "Learn filters and contrast masks."),
}
"""The same for the commands under ``convcode learn``."""


def build(arguments: Sequence[str]) -> App:
    """Return the tree of commands. One that `arguments` name takes its help from its docstring."""
    app = App(
        name="convcode",
        help="Convolutional models of whole images and sounds.",
        version=convcode.__version__,
        # Markdown reflows docstrings, but its parser would slow down the plain list of commands.
        help_format="markdown" if len(arguments) > 1 else "plaintext",
        result_action="return_value",
        default_parameter=Parameter(negative_iterable=()),
        suppress_keyboard_interrupt=False,
    )
    learn = App(name="learn", help="Learn a model from your own files.", sort_key=len(COMMANDS))
    app.command(learn)
    for parent, commands in ((app, COMMANDS), (learn, LEARNERS)):
        for rank, (name, (place, line)) in enumerate(commands.items()):
            text = None if name in arguments[:2] else line
            parent.command(f"convcode.cli.{place}", name=name, help=text, sort_key=rank)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status: 0 done, 1 an input failed, 2 wrong usage."""
    from convcode.cli.terminal import notices, say

    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with notices():
            return int(build(arguments)(arguments, print_error=False, exit_on_error=False) or 0)
    except CycloptsError as error:
        command = " ".join(("convcode", *(error.command_chain or ())))
        say(f"error: {' '.join(str(error).split())} See '{command} --help'.")
        return 2
    except (MemoryError, OSError, ValueError) as error:
        from convcode.batch.worker import describe
        from convcode.files.find import UnreadableFile

        say(f"error: {describe(error)}")
        return 2 if isinstance(error, ValueError) and not isinstance(error, UnreadableFile) else 1
    except KeyboardInterrupt:
        say("interrupted; repeat the command to resume")
        return 130
