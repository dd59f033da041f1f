"""A handler is a plain async function. A robot with goal handles can have one made for it."""

from collections.abc import Awaitable, Callable
from typing import Any

from roboarc.contracts.results import CapabilityResult
from roboarc.robot.context import Context, Invocation

Args = dict[str, Any]
Handler = Callable[[Args, Context], Awaitable[CapabilityResult]]


def from_invocation(start: Callable[[Args, Context], Awaitable[Invocation]]) -> Handler:
    """A handler from a function that starts native work and returns its `Invocation`."""

    async def handler(args: Args, context: Context) -> CapabilityResult:
        with context.starting():
            invocation = await start(args, context)
        return await context.follow(invocation)

    return handler
