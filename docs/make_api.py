"""Write ``api.md`` from the docstrings of every exported name: ``python -m docs.make_api``."""

import ast
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path

import convcode

PAGE = Path(__file__).with_name("api.md")
PACKAGES = ("mrf", "sparse", "filters", "patches", "analysis", "files", "plot", "batch")
LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")
HOOKS = ("to_state", "from_state")
INTRODUCTION = """# API reference

`make docs` builds this page from the docstrings. Names are given as after `import convcode as cc`.
The command line describes itself with `convcode COMMAND --help`.

| Package | Names |
|---|---|"""


def reference() -> str:
    """Return the whole page."""
    index, body = [INTRODUCTION], []
    for package in (import_module(f"convcode.{name}") for name in PACKAGES):
        prefix, links = package.__name__.replace("convcode", "cc"), []
        body += [f"## `{prefix}`", markdown(package.__doc__)]
        for name in sorted(package.__all__, key=str.lower):
            value = getattr(package, name)
            if callable(value):
                title = f"cc.{name}" if name in convcode.__all__ else f"{prefix}.{name}"
                links.append(f"[`{name}`](#{title.lower().replace('.', '')})")
                body += [f"### `{title}`", *entry(name, value)]
        index.append(f"| `{prefix}` | {', '.join(links)} |")
    return "\n\n".join(["\n".join(index), *body]) + "\n"


def entry(name: str, value: object) -> Iterator[str]:
    """Yield the paragraphs on a function, or on a class with its fields and methods."""
    if not value.__doc__:
        raise ValueError(f"{name} is exported, so it needs a docstring")
    yield signature(name, value)
    yield markdown(value.__doc__)
    if not inspect.isclass(value):
        return
    own = [cls for cls in value.__mro__ if cls.__module__.startswith("convcode.")]
    # What an exported base class has is described there.
    package = import_module(value.__module__.rpartition(".")[0])
    base = next((cls for cls in own[1:] if cls.__name__ in package.__all__), None)
    shown = own[: own.index(base)] if base else own
    for cls in shown[1:]:
        if "Parameters\n" in (cls.__doc__ or ""):
            yield f"From `{cls.__name__}`: {markdown(cls.__doc__)}"
    if package is convcode.batch and own[1:]:  # its methods are for the runner to call
        return
    if base:
        yield f"It also has the methods of `{base.__name__}`."
    members = {key: item for cls in reversed(shown) for key, item in vars(cls).items()}
    members = {
        key: getattr(item, "__func__", item)
        for key, item in members.items()
        if not key.startswith("_") and key not in HOOKS
    }
    facts = [fact for cls in reversed(shown) for fact in field_docstrings(cls)]
    facts += [
        (key, item.__doc__)
        for key, item in members.items()
        if isinstance(item, property | cached_property) and item.__doc__
    ]
    if facts:
        yield "\n".join(f"- `{key}`: {' '.join(text.split())}" for key, text in facts)
    for key, method in members.items():
        if inspect.isfunction(method) and method.__doc__:
            yield from (f"#### `{name}.{key}`", signature(key, method), markdown(method.__doc__))


def field_docstrings(cls: type) -> Iterator[tuple[str, str]]:
    """Yield each field that has a string below it, which Python itself does not keep."""
    [definition] = ast.parse(inspect.getsource(cls)).body
    for field, text in itertools.pairwise(definition.body):
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
            yield ast.unparse(field.target), ast.literal_eval(text.value)


def signature(name: str, value: object) -> str:
    """Return a call with its defaults and without annotations, as a block of code."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    call = re.sub(r"<class '(.*?)'>", r"\1", f"{name}{inspect.Signature(parameters)}")
    call = re.sub(r"=([A-Z]\w+)\((?:[^()]|\((?:[^()]|\(\))*\))*\)", r"=\1()", call)
    return f"```text\n{textwrap.fill(call, 100, subsequent_indent='    ')}\n```"


def markdown(docstring: str) -> str:
    """Turn a docstring in NumPy's style into Markdown."""
    summary, *sections = re.split(r"\n+(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring))
    parts = [summary.replace("::\n", ":\n")]
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{text}\n```")
        elif title in LISTS:
            parts += [f"**{title}**", "\n".join(map(item, re.split(r"\n+(?=\S)", text)))]
        else:
            parts += [f"**{title}**", text]
    return "\n\n".join(parts)


def item(text: str) -> str:
    """Return a parameter or a result as one item of a list."""
    head, _, rest = text.partition("\n")
    name, _, kind = head.partition(" : ")
    label = f"`{name}` ({kind})" if kind else f"`{name}`"
    return f"- {label}: {' '.join(rest.split())}" if rest else f"- {label}"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
