"""What the verbs share that use a store with no host."""

import getpass
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

import click

from roboarc.contracts.text import printable
from roboarc.store import offline
from roboarc.store.advice import how_to_release, how_to_resume
from roboarc.store.records import Standing

T = TypeVar("T")


def read(store: Path, question: Callable[[Connection], T]) -> T:
    if offline.was_abandoned(store):
        warning = f"warning: the host of {store} has died: its unfinished runs were interrupted"
        click.echo(printable(warning), err=True)
    with offline.reader(store) as db:
        return question(db)


def operator() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return f"{getpass.getuser()} at the command line"
    return "the command line"


def report_standing(store: Path, standing: Standing) -> None:
    """Print what still keeps the next host from moving the robot."""
    for name, (first, *_) in standing.quarantines.items():
        advice = how_to_release(name, store)
        click.echo(printable(f"{name} is in quarantine ({first.cause}); {advice}"))
    for latch in standing.latches:
        click.echo(printable(f"a {latch.summary} is latched; {how_to_resume(store)}"))
