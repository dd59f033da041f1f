"""Writes the log to the file, and records each step there before the step moves.

Each commit holds the standing as it was at one instant, so a resource that passes from its step
into quarantine is never on disk as free.

Other entries gather for `GATHER_S`, so a crash may lose those, and with them a queued run's cancel.
A disk that only stalled may yet write a start that was refused. After a crash that run comes back
paused or interrupted, with no step called.
"""

from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from sqlite3 import Connection

import trio
from msgspec import Struct
from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.contracts.announcements import RunEnded, StartRefused
from roboarc.contracts.base import encode
from roboarc.contracts.events import format_time
from roboarc.contracts.results import ErrorInfo
from roboarc.contracts.status import Owner
from roboarc.errors import Stopped, StoreError
from roboarc.event_log import Entry, EventLog
from roboarc.execution.journal import RunJournal
from roboarc.execution.run import Run
from roboarc.store import parts, queries
from roboarc.store.queries import FailureFinder
from roboarc.store.retention import Retention
from roboarc.store.schema import WITHDRAWN, Disk, Moving, RunRow, Standing
from roboarc.support.clock import unix_time

GATHER_S = 0.1  # How long entries that nobody waits for gather into one commit.
RETRY_S = 1.0
STALL_S = 5.0
STEP_PATIENCE_S = 60.0  # How long a step waits for a disk that fails.
COMMIT_ENTRIES = 2048
COMMIT_RUNS = 64
# While the disk fails, no more than this waits for it.
BACKLOG_ANNOUNCEMENTS = 10_000
BACKLOG_BYTES = 64 * 2**20


class Chunk(Struct):
    """The entries of a run that follow its first `position`, up to the event `last_seq`."""

    position: int
    last_seq: int
    entries: list[Entry]


class FollowedRun:
    """A run on its way from the log to the file.

    Nothing counts as written until its commit has succeeded, so a failed one is just retried.
    """

    def __init__(self, run: Run, journal: RunJournal, row: RunRow) -> None:
        self.run = run
        self.journal = journal
        self.row = row
        self.written: RunRow | None = None
        self.position = 0
        self.last_seq = 0
        self.failures = FailureFinder()

    @property
    def is_behind(self) -> bool:
        """Whether there is something to write. A change of state always comes with an event."""
        return self.position < self.journal.stream.position or self.row is not self.written

    def mark_as_written(self) -> None:
        self.written = self.row
        self.position, self.last_seq = self.journal.stream.position, self.journal.last_seq

    def update(self, about_entries: int) -> "RunUpdate":
        """Return what the next commit should add, with about this many entries at most."""
        cursor, last_seq = self.journal.stream.cursor(self.position), self.last_seq
        chunks: list[Chunk] = []
        while cursor.behind and cursor.position - self.position < about_entries:
            position, entries = cursor.position, cursor.read_nowait().entries
            last_seq += sum(entry.kind == "event" for entry in entries)
            chunks.append(Chunk(position, last_seq, entries))
        result, error = self.run.outcome, None
        if result is None:
            if self.row.state != self.run.state:
                self.row = self.row._replace(state=self.run.state)
            row = self.row
        elif cursor.behind:  # Its end is written with its last event, and no sooner.
            row = self.row
        else:
            error = result.error
            row = self.row._replace(
                state=result.state,
                finished_at=result.finished_at,
                error=encode(error) if error else None,
            )
        return RunUpdate(self, row, row is not self.written, error, chunks, cursor.position)


class RunUpdate(Struct):
    """What one commit adds to one run."""

    followed: FollowedRun
    row: RunRow
    row_has_changed: bool
    error: ErrorInfo | None
    chunks: list[Chunk]
    position: int

    @property
    def size(self) -> int:
        return sum(len(entry.payload) for chunk in self.chunks for entry in chunk.entries)

    def write(self, db: Connection, at: str) -> None:
        """Write the update. This runs in the store's thread."""
        if self.row_has_changed:
            queries.put_run(db, self.row)
        for each in self.chunks:
            queries.add_entries(db, self.row.number, each.position, each.last_seq, at, each.entries)
            queries.add_failures(db, self.row, self.followed.failures.find(each.entries))
        if self.error:
            queries.blame(db, self.row, self.error)

    def confirm(self) -> None:
        """Note that the update has been committed, so its entries may leave the memory."""
        followed = self.followed
        followed.written, followed.position = self.row, self.position
        if self.chunks:
            followed.last_seq = self.chunks[-1].last_seq
            followed.journal.evict(self.position)


@dataclass
class _Commit:
    """The next commit, for those who wait for it."""

    run_ids: set[str] = field(default_factory=set)
    is_a_test: bool = False  # Then it writes even if nothing has changed.
    done: trio.Event = field(default_factory=trio.Event)
    problem: str | None = None

    async def join(self, run_ids: Sequence[str]) -> str | None:
        """Have these runs in the commit, and wait for it. Return why it failed, if it did."""
        self.run_ids.update(run_ids)
        await self.done.wait()
        return self.problem


class Recorder:
    """The one task that writes to the store. It is also the runs' `WriteAhead`."""

    def __init__(
        self, disk: Disk, standing: Standing, log: EventLog, arbiter: Arbiter, retention: Retention
    ) -> None:
        self.retention = retention
        self._disk = disk
        self._log = log
        self._arbiter = arbiter
        self._standing = standing  # As it is on disk.
        self._moving: dict[Owner, Moving] = {}
        self._runs: dict[str, FollowedRun] = {}
        self._announced = log.announcements.cursor(log.announcements.position)
        self._announcements: deque[Entry] = deque(maxlen=BACKLOG_ANNOUNCEMENTS)
        self._next = _Commit()
        self._hurried = False
        self._waiting = trio.CancelScope()
        self._problem: str | None = None
        self._checkpointed = standing.serial
        self._wal_bytes = 0  # About how much the next checkpoint has to carry over.
        self._closing = False

    @asynccontextmanager
    async def recording(self) -> AsyncIterator[None]:
        """Record within the block. If the last commit fails, the next host sees a crash."""
        finished = trio.Event()
        async with trio.open_nursery() as self._nursery:
            self._nursery.start_soon(self._write_until_closed, finished)
            self._nursery.start_soon(self._hurry_announcements)
            yield
            self._closing = True
            self._hurry()
            with trio.move_on_after(STALL_S):
                await finished.wait()
            self.retention.report()
            if self._standing.in_use:
                self._log.notify(
                    f"{self._disk.path} could not be closed, so the next host will start latched"
                )
            self._nursery.cancel_scope.cancel()

    # Runs

    def follow(self, followed: FollowedRun) -> None:
        """Record a run until its end is on disk."""
        self._runs[followed.row.run_id] = followed
        self._nursery.start_soon(self._hurry_the_end, followed)

    def attach_key(self, run_id: str, key: str, request: str) -> None:
        """Store the idempotency key with which a run was started."""
        followed = self._runs[run_id]
        followed.row = followed.row._replace(key=key, request=request)

    def unfinished_by_key(self) -> dict[str, Run]:
        """Return the runs that have a key and have not ended, restored ones too."""
        return {it.row.key: it.run for it in self._runs.values() if it.row.key and not it.run.done}

    def is_recording(self, run_id: str) -> bool:
        return run_id in self._runs

    def is_withdrawing(self, run_id: str) -> bool:
        """Return whether a run has been withdrawn, and its end has yet to be written."""
        return run_id in self._runs and self._runs[run_id].row.is_withdrawn

    @property
    def is_failing(self) -> bool:
        return self._problem is not None

    async def test_the_disk(self) -> str | None:
        """Make a commit, even if there is nothing to write. Return why it failed, if it did."""
        self._next.is_a_test = True
        return await self.flush()

    async def record_start(self, run_id: str) -> str | None:
        """Wait until a new run is on disk. If it is not, mark it as withdrawn and return why."""
        followed = self._runs[run_id]
        problem = await self.flush(run_id)
        if followed.written:  # Even if only just now, since its first step may then be called.
            return None
        followed.row = followed.row._replace(key=None, request=WITHDRAWN)
        return problem

    async def flush(self, *run_ids: str) -> str | None:
        """Wait for a commit that has these runs in it. Return why it failed, if it did."""
        self._hurry()
        with trio.move_on_after(STALL_S):
            return await self._next.join(run_ids)
        return self._note_stall()

    # The write-ahead

    def may_move(self, owner: Owner, resources: Sequence[str]) -> None:
        self._note(owner, resources)
        if resources:
            self._hurry()

    def settled(self, owner: Owner) -> None:
        self._moving.pop(owner, None)

    def has_begun(self, run_id: str) -> bool:
        written = self._runs[run_id].written
        return bool(written and written.begun)

    async def write_ahead(self, owner: Owner, resources: Sequence[str]) -> str | None:
        self._note(owner, resources)
        followed = self._runs[owner.run_id]
        position = followed.journal.stream.position
        with trio.move_on_after(STEP_PATIENCE_S):
            while True:  # One commit may not take all of a run's entries.
                if not self._problem:  # Otherwise the writer tries again at its own pace.
                    self._hurry()
                if not await self._next.join([owner.run_id]) and followed.position >= position:
                    return None
        return self._note_stall()

    def _note(self, owner: Owner, resources: Sequence[str]) -> None:
        if resources:
            self._moving[owner] = Moving(owner, tuple(resources))
        if (followed := self._runs.get(owner.run_id)) and not followed.row.begun:
            followed.row = followed.row._replace(begun=True)

    # When to write

    def _hurry(self) -> None:
        """Commit as soon as possible, without waiting for more to gather."""
        self._hurried = True
        self._waiting.cancel()

    async def _hurry_the_end(self, followed: FollowedRun) -> None:
        with suppress(Stopped):  # It was left for the next host.
            await followed.run.result()
        self._hurry()

    async def _hurry_announcements(self) -> None:
        while True:
            await self._announced.wait()
            if any(entry.kind != StartRefused.kind for entry in self._take_announcements()):
                self._hurry()

    def _take_announcements(self) -> list[Entry]:
        taken: list[Entry] = []
        while entries := self._announced.read_nowait().entries:
            taken += [entry for entry in entries if entry.kind != RunEnded.kind]
        self._announcements += taken
        return taken

    async def _write_until_closed(self, finished: trio.Event) -> None:
        while True:
            log = self._log.cursor(self._log.position, sleeps_through=("engine_view", "block"))
            self._hurried = False
            was_closing = self._closing
            has_more = await self._commit()
            if was_closing and not has_more:
                finished.set()
                return
            if self._wal_bytes > parts.CHECKPOINT_BYTES:
                await self._checkpoint()
                continue  # The -wal file begins anew, and must first say what it goes on from.
            if has_more or self._hurried or await self._tend_the_history():
                continue
            with trio.CancelScope() as self._waiting:
                if self._hurried:
                    continue
                # While the robot moves, poll. A cancel would otherwise wake us before the adapter.
                if self._problem is None and not self._moving:
                    with trio.move_on_at(self.retention.due_at):
                        await log.wait()
                await trio.sleep(RETRY_S if self._problem else GATHER_S)

    # What to write

    async def _commit(self) -> bool:
        """Make one commit. Return True if it succeeded, and left something for the next."""
        commit, self._next = self._next, _Commit()
        updates, has_more = self._updates(commit.run_ids)
        self._take_announcements()
        announcements = list(self._announcements)
        self._announcements.clear()
        standing = replace(
            self._standing,
            in_use=not self._closing or has_more,
            latches=[each for each in self._arbiter.latched.causes if each.cause != "process"],
            quarantines=self._arbiter.quarantines(),
            moving=list(self._moving.values()),
            vouched=dict(self._arbiter.vouched),
            standstill=self._arbiter.standstill.lasting,
            waiting_rules=sorted(self._arbiter.standstill.waiting_rules),
            checkpointed=self._checkpointed,
        )
        has_news = updates or announcements or standing != self._standing
        if not (has_news or commit.is_a_test or self._problem):
            commit.done.set()
            return has_more
        standing = replace(standing, serial=standing.serial + 1)
        at = format_time(unix_time())

        def write(db: Connection) -> None:
            queries.put_standing(db, standing)
            for each in updates:
                each.write(db, at)
            for entry in announcements:
                queries.add_announcement(db, entry.kind, entry.payload)

        try:
            await self._disk.call(write)
        except StoreError as error:
            commit.problem = str(error)
            self._note_problem(commit.problem)
            self._announcements.extendleft(reversed(announcements))
            self._shed_backlog()
            return False
        else:
            self._standing = standing
            self._wal_bytes += parts.COMMIT_BYTES + sum(each.size for each in updates)
            self._note_problem(None)
            for each in updates:
                each.confirm()
                if each.row.finished_at:
                    del self._runs[each.row.run_id]
            return has_more
        finally:
            commit.done.set()

    def _updates(self, awaited: set[str]) -> tuple[list[RunUpdate], bool]:
        """Return the updates for the next commit, and whether more are left.

        Each run that is waited for is in it, and as many others as keep the commit short.
        """
        updates: list[RunUpdate] = []
        room, has_more = COMMIT_ENTRIES, False
        for run_id, followed in self._runs.items():
            if not followed.is_behind:
                continue
            if run_id in awaited or (room > 0 and len(updates) < COMMIT_RUNS):
                updates.append(each := followed.update(max(room, 1)))
                room -= each.position - followed.position
                has_more |= each.position < followed.journal.stream.position
            else:
                has_more = True
        return updates, has_more

    def _note_problem(self, problem: str | None) -> None:
        """Hold the queue while the disk fails. Tell the operator when that begins and ends."""
        was_failing, self._problem = self.is_failing, problem
        if self.is_failing == was_failing:
            return
        if problem:
            self._log.notify(f"{problem}. Steps and the queue wait, and starts are refused")
        else:
            self._log.notify(f"{self._disk.path} is written again")
            self._hurry()
        self._arbiter.hold_queue(self.is_failing)

    def _note_stall(self) -> str:
        """Count a wait that ran out as a failure of the disk. Return what is wrong with it."""
        problem = self._problem or f"{self._disk.path}: the disk does not answer"
        self._note_problem(problem)
        return problem

    def _shed_backlog(self) -> None:
        """Forget the oldest runs that began and ended while nothing could be written."""
        unwritten = [each for each in self._runs.values() if each.run.done and not each.written]
        size = sum(each.journal.size for each in unwritten)
        for each in unwritten:
            if size > BACKLOG_BYTES:
                size -= self._runs.pop(each.row.run_id).journal.size

    # Between commits

    async def _checkpoint(self) -> None:
        self._wal_bytes = 0
        with suppress(StoreError):  # The commits are safe where they are.
            if await self._disk.call(parts.checkpoint):
                self._checkpointed = self._standing.serial

    async def _tend_the_history(self) -> bool:
        """Do some of the hourly work, if it is due. Return True if there is more of it."""
        if trio.current_time() < self.retention.due_at or self._problem:
            return False
        self._wal_bytes += parts.CHECKPOINT_BYTES // 10
        return await self.retention.work([each.row.number for each in self._runs.values()])
