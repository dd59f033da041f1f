"""`roboarc rehearse`: tries each fault at each step, and prints what happens as a table."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from roboarc.cli import checking
from roboarc.cli.display import state_word
from roboarc.cli.flags import options
from roboarc.cli.flags.milliseconds import Milliseconds
from roboarc.cli.flags.options import GivenInputs, input_options
from roboarc.contracts.results import State
from roboarc.contracts.text import printable
from roboarc.rehearsal.cautions import names
from roboarc.rehearsal.rehearse import Progress, rehearse
from roboarc.rehearsal.report import Cleanup, Interruption, Rehearsal, TakingUp, Trial

PIPE_COLUMNS = 1000  # So that no row is folded.
LISTED_WAITS = 8
NO_CHECKPOINT = (
    "It never makes way. After a crash, --remaining starts over, and asks about what is not"
    " resumable."
)
QUIET_S = 1.0  # Work that is done by then shows no progress.
REDRAW_S, NEW_LINE_S = 0.1, 3.0


@click.command("rehearse")
@options.workflow_argument
@options.profile_options
@input_options
@options.cleanup_option
@click.option(
    "--max-stop-ms",
    type=Milliseconds(min=0),
    metavar="N",
    help="Exit 1 if any stop can take longer than this.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def rehearse_command(
    path: Path,
    profile_id: str | None,
    profile_config: Path | None,
    given: GivenInputs,
    cleanup_ms: int,
    max_stop_ms: int | None,
    as_json: bool,
) -> None:
    """Try a cancel, a failure, a timeout and an unconfirmed stop at each step of WORKFLOW.

    Each guard is also tripped at each step inside it, and each `ask` gets each answer, and none.
    It says what an urgent job or a crash at each step would have done again, and how long that job
    could wait.

    It runs in virtual time against stand-ins made from the robot's manifests, and connects to
    nothing. Inputs that are not set are chosen so as to reach every branch.
    """
    checked = checking.check_file(path, profile_id, profile_config, given)
    checked.findings.without(
        lambda issue: issue.code == "missing_input" and not issue.node_id
    ).print_or_raise()

    with _progress() as progress:
        rehearsal = rehearse(
            checked.workflow, checked.profile, checked.inputs, cleanup_ms, progress
        )
    if as_json:
        checking.echo_json(rehearsal)
    else:
        _print(rehearsal)
    if max_stop_ms is not None and rehearsal.longest_stop_ms > max_stop_ms:
        longest = rehearsal.longest_stop_ms
        sys.exit(f"A stop can take {longest} ms, which is over the limit of {max_stop_ms} ms.")


@contextmanager
def _progress() -> Iterator[Progress]:
    """Yield a function that shows progress on stderr.

    A terminal gets one line that is redrawn. A log gets a new line now and then.
    """
    in_place = sys.stderr.isatty()
    due = time.monotonic() + QUIET_S
    erase = ""

    def show(done: int, total: int) -> None:
        nonlocal due, erase
        if time.monotonic() >= due:
            due = time.monotonic() + (REDRAW_S if in_place else NEW_LINE_S)
            click.echo(f"{erase}Rehearsed {done} of {total} steps", err=True, nl=not in_place)
            erase = "\r\x1b[K" if in_place else ""

    try:
        yield show
    finally:
        click.echo(erase, err=True, nl=False)


def _print(rehearsal: Rehearsal) -> None:
    width = None if sys.stdout.isatty() else PIPE_COLUMNS
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    table = _table("step", "fault", "outcome", "cleanups", "quarantined", "stop (ms)")
    for trial in rehearsal.trials:
        table.add_row(*_row(trial))
    console.print(table)

    console.print(
        f"\nThe longest that any stop can take: {rehearsal.longest_stop_ms} ms", style="bold"
    )
    for delay in rehearsal.longest_stop:
        console.print(f"{delay.ms:8} ms for {delay.node_id} {delay.waits_for}")
    _print_interruptions(console, rehearsal)
    if rehearsal.warnings:
        console.print("\nWarnings", style="bold yellow")
    for warning in rehearsal.warnings:
        console.print(f"- {warning.message}")
    console.print("\nThe stand-ins assume", style="bold")
    for assumption in rehearsal.assumptions:
        console.print(f"- {assumption}", style="dim")


def _print_interruptions(console: Console, rehearsal: Rehearsal) -> None:
    if rehearsal.interruptions:
        table = _table("step", "makes way", "then does again", "after a crash, --remaining")
        for each in rehearsal.interruptions:
            step = f"{each.node_id}, later lap" if each.later_lap else each.node_id
            table.add_row(step, _makes_way(each), _done_again(each), _taking_up(each.remaining))
        console.print("", table)
    longest = "no bound" if rehearsal.longest_wait_ms is None else f"{rehearsal.longest_wait_ms} ms"
    console.print(f"\nThe longest that an urgent job can wait: {longest}", style="bold")
    if rehearsal.trials and not rehearsal.interruptions:
        console.print(NO_CHECKPOINT)
    if rehearsal.interruptions or rehearsal.longest_wait_ms is None:
        waits = sorted(rehearsal.longest_wait, key=lambda wait: -(wait.ms or 0) * wait.times)
        for wait in waits[:LISTED_WAITS]:
            time = "for ever" if wait.ms is None else f"{wait.ms * wait.times} ms"
            times = f" ({wait.times} × {wait.ms} ms)" if wait.ms and wait.times > 1 else ""
            console.print(f"{time:>11} for {wait.node_id} {wait.waits_for}{times}")
        if len(waits) > LISTED_WAITS:
            console.print(f"{'and':>11} {len(waits) - LISTED_WAITS} more, which --json lists")


def _table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for heading in headings:
        table.add_column(heading, overflow="fold", justify="right" if "(ms)" in heading else "left")
    return table


def _makes_way(interruption: Interruption) -> str:
    if interruption.checkpoint is None:
        return interruption.makes_way.replace("_", " ")
    how = "at once, back to" if interruption.makes_way == "at_once" else "when it reaches"
    return f"{how} {interruption.checkpoint!r}"


def _done_again(interruption: Interruption) -> str:
    first = ["its on_return"] if interruption.on_return else []
    return ", then ".join(filter(None, [*first, names(interruption.done_again)])) or "-"


def _taking_up(plan: TakingUp) -> str:
    parts = [f"goes on at {plan.checkpoint!r}" if plan.checkpoint else "starts over"]
    if plan.done_again:
        parts.append(f"redoes {names(plan.done_again)}")
    if plan.asks_about:
        parts.append(f"asks about {names(plan.asks_about)} ({' or '.join(plan.choices)})")
    return "; ".join(parts)


def _row(trial: Trial) -> list[str | Text]:
    outcome = state_word(trial.state, unconfirmed=not trial.stop_confirmed)
    if trial.error == "cleanup_failed":
        outcome.append(" in cleanup")
    elif not trial.state.terminal:
        outcome = Text("waits for ever", "yellow")
    return [
        trial.node_id if trial.fault == "cancel" else "",
        _fault(trial),
        outcome,
        ", ".join(map(_cleanup, trial.cleanups)) or "-",
        ", ".join(trial.quarantined) or "-",
        "-" if trial.stop_ms is None else str(trial.stop_ms),
    ]


def _fault(trial: Trial) -> str:
    how_often = f", {trial.strikes.replace('_', ' ')}" if trial.strikes else ""
    if trial.answer:
        return f"answer {printable(trial.answer)}{how_often}"
    return (f"{trial.guard} trips" if trial.guard else trial.fault.replace("_", " ")) + how_often


def _cleanup(cleanup: Cleanup) -> str:
    return f"{cleanup.node_id} {'✓' if cleanup.state is State.SUCCEEDED else '✗'}"
