"""Says in one line how each run ended, for a host that nobody is watching."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from roboarc.contracts.results import ErrorInfo, RunResult
from roboarc.contracts.text import printable
from roboarc.execution.run import Run
from roboarc.execution.runtime import Runtime, log_of
from roboarc.export.tail import DRAIN_S


def describe_error(error: ErrorInfo) -> str:
    alarm = "stop NOT confirmed: " if error.unconfirmed else ""
    return printable(f"{alarm}{error.code}: {error.message}")


def describe_end(result: RunResult) -> str:
    cause = f": {describe_error(result.error)}" if result.error else ""
    return f"{result.run_id} ({result.workflow_id}) {result.state}{cause}"


@asynccontextmanager
async def report_run_ends(runtime: Runtime) -> AsyncIterator[None]:
    async def report(run: Run) -> None:
        log_of(runtime).notify(describe_end(await run.result()))

    async with trio.open_nursery() as nursery:
        runtime.on_start(lambda run: nursery.start_soon(report, run))
        yield
        nursery.cancel_scope.relative_deadline = DRAIN_S
