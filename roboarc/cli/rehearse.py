"""`roboarc rehearse`"""

import sys
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from roboarc.cli import checking, options
from roboarc.cli.run_drawing import state_word
from roboarc.contracts.reports import ValidationReport
from roboarc.contracts.results import State
from roboarc.preflight import load_workflow, parse_inputs
from roboarc.rehearsal.rehearse import rehearse
from roboarc.rehearsal.report import Cleanup, Rehearsal, Trial

PIPE_COLUMNS = 1000  # So that no row is folded.


@click.command("rehearse")
@options.workflow_argument
@options.profile_options
@options.set_option
@options.cleanup_option
@click.option(
    "--max-stop-ms",
    type=click.IntRange(min=0),
    metavar="N",
    help="Exit 1 if any stop can take longer than this.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(
    path: Path,
    profile_id: str | None,
    profile_config: Path | None,
    input_texts: dict[str, str],
    cleanup_ms: int,
    max_stop_ms: int | None,
    as_json: bool,
) -> None:
    """Try a cancel, a failure, a timeout and an unconfirmed stop at each step of WORKFLOW.

    It runs in virtual time against stand-ins made from the robot's manifests, and connects to
    nothing. Inputs that are not set are chosen so as to reach every branch.
    """
    workflow = load_workflow(path)
    profile, settings = options.choose_profile(profile_id, profile_config, workflow)
    inputs = parse_inputs(workflow, input_texts)
    report = checking.check(workflow, profile, settings, inputs)
    if issues := [i for i in report.issues if i.node_id or i.code != "missing_input"]:
        raise checking.as_error(path, ValidationReport(False, issues))

    rehearsal = rehearse(workflow, profile, inputs, cleanup_ms)
    if as_json:
        checking.echo_json(rehearsal)
    else:
        _print(rehearsal)
    if max_stop_ms is not None and rehearsal.longest_stop_ms > max_stop_ms:
        longest = rehearsal.longest_stop_ms
        sys.exit(f"A stop can take {longest} ms, which is over the limit of {max_stop_ms} ms.")


def _print(rehearsal: Rehearsal) -> None:
    width = None if sys.stdout.isatty() else PIPE_COLUMNS
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for heading in ("step", "fault", "outcome", "cleanups", "quarantined", "stop (ms)"):
        table.add_column(heading, overflow="fold", justify="right" if "ms" in heading else "left")
    for trial in rehearsal.trials:
        table.add_row(*_row(trial))
    console.print(table)

    console.print(
        f"\nThe longest that any stop can take: {rehearsal.longest_stop_ms} ms", style="bold"
    )
    for delay in rehearsal.longest_stop:
        console.print(f"{delay.ms:8} ms for {delay.node_id} {delay.waits_for}")
    if rehearsal.warnings:
        console.print("\nWarnings", style="bold yellow")
    for warning in rehearsal.warnings:
        console.print(f"- {warning.message}")
    console.print("\nThe stand-ins assume", style="bold")
    for assumption in rehearsal.assumptions:
        console.print(f"- {assumption}", style="dim")


def _row(trial: Trial) -> list[str | Text]:
    outcome = state_word(trial.state, unconfirmed=not trial.stop_confirmed)
    if trial.error == "cleanup_failed":
        outcome.append(" in cleanup")
    return [
        trial.node_id if trial.fault == "cancel" else "",
        trial.fault.replace("_", " "),
        outcome,
        ", ".join(map(_cleanup, trial.cleanups)) or "-",
        ", ".join(trial.quarantined) or "-",
        "-" if trial.stop_ms is None else str(trial.stop_ms),
    ]


def _cleanup(cleanup: Cleanup) -> str:
    return f"{cleanup.node_id} {'✓' if cleanup.state is State.SUCCEEDED else '✗'}"
