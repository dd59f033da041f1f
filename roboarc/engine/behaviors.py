"""The motions of the library: gestures, looking, leaning, and turning to a sound."""

import math
from dataclasses import dataclass

from roboarc.contracts.senses import Senses
from roboarc.engine.targets import (
    NEUTRAL,
    Params,
    Surroundings,
    Targets,
    clamp,
    head,
    interpolate,
    ramp,
    yaw_toward,
)

# Gestures. Each is a function of its parameters `p` and of `t`, the seconds since it began.

ALIVE_CYCLE_S = 10.0
_ALIVE_MOVING_S = 6.0


def _wave(t: float, period: float) -> float:
    return math.sin(math.tau * t / period)


def feel_alive(p: Params, t: float) -> Targets:
    # Each cycle ends in a rest, because a pat can be felt only while the head is still.
    phase = t % ALIVE_CYCLE_S
    if phase >= _ALIVE_MOVING_S:
        return NEUTRAL
    energy = p["energy"] * math.sin(math.pi * phase / _ALIVE_MOVING_S) ** 2
    breath = energy * _wave(t, p["breathe_period"])
    antenna = energy * p["antenna"] * _wave(t, p["antenna_period"])
    # The gaze's periods share no factor with the cycle, so no two glances are alike.
    return {
        "head": head(
            z=breath * p["breathe_z"],
            pitch=breath * p["breathe_pitch"] + energy * p["gaze_pitch"] * _wave(t, 17.0),
            yaw=energy * p["gaze_yaw"] * _wave(t, 13.0),
        ),
        "antennas": (antenna, -antenna),
        "body_yaw": (energy * p["body_yaw"] * _wave(t, 23.0),),
    }


def nod(p: Params, t: float) -> Targets:
    return {"head": head(pitch=p["amp"] * _wave(t, p["period"]))}


def shake(p: Params, t: float) -> Targets:
    return {"head": head(yaw=p["amp"] * _wave(t, p["period"]))}


def speak(p: Params, t: float) -> Targets:
    pitch = p["pitch"] * _wave(t, p["period"])
    return {"head": head(pitch=pitch, yaw=p["yaw"] * _wave(t, 2.7 * p["period"]))}


def thoughtful(p: Params, t: float) -> Targets:
    share = ramp(t, p["rise"])
    return {"head": head(roll=share * p["roll"], pitch=share * p["pitch"], yaw=share * p["yaw"])}


def gaze_hold(p: Params, t: float) -> Targets:
    return {"head": head(z=p["z"], roll=p["roll"], pitch=p["pitch"], yaw=p["yaw"])}


def antenna_sway(p: Params, t: float) -> Targets:
    angle = p["amp"] * _wave(t, p["period"])
    return {"antennas": (angle, -angle)}


def body_turn_hold(p: Params, t: float) -> Targets:
    return {"body_yaw": (p["yaw"] * ramp(t, p["rise"]),)}


# Behaviors that look at a sound or a face, or lean into a hand.

_LEAN_S = 0.5
_SHORTEST_LEAN_S = 2.5
_WIGGLE_S = 1.2
PET_REACTION_S = 16.24


class LookAt:
    """Turns the head to where a "sound" or a "face" was last sensed, and keeps it there.

    It drives no channel until one has been sensed.
    """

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
            pitch = p["pitch"] if "pitch" in p else clamp(sighting.pitch, p["max_pitch"])
            yaw = clamp(sighting.yaw, p["max_yaw"])
            self._aim, self._aimed_at = head(z=p["z"], roll=p["roll"], pitch=pitch, yaw=yaw), t
        return {
            "head": interpolate(NEUTRAL["head"], self._aim, ramp(t - self._aimed_at, p["ease_s"]))
        }


class PetReaction:
    """Leans into the hand and keeps still, so that it can still feel it. Ends with a wiggle."""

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
            "head": interpolate(NEUTRAL["head"], lean, share),
            "antennas": (wiggle - 20 * share, wiggle + 20 * share),
            "body_yaw": (lean[-1] * share / 3,),
        }


# Turning to a sound. The better the evidence of a sound, the more of the robot turns to it.

_ANTENNA_LEAN_S = 0.3


@dataclass(frozen=True, slots=True)
class _Swing:
    """One eased move of one angle."""

    start: float = 0.0
    end: float = 0.0
    began: float = 0.0
    length: float = 0.0

    def at(self, t: float) -> float:
        return self.start + (self.end - self.start) * ramp(t - self.began, self.length)

    def onward(self, end: float, t: float, length: float) -> "_Swing":
        """Return the swing to `end`, from where this one is at `t`."""
        return self if end == self.end else _Swing(self.at(t), end, t, length)

    def is_home(self, t: float) -> bool:
        return self.end == 0 and t >= self.began + self.length


class OrientToSound:
    """Leans the antennas to any sound, turns the head to speech, and the body too if it is loud.

    A sound that lasts counts as loud. Channels at neutral are left to the base layer.
    """

    def __init__(self, params: Params) -> None:
        self._params = params
        self._antennas = self._head = self._body = _Swing()
        self._bearing = 0.0  # The direction that the head last turned to.
        self._held_until = 0.0
        self._last_heard = 0.0
        self._sound_began: float | None = None
        self._steady: tuple[float, float] | None = None  # A direction, and since when it has held.

    def __call__(self, t: float, surroundings: Surroundings) -> Targets:
        senses = surroundings.senses
        if senses.doa is not None and self._is_credible(senses):
            self._hear(t, senses.doa, senses)
        else:
            self._sound_began = self._steady = None
            if t >= max(self._held_until, self._last_heard + self._params["recenter_after"]):
                self._recenter(t)

        targets: Targets = {}
        if not self._antennas.is_home(t):
            targets["antennas"] = (self._antennas.at(t),) * 2
        if not self._head.is_home(t):
            targets["head"] = head(yaw=self._head.at(t))
        if not self._body.is_home(t):
            targets["body_yaw"] = (self._body.at(t),)
        return targets

    def _is_credible(self, senses: Senses) -> bool:
        """Return whether there really is a sound.

        `speech` alone does not show that: a Reachy Mini reports it half the time in a silent room.
        """
        audible = (senses.rms_ratio or 0) >= self._params["rms_ratio"]
        return audible or senses.transcript is not None

    def _hear(self, t: float, doa: float, senses: Senses) -> None:
        p = self._params
        self._last_heard = t
        if self._sound_began is None:
            self._sound_began = t
        if self._steady is None or abs(doa - self._steady[0]) > p["dwell_tol_rad"]:
            self._steady = (doa, t)

        lean = clamp(p["antenna_gain"] * yaw_toward(self._steady[0]), p["antenna_max"])
        self._antennas = self._antennas.onward(lean, t, _ANTENNA_LEAN_S)

        bearing = yaw_toward(doa)
        addressed = senses.transcript is not None
        steady = addressed or t - self._steady[1] >= p["dwell_s"]
        if not steady or t < self._held_until or abs(bearing - self._bearing) <= p["deadband"]:
            return
        loud = (senses.rms_ratio or 0) >= p["rms_ratio_loud"]
        if addressed or loud or t - self._sound_began >= p["sustain_s"]:
            yaw = clamp(p["gain"] * bearing, p["max_yaw"])
            beyond_head = bearing - clamp(bearing, p["head_only_band"])
            self._turn(t, bearing, yaw, clamp(beyond_head, p["body_yaw_max"]), "engaged_min_dur")
        elif senses.speech:
            yaw = clamp(p["speech_orient_gain"] * bearing, p["speech_orient_max"])
            self._turn(t, bearing, yaw, 0.0, "min_dur")

    def _turn(self, t: float, bearing: float, yaw: float, body_yaw: float, shortest: str) -> None:
        self._head = self._swing(self._head, yaw, t, "alert_speed", shortest)
        self._body = self._swing(self._body, body_yaw, t, "body_speed", shortest)
        self._bearing = bearing
        self._held_until = t + self._head.length + self._params["hold"]

    def _recenter(self, t: float) -> None:
        self._antennas = self._swing(self._antennas, 0.0, t, "relax_speed", "min_dur")
        self._head = self._swing(self._head, 0.0, t, "relax_speed", "min_dur")
        self._body = self._swing(self._body, 0.0, t, "body_speed", "min_dur")
        self._bearing = 0.0

    def _swing(self, swing: _Swing, end: float, t: float, speed: str, shortest: str) -> _Swing:
        """Return the swing to `end`. `speed` and `shortest` name the parameters that time it."""
        p = self._params
        length = min(max(abs(end - swing.at(t)) / p[speed], p[shortest]), p["max_dur"])
        return swing.onward(end, t, length)
