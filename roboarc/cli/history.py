"""The verbs that read the history: runs, report and resubmit.

SQLite is imported only when `--store` is given.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click
from msgspec.structs import asdict

from roboarc.cli.flags import options
from roboarc.cli.flags.options import Command, offline_store_option, refuse_both
from roboarc.cli.hosts import remote
from roboarc.client import Client
from roboarc.contracts.announcements import describe_error
from roboarc.contracts.api import (
    Report,
    RunFilter,
    RunSnapshot,
    RunStarted,
    RunSummary,
    parse_since,
)
from roboarc.contracts.base import encode
from roboarc.contracts.results import State
from roboarc.contracts.text import clip, printable
from roboarc.errors import RoboArcError
from roboarc.execution.submission import Submission
from roboarc.view.traces import TraceSummary, list_traces

if TYPE_CHECKING:
    from sqlite3 import Connection

MESSAGE_CHARS = 80
_FAILURES = (State.FAILED, State.TIMED_OUT)
_WENT_WRONG = (*_FAILURES, "interrupted", "unreadable")

T = TypeVar("T")


def _since_option(command: Command) -> Command:
    """Add `since`. It stays as it was typed, because a host counts an age by its own clock."""

    def check(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
        try:
            _start_of(text)
        except ValueError as error:
            raise click.BadParameter(f"{error}.") from None
        return text

    help_text = "Only from then on: an age such as 7d or 12h, or a date or time (UTC)."
    return click.option("--since", metavar="WHEN", callback=check, help=help_text)(command)


def _start_of(since: str | None) -> str:
    """Return the timestamp that `--since` means now, or an empty one, which sorts first."""
    return "" if since is None else parse_since(since, time.time())


@click.command("runs")
@remote.connect_option
@offline_store_option
@click.option(
    "--trace-dir",
    type=options.FILE,
    metavar="DIR",
    help="List the traces in this folder, which needs no host.",
)
@click.option("--failed", is_flag=True, help="Only runs that failed, timed out or have no end.")
@_since_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON array.")
def runs_command(
    url: str | None,
    store: Path | None,
    trace_dir: Path | None,
    failed: bool,
    since: str | None,
    as_json: bool,
) -> None:
    """List runs, newest first, with their outcome and error."""
    sources = {"--connect": url, "--store": store, "--trace-dir": trace_dir}
    if len(given := [flag for flag, value in sources.items() if value is not None]) > 1:
        raise click.UsageError(f"Give {given[0]} or {given[1]}, not both.")
    states = _FAILURES if failed else ()
    runs: list[RunSummary] | list[TraceSummary]
    if trace_dir:
        start = _start_of(since).removesuffix("Z")
        runs = [trace for trace in list_traces(trace_dir) if trace.started_at >= start]
    elif store:
        from roboarc.store import queries

        which = RunFilter(frozenset(states), _start_of(since))
        runs = _read_store(store, lambda db: [r.summary() for r in queries.list_runs(db, which)])
    else:
        runs = remote.call_host(url, lambda client: _all_runs(client, states, since))
    chosen = [run for run in runs if not failed or run.state in _WENT_WRONG]
    if as_json:
        click.echo(encode([_as_data(run) for run in chosen]))
    elif chosen:
        heading = ["STARTED (UTC)", "WORKFLOW", "STATE", "TRACE" if trace_dir else "RUN", "ERROR"]
        _print_table(heading, map(_row, chosen))
    else:
        click.echo("no failed runs" if failed else "no runs", err=True)


async def _all_runs(
    client: Client, states: tuple[State, ...], since: str | None
) -> list[RunSummary]:
    page = await client.runs(states=states, since=since)
    runs = list(page.runs)
    while page.next is not None:
        page = await client.runs(limit=1000, before=page.next, states=states, since=since)
        runs += page.runs
    return runs


def _as_data(run: RunSummary | TraceSummary) -> object:
    return run if isinstance(run, RunSummary) else asdict(run) | {"path": str(run.path)}


def _row(run: RunSummary | TraceSummary) -> list[str]:
    name = run.run_id if isinstance(run, RunSummary) else run.path.name
    error = describe_error(run.error) if run.error else ""
    return [run.started_at[:19] or "-", run.workflow_id or "-", run.state, name, error]


@click.command("report")
@remote.connect_option
@offline_store_option
@_since_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def report_command(url: str | None, store: Path | None, since: str | None, as_json: bool) -> None:
    """Count outcomes by workflow, failures by node and reason, and refused starts.

    A failure is handled if it did not end its run, as when a retry or a fallback took over.
    """
    refuse_both(url, store)
    if store is None:
        report = remote.call_host(url, lambda client: client.report(since))
    else:
        from roboarc.store import queries

        report = _read_store(store, lambda db: queries.report(db, _start_of(since)))
    if as_json:
        click.echo(encode(report))
    else:
        _print_report(report)


def _print_report(report: Report) -> None:
    total = sum(sum(each.states.values()) for each in report.workflows)
    period = f"since {report.since[:19]} UTC" if report.since else "in the store"
    click.echo(f"Runs {period}: {total}")
    states = [state for state in State if any(state in each.states for each in report.workflows)]
    _print_section(
        ["WORKFLOW", "RUNS", *(state.upper() for state in states)],
        [
            [each.workflow_id, sum(each.states.values()), *(each.states.get(s, 0) for s in states)]
            for each in report.workflows
        ],
    )
    _print_section(
        ["FAILURES", "HANDLED", "WORKFLOW", "NODE", "CODE", "REASON", "LAST MESSAGE"],
        [
            [
                *(each.count, each.handled, each.workflow_id, each.node_id or "-", each.code),
                *(each.reason or "-", clip(each.last_message, MESSAGE_CHARS)),
            ]
            for each in report.failures
        ],
    )
    _print_section(
        ["REFUSED", "WORKFLOW", "CODE", "LAST MESSAGE"],
        [
            [each.count, each.workflow_id, each.code, clip(each.last_message, MESSAGE_CHARS)]
            for each in report.refused
        ],
    )
    _print_section(
        ["WHEN (UTC)", "STOPS AND QUARANTINES"],
        [[each.at[:19], each.text] for each in report.interventions],
    )


def _print_section(heading: list[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        click.echo()
        _print_table(heading, rows)


@click.command("resubmit")
@click.argument("run_id", metavar="RUN")
@remote.connect_option
def resubmit_command(run_id: str, url: str | None) -> None:
    """Start RUN's workflow again, from its beginning, with the same inputs and priority.

    It prints the new run's id, and does not wait for its end. It refuses a run that has not
    ended, and one that had a lease.
    """

    async def resubmit(client: Client) -> RunStarted:
        seen = await remote.seen_now(client)
        async with remote.explaining_unknown_run(client, run_id):
            run = await client.run(run_id)
            first, *_ = await client.events(run_id, limit=1)
        submission = Submission.of(first)
        _refuse_unless_repeatable(run, submission)
        priority = None if submission.priority is None else round(submission.priority)
        with remote.unconfirmed_without_reply(remote.MAY_BE_RUNNING):
            return await client.start(
                submission.workflow, submission.inputs, priority=priority, seen=seen
            )

    started = remote.call_host(url, resubmit)
    click.echo(printable(started.run_id))
    click.echo(f"the new run is {started.state}", err=True)


def _refuse_unless_repeatable(run: RunSnapshot, submission: Submission) -> None:
    """Refuse a run that has not ended, or that had a lease."""
    if submission.lease_ms is not None:
        raise RoboArcError(
            f"{run.run_id} had a lease of {submission.lease_ms} ms, and this command cannot renew "
            "one. Start it again from the program that renewed the lease."
        )
    if not run.done:
        paused = run.state in (State.PAUSING, State.PAUSED)
        go_on = f"Let it go on with `roboarc continue {run.run_id}`" if paused else "Let it finish"
        raise RoboArcError(
            f"{run.run_id} is {run.state}, so its job would be done twice. "
            f"{go_on}, or end it first with `roboarc cancel {run.run_id}`."
        )


def _read_store(store: Path, query: Callable[["Connection"], T]) -> T:
    """Run a query on a store, with a warning if it is not whole or its host has died."""
    from roboarc.store import offline

    if warning := offline.warning(store):
        click.echo(printable(f"warning: {warning}"), err=True)
    with offline.reader(store) as db:
        return query(db)


def _print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print plain columns, which suit a terminal and a pipe alike."""
    lines = [[printable(str(cell)) for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
