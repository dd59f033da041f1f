"""A handler's line to the runtime, for the length of one invocation."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol

import trio

from roboarc.contracts.manifest import Manifest
from roboarc.contracts.results import Disposition
from roboarc.stop_signal import StopSignal


class Link(Protocol):
    """The runtime's end of a context."""

    run_id: str
    node_id: str
    invocation_id: str
    manifest: Manifest
    cleanup_s: float
    cancel: StopSignal
    detach: StopSignal
    disposition: Disposition | None

    def report(self, kind: Literal["capability.progress", "log"], data: dict[str, Any]) -> None: ...
    def record(self, kind: str, data: Mapping[str, Any]) -> None: ...
    def confirm_stopped(self) -> None: ...


class Context:
    """Use it from Trio tasks only, not from threads. None of its methods waits."""

    __slots__ = ("_link",)

    def __init__(self, link: Link) -> None:
        self._link = link

    @property
    def run_id(self) -> str:
        return self._link.run_id

    @property
    def node_id(self) -> str:
        return self._link.node_id

    @property
    def invocation_id(self) -> str:
        return self._link.invocation_id

    @property
    def cancel_requested(self) -> bool:
        """Stop the robot, see it stop, and only then return `CapabilityResult.canceled()`."""
        return self._link.cancel.reason is not None

    @property
    def detached(self) -> bool:
        """The run has given up waiting. Observe and stop, but command no more motion."""
        return self._link.detach.reason is not None

    def move_on_cancel(self) -> AbstractContextManager[trio.CancelScope]:
        """A Trio cancel scope that a cancel request ends."""
        return self._link.cancel.move_on()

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
            source = source or self._link.manifest.progress.source or "estimated"
        data = {
            "stage": stage,
            "percent": percent,
            "source": source,
            "message": message,
            "current": current,
            "total": total,
            "unit": unit,
        }
        given = {key: value for key, value in data.items() if value is not None}
        self._link.report("capability.progress", given)

    def log(self, level: str, message: str, /, **fields: Any) -> None:
        self._link.report("log", {"level": level, "message": message, "fields": fields})

    def record(self, kind: str, data: Mapping[str, Any]) -> None:
        """Add telemetry, such as `robot.pose`. It goes into traces, and is not an event."""
        self._link.record(kind, data)

    def confirm_stopped(self) -> None:
        """After an unconfirmed end: the motion has been seen to end, so lift its quarantine."""
        self._link.confirm_stopped()
