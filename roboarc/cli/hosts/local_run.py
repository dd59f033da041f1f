"""One run in a host of its own: what `run`, `simulate` and `resubmit --store` share."""

import os
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click
import trio
from msgspec import Struct

from roboarc.cli import checking
from roboarc.cli.flags import options
from roboarc.cli.flags.engine import choose_engine_for_run, senses_option
from roboarc.cli.flags.milliseconds import Milliseconds
from roboarc.cli.flags.options import GivenInputs, input_options
from roboarc.cli.hosts.answering import Answering, answer_option, answers_by_node, has_keyboard
from roboarc.cli.hosts.process import open_process_host
from roboarc.contracts.base import DAY_MS
from roboarc.contracts.conditions import Condition
from roboarc.contracts.events import Prompt
from roboarc.contracts.places import Unfinished
from roboarc.contracts.results import RunResult, State
from roboarc.contracts.text import printable
from roboarc.contracts.workflow import Workflow, asks_in, start_condition
from roboarc.errors import Stopped
from roboarc.event_log import Entry, EventLog
from roboarc.execution.run import Run
from roboarc.execution.runtime import RuntimeConfig
from roboarc.export.lines import copy_lines, print_notices
from roboarc.export.outlet import Outlet
from roboarc.export.traces import open_trace_file, write_trace
from roboarc.host import Host, Part
from roboarc.robot.profile import Profile
from roboarc.store.options import StoreOptions, how_to_resume
from roboarc.support.clock import is_virtual
from roboarc.support.files import refuse_overwriting
from roboarc.workflow.resources import unbounded_asks

if TYPE_CHECKING:
    from roboarc.engine.options import EngineOptions

Display = Literal["events", "tree", "nothing"]

STARTED_BY = "command line"
SIMULATED_PATIENCE_S = 60.0  # For a simulated robot's own senses to meet a `start_when`.


class Resubmission(Struct, frozen=True):
    """A request to start an ended run again, or what is left of it."""

    run_id: str
    remaining: bool
    unfinished: Unfinished | None


class Job(Struct, frozen=True, kw_only=True):
    """A workflow that has passed validation, with all that it needs to run."""

    workflow: Workflow
    inputs: dict[str, Any]
    answers: Mapping[str, str] = {}
    profile: Profile
    settings: Any
    engine: "EngineOptions | None"
    sources: Sequence[Path | None] = ()
    """The files that it was read from, which no output may overwrite."""
    queue: bool = True
    priority: int | None = None
    again: Resubmission | None = None
    """The run of the store that it repeats or takes up, if any."""


trace_option = click.option(
    "--trace", type=options.FILE, metavar="FILE.jsonl", help="Write a trace."
)
csv_option = click.option(
    "--csv",
    metavar="[OUTPUT=]FILE",
    multiple=True,
    help="Write the output that is a list as a table. Name the output if there are several.",
)


def run_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the parameters that `run` and `simulate` share."""
    decorators: list[Callable[[Any], Any]] = [
        options.workflow_argument,
        options.profile_options,
        input_options,
        answer_option,
        trace_option,
        click.option(
            "--cancel-after-ms",
            type=Milliseconds(0, DAY_MS),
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
    given: GivenInputs,
    senses: Path | None,
    answers: Mapping[str, str],
    *,
    voice: bool = False,
    default_profiles: Sequence[str] = ("mock",),
) -> Job:
    """Validate a workflow and its flags, and return the job. A bad one is refused here."""
    checked = checking.check_file(
        path, profile_id, profile_config, given, default_profiles=default_profiles
    )
    checked.findings.print_or_refuse_run()
    return Job(
        workflow=checked.workflow,
        inputs=checked.inputs,
        answers=answers_by_node(checked.workflow, answers),
        profile=checked.profile,
        settings=checked.settings,
        engine=choose_engine_for_run(checked.profile, senses, voice),
        sources=[*checked.findings.file.paths, *given.paths, profile_config, senses],
    )


def choose_display(as_json: bool, when_piped: Display) -> Display:
    """Return how to show the run: events for `--json`, a tree on a terminal, or `when_piped`."""
    if as_json:
        return "events"
    return "tree" if sys.stdout is not None and sys.stdout.isatty() else when_piped


@contextmanager
def trace_parts(trace: Path | None, sources: Sequence[Path | None]) -> Iterator[list[Part]]:
    """Yield the part that writes `--trace`, if it is given.

    The file is opened now, so that a bad path is refused before the robot moves.
    """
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


@contextmanager
def writing_tables(
    flags: Sequence[str], job: Job, others: Sequence[Path | None]
) -> Iterator[Callable[[Run], Awaitable[None]] | None]:
    """Yield the job's `on_start` for `--csv`, and write the tables however the block ends."""
    if not flags:
        yield None
        return
    from roboarc.cli.hosts.csv_files import CsvFiles

    files, runs = CsvFiles(flags, job.workflow, job.profile, others), []

    async def begin(run: Run) -> None:
        runs.append(run)
        await files.begin(run.run_id)

    try:
        yield begin
    finally:
        if runs and (result := runs[0].outcome):
            files.finish(result.run_id, result)


def exit_unless_succeeded(result: RunResult, *, is_shown: bool) -> None:
    """Exit 1 if the run did not succeed. Say why on stderr, unless that `is_shown` already."""
    if result.state is not State.SUCCEEDED:
        if not (is_shown or (result.error and result.error.unconfirmed)):  # That is the last word.
            cause = f": {printable(result.error.message)}" if result.error else ""
            click.echo(f"roboarc: the run ended {result.state}{cause}", err=True)
        sys.exit(1)


async def run_job(
    job: Job,
    display: Display,
    parts: Sequence[Part],
    cleanup_ms: int,
    cancel_after_ms: int | None,
    store: Path | None = None,
    on_start: Callable[[Run], Awaitable[None]] | None = None,
) -> RunResult:
    """Open a host, run the job to its end, and close the host. `on_start` runs beside the job."""
    notices, answering = print_notices, choose_answering(job.answers, display)
    if display == "events":
        parts = [*parts, lambda host: print_events(host.log)]
    elif display == "tree":
        from roboarc.cli.display import show_run

        notices = partial(show_run, question=answering.lines, robot=job.profile.display_name)
    async with open_process_host(
        job.profile,
        settings=job.settings,
        config=RuntimeConfig(cleanup_ms=cleanup_ms, can_continue=False),
        parts=parts,
        notices=notices,
        engine=job.engine,
        store=StoreOptions(path=store),
        # A suspension stops its one run, and it would then only keep other hosts from the robot.
        suspends=False,
    ) as (host, _):
        run = await _start(host, job)
        async with trio.open_nursery() as nursery:
            if on_start:
                nursery.start_soon(on_start, run)
            if (
                condition := start_condition(job.workflow, job.inputs)
            ) and run.state is State.QUEUED:
                _say_what_it_waits_for(host, condition)
                if is_virtual() and cancel_after_ms is None:
                    nursery.start_soon(_give_up_waiting, host, run, _patience_s(job, condition))
            if any(asks_in(job.workflow.workflow)):
                nursery.start_soon(
                    _answer_prompts, answering, host, run, cancel_after_ms is not None
                )
            if cancel_after_ms is not None:
                with trio.move_on_after(cancel_after_ms / 1000):
                    await run.result()
                run.cancel(by="--cancel-after-ms")
            await run.result()
            nursery.cancel_scope.cancel()
        return await run.result()


async def _start(host: Host, job: Job) -> Run:
    """Start the run. If a stored latch refuses it, add how to lift that latch."""
    try:
        if again := job.again:
            return await host.runtime.resubmit(
                again.run_id,
                remaining=again.remaining,
                unfinished=again.unfinished,
                started_by=STARTED_BY,
            )
        # This validates it again, since a robot that is open can know more of its steps.
        return host.runtime.start(
            job.workflow, job.inputs, started_by=STARTED_BY, queue=job.queue, priority=job.priority
        )
    except Stopped as refusal:
        if host.store and any(each.cause != "process" for each in host.arbiter.latched.causes):
            raise Stopped(f"{refusal}\n{how_to_resume(host.store.path)}") from None
        raise


def _say_what_it_waits_for(host: Host, start_when: Condition) -> None:
    if breach := host.senses.breach(start_when):
        host.log.notify(f"the run waits for its start_when: {breach.message}")


def _patience_s(job: Job, start_when: Condition) -> float:
    """Return how long a simulation waits: past its recording, and past any absence it asks for."""
    recorded_s = job.engine.senses.length_s if job.engine and job.engine.senses else 0
    absence_s = max(test.absence_s or 0 for test in start_when.tests())
    return recorded_s + min(absence_s, DAY_MS / 1000) + SIMULATED_PATIENCE_S


async def _give_up_waiting(host: Host, run: Run, patience_s: float) -> None:
    """Cancel a simulated run that is still queued after this long. Nobody could post a reading."""
    await trio.sleep(patience_s)
    if run.state is State.QUEUED:
        host.log.notify(
            f"its start_when has not held for {patience_s:g} s of virtual time. Give readings with"
            " --senses, or wait longer with --cancel-after-ms"
        )
        run.cancel(by="a start_when that does not hold")


def choose_answering(answers: Mapping[str, str], display: Display) -> Answering:
    drawn = display == "tree" and os.environ.get("TERM") not in ("dumb", "unknown")
    return Answering(answers, keyboard=has_keyboard() and not is_virtual(), drawn=drawn)


async def _answer_prompts(
    answering: Answering, host: Host, run: Run, will_be_cancelled: bool
) -> None:
    """Answer the run's prompts. Cancel it at a prompt that would otherwise wait for ever."""
    endless = set() if will_be_cancelled else unbounded_asks(run.workflow.workflow)

    async def send(prompt: Prompt, choice: str, by: str) -> None:
        host.runtime.answer(prompt.id, choice, by)

    def unattended(prompt: Prompt) -> None:
        flag = f"--answer {prompt.node_id}={prompt.choices[0]}"
        host.log.notify(f"nobody can answer {prompt.node_id!r} here. Give an answer, as in {flag}")
        if prompt.node_id in endless:
            run.cancel(by="a prompt that nobody can answer")

    cursor = host.journals[run.run_id].cursor()
    await answering.answer_prompts(cursor, run.run_id, send, host.log.notify, unattended)


def print_events(log: EventLog) -> AbstractAsyncContextManager[None]:
    """Return a context that prints each event of the log on stdout, as a line of JSON."""
    cursor, stdout = log.cursor(), Outlet.of(sys.stdout)
    return copy_lines(cursor, stdout, _event_line, name="stdout", notify=log.notify)


def _event_line(entry: Entry) -> bytes:
    return entry.payload + b"\n" if entry.kind == "event" else b""
