"""A robot that outlives its hosts, notes each call, and answers the same call in the same way."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from zlib import crc32

import trio

import roboarc
from roboarc import CapabilityResult, ValueSpec
from tests.helpers.fake_robot import profile_with
from tests.helpers.porter import DOOR, SENSES, declare
from tests.lives.record import NOT_YET, Moment
from tests.missions.drawing import BLOCKED

RUNAWAY_S = 2  # Far past the cleanup deadline.
INPUTS = {
    "to": ValueSpec("string", True),
    "seconds": ValueSpec("number", True),
    "fails": ValueSpec("string", default="never"),
    "battery": ValueSpec("number"),
}
OUTPUTS = {"n": ValueSpec("integer", True)}
CAPABILITIES = [
    declare("drive", ["base"], INPUTS, OUTPUTS, resumable=True),
    declare("look", [], INPUTS, OUTPUTS, resumable=True),
    declare("pour", ["arm"], INPUTS, OUTPUTS),
    declare("shut", ["valve"], {}, {}, stops=True),
]


@dataclass(eq=False)
class Call:
    """What really became of one call. `how` is "done", "blocked", "jammed" or "cut"."""

    capability: str
    run_id: str
    node_id: str
    laps: dict[str, int]  # Of the loops around it, but for retries.
    to: str
    sent: Moment
    seq: int  # Of its run's last event by then.
    ends_at: float
    how: str

    @property
    def key(self):
        """Which step this is, in which lap."""
        return self.node_id, *self.laps.values()

    def __str__(self):
        return f"{self.capability} {self.node_id} {self.laps} at {self.sent.time} ({self.how})"


class Link:
    """One host's connection to the robot. Once it is cut, the robot no longer hears that host."""

    def __init__(self, record, site):
        self.record, self.site, self.runtime = record, site, None
        self.opened, self.cut_at = record.now(), NOT_YET

    def cut(self):
        self.cut_at = min(self.cut_at, self.record.now())


class Robot:
    def __init__(self, record, retries):
        self.record, self.life, self._retries = record, record.life, retries
        self.readings = {"battery": 100, "door_closed": True}
        self.jams = self.runs_away = False  # In its next step, and at its next cancel.
        self._has_failed = set()
        self.profile = profile_with(CAPABILITIES, open=self._open, senses=SENSES, interlocks=[DOOR])

    @property
    def link(self):
        return self.record.links[-1]

    def sense(self, **readings):
        self.readings |= readings
        self.record.readings += [(self.record.now(), *each) for each in readings.items()]
        if self.link.cut_at is NOT_YET:
            self.link.site.sense(**readings)

    def _open(self, site):
        self.record.links.append(link := Link(self.record, site))
        site.sense(**self.readings)
        handlers = {each: partial(self._perform, link, each) for each in CAPABILITIES}
        return nullcontext(roboarc.Robot(handlers))

    async def _perform(self, link, capability, args, context):
        if link.cut_at is not NOT_YET:
            raise ConnectionError("this host is dead")
        if capability.stops:
            return CapabilityResult.success()
        laps = context._supervisor._frame.lap_numbers  # A `repeat` has no item to pass on.
        call = Call(
            capability=capability.manifest.id,
            run_id=context.run_id,
            node_id=context.node_id,
            laps={loop: lap for loop, lap in laps.items() if loop not in self._retries},
            to=args["to"],
            sent=self.record.now(),
            seq=link.runtime.get_run(context.run_id).last_seq,
            ends_at=trio.current_time() + args["seconds"],
            how="done",
        )
        self.record.goals.append(call)
        if "battery" in args:
            self.sense(battery=args["battery"])
        with context.move_on_cancel():
            await trio.sleep_until(call.ends_at)
            return self._answer(call, args["fails"])
        if link.cut_at is NOT_YET:
            braking_s, self.runs_away = RUNAWAY_S if self.runs_away else self.life.braking_s, False
            call.how, call.ends_at = "cut", trio.current_time() + braking_s
            await trio.sleep_until(call.ends_at)
        return CapabilityResult.canceled()

    def _answer(self, call, fails):
        n = crc32(repr((call.key, call.to)).encode()) % 100
        if self.jams:
            self.jams, call.how = False, "jammed"
        elif (fails == "at times" and n % 2) or (
            fails == "at first" and call.key not in self._has_failed
        ):
            self._has_failed.add(call.key)
            call.how = BLOCKED
        else:
            return CapabilityResult.success(n=n)
        return CapabilityResult.failure("No way.", reason=call.how)
