"""`roboarc report`"""

from collections.abc import Sequence
from pathlib import Path

import click

from roboarc.cli.display.table import print_table
from roboarc.cli.flags.store_options import (
    offline_store_option,
    refuse_both,
    since_option,
    stamp_of,
)
from roboarc.cli.hosts import remote, stored
from roboarc.contracts.base import encode
from roboarc.contracts.history import Report
from roboarc.contracts.results import State
from roboarc.contracts.text import clip
from roboarc.store import reading

MESSAGE_CHARS = 80


@click.command("report")
@remote.connect_option
@offline_store_option
@since_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(url: str | None, store: Path | None, since: str | None, as_json: bool) -> None:
    """Count outcomes by workflow, failures by node and reason, and refused starts.

    A failure is handled if it did not end its run, as when a retry or a fallback took over.
    """
    refuse_both(url, store)
    if store is None:
        report = remote.call_host(url, lambda client: client.report(since))
    else:
        report = stored.read(store, lambda db: reading.report(db, stamp_of(since)))
    if as_json:
        click.echo(encode(report))
    else:
        _print(report)


def _print(report: Report) -> None:
    total = sum(sum(each.states.values()) for each in report.workflows)
    period = f"since {report.since[:19]} UTC" if report.since else "in the store"
    click.echo(f"Runs {period}: {total}")
    states = [state for state in State if any(state in each.states for each in report.workflows)]
    _section(
        ["WORKFLOW", "RUNS", *(state.upper() for state in states)],
        [
            [each.workflow_id, sum(each.states.values()), *(each.states.get(s, 0) for s in states)]
            for each in report.workflows
        ],
    )
    _section(
        ["FAILURES", "HANDLED", "WORKFLOW", "NODE", "CODE", "REASON", "LAST MESSAGE"],
        [
            [
                *(each.count, each.handled, each.workflow_id, each.node_id or "-", each.code),
                *(each.reason or "-", clip(each.last_message, MESSAGE_CHARS)),
            ]
            for each in report.failures
        ],
    )
    _section(
        ["REFUSED", "WORKFLOW", "CODE", "LAST MESSAGE"],
        [
            [each.count, each.workflow_id, each.code, clip(each.last_message, MESSAGE_CHARS)]
            for each in report.refused
        ],
    )
    _section(
        ["WHEN (UTC)", "STOPS AND QUARANTINES"],
        [[each.at[:19], each.text] for each in report.interventions],
    )


def _section(heading: list[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        click.echo()
        print_table(heading, rows)
