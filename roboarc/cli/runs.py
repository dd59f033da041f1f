"""`roboarc runs`"""

from pathlib import Path

import click

from roboarc.cli import options, remote
from roboarc.client import Client
from roboarc.contracts.api import RunSummary
from roboarc.contracts.results import State
from roboarc.contracts.text import printable
from roboarc.export.run_ends import describe_error
from roboarc.export.trace_dir import TraceSummary, list_traces

_WENT_WRONG = (State.FAILED, State.TIMED_OUT, "interrupted", "unreadable")


@click.command("runs")
@remote.connect_option
@click.option(
    "--trace-dir",
    type=options.FILE,
    metavar="DIR",
    help="List the traces in this folder, which needs no host.",
)
@click.option("--failed", is_flag=True, help="Only runs that failed, timed out or have no end.")
def command(url: str | None, trace_dir: Path | None, failed: bool) -> None:
    """List runs, newest first, with their outcome and error."""
    if url and trace_dir:
        raise click.UsageError("Give --connect or --trace-dir, not both.")
    runs = list_traces(trace_dir) if trace_dir else remote.call_host(url, _all_runs)
    rows = [_row(run) for run in runs if not failed or run.state in _WENT_WRONG]
    if not rows:
        click.echo("no failed runs" if failed else "no runs", err=True)
        return
    rows.insert(0, ["STARTED (UTC)", "WORKFLOW", "STATE", "TRACE" if trace_dir else "RUN", "ERROR"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


async def _all_runs(client: Client) -> list[RunSummary]:
    page = await client.runs()
    runs = list(page.runs)
    while page.next is not None:
        page = await client.runs(before=page.next)
        runs += page.runs
    return runs


def _row(run: RunSummary | TraceSummary) -> list[str]:
    name = run.run_id if isinstance(run, RunSummary) else run.path.name
    error = describe_error(run.error) if run.error else ""
    cells = [run.started_at[:19] or "-", run.workflow_id or "-", run.state, name, error]
    return [printable(cell) for cell in cells]
