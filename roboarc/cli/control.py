"""The verbs that control a running host.

A stop must start quickly, so SQLite is imported only when `--store` is given.
"""

import getpass
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
import trio

from roboarc.cli.flags.options import Command, offline_store_option, refuse_both
from roboarc.cli.hosts import remote
from roboarc.client import Client, Unreachable
from roboarc.contracts.api import DEFAULT_PORT, RunReplies, RunReply
from roboarc.contracts.results import State
from roboarc.contracts.status import Status
from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError, StopNotConfirmed
from roboarc.store.lock import HostNote, live_hosts
from roboarc.store.options import how_to_release, how_to_resume

if TYPE_CHECKING:
    from roboarc.store.schema import Standing

PAUSE_POLL_S = 0.1
RESUMED = "resumed: runs may start"
NO_HOST = "nothing was stopped. If a host has died, its robot may be moving: a new host stops it."


@click.command("stop")
@remote.connect_option
def stop_command(url: str | None) -> None:
    """Stop the robot, and start nothing until `roboarc resume`.

    Runs and behaviors are cancelled. Runs in the queue, also those that have made way, are paused.
    Waits for the host's verdict, and exits 1 if any part of the robot may still be moving. This is
    a software stop, not a safety-rated emergency stop.
    """
    with _checking_other_hosts(url):
        status = remote.call_host(url, _stop)
    if status.verdict is None:
        raise StopNotConfirmed(
            "the host was resumed or restarted before it gave a verdict\n"
            + remote.LOOK_AT_THE_ROBOT
        )
    click.echo(printable(f"{status.headline}. {status.detail}"))
    remote.report_alarms(status)
    sys.exit(1 if status.verdict == "unconfirmed" else 0)


async def _stop(client: Client) -> Status:
    """Send a stop-all, and print its progress. Return the status once it is not `requested`."""
    try:
        with remote.unconfirmed_without_reply(remote.LOOK_AT_THE_ROBOT):
            latch = await client.stop()
    except Unreachable as error:
        raise Unreachable(f"{error}\n{NO_HOST}") from None
    click.echo("stop-all requested: nothing starts until `roboarc resume`")
    await remote.report_ends(client, latch.active_runs)
    told: set[str] = set()
    try:
        while (status := await client.status()).verdict == "requested":
            for alarm in (each for each in status.alarms if each.id not in told):
                told.add(alarm.id)
                click.echo(printable(f"still stopping: {alarm.text}"))
            await trio.sleep(remote.POLL_S)
    except RoboArcError as error:
        raise StopNotConfirmed(f"{error}\n{remote.LOOK_AT_THE_ROBOT}") from None
    return status


@contextmanager
def _checking_other_hosts(url: str | None) -> Iterator[None]:
    """Raise `StopNotConfirmed` if the stop that the block sends has missed every real robot.

    That happens when the user named no host, and this machine's robots have their hosts at other
    addresses than the default one.
    """
    if url or os.environ.get("ROBOARC_URL", "").strip():
        yield
        return
    try:
        yield
    except Unreachable as error:
        _raise_if_missed(str(error))
        raise
    _raise_if_missed("the host at the default address drives no real robot")


def _raise_if_missed(why: str) -> None:
    hosts = live_hosts()
    if hosts and not any((it.url or "").endswith(f":{DEFAULT_PORT}") for it in hosts.values()):
        missed = (f"{robot} was NOT stopped: {_how_to_stop(it)}" for robot, it in hosts.items())
        raise StopNotConfirmed("\n".join([why, *map(printable, missed)]))


def _how_to_stop(host: HostNote) -> str:
    if host.url:
        return f"roboarc stop --connect {host.url}"
    return f"its host has no port, so end it with `kill {host.pid}`"


@click.command("resume")
@remote.connect_option
@offline_store_option
def resume_command(url: str | None, store: Path | None) -> None:
    """Allow runs, rules and behaviors again after a stop. No run goes on by this."""
    refuse_both(url, store)
    if store is None:
        remote.call_host(url, _resume)
    else:
        from roboarc.store import offline

        standing = offline.resume(store, _operator_name())
        click.echo(RESUMED)
        _report_standing(store, standing)


async def _resume(client: Client) -> None:
    await client.resume(seen=await remote.seen_now(client))
    click.echo(RESUMED)
    remote.report_alarms(await client.status())
    await remote.report_paused(client)


@click.command("release")
@click.argument("resource")
@remote.connect_option
@offline_store_option
def release_command(resource: str, url: str | None, store: Path | None) -> None:
    """Lift RESOURCE's quarantine. Look first: its last stop was never confirmed."""
    refuse_both(url, store)

    async def release(client: Client) -> None:
        reply = await client.release(resource, seen=await remote.seen_now(client))
        _report_release(resource, reply.released)
        for alarm in () if reply.released else (await client.status()).alarms:
            if alarm.release:
                advice = f"Look at the robot, and then run `roboarc release {alarm.release}`."
                click.echo(printable(f"{alarm.text} {advice}"), err=True)

    if store is None:
        remote.call_host(url, release)
    else:
        from roboarc.store import offline

        released, standing = offline.release(store, resource, _operator_name())
        _report_release(resource, released)
        _report_standing(store, standing)


def _report_release(resource: str, released: bool) -> None:
    name = printable(resource)
    click.echo(f"released {name}" if released else f"{name} was not in quarantine")


def _operator_name() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return f"{getpass.getuser()} at the command line"
    return "the command line"


def _report_standing(store: Path, standing: "Standing") -> None:
    """Print what still keeps the next host from moving the robot."""
    for name, (first, *_) in standing.quarantines.items():
        advice = how_to_release(name, store)
        click.echo(printable(f"{name} is in quarantine ({first.cause}); {advice}"))
    for latch in standing.latches:
        click.echo(printable(f"a {latch.summary} is latched; {how_to_resume(store)}"))


def _run_or_all(help_text: str) -> Callable[[Command], Command]:
    """Return a decorator that adds `run_id`, which is None for `--all`."""

    def check(context: click.Context, _: click.Parameter, run_id: str | None) -> str | None:
        if (run_id is not None) == context.params.pop("every") and not context.resilient_parsing:
            raise click.UsageError("Give either a run's id or --all.")
        return run_id

    run = click.argument("run_id", metavar="RUN", required=False, callback=check)
    every = click.option("--all", "every", is_flag=True, is_eager=True, help=help_text)
    return lambda command: run(every(command))


async def _ask(
    client: Client,
    run_id: str | None,
    one: Callable[[str], Awaitable[RunReply]],
    every: Callable[[], Awaitable[RunReplies]],
) -> list[RunReply]:
    """Send the request for one run, or for all. Return the reply of each run that it concerned."""
    if run_id is None:
        return (await every()).runs
    async with remote.explaining_unknown_run(client, run_id):
        return [await one(run_id)]


@click.command("cancel")
@_run_or_all("In place of RUN: every run, queued and paused ones too, but no stop workflow.")
@remote.connect_option
def cancel_command(run_id: str | None, url: str | None) -> None:
    """Ask RUN to stop, and wait to see whether it did. Exits 1 if the stop is not confirmed.

    If it has made way for another run, its cleanup waits for its turn, and so does this command.
    """

    async def cancel(client: Client) -> bool:
        with remote.unconfirmed_without_reply(remote.LOOK_AT_THE_ROBOT):
            replies = await _ask(client, run_id, client.cancel, client.cancel_all)
        if not replies:
            click.echo("no run to cancel")
        elif all(reply.state.terminal for reply in replies):
            click.echo("the run had already ended")
        else:
            click.echo("stop requested")
        is_confirmed = await remote.report_ends(client, [reply.run_id for reply in replies])
        await remote.report_paused(client)
        return is_confirmed

    sys.exit(0 if remote.call_host(url, cancel) else 1)


@click.command("pause")
@_run_or_all("In place of RUN: every run, queued ones too, but no stop workflow.")
@remote.connect_option
def pause_command(run_id: str | None, url: str | None) -> None:
    """Ask RUN to pause, and wait until it is seen to stand still. Exits 1 if it ends instead.

    A step that can be taken up again is stopped. Any other runs to its end first. A queued run
    keeps its place.
    """

    async def pause(client: Client) -> bool:
        replies = await _ask(client, run_id, client.pause, client.pause_all)
        if not replies:
            click.echo("no run to pause")
        elif any(reply.state is State.PAUSING for reply in replies):
            click.echo("pause requested")
        are_paused = [await _follow_pause(client, reply, named=not run_id) for reply in replies]
        if not all(are_paused):
            await remote.report_paused(client)
        return all(are_paused)

    sys.exit(0 if remote.call_host(url, pause) else 1)


async def _follow_pause(client: Client, reply: RunReply, *, named: bool) -> bool:
    """Wait until a run is no longer `pausing`, and say what it is. Return whether it is paused."""
    state = reply.state
    with remote.unconfirmed_without_reply(remote.LOOK_AT_THE_ROBOT):
        while state is State.PAUSING:
            await trio.sleep(PAUSE_POLL_S)
            state = (await client.run(reply.run_id)).state
    if state.terminal or state is State.CANCELING:
        _tell(reply, "not paused: the run ends instead", named)
        await remote.report_ends(client, [reply.run_id])
    else:
        _tell(
            reply, "paused" if state is State.PAUSED else "not paused: it has been continued", named
        )
    return state is State.PAUSED


@click.command("continue")
@_run_or_all("In place of RUN: every paused run, each in its turn. Exits 1 unless all go on.")
@remote.connect_option
def continue_command(run_id: str | None, url: str | None) -> None:
    """Let a paused RUN go on, or back to where it was queued. Exits 1 if it was not paused.

    After a stop-all, `roboarc resume` must come first.
    """

    async def go_on(client: Client) -> bool:
        seen = await remote.seen_now(client)
        one, every = partial(client.continue_, seen=seen), partial(client.continue_all, seen=seen)
        if not (replies := await _ask(client, run_id, one, every)):
            click.echo("no run is paused")
        for reply in replies:
            refused = f"the run is {reply.state}, and not paused"
            if reply.state is State.PAUSED:
                refused = f"stays paused. `roboarc continue {reply.run_id}` says why"
            _tell(reply, reply.state if reply.accepted else refused, named=not run_id)
        if run_id:
            await remote.report_paused(client)
        return bool(replies) and all(reply.accepted for reply in replies)

    sys.exit(0 if remote.call_host(url, go_on) else 1)


def _tell(reply: RunReply, text: str, named: bool) -> None:
    click.echo(printable(f"{reply.run_id}: {text}" if named else text))


@click.command("answer")
@click.argument("prompt_id", metavar="[PROMPT", required=False)
@click.argument("choice", metavar="CHOICE]", required=False)
@remote.connect_option
def answer_command(prompt_id: str | None, choice: str | None, url: str | None) -> None:
    """Answer PROMPT with CHOICE. With neither, list the prompts that are open."""
    if prompt_id is None:
        prompts = remote.call_host(url, Client.prompts)
        for prompt in prompts:
            click.echo(printable(f"{prompt.id}  {prompt.text}  [{' | '.join(prompt.choices)}]"))
        if not prompts:
            click.echo("no prompt is open", err=True)
    elif choice is None:
        raise click.UsageError("Give the prompt's id and a choice. `roboarc answer` lists them.")
    else:
        remote.call_host(url, lambda client: client.answer(prompt_id, choice))
        click.echo(printable(f"answered {choice}"))


@click.command("reload")
@remote.connect_option
def reload_command(url: str | None) -> None:
    """Have the host read its --workflows again, and the workflows that its rules start.

    If a file is bad, nothing changes: this names the file, and exits 2. Each run keeps the workflow
    that it was started with, even if it is still in the queue.
    """
    workflows = remote.call_host(url, Client.reload).workflows
    click.echo(printable(f"reloaded: {', '.join(each.id for each in workflows if each.valid)}"))
    if unfit := [each.id for each in workflows if not each.valid]:
        click.echo(printable(f"warning: this robot still cannot run {', '.join(unfit)}"), err=True)
