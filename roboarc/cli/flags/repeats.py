"""Refuses a flag that is given twice. Click would keep the last value, and drop the first."""

from collections import Counter
from collections.abc import Sequence

import click


class CheckedGroup(click.Group):
    """A group that refuses a repeated flag of any verb below it, before that verb reads any."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _refuse_repeats(command, name, rest, ctx)
        return name, command, rest


def _refuse_repeats(
    command: click.Command, name: str | None, args: Sequence[str], parent: click.Context
) -> None:
    context = click.Context(command, parent, name, **command.context_settings)
    try:
        _, rest, given = command.make_parser(context).parse_args(list(args))
    except click.UsageError:
        return  # The verb's own parse refuses it, in that verb's way.
    for option, times in Counter(given).items():
        if times > 1 and isinstance(option, click.Option) and (message := _why_not_twice(option)):
            raise click.UsageError(message, context)
    if isinstance(command, CheckedGroup):
        return  # It checks its own verbs, and so can word the refusal.
    if (
        isinstance(command, click.Group)
        and rest
        and (verb := command.get_command(context, rest[0]))
    ):
        _refuse_repeats(verb, rest[0], rest[1:], context)


def _why_not_twice(option: click.Option) -> str | None:
    """Return why this option cannot be repeated, or None if a repeat loses nothing."""
    if option.secondary_opts:
        return f"Give {option.opts[0]} or {option.secondary_opts[0]}, and only once."
    if option.multiple or option.is_flag:
        return None
    return f"{' / '.join(option.opts)} is given more than once. Give it only once."
