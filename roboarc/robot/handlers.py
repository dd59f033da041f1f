"""The handler, which is the async function that does a capability's work, and its `Context`.

A handler is called as `handler(args, context)`, and makes one promise: when it returns a result,
the robot is no longer doing that work. If it cannot know that, it raises.

Write one by hand, or make one with `from_invocation` or with `blocking.from_blocking`. A stop-all
asks those two kinds again to stop work that was given up. It cannot ask a handler that follows no
`Invocation` again, so that kind relies on the profile's stop capability.
"""

import math
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol

import trio

from roboarc.contracts.manifest import Manifest
from roboarc.contracts.payloads import CapabilityProgress, LogLine
from roboarc.contracts.results import CapabilityResult, Disposition
from roboarc.contracts.status import Owner
from roboarc.support.stop_signal import StopSignal


class EndNotSeen(Exception):
    """Raised by a handler that cannot know whether its work has ended, through no fault in it."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class Invocation(Protocol):
    """Work that the robot has started, such as the goal of an action."""

    async def result(self) -> CapabilityResult:
        """Wait for the work to end. Raise if that can no longer be known."""

    async def request_cancel(self) -> Disposition:
        """Ask the work to stop. A stop-all may ask again, even after `detach`."""

    async def detach(self) -> None:
        """Stop watching the work. This does not mean that the work has ended."""


class Supervisor(Protocol):
    """What a `Context` needs from the runtime. A profile never uses it."""

    owner: Owner
    manifest: Manifest
    cancel: StopSignal
    detach: StopSignal
    timeout_ms: int
    cleanup_s: float

    def is_revoked(self) -> bool: ...
    def starting(self) -> AbstractContextManager[None]: ...
    async def follow(self, work: Invocation, keep_watching: bool) -> CapabilityResult: ...
    def report(self, payload: CapabilityProgress | LogLine) -> None: ...
    def record(self, kind: str, data: Mapping[str, Any]) -> None: ...
    def confirm_stopped(self) -> None: ...


class Context:
    """What a handler is given for one call. Use it from Trio tasks, not from threads."""

    __slots__ = ("_supervisor",)

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    @property
    def run_id(self) -> str:
        """The id of the run that called the handler."""
        return self._supervisor.owner.run_id

    @property
    def node_id(self) -> str:
        """The step's id, which is `CALL/NODE` inside a call."""
        return self._supervisor.owner.node_id

    @property
    def invocation_id(self) -> str:
        """The id of this call. Each lap and each attempt has its own."""
        return self._supervisor.owner.invocation_id

    @property
    def cancel_requested(self) -> bool:
        """Whether the step has been asked to stop.

        If so, stop the robot, see it stop, and only then return `CapabilityResult.canceled()`.
        """
        return self._supervisor.cancel.reason is not None

    @property
    def timeout_ms(self) -> int:
        """How long the step may take before it is asked to stop, with any wait for resources."""
        return self._supervisor.timeout_ms

    @property
    def cleanup_ms(self) -> int:
        """How long the run waits for a result, once the step has been asked to stop."""
        return round(self._supervisor.cleanup_s * 1000)

    @property
    def detached(self) -> bool:
        """Whether the run has given up waiting. If so, observe and stop, but start no motion."""
        return self._supervisor.detach.reason is not None

    @property
    def revoked(self) -> bool:
        """Whether all motion of this step is forbidden, as after a stop-all or a tripped guard.

        Check it in work that goes on after a cancel. It can become true after the step has ended.
        """
        return self._supervisor.is_revoked()

    def move_on_cancel(self) -> AbstractContextManager[trio.CancelScope]:
        """Return a context manager whose block ends early when a cancel is requested."""
        return self._supervisor.cancel.move_on()

    def starting(self) -> AbstractContextManager[None]:
        """Mark the block in which the goal is sent. Leave it once the robot has answered.

        A stop that comes meanwhile may overtake the goal, so the step's quarantine stays.
        """
        return self._supervisor.starting()

    async def follow(self, work: Invocation, *, keep_watching: bool = False) -> CapabilityResult:
        """Wait for started work to end, and pass a cancel request on to it.

        When the run gives up, the work is detached and this raises. With `keep_watching`, it goes
        on waiting while the resources are in quarantine, so that a late result can lift that.
        A stop-all asks detached work to cancel again.
        """
        return await self._supervisor.follow(work, keep_watching)

    def report_progress(
        self,
        *,
        stage: str | None = None,
        percent: float | None = None,
        source: Literal["native", "estimated"] | None = None,
        message: str | None = None,
        current: float | None = None,
        total: float | None = None,
        unit: str | None = None,
    ) -> None:
        """Add a `capability.progress` event to the run.

        `percent` is kept within 0 to 100. `source` says whether it is measured. The default is the
        manifest's source, or else "estimated".
        """
        if percent is None or math.isnan(percent):
            percent = source = None
        else:
            percent = min(max(float(percent), 0.0), 100.0)
            source = source or self._supervisor.manifest.progress.source or "estimated"
        progress = stage, percent, source, message, current, total, unit
        self._supervisor.report(CapabilityProgress(self.invocation_id, *progress))

    def log(self, level: str, message: str, /, **fields: Any) -> None:
        """Add a `log` event to the run. `fields` must be JSON data."""
        self._supervisor.report(LogLine(self.invocation_id, level, message, fields))

    def record(self, kind: str, data: Mapping[str, Any]) -> None:
        """Add telemetry, such as `robot.pose`. It goes into traces, and is not an event."""
        self._supervisor.record(kind, data)

    def confirm_stopped(self) -> None:
        """Lift the quarantine of an unconfirmed end. Call it only after seeing the robot rest."""
        self._supervisor.confirm_stopped()


Args = dict[str, Any]
Handler = Callable[[Args, Context], Awaitable[CapabilityResult]]


def from_invocation(start: Callable[[Args, Context], Awaitable[Invocation]]) -> Handler:
    """Make a handler from a function that starts work on the robot and returns its `Invocation`."""

    async def handler(args: Args, context: Context) -> CapabilityResult:
        with context.starting():
            invocation = await start(args, context)
        return await context.follow(invocation)

    return handler
