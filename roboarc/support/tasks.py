"""Helpers for Trio tasks and for the threads of a vendor's SDK."""

import math
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import ParamSpec, TypeVar

import trio

# Keeps a layer of the host open until the layers inside it have closed, whatever happens.

Value = TypeVar("Value")


@asynccontextmanager
async def sheltered(
    layer: AbstractAsyncContextManager[Value],
    *,
    close_s: float = math.inf,
    on_overdue: Callable[[], None] = lambda: None,
) -> AsyncIterator[Value]:
    """Enter `layer` in a task of its own, which no outer cancellation reaches once it is open.

    Plain nesting would cancel the robot's tasks, and the trace's, just when a stop needs them. A
    crash in the layer still cancels the block, so that the layers inside it close in order.
    A layer that takes more than `close_s` to close is cancelled.
    """
    leave = trio.Event()

    @trio.lowlevel.enable_ki_protection
    async def hold(task_status: trio.TaskStatus[Value]) -> None:
        with trio.CancelScope() as scope:
            async with layer as value:
                scope.shield = True
                task_status.started(value)
                await leave.wait()
                scope.relative_deadline = close_s
        if scope.cancelled_caught:
            on_overdue()

    with ungrouped():
        async with trio.open_nursery() as nursery:
            try:
                yield await nursery.start(hold)
            finally:
                leave.set()


@contextmanager
def ungrouped() -> Iterator[None]:
    """Raise a lone exception as itself: our nurseries are not the caller's concern."""
    try:
        yield
    except BaseExceptionGroup as group:
        lone: BaseException = group
        while isinstance(lone, BaseExceptionGroup) and len(lone.exceptions) == 1:
            lone = lone.exceptions[0]
        if lone is group:
            raise
        raise lone from lone.__cause__


# Lets a vendor's thread call what only the Trio thread may touch.

Parameters = ParamSpec("Parameters")


def from_any_thread(function: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """Another thread waits for its turn, so however fast it calls, nothing piles up."""
    token = trio.lowlevel.current_trio_token()

    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
        if trio.lowlevel.in_trio_run():
            function(*args, **kwargs)
            return
        with suppress(trio.RunFinishedError):
            trio.from_thread.run_sync(partial(function, *args, **kwargs), trio_token=token)

    return call
