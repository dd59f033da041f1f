"""Says in one line how each run ended, for a host that nobody is watching."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from roboarc.contracts.announcements import RunEnded
from roboarc.execution.run import Run
from roboarc.export.tail import DRAIN_S
from roboarc.host import Host


@asynccontextmanager
async def report_run_ends(host: Host) -> AsyncIterator[None]:
    async def report(run: Run) -> None:
        host.log.announce(RunEnded.of(await run.result()))

    async with trio.open_nursery() as nursery:
        host.runtime.on_start(lambda run: nursery.start_soon(report, run))
        yield
        nursery.cancel_scope.relative_deadline = DRAIN_S
