"""`roboarc run`"""

import sys
from pathlib import Path

import click
import trio

from roboarc.cli import recording, running
from roboarc.cli.engine_options import voice_option
from roboarc.contracts.results import State


@click.command("run")
@running.run_options
@voice_option
@recording.recording_options
@click.option(
    "--connect",
    "url",
    is_flag=False,
    flag_value="",
    metavar="[URL]",
    help="Run it on a running host. Without a URL: ROBOARC_URL, or else the default address.",
)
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
    voice: bool,
    rerun: Path | None,
    video: Path | None,
    url: str | None,
) -> None:
    """Run WORKFLOW on a robot: a live tree on a terminal, one JSON event per line in a pipe.

    Ctrl-C asks the run to stop, and waits to see whether it did. Exits 0 if the run succeeded, 1 if
    it did not, and 2 if it was refused.
    """
    display = running.choose_display(as_json, when_piped="events")
    if url is not None:
        if rerun or video:
            raise click.UsageError("--rerun and --video need the robot here. Use --trace instead.")
        from roboarc.cli.remote_run import run_remotely  # A local run needs no HTTP client.

        end = run_remotely(url, path, input_texts, display, trace, cancel_after_ms)
        sys.exit(0 if end is State.SUCCEEDED else 1)
    job = running.prepare(path, profile_id, profile_config, input_texts, senses, voice=voice)
    with recording.recording_parts(trace, rerun, video, [path, profile_config, senses]) as parts:
        result = trio.run(running.run_job, job, display, parts, cleanup_ms, cancel_after_ms)
    sys.exit(0 if result.state is State.SUCCEEDED else 1)
