"""The fleet's verbs that go straight to the hosts, with no Temporal: status and stop."""

import math
import sys
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

import click
import trio

from roboarc.cli.flags.fleet import fleet_option, fleet_path_option
from roboarc.cli.flags.milliseconds import Milliseconds
from roboarc.cli.hosts import signals
from roboarc.client import Client
from roboarc.contracts.base import encode
from roboarc.contracts.text import clip, printable
from roboarc.errors import RoboArcError, StopNotConfirmed
from roboarc.export.outlet import Outlet
from roboarc.fleet.file import Fleet, read_fleet, robots_in_spite_of_mistakes
from roboarc.fleet.hosts import mix_ups, open_clients
from roboarc.fleet.overview import RobotRow, look_at
from roboarc.fleet.stopping import ANSWER_S, STOPPED, RobotStop, take_a_last_look, tally
from roboarc.support.tasks import ungrouped

MAX_CELL_CHARS = 64
LAST_LINES_S = 2.0
NOTHING_STOPPED = "nothing was stopped. `roboarc stop --connect URL` stops one robot."
THE_QUEUE_WAITS = (
    "A robot that is resumed takes the next queued mission at once: see `roboarc fleet runs`."
)

Say = Callable[[str], None]


def _timeout_option(
    default: int, text: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    kind = Milliseconds(100, 3_600_000)
    return click.option(
        "--timeout-ms", type=kind, default=default, show_default=True, metavar="MS", help=text
    )


@click.command("status")
@fleet_option
@_timeout_option(3000, "How long a host may take to answer.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON array.")
def status_command(fleet: Fleet, timeout_ms: int, as_json: bool) -> None:
    """Show each robot's state, alarms, mission, queue, prompts and senses.

    A robot whose host is silent is unknown. Exits 1 if anything is unknown, or there is an alarm.
    """
    from roboarc.cli.history import print_table  # A stop must not wait for this import.

    with ungrouped():
        rows = trio.run(_look_at_all, fleet, timeout_ms / 1000)
    if as_json:
        click.echo(encode(rows))
    else:
        cells = [[clip(cell, MAX_CELL_CHARS) for cell in row.cells().values()] for row in rows]
        print_table(list(rows[0].cells()), cells)
        if notes := [printable(f"{row.name}: {note}") for row in rows for note in row.notes()]:
            click.echo("\n".join(["", *notes]))
    sys.exit(1 if any(row.trouble or row.alarms for row in rows) else 0)


async def _look_at_all(fleet: Fleet, patience_s: float) -> list[RobotRow]:
    rows: dict[str, RobotRow] = {}

    async def look(name: str) -> None:
        rows[name] = await look_at(fleet.robots[name], clients[name], patience_s)

    async with open_clients(fleet, "command-line") as clients, trio.open_nursery() as nursery:
        for name in fleet.robots:
            nursery.start_soon(look, name)
    for name, trouble in mix_ups({name: row.log_id for name, row in rows.items()}).items():
        rows[name] = RobotRow.unknown(fleet.robots[name], trouble)
    return [rows[name] for name in fleet.robots]


class _StopCommand(click.Command):
    """Says that nothing was stopped if its flags are refused."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            raise click.UsageError(f"{error.format_message()}\n{NOTHING_STOPPED}", ctx) from None


@click.command("stop", cls=_StopCommand)
@fleet_path_option
@_timeout_option(15_000, "How long to keep trying a host, and to wait for its verdict.")
def stop_command(path: Path, timeout_ms: int) -> None:
    """Send a stop-all to every robot at once, and print each host's verdict as it comes.

    Exits 1 if any robot may still be moving. Ctrl-C ends the wait within four seconds, and takes
    no stop back. Each robot starts nothing until its own `roboarc resume`. This is a software stop,
    not a safety-rated emergency stop.
    """
    mistake = None
    try:
        fleet = read_fleet(path)
    except RoboArcError as error:
        mistake, fleet = error, robots_in_spite_of_mistakes(path)
    if not fleet.robots:
        raise RoboArcError(f"{mistake}\n{NOTHING_STOPPED}")
    with ungrouped():
        stops = trio.run(stop_fleet, fleet, timeout_ms / 1000)
    if mistake:
        raise StopNotConfirmed(f"{mistake}\nA robot that is not named above was NOT stopped.")
    sys.exit(0 if all(stop.verdict in STOPPED for stop in stops) else 1)


async def stop_fleet(fleet: Fleet, patience_s: float) -> list[RobotStop]:
    """Stop every robot, and print how that went. No signal and no stalled stdout holds it up."""
    stops = [RobotStop(member) for member in fleet.robots.values()]
    lines, to_print = trio.open_memory_channel[str](math.inf)
    say, waiting = lines.send_nowait, trio.CancelScope(relative_deadline=patience_s)
    with signals.receiving(signals.stop_signals()) as received:
        async with trio.open_nursery() as printing:
            printing.start_soon(_print, to_print)
            async with open_clients(fleet, "command-line") as clients, trio.open_nursery() as aside:
                aside.start_soon(_hurry_on_a_signal, received, waiting)
                aside.start_soon(_say_who_is_late, stops, say)
                with waiting:
                    async with trio.open_nursery() as nursery:
                        for stop in stops:
                            nursery.start_soon(_stop_one, stop, clients[stop.member.name], say)
                await _say_what_has_changed(stops, clients, say)
                aside.cancel_scope.cancel()
            say(_summary(stops))
            if fleet.temporal:
                say(THE_QUEUE_WAITS)
            lines.close()
            printing.cancel_scope.relative_deadline = LAST_LINES_S
    return stops


async def _stop_one(stop: RobotStop, client: Client, say: Say) -> None:
    try:
        await stop.send(client)
        await stop.await_verdict(client)
    finally:
        _report(stop, say)


async def _say_what_has_changed(
    stops: Collection[RobotStop], clients: Mapping[str, Client], say: Say
) -> None:
    reported = {stop: stop.verdict for stop in stops}
    await take_a_last_look(stops, clients)
    for stop in stops:
        if stop.verdict != reported[stop]:
            _report(stop, say)


def _report(stop: RobotStop, say: Say) -> None:
    say(f"{stop.member.name}: {stop}")
    for alarm in stop.status.alarms if stop.status else ():
        say(f"{stop.member.name}: {alarm.text}")


async def _say_who_is_late(stops: Collection[RobotStop], say: Say) -> None:
    """Name the robots that the stop has not reached, so that someone can go to them meanwhile."""
    await trio.sleep(ANSWER_S / 2)
    for stop in stops:
        if stop.is_on_its_way:
            say(f"{stop.member.name}: not reached yet, still trying: {stop.trouble}")


async def _hurry_on_a_signal(received: AsyncIterator[int], waiting: trio.CancelScope) -> None:
    """Cut the wait short, but leave the stops time to arrive. A hang-up changes nothing."""
    async for number in received:
        if number in signals.INSISTING:
            waiting.deadline = min(waiting.deadline, trio.current_time() + ANSWER_S)


async def _print(lines: trio.MemoryReceiveChannel[str]) -> None:
    outlet = Outlet.of(sys.stdout)
    async for line in lines:
        with suppress(OSError):  # The exit status still tells.
            await outlet.write(f"{printable(line)}\n".encode())


def _summary(stops: Collection[RobotStop]) -> str:
    count = tally([stop.verdict for stop in stops])
    if doubtful := [stop.member.name for stop in stops if stop.verdict not in STOPPED]:
        return f"{count}. NOT confirmed, and may still be moving: {', '.join(doubtful)}"
    return f"{count}. Each starts nothing until `roboarc resume --connect URL`."


VERBS: list[click.Command] = [status_command, stop_command]
