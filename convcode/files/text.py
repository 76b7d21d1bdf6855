"""Keeping a user's text plain, wherever it is shown."""


def printable(text: object) -> str:
    """Return `text` on one line, with control characters and undecodable bytes as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def plain_cell(text: object, guard: str = "'") -> str:
    """Return `text` for a CSV cell, after `guard` if a spreadsheet would take it for a formula."""
    cell = printable(text)
    return guard + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
