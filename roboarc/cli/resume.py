"""`roboarc resume`"""

import click

from roboarc.cli import remote
from roboarc.client import Client


@click.command("resume")
@remote.connect_option
def command(url: str | None) -> None:
    """Allow runs again after a stop-all. What was cancelled does not start again."""

    async def resume(client: Client) -> None:
        await client.resume()
        click.echo("resumed: runs may start")
        remote.report_quarantines(await client.resources())

    remote.call_host(url, resume)
