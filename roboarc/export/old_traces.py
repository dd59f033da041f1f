"""Deletes from a trace folder the traces that have been kept for long enough."""

import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio

from roboarc.host import Host
from roboarc.trace_folder import is_being_written

SWEEP_EVERY_S = 3600
# Only what a host has named is deleted: the folder may hold other files, or a renamed keepsake.
TRACE_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z-.+-[0-9a-f]{8}\.jsonl")


@asynccontextmanager
async def delete_old_traces(host: Host, folder: Path, keep_days: int) -> AsyncIterator[None]:
    async def sweep_hourly() -> None:
        turn = trio.CapacityLimiter(1)
        while True:
            try:
                cutoff = time.time() - keep_days * 86_400
                await trio.to_thread.run_sync(
                    _sweep, folder, cutoff, abandon_on_cancel=True, limiter=turn
                )
            except OSError as error:
                host.log.notify(f"old traces in {folder} were not deleted: {error.strerror}")
            await trio.sleep(SWEEP_EVERY_S)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(sweep_hourly)
        yield
        nursery.cancel_scope.cancel()


def _sweep(folder: Path, cutoff: float) -> None:
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if TRACE_NAME.fullmatch(path.name) and path.is_file() and path.stat().st_mtime < cutoff:
                with path.open("rb") as file:
                    if not is_being_written(file):
                        path.unlink()
