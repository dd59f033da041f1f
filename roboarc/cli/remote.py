"""What the verbs that control a running host share."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import click
import trio

from roboarc.client import Client
from roboarc.client.address import DEFAULT_URL
from roboarc.contracts.resources import ResourceBoard
from roboarc.contracts.results import RunResult
from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError
from roboarc.export.run_ends import describe_end
from roboarc.shelter import ungrouped

T = TypeVar("T")

POLL_S = 0.05

connect_option = click.option(
    "--connect",
    "url",
    metavar="URL",
    help=f"The host. Default: ROBOARC_URL, or else {DEFAULT_URL}.",
)


def call_host(url: str | None, action: Callable[[Client], Awaitable[T]]) -> T:
    async def call() -> T:
        async with Client(url, name="command-line") as client:
            return await action(client)

    with ungrouped():
        return trio.run(call)


async def report_ends(client: Client, run_ids: Sequence[str]) -> bool:
    """Wait for these runs, and print how each ended. True if every stop was observed."""
    confirmed = True
    for run_id in run_ids:
        try:
            result = await _result(client, run_id)
        except RoboArcError as error:
            click.echo(printable(f"{run_id}: stop NOT confirmed: its end was not seen: {error}"))
            confirmed = False
        else:
            click.echo(describe_end(result))
            confirmed &= not (result.error and result.error.unconfirmed)
    return confirmed


def report_quarantines(board: ResourceBoard) -> bool:
    """Print each resource that may still be moving. True if there is any."""
    causes = {each.name: each.quarantine.cause for each in board.resources if each.quarantine}
    for name, cause in causes.items():
        advice = f"Once you have seen it at rest: roboarc release {name}"
        click.echo(printable(f"{name} is in quarantine ({cause}). {advice}"))
    return bool(causes)


async def _result(client: Client, run_id: str) -> RunResult:
    # Polling, because it works even when the host has no room for another WebSocket.
    while (result := (await client.run(run_id)).result) is None:  # noqa: ASYNC110
        await trio.sleep(POLL_S)
    return result
