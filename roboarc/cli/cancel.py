"""`roboarc cancel`"""

import sys

import click

from roboarc.cli import remote
from roboarc.client import Client, Refused
from roboarc.contracts.text import did_you_mean, quote
from roboarc.errors import RoboArcError


@click.command("cancel")
@click.argument("run_id", metavar="RUN")
@remote.connect_option
def command(run_id: str, url: str | None) -> None:
    """Ask RUN to stop, and wait to see whether it did. Exits 1 if the stop is not confirmed."""

    async def cancel(client: Client) -> bool:
        try:
            reply = await client.cancel(run_id)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            hint = did_you_mean(run_id, (run.run_id for run in (await client.runs()).runs))
            raise RoboArcError(
                f"{client.url} has no run {quote(run_id)}.{hint} `roboarc runs` lists them."
            ) from None
        click.echo("the run had already ended" if reply.state.terminal else "stop requested")
        return await remote.report_ends(client, [reply.run_id])

    sys.exit(0 if remote.call_host(url, cancel) else 1)
