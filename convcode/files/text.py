"""Keeping a user's text plain, wherever it is shown."""

_SPACES = "\u00a0\u202f\u3000\u200c\u200d"
"""Not printable to Python, but common in file names, such as those of macOS's screenshots."""


def printable(text: object) -> str:
    """Return `text` on one line, with control characters and undecodable bytes as escapes."""
    line = str(text)
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() or c in _SPACES else ascii(c)[1:-1] for c in line)


def plain_cell(text: object, guard: str = "'") -> str:
    """Return `text` for a CSV cell, after `guard` if a spreadsheet would take it for a formula."""
    cell = printable(text)
    return guard + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
