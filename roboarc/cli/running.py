"""One run in a host of its own: what `run` and `simulate` share."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click
import trio
from msgspec import Struct

from roboarc.cli import checking, options
from roboarc.cli.engine_options import choose_engine_for_run, senses_option
from roboarc.cli.hosting import open_process_host
from roboarc.contracts.base import DAY_MS
from roboarc.contracts.results import RunResult
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.event_log import Entry, EventLog
from roboarc.execution.runtime import RuntimeConfig
from roboarc.export.lines import copy_lines
from roboarc.export.notices import print_notices
from roboarc.export.outlet import Outlet
from roboarc.export.trace import open_trace_file, write_trace
from roboarc.host import Part
from roboarc.preflight import load_workflow, parse_inputs
from roboarc.robot.profile import Profile

if TYPE_CHECKING:
    from roboarc.behavior.options import EngineOptions

Display = Literal["events", "tree", "nothing"]


class Job(Struct, frozen=True, kw_only=True):
    """A workflow that has passed validation, with all that it needs to run."""

    workflow: Workflow
    inputs: dict[str, Any]
    profile: Profile
    settings: Any
    engine: "EngineOptions | None"


def run_options(command: options.Command) -> options.Command:
    decorators: list[Callable[[Any], Any]] = [
        options.workflow_argument,
        options.profile_options,
        options.set_option,
        click.option("--trace", type=options.FILE, metavar="FILE.jsonl", help="Write a trace."),
        click.option(
            "--cancel-after-ms",
            type=click.IntRange(0, DAY_MS),
            metavar="N",
            help="Ask the run to stop after this long.",
        ),
        options.cleanup_option,
        senses_option,
        click.option("--json", "as_json", is_flag=True, help="Print one JSON event per line."),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def prepare(
    path: Path,
    profile_id: str | None,
    profile_config: Path | None,
    input_texts: dict[str, str],
    senses: Path | None,
    *,
    voice: bool = False,
    default_profiles: Sequence[str] = ("mock",),
) -> Job:
    workflow = load_workflow(path)
    profile, settings = options.choose_profile(
        profile_id, profile_config, workflow, default_profiles
    )
    inputs = parse_inputs(workflow, input_texts)
    report = checking.check(workflow, profile, settings, inputs)
    if not report.valid:
        checking.refuse(path, report)
    engine = choose_engine_for_run(profile, senses, voice)
    return Job(workflow=workflow, inputs=inputs, profile=profile, settings=settings, engine=engine)


def choose_display(as_json: bool, when_piped: Display) -> Display:
    if as_json:
        return "events"
    return "tree" if sys.stdout is not None and sys.stdout.isatty() else when_piped


def refuse_overwriting(output: Path, sources: Sequence[Path | None]) -> None:
    for source in sources:
        if source is not None and os.path.exists(output) and output.samefile(source):  # noqa: PTH110
            raise RoboArcError(f"{output}: writing there would overwrite {source}")


@contextmanager
def trace_parts(trace: Path | None, sources: Sequence[Path | None]) -> Iterator[list[Part]]:
    """Opens the file now, so that a bad path is refused before the robot moves."""
    if trace is None:
        yield []
        return
    refuse_overwriting(trace, sources)
    fd = open_trace_file(trace)
    try:
        yield [
            lambda host: write_trace(host.log.cursor(), fd, name=str(trace), notify=host.log.notify)
        ]
    finally:
        os.close(fd)


async def run_job(
    job: Job, display: Display, parts: Sequence[Part], cleanup_ms: int, cancel_after_ms: int | None
) -> RunResult:
    notices = print_notices
    if display == "events":
        parts = [*parts, lambda host: print_events(host.log)]
    elif display == "tree":
        from roboarc.cli.live_tree import show_run  # It imports Rich, which a pipe does not need.

        notices = show_run
    async with open_process_host(
        job.profile,
        settings=job.settings,
        config=RuntimeConfig(cleanup_ms=cleanup_ms),
        parts=parts,
        notices=notices,
        engine=job.engine,
    ) as (host, _):
        run = host.runtime.start(job.workflow, job.inputs, started_by="command line")
        if cancel_after_ms is not None:
            with trio.move_on_after(cancel_after_ms / 1000):
                await run.result()
            run.cancel(by="--cancel-after-ms")
        return await run.result()


def print_events(log: EventLog) -> AbstractAsyncContextManager[None]:
    cursor, stdout = log.cursor(), Outlet.of(sys.stdout)
    return copy_lines(cursor, stdout, _event_line, name="stdout", notify=log.notify)


def _event_line(entry: Entry) -> bytes:
    return entry.payload + b"\n" if entry.kind == "event" else b""
