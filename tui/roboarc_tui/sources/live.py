"""Follows a running host's log into the model."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TypeVar

import trio

from roboarc.client import Client, HostRestarted, LinkLost, LogUpdate, Refused
from roboarc.client.connection import is_busy
from roboarc.contracts.api import Caller, Layout, LogFrame
from roboarc.contracts.status import ResourceBoard
from roboarc.errors import RoboArcError
from roboarc.fleet.file import Member
from roboarc.view.phrases import titles_of
from roboarc.view.run import RunView, typed
from roboarc.view.words import Tone
from roboarc_tui.model.connection import HostConnection, LinkHealth
from roboarc_tui.model.dashboard import Model
from roboarc_tui.model.runs import KEPT_RUNS, TrackedRun, Tree
from roboarc_tui.sources.commands import Commands
from roboarc_tui.sources.history import HistorySource
from roboarc_tui.sources.library import HostLibrary
from roboarc_tui.sources.stops import StopSender
from roboarc_tui.sources.workflow_files import WorkflowFiles

POLL_S = 0.4
RETRY_S = 2.0
BUSY_S = 1.0
TITLES_S = 0.5
GONE = (404, 410)
ENTRIES_PER_CHECKPOINT = 32  # A key press waits for at most this many.

Item = TypeVar("Item")


class LiveSource:
    """Keeps a model up to date from the host's log, and asks for what the log lacks."""

    def __init__(self, host: str | Member, files: WorkflowFiles, *, read_only: bool) -> None:
        self._client = _client_of(host)
        self._files = files
        self._library = HostLibrary(self._client)
        self._restarts = 0
        self._has_titles = trio.Event()
        self._caught_up = self._missed_entries = self._has_history = False
        self.connection = HostConnection(self._client.url)
        self.model = Model(self.connection, read_only=read_only)
        self.stop_sender = StopSender(_client_of(host))
        self.commands = Commands(self.model, self._client, self.stop_sender, files)

    async def run(self) -> None:
        async with self._client, trio.open_nursery() as nursery:
            nursery.start_soon(self.commands.serve)
            nursery.start_soon(self._repeat, self._check_stop_sender)
            nursery.start_soon(self._repeat, self._ask_status)
            nursery.start_soon(self._repeat, self._ask_what_the_log_lacks)
            nursery.start_soon(self._repeat, self._check_workflows)
            nursery.start_soon(HistorySource(self.model, self._client).run)
            nursery.start_soon(self._follow_log)

    async def _follow_log(self) -> None:
        with trio.move_on_after(TITLES_S):  # The log's lines are worded once, as they come.
            await self._has_titles.wait()
        while True:
            try:
                async with self._client.follow_log() as updates:
                    async for update in updates:
                        await self._apply(update)
            except Refused as refusal:  # Our token is refused, so this is a new host process.
                self._restart()
                self.connection.trouble = str(refusal)
                await trio.sleep(RETRY_S)

    async def _apply(self, update: LogUpdate) -> None:
        match update:
            case LinkLost(reason):
                self.connection.trouble = reason
            case HostRestarted():
                self._restart()
                self.model.note("the host has restarted", Tone.WARNING)
            case LogFrame():
                await self._apply_frame(update)

    async def _apply_frame(self, frame: LogFrame) -> None:
        self.connection.note_frame(frame)
        self._missed_entries |= frame.missed > 0
        self.model.offers.library_changes += frame.missed > 0
        if frame.missed and not self.model.joining:
            self.model.note(f"{frame.missed:,} entries had left the host's log", Tone.WARNING)
        async for entry in _with_checkpoints(frame.entries):
            self.model.apply_entry(entry)
        self.model.follow_newest_run()
        self._caught_up = frame.position >= frame.newest
        if self._caught_up:
            self.model.joining = False
            self.model.trust_status()

    def _restart(self) -> None:
        """Forget the old host process. The outcomes of its active runs become unknown."""
        model = self.model
        for run in list(model.runs.active.values()):
            model.lose(run, "the host restarted")
        model.forget_robot()
        model.board = ResourceBoard(stopped=False, resources=[])
        self._files.forget()
        model.offers.library_changes += 1
        self._has_history = False
        self._restarts += 1

    async def _repeat(self, job: Callable[[], Awaitable[None]]) -> None:
        """Call `job` for ever, at intervals. While it fails, a banner says why."""
        failures = self.connection.failed_requests
        while True:
            try:
                await job()
            except (RoboArcError, ValueError) as error:  # ValueError: a damaged time.
                if is_busy(error):
                    failures.pop(job, None)
                    await trio.sleep(BUSY_S)
                else:
                    failures[job] = str(error)
            else:
                failures.pop(job, None)
            await trio.sleep(POLL_S)

    async def _check_stop_sender(self) -> None:
        if failure := self.stop_sender.failure:
            raise RoboArcError(str(failure))

    async def _ask_status(self) -> None:
        """Fetch the status if the log has not given it, or has it behind a long backlog."""
        health, restarts = self.connection.health, self._restarts
        is_unknown = health is LinkHealth.LIVE and not self.model.status_is_live
        if is_unknown or health is LinkHealth.CATCHING_UP:
            status = await self._client.status()
            if restarts == self._restarts:
                self.model.apply_status(status)
                self.model.trust_status()

    async def _ask_what_the_log_lacks(self) -> None:
        """Fetch the profile, the selected run's tree and the history, as each is needed."""
        model = self.model
        if not model.profile:
            model.titles = titles_of(await self._client.capabilities())
            self._has_titles.set()
            profile = await self._client.profile()
            model.role = (await self._client.request("GET", "/access", Caller)).role
            model.layout = await self._client.request("GET", "/layout", Layout)
            model.profile, model.board = profile.id, await self._first_board()
        if (run := model.runs.selected) and run.tree is None:
            await self._fetch_tree(run)
        if self._missed_entries and self._caught_up:
            for run in list(model.runs.active.values()):
                await self._check_still_kept(run)
            self._missed_entries = False
        if not (self.model.joining or self._has_history):
            model.add_from_history((await self._client.runs(limit=KEPT_RUNS)).runs)
            self._has_history = True

    async def _check_workflows(self) -> None:
        """List the files, and then the host's library. A library hides the bundled examples."""
        offers = self.model.offers
        library = await self._library.offers(offers.library_changes)
        hides_files = library and self._files.are_examples
        offers.replace([*([] if hides_files else await self._files.offers(self._client)), *library])
        if offers.selected:
            await self._library.preview(offers.selected)

    async def _first_board(self) -> ResourceBoard:
        """Fetch the resource board, which the log has only after a change.

        If the log has given one meanwhile, that one is newer, and is returned.
        """
        board = await self._client.resources()
        return self.model.board if self.model.board.resources else board

    async def _fetch_tree(self, run: TrackedRun) -> None:
        tree = Tree(RunView(run.id))
        try:
            async for event in _with_checkpoints(await self._client.events(run.id)):
                with suppress(ValueError):  # Draw the events that can be read.
                    if converted := typed(event):
                        tree.apply(converted)
        except Refused as refusal:
            if refusal.status not in GONE:
                raise
            self.model.tell(f"The host no longer keeps the events of {run.name}.", Tone.WARNING)
        if not run.active:
            run.restore(tree)
            self.model.runs.retire(run)

    async def _check_still_kept(self, run: TrackedRun) -> None:
        """Mark a run as lost if the host no longer knows it. Its end was in missed entries."""
        try:
            await self._client.run(run.id)
        except Refused as refusal:
            if refusal.status not in GONE:
                raise
            if run.active:
                self.model.lose(run, "the host dropped its events")


def _client_of(host: str | Member) -> Client:
    return Client(host, name="dashboard") if isinstance(host, str) else host.client("dashboard")


async def _with_checkpoints(items: Iterable[Item]) -> AsyncIterator[Item]:
    """Yield the items, and let other tasks and key presses in at intervals."""
    for count, item in enumerate(items, 1):
        yield item
        if count % ENTRIES_PER_CHECKPOINT == 0:
            await trio.lowlevel.checkpoint()
