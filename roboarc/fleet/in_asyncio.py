"""Lets Trio code wait for asyncio code, which runs in a thread. Temporal's SDK needs that."""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import trio

T = TypeVar("T")


class InAsyncio:
    """Call it with a coroutine, to run that on the loop. A cancel of the caller cancels it too."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop

    async def __call__(self, call: Coroutine[Any, Any, T]) -> T:
        done, token = trio.Event(), trio.lowlevel.current_trio_token()

        def wake(_: Future[T]) -> None:
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(done.set)

        future = asyncio.run_coroutine_threadsafe(call, self._loop)
        future.add_done_callback(wake)
        try:
            await done.wait()
        finally:
            future.cancel()
        return future.result()


@asynccontextmanager
async def open_asyncio() -> AsyncIterator[InAsyncio]:
    loop = asyncio.new_event_loop()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop):  # It ends the tasks that are left.
            loop.run_forever()

    (thread := threading.Thread(target=serve, daemon=True)).start()
    try:
        yield InAsyncio(loop)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
