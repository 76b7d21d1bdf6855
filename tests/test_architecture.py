"""Imports point one way, start-up stays light, and no registry names what does not exist."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

import convcode
from convcode.cli.app import COMMANDS, LEARNERS
from convcode.files.models import KINDS
from convcode.plot.overviews import OVERVIEWS

ROOT = Path(convcode.__file__).parent
LAYERS = ["core", "conv", "filters", "mrf sparse", "patches", "analysis", "files", "plot", "batch"]
RANK = {name: rank for rank, names in enumerate([*LAYERS, "cli"]) for name in names.split()}
FIRST_ALLOWED = {"matplotlib": "plot", "cyclopts": "cli", "rich": "cli", "distributed": "batch"}


def imports(path):
    """Yield the full name of everything that a file imports, at any depth."""
    package = ["convcode", *path.relative_to(ROOT).parts[:-1]]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            module = ".".join([*base, *filter(None, [node.module])])
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    wrong = []
    for path in (*ROOT.glob("*/**/*.py"), *ROOT.glob("*/*.pyi")):
        layer = path.relative_to(ROOT).parts[0]
        for name in imports(path):
            top, other, *_ = [*name.split("."), "__"]
            if top == "convcode" and not other.startswith("__"):
                allowed = other == layer or RANK.get(other, len(RANK)) < RANK[layer]
            elif top == "sklearn":
                allowed = layer == "patches"
            else:
                allowed = RANK[layer] >= RANK[FIRST_ALLOWED.get(top, "core")]
            if not allowed:
                wrong.append(f"{path.relative_to(ROOT)} imports {name}")
    assert wrong == []


def test_help_imports_nothing_heavy():
    code = "import sys, convcode.cli.app as app; app.main(['--help']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "Commands" in done.stdout
    assert not {"numpy", "scipy", "matplotlib", "numba"} & set(done.stdout.split())


@pytest.mark.parametrize("stub", sorted(ROOT.rglob("__init__.pyi")), ids=lambda p: p.parent.name)
def test_every_exported_name_exists(stub):
    package = importlib.import_module(".".join(stub.parent.relative_to(ROOT.parent).parts))
    assert [name for name in package.__all__ if not hasattr(package, name)] == []


def test_every_kind_has_a_class_and_a_figure():
    assert OVERVIEWS.keys() == KINDS.keys()
    for kind, name in KINDS.items():
        assert callable(resolve_name(name).from_state) and callable(resolve_name(OVERVIEWS[kind]))


@pytest.mark.parametrize("command", [*COMMANDS, *(f"learn {name}" for name in LEARNERS)])
def test_every_command_has_help(cli, command):
    result = cli(*command.split(), "--help")
    assert result.status == 0
    assert f"convcode {command}" in result.out
