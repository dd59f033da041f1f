"""`roboarc pause`"""

import sys

import click
import trio

from roboarc.cli.hosts import remote
from roboarc.client import Client
from roboarc.contracts.results import State

POLL_S = 0.1


@click.command("pause")
@click.argument("run_id", metavar="RUN")
@remote.connect_option
def command(run_id: str, url: str | None) -> None:
    """Ask RUN to pause, and wait until it is seen to stand still. Exits 1 if it ends instead.

    A step that can be taken up again is stopped. Any other runs to its end first.
    """

    async def pause(client: Client) -> bool:
        async with remote.about_run(client, run_id):
            state = (await client.pause(run_id)).state
        if state is State.PAUSING:
            click.echo("pause requested")
        with remote.unconfirmed_without_reply(remote.LOOK_AT_THE_ROBOT):
            while state is State.PAUSING:
                await trio.sleep(POLL_S)
                state = (await client.run(run_id)).state
        if state.terminal or state is State.CANCELING:
            click.echo("not paused: the run ends instead")
            await remote.report_ends(client, [run_id])
        else:
            click.echo("paused" if state is State.PAUSED else "not paused: it has been continued")
        return state is State.PAUSED

    sys.exit(0 if remote.call_host(url, pause) else 1)
