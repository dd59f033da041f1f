"""api.md: the public Python names, from their signatures and docstrings."""

import ast
import inspect
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any

import roboarc
import roboarc.client
import roboarc.testing

from .markdown import GENERATED, table
from .source import attributes, tree

HANDED_OUT = (roboarc.Context, roboarc.Run, roboarc.Runtime)  # Users do not make these.


def page() -> Iterator[str]:
    yield "# The Python API, name by name"
    yield f"[The guide](../guides/python.md) shows how these fit together. {GENERATED}"
    for module in (roboarc, roboarc.client, roboarc.testing):
        yield f"## {module.__name__}"
        for name in sorted(module.__all__, key=str.lower):
            yield f"### {name}"
            yield from described(name, getattr(module, name))


def described(name: str, thing: Any) -> Iterator[str]:
    """Yield the paragraphs about one public name."""
    if thing is roboarc.Handler:
        yield "The type of `async def handler(args, context) -> CapabilityResult`."
    elif not (inspect.isclass(thing) or inspect.isfunction(thing)):
        members = (getattr(each, "__name__", repr(each)) for each in thing.__args__)
        yield f"One of {', '.join(f'`{each}`' for each in members)}."
    elif inspect.isfunction(thing):
        yield f"`{call_of(name, thing)}`"
        yield inspect.getdoc(thing)
    else:
        yield from described_class(name, thing)


def described_class(name: str, cls: type) -> Iterator[str]:
    if issubclass(cls, Enum):
        yield f"One of {', '.join(f'`{member.name}`' for member in cls)}."
    elif not (cls in HANDED_OUT or issubclass(cls, Exception) or getattr(cls, "_is_protocol", 0)):
        yield f"`{call_of(name, cls)}`"
    yield inspect.getdoc(cls)
    yield table(["", ""], ((f"`{key}`", text) for key, text in members_of(cls)))


def members_of(cls: type) -> Iterator[tuple[str, str]]:
    """Yield the name and docstring of each documented field, and of each public method."""
    if not issubclass(cls, Enum):
        yield from attributes(cls).items()
    for node in tree(cls).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name[0] != "_":
            member = getattr(cls, node.name)
            shown = call_of(node.name, member) if callable(member) else node.name
            yield shown, ast.get_docstring(node)


def call_of(name: str, function: Callable[..., Any]) -> str:
    """Return how a function is called, without type annotations."""
    parameters = [
        each.replace(annotation=each.empty, default=shown_default(each))
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    waited = "await " if inspect.iscoroutinefunction(function) else ""
    return f"{waited}{name}{inspect.Signature(parameters)}".replace("=Ellipsis", "=…")


def shown_default(parameter: inspect.Parameter) -> object:
    """Return a parameter's default if it is a plain value, and else an ellipsis."""
    default = parameter.default
    is_plain = default in (None, (), parameter.empty) or type(default) in (bool, int, float, str)
    return default if is_plain else ...
