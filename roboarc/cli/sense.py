"""`roboarc sense`: reports readings to a host, or lists its senses and interlocks."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import click
import msgspec

from roboarc.cli.flags.options import split_assignments
from roboarc.cli.hosts import remote
from roboarc.client import Client
from roboarc.contracts.base import encode
from roboarc.contracts.conditions import shown
from roboarc.contracts.manifest import TEXT_TYPES
from roboarc.contracts.senses import BODY_SENSES, SenseReport, SensesTaken, SenseState, SenseView
from roboarc.contracts.text import printable


@click.command("sense")
@click.argument("texts", metavar="[NAME=VALUE]...", nargs=-1, callback=split_assignments)
@remote.connect_option
@click.option("--json", "as_json", is_flag=True, help="Print the host's reply.")
def sense_command(texts: dict[str, str], url: str | None, as_json: bool) -> None:
    """Report readings, such as battery=15 door_open=true. NAME=null makes a sense unknown.

    With none, list each sense and each interlock, and what has set the stop-all latch.
    """

    async def sense(client: Client) -> None:
        view = await client.request("GET", "/senses", SenseView)
        reply: SenseView | SensesTaken = view
        if texts:
            readings = {name: _parse_reading(name, it, view.senses) for name, it in texts.items()}
            reply = await client.request("POST", "/senses", SensesTaken, readings)
        if as_json:
            click.echo(encode(reply))
            return
        lines = [f"sent {', '.join(texts)}"] if texts else _describe(view)
        causes = [f"stop-all latched. {each}" for each in (await client.status()).causes]
        for line in (*lines, *causes):
            click.echo(printable(line))

    remote.call_host(url, sense)


def _parse_reading(name: str, text: str, senses: Mapping[str, SenseState]) -> Any:
    """Convert a typed reading to the value to send.

    A value that does not fit its sense is sent too, so that the sense becomes unknown.
    """
    if name in SenseReport.__struct_fields__ and BODY_SENSES.keys() <= senses.keys():
        return parse_body_reading(name, text)
    if text == "null":
        return None
    return _literal(text) if name in senses and senses[name].type not in TEXT_TYPES else text


def parse_body_reading(name: str, text: str) -> Any:
    """Convert a typed reading of one of a body's senses to the value to send."""
    value: Any = None if text == "null" else text
    if name == "pat" and value:
        return [*re.findall(r"\w+", text), "level1"][:2]
    try:
        return getattr(msgspec.convert({name: value}, SenseReport, strict=False), name)
    except msgspec.ValidationError:
        return _literal(text)


def _literal(text: str) -> Any:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=bool | int | float)
    return text


def _describe(view: SenseView) -> Iterator[str]:
    used = {name: state for name, state in view.senses.items() if not state.unused}
    width = max(map(len, used), default=0)
    for name, state in used.items():
        value = "unknown" if state.value is None and not state.absent else shown(state.value)
        age = "" if state.age_ms is None else f"  (reported {state.age_ms / 1000:.1f} s ago)"
        yield f"{name:{width}}  {value}{age}"
    if unused := [name for name in view.senses if name not in used]:
        yield f"not in use: {', '.join(unused)}"
    if not view.senses:
        yield "this robot has no senses"
    for each in view.interlocks:
        verdict = f"does not hold: {each.breach.message}" if each.breach else "holds"
        yield f"interlock {each.id!r} {verdict}"
