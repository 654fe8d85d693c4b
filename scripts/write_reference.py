"""Writes docs/python.md and docs/command-line.md from the docstrings and the options."""

import inspect
import os
import re
import sys
import warnings
from importlib import import_module
from pathlib import Path

import pdoc.doc

from nearmass.cli._arguments import build_parser

MODULES = ["", ".classic", ".datasets", ".distributed", ".estimators", ".io", ".plot"]
NOTICE = "<!-- Written by scripts/write_reference.py. -->"


def signature(function: pdoc.doc.Function) -> str:
    parameters = function.signature.parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "cls")]
    return str(inspect.Signature(bare))


def text(item: pdoc.doc.Doc) -> str:
    return re.sub(r"(?ms)^>>> .*", r"```pycon\n\g<0>\n```", item.docstring)


def entry(item: pdoc.doc.Doc) -> list[str]:
    if isinstance(item, pdoc.doc.Function):
        return [f"### `{item.name}{signature(item)}`", text(item)]
    if not isinstance(item, pdoc.doc.Class):
        return []
    is_made_for_users = item.name in (
        "Balls",
        "CoverLevel",
        "Ellipsoids",
        "Filtration",
        "Model",
        "PointFile",
    )
    call = "" if is_made_for_users else signature(item.members["__init__"])
    lines = []
    for name, member in item.members.items():
        home = member.taken_from[0]
        is_shown = not name.startswith("_") or name == "__call__"
        is_inherited = member.taken_from[1].startswith("Model.") and item.name != "Model"
        if is_shown and member.docstring and home.startswith("nearmass") and not is_inherited:
            arguments = (
                signature(member)
                if inspect.isroutine(method := getattr(member, "obj", None)) and callable(method)
                else ""
            )
            lines.append(f"- `{name}{arguments}`: {' '.join(text(member).split())}")
    return [f"### `class {item.name}{call}`", text(item), "\n".join(lines)]


def python_reference() -> str:
    parts = ["# Python reference", NOTICE]
    for name in MODULES:
        module = pdoc.doc.Module(import_module(f"nearmass{name}"))
        parts += [f"## `{module.fullname}`", module.docstring]
        parts += [part for item in module.members.values() for part in entry(item)]
    return "\n\n".join(part for part in parts if part) + "\n"


def command_reference() -> str:
    os.environ.update(COLUMNS="100", NO_COLOR="1")
    parts = ["# Command line", NOTICE, import_module("nearmass.cli").__doc__]
    for name, parser in build_parser()[1].items():
        parts += [f"## {name}", f"```text\n{parser.format_help()}```"]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Error parsing type annotation")
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "docs"
    (folder / "python.md").write_text(python_reference(), encoding="utf-8")
    (folder / "command-line.md").write_text(command_reference(), encoding="utf-8")
