"""Gotos: moves to a given pose. They play one at a time, in the order in which they were asked."""

import itertools
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import astuple

from roboarc.contracts.behavior import Channel, Goto, Pose, unit_of
from roboarc.engine.notes import TickNotes
from roboarc.engine.playing import ActiveBehaviors, Playing
from roboarc.engine.targets import (
    CURVES,
    Motion,
    Targets,
    by_axis,
    by_channel,
    interpolate,
    minjerk,
    ramp,
)
from roboarc.errors import RoboArcError
from roboarc.robot.profile import BodyLimits

REACH = Pose(5, 5, 8, 10, 12, 20, 45, 45, 20)
"""How far from neutral a goto may go, either way."""
LONGEST_S = 10.0
MAX_QUEUED = 32


def checked_targets(goto: Goto, limits: BodyLimits) -> Targets:
    """Return the targets of a goto. One that is out of range is refused, never clamped."""
    targets: Targets = {}
    if goto.head is not None:
        targets["head"] = astuple(goto.head)
    if goto.antennas is not None:
        targets["antennas"] = goto.antennas
    if goto.body_yaw is not None:
        targets["body_yaw"] = (goto.body_yaw,)
    if not targets:
        raise RoboArcError("A goto needs a target for the head, the antennas or the body's yaw.")
    if not 0 < goto.duration <= LONGEST_S:
        raise RoboArcError(
            f"A goto's duration must be over 0 and at most {LONGEST_S:g} s, not {goto.duration:g}."
        )
    if lacking := [channel for channel in targets if channel not in limits.channels]:
        raise RoboArcError(f"This body has no {lacking[0]}.")
    for axis, value in by_axis(targets).items():
        low = max(-getattr(REACH, axis), getattr(limits.lowest, axis))
        high = min(getattr(REACH, axis), getattr(limits.highest, axis))
        if not low <= value <= high:
            raise RoboArcError(
                f"{axis} is out of range: {value:g} (allowed {low:g} to {high:g} {unit_of(axis)})."
            )
    return targets


def glide(start: Pose, targets: Targets, goto: Goto) -> Motion:
    """Return the motion from `start` to `targets`. It stays there once it has arrived."""
    origin = by_channel(start)
    curve = CURVES.get(goto.interpolation, minjerk)
    return lambda t, surroundings: {
        channel: interpolate(origin[channel], values, ramp(t, goto.duration, curve))
        for channel, values in targets.items()
    }


class GotoLane:
    """The goto that is playing, and those that wait behind it."""

    def __init__(self, active: ActiveBehaviors, notes: TickNotes) -> None:
        self._active = active
        self._notes = notes
        self._numbers = itertools.count(1)
        self._queue: deque[tuple[str, Goto, Targets]] = deque()
        self._current: Playing | None = None

    def submit(self, goto: Goto, targets: Targets) -> str:
        """Add a goto to those that wait, and return its id."""
        if len(self._queue) >= MAX_QUEUED:
            raise RoboArcError(f"{MAX_QUEUED} gotos are waiting already. Let some finish first.")
        goto_id = f"goto-{next(self._numbers)}"
        self._queue.append((goto_id, goto, targets))
        return goto_id

    def drop_queued(self, test: Callable[[str, str], bool] = lambda *_: True) -> list[str]:
        """Cancel the waiting gotos that pass `test(id, label)`, and return their ids."""
        dropped = [queued for queued in self._queue if test(queued[0], queued[1].label)]
        for queued in dropped:
            self._queue.remove(queued)
            self._cancelled(queued[0], queued[1].label, reason="evicted")
        return [goto_id for goto_id, _, _ in dropped]

    def advance(self, ownership: Mapping[Channel, str | None], live: Pose) -> None:
        """Start the next goto from the pose `live`, if the current one has ended."""
        if self._current and self._has_ended(self._current, ownership):
            self._current = None
        if self._queue and not self._current:
            goto_id, goto, targets = self._queue.popleft()
            motion = glide(live, targets, goto)
            self._current = Playing(
                goto_id, goto.label, tuple(targets), motion, goto.duration, announced=False
            )
            self._active.admit(self._current)
            detail = {"phase": "admitted", "id": goto_id, "duration": goto.duration}
            self._notes.motion("goto", goto.label, targets, detail)

    def _has_ended(self, playing: Playing, ownership: Mapping[Channel, str | None]) -> bool:
        """Return whether a goto has ended, and report how. One that lost a channel is evicted."""
        lost = next(
            (channel for channel in playing.channels if ownership[channel] != playing.id), None
        )
        if playing.ending not in (None, "finished"):
            self._cancelled(playing.id, playing.name, reason="evicted", channel=playing.channels[0])
        elif lost:
            self._active.evict(playing, "displaced")
            owner = {"owner": ownership[lost]} if ownership[lost] else {}
            self._cancelled(playing.id, playing.name, reason="preempted", channel=lost, **owner)
        elif playing.ending:
            self._notes.motion("goto", playing.name, (), {"phase": "done", "id": playing.id})
        return playing.ending is not None

    def _cancelled(self, goto_id: str, label: str, **why: Any) -> None:
        self._notes.motion("goto", label, (), {"phase": "cancelled", "id": goto_id, **why})
