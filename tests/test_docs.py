"""The manual's snippets run, its links lead somewhere, and its API reference is current.

A page's ``python`` blocks and the ``convcode`` lines of its ``sh`` blocks run in order, among the
files of `tests.samples`. A block after ``<!-- not run -->`` is only checked for its syntax.
"""

import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

from convcode.cli.app import build
from docs import make_api
from tests import samples

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(python|sh)\n(.*?)^```", re.M | re.S)
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def commands(block):
    """Yield the arguments of each convcode line, with wildcards filled in."""
    for line in block.replace("\\\n", " ").splitlines():
        if re.match(r"(\S*/)?convcode ", line):
            words = shlex.split(line, comments=True)[1:]
            found = (sorted(map(str, Path().glob(w))) if "*" in w else [] for w in words)
            yield [
                name for word, names in zip(words, found, strict=True) for name in names or [word]
            ]


@pages
def test_snippets_run(page, cli, tmp_path, monkeypatch):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    monkeypatch.chdir(tmp_path)
    if any(language == "python" or "convcode " in code for _, language, code in blocks):
        samples.write_files(tmp_path)
        names = samples.names()
    for skipped, language, code in blocks:
        if language == "python":
            program = compile(code, page.name, "exec")
            if not skipped:
                exec(program, names)
                pyplot.close("all")
            continue
        for arguments in commands(code):
            if skipped:
                build(arguments).parse_args(arguments, exit_on_error=False)
            else:
                result = cli(*arguments)
                assert result.status == 0, f"convcode {shlex.join(arguments)}\n{result.err}"


@pages
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_page_of_benchmarks_is_in_their_index():
    index = ROOT / "docs/benchmarks/README.md"
    text = index.read_text(encoding="utf-8")
    others = [page.name for page in index.parent.glob("*.md") if page != index]
    assert [name for name in others if f"({name})" not in text] == []


def test_the_api_reference_is_current():
    current = make_api.PAGE.read_text(encoding="utf-8") == make_api.reference()
    assert current, "docs/api.md is out of date; run `make docs`"
