"""`roboarc continue`"""

import sys

import click

from roboarc.cli.hosts import remote
from roboarc.client import Client


@click.command("continue")
@click.argument("run_id", metavar="RUN")
@remote.connect_option
def command(run_id: str, url: str | None) -> None:
    """Let a paused RUN go on, or back to its place in the queue. Exits 1 if it was not paused."""

    async def go_on(client: Client) -> bool:
        async with remote.about_run(client, run_id):
            reply = await client.continue_(run_id, seen=await remote.seen_now(client))
        click.echo(reply.state if reply.accepted else f"the run is {reply.state}, and not paused")
        return reply.accepted

    sys.exit(0 if remote.call_host(url, go_on) else 1)
