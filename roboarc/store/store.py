"""An open store, as the parts of a host use it."""

from collections.abc import AsyncIterator, Callable, Set
from functools import partial
from itertools import islice
from sqlite3 import Connection
from typing import TypeVar

import trio

from roboarc.contracts.api import RunSnapshot, RunSummary
from roboarc.contracts.history import Report, RunFilter
from roboarc.contracts.results import RunResult
from roboarc.errors import StoreError
from roboarc.event_log import Entry
from roboarc.execution.journal import RunJournal
from roboarc.execution.run import Run
from roboarc.store import reading
from roboarc.store.disk import Disk
from roboarc.store.followed_run import FollowedRun
from roboarc.store.history import Payloads
from roboarc.store.queue import Queue
from roboarc.store.recorder import Recorder
from roboarc.store.records import RunRow

T = TypeVar("T")

READ_S = 8.0  # Within a client's patience.


class Store:
    """Each question raises `StoreError` if the file cannot be read."""

    def __init__(
        self, recorder: Recorder, reader: Disk, created: float, last_number: int, queue: Queue
    ) -> None:
        self.path = reader.path
        self.recorder = recorder
        self.created = created
        self.last_number = last_number  # When it was opened.
        self._queue = queue
        self._reader = reader  # A connection of its own, so that no question holds up a step.

    def follow(self, run: Run, journal: RunJournal, number: int, profile_id: str) -> None:
        row = RunRow(
            number, run.run_id, run.workflow.id, profile_id, run.state, False, run.started_at
        )
        self._follow(FollowedRun(run, journal, row))

    def take_queue(self) -> Queue:
        """The missions that an earlier host left waiting, oldest first."""
        queue, self._queue = self._queue, []
        return queue

    def follow_again(self, run: Run, journal: RunJournal, row: RunRow) -> None:
        self._follow(followed := FollowedRun(run, journal, row))
        followed.take_as_written()

    async def summaries(
        self, which: RunFilter, limit: int, but_for: Set[int]
    ) -> dict[int, RunSummary]:
        """The newest runs that fit, by their numbers."""

        def read(db: Connection) -> dict[int, RunSummary]:
            rows = (row for row in reading.list_runs(db, which) if row.number not in but_for)
            return {row.number: row.summary() for row in islice(rows, limit)}

        await self.recorder.flush()
        return await self._read(read)

    async def snapshot(self, run_id: str) -> RunSnapshot | None:
        if (row := await self._row(run_id)) is None:
            return None
        last = await self._read(partial(reading.last_event, run=row.number))
        run, result = row.summary(), None
        if run.finished_at:
            result = RunResult(
                run_id=run_id,
                workflow_id=run.workflow_id,
                profile_id=row.profile_id,
                state=run.state,
                error=run.error,
                started_at=run.started_at,
                finished_at=run.finished_at,
                output=last.data.get("output", {}),
            )
        return RunSnapshot(run_id, row.profile_id, run.state, bool(result), last.seq, result)

    async def entries(self, run_id: str, after_seq: int) -> AsyncIterator[Payloads] | None:
        row = await self._row(run_id)
        return None if row is None else self._batches(row.number, after_seq)

    async def run_with_key(self, key: str) -> RunRow | None:
        return await self._read(partial(reading.run_by_key, key=key))

    async def report(self, since: str) -> Report:
        await self.recorder.flush()
        return await self._read(partial(reading.report, since=since))

    async def _row(self, run_id: str) -> RunRow | None:
        if self.recorder.has_yet_to_finish(run_id):
            await self.recorder.flush(run_id)
        return await self._read(partial(reading.run_by_id, run_id=run_id))

    def _follow(self, followed: FollowedRun) -> None:
        followed.journal.archive = partial(self._next_entries, followed.row.number)
        self.recorder.follow(followed)

    async def _batches(self, run: int, after_seq: int) -> AsyncIterator[Payloads]:
        position = 0
        while True:
            entries, reached = await self._next_entries(run, position, after_seq)
            if reached == position:
                return
            position = reached
            yield [(entry.kind, entry.payload) for entry in entries]

    async def _next_entries(
        self, run: int, position: int, after_seq: int
    ) -> tuple[list[Entry], int]:
        entries, reached = await self._read(
            lambda db: reading.next_entries(db, run, position, after_seq)
        )
        return [Entry(0, kind, bytes(payload)) for kind, payload in entries], reached

    async def _read(self, question: Callable[[Connection], T]) -> T:
        with trio.move_on_after(READ_S):
            return await self._reader.call(question)
        raise StoreError(f"{self.path}: the disk has not answered for {READ_S:g} s")
