"""A robot that outlives its hosts. Each host reaches it over a link of its own."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import cycle

import trio

import roboarc
from roboarc import Capability, Execution, Interlock, Manifest, Sense, ValueSpec
from tests.helpers import fake_robot
from tests.helpers.fake_robot import NEVER, Script, profile_with
from tests.lives.body import LIMITS, LaggingBody
from tests.lives.drawing import Quirks
from tests.lives.record import NOT_YET, Moment
from tests.senses.robots import DOOR_SHUT

SWITCHES = ("near", "door_open", "called", "loud", "bumped", "waved_at")
LASTING = Sense(ValueSpec("boolean"), max_age_ms=None)
AGING = Sense(ValueSpec("boolean"), max_age_ms=1250)
HEARTBEAT_S = 1
MOVE_MS, STOP_MS = 4000, 1000


@cache
def capability(verb, part=None, caveat=None):
    name = f"{verb}.{part}" if part else verb
    execution = Execution(timeout_ms=STOP_MS if verb == "stop" else MOVE_MS, cancellable=True)
    resources = [part] if part else []
    manifest = Manifest(
        id=name, title=name, category="Test", execution=execution, resources=resources
    )
    return Capability(manifest, stops=verb == "stop", resumable=name == "move.base", caveat=caveat)


@dataclass(eq=False)
class Motion(fake_robot.Motion):
    """What really became of one goal. It has no `link` if no host commanded it."""

    quirks: Quirks | None = None
    sent: Moment = NOT_YET
    link: "Link | None" = None
    context: roboarc.Context | None = None
    landed_at: Moment = NOT_YET
    has_handle: bool = False  # Whether the host can ask it to stop.
    asked: list[Moment] = field(default_factory=list)  # To stop.
    given_up_at: list[Moment] = field(default_factory=list)  # Stop-alls that found it detached.
    vouched: Moment = NOT_YET

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def moves(self):
        return not self.is_stop and trio.current_time() < self.ends_at


class Goal(fake_robot.Goal):
    async def request_cancel(self):
        self.motion.link.check()
        self.motion.asked.append(self.robot.record.now())
        if self.motion.quirks.raises_once and len(self.motion.asked) == 1:
            raise ConnectionError("the cancel was lost")
        self.robot.stir()
        return await super().request_cancel()


class Link:
    """One host's connection to the robot. Once it is cut, the robot no longer hears that host."""

    limits = LIMITS

    def __init__(self, robot, site):
        self.robot, self.site = robot, site
        self.opened, self.cut_at = robot.record.now(), NOT_YET
        self.runtime = None

    @property
    def is_up(self):
        return self.cut_at is NOT_YET

    def check(self):
        if not self.is_up:
            raise ConnectionError("this host is dead")

    def cut(self):
        """Cut the link. Goals in flight land at once, since no host could know of a later one."""
        if self.is_up:
            self.cut_at = self.robot.record.now()
            for motion in self.robot.record.goals:
                self.robot.land(motion)

    async def handle(self, called, args, context):
        self.check()
        robot, (part,) = self.robot, called.manifest.resources or [None]
        quirks = next(robot.stop_quirks) if called.stops else robot.life.quirks[context.node_id]
        motion = robot.begin(part, quirks, context.run_id, context.node_id, called.stops)
        motion.link, motion.context = self, context
        with context.starting():
            await trio.sleep(quirks.script.start_s)
            robot.land(motion)
            if quirks.script.start_raises:
                raise ConnectionError("no reply to the goal")
        motion.has_handle = True
        goal = Goal(motion, robot, context)
        return await context.follow(goal, keep_watching=quirks.keeps_watching)

    def read(self):
        return self.robot.body.read() if self.is_up else None

    def command(self, pose, channels):
        if self.is_up and channels:
            self.robot.body.command(pose, channels, self._holder_of)

    def _holder_of(self, channel):
        (owner,) = (it.owner for it in self.runtime.resources().resources if it.name == channel)
        return (owner.run_id, owner.node_id) if owner else (None, None)


class Robot:
    def __init__(self, record):
        self.record, self.life = record, record.life
        life = self.life
        self.body = LaggingBody(record, life.engine.body_lag_s) if life.has_body else None
        self.stop_quirks = cycle(life.stop_quirks)
        self.switches = dict.fromkeys(SWITCHES, False)
        self._sensors = {name: part.sensor for name, part in life.parts.items() if part.sensor}
        self._dead_sensors = set()
        self._last_reports = {}  # By part: (value, time).
        self._nap = trio.CancelScope()
        caveat = "Only the driver's word says that it has stopped." if life.has_caveat else None
        self._capabilities = [
            capability("winch"),
            capability("weigh", "scale"),
            *(capability("move", name, caveat) for name in life.parts),
            *(
                capability("stop", name, caveat)
                for name, part in life.parts.items()
                if part.has_stop
            ),
        ]
        sensors = {f"{name}_moves": AGING for name in self._sensors}
        self.profile = profile_with(
            self._capabilities,
            open=self._open,
            has_body=life.has_body,
            simulated=False,
            senses=dict.fromkeys(SWITCHES, LASTING) | sensors,
            rest_sensors={name: f"{name}_moves" for name in self._sensors},
            motionless=["scale"],
            interlocks=[Interlock("door", DOOR_SHUT)] if life.has_interlock else [],
        )

    @property
    def link(self):
        return self.record.links[-1]

    def _open(self, site):
        self.record.links.append(link := Link(self, site))
        site.sense(**self.switches)
        self._last_reports.clear()
        self._report_rest()
        self.stir()
        handlers = {each: partial(link.handle, each) for each in self._capabilities}
        return nullcontext(roboarc.Robot(handlers, body=link if self.body else None))

    # Motion

    def begin(self, part, quirks, run_id=None, node_id=None, is_stop=False):
        now, script = self.record.now(), quirks.script
        motion = Motion(
            run_id=run_id,
            node_id=node_id,
            resource=part,
            is_stop=is_stop,
            script=script,
            began_at=now.time,
            began_at_seq=0,
            ends_at=now.time + script.start_s + script.work_s,
            reaches=[each for each in self.moving() if each.resource == part and each.landed],
            quirks=quirks,
            sent=now,
        )
        self.record.goals.append(motion)
        return motion

    def land(self, motion):
        if not motion.landed:  # Whoever looked at the robot before could not see this one.
            motion.landed, motion.landed_at, motion.vouched = True, self.record.now(), NOT_YET
            self.stir()

    def push(self, part, seconds):
        """Move a part, as a program other than the host would."""
        self.land(self.begin(part, Quirks(Script(work_s=seconds))))

    def brake(self, part, goals):
        """Stop a part, as a stop capability does. Goals that had not landed by its call go on."""
        for motion in self.moving():
            if motion in goals or (motion.resource == part and motion.link is None):
                motion.stop_by(trio.current_time())
        self.stir()

    def moving(self):
        return [motion for motion in self.record.goals if motion.moves]

    # Senses

    def switch(self, name, value):
        self.switches[name] = value
        self.record.readings.append((self.record.now(), name, value))
        if self.link.is_up:
            self.link.site.sense(**{name: value})

    def kill_sensor(self, part):
        self._dead_sensors.add(part)
        self.stir()

    def shows(self, motion):
        """Return whether the host can tell: the part's rest sensor shows motion, or is unknown."""
        if motion.resource not in self._sensors or not motion.landed:
            return False
        value, at = self._last_reports.get(motion.resource, (None, 0))
        return value is not False or trio.current_time() > at + AGING.max_age_ms / 1000

    def stir(self):
        """Have the rest sensors measure again now."""
        self._nap.cancel()

    async def keep_sensing(self):
        while self._sensors:
            with trio.CancelScope() as self._nap:
                await trio.sleep_until(self._report_rest())

    def _report_rest(self):
        """Report the rest sensors that have changed or are due. Return when the next one is due."""
        now, due = trio.current_time(), NEVER
        for part, sensor in self._sensors.items() if self.link.is_up else ():
            dead = part in self._dead_sensors
            if dead and sensor == "ages":
                continue
            ends = [each.ends_at for each in self.moving() if each.resource == part and each.landed]
            value = None if dead else bool(ends)
            last, at = self._last_reports.get(part, (None, now))
            if value != last or now >= at + HEARTBEAT_S:
                self._last_reports[part] = value, (at := now)
                self.link.site.sense(**{f"{part}_moves": value})
            due = min(due, at + HEARTBEAT_S, *ends)
        return due
