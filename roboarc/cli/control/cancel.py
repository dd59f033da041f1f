"""`roboarc cancel`"""

import sys

import click

from roboarc.cli.hosts import remote
from roboarc.client import Client


@click.command("cancel")
@click.argument("run_id", metavar="RUN")
@remote.connect_option
def command(run_id: str, url: str | None) -> None:
    """Ask RUN to stop, and wait to see whether it did. Exits 1 if the stop is not confirmed."""

    async def cancel(client: Client) -> bool:
        async with remote.about_run(client, run_id):
            with remote.unconfirmed_without_reply(remote.LOOK_AT_THE_ROBOT):
                reply = await client.cancel(run_id)
        click.echo("the run had already ended" if reply.state.terminal else "stop requested")
        return await remote.report_ends(client, [reply.run_id])

    sys.exit(0 if remote.call_host(url, cancel) else 1)
