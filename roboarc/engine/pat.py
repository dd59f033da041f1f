"""Feels a hand on the head, from the gap between the measured pose and the commanded one."""

import math
import random
from typing import Any

from msgspec.structs import replace

from roboarc.contracts.behavior import Pose
from roboarc.contracts.blocks import BlockedReason, PatPhase, PatState
from roboarc.contracts.senses import Pat, PatLevel, TouchType

WARM_UP_S = 15.0
_STILL_SPEED = 1.25
_STILL_FOR_S = 1.0
_NOT_FOLLOWING_DEG = 10.0
"""No hand bends the head this far: its motors are off, or something else is driving it."""

_HIGH_PASS_S = 0.8
_PRESS_DEG = 1.2
_RELEASE_DEG = 0.2
_LONGEST_PRESS_S = 2.0

_DOUBLE_PRESS_S = 3.0
_FORGET_S = 5.0
_RELEASED_S = 2.5
_CONTENTMENT_S = 4.0
_WARNING_S = 8.0
_COOLDOWN_S = 5.0


class _Presses:
    """Finds presses in the gap between the measured and the commanded head, ignoring slow drift."""

    def __init__(self, pitch_gap: float, yaw_gap: float) -> None:
        self._pitch_drift, self._yaw_drift = pitch_gap, yaw_gap
        self._bent_at: float | None = None
        self._pressed = False

    def find(
        self, now: float, elapsed: float, pitch_gap: float, yaw_gap: float
    ) -> tuple[TouchType, float | None] | None:
        """Return the kind of a press that starts on this tick, with its yaw if it is sideways."""
        pitch, yaw = pitch_gap - self._pitch_drift, yaw_gap - self._yaw_drift
        bend = max(abs(pitch), abs(yaw))
        if bend < _RELEASE_DEG:
            self._bent_at = None
        elif bend > _PRESS_DEG and self._bent_at is None:
            self._bent_at = now
        # Drift is not tracked during a press, or letting go would look like a press the other way.
        if self._bent_at is None or now - self._bent_at > _LONGEST_PRESS_S:
            share = min(elapsed / _HIGH_PASS_S, 1)
            self._pitch_drift += pitch * share
            self._yaw_drift += yaw * share

        was_pressed = self._pressed
        self._pressed = max(-pitch, abs(yaw)) > (_RELEASE_DEG if was_pressed else _PRESS_DEG)
        if was_pressed or not self._pressed:
            return None
        return ("side_pat", round(yaw, 1)) if abs(yaw) > -pitch else ("scratch", None)


class _Levels:
    """Two quick presses are a level1 pat. Keeping it up for some seconds makes a level2."""

    def __init__(self, generator: random.Random) -> None:
        self._random = generator
        self._quiet_until = -math.inf
        self._level2_at: float | None = None

    def press(self, now: float, since_previous: float) -> PatLevel | None:
        """Take a press, and return the level of the pat that it completes, if any."""
        if since_previous > _FORGET_S:
            self._level2_at = None
        if now < self._quiet_until:
            return None
        if self._level2_at is None and since_previous <= _DOUBLE_PRESS_S:
            self._level2_at, self._quiet_until = now + self._random.uniform(4, 8), now + 2
            return "level1"
        if self._level2_at is not None and now >= self._level2_at:
            self._level2_at, self._quiet_until = None, now + _COOLDOWN_S
            return "level2"
        return None


class PatSense:
    """Detects pats, and keeps the `state` of the touch from first contact to cooldown."""

    def __init__(self) -> None:
        self.state = PatState()
        self._random = random.Random(0)  # Seeded, so that a replay is the same each time.
        self._levels = _Levels(self._random)
        self._presses: _Presses | None = None
        self._now = self._ts = 0.0
        self._commanded: Pose | None = None
        self._still_from = WARM_UP_S
        self._pressed_at = -math.inf
        self._phase_began = self._contact_began = self._enough_after = 0.0

    def feel(
        self, now: float, ts: float, commanded: Pose | None, measured: Pose | None
    ) -> Pat | None:
        """Take a tick's poses, and return the pat that was felt, if any.

        `commanded` is None while the engine is not driving the head.
        """
        elapsed, self._now, self._ts = now - self._now, now, ts
        if self.state.phase != "idle":
            self._advance_phase()
        gap = self._gap(elapsed, commanded, measured)
        reason = gap if isinstance(gap, str) else None
        availability = "blocked" if reason else "available" if gap else "unavailable"
        if (availability, reason) != (self.state.availability, self.state.blocked_reason):
            self.state = replace(self.state, availability=availability, blocked_reason=reason)
        if not isinstance(gap, tuple):
            self._presses = None
            return None
        self._presses = self._presses or _Presses(*gap)
        press = self._presses.find(now, elapsed, *gap)
        return self._press(*press) if press and self.state.phase != "cooldown" else None

    def _gap(
        self, elapsed: float, commanded: Pose | None, measured: Pose | None
    ) -> tuple[float, float] | BlockedReason | None:
        """Return the gap in pitch and yaw, or why it cannot show a touch, or None if unmeasured."""
        before, self._commanded = self._commanded, commanded
        reason: BlockedReason = "stillness" if commanded else "no-command"
        if before and commanded and measured and not _moved(before, commanded, elapsed):
            pitch = measured.head_pitch - commanded.head_pitch
            yaw = measured.head_yaw - commanded.head_yaw
            if max(abs(pitch), abs(yaw)) < _NOT_FOLLOWING_DEG:
                return (pitch, yaw) if self._now >= self._still_from else "stillness"
            reason = "ownership"
        self._still_from = max(self._now + _STILL_FOR_S, WARM_UP_S)
        return reason if measured else None

    def _press(self, touch: TouchType, yaw: float | None) -> Pat | None:
        level = self._levels.press(self._now, self._now - self._pressed_at)
        self._pressed_at = self._now
        if not self.state.contact:
            self._contact_began, self._enough_after = (
                self._now,
                self._random.uniform(_WARNING_S, 12),
            )
            self._enter("receptive", contact=True, level=None)
        self.state = replace(
            self.state,
            touch_type=touch,
            yaw_deg=yaw,
            level=level or self.state.level,
            last_press_at=self._ts,
        )
        return (touch, level) if level else None

    def _advance_phase(self) -> None:
        phase, contact_for = self.state.phase, self._now - self._contact_began
        if phase == "enough":
            self._enter("cooldown", contact=False)
        elif phase == "cooldown" and self._now - self._phase_began >= _COOLDOWN_S:
            self._enter("idle", touch_type=None, level=None, yaw_deg=None)
        elif self.state.contact and self._hand_has_gone():
            self._enter("released", contact=False)
        elif phase == "receptive" and contact_for >= _CONTENTMENT_S:
            self._enter("contentment")
        elif phase == "contentment" and contact_for >= _WARNING_S:
            self._enter("warning")
        elif phase == "warning" and contact_for >= self._enough_after:
            self._enter("enough")

    def _hand_has_gone(self) -> bool:
        # The robot's own reaction hides presses for a while, so wait longer before giving up.
        if self.state.availability != "available":
            return self._now - self._pressed_at >= _FORGET_S
        return self._now - max(self._pressed_at, self._still_from) >= _RELEASED_S

    def _enter(self, phase: PatPhase, **changes: Any) -> None:
        self._phase_began = self._now
        self.state = replace(self.state, phase=phase, phase_started_at=self._ts, **changes)


def _moved(before: Pose, after: Pose, elapsed: float) -> bool:
    # The antennas are left out: they do not shake the head.
    return before != after and _STILL_SPEED * elapsed < max(
        abs(after.head_pitch - before.head_pitch),
        abs(after.head_yaw - before.head_yaw),
        abs(after.head_roll - before.head_roll),
        abs(after.head_z - before.head_z),
        abs(after.head_y - before.head_y),
        abs(after.head_x - before.head_x),
        abs(after.body_yaw - before.body_yaw),
    )
