"""Behaviors that look at a sound or a face, or lean into a hand."""

import math

from roboarc.behavior.motion.curves import between, ramp, within
from roboarc.behavior.motion.targets import NEUTRAL, Params, Surroundings, Targets, head

_LEAN_S = 0.5
_SHORTEST_LEAN_S = 2.5
_WIGGLE_S = 1.2
PET_REACTION_S = 16.24


class LookAt:
    """Turns to where `what` was last sensed, and holds. It abstains until it has a target."""

    def __init__(self, what: str, params: Params) -> None:
        self._what = what
        self._params = params
        self._aim: tuple[float, ...] | None = None
        self._aimed_at = 0.0

    def __call__(self, t: float, surroundings: Surroundings) -> Targets:
        p = self._params
        if self._aim is None:
            sighting = surroundings.recent(self._what, p["max_age_s"])
            if sighting is None:
                return {}
            # A sound has no elevation, so its pitch is a parameter.
            pitch = p["pitch"] if "pitch" in p else within(sighting.pitch, p["max_pitch"])
            yaw = within(sighting.yaw, p["max_yaw"])
            self._aim, self._aimed_at = head(z=p["z"], roll=p["roll"], pitch=pitch, yaw=yaw), t
        return {"head": between(NEUTRAL["head"], self._aim, ramp(t - self._aimed_at, p["ease_s"]))}


class PetReaction:
    """Leans into the hand and keeps still, so as to go on feeling it. Ends with a wiggle."""

    def __init__(self, params: Params) -> None:
        self._lean: tuple[float, ...] | None = None
        self._let_go_at: float | None = None

    def __call__(self, t: float, surroundings: Surroundings) -> Targets | None:
        touch = surroundings.pat_state
        if self._lean is None:
            side = touch.yaw_deg if touch.contact else None
            self._lean = head(yaw=math.copysign(12, side)) if side else head(pitch=8)
        if self._let_go_at is None:
            wanted = t < _SHORTEST_LEAN_S or (touch.contact and touch.phase != "enough")
            if wanted and t < PET_REACTION_S - _WIGGLE_S:
                return self._targets(self._lean, ramp(t, _LEAN_S), wiggle=0)
            self._let_go_at = t
        closing = (t - self._let_go_at) / _WIGGLE_S
        if closing >= 1:
            return None
        wiggle = 15 * math.sin(math.pi * closing) * math.sin(3 * math.tau * closing)
        return self._targets(self._lean, 1 - ramp(closing, 1), wiggle)

    @staticmethod
    def _targets(lean: tuple[float, ...], share: float, wiggle: float) -> Targets:
        return {
            "head": between(NEUTRAL["head"], lean, share),
            "antennas": (wiggle - 20 * share, wiggle + 20 * share),
            "body_yaw": (lean[-1] * share / 3,),
        }
