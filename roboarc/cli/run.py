"""`roboarc run`"""

import sys
from pathlib import Path

import click
import trio

from roboarc.cli import running
from roboarc.contracts.results import State


@click.command("run")
@running.run_options
def command(
    path: Path,
    profile_id: str | None,
    profile_config: Path | None,
    input_texts: dict[str, str],
    trace: Path | None,
    cancel_after_ms: int | None,
    cleanup_ms: int,
    as_json: bool,
) -> None:
    """Run WORKFLOW on a robot: a live tree on a terminal, one JSON event per line in a pipe.

    Ctrl-C asks the run to stop, and waits to see whether it did. Exits 0 if the run succeeded, 1 if
    it did not, and 2 if it was refused.
    """
    job = running.prepare(path, profile_id, profile_config, input_texts)
    display = running.choose_display(as_json, when_piped="events")
    with running.trace_parts(trace, [path, profile_config]) as parts:
        result = trio.run(running.run_job, job, display, parts, cleanup_ms, cancel_after_ms)
    sys.exit(0 if result.state is State.SUCCEEDED else 1)
