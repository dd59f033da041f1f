"""The three ways to write a capability. The runtime knows only the first: a plain function."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Protocol, TypeVar

import trio

from roboarc.clock import is_virtual
from roboarc.contracts.results import CapabilityResult, Disposition
from roboarc.robot.context import Context
from roboarc.stop_signal import StopSignal

Args = dict[str, Any]
Handler = Callable[[Args, Context], Awaitable[CapabilityResult]]
Goal = TypeVar("Goal")
Answer = TypeVar("Answer")


class Invocation(Protocol):
    """Native work that has been started."""

    async def result(self) -> CapabilityResult:
        """Wait for the work to end. Raise if that can no longer be known."""

    async def request_cancel(self) -> Disposition:
        """Ask the work to stop."""

    async def detach(self) -> None:
        """Stop watching. This says nothing about the work."""


class _Detached(Exception):
    """The invocation was let go without a result."""


def from_invocation(start: Callable[[Args, Context], Awaitable[Invocation]]) -> Handler:
    """A handler from a function that starts native work and returns its `Invocation`."""

    async def handler(args: Args, context: Context) -> CapabilityResult:
        context._link.disposition = None
        invocation = await start(args, context)
        result = partial(_result_or_detach, invocation, context)
        return await _follow(context, result, invocation.request_cancel)

    return handler


def from_blocking(
    *,
    start: Callable[[Args], Goal | CapabilityResult],
    poll: Callable[[Goal], CapabilityResult | float | None],
    stop: Callable[[Goal], Disposition | None],
    poll_interval_s: float = 0.02,
) -> Handler:
    """A handler from three blocking calls, each of which is made in a thread.

    `start` returns a goal, or a result if the robot refused. `poll` returns the result once the
    goal has ended, and until then a percentage or None. `stop` may run while `poll` does, so that
    a frozen poll cannot hold up a stop. Polling outlasts a detach, to confirm a late stop.
    """

    async def handler(args: Args, context: Context) -> CapabilityResult:
        context._link.disposition = None
        goal = await _in_thread(start, args)
        if isinstance(goal, CapabilityResult):
            return goal

        async def result() -> CapabilityResult:
            reported = None
            while not isinstance(answer := await _in_thread(poll, goal), CapabilityResult):
                if answer is not None and answer != reported:
                    context.report_progress(percent=(reported := answer))
                await trio.sleep(poll_interval_s)
            return answer

        async def request_cancel() -> Disposition:
            answer = await _in_thread(stop, goal)
            return answer if isinstance(answer, Disposition) else Disposition.ACCEPTED

        return await _follow(context, result, request_cancel)

    return handler


async def _follow(
    context: Context,
    result: Callable[[], Awaitable[CapabilityResult]],
    request_cancel: Callable[[], Awaitable[Disposition]],
) -> CapabilityResult:
    """Wait for started work to end, and pass a cancel request on to it, once."""
    link = context._link
    must_stop = StopSignal()

    async def relay_cancel() -> None:
        await must_stop.wait()
        with trio.move_on_after(link.cleanup_s):
            try:
                link.disposition = Disposition(await request_cancel())
            except Exception as error:  # The result may yet arrive, and would be the truth.
                context.log("error", f"the cancel request raised {error!r}")

    with link.cancel.listening(must_stop.fire):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(relay_cancel)
            try:
                ended = await result()
            except Exception as error:
                fault = error
                must_stop.fire("fault")  # Nobody is watching the work now, so try to end it.
            else:
                nursery.cancel_scope.cancel()
                return ended
    raise fault


async def _result_or_detach(invocation: Invocation, context: Context) -> CapabilityResult:
    link = context._link
    # Work that appears only after the run gave up still gets the time to be cancelled.
    with trio.move_on_after(link.cleanup_s) if context.detached else link.detach.move_on():
        return await invocation.result()
    with trio.move_on_after(link.cleanup_s):
        await invocation.detach()
    raise _Detached


async def _in_thread(call: Callable[[Any], Answer], argument: Any) -> Answer:
    if is_virtual():  # The clock would jump past a thread.
        return call(argument)
    # A limiter of its own: calls that hang in a frozen SDK must not use up the shared threads.
    return await trio.to_thread.run_sync(
        call, argument, abandon_on_cancel=True, limiter=trio.CapacityLimiter(1)
    )
