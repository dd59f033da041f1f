"""`roboarc sense`"""

from collections.abc import Iterator

import click

from roboarc.cli.flags.options import split_assignments
from roboarc.cli.hosts import remote
from roboarc.cli.reacting.readings import parse_reading
from roboarc.client import Client
from roboarc.contracts.announcements import LatchState
from roboarc.contracts.base import encode
from roboarc.contracts.senses import SensesTaken, SenseView
from roboarc.contracts.text import printable
from roboarc.sensing.verdicts import shown


@click.command("sense")
@click.argument("texts", metavar="[NAME=VALUE]...", nargs=-1, callback=split_assignments)
@remote.connect_option
@click.option("--json", "as_json", is_flag=True, help="Print the host's reply.")
def command(texts: dict[str, str], url: str | None, as_json: bool) -> None:
    """Report readings, such as battery=15 door_open=true. NAME=null makes a sense unknown.

    With none, list each sense and each interlock, and what has set the stop-all latch.
    """

    async def sense(client: Client) -> None:
        view = await client.request("GET", "/senses", SenseView)
        reply: SenseView | SensesTaken = view
        if texts:
            readings = {name: parse_reading(name, it, view.senses) for name, it in texts.items()}
            reply = await client.request("POST", "/senses", SensesTaken, readings)
        if as_json:
            click.echo(encode(reply))
            return
        lines = [f"sent {', '.join(texts)}"] if texts else _describe(view)
        latch = await client.request("GET", "/latch", LatchState)
        for line in (*lines, *map(str, latch.causes)):
            click.echo(printable(line))

    remote.call_host(url, sense)


def _describe(view: SenseView) -> Iterator[str]:
    width = max(map(len, view.senses), default=0)
    for name, state in view.senses.items():
        value = "unknown" if state.value is None and not state.absent else shown(state.value)
        age = "" if state.age_ms is None else f"  (reported {state.age_ms / 1000:.1f} s ago)"
        yield f"{name:{width}}  {value}{age}"
    if not view.senses:
        yield "this robot has no senses"
    for each in view.interlocks:
        standing = f"does not hold: {each.breach.message}" if each.breach else "holds"
        yield f"interlock {each.id!r} {standing}"
