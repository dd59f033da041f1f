"""Writes command.md and api.md from the code: `make reference`."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator
from enum import Enum
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

import roboarc
import roboarc.client
import roboarc.testing
from roboarc.cli import VERBS, main

GENERATED = "`make reference` writes this page from the code."
HANDED_OUT = (roboarc.Context, roboarc.Run, roboarc.Runtime)  # Users do not make these.


def pages() -> dict[str, str]:
    """Return the text of each generated page, by file name."""
    return {
        "reference/command.md": "\n\n".join(command_page()) + "\n",
        "reference/api.md": "\n\n".join(api_page()) + "\n",
    }


def command_page() -> Iterator[str]:
    yield "# The command"
    yield f"These are all the verbs and flags of `roboarc`, as `--help` gives them. {GENERATED}"
    root = click.Context(main, info_name="roboarc")
    for group, verbs in VERBS.items():
        yield f"## {group}"
        for verb in verbs:
            yield from command_sections(root, verb)


def command_sections(parent: click.Context, name: str) -> Iterator[str]:
    """Yield the paragraphs about one verb, or about each verb of a group."""
    command = parent.command.get_command(parent, name)
    context = click.Context(command, parent, name, **command.context_settings)
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            yield from command_sections(context, each)
        return
    yield f"### {context.command_path}"
    yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        is_verbatim = paragraph.startswith("\b")
        yield f"```text{paragraph[1:]}\n```" if is_verbatim else paragraph
    flags = (each for each in command.params if isinstance(each, click.Option))
    records = filter(None, (each.get_help_record(context) for each in flags))
    if rows := [f"| `{cell(flag)}` | {cell(text)} |" for flag, text in records]:
        yield "\n".join(["| flag | |", "|---|---|", *rows])


def cell(text: str) -> str:
    """Escape text for one cell of a Markdown table."""
    return " ".join(text.split()).replace("|", "\\|")


def api_page() -> Iterator[str]:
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
    if rows := [f"| `{key}` | {cell(text)} |" for key, text in members_of(cls)]:
        yield "\n".join(["| | |", "|---|---|", *rows])


def members_of(cls: type) -> Iterator[tuple[str, str]]:
    """Yield the name and docstring of each documented field, and of each public method."""
    body = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0].body
    for field, following in pairwise(body):
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr):
            yield field.target.id, following.value.value
    for node in body:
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


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / name).write_text(text)
