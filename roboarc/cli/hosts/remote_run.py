"""`roboarc run --connect`: the run is the host's, and its entries are copied into a log here.

The terminal view, the event lines and the trace then read that log as they read a local one.
"""

import math
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count
from pathlib import Path

import click
import msgspec
import trio

from roboarc.cli import checking
from roboarc.cli.display import show_run
from roboarc.cli.flags.options import GivenInputs, first_given
from roboarc.cli.hosts import local_run, remote
from roboarc.cli.hosts.answering import Answering, answers_by_node
from roboarc.cli.hosts.signals import HANDOVER_S, Demand, Escalation, receiving, stop_signals
from roboarc.client import Client, HostRestarted, LinkLost, LogUpdate, Unreachable
from roboarc.contracts.announcements import RunEnded
from roboarc.contracts.api import Layout, LogFrame
from roboarc.contracts.base import encode
from roboarc.contracts.events import Prompt, decode_event
from roboarc.contracts.payloads import (
    RunAdmitted,
    RunChanged,
    RunFinished,
    RunMadeWay,
    RunStarted,
    payload_of,
)
from roboarc.contracts.reports import ValidationReport
from roboarc.contracts.results import State
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.event_log import EventLog
from roboarc.export.lines import print_notices
from roboarc.export.traces import open_trace_file, write_trace
from roboarc.support.clock import unix_time
from roboarc.support.files import refuse_overwriting
from roboarc.workflow.files import WorkflowFile
from roboarc.workflow.values import check_inputs

JOIN_S = 5.0
GIVE_UP_S = 30.0
RETRY_S = 0.25
ONLY_THIS_RUN = "cancelling this run alone. Ctrl-C stops waiting; `roboarc stop` stops the robot"
LEFT_PAUSED = "It goes on only if someone continues it. A store keeps the runs of the queue"
REMOTE_PARAMETERS = (
    "url",
    "path",
    "input_texts",
    "inputs_path",
    "answers",
    "as_json",
    "trace",
    "csv",
    "cancel_after_ms",
    "queue",
    "priority",
)


def run_remotely(
    url: str,
    path: Path,
    given: GivenInputs,
    answers: Mapping[str, str],
    display: local_run.Display,
    trace: Path | None,
    csv: Sequence[str],
    cancel_after_ms: int | None,
    queue: bool,
    priority: int | None,
) -> State | None:
    """Start a workflow on a host, and follow it. Return its last state, or None if unseen."""
    if flag := first_given(click.get_current_context().params.keys() - REMOTE_PARAMETERS):
        raise click.UsageError(f"{flag} is for a local run, not for --connect.")
    file = WorkflowFile(path)
    workflow = file.workflow
    inputs = given.values_for(workflow)
    answers = answers_by_node(workflow, answers)
    # Check a file's inputs here. They travel as text, where the host cannot tell "25" from 25.
    if given.file and (issues := check_inputs(workflow, inputs)):
        checking.Findings(ValidationReport(False, issues), file, given).print_or_refuse_run()
    sources = [*file.paths, *given.paths]
    if trace is not None:
        refuse_overwriting(trace, sources)

    async def run(client: Client) -> State | None:
        # This call also has clear words for a wrong address or token.
        seen = await remote.seen_now(client)
        layout = await client.request("GET", "/layout", Layout) if display == "tree" else None
        tables = None
        if csv:
            from roboarc.cli.hosts.csv_files import CsvFiles

            tables = CsvFiles(csv, workflow, await client.capabilities(), [*sources, trace])
        async with AsyncExitStack() as stack:
            if trace is not None:
                stack.callback(os.close, trace_fd := open_trace_file(trace))
            updates = await stack.enter_async_context(client.follow_log(after=None))
            await _wait_for_link(updates, client.url)  # From here on, we miss nothing of our run.
            signals = stack.enter_context(receiving(stop_signals()))
            with remote.unconfirmed_without_reply(remote.MAY_BE_RUNNING):
                started = await client.start(
                    workflow, inputs, queue=queue, priority=priority, seen=seen
                )
            remote_run = RemoteRun(client, started.run_id)

            log, answering = remote_run.log, local_run.choose_answering(answers, display)
            robot = layout.display_name if layout else None
            await stack.enter_async_context(remote_run.shown(display, answering, robot))
            if trace is not None:
                writer = write_trace(log.cursor(), trace_fd, name=str(trace), notify=log.notify)
                await stack.enter_async_context(writer)
            async with trio.open_nursery() as nursery:
                if tables:
                    nursery.start_soon(tables.begin, started.run_id)
                state = await remote_run.follow(updates, signals, answering, cancel_after_ms)
        if tables and remote_run.end:
            tables.finish(started.run_id, remote_run.end)
        return state

    try:
        return remote.call_host(url, run)
    except InvalidWorkflow as error:
        checking.Findings(error.report, file, given).print_or_refuse_run()
        raise


async def _wait_for_link(updates: AsyncIterator[LogUpdate], url: str) -> None:
    """Wait for the first update from the host's log, or raise `Unreachable`."""
    reason = ""
    with trio.move_on_after(JOIN_S):
        async for update in updates:
            if not isinstance(update, LinkLost):
                return
            reason = update.reason
    raise Unreachable(f"cannot follow the log of {url}, so nothing was started: {reason}")


class _EntryHead(msgspec.Struct):
    """The fields of an event or a telemetry record that say which run it belongs to."""

    run_id: str
    type: str = ""
    seq: int = 0


class RemoteRun:
    """One run on another process's host, with a local copy of its entries in `log`.

    It `is_behind` if it began before we followed the host's log.
    """

    def __init__(self, client: Client, run_id: str, *, is_behind: bool = False) -> None:
        self.log = EventLog()
        self.end: RunFinished | None = None
        self._client = client
        self._run_id = run_id
        self._entries = self.log.stream()
        self._clock_offset = 0.0
        self._seq = 0
        self._state = State.QUEUED
        self._has_made_way = False
        self._is_behind = is_behind

    def host_time(self) -> float:
        return unix_time() + self._clock_offset

    @asynccontextmanager
    async def shown(
        self, display: local_run.Display, answering: Answering, robot: str | None
    ) -> AsyncIterator[None]:
        """Within the block, show the run as a tree, or print its events."""
        if display == "tree":
            async with show_run(self.log, self.host_time, answering.lines, robot):
                yield
        else:
            async with print_notices(self.log), local_run.print_events(self.log):
                yield

    async def follow(
        self,
        updates: AsyncIterator[LogUpdate],
        signals: AsyncIterator[int],
        answering: Answering,
        cancel_after_ms: int | None,
    ) -> State | None:
        """Copy the run's entries until it ends, while handling signals and prompts.

        Return the state in which it ended, or None if its end was not seen.
        """
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._handle_signals, signals, nursery)
            if cancel_after_ms is not None:
                nursery.start_soon(self.cancel, cancel_after_ms / 1000)
            await self.mirror(updates, answering, GIVE_UP_S)
            nursery.cancel_scope.cancel()
        if self._state.terminal:
            return self._state
        if self._state is State.PAUSED:
            self.log.notify(f"{self._run_id} was last seen paused. {LEFT_PAUSED}")
        else:
            self.log.notify(f"stop NOT confirmed: the end of {self._run_id} was not seen")
            self.log.notify(remote.MAY_BE_RUNNING)
        return None

    async def mirror(
        self, updates: AsyncIterator[LogUpdate], answering: Answering, give_up_s: float
    ) -> None:
        """Copy entries and handle prompts until the run ends, or the link is lost for that long."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(
                answering.answer_prompts,
                self.log.cursor(),
                self._run_id,
                self._answer,
                self.log.notify,
            )
            try:
                await self._copy(updates, give_up_s)
            except RoboArcError as error:
                self.log.notify(str(error))
            nursery.cancel_scope.cancel()

    async def _copy(self, updates: AsyncIterator[LogUpdate], give_up_s: float) -> None:
        is_behind, is_lost = self._is_behind, False
        with trio.CancelScope() as patience:
            async for update in updates:
                match update:
                    case HostRestarted():
                        self.log.notify(f"the host has restarted, and {await self._describe()}")
                        is_behind = True
                    case LinkLost(reason):
                        trying = f" Trying for {give_up_s:.0f} s." if give_up_s < math.inf else ""
                        self.log.notify(f"lost the host: {reason}.{trying}")
                        patience.relative_deadline, is_lost = give_up_s, True
                    case LogFrame():
                        if is_lost:
                            self.log.notify("the host is back")
                            patience.deadline, is_lost = math.inf, False
                        if is_behind or update.missed:
                            is_behind = not await self._catch_up()
                        if not (is_behind or self._state.terminal):
                            self._copy_frame(update)
                        if self._state.terminal:
                            return

    def _copy_frame(self, frame: LogFrame) -> None:
        self._clock_offset = frame.now - unix_time()
        for entry in frame.entries:
            if entry.kind in ("event", "telemetry"):
                head = msgspec.json.decode(entry.payload, type=_EntryHead)
                if head.run_id == self._run_id:
                    self._copy_entry(entry.kind, head, bytes(entry.payload))

    def _copy_entry(self, kind: str, head: _EntryHead, entry: bytes) -> None:
        if kind == "event":
            if head.seq <= self._seq:
                return
            self._seq = head.seq
        self._entries.append(kind, entry)
        if kind == "event" and head.type.startswith("run."):
            self._note_change(payload_of(decode_event(entry)))

    def _note_change(self, change: object) -> None:
        if isinstance(change, RunStarted | RunChanged | RunFinished):
            self._state = change.state
        if isinstance(change, RunFinished):
            self.end = change
        if isinstance(change, RunMadeWay | RunAdmitted):
            self._has_made_way = isinstance(change, RunMadeWay)

    async def _catch_up(self) -> bool:
        """Fetch the events that the log no longer has. Return False if the host is out of reach."""
        try:
            events = await self._client.events(self._run_id, self._seq)
        except Unreachable:
            return False
        for event in events:
            self._copy_entry(
                "event", _EntryHead(event.run_id, event.type, event.seq), encode(event)
            )
        return True

    async def _describe(self) -> str:
        """Say what a new host knows of the run. It knows the run only if they share a store."""
        try:
            run = await self._client.run(self._run_id)
        except Unreachable:
            return "does not answer yet"
        except RoboArcError:
            raise RoboArcError("the host has restarted, and the run did not survive it") from None
        if run.state is State.PAUSED:
            return f"the run is paused until `roboarc continue {self._run_id}`"
        return f"has {RunEnded.of(run.result)}" if run.result else f"the run is {run.state}"

    async def _handle_signals(self, signals: AsyncIterator[int], nursery: trio.Nursery) -> None:
        """Cancel our own run at any signal. The host is shared, so no signal is a stop-all."""
        escalation, delivered = Escalation(stop=Demand.CANCEL), trio.Event()

        async def cancel() -> None:
            await self.cancel()
            delivered.set()
            await trio.sleep(remote.PROMPT_END_S)
            if self._has_made_way:
                self.log.notify(f"the run {remote.WAITS_ITS_TURN}")

        async for number in signals:
            match escalation.demand(number, trio.current_time()):
                case Demand.CANCEL:
                    self.log.notify(ONLY_THIS_RUN)
                    nursery.start_soon(cancel)
                case Demand.EXIT:
                    with trio.move_on_after(HANDOVER_S):
                        await delivered.wait()
                    if not delivered.is_set():
                        self.log.notify("the host may NOT have been told to cancel the run")
                    nursery.cancel_scope.cancel()

    async def _answer(self, prompt: Prompt, choice: str, _: str) -> None:
        await self._client.answer(prompt.id, choice)

    async def cancel(self, after_s: float = 0) -> None:
        """Cancel the run after `after_s`, and keep trying until the host has the request."""
        await trio.sleep(after_s)
        for attempt in count():
            try:
                await self._client.cancel(self._run_id)
                return
            except RoboArcError as error:
                if attempt == 0:
                    self.log.notify(f"the cancel was not delivered; still trying: {error}")
            await trio.sleep(RETRY_S)
