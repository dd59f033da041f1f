"""`roboarc view`: opens a recording or a trace in the Rerun viewer."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from roboarc.cli.flags import options
from roboarc.errors import RoboArcError, require_extra
from roboarc.view.traces import read_trace

RRD_MAGIC = b"RRF"


@click.command("view")
@click.argument("path", metavar="FILE", type=options.FILE)
@click.option("--web", is_flag=True, help="Open the viewer in a browser, served on 127.0.0.1.")
def view_command(path: Path, web: bool) -> None:
    """Open FILE, a Rerun recording or a JSONL trace, in the Rerun viewer."""
    require_extra("rerun", needed_by="roboarc view")
    with TemporaryDirectory(prefix="roboarc-") as folder:
        recording = Path(folder, "run.rrd")
        if _is_recording(path):
            recording.symlink_to(path.resolve())  # The viewer goes by the name's ending.
        else:
            _convert(path, recording)
        sys.exit(_run_viewer(recording, web))


def _is_recording(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(RRD_MAGIC)) == RRD_MAGIC
    except OSError as error:
        raise RoboArcError(f"{path}: cannot read it: {error.strerror}") from None


def _convert(trace: Path, recording: Path) -> None:
    records = read_trace(trace).records
    # This import takes a second, so a bad file is refused before it.
    from roboarc.export.rerun import write_rerun

    try:
        write_rerun(records, recording)
    except ValueError as error:
        raise RoboArcError(f"{trace}: {error}") from None


def _run_viewer(recording: Path, web: bool) -> int:
    arguments = [str(recording), "--bind", "127.0.0.1", "--port", "auto"]
    if web:
        arguments += ["--web-viewer", "--web-viewer-port", "0"]
    # Rerun's launcher passes no signal on to the viewer, so the two get a group that can be ended.
    viewer = subprocess.Popen(
        [sys.executable, "-P", "-m", "rerun_cli", *arguments], process_group=0
    )
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        return viewer.wait()
    except KeyboardInterrupt:
        with suppress(ProcessLookupError):
            os.killpg(viewer.pid, signal.SIGTERM)
        viewer.wait()
        return 0
