"""`roboarc serve`: a host with an HTTP service, and what it tells systemd.

It reads these environment variables:

- `NOTIFY_SOCKET`: Where `serve` tells systemd that it is ready. systemd sets it.
- `WATCHDOG_USEC`: The period of systemd's watchdog, which `serve` then feeds. systemd sets it.
- `WATCHDOG_PID`: The process that is to feed the watchdog. systemd sets it.
"""

import os
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import click
import trio

from roboarc.cli.flags import options
from roboarc.cli.flags.engine import bus_parts, choose_engine, engine_options, mqtt_root_option
from roboarc.cli.flags.options import keep_days_option, store_option
from roboarc.cli.hosts.child_host import stop_when_parent_ends, stop_when_parent_is_suspended
from roboarc.cli.hosts.process import open_process_host
from roboarc.contracts.api import DEFAULT_HOST, DEFAULT_PORT
from roboarc.execution.idle import when_idle
from roboarc.execution.runtime import RuntimeConfig
from roboarc.export.lines import report_run_ends
from roboarc.export.outlet import Outlet
from roboarc.export.traces import delete_old_traces, prepare_trace_dir, write_traces
from roboarc.host import Host, Part
from roboarc.robot.profile import Profile
from roboarc.service.library import WorkflowFolder
from roboarc.service.routes.robot import behavior_routes
from roboarc.service.transport.server import listen, open_service, tls_context
from roboarc.store.options import StoreOptions
from roboarc.support.tasks import ungrouped

FEEDS_PER_PERIOD = 4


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
@click.option(
    "--tls-cert",
    type=options.FILE,
    metavar="FILE",
    help="Speak HTTPS and WSS, with this PEM certificate and its chain.",
)
@click.option("--tls-key", type=options.FILE, metavar="FILE", help="That certificate's PEM key.")
@options.cleanup_option
@click.option(
    "--keep-runs",
    type=click.IntRange(min=1),
    default=RuntimeConfig().keep_runs,
    metavar="N",
    help="How many finished runs stay in memory.",
)
@click.option(
    "--workflows",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Offer these workflows, to be started by id. `roboarc reload` reads them again.",
)
@click.option(
    "--idle",
    "idle_id",
    metavar="ID",
    help="Queue this one of --workflows, below all others, each time that the robot runs out of"
    " work. Give it a checkpoint, so that it makes way for new work.",
)
@click.option("--trace-dir", type=options.FILE, metavar="DIR", help="Write a trace of each run.")
@store_option
@keep_days_option
@click.option("--start-stopped", is_flag=True, help="Move nothing until `roboarc resume`.")
@engine_options
@mqtt_root_option
@click.option("--exit-with-stdin", is_flag=True, hidden=True)  # For a dashboard's child host.
def serve_command(
    profile_id: str | None,
    profile_config: Path | None,
    address: str,
    port: int,
    origins: tuple[str, ...],
    tls_cert: Path | None,
    tls_key: Path | None,
    cleanup_ms: int,
    keep_runs: int,
    folder: Path | None,
    idle_id: str | None,
    trace_dir: Path | None,
    store: Path | None,
    keep_days: int | None,
    start_stopped: bool,
    rules: Path | None,
    alive: bool,
    voice: bool,
    mqtt_root: str,
    exit_with_stdin: bool,
) -> None:
    """Serve the runtime over HTTP and WebSocket, and print its URL once it is ready.

    The operator's page is at that URL. With ROBOARC_OPERATOR_TOKEN, someone may start the
    library's workflows, answer, pause, continue, cancel and stop. They may resume only after an
    interlock that interrupted no motion, and may never release.

    Ctrl-C cancels the runs that are under way, and exits once it has seen how they end: with 1 if
    any part of the robot may still be moving. With a store, the runs in the queue come back paused
    on the next host. Without one, they are cancelled too.
    """
    profile, settings = options.choose_profile(profile_id, profile_config)
    engine = choose_engine(profile, settings, rules, alive, voice)
    if idle_id is not None and folder is None:
        raise click.UsageError("--idle needs --workflows.")
    library = WorkflowFolder(folder, profile, settings, idle_id) if folder else None
    listener = listen(address, port, origins, tls_context(tls_cert, tls_key))
    parts: list[Part] = [_latched] if start_stopped else []
    parts.append(report_run_ends)
    if trace_dir is not None:
        prepare_trace_dir(trace_dir)
        parts.append(lambda host: write_traces(host, trace_dir))
        if keep_days:
            parts.append(lambda host: delete_old_traces(host, trace_dir, keep_days))
    if library and idle_id is not None:
        parts.append(lambda host: when_idle(host.runs, library.idle_workflow, host.log))
    parts += bus_parts(mqtt_root)
    parts.append(lambda host: open_service(listener, host, behavior_routes(host.engine), library))
    host_options = {
        "settings": settings,
        "config": RuntimeConfig(cleanup_ms=cleanup_ms, keep_runs=keep_runs),
        "parts": parts,
        "engine": engine,
        "store": StoreOptions(path=store, keep_days=keep_days, url=listener.url),
    }
    sys.exit(trio.run(_serve, profile, host_options, listener.url, exit_with_stdin))


async def _serve(
    profile: Profile, host_options: dict[str, Any], url: str, exit_with_stdin: bool
) -> int:
    """Run the host until its shutdown begins. Return the exit status."""
    systemd = _Systemd()
    # The watchdog ends a hung host with SIGABRT, and a hung host would never act on it.
    spared = {signal.SIGABRT} if systemd.watches else set()
    async with (
        systemd.watchdog(),
        open_process_host(profile, spared=spared, **host_options) as (host, shutdown),
        trio.open_nursery() as nursery,
    ):
        systemd.tell("READY=1")
        nursery.start_soon(_print_url, url)
        if exit_with_stdin:
            nursery.start_soon(stop_when_parent_ends, host, shutdown)
            nursery.start_soon(stop_when_parent_is_suspended, host)
        await shutdown.begun.wait()
        systemd.tell("STOPPING=1")
        nursery.cancel_scope.cancel()
    return shutdown.exit_status


@asynccontextmanager
async def _latched(host: Host) -> AsyncIterator[None]:
    """Set the stop-all latch as the host opens, for `--start-stopped`."""
    host.arbiter.latch("--start-stopped", "process")
    yield


async def _print_url(url: str) -> None:
    with suppress(OSError):
        await Outlet.of(sys.stdout).write(f"{url}\n".encode())


class _Systemd:
    """Tells systemd that the host is ready, and that its Trio loop still runs.

    It does nothing unless systemd started this process, and asked to be told.
    """

    def __init__(self) -> None:
        # Remove the variables, so that no process that a profile starts can speak for the host.
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        period_us = os.environ.pop("WATCHDOG_USEC", "")
        is_ours = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._period_s = int(period_us) / 1e6 if period_us.isdecimal() and is_ours else 0

    @property
    def watches(self) -> bool:
        """Whether systemd will kill this process if its loop stands still."""
        return bool(self._period_s)

    def tell(self, state: str) -> None:
        if not self._address:
            return
        address = "\0" + self._address[1:] if self._address[0] == "@" else self._address
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(state.encode(), address)

    @asynccontextmanager
    async def watchdog(self) -> AsyncIterator[None]:
        """Feed systemd's watchdog from the Trio loop, for as long as the block runs."""
        with ungrouped():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._feed)
                yield
                nursery.cancel_scope.cancel()

    async def _feed(self) -> None:
        while self._period_s:
            self.tell("WATCHDOG=1")
            await trio.sleep(self._period_s / FEEDS_PER_PERIOD)
