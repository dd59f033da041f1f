"""The flags of the behavior engine, its feed and the bus, and the host parts that they switch on.

Each part is imported only when it is switched on.
"""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from roboarc.cli.flags.options import FILE, Command
from roboarc.contracts.blocks import BLOCK_TYPES
from roboarc.contracts.text import did_you_mean, quote
from roboarc.errors import RoboArcError
from roboarc.robot.profile import Profile

if TYPE_CHECKING:
    from roboarc.engine.options import EngineOptions
    from roboarc.engine.rule_files import Rulebook
    from roboarc.host import Host, Part

DEFAULT_ROOT = "reachy"
MAX_ROOT_CHARS = 200

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

voice_option = click.option("--voice", is_flag=True, help="Speak aloud too, through espeak-ng.")
senses_option = click.option(
    "--senses", type=FILE, metavar="FILE", help="Replay the senses of a recorded runtime feed."
)


def engine_options(command: Command) -> Command:
    """Add the parameters `rules`, `alive` and `voice`."""
    rules = click.option(
        "--rules", type=FILE, metavar="FILE.toml", help="React by these rules and the default ones."
    )
    alive = click.option("--alive", is_flag=True, help="Breathe and glance about between tasks.")
    return rules(alive(voice_option(command)))


def choose_engine(
    profile: Profile, settings: Any, rules: Path | None, alive: bool, voice: bool
) -> "EngineOptions | None":
    """Return the engine's options for a serving host, or None if it has no body and no rules.

    A wrong flag or rules file is refused here, before the robot opens.
    """
    if not profile.has_body:
        _refuse_without_body(profile, alive=alive, voice=voice and not rules)
        if rules is None:
            return None
    from roboarc.engine.options import EngineOptions
    from roboarc.engine.speech import check_voice

    if voice:
        check_voice()
    rulebook = None if rules is None else open_rulebook(rules, profile, settings, optional=False)
    if rulebook:
        rulebook.load()
    return EngineOptions(rules=rulebook, alive=alive, voice=voice)


def choose_engine_for_run(
    profile: Profile, senses: Path | None, voice: bool
) -> "EngineOptions | None":
    """Return the engine's options for a host that has one run and no API.

    Return None if no flag needs the engine. The first step that needs it then starts it.
    """
    if not (senses or voice):
        return None
    from roboarc.engine.options import EngineOptions
    from roboarc.engine.recording import Recording
    from roboarc.engine.speech import check_voice

    if not profile.has_body:
        _refuse_without_body(profile, voice=voice)
    if voice:
        check_voice()
    recording = Recording(senses, profile.all_senses) if senses else None
    return EngineOptions(senses=recording, voice=voice, takes_posts=False)


def _refuse_without_body(profile: Profile, **flags: object) -> None:
    for flag, given in flags.items():
        if given:
            raise RoboArcError(f"profile {profile.id!r} has no body, so --{flag} has no effect.")


def open_rulebook(path: Path, profile: Profile, settings: Any, *, optional: bool) -> "Rulebook":
    """Return the rulebook of this file, not yet loaded. An `optional` file may be absent."""
    from roboarc.bridge.rule_runs import load_rule_workflow
    from roboarc.engine.rule_files import Rulebook

    load_workflow = partial(load_rule_workflow, profile, settings)
    return Rulebook(path, load_workflow, profile.all_senses, optional=optional)


def export_options(block_types: Sequence[str]) -> Decorator:
    """Return a decorator that adds `export` and `export_blocks`, for a feed of these types."""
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
    """Return the part that writes the engine's feed to stdout, if `--export` asks for it."""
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
    """Return the MQTT bus, if REACHY_MQTT_URL is set or `always` asks for the default broker."""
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
