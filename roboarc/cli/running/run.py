"""`roboarc run`"""

import sys
from pathlib import Path

import click
import trio
from msgspec.structs import replace

from roboarc.cli.flags import recording
from roboarc.cli.flags.engine_options import voice_option
from roboarc.cli.flags.inputs import GivenInputs
from roboarc.cli.flags.store_options import store_option
from roboarc.cli.hosts import local_run
from roboarc.contracts.base import MAX_PRIORITY
from roboarc.contracts.results import State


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
