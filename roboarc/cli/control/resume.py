"""`roboarc resume`"""

from pathlib import Path

import click

from roboarc.cli.flags.store_options import offline_store_option, refuse_both
from roboarc.cli.hosts import remote, stored
from roboarc.client import Client
from roboarc.store import offline

RESUMED = "resumed: runs may start"


@click.command("resume")
@remote.connect_option
@offline_store_option
def command(url: str | None, store: Path | None) -> None:
    """Allow runs, rules and behaviors again after a stop. No run goes on by this."""
    refuse_both(url, store)
    if store is None:
        remote.call_host(url, _resume)
    else:
        standing = offline.resume(store, stored.operator())
        click.echo(RESUMED)
        stored.report_standing(store, standing)


async def _resume(client: Client) -> None:
    await client.resume(seen=await remote.seen_now(client))
    click.echo(RESUMED)
    remote.report_alarms(await client.status())
