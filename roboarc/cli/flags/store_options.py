"""The flags of the store and the history."""

import time
from pathlib import Path

import click

from roboarc.cli.flags.options import FILE, Command
from roboarc.contracts.history import parse_since
from roboarc.store.options import DEFAULT_KEEP_DAYS

store_option = click.option(
    "--store",
    type=FILE,
    metavar="FILE",
    help="Keep the history here, and what may be moving. A real robot has a store by default.",
)

keep_days_option = click.option(
    "--keep-days",
    type=click.IntRange(1, 36_500),
    metavar="N",
    help=f"Delete older runs from the store (at first: {DEFAULT_KEEP_DAYS}), and from --trace-dir.",
)

offline_store_option = click.option(
    "--store", type=FILE, metavar="FILE", help="Use this store in place of a running host."
)


def since_option(command: Command) -> Command:
    """Adds `since`, as typed: a host counts an age by its own clock."""

    def check(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
        try:
            stamp_of(text)
        except ValueError as error:
            raise click.BadParameter(f"{error}.") from None
        return text

    help_text = "Only from then on: an age such as 7d or 12h, or a date or time (UTC)."
    return click.option("--since", metavar="WHEN", callback=check, help=help_text)(command)


def stamp_of(since: str | None) -> str:
    return "" if since is None else parse_since(since, time.time())


def refuse_both(url: str | None, store: Path | None) -> None:
    if url is not None and store:
        raise click.UsageError("Give --connect or --store, not both.")
