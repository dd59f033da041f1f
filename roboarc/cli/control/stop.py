"""`roboarc stop`"""

import sys

import click

from roboarc.cli.hosts import remote
from roboarc.client import Client
from roboarc.errors import RoboArcError, StopNotConfirmed


@click.command("stop")
@remote.connect_option
def command(url: str | None) -> None:
    """Cancel every run and behavior, and start nothing until `roboarc resume`.

    Waits to see how each run ends, and exits 1 if any part of the robot may still be moving. This
    is a software stop, not a safety-rated emergency stop.
    """

    async def stop(client: Client) -> bool:
        with remote.unconfirmed_without_reply(remote.LOOK_AT_THE_ROBOT):
            latch = await client.stop()
        click.echo("stop-all requested: nothing starts until `roboarc resume`")
        confirmed = await remote.report_ends(client, latch.active_runs)
        try:
            return not remote.report_quarantines(await client.resources()) and confirmed
        except RoboArcError as error:
            raise StopNotConfirmed(f"{error}\n{remote.LOOK_AT_THE_ROBOT}") from None

    sys.exit(0 if remote.call_host(url, stop) else 1)
