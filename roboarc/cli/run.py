"""`roboarc run` and `roboarc simulate`"""

import sys
from pathlib import Path

import click
import trio
from msgspec.structs import replace

from roboarc.cli.flags import recording
from roboarc.cli.flags.engine import voice_option
from roboarc.cli.flags.options import GivenInputs, store_option
from roboarc.cli.hosts import local_run
from roboarc.contracts.base import MAX_PRIORITY
from roboarc.contracts.results import State
from roboarc.contracts.text import printable
from roboarc.support.clock import run_virtual

# `roboarc run`


@click.command("run")
@local_run.run_options
@voice_option
@store_option
@recording.recording_options
@click.option(
    "--connect",
    "url",
    is_flag=False,
    flag_value="",
    metavar="[URL]",
    help="Run it on a running host. Without a URL: ROBOARC_URL, or else the default address.",
)
@click.option("--queue", is_flag=True, help="Run it as a mission: whole, once it is its turn.")
@click.option(
    "--priority",
    type=click.IntRange(-MAX_PRIORITY, MAX_PRIORITY),
    help="The same, and ahead of missions with a lower number. Default: 0.",
)
def run_command(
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
    voice: bool,
    store: Path | None,
    rerun: Path | None,
    video: Path | None,
    url: str | None,
    queue: bool,
    priority: int | None,
) -> None:
    """Run WORKFLOW on a robot: a live tree on a terminal, one JSON event per line in a pipe.

    Ctrl-C asks the run to stop, and waits to see whether it did. With --connect, no signal stops
    any other run. Exits 0 if the run succeeded, 1 if it did not, and 2 if it was refused.
    """
    display = local_run.choose_display(as_json, when_piped="events")
    if url is not None:
        if rerun or video:
            raise click.UsageError("--rerun and --video need the robot here. Use --trace instead.")
        from roboarc.cli.hosts.remote_run import run_remotely  # A local run needs no HTTP client.

        end = run_remotely(
            url, path, given, answers, display, trace, cancel_after_ms, queue, priority
        )
        sys.exit(0 if end is State.SUCCEEDED else 1)
    job = local_run.prepare(path, profile_id, profile_config, given, senses, answers, voice=voice)
    job = replace(job, queue=queue, priority=priority)
    with recording.recording_parts(trace, rerun, video, [*job.sources, store]) as parts:
        result = trio.run(
            local_run.run_job, job, display, parts, cleanup_ms, cancel_after_ms, store
        )
    sys.exit(0 if result.state is State.SUCCEEDED else 1)


# `roboarc simulate`

DEFAULT_PROFILES = ("mock", "deterministic-simulation")


@click.command("simulate")
@local_run.run_options
@recording.recording_options
def simulate_command(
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
