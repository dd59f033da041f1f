"""Handlers for a vendor's SDK whose calls block."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from inspect import iscoroutinefunction
from typing import Any, TypeVar, overload

import trio

from roboarc.contracts.results import CapabilityResult, Disposition
from roboarc.robot.handlers import Args, Context, Handler
from roboarc.support.clock import is_virtual
from roboarc.support.tasks import ungrouped

Goal = TypeVar("Goal")
Answer = TypeVar("Answer")

STOP_AGAIN_S = 0.1


@overload
def from_blocking(
    *,
    start: Callable[[Args], Goal | CapabilityResult],
    poll: Callable[[Goal], CapabilityResult | float | None],
    stop: Callable[[Goal], Disposition | None],
    poll_interval_s: float = 0.02,
) -> Handler: ...
@overload
def from_blocking(
    *,
    run: Callable[[Args], CapabilityResult],
    stop: Callable[[Args], Disposition | None] | None = None,
) -> Handler: ...
def from_blocking(
    *,
    start: Callable[[Args], Any] | None = None,
    poll: Callable[[Any], CapabilityResult | float | None] | None = None,
    stop: Callable[[Any], Disposition | None] | None = None,
    poll_interval_s: float = 0.02,
    run: Callable[[Args], CapabilityResult] | None = None,
) -> Handler:
    """Make a handler from blocking calls, each of which runs in a thread. There are two forms.

    With `run`, one call blocks until the work has ended and the robot is at rest, and returns the
    result. On a cancel, `stop(args)` is called from another thread, and again every 0.1 s until
    `run` has returned, since a stop can overtake the command that it is meant for. Work that
    cannot be stopped has no `stop`.

    With `start`, `poll` and `stop`, `start` returns a goal, or a result if the robot refused.
    `poll` returns the result once the goal has ended, and until then a percentage or None. `stop`
    may run while `poll` does, so that a frozen poll cannot hold up a stop.

    In both forms a result that comes late lifts the quarantine, and an exception leaves the stop
    unconfirmed.
    """
    for call in filter(iscoroutinefunction, (start, poll, stop, run)):
        raise TypeError(f"from_blocking takes calls that block, and {call!r} is async")
    if run and not (start or poll):
        return partial(_run_to_its_end, run, stop)
    if start and poll and stop and not run:
        return partial(_start_and_poll, start, poll, stop, poll_interval_s)
    raise TypeError("from_blocking takes run= with stop=, or else start=, poll= and stop=")


async def _start_and_poll(
    start: Callable[[Args], Goal | CapabilityResult],
    poll: Callable[[Goal], CapabilityResult | float | None],
    stop: Callable[[Goal], Disposition | None],
    interval_s: float,
    args: Args,
    context: Context,
) -> CapabilityResult:
    with context.starting():
        goal = await _in_thread(partial(start, args))
    if isinstance(goal, CapabilityResult):
        return goal
    polled = _Polled(partial(poll, goal), partial(stop, goal), interval_s, context)
    return await context.follow(polled, keep_watching=True)


@dataclass
class _Polled:
    """A goal of a blocking SDK, as an `Invocation`."""

    poll: Callable[[], CapabilityResult | float | None]
    stop: Callable[[], Disposition | None]
    interval_s: float
    context: Context

    async def result(self) -> CapabilityResult:
        reported = None
        while not isinstance(answer := await _in_thread(self.poll), CapabilityResult):
            if answer is not None and answer != reported:
                self.context.report_progress(percent=(reported := answer))
            await trio.sleep(self.interval_s)
        return answer

    async def request_cancel(self) -> Disposition:
        return _disposition(await _in_thread(self.stop))

    async def detach(self) -> None:
        pass


async def _run_to_its_end(
    run: Callable[[Args], CapabilityResult],
    stop: Callable[[Args], Disposition | None] | None,
    args: Args,
    context: Context,
) -> CapabilityResult:
    call = _LongCall(partial(run, args), partial(stop, args) if stop else None)
    # Until the call returns, nothing shows that its command has reached the robot.
    with context.starting(), ungrouped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(call.make)
            nursery.start_soon(call.keep_stopping)
            try:
                return await context.follow(call, keep_watching=True)
            except Exception:
                if not call.is_detached:
                    raise
                # A person released the resource, but the command may still be on its way.
                return await call.result()
            finally:
                nursery.cancel_scope.cancel()


class _LongCall:
    """One call that blocks until its work ends, as an `Invocation`.

    If `stop` raises, that is logged, and `run` still decides the result.
    """

    def __init__(
        self, run: Callable[[], CapabilityResult], stop: Callable[[], Disposition | None] | None
    ) -> None:
        self.is_detached = False
        self._run, self._stop = run, stop
        self._answer: CapabilityResult
        self._error: BaseException | None = None
        self._returned, self._told_to_stop = trio.Event(), trio.Event()
        self._stop_in_flight = trio.Lock()

    async def make(self) -> None:
        await _in_thread(self._run_and_note)
        self._returned.set()

    def _run_and_note(self) -> None:
        try:
            self._answer = self._run()
        except BaseException as error:
            self._error = error

    async def result(self) -> CapabilityResult:
        await self._returned.wait()
        async with self._stop_in_flight:  # Or a late stop would hit the next step.
            if self._error:
                raise self._error
            return self._answer

    async def request_cancel(self) -> Disposition:
        if self._stop is None:
            return Disposition.UNSUPPORTED
        self._told_to_stop.set()
        async with self._stop_in_flight:
            if self._returned.is_set() and not self._error:
                return Disposition.ALREADY_COMPLETE
            return _disposition(await _in_thread(self._stop))

    async def keep_stopping(self) -> None:
        """Repeat a requested stop until the call returns, since a stop can overtake its command."""
        await self._told_to_stop.wait()
        while self._stop:
            await trio.sleep(STOP_AGAIN_S)
            async with self._stop_in_flight:
                if self._returned.is_set() or self.is_detached:
                    return
                with suppress(Exception):  # The first stop has reported what went wrong.
                    await _in_thread(self._stop)

    async def detach(self) -> None:
        self.is_detached = True  # Send no more stops: the resource may be another step's now.


def _disposition(answer: object) -> Disposition:
    return answer if isinstance(answer, Disposition) else Disposition.ACCEPTED


async def _in_thread(call: Callable[[], Answer]) -> Answer:
    if is_virtual():  # The clock would jump past a thread.
        return call()
    # A limiter of its own: calls that hang in a frozen SDK must not use up the shared threads.
    return await trio.to_thread.run_sync(
        call, abandon_on_cancel=True, limiter=trio.CapacityLimiter(1)
    )
