"""Reads descriptions from the source, and raises `Undescribed` for one that is missing.

A field or a constant is described by a string on the next line. Python drops those strings, so they
cost nothing when the product starts. A set of plain names, such as the members of a `Literal`, is
described by a list in a docstring, whose items look like this:

- `name`: What it means.
"""

import ast
import inspect
import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from .markdown import number, table

ROOT = Path(__file__).parents[2]
PRODUCT = ("roboarc", "tui", "profiles")
_ITEM = re.compile(r"^- `([^`]+)`: (.+(?:\n  .+)*)", re.M)


class Undescribed(Exception):
    """The source does not describe something that a page lists, or describes what is not there."""


def described(what: str, text: str | None) -> str:
    """Return `text`, unless there is none."""
    if not text:
        raise Undescribed(f"{what} has no description")
    return text


@cache
def tree(owner: type | ModuleType) -> ast.ClassDef | ast.Module:
    """Return the syntax tree of a module, or of a class at its top level."""
    if inspect.ismodule(owner):
        return ast.parse(inspect.getsource(owner))
    classes = (it for it in tree(inspect.getmodule(owner)).body if isinstance(it, ast.ClassDef))
    return next(it for it in classes if it.name == owner.__name__)


def docstring(owner: type | ModuleType) -> str:
    """Return the docstring of a class or a module. One that is only inherited does not count."""
    return described(owner.__name__, ast.get_docstring(tree(owner)))


def attributes(owner: type | ModuleType) -> dict[str, str]:
    """Return the description of each field or constant that has one, without inherited ones."""
    found = {}
    for statement, following in pairwise(tree(owner).body):
        match statement, following:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = inspect.cleandoc(text)
    return found


def attribute(module: ModuleType, name: str) -> str:
    return described(f"{module.__name__}.{name}", attributes(module).get(name))


def items(text: str) -> dict[str, str]:
    """Return what the list in a docstring says of each name."""
    return dict(_ITEM.findall(text))


def glossary(head: str, meanings: dict[str, str], needed: Iterable[str] = ()) -> str:
    """Return a table of names and their meanings, which must have all of `needed`."""
    for name in sorted(needed):
        described(f"the {head} {name!r}", meanings.get(name))
    return table([head, "description"], ((f"`{name}`", text) for name, text in meanings.items()))


def members(head: str, module: ModuleType, name: str) -> str:
    """Return the glossary of a `Literal` or a tuple of names, from its docstring."""
    declared, meanings = getattr(module, name), items(attribute(module, name))
    actual = get_args(declared) or declared
    if stale := meanings.keys() - set(actual):
        raise Undescribed(f"{module.__name__}.{name} does not have {sorted(stale)}")
    return glossary(head, meanings, actual)


def files(*places: str) -> list[Path]:
    """Return the Python files at these paths of the repository, or below them."""
    paths = (ROOT / place for place in places)
    return [
        it for path in paths for it in (sorted(path.rglob("*.py")) if path.is_dir() else [path])
    ]


def found_in(pattern: str, *places: str) -> set[str]:
    """Return what a pattern finds in the source. It must find something."""
    texts = (path.read_text("utf-8") for path in files(*places))
    found = {it for text in texts for it in re.findall(pattern, text)}
    assert found, f"{places} no longer has anything like {pattern}"
    return found


def limits(*constants: tuple[ModuleType, str]) -> str:
    """Return a table of constants. Each module comes with some names, with spaces between them."""
    rows = (
        (_amount(name, getattr(module, name)), attribute(module, name))
        for module, several in constants
        for name in several.split()
    )
    return table(["limit", "description"], rows)


def _amount(name: str, value: Any) -> str:
    """Return a constant's value, in the unit that its name ends with."""
    if name.endswith("_BYTES"):
        units = {"MiB": 2**20, "KiB": 2**10, "bytes": 1}
        return next(f"{number(value // n)} {unit}" for unit, n in units.items() if value % n == 0)
    return f"{number(value)} s" if name.endswith("_S") else number(value)
