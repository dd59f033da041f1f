"""orient-to-sound: the better the evidence of a sound, the more of the robot turns to it."""

from dataclasses import dataclass

from roboarc.behavior.motion.curves import ramp, within
from roboarc.behavior.motion.targets import Params, Surroundings, Targets, head, yaw_toward
from roboarc.contracts.senses import Senses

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
        return self if end == self.end else _Swing(self.at(t), end, t, length)

    def is_home(self, t: float) -> bool:
        return self.end == 0 and t >= self.began + self.length


class OrientToSound:
    """Antennas lean to any sound, the head to speech, head and body to a loud or lasting one.

    It abstains from each channel that is at rest, so the base layer goes on beneath it.
    """

    def __init__(self, params: Params) -> None:
        self._params = params
        self._antennas = self._head = self._body = _Swing()
        self._bearing = 0.0  # What the head last turned to.
        self._held_until = 0.0
        self._last_heard = 0.0
        self._sound_began: float | None = None
        self._steady: tuple[float, float] | None = None  # A direction, and since when.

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
        """`speech` alone is not: a Reachy Mini reports it half the time in a silent room."""
        audible = (senses.rms_ratio or 0) >= self._params["rms_ratio"]
        return audible or senses.transcript is not None

    def _hear(self, t: float, doa: float, senses: Senses) -> None:
        p = self._params
        self._last_heard = t
        if self._sound_began is None:
            self._sound_began = t
        if self._steady is None or abs(doa - self._steady[0]) > p["dwell_tol_rad"]:
            self._steady = (doa, t)

        lean = within(p["antenna_gain"] * yaw_toward(self._steady[0]), p["antenna_max"])
        self._antennas = self._antennas.onward(lean, t, _ANTENNA_LEAN_S)

        bearing = yaw_toward(doa)
        addressed = senses.transcript is not None
        steady = addressed or t - self._steady[1] >= p["dwell_s"]
        if not steady or t < self._held_until or abs(bearing - self._bearing) <= p["deadband"]:
            return
        loud = (senses.rms_ratio or 0) >= p["rms_ratio_loud"]
        if addressed or loud or t - self._sound_began >= p["sustain_s"]:
            yaw = within(p["gain"] * bearing, p["max_yaw"])
            beyond_head = bearing - within(bearing, p["head_only_band"])
            self._turn(t, bearing, yaw, within(beyond_head, p["body_yaw_max"]), "engaged_min_dur")
        elif senses.speech:
            yaw = within(p["speech_orient_gain"] * bearing, p["speech_orient_max"])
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
        """Go on to `end`. `speed` and `shortest` name the parameters that time the move."""
        p = self._params
        length = min(max(abs(end - swing.at(t)) / p[speed], p[shortest]), p["max_dur"])
        return swing.onward(end, t, length)
