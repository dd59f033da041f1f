"""`roboarc simulate`"""

import sys
from pathlib import Path

import click

from roboarc.cli import recording, running
from roboarc.clock import run_virtual
from roboarc.contracts.results import State
from roboarc.contracts.text import printable

DEFAULT_PROFILES = ("mock", "deterministic-simulation")


@click.command("simulate")
@running.run_options
@recording.recording_options
def command(
    path: Path,
    profile_id: str | None,
    profile_config: Path | None,
    input_texts: dict[str, str],
    trace: Path | None,
    cancel_after_ms: int | None,
    cleanup_ms: int,
    senses: Path | None,
    as_json: bool,
    rerun: Path | None,
    video: Path | None,
) -> None:
    """Run WORKFLOW in virtual time: waits take no time, and each run gives the same trace.

    With no profile named, it takes mock or deterministic-simulation, whichever has the workflow's
    capabilities. The exit codes are those of `run`.
    """
    job = running.prepare(
        path, profile_id, profile_config, input_texts, senses, default_profiles=DEFAULT_PROFILES
    )
    display = running.choose_display(as_json, when_piped="nothing")
    with recording.recording_parts(trace, rerun, video, [path, profile_config, senses]) as parts:
        result = run_virtual(running.run_job, job, display, parts, cleanup_ms, cancel_after_ms)
    if result.state is not State.SUCCEEDED:
        if display == "nothing":
            cause = f": {printable(result.error.message)}" if result.error else ""
            click.echo(f"roboarc: the run ended {result.state}{cause}", err=True)
        sys.exit(1)
