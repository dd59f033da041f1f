"""The link to the host: how fresh its data is, and the stop requests that are on their way."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

from roboarc.client.following import HANG_UP_S, NO_ANSWER
from roboarc.contracts.api import HEARTBEAT_S, LogFrame
from roboarc.support.clock import uptime
from roboarc_tui.model.runs import TrackedRun

STALE_AFTER_S = 3 * HEARTBEAT_S
BACKLOG_ENTRIES = 1000  # Further behind than this, the screen is showing the past.
CLOCK_DRIFT = 1e-3  # The most that two machines' clocks are assumed to part, per second.


class LinkHealth(StrEnum):
    CONNECTING = "connecting"
    CATCHING_UP = "catching up"
    LIVE = "live"
    STALE = "STALE"


class HostConnection:
    """The health of the link, and the host's clock, as the log's frames show them."""

    def __init__(self, url: str, clock: Callable[[], float] = uptime) -> None:
        self.url = url
        self.trouble = ""  # Why the link is down, if that is known.
        self.failed_requests: dict[object, str] = {}  # These can fail while the log still comes.
        self._clock = clock
        self._frame: LogFrame | None = None
        self._sent_at = clock()
        self._skew = 0.0  # Our clock minus the host's, as the quickest frame has shown it.

    def note_frame(self, frame: LogFrame) -> None:
        """Note that a frame has come.

        Its age counts from when it left the host, so a frame that waited in a queue is old.
        """
        skew, last = self._clock() - frame.now, self._frame
        # A new socket has no queue, and the host's clock may have been set while we were away.
        new_socket = self.trouble and (self.trouble != NO_ANSWER or self.age > HANG_UP_S)
        if last is not None and frame.now >= last.now and not new_socket:
            skew = min(skew, self._skew + (frame.now - last.now) * CLOCK_DRIFT)
        self._frame, self._skew, self._sent_at = frame, skew, frame.now + skew
        self.trouble = ""

    @property
    def age(self) -> float:
        """The seconds since the newest frame left the host."""
        return self._clock() - self._sent_at

    @property
    def health(self) -> LinkHealth:
        if self.trouble or (self._frame is not None and self.age > STALE_AFTER_S):
            return LinkHealth.STALE
        if self._frame is None:
            return LinkHealth.CONNECTING
        behind = self._frame.newest - self._frame.position
        return LinkHealth.CATCHING_UP if behind > BACKLOG_ENTRIES else LinkHealth.LIVE

    def now(self) -> float:
        """Return the host's Unix time. It stands still while stale, and so do the timers."""
        if self._frame is None:
            return 0.0
        return self._frame.now + (0.0 if self.health is LinkHealth.STALE else self.age)


Reply = Future[None]
"""The result of one attempt to send a stop request. It holds the client's error, if any."""


class StopRequest(NamedTuple):
    """What the operator has asked the host to stop. A stop-all has no `run`."""

    kind: Literal["stop-all", "cancel", "pause"]
    run: TrackedRun | None = None

    @property
    def not_delivered(self) -> str:
        target = f"“{self.run.name}”" if self.run else "the robot"
        return f"{self.kind} NOT delivered: {target} may still be moving"


STOP_ALL = StopRequest("stop-all")


@dataclass
class Delivery:
    """A stop request that the host is not yet known to have."""

    stop: StopRequest
    reply: Reply  # To the latest attempt.
    trouble: str = ""  # Empty until an attempt has failed, or has taken too long.
