"""Opens a client of each robot's host."""

import math
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import trio

from roboarc.client import Client
from roboarc.fleet.file import Fleet


@asynccontextmanager
async def open_clients(fleet: Fleet, as_name: str) -> AsyncIterator[dict[str, Client]]:
    """Yield a client for each robot, by its name. Nothing connects before a call."""
    # A name lookup that hangs keeps its thread. At Trio's limit of 40, no other could begin.
    trio.to_thread.current_default_thread_limiter().total_tokens = math.inf
    async with AsyncExitStack() as stack:
        yield {
            name: await stack.enter_async_context(member.client(as_name))
            for name, member in fleet.robots.items()
        }
