"""`roboarc run --connect`: the run is the host's, and its entries are copied into a log here.

The terminal view, the event lines and the trace then read that log as they read a local one.
"""

import math
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from itertools import count
from pathlib import Path

import click
import msgspec
import trio

from roboarc.cli import checking, remote, running
from roboarc.cli.hosting import stop_signals
from roboarc.cli.live_tree import show_run
from roboarc.client import Client, HostRestarted, LinkLost, LogUpdate, Unreachable
from roboarc.clock import unix_time
from roboarc.contracts.api import LogFrame
from roboarc.contracts.events import decode_event
from roboarc.contracts.results import State
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.event_log import EventLog
from roboarc.export.notices import print_notices
from roboarc.export.trace import open_trace_file, write_trace
from roboarc.preflight import load_workflow

JOIN_S = 5.0
GIVE_UP_S = 30.0
RETRY_S = 0.25
REMOTE_PARAMETERS = ("url", "path", "input_texts", "as_json", "trace", "cancel_after_ms")


def run_remotely(
    url: str,
    path: Path,
    input_texts: dict[str, str],
    display: running.Display,
    trace: Path | None,
    cancel_after_ms: int | None,
) -> State | None:
    """The state in which the run ended, or None if its end was not seen."""
    _refuse_local_flags(click.get_current_context())
    workflow = load_workflow(path)
    if trace is not None:
        running.refuse_overwriting(trace, [path])

    async def run(client: Client) -> State | None:
        await client.health()  # It has the clearest words for a wrong address or token.
        async with AsyncExitStack() as stack:
            if trace is not None:
                stack.callback(os.close, trace_fd := open_trace_file(trace))
            updates = await stack.enter_async_context(client.follow_log(after=None))
            await _first_frame(updates, client.url)  # From here on, we miss nothing of our run.
            signals = stack.enter_context(trio.open_signal_receiver(*stop_signals()))
            remote_run = RemoteRun(client, (await client.start(workflow, input_texts)).run_id)

            log = remote_run.log
            if display == "tree":
                await stack.enter_async_context(show_run(log, remote_run.host_time))
            else:
                await stack.enter_async_context(print_notices(log))
                await stack.enter_async_context(running.print_events(log))
            if trace is not None:
                writer = write_trace(log.cursor(), trace_fd, name=str(trace), notify=log.notify)
                await stack.enter_async_context(writer)
            return await remote_run.see_through(updates, signals, cancel_after_ms)

    try:
        return remote.call_host(url, run)
    except InvalidWorkflow as error:
        checking.refuse(path, error.report)


async def _first_frame(updates: AsyncIterator[LogUpdate], url: str) -> None:
    reason = ""
    with trio.move_on_after(JOIN_S):
        async for update in updates:
            if not isinstance(update, LinkLost):
                return
            reason = update.reason
    raise Unreachable(f"cannot follow the log of {url}, so nothing was started: {reason}")


def _refuse_local_flags(context: click.Context) -> None:
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if (
            source is click.core.ParameterSource.COMMANDLINE
            and parameter.name not in REMOTE_PARAMETERS
        ):
            raise click.UsageError(f"{parameter.opts[0]} is for a local run, not for --connect.")


class _OfRun(msgspec.Struct):
    """As much of an event or a telemetry record as tells whose it is."""

    run_id: str
    type: str = ""


class RemoteRun:
    def __init__(self, client: Client, run_id: str) -> None:
        self.log = EventLog()
        self._client = client
        self._run_id = run_id
        self._entries = self.log.stream()
        self._clock_offset = 0.0
        self._end: State | None = None

    def host_time(self) -> float:
        return unix_time() + self._clock_offset

    async def see_through(
        self,
        updates: AsyncIterator[LogUpdate],
        signals: AsyncIterator[int],
        cancel_after_ms: int | None,
    ) -> State | None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._obey, signals, nursery)
            if cancel_after_ms is not None:
                nursery.start_soon(self._cancel, cancel_after_ms / 1000)
            try:
                await self._copy(updates)
            except RoboArcError as error:
                self.log.notify(str(error))
            nursery.cancel_scope.cancel()
        if self._end is None:
            self.log.notify(f"stop NOT confirmed: the end of {self._run_id} was not seen")
        return self._end

    async def _copy(self, updates: AsyncIterator[LogUpdate]) -> None:
        with trio.CancelScope() as patience:
            async for update in updates:
                match update:
                    case HostRestarted():
                        raise RoboArcError("the host has restarted, and the run did not survive it")
                    case LinkLost(reason):
                        self.log.notify(f"lost the host: {reason}. Trying for {GIVE_UP_S:.0f} s.")
                        patience.relative_deadline = GIVE_UP_S
                    case LogFrame():
                        if patience.deadline < math.inf:
                            self.log.notify("the host is back")
                            patience.deadline = math.inf
                        self._take(update)
                        if self._end is not None:
                            return
                        if update.missed:
                            await self._check_still_kept()

    def _take(self, frame: LogFrame) -> None:
        self._clock_offset = frame.now - unix_time()
        for entry in frame.entries:
            if entry.kind in ("event", "telemetry"):
                head = msgspec.json.decode(entry.payload, type=_OfRun)
                if head.run_id == self._run_id:
                    self._entries.append(entry.kind, payload := bytes(entry.payload))
                    if head.type == "run.finished":
                        self._end = State(decode_event(payload).data["state"])

    async def _check_still_kept(self) -> None:
        """The run may have ended and been cleared while the link was down."""
        with suppress(Unreachable):
            await self._client.run(self._run_id)

    async def _obey(self, signals: AsyncIterator[int], nursery: trio.Nursery) -> None:
        """As in a local run, but a closed terminal cancels only our own run on a shared host."""
        canceled = stopped_all = False
        async for number in signals:
            if stopped_all:
                nursery.cancel_scope.cancel()
            elif number == signal.SIGTERM or (number == signal.SIGINT and canceled):
                stopped_all = True
                self.log.notify("stop-all: nothing starts on the host until `roboarc resume`")
                nursery.start_soon(self._deliver, "stop-all", self._client.stop)
            else:
                canceled = True
                nursery.start_soon(self._cancel)

    async def _cancel(self, after_s: float = 0) -> None:
        await trio.sleep(after_s)
        await self._deliver("cancel", lambda: self._client.cancel(self._run_id))

    async def _deliver(self, what: str, send: Callable[[], Awaitable[object]]) -> None:
        for attempt in count():
            try:
                await send()
                return
            except RoboArcError as error:
                if attempt == 0:
                    self.log.notify(f"the {what} was not delivered; still trying: {error}")
            await trio.sleep(RETRY_S)
