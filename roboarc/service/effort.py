"""Where a request's body is parsed and checked, so that no body holds up a stop."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Protocol, TypeVar

import trio

T = TypeVar("T")

SMALL_BODY_BYTES = 4096  # About a millisecond of work, and room for any likely stop workflow.
SWITCH_INTERVAL_S = 0.00005


class Compute(Protocol):
    """Calls a function whose cost grows with the body. It must not use Trio or change the host.

    `long` says that the work may take long although the body is small.
    """

    def __call__(self, work: Callable[[], T], /, *, long: bool = False) -> Awaitable[T]: ...


class Effort:
    """A small body is dealt with at once. Large ones take turns, in a thread."""

    def __init__(self) -> None:
        self._turn = trio.Lock()

    @asynccontextmanager
    async def for_body(self, content: bytes) -> AsyncIterator[Compute]:
        if len(content) <= SMALL_BODY_BYTES:
            yield self._at_once
        else:
            async with self._turn:  # For the whole request, so only one is held in parsed form.
                yield _in_thread

    async def _at_once(self, work: Callable[[], T], *, long: bool = False) -> T:
        if not long:
            return work()
        async with self._turn:
            return await _in_thread(work)


async def _in_thread(work: Callable[[], T], *, long: bool = True) -> T:
    # The Trio thread gives up the GIL at every system call, and would wait Python's default of
    # 5 ms to get it back from a busy thread: some 30 times in the course of one stop.
    usual = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    try:
        return await trio.to_thread.run_sync(work)
    finally:
        sys.setswitchinterval(usual)
