"""`roboarc run` and `roboarc simulate`, and the files that they record."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from pathlib import Path

import click
import trio
from msgspec.structs import replace

from roboarc.cli.flags import options
from roboarc.cli.flags.engine import voice_option
from roboarc.cli.flags.options import GivenInputs, store_option
from roboarc.cli.hosts import local_run
from roboarc.contracts.base import MAX_PRIORITY
from roboarc.contracts.events import TraceRecord, decode_record, trace_line
from roboarc.contracts.results import State
from roboarc.errors import RoboArcError, require_extra
from roboarc.execution.journal import RunJournal
from roboarc.export.scene_sampler import sample_scene
from roboarc.host import Host, Part
from roboarc.support.clock import run_virtual
from roboarc.support.files import check_writable, refuse_overwriting, writing_to

DEFAULT_PROFILES = ("mock", "deterministic-simulation")

Writer = Callable[[Sequence[TraceRecord], Path], None]


def _recording_options(command: options.Command) -> options.Command:
    rerun = click.option(
        "--rerun", type=options.FILE, metavar="FILE.rrd", help="Write a Rerun recording."
    )
    video = click.option(
        "--video", type=options.FILE, metavar="FILE.gif", help="Render the robot as a GIF."
    )
    return local_run.csv_option(rerun(video(command)))


@click.command("run")
@local_run.run_options
@voice_option
@store_option
@_recording_options
@click.option(
    "--connect",
    "url",
    is_flag=False,
    flag_value="",
    metavar="[URL]",
    help="Run it on a running host. Without a URL: ROBOARC_URL, or else the default address.",
)
@click.option(
    "--queue/--no-queue",
    default=True,
    help="Wait for its turn, which is the default, or be refused unless it can start at once.",
)
@click.option(
    "--priority",
    type=click.IntRange(-MAX_PRIORITY, MAX_PRIORITY),
    help="Go ahead of runs with a lower number. Default: the workflow's, or else 0.",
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
    csv: Sequence[str],
    rerun: Path | None,
    video: Path | None,
    url: str | None,
    queue: bool,
    priority: int | None,
) -> None:
    """Run WORKFLOW on a robot: a live tree on a terminal, one JSON event per line in a pipe.

    It waits for its turn, and for the workflow's start_when. Ctrl-C asks the run to stop, and waits
    to see whether it did. With --connect, no signal stops any other run, and a run that a host
    leaves in its store is followed on the next host, if that comes within 30 s.

    Exits 0 if the run succeeded, 1 if it did not, and 2 if it was refused.
    """
    display = local_run.choose_display(as_json, when_piped="events")
    if url is not None:
        if rerun or video:
            raise click.UsageError("--rerun and --video need the robot here. Use --trace instead.")
        from roboarc.cli.hosts.remote_run import run_remotely  # A local run needs no HTTP client.

        end = run_remotely(
            url, path, given, answers, display, trace, csv, cancel_after_ms, queue, priority
        )
        sys.exit(0 if end is State.SUCCEEDED else 1)
    job = local_run.prepare(path, profile_id, profile_config, given, senses, answers, voice=voice)
    job = replace(job, queue=queue, priority=priority)
    sources = [*job.sources, store]
    with (
        local_run.writing_tables(csv, job, [*sources, trace, rerun, video]) as on_start,
        _recording_parts(trace, rerun, video, sources) as parts,
    ):
        result = trio.run(
            local_run.run_job, job, display, parts, cleanup_ms, cancel_after_ms, store, on_start
        )
    local_run.exit_unless_succeeded(result, is_shown=as_json or display == "tree")


@click.command("simulate")
@local_run.run_options
@_recording_options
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
    csv: Sequence[str],
    rerun: Path | None,
    video: Path | None,
) -> None:
    """Run WORKFLOW in virtual time: waits take no time, and each run gives the same trace.

    With no profile named, it takes mock or deterministic-simulation, whichever has the workflow's
    capabilities. A start_when is given up 60 virtual seconds after the end of --senses, unless
    --cancel-after-ms says when. The exit codes are those of `run`.
    """
    job = local_run.prepare(
        path, profile_id, profile_config, given, senses, answers, default_profiles=DEFAULT_PROFILES
    )
    display = local_run.choose_display(as_json, when_piped="nothing")
    with (
        local_run.writing_tables(csv, job, [*job.sources, trace, rerun, video]) as on_start,
        _recording_parts(trace, rerun, video, job.sources) as parts,
    ):
        result = run_virtual(
            local_run.run_job, job, display, parts, cleanup_ms, cancel_after_ms, None, on_start
        )
    local_run.exit_unless_succeeded(result, is_shown=display != "nothing")


@contextmanager
def _recording_parts(
    trace: Path | None, rerun: Path | None, video: Path | None, sources: Sequence[Path | None]
) -> Iterator[list[Part]]:
    """Yield the host parts that record the run, and write the recordings after the block.

    A file that could not be written is refused first, before the robot moves. `--rerun` and
    `--video` are written once the robot has closed, so they delay no tick.
    """
    outputs = [path for path in (trace, rerun, video) if path is not None]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise RoboArcError("--trace, --rerun and --video each need a file of their own")
    writers: dict[Path, Writer] = {}
    if rerun is not None:
        writers[rerun] = _rerun_writer()
    if video is not None:
        writers[video] = _video_writer(video)
    for path in writers:
        refuse_overwriting(path, sources)
        check_writable(path)
    journals: list[RunJournal] = []

    def record(host: Host) -> AbstractAsyncContextManager[None]:
        if video is not None and host.robot.scene is None:
            profile_id = host.runtime.profile.id
            raise RoboArcError(f"--video: profile {profile_id!r} has no 3D model to show")
        host.runtime.on_start(lambda run: journals.append(host.journals[run.run_id]))
        return sample_scene(host)

    with local_run.trace_parts(trace, sources) as parts:
        yield [*parts, record] if outputs else []
    for path, write in writers.items():
        with writing_to(path):
            write(trio.run(_records, journals[0]), path)


def _rerun_writer() -> Writer:
    require_extra("rerun", needed_by="--rerun")
    from roboarc.export.rerun import write_rerun

    return write_rerun


def _video_writer(path: Path) -> Writer:
    if path.suffix.lower() != ".gif":
        raise RoboArcError(f"{path}: --video writes a GIF, so the name must end in .gif")
    require_extra("sim", needed_by="--video")
    try:
        from roboarc.export.video.gif import start_opengl, write_gif

        start_opengl()
    except Exception as error:  # Each OpenGL backend fails in its own way, some on import.
        raise RoboArcError(
            f"--video cannot start OpenGL: {error}\n"
            "On Debian or Ubuntu, run: apt install libegl1 libegl-mesa0 libgl1-mesa-dri"
        ) from error
    return write_gif


async def _records(journal: RunJournal) -> list[TraceRecord]:
    cursor = journal.cursor()
    records: list[TraceRecord] = []
    while entries := (await cursor.read()).entries:
        records += [decode_record(trace_line(entry.kind, entry.payload)) for entry in entries]
    return records
