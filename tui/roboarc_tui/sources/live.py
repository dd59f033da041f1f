"""Follows a running host's log into the model."""

from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import TypeVar

import msgspec
import trio

from roboarc.client import Client, HostRestarted, LinkLost, LogUpdate, Refused, Unreachable
from roboarc.contracts.announcements import LatchState
from roboarc.contracts.api import LogFrame
from roboarc.contracts.layout import Layout
from roboarc.contracts.resources import ResourceBoard
from roboarc.contracts.run_view import RunView
from roboarc.contracts.trace import record_of
from roboarc.errors import RoboArcError
from roboarc_tui.model.connection import HostConnection
from roboarc_tui.model.dashboard import Alarm, Model
from roboarc_tui.model.notebook import Tone
from roboarc_tui.model.runs import KEPT_RUNS, Run
from roboarc_tui.model.tree import Tree
from roboarc_tui.sources.commands import Commands
from roboarc_tui.sources.stop_line import StopLine
from roboarc_tui.sources.workflow_files import WorkflowFiles

POLL_S = 0.4
RETRY_S = 2.0
ENTRIES_PER_TURN = 32  # A key press waits for at most this many.

Item = TypeVar("Item")


class Live:
    def __init__(self, url: str, files: WorkflowFiles, *, read_only: bool = False) -> None:
        self._client = Client(url, name="dashboard")
        self._files = files
        self._joining = True
        self._caught_up = self._missed_entries = self._has_history = False
        self.connection = HostConnection(self._client.url)
        self.model = Model(self.connection, read_only=read_only)
        self.stop_line = StopLine(url)
        self.commands = Commands(self.model, self._client, self.stop_line, files)

    async def run(self) -> None:
        async with self._client, trio.open_nursery() as nursery:
            nursery.start_soon(self.commands.serve)
            nursery.start_soon(self._ask_what_the_log_does_not_say)
            nursery.start_soon(self._follow_log)

    async def _follow_log(self) -> None:
        while True:
            try:
                async with self._client.follow_log() as updates:
                    async for update in updates:
                        await self._apply(update)
            except Refused as refusal:  # Only another process can have another token.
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
        self.connection.heard(frame)
        self._missed_entries |= frame.missed > 0
        if frame.missed and not self._joining:
            self.model.note(f"{frame.missed:,} entries had left the host's log", Tone.WARNING)
        async for entry in _in_turns(frame.entries):
            try:
                self.model.apply_entry(entry)
            except msgspec.ValidationError as error:  # The stop keys must outlive a newer host.
                self.model.note(f"cannot read the host's {entry.kind}: {error}", Tone.WARNING)
        self.model.follow_newest_run(joining=self._joining)
        self._caught_up = frame.position >= frame.newest
        if self._joining and self._caught_up:
            self._joining = False
            self.model.drop_settled_alarms()

    def _restart(self) -> None:
        model = self.model
        for run in list(model.runs.active.values()):
            model.lose(run, "the host restarted")
        if barred := [resource.name for resource in model.board.resources if resource.quarantine]:
            text = f"the host restarted, and no longer guards {', '.join(barred)}"
            model.raise_alarm("restart", Alarm("quarantine LOST", text))
        model.forget_robot()
        model.board = ResourceBoard(stopped=False, resources=[])
        self._files.forget()
        self._joining, self._has_history = True, False

    async def _ask_what_the_log_does_not_say(self) -> None:
        while True:
            try:
                await self._ask()
            except Unreachable:
                pass  # The link says so already.
            except RoboArcError as error:
                self.model.tell(str(error), Tone.BAD)
            await trio.sleep(POLL_S)

    async def _ask(self) -> None:
        model = self.model
        if not model.profile:
            profile = await self._client.profile()
            with suppress(Refused):  # An older host has no such route.
                model.layout = await self._client.request("GET", "/layout", Layout)
            model.profile, model.board = profile.id, await self._first_board()
        if model.board.stopped:
            with suppress(Refused):
                model.latched_by = (await self._client.request("GET", "/latch", LatchState)).causes
        model.offers.replace(await self._files.offers(self._client))
        if (run := model.runs.selected) and run.tree is None:
            await self._fetch_tree(run)
        if self._missed_entries and self._caught_up:
            for run in list(model.runs.active.values()):
                await self._check_still_kept(run)
            self._missed_entries = False
        if not (self._joining or self._has_history):
            model.runs.recall((await self._client.runs(limit=KEPT_RUNS)).runs)
            self._has_history = True

    async def _first_board(self) -> ResourceBoard:
        """The log has a board only after a change, and one from there is the newer."""
        board = await self._client.resources()
        return self.model.board if self.model.board.resources else board

    async def _fetch_tree(self, run: Run) -> None:
        tree = Tree(RunView(run.id))
        try:
            async for event in _in_turns(await self._client.events(run.id)):
                tree.apply(record_of(event))
        except Refused:
            self.model.tell(f"The host no longer keeps the events of {run.name}.", Tone.WARNING)
        if not run.active:
            run.restore(tree)
            self.model.runs.retire(run)

    async def _check_still_kept(self, run: Run) -> None:
        try:
            await self._client.run(run.id)
        except Refused:
            if run.active:
                self.model.lose(run, "the host dropped its events")


async def _in_turns(items: Iterable[Item]) -> AsyncIterator[Item]:
    for count, item in enumerate(items, 1):
        yield item
        if count % ENTRIES_PER_TURN == 0:
            await trio.lowlevel.checkpoint()
