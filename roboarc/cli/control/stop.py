"""`roboarc stop`"""

import sys

import click
import trio

from roboarc.cli.hosts import remote
from roboarc.cli.hosts.other_hosts import minding_other_hosts
from roboarc.client import Client, Unreachable
from roboarc.contracts.status import Status
from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError, StopNotConfirmed

NO_HOST = "nothing was stopped. If a host has died, its robot may be moving: a new host stops it."


@click.command("stop")
@remote.connect_option
def command(url: str | None) -> None:
    """Stop the robot, and start nothing until `roboarc resume`.

    Runs and behaviors are cancelled, and the queue is paused. Waits for the host's verdict, and
    exits 1 if any part of the robot may still be moving. This is a software stop, not a
    safety-rated emergency stop.
    """
    with minding_other_hosts(url):
        status = remote.call_host(url, _stop)
    if status.verdict is None:
        raise StopNotConfirmed(
            "the host was resumed or restarted before it gave a verdict\n"
            + remote.LOOK_AT_THE_ROBOT
        )
    click.echo(printable(f"{status.headline}. {status.detail}"))
    remote.report_alarms(status)
    sys.exit(1 if status.verdict == "unconfirmed" else 0)


async def _stop(client: Client) -> Status:
    try:
        with remote.unconfirmed_without_reply(remote.LOOK_AT_THE_ROBOT):
            latch = await client.stop()
    except Unreachable as error:
        raise Unreachable(f"{error}\n{NO_HOST}") from None
    click.echo("stop-all requested: nothing starts until `roboarc resume`")
    await remote.report_ends(client, latch.active_runs)
    told: set[str] = set()
    try:
        while (status := await client.status()).verdict == "requested":
            for alarm in (each for each in status.alarms if each.id not in told):
                told.add(alarm.id)
                click.echo(printable(f"still stopping: {alarm.text}"))
            await trio.sleep(remote.POLL_S)
    except RoboArcError as error:
        raise StopNotConfirmed(f"{error}\n{remote.LOOK_AT_THE_ROBOT}") from None
    return status
