"""The verbs that read the history: runs and report.

SQLite is imported only when `--store` is given.
"""

import sys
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
from roboarc.contracts.announcements import STOP_ALL_BY, describe_error
from roboarc.contracts.api import Report, RunFilter, RunSummary, parse_since
from roboarc.contracts.base import encode
from roboarc.contracts.events import Event
from roboarc.contracts.payloads import RunFinished, RunStarted, payload_of
from roboarc.contracts.results import State
from roboarc.contracts.text import clip, printable, quote
from roboarc.view.traces import TraceSummary, list_traces

if TYPE_CHECKING:
    from sqlite3 import Connection

MESSAGE_CHARS = 80
_FAILURES = (State.FAILED, State.TIMED_OUT)
_WENT_WRONG = (*_FAILURES, "interrupted", "unreadable")
_CSV_HEADING = ("run_id", "workflow_id", "state", "started_at", "finished_at", "cause")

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
@click.option("--workflow", metavar="ID", help="Only runs of the workflow with this id.")
@_since_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON array.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a table, with inputs and outputs.")
def runs_command(
    url: str | None,
    store: Path | None,
    trace_dir: Path | None,
    failed: bool,
    workflow: str | None,
    since: str | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """List runs, newest first, with their outcome, and their error or who cancelled them."""
    sources = {"--connect": url, "--store": store, "--trace-dir": trace_dir}
    if len(given := [flag for flag, value in sources.items() if value is not None]) > 1:
        raise click.UsageError(f"Give {given[0]} or {given[1]}, not both.")
    if as_csv and (as_json or trace_dir):
        raise click.UsageError(f"Give --csv or {'--json' if as_json else '--trace-dir'}, not both.")
    states = _FAILURES if failed else ()
    runs: list[RunSummary] | list[TraceSummary]
    if trace_dir:
        start = _start_of(since).removesuffix("Z")
        runs = [trace for trace in list_traces(trace_dir) if trace.started_at >= start]
    elif store:
        from roboarc.store import queries

        which = RunFilter(frozenset(states), _start_of(since))
        runs = _read_store(
            store, lambda db: [queries.summary_of(db, r) for r in queries.list_runs(db, which)]
        )
    else:
        runs = remote.call_host(url, lambda client: remote.all_runs(client, states, since))
    chosen = [run for run in runs if not failed or run.state in _WENT_WRONG]
    chosen = [run for run in chosen if workflow in (None, run.workflow_id)]
    if as_csv:
        _print_csv([run for run in chosen if isinstance(run, RunSummary)], url, store)
    elif as_json:
        click.echo(encode([_as_data(run) for run in chosen]))
    elif chosen:
        heading = ["STARTED (UTC)", "WORKFLOW", "STATE", "TRACE" if trace_dir else "RUN", "CAUSE"]
        print_table(heading, map(_row, chosen))
    else:
        of = f" of {quote(workflow)}" if workflow else ""
        click.echo(f"no failed runs{of}" if failed else f"no runs{of}", err=True)


def _print_csv(runs: list[RunSummary], url: str | None, store: Path | None) -> None:
    from roboarc.tables.writing import as_printable, runs_table

    if store:
        from roboarc.store import offline, queries

        with offline.reader(store) as db:
            ends = [queries.outer_events(db, run.run_id) for run in runs]
    else:
        ends = remote.call_host(url, lambda client: _outer_events(client, runs))
    table = runs_table(_CSV_HEADING, map(_csv_row, runs, ends))
    click.echo(as_printable(table) if sys.stdout.isatty() else table, nl=False)


async def _outer_events(client: Client, runs: list[RunSummary]) -> list[list[Event]]:
    """Return each run's first event, and its last if it has ended."""
    found = []
    for run in runs:
        events = await client.events(run.run_id, limit=1)
        if run.finished_at:
            events += await client.events(run.run_id, (await client.run(run.run_id)).last_seq - 1)
        found.append(events)
    return found


def _csv_row(run: RunSummary, events: list[Event]) -> dict[str, object]:
    cells = (run.run_id, run.workflow_id, run.state, run.started_at, run.finished_at, _cause(run))
    row: dict[str, object] = dict(zip(_CSV_HEADING, cells, strict=True))
    for payload in map(payload_of, events):
        if isinstance(payload, RunStarted):
            row["inputs"] = payload.inputs
        elif isinstance(payload, RunFinished) and run.finished_at:
            row["outputs"] = payload.output
    return row


def _as_data(run: RunSummary | TraceSummary) -> object:
    return run if isinstance(run, RunSummary) else asdict(run) | {"path": str(run.path)}


def _row(run: RunSummary | TraceSummary) -> list[str]:
    name = run.run_id if isinstance(run, RunSummary) else run.path.name
    return [run.started_at[:19] or "-", run.workflow_id or "-", run.state, name, _cause(run)]


def _cause(run: RunSummary | TraceSummary) -> str:
    """Return why a run did not succeed: its error, and who or what asked it to stop."""
    causes = [describe_error(run.error)] if run.error else []
    if (by := run.canceled_by) and run.state != State.SUCCEEDED:
        causes.append(by if by.startswith(STOP_ALL_BY) else f"canceled by {by}")
    return "  ".join(causes)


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
        print_table(heading, rows)


def _read_store(store: Path, query: Callable[["Connection"], T]) -> T:
    """Run a query on a store, with a warning if it is not whole or its host has died."""
    from roboarc.store import offline

    if warning := offline.warning(store):
        click.echo(printable(f"warning: {warning}"), err=True)
    with offline.reader(store) as db:
        return query(db)


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print plain columns, which suit a terminal and a pipe alike."""
    lines = [[printable(str(cell)) for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
