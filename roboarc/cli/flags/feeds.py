"""The flags of the feeds and the bus, and the host parts that they switch on."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from roboarc.contracts.blocks import BLOCK_TYPES
from roboarc.contracts.text import did_you_mean, quote

if TYPE_CHECKING:
    from roboarc.host import Host, Part

DEFAULT_ROOT = "reachy"
MAX_ROOT_CHARS = 200

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def export_options(block_types: Sequence[str]) -> Decorator:
    """Adds `export: str | None` and `export_blocks: frozenset[str]` for a feed of these types."""
    listed = ", ".join(block_types)

    def choose(context: click.Context, _: click.Parameter, text: str | None) -> frozenset[str]:
        if text is None:
            return frozenset(block_types)
        if context.params["export"] is None:
            raise click.UsageError("--export-blocks needs `--export -`.")
        names = [name.strip() for name in text.split(",") if name.strip()]
        for name in names or [""]:
            if name not in block_types:
                hint = did_you_mean(name, block_types)
                raise click.BadParameter(f"unknown block type {quote(name)}.{hint} Use: {listed}.")
        return frozenset(names)

    export = click.option(
        "--export",
        type=click.Choice(["-"]),
        metavar="-",
        is_eager=True,
        help="Write the feed to stdout, one JSON object a line.",
    )
    export_blocks = click.option(
        "--export-blocks",
        metavar="A,B",
        callback=choose,
        help=f"Export only these block types: {listed}.",
    )
    return lambda command: export(export_blocks(command))


def _check_root(context: click.Context, parameter: click.Parameter, root: str) -> str:
    if not root.strip("/ ") or len(root) > MAX_ROOT_CHARS:
        raise click.BadParameter(f"give 1 to {MAX_ROOT_CHARS} characters, such as fleet/lobby.")
    return root


feed_options = export_options(BLOCK_TYPES)
mqtt_root_option = click.option(
    "--mqtt-root",
    metavar="TOPIC",
    default=DEFAULT_ROOT,
    show_default=True,
    callback=_check_root,
    help="The bus's topic root. Give each robot of a fleet its own.",
)


def feed_parts(export: str | None, export_blocks: frozenset[str]) -> "list[Part]":
    if export is None:
        return []
    from roboarc.export.lines import open_feed
    from roboarc.export.outlet import Outlet

    def feed(host: "Host") -> AbstractAsyncContextManager[None]:
        assert host.engine is not None
        outlet = Outlet.of(sys.stdout)
        return open_feed(host.engine.blocks, outlet, export_blocks, host.log.notify)

    return [feed]


def bus_parts(mqtt_root: str, *, always: bool = False) -> "list[Part]":
    """The bus, if REACHY_MQTT_URL is set or `always` asks for the default broker."""
    if not always and not os.environ.get("REACHY_MQTT_URL", "").strip():
        if mqtt_root != DEFAULT_ROOT:
            raise click.UsageError(
                "--mqtt-root needs a broker: set REACHY_MQTT_URL to its address."
            )
        return []
    from roboarc.export.broker import Address
    from roboarc.export.bus import open_bus

    address = Address.from_environment()
    return [lambda host: open_bus(host, address, mqtt_root)]


def state_file_part(path: Path) -> "Part":
    from roboarc.export.state import open_state_file

    return lambda host: open_state_file(host, path)
