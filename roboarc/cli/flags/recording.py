"""`--rerun` and `--video`. Both are written once the robot has closed, so they delay no tick."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from pathlib import Path

import click
import trio

from roboarc.cli.flags import options
from roboarc.cli.hosts.local_run import refuse_overwriting, trace_parts
from roboarc.contracts.events import TraceRecord, decode_record, trace_line
from roboarc.errors import RoboArcError, require_extra
from roboarc.execution.journal import RunJournal
from roboarc.export.scene_sampler import sample_scene
from roboarc.host import Host, Part

Writer = Callable[[Sequence[TraceRecord], Path], None]


def recording_options(command: options.Command) -> options.Command:
    rerun = click.option(
        "--rerun", type=options.FILE, metavar="FILE.rrd", help="Write a Rerun recording."
    )
    video = click.option(
        "--video", type=options.FILE, metavar="FILE.gif", help="Render the robot as a GIF."
    )
    return rerun(video(command))


@contextmanager
def recording_parts(
    trace: Path | None, rerun: Path | None, video: Path | None, sources: Sequence[Path | None]
) -> Iterator[list[Part]]:
    """Whatever would keep a file from being written is refused before the robot moves."""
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
        _check_writable(path)
    journals: list[RunJournal] = []

    def record(host: Host) -> AbstractAsyncContextManager[None]:
        if video is not None and host.robot.scene is None:
            profile_id = host.runtime.profile.id
            raise RoboArcError(f"--video: profile {profile_id!r} has no 3D model to show")
        host.runtime.on_start(lambda run: journals.append(host.journals[run.run_id]))
        return sample_scene(host)

    with trace_parts(trace, sources) as parts:
        yield [*parts, record] if outputs else []
    for path, write in writers.items():
        with _writing(path):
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


def _check_writable(path: Path) -> None:
    """Leaves the path as it was."""
    with _writing(path):
        existed = path.exists()
        path.open("ab").close()
        if not existed:
            path.resolve().unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RoboArcError(f"{path}: cannot write there: {error.strerror or error}") from None


async def _records(journal: RunJournal) -> list[TraceRecord]:
    cursor = journal.cursor()
    records: list[TraceRecord] = []
    while entries := (await cursor.read()).entries:
        records += [decode_record(trace_line(entry.kind, entry.payload)) for entry in entries]
    return records
