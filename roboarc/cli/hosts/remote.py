"""Calls a running host for a verb, and reports what became of a start or a stop."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TypeVar

import click
import trio

from roboarc.client import Client, Refused
from roboarc.client.connection import DEFAULT_URL, NoReply
from roboarc.contracts.announcements import RunEnded
from roboarc.contracts.api import RunSnapshot, RunSummary
from roboarc.contracts.payloads import NodeStarted, RunAdmitted, RunMadeWay
from roboarc.contracts.results import RunResult, State
from roboarc.contracts.status import Status
from roboarc.contracts.text import did_you_mean, printable, quote
from roboarc.errors import RoboArcError, StopNotConfirmed
from roboarc.support.tasks import ungrouped

T = TypeVar("T")

POLL_S = 0.05
USUAL_REPLY_S = 0.05
PROMPT_END_S = 0.5
LATEST_EVENTS = 200
WAITS_ITS_TURN = "has made way, so it moves nothing now, and its cleanup waits for its turn"
LOOK_AT_THE_ROBOT = "stop NOT confirmed: the robot may still be moving"
MAY_BE_RUNNING = (
    "the robot may be moving: `roboarc runs` lists the runs, and `roboarc stop` stops them"
)

connect_option = click.option(
    "--connect",
    "url",
    is_flag=False,
    flag_value="",
    metavar="[URL]",
    help=f"The host. Default: ROBOARC_URL, or else {DEFAULT_URL}.",
)


def call_host(url: str | None, action: Callable[[Client], Awaitable[T]]) -> T:
    """Run `action` with a client of the host, in a Trio run of its own."""

    async def call() -> T:
        async with Client(url, name="command-line") as client:
            return await action(client)

    with ungrouped():
        return trio.run(call)


@contextmanager
def unconfirmed_without_reply(advice: str) -> Iterator[None]:
    """Raise `StopNotConfirmed`, with `advice`, if the block's request gets no reply or a 5xx.

    Use it around a request that starts or stops the robot, since the host may have acted on it.
    """
    try:
        yield
    except (NoReply, Refused) as error:
        if isinstance(error, Refused) and error.status < 500:
            raise
        raise StopNotConfirmed(f"{error}\n{advice}") from None


@asynccontextmanager
async def explaining_unknown_run(client: Client, run_id: str) -> AsyncIterator[None]:
    """Turn a 404 in the block into an error that names the run, and suggests a similar id."""
    try:
        yield
    except Refused as refusal:
        if refusal.status != 404:
            raise
        hint = did_you_mean(run_id, (run.run_id for run in (await client.runs()).runs))
        raise RoboArcError(
            f"{client.url} has no run {quote(run_id)}.{hint} `roboarc runs` lists them."
        ) from None


async def report_ends(client: Client, run_ids: Sequence[str]) -> bool:
    """Wait for these runs, and print how each ended. Return True if every stop was observed."""
    confirmed = True
    for run_id in run_ids:
        try:
            result = await _wait_for_result(client, run_id)
        except RoboArcError as error:
            click.echo(printable(f"{run_id}: stop NOT confirmed: its end was not seen: {error}"))
            confirmed = False
        else:
            click.echo(str(RunEnded.of(result)))
            confirmed &= not (result.error and result.error.unconfirmed)
    return confirmed


async def report_paused(client: Client) -> None:
    """Say on stderr how many runs are paused, since none of them goes on by itself."""
    with suppress(RoboArcError):  # What the verb was asked to do has been done.
        if paused := await all_runs(client, [State.PAUSED]):
            advice = "`roboarc continue --all` lets them go on"
            click.echo(f"runs that stay paused: {len(paused)}. {advice}", err=True)


async def all_runs(
    client: Client, states: Collection[State], since: str | None = None
) -> list[RunSummary]:
    page = await client.runs(states=states, since=since)
    runs = list(page.runs)
    while page.next is not None:
        page = await client.runs(limit=1000, before=page.next, states=states, since=since)
        runs += page.runs
    return runs


def report_alarms(status: Status) -> None:
    for alarm in status.alarms:
        advice = f" Once you have seen it at rest: roboarc release {alarm.release}"
        click.echo(printable(alarm.text + (advice if alarm.release else "")))


async def seen_now(client: Client) -> float:
    """Return the host's time at the start of this call, to give as a request's `seen`.

    A slow reply is allowed for, so that a stop which came meanwhile does not count as seen.
    """
    asked_at = trio.current_time()
    ts = (await client.status()).ts
    return ts - max(trio.current_time() - asked_at - USUAL_REPLY_S, 0)


async def _wait_for_result(client: Client, run_id: str) -> RunResult:
    """Wait for a cancelled run's end. If that must wait for another run, say so."""
    explain_at = trio.current_time() + PROMPT_END_S
    # Polling, because it works even when the host has no room for another WebSocket.
    while (run := await client.run(run_id)).result is None:
        if trio.current_time() > explain_at:
            explain_at = math.inf
            if await _has_made_way(client, run):
                click.echo(
                    printable(f"{run_id} {WAITS_ITS_TURN}. Ctrl-C leaves the cancel in force")
                )
        await trio.sleep(POLL_S)
    return run.result


async def _has_made_way(client: Client, run: RunSnapshot) -> bool:
    """Return whether a run has made way, and has not come back."""
    with suppress(Refused):  # A busy host may yet tell of the run's end.
        for event in reversed(
            await client.events(run.run_id, max(run.last_seq - LATEST_EVENTS, 0))
        ):
            if event.type in (RunMadeWay.type, RunAdmitted.type, NodeStarted.type):
                return event.type == RunMadeWay.type
    return False
