"""`roboarc resubmit`"""

import click

from roboarc.cli.hosts import remote
from roboarc.client import Client
from roboarc.contracts.api import RunSnapshot, RunStarted
from roboarc.contracts.results import State
from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError
from roboarc.reading.submission import Submission


@click.command("resubmit")
@click.argument("run_id", metavar="RUN")
@remote.connect_option
def command(run_id: str, url: str | None) -> None:
    """Start RUN's workflow again, from its beginning, with the same inputs and priority.

    It prints the new run's id, and does not wait for its end. It refuses a run that has not
    ended, and one that had a lease.
    """

    async def resubmit(client: Client) -> RunStarted:
        seen = await remote.seen_now(client)
        async with remote.about_run(client, run_id):
            run = await client.run(run_id)
            first, *_ = await client.events(run_id, limit=1)
        asked = Submission.of(first)
        _check(run, asked)
        with remote.unconfirmed_without_reply(remote.MAY_BE_RUNNING):
            return await client.start(
                asked.workflow, asked.inputs, priority=asked.priority, seen=seen
            )

    started = remote.call_host(url, resubmit)
    click.echo(printable(started.run_id))
    click.echo(f"the new run is {started.state}", err=True)


def _check(run: RunSnapshot, asked: Submission) -> None:
    if asked.lease_ms is not None:
        raise RoboArcError(
            f"{run.run_id} had a lease of {asked.lease_ms} ms, and this command cannot renew one. "
            "Start it again from the program that renewed the lease."
        )
    if not run.done:
        paused = run.state in (State.PAUSING, State.PAUSED)
        go_on = f"Let it go on with `roboarc continue {run.run_id}`" if paused else "Let it finish"
        raise RoboArcError(
            f"{run.run_id} is {run.state}, so its job would be done twice. "
            f"{go_on}, or end it first with `roboarc cancel {run.run_id}`."
        )
