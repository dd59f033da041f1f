"""`roboarc serve`"""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import click
import trio

from roboarc.cli import options
from roboarc.cli.engine_options import choose_engine, engine_options
from roboarc.cli.feed_options import bus_parts, mqtt_root_option
from roboarc.cli.hosting import open_process_host
from roboarc.contracts.api import DEFAULT_HOST, DEFAULT_PORT
from roboarc.execution.runtime import RuntimeConfig
from roboarc.export.outlet import Outlet
from roboarc.export.run_ends import report_run_ends
from roboarc.export.trace_dir import prepare_trace_dir, write_traces
from roboarc.host import Host, Part
from roboarc.robot.profile import Profile
from roboarc.service.behavior_routes import behavior_routes
from roboarc.service.server import listen, open_service


@click.command("serve", context_settings={"show_default": True})
@options.profile_options
@click.option(
    "--host",
    "address",
    default=DEFAULT_HOST,
    metavar="ADDRESS",
    help="Where to listen. Any address but loopback needs ROBOARC_TOKEN.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    metavar="N",
    help="0 picks a free port.",
)
@click.option(
    "--allow-origin",
    "origins",
    multiple=True,
    metavar="URL",
    help="Let web pages from this origin use the robot. May be repeated.",
)
@options.cleanup_option
@click.option(
    "--keep-runs",
    type=click.IntRange(min=1),
    default=RuntimeConfig().keep_runs,
    metavar="N",
    help="How many finished runs stay in memory.",
)
@click.option("--trace-dir", type=options.FILE, metavar="DIR", help="Write a trace of each run.")
@click.option("--start-stopped", is_flag=True, help="Move nothing until `roboarc resume`.")
@engine_options
@mqtt_root_option
@click.option("--exit-with-stdin", is_flag=True, hidden=True)  # For a dashboard's child host.
def command(
    profile_id: str | None,
    profile_config: Path | None,
    address: str,
    port: int,
    origins: tuple[str, ...],
    cleanup_ms: int,
    keep_runs: int,
    trace_dir: Path | None,
    start_stopped: bool,
    rules: Path | None,
    alive: bool,
    voice: bool,
    mqtt_root: str,
    exit_with_stdin: bool,
) -> None:
    """Serve the runtime over HTTP and WebSocket, and print its URL once it is ready.

    Ctrl-C cancels every run, and exits once it has seen how they end.
    """
    profile, settings = options.choose_profile(profile_id, profile_config)
    engine = choose_engine(profile, settings, rules, alive, voice)
    listener = listen(address, port, origins)
    parts: list[Part] = [_latched] if start_stopped else []
    parts.append(lambda host: report_run_ends(host.runtime))
    if trace_dir is not None:
        prepare_trace_dir(trace_dir)
        parts.append(lambda host: write_traces(host.runtime, trace_dir))
    parts += bus_parts(mqtt_root)
    parts.append(lambda host: open_service(listener, host.runtime, behavior_routes(host.engine)))
    host_options = {
        "settings": settings,
        "config": RuntimeConfig(cleanup_ms=cleanup_ms, keep_runs=keep_runs),
        "parts": parts,
        "engine": engine,
    }
    trio.run(_serve, profile, host_options, listener.url, exit_with_stdin)


async def _serve(
    profile: Profile, host_options: dict[str, Any], url: str, exit_with_stdin: bool
) -> None:
    async with (
        open_process_host(profile, **host_options) as (host, interrupted),
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(_announce, url)
        if exit_with_stdin:
            nursery.start_soon(_stop_when_stdin_ends, host, interrupted)
        await interrupted.wait()
        nursery.cancel_scope.cancel()


@asynccontextmanager
async def _latched(host: Host) -> AsyncIterator[None]:
    host.runtime.stop_all(by="--start-stopped")
    yield


async def _announce(url: str) -> None:
    with suppress(OSError):
        await Outlet.of(sys.stdout).write(f"{url}\n".encode())


async def _stop_when_stdin_ends(host: Host, interrupted: trio.Event) -> None:
    """The kernel closes the pipe however the parent dies, even by SIGKILL."""
    with suppress(OSError):
        while await trio.to_thread.run_sync(os.read, 0, 4096, abandon_on_cancel=True):
            pass
    host.runtime.stop_all(by="the end of the parent process")
    interrupted.set()
