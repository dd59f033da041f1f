"""Opens a store for a host: takes the lock, recovers, and hands the standing to the arbiter."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.clock import unix_time
from roboarc.event_log import EventLog
from roboarc.robot.profile import Profile
from roboarc.store import reading, writing
from roboarc.store.database import open_to_read, open_to_write
from roboarc.store.disk import Disk
from roboarc.store.last_store import succeed_the_last
from roboarc.store.lock import locked_for_host
from roboarc.store.options import StoreOptions
from roboarc.store.queue import Queue, read_queue
from roboarc.store.recorder import Recorder
from roboarc.store.records import RunRow, Standing
from roboarc.store.recovery import recover
from roboarc.store.store import Store


@asynccontextmanager
async def open_store(
    path: Path,
    robots_store: Path | None,
    options: StoreOptions,
    log: EventLog,
    arbiter: Arbiter,
    profile: Profile,
    settings: Any,
) -> AsyncIterator[Store]:
    """`robots_store` is the robot's default store, if it has one."""
    now = unix_time()

    def take_over(db: Connection) -> tuple[Standing, list[RunRow], int, Queue]:
        standing, interrupted = recover(db, now)
        standing = replace(standing, in_use=True, keep_days=options.keep_days or standing.keep_days)
        writing.put_standing(db, standing)
        queue = read_queue(db, profile, settings, now) if options.takes_queue else []
        return standing, interrupted, reading.last_number(db), queue

    async with AsyncExitStack() as stack:
        stack.enter_context(locked_for_host(path, robots_store, options.url))
        if robots_store:
            succeed_the_last(path, robots_store)
        writer = await stack.enter_async_context(Disk(path, open_to_write))
        reader = await stack.enter_async_context(Disk(path, open_to_read))
        standing, interrupted, last_number, queue = await writer.call(take_over)

        for row in interrupted:
            log.notify(f"{row.run_id} ({row.workflow_id}) was interrupted by the last host's end")
        if queue:
            log.notify(f"runs that were queued have come back paused: {len(queue)}")
        for resource, causes in standing.quarantines.items():
            for cause in causes:
                arbiter.quarantine([resource], cause)
        for latch in standing.latches:
            arbiter.latched.set(latch)

        recorder = Recorder(writer, standing, log, arbiter)
        await stack.enter_async_context(recorder.recording())
        yield Store(recorder, reader, standing.created, last_number, queue)
