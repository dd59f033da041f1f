"""`roboarc behavior engine run`: a host that ticks the engine, with reachy-mini-cli's flags."""

import os
import sys
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

import click
import msgspec
import trio

from roboarc.cli.behavior.shared import (
    FiniteRange,
    Unavailable,
    json_option,
    show,
    wants_json,
)
from roboarc.cli.flags import options
from roboarc.cli.flags.engine import (
    bus_parts,
    feed_options,
    feed_parts,
    mqtt_root_option,
    open_rulebook,
    senses_option,
    state_file_part,
    voice_option,
)
from roboarc.cli.flags.options import store_option
from roboarc.cli.hosts import engine_folder
from roboarc.cli.hosts.process import open_process_host
from roboarc.contracts.behavior import Speech
from roboarc.contracts.text import printable
from roboarc.engine.options import EngineOptions
from roboarc.engine.recording import Recording
from roboarc.engine.rule_files import Rulebook
from roboarc.engine.speech import check_voice
from roboarc.errors import RoboArcError, StopNotConfirmed
from roboarc.event_log import Entry
from roboarc.execution.runtime import RuntimeConfig
from roboarc.export.lines import copy_lines, report_run_ends
from roboarc.export.outlet import Outlet
from roboarc.host import Host, Part
from roboarc.robot.profile import Profile
from roboarc.store.options import StoreOptions
from roboarc.support.clock import is_virtual, run_virtual

REACHY_MINI = "reachy-mini"


@click.command("run")
@options.profile_options
@click.option(
    "--base-url",
    metavar="URL",
    help=f"A Reachy Mini's daemon. This, or REACHY_BASE_URL, selects {REACHY_MINI}.",
)
@click.option(
    "--timeout",
    type=FiniteRange(0, 60, min_open=True),
    help="Seconds that the daemon may be silent before the link counts as lost.",
)
@click.option("--transport", type=click.Choice(["http"]), expose_value=False, help="The only one.")
@click.option(
    "--rules",
    type=options.FILE,
    metavar="FILE.toml",
    help="Lay these over the default rules. Default: rules.toml in the state folder.",
)
@senses_option
@click.option(
    "--virtual-time", is_flag=True, help="Do not wait between ticks. No API, bus or state.json."
)
@click.option("--max-ticks", type=click.IntRange(min=1), metavar="N", help="Exit after N ticks.")
@click.option(
    "--compose-hz", type=FiniteRange(1, 200), default=50.0, help="Ticks a second. Default: 50."
)
@click.option(
    "--energy", type=FiniteRange(0, 10), default=1.0, help="How lively the base layer is."
)
@click.option("--no-base-layer", is_flag=True, help="Keep still between behaviors.")
@click.option("--no-settle", is_flag=True, help="Do not ease to neutral on exit.")
@voice_option
@store_option
@feed_options
@mqtt_root_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    help="At warning or error, stderr leaves out the address, speech and how each run ended.",
)
@json_option
def command(
    profile_id: str | None,
    profile_config: Path | None,
    base_url: str | None,
    timeout: float | None,
    rules: Path | None,
    senses: Path | None,
    virtual_time: bool,
    max_ticks: int | None,
    compose_hz: float,
    energy: float,
    no_base_layer: bool,
    no_settle: bool,
    voice: bool,
    store: Path | None,
    export: str | None,
    export_blocks: frozenset[str],
    mqtt_root: str,
    port: int,
    log_level: str,
) -> None:
    """Tick the engine until Ctrl-C, --max-ticks, or the end of --senses."""
    if virtual_time and not (senses or max_ticks):
        raise click.UsageError("--virtual-time would never end. Add --senses or --max-ticks.")
    if virtual_time and (voice or port):
        raise click.UsageError("--virtual-time has no --voice and no --port.")
    if base_url or (os.environ.get("REACHY_BASE_URL") and not virtual_time):
        profile_id = profile_id or REACHY_MINI
    profile, settings = _choose_robot(profile_id, profile_config, base_url, timeout)
    recording = Recording(senses, profile.all_senses) if senses else None
    engine = EngineOptions(
        rules=_load_rules(rules, profile, settings),
        alive=profile.has_body and not no_base_layer,
        energy=energy,
        voice=voice,
        hz=compose_hz,
        settle=not no_settle,
        senses=recording,
        takes_posts=not virtual_time,
        max_ticks=max_ticks,
        max_seconds=recording.length_s if recording and not max_ticks else None,
    )
    verbose = log_level in ("debug", "info")
    parts = feed_parts(export, export_blocks)
    if verbose:
        parts += [report_run_ends, _print_speech]

    try:
        if virtual_time:
            summary, status = run_virtual(
                _run_engine, profile, settings, engine, parts, StoreOptions(path=store), None
            )
        else:
            if voice:
                check_voice()
            with engine_folder.locked_folder():
                url, real_time_parts = _real_time_parts(port, mqtt_root)
                robot = profile.display_name or profile.id
                greeting = f"the engine is running on {robot}, at {url}" if verbose else None
                summary, status = trio.run(
                    _run_engine,
                    profile,
                    settings,
                    engine,
                    parts + real_time_parts,
                    StoreOptions(path=store, url=url),
                    greeting,
                )
    except StopNotConfirmed:
        raise
    except RoboArcError as error:
        raise Unavailable(str(error)) from None
    if wants_json() and not export:
        show(summary)
    sys.exit(status)


def _choose_robot(
    profile_id: str | None, profile_config: Path | None, base_url: str | None, timeout: float | None
) -> tuple[Profile, Any]:
    profile, settings = options.choose_profile(profile_id, profile_config)
    if not profile.all_senses:
        raise RoboArcError(f"profile {profile.id!r} has no body to move, and no sense to react to.")
    if profile.id == REACHY_MINI:
        flags = {"base_url": base_url, "timeout_s": timeout}
        settings = msgspec.structs.replace(settings, **{k: v for k, v in flags.items() if v})
    elif base_url:
        raise RoboArcError(f"--base-url is for the profile {REACHY_MINI}, not {profile.id}.")
    return profile, settings


def _load_rules(path: Path | None, profile: Profile, settings: Any) -> Rulebook:
    rulebook = open_rulebook(
        path or engine_folder.rules_path(), profile, settings, optional=not path
    )
    try:
        rulebook.load()
    except RoboArcError as error:
        if path:
            raise
        # Nobody named this file, and a robot that starts at boot should still come up.
        click.echo(printable(f"warning: only the default rules are in force: {error}"), err=True)
    return rulebook


def _real_time_parts(port: int, mqtt_root: str) -> tuple[str, list[Part]]:
    """Start to listen. Return the API's address, and the parts that virtual time cannot have."""
    # Quart is slow to import, and the other verbs of this group have no use for it.
    from roboarc.service.routes.robot import behavior_routes
    from roboarc.service.transport.server import listen, open_service

    listener = listen("127.0.0.1", port)
    engine_folder.write_address(listener.url)
    return listener.url, [
        state_file_part(engine_folder.state_path()),
        *bus_parts(mqtt_root, always=True),
        lambda host: open_service(listener, host, behavior_routes(host.engine)),
    ]


def _print_speech(host: Host) -> AbstractAsyncContextManager[None]:
    def line(entry: Entry) -> bytes:
        speech = msgspec.json.decode(entry.payload, type=Speech)
        return f"roboarc: {printable(f'{speech.source} says: {speech.text}')}\n".encode()

    assert host.engine is not None
    cursor, stderr = host.engine.utterances.cursor(), Outlet.of(sys.stderr)
    return copy_lines(cursor, stderr, line, name="stderr", notify=host.log.notify)


async def _run_engine(
    profile: Profile,
    settings: Any,
    engine: EngineOptions,
    parts: list[Part],
    store: StoreOptions,
    greeting: str | None,
) -> tuple[dict[str, int], int]:
    """Run the host until the engine finishes or a signal comes.

    Return the counts of ticks, and the exit status.
    """
    config = RuntimeConfig(can_continue=not is_virtual())  # Virtual time has no API.
    opening = open_process_host(
        profile, settings=settings, config=config, parts=parts, engine=engine, store=store
    )
    async with opening as (host, shutdown):
        assert host.engine is not None
        if greeting:
            host.log.notify(greeting)
        async with trio.open_nursery() as nursery:
            for event in (shutdown.begun, host.engine.finished):
                nursery.start_soon(_cancel_on, event, nursery.cancel_scope)
        ticks, missed = host.engine.ticks, host.engine.state().missed_ticks
        if missed:
            host.log.notify(f"{missed} ticks were missed and skipped, beside {ticks} that ran")
    return {"ticks": ticks, "missed_ticks": missed}, shutdown.exit_status


async def _cancel_on(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()
