"""A handler is a plain async function. A robot with goal handles can have one made for it."""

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

# A handler's line to the runtime, for the length of one invocation.


class Invocation(Protocol):
    """Native work that has been started."""

    async def result(self) -> CapabilityResult:
        """Wait for the work to end. Raise if that can no longer be known."""

    async def request_cancel(self) -> Disposition:
        """Ask the work to stop. A stop-all may ask again, even after `detach`."""

    async def detach(self) -> None:
        """Stop watching. This says nothing about the work."""


class Supervisor(Protocol):
    """The runtime's end of a context."""

    owner: Owner
    manifest: Manifest
    cancel: StopSignal
    detach: StopSignal

    def is_revoked(self) -> bool: ...
    def starting(self) -> AbstractContextManager[None]: ...
    async def follow(self, work: Invocation, keep_watching: bool) -> CapabilityResult: ...
    def report(self, payload: CapabilityProgress | LogLine) -> None: ...
    def record(self, kind: str, data: Mapping[str, Any]) -> None: ...
    def confirm_stopped(self) -> None: ...


class Context:
    """A handler's line to the runtime, for one call. Use it from Trio tasks, not from threads."""

    __slots__ = ("_supervisor",)

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    @property
    def run_id(self) -> str:
        """The run that called the handler."""
        return self._supervisor.owner.run_id

    @property
    def node_id(self) -> str:
        """The step's id, which is `CALL/NODE` inside a call."""
        return self._supervisor.owner.node_id

    @property
    def invocation_id(self) -> str:
        """Unique to this call: each lap and each attempt has its own."""
        return self._supervisor.owner.invocation_id

    @property
    def cancel_requested(self) -> bool:
        """Stop the robot, see it stop, and only then return `CapabilityResult.canceled()`."""
        return self._supervisor.cancel.reason is not None

    @property
    def detached(self) -> bool:
        """The run has given up waiting. Observe and stop, but command no more motion."""
        return self._supervisor.detach.reason is not None

    @property
    def revoked(self) -> bool:
        """Whether nothing of this step may move, as after a stop-all or a guard that has tripped.

        It is for work that a mere cancel does not end, and can become true after the step has.
        """
        return self._supervisor.is_revoked()

    def move_on_cancel(self) -> AbstractContextManager[trio.CancelScope]:
        """A Trio cancel scope that a cancel request ends."""
        return self._supervisor.cancel.move_on()

    def starting(self) -> AbstractContextManager[None]:
        """Send the goal inside this block, and leave it once the robot has answered.

        A stop that comes meanwhile may not reach the goal, so it lifts none of its quarantine.
        """
        return self._supervisor.starting()

    async def follow(self, work: Invocation, *, keep_watching: bool = False) -> CapabilityResult:
        """Wait for started work to end, and pass a cancel request on to it.

        When the run gives up, the work is detached and this raises. With `keep_watching` that is
        put off while its resources are in quarantine, so that a late result lifts it. A stop-all
        asks detached work to cancel again.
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
        """A percentage is marked with `source`, else the manifest's, else as an estimate."""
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
        """After an unconfirmed end: the motion has been seen to end, so lift its quarantine."""
        self._supervisor.confirm_stopped()


Args = dict[str, Any]
Handler = Callable[[Args, Context], Awaitable[CapabilityResult]]


def from_invocation(start: Callable[[Args, Context], Awaitable[Invocation]]) -> Handler:
    """A handler from a function that starts native work and returns its `Invocation`."""

    async def handler(args: Args, context: Context) -> CapabilityResult:
        with context.starting():
            invocation = await start(args, context)
        return await context.follow(invocation)

    return handler
