"""command.md: the verbs and flags, from their `--help`."""

import inspect
from collections.abc import Iterator

import click

from roboarc.cli import VERBS, main

from .markdown import GENERATED, table


def page() -> Iterator[str]:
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
    yield table(["flag", ""], ((f"`{flag}`", text) for flag, text in records))
