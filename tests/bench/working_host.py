"""A host in a process of its own, whose robot tells when it is asked to cancel."""

import gc
import multiprocessing
import time
from contextlib import asynccontextmanager, contextmanager

import trio

from roboarc import (
    Capability,
    CapabilityResult,
    Disposition,
    Execution,
    Manifest,
    Profile,
    Progress,
    Robot,
    ValueSpec,
    from_invocation,
)
from tests.helpers.served import serve_in_process


class Work:
    """Reports progress at a given rate, and tells the benchmark when it is asked to cancel."""

    def __init__(self, args, context, cancels):
        self._args, self._context, self._cancels = args, context, cancels
        self._canceled = trio.Event()

    async def result(self):
        began, rate, reports = trio.current_time(), self._args["rate"], 0
        while not self._canceled.is_set() and reports < self._args["reports"]:
            with trio.move_on_after(0.01 if rate else float("inf")):
                await self._canceled.wait()
            while reports < min((trio.current_time() - began) * rate, self._args["reports"]):
                reports += 1
                self._context.report_progress(percent=reports % 100, stage=f"part {reports // 50}")
        if self._canceled.is_set():
            return CapabilityResult.canceled()
        return CapabilityResult.success()

    async def request_cancel(self):
        self._cancels.send((self._context.run_id, time.monotonic()))
        self._canceled.set()
        return Disposition.ACCEPTED

    async def detach(self):
        pass


def working_profile(pipe):
    work = Manifest(
        id="work",
        title="Work",
        category="Bench",
        inputs={
            "rate": ValueSpec("number", default=0),
            "reports": ValueSpec("integer", default=10**9),
            "text": ValueSpec("string", default=""),
        },
        execution=Execution(timeout_ms=600_000, cancellable=True),
        progress=Progress("percent", "native"),
    )
    capability = Capability(work)

    @from_invocation
    async def handler(args, context):
        return Work(args, context, pipe)

    @asynccontextmanager
    async def open_robot(site):
        yield Robot({capability: handler})

    return Profile(
        id="bench",
        title="Bench",
        adapter="bench",
        capabilities=[capability],
        open=open_robot,
        simulated=True,
    )


def host(pipe):
    async def serve():
        async with serve_in_process(working_profile(pipe)) as served:
            gc.freeze()  # As the command does.
            pipe.send(served.url)
            await trio.sleep_forever()

    trio.run(serve)


@contextmanager
def in_a_process(target, *arguments):
    """`target(pipe, *arguments)` runs until the block ends. Yields the process and the pipe."""
    pipe, other_end = multiprocessing.Pipe()
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=target, args=[other_end, *arguments])
    process.start()
    other_end.close()  # Or a read would wait for ever if the process died.
    try:
        yield process, pipe
    finally:
        process.kill()
        process.join()
