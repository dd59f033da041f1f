"""Opens a store for a host: takes the lock, recovers, and hands the standing to the arbiter."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import trio
from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.clock import unix_time
from roboarc.errors import StoreError
from roboarc.event_log import EventLog
from roboarc.robot.profile import Profile
from roboarc.store import reading, writing
from roboarc.store.database import open_to_read, open_to_write, read_standing
from roboarc.store.disk import CLOSE_S, Disk
from roboarc.store.last_store import assume_the_worst, check_last_stores, is_settled, link_as_last
from roboarc.store.lock import locked_for_host
from roboarc.store.machine import Claim, claimed
from roboarc.store.options import RobotName, StoreOptions
from roboarc.store.queue import Queue, read_queue
from roboarc.store.recorder import Recorder
from roboarc.store.records import RunRow, Standing
from roboarc.store.recovery import recover, restore
from roboarc.store.store import Store


@asynccontextmanager
async def open_store(
    path: Path,
    robot: RobotName | None,
    options: StoreOptions,
    log: EventLog,
    arbiter: Arbiter,
    profile: Profile,
    settings: Any,
) -> AsyncIterator[Store]:
    """`robot` is None for one that ends with the process, which needs no claim."""
    now = unix_time()
    lost: list[Path] = []

    def take_over(db: Connection) -> tuple[Standing, list[RunRow], int, Queue]:
        if lost:
            resources = (name for each in profile.capabilities for name in each.all_resources)
            writing.put_standing(db, assume_the_worst(read_standing(db), resources, now))
        standing, interrupted = recover(db, now)
        standing = replace(standing, in_use=True, keep_days=options.keep_days or standing.keep_days)
        writing.put_standing(db, standing)
        queue = read_queue(db, profile, settings, now) if options.takes_queue else []
        return standing, interrupted, reading.last_number(db), queue

    async with AsyncExitStack() as stack:
        claim = stack.enter_context(claimed(robot, options.url)) if robot else None
        default = robot.default_store if robot else None
        stack.enter_context(locked_for_host(path, default, options.url))
        if claim and default:
            lost += check_last_stores(path, default, claim.unsettled_stores)
            link_as_last(path, default)
        writer = await stack.enter_async_context(Disk(path, open_to_write))
        reader = await stack.enter_async_context(Disk(path, open_to_read))
        standing, interrupted, last_number, queue = await writer.call(take_over)
        if claim:
            claim.note(path, settled=False)
            stack.push_async_callback(_note_if_settled, claim, writer)

        for each in lost:
            log.notify(f"the robot's last store cannot be read, so this counts as a crash: {each}")
        for row in interrupted:
            log.notify(f"{row.run_id} ({row.workflow_id}) was interrupted by the last host's end")
        if queue:
            log.notify(f"runs that were queued have come back paused: {len(queue)}")
        restore(arbiter, standing)

        recorder = Recorder(writer, standing, log, arbiter)
        await stack.enter_async_context(recorder.recording())
        yield Store(recorder, reader, standing.created, last_number, queue)


async def _note_if_settled(claim: Claim, disk: Disk) -> None:
    """Spare the next host a look into this store, which another user may be unable to read."""
    with trio.move_on_after(CLOSE_S), suppress(StoreError):
        if is_settled(await disk.call(read_standing)):
            claim.note(disk.path, settled=True)
