"""`roboarc runs`"""

from pathlib import Path

import click
from msgspec.structs import asdict

from roboarc.cli.display.table import print_table
from roboarc.cli.flags import options
from roboarc.cli.flags.store_options import offline_store_option, since_option, stamp_of
from roboarc.cli.hosts import remote, stored
from roboarc.client import Client
from roboarc.contracts.announcements import describe_error
from roboarc.contracts.api import RunSummary
from roboarc.contracts.base import encode
from roboarc.contracts.history import RunFilter
from roboarc.contracts.results import State
from roboarc.store import reading
from roboarc.trace_folder import TraceSummary, list_traces

_FAILURES = (State.FAILED, State.TIMED_OUT)
_WENT_WRONG = (*_FAILURES, "interrupted", "unreadable")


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
@since_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON array.")
def command(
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
        start = stamp_of(since).removesuffix("Z")
        runs = [trace for trace in list_traces(trace_dir) if trace.started_at >= start]
    elif store:
        which = RunFilter(frozenset(states), stamp_of(since))
        runs = stored.read(store, lambda db: [r.summary() for r in reading.list_runs(db, which)])
    else:
        runs = remote.call_host(url, lambda client: _all_runs(client, states, since))
    chosen = [run for run in runs if not failed or run.state in _WENT_WRONG]
    if as_json:
        click.echo(encode([_as_data(run) for run in chosen]))
    elif chosen:
        heading = ["STARTED (UTC)", "WORKFLOW", "STATE", "TRACE" if trace_dir else "RUN", "ERROR"]
        print_table(heading, map(_row, chosen))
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
