"""`roboarc resubmit`"""

import click

from roboarc.cli.hosts import remote
from roboarc.client import Client
from roboarc.contracts.api import RunStarted
from roboarc.contracts.text import printable
from roboarc.reading.submission import Submission


@click.command("resubmit")
@click.argument("run_id", metavar="RUN")
@remote.connect_option
def command(run_id: str, url: str | None) -> None:
    """Start RUN's workflow again, from its beginning, with the same inputs and priority.

    It prints the new run's id, and does not wait for its end.
    """

    async def resubmit(client: Client) -> RunStarted:
        async with remote.about_run(client, run_id):
            first, *_ = await client.events(run_id, limit=1)
        asked = Submission.of(first)
        with remote.unconfirmed_without_reply(remote.MAY_BE_RUNNING):
            return await client.start(asked.workflow, asked.inputs, priority=asked.priority)

    started = remote.call_host(url, resubmit)
    click.echo(printable(started.run_id))
    click.echo(f"the new run is {started.state}", err=True)
