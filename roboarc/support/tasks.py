"""Helpers for Trio tasks and for the threads of a vendor's SDK."""

import math
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import ParamSpec, TypeVar

import trio

from roboarc.support.clock import is_virtual

Value = TypeVar("Value")
Parameters = ParamSpec("Parameters")

POLITE_SWITCH_S = 0.00005
_usual_switch_s: list[float] = []  # One for each polite thread at work.


async def in_a_polite_thread(work: Callable[[], Value], *, may_hang: bool = False) -> Value:
    """Call `work` in a thread that hands the GIL back quickly, so that it holds up no stop.

    A cancel abandons work that `may_hang`, so that must change nothing.
    """
    if is_virtual():  # The clock would jump past a thread.
        return work()
    # The Trio thread gives up the GIL at every system call, and would wait Python's default of
    # 5 ms to get it back from a busy thread: some 30 times in the course of one stop.
    _usual_switch_s.append(sys.getswitchinterval())
    sys.setswitchinterval(POLITE_SWITCH_S)
    try:
        return await trio.to_thread.run_sync(work, abandon_on_cancel=may_hang)
    finally:
        sys.setswitchinterval(_usual_switch_s.pop())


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
    async def keep_open(task_status: trio.TaskStatus[Value]) -> None:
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
                yield await nursery.start(keep_open)
            finally:
                leave.set()


@contextmanager
def ungrouped() -> Iterator[None]:
    """Unwrap an exception group that holds one exception, so that callers can catch that one."""
    try:
        yield
    except BaseExceptionGroup as group:
        lone: BaseException = group
        while isinstance(lone, BaseExceptionGroup) and len(lone.exceptions) == 1:
            lone = lone.exceptions[0]
        if lone is group:
            raise
        raise lone from lone.__cause__


def from_any_thread(function: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """Wrap `function` so that any thread may call it, and it runs on the Trio thread.

    Another thread blocks until its call has run, so calls never pile up. After Trio has ended, a
    call does nothing.
    """
    token = trio.lowlevel.current_trio_token()

    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
        if trio.lowlevel.in_trio_run():
            function(*args, **kwargs)
            return
        with suppress(trio.RunFinishedError):
            trio.from_thread.run_sync(partial(function, *args, **kwargs), trio_token=token)

    return call
