"""Runs Trio code on Textual's asyncio loop. One thread touches the model, so nothing is locked."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio


async def run_trio(main: Callable[[], Awaitable[None]]) -> None:
    """Run `main` as a Trio guest. Cancelling this call cancels it, and waits for it to unwind."""
    loop = asyncio.get_running_loop()
    finished: asyncio.Future[Callable[[], None]] = loop.create_future()
    scope = trio.CancelScope()

    async def cancellable() -> None:
        with scope:
            await main()

    trio.lowlevel.start_guest_run(
        cancellable,
        run_sync_soon_threadsafe=loop.call_soon_threadsafe,
        run_sync_soon_not_threadsafe=loop.call_soon,
        done_callback=lambda outcome: finished.set_result(outcome.unwrap),
        host_uses_signal_set_wakeup_fd=True,
    )
    try:
        await asyncio.shield(finished)
    finally:
        scope.cancel()
        while not finished.done():  # At exit, Textual and then asyncio each cancel this task.
            with suppress(asyncio.CancelledError):
                await asyncio.shield(finished)
        unwrap = finished.result()
        unwrap()
