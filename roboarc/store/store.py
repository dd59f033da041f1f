"""Opens a store for a host, and answers its questions about stored runs."""

from collections.abc import AsyncIterator, Callable, Set
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar

import trio
from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.contracts.api import EndedRuns, Report, RunFilter, RunSnapshot, RunSummary
from roboarc.contracts.payloads import RunFinished, payload_of
from roboarc.contracts.results import State
from roboarc.errors import StoreError
from roboarc.event_log import BATCH_ENTRIES, Entry, EventLog, RawEntries
from roboarc.execution.journal import RunJournal
from roboarc.execution.run import Run
from roboarc.robot.profile import Profile
from roboarc.store import parts, queries
from roboarc.store.lock import RobotLock, locked_for_host, locked_robot
from roboarc.store.offline import check_last_stores, is_settled, link_as_last
from roboarc.store.options import RobotName, StoreOptions
from roboarc.store.recorder import FollowedRun, Recorder
from roboarc.store.recovery import (
    Queue,
    end_interrupted_runs,
    read_queue,
    recover,
    restore,
    workflow_name,
)
from roboarc.store.retention import (
    Ages,
    Retention,
    has_mark,
    last_number,
    newest_mark_name,
    read_ages,
)
from roboarc.store.schema import (
    CLOSE_S,
    Disk,
    RunRow,
    Standing,
    open_to_read,
    open_to_write,
    read_standing,
)
from roboarc.support.clock import unix_time

T = TypeVar("T")

READ_S = 8.0  # Within a client's patience.
READ_BYTES = 2**16


class Store:
    """An open store. Each question raises `StoreError` if the file cannot be read."""

    def __init__(
        self, recorder: Recorder, reader: Disk, writer: Disk, last_number: int, log: EventLog
    ) -> None:
        self.path = reader.path
        self.recorder = recorder
        self.last_number = last_number  # When it was opened.
        self.interrupted: list[tuple[str, RunSummary]] = []
        """The runs that the last host's end broke off, each with its workflow's name."""
        self._log = log
        self._writer = writer
        self._reader = reader  # A connection of its own, so that no question holds up a step.

    def follow(self, run: Run, journal: RunJournal, number: int, profile_id: str) -> None:
        """Record a new run, from its first entry on."""
        row = RunRow(
            number, run.run_id, run.workflow.id, profile_id, run.state, False, run.started_at
        )
        self._follow(FollowedRun(run, journal, row))

    async def take_over_runs(self, profile: Profile, settings: Any, *, with_queue: bool) -> Queue:
        """End the runs that the last host's end broke off. Return those that wait, oldest first."""

        def take_over(db: Connection) -> tuple[Queue, list[RunRow]]:
            ended = end_interrupted_runs(db, now)
            queue, unfit = read_queue(db, profile, settings, now) if with_queue else ([], [])
            self.interrupted = [(workflow_name(db, row), row.summary()) for row in ended + unfit]
            return queue, unfit

        now = unix_time()
        queue, interrupted = await self._writer.call(take_over)
        _tell_of(interrupted, self._log)
        return queue

    def follow_again(self, run: Run, journal: RunJournal, row: RunRow) -> None:
        """Record a restored run, from its next entry on."""
        self._follow(followed := FollowedRun(run, journal, row))
        followed.mark_as_written()

    async def summaries(
        self, which: RunFilter | EndedRuns, limit: int, but_for: Set[int]
    ) -> dict[int, RunSummary]:
        """Return the newest runs that fit, by their numbers, leaving out those in `but_for`."""

        def read(db: Connection) -> dict[int, RunSummary]:
            if isinstance(which, EndedRuns):
                fitting = queries.ended_runs(db, which)
            else:
                fitting = queries.list_runs(db, which)
            rows = (row for row in fitting if row.number not in but_for)
            return {row.number: queries.summary_of(db, row) for row in islice(rows, limit)}

        await self.recorder.flush()
        return await self._read(read)

    async def workflow_ids(self) -> list[str]:
        return await self._read(queries.workflow_ids)

    async def snapshot(self, run_id: str) -> RunSnapshot | None:
        if (row := await self._row(run_id)) is None:
            return None
        last = await self._read(partial(queries.last_event, run=row.number))
        result = None
        if row.finished_at:
            finished = payload_of(last)
            assert isinstance(finished, RunFinished)
            result = replace(
                row.result(), output=finished.output or {}, canceled_by=finished.canceled_by
            )
        return RunSnapshot(run_id, row.profile_id, State(row.state), bool(result), last.seq, result)

    async def entries(self, run_id: str, after_seq: int) -> AsyncIterator[RawEntries] | None:
        row = await self._row(run_id)
        return None if row is None else self._batches(row.number, after_seq)

    async def is_in_doubt(self, run_id: str) -> bool:
        """Return whether a run may have done more than its stored events say."""
        return await self._read(partial(queries.is_in_doubt, run_id=run_id))

    async def is_withdrawn(self, run_id: str) -> bool:
        """Return whether it is on disk that a run's start was refused."""
        # The run that takes its place is found only by way of it, so it must be written first.
        if self.recorder.is_withdrawing(run_id) and (problem := await self.recorder.flush(run_id)):
            raise StoreError(problem)
        row = await self._read(partial(queries.run_by_id, run_id=run_id))
        return row is not None and row.is_withdrawn

    async def run_with_key(self, key: str) -> RunRow | None:
        """Return the run that was started with this idempotency key, if any."""
        return await self._read(partial(queries.run_by_key, key=key))

    async def newest_mark(self) -> str | None:
        """Return the name of the latest mark. The store has every later run while it `has_mark`."""
        return await self._read(newest_mark_name)

    async def has_mark(self, name: str) -> bool:
        return await self._read(partial(has_mark, name=name))

    async def report(self, since: str) -> Report:
        await self.recorder.flush()
        return await self._read(partial(queries.report, since=since))

    async def _row(self, run_id: str) -> RunRow | None:
        if self.recorder.is_recording(run_id):
            await self.recorder.flush(run_id)
        return await self._read(partial(queries.run_by_id, run_id=run_id))

    def _follow(self, followed: FollowedRun) -> None:
        followed.journal.archive = partial(self._next_entries, followed.row.number)
        self.recorder.follow(followed)

    async def _batches(self, run: int, after_seq: int) -> AsyncIterator[RawEntries]:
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
        def read(db: Connection) -> tuple[list[Entry], int]:
            entries: list[Entry] = []
            reached, size = position, 0
            # A step's commit has only a few entries, and a thread for each would cost most.
            while len(entries) < BATCH_ENTRIES and size < READ_BYTES:
                more, following = queries.next_entries(db, run, reached, after_seq)
                if following == reached:
                    break
                entries += [Entry(0, kind, bytes(payload)) for kind, payload in more]
                reached, size = following, size + sum(len(payload) for _, payload in more)
            return entries, reached

        return await self._read(read)

    async def _read(self, question: Callable[[Connection], T]) -> T:
        with trio.move_on_after(READ_S):
            return await self._reader.call(question)
        raise StoreError(f"{self.path}: the disk has not answered for {READ_S:g} s")


@asynccontextmanager
async def open_store(
    path: Path,
    robot: RobotName | None,
    options: StoreOptions,
    log: EventLog,
    arbiter: Arbiter,
    profile: Profile,
) -> AsyncIterator[Store]:
    """Lock a store, recover it, hand its standing to the arbiter, and begin to record.

    `robot` is None for a robot that ends with the process, which no other host could drive.
    """
    now = unix_time()
    resources = sorted({name for each in profile.capabilities for name in each.all_resources})
    doubts: list[str] = []

    def take_over(db: Connection) -> tuple[Standing, list[RunRow], int, Ages]:
        with db:
            if doubts:
                parts.assume_the_worst(db, doubts[0], resources, now)
            standing, interrupted = recover(db, now)
            serial = parts.first_serial(path, standing)
            standing = replace(standing, in_use=True, resources=resources, serial=serial)
            queries.put_standing(db, standing)
        try:
            parts.note_opening(db, path)
            if robot_lock:
                robot_lock.note_opening(path, serial)
            return standing, interrupted, last_number(db), read_ages(db)
        except Exception:
            with db:  # The robot has not been opened, so this is no crash.
                queries.put_standing(db, replace(standing, in_use=False))
            raise

    async with AsyncExitStack() as stack:
        robot_lock = stack.enter_context(locked_robot(robot, options.url)) if robot else None
        default = robot.default_store if robot else None
        stack.enter_context(locked_for_host(path, default, options.url))
        doubt = parts.find_doubt(path)
        if robot_lock and default:
            lost = check_last_stores(path, default, robot_lock.unsettled_stores)
            doubts += [f"the robot's last store, {each}, cannot be read" for each in lost]
            link_as_last(path, default)
        if doubt:
            doubts[:] = [doubt.why]
            if doubt.has_stray_wal:
                log.notify(f"a -wal file has been set aside, as {parts.set_wal_aside(path)}")
        if not doubts:  # Otherwise a kill must not leave a store that looks whole.
            parts.create_if_missing(path)
        writer = await stack.enter_async_context(Disk(path, open_to_write))
        reader = await stack.enter_async_context(Disk(path, open_to_read))
        standing, interrupted, number, ages = await writer.call(take_over)
        if robot_lock:
            stack.push_async_callback(_note_if_settled, robot_lock, writer)

        for why in doubts:
            log.notify(f"{why}. This counts as a crash, and runs may have done more than is stored")
        _tell_of(interrupted, log)
        restore(arbiter, standing)

        retention = Retention(writer, log, ages, options.keep_days)
        recorder = Recorder(writer, standing, log, arbiter, retention)
        await stack.enter_async_context(recorder.recording())
        yield Store(recorder, reader, writer, number, log)


def _tell_of(interrupted: list[RunRow], log: EventLog) -> None:
    for row in interrupted:
        log.notify(f"{row.run_id} ({row.workflow_id}) was interrupted by the last host's end")


async def _note_if_settled(robot_lock: RobotLock, disk: Disk) -> None:
    """Note that this store holds no doubt, so that the next host need not read it.

    That host may belong to another user, who cannot.
    """
    with trio.move_on_after(CLOSE_S), suppress(StoreError):
        if is_settled(await disk.call(read_standing)):
            robot_lock.note_settled()
