"""`roboarc simulate`"""

import sys
from pathlib import Path

import click

from roboarc.cli.flags import recording
from roboarc.cli.flags.inputs import GivenInputs
from roboarc.cli.hosts import local_run
from roboarc.clock import run_virtual
from roboarc.contracts.results import State
from roboarc.contracts.text import printable

DEFAULT_PROFILES = ("mock", "deterministic-simulation")


@click.command("simulate")
@local_run.run_options
@recording.recording_options
def command(
    path: Path,
    profile_id: str | None,
    profile_config: Path | None,
    given: GivenInputs,
    answers: dict[str, str],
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
    job = local_run.prepare(
        path, profile_id, profile_config, given, senses, answers, default_profiles=DEFAULT_PROFILES
    )
    display = local_run.choose_display(as_json, when_piped="nothing")
    with recording.recording_parts(trace, rerun, video, job.sources) as parts:
        result = run_virtual(local_run.run_job, job, display, parts, cleanup_ms, cancel_after_ms)
    if result.state is not State.SUCCEEDED:
        if display == "nothing":
            cause = f": {printable(result.error.message)}" if result.error else ""
            click.echo(f"roboarc: the run ended {result.state}{cause}", err=True)
        sys.exit(1)
