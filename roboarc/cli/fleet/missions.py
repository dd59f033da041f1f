"""The fleet's verbs that need Temporal: join, run, runs and cancel.

Its SDK is imported only when one of them is called, since `fleet stop` must start quickly.
"""

import re
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import click
import trio

from roboarc.cli.flags.fleet import fleet_option
from roboarc.cli.flags.options import GivenInputs, input_options
from roboarc.contracts.base import MAX_PRIORITY, encode
from roboarc.contracts.results import State
from roboarc.contracts.text import printable, quote
from roboarc.errors import RoboArcError, require_extra
from roboarc.fleet.file import Fleet
from roboarc.fleet.standing import Standing
from roboarc.support.tasks import ungrouped

if TYPE_CHECKING:
    from roboarc.fleet.desk import Desk

T = TypeVar("T")


def _at_the_desk(fleet: Fleet, action: Callable[["Desk"], Awaitable[T]]) -> T:
    require_extra("fleet", needed_by=click.get_current_context().command_path)
    from roboarc.fleet.desk import open_desk

    async def call() -> T:
        async with open_desk(fleet) as desk:
            return await action(desk)

    with ungrouped():
        return trio.run(call)


@click.command("join")
@click.argument("name")
@fleet_option
def join_command(name: str, fleet: Fleet) -> None:
    """Be the worker beside the robot NAME: take missions for it whenever it is ready.

    Its host needs a store. Both the host and Temporal must answer at first. After that, the worker
    waits for either to come back. Ending the worker stops no run.
    """
    require_extra("fleet", needed_by="roboarc fleet join")
    import asyncio

    from roboarc.cli.hosts.stray_output import relay_stray_output
    from roboarc.fleet.worker import join

    async def work() -> None:
        attendant = await join(fleet, name, lambda line: click.echo(printable(line), err=True))
        with relay_stray_output():  # A pipe that is full or closed must hold up no cancel.
            await attendant.work()

    usual = signal.signal(signal.SIGINT, signal.SIG_DFL)  # It has nothing to put away.
    try:
        asyncio.run(work())
    except* RoboArcError as group:  # Each of its three queues may fail in the same way.
        raise group.exceptions[0] from None
    finally:
        signal.signal(signal.SIGINT, usual)


def _check_key(_: click.Context, __: click.Parameter, key: str | None) -> str | None:
    if key is not None and not (re.fullmatch(r"\S(.{0,198}\S)?", key) and key.isprintable()):
        raise click.BadParameter(f"give 1 to 200 printable characters, not {quote(key)}.")
    return key


@click.command("run")
@click.argument("workflow_id", metavar="ID")
@fleet_option
@input_options
@click.option(
    "--priority",
    type=click.IntRange(-MAX_PRIORITY, MAX_PRIORITY),
    help="Go ahead of other missions. Default: the workflow's, or else 0.",
)
@click.option("--robot", metavar="NAME", help="Wait for this robot, and give it to no other.")
@click.option(
    "--key",
    metavar="KEY",
    callback=_check_key,
    help="Name the mission. Sent again with the same key, it still runs once.",
)
@click.option("--detach", is_flag=True, help="Print the mission's key, and do not follow it.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON event per line.")
def run_command(
    workflow_id: str,
    fleet: Fleet,
    given: GivenInputs,
    priority: int | None,
    robot: str | None,
    key: str | None,
    detach: bool,
    as_json: bool,
) -> None:
    """Have the first ready robot run the workflow ID of its library, and follow it as `run` does.

    Ctrl-C cancels the mission, and waits to see whether the robot stopped.

    Exits 0 if the run succeeded, 1 if it did not or its end is unknown, and 2 if it was refused.
    """

    async def run(desk: "Desk") -> bool:
        from roboarc.cli.fleet import ordering
        from roboarc.cli.fleet.following import follow_mission

        order, level = await ordering.checked_order(desk, workflow_id, given, robot, priority)
        name = key or ordering.new_key(order)
        if detach:
            await ordering.submit(desk, name, order, level)
            click.echo(name)
            return True
        return await follow_mission(desk, name, order, level, as_json)

    sys.exit(0 if _at_the_desk(fleet, run) else 1)


@click.command("runs")
@fleet_option
@click.option(
    "--limit",
    type=click.IntRange(1, 10_000),
    default=50,
    show_default=True,
    metavar="N",
    help="List at most this many.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON array.")
def runs_command(fleet: Fleet, limit: int, as_json: bool) -> None:
    """List the fleet's missions, the open ones first. One on a silent robot is unknown."""
    from roboarc.cli.history import print_table

    async def runs(desk: "Desk") -> None:
        listed = await desk.newest(limit + 1)
        if as_json:
            click.echo(encode(listed[:limit]))
        elif listed:
            heading = ["QUEUED (UTC)", "KEY", "WORKFLOW", "STATE", "ROBOT", "NOTE"]
            print_table(heading, map(_row, listed[:limit]))
        else:
            click.echo("no missions", err=True)
        if len(listed) > limit:
            click.echo("there are more: raise --limit", err=True)
        if any(it.state is State.QUEUED for it in listed):
            for name, why in (await desk.obstacles()).items():
                click.echo(printable(f"{name} takes no mission now: {why}"), err=True)

    _at_the_desk(fleet, runs)


def _row(it: Standing) -> list[str]:
    queued_at = it.queued_at[:19].replace("T", " ")
    return [queued_at, it.key, it.workflow, it.state, it.robot or "", it.note]


@click.command("cancel")
@click.argument("key", required=False, callback=_check_key)
@click.option("--all", "every", is_flag=True, help="In place of KEY: every open mission.")
@fleet_option
def cancel_command(key: str | None, every: bool, fleet: Fleet) -> None:
    """Cancel the mission KEY. Exits 0 only if it never began, or its robot was seen at rest.

    Without Temporal, only a mission that a robot is running can be cancelled.
    """
    if (key is not None) == every:
        raise click.UsageError("Give either a mission's key or --all.")

    async def cancel(desk: "Desk") -> list[Standing]:
        from roboarc.cli.fleet.cancelling import cancel_missions

        return await cancel_missions(desk, key)

    sys.exit(0 if all(it.is_at_rest for it in _at_the_desk(fleet, cancel)) else 1)


VERBS = [join_command, run_command, runs_command, cancel_command]
