"""`roboarc tui`: opens the dashboard on a child host, a running host, a fleet or a trace.

These environment variables describe the terminal:

- `TERM`: With `dumb`, the dashboard does not open, and `run` draws no live tree.
- `NO_COLOR`: If it is set, the dashboard uses no color.
"""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import trio
from click.core import ParameterSource

from roboarc.cli.flags import options
from roboarc.cli.flags.engine import engine_options, mqtt_root_option
from roboarc.cli.flags.options import store_option
from roboarc.cli.hosts.child_host import child_host
from roboarc.client import Client
from roboarc.client.connection import is_busy
from roboarc.errors import RoboArcError
from roboarc.fleet.file import read_fleet
from roboarc.workflow.files import bundled, load_workflow
from roboarc_tui.app import Dashboard
from roboarc_tui.fleet.show import show_fleet
from roboarc_tui.fleet.source import FleetSource
from roboarc_tui.live_app import LiveDashboard
from roboarc_tui.replay_app import ReplayDashboard
from roboarc_tui.sources.workflow_files import WorkflowFiles


@click.command("tui")
@click.argument("paths", metavar="[WORKFLOW or FOLDER]...", nargs=-1, type=options.FILE)
@click.option("--connect", "url", metavar="URL", help="Join a running host, and leave it running.")
@click.option(
    "--fleet",
    "fleet_file",
    type=options.FILE,
    metavar="FILE",
    help="Show every robot of this fleet's file, and leave their hosts running.",
)
@click.option(
    "--read-only", is_flag=True, help="With --connect or --fleet: watch, and command nothing."
)
@click.option(
    "--replay",
    "trace",
    type=options.FILE,
    metavar="TRACE",
    help="Open a trace, or a folder of them.",
)
@options.profile_options
@options.cleanup_option
@store_option
@engine_options
@mqtt_root_option
def tui_command(
    paths: tuple[Path, ...],
    url: str | None,
    fleet_file: Path | None,
    read_only: bool,
    trace: Path | None,
    **host: Any,
) -> None:
    """Open the live dashboard, on a host of its own unless told otherwise.

    It offers the given workflows and the host's library, or else the bundled examples that the
    robot can run. Nothing moves until you start a run. Press ? for the keys.
    """
    flags = list(_given_flags(host))
    if trace is not None and (paths or url or fleet_file or read_only or flags):
        raise click.UsageError("--replay takes no workflows and no other option.")
    if url is not None and fleet_file:
        raise click.UsageError("Give either --connect or --fleet.")
    joins = "--fleet" if fleet_file else "--connect" if url is not None else None
    if joins and flags:
        flag = flags[0].partition("=")[0]
        raise click.UsageError(f"{flag} is for a host of its own, so it cannot go with {joins}.")
    if read_only and not joins:
        raise click.UsageError("--read-only needs --connect or --fleet.")
    for path in paths:
        if not path.exists():
            raise RoboArcError(f"{path}: there is no such file or folder")

    if trace is not None:
        replay = ReplayDashboard(trace)
        _require_terminal()
        sys.exit(_show(replay))

    if fleet_file:
        fleet = read_fleet(fleet_file)
        _require_terminal()
        _keep_keys_quick()
        source = FleetSource(fleet, read_only=read_only)
        sys.exit(show_fleet(source, lambda: _workflow_files(paths)))

    _require_terminal()
    files = _workflow_files(paths)
    if url is not None:
        trio.run(_check_reachable, url)
        sys.exit(_show(LiveDashboard(url, files, read_only=read_only)))

    if host["profile_id"] is None and (profile := _shared_profile(files.paths() if paths else [])):
        flags.append(f"--profile={profile}")
    with child_host(flags) as url:
        if status := _show(LiveDashboard(url, files, owns_host=True)):
            sys.exit(status)


def _workflow_files(paths: Sequence[Path]) -> WorkflowFiles:
    return WorkflowFiles(paths or list(bundled().values()), are_examples=not paths)


def _given_flags(values: dict[str, Any]) -> Iterator[str]:
    """Yield those of these options that the user typed, as arguments for the child host."""
    context = click.get_current_context()
    for option in context.command.params:
        name = option.name or ""
        if name in values and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            if isinstance(option, click.Option) and option.is_flag:
                yield option.opts[0]
            else:
                yield f"{option.opts[0]}={values[name]}"


def _shared_profile(paths: Sequence[Path]) -> str | None:
    """Return the profile that all of these workflows name, if there is one."""
    named = set()
    for path in paths:
        with suppress(RoboArcError):  # The dashboard will say what is wrong with it.
            named.add(load_workflow(path).profile_id)
    return named.pop() if len(named) == 1 else None


def _require_terminal() -> None:
    # Textual draws on stderr.
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        raise RoboArcError(
            "the dashboard needs a terminal. In a script, use `roboarc run` or `roboarc serve`; "
            "over SSH, use `ssh -t`."
        )


async def _check_reachable(url: str) -> None:
    """Raise if the address or the token is wrong. The dashboard itself would wait for ever."""
    async with Client(url, name="dashboard") as client:
        try:
            await client.profile()
        except RoboArcError as error:
            if not is_busy(error):  # A busy host still takes a stop.
                raise


def _keep_keys_quick() -> None:
    gc.freeze()  # Scanning what start-up made would delay a key press.
    # Textual's lines are cycles. These keep most scans for them under 5 ms, and full ones rare.
    gc.set_threshold(5000, 1, 40)
    sys.setswitchinterval(0.0001)  # So that drawing a frame cannot hold up a stop's thread.


def _show(dashboard: Dashboard) -> int:
    """Run the dashboard, print what it leaves to say, and return its exit status."""
    _keep_keys_quick()
    dashboard.run()
    for line in dashboard.exit_messages():
        click.echo(line)
    return dashboard.return_code or 0
