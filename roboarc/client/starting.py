"""Asks for a start again when its reply was lost, but only of a host that would know it."""

import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from roboarc.client.failures import NoReply, Refused, Unreachable
from roboarc.contracts.api import RunStarted
from roboarc.contracts.history import KeyMemory
from roboarc.errors import RoboArcError

PATIENCE_S = 10.0  # Long enough for a host to be restarted.
PAUSE_S = 0.25


def checked_key(key: str | None) -> str:
    if key is None:
        return str(uuid.uuid4())
    if not (key and key.isascii() and key.isprintable() and key == key.strip()):
        raise RoboArcError(f"an idempotency key is printable ASCII text, and {key!r} is not")
    return key


async def start_once(
    post: Callable[[], Awaitable[RunStarted]], memory: Callable[[], Awaitable[KeyMemory]]
) -> RunStarted:
    """`post` sends the same key each time. Raises `NoReply` if the outcome stays unknown."""
    first_sent = trio.current_time()
    try:
        return await post()
    except NoReply as error:
        lost = error
    with trio.move_on_after(PATIENCE_S):
        while True:
            with suppress(Unreachable):
                # An older host takes no notice of keys, and a restart with no store forgets them.
                if await _seconds(memory) < trio.current_time() - first_sent:
                    break
                try:
                    return await post()
                except Refused as refusal:
                    if refusal.status != 503:  # Or its store could not be asked about the key.
                        raise
            await trio.sleep(PAUSE_S)
    raise lost


async def _seconds(memory: Callable[[], Awaitable[KeyMemory]]) -> float:
    try:
        return (await memory()).seconds
    except Refused:
        return 0
