"""`roboarc release`"""

import click

from roboarc.cli import remote


@click.command("release")
@click.argument("resource")
@remote.connect_option
def command(resource: str, url: str | None) -> None:
    """Lift RESOURCE's quarantine. Look first: its last stop was never confirmed."""
    reply = remote.call_host(url, lambda client: client.release(resource))
    click.echo(f"released {resource}" if reply.released else f"{resource} was not in quarantine")
