"""`roboarc release`"""

from pathlib import Path

import click

from roboarc.cli.flags.store_options import offline_store_option, refuse_both
from roboarc.cli.hosts import remote, stored
from roboarc.client import Client
from roboarc.contracts.text import printable
from roboarc.store import offline


@click.command("release")
@click.argument("resource")
@remote.connect_option
@offline_store_option
def command(resource: str, url: str | None, store: Path | None) -> None:
    """Lift RESOURCE's quarantine. Look first: its last stop was never confirmed."""
    refuse_both(url, store)

    async def release(client: Client) -> bool:
        return (await client.release(resource, seen=await remote.seen_now(client))).released

    if store is None:
        _say(resource, remote.call_host(url, release))
    else:
        released, standing = offline.release(store, resource, stored.operator())
        _say(resource, released)
        stored.report_standing(store, standing)


def _say(resource: str, released: bool) -> None:
    name = printable(resource)
    click.echo(f"released {name}" if released else f"{name} was not in quarantine")
