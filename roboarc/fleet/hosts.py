"""Opens a client of each robot's host, and notices robots whose urls lead to the same one."""

import math
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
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


def mix_ups(log_ids: Mapping[str, str | None]) -> dict[str, str]:
    """Return a sentence for each robot whose host gave the same `log_id` as another's.

    One of them is never reached, and nothing says which.
    """
    by_host = defaultdict(list)
    for name, log_id in log_ids.items():
        by_host[log_id].append(name)
    return {
        name: f"{' and '.join(sorted(names))} lead to one host, so a url in the file is wrong"
        for log_id, names in by_host.items()
        if log_id and len(names) > 1
        for name in names
    }
