"""Follows each channel's setpoint from the engine to the first measurement after it has landed."""

from collections.abc import Set

from roboarc import Channel, Pose

MAX_TWIST_DEG = 64.0
"""At 65° between the head and the body, the daemon turns the body of its own accord."""

Values = dict[Channel, tuple[float, ...]]


class Setpoints:
    """Only the newest is kept, and one that repeats what was sent is left out."""

    def __init__(self) -> None:
        self.unsent: Values = {}
        self.driven: Values = {}
        """What was last sent, on the channels that have been driven ever since."""
        self.unconfirmed: set[Channel] = set()
        self._unmeasured: set[Channel] = set()
        self._last_sent: Values = {}

    @property
    def in_flight(self) -> frozenset[Channel]:
        return frozenset((*self.unsent, *self.unconfirmed, *self._unmeasured))

    def replace(self, pose: Pose, channels: Set[Channel], measured: Pose) -> None:
        wanted = {c: values for c, values in by_channel(pose).items() if c in channels}
        self._untwist(wanted, by_channel(measured))
        self.driven = {c: values for c, values in self.driven.items() if c in channels}
        self.unsent = {c: values for c, values in wanted.items() if values != self.driven.get(c)}

    def take(self) -> Values:
        """What to send now."""
        taken, self.unsent = self.unsent, {}
        self.driven |= taken
        self._last_sent |= taken
        self.unconfirmed.update(taken)
        return taken

    def note_landed(self) -> None:
        self._unmeasured |= self.unconfirmed
        self.unconfirmed = set()

    def note_measured(self) -> None:
        self._unmeasured.clear()

    def _untwist(self, wanted: Values, measured: Values) -> None:
        """The body gives way to the head if it is being driven. If not, it must not be moved."""
        if "body_yaw" in wanted:
            head = wanted.get("head") or self._last_sent.get("head") or measured["head"]
            wanted["body_yaw"] = (_near(head[-1], wanted["body_yaw"][0]),)
        elif "head" in wanted:
            *others, yaw = wanted["head"]
            for body in (measured | self._last_sent, measured):  # Where it is going, and is.
                yaw = _near(body["body_yaw"][0], yaw)
            wanted["head"] = (*others, yaw)


def by_channel(pose: Pose) -> Values:
    values = pose.values()
    return {"head": values[:6], "antennas": values[6:8], "body_yaw": values[8:]}


def _near(other_yaw: float, yaw: float) -> float:
    return min(max(yaw, other_yaw - MAX_TWIST_DEG), other_yaw + MAX_TWIST_DEG)
